/* Tells when small blocks will not finish a fit.
 *
 * With a huge C or a nearly singular kernel matrix, the free variables must move together, and
 * blocks that each hold a few of them undo one another's work. The remedy is a wide block with all
 * of them, solved directly. That takes cubic time, so it waits until pair updates have spent as
 * much without halving the violation. */
#ifndef FSVM_SMO_CRAWL_H
#define FSVM_SMO_CRAWL_H

#include "smo/run.h"

typedef struct {
    int widest;             /* block that memory allows */
    double violation;       /* when it last halved */
    fsvm_index since, next; /* pair updates at that time, and when to look again */
} fsvm_crawl;

fsvm_crawl fsvm_crawl_start(const fsvm_run *run);

/* Call after each round. Whether it is time for wide blocks. */
int fsvm_crawl_is_hopeless(fsvm_crawl *crawl, const fsvm_run *run, double violation);

/* The size of a block with the free variables and room for newcomers. 0 if there are too many. */
int fsvm_crawl_wide_size(const fsvm_crawl *crawl, const fsvm_variables *x);

#endif
