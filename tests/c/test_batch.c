/* Each model of a batch, against the optimality conditions and against its problem solved alone. */
#include <stdlib.h>
#include <string.h>

#include "batch/sigmoid.h"
#include "problems.h"

static const fsvm_kernel RBF = {1, {TERM(rbf, 1, 0, 0)}}, LINEAR = {1, {TERM(linear, 0, 0, 0)}};
static const fsvm_smo_settings SETTINGS = {
    .tol = 1e-7, .max_iter = -1, .cache_bytes = 1e8, .shrinking = 1};
static const fsvm_warm_start COLD = {NULL, 1};

typedef struct {
    const char *name;
    const fsvm_kernel *kernel;
    fsvm_matrix x;
    fsvm_batch batch;
    double *gram; /* by places in the batch */
} fixture;

static fixture fixture_of(const char *name, formulation kind, const fsvm_kernel *kernel,
                          const fsvm_index *sizes, int n_classes, int n_variants, int n_features)
{
    fsvm_index n = 0;
    for (int label = 0; label < n_classes; label++)
        n += sizes[label];
    fixture f = {name,
                 kernel,
                 check_matrix(n + 1, n_features, 1, 0),
                 {0},
                 check_take(n * n, sizeof(double))};
    f.batch = batch_of(kind, &f.x, sizes, n_classes, n_variants, 1);
    for (fsvm_index i = 0; i < n; i++)
        for (fsvm_index j = 0; j <= i; j++)
            f.gram[i * n + j] = f.gram[j * n + i] =
                check_kernel(kernel, &f.x, f.batch.rows[i], &f.x, f.batch.rows[j]);
    return f;
}

static fixture precomputed(fixture f)
{
    static const fsvm_kernel PRECOMPUTED = {0};
    const fsvm_index n = f.x.n_rows;
    double *values = check_take(n * n, sizeof *values);
    for (fsvm_index e = 0; e < n * n; e++)
        values[e] = check_kernel(f.kernel, &f.x, e / n, &f.x, e % n);
    f.x = fsvm_matrix_of(n, n, values);
    f.kernel = &PRECOMPUTED;
    return f;
}

static fsvm_batch_solutions solved(const fixture *f, fsvm_warm_start start,
                                   fsvm_smo_settings settings, int threads)
{
    fsvm_batch_solutions out = batch_solutions_for(&f->batch);
    check_case("%s, formulation %d", f->name, f->batch.formulation);
    CHECK(fsvm_batch_solve(&f->x, f->kernel, &f->batch, start, &settings, fsvm_simd_find(NULL),
                           check_team(threads), &out) == FSVM_OK);
    return out;
}

/* One problem, read off the layout that batch/problems.h describes. */
typedef struct {
    fsvm_index number, size, *places, *entries, *rows;
    double *target, *lower, *upper, *ridge;
    double sides[2]; /* the sum of the bounds of each class */
} model;

static model model_of(const fsvm_batch *batch, fsvm_index number)
{
    const fsvm_index k = batch->n_classes, n = batch->size, n_pairs = k > 1 ? k * (k - 1) / 2 : 1;
    const fsvm_index variant = number / n_pairs;
    fsvm_index first = 0, second = number % n_pairs + (k > 1);
    while (second >= k)
        second -= k - 1 - ++first;
    model m = {number,
               0,
               check_take(n, sizeof(fsvm_index)),
               check_take(n, sizeof(fsvm_index)),
               check_take(n, sizeof(fsvm_index)),
               check_take(n, sizeof(double)),
               check_take(n, sizeof(double)),
               check_take(n, sizeof(double)),
               check_take(n, sizeof(double)),
               {0, 0}};
    for (int side = 0; side < (k > 1 ? 2 : 1); side++) {
        const fsvm_index label = side ? second : first, other = side ? first : second;
        const fsvm_index line = variant * fsvm_max(k - 1, 1) + other - (other > label);
        for (fsvm_index at = batch->class_starts[label]; at < batch->class_starts[label + 1];
             at++) {
            const double bound = batch->bounds[variant * n + at];
            const fsvm_index i = m.size++;
            m.places[i] = at;
            m.entries[i] = line * n + at;
            m.rows[i] = batch->rows[at];
            m.target[i] = batch->target ? batch->target[at]
                                        : (batch->formulation == FSVM_C_SVC) * (1 - 2 * side);
            const int has_ridge = batch->squared && bound > 0;
            const double box = has_ridge ? INFINITY : bound;
            m.ridge[i] = has_ridge ? 0.5 / bound : 0;
            m.upper[i] = side ? 0 : box;
            m.lower[i] = side || batch->target ? -box : 0;
            m.sides[side] += bound;
        }
    }
    return m;
}

