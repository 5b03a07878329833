/* K(x, z) = exp(-gamma sum((x - z)^2 / (x + z))), for features that are not negative. */
#include "kernel/terms/exponential.h"

static unsigned properties(const fsvm_parameters *p)
{
    (void)p;
    return FSVM_SEMIDEFINITE | FSVM_EXPONENTIAL;
}

const fsvm_term fsvm_term_chi2 = {
    .name = "chi2",
    .parameter_names = {"gamma"},
    .measure = FSVM_CHI2_DISTANCE,
    .properties = properties,
    .argument = fsvm_exponential_argument,
    .map = fsvm_exponential_map,
    .derivative = fsvm_exponential_derivative,
    .cutoff = fsvm_exponential_cutoff,
};
