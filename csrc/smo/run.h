/* The state that every kernel solver keeps while it solves one problem. */
#ifndef FSVM_SMO_RUN_H
#define FSVM_SMO_RUN_H

#include "kernel/gram.h"
#include "smo/subproblem.h"

typedef struct {
    const fsvm_points *points;
    const fsvm_dual *problem;
    const fsvm_smo_settings *settings;
    fsvm_team team;
    fsvm_solution *solution;
    fsvm_arena arena;
    fsvm_variables x;

    double magnitude; /* the largest kernel value seen */
    double norm;      /* |b|_1 */
    double largest_target;
    double objective;                       /* -f(b), which the solvers raise */
    double scaled_norm;                     /* the sum of |b| times the error scales */
    double violator_scale, violator_target; /* the largest among the rows that attain m or M */
    double goal;                            /* the violation to aim for, if rounding allows */
    double best_violation;
    double last_charged;
    int idle_checks; /* termination checks since best_violation */
} fsvm_run;

fsvm_run fsvm_run_start(const fsvm_points *points, const fsvm_dual *problem,
                        const fsvm_smo_settings *settings, fsvm_team team, fsvm_solution *solution);

/* Adds the time since the last call to a section of the profile. */
void fsvm_run_charge_time(fsvm_run *run, fsvm_profile_section section);

/* Raises the run's magnitude to that of a subproblem's kernel values. */
void fsvm_run_observe(fsvm_run *run, const fsvm_subproblem *sub);

static inline double fsvm_run_error_scale(const fsvm_run *run, fsvm_index i)
{
    return run->points->error_scales[run->problem->rows[i]];
}

/* Negative if there is no limit. */
fsvm_index fsvm_run_updates_left(const fsvm_run *run);

/* Adds to the history, tells the monitor and polls it. */
fsvm_status fsvm_run_checkpoint(fsvm_run *run, double violation, fsvm_index n_unshrunk);

#endif
