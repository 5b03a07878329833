/* Whatever is built on tiles, against the textbook kernel: in every layout, table and precision. */
#include <string.h>

#include "check.h"
#include "kernel/gram.h"
#include "kernel/locality.h"
#include "kernel/pairwise.h"
#include "kernel/prediction.h"

static const fsvm_kernel KERNELS[] = {
    {1, {TERM(rbf, 0.3, 0, 0)}},
    {1, {TERM(laplacian, 0.2, 0, 0)}},
    {1, {TERM(matern, 0.2, 0, 1)}},
    {3, {TERM(cosine, 0, 0, 0), TERM_ON(0, 1, tanimoto, 0, 0, 0), {.operation = FSVM_ADD}}},
    {1, {TERM(linear, 0, 0, 0)}},
    {1, {TERM(poly, 0.2, 1, 3)}},
    {1, {TERM(sigmoid, 0.4, -0.5, 0)}},
    {6,
     {TERM(rbf, 0.3, 0, 0),
      TERM(poly, 0.2, 1, 2),
      {.operation = FSVM_MULTIPLY},
      TERM(linear, 0, 0, 0),
      SCALE(0.1),
      {.operation = FSVM_ADD}}},
};
enum { DISTANCE_KERNELS = 3, NEW_ROWS = 53 };

typedef struct {
    const fsvm_kernel *kernel;
    fsvm_matrix x, z;
    double *square, *across, *weights; /* K(x, x), K(x, z), and two lines for the rows of x */
} fixture;

static double *textbook_matrix(const fsvm_kernel *kernel, const fsvm_matrix *x,
                               const fsvm_matrix *z)
{
    double *values = check_take(x->n_rows * z->n_rows, sizeof *values);
    for (fsvm_index e = 0; e < x->n_rows * z->n_rows; e++)
        values[e] = check_kernel(kernel, x, e / z->n_rows, z, e % z->n_rows);
    return values;
}

static void check_products(const fixture *f, fsvm_index n_columns, const double *sums,
                           double tolerance)
{
    const fsvm_index n = f->x.n_rows;
    for (fsvm_index i = 0; i < n; i++) {
        double sum = 0;
        for (fsvm_index j = 0; j < n_columns; j++)
            sum += f->square[i * n + j] * f->weights[j];
        CHECK_NEAR(sums[i], sum, tolerance * (double)n);
    }
}

static void gram_matches(const fixture *f, const fsvm_points *points, fsvm_precision precision)
{
    const fsvm_index n = f->x.n_rows;
    const double tolerance = precision == FSVM_DOUBLE ? 1e-12 : 1e-4;
    const fsvm_list all = {NULL, n};
    fsvm_arena arena = {0};
    fsvm_gram gram;
    fsvm_gram_init(&gram, points, &points->rows[precision], 40, check_team(2), &arena);
    void *square = fsvm_arena_take(&arena, n * n, fsvm_real_size(precision));
    double *sums = check_take(n, sizeof *sums);
    float **keep = check_take(n, sizeof *keep);
    keep[n - 1] = check_take(n, sizeof **keep);

    CHECK(fsvm_gram_square(&gram, all, square, n) == FSVM_OK);
    for (fsvm_index e = 0; e < n * n; e++)
        CHECK_NEAR(fsvm_real_get(precision, square, e), f->square[e], tolerance);
    CHECK(fsvm_gram_apply(&gram, all, all, f->weights, keep, sums) == FSVM_OK);
    check_products(f, n, sums, tolerance);
    for (fsvm_index i = 0; i < n; i++)
        CHECK_NEAR(keep[n - 1][i], f->square[i * n + n - 1], 1e-4);
    sums = check_take(n, sizeof *sums);
    CHECK(fsvm_gram_apply_leading(&gram, all, n - n / 4, f->weights, sums) == FSVM_OK);
    check_products(f, n - n / 4, sums, tolerance);
    fsvm_arena_release(&arena);
}

