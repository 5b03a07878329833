/* Shapley values on every table, against the sum over all coalitions of libm's kernel. */
#include "check.h"

#include "kernel/shapley.h"

enum { FEATURES = 9, VECTORS = 19, ROWS = 5, BACKGROUND = 2 };

static const fsvm_kernel KERNEL = {
    3, {TERM(rbf, 0.7, 0, 0), TERM(laplacian, 0.2, 0, 0), {.operation = FSVM_MULTIPLY}}};

/* Adds the terms of one background row. */
static void enumerate(const fsvm_matrix *z, const double *weights, const double *row,
                      const double *other, double *values)
{
    double hybrid[FEATURES];
    const fsvm_matrix x = fsvm_matrix_of(1, FEATURES, hybrid);
    for (int members = 0; members < 1 << FEATURES; members++) {
        double worth = 0, size = 0;
        for (int k = 0; k < FEATURES; k++) {
            hybrid[k] = members >> k & 1 ? row[k] : other[k];
            size += members >> k & 1;
        }
        for (int v = 0; v < VECTORS; v++)
            worth += weights[v] * check_kernel(&KERNEL, &x, 0, z, v);
        for (int k = 0; k < FEATURES; k++) {
            const double is_in = members >> k & 1, rest = size - is_in;
            values[k] += (2 * is_in - 1) * worth * tgamma(rest + 1) * tgamma(FEATURES - rest) /
                         tgamma(FEATURES + 1) / BACKGROUND;
        }
    }
}

int main(void)
{
    const fsvm_matrix z = check_matrix(VECTORS, FEATURES, 1, 0);
    const double *rows = check_matrix(ROWS, FEATURES, 0.7, 0).values;
    const double *background = check_matrix(BACKGROUND, FEATURES, 0.7, 0).values;
    const double *weights = check_matrix(1, VECTORS, 1, 0).values;
    double gammas[FSVM_N_DISTANCES * FEATURES] = {0}, expected[ROWS * FEATURES] = {0};
    fsvm_index players[FEATURES];
    for (int k = 0; k < FEATURES; k++) {
        players[k] = k;
        gammas[k] = 0.7;
        gammas[FEATURES + k] = 0.2;
    }
    for (int i = 0; i < ROWS; i++)
        for (int b = 0; b < BACKGROUND; b++)
            enumerate(&z, weights, rows + i * FEATURES, background + b * FEATURES,
                      expected + i * FEATURES);

    const fsvm_product_model model = {FEATURES, FEATURES, VECTORS,  1,
                                      players,  gammas,   z.values, weights};
    for (int s = 0; check_simd(s); s++) {
        double found[ROWS * FEATURES] = {0};
        check_case("%s", check_simd(s)->name);
        CHECK(fsvm_shapley_values(&model, rows, ROWS, background, BACKGROUND, check_simd(s),
                                  check_team(2), found) == FSVM_OK);
        for (int e = 0; e < ROWS * FEATURES; e++)
            CHECK_NEAR(found[e], expected[e], 1e-13);
    }
    return check_summary();
}
