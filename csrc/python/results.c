#include "python/results.h"

#include <string.h>

/* Checkpoints of one history, and of all in a call together. */
enum { HISTORY_LENGTH = 512, LEAST_HISTORY_LENGTH = 8, ALL_CHECKPOINTS = 1 << 20 };

const char *const FSVM_SOLVER_NAMES[] = {
    [FSVM_BLOCK_SMO] = "block_smo",
    [FSVM_PLATT] = "platt",
    [FSVM_ASCENT] = "gradient",
    [FSVM_DUAL_CD] = "dual_cd",
    [FSVM_NEWTON] = "newton",
    [FSVM_INTERIOR_POINT] = "interior_point",
    [FSVM_PROXIMAL_NEWTON] = "proximal_newton",
    [FSVM_AUTOMATIC] = "auto",
    NULL,
};

PyObject *fsvm_results_new(fsvm_call *call)
{
    return PyErr_Occurred() ? NULL : fsvm_call_hold(call, PyDict_New());
}

void *fsvm_results_add(PyObject *results, const char *name, int type, fsvm_index first,
                       fsvm_index second, fsvm_index third)
{
    npy_intp shape[] = {first, second, third};
    PyObject *array =
        PyErr_Occurred() ? NULL : PyArray_ZEROS(1 + (second >= 0) + (third >= 0), shape, type, 0);
    const int added = array && PyDict_SetItemString(results, name, array) == 0;
    Py_XDECREF(array);
    return added ? PyArray_DATA((PyArrayObject *)array) : NULL;
}

fsvm_reports fsvm_results_add_reports(fsvm_call *call, PyObject *results, fsvm_index count)
{
    PyObject *fields = fsvm_results_new(call);
    if (fields)
        PyDict_SetItemString(results, "reports", fields);
    fsvm_reports reports;
    reports.primal = fsvm_results_add(fields, "primal_objective", NPY_DOUBLE, count, -1, -1);
    reports.dual = fsvm_results_add(fields, "dual_objective", NPY_DOUBLE, count, -1, -1);
    reports.gap = fsvm_results_add(fields, "duality_gap", NPY_DOUBLE, count, -1, -1);
    reports.violation = fsvm_results_add(fields, "kkt_violation", NPY_DOUBLE, count, -1, -1);
    reports.equality_residual =
        fsvm_results_add(fields, "equality_residual", NPY_DOUBLE, count, -1, -1);
    reports.box_violation = fsvm_results_add(fields, "box_violation", NPY_DOUBLE, count, -1, -1);
    reports.iterations = fsvm_results_add(fields, "n_iter", NPY_INT64, count, -1, -1);
    reports.stop = fsvm_results_add(fields, "stop_reason", NPY_UINT8, count, -1, -1);
    reports.solver = fsvm_results_add(fields, "solver", NPY_UINT8, count, -1, -1);
    return reports;
}

fsvm_history *fsvm_results_take_histories(fsvm_call *call, fsvm_index count)
{
    const fsvm_index length =
        fsvm_max(fsvm_min(HISTORY_LENGTH, ALL_CHECKPOINTS / fsvm_max(count, 1) / 2 * 2),
                 LEAST_HISTORY_LENGTH);
    fsvm_history *histories = fsvm_arena_take(&call->arena, count, sizeof *histories);
    fsvm_checkpoint *all = fsvm_arena_take(&call->arena, count * length, sizeof *all);
    for (fsvm_index k = 0; all && k < count; k++)
        histories[k] = (fsvm_history){.checkpoints = all + k * length, .capacity = length};
    return all ? histories : NULL;
}

void fsvm_results_add_histories(fsvm_call *call, PyObject *results, const fsvm_history *histories,
                                fsvm_index count)
{
    PyObject *list = !histories || PyErr_Occurred() ? NULL : fsvm_call_hold(call, PyList_New(0));
    for (fsvm_index k = 0; list && k < count && !PyErr_Occurred(); k++) {
        npy_intp shape[] = {histories[k].count, sizeof(fsvm_checkpoint) / sizeof(double)};
        PyObject *array = PyArray_EMPTY(2, shape, NPY_DOUBLE, 0);
        if (array && PyList_Append(list, array) == 0)
            memcpy(PyArray_DATA((PyArrayObject *)array), histories[k].checkpoints,
                   (size_t)histories[k].count * sizeof(fsvm_checkpoint));
        Py_XDECREF(array);
    }
    if (!PyErr_Occurred())
        PyDict_SetItemString(results, "histories", list ? list : Py_None);
}
