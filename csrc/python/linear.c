#include "python/bindings.h"

#include <string.h>

#include "linear/crammer_singer/solve.h"
#include "linear/pegasos.h"
#include "linear/solve.h"
#include "python/results.h"

fsvm_linear_settings fsvm_bindings_read_linear_settings(fsvm_call *call, PyObject *object)
{
    const double max_iter = fsvm_call_number(call, object, "max_iter");
    const double seed = fsvm_call_number(call, object, "seed");
    fsvm_linear_settings settings = {
        .max_iter = max_iter >= 0 && max_iter < 0x1p62 ? (fsvm_index)max_iter : -1,
        .seed = seed >= 0 && seed < 0x1p62 ? (uint64_t)seed : 0};
    settings.solver = (fsvm_solver)fsvm_call_choice(fsvm_call_attribute(call, object, "solver"),
                                                    FSVM_SOLVER_NAMES);
    settings.tol = fsvm_call_number(call, object, "tol");
    fsvm_call_require(settings.solver >= FSVM_DUAL_CD, "Expected the name of a linear solver.");
    return settings;
}

/* Problems that differ only in their targets. */
typedef struct {
    fsvm_matrix x;
    fsvm_index n_rows, n_features, count;
    fsvm_linear_problem *problems;
} problem_set;

static problem_set read_problems(fsvm_call *call, PyObject *data, PyObject *object, int transposed)
{
    const fsvm_matrix x = (transposed ? fsvm_call_matrix : fsvm_call_matrix_in_place)(call, data);
    const fsvm_index n_rows = transposed ? x.n_columns : x.n_rows;
    problem_set set = {x, n_rows, transposed ? x.n_rows : x.n_columns, 0, NULL};
    fsvm_call_require(n_rows > 0 && set.n_features > 0, "X is empty.");

    fsvm_index *rows = fsvm_arena_take(&call->arena, n_rows, sizeof *rows);
    for (fsvm_index i = 0; rows && i < n_rows; i++)
        rows[i] = i;
    fsvm_index targets = FSVM_ANY_LENGTH;
    fsvm_linear_problem first = {.size = n_rows, .rows = rows};
    first.target = fsvm_call_input(call, fsvm_call_attribute(call, object, "target"), "target",
                                   NPY_DOUBLE, &targets);
    first.cost = fsvm_call_vector(call, object, "cost", n_rows);
    first.epsilon = fsvm_call_number(call, object, "epsilon");
    first.intercept_scale = fsvm_call_number(call, object, "intercept_scale");
    first.one_sided = fsvm_call_number(call, object, "one_sided") != 0;
    first.squared = fsvm_call_number(call, object, "squared") != 0;
    first.ordinary_error = fsvm_call_number(call, object, "ordinary_error");
    if (!fsvm_call_require(n_rows > 0 && targets > 0 && targets % n_rows == 0,
                           "Each problem needs a target for each row."))
        return set;

    set.count = targets / n_rows;
    set.problems = fsvm_arena_take(&call->arena, set.count, sizeof *set.problems);
    for (fsvm_index k = 0; set.problems && k < set.count; k++) {
        set.problems[k] = first;
        set.problems[k].target += k * n_rows;
    }
    return set;
}

static fsvm_cs_problem read_crammer_singer(fsvm_call *call, const fsvm_matrix *x, PyObject *labels,
                                           int n_classes, PyObject *cost, double intercept_scale)
{
    fsvm_index n_rows = x->n_rows;
    fsvm_call_require(n_rows > 0 && x->n_columns > 0 && n_classes > 1,
                      "X is empty, or has fewer than two classes.");
    fsvm_cs_problem problem = {.n_classes = n_classes, .intercept_scale = intercept_scale};
    problem.labels = fsvm_call_indices(call, labels, "labels", &n_rows, n_classes);
    problem.cost = fsvm_call_input(call, cost, "cost", NPY_DOUBLE, &n_rows);
    return problem;
}

/* A copy that the core may overwrite. */
static double *copy_input(fsvm_call *call, PyObject *object, const char *name, fsvm_index *length)
{
    const double *values = fsvm_call_input(call, object, name, NPY_DOUBLE, length);
    double *copy = values ? fsvm_arena_take(&call->arena, *length, sizeof *copy) : NULL;
    return copy ? memcpy(copy, values, (size_t)*length * sizeof *copy) : NULL;
}

/* fsvm_call_output, or copy_input. */
typedef double *(*array_reader)(fsvm_call *, PyObject *, const char *, fsvm_index *);

