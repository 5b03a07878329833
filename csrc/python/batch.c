#include "python/bindings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "batch/calibration.h"
#include "batch/sigmoid.h"
#include "batch/solve.h"
#include "python/results.h"

static void read_rows(fsvm_call *call, PyObject *object, fsvm_index n_rows, fsvm_batch *batch)
{
    fsvm_index n_starts = batch->size = FSVM_ANY_LENGTH;
    batch->rows = fsvm_call_indices(call, fsvm_call_attribute(call, object, "rows"), "rows",
                                    &batch->size, n_rows);
    batch->class_starts = fsvm_call_indices(call, fsvm_call_attribute(call, object, "class_starts"),
                                            "class_starts", &n_starts, batch->size + 1);
    batch->n_classes = n_starts - 1;
    const int has_classes = fsvm_formulation_classifies(batch->formulation) &&
                            fsvm_call_attribute(call, object, "target") == Py_None;
    if (!fsvm_call_require(batch->size > 0, "A problem needs at least one row.") ||
        !fsvm_call_require(
            has_classes ? n_starts > 2 : n_starts == 2,
            "Only a classification without targets has classes, and it has at least two."))
        return;
    int in_order = batch->class_starts[0] == 0 && batch->class_starts[n_starts - 1] == batch->size;
    for (fsvm_index label = 0; label < batch->n_classes; label++)
        in_order &= fsvm_batch_class_size(batch, label) >= 0;
    fsvm_call_require(in_order, "class_starts must rise from 0 to the number of rows.");
}

void fsvm_bindings_require_distinct(fsvm_call *call, const fsvm_batch *batch, fsvm_index n_rows)
{
    char *seen = PyErr_Occurred() ? NULL : fsvm_arena_take_zeroed(&call->arena, n_rows, 1);
    int distinct = 1;
    for (fsvm_index i = 0; seen && i < batch->size; i++)
        distinct &= !seen[batch->rows[i]]++;
    fsvm_call_require(distinct, "A problem names a row twice.");
}

static void read_folds(fsvm_call *call, PyObject *object, fsvm_batch *batch)
{
    PyObject *folds = fsvm_call_attribute(call, object, "folds");
    fsvm_index count = batch->n_variants * batch->size;
    if (folds == Py_None)
        return;
    batch->folds = fsvm_call_input(call, folds, "folds", NPY_INT64, &count);
    batch->fold_weights = fsvm_call_vector(call, object, "fold_weights", count);
    int valid = fsvm_formulation_classifies(batch->formulation);
    for (fsvm_index e = 0; batch->folds && e < count; e++)
        valid &= batch->folds[e] < FSVM_N_FOLDS;
    fsvm_call_require(valid, "Only a classification has folds, and it has five.");
}

fsvm_batch fsvm_bindings_read_batch(fsvm_call *call, PyObject *object, fsvm_index n_rows)
{
    static const char *const formulations[] = {[FSVM_C_SVC] = "c_svc",
                                               [FSVM_NU_SVC] = "nu_svc",
                                               [FSVM_EPSILON_SVR] = "epsilon_svr",
                                               [FSVM_NU_SVR] = "nu_svr",
                                               [FSVM_ONE_CLASS] = "one_class",
                                               [FSVM_QUANTILE] = "quantile",
                                               [FSVM_SVDD] = "svdd",
                                               NULL};
    fsvm_batch batch = {.formulation = (fsvm_formulation)fsvm_call_choice(
                            fsvm_call_attribute(call, object, "formulation"), formulations)};
    read_rows(call, object, n_rows, &batch);
    fsvm_index count = FSVM_ANY_LENGTH;
    batch.bounds = fsvm_call_input(call, fsvm_call_attribute(call, object, "bounds"), "bounds",
                                   NPY_DOUBLE, &count);
    if (PyErr_Occurred())
        return batch;
    int valid = count > 0 && count % batch.size == 0;
    for (fsvm_index e = 0; e < count; e++)
        valid &= batch.bounds[e] >= 0;
    fsvm_call_require(valid, "Each variant needs a bound of 0 or more for each row.");
    batch.n_variants = count / batch.size;
    if (batch.n_classes == 1 && batch.formulation != FSVM_ONE_CLASS)
        batch.target = fsvm_call_vector(call, object, "targets", count);
    if (batch.formulation == FSVM_QUANTILE)
        batch.quantiles = fsvm_call_vector(call, object, "quantiles", batch.n_variants);
    batch.units = fsvm_call_vector(call, object, "units", batch.n_variants);
    batch.epsilons = fsvm_call_vector(call, object, "epsilons", batch.n_variants);
    batch.nu = fsvm_call_number(call, object, "nu");
    batch.normalize = fsvm_call_number(call, object, "normalize") != 0;
    batch.squared = fsvm_call_number(call, object, "squared") != 0;
    fsvm_call_require(!batch.squared || batch.formulation == FSVM_C_SVC ||
                          batch.formulation == FSVM_EPSILON_SVR,
                      "Only C-SVC and epsilon-SVR have a squared loss.");
    read_folds(call, object, &batch);
    return batch;
}

