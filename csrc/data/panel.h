/* Copies of rows in the shapes that the micro-kernels read. */
#ifndef FSVM_DATA_PANEL_H
#define FSVM_DATA_PANEL_H

#include "data/rows.h"

/* Packs `width` chosen rows, multiplied by scale, as the points of a panel. Integer rows are not
 * scaled. */
void fsvm_panel_pack(void *panel, int width, const fsvm_rows *rows, const fsvm_index *chosen,
                     double scale);

/* Returns the number of lines in a panel of these rows. */
static inline fsvm_index fsvm_panel_lines(const fsvm_rows *rows)
{
    return rows->layout == FSVM_INTEGER ? rows->grid.n_words : rows->n_features;
}

/* Returns the bytes that one of these rows takes in a panel. */
static inline fsvm_index fsvm_panel_point_bytes(const fsvm_rows *rows)
{
    const size_t size =
        rows->layout == FSVM_INTEGER ? sizeof(uint32_t) : fsvm_real_size(rows->precision);
    return fsvm_panel_lines(rows) * (fsvm_index)size;
}

/* The dense form of one of these sparse rows, in scratch. */
fsvm_row fsvm_panel_expand(const fsvm_rows *rows, fsvm_row row, void *scratch);

#endif
