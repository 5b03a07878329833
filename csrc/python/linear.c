#include "python/bindings.h"

#include "linear/joint.h"
#include "linear/pegasos.h"
#include "linear/solve.h"

static const char *const METHODS[] = {
    [FSVM_AUTOMATIC] = "auto",
    [FSVM_DUAL_CD] = "dual_cd",
    [FSVM_NEWTON] = "newton",
    [FSVM_INTERIOR_POINT] = "interior_point",
    [FSVM_PROXIMAL_NEWTON] = "proximal_newton",
    NULL,
};

static fsvm_linear_settings read_settings(fsvm_call *call, PyObject *object)
{
    const double max_iter = fsvm_call_number(call, object, "max_iter");
    const double seed = fsvm_call_number(call, object, "seed");
    fsvm_linear_settings settings = {
        .max_iter = max_iter >= 0 && max_iter < 0x1p62 ? (fsvm_index)max_iter : -1,
        .seed = seed >= 0 && seed < 0x1p62 ? (uint64_t)seed : 0};
    settings.method =
        (fsvm_linear_method)fsvm_call_choice(fsvm_call_attribute(call, object, "method"), METHODS);
    settings.tol = fsvm_call_number(call, object, "tol");
    settings.stops_on_violation = fsvm_call_number(call, object, "stops_on_violation") != 0;
    return settings;
}

static fsvm_linear_problem read_problem(fsvm_call *call, PyObject *object, fsvm_index n_rows)
{
    fsvm_linear_problem problem = {.size = FSVM_ANY_LENGTH};
    problem.rows = fsvm_call_indices(call, fsvm_call_attribute(call, object, "rows"), "rows",
                                     &problem.size, n_rows);
    problem.target = fsvm_call_vector(call, object, "target", problem.size);
    problem.cost = fsvm_call_vector(call, object, "cost", problem.size);
    problem.epsilon = fsvm_call_number(call, object, "epsilon");
    problem.intercept_scale = fsvm_call_number(call, object, "intercept_scale");
    problem.one_sided = fsvm_call_number(call, object, "one_sided") != 0;
    problem.squared = fsvm_call_number(call, object, "squared") != 0;
    problem.unit = fsvm_call_number(call, object, "unit");
    fsvm_call_require(problem.size > 0, "A problem needs at least one row.");
    return problem;
}

static double *output_of(fsvm_call *call, PyObject *object, const char *name, fsvm_index length)
{
    return fsvm_call_output(call, fsvm_call_attribute(call, object, name), name, &length);
}

static fsvm_linear_solution read_solution(fsvm_call *call, PyObject *object, fsvm_index n_weights,
                                          fsvm_index n_duals)
{
    fsvm_linear_solution solution = {.w = output_of(call, object, "w", n_weights)};
    solution.beta = output_of(call, object, "beta", n_duals);
    if (fsvm_call_attribute(call, object, "errors") != Py_None)
        solution.errors = output_of(call, object, "errors", n_duals);
    solution.history = fsvm_call_history(call, fsvm_call_attribute(call, object, "history"));
    return solution;
}

static PyObject *describe(const void *solutions, Py_ssize_t k)
{
    const fsvm_linear_solution *solution = (const fsvm_linear_solution *)solutions + k;
    const fsvm_linear_certificate *c = &solution->certificate;
    return Py_BuildValue(
        "{sd sd sd sd ss ss sL sL}", "primal", c->primal, "gap", c->gap, "violation", c->violation,
        "equality_residual", c->equality_residual, "method", METHODS[solution->method],
        "stop_reason", fsvm_call_stop_name(solution->stop), "n_iter",
        (long long)solution->iterations, "checkpoints", (long long)solution->history.count);
}

