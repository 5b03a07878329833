/* The thresholds of the L2 solvers. They decide how fast a fit gets to tol, not what tol means. */
#ifndef FSVM_LINEAR_L2_POLICY_H
#define FSVM_LINEAR_L2_POLICY_H

/* Choice of method */

/* The iterations expected of each method: a higher figure makes that method a rarer choice. */
enum {
    FEWEST_PASSES = 5,
    TYPICAL_PASSES = 40,
    TYPICAL_SQUARED_STEPS = 7,
    TYPICAL_HINGE_STEPS = 40
};
/* Passes before Newton's method takes over: more help slow text, and delay unscaled data. */
enum { MAX_CD_PASSES = 500 };
/* Steps before the interior point takes over, which is surer but starts from nothing. */
enum { MAX_NEWTON_STEPS = 300 };
/* The most features or rows in a Cholesky factor: exact steps, against cubic time. */
enum { MAX_FACTOR_SIZE = 2048 };
/* Up to this, features are factored even if the rows are fewer: slower, but more accurate. */
enum { CHEAP_FACTOR_SIZE = 400 };
/* Columns this far below the largest lose half their digits in XX': higher uses XX' less. */
static const double SMALL_COLUMN = 1e-4;
/* Memory for the factors of problems that run side by side: more lets larger ones do so. */
enum { PARALLEL_FACTOR_BYTES = 64 << 20 };
/* Nanoseconds for a pass, below which its slices gain less than whole problems side by side do. */
static const double SHORT_PASS = 250e3;
/* Newton's method starts from 0 if its start is this many times worse: lower drops good starts. */
static const double BAD_START = 2;
/* The KKT violation and the steps at which polishing ends: digits, against a tiny fit's time. */
static const double POLISH_TOLERANCE = 1e-13;
enum { POLISH_STEPS = 100 };
/* Nanoseconds for a Newton step, above which polishing would cost more than the fit. */
static const double CHEAP_STEP = 100e3;

/* Termination */

/* Rounding is allowed for if it can change the gap by this fraction: lower costs a pass sooner. */
static const double ALLOWANCE_EFFECT = 0.1;
/* Checks without progress that make a stall: more rescue slow fits, and prolong hopeless ones. */
enum { CD_PATIENCE = 50, NEWTON_PATIENCE = 12, INTERIOR_POINT_PATIENCE = 25 };

/* Dual coordinate descent */

/* rho, over the mean squared norm: more holds sum(beta) nearer 0, and shortens every step. */
static const double AUGMENTATION = 0.1;
/* Over-relaxation grows by this for each pass, up to a limit: more helps coupled rows, and delays
 * nearly orthogonal ones. */
static const double RELAXATION_RATE = 0.1, MOST_RELAXATION = 1.5;
/* Epochs between extrapolations, each of which costs a third of one, and passes before the first,
 * within which nearly orthogonal rows converge. */
enum { EXTRAPOLATION_PERIOD = 2, PASSES_BEFORE_EXTRAPOLATION = 10 };
/* After these first passes, rows that gain this many times the mean are repeated, for up to 1 /
 * this of an epoch: more helps rows that are nearly equal, and delays the others. */
enum { PASSES_BEFORE_REPEATS = 2, REPEATED_GAIN = 4, REPEATED_PART = 2 };
/* Check once the active rows' gap has fallen by this: higher unshrinks sooner, at a pass each. */
static const double CHECK_REDUCTION = 1e-3;
/* Passes before a check is forced, at first: fewer notice a stall sooner, at a pass each. */
enum { FIRST_CHECK_PASSES = 16 };

/* Newton's method */

/* Inner steps end below this fraction of the gap: lower trades outer iterations for steps. */
static const double INNER_DECREASE = 0.01;
/* The line search ends at this fraction of the first slope: lower trades steps for trials. */
static const double LINE_SEARCH_TOLERANCE = 1e-3;
/* Ends a line search that rounding keeps from its tolerance. */
enum { MAX_LINE_SEARCH_TRIALS = 100 };
/* Rebuild the Gram matrix when it is this far below its peak: lower trades time for digits. */
static const double MAX_CANCELLATION = 1e4;

/* Interior point */

/* The fraction of the way to the boundary that a step goes: higher is faster, but less central. */
static const double STEP_FRACTION = 0.995;

#endif
