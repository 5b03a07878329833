/* The thresholds of the Crammer-Singer solver. They decide how fast a fit gets to tol, never what
 * tol means. */
#ifndef FSVM_LINEAR_CRAMMER_SINGER_POLICY_H
#define FSVM_LINEAR_CRAMMER_SINGER_POLICY_H

/* Passes before Newton's method takes over: more help slow text, and delay unscaled data. */
enum { MIN_CD_PASSES = 10, MAX_CD_PASSES = 300 };
/* The steps that Newton's method is expected to take: more give coordinate descent longer. */
enum { TYPICAL_NEWTON_STEPS = 60 };
/* The relative gap that small problems are solved to: digits, against a tiny fit's time. */
static const double POLISH_TOLERANCE = 1e-11;
/* Checks without progress that make a stall: more rescue slow fits, and prolong hopeless ones. */
enum { CD_PATIENCE = 50, NEWTON_PATIENCE = 15 };
/* Passes before a check is forced, at first: fewer unshrink sooner, at a pass each. */
enum { FIRST_CHECK_PASSES = 10 };

/* Newton's method */

/* The most weights, of all classes, in a Cholesky factor: exact steps, against cubic time. */
enum { MAX_FACTOR_SIZE = 4096 };
/* Inner steps before a check is forced: fewer notice a stall sooner, but cut inner solves short. */
enum { MAX_INNER_STEPS = 100 };
/* The line search ends at this fraction of the first slope: lower costs a pass for each trial. */
static const double LINE_SEARCH_TOLERANCE = 0.1;
/* Ends a line search that rounding keeps from its tolerance. */
enum { MAX_LINE_SEARCH_TRIALS = 60 };

#endif
