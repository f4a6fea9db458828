#include "python/call.h"

#include "core/boundary.h"
#include "core/ghosts.h"

PyObject *lqcd_unwrap(PyObject *object, PyTypeObject *type, PyObject **interned, const char *name)
{
    if (Py_IS_TYPE(object, type)) return Py_NewRef(object);
    if (!*interned) *interned = PyUnicode_InternFromString(name);
    PyObject *inner = *interned ? PyObject_GetAttr(object, *interned) : NULL;
    if (inner && Py_IS_TYPE(inner, type)) return inner;
    if (!inner && !PyErr_ExceptionMatches(PyExc_AttributeError)) return NULL;
    Py_XDECREF(inner);
    return PyErr_Format(PyExc_TypeError, "expected a %s or its owner, not %s", type->tp_name,
                        Py_TYPE(object)->tp_name);
}

static bool copy_array(void *place, size_t bytes, int type, const lqcd_member *member, PyObject *value)
{
    PyArrayObject *array = (PyArrayObject *)PyArray_FROM_OTF(value, type, NPY_ARRAY_IN_ARRAY);
    if (!array) return false;
    if ((size_t)PyArray_NBYTES(array) == bytes)
        memcpy(place, PyArray_DATA(array), bytes);
    else
        PyErr_Format(PyExc_ValueError, "'%s' takes %zu numbers", member->name,
                     bytes / PyArray_ITEMSIZE(array));
    Py_DECREF(array);
    return !PyErr_Occurred();
}

static bool set_numbers(void *place, const lqcd_member *member, PyObject *value)
{
    const bool integer = member->kind == LQCD_INTEGER;
    if (member->size == 8) return PyArg_Parse(value, integer ? "L" : "d", place);
    if (member->size == 16 && !integer && !PySequence_Check(value)) return PyArg_Parse(value, "D", place);
    return copy_array(place, member->size, integer ? NPY_INT64 : NPY_DOUBLE, member, value);
}

static bool set_edges(lqcd_call *call, lqcd_edges *place, const lqcd_member *member, PyObject *value)
{
    lqcd_complex phases[4];
    if (!copy_array(phases, sizeof phases, NPY_CDOUBLE, member, value)) return false;
    *place = lqcd_edges_of(&call->lattice, phases, 0);
    return true;
}

/* Why the launch would run off the field, or NULL if it would not. */
static const char *misfit(const lqcd_call *call, const lqcd_member *member, const lqcd_field *field)
{
    const lqcd_lattice *ours = &call->lattice, *its = field->lattice;
    const lqcd_format *format = &field->format;
    if (its->device != ours->device || its->indices != ours->indices ||
        its->geometry.lanes != ours->geometry.lanes)
        return "lies on another lattice";
    if (!member->items && format->items != 1 && format->items < call->work.items) return "has too few items";
    if (member->kind != LQCD_STENCIL && format->parity != LQCD_BOTH && format->parity != call->work.parity)
        return "lacks a parity";
    return NULL;
}

static bool set_field(lqcd_call *call, lqcd_argument *argument, const lqcd_member *member, PyObject *value)
{
    static PyObject *attribute;
    if (value == Py_None) return true;
    argument->field = (FieldObject *)lqcd_unwrap(value, &Field_Type, &attribute, "_storage");
    if (!argument->field) return false;
    const char *fault = misfit(call, member, &argument->field->field);
    if (fault)
        return PyErr_Format(PyExc_ValueError, "'%s' of the kernel %s %s", member->name, call->kernel->name,
                            fault);
    *(lqcd_view *)(call->args + member->offset) = lqcd_view_of(&argument->field->field);
    return true;
}

