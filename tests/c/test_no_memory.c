/* Fails each allocation of a call in turn. The linker sends malloc and free here, by --wrap. */
#include <string.h>

#include "kernel/gradient.h"
#include "kernel/predict.h"
#include "linear/joint.h"
#include "linear/solve.h"
#include "problems.h"

void *__real_malloc(size_t bytes);
void __real_free(void *block);
void *__wrap_malloc(size_t bytes);
void __wrap_free(void *block);

static long until_failure = -1, live;

void *__wrap_malloc(size_t bytes)
{
    if (until_failure-- == 0)
        return NULL;
    live++;
    return __real_malloc(bytes);
}

void __wrap_free(void *block)
{
    live -= block != NULL;
    __real_free(block);
}

static const fsvm_kernel MIXED = {
    3, {{FSVM_RBF, 0.1, 0, 0}, {FSVM_LINEAR, 0, 0, 0}, {FSVM_ADD, 0, 0, 0}}};
static const fsvm_kernel LINEAR = {1, {{FSVM_LINEAR, 0, 0, 0}}};

static fsvm_matrix x;
static fsvm_dual problem;
static const fsvm_kernel *kernel = &MIXED;
static fsvm_index max_iter = 20;
static fsvm_smo_method method;

static fsvm_status solve(void)
{
    const fsvm_smo_settings settings = {
        .tol = 1e-3, .max_iter = max_iter, .cache_bytes = 1e6, .method = method};
    fsvm_solution solution = problem_start(C_SVC, &problem);
    return fsvm_smo_solve(&x, kernel, &problem, &solution, 1, &settings, fsvm_simd_find(NULL),
                          check_team(1));
}

static fsvm_status predict(fsvm_index n_rows)
{
    const fsvm_index n = x.n_rows, starts[] = {0, n / 2, n};
    const int32_t outputs[] = {0, 1};
    const fsvm_expansion model = {kernel, &x, NULL, n, 2, 1, 2, starts, problem.target, outputs};
    const fsvm_matrix z = fsvm_matrix_slice(&x, 0, n_rows);
    return fsvm_predict_sums(&model, &z, fsvm_simd_find(NULL), check_team(1),
                             check_take(2 * n_rows, sizeof(double)));
}

static fsvm_status predict_few(void)
{
    return predict(1);
}

static fsvm_status predict_many(void)
{
    return predict(9);
}

static fsvm_status pairwise(void)
{
    const fsvm_matrix z = fsvm_matrix_slice(&x, 0, 2);
    return fsvm_predict_pairwise(kernel, &x, &z, fsvm_simd_find(NULL), check_team(1),
                                 check_take(2 * x.n_rows, sizeof(double)));
}

static fsvm_status gradient(void)
{
    const fsvm_matrix z = fsvm_matrix_slice(&x, 0, 9);
    return fsvm_gradient_sums(kernel, &x, problem.target, &z, fsvm_simd_find(NULL), check_team(1),
                              check_take(9 * x.n_columns, sizeof(double)));
}

static fsvm_status variance(void)
{
    double value;
    return fsvm_matrix_variance(&x, NULL, check_team(1), &value);
}

static fsvm_linear_problem linear_problem;
static fsvm_linear_settings linear_settings = {.tol = 1e-4, .max_iter = 100};

static fsvm_status solve_linear(void)
{
    const int transposed = linear_settings.method == FSVM_PROXIMAL_NEWTON;
    fsvm_linear_solution solution =
        linear_problem_start((transposed ? x.n_rows : x.n_columns) + 1, linear_problem.size);
    return fsvm_linear_solve(&x, &linear_problem, &solution, 1, &linear_settings,
                             fsvm_simd_find(NULL), check_team(1));
}

static fsvm_status solve_joint(void)
{
    fsvm_index *labels = check_take(x.n_rows, sizeof *labels);
    for (fsvm_index i = 0; i < x.n_rows; i++)
        labels[i] = i % 3;
    const fsvm_joint_problem joint = {3, labels, linear_problem.cost, 1};
    fsvm_linear_solution solution = linear_problem_start(3 * (x.n_columns + 1), 3 * x.n_rows);
    return fsvm_joint_solve(&x, &joint, &solution, &linear_settings, fsvm_simd_find(NULL),
                            check_team(1));
}

