/* Two slow solvers for C-SVC that read like their papers, and what they share. They are for
 * teaching and for checking block SMO, with which they have only the stopping rule in
 * common.
 *
 * The papers' alpha_i in [0, C_i] and label y_i are here one variable, beta_i = y_i alpha_i, and
 * the labels are the targets. The dual objective is W = y'beta - beta'K beta / 2, and its gradient
 * is the residual, y - K beta. */
#ifndef FSVM_SMO_TEXTBOOK_H
#define FSVM_SMO_TEXTBOOK_H

#include "smo/termination.h"

/* Platt, "Sequential Minimal Optimization", MSR-TR-98-14 (1998). An iteration is a pair update. */
fsvm_status fsvm_platt_solve(fsvm_smo_state *state);

/* Projected gradient ascent. An iteration is a step of all the variables. */
fsvm_status fsvm_ascent_solve(fsvm_smo_state *state);

typedef struct {
    fsvm_smo_state *state;
    fsvm_gram gram;
    double *matrix; /* K if it fits in the cache's allowance; else its values are recomputed */
    double *diagonal;
    fsvm_index *support_rows;
    double *support_weights;
    double midpoint;                     /* (m + M) / 2, an estimate of the bias */
    fsvm_index check_period, last_check; /* in iterations */
} fsvm_textbook;

/* Leaves the start's residual in the solution, and runs the termination check. That check, which
 * also detects a stall, then runs at least once in every check_period iterations. */
fsvm_status fsvm_textbook_init(fsvm_textbook *shared, fsvm_smo_state *state,
                               fsvm_index check_period);

/* Points *column at column j of K, which is written to scratch unless K is stored. */
fsvm_status fsvm_textbook_column(fsvm_textbook *shared, fsvm_index j, double *scratch,
                                 const double **column);

/* residual = y - K beta */
fsvm_status fsvm_textbook_residual(fsvm_textbook *shared, const double *beta, double *residual);

/* Records the solution's progress, and sets its stop if it is time. stuck says that the solver
 * could not move. FSVM_UNBOUNDED if the solution shows that there is no hard margin. */
fsvm_status fsvm_textbook_review(fsvm_textbook *shared, int stuck);

#endif