static bool set_member(lqcd_call *call, const char *name, PyObject *value)
{
    if (strcmp(name, "ghost_directions") == 0) return PyArg_Parse(value, "i", &call->ghost_directions);
    if (strcmp(name, "ghost_depth") == 0) return PyArg_Parse(value, "i", &call->ghost_depth);
    const lqcd_member *member = call->kernel->members;
    while (member->kind && strcmp(member->name, name) != 0) member++;
    if (!member->kind)
        return PyErr_Format(PyExc_TypeError, "the kernel %s has no member '%s'", call->kernel->name, name);
    void *place = call->args + member->offset;
    lqcd_argument *argument = &call->arguments[member - call->kernel->members];
    argument->given = true;
    switch (member->kind) {
    case LQCD_CONSTANT: return PyArg_Parse(value, "i", place);
    case LQCD_NUMBER:
    case LQCD_INTEGER: return set_numbers(place, member, value);
    case LQCD_EDGES: return set_edges(call, place, member, value);
    case LQCD_TABLE:
        if (PyLong_Check(value)) return PyArg_Parse(value, "K", place);
        argument->table = (PyArrayObject *)PyArray_FROM_OF(value, NPY_ARRAY_IN_ARRAY);
        return argument->table;
    default: return set_field(call, argument, member, value);
    }
}

bool lqcd_call_set_members(lqcd_call *call, PyObject *keywords)
{
    const lqcd_kernel *kernel = call->kernel;
    PyObject *name, *value;
    for (Py_ssize_t position = 0; keywords && PyDict_Next(keywords, &position, &name, &value);)
        if (!set_member(call, PyUnicode_AsUTF8(name), value)) return false;
    for (int i = 0; kernel->members[i].kind; i++)
        if (!call->arguments[i].given && !kernel->members[i].optional)
            return PyErr_Format(PyExc_TypeError, "the kernel %s needs '%s'", kernel->name,
                                kernel->members[i].name);
    return true;
}

/* The work on the device that a member needs before the launch. */
static lqcd_status prepare(lqcd_call *call, lqcd_argument *argument, const lqcd_member *member)
{
    const lqcd_lattice *lattice = &call->lattice;
    void *place = call->args + member->offset;
    if (argument->table) {
        const size_t bytes = PyArray_NBYTES(argument->table);
        LQCD_TRY(lqcd_buffer_new(&argument->buffer, lattice->device, LQCD_ON_DEVICE, bytes));
        *(char **)place = argument->buffer->memory;
        return lattice->device->upload(lattice->device, argument->buffer->memory,
                                       PyArray_DATA(argument->table), bytes);
    }
    if (member->kind != LQCD_STENCIL || !argument->field || !lattice->geometry.split) return LQCD_OK;
    const lqcd_field *field = &argument->field->field;
    LQCD_TRY(lqcd_ghosts_of(&argument->buffer, field, lattice, call->ghost_directions, member->keeps_ghosts));
    lqcd_view_attach(place, lattice, &field->format, argument->buffer->memory);
    return LQCD_OK;
}

lqcd_status lqcd_call_run(lqcd_call *call, double *results)
{
    const lqcd_kernel *kernel = call->kernel;
    const int count = call->work.items * kernel->traits.sums;
    LQCD_SCOPED(lqcd_sums) sums = {0};
    lqcd_work work = call->work;
    if (count) {
        LQCD_TRY(lqcd_sums_init(&sums, &call->lattice, count, true));
        work.sums = &sums;
    }
    if (call->ghost_depth && call->lattice.geometry.split)
        LQCD_TRY(lqcd_lattice_lay_out_ghosts(&call->lattice, call->ghost_depth));
    for (int i = 0; kernel->members[i].kind; i++)
        LQCD_TRY(prepare(call, &call->arguments[i], &kernel->members[i]));
    LQCD_TRY(lqcd_launch(&call->lattice, kernel, call->args, work));
    if (!count) return LQCD_OK;
    LQCD_TRY(lqcd_sums_wait(&sums));
    memcpy(results, lqcd_sums_on_host(&sums), count * sizeof *results);
    return LQCD_OK;
}

void lqcd_call_clear(lqcd_call *call)
{
    for (int i = 0; call->kernel->members[i].kind; i++) {
        Py_CLEAR(call->arguments[i].field);
        Py_CLEAR(call->arguments[i].table);
        lqcd_buffer_clear(&call->arguments[i].buffer);
    }
}
