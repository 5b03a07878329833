#include "smo/solver.h"

#include "kernel/low_rank.h"
#include "smo/gradient.h"
#include "smo/iteration.h"
#include "smo/stagnation.h"

typedef struct {
    fsvm_smo_state *state;
    fsvm_iteration iteration;
    fsvm_gradient gradient;
    fsvm_stagnation stagnation;
    int is_inexact, n_phases;
    fsvm_index rank_tested, updates_at_rank_test;

    /* Of the current phase. */
    fsvm_status status;
    fsvm_phase_progress progress;
    double best_violation, best_objective;
    fsvm_phase_end end;
} workspace;

static void record_progress(workspace *w)
{
    const fsvm_smo_state *state = w->state;
    fsvm_phase_progress *progress = &w->progress;
    progress->violation = fsvm_iteration_violation(&w->iteration);
    progress->residual_error = fsvm_iteration_residual_error(&w->iteration);
    progress->noise = fsvm_smo_termination_noise(state);
    progress->idle++;
    if (fsvm_policy_is_progress(w->iteration.phase, progress->violation, w->best_violation,
                                state->objective - w->best_objective, fabs(w->best_objective))) {
        w->best_violation = fsvm_lesser(progress->violation, w->best_violation);
        w->best_objective = state->objective;
        progress->idle = 0;
    }
}

static int is_check_due(const workspace *w)
{
    return !(w->progress.violation > PHASE_GOAL * fsvm_iteration_tolerance(&w->iteration)) ||
           fsvm_smo_termination_limit(w->state) != FSVM_RUNNING;
}

/* Ends an SMO phase, or records the iteration in the watch for stagnation. */
static fsvm_phase_end advance_smo_phase(workspace *w)
{
    if (fsvm_policy_is_at_rounding(&w->progress))
        return fsvm_policy_end_at_rounding(&w->progress);
    const int has_stalled = fsvm_policy_smo_has_stalled(&w->progress, w->state->x.size);
    fsvm_stagnation_record(&w->stagnation, w->progress.violation, w->state->solution->iterations,
                           has_stalled);
    const fsvm_remedy remedy = fsvm_stagnation_remedy(&w->stagnation, w->iteration.n_free);
    if (remedy != FSVM_REMEDY_NONE) {
        fsvm_stagnation_begin_remedy(&w->stagnation, remedy);
        return FSVM_END_NEEDS_ACTIVE_SET;
    }
    if (!has_stalled)
        return FSVM_END_NOT_YET;
    return w->iteration.phase == FSVM_PHASE_SINGLE ? FSVM_END_NEEDS_DOUBLE : FSVM_END_STALLED;
}

/* Ends an active-set phase, or sizes its next working set. */
static fsvm_phase_end advance_active_set_phase(workspace *w)
{
    if (fsvm_policy_active_set_is_at_rounding(&w->progress))
        return FSVM_END_NEEDS_DOUBLE;
    const int size = fsvm_stagnation_plan_iteration(&w->stagnation, w->iteration.n_free);
    if (size == 0)
        return FSVM_END_NEEDS_DOUBLE;
    fsvm_iteration_resize(&w->iteration, size);
    return w->progress.idle >= ACTIVE_SET_PATIENCE ? FSVM_END_STALLED : FSVM_END_NOT_YET;
}

static int rank_test_is_due(const workspace *w)
{
    const fsvm_smo_state *state = w->state;
    const fsvm_index updates = state->solution->iterations;
    return state->settings->yields_to_low_rank && updates >= 2 * w->updates_at_rank_test &&
           fsvm_policy_is_slow_fit(updates, state->x.size, w->iteration.needs_double);
}

