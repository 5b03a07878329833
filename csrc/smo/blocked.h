/* Block SMO, for problems of any size.
 *
 * A round chooses a block of variables, optimises it alone, and then adds the effect of those that
 * moved to the residuals of the active rows: that is where the time goes, in tiles and on all
 * threads. A descent is a run of rounds, steered by rough kernel values on a shrinking set of rows.
 * Only a verdict, in double precision on all rows, can end the fit. Where such rounds crawl,
 * the fit goes over to wide blocks: see crawl.h. */
#ifndef FSVM_SMO_BLOCKED_H
#define FSVM_SMO_BLOCKED_H

#include "smo/run.h"

fsvm_status fsvm_blocked_solve(fsvm_run *run);

/* One descent and no verdict: beta is feasible, and the rest of the solution means nothing. */
fsvm_status fsvm_blocked_sketch(fsvm_run *run);

#endif
