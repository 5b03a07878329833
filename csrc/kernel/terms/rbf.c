/* K(x, z) = exp(-gamma |x - z|_2^2) */
#include "kernel/terms/exponential.h"

static unsigned properties(const fsvm_parameters *p)
{
    (void)p;
    return FSVM_SEMIDEFINITE | FSVM_SMOOTH | FSVM_EXPONENTIAL;
}

const fsvm_term fsvm_term_rbf = {
    .name = "rbf",
    .parameter_names = {"gamma"},
    .measure = FSVM_SQUARED_DISTANCE,
    .properties = properties,
    .argument = fsvm_exponential_argument,
    .map = fsvm_exponential_map,
    .derivative = fsvm_exponential_derivative,
    .second_derivative = fsvm_exponential_second_derivative,
    .cutoff = fsvm_exponential_cutoff,
};