/* The first call takes a batch of one row, and the others take the packed vectors. */
static void rows_alone_have_the_same_bits(fsvm_predictor *predictor, const fsvm_matrix *z,
                                          const fsvm_voting *voting, const double *in_batch)
{
    for (fsvm_index first = 0; first + 2 <= z->n_rows; first += 10) {
        const fsvm_matrix few = fsvm_matrix_slice(z, first, 1 + first / 10 % 2);
        double values[2 * 3];
        CHECK(fsvm_prediction_run(predictor, &few, voting, check_team(2), values) == FSVM_OK);
        CHECK(memcmp(values, in_batch + first * voting->n_pairs,
                     (size_t)(few.n_rows * voting->n_pairs) * sizeof *values) == 0);
    }
    CHECK(predictor->packed.is_ready);
}

/* The decision values of a regression, which has one class, or of the three pairs of three. */
static void prediction_matches(const fixture *f, const fsvm_matrix *x, fsvm_matrix z, int n_classes,
                               const fsvm_simd *simd)
{
    const fsvm_index n = x->n_rows, sizes[] = {n / 3, n / 2 - n / 3, n - n / 2};
    const int n_outputs = n_classes, pair_of[3][2] = {{0, 1}, {0, 2}, {1, 2}};
    const double intercepts[] = {0.5, -1, 2};
    fsvm_predictor predictor = {
        .simd = simd,
        .n_outputs = n_outputs,
        .intercepts = intercepts,
        .expansion = {*f->kernel, *x, NULL, n, n_classes, n_classes == 1 ? &n : sizes, f->weights}};
    const fsvm_voting voting = {
        .answer = FSVM_DECISIONS, .n_classes = n_classes, .n_pairs = n_outputs};
    double *values = check_take(n_outputs * z.n_rows, sizeof *values);
    fsvm_arena arena = {0};
    CHECK(fsvm_predictor_prepare(&predictor, check_team(2), &arena) == FSVM_OK);
    CHECK(fsvm_prediction_run(&predictor, &z, &voting, check_team(2), values) == FSVM_OK);
    rows_alone_have_the_same_bits(&predictor, &z, &voting, values);
    fsvm_predictor_release(&predictor);
    fsvm_arena_release(&arena);

    for (fsvm_index j = 0; j < z.n_rows; j++) {
        double expected[3] = {0};
        for (fsvm_index i = 0; i < n; i++) {
            const int label = n_classes == 1 ? 0 : (i >= n / 3) + (i >= n / 2);
            for (int line = 0; line < fsvm_max(n_classes - 1, 1); line++)
                expected[pair_of[label][line]] +=
                    f->weights[line * n + i] * f->across[i * NEW_ROWS + j];
        }
        for (int pair = 0; pair < n_outputs; pair++)
            CHECK_NEAR(values[n_outputs * j + pair], expected[pair] + intercepts[pair],
                       1e-12 * (double)n);
    }
}

static void everything_matches(const fixture *f, fsvm_matrix x, fsvm_matrix z,
                               const fsvm_simd *simd)
{
    fsvm_arena arena = {0};
    fsvm_points points;
    CHECK(fsvm_points_prepare(&points, &x, f->kernel, FOR_FIT, simd, check_team(2), &arena) ==
          FSVM_OK);
    gram_matches(f, &points, FSVM_DOUBLE);
    if (points.has_single)
        gram_matches(f, &points, FSVM_SINGLE);

    double *across = fsvm_arena_take(&arena, x.n_rows * NEW_ROWS, sizeof *across);
    CHECK(fsvm_pairwise_matrix(f->kernel, &x, &z, simd, check_team(2), across) == FSVM_OK);
    for (fsvm_index e = 0; e < x.n_rows * NEW_ROWS; e++)
        CHECK_NEAR(across[e], f->across[e], 1e-12);
    for (int n_classes = 1; n_classes <= 3; n_classes += 2)
        prediction_matches(f, &x, z, n_classes, simd);
    fsvm_arena_release(&arena);
}

static void test_matrices(fsvm_matrix x, fsvm_matrix z, int n_kernels)
{
    const int n = (int)x.n_rows, n_features = (int)x.n_columns;
    fixture f = {.x = x, .z = z, .weights = (double *)check_matrix(2, n, 0.8, 0).values};
    const fsvm_matrix xs[] = {f.x, check_csr(&f.x)}, zs[] = {f.z, check_csr(&f.z)};
    for (int k = 0; k < n_kernels; k++) {
        f.kernel = &KERNELS[k];
        f.square = textbook_matrix(f.kernel, &f.x, &f.x);
        f.across = textbook_matrix(f.kernel, &f.x, &f.z);
        for (int s = 0; check_simd(s); s++) {
            for (int form = 0; form < 2; form++) {
                check_case("%d x %d, kernel %d, %s, form %d", n, n_features, k, check_simd(s)->name,
                           form);
                everything_matches(&f, xs[form], zs[(form + k + s) % 2], check_simd(s));
            }
        }
    }
}

