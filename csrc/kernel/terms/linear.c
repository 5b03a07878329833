/* K(x, z) = x.z */
#include <string.h>

#include "kernel/terms/identity.h"

static unsigned properties(const fsvm_parameters *p)
{
    (void)p;
    return FSVM_SEMIDEFINITE | FSVM_SMOOTH | FSVM_LINEAR;
}

static double derivative(const fsvm_parameters *p, const fsvm_table *table, double *u,
                         double *values, fsvm_index count)
{
    (void)p;
    if (values)
        memcpy(values, u, (size_t)count * sizeof *u);
    table->map->power(u, count, 0);
    return 1;
}

static double second_derivative(const fsvm_parameters *p, double u, double value)
{
    (void)p;
    (void)u;
    (void)value;
    return 0;
}

static double bound(const fsvm_parameters *p, double largest_product)
{
    (void)p;
    return largest_product;
}

const fsvm_term fsvm_term_linear = {
    .name = "linear",
    .parameter_names = {NULL},
    .measure = FSVM_PRODUCT,
    .properties = properties,
    .argument = fsvm_identity_argument,
    .map = fsvm_identity_map,
    .derivative = derivative,
    .second_derivative = second_derivative,
    .bound = bound,
};
