/* _core.Operator: the solvers' operators, among them one that calls Python. */
#include "python/module.h"

PyObject *lqcd_wrap_operator(LatticeObject *lattice, lqcd_operator op, PyObject *part)
{
    OperatorObject *self = PyObject_New(OperatorObject, &Operator_Type);
    if (!self) return NULL;
    self->op = op;
    self->part = Py_NewRef(part);
    self->lattice = (LatticeObject *)Py_NewRef(lattice);
    return (PyObject *)self;
}

PyObject *lqcd_wrap_operator_on_copy(LatticeObject *lattice, lqcd_operator op, size_t bytes, PyObject *owner)
{
    PyObject *holder = Py_BuildValue("ON", owner, PyByteArray_FromStringAndSize(op.part, (Py_ssize_t)bytes));
    if (!holder) return NULL;
    op.part = PyByteArray_AS_STRING(PyTuple_GET_ITEM(holder, 1));
    PyObject *self = lqcd_wrap_operator(lattice, op, holder);
    Py_DECREF(holder);
    return self;
}

int lqcd_as_operator(PyObject *object, void *op)
{
    if (object != Py_None && !Py_IS_TYPE(object, &Operator_Type)) {
        PyErr_Format(PyExc_TypeError, "expected a compiled operator, not %s", Py_TYPE(object)->tp_name);
        return 0;
    }
    *(lqcd_operator **)op = object == Py_None ? NULL : &((OperatorObject *)object)->op;
    return 1;
}

int lqcd_as_polynomial(PyObject *coefficients, void *polynomial)
{
    lqcd_polynomial *p = polynomial;
    if (coefficients == Py_None) return 1;
    const Py_ssize_t terms = PyTuple_Size(coefficients);
    if (terms < 2 || terms > LQCD_MAX_TERMS) {
        PyErr_Format(PyExc_ValueError, "a polynomial is a tuple of 2 to %d numbers", LQCD_MAX_TERMS);
        return 0;
    }
    p->terms = (int)terms;
    for (int j = 0; j < p->terms; j++)
        if (!PyArg_Parse(PyTuple_GET_ITEM(coefficients, j), "d", &p->coefficients[j])) return 0;
    return 1;
}

static lqcd_status call_python(const lqcd_operator *op, lqcd_application a)
{
    const OperatorObject *self = op->part;
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *result = PyObject_CallFunction(self->part, "NNN", lqcd_wrap_field(self->lattice, a.out),
                                             lqcd_wrap_field(self->lattice, a.in), PyBool_FromLong(a.dagger));
    LQCD_TRY(lqcd_end_callback(result, gil));
    return lqcd_take_products(a);
}

static PyObject *operator_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    LatticeObject *lattice;
    PyObject *function;
    if (!PyArg_ParseTuple(args, "O!O", &Lattice_Type, &lattice, &function)) return NULL;
    PyObject *self = lqcd_wrap_operator(lattice, (lqcd_operator){.apply = call_python}, function);
    if (self) ((OperatorObject *)self)->op.part = self;
    return self;
}

static void operator_dealloc(OperatorObject *self)
{
    Py_DECREF(self->part);
    Py_DECREF(self->lattice);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *apply(OperatorObject *self, PyObject *args)
{
    FieldObject *out, *in;
    int group, dagger;
    if (!PyArg_ParseTuple(args, "O!O!ip", &Field_Type, &out, &Field_Type, &in, &group, &dagger)) return NULL;
    const lqcd_application application = {
        .out = &out->field, .in = &in->field, .group = group, .dagger = dagger};
    return lqcd_none_or_raise(WITHOUT_GIL(self->op.apply(&self->op, application)));
}

static PyObject *adjoint(OperatorObject *self, PyObject *unused)
{
    return lqcd_wrap_operator(self->lattice, lqcd_operator_adjoint(&self->op), (PyObject *)self);
}

static PyObject *normal(OperatorObject *self, PyObject *unused)
{
    return lqcd_wrap_operator(self->lattice, lqcd_operator_normal(&self->op), (PyObject *)self);
}

static PyObject *shifted(OperatorObject *self, PyObject *amount)
{
    double shift;
    if (!PyArg_Parse(amount, "d", &shift)) return NULL;
    return lqcd_wrap_operator(self->lattice, lqcd_operator_shifted(&self->op, shift), (PyObject *)self);
}

PyTypeObject Operator_Type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "lqcd._core.Operator",
    .tp_basicsize = sizeof(OperatorObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = operator_new,
    .tp_dealloc = (destructor)operator_dealloc,
    .tp_methods = (PyMethodDef[]){METHOD("apply", apply, METH_VARARGS),
                                  METHOD("adjoint", adjoint, METH_NOARGS),
                                  METHOD("normal", normal, METH_NOARGS),
                                  METHOD("shifted", shifted, METH_O),
                                  {0}},
};
