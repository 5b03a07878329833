/* K(x, z) = exp(-gamma |x - z|_1). It has a kink wherever a feature of x equals that of z. */
#include "kernel/terms/exponential.h"

static unsigned properties(const fsvm_parameters *p)
{
    (void)p;
    return FSVM_SEMIDEFINITE | FSVM_EXPONENTIAL;
}

const fsvm_term fsvm_term_laplacian = {
    .name = "laplacian",
    .parameter_names = {"gamma"},
    .measure = FSVM_MANHATTAN_DISTANCE,
    .properties = properties,
    .argument = fsvm_exponential_argument,
    .map = fsvm_exponential_map,
    .derivative = fsvm_exponential_derivative,
    .cutoff = fsvm_exponential_cutoff,
};
