#include "simd/vector.h"

const fsvm_table VARIANT(table) = {
    .precision = PRECISION,
    .lanes = LANES,
    .tile = &VARIANT(tile),
    .map = &VARIANT(map),
    .sum = &VARIANT(sum),
    .pull = &VARIANT(pull),
    .sweep = &VARIANT(sweep),
};
