/* The primal and dual point of linear/problem.h, which one method hands on to the next. */
#ifndef FSVM_LINEAR_L2_STATE_H
#define FSVM_LINEAR_L2_STATE_H

#include "linear/design.h"
#include "linear/loss.h"
#include "linear/termination.h"

typedef struct {
    const fsvm_linear_problem *problem;
    fsvm_design design;
    fsvm_termination termination;

    double *w;   /* ends in the centred intercept b + c.w */
    double bias; /* a penalised b, which would lose digits if taken from the centred intercept */
    double *beta;
    double largest_target;
    double *column_norms; /* computed when first needed */
    int has_column_norms;

    /* As of the last certificate. */
    double *error;
    double *xt_beta;      /* X'beta of the centred rows, and then sum(beta) */
    double row_gap;       /* the duality gap without its term |w - X'beta|^2 / 2 */
    double row_violation; /* the KKT violation, from the errors of w */
    double w_norm;
    double beta_sum_rounding;

    fsvm_merit best;
    double *best_w, *best_beta, best_bias;
} fsvm_l2_state;

/* Works in the solution's w and beta, and starts from them. Failure is left in the arena. */
void fsvm_l2_state_init(fsvm_l2_state *state, const fsvm_rows *rows,
                        const fsvm_linear_problem *problem, const fsvm_termination *termination,
                        const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena);

/* Sets w, b and beta to 0. */
void fsvm_l2_state_reset(fsvm_l2_state *state);

/* Replaces the centred intercept in w by b. */
void fsvm_l2_state_finish(fsvm_l2_state *state);

/* Fills column_norms, unless that has been done. */
fsvm_status fsvm_l2_find_column_norms(fsvm_l2_state *state);

/* Makes beta feasible, and computes xt_beta. */
fsvm_status fsvm_l2_find_xt_beta(fsvm_l2_state *state);

/* The same, and sets w = X'beta and a penalised b = s^2 sum(beta). */
fsvm_status fsvm_l2_set_w_from_beta(fsvm_l2_state *state);

static inline int fsvm_l2_has_free_bias(const fsvm_l2_state *state)
{
    return fsvm_linear_has_free_bias(state->problem);
}

/* u_i = beta_i / C_i. */
static inline double fsvm_l2_u(const fsvm_l2_state *state, fsvm_index i)
{
    return state->problem->cost[i] > 0 ? state->beta[i] / state->problem->cost[i] : 0;
}

/* The rounding to allow for in row i's error. In an exact fit, C times that rounding can exceed the
 * whole objective. */
static inline double fsvm_l2_error_allowance(const fsvm_l2_state *state, fsvm_index i)
{
    const fsvm_design *design = &state->design;
    const double terms = sqrt(design->rows->squared_norm[design->chosen[i]]) * state->w_norm;
    return FSVM_ERROR_ROUNDING *
           (fabs(state->problem->target[i]) + fabs(state->bias) +
            fabs(state->w[design->n_features]) + fsvm_lesser(terms, state->largest_target));
}

#endif
