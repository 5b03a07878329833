#include "simd/vector.h"

const fsvm_table VARIANT(table) = {
    .precision = PRECISION,
    .lanes = LANES,
    .tile = &VARIANT(tile),
    .map = &VARIANT(map),
    .sum = &VARIANT(sum),
    .derivative = &VARIANT(derivative),
    .selection = &VARIANT(selection),
    .shapley = &VARIANT(shapley),
};
