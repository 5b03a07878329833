/* K(x, z) = tanh(gamma x.z + coef0) */
#include <math.h>
#include <string.h>

#include "kernel/terms/term.h"

static unsigned properties(const fsvm_parameters *p)
{
    (void)p;
    return FSVM_SMOOTH;
}

static fsvm_argument argument(const fsvm_parameters *p)
{
    return (fsvm_argument){p->gamma, p->coef0};
}

static void map(const fsvm_parameters *p, const fsvm_table *table, void *u, fsvm_index count)
{
    (void)p;
    table->map->tanh(u, count);
}

/* dK/dm = -gamma (K^2 - 1) */
static double derivative(const fsvm_parameters *p, const fsvm_table *table, double *u,
                         double *values, fsvm_index count)
{
    table->map->tanh(u, count);
    if (values)
        memcpy(values, u, (size_t)count * sizeof *u);
    table->map->multiply(u, u, count);
    table->map->shift(u, -1, count);
    return -p->gamma;
}

static double second_derivative(const fsvm_parameters *p, double u, double value)
{
    (void)u;
    return -2 * p->gamma * value * (p->gamma * (1 - value * value));
}

static double bound(const fsvm_parameters *p, double largest_product)
{
    return tanh(p->gamma * largest_product + fabs(p->coef0));
}

const fsvm_term fsvm_term_sigmoid = {
    .name = "sigmoid",
    .parameter_names = {"gamma", "coef0"},
    .measure = FSVM_PRODUCT,
    .properties = properties,
    .argument = argument,
    .map = map,
    .derivative = derivative,
    .second_derivative = second_derivative,
    .bound = bound,
};
