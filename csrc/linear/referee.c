#include "linear/referee.h"

#include <math.h>

#include "base/clock.h"

/* A solver that stalls this close to the optimum has met the rounding of its sums. */
static const double ROUNDING_LEVEL = 1e-10;

fsvm_referee fsvm_referee_start(const fsvm_linear_settings *settings,
                                fsvm_linear_solution *solution, fsvm_monitor *monitor)
{
    return (fsvm_referee){*settings, solution, monitor, INFINITY, INFINITY, INFINITY, 0};
}

void fsvm_referee_resume(fsvm_referee *referee, fsvm_linear_method method)
{
    referee->solution->stop = FSVM_RUNNING;
    referee->solution->method = method;
    referee->best_measure = referee->best_primal = INFINITY;
    referee->idle_verdicts = 0;
}

fsvm_stop fsvm_referee_limit(const fsvm_referee *referee)
{
    const fsvm_index limit = referee->settings.max_iter;
    return limit >= 0 && referee->solution->iterations >= limit
               ? FSVM_MAX_ITER
               : fsvm_monitor_stop_reason(referee->monitor);
}

double fsvm_referee_relative_gap(const fsvm_referee *referee)
{
    const fsvm_linear_certificate *certificate = &referee->solution->certificate;
    return certificate->gap > 0 ? certificate->gap / certificate->primal : 0;
}

double fsvm_referee_gap_goal(const fsvm_referee *referee)
{
    return referee->settings.stops_on_violation
               ? 0
               : referee->settings.tol * referee->solution->certificate.primal / 2;
}

fsvm_status fsvm_referee_rule(fsvm_referee *referee, double measure, fsvm_index active_rows,
                              int patience)
{
    fsvm_linear_solution *solution = referee->solution;
    const fsvm_linear_certificate *certificate = &solution->certificate;
    if (!isfinite(certificate->primal) || isnan(certificate->gap))
        return FSVM_OVERFLOW;
    referee->measure = measure;
    referee->idle_verdicts++;
    if (measure < 0.9 * referee->best_measure ||
        certificate->primal < 0.999 * referee->best_primal) {
        referee->best_measure = fsvm_lesser(measure, referee->best_measure);
        referee->best_primal = fsvm_lesser(certificate->primal, referee->best_primal);
        referee->idle_verdicts = 0;
    }
    solution->stop =
        measure <= referee->settings.tol ? FSVM_CONVERGED : fsvm_referee_limit(referee);
    if (solution->stop == FSVM_RUNNING && referee->idle_verdicts >= patience)
        solution->stop = referee->best_measure <= ROUNDING_LEVEL ? FSVM_ROUNDING : FSVM_STALLED;

    fsvm_history_record(&solution->history,
                        (fsvm_checkpoint){(double)solution->iterations,
                                          certificate->primal - certificate->gap, measure,
                                          (double)active_rows,
                                          fsvm_clock_now() - referee->monitor->start});
    fsvm_monitor_report(referee->monitor, solution->iterations, measure);
    return fsvm_monitor_poll(referee->monitor);
}

/* Far from the optimum the measure says little, and the objective decides. */
int fsvm_referee_improves(const fsvm_referee *referee, fsvm_best *best)
{
    const fsvm_best last = {fsvm_lesser(referee->measure, 0.5),
                            referee->solution->certificate.primal};
    if (last.measure > best->measure ||
        (last.measure == best->measure && last.primal > best->primal))
        return 0;
    *best = last;
    return 1;
}
