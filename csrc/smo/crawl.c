#include "smo/crawl.h"

enum {
    PATIENCE = 50,          /* updates for each variable: ordinary fits take fewer in all */
    PARTIAL_PATIENCE = 500, /* the same, before a block that may be of no use */
    LEAST_NEWCOMERS = 256,  /* in a wide block */
    DOUBLING_PERIOD = 8,    /* wide rounds, after which that many were evidently too few */
};

/* A wide block and its factor take the cache's memory, or a little of their own. */
static const double BYTES_PER_ENTRY = 12, LEAST_WIDEST = 1536, MOST_WIDEST = 8192;

/* Solving wide blocks of q variables costs about as much as q^3 / this many pair updates. */
static const double CUBE_PER_UPDATE = 2000;

fsvm_crawl fsvm_crawl_start(const fsvm_run *run)
{
    const double fitting = sqrt(run->settings->cache_bytes / BYTES_PER_ENTRY);
    const double widest = fsvm_lesser(fsvm_greater(fitting, LEAST_WIDEST), MOST_WIDEST);
    return (fsvm_crawl){.widest = (int)fsvm_min((fsvm_index)widest, run->x.size),
                        .violation = INFINITY};
}

static int has_room(int size, fsvm_index n_free, const fsvm_variables *x)
{
    return fsvm_min(n_free + LEAST_NEWCOMERS, x->size) <= size;
}

static int whole_size(const fsvm_crawl *crawl, fsvm_index n_free, int rounds)
{
    const int least = LEAST_NEWCOMERS << fsvm_min(rounds / DOUBLING_PERIOD, 8);
    return (int)fsvm_min(n_free + fsvm_max(n_free / 2, least), crawl->widest);
}

static int allow(fsvm_crawl *crawl, double size)
{
    crawl->allowance = (int)fsvm_lesser(size, crawl->widest);
    crawl->rounds = 0;
    return 1;
}

int fsvm_crawl_is_hopeless(fsvm_crawl *crawl, const fsvm_run *run, double violation, int stalled)
{
    const fsvm_index now = run->solution->iterations, n = run->x.size;
    if (violation < crawl->violation / 2) {
        crawl->violation = violation;
        crawl->since = now;
        crawl->next = now + PATIENCE * n;
        crawl->tried = 0;
    }
    if (stalled)
        return crawl->allowance < crawl->widest && allow(crawl, crawl->widest);
    if (now < crawl->next)
        return 0;
    crawl->next = now + n;

    const fsvm_index spent = now - crawl->since, n_free = fsvm_variables_count_free(&run->x);
    const double affordable = cbrt((double)spent * CUBE_PER_UPDATE);
    if (has_room(crawl->widest, n_free, &run->x) && whole_size(crawl, n_free, 0) <= affordable) {
        crawl->violation = INFINITY; /* if small blocks come back, they get their full share */
        return allow(crawl, crawl->widest);
    }
    if (spent < fsvm_max(PARTIAL_PATIENCE * n, 2 * crawl->tried))
        return 0;
    crawl->tried = spent;
    return allow(crawl, affordable);
}

int fsvm_crawl_next_size(fsvm_crawl *crawl, const fsvm_variables *x)
{
    const fsvm_index before = crawl->n_free, n_free = crawl->n_free = fsvm_variables_count_free(x);
    const int rounds = crawl->rounds++;
    if (!has_room(crawl->allowance, n_free, x))
        return rounds == 0 || before - n_free >= crawl->allowance / 16 ? crawl->allowance : 0;
    crawl->allowance = crawl->widest;
    return whole_size(crawl, n_free, rounds);
}