/* Ends the phase if a sample of the rows has so low a rank that a factor is affordable. */
static fsvm_status test_rank(workspace *w)
{
    const fsvm_smo_state *state = w->state;
    w->updates_at_rank_test = state->solution->iterations;
    const fsvm_index rank = fsvm_policy_affordable_rank(w->updates_at_rank_test, state->x.size,
                                                        state->settings->cache_bytes);
    if (rank <= w->rank_tested)
        return FSVM_OK;
    w->rank_tested = rank;
    fsvm_index rows[RANK_SAMPLE_ROWS * LARGEST_RANK / RANK_ALLOWANCE];
    const fsvm_list sample = {rows, RANK_SAMPLE_ROWS * rank};
    for (fsvm_index s = 0; s < sample.count; s++)
        rows[s] = state->problem->rows[state->x.size * s / sample.count];
    fsvm_arena arena = {0};
    fsvm_matrix factor = {0};
    const fsvm_status status = fsvm_low_rank_factor(
        state->points, sample, rank, (fsvm_team){1, state->team.monitor}, &factor, &arena);
    fsvm_arena_release(&arena);
    if (factor.n_columns > 0) {
        state->solution->most_rank = RANK_ALLOWANCE * rank;
        w->end = FSVM_END_LOW_RANK;
    }
    return status;
}

/* One outer iteration. Returns whether the phase goes on, so that it can be an overlapped task. */
static int iterate(void *context)
{
    workspace *w = context;
    w->status = fsvm_iteration_run(&w->iteration);
    if (w->status != FSVM_OK)
        return 0;
    record_progress(w);
    if (w->iteration.needs_double)
        w->end = FSVM_END_NEEDS_DOUBLE;
    else if (is_check_due(w))
        w->end = FSVM_END_CHECK_DUE;
    else if (w->iteration.phase == FSVM_PHASE_ACTIVE_SET)
        w->end = advance_active_set_phase(w);
    else
        w->end = advance_smo_phase(w);
    if (w->end != FSVM_END_CHECK_DUE && rank_test_is_due(w))
        w->status = test_rank(w);
    return w->status == FSVM_OK && w->end == FSVM_END_NOT_YET;
}

static int phase_goes_on(const workspace *w)
{
    return w->status == FSVM_OK && w->end == FSVM_END_NOT_YET;
}

/* Iterates until few variables are unshrunk. One thread then goes on with that, while the others
 * begin the reconstruction for the shrunk ones. */
static fsvm_status iterate_and_overlap(workspace *w)
{
    fsvm_smo_state *state = w->state;
    fsvm_iteration *it = &w->iteration;
    const int rows_are_costly = fsvm_kernel_rows_are_costly(state->points);
    while (iterate(w) &&
           !fsvm_policy_overlap_pays(it->unshrunk.count, state->x.size, rows_are_costly))
        continue;
    if (w->status != FSVM_OK || w->end == FSVM_END_LOW_RANK)
        return w->status;
    fsvm_kernel_rows_set_threads(&it->rows, 1);
    const fsvm_status status = fsvm_gradient_begin_reconstruction(
        &w->gradient, it->unshrunk.position, fsvm_kkt_range_midpoint(&it->range, 0),
        (fsvm_overlapped_task){phase_goes_on(w) ? iterate : NULL, w});
    fsvm_kernel_rows_set_threads(&it->rows, state->team.threads);
    fsvm_smo_state_charge_time(state, FSVM_TIME_RECONSTRUCTION);
    return status;
}

static fsvm_status run_phase(workspace *w, const double *residual, const fsvm_kkt_range *range)
{
    fsvm_iteration_restart(&w->iteration, residual, range, w->gradient.screened, w->gradient.beta);
    w->best_violation = fsvm_kkt_range_violation(range);
    w->best_objective = w->state->objective;
    w->progress = (fsvm_phase_progress){.first_violation = w->best_violation};
    w->end = FSVM_END_NOT_YET;
    /* Later phases move few variables, so their reconstructions are cheap. */
    if (w->n_phases++ == 0 && !w->is_inexact)
        FSVM_TRY(iterate_and_overlap(w));
    while (phase_goes_on(w))
        iterate(w);
    if (w->end == FSVM_END_STALLED)
        w->state->solution->stop = FSVM_STALLED;
    return w->status;
}

