/* _core.Wilson: the Wilson kernel on given fields. */
#include "python/module.h"

#include "quarks/wilson_forms.h"

static PyObject *wilson_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    FieldObject *links;
    const lqcd_field *clover, *inverse;
    lqcd_wilson d = {.spatial_weight = 1};
    int open_time = false;
    lqcd_local_term *local = &d.local;
    if (!PyArg_ParseTuple(args, "O!O&O&dddi(DDDD)|dp", &Field_Type, &links, lqcd_as_field, &clover,
                          lqcd_as_field, &inverse, &d.kappa, &local->twist, &local->flip, &local->flavours,
                          d.boundary, d.boundary + 1, d.boundary + 2, d.boundary + 3, &d.spatial_weight,
                          &open_time))
        return NULL;
    d.lattice = links->field.lattice;
    d.links = lqcd_view_of(&links->field);
    local->clover = lqcd_view_of(clover);
    local->inverse = lqcd_view_of(inverse);
    if (local->twist != 0 || local->flip != 0)
        local->twisted = open_time ? LQCD_TWISTED_INTERIOR : LQCD_TWISTED;
    local->inverse_norm = 1 / (1 + local->twist * local->twist - local->flip * local->flip);
    WilsonObject *self = (WilsonObject *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->dirac = d;
    self->lattice = links->lattice;
    self->arguments = Py_NewRef(args);
    return (PyObject *)self;
}

static void wilson_dealloc(WilsonObject *self)
{
    Py_XDECREF(self->arguments);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *hop(WilsonObject *self, PyObject *args)
{
    FieldObject *out;
    lqcd_hop h = {0};
    int dagger;
    if (!PyArg_ParseTuple(args, "O!diO&diO&pi", &Field_Type, &out, &h.a, &h.p, lqcd_as_field, &h.in, &h.b,
                          &h.q, lqcd_as_field, &h.y, &dagger, &h.dropped))
        return NULL;
    h.out = &out->field;
    h.dagger = dagger;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_wilson_hop(&self->dirac, &h)));
}

static PyObject *whole(WilsonObject *self, PyObject *unused)
{
    return lqcd_wrap_operator(self->lattice, lqcd_wilson_whole(&self->dirac), (PyObject *)self);
}

static PyObject *local(WilsonObject *self, PyObject *unused)
{
    return lqcd_wrap_operator(self->lattice, lqcd_wilson_local(&self->dirac), (PyObject *)self);
}

static PyObject *schur(WilsonObject *self, PyObject *symmetric)
{
    return lqcd_wrap_operator(self->lattice, lqcd_wilson_schur(&self->dirac, symmetric == Py_True),
                              (PyObject *)self);
}

static PyObject *smoother(WilsonObject *self, PyObject *coefficients)
{
    lqcd_wilson_polynomial form = {&self->dirac};
    if (!lqcd_as_polynomial(coefficients, &form.polynomial)) return NULL;
    return lqcd_wrap_operator_on_copy(self->lattice, lqcd_wilson_smoother(&form), sizeof form,
                                      (PyObject *)self);
}

PyTypeObject Wilson_Type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "lqcd._core.Wilson",
    .tp_basicsize = sizeof(WilsonObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = wilson_new,
    .tp_dealloc = (destructor)wilson_dealloc,
    .tp_methods = (PyMethodDef[]){METHOD("hop", hop, METH_VARARGS),
                                  METHOD("whole", whole, METH_NOARGS),
                                  METHOD("local", local, METH_NOARGS),
                                  METHOD("schur", schur, METH_O),
                                  METHOD("smoother", smoother, METH_O),
                                  {0}},
};
