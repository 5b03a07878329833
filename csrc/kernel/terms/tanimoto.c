/* K(x, z) = x.z / (|x|^2 + |z|^2 - x.z). On bits, it is the Jaccard index. */
#include "kernel/terms/identity.h"

static unsigned properties(const fsvm_parameters *p)
{
    (void)p;
    return FSVM_SEMIDEFINITE;
}

const fsvm_term fsvm_term_tanimoto = {
    .name = "tanimoto",
    .parameter_names = {NULL},
    .measure = FSVM_TANIMOTO,
    .properties = properties,
    .argument = fsvm_identity_argument,
    .map = fsvm_identity_map,
};
