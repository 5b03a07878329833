#include "python/bindings.h"

#include <math.h>

#include "data/product.h"
#include "kernel/fourier.h"
#include "kernel/input_derivatives.h"
#include "kernel/pairwise.h"
#include "kernel/precomputed.h"
#include "kernel/shapley.h"

static PyObject *is_clean(PyObject *module, PyObject *data)
{
    fsvm_call call = {0};
    const fsvm_matrix x = fsvm_call_matrix_in_place(&call, data);
    const fsvm_index stored = PyErr_Occurred() ? 0 : fsvm_matrix_stored(&x);
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_MemoryError))
        PyErr_Clear();
    const void *values = x.floats ? (const void *)x.floats : x.values;
    const fsvm_table *table = fsvm_call_simd->table[x.floats ? FSVM_SINGLE : FSVM_DOUBLE];
    const int clean = stored > 0 && isfinite(table->sum->dot(values, values, stored));
    (void)module;
    return fsvm_call_close(&call, PyBool_FromLong(clean));
}

static PyObject *asymmetry(PyObject *module, PyObject *args)
{
    PyObject *data, *execution;
    if (!PyArg_ParseTuple(args, "OO", &data, &execution))
        return NULL;
    fsvm_call call = {0};
    const fsvm_matrix x = fsvm_call_matrix(&call, data);
    fsvm_call_require(!x.indptr && x.n_rows == x.n_columns,
                      "A precomputed kernel must be dense and square.");
    double value = 0;
    const int done =
        fsvm_call_begin(&call, execution) &&
        fsvm_call_end(&call, fsvm_precomputed_check(&x, fsvm_call_simd, call.team, &value));
    (void)module;
    return fsvm_call_close(&call, done ? PyFloat_FromDouble(value) : NULL);
}

