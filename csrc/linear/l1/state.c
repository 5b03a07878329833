#include "linear/l1/state.h"

#include <string.h>

double fsvm_l1_column_square(const fsvm_l1_state *state, fsvm_index j, const double *weights)
{
    const fsvm_row x = fsvm_l1_column(state, j);
    const double *values = x.values;
    double total = 0;
    for (fsvm_index e = 0; e < x.length; e++)
        total += weights[x.features ? x.features[e] : e] * values[e] * values[e];
    return total;
}

double fsvm_l1_norm(const fsvm_l1_state *state)
{
    double norm = 0;
    for (fsvm_index j = 0; j < state->n_features; j++)
        norm += fsvm_l1_penalty(state, j) * fabs(state->w[j]);
    return norm;
}

double fsvm_l1_loss_along(const fsvm_l1_state *state, const double *xd, double length)
{
    double loss = 0;
    for (fsvm_index i = 0; i < state->problem->size; i++)
        loss += state->problem->cost[i] *
                fsvm_loss_value(state->problem, i, state->error[i] - length * xd[i]);
    return loss;
}

static void find_errors(fsvm_l1_state *state)
{
    const fsvm_linear_problem *problem = state->problem;
    memcpy(state->error, problem->target, (size_t)problem->size * sizeof(double));
    for (fsvm_index j = 0; j < state->n_features; j++)
        if (state->w[j] != 0)
            fsvm_row_add(state->sum, fsvm_l1_column(state, j), -state->w[j], state->error);
    for (fsvm_index i = 0; i < problem->size; i++) {
        const double u = fsvm_clip(2 * state->error[i], fsvm_loss_range(problem, i));
        state->beta[i] = problem->cost[i] * u;
        state->curvature[i] = u != 0 ? 2 * problem->cost[i] : 0;
    }
}

static void find_correlation(const fsvm_l1_state *state, const double *beta)
{
    for (fsvm_index j = 0; j < state->n_features; j++)
        state->correlation[j] = fsvm_l1_column_dot(state, j, beta);
}

/* Scales a copy of the point until it is feasible, and keeps it if it is the best so far. Sets
 * correlation and dual_scale to those of the point. */
static fsvm_status try_dual_point(fsvm_l1_state *state, const double *point)
{
    const fsvm_linear_problem *problem = state->problem;
    const size_t bytes = (size_t)problem->size * sizeof *point;
    const int free_bias = fsvm_linear_has_free_bias(problem);
    double *beta = memcpy(state->scratch, point, bytes);
    if (free_bias)
        fsvm_linear_balance(problem, beta);
    find_correlation(state, beta);
    /* X'beta is allowed its rounding, as linear/rounding.h says. */
    const double rounding =
        fsvm_sum_rounding(problem->size) * sqrt(state->sum->dot(beta, beta, problem->size));
    if (!isfinite(rounding))
        return FSVM_OVERFLOW;
    state->dual_scale = 1;
    for (fsvm_index j = 0; j < state->n_features; j++)
        if (fsvm_l1_penalty(state, j) > 0)
            state->dual_scale =
                fsvm_greater(state->dual_scale,
                             (fabs(state->correlation[j]) - rounding * state->column_norms[j]) /
                                 fsvm_l1_penalty(state, j));
    double dual = 0;
    for (fsvm_index i = 0; i < problem->size; i++) {
        beta[i] /= state->dual_scale;
        if (beta[i] != 0)
            dual += beta[i] * (problem->target[i] - beta[i] / (4 * problem->cost[i]));
    }
    if (dual >= state->best_dual) {
        state->best_dual = dual;
        memcpy(state->best_beta, beta, bytes);
    }
    if (free_bias)
        find_correlation(state, point);
    return FSVM_OK;
}

fsvm_status fsvm_l1_certify(fsvm_l1_state *state, fsvm_linear_certificate *certificate)
{
    const fsvm_linear_problem *problem = state->problem;
    find_errors(state);
    FSVM_TRY(try_dual_point(state, state->beta));
    fsvm_linear_certificate out = {.primal = fsvm_l1_norm(state) + fsvm_l1_loss(state)};
    out.gap = fsvm_greater(0, out.primal - state->best_dual);
    for (fsvm_index j = 0; j < state->n_features; j++)
        out.violation =
            fsvm_greater(out.violation, fsvm_l1_violation(fsvm_l1_penalty(state, j), state->w[j],
                                                          state->correlation[j]));
    if (fsvm_linear_has_free_bias(problem))
        out.equality_residual = fabs(state->sum->dot(state->best_beta, state->ones, problem->size));
    *certificate = out;
    return fsvm_linear_certificate_status(&out);
}

/* Entries of the wrong sign are dropped. What is left competes with the dual point 0. */
static fsvm_status try_starting_beta(fsvm_l1_state *state)
{
    const fsvm_linear_problem *problem = state->problem;
    for (fsvm_index i = 0; i < problem->size; i++) {
        const int allowed = problem->cost[i] > 0 && problem->target[i] * state->best_beta[i] > 0;
        state->beta[i] = allowed ? state->best_beta[i] : 0;
        state->best_beta[i] = 0;
    }
    return state->sum->dot(state->beta, problem->target, problem->size) > 0
               ? try_dual_point(state, state->beta)
               : FSVM_OK;
}

fsvm_status fsvm_l1_state_init(fsvm_l1_state *state, const fsvm_rows *columns,
                               const fsvm_linear_problem *problem, const fsvm_simd *simd,
                               fsvm_linear_solution *solution, fsvm_arena *arena)
{
    const fsvm_index size = problem->size;
    const fsvm_index n_features = columns->count + (problem->intercept_scale > 0);
    *state = (fsvm_l1_state){.columns = columns,
                             .problem = problem,
                             .sum = simd->table[FSVM_DOUBLE]->sum,
                             .n_features = n_features,
                             .w = solution->w,
                             .best_beta = solution->beta};
    state->ones = fsvm_arena_take(arena, size, sizeof(double));
    state->scratch = fsvm_arena_take(arena, size, sizeof(double));
    state->error = fsvm_arena_take(arena, size, sizeof(double));
    state->beta = fsvm_arena_take(arena, size, sizeof(double));
    state->curvature = fsvm_arena_take(arena, size, sizeof(double));
    state->column_norms = fsvm_arena_take(arena, n_features, sizeof(double));
    state->correlation = fsvm_arena_take(arena, n_features, sizeof(double));
    FSVM_TRY(arena->status);
    for (fsvm_index i = 0; i < size; i++)
        state->ones[i] = 1;
    for (fsvm_index j = 0; j < n_features; j++) {
        state->column_norms[j] = sqrt(fsvm_l1_column_square(state, j, state->ones));
        if (!isfinite(state->column_norms[j]))
            return FSVM_OVERFLOW;
    }
    state->w[columns->count] *= problem->intercept_scale > 0;
    return try_starting_beta(state);
}
