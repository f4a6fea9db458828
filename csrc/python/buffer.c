/* _core.Buffer: plain memory from a device's pool. */
#include "python/module.h"

static PyObject *buffer_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    int ordinal;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "in", &ordinal, &bytes)) return NULL;
    BufferObject *self = (BufferObject *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    lqcd_device *device;
    lqcd_status status = WITHOUT_GIL(lqcd_device_for(ordinal, &device));
    if (status == LQCD_OK) status = lqcd_buffer_new(&self->buffer, device, LQCD_ON_DEVICE, bytes);
    if (status == LQCD_OK) return (PyObject *)self;
    Py_DECREF(self);
    return lqcd_raise(status);
}

static void buffer_dealloc(BufferObject *self)
{
    lqcd_buffer_clear(&self->buffer);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *get_address(BufferObject *self, void *unused)
{
    return PyLong_FromVoidPtr(self->buffer->memory);
}

PyTypeObject Buffer_Type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "lqcd._core.Buffer",
    .tp_basicsize = sizeof(BufferObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = buffer_new,
    .tp_dealloc = (destructor)buffer_dealloc,
    .tp_getset = (PyGetSetDef[]){{.name = "address", .get = (getter)get_address}, {0}},
};
