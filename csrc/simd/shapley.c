/* The products that leave out one factor each, from a pass forwards and a pass backwards. That
 * needs no division, so a factor may be 0. A group of nodes runs together, to hide the latency. */
#include "simd/vector.h"

INLINE void integrate_group(const fsvm_factors *in, const double *nodes, const double *weights,
                            vec common, int column, real *before, real *sums)
{
    const real *a = (const real *)in->a + column, *b = (const real *)in->b + column;
    vec t[FSVM_NODE_GROUP], product[FSVM_NODE_GROUP];
    UNROLLED_FOR (int q = 0; q < FSVM_NODE_GROUP; q++) {
        t[q] = splat((real)nodes[q]);
        product[q] = splat((real)weights[q]) * common;
    }
    for (fsvm_index j = 0; j < in->n_unequal; j++, before += FSVM_NODE_GROUP * LANES) {
        const fsvm_index at = in->order[j] * FSVM_FACTOR_WIDTH;
        const vec start = load(b + at), change = load(a + at) - start;
        UNROLLED_FOR (int q = 0; q < FSVM_NODE_GROUP; q++) {
            store(before + q * LANES, product[q]);
            product[q] *= start + t[q] * change;
        }
    }
    UNROLLED_FOR (int q = 0; q < FSVM_NODE_GROUP; q++)
        product[q] = splat(1);
    for (fsvm_index j = in->n_unequal; j-- > 0;) {
        const fsvm_index at = in->order[j] * FSVM_FACTOR_WIDTH;
        const vec start = load(b + at), change = load(a + at) - start;
        vec sum = {0};
        before -= FSVM_NODE_GROUP * LANES;
        UNROLLED_FOR (int q = 0; q < FSVM_NODE_GROUP; q++) {
            sum += load(before + q * LANES) * product[q];
            product[q] *= start + t[q] * change;
        }
        store(sums + at + column, load(sums + at + column) + change * sum);
    }
}

static void integrate(const fsvm_factors *in, fsvm_quadrature rule, void *scratch, void *sums)
{
    for (int column = 0; column < FSVM_FACTOR_WIDTH; column += LANES) {
        vec common = splat(1);
        for (fsvm_index j = in->n_unequal; j < in->count; j++)
            common *= load((const real *)in->b + in->order[j] * FSVM_FACTOR_WIDTH + column);
        for (int node = 0; node < rule.count; node += FSVM_NODE_GROUP)
            integrate_group(in, rule.nodes + node, rule.weights + node, common, column, scratch,
                            sums);
    }
}

const fsvm_shapley_ops VARIANT(shapley) = {.integrate = integrate};
