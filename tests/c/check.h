/* What the C tests share. A test program runs its checks, and returns check_summary(). */
#ifndef FSVM_TESTS_CHECK_H
#define FSVM_TESTS_CHECK_H

#include <float.h>
#include <math.h>

#include "base/arena.h"
#include "base/random.h"
#include "data/matrix.h"
#include "kernel/points.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

#define CHECK(condition) check_that(!!(condition), #condition, __FILE__, __LINE__)
#define CHECK_NEAR(value, expected, tolerance)                                                     \
    check_near(value, expected, tolerance, #value, __FILE__, __LINE__)

int check_that(int holds, const char *text, const char *file, int line);
int check_near(double value, double expected, double tolerance, const char *text, const char *file,
               int line);

/* Names the case in hand, for the messages of the checks that fail. Takes printf's arguments. */
void check_case(const char *format, ...);

/* Releases the fixtures. The exit status: 0 if some checks ran and all held. */
int check_summary(void);

/* Every table that runs here, and then AVX-512's shapes in portable code. NULL past the end. */
const fsvm_simd *check_simd(int index);

/* Fixtures, each in a block of its own so that a sanitizer sees a step past its end. */

void *check_take(fsvm_index count, size_t size);
double check_uniform(void); /* on [-1, 1), from a fixed seed */
fsvm_team check_team(int threads);

/* A dense matrix with about this share of non-zeros, and the CSR form of one. */
fsvm_matrix check_matrix(fsvm_index n_rows, fsvm_index n_columns, double density, double offset);
fsvm_matrix check_csr(const fsvm_matrix *dense);

/* A dense matrix of origin + step * code. About this share of the codes lie from 1 to top. */
fsvm_matrix check_grid_matrix(fsvm_index n_rows, fsvm_index n_columns, double density, int top,
                              double step, double origin);

extern const fsvm_term fsvm_term_linear, fsvm_term_poly, fsvm_term_rbf, fsvm_term_sigmoid,
    fsvm_term_laplacian, fsvm_term_matern, fsvm_term_chi2, fsvm_term_cosine, fsvm_term_tanimoto;

/* The initialisers of steps. A term may see only the features from first up to end. */
/* clang-format off */
#define TERM_ON(first, end, name, gamma, coef0, degree)                                            \
    {FSVM_TERM, &fsvm_term_##name, {gamma, coef0, degree}, {first, end}}
#define TERM(name, gamma, coef0, degree) TERM_ON(0, 0, name, gamma, coef0, degree)
#define SCALE(factor) {.operation = FSVM_SCALE, .parameters = {.gamma = factor}}
/* clang-format on */

/* The kernel between row i of x and row j of z, both dense, by the textbook and libm. */
double check_kernel(const fsvm_kernel *kernel, const fsvm_matrix *x, fsvm_index i,
                    const fsvm_matrix *z, fsvm_index j);

static const fsvm_points_recipe FOR_FIT = {.is_for_fit = 1, .wants_single = 1};

#endif
