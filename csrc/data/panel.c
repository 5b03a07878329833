#include "data/panel.h"

#include <string.h>

enum { ROWS_AT_ONCE = 8 };

/* Inlined with a constant precision, so that the test of it leaves the loop. */
static inline void scatter(fsvm_precision precision, fsvm_row row, double scale, void *out,
                           fsvm_index stride)
{
    for (fsvm_index e = 0; e < row.length; e++)
        fsvm_real_set(precision, out, (row.features ? row.features[e] : e) * stride,
                      scale * fsvm_real_get(precision, row.values, e));
}

static void scatter_row(const fsvm_rows *rows, fsvm_row row, double scale, void *out,
                        fsvm_index stride)
{
    if (rows->precision == FSVM_DOUBLE)
        scatter(FSVM_DOUBLE, row, scale, out, stride);
    else
        scatter(FSVM_SINGLE, row, scale, out, stride);
}

/* Several dense rows at once, so that each line of the panel gets several adjacent values at a
 * time. */
static inline void interleave(fsvm_precision precision, const void *const *values, int count,
                              fsvm_index length, double scale, void *out, fsvm_index stride)
{
    for (fsvm_index e = 0; e < length; e++)
        for (int j = 0; j < count; j++)
            fsvm_real_set(precision, out, e * stride + j,
                          scale * fsvm_real_get(precision, values[j], e));
}

/* A segment at a time, so that the part of the panel that is being written stays in the cache. */
static void pack_dense(void *panel, int width, const fsvm_rows *rows, const fsvm_index *chosen,
                       double scale)
{
    const fsvm_precision precision = rows->precision;
    double scratch[ROWS_AT_ONCE][FSVM_SEGMENT];
    for (fsvm_index first = 0; first < rows->n_features; first += FSVM_SEGMENT) {
        const fsvm_index length = fsvm_min(FSVM_SEGMENT, rows->n_features - first);
        for (int j = 0; j < width; j += ROWS_AT_ONCE) {
            const int count = (int)fsvm_min(ROWS_AT_ONCE, width - j);
            const void *values[ROWS_AT_ONCE];
            for (int r = 0; r < count; r++)
                values[r] =
                    precision == FSVM_DOUBLE
                        ? fsvm_rows_segment(rows, chosen[j + r], first, length, scratch[r])
                        : fsvm_real_at(precision, fsvm_rows_get(rows, chosen[j + r]).values, first);
            void *out = fsvm_real_at(precision, panel, first * width + j);
            if (count < ROWS_AT_ONCE)
                interleave(precision, values, count, length, scale, out, width);
            else if (precision == FSVM_DOUBLE)
                interleave(FSVM_DOUBLE, values, ROWS_AT_ONCE, length, scale, out, width);
            else
                interleave(FSVM_SINGLE, values, ROWS_AT_ONCE, length, scale, out, width);
        }
    }
}

static void pack_words(uint32_t *panel, int width, const fsvm_rows *rows, const fsvm_index *chosen)
{
    for (int j = 0; j < width; j++) {
        const uint32_t *words = fsvm_rows_words(rows, chosen[j]);
        for (fsvm_index k = 0, n_words = rows->grid.n_words; k < n_words; k++)
            panel[k * width + j] = words[k];
    }
}

void fsvm_panel_pack(void *panel, int width, const fsvm_rows *rows, const fsvm_index *chosen,
                     double scale)
{
    if (rows->layout == FSVM_INTEGER) {
        pack_words(panel, width, rows, chosen);
        return;
    }
    if (rows->layout == FSVM_DENSE) {
        pack_dense(panel, width, rows, chosen, scale);
        return;
    }
    memset(panel, 0, (size_t)(rows->n_features * width) * fsvm_real_size(rows->precision));
    for (int j = 0; j < width; j++)
        scatter_row(rows, fsvm_rows_get(rows, chosen[j]), scale,
                    fsvm_real_at(rows->precision, panel, j), width);
}

fsvm_row fsvm_panel_expand(const fsvm_rows *rows, fsvm_row row, void *scratch)
{
    memset(scratch, 0, (size_t)rows->n_features * fsvm_real_size(rows->precision));
    scatter_row(rows, row, 1, scratch, 1);
    return (fsvm_row){scratch, NULL, rows->n_features};
}
