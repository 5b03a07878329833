/* Brings the residual of every row up to date in double precision. It adds only the effect of the
 * variables that changed since the last time, so a second verdict costs little. */
#ifndef FSVM_SMO_VERDICT_H
#define FSVM_SMO_VERDICT_H

#include "smo/run.h"

typedef struct {
    double *beta; /* what the solution's residual belongs to */
    double drift; /* the rounding error that the additions may have left in it */
    fsvm_index *variables, *rows;
    double *weights, *sums;
} fsvm_verdict;

/* Failure is left in the run's arena. */
void fsvm_verdict_init(fsvm_verdict *verdict, fsvm_run *run);

/* Starts from nothing if the drift would matter at this tolerance. */
fsvm_status fsvm_verdict_update(fsvm_verdict *verdict, fsvm_run *run, fsvm_gram grams[2],
                                double tolerance);

#endif
