/* One outer iteration of the decomposition method: shrink, select a working set, solve its
 * subproblem, and update the residuals of the unshrunk variables. */
#ifndef FSVM_SMO_ITERATION_H
#define FSVM_SMO_ITERATION_H

#include "smo/neighbourhood.h"
#include "smo/policy.h"
#include "smo/termination.h"

typedef struct {
    fsvm_smo_state *state;
    fsvm_solver_phase phase;
    fsvm_unshrunk unshrunk;
    fsvm_kernel_rows rows;
    fsvm_kkt_range range; /* of the unshrunk variables */

    fsvm_working_set set;
    int size, capacity; /* of the working set: now, and at most */
    int is_neighbourhood;
    fsvm_neighbourhood neighbourhood;
    fsvm_subproblem sub;
    int sub_capacity;
    fsvm_index *variables; /* of the subproblem, in the order of its matrix */
    double *lower, *upper, *ridge;
    fsvm_move *moves;

    fsvm_index n_free;
    double updates_per_variable; /* of the recent subproblems */

    /* Of the current phase. */
    fsvm_index count;
    const double *origin;    /* the last point whose residual was exact */
    double squared_movement; /* from there */
    int needs_double;        /* SMO gave up on a subproblem in single precision */
} fsvm_iteration;

/* Call fsvm_iteration_finish in the end, also after a failure. */
fsvm_status fsvm_iteration_init(fsvm_iteration *it, fsvm_smo_state *state, int capacity);
void fsvm_iteration_finish(fsvm_iteration *it);

/* Call between phases, with the size of an active-set phase's working set. Single precision cannot
 * resume. */
fsvm_status fsvm_iteration_set_phase(fsvm_iteration *it, fsvm_solver_phase phase, int size);

/* Begins a phase from a residual and its range, on the variables that are not screened. */
void fsvm_iteration_restart(fsvm_iteration *it, const double *residual, const fsvm_kkt_range *range,
                            const char *screened, const double *origin);

fsvm_status fsvm_iteration_run(fsvm_iteration *it);

/* Changes the size of the working set within an active-set phase. */
void fsvm_iteration_resize(fsvm_iteration *it, int size);

/* An estimate of how far the updated residuals are from the exact ones. */
double fsvm_iteration_residual_error(const fsvm_iteration *it);

static inline double fsvm_iteration_violation(const fsvm_iteration *it)
{
    return fsvm_kkt_range_violation(&it->range);
}

static inline double fsvm_iteration_tolerance(const fsvm_iteration *it)
{
    return fsvm_smo_termination_tolerance(it->state, &it->range);
}

#endif
