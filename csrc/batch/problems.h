/* Many kernel problems on the rows of one data set, and their solutions, as arrays.
 *
 * A batch lists rows of the data, class by class. A classifier has a problem for each pair of
 * classes, in the order (0, 1), (0, 2) ... (k - 2, k - 1), with the first class positive. Any other
 * batch has one class and one problem. So has a classifier whose targets give each row's sign. Each
 * variant, such as a fold or an output, repeats those problems with its own bounds and targets.
 * Problem number p is pair p % n_pairs of variant p / n_pairs.
 *
 * Values that belong to a row in a problem lie as in LIBSVM's model: line l sets a row's class
 * against the l-th of the other classes. */
#ifndef FSVM_BATCH_PROBLEMS_H
#define FSVM_BATCH_PROBLEMS_H

#include "base/arena.h"
#include "smo/problem.h"

typedef struct {
    fsvm_formulation formulation;
    fsvm_index size, n_classes, n_variants;
    const fsvm_index *rows;         /* no two are the same */
    const fsvm_index *class_starts; /* n_classes + 1 places in rows */
    const double *target;           /* n_variants x size, or NULL. For a sphere, K's diagonal */
    const double *bounds;           /* n_variants x size: the size of each box. 0 fixes a row */
    const double *units, *epsilons; /* of each variant */
    const double *quantiles;        /* the same, but only FSVM_QUANTILE has them */
    double nu;
    int squared;   /* whether the loss of a C-SVC or an epsilon-SVR is. The bounds are then costs */
    int normalize; /* whether the solution of a one-class model or a sphere is divided by its sum */

    /* n_variants x size, or NULL for no calibration: each row's fold or -1, and its weight. */
    const fsvm_index *folds;
    const double *fold_weights;
} fsvm_batch;

/* Problem p has the model f(x) = sum of coef K(row, x) + bias, where coef = b / scale. */
typedef struct {
    fsvm_index n_variants;
    double *coef, *products; /* n_variants x n_lines x size. products is f - bias, or NULL */
    double *bias, *scale, *epsilon;
    double *squared_norm;         /* of w, or 0 if it is only rounding error */
    double *tolerance, *rounding; /* as in fsvm_solution, and not divided by the scale */
    double *drift;                /* an estimate of the error of scale * products */
    fsvm_reports reports;

    double *sigmoids; /* A and B of each problem, if the batch has folds */
    double *held_out; /* shaped as coef: the values of f that the sigmoids were fitted to. Those of
                         other rows, and of problems without a sigmoid, are left as they were */
    uint8_t *fold_stops;     /* FSVM_CONVERGED, or a limit that cut one of those folds short */
    fsvm_history *histories; /* or NULL */
    double **weights; /* NULL, or for each problem w from malloc, where a linear solver had more
                         digits of it than the sum of coef x has */
    fsvm_profile profile;
} fsvm_batch_solutions;

/* One binary model in training. */
typedef struct {
    fsvm_dual problem;
    double total;             /* the sum of its positive variables, under a constraint with nu */
    const fsvm_index *places; /* of its variables in the batch */
    fsvm_solution solution;
    fsvm_solver solver;
    double *weights;    /* w and the bias, if a linear solver has them */
    double known_drift; /* the estimated error of the residual that came in with the start */
} fsvm_binary;

typedef struct {
    fsvm_index variant, first, second; /* the classes: the same one, outside classification */
} fsvm_pair;

static inline fsvm_index fsvm_batch_lines(const fsvm_batch *batch)
{
    return fsvm_max(batch->n_classes - 1, 1);
}

static inline fsvm_index fsvm_batch_pairs(const fsvm_batch *batch)
{
    return fsvm_max(batch->n_classes * (batch->n_classes - 1) / 2, 1);
}

static inline fsvm_index fsvm_batch_class_size(const fsvm_batch *batch, fsvm_index label)
{
    return batch->class_starts[label + 1] - batch->class_starts[label];
}

static inline fsvm_index fsvm_batch_pair_size(const fsvm_batch *batch, fsvm_pair pair)
{
    return fsvm_batch_class_size(batch, pair.first) +
           (pair.first != pair.second ? fsvm_batch_class_size(batch, pair.second) : 0);
}

fsvm_index fsvm_batch_number(const fsvm_batch *batch, fsvm_pair pair);

/* Whether the row at this place is of the positive class. Without classes, all are. */
int fsvm_batch_is_positive(const fsvm_batch *batch, fsvm_pair pair, fsvm_index place);

/* Where coef and products hold the row at this place, in the first variant. */
fsvm_index fsvm_batch_entry(const fsvm_batch *batch, fsvm_pair pair, fsvm_index place);

/* States the problem of a pair. Its solution has room, and no start yet. variance is that of the
 * rows in feature space, or 0 if it is not known. */
fsvm_status fsvm_batch_pose(const fsvm_batch *batch, fsvm_pair pair, double variance,
                            fsvm_binary *binary, fsvm_arena *arena);

/* Poses a pair's problem on some of its rows. places must last as long as the problem. */
fsvm_status fsvm_batch_pose_part(const fsvm_batch *batch, fsvm_pair pair, const fsvm_index *places,
                                 fsvm_index size, double variance, fsvm_binary *binary,
                                 fsvm_arena *arena);

/* Whether the classes of a pair both have weight. If not, its solution is a constant. */
int fsvm_binary_is_contested(const fsvm_binary *binary);
void fsvm_binary_set_constant(fsvm_binary *binary);

/* Whether it is a nu-SVC whose optimum has w = 0. */
int fsvm_binary_has_no_margin(const fsvm_binary *binary);

/* What its solution is divided by. A nu-SVC's margin turns it into its equivalent C-SVC. */
double fsvm_binary_scale(const fsvm_batch *batch, const fsvm_binary *binary);

void fsvm_batch_store(const fsvm_batch *batch, fsvm_pair pair, fsvm_binary *binary,
                      const fsvm_batch_solutions *out);

#endif
