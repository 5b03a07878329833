#include "python/bindings.h"

#include "kernel/gammas.h"

static void read_exponential_kernel(fsvm_call *call, PyObject *program, fsvm_kernel *kernel)
{
    fsvm_bindings_read_kernel(call, program, kernel);
    fsvm_call_require(fsvm_expression_is_one(kernel, FSVM_EXPONENTIAL),
                      "Expected a lone kernel exp(-gamma * distance), such as RBF.");
}

static PyObject *kernel_exponents(PyObject *module, PyObject *args)
{
    PyObject *program, *data, *out, *execution;
    if (!PyArg_ParseTuple(args, "OOOO", &program, &data, &out, &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_kernel kernel;
    read_exponential_kernel(&call, program, &kernel);
    const fsvm_matrix x = fsvm_call_matrix(&call, data);
    fsvm_index entries = x.n_rows * x.n_rows;
    double *exponents = fsvm_call_output(&call, out, "out", &entries);
    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call,
                      fsvm_gammas_exponents(&kernel, &x, fsvm_call_simd, call.team, exponents));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

static PyObject *exponentiate(PyObject *module, PyObject *args)
{
    PyObject *in, *out, *execution;
    double ratio;
    if (!PyArg_ParseTuple(args, "OdOO", &in, &ratio, &out, &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_index count = FSVM_ANY_LENGTH;
    const double *exponents = fsvm_call_input(&call, in, "exponents", NPY_DOUBLE, &count);
    double *values = fsvm_call_output(&call, out, "out", &count);
    fsvm_call_require(values != exponents, "out must not be the exponents themselves.");
    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(
            &call, fsvm_gammas_values(exponents, count, ratio, fsvm_call_simd, call.team, values));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

static PyObject *gram_sums(PyObject *module, PyObject *args)
{
    PyObject *program, *data, *weight_array, *ratio_array, *out, *execution;
    if (!PyArg_ParseTuple(args, "OOOOOO", &program, &data, &weight_array, &ratio_array, &out,
                          &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_kernel kernel;
    read_exponential_kernel(&call, program, &kernel);
    fsvm_matrix x = fsvm_call_matrix(&call, data);
    fsvm_index count = FSVM_ANY_LENGTH;
    const double *weights = fsvm_call_input(&call, weight_array, "weights", NPY_DOUBLE, &x.n_rows);
    const double *ratios = fsvm_call_input(&call, ratio_array, "ratios", NPY_DOUBLE, &count);
    double *sums = fsvm_call_output(&call, out, "out", &count);
    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call, fsvm_gammas_sums(&kernel, &x, weights, ratios, count, fsvm_call_simd,
                                              call.team, sums));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

PyMethodDef fsvm_bindings_gammas[] = {
    {"kernel_exponents", kernel_exponents, METH_VARARGS, "The logarithms of a Gram matrix."},
    {"exponentiate", exponentiate, METH_VARARGS, "A Gram matrix, from those at another gamma."},
    {"gram_sums", gram_sums, METH_VARARGS, "The weighted sum of a Gram matrix at many gammas."},
    {NULL, NULL, 0, NULL},
};
