/* The primal and dual point of linear/crammer_singer/problem.h, which both methods work on. */
#ifndef FSVM_LINEAR_CRAMMER_SINGER_STATE_H
#define FSVM_LINEAR_CRAMMER_SINGER_STATE_H

#include "linear/crammer_singer/problem.h"
#include "linear/design.h"
#include "linear/termination.h"

typedef struct {
    const fsvm_cs_problem *problem;
    fsvm_design design;
    fsvm_termination termination;
    fsvm_index stride; /* n_features + 1 */
    double *w;         /* each class's ends in b / s, the weight of a constant feature s */
    double *u;
    double *column_norms;

    /* As of the last certificate. */
    double *gradient; /* G, row by row */
    double *dual_w;   /* the w that u gives */
    double row_gap;   /* the duality gap without its term |w - dual_w|^2 / 2 */
    fsvm_index n_support;

    fsvm_merit best;
    double *best_w, *best_u;
} fsvm_cs_state;

/* Starts from the solution's w and beta, and works in those arrays. A row of u that is not feasible
 * is set to 0. */
fsvm_status fsvm_cs_state_init(fsvm_cs_state *state, const fsvm_rows *rows,
                               const fsvm_cs_problem *problem, const fsvm_termination *termination,
                               const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena);

/* Replaces b / s in w by b. */
void fsvm_cs_state_finish(fsvm_cs_state *state);

static inline double fsvm_cs_lower_bound(const fsvm_cs_state *state, fsvm_index i, fsvm_index k)
{
    return k == state->problem->labels[i] ? -1 : 0;
}

/* Row i's decision value under one class's weights. */
static inline double fsvm_cs_dot(const fsvm_cs_state *state, fsvm_index i, const double *class_w)
{
    return fsvm_design_dot_features(&state->design, i, class_w) +
           state->problem->intercept_scale * class_w[state->stride - 1];
}

/* out[k] = f_k(x_i), for any w. */
void fsvm_cs_decide(const fsvm_cs_state *state, fsvm_index i, const double *w, double *out);

/* Adds factor times row i to one class's w. */
void fsvm_cs_add(const fsvm_cs_state *state, fsvm_index i, double factor, double *class_w);

/* Row i of G, for the state's w. */
void fsvm_cs_row_gradient(const fsvm_cs_state *state, fsvm_index i, double *gradient);

/* The Euclidean projection of a point on the feasible set of row i's dual variables. */
void fsvm_cs_project(const fsvm_cs_state *state, fsvm_index i, const double *point, double *out);

fsvm_status fsvm_cs_find_dual_w(fsvm_cs_state *state);

#endif
