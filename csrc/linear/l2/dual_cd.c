#include "linear/l2/dual_cd.h"

#include <string.h>

#include "linear/epoch.h"
#include "linear/l2/certificate.h"
#include "linear/l2/policy.h"

typedef struct {
    fsvm_l2_state *state;
    fsvm_epoch epoch;
    /* Of the centred rows: X'beta or, if their products are known, XX'beta. */
    double *sums;
    double beta_sum;
    double centre_part; /* the sum of beta times centre_product */
    double rho;         /* the factor of sum(beta) in a decision value: s^2 if b is penalised */
    double multiplier;  /* the free intercept, or 0 */
    double inverse_relaxation;
} workspace;

static double centre_product(const workspace *ws, fsvm_index i)
{
    const fsvm_design *design = &ws->state->design;
    const int needed = design->rows->centre_product && !fsvm_l2_has_free_bias(ws->state);
    return needed ? design->rows->centre_product[design->chosen[i]] : 0;
}

static double dot_row(const workspace *ws, fsvm_index i)
{
    const fsvm_design *design = &ws->state->design;
    return design->rows->products ? ws->sums[design->chosen[i]]
                                  : fsvm_design_dot_features(design, i, ws->sums);
}

static void add_row(const workspace *ws, fsvm_index i, double factor)
{
    const fsvm_design *design = &ws->state->design;
    const fsvm_rows *rows = design->rows;
    if (rows->products)
        design->sum->axpy(ws->sums, factor, rows->products + design->chosen[i] * rows->count,
                          rows->count);
    else
        fsvm_design_add_features(design, i, factor, ws->sums);
}

static void reset_sums(const workspace *ws)
{
    const fsvm_l2_state *state = ws->state;
    const fsvm_rows *rows = state->design.rows;
    if (!rows->products) {
        memcpy(ws->sums, state->xt_beta, (size_t)rows->n_features * sizeof *ws->sums);
        return;
    }
    memset(ws->sums, 0, (size_t)rows->count * sizeof *ws->sums);
    for (fsvm_index i = 0; i < state->problem->size; i++)
        add_row(ws, i, state->beta[i]);
}

static int update_row(void *context, fsvm_index i)
{
    workspace *ws = context;
    const fsvm_l2_state *state = ws->state;
    const fsvm_linear_problem *problem = state->problem;
    const fsvm_design *design = &state->design;
    const double offset = centre_product(ws, i), cost = problem->cost[i];
    const double u = state->beta[i] / cost;
    const double error = problem->target[i] - dot_row(ws, i) - ws->centre_part - ws->multiplier -
                         (offset + ws->rho) * ws->beta_sum;
    const fsvm_derivatives derivatives = fsvm_loss_derivatives(problem, i, error, u);
    const double violation = fsvm_loss_violation(derivatives);
    if (violation <= 0)
        return violation >= -ws->epoch.shrinking_threshold;
    ws->epoch.violation = fsvm_greater(ws->epoch.violation, violation);
    ws->epoch.gap += cost * fsvm_loss_gap(problem, i, error, u);

    const double norm = design->rows->squared_norm[design->chosen[i]] + 2 * offset + ws->rho;
    const double diagonal = fsvm_loss_diagonal(problem);
    const double curvature = (cost * fsvm_greater(norm, 0) + diagonal) * ws->inverse_relaxation;
    const double unclipped =
        fsvm_soft_threshold((curvature - diagonal) * u + error, problem->epsilon) /
        fsvm_greater(curvature, DBL_MIN);
    const double beta = cost * fsvm_clip(unclipped, fsvm_loss_range(problem, i));
    const double change = beta - state->beta[i];
    state->beta[i] = beta;
    add_row(ws, i, change);
    ws->beta_sum += change;
    ws->centre_part += change * offset;
    return 1;
}

/* Starts again from the last certificate, with all rows active but those that meet their KKT
 * condition by more than the threshold. */
static void unshrink(workspace *ws, double threshold)
{
    const fsvm_l2_state *state = ws->state;
    const fsvm_index n_features = state->design.n_features;
    reset_sums(ws);
    ws->beta_sum = state->xt_beta[n_features];
    ws->centre_part = 0;
    ws->epoch.count = 0;
    ws->epoch.shrinking_threshold = threshold;
    for (fsvm_index i = 0; i < state->problem->size; i++) {
        const fsvm_derivatives derivatives =
            fsvm_loss_derivatives(state->problem, i, state->error[i], fsvm_l2_u(state, i));
        ws->centre_part += state->beta[i] * centre_product(ws, i);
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

fsvm_status fsvm_l2_dual_cd(fsvm_l2_state *state, fsvm_index max_passes, fsvm_arena *arena)
{
    const fsvm_index size = state->problem->size, n_features = state->design.n_features;
    fsvm_linear_solution *solution = state->termination.solution;
    workspace ws = {.state = state,
                    .epoch = {.design = &state->design,
                              .random = {state->termination.settings.seed},
                              .active = fsvm_arena_take(arena, size, sizeof(fsvm_index))},
                    .sums = fsvm_arena_take(arena, n_features, sizeof *ws.sums),
                    .rho = rho_of(state),
                    .multiplier = fsvm_l2_has_free_bias(state) ? state->w[n_features] : 0};
    FSVM_TRY(arena->status);
    const fsvm_index first_iteration = solution->iterations;
    unshrink(&ws, INFINITY);
    for (fsvm_index next_check = FIRST_CHECK_PASSES;; next_check += next_check / 2) {
        const double first_gap = state->row_gap;
        fsvm_index passes;
        do {
            const double extra = RELAXATION_RATE * (double)fsvm_epoch_passes(&ws.epoch);
            ws.inverse_relaxation = 1 / fsvm_lesser(1 + extra, MOST_RELAXATION);
            FSVM_TRY(fsvm_epoch_run(&ws.epoch, update_row, &ws));
            if (fsvm_l2_has_free_bias(state))
                ws.multiplier += ws.rho * ws.beta_sum;
            passes = fsvm_epoch_passes(&ws.epoch);
            solution->iterations = first_iteration + passes;
        } while (!is_worth_checking(&ws, first_gap) && passes < next_check &&
                 passes != max_passes &&
                 fsvm_termination_limit(&state->termination) == FSVM_RUNNING);

        FSVM_TRY(fsvm_l2_check_dual(state, ws.multiplier, CD_PATIENCE));
        if (solution->stop == FSVM_RUNNING && passes == max_passes)
            solution->stop = FSVM_STALLED;
        if (solution->stop != FSVM_RUNNING)
            return FSVM_OK;
        unshrink(&ws, state->row_violation);
        next_check = fsvm_min(next_check, fsvm_max(passes, FIRST_CHECK_PASSES));
    }
}
