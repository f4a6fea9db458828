/* _core.Level, the cycle, and the operations on coarse fields that set them up. Coarse fields and
 * matrices arrive as the tuples of lqcd/_multigrid/storage.py. */
#include "python/module.h"

#include <structmember.h>

#include "multigrid/cycle.h"
#include "multigrid/dense.h"

typedef struct {
    PyObject_HEAD
    lqcd_level level;
    lqcd_cycle cycle;    /* only in the objects that `cycle` makes */
    PyObject *arguments; /* holds the buffers and the next level */
} LevelObject;

static int as_memory(PyObject *object, void *memory)
{
    if (object != Py_None && !Py_IS_TYPE(object, &Buffer_Type)) {
        PyErr_Format(PyExc_TypeError, "expected a buffer, not %s", Py_TYPE(object)->tp_name);
        return 0;
    }
    *(char **)memory = object == Py_None ? NULL : ((BufferObject *)object)->buffer->memory;
    return 1;
}

static int as_lattice(PyObject *object, void *lattice)
{
    LatticeObject *checked;
    if (!PyArg_Parse(object, "O!", &Lattice_Type, &checked)) return 0;
    *(const lqcd_lattice **)lattice = &checked->lattice;
    return 1;
}

/* In these converters, None leaves the result as it is. */
static int as_coarse(PyObject *object, void *result)
{
    lqcd_coarse *field = result;
    Py_ssize_t offset = 0;
    if (object == Py_None) return 1;
    if (!PyArg_ParseTuple(object, "O&niiii", as_memory, &field->data, &offset, &field->sites, &field->items,
                          &field->length, &field->plane))
        return 0;
    field->data += offset;
    return 1;
}

static int as_stencil(PyObject *object, void *result)
{
    lqcd_stencil *s = result;
    lqcd_matrices *m = &s->matrices;
    return object == Py_None ||
           PyArg_ParseTuple(object, "O&O&iiiipi(O&O&(iiii))", as_memory, &m->words, as_memory, &m->scales,
                            &m->sites, &m->points, &m->rows, &m->columns, &m->chiral, &m->tile, as_memory,
                            &m->sources, as_memory, &s->faces, s->face_sizes, s->face_sizes + 1,
                            s->face_sizes + 2, s->face_sizes + 3);
}

static int as_blocking(PyObject *object, void *result)
{
    lqcd_blocking *blocking = result;
    Py_ssize_t first, blocks;
    if (!PyArg_ParseTuple(object, "O&nni", as_memory, &blocking->members, &first, &blocks, &blocking->slots))
        return 0;
    blocking->members += first * blocking->slots;
    return 1;
}

static int as_gathering(PyObject *object, void *result)
{
    lqcd_gathering *g = result;
    return object == Py_None ||
           PyArg_ParseTuple(object, "O&O&", as_blocking, &g->order, as_blocking, &g->own);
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

static int as_descent(PyObject *object, void *result)
{
    lqcd_descent *d = result;
    LevelObject *next;
    if (object == Py_None) return 1;
    if (!PyArg_ParseTuple(object, "O!O&O&O&O&O&", &Level_Type, &next, as_lattice, &d->lattice, as_blocking,
                          &d->blocking, as_stencil, &d->restriction, as_stencil, &d->prolongation,
                          as_gathering, &d->gathering))
        return 0;
    d->level = &next->level;
    return 1;
}

static LevelObject *holder_of(PyObject *arguments)
{
    LevelObject *self = (LevelObject *)Level_Type.tp_alloc(&Level_Type, 0);
    if (self) self->arguments = Py_NewRef(arguments);
    return self;
}

static PyObject *level_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    lqcd_level l = {0};
    if (!PyArg_ParseTuple(args, "O&(O&O&)(O&O&)O&O&ddiO&O&", as_lattice, &l.lattice, as_stencil, l.hops,
                          as_stencil, l.hops + 1, as_stencil, l.inverses, as_stencil, l.inverses + 1,
                          as_stencil, &l.local, as_stencil, &l.direct, &l.hop_factor, &l.tolerance,
                          &l.max_iterations, as_descent, &l.descent, lqcd_as_polynomial, &l.smoother))
        return NULL;
    l.parities = l.hops[LQCD_ODD].matrices.words ? 2 : 1;
    LevelObject *self = holder_of(args);
    if (self) self->level = l;
    return (PyObject *)self;
}

