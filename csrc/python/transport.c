/* The transports of lqcd/_runtime/transports.py, as the core sees them. MPI is reached through callbacks. */
#include "python/module.h"

#include "core/nccl.h"
#include "core/plans.h"

static lqcd_status prepare(lqcd_transport *transport, const lqcd_plan *plan)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *list = PyList_New(0);
    for (const lqcd_message *m = plan->messages; list && m < plan->messages + plan->count; m++)
        lqcd_append(&list, Py_BuildValue("iiiiKKn", m->mu, m->to, m->from, m->tag, (lqcd_bits)m->sent,
                                         (lqcd_bits)m->received, m->bytes));
    return lqcd_end_callback(
        list ? PyObject_CallMethod(transport->owner, "prepare", "iN", plan->number, list) : NULL, gil);
}

static lqcd_status start(lqcd_transport *transport, const lqcd_plan *plan, int directions, void *queue)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    return lqcd_end_callback(PyObject_CallMethod(transport->owner, "start", "ii", plan->number, directions),
                             gil);
}

static lqcd_status wait_for_messages(lqcd_transport *transport, bool for_sends)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    return lqcd_end_callback(PyObject_CallMethod(transport->owner, "wait", "i", for_sends), gil);
}

static lqcd_status sum(lqcd_transport *transport, double *values, int count)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    const npy_intp length = count;
    PyObject *array = PyArray_SimpleNew(1, &length, NPY_DOUBLE), *result = NULL;
    if (array) {
        memcpy(PyArray_DATA((PyArrayObject *)array), values, count * sizeof *values);
        result = PyObject_CallMethod(transport->owner, "sum_in_place", "(O)", array);
        memcpy(values, PyArray_DATA((PyArrayObject *)array), count * sizeof *values);
        Py_DECREF(array);
    }
    return lqcd_end_callback(result, gil);
}

static lqcd_status collect(lqcd_transport *transport, void *all, const void *own, size_t bytes)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    return lqcd_end_callback(
        PyObject_CallMethod(transport->owner, "collect", "KKn", (lqcd_bits)all, (lqcd_bits)own, bytes), gil);
}

static lqcd_status stop(lqcd_transport *transport)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    return lqcd_end_callback(PyObject_CallMethod(transport->owner, "stop", NULL), gil);
}

static bool read_description(lqcd_transport *transport, PyObject *description)
{
    int(*n)[2] = transport->neighbors, reads_device_memory;
    lqcd_bits signals, nccl;
    if (!PyArg_ParseTuple(description, "i((ii)(ii)(ii)(ii))KpK", &transport->ranks, n[0], n[0] + 1, n[1],
                          n[1] + 1, n[2], n[2] + 1, n[3], n[3] + 1, &signals, &reads_device_memory, &nccl))
        return false;
    transport->signals = (lqcd_signals *)signals;
    transport->space = reads_device_memory ? LQCD_ON_DEVICE : LQCD_ON_HOST;
    if (nccl) lqcd_use_nccl(transport, (const lqcd_nccl *)nccl);
    return true;
}

lqcd_transport *lqcd_transport_new(PyObject *owner, lqcd_device *device)
{
    lqcd_transport *transport = malloc(sizeof *transport);
    if (!transport) return (lqcd_transport *)PyErr_NoMemory();
    *transport = (lqcd_transport){.owner = Py_NewRef(owner),
                                  .device = device,
                                  .start = start,
                                  .prepare = prepare,
                                  .wait = wait_for_messages,
                                  .sum = sum,
                                  .collect = collect,
                                  .stop = stop};
    PyObject *description = PyObject_CallMethod(owner, "describe", NULL);
    const bool described = description && read_description(transport, description);
    Py_XDECREF(description);
    if (described) return transport;
    lqcd_transport_free(transport);
    return NULL;
}

void lqcd_transport_free(lqcd_transport *transport)
{
    Py_DECREF(transport->owner);
    lqcd_forget_plans(transport);
    free(transport);
}
