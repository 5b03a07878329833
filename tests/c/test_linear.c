/* The linear solvers and the algebra under them, against plain loops. */
#include "data/cholesky.h"
#include "data/weighted_gram.h"
#include "linear/crammer_singer/solve.h"
#include "linear/solve.h"
#include "problems.h"

static double entry(const fsvm_matrix *x, fsvm_index i, fsvm_index k)
{
    return k < x->n_columns ? x->values[i * x->n_columns + k] : 1;
}

static void test_weighted_gram(const fsvm_simd *simd, int n, int n_features, double density)
{
    check_case("weighted Gram of %d x %d on %s", n, n_features, simd->name);
    const fsvm_matrix x = check_matrix(n, n_features, density, 0);
    fsvm_index *chosen = check_take(n, sizeof *chosen);
    double *weights = check_take(n, sizeof *weights);
    for (int i = 0; i < n; i++) {
        chosen[i] = n - 1 - i;
        weights[i] = check_uniform();
    }
    fsvm_arena arena = {0};
    fsvm_rows rows;
    fsvm_weighted_gram gram;
    CHECK(fsvm_rows_prepare(&rows, &x, (fsvm_rows_recipe){0}, simd, check_team(2), &arena) ==
          FSVM_OK);
    fsvm_weighted_gram_init(&gram, &rows, simd, check_team(2), &arena);
    CHECK(fsvm_weighted_gram_add(&gram, chosen, weights, n) == FSVM_OK);
    for (int a = 0; a <= n_features; a++) {
        for (int b = 0; b <= a; b++) {
            double expected = 0;
            for (int i = 0; i < n; i++)
                expected += weights[i] * entry(&x, chosen[i], a) * entry(&x, chosen[i], b);
            CHECK_NEAR(gram.matrix[a * (n_features + 1) + b], expected, 1e-14 * n);
        }
    }
    fsvm_arena_release(&arena);
}

/* The matrix is XX' + ridge, and the right-hand side lies in its range. */
static void test_cholesky(const fsvm_simd *simd, int size, int rank, double ridge)
{
    check_case("cholesky of %d, rank %d, on %s", size, rank, simd->name);
    const fsvm_matrix x = check_matrix(size, rank, 1, 0);
    double *matrix = check_take(size * size, sizeof *matrix);
    double *vector = check_take(size, sizeof *vector);
    fsvm_arena arena = {0};
    fsvm_cholesky cholesky;
    fsvm_cholesky_init(&cholesky, size, simd, &arena);
    for (int a = 0; a < size; a++) {
        for (int b = 0; b < size; b++) {
            double sum = a == b ? ridge : 0;
            for (int k = 0; k < rank; k++)
                sum += entry(&x, a, k) * entry(&x, b, k);
            matrix[a * size + b] = sum;
            cholesky.matrix[a * size + b] = b <= a ? sum : NAN;
        }
        vector[a] = matrix[a * size + size - 1];
    }
    CHECK(fsvm_cholesky_factor(&cholesky, check_team(2)) == FSVM_OK);
    fsvm_cholesky_solve(&cholesky, vector);
    for (int a = 0; a < size; a++) {
        double product = 0;
        for (int b = 0; b < size; b++)
            product += matrix[a * size + b] * vector[b];
        CHECK_NEAR(product, matrix[a * size + size - 1], 1e-9);
    }
    fsvm_arena_release(&arena);
}

typedef struct {
    double primal, dual;
} objectives;

/* Both objectives of a classifier with intercept_scale 1. It checks that beta is feasible. */
static objectives objectives_of(const fsvm_matrix *x, const fsvm_linear_problem *problem,
                                const fsvm_linear_solution *solution, int l1)
{
    objectives out = {0, 0};
    for (int k = 0; k <= x->n_columns; k++) {
        double xt_beta = 0;
        for (int i = 0; i < problem->size; i++)
            xt_beta += solution->beta[i] * entry(x, problem->rows[i], k);
        CHECK(!l1 || fabs(xt_beta) <= 1 + 1e-10);
        out.primal += l1 ? fabs(solution->w[k]) : solution->w[k] * solution->w[k] / 2;
        out.dual -= l1 ? 0 : xt_beta * xt_beta / 2;
    }
    for (int i = 0; i < problem->size; i++) {
        double value = 0;
        for (int k = 0; k <= x->n_columns; k++)
            value += solution->w[k] * entry(x, problem->rows[i], k);
        const double loss = fmax(0, 1 - problem->target[i] * value), cost = problem->cost[i];
        const double alpha = problem->target[i] * solution->beta[i];
        CHECK(alpha >= 0 && (problem->squared || alpha <= cost));
        out.primal += cost * (problem->squared ? loss * loss : loss);
        out.dual += problem->squared && alpha > 0 ? alpha - alpha * alpha / (4 * cost) : alpha;
    }
    return out;
}

