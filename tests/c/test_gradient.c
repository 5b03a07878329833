/* Gradients on every table and in every layout, against central differences of libm's kernels. */
#include "check.h"

#include "kernel/gradient.h"

static const fsvm_kernel SMOOTH = {8,
                                   {{FSVM_RBF, 0.1, 0, 0},
                                    {FSVM_POLY, 0.2, 1, 3},
                                    {FSVM_MULTIPLY, 0, 0, 0},
                                    {FSVM_SIGMOID, 0.1, 0.5, 0},
                                    {FSVM_LINEAR, 0, 0, 0},
                                    {FSVM_ADD, 0, 0, 0},
                                    {FSVM_SCALE, 0.5, 0, 0},
                                    {FSVM_ADD, 0, 0, 0}}};
static const fsvm_kernel KINKED = {5,
                                   {{FSVM_LAPLACIAN, 0.1, 0, 0},
                                    {FSVM_LINEAR, 0, 0, 0},
                                    {FSVM_RBF, 0.1, 0, 0},
                                    {FSVM_ADD, 0, 0, 0},
                                    {FSVM_MULTIPLY, 0, 0, 0}}};
static const fsvm_kernel RBF = {1, {{FSVM_RBF, 0.1, 0, 0}}};

/* At a kink, a central difference takes the mean of both sides, as sign(0) = 0 does. */
static double difference(const fsvm_kernel *kernel, const fsvm_matrix *z, const double *weights,
                         const fsvm_matrix *x, fsvm_index i, fsvm_index k)
{
    const double step = 1e-7;
    double *value = (double *)x->values + i * x->n_columns + k, slope = 0;
    const double centre = *value;
    for (int side = -1; side <= 1; side += 2) {
        *value = centre + side * step;
        for (fsvm_index s = 0; s < z->n_rows; s++)
            slope += side * weights[s] * check_kernel(kernel, x, i, z, s) / (2 * step);
    }
    *value = centre;
    return slope;
}

static void test_shape(const fsvm_kernel *kernel, int n_rows, int depth, double density)
{
    const fsvm_matrix z = check_matrix(141, depth, density, 0);
    const fsvm_matrix x = check_matrix(n_rows, depth, density, 0);
    const fsvm_matrix stored = density < 1 ? check_csr(&z) : z;
    const double *weights = check_matrix(1, z.n_rows, 1, 0).values;
    double *expected = check_take(n_rows * depth, sizeof(double));
    const int stride = depth > 100 ? 101 : 1;
    for (int e = 0; e < n_rows * depth; e += stride)
        expected[e] = difference(kernel, &z, weights, &x, e / depth, e % depth);

    const fsvm_simd *simd;
    for (int index = 0; (simd = check_simd(index)); index++) {
        check_case("%s, %d steps, %d x %d", simd->name, kernel->n_steps, n_rows, depth);
        double *out = check_take(n_rows * depth, sizeof *out);
        CHECK(fsvm_gradient_sums(kernel, &stored, weights, &x, simd, check_team(2), out) ==
              FSVM_OK);
        for (int e = 0; e < n_rows * depth; e += stride)
            CHECK_NEAR(out[e], expected[e], 1e-5);
    }
}

int main(void)
{
    const fsvm_kernel *kernels[] = {&SMOOTH, &KINKED, &RBF};
    for (int k = 0; k < COUNT(kernels); k++) {
        for (int n_rows = 1; n_rows < 60; n_rows += 29) {
            test_shape(kernels[k], n_rows, 11, 1);
            test_shape(kernels[k], n_rows, 13, 0.2);
            test_shape(kernels[k], n_rows, 300, 0.01);
        }
    }
    return check_summary();
}
