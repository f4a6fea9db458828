/* _core.Field: storage, with no physics. */
#include "python/module.h"

#include <structmember.h>

/* Takes over `field`, which is the outcome of a call that gave `status`. */
static PyObject *adopt(LatticeObject *lattice, lqcd_field *field, lqcd_status status)
{
    FieldObject *self =
        status == LQCD_OK ? PyObject_New(FieldObject, &Field_Type) : (FieldObject *)lqcd_raise(status);
    if (!self) {
        lqcd_field_clear(field);
        return NULL;
    }
    self->field = *field;
    self->field.lattice = &lattice->lattice;
    self->lattice = (LatticeObject *)Py_NewRef(lattice);
    return (PyObject *)self;
}

PyObject *lqcd_wrap_field(LatticeObject *lattice, const lqcd_field *field)
{
    lqcd_field all = {0};
    return adopt(lattice, &all,
                 lqcd_field_part(&all, field, 0, field->format.items, 1, field->format.parity));
}

int lqcd_as_field(PyObject *object, void *field)
{
    if (object != Py_None && !Py_IS_TYPE(object, &Field_Type)) {
        PyErr_Format(PyExc_TypeError, "expected a field's storage, not %s", Py_TYPE(object)->tp_name);
        return 0;
    }
    *(lqcd_field **)field = object == Py_None ? NULL : &((FieldObject *)object)->field;
    return 1;
}

static PyObject *field_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    LatticeObject *lattice;
    lqcd_format format = {.scale = 1};
    lqcd_field field = {0};
    if (!PyArg_ParseTuple(args, "O!iiii|f", &Lattice_Type, &lattice, &format.items, &format.parity,
                          &format.precision, &format.reals, &format.scale))
        return NULL;
    return adopt(lattice, &field, lqcd_field_init(&field, &lattice->lattice, format));
}

static void field_dealloc(FieldObject *self)
{
    lqcd_field_clear(&self->field);
    Py_DECREF(self->lattice);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *part(FieldObject *self, PyObject *args)
{
    int first, count, step, parity;
    lqcd_field field = {0};
    if (!PyArg_ParseTuple(args, "iiii", &first, &count, &step, &parity)) return NULL;
    return adopt(self->lattice, &field, lqcd_field_part(&field, &self->field, first, count, step, parity));
}

static PyObject *set(FieldObject *self, PyObject *object)
{
    const lqcd_field *source;
    return lqcd_as_field(object, &source)
               ? lqcd_none_or_raise(WITHOUT_GIL(lqcd_field_set(&self->field, source)))
               : NULL;
}

static PyObject *get_nbytes(FieldObject *self, void *unused)
{
    const lqcd_field *field = &self->field;
    const size_t copies = (size_t)field->format.items * lqcd_parities(field->format.parity);
    return PyLong_FromSize_t(copies *
                             lqcd_stored_bytes(field->lattice, &field->format, field->lattice->indices));
}

static PyObject *get_writes(FieldObject *self, void *unused)
{
    return PyLong_FromUnsignedLongLong(__atomic_load_n(&self->field.buffer->writes, __ATOMIC_ACQUIRE));
}

#define FORMAT_MEMBER(name)                                                                                  \
    {                                                                                                        \
#name, T_INT, offsetof(FieldObject, field.format.name), READONLY, NULL                               \
    }

PyTypeObject Field_Type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "lqcd._core.Field",
    .tp_basicsize = sizeof(FieldObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = field_new,
    .tp_dealloc = (destructor)field_dealloc,
    .tp_methods = (PyMethodDef[]){METHOD("part", part, METH_VARARGS), METHOD("set", set, METH_O), {0}},
    .tp_members =
        (PyMemberDef[]){
            FORMAT_MEMBER(items), FORMAT_MEMBER(parity), FORMAT_MEMBER(precision), FORMAT_MEMBER(reals), {0}},
    .tp_getset = (PyGetSetDef[]){{.name = "nbytes", .get = (getter)get_nbytes},
                                 {.name = "writes", .get = (getter)get_writes},
                                 {0}},
};
