/* Coarse fields and matrices arrive as the tuples of lqcd/_multigrid/storage.py. */
#pragma once

#include "python/module.h"

#include "multigrid/coarse.h"

/* "O&" converters to `const lqcd_lattice *` and to an lqcd_blocking. */
int lqcd_as_lattice(PyObject *object, void *lattice);
int lqcd_as_blocking(PyObject *object, void *result);

/* The same to the structs of their names, which None leaves as they are. */
int lqcd_as_coarse(PyObject *object, void *result);
int lqcd_as_stencil(PyObject *object, void *result);
int lqcd_as_gathering(PyObject *object, void *result);
