/* Tells when small blocks will not finish a fit, and how wide a block should be instead.
 *
 * With a huge C or a nearly singular kernel matrix, the free variables must move together, and
 * blocks that each hold a few of them undo one another's work. The remedy is a wide block with all
 * of them, solved directly. That takes cubic time, so it waits until pair updates have spent as
 * much without halving the violation.
 *
 * A crawl leaves far more variables free than the optimum has. So after a long one, a block with
 * only some of them is tried too: any that exceed the matrix's rank then go to their bounds. */
#ifndef FSVM_SMO_CRAWL_H
#define FSVM_SMO_CRAWL_H

#include "smo/run.h"

typedef struct {
    int widest;             /* block that memory allows */
    double violation;       /* when it last halved */
    fsvm_index since, next; /* pair updates at that time, and when to look again */
    fsvm_index tried;       /* updates since then, at the last trial of a partial block */

    /* Of the run of wide rounds in hand. */
    int allowance, rounds;
    fsvm_index n_free;
} fsvm_crawl;

fsvm_crawl fsvm_crawl_start(const fsvm_run *run);

/* Call after each round with a small block. Whether to go over to wide ones. If the fit has
 * stalled, that is so at any price, unless the widest have been tried in vain. */
int fsvm_crawl_is_hopeless(fsvm_crawl *crawl, const fsvm_run *run, double violation, int stalled);

/* The size of the next wide block, or 0 to go back to small ones. */
int fsvm_crawl_next_size(fsvm_crawl *crawl, const fsvm_variables *x);

#endif
