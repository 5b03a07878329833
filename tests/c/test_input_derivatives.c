/* df/dx on every table and in every layout, against central differences of libm's kernels. */
#include "check.h"

#include "kernel/input_derivatives.h"

static const fsvm_kernel SMOOTH = {8,
                                   {TERM(rbf, 0.1, 0, 0),
                                    TERM(poly, 0.2, 1, 3),
                                    {.operation = FSVM_MULTIPLY},
                                    TERM(sigmoid, 0.1, 0.5, 0),
                                    TERM(linear, 0, 0, 0),
                                    {.operation = FSVM_ADD},
                                    SCALE(0.5),
                                    {.operation = FSVM_ADD}}};
static const fsvm_kernel KINKED = {5,
                                   {TERM(laplacian, 0.1, 0, 0),
                                    TERM(linear, 0, 0, 0),
                                    TERM(rbf, 0.1, 0, 0),
                                    {.operation = FSVM_ADD},
                                    {.operation = FSVM_MULTIPLY}}};
static const fsvm_kernel SPANS = {3,
                                  {TERM_ON(0, 6, matern, 0.1, 0, 2),
                                   TERM_ON(4, 11, rbf, 0.2, 0, 0),
                                   {.operation = FSVM_MULTIPLY}}};
static const fsvm_kernel RBF = {1, {TERM(rbf, 0.1, 0, 0)}};

/* At a kink, a central difference takes the mean of both sides, as sign(0) = 0 does. */
static double difference(const fsvm_kernel *kernel, const fsvm_matrix *z, const double *weights,
                         const fsvm_matrix *x, fsvm_index i, fsvm_index k)
{
    const double step = 1e-7;
    double *value = (double *)x->values + i * x->n_columns + k, derivative = 0;
    const double centre = *value;
    for (int side = -1; side <= 1; side += 2) {
        *value = centre + side * step;
        for (fsvm_index s = 0; s < z->n_rows; s++)
            derivative += side * weights[s] * check_kernel(kernel, x, i, z, s) / (2 * step);
    }
    *value = centre;
    return derivative;
}

static void test_shape(const fsvm_kernel *kernel, int n_rows, int n_features, double density)
{
    const fsvm_matrix z = check_matrix(141, n_features, density, 0);
    const fsvm_matrix x = check_matrix(n_rows, n_features, density, 0);
    const fsvm_matrix stored = density < 1 ? check_csr(&z) : z;
    const double *weights = check_matrix(1, z.n_rows, 1, 0).values;
    double *expected = check_take(n_rows * n_features, sizeof(double));
    const int stride = n_features > 100 ? 101 : 1;
    for (int e = 0; e < n_rows * n_features; e += stride)
        expected[e] = difference(kernel, &z, weights, &x, e / n_features, e % n_features);

    const fsvm_simd *simd;
    for (int index = 0; (simd = check_simd(index)); index++) {
        check_case("%s, %d steps, %d x %d", simd->name, kernel->n_steps, n_rows, n_features);
        double *out = check_take(n_rows * n_features, sizeof *out);
        CHECK(fsvm_input_derivatives_compute(kernel, &stored, weights, &x, simd, check_team(2),
                                             out) == FSVM_OK);
        for (int e = 0; e < n_rows * n_features; e += stride)
            CHECK_NEAR(out[e], expected[e], 1e-5);
    }
}

int main(void)
{
    const fsvm_kernel *kernels[] = {&SMOOTH, &KINKED, &SPANS, &RBF};
    for (int k = 0; k < COUNT(kernels); k++) {
        for (int n_rows = 1; n_rows < 60; n_rows += 29) {
            test_shape(kernels[k], n_rows, 11, 1);
            test_shape(kernels[k], n_rows, 13, 0.2);
            test_shape(kernels[k], n_rows, 300, 0.01);
        }
    }
    return check_summary();
}
