#include "python/bindings.h"

#include <math.h>

#include "data/product.h"
#include "data/spectrum.h"
#include "kernel/fourier.h"
#include "kernel/gradient.h"
#include "kernel/predict.h"

void fsvm_bindings_read_kernel(fsvm_call *call, PyObject *program, fsvm_kernel *kernel)
{
    static const char *const names[] = {
        [FSVM_LINEAR] = "linear",     [FSVM_POLY] = "poly",           [FSVM_SIGMOID] = "sigmoid",
        [FSVM_RBF] = "rbf",           [FSVM_LAPLACIAN] = "laplacian", [FSVM_ADD] = "add",
        [FSVM_MULTIPLY] = "multiply", [FSVM_SCALE] = "scale",         NULL,
    };
    kernel->n_steps = 0;
    PyObject *steps = PyErr_Occurred() ? NULL : fsvm_call_hold(call, PySequence_Tuple(program));
    if (!fsvm_call_require(steps && PyTuple_GET_SIZE(steps) <= FSVM_MAX_STEPS,
                           "The kernel has too many steps."))
        return;
    for (; kernel->n_steps < PyTuple_GET_SIZE(steps); kernel->n_steps++) {
        fsvm_step *step = &kernel->steps[kernel->n_steps];
        PyObject *name, *fields = PyTuple_GET_ITEM(steps, kernel->n_steps);
        if (!fsvm_call_require(PyTuple_Check(fields), "A step of a kernel must be a tuple.") ||
            !PyArg_ParseTuple(fields, "Oddi", &name, &step->gamma, &step->coef0, &step->degree))
            return;
        step->operation = (fsvm_operation)fsvm_call_choice(name, names);
    }
    const int stack = fsvm_expression_stack(kernel);
    fsvm_call_require(kernel->n_steps == 0 || (stack > 0 && stack <= FSVM_MAX_STACK),
                      "The kernel is not a well-formed expression.");
}

static PyObject *is_clean(PyObject *module, PyObject *data)
{
    fsvm_call call = {0};
    const fsvm_matrix x = fsvm_call_matrix(&call, data);
    const fsvm_index stored = PyErr_Occurred() ? 0 : fsvm_matrix_stored(&x);
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_MemoryError))
        PyErr_Clear();
    const int clean =
        stored > 0 &&
        isfinite(fsvm_call_simd->table[FSVM_DOUBLE]->sum->dot(x.values, x.values, stored));
    (void)module;
    return fsvm_call_close(&call, PyBool_FromLong(clean));
}

