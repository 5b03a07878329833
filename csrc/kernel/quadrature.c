#include "kernel/quadrature.h"

static const double PI = 3.14159265358979323846;

/* With m nodes the error is (m!)^4 / ((2m + 1) (2m)!^3) times the 2m-th derivative somewhere, and
 * that is at most total_change^2m. */
static double largest_change(int m)
{
    double log_constant = -log(2.0 * m + 1);
    for (int k = 1; k <= m; k++)
        log_constant += log(k) - 3 * log(m + k);
    return exp((log(DBL_EPSILON) - log_constant) / (2 * m));
}

/* Newton's method on the Legendre polynomial, from Tricomi's estimate of each root. */
static void find_nodes(int m, double *nodes, double *weights)
{
    for (int i = 0; i < m / 2; i++) {
        double x = cos(PI * (i + 0.75) / (m + 0.5)), slope = 0;
        for (int step = 0; step < 5; step++) {
            double value = x, last = 1;
            for (int k = 2; k <= m; k++) {
                const double next = ((2 * k - 1) * x * value - (k - 1) * last) / k;
                last = value;
                value = next;
            }
            slope = m * (x * value - last) / (x * x - 1);
            x -= value / slope;
        }
        nodes[i] = (1 - x) / 2;
        nodes[m - 1 - i] = (1 + x) / 2;
        weights[i] = weights[m - 1 - i] = 1 / ((1 - x * x) * slope * slope);
    }
}

fsvm_quadrature fsvm_quadrature_for(fsvm_quadratures *known, fsvm_index n_factors,
                                    double total_change, fsvm_arena *arena)
{
    for (int r = 0, m = FSVM_NODE_GROUP;; r++, m += FSVM_NODE_GROUP * ((m + 7) / 8)) {
        if (r == known->count) {
            double *values = fsvm_arena_take(arena, 2 * (fsvm_index)m, sizeof *values);
            if (!values)
                return (fsvm_quadrature){NULL, NULL, 0};
            find_nodes(m, values, values + m);
            known->rules[r] = (fsvm_quadrature){values, values + m, m};
            known->largest_change[known->count++] = largest_change(m);
        }
        if (n_factors < 2 * (fsvm_index)m || total_change <= known->largest_change[r])
            return known->rules[r];
    }
}
