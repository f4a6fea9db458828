/* _core.Staggered: the staggered kernel on given links. */
#include "python/module.h"

#include "quarks/staggered.h"

typedef struct {
    PyObject_HEAD
    lqcd_staggered hopping;
    LatticeObject *lattice;
    PyObject *arguments; /* holds the fields */
} StaggeredObject;

static PyObject *staggered_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    FieldObject *short_links;
    const lqcd_field *long_links;
    double long_weight;
    if (!PyArg_ParseTuple(args, "O!O&d", &Field_Type, &short_links, lqcd_as_field, &long_links, &long_weight))
        return NULL;
    StaggeredObject *self = (StaggeredObject *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->hopping = (lqcd_staggered){.lattice = short_links->field.lattice,
                                     .short_links = lqcd_view_of(&short_links->field),
                                     .long_links = lqcd_view_of(long_links),
                                     .long_weight = long_weight};
    self->lattice = short_links->lattice;
    self->arguments = Py_NewRef(args);
    return (PyObject *)self;
}

static void staggered_dealloc(StaggeredObject *self)
{
    Py_XDECREF(self->arguments);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *hop(StaggeredObject *self, PyObject *args)
{
    FieldObject *out, *in;
    const lqcd_field *y;
    double a, b;
    if (!PyArg_ParseTuple(args, "O!dO!dO&", &Field_Type, &out, &a, &Field_Type, &in, &b, lqcd_as_field, &y))
        return NULL;
    const lqcd_application application = {.out = &out->field, .in = &in->field};
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_staggered_hop(&self->hopping, application, a, b, y)));
}

static PyObject *form(StaggeredObject *self, PyObject *args)
{
    double a, b;
    int squared;
    if (!PyArg_ParseTuple(args, "ddp", &a, &b, &squared)) return NULL;
    const lqcd_staggered_form numbers = {.hopping = &self->hopping, .a = a, .b = b, .squared = squared};
    return lqcd_wrap_operator_on_copy(self->lattice, lqcd_staggered_operator(&numbers), sizeof numbers,
                                      (PyObject *)self);
}

PyTypeObject Staggered_Type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "lqcd._core.Staggered",
    .tp_basicsize = sizeof(StaggeredObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = staggered_new,
    .tp_dealloc = (destructor)staggered_dealloc,
    .tp_methods = (PyMethodDef[]){METHOD("hop", hop, METH_VARARGS), METHOD("form", form, METH_VARARGS), {0}},
};
