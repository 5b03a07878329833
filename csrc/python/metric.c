#include "python/bindings.h"

#include "data/cholesky.h"
#include "data/interpolation.h"
#include "kernel/distance_gradients.h"

static PyObject *invert(PyObject *module, PyObject *args)
{
    PyObject *data, *out, *execution;
    if (!PyArg_ParseTuple(args, "OOO", &data, &out, &execution))
        return NULL;
    fsvm_call call = {0};
    const fsvm_matrix matrix = fsvm_call_matrix(&call, data);
    fsvm_call_require(!matrix.indptr && matrix.n_rows == matrix.n_columns,
                      "Expected a dense and square matrix.");
    fsvm_index entries = matrix.n_rows * matrix.n_columns;
    double *inverse = fsvm_call_output(&call, out, "out", &entries);
    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call, fsvm_cholesky_invert(&matrix, fsvm_call_simd, call.team, inverse));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

static PyObject *distance_gradients(PyObject *module, PyObject *args)
{
    PyObject *data, *weight_array, *out, *execution;
    int squared;
    if (!PyArg_ParseTuple(args, "pOOOO", &squared, &data, &weight_array, &out, &execution))
        return NULL;
    fsvm_call call = {0};
    const fsvm_matrix x = fsvm_call_matrix(&call, data);
    fsvm_call_require(!x.indptr, "Expected dense rows.");
    fsvm_index pairs = x.n_rows * x.n_rows, entries = x.n_rows * x.n_columns;
    const double *weights = fsvm_call_input(&call, weight_array, "weights", NPY_DOUBLE, &pairs);
    double *sums = fsvm_call_output(&call, out, "out", &entries);
    const fsvm_measure measure = squared ? FSVM_SQUARED_DISTANCE : FSVM_MANHATTAN_DISTANCE;
    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call,
                      fsvm_distance_gradients_compute(measure, &x, weights, fsvm_call_simd, sums));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

static PyObject *interpolate(PyObject *module, PyObject *args)
{
    PyObject *data, *columns, *knots, *heights, *out, *execution;
    if (!PyArg_ParseTuple(args, "OOOOOO", &data, &columns, &knots, &heights, &out, &execution))
        return NULL;
    fsvm_call call = {0};
    const fsvm_matrix x = fsvm_call_matrix(&call, data);
    fsvm_interpolation functions = {.knots = fsvm_call_matrix(&call, knots)};
    fsvm_call_require(!x.indptr && !functions.knots.indptr, "Expected dense rows and knots.");
    fsvm_call_require(functions.knots.n_rows >= 2, "Expected at least two knots.");
    fsvm_index count = functions.knots.n_columns, entries = x.n_rows * count;
    fsvm_index points = functions.knots.n_rows * count;
    functions.heights = fsvm_call_input(&call, heights, "heights", NPY_DOUBLE, &points);
    functions.columns = fsvm_call_indices(&call, columns, "columns", &count, x.n_columns);
    double *values = fsvm_call_output(&call, out, "out", &entries);
    if (fsvm_call_begin(&call, execution)) {
        fsvm_interpolation_apply(&functions, &x, values);
        fsvm_call_end(&call, FSVM_OK);
    }
    (void)module;
    return fsvm_call_close(&call, NULL);
}

PyMethodDef fsvm_bindings_metric[] = {
    {"interpolate", interpolate, METH_VARARGS, "Piecewise linear functions of single columns."},
    {"invert", invert, METH_VARARGS, "The inverse of a positive definite matrix."},
    {"distance_gradients", distance_gradients, METH_VARARGS,
     "How a weighted sum of distances changes with each row."},
    {NULL, NULL, 0, NULL},
};
