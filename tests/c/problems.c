#include "problems.h"

#include <stdlib.h>

fsvm_dual problem_of(formulation kind, const fsvm_matrix *dense, double C)
{
    const fsvm_index n = dense->n_rows;
    fsvm_index *rows = check_take(n, sizeof *rows);
    double *target = check_take(n, sizeof *target);
    double *lower = check_take(n, sizeof *lower), *upper = check_take(n, sizeof *upper);
    for (fsvm_index i = 0; i < n; i++) {
        rows[i] = n - 1 - i;
        const double y = dense->values[rows[i] * dense->n_columns] + check_uniform() / 2;
        const double bound = i % 11 == 10 ? 0 : C;
        const int regression = kind == SVR || kind == NU_SVR;
        target[i] = regression ? y : (kind == C_SVC ? copysign(1, y) : 0);
        upper[i] = regression || kind == ONE_CLASS || y >= 0 ? bound : 0;
        lower[i] = regression || (kind != ONE_CLASS && y < 0) ? -bound : 0;
    }
    return (fsvm_dual){.formulation = (fsvm_formulation)kind,
                       .size = n,
                       .rows = rows,
                       .target = target,
                       .lower = lower,
                       .upper = upper,
                       .epsilon = kind == SVR ? 0.1 : 0,
                       .budget = 0.4 * C * (double)n,
                       .unit = 1,
                       .resolution = 1};
}

fsvm_solution problem_start(formulation kind, const fsvm_dual *problem)
{
    fsvm_solution start = {.beta = check_take(problem->size, sizeof(double)),
                           .residual = check_take(problem->size, sizeof(double))};
    double up = 0.7 * problem->budget, down = up;
    for (fsvm_index i = 0; (kind == NU_SVC || kind == ONE_CLASS) && i < problem->size; i++) {
        const double rise = fmin(up, problem->upper[i]), fall = fmin(down, -problem->lower[i]);
        start.beta[i] = rise - fall;
        up -= rise;
        down -= fall;
    }
    return start;
}

fsvm_status problem_solve(const fsvm_matrix *x, const fsvm_kernel *kernel, const fsvm_dual *problem,
                          const fsvm_smo_settings *settings, const fsvm_simd *simd, int threads,
                          fsvm_solution *solution)
{
    const fsvm_team team = check_team(threads);
    fsvm_arena arena = {0};
    fsvm_smo_data data;
    fsvm_status status = fsvm_smo_prepare(&data, x, kernel, problem->size, simd, team, &arena);
    if (status == FSVM_OK)
        status = fsvm_smo_solve(&data, problem, settings, team, solution);
    fsvm_arena_release(&arena);
    return status;
}

typedef struct {
    double y;
    fsvm_index row;
} sample;

static int by_y(const void *first, const void *second)
{
    const sample *a = first, *b = second;
    return (a->y > b->y) - (a->y < b->y);
}

fsvm_batch batch_of(formulation kind, const fsvm_matrix *dense, const fsvm_index *class_sizes,
                    int n_classes, int n_variants, double C)
{
    const fsvm_index n = dense->n_rows - 1;
    fsvm_index *rows = check_take(n, sizeof *rows),
               *starts = check_take(n_classes + 1, sizeof *starts);
    double *units = check_take(n_variants, sizeof *units);
    double *target = check_take(n_variants * n, sizeof *target),
           *bounds = check_take(n_variants * n, sizeof *bounds);
    double *epsilons = check_take(n_variants, sizeof *epsilons);
    sample *samples = check_take(n, sizeof *samples);
    for (int label = 0; label < n_classes; label++)
        starts[label + 1] = starts[label] + class_sizes[label];
    CHECK(starts[n_classes] == n);
    for (fsvm_index i = 0; i < n; i++)
        samples[i] =
            (sample){dense->values[(i + 1) * dense->n_columns] + check_uniform() / 2, i + 1};
    qsort(samples, (size_t)n, sizeof *samples, by_y);
    for (fsvm_index i = 0; i < n; i++) {
        rows[i] = samples[i].row;
        const int in_class_1 = n_classes > 1 && starts[1] <= i && i < starts[2];
        for (int variant = 0; variant < n_variants; variant++) {
            const int is_fixed = (variant == 1 && i % 3 == 2) || (variant == 2 && in_class_1);
            units[variant] = 1;
            epsilons[variant] = kind == SVR ? 0.1 / (1 + variant) : 0;
            target[variant * n + i] = samples[i].y;
            bounds[variant * n + i] = is_fixed ? 0 : C * (1 + check_uniform() / 4);
        }
    }
    return (fsvm_batch){.formulation = (fsvm_formulation)kind,
                        .size = n,
                        .n_classes = n_classes,
                        .n_variants = n_variants,
                        .rows = rows,
                        .class_starts = starts,
                        .target = kind == SVR || kind == NU_SVR ? target : NULL,
                        .bounds = bounds,
                        .epsilons = epsilons,
                        .nu = 0.6,
                        .units = units};
}

static double *doubles(fsvm_index count)
{
    return check_take(count, sizeof(double));
}

void batch_add_folds(fsvm_batch *batch)
{
    const fsvm_index count = batch->n_variants * batch->size;
    fsvm_index *folds = check_take(count, sizeof *folds);
    double *weights = doubles(count);
    for (fsvm_index e = 0; e < count; e++) {
        folds[e] = e % batch->size % 5;
        weights[e] = 1;
    }
    batch->folds = folds;
    batch->fold_weights = weights;
}

fsvm_batch_solutions batch_solutions_for(const fsvm_batch *batch)
{
    const fsvm_index count = batch->n_variants * fsvm_batch_pairs(batch);
    const fsvm_index entries = batch->n_variants * fsvm_batch_lines(batch) * batch->size;
    return (fsvm_batch_solutions){.n_variants = batch->n_variants,
                                  .coef = doubles(entries),
                                  .products = doubles(entries),
                                  .bias = doubles(count),
                                  .scale = doubles(count),
                                  .epsilon = doubles(count),
                                  .squared_norm = doubles(count),
                                  .tolerance = doubles(count),
                                  .rounding = doubles(count),
                                  .drift = doubles(count),
                                  .reports = {doubles(count), doubles(count), doubles(count),
                                              doubles(count), doubles(count), doubles(count),
                                              check_take(count, sizeof(fsvm_index)),
                                              check_take(count, 1), check_take(count, 1)},
                                  .sigmoids = doubles(2 * count),
                                  .held_out = doubles(entries),
                                  .fold_stops = check_take(count, 1)};
}

fsvm_linear_problem linear_problem_of(const fsvm_matrix *dense, int squared)
{
    const fsvm_dual dual = problem_of(C_SVC, dense, 1);
    double *cost = check_take(dual.size, sizeof *cost);
    for (fsvm_index i = 0; i < dual.size; i++)
        cost[i] = dual.upper[i] - dual.lower[i];
    return (fsvm_linear_problem){dual.size, dual.rows, dual.target, cost, 0, 1, 1, squared, 1};
}

fsvm_linear_solution linear_problem_start(fsvm_index n_weights, fsvm_index n_duals)
{
    return (fsvm_linear_solution){.w = doubles(n_weights), .beta = doubles(n_duals)};
}
