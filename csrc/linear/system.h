/* The linear system behind a Newton or an interior-point step.
 *
 * Each beta_i is taken to fall by its row's curvature times the rise of its decision value. The
 * step is the one after which w = X'beta, and the intercept's condition holds. The intercept is
 * eliminated first, which centres the rows on their weighted mean. What is left is
 *
 *     (I + scatter + stiffness * mean mean') step = right-hand side,
 *
 * solved by a factor for the first two terms, over the features or the rows, or by conjugate
 * gradients. */
#ifndef FSVM_LINEAR_SYSTEM_H
#define FSVM_LINEAR_SYSTEM_H

#include "data/cholesky.h"
#include "data/moments.h"
#include "linear/conjugate_gradients.h"
#include "linear/row_factor.h"
#include "linear/state.h"

typedef enum { FSVM_FACTOR_FEATURES, FSVM_FACTOR_ROWS, FSVM_CONJUGATE_GRADIENTS } fsvm_system_kind;

typedef struct {
    fsvm_state *state;
    fsvm_system_kind kind;
    double scale;
    /* The rows with any curvature, or those whose curvature changed. */
    fsvm_index *listed, count;
    double *listed_weights;
    double total_weight;       /* times the scale */
    double *local_mean, *mean; /* less the centre, and with it */

    fsvm_moments moments;
    fsvm_cholesky cholesky;
    double *held_weights, *peak_diagonal, *solved_mean;

    fsvm_row_factor row_factor;

    fsvm_cg cg;
} fsvm_system;

typedef struct {
    double *w;   /* ends in the step of the centred intercept */
    double bias; /* the step of a penalised b */
    int exact;
} fsvm_step_of_model;

/* Failure is left in the arena. */
void fsvm_system_init(fsvm_system *system, fsvm_state *state, fsvm_system_kind kind,
                      fsvm_arena *arena);

/* Row i has the curvature scale * weights[i]. A factor is updated with the weights that changed. */
fsvm_status fsvm_system_update(fsvm_system *system, const double *weights, double scale);

/* From the state's model, for the beta that has this combination of the rows. */
fsvm_status fsvm_system_solve(fsvm_system *system, const double *combination,
                              fsvm_step_of_model *step);

/* Moves the state's model. */
void fsvm_system_advance(const fsvm_system *system, const fsvm_step_of_model *step, double length);

/* A rough time to factor, in nanoseconds. */
double fsvm_system_factor_cost(fsvm_index depth);

#endif
