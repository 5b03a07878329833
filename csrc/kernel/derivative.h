/* The derivatives of a kernel expression, a tile at a time. By the chain rule, its derivative in x
 * is a sum over the terms, of a number times the direction of the term's measure (see simd.h).
 * Those numbers come from reverse-mode differentiation: a forward pass for the values that the
 * product rule needs, and a backward pass. */
#ifndef FSVM_KERNEL_DERIVATIVE_H
#define FSVM_KERNEL_DERIVATIVE_H

#include "kernel/tiler.h"

/* The terms that have one measure of the same features. A normalised measure's direction is z, and
 * it also has a number that multiplies -x. */
typedef struct {
    const fsvm_step *step; /* the first of them */
    double *tile, *of_x;
} fsvm_derivative_part;

/* One thread's scratch space, in double precision. */
typedef struct {
    const fsvm_kernel *kernel;
    const fsvm_columns *columns;
    const fsvm_table *table;
    struct fsvm_derivative_node *nodes; /* one for each step */
    double *seed, *zeros, *ones;
    const fsvm_tile *tile;
    const fsvm_tiler *tiler;
    int n_parts;
    fsvm_derivative_part *parts; /* the result */
} fsvm_derivative;

/* Takes the scratch space for tiles of these columns. Failure is left in the arena. */
void fsvm_derivative_init(fsvm_derivative *derivative, const fsvm_columns *columns,
                          fsvm_arena *arena);

/* Fills the parts for weights[i] * K(row i, column j). It takes a tile from points that have
 * skips_map set, and overwrites it. */
void fsvm_derivative_find(fsvm_derivative *derivative, const fsvm_tiler *tiler,
                          const fsvm_tile *arguments, const double *weights);

/* For a smooth term at count values of its measure m, fills three lines of out: K, dK/dm and
 * d^2K/dm^2. */
void fsvm_derivative_of_term(const fsvm_step *step, const double *measures, fsvm_index count,
                             const fsvm_simd *simd, double *out);

#endif
