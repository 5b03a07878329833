/* The linear system behind a Newton step of linear/joint.h.
 *
 * Only the split rows, which blame several classes, have any curvature. The Hessian has a block for
 * each pair of classes, from the rows that blame both. It is factored if it is small, and is
 * otherwise left to conjugate gradients. */
#ifndef FSVM_LINEAR_JOINT_SYSTEM_H
#define FSVM_LINEAR_JOINT_SYSTEM_H

#include "data/cholesky.h"
#include "data/moments.h"
#include "linear/conjugate_gradients.h"
#include "linear/joint.h"

typedef struct {
    const fsvm_joint *joint;
    fsvm_index n_classes, size;
    double width;
    fsvm_index *split, n_split;
    double *blamed; /* how many classes each split row blames */
    double *weights;

    fsvm_moments moments;
    fsvm_cholesky cholesky;
    fsvm_index *listed;

    fsvm_cg cg;
    double *pulls; /* a line of classes for each split row */
} fsvm_joint_system;

/* Failure is left in the arena. */
void fsvm_joint_system_init(fsvm_joint_system *system, const fsvm_joint *joint, fsvm_arena *arena);

/* Replaces the right-hand side by the step, for the present blames at this width. */
fsvm_status fsvm_joint_system_solve(fsvm_joint_system *system, double width, double *vector);

#endif
