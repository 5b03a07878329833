/* The bounds on single-precision sums, against the textbook kernel and double precision. */
#include "check.h"
#include "kernel/prediction.h"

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

static fsvm_status predict(fsvm_predictor *predictor, const fsvm_matrix *x, fsvm_answer answer,
                           void *out)
{
    const fsvm_voting voting = {.answer = answer, .n_classes = 2, .n_pairs = 1};
    return fsvm_prediction_run(predictor, x, &voting, check_team(2), out);
}

/* Every row is the same point, and the intercept puts it ever nearer to the boundary, on either
 * side. A bound that was too tight would then give it the label of its rounding error. */
static void labels_follow_decision_values(const fsvm_matrix *x, const fsvm_kernel *kernel,
                                          const fsvm_simd *simd)
{
    enum { COPIES = 32 };
    const fsvm_index n = x->n_rows, d = x->n_columns, sizes[] = {n / 2, n - n / 2};
    double intercept = 0, value, *copies = check_take(COPIES * d, sizeof *copies);
    for (fsvm_index e = 0; e < COPIES * d; e++)
        copies[e] = x->values[e % d];
    const fsvm_matrix z = fsvm_matrix_of(COPIES, d, copies), one = fsvm_matrix_slice(&z, 0, 1);
    fsvm_predictor predictor = {
        .simd = simd,
        .n_outputs = 1,
        .intercepts = &intercept,
        .expansion = {*kernel, *x, NULL, n, 2, sizes, check_matrix(1, n, 1, 0.5).values}};
    fsvm_arena arena = {0};
    CHECK(fsvm_predictor_prepare(&predictor, check_team(1), &arena) == FSVM_OK);
    CHECK(predictor.label_rounding.weights);
    CHECK(predict(&predictor, &one, FSVM_DECISIONS, &value) == FSVM_OK);
    for (double margin = 1; margin > 1e-12; margin /= 10) {
        for (int side = 0; side < 2; side++) {
            fsvm_index winners[COPIES];
            intercept = (side ? margin : -margin) - value;
            CHECK(predict(&predictor, &z, FSVM_WINNERS, winners) == FSVM_OK);
            CHECK(winners[0] == side && winners[COPIES - 1] == side);
        }
    }
    fsvm_predictor_release(&predictor);
    fsvm_arena_release(&arena);
}

static void test_matrix(fsvm_matrix x, fsvm_step step)
{
    const fsvm_kernel kernel = {1, {step}};
    for (int s = 0; check_simd(s); s++) {
        check_case("%d x %d, %s, gamma %g, %s", (int)x.n_rows, (int)x.n_columns, step.term->name,
                   step.parameters.gamma, check_simd(s)->name);
        fsvm_arena arena = {0};
        fsvm_points points;
        CHECK(fsvm_points_prepare(&points, &x, &kernel, FOR_FIT, check_simd(s), check_team(1),
                                  &arena) == FSVM_OK);
        if (CHECK(fsvm_rounding_is_bounded(&points))) {
            const double fraction =
                fmax(fraction_of_bound(&x, &points, 0), fraction_of_bound(&x, &points, 1));
            CHECK(fraction <= 1);
            CHECK(fraction > 1e-5); /* or it would be too loose to use */
            labels_follow_decision_values(&x, &kernel, check_simd(s));
        }
        fsvm_arena_release(&arena);
    }
}

/* Two fifths of the rows move off by `apart`: their expanded distances then cancel. */
static void test_shape(int n, int n_features, double density, double gamma, double apart)
{
    const fsvm_matrix x = check_matrix(n, n_features, density, 0);
    for (int i = 0; i < n; i++)
        ((double *)x.values)[i * n_features] += i % 5 < 2 ? apart : 0;
    test_matrix(x, (fsvm_step)TERM(rbf, gamma, 0, 0));
}

static int is_bounded(fsvm_step step, int n_features)
{
    const fsvm_matrix x = check_matrix(20, n_features, 1, 0);
    const fsvm_kernel kernel = {1, {step}};
    fsvm_arena arena = {0};
    fsvm_points points;
    fsvm_points_prepare(&points, &x, &kernel, FOR_FIT, fsvm_simd_find(NULL), check_team(1), &arena);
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
    test_matrix(check_grid_matrix(300, 100, 0.6, 1, 0.1, 0), (fsvm_step)TERM(rbf, 9, 0, 0));
    test_matrix(check_grid_matrix(300, 100, 0.6, 1, 0.1, 0), (fsvm_step)TERM(laplacian, 0.9, 0, 0));
    test_matrix(check_grid_matrix(300, 60, 1, 255, 1, 0), (fsvm_step)TERM(rbf, 1e-5, 0, 0));
    CHECK(!is_bounded((fsvm_step)TERM(laplacian, 0.2, 0, 0), 4));
    CHECK(!is_bounded((fsvm_step)TERM(poly, 0.2, 1, 3), 4));
    CHECK(!is_bounded((fsvm_step)TERM(rbf, 1e6, 0, 0), 4));  /* direct differences */
    CHECK(!is_bounded((fsvm_step)TERM(rbf, 5, 0, 0), 3000)); /* an argument off by more than 1 */
    return check_summary();
}
