/* The state that every kernel solver keeps while it solves one problem. */
#ifndef FSVM_SMO_STATE_H
#define FSVM_SMO_STATE_H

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
} fsvm_smo_state;

fsvm_smo_state fsvm_smo_state_start(const fsvm_points *points, const fsvm_dual *problem,
                                    const fsvm_smo_settings *settings, fsvm_team team,
                                    fsvm_solution *solution);

/* Adds the time since the last call to a section of the profile. */
void fsvm_smo_state_charge_time(fsvm_smo_state *state, fsvm_profile_section section);

/* Raises the state's magnitude to that of a subproblem's kernel values. */
void fsvm_smo_state_observe(fsvm_smo_state *state, const fsvm_subproblem *sub);

static inline double fsvm_smo_state_error_scale(const fsvm_smo_state *state, fsvm_index i)
{
    return state->points->error_scales[state->problem->rows[i]];
}

/* Returns the pair updates that max_iter still allows, or a negative number if there is no limit.
 */
fsvm_index fsvm_smo_state_updates_left(const fsvm_smo_state *state);

/* Adds to the history, tells the monitor and polls it. */
fsvm_status fsvm_smo_state_checkpoint(fsvm_smo_state *state, double violation,
                                      fsvm_index n_unshrunk);

#endif
