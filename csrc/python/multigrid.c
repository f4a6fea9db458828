/* _core.Level, and the multigrid cycle. */
#include "python/coarse.h"

#include <structmember.h>

#include "multigrid/cycle.h"

typedef struct {
    PyObject_HEAD
    lqcd_level level;
    lqcd_cycle cycle;    /* only in the objects that `cycle` makes */
    PyObject *arguments; /* holds the buffers and the next level */
} LevelObject;

static int as_descent(PyObject *object, void *result)
{
    lqcd_descent *d = result;
    LevelObject *next;
    if (object == Py_None) return 1;
    if (!PyArg_ParseTuple(object, "O!O&O&O&O&O&", &Level_Type, &next, lqcd_as_lattice, &d->lattice,
                          lqcd_as_blocking, &d->blocking, lqcd_as_stencil, &d->restriction, lqcd_as_stencil,
                          &d->prolongation, lqcd_as_gathering, &d->gathering))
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
    if (!PyArg_ParseTuple(args, "O&(O&O&)(O&O&)O&O&ddiO&O&", lqcd_as_lattice, &l.lattice, lqcd_as_stencil,
                          l.hops, lqcd_as_stencil, l.hops + 1, lqcd_as_stencil, l.inverses, lqcd_as_stencil,
                          l.inverses + 1, lqcd_as_stencil, &l.local, lqcd_as_stencil, &l.direct,
                          &l.hop_factor, &l.tolerance, &l.max_iterations, as_descent, &l.descent,
                          lqcd_as_polynomial, &l.smoother))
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
    if (!PyArg_ParseTuple(args, "O&O&", lqcd_as_coarse, &out, lqcd_as_coarse, &in)) return NULL;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_level_schur(&self->level, out, in)));
}

static PyObject *solve(LevelObject *self, PyObject *args)
{
    lqcd_coarse x = {0}, b = {0};
    if (!PyArg_ParseTuple(args, "O&O&", lqcd_as_coarse, &x, lqcd_as_coarse, &b)) return NULL;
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

PyMethodDef lqcd_multigrid_functions[] = {METHOD("cycle", cycle, METH_VARARGS), {0}};
