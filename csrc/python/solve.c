/* _core.solve: one whole solve, without the GIL. */
#include "python/module.h"

#include "core/profile.h"
#include "solvers/solve.h"

/* Residuals are handed to Python in lots, often enough for a progress bar and for Ctrl-C. */
enum { LOT = 1024 };
static const double SECONDS_BETWEEN_CALLS = 0.05;

typedef struct {
    PyObject *function;
    double last_call, residuals[LOT];
    npy_intp count;
} observer;

static lqcd_status hand_over(observer *o)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *lot = PyErr_CheckSignals() < 0 ? NULL : PyArray_SimpleNew(1, &o->count, NPY_DOUBLE);
    if (lot) memcpy(PyArray_DATA((PyArrayObject *)lot), o->residuals, o->count * sizeof(double));
    o->count = 0;
    o->last_call = lqcd_seconds();
    return lqcd_end_callback(lot ? PyObject_CallFunction(o->function, "(N)", lot) : NULL, gil);
}

static lqcd_status observe(void *context, double residual)
{
    observer *o = context;
    o->residuals[o->count++] = residual;
    return o->count < LOT && lqcd_seconds() - o->last_call < SECONDS_BETWEEN_CALLS ? LQCD_OK : hand_over(o);
}

/* Returns how many numbers there were, or -1 with an exception. */
static int read_numbers(PyObject *object, double *numbers, int most)
{
    PyArrayObject *array = (PyArrayObject *)PyArray_FROM_OTF(object, NPY_DOUBLE, NPY_ARRAY_IN_ARRAY);
    if (!array) return -1;
    const npy_intp count = PyArray_SIZE(array);
    if (count <= most)
        memcpy(numbers, PyArray_DATA(array), count * sizeof(double));
    else
        PyErr_Format(PyExc_ValueError, "expected at most %d numbers, not %zd", most, count);
    Py_DECREF(array);
    return count <= most ? (int)count : -1;
}

static PyObject *report_of(const lqcd_report *report, npy_intp columns)
{
    PyObject *outcomes = PyArray_SimpleNew(1, &columns, NPY_INT),
             *residuals = PyArray_SimpleNew(1, &columns, NPY_DOUBLE);
    if (outcomes) memcpy(PyArray_DATA((PyArrayObject *)outcomes), report->outcomes, columns * sizeof(int));
    if (residuals)
        memcpy(PyArray_DATA((PyArrayObject *)residuals), report->residuals, columns * sizeof(double));
    return Py_BuildValue("NN", outcomes, residuals);
}

static PyObject *solve(PyObject *module, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"x",
                            "b",
                            "method",
                            "precise",
                            "sloppy",
                            "right_factor",
                            "preconditioner",
                            "sloppy_precision",
                            "group",
                            "max_iterations",
                            "restart",
                            "patience",
                            "update_factor",
                            "guessed",
                            "norms",
                            "targets",
                            "shifts",
                            "shifted_solutions",
                            "observe",
                            NULL};
    FieldObject *x, *b;
    OperatorObject *precise, *sloppy;
    PyObject *norms, *targets, *shifts;
    int guessed;
    observer o = {.last_call = lqcd_seconds()};
    lqcd_problem p = {.observe = observe, .observer = &o};
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!O!iO!O!O&O&iiiiidpOOOO&O", names, &Field_Type, &x,
                                     &Field_Type, &b, &p.method, &Operator_Type, &precise, &Operator_Type,
                                     &sloppy, lqcd_as_operator, &p.right_factor, lqcd_as_operator,
                                     &p.preconditioner, &p.sloppy_precision, &p.group, &p.max_iterations,
                                     &p.restart, &p.patience, &p.update_factor, &guessed, &norms, &targets,
                                     &shifts, lqcd_as_field, &p.shifted_solutions, &o.function))
        return NULL;
    p.precise = &precise->op;
    p.sloppy = &sloppy->op;
    p.guessed = guessed;
    const int columns = read_numbers(norms, p.norms, LQCD_MAX_COLUMNS);
    if (columns < 0 || read_numbers(targets, p.targets, LQCD_MAX_COLUMNS) < 0) return NULL;
    p.shift_count = read_numbers(shifts, p.shifts, LQCD_MAX_SHIFTS);
    if (p.shift_count < 0) return NULL;

    lqcd_report report;
    lqcd_status status = WITHOUT_GIL(lqcd_solve(&p, &x->field, &b->field, &report));
    if (status == LQCD_OK) status = hand_over(&o);
    return status == LQCD_OK ? report_of(&report, columns) : lqcd_raise(status);
}

PyMethodDef lqcd_solve_functions[] = {METHOD("solve", solve, METH_VARARGS | METH_KEYWORDS), {0}};
