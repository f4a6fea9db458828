/* _core.Lattice: a rank's block, with its transport. */
#include "python/module.h"

static PyObject *lattice_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    int ordinal, local[4], origin[4], global[4], split;
    PyObject *transport;
    if (!PyArg_ParseTuple(args, "i(iiii)(iiii)(iiii)iO", &ordinal, local, local + 1, local + 2, local + 3,
                          origin, origin + 1, origin + 2, origin + 3, global, global + 1, global + 2,
                          global + 3, &split, &transport))
        return NULL;
    lqcd_lattice lattice = {.services = &lqcd_python_services};
    lqcd_status status = WITHOUT_GIL(lqcd_device_for(ordinal, &lattice.device));
    if (status == LQCD_OK) status = lqcd_lattice_init(&lattice, local, origin, global, split);
    if (status != LQCD_OK) return lqcd_raise(status);
    LatticeObject *self = (LatticeObject *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->lattice = lattice;
    if (transport == Py_None) return (PyObject *)self;
    self->lattice.transport = lqcd_transport_new(transport, lattice.device);
    if (!self->lattice.transport) Py_CLEAR(self);
    return (PyObject *)self;
}

static void lattice_dealloc(LatticeObject *self)
{
    if (self->lattice.transport) lqcd_transport_free(self->lattice.transport);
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
