#include "data/panel.h"

#include <string.h>

enum { RUN = 8 };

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

/* Several dense rows at once, so that each line of the panel is written in runs. */
static inline void interleave(fsvm_precision precision, const fsvm_rows *rows,
                              const fsvm_index *chosen, double scale, void *out, fsvm_index stride)
{
    const void *values[RUN];
    for (int j = 0; j < RUN; j++)
        values[j] = fsvm_rows_get(rows, chosen[j]).values;
    for (fsvm_index e = 0, length = rows->n_features; e < length; e++)
        for (int j = 0; j < RUN; j++)
            fsvm_real_set(precision, out, e * stride + j,
                          scale * fsvm_real_get(precision, values[j], e));
}

void fsvm_panel_pack(void *panel, int width, const fsvm_rows *rows, const fsvm_index *chosen,
                     double scale)
{
    if (rows->layout != FSVM_DENSE)
        memset(panel, 0, (size_t)(rows->n_features * width) * fsvm_real_size(rows->precision));
    int j = 0;
    for (; rows->layout == FSVM_DENSE && j + RUN <= width; j += RUN) {
        void *out = fsvm_real_at(rows->precision, panel, j);
        if (rows->precision == FSVM_DOUBLE)
            interleave(FSVM_DOUBLE, rows, chosen + j, scale, out, width);
        else
            interleave(FSVM_SINGLE, rows, chosen + j, scale, out, width);
    }
    for (; j < width; j++)
        scatter_row(rows, fsvm_rows_get(rows, chosen[j]), scale,
                    fsvm_real_at(rows->precision, panel, j), width);
}

fsvm_row fsvm_panel_expand(const fsvm_rows *rows, fsvm_row row, void *scratch)
{
    memset(scratch, 0, (size_t)rows->n_features * fsvm_real_size(rows->precision));
    scatter_row(rows, row, 1, scratch, 1);
    return (fsvm_row){scratch, NULL, rows->n_features};
}
