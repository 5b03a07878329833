/* A point of the problem of linear/l1/solve.h, and its certificate.
 *
 * The errors give beta_i = C_i loss'(e_i), which is the dual solution if w is optimal. Elsewhere it
 * is scaled down until it is feasible. The best such point so far gives the duality gap. */
#ifndef FSVM_LINEAR_L1_STATE_H
#define FSVM_LINEAR_L1_STATE_H

#include "data/rows.h"
#include "linear/loss.h"

typedef struct {
    const fsvm_rows *columns;
    const fsvm_linear_problem *problem;
    const fsvm_sum_ops *sum;
    fsvm_index n_features; /* the intercept is the last, if there is one */
    double *ones;          /* the intercept's column */
    double *column_norms;
    double *w;
    double *best_beta, best_dual; /* the best feasible dual point, and its objective */
    double *scratch;              /* a value for each row, which any function may overwrite */

    /* As of the last certificate. */
    double *error;
    double *beta, *curvature; /* C_i times the first and second derivatives of the loss */
    double *correlation;      /* X'beta, which is minus the gradient of the loss in w */
    double dual_scale;        /* at least 1: beta divided by this is feasible */
} fsvm_l1_state;

/* Starts from the solution's w and beta, and keeps w and best_beta in those arrays. */
fsvm_status fsvm_l1_state_init(fsvm_l1_state *state, const fsvm_rows *columns,
                               const fsvm_linear_problem *problem, const fsvm_simd *simd,
                               fsvm_linear_solution *solution, fsvm_arena *arena);

fsvm_status fsvm_l1_certify(fsvm_l1_state *state, fsvm_linear_certificate *certificate);

/* The two terms of the objective. The loss is that of the errors e - length * xd. */
double fsvm_l1_norm(const fsvm_l1_state *state);
double fsvm_l1_loss_along(const fsvm_l1_state *state, const double *xd, double length);

/* The sum of weights[i] * x_ij^2. */
double fsvm_l1_column_square(const fsvm_l1_state *state, fsvm_index j, const double *weights);

static inline double fsvm_l1_loss(const fsvm_l1_state *state)
{
    return fsvm_l1_loss_along(state, state->error, 0);
}

static inline fsvm_row fsvm_l1_column(const fsvm_l1_state *state, fsvm_index j)
{
    return j < state->columns->count ? fsvm_rows_get(state->columns, j)
                                     : (fsvm_row){state->ones, NULL, state->problem->size};
}

static inline double fsvm_l1_column_dot(const fsvm_l1_state *state, fsvm_index j,
                                        const double *vector)
{
    return fsvm_row_dot(state->sum, fsvm_l1_column(state, j), vector);
}

/* The factor of |w_j| in the objective. */
static inline double fsvm_l1_penalty(const fsvm_l1_state *state, fsvm_index j)
{
    return j < state->columns->count ? 1 : 1 / state->problem->intercept_scale;
}

/* The size of the least subgradient in one weight. */
static inline double fsvm_l1_violation(double penalty, double weight, double correlation)
{
    return fabs(weight == 0 ? fsvm_soft_threshold(correlation, penalty)
                            : correlation - copysign(penalty, weight));
}

#endif
