/* Fails each allocation of a call in turn. The linker sends malloc and free here, by --wrap. */
#include <string.h>

#include "kernel/input_derivatives.h"
#include "kernel/pairwise.h"
#include "kernel/prediction.h"
#include "linear/crammer_singer/solve.h"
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
    3, {TERM(rbf, 0.1, 0, 0), TERM(linear, 0, 0, 0), {.operation = FSVM_ADD}}};
static const fsvm_kernel LINEAR = {1, {TERM(linear, 0, 0, 0)}};

static fsvm_matrix x;
static fsvm_dual problem;
static const fsvm_kernel *kernel = &MIXED;
static fsvm_index max_iter = 20;
static fsvm_solver solver;

static fsvm_status solve(void)
{
    const fsvm_smo_settings settings = {
        .tol = 1e-3, .max_iter = max_iter, .cache_bytes = 1e6, .solver = solver};
    fsvm_solution solution = problem_start(C_SVC, &problem);
    return problem_solve(&x, kernel, &problem, &settings, fsvm_simd_find(NULL), 1, &solution);
}

static fsvm_status predict(fsvm_index n_rows)
{
    const fsvm_index n = x.n_rows, sizes[] = {n / 4, n / 4, n - n / 4 * 2};
    const double intercepts[3] = {0};
    fsvm_predictor predictor = {
        .simd = fsvm_simd_find(NULL),
        .n_outputs = 3,
        .intercepts = intercepts,
        .expansion = {*kernel, x, NULL, n, 3, sizes, check_take(2 * n, sizeof(double))}};
    const fsvm_voting voting = {.answer = FSVM_WINNERS, .n_classes = 3, .n_pairs = 3};
    const fsvm_matrix z = fsvm_matrix_slice(&x, 0, n_rows);
    fsvm_arena arena = {0};
    fsvm_status status = fsvm_predictor_prepare(&predictor, check_team(1), &arena);
    if (status == FSVM_OK)
        status = fsvm_prediction_run(&predictor, &z, &voting, check_team(1),
                                     check_take(n_rows, sizeof(fsvm_index)));
    fsvm_predictor_release(&predictor);
    fsvm_arena_release(&arena);
    return status;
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
    return fsvm_pairwise_matrix(kernel, &x, &z, fsvm_simd_find(NULL), check_team(1),
                                check_take(2 * x.n_rows, sizeof(double)));
}