static fsvm_index count_models(const fsvm_batch *batch)
{
    return batch->n_variants * fsvm_batch_pairs(batch);
}

static int lacks_a_class(const fsvm_batch *batch, const model *m)
{
    return batch->n_classes > 1 && (m->sides[0] == 0 || m->sides[1] == 0);
}

static void check_constraints(const fsvm_batch *batch, const model *m, double sum, double norm)
{
    const double budget = batch->nu * (m->sides[0] + m->sides[1]), rounding = 1e-9 * (1 + norm);
    CHECK_NEAR(sum, batch->formulation == FSVM_ONE_CLASS ? budget : 0, rounding);
    if (batch->formulation == FSVM_NU_SVC || batch->formulation == FSVM_NU_SVR)
        CHECK_NEAR(norm, budget, rounding);
}

/* It is feasible, its products are right, and with its multipliers no variable gains by moving. */
static void check_model(const fixture *f, const model *m, const fsvm_batch_solutions *out)
{
    const fsvm_index p = m->number;
    const double scale = out->scale[p], slack = 2 * SETTINGS.tol;
    double sum = 0, norm = 0, squared_norm = 0;
    for (fsvm_index i = 0; i < m->size; i++) {
        double product = 0;
        for (fsvm_index j = 0; j < m->size; j++)
            product +=
                f->gram[m->places[i] * f->batch.size + m->places[j]] * out->coef[m->entries[j]];
        CHECK_NEAR(out->products[m->entries[i]], product, slack);
        const double beta = scale * out->coef[m->entries[i]];
        const double error = m->target[i] - scale * (product + out->bias[p]) - m->ridge[i] * beta;
        CHECK(m->lower[i] - 1e-14 <= beta && beta <= m->upper[i] + 1e-14);
        if (beta < m->upper[i] - 1e-14)
            CHECK(error - (beta >= 0 ? 1 : -1) * out->epsilon[p] <=
                  slack * fmax(scale, fabs(out->bias[p]) * scale));
        if (beta > m->lower[i] + 1e-14)
            CHECK(error - (beta > 0 ? 1 : -1) * out->epsilon[p] >=
                  -slack * fmax(scale, fabs(out->bias[p]) * scale));
        sum += beta;
        norm += fabs(beta);
        squared_norm += beta / scale * product;
    }
    check_constraints(&f->batch, m, sum, norm);
    CHECK_NEAR(out->squared_norm[p], squared_norm, slack * norm / scale);
}

static void check_optimal(const fixture *f, const fsvm_batch_solutions *out)
{
    for (fsvm_index p = 0; p < count_models(&f->batch); p++) {
        const model m = model_of(&f->batch, p);
        check_case("%s, formulation %d, problem %d", f->name, f->batch.formulation, (int)p);
        CHECK(out->reports.stop[p] == FSVM_CONVERGED);
        if (!lacks_a_class(&f->batch, &m)) {
            check_model(f, &m, out);
            continue;
        }
        CHECK(out->bias[p] == (m.sides[0] > 0) - (m.sides[1] > 0));
        for (fsvm_index i = 0; i < m.size; i++)
            CHECK(out->coef[m.entries[i]] == 0);
    }
}

