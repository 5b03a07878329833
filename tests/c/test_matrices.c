#include <string.h>

#include "check.h"
#include "data/product.h"
#include "data/spectrum.h"

static double entry(const fsvm_matrix *matrix, int transposed, fsvm_index i, fsvm_index j)
{
    return matrix->values[transposed ? j * matrix->n_columns + i : i * matrix->n_columns + j];
}

/* Into a part of a wider matrix, whose last column must stay as it was. */
static void product_agrees_with_loops(const fsvm_simd *simd, const fsvm_index shape[3], int form)
{
    const fsvm_index n = shape[0], n_features = shape[1], m = shape[2];
    const int transposed = form & 1, adds = form >> 1 & 1, sparse = form >> 2;
    const fsvm_matrix left = check_matrix(n, n_features, 0.5, 0),
                      old = check_matrix(n, m + 1, 1, 0);
    const fsvm_matrix right =
        check_matrix(transposed ? m : n_features, transposed ? n_features : m, 1, 0);
    double *out = check_take(n * (m + 1), sizeof *out);
    memcpy(out, old.values, (size_t)(n * (m + 1)) * sizeof *out);
    const fsvm_product product = {
        sparse ? check_csr(&left) : left, right, transposed, out, m + 1, adds};
    check_case("%s, %d x %d x %d, form %d", simd->name, (int)n, (int)n_features, (int)m, form);
    CHECK(fsvm_product_compute(&product, simd, check_team(3)) == FSVM_OK);
    for (fsvm_index i = 0; i < n; i++) {
        for (fsvm_index j = 0; j <= m; j++) {
            double expected = adds || j == m ? entry(&old, 0, i, j) : 0;
            for (fsvm_index k = 0; j < m && k < n_features; k++)
                expected += entry(&left, 0, i, k) * entry(&right, transposed, k, j);
            CHECK_NEAR(out[i * (m + 1) + j], expected, 4 * (double)n_features * DBL_EPSILON);
        }
    }
}

static void eigenvectors_are_orthonormal_and_solve_the_problem(const fsvm_simd *simd, fsvm_index n,
                                                               double density)
{
    const fsvm_matrix a = check_matrix(n, n, density, 0);
    double *values = check_take(n, sizeof *values), *alone = check_take(n, sizeof *alone);
    double *vectors = check_take(n * n, sizeof *vectors);
    check_case("%s, size %d, density %g", simd->name, (int)n, density);
    CHECK(fsvm_spectrum_find(&a, simd, check_team(3), values, vectors) == FSVM_OK);
    CHECK(fsvm_spectrum_find(&a, simd, check_team(1), alone, NULL) == FSVM_OK);
    const double rounding = 64 * DBL_EPSILON, norm = fmax(-values[0], values[n - 1]);
    for (fsvm_index i = 0; i < n; i++) {
        CHECK(i == 0 || values[i - 1] <= values[i]);
        CHECK_NEAR(alone[i], values[i], rounding * norm);
        for (fsvm_index j = 0; j < n; j++) {
            double overlap = 0, image = 0;
            for (fsvm_index k = 0; k < n; k++) {
                overlap += vectors[i * n + k] * vectors[j * n + k];
                image += vectors[i * n + k] * (entry(&a, 0, k, j) + entry(&a, 1, k, j)) / 2;
            }
            CHECK_NEAR(overlap, i == j, rounding);
            CHECK_NEAR(image, values[i] * vectors[i * n + j], rounding * norm);
        }
    }
}

int main(void)
{
    const fsvm_index shapes[][3] = {{1, 1, 1}, {3, 20, 490}, {4, 9, 3}, {200, 5, 7}, {9, 260, 485}};
    const fsvm_index sizes[] = {1, 2, 5, 33, 100};
    for (int s = 0; check_simd(s); s++) {
        for (int k = 0; k < COUNT(shapes); k++)
            for (int form = 0; form < 8; form++)
                product_agrees_with_loops(check_simd(s), shapes[k], form);
        for (int k = 0; k < COUNT(sizes); k++) {
            eigenvectors_are_orthonormal_and_solve_the_problem(check_simd(s), sizes[k], 1);
            eigenvectors_are_orthonormal_and_solve_the_problem(check_simd(s), sizes[k], 0.02);
        }
    }
    return check_summary();
}
