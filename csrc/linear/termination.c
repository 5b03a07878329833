#include "linear/termination.h"

#include "base/clock.h"
#include "linear/policy.h"

fsvm_termination fsvm_termination_start(const fsvm_linear_settings *settings,
                                        fsvm_linear_solution *solution, fsvm_monitor *monitor)
{
    return (fsvm_termination){*settings, solution, monitor, INFINITY, INFINITY, INFINITY, 0};
}

void fsvm_termination_resume(fsvm_termination *termination, fsvm_solver method)
{
    termination->solution->stop = FSVM_RUNNING;
    termination->solution->solver = method;
    termination->best_measure = termination->best_primal = INFINITY;
    termination->idle_checks = 0;
}

fsvm_stop fsvm_termination_limit(const fsvm_termination *termination)
{
    const fsvm_index limit = termination->settings.max_iter,
                     done = termination->solution->iterations;
    if (limit >= 0 && done >= limit)
        return FSVM_MAX_ITER;
    /* The first iteration is exempt from the time limit, so that there is always a model. */
    return done > 0 ? fsvm_monitor_stop_reason(termination->monitor) : FSVM_RUNNING;
}

double fsvm_termination_objective(const fsvm_termination *termination)
{
    const fsvm_linear_certificate *certificate = &termination->solution->certificate;
    return certificate->capped_primal > 0 ? certificate->capped_primal : certificate->primal;
}

double fsvm_termination_relative_gap(const fsvm_termination *termination)
{
    const fsvm_linear_certificate *certificate = &termination->solution->certificate;
    return certificate->gap > 0 ? certificate->gap / fsvm_termination_objective(termination) : 0;
}

double fsvm_termination_gap_goal(const fsvm_termination *termination)
{
    return termination->settings.stops_on_violation
               ? 0
               : termination->settings.tol * fsvm_termination_objective(termination) / 2;
}

fsvm_status fsvm_termination_check(fsvm_termination *termination, double measure,
                                   fsvm_index active_rows, int patience)
{
    fsvm_linear_solution *solution = termination->solution;
    const fsvm_linear_certificate *certificate = &solution->certificate;
    termination->measure = measure;
    termination->idle_checks++;
    if (measure < MEASURE_PROGRESS * termination->best_measure ||
        certificate->primal < PRIMAL_PROGRESS * termination->best_primal) {
        termination->best_measure = fsvm_lesser(measure, termination->best_measure);
        termination->best_primal = fsvm_lesser(certificate->primal, termination->best_primal);
        termination->idle_checks = 0;
    }
    solution->stop =
        measure <= termination->settings.tol ? FSVM_CONVERGED : fsvm_termination_limit(termination);
    if (solution->stop == FSVM_RUNNING && termination->idle_checks >= patience)
        solution->stop = termination->best_measure <= ROUNDING_LEVEL ? FSVM_ROUNDING : FSVM_STALLED;

    fsvm_history_record(&solution->history,
                        (fsvm_checkpoint){(double)solution->iterations,
                                          certificate->primal - certificate->gap, measure,
                                          (double)active_rows,
                                          fsvm_clock_now() - termination->monitor->start});
    fsvm_monitor_report(termination->monitor, solution->iterations, measure);
    return fsvm_monitor_poll(termination->monitor);
}

fsvm_merit fsvm_termination_merit(const fsvm_termination *termination)
{
    return (fsvm_merit){fsvm_lesser(termination->measure, MAX_RANKED_MEASURE),
                        termination->solution->certificate.primal};
}
