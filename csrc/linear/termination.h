/* The stopping rule of the linear solvers.
 *
 * From time to time a solver computes its certificate from the data and calls for a termination
 * check. That compares the stopping measure, the relative duality gap or the KKT violation, with
 * tol. It also applies the limits on iterations and time, detects a stall, and keeps a history. */
#ifndef FSVM_LINEAR_TERMINATION_H
#define FSVM_LINEAR_TERMINATION_H

#include "base/monitor.h"
#include "linear/problem.h"

typedef struct {
    fsvm_linear_settings settings;
    fsvm_linear_solution *solution;
    fsvm_monitor *monitor;
    double measure; /* at the last check */
    double best_measure, best_primal;
    int idle_checks; /* since the last progress */
} fsvm_termination;

fsvm_termination fsvm_termination_start(const fsvm_linear_settings *settings,
                                        fsvm_linear_solution *solution, fsvm_monitor *monitor);

/* Hands the solution to another method, whose progress is measured anew. */
void fsvm_termination_resume(fsvm_termination *termination, fsvm_solver method);

/* Records the solution's new certificate and sets its stop. A solver has stalled after `patience`
 * checks in which neither the measure nor the primal objective has clearly fallen. */
fsvm_status fsvm_termination_check(fsvm_termination *termination, double measure,
                                   fsvm_index active_rows, int patience);

/* Records progress that the certificate does not show, which postpones a stall. */
static inline void fsvm_termination_note_progress(fsvm_termination *termination)
{
    termination->idle_checks = 0;
}

static inline int fsvm_termination_is_stuck(const fsvm_termination *termination)
{
    return termination->solution->stop == FSVM_STALLED ||
           termination->solution->stop == FSVM_ROUNDING;
}

/* FSVM_RUNNING, or the limit on iterations or time that has been met. */
fsvm_stop fsvm_termination_limit(const fsvm_termination *termination);

/* The objective that the gap is relative to, and that ratio, from the solution's certificate. */
double fsvm_termination_objective(const fsvm_termination *termination);
double fsvm_termination_relative_gap(const fsvm_termination *termination);

/* Half of the gap that tol allows. The gap has two parts, and it is enough that each is below this.
 * 0 if tol applies to the KKT violation. */
double fsvm_termination_gap_goal(const fsvm_termination *termination);

/* Ranks points, first by measure. Rounding can make later iterates worse, so a solver that does not
 * converge returns the best one. */
typedef struct {
    double measure, primal;
} fsvm_merit;

/* The merit of the point at the last check. */
fsvm_merit fsvm_termination_merit(const fsvm_termination *termination);

static inline int fsvm_merit_is_worse(fsvm_merit a, fsvm_merit b)
{
    return a.measure > b.measure || (a.measure == b.measure && a.primal > b.primal);
}

#endif