static void level_dealloc(LevelObject *self)
{
    Py_XDECREF(self->arguments);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *schur(LevelObject *self, PyObject *args)
{
    lqcd_coarse out = {0}, in = {0};
    if (!PyArg_ParseTuple(args, "O&O&", as_coarse, &out, as_coarse, &in)) return NULL;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_level_schur(&self->level, out, in)));
}

static PyObject *solve(LevelObject *self, PyObject *args)
{
    lqcd_coarse x = {0}, b = {0};
    if (!PyArg_ParseTuple(args, "O&O&", as_coarse, &x, as_coarse, &b)) return NULL;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_level_solve(&self->level, x, b)));
}

PyTypeObject Level_Type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "lqcd._core.Level",
    .tp_basicsize = sizeof(LevelObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = level_new,
    .tp_dealloc = (destructor)level_dealloc,
    .tp_methods =
        (PyMethodDef[]){METHOD("schur", schur, METH_VARARGS), METHOD("solve", solve, METH_VARARGS), {0}},
    .tp_members = (PyMemberDef[]){{"solves", T_LONGLONG, offsetof(LevelObject, level.solves)},
                                  {"iterations", T_LONGLONG, offsetof(LevelObject, level.iterations)},
                                  {0}},
};

static PyObject *cycle(PyObject *module, PyObject *args)
{
    OperatorObject *schur, *local, *smoother;
    lqcd_cycle c = {0};
    if (!PyArg_ParseTuple(args, "O!O!O!iO&", &Operator_Type, &schur, &Operator_Type, &local, &Operator_Type,
                          &smoother, &c.smoother_precision, as_descent, &c.descent))
        return NULL;
    c.schur = &schur->op;
    c.local = &local->op;
    c.smoother = &smoother->op;
    LevelObject *holder = holder_of(args);
    if (!holder) return NULL;
    holder->cycle = c;
    PyObject *op =
        lqcd_wrap_operator(schur->lattice, lqcd_operator_cycle(&holder->cycle), (PyObject *)holder);
    Py_DECREF(holder);
    return op;
}

static PyObject *row_tile(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    int rows, chiral;
    if (!PyArg_ParseTuple(args, "O&ip", as_lattice, &lattice, &rows, &chiral)) return NULL;
    return PyLong_FromLong(lqcd_row_tile(lattice, rows, chiral));
}

static PyObject *coarse_multiply(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    lqcd_coarse out = {0}, in = {0};
    lqcd_stencil stencil = {0};
    lqcd_multiple y = {1};
    if (!PyArg_ParseTuple(args, "O&O&O&O&O&", as_lattice, &lattice, as_coarse, &out, as_coarse, &y.field,
                          as_stencil, &stencil, as_coarse, &in))
        return NULL;
    return lqcd_none_or_raise(
        WITHOUT_GIL(lqcd_coarse_multiply(lattice, out, y, &stencil, (lqcd_multiple){1, in})));
}

static PyObject *coarse_gather(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    lqcd_coarse whole = {0}, part = {0};
    lqcd_gathering gathering = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&", as_lattice, &lattice, as_coarse, &whole, as_gathering, &gathering,
                          as_coarse, &part))
        return NULL;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_coarse_gather(lattice, whole, &gathering, part)));
}

static lqcd_status overlaps_on_host(const lqcd_lattice *lattice, coarse_basis_args args, void *results)
{
    LQCD_SCOPED(lqcd_sums) sums = {0};
    LQCD_TRY(lqcd_sums_init(&sums, lattice, 2 * args.count * args.v.items, true));
    LQCD_TRY(lqcd_coarse_overlaps(lattice, args, &sums));
    LQCD_TRY(lqcd_sums_wait(&sums));
    memcpy(results, lqcd_sums_on_host(&sums), sums.count * sizeof(double));
    return LQCD_OK;
}

