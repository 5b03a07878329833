/* Gradient reconstruction (Chang and Lin, 2011, section 5.3). Shrinking and single precision leave
 * the residual incomplete and inexact, so before each termination check it is brought up to date
 * for all rows, in double precision:
 *
 *     r(b) = r(b0) - K (b - b0),
 *
 * where b0 is the point of the last reconstruction. That needs kernel values only for the variables
 * that have changed since. Rows that cannot affect the certificate may be screened instead
 * (screening.h). */
#ifndef FSVM_SMO_GRADIENT_H
#define FSVM_SMO_GRADIENT_H

#include "kernel/rounding.h"
#include "smo/run.h"

typedef struct {
    fsvm_run *run;
    fsvm_gram *grams; /* by precision */
    double *beta;     /* b0, the point that the solution's residual belongs to */
    double drift;     /* the rounding error that the updates have accumulated in it */
    int is_at_zero;   /* whether b0 is 0 */

    /* The variables that must not move before the next reconstruction. With screening, those at 0
     * stay shrunk for as long as their error bounds show that they violate nothing. */
    char *shrunk;
    int screens;
    fsvm_rounding rounding;

    fsvm_index *variables, *rows;
    double *weights, *sums;
} fsvm_gradient;

fsvm_status fsvm_gradient_init(fsvm_gradient *gradient, fsvm_run *run, fsvm_gram grams[2]);

/* Starts again from b0 = 0 if the drift would matter at this tolerance. */
fsvm_status fsvm_gradient_reconstruct(fsvm_gradient *gradient, double tolerance);

/* Before the first reconstruction: a start that is far from optimal needs no exact residual. Sets
 * *residual to one in single precision, which lasts until the next call, or to NULL if that would
 * not pay. */
fsvm_status fsvm_gradient_estimate(fsvm_gradient *gradient, const double **residual);

/* Call once, near the end of the first phase. Marks the variables whose position is negative as
 * shrunk, and decides from an estimate of the bias whether to screen them.
 *
 * The overlapped task, if any, may move the unshrunk variables. Meanwhile this does the part of the
 * next reconstruction that does not depend on them: the effect of the shrunk variables that have
 * changed on those that have not. */
fsvm_status fsvm_gradient_begin_reconstruction(fsvm_gradient *gradient, const fsvm_index *position,
                                               double bias, fsvm_overlapped_task overlapped);

#endif
