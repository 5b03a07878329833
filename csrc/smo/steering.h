/* The kernel values that steer a descent: each block's matrix, and the effect of its moves on the
 * active rows. They may be rough, that is in single precision or from the cache, because a verdict
 * in double precision follows. */
#ifndef FSVM_SMO_STEERING_H
#define FSVM_SMO_STEERING_H

#include "kernel/cache.h"
#include "smo/active.h"
#include "smo/run.h"

typedef struct {
    fsvm_run *run;
    fsvm_active *active;
    fsvm_gram grams[2]; /* by precision */
    int rough;
    int has_cache;
    fsvm_cache cache;
    fsvm_arena cache_arena;
    unsigned char *visits; /* how often each variable has moved, up to a few */
    /* Scratch for one block. */
    fsvm_index *rows;
    double *weights;
    float **cached;
} fsvm_steering;

/* For blocks of up to capacity. Call fsvm_steering_end_rough in the end, also after a failure. */
fsvm_status fsvm_steering_init(fsvm_steering *steering, fsvm_run *run, fsvm_active *active,
                               int capacity);

/* Steers by exact values from now on, and gives back the cache's memory. */
void fsvm_steering_end_rough(fsvm_steering *steering);

/* At most as many as the run has. */
void fsvm_steering_set_threads(fsvm_steering *steering, int threads);

/* The most bytes of cache that a fit on this many of the points would use. */
double fsvm_steering_useful_cache(const fsvm_points *points, fsvm_index size);

/* Whether it would store every row that it computes. */
int fsvm_steering_stores_all(const fsvm_points *points);

static inline int fsvm_steering_caches(const fsvm_steering *steering)
{
    return steering->rough && steering->has_cache;
}

/* Lists the members in the order that suits the cache. Fills the block's matrix in that order. */
fsvm_status fsvm_steering_fill_block(fsvm_steering *steering, const fsvm_index *members, int count,
                                     fsvm_index *ordered, fsvm_block *block);

/* Takes K(active rows, moved variables) * changes from the active residuals. */
fsvm_status fsvm_steering_apply(fsvm_steering *steering, const fsvm_index *moved,
                                const double *changes, int count);

/* Call after the active set is filled, and after it has shrunk. */
void fsvm_steering_restart(fsvm_steering *steering);
void fsvm_steering_follow_shrink(fsvm_steering *steering);

#endif
