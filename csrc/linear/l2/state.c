#include "linear/l2/state.h"

#include <string.h>

void fsvm_l2_state_init(fsvm_l2_state *state, const fsvm_rows *rows,
                        const fsvm_linear_problem *problem, const fsvm_termination *termination,
                        const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_index n_features = rows->n_features;
    *state = (fsvm_l2_state){
        .problem = problem,
        .design = fsvm_design_of(rows, problem->rows, problem->size, simd, team, arena),
        .termination = *termination,
        .w = termination->solution->w,
        .beta = termination->solution->beta};
    double *errors = termination->solution->errors;
    state->error = errors ? errors : fsvm_arena_take(arena, problem->size, sizeof(double));
    state->xt_beta = fsvm_arena_take(arena, n_features + 1, sizeof(double));
    state->column_norms = fsvm_arena_take(arena, n_features + 1, sizeof(double));
    state->best_w = fsvm_arena_take(arena, n_features + 1, sizeof(double));
    state->best_beta = fsvm_arena_take(arena, problem->size, sizeof(double));
    state->best = (fsvm_merit){INFINITY, INFINITY};
    state->bias = problem->intercept_scale > 0 ? state->w[n_features] : 0;
    state->w[n_features] = state->bias + fsvm_design_centre_dot(&state->design, state->w);
    for (fsvm_index i = 0; i < problem->size; i++) {
        if (problem->cost[i] > 0)
            state->largest_target = fsvm_greater(state->largest_target, fabs(problem->target[i]));
        if (state->beta[i] != 0)
            state->beta[i] =
                problem->cost[i] * fsvm_clip(fsvm_l2_u(state, i), fsvm_loss_range(problem, i));
    }
}

void fsvm_l2_state_reset(fsvm_l2_state *state)
{
    memset(state->w, 0, (size_t)(state->design.n_features + 1) * sizeof(double));
    memset(state->beta, 0, (size_t)state->problem->size * sizeof(double));
    state->bias = 0;
}

void fsvm_l2_state_finish(fsvm_l2_state *state)
{
    double *intercept = &state->w[state->design.n_features];
    *intercept = fsvm_l2_has_free_bias(state)
                     ? *intercept - fsvm_design_centre_dot(&state->design, state->w)
                     : state->bias;
}

fsvm_status fsvm_l2_find_column_norms(fsvm_l2_state *state)
{
    if (state->has_column_norms)
        return FSVM_OK;
    FSVM_TRY(fsvm_design_column_norms(&state->design, state->column_norms));
    state->has_column_norms = 1;
    return FSVM_OK;
}

fsvm_status fsvm_l2_find_xt_beta(fsvm_l2_state *state)
{
    if (fsvm_l2_has_free_bias(state))
        fsvm_linear_balance(state->problem, state->beta);
    return fsvm_design_combine(&state->design, state->beta, state->xt_beta);
}

fsvm_status fsvm_l2_set_w_from_beta(fsvm_l2_state *state)
{
    const fsvm_index n_features = state->design.n_features;
    const double scale = state->problem->intercept_scale;
    FSVM_TRY(fsvm_l2_find_xt_beta(state));
    const double beta_sum = fsvm_l2_has_free_bias(state) ? 0 : state->xt_beta[n_features];
    for (fsvm_index k = 0; k < n_features; k++)
        state->w[k] = state->xt_beta[k] + fsvm_design_centre(&state->design, k) * beta_sum;
    state->bias = fsvm_l2_has_free_bias(state) ? 0 : scale * scale * beta_sum;
    return FSVM_OK;
}
