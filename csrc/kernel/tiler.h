/* Computes kernel values a tile at a time, as a blocked matrix product does. Training and
 * prediction both pack a block of columns into panels once, and then loop over rows: that loop is a
 * sweep. Each tile goes to a callback, so no larger piece of the matrix is stored. */
#ifndef FSVM_KERNEL_TILER_H
#define FSVM_KERNEL_TILER_H

#include "data/inverted.h"
#include "kernel/points.h"

enum {
    FSVM_MAX_COLUMNS = 512,
    FSVM_SWEEP_ROWS = 128, /* rows that use a panel while it is in the L1 cache */
};

/* A packed block of columns. Sweeps only read it, so threads can share it. */
typedef struct {
    const fsvm_points *points;
    const fsvm_table *table;
    const fsvm_rows *source;
    fsvm_layout layout; /* that the block was made for */
    /* Whether sweeps take a single row, and give it the roundings that a column has otherwise. The
     * tile of a point against the block is then the transpose, bit for bit, of the block against
     * that point. */
    int is_transposed;
    int capacity, panel_width, lanes;
    int count, padded_count;
    fsvm_index *chosen;
    void *panels;
    double scale; /* that is folded into them */
    fsvm_inverted inverted;
    void *offsets; /* [step][column]: what the column adds to the argument of that step's term */
    /* NULL, or that of the source: sweeps then skip the tiles whose values are negligible. */
    const fsvm_locality *locality;
    fsvm_leaf_set *near; /* for each panel */
} fsvm_columns;

/* values[i * width + j] belongs to row first_row + i of the sweep and column first_column + j of
 * the block. Columns past the block's count are padding: finite, if the others are. */
typedef struct {
    const void *values;
    int first_row, n_rows, first_column, width;
} fsvm_tile;

/* If the points have skips_map set, the terms of an expression are not combined. This is the tile
 * of one term's arguments, which the visitor may overwrite. */
static inline void *fsvm_tile_argument(const fsvm_tile *tile, fsvm_precision precision, int term)
{
    const fsvm_index size = fsvm_round_up(tile->n_rows, FSVM_TILE_ROW_MULTIPLE) * tile->width;
    return fsvm_real_at(precision, tile->values, term * size);
}

typedef void (*fsvm_tile_visitor)(void *context, const fsvm_tile *tile);

/* One thread's scratch space. */
typedef struct {
    fsvm_row rows[FSVM_SWEEP_ROWS];
    void *offsets, *tiles, *expanded;
    double *copies;     /* of the rows, if they are in place or scaled */
    fsvm_index skipped; /* entries, so far */
} fsvm_tiler;

/* Makes room for about capacity rows of source: fewer if they have very many features, and more to
 * fill a panel. source must have the same centre as the points. Failure is left in the arena. */
void fsvm_columns_init(fsvm_columns *columns, const fsvm_points *points, const fsvm_rows *source,
                       fsvm_index capacity, fsvm_arena *arena);

/* Makes a transposed block of as many of the points as fit, from first on. Before a sweep, a copy
 * of the block gets other points: those whose rows are swept. Failure is left in the arena. */
void fsvm_columns_pack_transposed(fsvm_columns *columns, const fsvm_points *points,
                                  fsvm_index first, fsvm_arena *arena);

/* Packs the rows of the source listed in chosen or, if that is NULL, those from first on. */
void fsvm_columns_pack(fsvm_columns *columns, const fsvm_index *chosen, fsvm_index first,
                       int count);

/* The same in two steps, for threads. The first returns the number of panels that are to be packed.
 */
int fsvm_columns_choose(fsvm_columns *columns, const fsvm_index *chosen, fsvm_index first,
                        int count);
void fsvm_columns_pack_panel(const fsvm_columns *columns, int panel);

/* The most rows that a tile of these columns has. */
int fsvm_columns_tile_rows(const fsvm_columns *columns);

/* The operands as a term with this span sees them. Their rows then lie in `rows`. A dense
 * row's features, and the panel's, are counted from the first of the span. */
fsvm_operands fsvm_operands_within(fsvm_operands in, fsvm_precision precision, fsvm_span span,
                                   fsvm_row *rows);

void fsvm_tiler_init(fsvm_tiler *tiler, const fsvm_columns *columns, fsvm_arena *arena);

/* Visits every tile between up to FSVM_SWEEP_ROWS of the points and the columns. As above, the
 * points are chosen[first + i], or first + i. */
void fsvm_tiler_sweep(fsvm_tiler *tiler, const fsvm_columns *columns, const fsvm_index *chosen,
                      fsvm_index first, int count, fsvm_tile_visitor visit, void *context);

#endif
