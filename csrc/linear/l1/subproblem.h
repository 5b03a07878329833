/* The subproblem of a proximal Newton step: the penalty times lambda, plus the quadratic model of
 * the loss at w. It is a lasso problem.
 *
 * Coordinate descent minimises it over a working set: the non-zero weights, and those that violate
 * their optimality condition. That is slow on correlated or unscaled features, so whenever it has
 * spent the cost of a Cholesky factor, an active-set method solves for the non-zeros. */
#ifndef FSVM_LINEAR_L1_SUBPROBLEM_H
#define FSVM_LINEAR_L1_SUBPROBLEM_H

#include "base/random.h"
#include "linear/l1/state.h"

typedef struct {
    fsvm_l1_state *state;
    const fsvm_simd *simd;
    fsvm_team team;
    fsvm_random random;
    double lambda;
    fsvm_index *working, n_working;
    double *trial;    /* the solution so far, which equals w outside the working set */
    double *diagonal; /* of the Hessian */
} fsvm_l1_subproblem;

/* Failure is left in the arena. */
fsvm_l1_subproblem fsvm_l1_subproblem_of(fsvm_l1_state *state, uint64_t seed, const fsvm_simd *simd,
                                         fsvm_team team, fsvm_arena *arena);

/* Sets trial to an approximate minimiser, from the state's last certificate. The state's beta
 * follows the model to that point. */
fsvm_status fsvm_l1_subproblem_solve(fsvm_l1_subproblem *sub);

static inline double fsvm_l1_subproblem_penalty(const fsvm_l1_subproblem *sub, fsvm_index j)
{
    return sub->lambda * fsvm_l1_penalty(sub->state, j);
}

#endif
