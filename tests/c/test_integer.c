/* Every table's integer tiles against plain sums, up to the limits of their range, and the grids
 * that encode their points. */
#include <string.h>

#include "check.h"
#include "data/panel.h"

static const fsvm_simd *simd; /* that encodes */

static fsvm_rows encoded(const fsvm_matrix *x, const fsvm_grid *grid, fsvm_arena *arena)
{
    fsvm_rows rows;
    fsvm_index n_off_grid = -1;
    CHECK(fsvm_rows_encode(&rows, x, grid, NULL, &n_off_grid, simd, check_team(2), arena) ==
          FSVM_OK);
    CHECK(n_off_grid == 0);
    return rows;
}

static void tile_is_exact(const fsvm_integer_ops *ops, const fsvm_matrix *x, const fsvm_rows *rows,
                          fsvm_measure measure, int n_rows, int width)
{
    const fsvm_index d = x->n_columns, n_words = rows->grid.n_words;
    fsvm_row *left = check_take(n_rows, sizeof *left);
    fsvm_index *chosen = check_take(width, sizeof *chosen);
    void *panel = check_take(width * n_words, sizeof(uint32_t));
    for (int i = 0; i < n_rows; i++)
        left[i] = (fsvm_row){fsvm_rows_words(rows, i % x->n_rows), NULL, n_words};
    for (int j = 0; j < width; j++)
        chosen[j] = j % x->n_rows;
    fsvm_panel_pack(panel, width, rows, chosen, 1);
    const fsvm_operands in = {left, n_rows, {panel, n_words, width}, NULL, NULL};
    double *doubles = check_take(n_rows * width, sizeof *doubles);
    float *floats = check_take(n_rows * width, sizeof *floats);
    fsvm_integer_formula formula = fsvm_grid_formula(&rows->grid, measure, -0.5, 3, FSVM_DOUBLE);
    ops->tile(&formula, &in, doubles);
    formula = fsvm_grid_formula(&rows->grid, measure, 2, 0, FSVM_SINGLE);
    ops->tile(&formula, &in, floats);

    for (int e = 0; e < n_rows * width; e++) {
        const double *a = x->values + e / width % x->n_rows * d;
        const double *b = x->values + chosen[e % width] * d;
        double sum = 0;
        for (fsvm_index k = 0; k < d; k++)
            sum += fsvm_measure_term(measure, a[k], b[k]);
        CHECK(doubles[e] == 3 - sum / 2);
        CHECK(floats[e] == (float)(2 * sum));
    }
}

/* The first row is all at the top and the second all 0, which gives the largest sums there are. */
static void test_tiles(fsvm_index n_features, int top, int most_vectors)
{
    const fsvm_matrix x = check_grid_matrix(11, n_features, 0.7, top, 1, 0);
    double *values = (double *)x.values;
    for (fsvm_index k = 0; k < n_features; k++) {
        values[k] = top;
        values[n_features + k] = 0;
    }
    const fsvm_grid bits = {
        {0, 1, 1, 0}, n_features, FSVM_HEADER_WORDS + fsvm_chunks(n_features, 32)};
    const fsvm_grid grid = top == 1 ? bits : fsvm_grid_widen(bits);
    fsvm_arena arena = {0};
    const fsvm_rows rows = encoded(&x, &grid, &arena);
    for (int s = 0; check_simd(s); s++) {
        const fsvm_integer_ops *ops = check_simd(s)->integer;
        check_case("%d features up to %d, %s", (int)n_features, top, check_simd(s)->name);
        for (fsvm_measure measure = FSVM_PRODUCT; measure <= FSVM_CHI2_DISTANCE; measure++) {
            for (int v = 1; v <= most_vectors && fsvm_grid_supports(&grid, measure); v++) {
                tile_is_exact(ops, &x, &rows, measure, 1, v * ops->lanes);
                tile_is_exact(ops, &x, &rows, measure, (2 - v % 2) * FSVM_TILE_ROW_MULTIPLE,
                              v * ops->lanes);
            }
        }
    }
    fsvm_arena_release(&arena);
}

static void codes_shrink_where_sums_would_overflow(void)
{
    check_case("range");
    CHECK(fsvm_grid_widen((fsvm_grid){.n_features = 33025}).levels.top == 255);
    CHECK(fsvm_grid_widen((fsvm_grid){.n_features = 33026}).levels.top == 254);
    fsvm_grid_guess guess;
    const fsvm_matrix x = check_grid_matrix(2, 33026, 1, 255, 1, 0);
    CHECK(!fsvm_grid_find(&x, &guess));
}

