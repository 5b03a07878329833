/* The quadratic model behind one step of linear/l1.h: the objective as if no row changed piece.
 *
 * It is minimised by coordinate descent. Where that crawls, as on correlated or unscaled features,
 * the non-zeros are solved for directly. */
#ifndef FSVM_LINEAR_L1_MODEL_H
#define FSVM_LINEAR_L1_MODEL_H

#include "base/random.h"
#include "linear/design.h"
#include "linear/loss.h"

typedef struct {
    const fsvm_rows *columns;
    const fsvm_linear_problem *problem;
    const fsvm_simd *simd;
    const fsvm_sum_ops *sum;
    fsvm_team team;
    fsvm_random random;
    fsvm_index n_features; /* the intercept is the last, if there is one */
    double *ones, *norms;

    /* The caller sets these before each step. */
    double boost;             /* of the penalty */
    double *curvature, *beta; /* of each row. beta then moves with the trial point */
    double *pull;             /* X'beta */

    /* Only the working features may differ between the trial point and w. */
    fsvm_index *working, n_working;
    double *trial, *diagonal;
    double *scratch; /* a value for each row; the caller may use it between steps */
} fsvm_l1_model;

fsvm_status fsvm_l1_model_init(fsvm_l1_model *model, const fsvm_rows *columns,
                               const fsvm_linear_problem *problem, uint64_t seed,
                               const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena);

/* Goes from w to a trial point that is much closer to the model's minimum. */
fsvm_status fsvm_l1_model_minimise(fsvm_l1_model *model, const double *w);

static inline fsvm_row fsvm_l1_column(const fsvm_l1_model *model, fsvm_index j)
{
    return j < model->columns->count ? fsvm_rows_get(model->columns, j)
                                     : (fsvm_row){model->ones, NULL, model->problem->size};
}

static inline double fsvm_l1_column_dot(const fsvm_l1_model *model, fsvm_index j,
                                        const double *vector)
{
    return fsvm_row_dot(model->sum, fsvm_l1_column(model, j), vector);
}

/* Without the boost. */
static inline double fsvm_l1_penalty(const fsvm_l1_model *model, fsvm_index j)
{
    return j < model->columns->count ? 1 : 1 / model->problem->intercept_scale;
}

static inline double fsvm_l1_violation(double penalty, double weight, double pull)
{
    return fabs(weight == 0 ? fsvm_soften(pull, penalty) : pull - copysign(penalty, weight));
}

#endif
