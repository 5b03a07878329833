#include "smo/state.h"

#include "base/clock.h"

fsvm_smo_state fsvm_smo_state_start(const fsvm_points *points, const fsvm_dual *problem,
                                    const fsvm_smo_settings *settings, fsvm_team team,
                                    fsvm_solution *solution)
{
    fsvm_smo_state state = {.points = points,
                            .problem = problem,
                            .settings = settings,
                            .team = team,
                            .solution = solution,
                            .x = fsvm_variables_of(problem, solution->beta),
                            .goal = settings->tol * problem->resolution,
                            .best_violation = INFINITY,
                            .last_charged = fsvm_clock_now()};
    for (fsvm_index i = 0; i < problem->size; i++)
        state.largest_target = fsvm_greater(state.largest_target, fabs(problem->target[i]));
    return state;
}

void fsvm_smo_state_charge_time(fsvm_smo_state *state, fsvm_profile_section section)
{
    const double now = fsvm_clock_now();
    state->solution->profile.seconds[section] += now - state->last_charged;
    state->last_charged = now;
}

void fsvm_smo_state_observe(fsvm_smo_state *state, const fsvm_subproblem *sub)
{
    state->magnitude = fsvm_greater(state->magnitude, sub->magnitude);
}

fsvm_index fsvm_smo_state_updates_left(const fsvm_smo_state *state)
{
    const fsvm_index limit = state->settings->max_iter;
    return limit < 0 ? -1 : limit - state->solution->iterations;
}

fsvm_status fsvm_smo_state_checkpoint(fsvm_smo_state *state, double violation,
                                      fsvm_index n_unshrunk)
{
    fsvm_solution *solution = state->solution;
    fsvm_monitor *monitor = state->team.monitor;
    violation = fsvm_greater(0, violation);
    if (solution->history.capacity > 0)
        fsvm_history_record(&solution->history,
                            (fsvm_checkpoint){(double)solution->iterations, state->objective,
                                              violation, (double)n_unshrunk,
                                              fsvm_clock_now() - monitor->start});
    fsvm_monitor_report(monitor, solution->iterations, violation);
    return fsvm_monitor_poll(monitor);
}