/* Returns the number of allocations. Only every stride-th fails, after the first hundred. */
static long fails_cleanly(const char *name, fsvm_status (*call)(void), long stride)
{
    for (long point = 0;; point += point < 100 ? 1 : stride) {
        check_case("%s on %d x %d, allocation %ld", name, (int)x.n_rows, (int)x.n_columns, point);
        until_failure = point;
        const fsvm_status status = call();
        const int failed = until_failure < 0;
        until_failure = -1;
        CHECK(status == (failed ? FSVM_NO_MEMORY : FSVM_OK));
        CHECK(live == 0);
        if (!failed)
            return point;
    }
}

static void test_shape(int n, int depth, double density)
{
    const fsvm_matrix dense = check_matrix(n, depth, density, 0);
    x = density < 1 ? check_csr(&dense) : dense;
    problem = problem_of(C_SVC, &dense, 1);
    for (method = FSVM_BLOCK_SMO; method <= (n < 100 ? FSVM_ASCENT : FSVM_BLOCK_SMO); method++)
        CHECK(fails_cleanly("solve", solve, 1) > 0);
    method = FSVM_BLOCK_SMO;
    CHECK(fails_cleanly("gradient", gradient, 1) > 0);
    CHECK(fails_cleanly("predict_few", predict_few, 1) > 0);
    CHECK(fails_cleanly("predict_many", predict_many, 1) > 0);
    CHECK(fails_cleanly("pairwise", pairwise, 1) > 0);
    CHECK(fails_cleanly("variance", variance, 1) > 0);
}

/* A huge C brings in the direct method, and on many rows the wide blocks. */
static void test_crawl(int n)
{
    x = check_matrix(n, 3, 1, 0);
    problem = problem_of(C_SVC, &x, 1e7);
    kernel = &LINEAR;
    max_iter = -1;
    CHECK(fails_cleanly("crawl", solve, 5) > 0);
}

/* The L1 solver reads its matrix transposed, so it gets a square one. */
static void test_linear(int n, int depth, double density, double offset)
{
    x = check_matrix(n, depth, density, offset);
    linear_problem = linear_problem_of(&x, 1);
    const int last = n == depth ? FSVM_PROXIMAL_NEWTON : FSVM_INTERIOR_POINT;
    for (int index = FSVM_AUTOMATIC; index <= last; index++) {
        linear_settings.method = (fsvm_linear_method)index;
        CHECK(fails_cleanly("linear", solve_linear, 1) > 0);
    }
    if (depth < 100)
        CHECK(fails_cleanly("joint", solve_joint, 1) > 0);
}

static double rbf_tol;

static fsvm_status solve_rbf(void)
{
    static const fsvm_kernel rbf = {1, {{FSVM_RBF, 1, 0, 0}}};
    const fsvm_smo_settings settings = {
        .tol = rbf_tol, .max_iter = -1, .shrinking = 1, .verdicts = FSVM_SCREENED_VERDICTS};
    fsvm_solution solution = problem_start(C_SVC, &problem);
    return fsvm_smo_solve(&x, &rbf, &problem, &solution, 1, &settings, fsvm_simd_find(NULL),
                          check_team(1));
}

static void test_duplicates(int n)
{
    x = check_matrix(n, 3, 1, 0);
    memcpy((double *)x.values + 3 * n / 2, x.values, (size_t)(3 * n / 2) * sizeof(double));
    problem = problem_of(C_SVC, &x, 1);
    CHECK(fails_cleanly("duplicates", solve, 1) > 0);
}

int main(void)
{
    /* Enough rows for a local start, and a tolerance that the first verdict meets. */
    x = check_matrix(4096, 2, 1, 0);
    problem = problem_of(C_SVC, &x, 0.01);
    rbf_tol = 1e9;
    CHECK(fails_cleanly("cells", solve_rbf, 40) > 100);
    /* Enough rounds for a tail. */
    x = check_matrix(1500, 2, 1, 0);
    problem = problem_of(C_SVC, &x, 10);
    rbf_tol = 1e-3;
    CHECK(fails_cleanly("tail", solve_rbf, 1) > 0);
    test_linear(12, 12, 1, 1e3);
    test_linear(20, 450, 0.02, 0);
    test_duplicates(520);
    test_shape(12, 3, 1);
    test_shape(520, 40, 1);
    test_shape(520, 20, 0.2);
    test_shape(520, 300, 0.01);
    test_crawl(40);
    test_crawl(520);
    return check_summary();
}
