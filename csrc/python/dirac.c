/* _core.Dirac: the Dirac kernel on given fields. */
#include "python/module.h"

static PyObject *dirac_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    FieldObject *links;
    const lqcd_field *clover, *inverse;
    lqcd_dirac d = {0};
    lqcd_local_term *local = &d.local;
    if (!PyArg_ParseTuple(args, "O!O&O&dddi(DDDD)", &Field_Type, &links, lqcd_as_field, &clover,
                          lqcd_as_field, &inverse, &d.kappa, &local->twist, &local->flip, &local->flavours,
                          d.boundary, d.boundary + 1, d.boundary + 2, d.boundary + 3))
        return NULL;
    d.lattice = links->field.lattice;
    d.links = lqcd_view_of(&links->field);
    local->clover = lqcd_view_of(clover);
    local->inverse = lqcd_view_of(inverse);
    local->twisted = local->twist != 0 || local->flip != 0;
    local->inverse_norm = 1 / (1 + local->twist * local->twist - local->flip * local->flip);
    DiracObject *self = (DiracObject *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->dirac = d;
    self->lattice = links->lattice;
    self->arguments = Py_NewRef(args);
    return (PyObject *)self;
}

static void dirac_dealloc(DiracObject *self)
{
    Py_XDECREF(self->arguments);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *hop(DiracObject *self, PyObject *args)
{
    FieldObject *out;
    lqcd_hop h = {0};
    int dagger;
    if (!PyArg_ParseTuple(args, "O!diO&diO&pi", &Field_Type, &out, &h.a, &h.p, lqcd_as_field, &h.in, &h.b,
                          &h.q, lqcd_as_field, &h.y, &dagger, &h.silent))
        return NULL;
    h.out = &out->field;
    h.dagger = dagger;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_dirac_hop(&self->dirac, &h)));
}

static PyObject *whole(DiracObject *self, PyObject *unused)
{
    return lqcd_wrap_operator(self->lattice, lqcd_operator_dirac(&self->dirac), (PyObject *)self);
}

static PyObject *schur(DiracObject *self, PyObject *symmetric)
{
    return lqcd_wrap_operator(self->lattice, lqcd_operator_schur(&self->dirac, symmetric == Py_True),
                              (PyObject *)self);
}

PyTypeObject Dirac_Type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "lqcd._core.Dirac",
    .tp_basicsize = sizeof(DiracObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = dirac_new,
    .tp_dealloc = (destructor)dirac_dealloc,
    .tp_methods = (PyMethodDef[]){METHOD("hop", hop, METH_VARARGS),
                                  METHOD("whole", whole, METH_NOARGS),
                                  METHOD("schur", schur, METH_O),
                                  {0}},
};