/* The core only reads these arrays. */
static double *input_of(fsvm_call *call, PyObject *object, const char *name, fsvm_index length)
{
    return (double *)fsvm_call_vector(call, object, name, length);
}

static fsvm_batch_solutions read_start(fsvm_call *call, PyObject *object, const fsvm_batch *batch)
{
    const fsvm_index entries = fsvm_batch_lines(batch) * batch->size;
    fsvm_index count = FSVM_ANY_LENGTH;
    fsvm_batch_solutions start = {
        .coef = (double *)fsvm_call_input(call, fsvm_call_attribute(call, object, "coef"), "coef",
                                          NPY_DOUBLE, &count)};
    if (!fsvm_call_require(count > 0 && count % entries == 0 &&
                               batch->n_variants % (count / entries) == 0,
                           "The start does not match the problems."))
        return start;
    start.n_variants = count / entries;
    if (fsvm_call_attribute(call, object, "products") != Py_None)
        start.products = input_of(call, object, "products", count);
    start.scale = input_of(call, object, "scale", start.n_variants * fsvm_batch_pairs(batch));
    start.drift = input_of(call, object, "drift", start.n_variants * fsvm_batch_pairs(batch));
    return start;
}

fsvm_smo_settings fsvm_bindings_read_smo_settings(fsvm_call *call, PyObject *object)
{
    const double max_iter = fsvm_call_number(call, object, "max_iter");
    fsvm_smo_settings settings = {
        .max_iter = max_iter >= 0 && max_iter < 0x1p62 ? (fsvm_index)max_iter : -1};
    settings.tol = fsvm_call_number(call, object, "tol");
    settings.cache_bytes = fsvm_call_number(call, object, "cache_size") * 0x1p20;
    settings.shrinking = fsvm_call_number(call, object, "shrinking") != 0;
    settings.solver = (fsvm_solver)fsvm_call_choice(fsvm_call_attribute(call, object, "solver"),
                                                    FSVM_SOLVER_NAMES);
    fsvm_call_require(settings.cache_bytes >= 0, "The cache's size must not be negative.");
    fsvm_call_require(settings.solver <= FSVM_ASCENT, "Expected the name of a kernel solver.");
    return settings;
}

