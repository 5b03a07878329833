#include "smo/small_qp.h"

#include <string.h>

#include "base/clock.h"
#include "smo/active_set.h"
#include "smo/policy.h"
#include "smo/termination.h"

/* After polishing, a variable this close to 0 or to its bound, relative to the largest, is set to
 * it. */
static const double SNAP_DISTANCE = 1e-12;

fsvm_status fsvm_small_qp_compute(fsvm_gram *gram, fsvm_list rows, double *matrix)
{
    fsvm_subproblem_pad(FSVM_DOUBLE, matrix, rows.count);
    return fsvm_gram_square(gram, rows, matrix, fsvm_subproblem_stride(rows.count));
}

static fsvm_status compute_matrix(fsvm_smo_state *state, fsvm_subproblem *sub)
{
    const fsvm_index size = state->x.size;
    fsvm_gram gram;
    fsvm_gram_init(&gram, state->points, &state->points->rows[FSVM_DOUBLE], size, state->team,
                   &state->arena);
    sub->matrix =
        fsvm_arena_take(&state->arena, size * fsvm_subproblem_stride(size), sizeof(double));
    FSVM_TRY(state->arena.status);
    return fsvm_small_qp_compute(&gram, (fsvm_list){state->problem->rows, size}, sub->matrix);
}

static fsvm_status load(fsvm_smo_state *state, fsvm_subproblem *sub)
{
    *sub = (fsvm_subproblem){.x = state->x,
                             .residual = state->solution->residual,
                             .matrix = (void *)state->problem->matrix};
    if (!sub->matrix)
        FSVM_TRY(compute_matrix(state, sub));
    fsvm_subproblem_init_scores(sub, state->x.size, &state->arena);
    FSVM_TRY(state->arena.status);
    fsvm_subproblem_begin_fill(sub, state->points->simd->table[FSVM_DOUBLE]);
    fsvm_subproblem_read_diagonal(sub);
    return FSVM_OK;
}

static void refresh_residual(fsvm_smo_state *state, fsvm_subproblem *sub)
{
    const fsvm_index size = sub->x.size;
    memcpy(sub->residual, state->problem->target, (size_t)size * sizeof *sub->residual);
    for (fsvm_index j = 0; j < size; j++)
        if (sub->x.beta[j] != 0)
            sub->table->sum->axpy(sub->residual, -sub->x.beta[j],
                                  (const double *)sub->matrix + j * sub->stride, size);
    state->x.slack = sub->x.slack;
}

typedef struct {
    fsvm_smo_state *state;
    const fsvm_subproblem *sub;
} observer;

/* SMO keeps no residual, so the objective is computed afresh. That leaves its path as it is. */
static void add_to_history(void *context, fsvm_index updates, double violation)
{
    const observer *o = context;
    const fsvm_variables *x = &o->sub->x;
    double objective = 0;
    for (fsvm_index i = 0; i < x->size; i++) {
        const double *row = (const double *)o->sub->matrix + i * o->sub->stride;
        const double product = o->sub->table->sum->dot(row, x->beta, x->size);
        objective += x->beta[i] * (o->state->problem->target[i] - product / 2) -
                     fsvm_variables_penalty(x, i);
    }
    fsvm_history_record(&o->state->solution->history,
                        (fsvm_checkpoint){(double)(o->state->solution->iterations + updates),
                                          objective, violation, (double)x->size,
                                          fsvm_clock_now() - o->state->team.monitor->start});
}

static fsvm_status iterate(fsvm_smo_state *state, fsvm_subproblem *sub)
{
    fsvm_solution *solution = state->solution;
    for (;; solution->outer_iterations++) {
        fsvm_kkt_range range;
        refresh_residual(state, sub);
        FSVM_TRY(fsvm_smo_termination_check(state, &range));
        if (solution->stop != FSVM_RUNNING)
            return FSVM_OK;

        const double tolerance = fsvm_smo_termination_tolerance(state, &range);
        const double violation = fsvm_kkt_range_violation(&range);
        const int is_late = fsvm_monitor_stop_reason(state->team.monitor) != FSVM_RUNNING;
        const double reduction = is_late ? LATE_REDUCTION : SMALL_QP_REDUCTION;
        const fsvm_subproblem_settings settings = {
            .goal = fsvm_greater(PHASE_GOAL * tolerance, reduction * violation),
            .limit = fsvm_smo_state_updates_left(state),
            .relaxation = 1,
            .observe = solution->history.capacity > 0 ? add_to_history : NULL,
            .context = &(observer){state, sub}};
        const fsvm_subproblem_outcome outcome = fsvm_subproblem_solve(sub, settings);
        solution->iterations += outcome.updates;
        if (outcome.gave_up) {
            refresh_residual(state, sub);
            FSVM_TRY(fsvm_active_set_solve(
                sub, fsvm_greater(tolerance / 2, fsvm_smo_termination_rounding(state)),
                fsvm_smo_state_updates_left(state), &solution->iterations, state->team.monitor));
        }
    }
}

static void snap_to_breakpoints(fsvm_variables *x)
{
    double largest = 0;
    for (fsvm_index i = 0; i < x->size; i++)
        largest = fsvm_greater(largest, fabs(x->beta[i]));
    for (fsvm_index i = 0; i < x->size; i++) {
        const double bound = x->beta[i] > 0 ? x->upper[i] : x->lower[i];
        const double nearest = fabs(x->beta[i]) < fabs(bound - x->beta[i]) ? 0 : bound;
        if (fabs(x->beta[i] - nearest) <= SNAP_DISTANCE * largest)
            x->beta[i] = nearest;
    }
}

/* Goes on from tol to the exact optimum by the active-set method. If the result fails the
 * termination check, the solution from before is restored. */
static fsvm_status polish(fsvm_smo_state *state, fsvm_subproblem *sub)
{
    const size_t bytes = (size_t)sub->x.size * sizeof(double);
    const double slack = sub->x.slack, goal = state->goal;
    double saved[POLISH_SIZE];
    memcpy(saved, sub->x.beta, bytes);

    fsvm_index uncounted = 0;
    const fsvm_status status = fsvm_active_set_finish(
        sub, 16 * fsvm_smo_termination_rounding(state), -1, &uncounted, state->team.monitor);
    if (status != FSVM_OK && status != FSVM_UNBOUNDED)
        return status;
    snap_to_breakpoints(&sub->x);
    refresh_residual(state, sub);
    fsvm_kkt_range range;
    state->solution->stop = FSVM_MAX_ITER; /* unless the check passes */
    FSVM_TRY(fsvm_smo_termination_check(state, &range));
    if (state->solution->stop == FSVM_CONVERGED)
        return FSVM_OK;
    memcpy(sub->x.beta, saved, bytes);
    sub->x.slack = slack;
    state->goal = goal;
    refresh_residual(state, sub);
    return fsvm_smo_termination_check(state, &range);
}

fsvm_status fsvm_small_qp_solve(fsvm_smo_state *state)
{
    fsvm_subproblem sub;
    FSVM_TRY(load(state, &sub));
    FSVM_TRY(iterate(state, &sub));
    const int polishes = state->settings->polishes && state->solution->stop == FSVM_CONVERGED &&
                         state->x.size <= POLISH_SIZE;
    return polishes ? polish(state, &sub) : FSVM_OK;
}