static PyObject *variance(PyObject *module, PyObject *args)
{
    PyObject *data, *weight_array, *execution;
    if (!PyArg_ParseTuple(args, "OOO", &data, &weight_array, &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_matrix x = fsvm_call_matrix_in_place(&call, data);
    const double *weights =
        weight_array == Py_None
            ? NULL
            : fsvm_call_input(&call, weight_array, "sample_weight", NPY_DOUBLE, &x.n_rows);
    double value = 0;
    const int done = fsvm_call_begin(&call, execution) &&
                     fsvm_call_end(&call, fsvm_matrix_variance(&x, weights, call.team, &value));
    (void)module;
    return fsvm_call_close(&call, done ? PyFloat_FromDouble(value) : NULL);
}

static PyObject *kernel_matrix(PyObject *module, PyObject *args)
{
    PyObject *program, *left, *right, *out, *execution;
    if (!PyArg_ParseTuple(args, "OOOOO", &program, &left, &right, &out, &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_kernel kernel;
    fsvm_bindings_read_kernel(&call, program, &kernel);
    const fsvm_matrix x = fsvm_call_matrix(&call, left);
    const fsvm_matrix y = right == Py_None ? x : fsvm_call_matrix(&call, right);
    fsvm_call_require(kernel.n_steps > 0, "A precomputed kernel cannot be evaluated.");
    fsvm_call_require(x.n_columns == y.n_columns, "X and Y differ in their number of features.");
    fsvm_index entries = x.n_rows * y.n_rows;
    double *values = fsvm_call_output(&call, out, "out", &entries);

    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call, fsvm_pairwise_matrix(&kernel, &x, right == Py_None ? NULL : &y,
                                                  fsvm_call_simd, call.team, values));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

static PyObject *input_derivatives(PyObject *module, PyObject *args)
{
    PyObject *program, *support, *coefficients, *data, *out, *execution;
    if (!PyArg_ParseTuple(args, "OOOOOO", &program, &support, &coefficients, &data, &out,
                          &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_kernel kernel;
    fsvm_bindings_read_kernel(&call, program, &kernel);
    fsvm_matrix vectors = fsvm_call_matrix(&call, support);
    const fsvm_matrix x = fsvm_call_matrix(&call, data);
    fsvm_call_require(kernel.n_steps > 0, "A precomputed kernel has no gradient.");
    fsvm_call_require(vectors.n_columns == x.n_columns,
                      "X and support_vectors_ differ in their number of features.");
    const double *weights =
        fsvm_call_input(&call, coefficients, "dual_coef_", NPY_DOUBLE, &vectors.n_rows);
    fsvm_index entries = x.n_rows * x.n_columns;
    double *values = fsvm_call_output(&call, out, "out", &entries);

    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call, fsvm_input_derivatives_compute(&kernel, &vectors, weights, &x,
                                                            fsvm_call_simd, call.team, values));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

static PyObject *shapley_values(PyObject *module, PyObject *args)
{
    PyObject *players, *gammas, *support, *coefficients, *data, *others, *out, *execution;
    Py_ssize_t n_players;
    if (!PyArg_ParseTuple(args, "OnOOOOOOO", &players, &n_players, &gammas, &support, &coefficients,
                          &data, &others, &out, &execution))
        return NULL;
    fsvm_call call = {0};
    const fsvm_matrix vectors = fsvm_call_matrix(&call, support), x = fsvm_call_matrix(&call, data);
    const fsvm_matrix background = fsvm_call_matrix(&call, others);
    fsvm_product_model model = {.n_features = x.n_columns,
                                .n_players = n_players,
                                .n_vectors = vectors.n_rows,
                                .vectors = vectors.values};
    fsvm_call_require(!vectors.indptr && !x.indptr && !background.indptr && vectors.n_rows > 0 &&
                          vectors.n_columns == x.n_columns && background.n_columns == x.n_columns &&
                          0 < n_players && n_players <= x.n_columns,
                      "Expected dense rows with the same features, and at least one vector.");
    fsvm_index n_gammas = FSVM_N_DISTANCES * x.n_columns, entries = FSVM_ANY_LENGTH;
    model.player_of = fsvm_call_indices(&call, players, "players", &model.n_features, n_players);
    model.gammas = fsvm_call_input(&call, gammas, "gammas", NPY_DOUBLE, &n_gammas);
    model.coefficients = fsvm_call_input(&call, coefficients, "coefficients", NPY_DOUBLE, &entries);
    model.n_outputs = entries / fsvm_max(vectors.n_rows, 1);
    entries = x.n_rows * n_players * model.n_outputs;
    double *values = fsvm_call_output(&call, out, "out", &entries);

    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call,
                      fsvm_shapley_values(&model, x.values, x.n_rows, background.values,
                                          background.n_rows, fsvm_call_simd, call.team, values));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

static PyObject *fourier_cosines(PyObject *module, PyObject *args)
{
    PyObject *angle_array, *phase_array, *execution;
    double amplitude;
    if (!PyArg_ParseTuple(args, "OOdO", &angle_array, &phase_array, &amplitude, &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_matrix shape = fsvm_call_matrix(&call, angle_array);
    fsvm_index entries = shape.n_rows * shape.n_columns;
    double *angles = fsvm_call_output(&call, angle_array, "angles", &entries);
    const double *phases =
        fsvm_call_input(&call, phase_array, "random_offset_", NPY_DOUBLE, &shape.n_columns);

    fsvm_status status = FSVM_OK;
    if (fsvm_call_begin(&call, execution)) {
        status = fsvm_fourier_finish(angles, shape.n_rows, shape.n_columns, phases, amplitude,
                                     fsvm_call_simd, call.team);
        fsvm_call_end(&call, status == FSVM_OVERFLOW ? FSVM_OK : status);
    }
    (void)module;
    return fsvm_call_close(&call, PyBool_FromLong(status == FSVM_OK));
}

static PyObject *kernel_products(PyObject *module, PyObject *args)
{
    PyObject *program, *data, *column_array, *weight_array, *out, *execution;
    if (!PyArg_ParseTuple(args, "OOOOOO", &program, &data, &column_array, &weight_array, &out,
                          &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_kernel kernel;
    fsvm_bindings_read_kernel(&call, program, &kernel);
    fsvm_matrix x = fsvm_call_matrix(&call, data);
    fsvm_index count = FSVM_ANY_LENGTH;
    const fsvm_index *columns = fsvm_call_indices(&call, column_array, "columns", &count, x.n_rows);
    const double *weights = fsvm_call_input(&call, weight_array, "weights", NPY_DOUBLE, &count);
    double *sums = fsvm_call_output(&call, out, "out", &x.n_rows);
    fsvm_call_require(kernel.n_steps > 0, "A precomputed kernel cannot be evaluated.");
    for (fsvm_index j = 1; columns && j < count; j++)
        fsvm_call_require(columns[j - 1] < columns[j], "The columns must rise.");
    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call, fsvm_pairwise_apply(&kernel, &x, columns, count, weights,
                                                 fsvm_call_simd, call.team, sums));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

static PyObject *product(PyObject *module, PyObject *args)
{
    PyObject *left, *right, *out, *execution;
    fsvm_product of = {.out = NULL};
    if (!PyArg_ParseTuple(args, "OOpOO", &left, &right, &of.transposed, &out, &execution))
        return NULL;
    fsvm_call call = {0};
    of.left = fsvm_call_matrix(&call, left);
    of.right = fsvm_call_matrix(&call, right);
    fsvm_call_require(!of.right.indptr, "The weights must be dense.");
    fsvm_call_require(of.left.n_columns == (of.transposed ? of.right.n_columns : of.right.n_rows),
                      "X and the fitted weights differ in their number of features.");
    fsvm_index entries = of.left.n_rows * (of.transposed ? of.right.n_rows : of.right.n_columns);
    of.out = fsvm_call_output(&call, out, "out", &entries);

    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call, fsvm_product_compute(&of, fsvm_call_simd, call.team));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

PyMethodDef fsvm_bindings_kernel[] = {
    {"is_clean", is_clean, METH_O, "Whether a matrix is valid and finite, by a quick test."},
    {"kernel_products", kernel_products, METH_VARARGS,
     "A product with kernel columns, as a fit computes it."},
    {"asymmetry", asymmetry, METH_VARARGS, "How far a square matrix is from symmetric, or NaN."},
    {"variance", variance, METH_VARARGS, "The weighted variance of all entries of a matrix."},
    {"kernel_matrix", kernel_matrix, METH_VARARGS, "The kernel values between two sets of rows."},
    {"kernel_gradients", input_derivatives, METH_VARARGS,
     "The derivatives in x of a sum of kernels."},
    {"shapley_values", shapley_values, METH_VARARGS, "Those of a sum of product kernels."},
    {"fourier_cosines", fourier_cosines, METH_VARARGS,
     "Turns angles into Fourier features, in place."},
    {"product", product, METH_VARARGS, "The product of two matrices."},
    {NULL, NULL, 0, NULL},
};
