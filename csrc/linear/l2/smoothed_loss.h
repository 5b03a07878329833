/* The loss in one outer iteration of linear/lagrangian.h, by its derivative
 *
 *     u_i = clip(soft_threshold(z_i, epsilon) / (D + mu)),    z_i = e_i + mu v_i,
 *
 * where clip is to the bounds on u_i. With mu = 0 this is the squared loss itself.
 *
 * A small mu magnifies the rounding of z_i, and the certificate needs u_i to more digits than a dot
 * product with w has. So z_i is updated along with w and not recomputed, and it is stored relative
 * to the nearer edge of the tube [-epsilon, epsilon]. */
#ifndef FSVM_LINEAR_L2_SMOOTHED_LOSS_H
#define FSVM_LINEAR_L2_SMOOTHED_LOSS_H

#include "linear/loss.h"

typedef struct {
    double *z;
    double *tube_start; /* the tube's lower edge, from the same origin as z; NULL if epsilon is 0 */
    double sigma;       /* 1 / (D + mu) */
} fsvm_smoothed_loss;

typedef struct {
    double u;
    int piece; /* numbered in the order of z: odd if quadratic, and even if linear */
} fsvm_smoothed_point;

static inline fsvm_smoothed_point fsvm_smoothed_at(const fsvm_smoothed_loss *loss,
                                                   const fsvm_linear_problem *problem, fsvm_index i,
                                                   double z)
{
    const fsvm_range range = fsvm_loss_range(problem, i);
    double beyond = z;
    int piece = 0;
    if (problem->epsilon > 0) {
        const fsvm_range tube = {loss->tube_start[i], loss->tube_start[i] + 2 * problem->epsilon};
        beyond -= fsvm_clip(z, tube);
        piece = (beyond > 0) - (beyond < 0) - 1;
    }
    const double u = loss->sigma * beyond;
    piece += (u > range.low) + (u >= range.high);
    return (fsvm_smoothed_point){fsvm_clip(u, range), piece};
}

#endif
