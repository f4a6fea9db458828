/* _core.Lattice, and the transport that calls into Python. */
#include "python/module.h"

static lqcd_status start(void *transport, const lqcd_message *messages, int count)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        const lqcd_message *m = &messages[i];
        PyObject *item =
            Py_BuildValue("iiKKn", m->mu, m->side, (lqcd_bits)m->sent, (lqcd_bits)m->received, m->bytes);
        if (item)
            PyList_SET_ITEM(list, i, item);
        else
            Py_CLEAR(list);
    }
    return lqcd_end_callback(list ? PyObject_CallMethod(transport, "start", "(N)", list) : NULL, gil);
}

static lqcd_status wait_for_messages(void *transport, bool for_sends)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    return lqcd_end_callback(PyObject_CallMethod(transport, "wait", "i", for_sends), gil);
}

static lqcd_status sum(void *transport, double *values, int count)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    const npy_intp length = count;
    PyObject *array = PyArray_SimpleNew(1, &length, NPY_DOUBLE), *result = NULL;
    if (array) {
        memcpy(PyArray_DATA((PyArrayObject *)array), values, count * sizeof *values);
        result = PyObject_CallMethod(transport, "sum_in_place", "(O)", array);
        memcpy(values, PyArray_DATA((PyArrayObject *)array), count * sizeof *values);
        Py_DECREF(array);
    }
    return lqcd_end_callback(result, gil);
}

static PyObject *lattice_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    int ordinal, local[4], origin[4], global[4], split, direct;
    PyObject *transport;
    if (!PyArg_ParseTuple(args, "i(iiii)(iiii)(iiii)iOp", &ordinal, local, local + 1, local + 2, local + 3,
                          origin, origin + 1, origin + 2, origin + 3, global, global + 1, global + 2,
                          global + 3, &split, &transport, &direct))
        return NULL;
    lqcd_lattice lattice = {.services = &lqcd_python_services};
    if (transport != Py_None)
        lattice.transport = (lqcd_transport){transport, direct, start, wait_for_messages, sum};
    lqcd_status status = WITHOUT_GIL(lqcd_device_for(ordinal, &lattice.device));
    if (status == LQCD_OK) status = lqcd_lattice_init(&lattice, local, origin, global, split);
    if (status != LQCD_OK) return lqcd_raise(status);
    LatticeObject *self = (LatticeObject *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->lattice = lattice;
    self->transport = Py_NewRef(transport);
    return (PyObject *)self;
}

static void lattice_dealloc(LatticeObject *self)
{
    Py_XDECREF(self->transport);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *get_lanes(LatticeObject *self, void *unused)
{
    return PyLong_FromLong(self->lattice.geometry.lanes);
}

static PyObject *get_sub_lattice(LatticeObject *self, void *unused)
{
    const int *extent = self->lattice.geometry.extent;
    return Py_BuildValue("iiii", extent[0], extent[1], extent[2], extent[3]);
}

PyTypeObject Lattice_Type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "lqcd._core.Lattice",
    .tp_basicsize = sizeof(LatticeObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = lattice_new,
    .tp_dealloc = (destructor)lattice_dealloc,
    .tp_getset = (PyGetSetDef[]){{.name = "lanes", .get = (getter)get_lanes},
                                 {.name = "sub_lattice", .get = (getter)get_sub_lattice},
                                 {0}},
};
