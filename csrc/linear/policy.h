/* The thresholds of the parts that the linear solvers share. Each solver has its own beside it.
 * They decide how fast a solver gets to tol, and never what tol means. */
#ifndef FSVM_LINEAR_POLICY_H
#define FSVM_LINEAR_POLICY_H

#include "base/status.h"

/* Design matrix */

/* Rows sampled to decide on centring: more decide better, and delay every fit. */
enum { CENTRING_SAMPLE = 32 };
/* Centre if a column is this many spreads from 0: that costs a copy of X, and saves four digits. */
static const double FAR_OFFSET = 100;
/* Larger rows count as overflow: sums of their squares, times C, must fit in a double. */
static const double MAX_SQUARED_NORM = 1e250;
/* The least work of a slice, in nanoseconds: less uses more threads, and adds more partial sums. */
enum { MIN_SLICE_WORK = 1 << 15 };
/* Nanoseconds for each feature of a partial sum: more gives wide data fewer slices. */
static const double SLICE_FEATURE_COST = 0.5;

/* Termination */

/* A fall to these fractions of the best is progress: nearer 1, slow fits last longer. */
static const double MEASURE_PROGRESS = 0.9, PRIMAL_PROGRESS = 0.999;
/* A stall below this measure is reported as rounding, and no other method is tried. */
static const double ROUNDING_LEVEL = 1e-10;
/* Above this the measure says little, so points are ranked by their primal objective. */
static const double MAX_RANKED_MEASURE = 0.5;

/* Whether to polish, which is to go on from tol to the exact optimum. Here it costs little. */
static inline int fsvm_linear_is_small(fsvm_index n_rows, double values_per_row)
{
    return (double)n_rows * (values_per_row + 16) <= 1 << 15;
}

/* Coordinate descent */

/* A row is shrunk if it meets its KKT condition by this fraction of the largest violation. Few rows
 * come near the largest, so 1 shrinks late. Much less leaves violators out until the next check. */
static const double SHRINKING_FRACTION = 0.15;
/* Rows between polls of the monitor: fewer answer Ctrl-C sooner, and read the clock more often. */
enum { EPOCH_POLL_PERIOD = 1024 };
/* Rows prefetched ahead: too few leave the memory's latency, and too many are evicted again. */
enum { PREFETCH_DISTANCE = 3 };

/* Conjugate gradients */

/* The relative residual to stop at: lower means fewer Newton steps, each with more products. */
static const double CG_TOLERANCE = 0.03;
/* Bounds the time of one Newton step, at the price of a worse direction. */
enum { CG_MAX_STEPS = 500 };
/* The diagonal's weight in the preconditioner: more evens out scales, but spreads eigenvalue 1. */
static const double CG_DIAGONAL_WEIGHT = 0.01;

/* Augmented Lagrangian */

/* The factor on mu for each outer iteration: lower means fewer, each with more Newton steps. */
static const double SMOOTHING_DECAY = 0.25;
/* The least mu, relative to its first value: lower would leave u with no digits. */
static const double MIN_SMOOTHING = 1e-14;
/* The first mu assumes at least this gap: lower saves outer iterations, but slows the first. */
static const double MIN_STARTING_GAP = 1e-8;
/* The inner error, relative to the proximal term: lower trades outer iterations for steps. */
static const double INNER_TOLERANCE = 0.1;
/* Data with fewer rows for each feature get MAX_STARTING_CURVATURE, and more outer iterations. */
enum { MIN_ROWS_PER_FEATURE = 4 };
/* The limit on the mean of C_i |x_i|^2 / mu at the start: higher loses digits of u to rounding. */
static const double MAX_STARTING_CURVATURE = 1e3;

/* A rough time for a Cholesky factorisation, in nanoseconds. */
static inline double fsvm_linear_factor_cost(fsvm_index size)
{
    const double d = (double)size;
    return d * d * (0.01 * d + 5);
}

#endif
