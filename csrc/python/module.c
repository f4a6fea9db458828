/* The module itself, and the way from a status to an exception. lqcd/_core.pyi documents the interface. */
#define LQCD_IMPORTS_NUMPY
#include "python/module.h"

PyObject *lqcd_raise(lqcd_status status)
{
    if (status == LQCD_CALLBACK_FAILED) return NULL;
    if (status != LQCD_DEVICE_FAILED) {
        PyErr_SetString(status == LQCD_OUT_OF_MEMORY ? PyExc_MemoryError : PyExc_ValueError,
                        lqcd_last_message());
        return NULL;
    }
    PyObject *errors = PyImport_ImportModule("lqcd._runtime.errors");
    PyObject *type = errors ? PyObject_GetAttrString(errors, "DeviceError") : NULL;
    if (type) PyErr_SetString(type, lqcd_last_message());
    Py_XDECREF(type);
    Py_XDECREF(errors);
    return NULL;
}

PyObject *lqcd_none_or_raise(lqcd_status status)
{
    return status == LQCD_OK ? Py_NewRef(Py_None) : lqcd_raise(status);
}

lqcd_status lqcd_end_callback(PyObject *result, PyGILState_STATE gil)
{
    const lqcd_status status = result ? LQCD_OK : LQCD_CALLBACK_FAILED;
    Py_XDECREF(result);
    PyGILState_Release(gil);
    return status;
}

void lqcd_append(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) < 0) Py_CLEAR(*list);
    Py_XDECREF(item);
}

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "lqcd._core", .m_size = -1};

PyMODINIT_FUNC PyInit__core(void)
{
    PyTypeObject *types[] = {&Lattice_Type, &Field_Type,    &Buffer_Type, &Kernel_Type,    &Wilson_Type,
                             &Moebius_Type, &Operator_Type, &Level_Type,  &Staggered_Type, NULL};
    PyMethodDef *functions[] = {lqcd_device_functions,    lqcd_kernel_functions,
                                lqcd_profile_functions,   lqcd_dlpack_functions,
                                lqcd_solve_functions,     lqcd_source_functions,
                                lqcd_multigrid_functions, lqcd_coarse_functions,
                                lqcd_generated_functions, NULL};
    if (PyArray_ImportNumPyAPI() < 0) return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (!module) return NULL;
    for (int i = 0; types[i]; i++)
        if (PyModule_AddType(module, types[i]) < 0) goto fail;
    for (int i = 0; functions[i]; i++)
        if (PyModule_AddFunctions(module, functions[i]) < 0) goto fail;
    if (lqcd_add_constants(module) == 0) return module;
fail:
    Py_DECREF(module);
    return NULL;
}