/* A C-SVC from 0, without the rows of a fold, or with all of them for -1. */
static fsvm_solution solved_alone(const fixture *f, const model *m, int fold)
{
    double *lower = check_take(m->size, sizeof *lower), *upper = check_take(m->size, sizeof *upper);
    double *ridge = check_take(m->size, sizeof *ridge);
    for (fsvm_index i = 0; i < m->size; i++) {
        const int is_held_out = fold >= 0 && f->batch.folds[m->places[i]] == fold;
        lower[i] = is_held_out ? 0 : m->lower[i];
        upper[i] = is_held_out ? 0 : m->upper[i];
        ridge[i] = is_held_out ? 0 : m->ridge[i];
    }
    const fsvm_dual problem = {.formulation = FSVM_C_SVC,
                               .size = m->size,
                               .rows = m->rows,
                               .target = m->target,
                               .lower = lower,
                               .upper = upper,
                               .ridge = f->batch.squared ? ridge : NULL,
                               .unit = 1,
                               .resolution = 1};
    fsvm_solution s = problem_start(C_SVC, &problem);
    CHECK(problem_solve(&f->x, f->kernel, &problem, &SETTINGS, fsvm_simd_find(NULL), 1, &s) ==
          FSVM_OK);
    return s;
}

/* w is unique, although the coefficients need not be. */
static void check_against_single_solves(const fixture *f, const fsvm_batch_solutions *out)
{
    for (fsvm_index p = 0; p < count_models(&f->batch); p++) {
        const model m = model_of(&f->batch, p);
        if (lacks_a_class(&f->batch, &m))
            continue;
        const fsvm_solution alone = solved_alone(f, &m, -1);
        CHECK_NEAR(out->reports.dual[p], alone.certificate.dual, 1e-6 * alone.certificate.dual);
        for (fsvm_index i = 0; i < m.size; i++)
            CHECK_NEAR(out->products[m.entries[i]], m.target[i] - alone.residual[i], 1e-4);
    }
}

static void check_same_bits(const fsvm_batch *batch, const fsvm_batch_solutions *a,
                            const fsvm_batch_solutions *b)
{
    const size_t bytes = (size_t)count_models(batch) * sizeof(double);
    const fsvm_index entries = batch->n_variants * fsvm_batch_lines(batch) * batch->size;
    CHECK(memcmp(a->coef, b->coef, (size_t)entries * sizeof(double)) == 0);
    CHECK(memcmp(a->products, b->products, (size_t)entries * sizeof(double)) == 0);
    CHECK(memcmp(a->bias, b->bias, bytes) == 0 && memcmp(a->sigmoids, b->sigmoids, 2 * bytes) == 0);
    CHECK(memcmp(a->reports.gap, b->reports.gap, bytes) == 0);
}

static void is_optimal_on_any_number_of_threads(const fixture *f)
{
    fsvm_smo_settings no_cache = SETTINGS;
    no_cache.cache_bytes = 0;
    const fsvm_batch_solutions one = solved(f, COLD, SETTINGS, 1),
                               three = solved(f, COLD, SETTINGS, 3);
    check_same_bits(&f->batch, &one, &three);
    check_optimal(f, &one);
    if (f->batch.formulation == FSVM_C_SVC)
        check_against_single_solves(f, &one);
    const fsvm_batch_solutions uncached = solved(f, COLD, no_cache, 2);
    check_optimal(f, &uncached);
}

static void warm_starts_reach_the_optimum(fixture f)
{
    const fsvm_batch_solutions cold = solved(&f, COLD, SETTINGS, 1);
    fsvm_smo_settings looser = SETTINGS;
    looser.tol *= 10;
    const fsvm_batch_solutions again = solved(&f, (fsvm_warm_start){&cold, 1}, looser, 1);
    for (fsvm_index p = 0; p < count_models(&f.batch); p++)
        CHECK(again.reports.stop[p] == FSVM_CONVERGED &&
              (again.reports.iterations[p] == 0 || again.reports.solver[p] != FSVM_BLOCK_SMO));

    const double *old_bounds = f.batch.bounds;
    double *bounds = check_take(f.batch.n_variants * f.batch.size, sizeof *bounds);
    f.batch.bounds = bounds;
    for (int c = 0; c < 3; c++) {
        const double growth = (double[]){3, 0.4, 1}[c];
        for (fsvm_index e = 0; e < f.batch.n_variants * f.batch.size; e++)
            bounds[e] = growth * old_bounds[e];
        fsvm_batch_solutions start = cold;
        start.products = c == 1 ? NULL : cold.products;
        start.n_variants = c == 2 ? 1 : cold.n_variants;
        const fsvm_batch_solutions warm =
            solved(&f, (fsvm_warm_start){&start, growth}, SETTINGS, 2);
        check_optimal(&f, &warm);
    }
}

