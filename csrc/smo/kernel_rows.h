/* The kernel values of an outer iteration: the working set's own matrix, and the rows of the
 * variables that moved, which update the residual. They start in single precision, computed or
 * cached, because only a gradient that is reconstructed in double precision can end a fit. */
#ifndef FSVM_SMO_KERNEL_ROWS_H
#define FSVM_SMO_KERNEL_ROWS_H

#include "kernel/cache.h"
#include "smo/shrinking.h"
#include "smo/state.h"

typedef struct {
    fsvm_index variable;
    double change;
} fsvm_move;

typedef struct {
    fsvm_smo_state *state;
    fsvm_unshrunk *unshrunk;
    fsvm_gram grams[2]; /* by precision */
    int is_single;
    int has_cache;
    fsvm_cache cache;
    fsvm_arena cache_arena;
    unsigned char *n_moves; /* how often each variable has moved, up to MOVES_BEFORE_CACHING */
    /* Scratch for one working set. */
    fsvm_index *indices;
    double *weights;
    float **cached;
} fsvm_kernel_rows;

/* For working sets of up to capacity. Call fsvm_kernel_rows_use_double in the end, also after a
 * failure. */
fsvm_status fsvm_kernel_rows_init(fsvm_kernel_rows *rows, fsvm_smo_state *state,
                                  fsvm_unshrunk *unshrunk, int capacity);

/* Computes all values in double precision from now on, and frees the cache. */
void fsvm_kernel_rows_use_double(fsvm_kernel_rows *rows);

/* Sets the number of threads, which must not exceed that of the state's team. */
void fsvm_kernel_rows_set_threads(fsvm_kernel_rows *rows, int threads);

/* The most bytes of cache that a fit on this many of the points would use. */
double fsvm_kernel_rows_useful_cache(const fsvm_points *points, fsvm_index size);

/* Whether a kernel value costs so much that every row is cached. */
int fsvm_kernel_rows_are_costly(const fsvm_points *points);

static inline int fsvm_kernel_rows_are_cached(const fsvm_kernel_rows *rows)
{
    return rows->is_single && rows->has_cache;
}

/* Copies the variables to ordered, those with cached rows last, and fills the subproblem's matrix
 * in that order. */
fsvm_status fsvm_kernel_rows_fill_subproblem(fsvm_kernel_rows *rows, const fsvm_index *variables,
                                             int count, fsvm_index *ordered, fsvm_subproblem *sub);

/* Subtracts K(unshrunk, moved) * changes from the unshrunk variables' residuals. */
fsvm_status fsvm_kernel_rows_update_residual(fsvm_kernel_rows *rows, const fsvm_move *moves,
                                             int count);

/* Call these after fsvm_shrinking_reset and fsvm_shrinking_apply. */
void fsvm_kernel_rows_restart(fsvm_kernel_rows *rows);
fsvm_status fsvm_kernel_rows_follow_shrink(fsvm_kernel_rows *rows);

/* The kernel values between one point and some others. Negligible ones may be 0. */
fsvm_status fsvm_kernel_rows_compute(fsvm_kernel_rows *rows, fsvm_list others, fsvm_index point,
                                     double *out);

#endif
