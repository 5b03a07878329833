/* K(x, z) = P(s) exp(-s), with s^2 = u = 4 nu gamma |x - z|^2. nu is degree + 1/2, and P is the
 * polynomial of that degree in fsvm_map_ops.matern. */
#include <string.h>

#include "kernel/terms/term.h"

static unsigned properties(const fsvm_parameters *p)
{
    return FSVM_SEMIDEFINITE | (p->degree > 0 ? FSVM_SMOOTH : 0);
}

static fsvm_argument argument(const fsvm_parameters *p)
{
    return (fsvm_argument){(4.0 * p->degree + 2) * p->gamma, 0};
}

static void map(const fsvm_parameters *p, const fsvm_table *table, void *u, fsvm_index count)
{
    table->map->matern(u, count, p->degree);
}

/* dK/du is a multiple of the kernel of one degree less. At the kink of degree 0, it counts as 0. */
static double derivative(const fsvm_parameters *p, const fsvm_table *table, double *u,
                         double *values, fsvm_index count)
{
    if (values)
        map(p, table, memcpy(values, u, (size_t)count * sizeof *u), count);
    if (p->degree > 0)
        table->map->matern(u, count, p->degree - 1);
    for (fsvm_index i = 0; p->degree == 0 && i < count; i++)
        u[i] = u[i] > 0 ? exp(-sqrt(u[i])) / sqrt(u[i]) : 0;
    return -argument(p).scale / (p->degree == 2 ? 6 : 2);
}

/* At degree 1 it is infinite where x = z, but only ever multiplies (x - z)(x - z)'. */
static double second_derivative(const fsvm_parameters *p, double u, double value)
{
    const double scale = argument(p).scale, s = sqrt(fsvm_greater(u, 0));
    (void)value;
    if (p->degree == 2)
        return scale * (scale * exp(-s)) / 12;
    return s > 0 ? scale * (scale * exp(-s)) / (4 * s) : 0;
}

/* P(s) <= (1 + s)^degree. The iteration falls towards the s where that bound gives the fraction. */
static double cutoff(const fsvm_parameters *p, double fraction)
{
    double s = 1e3;
    for (int step = 0; step < 4; step++)
        s = p->degree * log(1 + s) - log(fraction);
    return p->gamma > 0 ? s * s / argument(p).scale : INFINITY;
}

const fsvm_term fsvm_term_matern = {
    .name = "matern",
    .parameter_names = {"gamma", "nu"},
    .measure = FSVM_SQUARED_DISTANCE,
    .properties = properties,
    .argument = argument,
    .map = map,
    .derivative = derivative,
    .second_derivative = second_derivative,
    .cutoff = cutoff,
};
