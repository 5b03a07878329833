#include "smo/run.h"

#include "base/clock.h"

fsvm_run fsvm_run_start(const fsvm_points *points, const fsvm_dual *problem,
                        const fsvm_smo_settings *settings, fsvm_team team, fsvm_solution *solution)
{
    fsvm_run run = {.points = points,
                    .problem = problem,
                    .settings = settings,
                    .team = team,
                    .solution = solution,
                    .x = fsvm_variables_of(problem, solution->beta),
                    .goal = settings->tol * problem->resolution,
                    .best_violation = INFINITY,
                    .last_charged = fsvm_clock_now()};
    for (fsvm_index i = 0; i < problem->size; i++)
        run.largest_target = fsvm_greater(run.largest_target, fabs(problem->target[i]));
    return run;
}

void fsvm_run_charge_time(fsvm_run *run, fsvm_profile_section section)
{
    const double now = fsvm_clock_now();
    run->solution->profile.seconds[section] += now - run->last_charged;
    run->last_charged = now;
}

void fsvm_run_observe(fsvm_run *run, const fsvm_subproblem *sub)
{
    run->magnitude = fsvm_greater(run->magnitude, sub->magnitude);
}

fsvm_index fsvm_run_updates_left(const fsvm_run *run)
{
    const fsvm_index limit = run->settings->max_iter;
    return limit < 0 ? -1 : limit - run->solution->iterations;
}

fsvm_status fsvm_run_checkpoint(fsvm_run *run, double violation, fsvm_index n_unshrunk)
{
    fsvm_solution *solution = run->solution;
    fsvm_monitor *monitor = run->team.monitor;
    violation = fsvm_greater(0, violation);
    if (solution->history.capacity > 0)
        fsvm_history_record(&solution->history,
                            (fsvm_checkpoint){(double)solution->iterations, run->objective,
                                              violation, (double)n_unshrunk,
                                              fsvm_clock_now() - monitor->start});
    fsvm_monitor_report(monitor, solution->iterations, violation);
    return fsvm_monitor_poll(monitor);
}
