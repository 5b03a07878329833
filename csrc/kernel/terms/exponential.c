#include "kernel/terms/exponential.h"

#include <math.h>
#include <string.h>

static const double LOG2_E = 1.4426950408889634;

fsvm_argument fsvm_exponential_argument(const fsvm_parameters *p)
{
    return (fsvm_argument){-p->gamma * LOG2_E, 0};
}

void fsvm_exponential_map(const fsvm_parameters *p, const fsvm_table *table, void *u,
                          fsvm_index count)
{
    (void)p;
    table->map->exp2(u, count);
}

double fsvm_exponential_derivative(const fsvm_parameters *p, const fsvm_table *table, double *u,
                                   double *values, fsvm_index count)
{
    table->map->exp2(u, count);
    if (values)
        memcpy(values, u, (size_t)count * sizeof *u);
    return -p->gamma;
}

double fsvm_exponential_second_derivative(const fsvm_parameters *p, double u, double value)
{
    (void)u;
    return p->gamma * (p->gamma * value); /* gamma^2 could overflow where the value is 0 */
}

double fsvm_exponential_cutoff(const fsvm_parameters *p, double fraction)
{
    return p->gamma > 0 ? -log(fraction) / p->gamma : INFINITY;
}
