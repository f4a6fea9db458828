/* One launch from Python, from its keywords to its sums. */
#pragma once

#include "python/module.h"

#include "core/launch.h"

/* What the call holds on to for one member. */
typedef struct {
    bool given;
    FieldObject *field;
    PyArrayObject *table;
    lqcd_buffer *buffer; /* the field's ghosts, or the table on the device */
} lqcd_argument;

typedef struct {
    lqcd_lattice lattice; /* a copy, which gets the kernel's layout of ghosts */
    const lqcd_kernel *kernel;
    lqcd_work work;
    int ghost_directions, ghost_depth;
    lqcd_argument arguments[LQCD_MAX_MEMBERS]; /* in the order of the members */
    _Alignas(16) char args[LQCD_MAX_ARGS_SIZE];
} lqcd_call;

/* Takes in all members, and checks what lqcd_launch cannot. False, with an exception, if any is unfit. */
bool lqcd_call_set_members(lqcd_call *call, PyObject *keywords);

/* Makes the ghosts, launches, and waits for any sums as `results`. It needs no GIL. Collective if there are
 * ghosts. */
lqcd_status lqcd_call_run(lqcd_call *call, double *results);

void lqcd_call_clear(lqcd_call *call);

/* A new reference to an object of the extension's `type`: `object` itself, or its attribute `name`. */
PyObject *lqcd_unwrap(PyObject *object, PyTypeObject *type, PyObject **interned, const char *name);

/* A new Kernel, for a kernel that is never freed. */
PyObject *lqcd_wrap_kernel(const lqcd_kernel *kernel);