/* A solution for each of count problems. settings is NULL where there are none. */
static fsvm_linear_solution *read_points(fsvm_call *call, array_reader read, PyObject *w_array,
                                         PyObject *beta_array, PyObject *settings, fsvm_index count,
                                         fsvm_index n_weights, fsvm_index n_duals)
{
    fsvm_index all_weights = count * n_weights, all_duals = count * n_duals;
    double *w = read(call, w_array, "w", &all_weights);
    double *beta = read(call, beta_array, "beta", &all_duals);
    const int keeps_history = settings && fsvm_call_number(call, settings, "history") != 0;
    const fsvm_history *histories = keeps_history ? fsvm_results_take_histories(call, count) : NULL;
    fsvm_linear_solution *solutions = fsvm_arena_take(&call->arena, count, sizeof *solutions);
    for (fsvm_index k = 0; solutions && w && beta && k < count; k++)
        solutions[k] =
            (fsvm_linear_solution){.w = w + k * n_weights,
                                   .beta = beta + k * n_duals,
                                   .history = histories ? histories[k] : (fsvm_history){0}};
    return solutions;
}

static PyObject *describe(fsvm_call *call, const fsvm_linear_solution *solutions, fsvm_index count)
{
    PyObject *results = fsvm_results_new(call);
    const fsvm_reports reports = fsvm_results_add_reports(call, results, count);
    fsvm_history *histories = fsvm_arena_take(&call->arena, count, sizeof *histories);
    if (!histories)
        return PyErr_NoMemory();
    for (fsvm_index k = 0; !PyErr_Occurred() && k < count; k++) {
        const fsvm_linear_solution *s = &solutions[k];
        const fsvm_linear_certificate *c = &s->certificate;
        fsvm_reports_set(&reports, k,
                         (fsvm_report){c->primal, c->primal - c->gap, c->gap, c->violation,
                                       c->equality_residual, 0, s->iterations, s->stop, s->solver});
        histories[k] = s->history;
    }
    fsvm_results_add_histories(call, results, solutions->history.capacity > 0 ? histories : NULL,
                               count);
    return Py_XNewRef(results);
}

static PyObject *solve_linear(PyObject *module, PyObject *args)
{
    PyObject *data, *problem, *w, *beta, *settings_object, *execution;
    if (!PyArg_ParseTuple(args, "OOOOOO", &data, &problem, &w, &beta, &settings_object, &execution))
        return NULL;
    fsvm_call call = {0};
    const fsvm_linear_settings settings =
        fsvm_bindings_read_linear_settings(&call, settings_object);
    const problem_set set =
        read_problems(&call, data, problem, settings.solver == FSVM_PROXIMAL_NEWTON);
    fsvm_linear_solution *solutions = read_points(&call, fsvm_call_output, w, beta, settings_object,
                                                  set.count, set.n_features + 1, set.n_rows);
    const int done =
        fsvm_call_begin(&call, execution) &&
        fsvm_call_end(&call, fsvm_linear_solve(&set.x, set.problems, solutions, set.count,
                                               &settings, fsvm_call_simd, call.team));
    (void)module;
    return fsvm_call_close(&call, done ? describe(&call, solutions, set.count) : NULL);
}

static PyObject *evaluate_linear(PyObject *module, PyObject *args)
{
    PyObject *data, *problem, *w, *beta, *execution;
    int l1;
    if (!PyArg_ParseTuple(args, "OOOOpO", &data, &problem, &w, &beta, &l1, &execution))
        return NULL;
    fsvm_call call = {0};
    const problem_set set = read_problems(&call, data, problem, l1);
    fsvm_linear_solution *solutions =
        read_points(&call, copy_input, w, beta, NULL, set.count, set.n_features + 1, set.n_rows);
    const int done =
        fsvm_call_begin(&call, execution) &&
        fsvm_call_end(&call, fsvm_linear_evaluate(&set.x, set.problems, solutions, set.count, l1,
                                                  fsvm_call_simd, call.team));
    (void)module;
    return fsvm_call_close(&call, done ? describe(&call, solutions, set.count) : NULL);
}

