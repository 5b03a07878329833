#include "linear/l2/dual_cd.h"

#include <string.h>

#include "linear/l2/certificate.h"
#include "linear/l2/extrapolation.h"
#include "linear/l2/policy.h"

typedef struct {
    fsvm_l2_state *state;
    fsvm_epoch epoch;
    fsvm_dual_sums sums;
    double multiplier; /* the free intercept, or 0 */
    double inverse_relaxation;
    /* Of each row's last update: about twice what it added to the dual objective. */
    double *gains;
    fsvm_index *repeated;
    fsvm_extrapolation extrapolation;
    fsvm_index epochs_since_extrapolation, updates_at_extrapolation;
} workspace;

static void reset_sums(fsvm_dual_sums *sums)
{
    const fsvm_l2_state *state = sums->state;
    const size_t bytes = (size_t)fsvm_dual_sums_length(sums) * sizeof *sums->rows;
    sums->beta = sums->centre = 0;
    if (state->design.rows->products) {
        memset(sums->rows, 0, bytes);
        for (fsvm_index i = 0; i < state->problem->size; i++)
            fsvm_dual_sums_add(sums, i, state->beta[i]);
        return;
    }
    memcpy(sums->rows, state->xt_beta, bytes);
    sums->beta = state->xt_beta[state->design.n_features];
    for (fsvm_index i = 0; i < state->problem->size; i++)
        sums->centre += state->beta[i] * fsvm_dual_sums_centre_product(sums, i);
}

static int update_row(void *context, fsvm_index i)
{
    workspace *ws = context;
    const fsvm_l2_state *state = ws->state;
    const fsvm_linear_problem *problem = state->problem;
    const double cost = problem->cost[i], u = state->beta[i] / cost;
    const double error = problem->target[i] - fsvm_dual_sums_value(&ws->sums, i) - ws->multiplier;
    const fsvm_derivatives derivatives = fsvm_loss_derivatives(problem, i, error, u);
    const double violation = fsvm_loss_violation(derivatives);
    ws->gains[i] = 0;
    if (violation <= 0)
        return violation >= -ws->epoch.shrinking_threshold;
    ws->epoch.violation = fsvm_greater(ws->epoch.violation, violation);
    ws->epoch.gap += cost * fsvm_loss_gap(problem, i, error, u);

    const double norm = fsvm_dual_sums_diagonal(&ws->sums, i);
    const double diagonal = fsvm_loss_diagonal(problem);
    const double curvature = (cost * fsvm_greater(norm, 0) + diagonal) * ws->inverse_relaxation;
    const double unclipped =
        fsvm_soft_threshold((curvature - diagonal) * u + error, problem->epsilon) /
        fsvm_greater(curvature, DBL_MIN);
    const double beta = cost * fsvm_clip(unclipped, fsvm_loss_range(problem, i));
    const double change = beta - state->beta[i];
    fsvm_dual_sums_add(&ws->sums, i, change);
    ws->gains[i] = change * (change / cost) * curvature;
    state->beta[i] = beta;
    return 1;
}

/* Starts again from the last certificate, with all rows active but those that meet their KKT
 * condition by more than the threshold. */
static void unshrink(workspace *ws, double threshold)
{
    const fsvm_l2_state *state = ws->state;
    reset_sums(&ws->sums);
    ws->epoch.count = 0;
    ws->epoch.shrinking_threshold = threshold;
    for (fsvm_index i = 0; i < state->problem->size; i++) {
        const fsvm_derivatives derivatives =
            fsvm_loss_derivatives(state->problem, i, state->error[i], fsvm_l2_u(state, i));
        ws->epoch.active[ws->epoch.count] = i;
        ws->epoch.count +=
            state->problem->cost[i] > 0 && fsvm_loss_violation(derivatives) >= -threshold;
    }
}

static double rho_of(const fsvm_l2_state *state)
{
    const fsvm_design *design = &state->design;
    if (!fsvm_l2_has_free_bias(state))
        return state->problem->intercept_scale * state->problem->intercept_scale;
    double squares = 0;
    for (fsvm_index i = 0; i < design->count; i++)
        squares += design->rows->squared_norm[design->chosen[i]];
    return squares > 0 ? AUGMENTATION * squares / (double)design->count : 1;
}

static int is_worth_checking(const workspace *ws, double first_gap)
{
    const fsvm_l2_state *state = ws->state;
    const fsvm_linear_settings *settings = &state->termination.settings;
    if (ws->epoch.gap <= CHECK_REDUCTION * first_gap)
        return 1;
    return settings->stops_on_violation
               ? ws->epoch.violation <= settings->tol / 3
               : ws->epoch.gap <= fsvm_termination_gap_goal(&state->termination);
}

/* An extrapolation also takes a few sweeps over the sums, which the epochs must outweigh. */
static int extrapolation_is_due(const workspace *ws)
{
    const fsvm_design *design = &ws->state->design;
    const double passes =
        (double)(ws->epoch.updates - ws->updates_at_extrapolation) / (double)design->count;
    return ws->epochs_since_extrapolation >= EXTRAPOLATION_PERIOD &&
           fsvm_epoch_passes(&ws->epoch) >= PASSES_BEFORE_EXTRAPOLATION &&
           passes * fsvm_design_cost(design) >= (double)fsvm_dual_sums_length(&ws->sums);
}

