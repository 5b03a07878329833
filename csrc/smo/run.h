/* One solver's attempt at one problem, and the rules for ending it. */
#ifndef FSVM_SMO_RUN_H
#define FSVM_SMO_RUN_H

#include "kernel/gram.h"
#include "smo/block.h"

typedef struct {
    const fsvm_points *points;
    const fsvm_dual *problem;
    const fsvm_smo_settings *settings;
    fsvm_team team;
    fsvm_solution *solution;
    fsvm_arena arena;
    fsvm_variables x;

    double magnitude;     /* the largest kernel value seen */
    double mean_diagonal; /* of the first block */
    double norm, largest_target, objective;
    double best_violation;
    double last_lap;
    int idle_verdicts; /* since the best */
} fsvm_run;

fsvm_run fsvm_run_start(const fsvm_points *points, const fsvm_dual *problem,
                        const fsvm_smo_settings *settings, fsvm_team team, fsvm_solution *solution);

/* Books the time since the last lap to a phase. */
void fsvm_run_lap(fsvm_run *run, fsvm_phase phase);

/* Learns the size of the kernel's values. */
void fsvm_run_observe(fsvm_run *run, const fsvm_block *block);

/* The violation that counts as converged. Minus infinity while a margin is needed and none shows.
 */
double fsvm_run_tolerance(const fsvm_run *run, const fsvm_extremes *extremes);

/* The order of the rounding error of a residual that is computed afresh. */
double fsvm_run_rounding(const fsvm_run *run);

/* A violation below this may be nothing but such errors. */
double fsvm_run_noise(const fsvm_run *run);

/* Negative if there is no limit. */
fsvm_index fsvm_run_updates_left(const fsvm_run *run);

/* FSVM_RUNNING, or the limit of iterations or of time that has been reached. */
fsvm_stop fsvm_run_limit(const fsvm_run *run);

/* Adds to the history, tells the monitor and polls it. */
fsvm_status fsvm_run_checkpoint(fsvm_run *run, double violation, fsvm_index active_rows);

/* The extremes of a residual for all rows. Also sets the norm and the objective. */
fsvm_extremes fsvm_run_measure(fsvm_run *run, const double *residual);

/* Judges the solution's residual, which must come from a verdict, and sets its stop. */
fsvm_status fsvm_run_judge(fsvm_run *run, fsvm_extremes *extremes);

#endif