static PyObject *variance(PyObject *module, PyObject *args)
{
    PyObject *data, *weight_array, *execution;
    if (!PyArg_ParseTuple(args, "OOO", &data, &weight_array, &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_matrix x = fsvm_call_matrix(&call, data);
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

static void read_groups(fsvm_call *call, PyObject *starts, PyObject *outputs, fsvm_expansion *model)
{
    fsvm_index n_starts = FSVM_ANY_LENGTH, n_routes = FSVM_ANY_LENGTH;
    model->group_starts =
        fsvm_call_indices(call, starts, "The sum of n_support_", &n_starts, model->n_vectors + 1);
    model->outputs = fsvm_call_input(call, outputs, "outputs", NPY_INT32, &n_routes);
    if (!fsvm_call_require(n_starts >= 2 && n_routes > 0 && n_routes % (n_starts - 1) == 0,
                           "n_support_ does not match the number of classes."))
        return;
    model->n_groups = n_starts - 1;
    model->n_lines = n_routes / model->n_groups;

    int valid =
        model->group_starts[0] == 0 && model->group_starts[model->n_groups] == model->n_vectors;
    for (fsvm_index group = 0; group < model->n_groups; group++)
        valid &= model->group_starts[group] <= model->group_starts[group + 1];
    for (fsvm_index e = 0; e < n_routes; e++)
        valid &= model->outputs[e] >= 0 && model->outputs[e] < model->n_outputs;
    fsvm_call_require(valid, "n_support_ does not match the support vectors or intercept_.");
}

static PyObject *kernel_sums(PyObject *module, PyObject *args)
{
    PyObject *program, *support, *coefficients, *starts, *outputs, *data, *out, *execution;
    if (!PyArg_ParseTuple(args, "OOOOOOO!O", &program, &support, &coefficients, &starts, &outputs,
                          &data, &PyArray_Type, &out, &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_kernel kernel;
    fsvm_matrix vectors = {0};
    fsvm_bindings_read_kernel(&call, program, &kernel);
    const fsvm_matrix x = fsvm_call_matrix(&call, data);
    fsvm_expansion model = {.kernel = &kernel, .vectors = &vectors, .n_vectors = FSVM_ANY_LENGTH};
    if (kernel.n_steps == 0) {
        fsvm_call_require(!x.indptr, "A precomputed kernel must be dense.");
        model.support =
            fsvm_call_indices(&call, support, "support_", &model.n_vectors, x.n_columns);
    } else {
        vectors = fsvm_call_matrix(&call, support);
        model.n_vectors = vectors.n_rows;
        fsvm_call_require(vectors.n_columns == x.n_columns,
                          "X and support_vectors_ differ in their number of features.");
    }
    PyArrayObject *array = (PyArrayObject *)out;
    if (fsvm_call_require(PyArray_NDIM(array) == 2 && PyArray_DIM(array, 0) == x.n_rows,
                          "out must have a row for each row of X."))
        model.n_outputs = PyArray_DIM(array, 1);
    read_groups(&call, starts, outputs, &model);
    fsvm_index n_coefficients = model.n_lines * model.n_vectors, n_sums = FSVM_ANY_LENGTH;
    model.coefficients =
        fsvm_call_input(&call, coefficients, "dual_coef_", NPY_DOUBLE, &n_coefficients);
    double *sums = fsvm_call_output(&call, out, "out", &n_sums);

    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call, fsvm_predict_sums(&model, &x, fsvm_call_simd, call.team, sums));
    (void)module;
    return fsvm_call_close(&call, NULL);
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
        fsvm_call_end(&call, fsvm_predict_pairwise(&kernel, &x, right == Py_None ? NULL : &y,
                                                   fsvm_call_simd, call.team, values));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

static PyObject *kernel_gradients(PyObject *module, PyObject *args)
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
        fsvm_call_end(&call, fsvm_gradient_sums(&kernel, &vectors, weights, &x, fsvm_call_simd,
                                                call.team, values));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

static PyObject *cosine_waves(PyObject *module, PyObject *args)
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
        status = fsvm_fourier_waves(angles, shape.n_rows, shape.n_columns, phases, amplitude,
                                    fsvm_call_simd, call.team);
        fsvm_call_end(&call, status == FSVM_OVERFLOW ? FSVM_OK : status);
    }
    (void)module;
    return fsvm_call_close(&call, PyBool_FromLong(status == FSVM_OK));
}

static PyObject *rough_products(PyObject *module, PyObject *args)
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
        fsvm_call_end(&call, fsvm_predict_roughly(&kernel, &x, columns, count, weights,
                                                  fsvm_call_simd, call.team, sums));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

static PyObject *product(PyObject *module, PyObject *args)
{
    PyObject *left, *right, *out, *execution;
    fsvm_product of = {.adds = 0};
    if (!PyArg_ParseTuple(args, "OOpOO", &left, &right, &of.transposed, &out, &execution))
        return NULL;
    fsvm_call call = {0};
    of.left = fsvm_call_matrix(&call, left);
    of.right = fsvm_call_matrix(&call, right);
    fsvm_call_require(!of.right.indptr, "The weights must be dense.");
    fsvm_call_require(of.left.n_columns == (of.transposed ? of.right.n_columns : of.right.n_rows),
                      "X and the fitted weights differ in their number of features.");
    of.out_stride = of.transposed ? of.right.n_rows : of.right.n_columns;
    fsvm_index entries = of.left.n_rows * of.out_stride;
    of.out = fsvm_call_output(&call, out, "out", &entries);

    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call, fsvm_product_compute(&of, fsvm_call_simd, call.team));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

static PyObject *spectrum(PyObject *module, PyObject *args)
{
    PyObject *data, *value_array, *vector_array, *execution;
    if (!PyArg_ParseTuple(args, "OOOO", &data, &value_array, &vector_array, &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_matrix k = fsvm_call_matrix(&call, data);
    fsvm_call_require(!k.indptr && k.n_rows == k.n_columns, "K must be dense and square.");
    fsvm_index entries = k.n_rows * k.n_rows;
    double *values = fsvm_call_output(&call, value_array, "values", &k.n_rows);
    double *vectors =
        vector_array == Py_None ? NULL : fsvm_call_output(&call, vector_array, "vectors", &entries);

    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call, fsvm_spectrum_find(&k, fsvm_call_simd, call.team, values, vectors));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

PyMethodDef fsvm_bindings_kernel[] = {
    {"is_clean", is_clean, METH_O, "Whether a matrix is plainly fit for the core."},
    {"rough_products", rough_products, METH_VARARGS,
     "One pass over kernel values, as a fit steers by."},
    {"variance", variance, METH_VARARGS, "The weighted variance of all entries of a matrix."},
    {"kernel_sums", kernel_sums, METH_VARARGS, "Weighted sums of kernel values around vectors."},
    {"kernel_matrix", kernel_matrix, METH_VARARGS, "The kernel values between two sets of rows."},
    {"kernel_gradients", kernel_gradients, METH_VARARGS, "The gradients of a sum of kernels."},
    {"cosine_waves", cosine_waves, METH_VARARGS, "Turns angles into Fourier features, in place."},
    {"product", product, METH_VARARGS, "The product of two matrices."},
    {"spectrum", spectrum, METH_VARARGS, "The eigenvalues and eigenvectors of a symmetric matrix."},
    {NULL, NULL, 0, NULL},
};
