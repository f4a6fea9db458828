/* What the files of the extension lqcd._core share. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL lqcd_numpy_api
#ifndef LQCD_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "quarks/wilson.h"
#include "solvers/operator.h"

typedef struct {
    PyObject_HEAD
    lqcd_lattice lattice;
} LatticeObject;

typedef struct {
    PyObject_HEAD
    lqcd_field field;
    LatticeObject *lattice;
} FieldObject;

typedef struct {
    PyObject_HEAD
    lqcd_buffer *buffer;
} BufferObject;

typedef struct {
    PyObject_HEAD
    lqcd_operator op;
    PyObject *part; /* what `op` refers to */
    LatticeObject *lattice;
} OperatorObject;

typedef struct {
    PyObject_HEAD
    lqcd_wilson dirac;
    LatticeObject *lattice;
    PyObject *arguments; /* holds the fields */
} WilsonObject;

extern PyTypeObject Lattice_Type, Field_Type, Buffer_Type, Kernel_Type, Wilson_Type, Moebius_Type,
    Operator_Type, Level_Type, Staggered_Type;
extern PyMethodDef lqcd_device_functions[], lqcd_kernel_functions[], lqcd_profile_functions[],
    lqcd_dlpack_functions[], lqcd_solve_functions[], lqcd_source_functions[], lqcd_multigrid_functions[],
    lqcd_coarse_functions[], lqcd_generated_functions[];
extern const lqcd_services lqcd_python_services;

/* Gives the module the constants that Python shares with C. Returns -1 with an exception. */
int lqcd_add_constants(PyObject *module);

/* Sets the exception that stands for a failed status, and returns NULL. */
PyObject *lqcd_raise(lqcd_status status);

/* None, or the exception. */
PyObject *lqcd_none_or_raise(lqcd_status status);

/* Takes over `item`. If that is NULL, or on failure, it clears the list. */
void lqcd_append(PyObject **list, PyObject *item);

/* Ends a callback: takes the result of the Python call, and gives up the GIL. */
lqcd_status lqcd_end_callback(PyObject *result, PyGILState_STATE gil);

/* The CPU for -1, else that GPU. */
lqcd_status lqcd_device_for(int ordinal, lqcd_device **device);

/* The core's side of a transport of lqcd/_runtime/transports.py, or NULL with an exception. */
lqcd_transport *lqcd_transport_new(PyObject *owner, lqcd_device *device);
void lqcd_transport_free(lqcd_transport *transport);

/* A new Field that shares all of `field`'s memory. */
PyObject *lqcd_wrap_field(LatticeObject *lattice, const lqcd_field *field);

/* A new Operator, which keeps `part` alive. */
PyObject *lqcd_wrap_operator(LatticeObject *lattice, lqcd_operator op, PyObject *part);

/* The same for an operator whose `part` is a struct, of which it gets a copy. `owner` holds what that refers
 * to. */
PyObject *lqcd_wrap_operator_on_copy(LatticeObject *lattice, lqcd_operator op, size_t bytes, PyObject *owner);

/* "O&" converters to `const lqcd_field *` and `const lqcd_operator *`; None gives NULL. */
int lqcd_as_field(PyObject *object, void *field);
int lqcd_as_operator(PyObject *object, void *op);
/* And to an lqcd_polynomial, which None leaves as it is. */
int lqcd_as_polynomial(PyObject *coefficients, void *polynomial);

#define WITHOUT_GIL(call)                                                                                    \
    __extension__({                                                                                          \
        PyThreadState *thread_ = PyEval_SaveThread();                                                        \
        const lqcd_status result_ = (call);                                                                  \
        PyEval_RestoreThread(thread_);                                                                       \
        result_;                                                                                             \
    })

#define METHOD(name, function, flags)                                                                        \
    {                                                                                                        \
        name, (PyCFunction)(void (*)(void))(function), flags, NULL                                           \
    }
