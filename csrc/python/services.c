/* What Python does for a GPU: compiling kernels, and keeping the results of tuning. */
#include "python/module.h"

static PyObject *call_service(const char *name, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *module = arguments ? PyImport_ImportModule("lqcd._runtime.services") : NULL;
    PyObject *function = module ? PyObject_GetAttrString(module, name) : NULL;
    PyObject *result = function ? PyObject_CallObject(function, arguments) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(module);
    Py_XDECREF(arguments);
    return result;
}

static lqcd_status compile(const char *source, int architecture, lqcd_block block, void **image)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    const int *n = block.extents;
    PyObject *description =
        block.has_sites ? Py_BuildValue("i(iiii)", block.split, n[0], n[1], n[2], n[3]) : Py_NewRef(Py_None);
    PyObject *result = call_service("kernel_image", "(siN)", source, architecture, description);
    char *bytes;
    Py_ssize_t size;
    if (result && PyBytes_AsStringAndSize(result, &bytes, &size) < 0) Py_CLEAR(result);
    if (result && (*image = malloc(size + 1))) {
        memcpy(*image, bytes, size + 1);
    } else if (result) {
        Py_SETREF(result, PyErr_NoMemory());
    }
    return lqcd_end_callback(result, gil);
}

static lqcd_status recall(int ordinal, lqcd_bits key, int *choice)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *result = call_service("recall_shape", "(iK)", ordinal, key);
    if (result && !PyArg_Parse(result, "i", choice)) Py_CLEAR(result);
    return lqcd_end_callback(result, gil);
}

static lqcd_status remember(int ordinal, lqcd_bits key, int choice)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    return lqcd_end_callback(call_service("remember_shape", "(iKi)", ordinal, key, choice), gil);
}

const lqcd_services lqcd_python_services = {compile, recall, remember};