static PyObject *solve_crammer_singer(PyObject *module, PyObject *args)
{
    PyObject *data, *labels, *cost, *w, *beta, *settings_object, *execution;
    int n_classes;
    double intercept_scale;
    if (!PyArg_ParseTuple(args, "OOiOdOOOO", &data, &labels, &n_classes, &cost, &intercept_scale,
                          &w, &beta, &settings_object, &execution))
        return NULL;
    fsvm_call call = {0};
    const fsvm_matrix x = fsvm_call_matrix_in_place(&call, data);
    const fsvm_linear_settings settings =
        fsvm_bindings_read_linear_settings(&call, settings_object);
    const fsvm_cs_problem problem =
        read_crammer_singer(&call, &x, labels, n_classes, cost, intercept_scale);
    fsvm_linear_solution *solution =
        read_points(&call, fsvm_call_output, w, beta, settings_object, 1,
                    n_classes * (x.n_columns + 1), n_classes * x.n_rows);
    const int done = fsvm_call_begin(&call, execution) &&
                     fsvm_call_end(&call, fsvm_cs_solve(&x, &problem, solution, &settings,
                                                        fsvm_call_simd, call.team));
    (void)module;
    return fsvm_call_close(&call, done ? describe(&call, solution, 1) : NULL);
}

static PyObject *evaluate_crammer_singer(PyObject *module, PyObject *args)
{
    PyObject *data, *labels, *cost, *w, *beta, *execution;
    int n_classes;
    double intercept_scale;
    if (!PyArg_ParseTuple(args, "OOiOdOOO", &data, &labels, &n_classes, &cost, &intercept_scale, &w,
                          &beta, &execution))
        return NULL;
    fsvm_call call = {0};
    const fsvm_matrix x = fsvm_call_matrix_in_place(&call, data);
    const fsvm_cs_problem problem =
        read_crammer_singer(&call, &x, labels, n_classes, cost, intercept_scale);
    fsvm_linear_solution *solution = read_points(
        &call, copy_input, w, beta, NULL, 1, n_classes * (x.n_columns + 1), n_classes * x.n_rows);
    const int done =
        fsvm_call_begin(&call, execution) &&
        fsvm_call_end(&call, fsvm_cs_evaluate(&x, &problem, solution, fsvm_call_simd, call.team));
    (void)module;
    return fsvm_call_close(&call, done ? describe(&call, solution, 1) : NULL);
}

static PyObject *pegasos_epoch(PyObject *module, PyObject *args)
{
    PyObject *data, *order, *labels, *weights, *sums, *lags, *execution;
    fsvm_pegasos pegasos = {.visits = FSVM_ANY_LENGTH};
    int n_models, first_class, batch_size;
    if (!PyArg_ParseTuple(args, "OOOO(iiOO)(dddip)O", &data, &order, &labels, &weights, &n_models,
                          &first_class, &sums, &lags, &pegasos.alpha, &pegasos.delay,
                          &pegasos.steps_done, &batch_size, &pegasos.fit_intercept, &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_matrix x = fsvm_call_matrix(&call, data);
    fsvm_call_require(n_models > 0 && batch_size > 0, "Models and batches must not be empty.");
    fsvm_index length = n_models * (x.n_columns + 1);
    pegasos.data = &x;
    pegasos.n_models = n_models;
    pegasos.first_class = first_class;
    pegasos.order = fsvm_call_indices(&call, order, "order", &pegasos.visits, x.n_rows);
    pegasos.batch_size = fsvm_max(1, fsvm_min(batch_size, pegasos.visits));
    pegasos.labels = fsvm_call_input(&call, labels, "labels", NPY_INT64, &x.n_rows);
    pegasos.weights = fsvm_call_input(&call, weights, "weights", NPY_DOUBLE, &x.n_rows);
    pegasos.sums = fsvm_call_output(&call, sums, "sums", &length);
    pegasos.lags = fsvm_call_output(&call, lags, "lags", &length);
    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call, fsvm_pegasos_run(&pegasos, fsvm_call_simd, call.team));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

PyMethodDef fsvm_bindings_linear[] = {
    {"solve_linear", solve_linear, METH_VARARGS,
     "Solves linear problems on the same data, in place."},
    {"solve_crammer_singer", solve_crammer_singer, METH_VARARGS,
     "Solves Crammer and Singer's problem, in place."},
    {"evaluate_linear", evaluate_linear, METH_VARARGS,
     "The reports of given points of linear problems."},
    {"evaluate_crammer_singer", evaluate_crammer_singer, METH_VARARGS,
     "The report of a given point of Crammer and Singer's problem."},
    {"pegasos_epoch", pegasos_epoch, METH_VARARGS, "Takes Pegasos steps on some rows, in place."},
    {NULL, NULL, 0, NULL},
};
