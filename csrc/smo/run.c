#include "smo/run.h"

#include "base/clock.h"

/* Verdicts without a better violation, before giving up: where rounding explains it, and where not.
 */
enum { ROUNDING_PATIENCE = 6, STALL_PATIENCE = 100 };

/* A violation within this factor of the usual rounding error may be nothing else. */
static const double ROUNDING_MARGIN = 64;

fsvm_run fsvm_run_start(const fsvm_points *points, const fsvm_dual *problem,
                        const fsvm_smo_settings *settings, fsvm_team team, fsvm_solution *solution)
{
    fsvm_run run = {.points = points,
                    .problem = problem,
                    .settings = settings,
                    .team = team,
                    .solution = solution,
                    .x = fsvm_variables_of(problem, solution->beta),
                    .best_violation = INFINITY,
                    .last_lap = fsvm_clock_now()};
    for (fsvm_index i = 0; i < problem->size; i++)
        run.largest_target = fsvm_greater(run.largest_target, fabs(problem->target[i]));
    return run;
}

void fsvm_run_lap(fsvm_run *run, fsvm_phase phase)
{
    const double now = fsvm_clock_now();
    run->solution->seconds[phase] += now - run->last_lap;
    run->last_lap = now;
}

void fsvm_run_observe(fsvm_run *run, const fsvm_block *block)
{
    run->magnitude = fsvm_greater(run->magnitude, block->magnitude);
    if (run->mean_diagonal == 0)
        run->mean_diagonal = block->mean_diagonal;
}

double fsvm_run_tolerance(const fsvm_run *run, const fsvm_extremes *extremes)
{
    double unit = run->problem->unit;
    if (unit == 0 && run->x.coupling == FSVM_NORM_FIXED) {
        /* The multipliers lie between the extremes, so this margin is never too wide. */
        const double margin = fsvm_extremes_level(extremes, 1) - fsvm_extremes_level(extremes, 0);
        unit = (margin - fsvm_greater(fsvm_extremes_violation(extremes), 0)) / 2;
        const double noise = fsvm_run_noise(run);
        if (unit <= noise)
            return -INFINITY;
        /* The model is divided by its margin, so a wide one excuses what rounding leaves. */
        if (unit > 1 && run->settings->tol < noise)
            return fsvm_lesser(run->settings->tol * unit, noise);
    } else if (unit == 0) {
        /* What an evenly spread solution would score from each point's own entry alone. With a
         * kernel that is never negative the bias is at least this; with others it may be 0. */
        const double n_rows = (double)(run->x.size + run->problem->merged_away);
        const double least = run->mean_diagonal * run->norm / n_rows;
        unit = fsvm_greater(fabs(fsvm_extremes_level(extremes, 0)), least);
    }
    return run->settings->tol * fsvm_lesser(unit, 1);
}

double fsvm_run_rounding(const fsvm_run *run)
{
    const double spread = run->norm / sqrt((double)run->x.size);
    return DBL_EPSILON * (run->magnitude * spread + run->largest_target);
}

double fsvm_run_noise(const fsvm_run *run)
{
    return ROUNDING_MARGIN * fsvm_run_rounding(run);
}

fsvm_index fsvm_run_updates_left(const fsvm_run *run)
{
    const fsvm_index limit = run->settings->max_iter;
    return limit < 0 ? -1 : limit - run->solution->iterations;
}

fsvm_stop fsvm_run_limit(const fsvm_run *run)
{
    return fsvm_run_updates_left(run) == 0 ? FSVM_MAX_ITER
                                           : fsvm_monitor_stop_reason(run->team.monitor);
}

fsvm_status fsvm_run_checkpoint(fsvm_run *run, double violation, fsvm_index active_rows)
{
    fsvm_solution *solution = run->solution;
    fsvm_monitor *monitor = run->team.monitor;
    violation = fsvm_greater(0, violation);
    if (solution->history.capacity > 0)
        fsvm_history_record(&solution->history,
                            (fsvm_checkpoint){(double)solution->iterations, run->objective,
                                              violation, (double)active_rows,
                                              fsvm_clock_now() - monitor->start});
    fsvm_monitor_report(monitor, solution->iterations, violation);
    return fsvm_monitor_poll(monitor);
}

fsvm_extremes fsvm_run_measure(fsvm_run *run, const double *residual)
{
    const double *beta = run->x.beta;
    double norm = 0, twice_smooth_part = 0;
    for (fsvm_index i = 0; i < run->x.size; i++) {
        norm += fabs(beta[i]);
        twice_smooth_part += beta[i] * (run->problem->target[i] + residual[i]);
    }
    run->norm = norm;
    run->objective = twice_smooth_part / 2 - run->x.epsilon * norm;
    return fsvm_variables_measure(&run->x, residual);
}

static fsvm_stop lack_of_progress(fsvm_run *run, double violation)
{
    run->idle_verdicts++;
    if (violation < 0.9 * run->best_violation) {
        run->best_violation = violation;
        run->idle_verdicts = 0;
    }
    const double rounding = fsvm_run_noise(run);
    /* Residuals that tend to 0 together can go on shrinking far below their rounding error. */
    if (violation <= rounding &&
        (run->idle_verdicts >= ROUNDING_PATIENCE || violation <= DBL_EPSILON * rounding))
        return FSVM_ROUNDING;
    return run->idle_verdicts >= STALL_PATIENCE ? FSVM_STALLED : FSVM_RUNNING;
}

fsvm_status fsvm_run_judge(fsvm_run *run, fsvm_extremes *extremes)
{
    fsvm_solution *solution = run->solution;
    *extremes = fsvm_run_measure(run, solution->residual);
    const double violation = fsvm_extremes_violation(extremes);
    if (isnan(violation) || !isfinite(run->objective))
        return FSVM_OVERFLOW;

    solution->verdicts++;
    if (violation <= fsvm_run_tolerance(run, extremes))
        solution->stop = FSVM_CONVERGED;
    else if (solution->stop == FSVM_RUNNING)
        solution->stop = fsvm_run_limit(run);
    if (solution->stop == FSVM_RUNNING)
        solution->stop = lack_of_progress(run, violation);
    return fsvm_run_checkpoint(run, violation, run->x.size);
}
