/* Gradient reconstruction (Chang and Lin, 2011, section 5.3). Shrinking and single precision leave
 * the residual incomplete and inexact, so before each termination check it is brought up to date
 * for all rows, in double precision:
 *
 *     r(b) = r(b0) - K (b - b0),
 *
 * where b0 is the point of the last reconstruction. That needs kernel values only for the variables
 * that have changed since. Rows that cannot affect the certificate may be screened instead
 * (screening.h).
 *
 * The residual r = t - Kb is minus the gradient of the smooth part of the dual objective. */
#ifndef FSVM_SMO_GRADIENT_H
#define FSVM_SMO_GRADIENT_H

#include "kernel/rounding.h"
#include "smo/state.h"

typedef struct {
    fsvm_smo_state *state;
    fsvm_gram *grams; /* by precision */
    double *beta;     /* b0, the point that the solution's residual belongs to */
    double drift;     /* an estimate of the rounding error that updates have left in the residual */
    int is_at_zero;   /* whether b0 is 0 */

    /* A frozen variable was shrunk when a reconstruction began. It must not move until that ends,
     * because some of the sums have used its value. Between reconstructions none is frozen. */
    char *frozen;

    /* A screened variable is 0, and its residual is known only in single precision. It stays out of
     * the phases for as long as the error bound shows that it violates nothing. */
    char *screened;
    int screens; /* whether frozen variables that have not changed become screened */
    fsvm_rounding rounding;

    /* Scratch for one product with K. Each entry of the list has a variable, its row, its weight as
     * a column of the product, and the sum that it receives as a row. */
    fsvm_index *variables, *rows;
    double *weights, *sums;
} fsvm_gradient;

fsvm_status fsvm_gradient_init(fsvm_gradient *gradient, fsvm_smo_state *state, fsvm_gram grams[2]);

/* Brings the solution's residual up to date. It starts again from b0 = 0 if the drift would matter
 * at this tolerance. */
fsvm_status fsvm_gradient_reconstruct(fsvm_gradient *gradient, double tolerance);

/* Before the first reconstruction: a start that is far from optimal needs no exact residual. Sets
 * *residual to one in single precision, which lies in the state's arena, or to NULL if that would
 * not pay. */
fsvm_status fsvm_gradient_estimate(fsvm_gradient *gradient, const double **residual);

/* Call once, near the end of the first phase. Freezes the shrunk variables, whose position is
 * negative, and decides from an estimate of the bias whether to screen them.
 *
 * The overlapped task, if any, may move the unshrunk variables. Meanwhile this does the part of the
 * next reconstruction that does not depend on them: the effect of the frozen variables that have
 * changed on those that have not. */
fsvm_status fsvm_gradient_begin_reconstruction(fsvm_gradient *gradient, const fsvm_index *position,
                                               double bias, fsvm_overlapped_task overlapped);

#endif
