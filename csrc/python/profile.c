/* The totals of the launches so far. */
#include "python/module.h"

#include "core/profile.h"

static PyObject *profile(PyObject *module, PyObject *change)
{
    lqcd_profile_row rows[LQCD_MAX_PROFILE_ROWS];
    int listeners;
    if (!PyArg_Parse(change, "i", &listeners)) return NULL;
    lqcd_profile_listen(listeners);
    const int count = lqcd_profile_read(rows);
    PyObject *list = PyList_New(0);
    for (const lqcd_profile_row *row = rows; list && row < rows + count; row++)
        lqcd_append(&list, Py_BuildValue("(si)(Lddd)", row->kernel->name, row->precision, row->calls,
                                         row->seconds, row->cost.flops, row->cost.bytes));
    return list;
}

PyMethodDef lqcd_profile_functions[] = {METHOD("profile", profile, METH_O), {0}};
