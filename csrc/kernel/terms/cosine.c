/* K(x, z) = x.z / (|x| |z|) */
#include "kernel/terms/identity.h"

static unsigned properties(const fsvm_parameters *p)
{
    (void)p;
    return FSVM_SEMIDEFINITE;
}

const fsvm_term fsvm_term_cosine = {
    .name = "cosine",
    .parameter_names = {NULL},
    .measure = FSVM_COSINE,
    .properties = properties,
    .argument = fsvm_identity_argument,
    .map = fsvm_identity_map,
};
