#include "check.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "simd/integer.h"

enum { MOST_MESSAGES = 20 };

static long checks, failures;
static char current_case[200];
static void **fixtures;
static size_t n_fixtures;

int check_that(int holds, const char *text, const char *file, int line)
{
    checks++;
    if (!holds && failures++ < MOST_MESSAGES)
        printf("%s:%d: %s [%s]\n", file, line, text, current_case);
    return holds;
}

int check_near(double value, double expected, double tolerance, const char *text, const char *file,
               int line)
{
    const int holds = fabs(value - expected) <= tolerance;
    if (!holds && failures < MOST_MESSAGES)
        printf("%.17g is not within %g of %.17g\n", value, tolerance, expected);
    return check_that(holds, text, file, line);
}

void check_case(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(current_case, sizeof current_case, format, arguments);
    va_end(arguments);
}

int check_summary(void)
{
    while (n_fixtures > 0)
        free(fixtures[--n_fixtures]);
    free(fixtures);
    printf("%ld checks, %ld failed\n", checks, failures);
    return checks == 0 || failures > 0;
}

const fsvm_simd *check_simd(int index)
{
#ifdef HAVE_PORTABLE512
    extern const fsvm_table fsvm_table_portable512_f32, fsvm_table_portable512_f64;
    extern const fsvm_integer_ops fsvm_integer_reference;
    static const fsvm_simd portable = {"portable512",
                                       {&fsvm_table_portable512_f32, &fsvm_table_portable512_f64},
                                       &fsvm_integer_reference};
    if (!fsvm_simd_available(index) && fsvm_simd_available(index - 1))
        return &portable;
#endif
    return fsvm_simd_available(index);
}

void *check_take(fsvm_index count, size_t size)
{
    if ((n_fixtures & (n_fixtures + 1)) == 0)
        fixtures = realloc(fixtures, 2 * (n_fixtures + 1) * sizeof *fixtures);
    void *block = calloc((size_t)fsvm_max(count, 1), size);
    if (!fixtures || !block)
        abort();
    return fixtures[n_fixtures++] = block;
}

double check_uniform(void)
{
    static fsvm_random random;
    return (double)(fsvm_random_next(&random) >> 11) * 0x1p-52 - 1;
}

fsvm_team check_team(int threads)
{
    fsvm_monitor *monitor = check_take(1, sizeof *monitor);
    *monitor = fsvm_monitor_start(INFINITY, NULL, NULL);
    return (fsvm_team){threads, monitor};
}

fsvm_matrix check_matrix(fsvm_index n_rows, fsvm_index n_columns, double density, double offset)
{
    double *values = check_take(n_rows * n_columns, sizeof *values);
    for (fsvm_index e = 0; e < n_rows * n_columns; e++)
        values[e] = fabs(check_uniform()) <= density ? check_uniform() + offset : 0;
    return fsvm_matrix_of(n_rows, n_columns, values);
}

fsvm_matrix check_grid_matrix(fsvm_index n_rows, fsvm_index n_columns, double density, int top,
                              double step, double origin)
{
    const fsvm_matrix x = check_matrix(n_rows, n_columns, density, 0);
    for (fsvm_index e = 0; e < n_rows * n_columns; e++)
        ((double *)x.values)[e] = origin + step * ceil(top * fabs(x.values[e]));
    return x;
}

fsvm_matrix check_csr(const fsvm_matrix *dense)
{
    fsvm_index stored = 0;
    for (fsvm_index e = 0; e < dense->n_rows * dense->n_columns; e++)
        stored += dense->values[e] != 0;
    double *values = check_take(stored, sizeof *values);
    int32_t *indices = check_take(stored, sizeof *indices);
    fsvm_index *indptr = check_take(dense->n_rows + 1, sizeof *indptr);
    for (fsvm_index e = 0, at = 0; e < dense->n_rows * dense->n_columns; e++) {
        if (dense->values[e] != 0) {
            values[at] = dense->values[e];
            indices[at++] = (int32_t)(e % dense->n_columns);
        }
        indptr[e / dense->n_columns + 1] = at;
    }
    return (fsvm_matrix){dense->n_rows, dense->n_columns, values, indices, indptr, NULL, 0, NULL};
}

static double term_value(fsvm_step step, const double *x, const double *z, fsvm_index n_features)
{
    const fsvm_parameters p = step.parameters;
    double product = 0, squared = 0, manhattan = 0, chi2 = 0, xx = 0, zz = 0;
    for (fsvm_index k = step.span.first; k < (step.span.end ? step.span.end : n_features); k++) {
        product += x[k] * z[k];
        squared += (x[k] - z[k]) * (x[k] - z[k]);
        manhattan += fabs(x[k] - z[k]);
        chi2 += x[k] + z[k] > 0 ? (x[k] - z[k]) * (x[k] - z[k]) / (x[k] + z[k]) : 0;
        xx += x[k] * x[k];
        zz += z[k] * z[k];
    }
    const double s = sqrt((4 * p.degree + 2) * p.gamma * squared);
    if (step.term == &fsvm_term_matern)
        return (1 + (p.degree > 0) * s + (p.degree > 1) * s * s / 3) * exp(-s);
    if (step.term == &fsvm_term_chi2)
        return exp(-p.gamma * chi2);
    if (step.term == &fsvm_term_cosine)
        return xx * zz > 0 ? product / sqrt(xx * zz) : 0;
    if (step.term == &fsvm_term_tanimoto)
        return xx + zz > 0 ? product / (xx + zz - product) : 1;
    if (step.term == &fsvm_term_linear)
        return product;
    if (step.term == &fsvm_term_poly)
        return pow(p.gamma * product + p.coef0, p.degree);
    if (step.term == &fsvm_term_sigmoid)
        return tanh(p.gamma * product + p.coef0);
    if (step.term == &fsvm_term_rbf)
        return exp(-p.gamma * squared);
    return step.term == &fsvm_term_laplacian ? exp(-p.gamma * manhattan) : NAN;
}

double check_kernel(const fsvm_kernel *kernel, const fsvm_matrix *x, fsvm_index i,
                    const fsvm_matrix *z, fsvm_index j)
{
    const fsvm_index d = x->n_columns;
    double stack[FSVM_MAX_STACK] = {0};
    for (int s = 0, height = 0; s < kernel->n_steps; s++) {
        const fsvm_step step = kernel->steps[s];
        switch (step.operation) {
        case FSVM_TERM:
            stack[height++] = term_value(step, x->values + i * d, z->values + j * d, d);
            break;
        case FSVM_ADD:
            height--;
            stack[height - 1] += stack[height];
            break;
        case FSVM_MULTIPLY:
            height--;
            stack[height - 1] *= stack[height];
            break;
        case FSVM_SCALE:
            stack[height - 1] *= step.parameters.gamma;
        }
    }
    return stack[0];
}
