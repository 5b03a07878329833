/* An inverted index of a block of points: for each feature, the points that have it. It replaces
 * panels for very sparse rows, such as text. Features are hashed, so neither time nor memory
 * depends on the number of columns. */
#ifndef FSVM_DATA_INVERTED_H
#define FSVM_DATA_INVERTED_H

#include "data/rows.h"

typedef struct {
    const fsvm_rows *rows;
    const fsvm_index *chosen;
    fsvm_postings hashed;
    double *sizes, *squares; /* of each point: the sums of its |values| and of their squares */
    const fsvm_tile_ops *ops;
} fsvm_inverted;

/* Makes room for up to capacity of the rows among these, which must be sparse and in double
 * precision. An index that has distances is never scaled. */
void fsvm_inverted_init(fsvm_inverted *index, const fsvm_rows *rows, fsvm_span among, int capacity,
                        int has_distances, const fsvm_simd *simd, fsvm_arena *arena);

/* Indexes the chosen rows, multiplied by scale. No row is chosen twice. Keeps the pointer to
 * chosen. */
void fsvm_inverted_build(fsvm_inverted *index, const fsvm_index *chosen, int count, double scale);

/* The tiles of simd.h, with the index in place of the panel's values. */
void fsvm_inverted_dot(const fsvm_inverted *index, const fsvm_operands *operands, void *tile);
void fsvm_inverted_distance(const fsvm_inverted *index, fsvm_measure measure,
                            const fsvm_operands *operands, fsvm_span span, void *tile);

#endif
