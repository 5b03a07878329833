#include "python/bindings.h"

#include "smo/solve.h"

/* last_user has a place for each row of the data, and mark is new to it. */
static fsvm_dual read_problem(fsvm_call *call, PyObject *object, fsvm_index n_rows,
                              fsvm_index *last_user, fsvm_index mark)
{
    static const char *const couplings[] = {[FSVM_ANY_PAIR] = "any_pair",
                                            [FSVM_NORM_FIXED] = "norm_fixed",
                                            [FSVM_NORM_BOUNDED] = "norm_bounded",
                                            NULL};
    fsvm_dual problem = {.size = FSVM_ANY_LENGTH};
    problem.rows = fsvm_call_indices(call, fsvm_call_attribute(call, object, "rows"), "rows",
                                     &problem.size, n_rows);
    problem.target = fsvm_call_vector(call, object, "target", problem.size);
    problem.lower = fsvm_call_vector(call, object, "lower", problem.size);
    problem.upper = fsvm_call_vector(call, object, "upper", problem.size);
    problem.epsilon = fsvm_call_number(call, object, "epsilon");
    problem.budget = fsvm_call_number(call, object, "budget");
    problem.unit = fsvm_call_number(call, object, "unit");
    problem.bias_at_top = fsvm_call_number(call, object, "bias_at_top") != 0;
    problem.coupling =
        (fsvm_coupling)fsvm_call_choice(fsvm_call_attribute(call, object, "coupling"), couplings);
    if (!fsvm_call_require(problem.size > 0, "A problem needs at least one row."))
        return problem;

    int distinct = 1;
    for (fsvm_index i = 0; i < problem.size; i++) {
        distinct &= last_user[problem.rows[i]] != mark;
        last_user[problem.rows[i]] = mark;
    }
    fsvm_call_require(distinct, "A problem names a row twice.");
    return problem;
}

static fsvm_solution read_solution(fsvm_call *call, PyObject *object, const fsvm_dual *problem)
{
    fsvm_index size = problem->size;
    fsvm_solution solution = {0};
    solution.beta =
        fsvm_call_output(call, fsvm_call_attribute(call, object, "beta"), "beta", &size);
    solution.residual =
        fsvm_call_output(call, fsvm_call_attribute(call, object, "residual"), "residual", &size);
    if (fsvm_call_attribute(call, object, "known_beta") != Py_None)
        solution.known_beta = fsvm_call_vector(call, object, "known_beta", size);
    solution.history = fsvm_call_history(call, fsvm_call_attribute(call, object, "history"));
    if (PyErr_Occurred())
        return solution;

    int feasible = 1;
    for (fsvm_index i = 0; i < size; i++)
        feasible &= problem->lower[i] <= fsvm_lesser(0, solution.beta[i]) &&
                    problem->upper[i] >= fsvm_greater(0, solution.beta[i]);
    fsvm_call_require(feasible, "The bounds must enclose both 0 and the start.");
    return solution;
}

static PyObject *describe(const void *solutions, Py_ssize_t k)
{
    const fsvm_solution *solution = (const fsvm_solution *)solutions + k;
    const double *seconds = solution->seconds;
    const fsvm_certificate *c = &solution->certificate;
    return Py_BuildValue(
        "{sd sd sd sd sd sd sd sd sd sd sd ss sL sL sL sL sL sL s(dddddd)}", "bias", c->bias,
        "epsilon", c->epsilon, "violation", c->violation, "quadratic", c->quadratic, "linear",
        c->linear, "norm", c->norm, "total", c->sum, "gap", c->gap, "shortfall", c->shortfall,
        "box_violation", c->box_violation, "magnitude", solution->magnitude, "stop_reason",
        fsvm_call_stop_name(solution->stop), "n_iter", (long long)solution->iterations, "rounds",
        (long long)solution->rounds, "verdicts", (long long)solution->verdicts, "single_entries",
        (long long)solution->entries[FSVM_SINGLE], "double_entries",
        (long long)solution->entries[FSVM_DOUBLE], "checkpoints",
        (long long)solution->history.count, "seconds", seconds[0], seconds[1], seconds[2],
        seconds[3], seconds[4], seconds[5]);
}

static PyObject *solve_duals(PyObject *module, PyObject *args)
{
    static const char *const methods[] = {[FSVM_BLOCK_SMO] = "block_smo",
                                          [FSVM_PLATT] = "platt",
                                          [FSVM_ASCENT] = "gradient",
                                          [FSVM_JUDGE] = "judge",
                                          NULL};
    static const char *const verdicts[] = {[FSVM_EXACT_VERDICTS] = "exact",
                                           [FSVM_SCREENED_VERDICTS] = "screened",
                                           [FSVM_ROUGH_VERDICTS] = "rough",
                                           NULL};
    PyObject *data, *program, *problem_objects, *state_objects, *execution, *method = NULL,
                                                                            *rigour = NULL;
    fsvm_smo_settings settings = {0};
    long long max_iter;
    if (!PyArg_ParseTuple(args, "OOO!O!dLdpO|OO", &data, &program, &PyTuple_Type, &problem_objects,
                          &PyTuple_Type, &state_objects, &settings.tol, &max_iter,
                          &settings.cache_bytes, &settings.shrinking, &execution, &method, &rigour))
        return NULL;
    settings.max_iter = max_iter;
    settings.method = method ? (fsvm_smo_method)fsvm_call_choice(method, methods) : FSVM_BLOCK_SMO;
    settings.verdicts =
        rigour ? (fsvm_verdicts)fsvm_call_choice(rigour, verdicts) : FSVM_EXACT_VERDICTS;
    fsvm_call call = {0};
    fsvm_kernel kernel;
    fsvm_bindings_read_kernel(&call, program, &kernel);
    const fsvm_matrix x = fsvm_call_matrix(&call, data);
    const Py_ssize_t count = PyTuple_GET_SIZE(problem_objects);
    fsvm_call_require(PyTuple_GET_SIZE(state_objects) == count, "Each problem needs one state.");
    fsvm_call_require(settings.cache_bytes >= 0, "The cache's size must not be negative.");
    fsvm_call_require(kernel.n_steps > 0 || (!x.indptr && x.n_rows == x.n_columns),
                      "A precomputed kernel must be dense and square.");

    fsvm_dual *problems = fsvm_arena_take(&call.arena, count, sizeof *problems);
    fsvm_solution *solutions = fsvm_arena_take(&call.arena, count, sizeof *solutions);
    fsvm_index *last_user = fsvm_arena_take_zeroed(&call.arena, x.n_rows, sizeof *last_user);
    for (Py_ssize_t k = 0; last_user && !PyErr_Occurred() && k < count; k++) {
        problems[k] =
            read_problem(&call, PyTuple_GET_ITEM(problem_objects, k), x.n_rows, last_user, k + 1);
        solutions[k] = read_solution(&call, PyTuple_GET_ITEM(state_objects, k), &problems[k]);
    }
    const int done = fsvm_call_begin(&call, execution) &&
                     fsvm_call_end(&call, fsvm_smo_solve(&x, &kernel, problems, solutions, count,
                                                         &settings, fsvm_call_simd, call.team));
    (void)module;
    return fsvm_call_close(&call, done ? fsvm_call_list(describe, solutions, count) : NULL);
}

PyMethodDef fsvm_bindings_smo[] = {
    {"solve_duals", solve_duals, METH_VARARGS, "Solves dual problems on the same data, in place."},
    {NULL, NULL, 0, NULL},
};