static double probability(const double a_and_b[2], double value)
{
    return 1 / (1 + exp(a_and_b[0] * value + a_and_b[1]));
}

/* The gradient of Platt's likelihood is 0, but for a slight penalty on the slope. */
static void check_likelihood_is_stationary(const fsvm_sigmoid_sample *sample,
                                           const double a_and_b[2])
{
    double counts[2] = {0, 0}, by_a = 0, by_b = 0;
    for (fsvm_index i = 0; i < sample->size; i++)
        counts[sample->signs[i] > 0] += sample->weights[i];
    for (fsvm_index i = 0; i < sample->size; i++) {
        const double target =
            sample->signs[i] > 0 ? (counts[1] + 1) / (counts[1] + 2) : 1 / (counts[0] + 2);
        const double error =
            sample->weights[i] * (target - probability(a_and_b, sample->fitted[i]));
        by_a += error * sample->fitted[i];
        by_b += error;
    }
    CHECK_NEAR(hypot(by_a, by_b) / (double)sample->size, 0, 1e-5);
}

/* The batch solves its folds only to a twentieth of the margin. */
static void sigmoids_fit_the_held_out_values(fixture f)
{
    batch_add_folds(&f.batch);
    const fsvm_batch_solutions out = solved(&f, COLD, SETTINGS, 1);
    for (fsvm_index p = 0; p < count_models(&f.batch); p++) {
        const model m = model_of(&f.batch, p);
        check_case("%s, sigmoid %d", f.name, (int)p);
        double *values = check_take(8 * m.size, sizeof *values), expected[2];
        double *fitted = values + 5 * m.size, *weights = fitted + m.size,
               *scratch = weights + m.size;
        fsvm_index *folds = check_take(m.size, sizeof *folds);
        for (int fold = 0; fold <= 5; fold++) { /* the last holds out nothing */
            const fsvm_solution s = solved_alone(&f, &m, fold);
            for (fsvm_index i = 0; i < m.size; i++) {
                weights[i] = m.upper[i] > m.lower[i];
                folds[i] = f.batch.folds[m.places[i]];
                values[fold * m.size + i] = m.target[i] - s.residual[i] + s.certificate.bias;
            }
        }
        const fsvm_sigmoid_sample sample = {m.size, m.target, weights, fitted, folds, values, 0};
        fsvm_sigmoid_fit(&sample, scratch, expected);
        CHECK(out.fold_stops[p] == FSVM_CONVERGED);
        for (int value = -1; value <= 1; value++)
            CHECK_NEAR(probability(out.sigmoids + 2 * p, value), probability(expected, value),
                       0.01);
        for (fsvm_index i = 0; i < m.size; i++)
            folds[i] = -1;
        fsvm_sigmoid_fit(&sample, scratch, expected);
        check_likelihood_is_stationary(&sample, expected);
    }
}

/* Also where a fold holds out all of a class, or a variant has none of it. */
static void folds_leave_the_models_optimal(fixture f)
{
    batch_add_folds(&f.batch);
    const fsvm_batch_solutions one = solved(&f, COLD, SETTINGS, 1),
                               three = solved(&f, COLD, SETTINGS, 3);
    check_same_bits(&f.batch, &one, &three);
    check_optimal(&f, &one);
    for (fsvm_index p = 0; p < count_models(&f.batch); p++) {
        const model m = model_of(&f.batch, p);
        check_case("%s, sigmoid %d", f.name, (int)p);
        CHECK(isfinite(one.sigmoids[2 * p]) && isfinite(one.sigmoids[2 * p + 1]));
        CHECK(lacks_a_class(&f.batch, &m) ||
              (one.sigmoids[2 * p] < 0 && one.fold_stops[p] == FSVM_CONVERGED));
    }
}

