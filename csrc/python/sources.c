/* The CUDA source of kernels, for compiling them before they are launched. */
#include "python/module.h"

#include "core/launch.h"
#include "cuda/modules.h"

static PyObject *source_of(const lqcd_lattice *lattice, const lqcd_kernel *kernel, const void *args,
                           lqcd_work work)
{
    char source[LQCD_MAX_SOURCE];
    double unused;
    lqcd_job job = lqcd_job_for(lattice, kernel, args, work);
    job.sums = work.sums ? &unused : NULL;
    lqcd_gpu_source(&job, source);
    return PyUnicode_FromString(source);
}

enum { RECENT_VARIANTS = 1021 };

typedef struct {
    lqcd_launch_listener listener;
    const lqcd_lattice *lattice;
    PyObject *sources;
    lqcd_bits recent[RECENT_VARIANTS]; /* so that a launch that repeats costs little */
} recorder;

static void record(lqcd_launch_listener *listener, const lqcd_job *job, lqcd_work work)
{
    recorder *self = (recorder *)listener;
    const lqcd_kernel *kernel = job->kernel;
    const void *args = job->args;
    lqcd_lattice lattice = *self->lattice;
    const int depth =
        job->frame.geometry.ghost_depth ? job->frame.geometry.ghost_depth : kernel->traits.depth;
    if (depth && lattice.geometry.split) (void)lqcd_lattice_lay_out_ghosts(&lattice, depth);
    const lqcd_bits variant = lqcd_job_for(&lattice, kernel, args, work).variant;
    if (self->recent[variant % RECENT_VARIANTS] == variant) return;
    self->recent[variant % RECENT_VARIANTS] = variant;
    const PyGILState_STATE gil = PyGILState_Ensure();
    if (self->sources) lqcd_append(&self->sources, source_of(&lattice, kernel, args, work));
    PyGILState_Release(gil);
}

/* Calls a function, and lists the sources that its launches would need on the given lattice. Some may be
 * listed twice. */
static PyObject *sources_needed(PyObject *module, PyObject *args)
{
    LatticeObject *lattice;
    PyObject *function;
    if (!PyArg_ParseTuple(args, "O!O", &Lattice_Type, &lattice, &function)) return NULL;
    recorder self = {{record}, &lattice->lattice, PyList_New(0)};
    if (!self.sources) return NULL;
    lqcd_launch_listener *before = lqcd_swap_listener(&self.listener);
    PyObject *result = PyObject_CallNoArgs(function);
    lqcd_swap_listener(before);
    if (!result) Py_CLEAR(self.sources);
    Py_XDECREF(result);
    return self.sources;
}

/* One source for each kernel, with all its fields in one precision and their largest size, and all its
 * constants 1. */
static PyObject *sample_sources(PyObject *module, PyObject *args)
{
    int precision, split;
    if (!PyArg_ParseTuple(args, "ii", &precision, &split)) return NULL;
    const lqcd_lattice lattice = {.geometry = {.lanes = 1, .split = split}};
    PyObject *list = PyList_New(0);
    for (const lqcd_kernel *kernel = lqcd_kernels(); list && kernel; kernel = kernel->next) {
        _Alignas(16) char values[LQCD_MAX_ARGS_SIZE] = {0};
        for (const lqcd_member *member = kernel->members; member->kind; member++) {
            const int reals = member->sizes ? 2 * (63 - __builtin_clzll(member->sizes)) : 24;
            if (lqcd_is_field(member))
                *(lqcd_view *)(values + member->offset) = (lqcd_view){.precision = precision, .reals = reals};
            if (member->kind == LQCD_CONSTANT) *(int *)(values + member->offset) = 1;
        }
        const lqcd_sums sums = {0};
        lqcd_append(&list, Py_BuildValue("sN", kernel->name,
                                         source_of(&lattice, kernel, values, (lqcd_work){.sums = &sums})));
    }
    return list;
}

/* Pairs of a path and its text, ending with NULL. setup.py writes this. */
extern const char *const lqcd_embedded_headers[];

static PyObject *headers(PyObject *module, PyObject *unused)
{
    PyObject *list = PyList_New(0);
    for (const char *const *pair = lqcd_embedded_headers; list && *pair; pair += 2)
        lqcd_append(&list, Py_BuildValue("yy", pair[0], pair[1]));
    return list;
}

PyMethodDef lqcd_source_functions[] = {
    METHOD("sources_needed", sources_needed, METH_VARARGS),
    METHOD("sample_sources", sample_sources, METH_VARARGS),
    METHOD("headers", headers, METH_NOARGS),
    {0},
};