static void check_certificate(const fsvm_linear_solution *solution, objectives expected)
{
    CHECK_NEAR(solution->certificate.primal, expected.primal, 1e-9 * expected.primal);
    CHECK_NEAR(solution->certificate.gap, expected.primal - expected.dual, 1e-9 * expected.primal);
}

static void check_converged(const fsvm_linear_solution *solution, objectives expected)
{
    CHECK(solution->stop == FSVM_CONVERGED);
    check_certificate(solution, expected);
    CHECK(expected.primal - expected.dual <= 1.001e-6 * expected.primal);
}

/* A point that is far from optimal: half of the solution's w, with its beta. */
static fsvm_linear_solution halve(const fsvm_linear_solution *solution, int n_weights)
{
    for (int k = 0; k < n_weights; k++)
        solution->w[k] /= 2;
    return (fsvm_linear_solution){.w = solution->w, .beta = solution->beta};
}

/* The problem's rows in its order, as the columns of a new matrix. */
static fsvm_matrix transpose(const fsvm_matrix *x, const fsvm_linear_problem *problem)
{
    double *values = check_take(problem->size * x->n_columns, sizeof *values);
    for (int k = 0; k < x->n_columns; k++)
        for (int i = 0; i < problem->size; i++)
            values[k * problem->size + i] = entry(x, problem->rows[i], k);
    return fsvm_matrix_of(x->n_columns, problem->size, values);
}

static void test_solver(const fsvm_simd *simd, int n, int n_features, double density,
                        fsvm_solver solver, int squared)
{
    check_case("solver %d on %d x %d, %s", (int)solver, n, n_features, simd->name);
    const int l1 = solver == FSVM_PROXIMAL_NEWTON;
    const fsvm_matrix x = check_matrix(n, n_features, density, 0);
    const fsvm_linear_problem problem = linear_problem_of(&x, squared);
    const fsvm_matrix data = l1 ? transpose(&x, &problem) : x;
    const fsvm_linear_settings settings = {.solver = solver, .tol = 1e-6, .max_iter = -1};
    fsvm_linear_solution solution = linear_problem_start(n_features + 1, n);
    CHECK(fsvm_linear_solve(&data, &problem, &solution, 1, &settings, simd, check_team(2)) ==
          FSVM_OK);
    check_converged(&solution, objectives_of(&x, &problem, &solution, l1));

    fsvm_linear_solution point = halve(&solution, n_features + 1);
    const objectives expected = objectives_of(&x, &problem, &point, l1);
    CHECK(fsvm_linear_evaluate(&data, &problem, &point, 1, l1, simd, check_team(2)) == FSVM_OK);
    CHECK(point.stop == FSVM_RUNNING && point.iterations == 0);
    CHECK_NEAR(point.certificate.primal, expected.primal, 1e-9 * expected.primal);
    /* Under the L1 penalty the errors may give a better dual point, but only within tol. */
    CHECK_NEAR(point.certificate.gap, expected.primal - expected.dual,
               (l1 ? 1.001e-6 : 1e-9) * expected.primal);
}

