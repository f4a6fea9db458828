/* Launching any kernel from Python, with its members as keywords; and the profile of launches. */
#include "python/module.h"

#include "core/exchange.h"
#include "core/launch.h"
#include "core/profile.h"

enum { MAX_MEMBERS = 24 };

/* What a keyword gave, where that needs work on the device before the launch. */
typedef struct {
    const lqcd_member *member;
    lqcd_field *field;
    PyArrayObject *table;
    lqcd_buffer *uploaded;
} given;

typedef struct {
    const lqcd_lattice *lattice;
    const lqcd_kernel *kernel;
    lqcd_work work;
    int directions, count;
    given members[MAX_MEMBERS];
    _Alignas(16) char args[LQCD_MAX_ARGS_SIZE];
} call;

static int as_kernel(PyObject *object, void *result)
{
    const char *name = PyUnicode_AsUTF8(object);
    if (!name) return 0;
    const lqcd_kernel *kernel = lqcd_kernels();
    while (kernel && strcmp(kernel->name, name) != 0) kernel = kernel->next;
    *(const lqcd_kernel **)result = kernel;
    return kernel || PyErr_Format(PyExc_ValueError, "there is no kernel '%s'", name);
}

static bool set_numbers(void *place, const lqcd_member *member, PyObject *value)
{
    const bool integer = member->kind == LQCD_INTEGER;
    if (member->size == 8) return PyArg_Parse(value, integer ? "L" : "d", place);
    if (member->size == 16 && !integer && !PySequence_Check(value)) return PyArg_Parse(value, "D", place);
    PyArrayObject *array =
        (PyArrayObject *)PyArray_FROM_OTF(value, integer ? NPY_INT64 : NPY_DOUBLE, NPY_ARRAY_IN_ARRAY);
    if (!array) return false;
    if (PyArray_NBYTES(array) == member->size)
        memcpy(place, PyArray_DATA(array), member->size);
    else
        PyErr_Format(PyExc_ValueError, "'%s' takes %u numbers", member->name, member->size / 8);
    Py_DECREF(array);
    return !PyErr_Occurred();
}

static bool set_member(call *c, const char *name, PyObject *value)
{
    const lqcd_member *member = c->kernel->members;
    while (member->kind && strcmp(member->name, name) != 0) member++;
    if (!member->kind || c->count == MAX_MEMBERS)
        return PyErr_Format(PyExc_TypeError, "%s has no member '%s'", c->kernel->name, name);
    void *place = c->args + member->offset;
    given *g = &c->members[c->count++];
    *g = (given){.member = member};
    if (member->kind == LQCD_CONSTANT) return PyArg_Parse(value, "i", place);
    if (member->kind == LQCD_NUMBER || member->kind == LQCD_INTEGER) return set_numbers(place, member, value);
    if (member->kind == LQCD_TABLE) {
        if (PyLong_Check(value)) return PyArg_Parse(value, "K", place);
        g->table = (PyArrayObject *)PyArray_FROM_OF(value, NPY_ARRAY_IN_ARRAY);
        return g->table;
    }
    return lqcd_as_field(value, &g->field);
}

static lqcd_status place_member(call *c, given *g)
{
    lqcd_device *device = c->lattice->device;
    void *place = c->args + g->member->offset;
    if (g->table) {
        LQCD_TRY(lqcd_buffer_new(&g->uploaded, device, LQCD_ON_DEVICE, PyArray_NBYTES(g->table)));
        *(char **)place = g->uploaded->memory;
        return device->upload(device, g->uploaded->memory, PyArray_DATA(g->table), PyArray_NBYTES(g->table));
    }
    if (!g->field) return LQCD_OK;
    const lqcd_lattice *own = g->field->lattice;
    if (own->device != device || own->indices != c->lattice->indices ||
        own->geometry.lanes != c->lattice->geometry.lanes)
        return LQCD_FAIL(LQCD_BAD_ARGUMENT, "'%s' lies on another lattice", g->member->name);
    if (g->member->kind == LQCD_STENCIL) LQCD_TRY(lqcd_field_make_ghosts(g->field, c->directions));
    *(lqcd_view *)place = lqcd_view_of(g->field);
    return LQCD_OK;
}

static lqcd_status run(call *c, double *results)
{
    const int count = c->work.items * c->kernel->traits.sums;
    LQCD_SCOPED(lqcd_sums) sums = {0};
    lqcd_work work = c->work;
    if (count) {
        LQCD_TRY(lqcd_sums_init(&sums, c->lattice, count, true));
        work.sums = &sums;
    }
    for (int i = 0; i < c->count; i++) LQCD_TRY(place_member(c, &c->members[i]));
    const lqcd_status status = lqcd_launch(c->lattice, c->kernel, c->args, work);
    for (const given *g = c->members; g < c->members + c->count; g++)
        if (g->field && g->member->kind >= LQCD_OUT) lqcd_buffer_clear(&g->field->ghosts);
    if (status != LQCD_OK || !count) return status;
    LQCD_TRY(lqcd_sums_wait(&sums));
    memcpy(results, lqcd_sums_on_host(&sums), count * sizeof *results);
    return LQCD_OK;
}

static PyObject *launch(PyObject *module, PyObject *args, PyObject *keywords)
{
    LatticeObject *lattice;
    call c = {.directions = 15};
    if (!PyArg_ParseTuple(args, "O!O&ii|ii", &Lattice_Type, &lattice, as_kernel, &c.kernel, &c.work.items,
                          &c.work.parity, &c.work.range, &c.directions))
        return NULL;
    c.lattice = &lattice->lattice;
    PyObject *name, *value, *results = NULL;
    for (Py_ssize_t position = 0; keywords && PyDict_Next(keywords, &position, &name, &value);)
        if (!set_member(&c, PyUnicode_AsUTF8(name), value)) goto done;

    const npy_intp shape[2] = {c.work.items, c.kernel->traits.sums};
    results = PyArray_SimpleNew(2, shape, NPY_DOUBLE);
    if (!results) goto done;
    const lqcd_status status = WITHOUT_GIL(run(&c, PyArray_DATA((PyArrayObject *)results)));
    if (status != LQCD_OK) Py_SETREF(results, lqcd_raise(status));
done:
    for (int i = 0; i < c.count; i++) {
        Py_XDECREF(c.members[i].table);
        lqcd_buffer_clear(&c.members[i].uploaded);
    }
    return results;
}

static PyObject *profile(PyObject *module, PyObject *change)
{
    lqcd_profile_row rows[LQCD_MAX_PROFILE_ROWS];
    int listeners;
    if (!PyArg_Parse(change, "i", &listeners)) return NULL;
    lqcd_profile_listen(listeners);
    const int count = lqcd_profile_read(rows);
    PyObject *list = PyList_New(0);
    for (const lqcd_profile_row *row = rows; list && row < rows + count; row++)
        lqcd_append(&list, Py_BuildValue("(si)(Lddd)", row->kernel->name, row->precision, row->calls,
                                         row->seconds, row->cost.flops, row->cost.bytes));
    return list;
}

PyMethodDef lqcd_launch_functions[] = {
    METHOD("launch", launch, METH_VARARGS | METH_KEYWORDS),
    METHOD("profile", profile, METH_O),
    {0},
};
