/* The solver's claims, against the optimality conditions on a textbook kernel matrix. */
#include <string.h>

#include "problems.h"

static const fsvm_kernel RBF = {1, {{FSVM_RBF, 1, 0, 0}}}, LINEAR = {1, {{FSVM_LINEAR, 0, 0, 0}}};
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
    const double noise = 1e-14 * s->magnitude * claim->norm + 1e-14;
    double moved = 0, grown = 0, norm = 0;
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
        norm += fabs(beta);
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
    CHECK(fsvm_smo_solve(x, f->kernel, &f->problem, &s, 1, &settings, simd, check_team(threads)) ==
          FSVM_OK);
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

static void settings_change_only_the_path(int depth, double density)
{
    const fsvm_kernel kernel = {1, {{FSVM_RBF, 1 / (depth * density), 0, 0}}};
    const fixture f = fixture_of(SVR, &kernel, check_matrix(600, depth, density, 0), 2);
    const fsvm_matrix sparse = check_csr(&f.x);
    const fsvm_simd *simd = fsvm_simd_find(NULL);
    for (int c = 0; c < 4; c++) {
        check_case("depth %d, settings %d", depth, c);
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
    CHECK(fsvm_smo_solve(&f.x, &LINEAR, &hard_margin, &s, 1, &DEFAULTS, simd, check_team(1)) ==
          FSVM_UNBOUNDED);
}

int main(void)
{
    const int sizes[] = {60, 530}; /* one block, and several */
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
    return check_summary();
}
