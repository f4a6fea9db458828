/* _core.Moebius: the domain-wall kernels on given links and matrices along s. */
#include "python/module.h"

#include "quarks/moebius.h"

typedef struct {
    PyObject_HEAD
    lqcd_moebius moebius;
    WilsonObject *wilson;
    PyObject *arguments; /* holds that, and the sweeps' steps */
} MoebiusObject;

/* None for the unit matrix, or else the steps, those of the adjoint, and whether they are complex. */
static bool read_sweep(lqcd_sweep both[2], PyObject *given, int slices)
{
    both[0] = both[1] = (lqcd_sweep){.slices = slices};
    if (given == Py_None) return true;
    BufferObject *plain, *adjoint;
    int is_complex;
    if (!PyArg_ParseTuple(given, "O!O!p", &Buffer_Type, &plain, &Buffer_Type, &adjoint, &is_complex))
        return false;
    const int kind = is_complex ? LQCD_COMPLEX_SWEEP : LQCD_REAL_SWEEP;
    both[0] = (lqcd_sweep){plain->buffer->memory, slices, kind, .dagger = false};
    both[1] = (lqcd_sweep){adjoint->buffer->memory, slices, kind, .dagger = true};
    return true;
}

static PyObject *moebius_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    WilsonObject *wilson;
    int slices;
    PyObject *given[LQCD_SWEEPS] = {Py_None};
    if (!PyArg_ParseTuple(args, "O!iOOOO", &Wilson_Type, &wilson, &slices, &given[LQCD_SWEEP_A],
                          &given[LQCD_SWEEP_INVERSE], &given[LQCD_SWEEP_B], &given[LQCD_SWEEP_B_OVER_A]))
        return NULL;
    if (slices < 2 || slices > LQCD_MAX_SLICES || slices % 2)
        return PyErr_Format(PyExc_ValueError, "a column cannot have %d slices", slices);
    lqcd_moebius moebius = {.wilson = &wilson->dirac};
    for (int name = 0; name < LQCD_SWEEPS; name++)
        if (!read_sweep(moebius.sweeps[name], given[name], slices)) return NULL;
    MoebiusObject *self = (MoebiusObject *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->moebius = moebius;
    self->wilson = wilson;
    self->arguments = Py_NewRef(args);
    return (PyObject *)self;
}

static void moebius_dealloc(MoebiusObject *self)
{
    Py_XDECREF(self->arguments);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *apply(MoebiusObject *self, PyObject *args)
{
    FieldObject *out, *in;
    lqcd_moebius_step step = {0};
    int sweep, hops, dagger;
    if (!PyArg_ParseTuple(args, "O!dipO!dO&p", &Field_Type, &out, &step.a, &sweep, &hops, &Field_Type, &in,
                          &step.b, lqcd_as_field, &step.y, &dagger))
        return NULL;
    if (sweep < 0 || sweep >= LQCD_SWEEPS)
        return PyErr_Format(PyExc_ValueError, "there is no sweep %d", sweep);
    step.out = &out->field, step.in = &in->field;
    step.sweep = sweep, step.hops = hops, step.dagger = dagger;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_moebius_apply(&self->moebius, step)));
}

static PyObject *schur(MoebiusObject *self, PyObject *symmetric)
{
    return lqcd_wrap_operator(self->wilson->lattice, lqcd_moebius_schur(&self->moebius, symmetric == Py_True),
                              (PyObject *)self);
}

PyTypeObject Moebius_Type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "lqcd._core.Moebius",
    .tp_basicsize = sizeof(MoebiusObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = moebius_new,
    .tp_dealloc = (destructor)moebius_dealloc,
    .tp_methods = (PyMethodDef[]){METHOD("apply", apply, METH_VARARGS), METHOD("schur", schur, METH_O), {0}},
};