static void evaluation_agrees_with_the_solver(fixture f)
{
    f.batch.n_variants = 1;
    fsvm_smo_settings settings = SETTINGS;
    for (int c = 0; c < 2; c++, settings.max_iter = 5) {
        const fsvm_batch_solutions point = solved(&f, COLD, settings, 1);
        fsvm_batch_solutions out = batch_solutions_for(&f.batch);
        CHECK(fsvm_batch_evaluate(&f.batch, &point, settings.tol, &out) == FSVM_OK);
        CHECK(point.reports.stop[0] == (c ? FSVM_MAX_ITER : FSVM_CONVERGED));
        CHECK(out.reports.stop[0] == (c ? FSVM_RUNNING : FSVM_CONVERGED));
        CHECK_NEAR(out.bias[0], point.bias[0], 1e-9);
        CHECK_NEAR(out.reports.gap[0], point.reports.gap[0], 1e-9);
    }
}

static void linear_weights_are_the_sum_of_the_rows(const fixture *f)
{
    double *weights = NULL;
    fsvm_batch batch = f->batch;
    batch.n_variants = 1;
    fsvm_batch_solutions out = batch_solutions_for(&batch);
    out.weights = &weights;
    CHECK(fsvm_batch_solve(&f->x, f->kernel, &batch, COLD, &SETTINGS, fsvm_simd_find(NULL),
                           check_team(1), &out) == FSVM_OK);
    CHECK(weights);
    for (fsvm_index k = 0; weights && k < f->x.n_columns; k++) {
        double sum = 0;
        for (fsvm_index i = 0; i < batch.size; i++)
            sum += out.coef[i] * f->x.values[batch.rows[i] * f->x.n_columns + k];
        CHECK_NEAR(weights[k], sum, 1e-6);
    }
    free(weights);
}

/* The large pairs then fall back on subsamples. */
static void with_no_time_every_model_is_still_feasible(fixture f)
{
    fsvm_monitor monitor = fsvm_monitor_start(0, NULL, NULL);
    batch_add_folds(&f.batch);
    fsvm_batch_solutions out = batch_solutions_for(&f.batch);
    check_case("%s, with no time", f.name);
    CHECK(fsvm_batch_solve(&f.x, f.kernel, &f.batch, COLD, &SETTINGS, fsvm_simd_find(NULL),
                           (fsvm_team){2, &monitor}, &out) == FSVM_OK);
    for (fsvm_index p = 0; p < count_models(&f.batch); p++) {
        const model m = model_of(&f.batch, p);
        double sum = 0, norm = 0;
        for (fsvm_index i = 0; i < m.size; i++) {
            const double beta = out.coef[m.entries[i]];
            CHECK(m.lower[i] <= beta && beta <= m.upper[i]);
            sum += beta;
            norm += fabs(beta);
        }
        check_constraints(&f.batch, &m, sum, norm);
        CHECK(out.reports.stop[p] == FSVM_MAX_TIME && norm > 0);
        CHECK(isfinite(out.bias[p]) && out.sigmoids[2 * p] < 0);
    }
}

static void a_squared_loss_diverges_on_an_indefinite_kernel(fixture f)
{
    double *values = (double *)f.x.values;
    for (fsvm_index e = 0; e < f.x.n_rows * f.x.n_rows; e++)
        values[e] *= -10;
    fsvm_batch_solutions out = batch_solutions_for(&f.batch);
    check_case("an indefinite kernel, formulation %d", f.batch.formulation);
    CHECK(fsvm_batch_solve(&f.x, f.kernel, &f.batch, COLD, &SETTINGS, fsvm_simd_find(NULL),
                           check_team(1), &out) == FSVM_DIVERGED);
}

