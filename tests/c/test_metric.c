/* The two routines by which a metric is learnt. */
#include "check.h"
#include "data/cholesky.h"
#include "kernel/distance_gradients.h"

static void the_inverse_gives_the_identity(const fsvm_simd *simd, fsvm_index n)
{
    double *entries = check_take(n * n, sizeof *entries), *out = check_take(n * n, sizeof *out);
    /* Symmetric with a dominant diagonal, so it is positive definite and well conditioned. */
    for (fsvm_index i = 0; i < n; i++)
        for (fsvm_index j = 0; j <= i; j++)
            entries[i * n + j] = entries[j * n + i] = i == j ? 2 : check_uniform() / (double)n;
    const fsvm_matrix matrix = fsvm_matrix_of(n, n, entries);
    check_case("%s, inverse of %d rows", simd->name, (int)n);
    CHECK(fsvm_cholesky_invert(&matrix, simd, check_team(3), out) == FSVM_OK);
    for (fsvm_index i = 0; i < n; i++) {
        for (fsvm_index j = 0; j < n; j++) {
            /* What is inverted is the matrix with its diagonal raised, as cholesky.h says. */
            double product = (32 + (double)n) * DBL_EPSILON * entries[i * n + i] * out[i * n + j];
            for (fsvm_index k = 0; k < n; k++)
                product += entries[i * n + k] * out[k * n + j];
            CHECK_NEAR(product, i == j, 32 * (double)n * DBL_EPSILON);
        }
    }
}

static void gradients_agree_with_loops(const fsvm_simd *simd, fsvm_index n, fsvm_index d,
                                       int squared)
{
    const fsvm_matrix x = check_matrix(n, d, 0.7, 0), weights = check_matrix(n, n, 1, 0);
    const fsvm_measure measure = squared ? FSVM_SQUARED_DISTANCE : FSVM_MANHATTAN_DISTANCE;
    double *out = check_take(n * d, sizeof *out);
    check_case("%s, %d x %d, squared %d", simd->name, (int)n, (int)d, squared);
    CHECK(fsvm_distance_gradients_compute(measure, &x, weights.values, simd, out) == FSVM_OK);
    for (fsvm_index j = 0; j < n; j++) {
        for (fsvm_index k = 0; k < d; k++) {
            double expected = 0;
            for (fsvm_index i = 0; i < n; i++) {
                const double step = x.values[i * d + k] - x.values[j * d + k];
                expected += weights.values[i * n + j] * (squared ? step : (step > 0) - (step < 0));
            }
            CHECK_NEAR(out[j * d + k], expected, 8 * (double)n * DBL_EPSILON);
        }
    }
}

int main(void)
{
    const fsvm_index shapes[][2] = {{1, 1}, {5, 3}, {24, 1}, {25, 9}, {131, 4}};
    for (int s = 0; check_simd(s); s++) {
        for (int k = 0; k < COUNT(shapes); k++) {
            the_inverse_gives_the_identity(check_simd(s), shapes[k][0]);
            for (int squared = 0; squared < 2; squared++)
                gradients_agree_with_loops(check_simd(s), shapes[k][0], shapes[k][1], squared);
        }
    }
    return check_summary();
}
