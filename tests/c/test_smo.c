/* The solver's claims, against the optimality conditions on a textbook kernel matrix. */
#include <string.h>

#include "problems.h"

static const fsvm_kernel RBF = {1, {TERM(rbf, 1, 0, 0)}}, LINEAR = {1, {TERM(linear, 0, 0, 0)}};
static const fsvm_smo_settings DEFAULTS = {
    .tol = 1e-3, .max_iter = -1, .cache_bytes = 1e8, .shrinking = 1};

typedef struct {
    formulation kind;
    const fsvm_kernel *kernel;
    fsvm_matrix x;
    fsvm_dual problem;
    double *gram;
} fixture;

static fixture fixture_of(formulation kind, const fsvm_kernel *kernel, fsvm_matrix x, double C)
{
    const fsvm_index n = x.n_rows;
    const fixture f = {kind, kernel, x, problem_of(kind, &x, C), check_take(n * n, sizeof(double))};
    for (fsvm_index i = 0; i < n; i++)
        for (fsvm_index j = 0; j <= i; j++)
            f.gram[i * n + j] = f.gram[j * n + i] =
                check_kernel(kernel, &x, f.problem.rows[i], &x, f.problem.rows[j]);
    return f;
}

/* With the multipliers that the solver gives, no row may gain by moving. */
static void check_claims(const fixture *f, const fsvm_solution *s, double tol)
{
    const fsvm_dual *p = &f->problem;
    const double *start = problem_start(f->kind, p).beta;
    const fsvm_certificate *claim = &s->certificate;
    double moved = 0, grown = 0, norm = 0, magnitude = 0;
    for (fsvm_index i = 0; i < p->size; i++) {
        norm += fabs(s->beta[i]);
        magnitude = fmax(magnitude, f->gram[i * p->size + i]);
    }
    const double noise = 1e-14 * magnitude * norm + 1e-14;
    for (fsvm_index i = 0; i < p->size; i++) {
        double residual = p->target[i];
        for (fsvm_index j = 0; j < p->size; j++)
            residual -= f->gram[i * p->size + j] * s->beta[j];
        CHECK_NEAR(s->residual[i], residual, noise);
        const double beta = s->beta[i], error = residual - claim->bias;
        CHECK(p->lower[i] <= beta && beta <= p->upper[i]);
        if (beta < p->upper[i])
            CHECK(error - (beta >= 0 ? 1 : -1) * claim->epsilon <= tol + noise);
        if (beta > p->lower[i])
            CHECK(error - (beta > 0 ? 1 : -1) * claim->epsilon >= -tol - noise);
        moved += beta - start[i];
        grown += fabs(beta) - fabs(start[i]);
    }
    CHECK_NEAR(moved, 0, 1e-12 * norm);
    CHECK(f->kind != NU_SVC || fabs(grown) <= 1e-12 * norm);
    CHECK(f->kind != NU_SVR || norm <= p->budget * (1 + 1e-12));
    CHECK(claim->violation <= tol && claim->gap >= -noise * norm);
}

static fsvm_solution solved(const fixture *f, const fsvm_matrix *x, fsvm_smo_settings settings,
                            const fsvm_simd *simd, int threads)
{
    fsvm_solution s = problem_start(f->kind, &f->problem);
    CHECK(problem_solve(x, f->kernel, &f->problem, &settings, simd, threads, &s) == FSVM_OK);
    check_claims(f, &s, s.stop == FSVM_CONVERGED ? settings.tol : INFINITY);
    return s;
}

static void converges_with_every_table(formulation kind, int n)
{
    const fixture f = fixture_of(kind, &RBF, check_matrix(n, 4, 1, 0), 1);
    for (int s = 0; check_simd(s); s++) {
        check_case("formulation %d, %d rows, %s", kind, n, check_simd(s)->name);
        CHECK(solved(&f, &f.x, DEFAULTS, check_simd(s), 1).stop == FSVM_CONVERGED);
    }
}

static void settings_change_only_the_path(int n_features, double density)
{
    const fsvm_kernel kernel = {1, {TERM(rbf, 1 / (n_features * density), 0, 0)}};
    const fixture f = fixture_of(SVR, &kernel, check_matrix(600, n_features, density, 0), 2);
    const fsvm_matrix sparse = check_csr(&f.x);
    const fsvm_simd *simd = fsvm_simd_find(NULL);
    for (int c = 0; c < 4; c++) {
        check_case("n_features %d, settings %d", n_features, c);
        fsvm_smo_settings settings = DEFAULTS;
        settings.cache_bytes = (double[]){1e8, 0, 5e3, 2e5}[c];
        settings.shrinking = c != 2;
        settings.tol = c == 3 ? 1e-9 : 1e-3;
        const fsvm_solution one = solved(&f, &f.x, settings, simd, 1);
        const fsvm_solution three = solved(&f, &sparse, settings, simd, 3);
        CHECK(one.stop == FSVM_CONVERGED &&
              memcmp(one.beta, three.beta, 600 * sizeof(double)) == 0);
    }
}

