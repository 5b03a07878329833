/* The one problem that every kernel SVM reduces to, with a signed variable for each row:
 *
 *     minimise  b'Kb / 2 - t'b + epsilon |b|_1   over   lower <= b <= upper,
 *
 * keeping sum(b) as it is at the start. lower <= 0 <= upper, and a row with both at 0 is fixed.
 *
 * The residual is r = t - Kb. A variable's rise score is how fast the objective falls as it goes
 * up, r -+ epsilon; its fall score is how fast the objective grows as it goes down. Moving one
 * variable up and another down pays whenever the first's rise score exceeds the second's fall
 * score. The largest such excess is the KKT violation (Keerthi et al., 2001), and the solvers stop
 * on it. */
#ifndef FSVM_SMO_PROBLEM_H
#define FSVM_SMO_PROBLEM_H

#include "base/history.h"
#include "base/status.h"

/* The nu formulations add a constraint on |b|_1, and have epsilon = 0. They allow only some pairs,
 * in two groups: a pair is a variable that may rise in a group and one that may fall in the same.
 */
typedef enum {
    FSVM_ANY_PAIR,
    FSVM_NORM_FIXED,   /* nu-SVC: |b|_1 stays as it is at the start */
    FSVM_NORM_BOUNDED, /* nu-SVR: |b|_1 <= budget */
} fsvm_coupling;

typedef struct {
    fsvm_index size;
    const fsvm_index *rows; /* the point of each variable; no two are the same */
    const double *target, *lower, *upper;
    double epsilon, budget;
    fsvm_coupling coupling;
    /* The size of the problem's scores, if that is known and below 1: tol is relative to it. At 0,
     * the solution sets it: by its margin under FSVM_NORM_FIXED, else by its bias. */
    double unit;
    fsvm_index merged_away; /* rows that merging has left without a variable of their own */
    int bias_at_top; /* take the bias at which no variable wants to rise, not the middle one */
} fsvm_dual;

/* What the optimality conditions say of a point, and the terms of its objectives. */
typedef struct {
    double bias;
    double epsilon; /* as given, or the multiplier of |b|_1: minus the margin, for nu-SVC */
    double violation;
    double quadratic, linear, norm, sum; /* b'Kb, t'b, |b|_1 and sum(b) */
    double gap;       /* primal less dual objective, leaving out the losses of unbounded rows */
    double shortfall; /* the largest of those losses */
    double box_violation;
} fsvm_certificate;

/* Where the time of a blocked solve goes. */
typedef enum {
    FSVM_STARTING,
    FSVM_SELECTING,
    FSVM_FILLING_BLOCKS,
    FSVM_SOLVING_BLOCKS,
    FSVM_UPDATING_ROWS,
    FSVM_JUDGING,
    FSVM_N_PHASES,
} fsvm_phase;

typedef struct {
    double *beta;     /* comes in as a feasible start */
    double *residual; /* goes out for all rows: see fsvm_verdicts */
    /* If not NULL, any point whose exact residual comes in: only what differs is then computed. */
    const double *known_beta;
    fsvm_history history;
    fsvm_status status;
    fsvm_stop stop;
    fsvm_index iterations;                   /* pair updates */
    fsvm_index rounds, verdicts, entries[2]; /* kernel values computed, by precision */
    double magnitude;                        /* the largest kernel value seen */
    double seconds[FSVM_N_PHASES];
    fsvm_certificate certificate;
} fsvm_solution;

/* The middle two are those of smo/textbook.h, and solve only C-SVC. The last takes no step and
 * reads no point: it certifies the start by the residual that comes in. */
typedef enum { FSVM_BLOCK_SMO, FSVM_PLATT, FSVM_ASCENT, FSVM_JUDGE } fsvm_smo_method;

/* Which residuals go out in double precision. */
typedef enum {
    FSVM_EXACT_VERDICTS,    /* all */
    FSVM_SCREENED_VERDICTS, /* all that enter the certificate: see smo/screen.h */
    FSVM_ROUGH_VERDICTS,    /* none, where tol is far above single precision: for scratch fits */
} fsvm_verdicts;

typedef struct {
    double tol;
    fsvm_index max_iter; /* negative for no limit */
    double cache_bytes;
    int shrinking;
    fsvm_verdicts verdicts;
    fsvm_smo_method method;
} fsvm_smo_settings;

#endif
