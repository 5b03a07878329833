#include "linear/l2/extrapolation.h"

#include <string.h>

fsvm_extrapolation fsvm_extrapolation_start(const fsvm_dual_sums *sums, fsvm_arena *arena)
{
    const fsvm_l2_state *state = sums->state;
    const fsvm_index size = state->problem->size;
    fsvm_extrapolation e = {.last = fsvm_arena_take(arena, size, sizeof(double)),
                            .before_last = fsvm_arena_take(arena, size, sizeof(double)),
                            .variable = fsvm_arena_take(arena, size, sizeof(fsvm_index)),
                            .row = fsvm_arena_take(arena, size, sizeof(fsvm_index)),
                            .step = fsvm_arena_take(arena, size, sizeof(double)),
                            .sums = *sums};
    e.sums.rows = fsvm_arena_take(arena, state->design.n_features + 1, sizeof(double));
    for (fsvm_index i = 0; arena->status == FSVM_OK && i < size; i++)
        e.last[i] = e.before_last[i] = state->beta[i];
    return e;
}

/* The values that beta_i can take without a change of sign. The objective is quadratic on them. */
static fsvm_range smooth_range(const fsvm_l2_state *state, fsvm_index i)
{
    const fsvm_range u = fsvm_loss_range(state->problem, i);
    const double cost = state->problem->cost[i];
    return state->beta[i] > 0 ? (fsvm_range){0, cost * u.high} : (fsvm_range){cost * u.low, 0};
}

static void choose_direction(fsvm_extrapolation *e, const fsvm_epoch *epoch)
{
    const fsvm_l2_state *state = e->sums.state;
    e->count = 0;
    for (fsvm_index at = 0; at < epoch->count; at++) {
        const fsvm_index i = epoch->active[at];
        const double beta = state->beta[i];
        const fsvm_range range = smooth_range(state, i);
        e->variable[e->count] = i;
        e->row[e->count] = state->design.chosen[i];
        e->step[e->count] = beta - e->before_last[i];
        e->count += range.low < beta && beta < range.high;
        e->before_last[i] = e->last[i];
        e->last[i] = beta;
    }
}

static fsvm_status sum_direction(fsvm_extrapolation *e)
{
    const fsvm_design *design = &e->sums.state->design;
    e->sums.beta = e->sums.centre = 0;
    if (design->rows->products) {
        memset(e->sums.rows, 0, (size_t)design->rows->count * sizeof(double));
        for (fsvm_index k = 0; k < e->count; k++)
            fsvm_dual_sums_add(&e->sums, e->variable[k], e->step[k]);
        return FSVM_OK;
    }
    const fsvm_design moving = fsvm_design_subset(design, e->row, e->count);
    FSVM_TRY(fsvm_design_combine(&moving, e->step, e->sums.rows));
    e->sums.beta = e->sums.rows[design->n_features];
    for (fsvm_index k = 0; k < e->count; k++)
        e->sums.centre += e->step[k] * fsvm_dual_sums_centre_product(&e->sums, e->variable[k]);
    return FSVM_OK;
}

/* step'Q beta, for the beta that has these sums. */
static double product(const fsvm_extrapolation *e, const fsvm_dual_sums *sums)
{
    const fsvm_design *design = &sums->state->design;
    double centred = 0;
    if (design->rows->products)
        for (fsvm_index k = 0; k < e->count; k++)
            centred += e->step[k] * sums->rows[e->row[k]];
    else
        centred = design->sum->dot(e->sums.rows, sums->rows, design->n_features);
    return centred + e->sums.beta * (sums->centre + sums->rho * sums->beta) +
           e->sums.centre * sums->beta;
}

/* The multiple of the step at which the dual objective is greatest, if bounds are ignored. */
static double best_length(const fsvm_extrapolation *e, const fsvm_dual_sums *sums,
                          double multiplier)
{
    const fsvm_linear_problem *problem = sums->state->problem;
    double slope = -product(e, sums), curvature = product(e, &e->sums);
    for (fsvm_index k = 0; k < e->count; k++) {
        const fsvm_index i = e->variable[k];
        const double beta = sums->state->beta[i];
        const double diagonal = fsvm_loss_diagonal(problem) / problem->cost[i];
        slope += e->step[k] * (problem->target[i] - multiplier - diagonal * beta -
                               copysign(problem->epsilon, beta));
        curvature += diagonal * e->step[k] * e->step[k];
    }
    return curvature > 0 ? slope / curvature : 0;
}

/* Shortens the entries that would leave their range at this length. */
static void clip_direction(fsvm_extrapolation *e, double length)
{
    const fsvm_l2_state *state = e->sums.state;
    for (fsvm_index k = 0; k < e->count; k++) {
        const fsvm_index i = e->variable[k];
        const double moved = state->beta[i] + length * e->step[k];
        const double clipped = fsvm_clip(moved, smooth_range(state, i));
        if (clipped == moved)
            continue;
        const double step = (clipped - state->beta[i]) / length;
        fsvm_dual_sums_add(&e->sums, i, step - e->step[k]);
        e->step[k] = step;
    }
}

fsvm_status fsvm_extrapolation_run(fsvm_extrapolation *e, const fsvm_epoch *epoch,
                                   fsvm_dual_sums *sums, double multiplier)
{
    const fsvm_l2_state *state = sums->state;
    choose_direction(e, epoch);
    FSVM_TRY(sum_direction(e));
    double length = best_length(e, sums, multiplier);
    if (!(length > 0 && isfinite(length)))
        return FSVM_OK;
    clip_direction(e, length);
    length = fsvm_lesser(length, best_length(e, sums, multiplier));
    if (!(length > 0))
        return FSVM_OK;

    for (fsvm_index k = 0; k < e->count; k++) {
        const fsvm_index i = e->variable[k];
        state->beta[i] = fsvm_clip(state->beta[i] + length * e->step[k], smooth_range(state, i));
    }
    state->design.sum->axpy(sums->rows, length, e->sums.rows, fsvm_dual_sums_length(sums));
    sums->beta += length * e->sums.beta;
    sums->centre += length * e->sums.centre;
    return FSVM_OK;
}