static void hard_problems_converge(const fsvm_kernel *kernel, int n)
{
    check_case("a huge C on %d rows", n);
    const fixture f = fixture_of(C_SVC, kernel, check_matrix(n, 3, 1, 0), 1e7);
    fsvm_smo_settings settings = DEFAULTS;
    settings.max_iter = 2000 * n;
    CHECK(solved(&f, &f.x, settings, fsvm_simd_find(NULL), 2).stop == FSVM_CONVERGED);
}

static void early_stops_tell_the_truth(int n)
{
    check_case("early stops on %d rows", n);
    fixture f = fixture_of(C_SVC, &RBF, check_matrix(n, 3, 1, 0), 1);
    const fsvm_simd *simd = fsvm_simd_find(NULL);
    fsvm_smo_settings settings = DEFAULTS;
    settings.tol = 1e-30;
    CHECK(solved(&f, &f.x, settings, simd, 1).stop == FSVM_ROUNDING);
    settings.max_iter = 9;
    fsvm_solution s = solved(&f, &f.x, settings, simd, 1);
    CHECK(s.stop == FSVM_MAX_ITER && s.iterations == 9);

    const fsvm_dual hard_margin = problem_of(C_SVC, &f.x, INFINITY);
    s = problem_start(C_SVC, &hard_margin);
    CHECK(problem_solve(&f.x, &LINEAR, &hard_margin, &DEFAULTS, simd, 1, &s) == FSVM_UNBOUNDED);
}

/* Moves rows that are no support vectors to within 1e-7 of the free ones of their class. */
static void crowd_the_margin(const fsvm_matrix *x, const fsvm_dual *p, const double *beta)
{
    double *values = (double *)x->values;
    for (fsvm_index i = 0, j = 0; i < p->size; i++) {
        const int is_free = beta[i] != 0 && p->lower[i] < beta[i] && beta[i] < p->upper[i];
        for (int copies = 0; is_free && copies < 3 && j < p->size; j++) {
            if (beta[j] != 0 || p->target[j] != p->target[i])
                continue;
            for (fsvm_index k = 0, d = x->n_columns; k < d; k++)
                values[p->rows[j] * d + k] = values[p->rows[i] * d + k] + 1e-7 * check_uniform();
            copies++;
        }
    }
}

static void only_rows_that_are_clear_of_the_margin_are_screened(int n)
{
    check_case("screening on %d rows", n);
    const fsvm_kernel kernel = {1, {TERM(rbf, 0.3, 0, 0)}};
    const fsvm_matrix x = check_matrix(n, 4, 1, 0);
    const fsvm_dual p = problem_of(C_SVC, &x, 1);
    fsvm_smo_settings settings = DEFAULTS;
    settings.tol = 1e-9;
    fsvm_solution s = problem_start(C_SVC, &p);
    CHECK(problem_solve(&x, &kernel, &p, &settings, fsvm_simd_find(NULL), 2, &s) == FSVM_OK);
    crowd_the_margin(&x, &p, s.beta);
    settings = DEFAULTS;
    settings.final_gradient = FSVM_GRADIENT_SCREENED;
    s = problem_start(C_SVC, &p);
    CHECK(problem_solve(&x, &kernel, &p, &settings, fsvm_simd_find(NULL), 2, &s) == FSVM_OK);

    double n_screened = 0, largest_error = 0, least_room = INFINITY;
    for (fsvm_index i = 0; i < n; i++) {
        double residual = p.target[i];
        for (fsvm_index j = 0; j < n; j++)
            if (s.beta[j] != 0)
                residual -= check_kernel(&kernel, &x, p.rows[i], &x, p.rows[j]) * s.beta[j];
        const double error = fabs(s.residual[i] - residual);
        if (error <= 1e-11 || p.lower[i] == p.upper[i])
            continue;
        CHECK(s.beta[i] == 0);
        n_screened++;
        largest_error = fmax(largest_error, error);
        least_room = fmin(least_room, p.target[i] * (s.certificate.bias - residual));
    }
    CHECK(n_screened > 0.3 * n && least_room > 100 * largest_error);
}

int main(void)
{
    const int sizes[] = {60, 530}; /* a small QP, and several working sets */
    for (int c = 0; c < COUNT(sizes); c++) {
        for (int kind = 0; kind < N_FORMULATIONS; kind++)
            converges_with_every_table((formulation)kind, sizes[c]);
        hard_problems_converge(&RBF, sizes[c]);
        hard_problems_converge(&LINEAR, sizes[c]);
        early_stops_tell_the_truth(sizes[c]);
    }
    settings_change_only_the_path(130, 1);
    settings_change_only_the_path(60, 0.2);
    settings_change_only_the_path(300, 0.02);
    only_rows_that_are_clear_of_the_margin_are_screened(2000);
    only_rows_that_are_clear_of_the_margin_are_screened(4400); /* with a local start */
    return check_summary();
}
