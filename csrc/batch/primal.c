#include "batch/primal.h"

#include <string.h>

#include "linear/loss.h"
#include "linear/solve.h"
#include "smo/certificate.h"

enum { MOST_ITERATIONS = 10000 };

/* The linear solvers resolve no violation below this share of the unit. */
static const double LEAST_GOAL = 1e-10;

static double cost_of(const fsvm_dual *problem, fsvm_index i)
{
    const int has_ridge = problem->ridge && problem->ridge[i] > 0;
    return has_ridge ? 0.5 / problem->ridge[i]
                     : fsvm_greater(problem->upper[i], -problem->lower[i]);
}

/* w = X'beta, with the mean error of the free rows as the bias. */
static void follow_dual(const fsvm_primal *data, const fsvm_binary *binary, double *scratch,
                        double *w)
{
    const fsvm_sum_ops *sum = data->simd->table[FSVM_DOUBLE]->sum;
    const fsvm_dual *problem = &binary->problem;
    const double *beta = binary->solution.beta;
    double errors = 0, count = 0;
    for (fsvm_index i = 0; i < problem->size; i++)
        if (beta[i] != 0)
            fsvm_row_add(sum, fsvm_matrix_read(data->matrix, problem->rows[i], scratch), beta[i],
                         w);
    for (fsvm_index i = 0; i < problem->size; i++) {
        if (beta[i] != 0 && problem->lower[i] < beta[i] && beta[i] < problem->upper[i]) {
            errors +=
                problem->target[i] -
                fsvm_row_dot(sum, fsvm_matrix_read(data->matrix, problem->rows[i], scratch), w);
            count++;
        }
    }
    w[data->matrix->n_columns] = count > 0 ? errors / count : 0;
}

/* Turns the errors into the residual, and certifies it as the kernel solver would. */
static fsvm_status certify(fsvm_binary *binary, double bias)
{
    const fsvm_dual *problem = &binary->problem;
    fsvm_solution *solution = &binary->solution;
    const fsvm_variables x = fsvm_variables_of(problem, solution->beta);
    double largest = 0;
    for (fsvm_index i = 0; i < problem->size; i++) {
        solution->residual[i] += bias;
        if (fsvm_variables_is_free(&x, i))
            largest = fsvm_greater(largest, fabs(problem->target[i]));
    }
    solution->rounding = FSVM_ERROR_ROUNDING * (largest + fabs(bias));
    const fsvm_iterate iterate = {problem, &x, solution->residual, solution->rounding, 1};
    return fsvm_certificate_of(&iterate, &solution->certificate);
}

/* Short of the optimum w is not X'beta, and only the linear solver's own gap allows for that. */
static void keep_own_certificate(fsvm_solution *solution, const fsvm_linear_solution *linear,
                                 double bias)
{
    const fsvm_linear_certificate *own = &linear->certificate;
    solution->certificate.bias = bias;
    solution->certificate.violation = own->violation;
    solution->certificate.dual = own->primal - own->gap;
    solution->certificate.gap = own->gap;
}

fsvm_status fsvm_primal_solve(const fsvm_primal *data, const fsvm_smo_settings *settings,
                              fsvm_solver solver, fsvm_index patience, fsvm_team team,
                              fsvm_binary *binary, fsvm_arena *arena)
{
    const fsvm_dual *dual = &binary->problem;
    const fsvm_index n_features = data->matrix->n_columns;
    fsvm_solution *solution = &binary->solution;
    double *cost = fsvm_arena_take(arena, dual->size, sizeof *cost);
    double *w = fsvm_arena_take_zeroed(arena, n_features + 1, sizeof *w);
    double *scratch = fsvm_arena_take(arena, fsvm_matrix_scratch_length(data->matrix), sizeof *w);
    FSVM_TRY(arena->status);
    for (fsvm_index i = 0; i < dual->size; i++)
        cost[i] = cost_of(dual, i);
    if (binary->weights)
        memcpy(w, binary->weights, (size_t)(n_features + 1) * sizeof *w);
    else
        follow_dual(data, binary, scratch, w);

    const fsvm_linear_problem problem = {.size = dual->size,
                                         .rows = dual->rows,
                                         .target = dual->target,
                                         .cost = cost,
                                         .epsilon = dual->epsilon,
                                         .intercept_scale = INFINITY,
                                         .squared = dual->ridge != NULL,
                                         .one_sided = dual->formulation == FSVM_C_SVC,
                                         .ordinary_error = INFINITY};
    patience = patience < 0 ? fsvm_max(MOST_ITERATIONS, settings->max_iter) : patience;
    const int is_limited = settings->max_iter >= 0 && settings->max_iter <= patience;
    fsvm_linear_settings own = {.solver = solver,
                                .stops_on_violation = 1,
                                .max_iter = is_limited ? settings->max_iter : patience};
    fsvm_linear_solution linear = {
        .w = w, .beta = solution->beta, .errors = solution->residual, .history = solution->history};

    const double required = settings->tol * dual->unit;
    const double least = fsvm_lesser(required, LEAST_GOAL * dual->unit);
    double goal = settings->tol * dual->resolution;
    do {
        own.tol = fsvm_greater(goal, least);
        FSVM_TRY(fsvm_linear_solve_one(data->design, &problem, &own, data->simd, team, &linear));
        FSVM_TRY(certify(binary, w[n_features]));
        goal = fsvm_certificate_goal(&solution->certificate, settings->tol);
    } while (linear.stop == FSVM_CONVERGED && goal < own.tol && own.tol > least);

    const int gave_up = linear.stop == FSVM_ROUNDING || linear.stop == FSVM_STALLED;
    solution->stop = linear.stop == FSVM_MAX_ITER && !is_limited ? FSVM_STALLED : linear.stop;
    if (linear.stop == FSVM_CONVERGED && !isinf(goal))
        solution->stop = FSVM_ROUNDING;
    else if (gave_up && linear.certificate.violation <= required && isinf(goal))
        solution->stop = FSVM_CONVERGED;
    if (solution->stop != FSVM_CONVERGED)
        keep_own_certificate(solution, &linear, w[n_features]);
    solution->tolerance = fsvm_greater(
        own.tol, solution->stop == FSVM_CONVERGED ? solution->certificate.violation : 0);
    solution->iterations = linear.iterations;
    solution->history = linear.history;
    binary->solver = linear.solver;
    binary->weights = w;
    binary->known_drift = INFINITY; /* the residual is that of w */
    return FSVM_OK;
}
