/* Rows that are the same point. Tables of categories or small integers are often mostly such. */
#ifndef FSVM_DATA_DUPLICATES_H
#define FSVM_DATA_DUPLICATES_H

#include "data/rows.h"

/* Sets *unique_rows to a number for each row, equal only for equal rows, or to NULL if all rows
 * differ. The rows are in double precision. */
fsvm_status fsvm_duplicates_find(const fsvm_rows *rows, fsvm_team team, fsvm_arena *arena,
                                 const fsvm_index **unique_rows);

#endif
