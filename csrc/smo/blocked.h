/* Block SMO, for problems of any size.
 *
 * A descent is a run of rounds (round.h), steered by rough kernel values on a shrinking set of
 * rows. Only a verdict on all rows (verdict.h) can end the fit. Where such rounds crawl,
 * the fit goes over to wide blocks: see crawl.h. */
#ifndef FSVM_SMO_BLOCKED_H
#define FSVM_SMO_BLOCKED_H

#include "smo/run.h"

fsvm_status fsvm_blocked_solve(fsvm_run *run);

/* One descent and no verdict: beta is feasible, and the rest of the solution means nothing. */
fsvm_status fsvm_blocked_sketch(fsvm_run *run);

#endif
