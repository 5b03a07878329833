/* A start for the kernel solver, from a low-rank factor K = LL'.
 *
 * Pair updates crawl where K is nearly singular and C is large, as in a regression without noise.
 * With the rows of L as features that problem is linear, and Newton's method takes a few steps
 * whatever its conditioning. The kernel solver then checks the result on K itself. */
#ifndef FSVM_BATCH_FACTORED_START_H
#define FSVM_BATCH_FACTORED_START_H

#include "batch/problems.h"
#include "kernel/points.h"

/* Replaces the variables of a problem that primal.h can solve. They need not be quite feasible
 * afterwards. It leaves them alone if the rank exceeds most_rank, or the linear solvers fail. */
fsvm_status fsvm_factored_start(const fsvm_points *points, const fsvm_smo_settings *settings,
                                fsvm_index most_rank, fsvm_team team, fsvm_binary *binary);

#endif
