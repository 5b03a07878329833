#include "kernel/packed_vectors.h"

#include <string.h>

#include "base/atomic.h"
#include "data/panel.h"

enum {
    /* Up to this many rows, a batch is slower. It must look up every entry of indexed vectors. */
    MOST_ROWS = 4,
    MOST_INDEXED_ROWS = 128,
    /* Panels hold the zeros of sparse vectors. Beyond this size, they may be no more than this
     * many times the values that are stored. */
    SMALL_PANELS_BYTES = 64 << 20,
    MOST_VALUES_PER_STORED = 8,
};

static int takes_too_much_memory(const fsvm_rows *vectors)
{
    return vectors->layout == FSVM_SPARSE &&
           vectors->count * fsvm_panel_point_bytes(vectors) > SMALL_PANELS_BYTES &&
           vectors->count * vectors->n_features > MOST_VALUES_PER_STORED * vectors->stored;
}

static fsvm_status pack(fsvm_packed_vectors *packed, const fsvm_points *vectors)
{
    const fsvm_index count = vectors->rows[FSVM_DOUBLE].count;
    for (fsvm_index first = 0; first < count; first += packed->blocks[packed->n_blocks++].count) {
        fsvm_columns block;
        fsvm_columns_pack_transposed(&block, vectors, first, &packed->arena);
        if (first == 0)
            packed->blocks =
                fsvm_arena_take(&packed->arena, fsvm_chunks(count, block.capacity), sizeof block);
        FSVM_TRY(packed->arena.status);
        packed->blocks[packed->n_blocks] = block;
    }
    return FSVM_OK;
}

int fsvm_packed_vectors_request(fsvm_packed_vectors *packed, const fsvm_points *vectors,
                                fsvm_index n_rows)
{
    const fsvm_rows *rows = &vectors->rows[FSVM_DOUBLE];
    if (n_rows > (rows->layout == FSVM_INVERTED ? MOST_INDEXED_ROWS : MOST_ROWS) ||
        fsvm_points_are_precomputed(vectors) || rows->count == 0 || takes_too_much_memory(rows))
        return 0;
    if (fsvm_atomic_load(&packed->is_ready))
        return 1;
    /* Only one thread packs. The others take batches meanwhile, as all do if memory runs out. */
    if (fsvm_atomic_add(&packed->requests, 1) != 1)
        return 0;
    if (pack(packed, vectors) != FSVM_OK) {
        fsvm_packed_vectors_release(packed);
        return 0;
    }
    fsvm_atomic_add(&packed->is_ready, 1);
    return 1;
}

void fsvm_packed_vectors_release(fsvm_packed_vectors *packed)
{
    fsvm_arena_release(&packed->arena);
}

static fsvm_columns block_for(const fsvm_packed_vectors *packed, fsvm_index block,
                              const fsvm_points *new_rows)
{
    fsvm_columns columns = packed->blocks[block];
    columns.points = new_rows;
    return columns;
}

void fsvm_packed_vectors_init_tiler(const fsvm_packed_vectors *packed, const fsvm_points *new_rows,
                                    fsvm_tiler *tiler, fsvm_arena *arena)
{
    const fsvm_columns widest = block_for(packed, 0, new_rows);
    fsvm_tiler_init(tiler, &widest, arena);
}

static void store_tile(void *values, const fsvm_tile *tile)
{
    memcpy((double *)values + tile->first_column, tile->values,
           (size_t)tile->width * sizeof(double));
}

void fsvm_packed_vectors_compute(const fsvm_packed_vectors *packed, const fsvm_points *new_rows,
                                 fsvm_index row, fsvm_tiler *tiler, double *values)
{
    for (fsvm_index block = 0; block < packed->n_blocks; block++) {
        const fsvm_columns columns = block_for(packed, block, new_rows);
        fsvm_tiler_sweep(tiler, &columns, NULL, row, 1, store_tile, values);
        values += columns.count;
    }
}