/* From a start other than 0, the first phase may do without an exact residual. */
static fsvm_status run_phase_from_estimate(workspace *w)
{
    fsvm_smo_state *state = w->state;
    const double *residual;
    FSVM_TRY(fsvm_gradient_estimate(&w->gradient, &residual));
    fsvm_smo_state_charge_time(state, FSVM_TIME_START);
    if (!residual)
        return FSVM_OK;
    const fsvm_kkt_range range = fsvm_smo_termination_measure(state, residual);
    const double violation = fsvm_kkt_range_violation(&range);
    if (!(violation > fsvm_smo_termination_tolerance(state, &range)) ||
        !isfinite(state->objective) || fsvm_smo_termination_limit(state) != FSVM_RUNNING)
        return FSVM_OK;
    FSVM_TRY(fsvm_smo_state_checkpoint(state, violation, state->x.size));
    return run_phase(w, residual, &range);
}

/* Compares the residuals that the last phase ended with to the reconstructed ones. */
static int phase_was_inaccurate(const workspace *w)
{
    const fsvm_unshrunk *unshrunk = &w->iteration.unshrunk;
    const double *exact = w->state->solution->residual;
    for (fsvm_index at = 0; at < unshrunk->count; at++)
        if (!(fabs(unshrunk->residual[at] - exact[unshrunk->variable[at]]) <=
              USEFUL_REDUCTION * w->progress.first_violation))
            return 1;
    return 0;
}

static fsvm_status choose_phase(workspace *w)
{
    fsvm_iteration *it = &w->iteration;
    const fsvm_solver_phase phase =
        fsvm_policy_next_phase(it->phase, w->end, phase_was_inaccurate(w));
    if (phase == it->phase)
        return FSVM_OK;
    const int size = phase == FSVM_PHASE_ACTIVE_SET
                         ? fsvm_stagnation_plan_iteration(&w->stagnation, it->n_free)
                         : it->size;
    return fsvm_iteration_set_phase(it, phase, size);
}

static fsvm_status solve(workspace *w)
{
    fsvm_smo_state *state = w->state;
    FSVM_TRY(fsvm_iteration_init(&w->iteration, state, w->stagnation.capacity));
    FSVM_TRY(fsvm_gradient_init(&w->gradient, state, w->iteration.rows.grams));
    FSVM_TRY(run_phase_from_estimate(w));
    while (!(w->is_inexact && w->n_phases > 0) && w->end != FSVM_END_LOW_RANK) {
        fsvm_kkt_range range;
        const double tolerance =
            w->n_phases > 0 ? fsvm_iteration_tolerance(&w->iteration) : INFINITY;
        FSVM_TRY(fsvm_gradient_reconstruct(&w->gradient, tolerance));
        FSVM_TRY(fsvm_smo_termination_check(state, &range));
        fsvm_smo_state_charge_time(state,
                                   w->n_phases > 0 ? FSVM_TIME_RECONSTRUCTION : FSVM_TIME_START);
        if (state->solution->stop != FSVM_RUNNING)
            break;
        FSVM_TRY(choose_phase(w));
        FSVM_TRY(run_phase(w, state->solution->residual, &range));
    }
    return FSVM_OK;
}

static fsvm_status solve_and_release(fsvm_smo_state *state, int is_inexact)
{
    workspace w = {.state = state,
                   .stagnation = fsvm_stagnation_start(state->x.size, state->settings->cache_bytes),
                   .is_inexact = is_inexact};
    const fsvm_status status = solve(&w);
    fsvm_iteration_finish(&w.iteration);
    return status;
}

fsvm_status fsvm_solver_run(fsvm_smo_state *state)
{
    return solve_and_release(state, 0);
}

fsvm_status fsvm_solver_run_inexact(fsvm_smo_state *state)
{
    return solve_and_release(state, 1);
}
