/* The routines by which a metric is learnt and applied. */
#include "check.h"
#include "data/cholesky.h"
#include "data/interpolation.h"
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

/* Function j has the knots 0, 1, 2 … and the heights (j + 1) times their squares. */
static void interpolation_follows_the_chords(fsvm_index n_knots)
{
    enum { ROWS = 200, COLUMNS = 3, FUNCTIONS = 2 };
    double *knots = check_take(n_knots * FUNCTIONS, sizeof *knots);
    double *heights = check_take(n_knots * FUNCTIONS, sizeof *heights);
    for (fsvm_index e = 0; e < n_knots * FUNCTIONS; e++) {
        knots[e] = (double)(e / FUNCTIONS);
        heights[e] = (double)(e % FUNCTIONS + 1) * knots[e] * knots[e];
    }
    double values[ROWS * COLUMNS], out[ROWS * FUNCTIONS];
    for (int e = 0; e < COUNT(values); e++)
        values[e] = round(8 * (double)n_knots * check_uniform()) / 4;
    const fsvm_index columns[FUNCTIONS] = {2, 0};
    const fsvm_interpolation functions = {columns, fsvm_matrix_of(n_knots, FUNCTIONS, knots),
                                          heights};
    const fsvm_matrix x = fsvm_matrix_of(ROWS, COLUMNS, values);
    fsvm_interpolation_apply(&functions, &x, out);
    check_case("%d knots", (int)n_knots);
    for (int e = 0; e < COUNT(out); e++) {
        const int i = e / FUNCTIONS, j = e % FUNCTIONS;
        const double at = fmin(fmax(values[i * COLUMNS + columns[j]], 0), (double)n_knots - 1);
        const double below = floor(at);
        CHECK(out[e] == (j + 1) * (below * below + (at - below) * (2 * below + 1)));
    }
}

int main(void)
{
    for (fsvm_index n_knots = 2; n_knots <= 33; n_knots++)
        interpolation_follows_the_chords(n_knots);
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