/* The same for Crammer and Singer's problem, in the alpha of Keerthi et al. (2008). */
static objectives cs_objectives_of(const fsvm_matrix *x, const fsvm_cs_problem *problem,
                                   const fsvm_linear_solution *solution)
{
    const fsvm_index n_classes = problem->n_classes, stride = x->n_columns + 1;
    objectives out = {0, 0};
    for (int e = 0; e < n_classes * stride; e++) {
        double xt_alpha = 0;
        for (int i = 0; i < x->n_rows; i++)
            xt_alpha -= problem->cost[i] * solution->beta[i * n_classes + e / stride] *
                        entry(x, i, e % stride);
        out.primal += solution->w[e] * solution->w[e] / 2;
        out.dual -= xt_alpha * xt_alpha / 2;
    }
    for (int i = 0; i < x->n_rows; i++) {
        double largest = -INFINITY, sum = 0;
        for (int k = 0; k < n_classes; k++) {
            const int is_label = k == problem->labels[i];
            const double alpha = -problem->cost[i] * solution->beta[i * n_classes + k];
            double value = !is_label;
            for (int j = 0; j < stride; j++)
                value += solution->w[k * stride + j] * entry(x, i, j);
            CHECK(alpha <= is_label * problem->cost[i]);
            largest = fmax(largest, value);
            sum += alpha;
            out.primal -= is_label * problem->cost[i] * value;
            out.dual -= is_label ? 0 : alpha;
        }
        CHECK_NEAR(sum, 0, 1e-12 * problem->cost[i]);
        out.primal += problem->cost[i] * largest;
    }
    return out;
}

/* An offset in the data slows coordinate descent, so that Newton's method has to finish. */
static void test_crammer_singer(const fsvm_simd *simd, int n, int n_features, double density,
                                double offset, fsvm_solver last_method)
{
    enum { N_CLASSES = 3 };
    check_case("Crammer-Singer on %d x %d, %s", n, n_features, simd->name);
    const fsvm_matrix x = check_matrix(n, n_features, density, offset);
    fsvm_index *labels = check_take(n, sizeof *labels);
    double *cost = check_take(n, sizeof *cost);
    for (int i = 0; i < n; i++) {
        labels[i] = i % N_CLASSES;
        cost[i] = 1 + i % 2;
    }
    const fsvm_cs_problem problem = {N_CLASSES, labels, cost, 1};
    const fsvm_linear_settings settings = {.tol = 1e-6, .max_iter = -1};
    const int n_weights = N_CLASSES * (n_features + 1);
    fsvm_linear_solution solution = linear_problem_start(n_weights, N_CLASSES * n);
    CHECK(fsvm_cs_solve(&x, &problem, &solution, &settings, simd, check_team(2)) == FSVM_OK);
    CHECK(solution.solver == last_method);
    check_converged(&solution, cs_objectives_of(&x, &problem, &solution));

    fsvm_linear_solution point = halve(&solution, n_weights);
    const objectives expected = cs_objectives_of(&x, &problem, &point);
    CHECK(fsvm_cs_evaluate(&x, &problem, &point, simd, check_team(2)) == FSVM_OK);
    CHECK(point.stop == FSVM_RUNNING && point.iterations == 0);
    check_certificate(&point, expected);
}

int main(void)
{
    const int sizes[] = {1, 6, 7, 11, 12, 13, 23, 24, 25, 33, 90};
    const fsvm_simd *simd;
    for (int index = 0; (simd = check_simd(index)); index++) {
        for (int s = 0; s < COUNT(sizes); s++) {
            test_weighted_gram(simd, 131, sizes[s], 1);
            test_weighted_gram(simd, 131, sizes[s], s % 2 ? 0.1 : 0.45);
            test_cholesky(simd, sizes[s], sizes[s], 1);
            test_cholesky(simd, sizes[s], 3, 0);
        }
        test_weighted_gram(simd, 3000, 14, 1);
        for (int squared = 0; squared <= 1; squared++) {
            for (int solver = FSVM_DUAL_CD; solver <= FSVM_AUTOMATIC; solver++) {
                if (solver == FSVM_PROXIMAL_NEWTON && !squared)
                    continue;
                test_solver(simd, 150, 13, 1, (fsvm_solver)solver, squared);
                test_solver(simd, 30, 450, 0.02, (fsvm_solver)solver, squared);
            }
        }
        test_crammer_singer(simd, 150, 5, 1, 10, FSVM_NEWTON);
        test_crammer_singer(simd, 30, 450, 0.02, 0, FSVM_DUAL_CD);
    }
    return check_summary();
}
