/* The linear solvers and the algebra under them, against plain loops. */
#include "data/cholesky.h"
#include "data/moments.h"
#include "linear/solve.h"
#include "problems.h"

static double entry(const fsvm_matrix *x, fsvm_index i, fsvm_index k)
{
    return k < x->n_columns ? x->values[i * x->n_columns + k] : 1;
}

static void test_moments(const fsvm_simd *simd, int n, int depth, double density)
{
    check_case("moments of %d x %d on %s", n, depth, simd->name);
    const fsvm_matrix x = check_matrix(n, depth, density, 0);
    fsvm_index *chosen = check_take(n, sizeof *chosen);
    double *weights = check_take(n, sizeof *weights);
    for (int i = 0; i < n; i++) {
        chosen[i] = n - 1 - i;
        weights[i] = check_uniform();
    }
    fsvm_arena arena = {0};
    fsvm_rows rows;
    fsvm_moments moments;
    CHECK(fsvm_rows_prepare(&rows, &x, (fsvm_rows_recipe){0}, simd, check_team(2), &arena) ==
          FSVM_OK);
    fsvm_moments_init(&moments, &rows, simd, check_team(2), &arena);
    CHECK(fsvm_moments_add(&moments, chosen, weights, n) == FSVM_OK);
    for (int a = 0; a <= depth; a++) {
        for (int b = 0; b <= a; b++) {
            double expected = 0;
            for (int i = 0; i < n; i++)
                expected += weights[i] * entry(&x, chosen[i], a) * entry(&x, chosen[i], b);
            CHECK_NEAR(moments.matrix[a * (depth + 1) + b], expected, 1e-14 * n);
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

/* Recomputes both objectives of a classifier with a penalised intercept. */
static void test_solver(const fsvm_simd *simd, int n, int depth, double density,
                        fsvm_linear_method method, int squared)
{
    check_case("method %d on %d x %d, %s", (int)method, n, depth, simd->name);
    const fsvm_matrix x = check_matrix(n, depth, density, 0);
    const fsvm_linear_problem problem = linear_problem_of(&x, squared);
    const fsvm_linear_settings settings = {.method = method, .tol = 1e-6, .max_iter = -1};
    fsvm_linear_solution solution = linear_problem_start(depth + 1, n);
    CHECK(fsvm_linear_solve(&x, &problem, &solution, 1, &settings, simd, check_team(2)) == FSVM_OK);
    CHECK(solution.stop == FSVM_CONVERGED);

    double primal = 0, dual = 0;
    for (int k = 0; k <= depth; k++) {
        double implied = 0;
        for (int i = 0; i < n; i++)
            implied += solution.beta[i] * entry(&x, problem.rows[i], k);
        primal += solution.w[k] * solution.w[k] / 2;
        dual -= implied * implied / 2;
    }
    for (int i = 0; i < n; i++) {
        double value = 0;
        for (int k = 0; k <= depth; k++)
            value += solution.w[k] * entry(&x, problem.rows[i], k);
        const double loss = fmax(0, 1 - problem.target[i] * value), cost = problem.cost[i];
        const double alpha = problem.target[i] * solution.beta[i];
        CHECK(alpha >= 0 && (squared || alpha <= cost));
        primal += cost * (squared ? loss * loss : loss);
        dual += squared && alpha > 0 ? alpha - alpha * alpha / (4 * cost) : alpha;
    }
    CHECK_NEAR(solution.certificate.primal, primal, 1e-9 * primal);
    CHECK_NEAR(solution.certificate.gap, primal - dual, 1e-9 * primal);
    CHECK(primal - dual <= 1.001e-6 * primal);
}

int main(void)
{
    const int sizes[] = {1, 6, 7, 11, 12, 13, 23, 24, 25, 33, 90};
    const fsvm_simd *simd;
    for (int index = 0; (simd = check_simd(index)); index++) {
        for (int s = 0; s < COUNT(sizes); s++) {
            test_moments(simd, 131, sizes[s], 1);
            test_moments(simd, 131, sizes[s], s % 2 ? 0.1 : 0.45);
            test_cholesky(simd, sizes[s], sizes[s], 1);
            test_cholesky(simd, sizes[s], 3, 0);
        }
        test_moments(simd, 3000, 14, 1);
        for (int squared = 0; squared <= 1; squared++) {
            for (int method = FSVM_AUTOMATIC; method <= FSVM_INTERIOR_POINT; method++) {
                test_solver(simd, 150, 13, 1, (fsvm_linear_method)method, squared);
                test_solver(simd, 30, 450, 0.02, (fsvm_linear_method)method, squared);
            }
        }
    }
    return check_summary();
}
