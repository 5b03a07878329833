#include "python/bindings.h"

#include "batch/subsets.h"
#include "python/results.h"

static fsvm_scaler read_scaler(fsvm_call *call, PyObject *object)
{
    static const char *const kinds[] = {[FSVM_NO_SCALER] = "none",
                                        [FSVM_STANDARD_SCALER] = "standard",
                                        [FSVM_MIN_MAX_SCALER] = "min_max",
                                        NULL};
    fsvm_scaler scaler = {.kind = (fsvm_scaler_kind)fsvm_call_choice(
                              fsvm_call_attribute(call, object, "kind"), kinds)};
    scaler.with_mean = fsvm_call_number(call, object, "with_mean") != 0;
    scaler.with_std = fsvm_call_number(call, object, "with_std") != 0;
    scaler.low = fsvm_call_number(call, object, "low");
    scaler.high = fsvm_call_number(call, object, "high");
    scaler.least_range = fsvm_call_number(call, object, "least_range");
    scaler.clips = fsvm_call_number(call, object, "clips") != 0;
    return scaler;
}

/* Reads *count + 1 places that rise from 0 to the total, in steps of at least least_step. */
static const fsvm_index *read_starts(fsvm_call *call, PyObject *object, fsvm_index *count,
                                     fsvm_index total, fsvm_index least_step)
{
    fsvm_index length = *count == FSVM_ANY_LENGTH ? *count : *count + 1;
    const fsvm_index *starts = fsvm_call_indices(call, object, "starts", &length, total + 1);
    int rises = starts && length > 1 && starts[0] == 0 && starts[length - 1] == total;
    for (fsvm_index k = 1; rises && k < length; k++)
        rises = starts[k] - starts[k - 1] >= least_step;
    *count = fsvm_call_require(rises, "starts must rise from 0 to the total.") ? length - 1 : 0;
    return starts;
}

static fsvm_lists read_lists(fsvm_call *call, PyObject *object, fsvm_index limit,
                             fsvm_index least_length)
{
    fsvm_index total = FSVM_ANY_LENGTH;
    fsvm_lists lists = {.count = FSVM_ANY_LENGTH};
    lists.items =
        fsvm_call_indices(call, fsvm_call_attribute(call, object, "items"), "items", &total, limit);
    lists.starts = read_starts(call, fsvm_call_attribute(call, object, "starts"), &lists.count,
                               total, least_length);
    return lists;
}

static fsvm_subset_problems read_problems(fsvm_call *call, PyObject *data, PyObject *object)
{
    fsvm_subset_problems p = {.matrix = fsvm_call_matrix(call, data), .columns.count = 1};
    PyObject *columns = fsvm_call_attribute(call, object, "columns");
    if (columns != Py_None) {
        fsvm_call_require(!p.matrix.indptr, "Only a dense matrix has subsets of columns.");
        p.columns = read_lists(call, columns, p.matrix.n_columns, 1);
    }
    p.scaler = read_scaler(call, fsvm_call_attribute(call, object, "scaler"));
    p.batch = fsvm_bindings_read_batch(call, fsvm_call_attribute(call, object, "problems"),
                                       p.matrix.n_rows);
    fsvm_bindings_require_distinct(call, &p.batch, p.matrix.n_rows);
    fsvm_call_require(p.batch.target && !p.batch.folds && !p.batch.quantiles,
                      "Each variant must be one problem with targets.");
    p.held_out = read_lists(call, fsvm_call_attribute(call, object, "held_out"), p.batch.size, 0);
    p.variant_starts = read_starts(call, fsvm_call_attribute(call, object, "variant_starts"),
                                   &p.held_out.count, p.batch.n_variants, 1);
    p.copies = fsvm_call_vector(call, object, "copies", p.held_out.count * p.matrix.n_rows);
    p.gammas = fsvm_call_vector(call, object, "gammas", p.held_out.count * p.columns.count);
    return p;
}

static void read_method(fsvm_call *call, PyObject *program, PyObject *settings, PyObject *linear,
                        fsvm_held_out_method *method)
{
    fsvm_bindings_read_kernel(call, program, &method->kernel);
    fsvm_call_require(method->kernel.n_steps == 1, "Expected a kernel of one term.");
    method->smo = fsvm_bindings_read_smo_settings(call, settings);
    fsvm_call_require(method->smo.solver == FSVM_BLOCK_SMO, "Expected the block solver.");
    method->is_linear = linear != Py_None;
    if (!method->is_linear)
        return;
    method->linear =
        fsvm_bindings_read_linear_settings(call, fsvm_call_attribute(call, linear, "settings"));
    method->intercept_scale = fsvm_call_number(call, linear, "intercept_scale");
    method->ordinary_error = fsvm_call_number(call, linear, "ordinary_error");
}

static PyObject *solve_subsets(PyObject *module, PyObject *args)
{
    PyObject *data, *object, *program, *settings, *linear, *execution;
    if (!PyArg_ParseTuple(args, "OOOOOO", &data, &object, &program, &settings, &linear, &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_held_out_method method = {0};
    read_method(&call, program, settings, linear, &method);
    const fsvm_subset_problems p = read_problems(&call, data, object);
    fsvm_call_require(method.linear.solver != FSVM_PROXIMAL_NEWTON || !p.matrix.indptr,
                      "An L1 penalty needs a dense matrix here.");
    if (PyErr_Occurred())
        return fsvm_call_close(&call, NULL);
    PyObject *results = fsvm_results_new(&call);
    double *values = fsvm_results_add(results, "values", NPY_DOUBLE, p.columns.count,
                                      fsvm_subsets_values_before(&p, p.held_out.count), -1);
    uint8_t *stops =
        fsvm_results_add(results, "stops", NPY_UINT8, p.columns.count, p.batch.n_variants, -1);
    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call,
                      fsvm_subsets_solve(&p, &method, fsvm_call_simd, call.team, values, stops));
    (void)module;
    return fsvm_call_close(&call, Py_XNewRef(results));
}

static PyObject *scale_columns(PyObject *module, PyObject *args)
{
    PyObject *data, *column_array, *copy_array, *scaler_object, *out_array, *execution;
    if (!PyArg_ParseTuple(args, "OOOOOO", &data, &column_array, &copy_array, &scaler_object,
                          &out_array, &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_matrix x = fsvm_call_matrix(&call, data);
    fsvm_call_require(!x.indptr, "Expected a dense matrix.");
    fsvm_index count = FSVM_ANY_LENGTH;
    const fsvm_index *columns =
        fsvm_call_indices(&call, column_array, "columns", &count, x.n_columns);
    const double *copies = fsvm_call_input(&call, copy_array, "copies", NPY_DOUBLE, &x.n_rows);
    const fsvm_scaler scaler = read_scaler(&call, scaler_object);
    fsvm_index entries = x.n_rows * count;
    double *out = fsvm_call_output(&call, out_array, "out", &entries);
    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call,
                      fsvm_scaler_transform(&scaler, &x, columns, count, copies, out, &call.arena));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

PyMethodDef fsvm_bindings_subsets[] = {
    {"solve_subsets", solve_subsets, METH_VARARGS, "Held-out values on subsets of the columns."},
    {"scale_columns", scale_columns, METH_VARARGS, "Some columns, scaled as in one fold."},
    {NULL, NULL, 0, NULL},
};
