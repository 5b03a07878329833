/* Keeps a large problem to its deadline.
 *
 * An iterate of a decomposition method can be no better than chance until late, and one pass over
 * the kernel can take longer than the whole allowance. So subsamples of growing size are solved
 * first. Their times tell whether the whole problem fits, and if it does not, the solution on the
 * largest that does is the model. */
#ifndef FSVM_BATCH_SUBSAMPLE_H
#define FSVM_BATCH_SUBSAMPLE_H

#include "batch/route.h"

/* Solves the whole, or else a part of its rows. *fitted is then the one that was solved. */
fsvm_status fsvm_subsample_solve(const fsvm_router *router, const fsvm_batch *batch, fsvm_pair pair,
                                 const fsvm_smo_settings *settings, fsvm_team team,
                                 fsvm_binary *whole, fsvm_binary *fitted, fsvm_arena *arena);

/* Makes the solution of a part that of the whole. If there is no time for a pass over all rows, its
 * residual is NaN, and its violation and gap are infinite. */
fsvm_status fsvm_subsample_extend(const fsvm_router *router, const fsvm_binary *part,
                                  fsvm_team team, fsvm_binary *whole, fsvm_arena *arena);

#endif
