#include "base/rank.h"

static double median_of_three(double a, double b, double c)
{
    return fsvm_greater(fsvm_lesser(a, b), fsvm_lesser(fsvm_greater(a, b), c));
}

double fsvm_rank_select(double *values, double *scratch, fsvm_index count, fsvm_index rank)
{
    for (;;) {
        const double pivot = median_of_three(values[0], values[count / 2], values[count - 1]);
        fsvm_index below = 0, above = 0;
        /* Quickselect without branches: each value is written to both sides, and only the counts
         * depend on the comparison. */
        for (fsvm_index i = 0; i < count; i++) {
            const double value = values[i];
            values[below] = scratch[above] = value;
            below += value < pivot;
            above += value > pivot;
        }
        if (rank < below) {
            count = below;
        } else if (rank >= count - above) {
            double *spare = values;
            values = scratch;
            scratch = spare;
            rank -= count - above;
            count = above;
        } else {
            return pivot;
        }
    }
}

void fsvm_rank_by_key(const uint16_t *keys, fsvm_index count, int n_keys, fsvm_index *starts,
                      fsvm_index *order)
{
    for (int key = 0; key <= n_keys; key++)
        starts[key] = 0;
    for (fsvm_index i = 0; i < count; i++)
        starts[keys[i]]++;
    for (int key = 1; key <= n_keys; key++)
        starts[key] += starts[key - 1];
    for (fsvm_index i = count - 1; i >= 0; i--)
        order[--starts[keys[i]]] = i;
}