static PyObject *coarse_overlaps(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    coarse_basis_args b = {0};
    if (!PyArg_ParseTuple(args, "O&O&iO&", as_lattice, &lattice, as_coarse, &b.basis, &b.count, as_coarse,
                          &b.v))
        return NULL;
    PyObject *results = PyArray_SimpleNew(2, ((npy_intp[]){b.count, b.v.items}), NPY_CDOUBLE);
    if (!results) return NULL;
    void *numbers = PyArray_DATA((PyArrayObject *)results);
    const lqcd_status status = WITHOUT_GIL(overlaps_on_host(lattice, b, numbers));
    if (status == LQCD_OK) return results;
    Py_DECREF(results);
    return lqcd_raise(status);
}

static PyObject *coarse_local_term(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    coarse_local_term_args t = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&ddd", as_lattice, &lattice, as_coarse, &t.out, as_coarse, &t.untwisted,
                          &t.scale, &t.twist, &t.flip))
        return NULL;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_coarse_local_term(lattice, t)));
}

static PyObject *coarse_invert(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    lqcd_coarse inverses = {0}, matrices = {0};
    bool regular = false;
    if (!PyArg_ParseTuple(args, "O&O&O&", as_lattice, &lattice, as_coarse, &inverses, as_coarse, &matrices))
        return NULL;
    const lqcd_status status = WITHOUT_GIL(lqcd_coarse_invert(lattice, inverses, matrices, &regular));
    return status == LQCD_OK ? PyBool_FromLong(regular) : lqcd_raise(status);
}

static PyObject *orthonormalise_blocks(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    orthonormalise_blocks_args o = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&", as_lattice, &lattice, as_coarse, &o.blocks, as_blocking,
                          &o.blocking, as_coarse, &o.weights))
        return NULL;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_orthonormalise_blocks(lattice, o)));
}

static PyObject *coarse_zero(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    coarse_basis_args empty_sum = {0};
    if (!PyArg_ParseTuple(args, "O&O&", as_lattice, &lattice, as_coarse, &empty_sum.out)) return NULL;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_coarse_combine(lattice, empty_sum, NULL)));
}

static PyObject *coarse_add(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    lqcd_coarse out = {0}, in = {0};
    double factor;
    if (!PyArg_ParseTuple(args, "O&O&dO&", as_lattice, &lattice, as_coarse, &out, &factor, as_coarse, &in))
        return NULL;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_coarse_add(lattice, out, factor, in)));
}

static PyObject *coarse_pack(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    lqcd_stencil stencil = {0};
    coarse_pack_args pack = {0};
    if (!PyArg_ParseTuple(args, "O&O&iO&p", as_lattice, &lattice, as_stencil, &stencil, &pack.point,
                          as_coarse, &pack.source, &pack.adjoint))
        return NULL;
    pack.matrices = stencil.matrices;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_coarse_pack(lattice, pack)));
}

static PyObject *regroup(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    PyObject *finer;
    regroup_args r = {.group = 1};
    if (!PyArg_ParseTuple(args, "O&O&O&Oi", as_lattice, &lattice, as_coarse, &r.blocks, as_blocking,
                          &r.blocking, &finer, &r.chiralities))
        return NULL;
    if (Py_IS_TYPE(finer, &Field_Type))
        r.spinors = lqcd_view_of(&((FieldObject *)finer)->field);
    else if (!as_coarse(finer, &r.coarse))
        return NULL;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_regroup(lattice, r)));
}

PyMethodDef lqcd_multigrid_functions[] = {
    METHOD("cycle", cycle, METH_VARARGS),
    METHOD("row_tile", row_tile, METH_VARARGS),
    METHOD("coarse_multiply", coarse_multiply, METH_VARARGS),
    METHOD("coarse_gather", coarse_gather, METH_VARARGS),
    METHOD("coarse_add", coarse_add, METH_VARARGS),
    METHOD("coarse_overlaps", coarse_overlaps, METH_VARARGS),
    METHOD("coarse_local_term", coarse_local_term, METH_VARARGS),
    METHOD("coarse_invert", coarse_invert, METH_VARARGS),
    METHOD("orthonormalise_blocks", orthonormalise_blocks, METH_VARARGS),
    METHOD("coarse_zero", coarse_zero, METH_VARARGS),
    METHOD("coarse_pack", coarse_pack, METH_VARARGS),
    METHOD("regroup", regroup, METH_VARARGS),
    {0},
};
