/* A primal and a dual point of one problem, which the solvers hand on, and their certificate. */
#ifndef FSVM_LINEAR_STATE_H
#define FSVM_LINEAR_STATE_H

#include "linear/design.h"
#include "linear/loss.h"
#include "linear/referee.h"

typedef struct {
    const fsvm_linear_problem *problem;
    fsvm_design design;
    fsvm_referee referee;

    double *w;   /* ends in the centred intercept */
    double bias; /* b itself, where it is penalised: the two differ by more than rounding allows */
    double *beta;
    double largest_target;

    /* As of the last verdict. */
    double *error, *combination; /* t - f, and the rows' sum with the factors beta */
    double row_gap;       /* the rows' part of the gap; the rest is w's distance from X'beta */
    double row_violation; /* as if that distance were 0 */
    double w_norm;
    double total_rounding; /* of sum(beta) */
    double *column_norms;  /* computed when first needed */
    int has_column_norms;

    fsvm_best best;
    double *best_w, *best_beta, best_bias;
} fsvm_state;

/* From the start in the solution. Failure is left in the arena. */
void fsvm_state_init(fsvm_state *state, const fsvm_rows *rows, const fsvm_linear_problem *problem,
                     const fsvm_referee *referee, const fsvm_simd *simd, fsvm_team team,
                     fsvm_arena *arena);

void fsvm_state_reset(fsvm_state *state);

/* Writes the plain intercept in place of the centred one. */
void fsvm_state_finish(fsvm_state *state);

static inline int fsvm_state_has_free_bias(const fsvm_state *state)
{
    return isinf(state->problem->intercept_scale);
}

static inline double fsvm_state_share(const fsvm_state *state, fsvm_index i)
{
    return state->problem->cost[i] > 0 ? state->beta[i] / state->problem->cost[i] : 0;
}

/* How far a row's error may be moved to agree with its share. Where the fit is exact, C times the
 * rounding of the errors can exceed the whole objective. */
static inline double fsvm_state_error_play(const fsvm_state *state, fsvm_index i)
{
    const fsvm_design *design = &state->design;
    const double terms = sqrt(design->rows->squared_norm[design->chosen[i]]) * state->w_norm;
    return FSVM_ERROR_ROUNDING *
           (fabs(state->problem->target[i]) + fabs(state->bias) + fabs(state->w[design->depth]) +
            fsvm_lesser(terms, state->largest_target));
}

/* Makes beta add up to 0, as a free intercept demands, by shrinking its heavier side. */
void fsvm_balance(const fsvm_linear_problem *problem, double *beta);

/* Fills column_norms, unless that has been done. */
fsvm_status fsvm_state_find_column_norms(fsvm_state *state);

/* Makes beta feasible, and sets w to X'beta. */
fsvm_status fsvm_state_follow_dual(fsvm_state *state);

/* Makes beta feasible, computes the certificate from the data and has the referee rule on it. */
fsvm_status fsvm_state_judge(fsvm_state *state, int patience);

/* Goes back to the best point that was judged, and keeps the reason for stopping. */
fsvm_status fsvm_state_restore_best(fsvm_state *state);

#endif
