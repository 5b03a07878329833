/* Kernel values a tile at a time. Everything that needs them, in training or prediction, packs a
 * block of columns once and then sweeps rows past it. No larger piece of the matrix is stored. */
#ifndef FSVM_KERNEL_TILER_H
#define FSVM_KERNEL_TILER_H

#include "data/inverted.h"
#include "kernel/points.h"

enum {
    FSVM_MAX_COLUMNS = 512,
    FSVM_SWEEP_ROWS = 128, /* rows that meet a panel while it is in the nearest cache */
};

/* A packed block of columns. Threads may sweep past it at the same time. */
typedef struct {
    const fsvm_points *points;
    const fsvm_table *table;
    const fsvm_rows *source;
    int capacity, panel_width;
    int count, padded_count;
    fsvm_index *chosen;
    void *panels;
    fsvm_inverted inverted;
    void *terms; /* for each step of the kernel, what each column adds to its argument */
} fsvm_columns;

/* values[i * width + j] belongs to row first_row + i of the sweep and column first_column + j of
 * the block. Columns past the block's count are padding: finite, if the others are. */
typedef struct {
    const void *values;
    int first_row, n_rows, first_column, width;
} fsvm_tile;

/* Where the points are unmapped, the terms of an expression are not combined. Each has a tile of
 * its own, which the visitor may overwrite. */
static inline void *fsvm_tile_argument(const fsvm_tile *tile, fsvm_precision precision, int term)
{
    const fsvm_index size = fsvm_round_up(tile->n_rows, FSVM_TILE_ROW_MULTIPLE) * tile->width;
    return fsvm_real_at(precision, tile->values, term * size);
}

typedef void (*fsvm_tile_visitor)(void *context, const fsvm_tile *tile);

/* One thread's scratch space. */
typedef struct {
    fsvm_row rows[FSVM_SWEEP_ROWS];
    void *terms, *tiles, *expanded;
} fsvm_tiler;

/* For about capacity columns at a time of source, which is in the frame of points: fewer if they
 * are very deep, and more to fill a panel. Failure is left in the arena. */
void fsvm_columns_init(fsvm_columns *columns, const fsvm_points *points, const fsvm_rows *source,
                       fsvm_index capacity, fsvm_arena *arena);

/* Packs the rows of the source listed in chosen or, if that is NULL, those from first on. */
void fsvm_columns_pack(fsvm_columns *columns, const fsvm_index *chosen, fsvm_index first,
                       int count);

/* The most rows that a tile of these columns has. */
int fsvm_columns_tile_rows(const fsvm_columns *columns);

void fsvm_tiler_init(fsvm_tiler *tiler, const fsvm_columns *columns, fsvm_arena *arena);

/* Visits every tile between up to FSVM_SWEEP_ROWS of the points and the columns. As above, the
 * points are chosen[first + i], or first + i. */
void fsvm_tiler_sweep(fsvm_tiler *tiler, const fsvm_columns *columns, const fsvm_index *chosen,
                      fsvm_index first, int count, fsvm_tile_visitor visit, void *context);

/* The kernel between one dense point and all the points, which are dense and borrowed. It must be a
 * lone term. out has room for their count, rounded up to FSVM_MAX_LANES. */
void fsvm_tiler_line(const fsvm_points *points, fsvm_row point, double *out);

#endif