static fsvm_status input_derivatives(void)
{
    const fsvm_matrix z = fsvm_matrix_slice(&x, 0, 9);
    return fsvm_input_derivatives_compute(kernel, &x, problem.target, &z, fsvm_simd_find(NULL),
                                          check_team(1),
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
    const int transposed = linear_settings.solver == FSVM_PROXIMAL_NEWTON;
    fsvm_linear_solution solution =
        linear_problem_start((transposed ? x.n_rows : x.n_columns) + 1, linear_problem.size);
    return fsvm_linear_solve(&x, &linear_problem, &solution, 1, &linear_settings,
                             fsvm_simd_find(NULL), check_team(1));
}

static fsvm_status solve_crammer_singer(void)
{
    fsvm_index *labels = check_take(x.n_rows, sizeof *labels);
    for (fsvm_index i = 0; i < x.n_rows; i++)
        labels[i] = i % 3;
    const fsvm_cs_problem multiclass = {3, labels, linear_problem.cost, 1};
    fsvm_linear_solution solution = linear_problem_start(3 * (x.n_columns + 1), 3 * x.n_rows);
    return fsvm_cs_solve(&x, &multiclass, &solution, &linear_settings, fsvm_simd_find(NULL),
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

static void test_shape(int n, int n_features, double density)
{
    const fsvm_matrix dense = check_matrix(n, n_features, density, 0);
    x = density < 1 ? check_csr(&dense) : dense;
    problem = problem_of(C_SVC, &dense, 1);
    for (solver = FSVM_BLOCK_SMO; solver <= (n < 100 ? FSVM_ASCENT : FSVM_BLOCK_SMO); solver++)
        CHECK(fails_cleanly("solve", solve, 1) > 0);
    solver = FSVM_BLOCK_SMO;
    CHECK(fails_cleanly("input derivatives", input_derivatives, 1) > 0);
    CHECK(fails_cleanly("predict_few", predict_few, 1) > 0);
    CHECK(fails_cleanly("predict_many", predict_many, 1) > 0);
    CHECK(fails_cleanly("pairwise", pairwise, 1) > 0);
    CHECK(fails_cleanly("variance", variance, 1) > 0);
}

/* A huge C brings in the active-set method, and on many rows the active-set phase. */
static void test_active_set(int n)
{
    x = check_matrix(n, 3, 1, 0);
    problem = problem_of(C_SVC, &x, 1e7);
    kernel = &LINEAR;
    max_iter = -1;
    CHECK(fails_cleanly("active set", solve, 5) > 0);
}

/* The L1 solver reads its matrix transposed, so it gets a square one. */
static void test_linear(int n, int n_features, double density, double offset)
{
    x = check_matrix(n, n_features, density, offset);
    linear_problem = linear_problem_of(&x, 1);
    const int last = n == n_features ? FSVM_PROXIMAL_NEWTON : FSVM_INTERIOR_POINT;
    for (int index = FSVM_DUAL_CD; index <= last + 1; index++) {
        linear_settings.solver = index <= last ? (fsvm_solver)index : FSVM_AUTOMATIC;
        CHECK(fails_cleanly("linear", solve_linear, 1) > 0);
    }
    if (n_features < 100)
        CHECK(fails_cleanly("Crammer-Singer", solve_crammer_singer, 1) > 0);
}

static double rbf_tol, rbf_gamma = 1;

static fsvm_status solve_rbf(void)
{
    const fsvm_kernel rbf = {1, {TERM(rbf, rbf_gamma, 0, 0)}};
    const fsvm_smo_settings settings = {
        .tol = rbf_tol, .max_iter = -1, .shrinking = 1, .final_gradient = FSVM_GRADIENT_SCREENED};
    fsvm_solution solution = problem_start(C_SVC, &problem);
    return problem_solve(&x, &rbf, &problem, &settings, fsvm_simd_find(NULL), 1, &solution);
}

static void test_duplicates(int n)
{
    x = check_matrix(n, 3, 1, 0);
    memcpy((double *)x.values + 3 * n / 2, x.values, (size_t)(3 * n / 2) * sizeof(double));
    problem = problem_of(C_SVC, &x, 1);
    CHECK(fails_cleanly("duplicates", solve, 1) > 0);
}

static fsvm_batch batch;
static fsvm_warm_start start;
static fsvm_batch_solutions solutions;

static fsvm_status solve_batch(void)
{
    const fsvm_smo_settings settings = {.tol = 0.1, .max_iter = -1, .cache_bytes = 1e7};
    double *weights[3] = {0};
    solutions = batch_solutions_for(&batch);
    solutions.weights = kernel == &LINEAR ? weights : NULL;
    const fsvm_status status = fsvm_batch_solve(&x, kernel, &batch, start, &settings,
                                                fsvm_simd_find(NULL), check_team(1), &solutions);
    for (int p = 0; p < COUNT(weights); p++)
        __wrap_free(weights[p]);
    solutions.weights = NULL;
    return status;
}

static fsvm_status evaluate_batch(void)
{
    fsvm_batch_solutions out = batch_solutions_for(&batch);
    return fsvm_batch_evaluate(&batch, &solutions, 0.1, &out);
}

/* Cold, and then warm with folds. */
static void test_batch(const fsvm_kernel *batch_kernel, fsvm_index class_size, int n_classes)
{
    const fsvm_index sizes[] = {class_size, class_size, class_size};
    kernel = batch_kernel;
    x = check_matrix(n_classes * class_size + 1, 3, 1, 0);
    batch = batch_of(C_SVC, &x, sizes, n_classes, 1, 1);
    start = (fsvm_warm_start){NULL, 1};
    CHECK(fails_cleanly("batch", solve_batch, 1) > 0);
    CHECK(n_classes > 2 || fails_cleanly("evaluate", evaluate_batch, 1) > 0);
    const fsvm_batch_solutions cold = solutions;
    start.solutions = &cold;
    batch_add_folds(&batch);
    CHECK(fails_cleanly("warm batch with folds", solve_batch, 1) > 0);
}

int main(void)
{
    /* Enough rows for a local start, and a tolerance that the first check meets. */
    x = check_matrix(4096, 2, 1, 0);
    problem = problem_of(C_SVC, &x, 0.01);
    rbf_tol = 1e9;
    CHECK(fails_cleanly("cells", solve_rbf, 40) > 100);
    rbf_gamma = 2000;
    CHECK(fails_cleanly("locality", solve_rbf, 200) > 100);
    rbf_gamma = 1;
    /* Enough iterations to overlap the reconstruction. */
    x = check_matrix(1500, 2, 1, 0);
    problem = problem_of(C_SVC, &x, 10);
    rbf_tol = 1e-3;
    CHECK(fails_cleanly("overlap", solve_rbf, 1) > 0);
    test_linear(12, 12, 1, 1e3);
    test_linear(20, 450, 0.02, 0);
    test_duplicates(520);
    test_shape(12, 3, 1);
    test_shape(520, 40, 1);
    test_shape(520, 20, 0.2);
    test_shape(520, 300, 0.01);
    test_active_set(40);
    test_active_set(520);
    test_batch(&MIXED, 8, 3);
    test_batch(&MIXED, 260, 2);
    test_batch(&LINEAR, 260, 2);
    return check_summary();
}