static PyObject *solve_linear(PyObject *module, PyObject *args)
{
    PyObject *data, *problem_objects, *state_objects, *settings_object, *execution;
    if (!PyArg_ParseTuple(args, "OO!O!OO", &data, &PyTuple_Type, &problem_objects, &PyTuple_Type,
                          &state_objects, &settings_object, &execution))
        return NULL;
    fsvm_call call = {0};
    const fsvm_matrix x = fsvm_call_matrix(&call, data);
    const fsvm_linear_settings settings = read_settings(&call, settings_object);
    const int transposed = settings.method == FSVM_PROXIMAL_NEWTON;
    const fsvm_index n_rows = transposed ? x.n_columns : x.n_rows;
    const fsvm_index depth = transposed ? x.n_rows : x.n_columns;
    const Py_ssize_t count = PyTuple_GET_SIZE(problem_objects);
    fsvm_call_require(PyTuple_GET_SIZE(state_objects) == count, "Each problem needs one state.");
    fsvm_call_require(n_rows > 0 && depth > 0, "X is empty.");

    fsvm_linear_problem *problems = fsvm_arena_take(&call.arena, count, sizeof *problems);
    fsvm_linear_solution *solutions = fsvm_arena_take(&call.arena, count, sizeof *solutions);
    for (Py_ssize_t k = 0; solutions && !PyErr_Occurred() && k < count; k++) {
        problems[k] = read_problem(&call, PyTuple_GET_ITEM(problem_objects, k), n_rows);
        solutions[k] =
            read_solution(&call, PyTuple_GET_ITEM(state_objects, k), depth + 1, problems[k].size);
        fsvm_call_require(!transposed || problems[k].size == n_rows,
                          "A problem with an L1 penalty must have all the rows.");
    }
    const int done = fsvm_call_begin(&call, execution) &&
                     fsvm_call_end(&call, fsvm_linear_solve(&x, problems, solutions, count,
                                                            &settings, fsvm_call_simd, call.team));
    (void)module;
    return fsvm_call_close(&call, done ? fsvm_call_list(describe, solutions, count) : NULL);
}

static PyObject *solve_joint(PyObject *module, PyObject *args)
{
    PyObject *data, *labels, *cost, *state, *settings_object, *execution;
    fsvm_joint_problem problem;
    int n_classes;
    if (!PyArg_ParseTuple(args, "OOiOdOOO", &data, &labels, &n_classes, &cost,
                          &problem.intercept_scale, &state, &settings_object, &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_matrix x = fsvm_call_matrix(&call, data);
    const fsvm_linear_settings settings = read_settings(&call, settings_object);
    fsvm_call_require(x.n_rows > 0 && x.n_columns > 0 && n_classes > 1,
                      "X is empty, or has fewer than two classes.");
    problem.n_classes = n_classes;
    problem.labels = fsvm_call_indices(&call, labels, "labels", &x.n_rows, n_classes);
    problem.cost = fsvm_call_input(&call, cost, "cost", NPY_DOUBLE, &x.n_rows);
    fsvm_linear_solution solution =
        read_solution(&call, state, n_classes * (x.n_columns + 1), n_classes * x.n_rows);
    const int done = fsvm_call_begin(&call, execution) &&
                     fsvm_call_end(&call, fsvm_joint_solve(&x, &problem, &solution, &settings,
                                                           fsvm_call_simd, call.team));
    (void)module;
    return fsvm_call_close(&call, done ? describe(&solution, 0) : NULL);
}

static PyObject *pegasos_epoch(PyObject *module, PyObject *args)
{
    PyObject *data, *order, *labels, *weights, *sums, *lags, *execution;
    fsvm_pegasos stream = {.visits = FSVM_ANY_LENGTH};
    int n_models, first_class, batch_size;
    if (!PyArg_ParseTuple(args, "OOOO(iiOO)(dddip)O", &data, &order, &labels, &weights, &n_models,
                          &first_class, &sums, &lags, &stream.alpha, &stream.delay,
                          &stream.steps_done, &batch_size, &stream.fit_intercept, &execution))
        return NULL;
    fsvm_call call = {0};
    fsvm_matrix x = fsvm_call_matrix(&call, data);
    fsvm_call_require(n_models > 0 && batch_size > 0, "Models and batches must not be empty.");
    fsvm_index length = n_models * (x.n_columns + 1);
    stream.data = &x;
    stream.n_models = n_models;
    stream.first_class = first_class;
    stream.order = fsvm_call_indices(&call, order, "order", &stream.visits, x.n_rows);
    stream.batch_size = fsvm_max(1, fsvm_min(batch_size, stream.visits));
    stream.labels = fsvm_call_input(&call, labels, "labels", NPY_INT64, &x.n_rows);
    stream.weights = fsvm_call_input(&call, weights, "weights", NPY_DOUBLE, &x.n_rows);
    stream.sums = fsvm_call_output(&call, sums, "sums", &length);
    stream.lags = fsvm_call_output(&call, lags, "lags", &length);
    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call, fsvm_pegasos_run(&stream, fsvm_call_simd, call.team));
    (void)module;
    return fsvm_call_close(&call, NULL);
}

PyMethodDef fsvm_bindings_linear[] = {
    {"solve_linear", solve_linear, METH_VARARGS,
     "Solves linear problems on the same data, in place."},
    {"solve_joint", solve_joint, METH_VARARGS, "Solves Crammer and Singer's problem, in place."},
    {"pegasos_epoch", pegasos_epoch, METH_VARARGS, "Takes Pegasos steps on some rows, in place."},
    {NULL, NULL, 0, NULL},
};
