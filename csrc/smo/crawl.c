#include "smo/crawl.h"

enum {
    PATIENCE = 50,         /* updates for each variable: ordinary fits take fewer in all */
    LEAST_NEWCOMERS = 256, /* in a wide block */
};

/* A wide block and its factor take the cache's memory, or a little of their own. */
static const double BYTES_PER_ENTRY = 12, LEAST_WIDEST = 1536, MOST_WIDEST = 8192;

/* Solving wide blocks of q variables costs about as much as q^3 / this many pair updates. */
static const double ENTRIES_PER_UPDATE = 2000;

fsvm_crawl fsvm_crawl_start(const fsvm_run *run)
{
    const double fitting = sqrt(run->settings->cache_bytes / BYTES_PER_ENTRY);
    const double widest = fsvm_lesser(fsvm_greater(fitting, LEAST_WIDEST), MOST_WIDEST);
    return (fsvm_crawl){.widest = (int)fsvm_min((fsvm_index)widest, run->x.size),
                        .violation = INFINITY};
}

int fsvm_crawl_wide_size(const fsvm_crawl *crawl, const fsvm_variables *x)
{
    fsvm_index n_free = 0;
    for (fsvm_index i = 0; i < x->size; i++)
        n_free += fsvm_variables_is_free(x, i);
    if (fsvm_min(n_free + LEAST_NEWCOMERS, x->size) > crawl->widest)
        return 0;
    return (int)fsvm_min(n_free + fsvm_max(n_free / 2, LEAST_NEWCOMERS), crawl->widest);
}

int fsvm_crawl_is_hopeless(fsvm_crawl *crawl, const fsvm_run *run, double violation)
{
    const fsvm_index now = run->solution->iterations;
    if (violation < crawl->violation / 2) {
        crawl->violation = violation;
        crawl->since = now;
        crawl->next = now + PATIENCE * run->x.size;
    }
    if (now < crawl->next)
        return 0;
    crawl->next = now + run->x.size;
    const double size = fsvm_crawl_wide_size(crawl, &run->x);
    return size > 0 && (double)(now - crawl->since) * ENTRIES_PER_UPDATE >= size * size * size;
}
