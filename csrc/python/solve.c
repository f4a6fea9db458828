/* _core.solve and _core.multishift: one whole solve, without the GIL. */
#include "python/module.h"

#include "core/profile.h"
#include "solvers/multishift.h"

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
                            "preconditioner",
                            "sloppy_precision",
                            "group",
                            "max_iterations",
                            "restart",
                            "patience",
                            "update_factors",
                            "guessed",
                            "norms",
                            "targets",
                            "observe",
                            NULL};
    FieldObject *x, *b;
    OperatorObject *precise, *sloppy;
    PyObject *norms, *targets;
    int guessed;
    observer o = {.last_call = lqcd_seconds()};
    lqcd_problem p = {.observer = {observe, &o}};
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!O!iO!O!O&iiiii(dd)pOOO", names, &Field_Type, &x,
                                     &Field_Type, &b, &p.method, &Operator_Type, &precise, &Operator_Type,
                                     &sloppy, lqcd_as_operator, &p.preconditioner, &p.sloppy_precision,
                                     &p.group, &p.max_iterations, &p.restart, &p.patience, &p.update_factor,
                                     &p.quick_update_factor, &guessed, &norms, &targets, &o.function))
        return NULL;
    p.precise = &precise->op;
    p.sloppy = &sloppy->op;
    p.guessed = guessed;
    const int columns = read_numbers(norms, p.norms, LQCD_MAX_COLUMNS);
    if (columns < 0 || read_numbers(targets, p.targets, LQCD_MAX_COLUMNS) < 0) return NULL;

    lqcd_report report;
    lqcd_status status = WITHOUT_GIL(lqcd_solve(&p, &x->field, &b->field, &report));
    if (status == LQCD_OK) status = hand_over(&o);
    return status == LQCD_OK ? report_of(&report, columns) : lqcd_raise(status);
}

static PyObject *multishift_report_of(const lqcd_multishift_report *report)
{
    npy_intp shape[] = {report->iterations, 2};
    PyObject *rows = PyArray_SimpleNew(2, shape, NPY_DOUBLE);
    if (rows && report->rows)
        memcpy(PyArray_DATA((PyArrayObject *)rows), report->rows, report->iterations * sizeof *report->rows);
    return Py_BuildValue("iN", report->outcome, rows);
}

static PyObject *multishift(PyObject *module, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"x",       "b", "norm", "operators", "shifts", "rtols", "max_iterations",
                            "observe", NULL};
    FieldObject *x, *b;
    PyObject *shifts, *rtols;
    observer o = {.last_call = lqcd_seconds()};
    lqcd_multishift_problem p = {.observer = {observe, &o}};
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!O!d(O&O&O&)OOiO", names, &Field_Type, &x, &Field_Type,
                                     &b, &p.norm, lqcd_as_operator, &p.operators[0], lqcd_as_operator,
                                     &p.operators[1], lqcd_as_operator, &p.operators[2], &shifts, &rtols,
                                     &p.max_iterations, &o.function))
        return NULL;
    p.count = read_numbers(shifts, p.shifts, LQCD_MAX_SHIFTS);
    if (p.count < 0 || read_numbers(rtols, p.rtols, LQCD_MAX_SHIFTS) < 0) return NULL;

    LQCD_SCOPED(lqcd_multishift_report) report = {0};
    lqcd_status status = WITHOUT_GIL(lqcd_multishift(&p, &x->field, &b->field, &report));
    if (status == LQCD_OK) status = hand_over(&o);
    return status == LQCD_OK ? multishift_report_of(&report) : lqcd_raise(status);
}

PyMethodDef lqcd_solve_functions[] = {METHOD("solve", solve, METH_VARARGS | METH_KEYWORDS),
                                      METHOD("multishift", multishift, METH_VARARGS | METH_KEYWORDS),
                                      {0}};
