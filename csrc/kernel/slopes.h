/* The derivative of a kernel expression, a tile at a time. Every built-in kernel's gradient in x is
 * a number times one of three directions: z, z - x or sign(z - x). So is any expression's, with a
 * number for each direction: its slopes. They come from one pass up the expression, for the values
 * that the product rule needs, and one pass down. */
#ifndef FSVM_KERNEL_SLOPES_H
#define FSVM_KERNEL_SLOPES_H

#include "kernel/tiler.h"

/* One thread's scratch space, in double precision. */
typedef struct {
    const fsvm_kernel *kernel;
    const fsvm_table *table;
    struct fsvm_slopes_node *nodes; /* one for each step */
    double *seed, *zeros, *ones;
    const fsvm_tile *tile;
    double *along[FSVM_N_DIRECTIONS]; /* the result; NULL for a direction that no term has */
} fsvm_slopes;

/* For tiles of these columns. Failure is left in the arena. */
void fsvm_slopes_init(fsvm_slopes *slopes, const fsvm_columns *columns, fsvm_arena *arena);

/* Finds the slopes of weights[i] * K(row i, column j), from a tile of unmapped points, which it
 * overwrites. */
void fsvm_slopes_find(fsvm_slopes *slopes, const fsvm_tile *arguments, const double *weights);

#endif
