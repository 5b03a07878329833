/* Randomised dual coordinate descent with shrinking (Hsieh et al., 2008; Ho and Lin, 2012).
 *
 * A step costs one row's non-zeros, which no method can beat on wide, well-scaled data. On badly
 * scaled data it crawls. A free intercept is the multiplier of sum(beta) = 0 in an augmented
 * Lagrangian, and is renewed after every epoch. */
#include "linear/methods.h"

#include <string.h>

#include "linear/epoch.h"

enum { PATIENCE = 50 };

/* The augmented term's weight, as a share of the mean squared norm. More holds sum(beta) closer to
 * 0 and shortens every step. */
static const double AUGMENTATION = 0.1;

/* Shrunk rows get another hearing when the gap of the others has fallen by this factor. */
static const double VERDICT_REDUCTION = 1e-3;

typedef struct {
    fsvm_state *state;
    fsvm_epoch epoch;
    /* The centred rows' combination. Its last entry, sum(beta), is kept in `total` instead. */
    double *sums, total;
    double centre_part;  /* the sum of beta times centre_share */
    double total_weight; /* what sum(beta) is multiplied by in a decision value */
    double multiplier;
} workspace;

static double centre_share(const workspace *w, fsvm_index i)
{
    const fsvm_design *design = &w->state->design;
    const int needed = design->rows->centre_share && !fsvm_state_has_free_bias(w->state);
    return needed ? design->rows->centre_share[design->chosen[i]] : 0;
}

static int visit(void *context, fsvm_index i)
{
    workspace *w = context;
    const fsvm_state *state = w->state;
    const fsvm_linear_problem *problem = state->problem;
    const fsvm_design *design = &state->design;
    const fsvm_row row = fsvm_design_row(design, i);
    const double offset = centre_share(w, i), cost = problem->cost[i];
    const double share = state->beta[i] / cost;
    const double error = problem->target[i] - fsvm_row_dot(design->sum, row, w->sums) -
                         w->centre_part - w->multiplier - (offset + w->total_weight) * w->total;
    const fsvm_range scores = fsvm_loss_scores(problem, i, error, share);
    const double violation = fsvm_greater(scores.high, -scores.low);
    if (violation <= 0)
        return violation >= -w->epoch.threshold;
    w->epoch.violation = fsvm_greater(w->epoch.violation, violation);
    w->epoch.gap += cost * fsvm_loss_gap(problem, i, error, share);

    const double norm =
        design->rows->squared_norm[design->chosen[i]] + 2 * offset + w->total_weight;
    const double curvature = cost * fsvm_greater(norm, 0);
    const double unbounded = fsvm_soften(curvature * share + error, problem->epsilon) /
                             fsvm_greater(curvature + fsvm_loss_stiffness(problem), DBL_MIN);
    const double beta = cost * fsvm_clip(unbounded, fsvm_loss_range(problem, i));
    const double change = beta - state->beta[i];
    state->beta[i] = beta;
    fsvm_row_add(design->sum, row, change, w->sums);
    w->total += change;
    w->centre_part += change * offset;
    return 1;
}

/* After a verdict, whose errors tell which rows are settled. */
static void gather(workspace *w, double threshold)
{
    const fsvm_state *state = w->state;
    const fsvm_index depth = state->design.depth;
    memcpy(w->sums, state->combination, (size_t)depth * sizeof *w->sums);
    w->total = state->combination[depth];
    w->centre_part = 0;
    w->epoch.count = 0;
    w->epoch.threshold = threshold;
    for (fsvm_index i = 0; i < state->problem->size; i++) {
        const fsvm_range scores =
            fsvm_loss_scores(state->problem, i, state->error[i], fsvm_state_share(state, i));
        w->centre_part += state->beta[i] * centre_share(w, i);
        w->epoch.active[w->epoch.count] = i;
        w->epoch.count +=
            state->problem->cost[i] > 0 && fsvm_greater(scores.high, -scores.low) >= -threshold;
    }
}

static double total_weight(const fsvm_state *state)
{
    const fsvm_design *design = &state->design;
    if (!fsvm_state_has_free_bias(state))
        return state->problem->intercept_scale * state->problem->intercept_scale;
    double squares = 0;
    for (fsvm_index i = 0; i < design->count; i++)
        squares += design->rows->squared_norm[design->chosen[i]];
    return squares > 0 ? AUGMENTATION * squares / (double)design->count : 1;
}

static int looks_done(const workspace *w, double first_gap)
{
    const fsvm_state *state = w->state;
    const fsvm_linear_settings *settings = &state->referee.settings;
    if (w->epoch.gap <= VERDICT_REDUCTION * first_gap)
        return 1;
    return settings->stops_on_violation
               ? w->epoch.violation <= settings->tol * state->problem->unit / 3
               : w->epoch.gap <= fsvm_referee_gap_goal(&state->referee);
}

fsvm_status fsvm_dual_cd_solve(fsvm_state *state, fsvm_index most_passes, fsvm_arena *arena)
{
    const fsvm_index size = state->problem->size, depth = state->design.depth;
    fsvm_linear_solution *solution = state->referee.solution;
    workspace w = {.state = state,
                   .epoch = {.design = &state->design,
                             .random = {state->referee.settings.seed},
                             .active = fsvm_arena_take(arena, size, sizeof(fsvm_index))},
                   .sums = fsvm_arena_take(arena, depth, sizeof *w.sums),
                   .total_weight = total_weight(state),
                   .multiplier = fsvm_state_has_free_bias(state) ? state->w[depth] : 0};
    FSVM_TRY(arena->status);
    const fsvm_index first_iteration = solution->iterations;
    gather(&w, INFINITY);
    for (fsvm_index due = 16;; due += due / 2) {
        const double first_gap = state->row_gap;
        fsvm_index passes;
        do {
            FSVM_TRY(fsvm_epoch_run(&w.epoch, visit, &w));
            if (fsvm_state_has_free_bias(state))
                w.multiplier += w.total_weight * w.total;
            passes = fsvm_epoch_passes(&w.epoch);
            solution->iterations = first_iteration + passes;
        } while (!looks_done(&w, first_gap) && passes < due && passes != most_passes &&
                 fsvm_referee_limit(&state->referee) == FSVM_RUNNING);

        FSVM_TRY(fsvm_state_follow_dual(state));
        state->w[depth] = w.multiplier;
        FSVM_TRY(fsvm_state_judge(state, PATIENCE));
        if (solution->stop == FSVM_RUNNING && passes == most_passes)
            solution->stop = FSVM_STALLED;
        if (solution->stop != FSVM_RUNNING)
            return FSVM_OK;
        gather(&w, state->row_violation);
        due = fsvm_min(due, fsvm_max(passes, 16));
    }
}
