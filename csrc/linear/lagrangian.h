/* The parameter of an augmented Lagrangian method with Newton steps (Li, Sun and Toh, 2018).
 *
 * An outer iteration is a proximal step in the dual, with the term mu C_i (u_i - v_i)^2 / 2 for
 * each row, where the multipliers v are the last outer iteration's u. In the primal, that replaces
 * each kink of the loss by a quadratic piece of length mu, so Newton's method applies. mu is called
 * the smoothing here, and is 1 / sigma in the paper. It falls between outer iterations. */
#ifndef FSVM_LINEAR_LAGRANGIAN_H
#define FSVM_LINEAR_LAGRANGIAN_H

#include "linear/design.h"
#include "linear/termination.h"

typedef struct {
    double smoothing, min_smoothing;
} fsvm_lagrangian;

/* Chooses the first mu from the last certificate. `diagonal` is D of linear/problem.h. A loss with
 * D > 0 has no kink, and gets mu = 0 unless the problem is badly conditioned. */
fsvm_lagrangian fsvm_lagrangian_start(const fsvm_design *design, const double *cost,
                                      const fsvm_termination *termination, double typical_error,
                                      double diagonal);

double fsvm_lagrangian_next_smoothing(const fsvm_lagrangian *lagrangian, double diagonal);

/* The inner stopping rule (Rockafellar, 1976): whether the decrease that the last Newton step
 * predicted is still large beside the proximal term. `squared_change` is the sum of C_i (u_i -
 * v_i)^2. */
int fsvm_lagrangian_needs_more_steps(const fsvm_lagrangian *lagrangian, double decrease,
                                     double squared_change, double w_squared_norm);

#endif
