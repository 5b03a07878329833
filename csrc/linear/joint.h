/* Crammer and Singer's joint multiclass SVM (2001):
 *
 *     minimise  sum of |w_k|^2 / 2  +  sum of C_i max over k of ([k != y_i] + f_k(x_i) - f_y(x_i)),
 *
 * with each intercept penalised as in linear/problem.h. The dual gives every row a blame for each
 * class. They add up to 0, and none is negative but that of its own class, which is at least -1.
 * Then w_k is minus the sum of C_i blame_ik x_i.
 *
 * It is solved by coordinate descent on whole rows (Keerthi et al., 2008). Where that crawls,
 * Newton's method in an augmented Lagrangian takes over, as in linear/newton.c.
 */
#ifndef FSVM_LINEAR_JOINT_H
#define FSVM_LINEAR_JOINT_H

#include "linear/design.h"
#include "linear/referee.h"

typedef struct {
    fsvm_index n_classes;
    const fsvm_index *labels;
    const double *cost;
    double intercept_scale; /* finite */
} fsvm_joint_problem;

/* The solution's w has a line of n_columns + 1 for each class. Its beta holds the blames, a line of
 * n_classes for each row. */
fsvm_status fsvm_joint_solve(const fsvm_matrix *data, const fsvm_joint_problem *problem,
                             fsvm_linear_solution *solution, const fsvm_linear_settings *settings,
                             const fsvm_simd *simd, fsvm_team team);

/* What the two methods share. Here w ends in b / s, the weight of a constant feature s. */
typedef struct {
    const fsvm_joint_problem *problem;
    fsvm_design design;
    fsvm_referee referee;
    fsvm_index length; /* of one class's w */
    double *w, *blame;
    /* As of the last verdict. */
    double *scores;  /* [k != y] + f_k, a line for each row */
    double *implied; /* the w of the blames */
    double row_gap;
    double *column_norms;
    fsvm_best best;
    double *best_w, *best_blame;
} fsvm_joint;

/* Row i's decision value under one class's w. */
static inline double fsvm_joint_dot(const fsvm_joint *joint, fsvm_index i, const double *class_w)
{
    return fsvm_row_dot(joint->design.sum, fsvm_rows_get(joint->design.rows, i), class_w) +
           joint->problem->intercept_scale * class_w[joint->length - 1];
}

/* out[k] = f_k(x_i), for any w. */
void fsvm_joint_decide(const fsvm_joint *joint, fsvm_index i, const double *w, double *out);

/* Adds factor times row i to one class's w. */
void fsvm_joint_add(const fsvm_joint *joint, fsvm_index i, double factor, double *class_w);

static inline double fsvm_joint_least_blame(const fsvm_joint *joint, fsvm_index i, fsvm_index k)
{
    return k == joint->problem->labels[i] ? -1 : 0;
}

/* The blames that row i may have which are nearest to `point`. */
void fsvm_joint_project(const fsvm_joint *joint, fsvm_index i, const double *point, double *out);

fsvm_status fsvm_joint_find_implied(fsvm_joint *joint);
fsvm_status fsvm_joint_judge(fsvm_joint *joint, int patience);

fsvm_status fsvm_joint_newton(fsvm_joint *joint, fsvm_arena *arena);

#endif
