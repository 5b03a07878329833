/* Decides when a linear solver has finished, and keeps its record. */
#ifndef FSVM_LINEAR_REFEREE_H
#define FSVM_LINEAR_REFEREE_H

#include "base/monitor.h"
#include "linear/problem.h"

typedef struct {
    fsvm_linear_settings settings;
    fsvm_linear_solution *solution;
    fsvm_monitor *monitor;
    double measure, best_measure; /* what is held to tol */
    double best_primal;
    int idle_verdicts; /* since the best */
} fsvm_referee;

fsvm_referee fsvm_referee_start(const fsvm_linear_settings *settings,
                                fsvm_linear_solution *solution, fsvm_monitor *monitor);

/* Hands the solution to another method, which starts with a clean record. */
void fsvm_referee_resume(fsvm_referee *referee, fsvm_linear_method method);

/* FSVM_RUNNING, or the limit of iterations or of time that has been reached. */
fsvm_stop fsvm_referee_limit(const fsvm_referee *referee);

/* Of the solution's certificate. */
double fsvm_referee_relative_gap(const fsvm_referee *referee);

/* The largest part of the gap that would not stand in the way of convergence. */
double fsvm_referee_gap_goal(const fsvm_referee *referee);

/* Records the solution's new certificate and sets its stop. A solver has stalled after `patience`
 * verdicts without a clearly better measure or objective. */
fsvm_status fsvm_referee_rule(fsvm_referee *referee, double measure, fsvm_index active_rows,
                              int patience);

/* Of the best point so far: a solver that is lost in rounding can wander off it. */
typedef struct {
    double measure, primal;
} fsvm_best;

/* Whether the last verdict is at least as good. If so, it becomes the best. */
int fsvm_referee_improves(const fsvm_referee *referee, fsvm_best *best);

/* With this little data, going on from tol to the exact optimum costs next to nothing. */
static inline int fsvm_referee_is_small(fsvm_index n_rows, double values_per_row)
{
    return (double)n_rows * (values_per_row + 16) <= 1 << 16;
}

static inline int fsvm_referee_is_stuck(const fsvm_referee *referee)
{
    return referee->solution->stop == FSVM_STALLED || referee->solution->stop == FSVM_ROUNDING;
}

#endif