static void rows_are_decoded_as_they_came(int top, double step, double origin)
{
    check_case("up to %d, step %g, origin %g", top, step, origin);
    const fsvm_matrix x = check_grid_matrix(40, 301, 0.5, top, step, origin), csr = check_csr(&x);
    fsvm_grid_guess guess, of_csr;
    if (!CHECK(fsvm_grid_find(&x, &guess) && fsvm_grid_find(&csr, &of_csr)))
        return;
    CHECK(guess.grid.levels.origin == origin && guess.grid.levels.top == (top == 1 ? 1 : 255));
    CHECK(of_csr.grid.levels.step == guess.grid.levels.step && of_csr.length == guess.length);
    CHECK_NEAR(guess.grid.levels.step, step, 4 * DBL_EPSILON * step);
    guess.grid.levels.tolerance = 4 * DBL_EPSILON;
    fsvm_arena arena = {0};
    const fsvm_rows rows = encoded(&x, &guess.grid, &arena);
    const fsvm_rows sparse = encoded(&csr, &guess.grid, &arena);
    CHECK(memcmp(rows.values, sparse.values, (size_t)rows.stored * sizeof(uint32_t)) == 0);
    double *scratch = check_take(fsvm_rows_scratch_length(&rows), sizeof *scratch);
    for (fsvm_index i = 0; i < x.n_rows; i++) {
        double *dense = check_take(x.n_columns, sizeof *dense);
        fsvm_row_add(NULL, fsvm_rows_read(&rows, i, scratch), 1, dense);
        for (fsvm_index k = 0; k < x.n_columns; k++)
            CHECK_NEAR(origin + dense[k], x.values[i * x.n_columns + k],
                       8 * DBL_EPSILON * top * step);
    }
    fsvm_arena_release(&arena);
}

static void a_value_off_the_grid_is_noticed(int top)
{
    const double strays[] = {-1, 0.5, 1 + 1e-14, 1e-300, top + 1, 256 + top, 1e300, -1e300};
    fsvm_matrix x = check_grid_matrix(3, 70, 0.8, 1, 1, 0);
    fsvm_grid_guess guess;
    CHECK(fsvm_grid_find(&x, &guess));
    fsvm_grid grid = top == 1 ? guess.grid : fsvm_grid_widen(guess.grid);
    grid.levels.tolerance = 4 * DBL_EPSILON;
    uint32_t *words = check_take(grid.n_words, sizeof *words);
    for (int s = 0; s < COUNT(strays); s++) {
        check_case("up to %d, with %g", top, strays[s]);
        ((double *)x.values)[70 + 69] = strays[s];
        const fsvm_matrix csr = check_csr(&x);
        CHECK(fsvm_grid_encode(&grid, simd, &x, 0, words) &&
              !fsvm_grid_encode(&grid, simd, &x, 1, words));
        CHECK(fsvm_grid_encode(&grid, simd, &csr, 2, words) &&
              !fsvm_grid_encode(&grid, simd, &csr, 1, words));
    }
    check_case("a zero that is not stored");
    x = check_grid_matrix(1, 70, 0.5, 1, 1, 0);
    x = check_csr(&x);
    grid.levels.origin = 1;
    CHECK(!fsvm_grid_encode(&grid, simd, &x, 0, words));
}

int main(void)
{
    const int feature_counts[] = {1, 4, 31, 33, 130};
    simd = fsvm_simd_find(NULL);
    for (int d = 0; d < COUNT(feature_counts); d++) {
        test_tiles(feature_counts[d], 1, 7);
        test_tiles(feature_counts[d], 255, 7);
    }
    test_tiles(33025, 255, 1);
    test_tiles(70000, 1, 1); /* more bits than a 16-bit counter holds */
    codes_shrink_where_sums_would_overflow();
    for (int s = 0; (simd = check_simd(s)); s++) {
        rows_are_decoded_as_they_came(1, 1, 0);
        rows_are_decoded_as_they_came(1, 2, -1);
        rows_are_decoded_as_they_came(1, 1, -1);
        rows_are_decoded_as_they_came(255, 1 / 255.0, 0);
        rows_are_decoded_as_they_came(6, 0.5, -1.5);
        a_value_off_the_grid_is_noticed(1);
        a_value_off_the_grid_is_noticed(255);
    }
    const fsvm_matrix reals = check_matrix(50, 20, 1, 0);
    CHECK(!fsvm_grid_find(&reals, &(fsvm_grid_guess){.range = 0}));
    return check_summary();
}
