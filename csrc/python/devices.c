/* Devices and their memory. */
#include "python/module.h"

#include "cpu/cpu.h"
#include "cuda/gpu.h"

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

static PyObject *driver_version(PyObject *module, PyObject *unused)
{
    return PyLong_FromLong(lqcd_cu_version());
}

static PyObject *limit_threads(PyObject *module, PyObject *count)
{
    int most;
    if (!PyArg_Parse(count, "i", &most)) return NULL;
    lqcd_cpu_limit_threads(most);
    Py_RETURN_NONE;
}

static PyObject *limit_lanes(PyObject *module, PyObject *count)
{
    int most;
    if (!PyArg_Parse(count, "i", &most)) return NULL;
    lqcd_cpu_limit_lanes(most);
    Py_RETURN_NONE;
}

static PyObject *describe(PyObject *module, PyObject *ordinal)
{
    lqcd_device *device;
    if (!as_device(ordinal, &device)) return NULL;
    if (!lqcd_is_gpu(device))
        return Py_BuildValue("{sisisi}", "lanes", device->max_lanes, "hardware_lanes",
                             lqcd_cpu_hardware_lanes(), "threads", lqcd_cpu_threads());
    const lqcd_gpu *gpu = (lqcd_gpu *)device;
    return Py_BuildValue("{sssy#sisK}", "name", gpu->name, "uuid", gpu->uuid, (Py_ssize_t)sizeof gpu->uuid,
                         "architecture", gpu->architecture, "stream", (lqcd_bits)gpu->stream);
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
    if (!lqcd_is_gpu(device)) Py_RETURN_NONE;
    return lqcd_none_or_raise(WITHOUT_GIL(lqcd_gpu_wait_for((lqcd_gpu *)device, (cu_handle)stream)));
}

static PyObject *call_on(PyObject *module, PyObject *args)
{
    lqcd_device *device;
    PyObject *function;
    if (!PyArg_ParseTuple(args, "O&O", as_device, &device, &function)) return NULL;
    const lqcd_status status = device->enter(device);
    if (status != LQCD_OK) return lqcd_raise(status);
    PyObject *result = PyObject_CallNoArgs(function);
    device->leave(device);
    return result;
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
    if (!lqcd_is_gpu(device)) Py_RETURN_NONE;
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

static PyObject *gpu_free_bytes(PyObject *module, PyObject *ordinal)
{
    lqcd_device *device;
    size_t bytes = 0;
    if (!as_device(ordinal, &device)) return NULL;
    const lqcd_status status =
        lqcd_is_gpu(device) ? lqcd_gpu_free_bytes((lqcd_gpu *)device, &bytes) : LQCD_OK;
    return status == LQCD_OK ? PyLong_FromSize_t(bytes) : lqcd_raise(status);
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
    METHOD("driver_version", driver_version, METH_NOARGS),
    METHOD("limit_threads", limit_threads, METH_O),
    METHOD("limit_lanes", limit_lanes, METH_O),
    METHOD("describe", describe, METH_O),
    METHOD("synchronize", synchronize, METH_O),
    METHOD("wait_for_stream", wait_for_stream, METH_VARARGS),
    METHOD("call_on", call_on, METH_VARARGS),
    METHOD("gpu_owning", gpu_owning, METH_O),
    METHOD("check_allocation", check_allocation, METH_VARARGS),
    METHOD("copy", copy, METH_VARARGS),
    METHOD("memory_usage", memory_usage, METH_O),
    METHOD("gpu_free_bytes", gpu_free_bytes, METH_O),
    METHOD("empty_pool", empty_pool, METH_O),
    METHOD("poison_memory", poison_memory, METH_O),
    {0},
};
