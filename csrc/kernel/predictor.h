/* A model made ready for prediction. Threads may share it. It borrows the model's arrays. */
#ifndef FSVM_KERNEL_PREDICTOR_H
#define FSVM_KERNEL_PREDICTOR_H

#include "kernel/hyperplanes.h"
#include "kernel/packed_vectors.h"
#include "kernel/rounding.h"

enum {
    /* With more pairs, the sparse weights and the sums of a panel would take several times the
     * model's memory. */
    FSVM_MOST_SPARSE_PAIRS = 1 << 15,
    /* From this many classes, finding the winner needs so few pairs that each is summed alone. */
    FSVM_LEAST_CLASSES_ON_DEMAND = 64,
};

/* Sums of kernel values around some vectors, laid out as in LIBSVM's model. The vectors come class
 * by class, and line l of the coefficients sets a vector's class against the l-th of the others.
 * A model without pairs has one class, and a line for each output. */
typedef struct {
    fsvm_kernel kernel;
    fsvm_matrix vectors;       /* unused if the kernel is precomputed */
    const fsvm_index *support; /* if it is, the column of the new rows that holds each vector */
    fsvm_index n_vectors, n_classes;
    const fsvm_index *class_sizes;
    const double *coefficients;
} fsvm_expansion;

typedef struct {
    const fsvm_simd *simd;
    fsvm_index n_outputs;
    const double *intercepts;
    fsvm_hyperplanes planes; /* if they have values, in place of all the rest */
    fsvm_expansion expansion;
    fsvm_points points;                 /* the vectors, sorted if they have locality */
    fsvm_points integer_points;         /* the same on their grid, if they have one that pays */
    const double *coefficients;         /* of the points, for one output */
    fsvm_index *class_starts;           /* among the vectors */
    fsvm_sparse_weights sparse_weights; /* for several outputs, unless there are very many */
    /* How much a pair's sum can depend on its order, for kernel values up to 1. It is 0 if the sums
     * have only one order, or no vote is on demand. */
    double order_rounding;
    /* These two belong to the best points. */
    fsvm_weighted_rounding label_rounding; /* no weights, if single precision cannot find labels */
    fsvm_packed_vectors packed;
} fsvm_predictor;

/* Call once the expansion is set. The predictor must not move afterwards. */
fsvm_status fsvm_predictor_prepare(fsvm_predictor *predictor, fsvm_team team, fsvm_arena *arena);

/* Frees what predictions have added to it, which does not lie in that arena. */
void fsvm_predictor_release(fsvm_predictor *predictor);

/* Returns the points that new rows use if they can. */
static inline const fsvm_points *fsvm_predictor_best_points(const fsvm_predictor *predictor)
{
    return fsvm_points_are_integer(&predictor->integer_points) ? &predictor->integer_points
                                                               : &predictor->points;
}

static inline int fsvm_predictor_has_too_many_pairs(const fsvm_predictor *predictor)
{
    return predictor->expansion.n_classes > 1 && predictor->n_outputs > FSVM_MOST_SPARSE_PAIRS;
}

/* Returns the number of vectors after which sums in single precision move into double precision.
 * More would loosen their error bound, and fewer would cost more than adding those vectors does. */
static inline fsvm_index fsvm_predictor_single_terms(const fsvm_predictor *predictor)
{
    return fsvm_round_up(2 * predictor->n_outputs, FSVM_SWEEP_ROWS);
}

#endif
