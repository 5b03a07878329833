#include <string.h>

#include "check.h"
#include "data/product.h"

static double entry(const fsvm_matrix *matrix, int transposed, fsvm_index i, fsvm_index j)
{
    return matrix->values[transposed ? j * matrix->n_columns + i : i * matrix->n_columns + j];
}

/* The output starts with other values, which the product must replace. */
static void product_agrees_with_loops(const fsvm_simd *simd, const fsvm_index shape[3], int form)
{
    const fsvm_index n = shape[0], n_features = shape[1], m = shape[2];
    const int transposed = form & 1, sparse = form >> 1;
    const fsvm_matrix left = check_matrix(n, n_features, 0.5, 0), old = check_matrix(n, m, 1, 0);
    const fsvm_matrix right =
        check_matrix(transposed ? m : n_features, transposed ? n_features : m, 1, 0);
    double *out = check_take(n * m, sizeof *out);
    memcpy(out, old.values, (size_t)(n * m) * sizeof *out);
    const fsvm_product product = {sparse ? check_csr(&left) : left, right, transposed, out};
    check_case("%s, %d x %d x %d, form %d", simd->name, (int)n, (int)n_features, (int)m, form);
    CHECK(fsvm_product_compute(&product, simd, check_team(3)) == FSVM_OK);
    for (fsvm_index i = 0; i < n; i++) {
        for (fsvm_index j = 0; j < m; j++) {
            double expected = 0;
            for (fsvm_index k = 0; k < n_features; k++)
                expected += entry(&left, 0, i, k) * entry(&right, transposed, k, j);
            CHECK_NEAR(out[i * m + j], expected, 4 * (double)n_features * DBL_EPSILON);
        }
    }
}

int main(void)
{
    const fsvm_index shapes[][3] = {{1, 1, 1}, {3, 20, 490}, {4, 9, 3}, {200, 5, 7}, {9, 260, 485}};
    for (int s = 0; check_simd(s); s++)
        for (int k = 0; k < COUNT(shapes); k++)
            for (int form = 0; form < 4; form++)
                product_agrees_with_loops(check_simd(s), shapes[k], form);
    return check_summary();
}