static fsvm_batch_solutions add_solutions(fsvm_call *call, PyObject *results,
                                          const fsvm_batch *batch, int keeps_products)
{
    fsvm_batch_solutions out = {.n_variants = batch->n_variants};
    if (PyErr_Occurred())
        return out;
    const fsvm_index lines = fsvm_batch_lines(batch),
                     count = batch->n_variants * fsvm_batch_pairs(batch);
    out.coef = fsvm_results_add(results, "coef", NPY_DOUBLE, batch->n_variants, lines, batch->size);
    if (keeps_products)
        out.products = fsvm_results_add(results, "products", NPY_DOUBLE, batch->n_variants, lines,
                                        batch->size);
    out.bias = fsvm_results_add(results, "bias", NPY_DOUBLE, count, -1, -1);
    out.scale = fsvm_results_add(results, "scale", NPY_DOUBLE, count, -1, -1);
    out.epsilon = fsvm_results_add(results, "epsilon", NPY_DOUBLE, count, -1, -1);
    out.squared_norm = fsvm_results_add(results, "squared_norm", NPY_DOUBLE, count, -1, -1);
    out.tolerance = fsvm_results_add(results, "tolerance", NPY_DOUBLE, count, -1, -1);
    out.rounding = fsvm_results_add(results, "rounding", NPY_DOUBLE, count, -1, -1);
    out.drift = fsvm_results_add(results, "drift", NPY_DOUBLE, count, -1, -1);
    out.reports = fsvm_results_add_reports(call, results, count);
    if (batch->folds) {
        out.sigmoids = fsvm_results_add(results, "sigmoids", NPY_DOUBLE, count, 2, -1);
        out.fold_stops = fsvm_results_add(results, "fold_stops", NPY_UINT8, count, -1, -1);
        out.held_out = fsvm_results_add(results, "held_out", NPY_DOUBLE, batch->n_variants, lines,
                                        batch->size);
        for (fsvm_index e = 0; out.held_out && e < batch->n_variants * lines * batch->size; e++)
            out.held_out[e] = NAN;
    }
    return out;
}

/* Adds a dict from the number of a problem to its weights, and frees the core's copies. */
static void add_weights(fsvm_call *call, PyObject *results, double **weights, fsvm_index count,
                        npy_intp n_features)
{
    PyObject *by_number = fsvm_results_new(call);
    for (fsvm_index p = 0; weights && p < count; p++) {
        if (weights[p] && !PyErr_Occurred()) {
            PyObject *array = fsvm_call_hold(call, PyArray_EMPTY(1, &n_features, NPY_DOUBLE, 0));
            PyObject *number = array ? fsvm_call_hold(call, PyLong_FromLongLong(p)) : NULL;
            if (number && PyDict_SetItem(by_number, number, array) == 0)
                memcpy(PyArray_DATA((PyArrayObject *)array), weights[p],
                       (size_t)n_features * sizeof(double));
        }
        free(weights[p]);
    }
    if (!PyErr_Occurred())
        PyDict_SetItemString(results, "weights", by_number);
}

static void add_profile(PyObject *results, const fsvm_profile *profile)
{
    double *values =
        fsvm_results_add(results, "profile", NPY_DOUBLE, 2 + FSVM_N_PROFILE_SECTIONS, -1, -1);
    for (int e = 0; values && e < 2 + FSVM_N_PROFILE_SECTIONS; e++)
        values[e] = e < 2 ? (double)profile->entries[e] : profile->seconds[e - 2];
}

