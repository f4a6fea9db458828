/* Reading and making DLPack capsules, of version 1 and of the unversioned kind before it. */
#include "python/module.h"

typedef struct {
    void *data;
    int32_t device_type, device_id, ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_plain {
    dl_tensor tensor;
    void *owner;
    void (*deleter)(struct dl_plain *);
} dl_plain;

typedef struct dl_versioned {
    uint32_t major, minor;
    void *owner;
    void (*deleter)(struct dl_versioned *);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

enum { MAX_AXES = 64 };
static const char PLAIN[] = "dltensor", VERSIONED[] = "dltensor_versioned";

static PyObject *tuple_of(const int64_t *values, int count)
{
    if (!values && count) Py_RETURN_NONE;
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *item = PyLong_FromLongLong(values[i]);
        if (item)
            PyTuple_SET_ITEM(tuple, i, item);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

/* The capsule is only looked at, so the tensor lives as long as the capsule does. */
static PyObject *read_capsule(PyObject *module, PyObject *capsule)
{
    const dl_versioned *versioned =
        PyCapsule_IsValid(capsule, VERSIONED) ? PyCapsule_GetPointer(capsule, VERSIONED) : NULL;
    const dl_tensor *t = versioned ? &versioned->tensor : PyCapsule_GetPointer(capsule, PLAIN);
    if (!t) return NULL;
    if (versioned && versioned->major != 1)
        return PyErr_Format(PyExc_ValueError, "DLPack %u is not supported", versioned->major);
    return Py_BuildValue("KNN(iii)(ii)K", (lqcd_bits)t->data + t->byte_offset, tuple_of(t->shape, t->ndim),
                         tuple_of(t->strides, t->ndim), t->code, t->bits, t->lanes, t->device_type,
                         t->device_id, (lqcd_bits)(versioned ? versioned->flags : 0));
}

typedef struct {
    union {
        dl_plain plain;
        dl_versioned versioned;
    };
    int64_t shape[MAX_AXES], strides[MAX_AXES];
} exported;

/* A consumer may call this from any thread, and even after Python has gone. */
static void release(void *tensor, PyObject *owner)
{
    if (Py_IsInitialized()) {
        const PyGILState_STATE gil = PyGILState_Ensure();
        Py_DECREF(owner);
        PyGILState_Release(gil);
    }
    free(tensor);
}

static void delete_plain(dl_plain *self) { release(self, self->owner); }
static void delete_versioned(dl_versioned *self) { release(self, self->owner); }

/* A consumer renames the capsule, and then calls the deleter itself. */
static void destroy_capsule(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, PLAIN)) delete_plain(PyCapsule_GetPointer(capsule, PLAIN));
    if (PyCapsule_IsValid(capsule, VERSIONED)) delete_versioned(PyCapsule_GetPointer(capsule, VERSIONED));
}

static PyObject *make_capsule(PyObject *module, PyObject *args)
{
    PyObject *owner, *shape;
    lqcd_bits address;
    int versioned;
    dl_tensor t = {.lanes = 1};
    if (!PyArg_ParseTuple(args, "OKO!(bb)(ii)p", &owner, &address, &PyTuple_Type, &shape, &t.code, &t.bits,
                          &t.device_type, &t.device_id, &versioned))
        return NULL;
    if (PyTuple_GET_SIZE(shape) > MAX_AXES)
        return PyErr_Format(PyExc_ValueError, "an array has at most %d axes", MAX_AXES);
    exported *e = malloc(sizeof *e);
    if (!e) return PyErr_NoMemory();
    t.data = (void *)address;
    t.ndim = (int32_t)PyTuple_GET_SIZE(shape);
    t.shape = e->shape;
    t.strides = e->strides;
    for (int i = t.ndim - 1; i >= 0; i--) {
        e->shape[i] = PyLong_AsLongLong(PyTuple_GET_ITEM(shape, i));
        e->strides[i] = i == t.ndim - 1 ? 1 : e->strides[i + 1] * e->shape[i + 1];
    }
    if (versioned)
        e->versioned = (dl_versioned){.major = 1, .owner = owner, .deleter = delete_versioned, .tensor = t};
    else
        e->plain = (dl_plain){.tensor = t, .owner = owner, .deleter = delete_plain};
    PyObject *capsule =
        PyErr_Occurred() ? NULL : PyCapsule_New(e, versioned ? VERSIONED : PLAIN, destroy_capsule);
    if (capsule)
        Py_INCREF(owner);
    else
        free(e);
    return capsule;
}

PyMethodDef lqcd_dlpack_functions[] = {
    METHOD("read_capsule", read_capsule, METH_O),
    METHOD("make_capsule", make_capsule, METH_VARARGS),
    {0},
};
