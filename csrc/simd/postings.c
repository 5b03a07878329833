/* The product of a sparse row with an inverted index. It is plain C, which every table compiles so
 * that it rounds as that table's other products do. */
#include "simd/variant.h"

void VARIANT(add_postings)(const fsvm_postings *index, fsvm_row row, void *sums)
{
    real *restrict out = sums;
    for (fsvm_index e = 0; e < row.length; e++) {
        const real value = ((const real *)row.values)[e];
        const int32_t feature = row.features[e];
        const fsvm_index *start = index->starts + fsvm_postings_bucket(index, feature);
        const fsvm_posting *end = index->postings + start[1];
        for (const fsvm_posting *posting = index->postings + start[0]; posting < end; posting++) {
            if (posting->feature != feature)
                continue;
            if (posting->point >= 0) {
                out[posting->point] =
                    multiply_add(value, (real)posting->value, out[posting->point]);
                continue;
            }
            const double *dense = fsvm_postings_dense(index, *posting);
            for (int j = 0, count = index->count; j < count; j++)
                out[j] = multiply_add(value, (real)dense[j], out[j]);
        }
    }
}