static PyObject *solve_batch(PyObject *module, PyObject *args)
{
    PyObject *data, *program, *problems, *start_object, *settings_object, *execution;
    fsvm_warm_start start = {NULL, 1};
    if (!PyArg_ParseTuple(args, "OOOOdOO", &data, &program, &problems, &start_object, &start.growth,
                          &settings_object, &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_kernel kernel;
    fsvm_bindings_read_kernel(&call, program, &kernel);
    const fsvm_matrix x =
        (kernel.n_steps > 0 ? fsvm_call_matrix_in_place : fsvm_call_matrix)(&call, data);
    fsvm_call_require(kernel.n_steps > 0 || (!x.indptr && x.n_rows == x.n_columns),
                      "A precomputed kernel must be dense and square.");
    const fsvm_batch batch = fsvm_bindings_read_batch(&call, problems, x.n_rows);
    fsvm_bindings_require_distinct(&call, &batch, x.n_rows);
    const fsvm_smo_settings settings = fsvm_bindings_read_smo_settings(&call, settings_object);
    fsvm_call_require(settings.solver == FSVM_BLOCK_SMO ||
                          (batch.formulation == FSVM_C_SVC && !batch.squared),
                      "The textbook solvers solve only C-SVC, with the plain hinge.");
    fsvm_batch_solutions last;
    if (start_object != Py_None && !PyErr_Occurred()) {
        last = read_start(&call, start_object, &batch);
        start.solutions = &last;
    }

    const int keeps_history = fsvm_call_number(&call, settings_object, "history") != 0;
    const int keeps_products = fsvm_call_number(&call, settings_object, "products") != 0;
    const fsvm_index count = PyErr_Occurred() ? 0 : batch.n_variants * fsvm_batch_pairs(&batch);
    PyObject *results = fsvm_results_new(&call);
    fsvm_batch_solutions out = add_solutions(&call, results, &batch, keeps_products);
    out.histories = keeps_history ? fsvm_results_take_histories(&call, count) : NULL;
    if (fsvm_expression_is_linear(&kernel))
        out.weights = fsvm_arena_take_zeroed(&call.arena, count, sizeof *out.weights);
    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call, fsvm_batch_solve(&x, &kernel, &batch, start, &settings, fsvm_call_simd,
                                              call.team, &out));
    add_weights(&call, results, out.weights, count, x.n_columns);
    fsvm_results_add_histories(&call, results, out.histories, count);
    add_profile(results, &out.profile);
    (void)module;
    return fsvm_call_close(&call, Py_XNewRef(results));
}

static PyObject *evaluate(PyObject *module, PyObject *args)
{
    PyObject *problems, *coef, *products, *execution;
    double tol, tolerance, rounding;
    if (!PyArg_ParseTuple(args, "OOOdddO", &problems, &coef, &products, &tol, &tolerance, &rounding,
                          &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_batch batch = fsvm_bindings_read_batch(&call, problems, INT64_MAX);
    fsvm_call_require(batch.n_variants == 1 && batch.n_classes <= 2, "Expected one problem.");
    fsvm_batch_solutions point = {.tolerance = &tolerance, .rounding = &rounding};
    point.coef = (double *)fsvm_call_input(&call, coef, "coef", NPY_DOUBLE, &batch.size);
    point.products =
        (double *)fsvm_call_input(&call, products, "products", NPY_DOUBLE, &batch.size);
    PyObject *results = fsvm_results_new(&call);
    fsvm_batch_solutions out = add_solutions(&call, results, &batch, 1);
    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call, fsvm_batch_evaluate(&batch, &point, tol, &out));
    (void)module;
    return fsvm_call_close(&call, Py_XNewRef(results));
}

static PyObject *fit_sigmoid(PyObject *module, PyObject *args)
{
    PyObject *signs, *weights, *fitted, *folds, *by_fold;
    fsvm_sigmoid_sample sample = {.size = FSVM_ANY_LENGTH};
    if (!PyArg_ParseTuple(args, "OOOOOd", &signs, &weights, &fitted, &folds, &by_fold,
                          &sample.accuracy))
        return NULL;
    fsvm_call call = {0};
    sample.signs = fsvm_call_input(&call, signs, "signs", NPY_DOUBLE, &sample.size);
    sample.weights = fsvm_call_input(&call, weights, "weights", NPY_DOUBLE, &sample.size);
    sample.fitted = fsvm_call_input(&call, fitted, "fitted", NPY_DOUBLE, &sample.size);
    sample.folds = fsvm_call_input(&call, folds, "folds", NPY_INT64, &sample.size);
    fsvm_index count = FSVM_N_FOLDS * sample.size;
    sample.by_fold = fsvm_call_input(&call, by_fold, "by_fold", NPY_DOUBLE, &count);
    PyObject *results = fsvm_results_new(&call);
    double *sigmoid = fsvm_results_add(results, "sigmoid", NPY_DOUBLE, 2, -1, -1);
    double *held_out = fsvm_results_add(results, "held_out", NPY_DOUBLE, sample.size, -1, -1);
    if (!PyErr_Occurred())
        fsvm_sigmoid_fit(&sample, held_out, sigmoid);
    (void)module;
    return fsvm_call_close(&call, Py_XNewRef(results));
}

PyMethodDef fsvm_bindings_batch[] = {
    {"solve_batch", solve_batch, METH_VARARGS, "Solves a batch of kernel problems."},
    {"evaluate", evaluate, METH_VARARGS, "Certifies a point of one problem by its products."},
    {"fit_sigmoid", fit_sigmoid, METH_VARARGS, "Platt's sigmoid of held-out decision values."},
    {NULL, NULL, 0, NULL},
};
