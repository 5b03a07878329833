/* Brings the residual of every row up to date in double precision. It adds only the effect of the
 * variables that changed since the last time, so a second verdict costs little. */
#ifndef FSVM_SMO_VERDICT_H
#define FSVM_SMO_VERDICT_H

#include "smo/run.h"

typedef struct {
    double *beta;  /* what the solution's residual belongs to */
    double drift;  /* the rounding error that the additions may have left in it */
    char *retired; /* as of fsvm_verdict_anticipate */
    fsvm_index *variables, *rows;
    double *weights, *sums;
} fsvm_verdict;

fsvm_status fsvm_verdict_init(fsvm_verdict *verdict, fsvm_run *run);

/* Starts from nothing if the drift would matter at this tolerance. */
fsvm_status fsvm_verdict_update(fsvm_verdict *verdict, fsvm_run *run, fsvm_gram grams[2],
                                double tolerance);

/* Does a part of the next update now, beside a chore that may move the variables whose position is
 * not negative. The others have retired, and must stay as they are until that update. The part is
 * the effect of the retired variables that changed on the retired ones that did not. Call at most
 * once between updates, and only if fsvm_verdict_can_anticipate. */
fsvm_status fsvm_verdict_anticipate(fsvm_verdict *verdict, fsvm_run *run,
                                    const fsvm_index *position, fsvm_chore chore);
int fsvm_verdict_can_anticipate(const fsvm_run *run);

#endif