/* The extrapolation comes first, because it leaves errors that an epoch must smooth out before a
 * check. */
static fsvm_status run_epoch(workspace *ws)
{
    if (extrapolation_is_due(ws)) {
        FSVM_TRY(fsvm_extrapolation_run(&ws->extrapolation, &ws->epoch, &ws->sums, ws->multiplier));
        ws->epochs_since_extrapolation = 0;
        ws->updates_at_extrapolation = ws->epoch.updates;
    }
    const double extra = RELAXATION_RATE * (double)fsvm_epoch_passes(&ws->epoch);
    ws->inverse_relaxation = 1 / fsvm_lesser(1 + extra, MOST_RELAXATION);
    FSVM_TRY(fsvm_epoch_run(&ws->epoch, update_row, ws));
    ws->epochs_since_extrapolation++;
    if (fsvm_l2_has_free_bias(ws->state))
        ws->multiplier += ws->sums.rho * ws->sums.beta;
    return FSVM_OK;
}

static double mean_gain(const workspace *ws, const fsvm_epoch *epoch)
{
    double total = 0;
    for (fsvm_index at = 0; at < epoch->count; at++)
        total += ws->gains[epoch->active[at]];
    return total / (double)fsvm_max(epoch->count, 1);
}

/* Late in a fit most of the gain comes from a few rows, such as near copies of one text. Those get
 * further updates for as long as they gain more than the others did (Glasmachers and Dogan, 2013).
 */
static fsvm_status repeat_best_rows(workspace *ws)
{
    const double ordinary_gain = mean_gain(ws, &ws->epoch);
    fsvm_epoch few = ws->epoch;
    few.active = ws->repeated;
    few.count = 0;
    for (fsvm_index at = 0; at < ws->epoch.count; at++) {
        few.active[few.count] = ws->epoch.active[at];
        few.count += ws->gains[ws->epoch.active[at]] > REPEATED_GAIN * ordinary_gain;
    }
    /* The updates add their gaps to the epoch, which must go on showing those of all its rows. */
    fsvm_epoch all = ws->epoch;
    const fsvm_index most_updates = all.updates + all.count / REPEATED_PART;
    while (few.updates + few.count <= most_updates && mean_gain(ws, &few) > ordinary_gain)
        FSVM_TRY(fsvm_epoch_run(&few, update_row, ws));
    all.random = few.random;
    all.updates = few.updates;
    ws->epoch = all;
    return FSVM_OK;
}

fsvm_status fsvm_l2_dual_cd(fsvm_l2_state *state, fsvm_index max_passes, fsvm_arena *arena)
{
    const fsvm_index size = state->problem->size, n_features = state->design.n_features;
    fsvm_linear_solution *solution = state->termination.solution;
    workspace ws = {.state = state,
                    .epoch = {.design = &state->design,
                              .random = {state->termination.settings.seed},
                              .active = fsvm_arena_take(arena, size, sizeof(fsvm_index))},
                    .sums = {.state = state,
                             .rho = rho_of(state),
                             .rows = fsvm_arena_take(arena, n_features, sizeof(double))},
                    .multiplier = fsvm_l2_has_free_bias(state) ? state->w[n_features] : 0};
    ws.gains = fsvm_arena_take(arena, size, sizeof *ws.gains);
    ws.repeated = fsvm_arena_take(arena, size, sizeof *ws.repeated);
    ws.extrapolation = fsvm_extrapolation_start(&ws.sums, arena);
    FSVM_TRY(arena->status);
    const fsvm_index first_iteration = solution->iterations;
    unshrink(&ws, INFINITY);
    for (fsvm_index next_check = FIRST_CHECK_PASSES;; next_check += next_check / 2) {
        const double first_gap = state->row_gap;
        fsvm_index passes;
        int repeats = 0;
        do {
            FSVM_TRY(repeats ? repeat_best_rows(&ws) : run_epoch(&ws));
            passes = fsvm_epoch_passes(&ws.epoch);
            solution->iterations = first_iteration + passes;
            repeats = !repeats && passes >= PASSES_BEFORE_REPEATS;
        } while (!is_worth_checking(&ws, first_gap) && passes < next_check &&
                 passes != max_passes &&
                 fsvm_termination_limit(&state->termination) == FSVM_RUNNING);

        FSVM_TRY(fsvm_l2_check_dual(state, ws.multiplier, CD_PATIENCE));
        if (solution->stop == FSVM_RUNNING && passes == max_passes)
            solution->stop = FSVM_STALLED;
        if (solution->stop != FSVM_RUNNING)
            return FSVM_OK;
        unshrink(&ws, SHRINKING_FRACTION * state->row_violation);
        next_check = fsvm_min(next_check, fsvm_max(passes, FIRST_CHECK_PASSES));
    }
}
