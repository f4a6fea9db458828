/* The operations on coarse fields that set multigrid up. */
#include "python/coarse.h"

#include "multigrid/dense.h"

static int as_memory(PyObject *object, void *memory)
{
    if (object != Py_None && !Py_IS_TYPE(object, &Buffer_Type)) {
        PyErr_Format(PyExc_TypeError, "expected a buffer, not %s", Py_TYPE(object)->tp_name);
        return 0;
    }
    *(char **)memory = object == Py_None ? NULL : ((BufferObject *)object)->buffer->memory;
    return 1;
}

int lqcd_as_lattice(PyObject *object, void *lattice)
{
    LatticeObject *checked;
    if (!PyArg_Parse(object, "O!", &Lattice_Type, &checked)) return 0;
    *(const lqcd_lattice **)lattice = &checked->lattice;
    return 1;
}

int lqcd_as_coarse(PyObject *object, void *result)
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

int lqcd_as_stencil(PyObject *object, void *result)
{
    lqcd_stencil *s = result;
    lqcd_matrices *m = &s->matrices;
    return object == Py_None ||
           PyArg_ParseTuple(object, "O&O&iiiipi(O&O&(iiii))", as_memory, &m->words, as_memory, &m->scales,
                            &m->sites, &m->points, &m->rows, &m->columns, &m->chiral, &m->tile, as_memory,
                            &m->sources, as_memory, &s->faces, s->face_sizes, s->face_sizes + 1,
                            s->face_sizes + 2, s->face_sizes + 3);
}

int lqcd_as_blocking(PyObject *object, void *result)
{
    lqcd_blocking *blocking = result;
    Py_ssize_t first, blocks;
    if (!PyArg_ParseTuple(object, "O&nni", as_memory, &blocking->members, &first, &blocks, &blocking->slots))
        return 0;
    blocking->members += first * blocking->slots;
    return 1;
}

int lqcd_as_gathering(PyObject *object, void *result)
{
    lqcd_gathering *g = result;
    return object == Py_None ||
           PyArg_ParseTuple(object, "O&O&", lqcd_as_blocking, &g->order, lqcd_as_blocking, &g->own);
}

static PyObject *row_tile(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    int rows, chiral;
    if (!PyArg_ParseTuple(args, "O&ip", lqcd_as_lattice, &lattice, &rows, &chiral)) return NULL;
    return PyLong_FromLong(lqcd_row_tile(lattice, rows, chiral));
}

static PyObject *coarse_multiply(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    lqcd_coarse out = {0}, in = {0};
    lqcd_stencil stencil = {0};
    lqcd_multiple y = {1};
    if (!PyArg_ParseTuple(args, "O&O&O&O&O&", lqcd_as_lattice, &lattice, lqcd_as_coarse, &out, lqcd_as_coarse,
                          &y.field, lqcd_as_stencil, &stencil, lqcd_as_coarse, &in))
        return NULL;
    return lqcd_none_or_raise(
        WITHOUT_GIL(lqcd_coarse_multiply(lattice, out, y, &stencil, (lqcd_multiple){1, in})));
}

static PyObject *coarse_gather(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    lqcd_coarse whole = {0}, part = {0};
    lqcd_gathering gathering = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&", lqcd_as_lattice, &lattice, lqcd_as_coarse, &whole,
                          lqcd_as_gathering, &gathering, lqcd_as_coarse, &part))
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
    if (!PyArg_ParseTuple(args, "O&O&iO&", lqcd_as_lattice, &lattice, lqcd_as_coarse, &b.basis, &b.count,
                          lqcd_as_coarse, &b.v))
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
    if (!PyArg_ParseTuple(args, "O&O&O&ddd", lqcd_as_lattice, &lattice, lqcd_as_coarse, &t.out,
                          lqcd_as_coarse, &t.untwisted, &t.scale, &t.twist, &t.flip))
        return NULL;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_coarse_local_term(lattice, t)));
}

static PyObject *coarse_invert(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    lqcd_coarse inverses = {0}, matrices = {0};
    bool regular = false;
    if (!PyArg_ParseTuple(args, "O&O&O&", lqcd_as_lattice, &lattice, lqcd_as_coarse, &inverses,
                          lqcd_as_coarse, &matrices))
        return NULL;
    const lqcd_status status = WITHOUT_GIL(lqcd_coarse_invert(lattice, inverses, matrices, &regular));
    return status == LQCD_OK ? PyBool_FromLong(regular) : lqcd_raise(status);
}

static PyObject *orthonormalise_blocks(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    orthonormalise_blocks_args o = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&", lqcd_as_lattice, &lattice, lqcd_as_coarse, &o.blocks,
                          lqcd_as_blocking, &o.blocking, lqcd_as_coarse, &o.weights))
        return NULL;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_orthonormalise_blocks(lattice, o)));
}

static PyObject *coarse_zero(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    coarse_basis_args empty_sum = {0};
    if (!PyArg_ParseTuple(args, "O&O&", lqcd_as_lattice, &lattice, lqcd_as_coarse, &empty_sum.out))
        return NULL;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_coarse_combine(lattice, empty_sum, NULL)));
}

static PyObject *coarse_add(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    lqcd_coarse out = {0}, in = {0};
    double factor;
    if (!PyArg_ParseTuple(args, "O&O&dO&", lqcd_as_lattice, &lattice, lqcd_as_coarse, &out, &factor,
                          lqcd_as_coarse, &in))
        return NULL;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_coarse_add(lattice, out, factor, in)));
}

static PyObject *coarse_pack(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    lqcd_stencil stencil = {0};
    coarse_pack_args pack = {0};
    if (!PyArg_ParseTuple(args, "O&O&iO&p", lqcd_as_lattice, &lattice, lqcd_as_stencil, &stencil, &pack.point,
                          lqcd_as_coarse, &pack.source, &pack.adjoint))
        return NULL;
    pack.matrices = stencil.matrices;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_coarse_pack(lattice, pack)));
}

static PyObject *regroup(PyObject *module, PyObject *args)
{
    const lqcd_lattice *lattice;
    PyObject *finer;
    regroup_args r = {.group = 1};
    if (!PyArg_ParseTuple(args, "O&O&O&Oi", lqcd_as_lattice, &lattice, lqcd_as_coarse, &r.blocks,
                          lqcd_as_blocking, &r.blocking, &finer, &r.chiralities))
        return NULL;
    if (Py_IS_TYPE(finer, &Field_Type))
        r.spinors = lqcd_view_of(&((FieldObject *)finer)->field);
    else if (!lqcd_as_coarse(finer, &r.coarse))
        return NULL;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_regroup(lattice, r)));
}

PyMethodDef lqcd_coarse_functions[] = {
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