static void test_shape(int n, int n_features, double density, double offset)
{
    test_matrices(check_matrix(n, n_features, density, offset),
                  check_matrix(NEW_ROWS, n_features, density, offset),
                  offset != 0 ? DISTANCE_KERNELS : COUNT(KERNELS));
}

/* With strays, every third new row is off the grid. */
static void test_grid(int top, double step, double origin, int has_strays)
{
    enum { N_FEATURES = 70 };
    const fsvm_matrix x = check_grid_matrix(61, N_FEATURES, 0.6, top, step, origin);
    const fsvm_matrix z = check_grid_matrix(NEW_ROWS, N_FEATURES, 0.6, top, step, origin);
    for (int i = 1; has_strays && i < NEW_ROWS; i += 3)
        ((double *)z.values)[i * N_FEATURES + i] += step / 3;
    test_matrices(x, z, COUNT(KERNELS));
}

static void bits_are_encoded_for_the_laplacian(void)
{
    const fsvm_matrix x = check_grid_matrix(61, 70, 0.6, 1, 1, 0);
    for (int s = 0; check_simd(s); s++) {
        fsvm_arena arena = {0};
        fsvm_points points;
        check_case("bits, %s", check_simd(s)->name);
        CHECK(fsvm_points_prepare(&points, &x, &KERNELS[1], FOR_FIT, check_simd(s), check_team(1),
                                  &arena) == FSVM_OK);
        CHECK(fsvm_points_are_integer(&points) && points.has_single);
        fsvm_arena_release(&arena);
    }
}

/* Enough rows for a k-d tree, and a kernel so narrow that most tiles are skipped. */
static void skipped_tiles_change_no_product(void)
{
    const fsvm_kernel kernel = {1, {TERM(rbf, 2000, 0, 0)}};
    const fsvm_matrix x = check_matrix(4200, 2, 1, 0);
    fsvm_matrix sorted = x;
    const fsvm_locality *locality;
    const double *weights = check_matrix(1, x.n_rows, 1, 0).values;
    const fsvm_list all = {NULL, x.n_rows};
    double *sums = check_take(x.n_rows, sizeof *sums);
    fsvm_arena arena = {0};
    fsvm_points points;
    fsvm_gram gram;
    check_case("skipping");
    CHECK(fsvm_locality_find(&locality, &sorted, &kernel, check_team(2), &arena) == FSVM_OK &&
          locality);
    CHECK(fsvm_points_prepare(&points, &sorted, &kernel, FOR_FIT, fsvm_simd_find(NULL),
                              check_team(2), &arena) == FSVM_OK);
    points.locality = locality;
    fsvm_gram_init(&gram, &points, &points.rows[FSVM_DOUBLE], 256, check_team(2), &arena);
    CHECK(fsvm_gram_apply(&gram, all, all, weights, NULL, sums) == FSVM_OK);
    for (fsvm_index i = 0; i < x.n_rows; i += 41) {
        double sum = 0;
        for (fsvm_index j = 0; j < x.n_rows; j++)
            sum += weights[j] * check_kernel(&kernel, &x, sorted.order[i], &x, sorted.order[j]);
        CHECK_NEAR(sums[i], sum, 1e-10);
    }
    fsvm_arena_release(&arena);
}

int main(void)
{
    skipped_tiles_change_no_product();
    test_shape(1, 1, 1, 0);
    test_shape(9, 3, 0, 0);
    test_shape(129, 5, 1, 0);
    test_shape(97, 20, 0.2, 0);
    test_shape(49, 300, 0.01, 0);
    test_shape(50, 4, 1, 1e9);   /* an offset */
    test_shape(50, 2, 0.6, 1e6); /* far-apart clusters */
    test_shape(600, 3, 1, 0);    /* more vectors than one packed block holds */
    bits_are_encoded_for_the_laplacian();
    test_grid(1, 0.25, 0, 0);
    test_grid(1, 0.25, -0.125, 1);
    test_grid(255, 1 / 1020.0, 0, 1);
    return check_summary();
}
