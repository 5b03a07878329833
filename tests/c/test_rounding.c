/* The bound on single-precision sums, against the textbook kernel. */
#include "check.h"
#include "kernel/rounding.h"

/* Returns the largest fraction of the bound that any row's error takes. */
static double fraction_of_bound(const fsvm_matrix *x, const fsvm_points *points, int signs)
{
    const fsvm_index n = x->n_rows;
    fsvm_index *index = check_take(n, sizeof *index);
    double *weights = check_take(n, sizeof *weights), *sums = check_take(n, sizeof *sums);
    for (fsvm_index j = 0; j < n; j++) {
        index[j] = j;
        weights[j] = signs ? 1e30 * check_uniform() : 0.1; /* equal weights round alike */
    }
    const fsvm_list all = {index, n};
    fsvm_arena arena = {0};
    fsvm_gram gram;
    fsvm_rounding rounding = {{0}};
    fsvm_gram_init(&gram, points, &points->rows[FSVM_SINGLE], n, check_team(2), &arena);
    CHECK(fsvm_gram_apply(&gram, all, all, weights, NULL, sums) == FSVM_OK);
    fsvm_rounding_add(&rounding, points, all, weights);
    fsvm_arena_release(&arena);

    double largest = 0;
    for (fsvm_index i = 0; i < n; i += 1 + n / 50) {
        for (fsvm_index j = 0; j < n; j++)
            sums[i] -= weights[j] * check_kernel(points->kernel, x, i, x, j);
        largest = fmax(largest, fabs(sums[i]) / fsvm_rounding_bound(&rounding, points, i));
    }
    return largest;
}

/* Two fifths of the rows move off by `apart`: their expanded distances then cancel. */
static void test_shape(int n, int n_features, double density, double gamma, double apart)
{
    const fsvm_matrix x = check_matrix(n, n_features, density, 0);
    const fsvm_kernel rbf = {1, {TERM(rbf, gamma, 0, 0)}};
    for (int i = 0; i < n; i++)
        ((double *)x.values)[i * n_features] += i % 5 < 2 ? apart : 0;
    for (int s = 0; check_simd(s); s++) {
        check_case("%d x %d, gamma %g, %s", n, n_features, gamma, check_simd(s)->name);
        fsvm_arena arena = {0};
        fsvm_points points;
        CHECK(fsvm_points_prepare_for_fit(&points, &x, &rbf, 1, check_simd(s), check_team(1),
                                          &arena) == FSVM_OK);
        if (CHECK(fsvm_rounding_is_bounded(&points))) {
            const double fraction =
                fmax(fraction_of_bound(&x, &points, 0), fraction_of_bound(&x, &points, 1));
            CHECK(fraction <= 1);
            CHECK(fraction > 1e-5); /* or it would be too loose to use */
        }
        fsvm_arena_release(&arena);
    }
}

static int is_bounded(fsvm_step step, int n_features)
{
    const fsvm_matrix x = check_matrix(20, n_features, 1, 0);
    const fsvm_kernel kernel = {1, {step}};
    fsvm_arena arena = {0};
    fsvm_points points;
    fsvm_points_prepare_for_fit(&points, &x, &kernel, 1, fsvm_simd_find(NULL), check_team(1),
                                &arena);
    const int bounded = fsvm_rounding_is_bounded(&points);
    fsvm_arena_release(&arena);
    return bounded;
}

int main(void)
{
    test_shape(700, 2, 1, 1e-4, 0);
    test_shape(700, 3, 1, 0.3, 0);
    test_shape(300, 2, 1, 0.5, 150);
    test_shape(150, 100, 1, 0.01, 300);
    test_shape(150, 400, 0.2, 0.02, 0);
    CHECK(!is_bounded((fsvm_step)TERM(laplacian, 0.2, 0, 0), 4));
    CHECK(!is_bounded((fsvm_step)TERM(poly, 0.2, 1, 3), 4));
    CHECK(!is_bounded((fsvm_step)TERM(rbf, 1e6, 0, 0), 4));  /* direct differences */
    CHECK(!is_bounded((fsvm_step)TERM(rbf, 5, 0, 0), 3000)); /* an argument off by more than 1 */
    return check_summary();
}
