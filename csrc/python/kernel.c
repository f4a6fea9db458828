/* _core.Kernel: a kernel that Python calls with its members as keywords. */
#include "python/call.h"

typedef struct {
    PyObject_HEAD
    const lqcd_kernel *kernel;
} KernelObject;

static PyObject *kernel_call(KernelObject *self, PyObject *args, PyObject *keywords)
{
    static PyObject *attribute;
    PyObject *owner;
    lqcd_work work = {.items = 1, .parity = LQCD_BOTH};
    if (!PyArg_ParseTuple(args, "O|iii", &owner, &work.items, &work.parity, &work.range)) return NULL;
    LatticeObject *lattice = (LatticeObject *)lqcd_unwrap(owner, &Lattice_Type, &attribute, "_core");
    if (!lattice) return NULL;
    lqcd_call call = {.lattice = lattice->lattice,
                      .kernel = self->kernel,
                      .work = work,
                      .ghost_directions = LQCD_ALL_DIRECTIONS,
                      .ghost_depth = self->kernel->traits.depth};
    const npy_intp shape[2] = {work.items, self->kernel->traits.sums};
    PyObject *sums = lqcd_call_set_members(&call, keywords) ? PyArray_SimpleNew(2, shape, NPY_DOUBLE) : NULL;
    if (sums) {
        const lqcd_status status = WITHOUT_GIL(lqcd_call_run(&call, PyArray_DATA((PyArrayObject *)sums)));
        if (status != LQCD_OK) Py_SETREF(sums, lqcd_raise(status));
    }
    lqcd_call_clear(&call);
    Py_DECREF(lattice);
    return sums;
}

static PyObject *get_members(KernelObject *self, void *unused)
{
    static const char *const kinds[] = {
        [LQCD_IN] = "IN",           [LQCD_LINKS] = "LINKS",       [LQCD_STENCIL] = "STENCIL",
        [LQCD_OUT] = "OUT",         [LQCD_INOUT] = "INOUT",       [LQCD_NUMBER] = "NUMBER",
        [LQCD_INTEGER] = "INTEGER", [LQCD_CONSTANT] = "CONSTANT", [LQCD_EDGES] = "EDGES",
        [LQCD_TABLE] = "TABLE"};
    PyObject *list = PyList_New(0);
    for (const lqcd_member *member = self->kernel->members; list && member->kind; member++)
        lqcd_append(&list, Py_BuildValue("ssIN", member->name, kinds[member->kind], member->size,
                                         PyBool_FromLong(member->optional)));
    return list;
}

PyTypeObject Kernel_Type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "lqcd._core.Kernel",
    .tp_basicsize = sizeof(KernelObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_call = (ternaryfunc)kernel_call,
    .tp_getset = (PyGetSetDef[]){{.name = "members", .get = (getter)get_members}, {0}},
};

PyObject *lqcd_wrap_kernel(const lqcd_kernel *kernel)
{
    KernelObject *object = PyObject_New(KernelObject, &Kernel_Type);
    if (object) object->kernel = kernel;
    return (PyObject *)object;
}

static PyObject *kernels(PyObject *module, PyObject *unused)
{
    PyObject *list = PyList_New(0);
    for (const lqcd_kernel *kernel = lqcd_kernels(); list && kernel; kernel = kernel->next) {
        if (kernel->traits.only_from_c) continue;
        lqcd_append(&list, Py_BuildValue("sN", kernel->name, lqcd_wrap_kernel(kernel)));
    }
    return list;
}

PyMethodDef lqcd_kernel_functions[] = {METHOD("kernels", kernels, METH_NOARGS), {0}};