static void squared_losses_are_solved(formulation kind, const fsvm_kernel *kernel, fsvm_index n)
{
    const int n_classes = kind == C_SVC ? 2 : 1;
    const fsvm_index sizes[] = {n / n_classes, n / n_classes};
    fixture f = fixture_of("a squared loss", kind, kernel, sizes, n_classes, 2, 3);
    f.batch.squared = 1;
    is_optimal_on_any_number_of_threads(&f);
    warm_starts_reach_the_optimum(f);
    if (kernel != &LINEAR) /* a linear solver that is cut short keeps its own certificate */
        evaluation_agrees_with_the_solver(f);
    if (kind == C_SVC)
        sigmoids_fit_the_held_out_values(f);
    a_squared_loss_diverges_on_an_indefinite_kernel(precomputed(f));
}

int main(void)
{
    fsvm_index tiny[30];
    for (int label = 0; label < COUNT(tiny); label++)
        tiny[label] = 2 + label % 4;
    const fsvm_index small[] = {40, 50, 45}, large[] = {270, 290}, uneven[] = {20, 520, 0, 1, 300};
    const fsvm_index few[] = {90}, many[] = {560}, largest[] = {600, 600};
    const fixture fixtures[] = {
        fixture_of("small pairs", C_SVC, &RBF, small, 3, 3, 3),
        fixture_of("one large pair", C_SVC, &RBF, large, 2, 2, 3),
        fixture_of("tall linear", C_SVC, &LINEAR, large, 2, 2, 3),
        fixture_of("wide linear", C_SVC, &LINEAR, large, 2, 1, 700),
        fixture_of("small pairs", NU_SVC, &RBF, small, 3, 3, 8),
        fixture_of("one large pair", NU_SVC, &RBF, large, 2, 2, 8),
        fixture_of("many tiny classes", C_SVC, &RBF, tiny, COUNT(tiny), 1, 3),
        fixture_of("uneven classes", C_SVC, &RBF, uneven, COUNT(uneven), 2, 3),
        fixture_of("uneven linear", C_SVC, &LINEAR, uneven, COUNT(uneven), 1, 3),
        fixture_of("tall linear", SVR, &LINEAR, many, 1, 2, 3),
        precomputed(fixture_of("precomputed", C_SVC, &RBF, uneven, COUNT(uneven), 1, 3)),
    };
    for (int c = 0; c < COUNT(fixtures); c++) {
        is_optimal_on_any_number_of_threads(&fixtures[c]);
        warm_starts_reach_the_optimum(fixtures[c]);
        if (fixtures[c].batch.n_classes > 1)
            folds_leave_the_models_optimal(fixtures[c]);
    }
    for (int c = 0; c < 6; c++) {
        const formulation kind = (formulation[]){SVR, NU_SVR, ONE_CLASS}[c / 2];
        const fixture f =
            fixture_of(c % 2 ? "large" : "small", kind, &RBF, c % 2 ? many : few, 1, 2, 3);
        is_optimal_on_any_number_of_threads(&f);
        warm_starts_reach_the_optimum(f);
        evaluation_agrees_with_the_solver(f);
    }
    sigmoids_fit_the_held_out_values(fixture_of("small pairs", C_SVC, &RBF, small, 3, 2, 3));
    sigmoids_fit_the_held_out_values(fixtures[1]);
    sigmoids_fit_the_held_out_values(fixtures[2]);
    evaluation_agrees_with_the_solver(fixtures[1]);
    linear_weights_are_the_sum_of_the_rows(&fixtures[2]);
    with_no_time_every_model_is_still_feasible(
        fixture_of("small pairs", C_SVC, &RBF, small, 3, 2, 3));
    with_no_time_every_model_is_still_feasible(fixture_of("large", C_SVC, &RBF, largest, 2, 1, 3));
    for (int c = 0; c < 3; c++) { /* a small QP, working sets, and the linear solvers */
        squared_losses_are_solved(C_SVC, c < 2 ? &RBF : &LINEAR, c > 0 ? 560 : 60);
        squared_losses_are_solved(SVR, c < 2 ? &RBF : &LINEAR, c > 0 ? 560 : 60);
    }
    return check_summary();
}
