/* The normal equations of a Newton or an interior-point step.
 *
 * Both linearise beta_i in its decision value f_i, with the derivative -h_i, where h_i >= 0 is the
 * row's curvature. The step d is the one after which w = X'beta and b = s^2 sum(beta), or
 * sum(beta) = 0 for a free intercept. Eliminating the intercept leaves
 *
 *     (I + S + kappa m m') d = right-hand side,
 *
 *     m      the mean of the rows, weighted by h
 *     S      their scatter matrix, the sum of h_i (x_i - m)(x_i - m)'
 *     kappa  H / (1 + H s^2), where H is the sum of h.
 *
 * It is solved by a Cholesky factor for I + S, over the features or over the rows, with a rank-one
 * correction for the last term; or else by conjugate gradients. */
#ifndef FSVM_LINEAR_L2_SYSTEM_H
#define FSVM_LINEAR_L2_SYSTEM_H

#include "data/cholesky.h"
#include "data/weighted_gram.h"
#include "linear/conjugate_gradients.h"
#include "linear/l2/state.h"
#include "linear/l2/woodbury.h"

typedef enum {
    FSVM_FACTOR_FEATURES,
    FSVM_FACTOR_ROWS,
    FSVM_CONJUGATE_GRADIENTS
} fsvm_l2_system_kind;

typedef struct {
    fsvm_l2_state *state;
    fsvm_l2_system_kind kind;
    double scale;
    /* The rows with any curvature, or those whose curvature changed. */
    fsvm_index *listed, count;
    double *listed_weights;
    double total_weight;         /* H */
    double *centred_mean, *mean; /* m - c and m */
    double *solved_mean;         /* (I + S)^-1 m, if there is a factor */

    /* For FSVM_FACTOR_FEATURES. */
    fsvm_weighted_gram weighted_gram;
    fsvm_cholesky cholesky;
    double *gram_weights;  /* the weights that weighted_gram holds */
    double *peak_diagonal; /* its largest diagonal since it was last rebuilt */

    fsvm_woodbury woodbury; /* for FSVM_FACTOR_ROWS */
    fsvm_cg cg;             /* for FSVM_CONJUGATE_GRADIENTS */
} fsvm_l2_system;

typedef struct {
    double *w;   /* ends in the step of the centred intercept */
    double bias; /* the step of a penalised b */
    int exact;   /* whether it minimises the quadratic model, to rounding */
} fsvm_l2_step;

/* Failure is left in the arena. */
void fsvm_l2_system_init(fsvm_l2_system *system, fsvm_l2_state *state, fsvm_l2_system_kind kind,
                         fsvm_arena *arena);

/* Sets h_i = scale * weights[i]. A weighted Gram matrix is updated by the rows that changed. */
fsvm_status fsvm_l2_system_update(fsvm_l2_system *system, const double *weights, double scale);

/* The step from the state's w, for the beta whose X'beta and sum are given. */
fsvm_status fsvm_l2_system_solve(fsvm_l2_system *system, const double *xt_beta, fsvm_l2_step *step);

/* Adds length times the step to the state's w and b. */
void fsvm_l2_system_advance(const fsvm_l2_system *system, const fsvm_l2_step *step, double length);

#endif
