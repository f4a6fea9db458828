/* Devices, their memory pools, and the services that Python does for them. */
#include "python/module.h"

#include "cpu/cpu.h"
#include "cuda/gpu.h"

static PyObject *call_service(const char *name, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *module = arguments ? PyImport_ImportModule("lqcd._kernel_cache") : NULL;
    PyObject *function = module ? PyObject_GetAttrString(module, name) : NULL;
    PyObject *result = function ? PyObject_CallObject(function, arguments) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(module);
    Py_XDECREF(arguments);
    return result;
}

static lqcd_status compile(const char *source, int architecture, void **image)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *result = call_service("module_image", "(si)", source, architecture);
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

lqcd_status lqcd_device_for(int ordinal, lqcd_device **device)
{
    *device = lqcd_cpu();
    return ordinal < 0 ? LQCD_OK : lqcd_gpu_open(ordinal, &lqcd_python_services, (lqcd_gpu **)device);
}

static int as_device(PyObject *object, void *device)
{
    int ordinal;
    if (!PyArg_Parse(object, "i", &ordinal)) return 0;
    const lqcd_status status = WITHOUT_GIL(lqcd_device_for(ordinal, device));
    return status == LQCD_OK || lqcd_raise(status);
}

static PyObject *gpu_count(PyObject *module, PyObject *unused)
{
    int count;
    const lqcd_status status = WITHOUT_GIL(lqcd_gpu_count(&count));
    return status == LQCD_OK ? PyLong_FromLong(count) : lqcd_raise(status);
}

static PyObject *describe(PyObject *module, PyObject *ordinal)
{
    lqcd_device *device;
    if (!as_device(ordinal, &device)) return NULL;
    if (device->ordinal < 0)
        return Py_BuildValue("{sisi}", "lanes", device->max_lanes, "threads", lqcd_cpu_threads());
    const lqcd_gpu *gpu = (lqcd_gpu *)device;
    return Py_BuildValue("{sssisK}", "name", gpu->name, "architecture", gpu->architecture, "stream",
                         (lqcd_bits)gpu->stream);
}

static PyObject *synchronize(PyObject *module, PyObject *ordinal)
{
    lqcd_device *device;
    return as_device(ordinal, &device) ? lqcd_none_or_raise(WITHOUT_GIL(device->synchronize(device))) : NULL;
}

static PyObject *wait_for_stream(PyObject *module, PyObject *args)
{
    lqcd_device *device;
    lqcd_bits stream;
    if (!PyArg_ParseTuple(args, "O&K", as_device, &device, &stream)) return NULL;
    if (device->ordinal < 0) Py_RETURN_NONE;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_gpu_wait_for((lqcd_gpu *)device, (cu_handle)stream)));
}

static PyObject *gpu_owning(PyObject *module, PyObject *address)
{
    int ordinal;
    const void *pointer = PyLong_AsVoidPtr(address);
    if (PyErr_Occurred()) return NULL;
    const lqcd_status status = lqcd_gpu_owning(pointer, &ordinal);
    return status == LQCD_OK ? PyLong_FromLong(ordinal) : lqcd_raise(status);
}

static PyObject *check_allocation(PyObject *module, PyObject *args)
{
    lqcd_device *device;
    lqcd_bits start;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "O&Kn", as_device, &device, &start, &bytes)) return NULL;
    if (device->ordinal < 0) Py_RETURN_NONE;
    return lqcd_none_or_raise(lqcd_gpu_check_allocation((lqcd_gpu *)device, (const char *)start, bytes));
}

static PyObject *copy(PyObject *module, PyObject *args)
{
    lqcd_device *device;
    lqcd_bits to, from;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "O&KKn", as_device, &device, &to, &from, &bytes)) return NULL;
    return lqcd_none_or_raise(WITHOUT_GIL(device->download(device, (void *)to, (void *)from, bytes)));
}

static PyObject *memory_usage(PyObject *module, PyObject *ordinal)
{
    lqcd_device *device;
    if (!as_device(ordinal, &device)) return NULL;
    const lqcd_memory usage = lqcd_pool_usage(device);
    return Py_BuildValue("nnn", usage.in_use, usage.idle, usage.peak);
}

static PyObject *empty_pool(PyObject *module, PyObject *ordinal)
{
    lqcd_device *device;
    if (!as_device(ordinal, &device)) return NULL;
    lqcd_pool_empty(device);
    Py_RETURN_NONE;
}

static PyObject *poison_memory(PyObject *module, PyObject *flag)
{
    lqcd_pool_poison(flag == Py_True);
    Py_RETURN_NONE;
}

PyMethodDef lqcd_device_functions[] = {
    METHOD("gpu_count", gpu_count, METH_NOARGS),
    METHOD("describe", describe, METH_O),
    METHOD("synchronize", synchronize, METH_O),
    METHOD("wait_for_stream", wait_for_stream, METH_VARARGS),
    METHOD("gpu_owning", gpu_owning, METH_O),
    METHOD("check_allocation", check_allocation, METH_VARARGS),
    METHOD("copy", copy, METH_VARARGS),
    METHOD("memory_usage", memory_usage, METH_O),
    METHOD("empty_pool", empty_pool, METH_O),
    METHOD("poison_memory", poison_memory, METH_O),
    {0},
};
