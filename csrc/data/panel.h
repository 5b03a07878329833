/* Copies of rows in the shapes that the micro-kernels read. */
#ifndef FSVM_DATA_PANEL_H
#define FSVM_DATA_PANEL_H

#include "data/rows.h"

/* Packs `width` chosen rows, multiplied by scale, as the points of a panel. */
void fsvm_panel_pack(void *panel, int width, const fsvm_rows *rows, const fsvm_index *chosen,
                     double scale);

/* The dense form of one of these sparse rows, in scratch. */
fsvm_row fsvm_panel_expand(const fsvm_rows *rows, fsvm_row row, void *scratch);

#endif
