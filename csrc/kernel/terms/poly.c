/* K(x, z) = (gamma x.z + coef0)^degree */
#include <math.h>
#include <string.h>

#include "kernel/terms/term.h"

static unsigned properties(const fsvm_parameters *p)
{
    return FSVM_SMOOTH | (p->coef0 >= 0 ? FSVM_SEMIDEFINITE : 0);
}

static fsvm_argument argument(const fsvm_parameters *p)
{
    return (fsvm_argument){p->gamma, p->coef0};
}

static void map(const fsvm_parameters *p, const fsvm_table *table, void *u, fsvm_index count)
{
    table->map->power(u, count, p->degree);
}

static double derivative(const fsvm_parameters *p, const fsvm_table *table, double *u,
                         double *values, fsvm_index count)
{
    if (values) {
        memcpy(values, u, (size_t)count * sizeof *u);
        map(p, table, values, count);
    }
    if (p->degree != 2)
        table->map->power(u, count, p->degree > 0 ? p->degree - 1 : 0);
    return p->gamma * p->degree;
}

static double second_derivative(const fsvm_parameters *p, double u, double value)
{
    const double n = p->degree;
    (void)value;
    return n < 2 ? 0 : n * (n - 1) * p->gamma * p->gamma * pow(u, n - 2);
}

static double bound(const fsvm_parameters *p, double largest_product)
{
    return pow(p->gamma * largest_product + fabs(p->coef0), p->degree);
}

const fsvm_term fsvm_term_poly = {
    .name = "poly",
    .parameter_names = {"gamma", "degree", "coef0"},
    .measure = FSVM_PRODUCT,
    .properties = properties,
    .argument = argument,
    .map = map,
    .derivative = derivative,
    .second_derivative = second_derivative,
    .bound = bound,
};
