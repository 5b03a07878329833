/* The thresholds of the L1 solver. They decide how fast a fit gets to tol, never what tol means. */
#ifndef FSVM_LINEAR_L1_POLICY_H
#define FSVM_LINEAR_L1_POLICY_H

/* Checks without progress that make a stall: more rescue slow fits, and prolong hopeless ones. */
enum { PATIENCE = 30 };
/* The relative gap and the steps at which polishing ends: digits, against a tiny fit's time. */
static const double POLISH_TOLERANCE = 1e-13;
enum { POLISH_STEPS = 12 };

/* Continuation */

/* The first lambda is the start's dual_scale over this: more means fewer, harder stages. */
static const double FIRST_LAMBDA_RATIO = 30;
/* lambda falls by this factor at each stage: more means fewer stages, with larger working sets. */
static const double LAMBDA_RATIO = 3;
/* A stage ends when its gap is this many times the loss: higher leaves errors slow to mend. */
static const double STAGE_GAP = 100;

/* Subproblem */

/* The fraction of its first violation to stop at: lower trades Newton steps for sweeps. */
static const double SUBPROBLEM_TOLERANCE = 0.05;
/* Bounds the time of one Newton step, at the price of a worse direction. */
enum { MAX_SWEEPS = 200 };
/* The most non-zeros in a Cholesky factor: exact steps, against cubic time. */
enum { MAX_FACTOR_SIZE = 2048 };

/* Line search */

/* Armijo's constant: higher rejects more full steps, and each rejection costs a search. */
static const double SUFFICIENT_DECREASE = 0.01;
/* A search ends at this fraction of the predicted slope: lower trades Newton steps for trials. */
static const double LINE_SEARCH_TOLERANCE = 0.1;
/* Ends a line search that rounding keeps from its tolerance. */
enum { MAX_LINE_SEARCH_TRIALS = 100 };

#endif
