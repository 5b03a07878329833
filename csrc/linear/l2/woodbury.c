#include "linear/l2/woodbury.h"

void fsvm_woodbury_init(fsvm_woodbury *woodbury, const fsvm_design *design, fsvm_arena *arena)
{
    const fsvm_index count = design->count;
    *woodbury = (fsvm_woodbury){.design = design};
    fsvm_cholesky_init(&woodbury->cholesky, count, design->simd, arena);
    woodbury->gram = fsvm_arena_take(arena, count * count, sizeof(double));
    woodbury->weighted = fsvm_arena_take(arena, count, sizeof *woodbury->weighted);
    woodbury->mean_products = fsvm_arena_take(arena, count, sizeof(double));
    woodbury->coefficients = fsvm_arena_take(arena, count, sizeof(double));
    woodbury->scratch =
        fsvm_arena_take_zeroed(arena, design->team.threads * design->n_features, sizeof(double));
}

static void gram_task(void *context, fsvm_index i, int worker)
{
    const fsvm_woodbury *woodbury = context;
    const fsvm_design *design = woodbury->design;
    const fsvm_rows *rows = design->rows;
    if (rows->products) {
        for (fsvm_index j = 0; j <= i; j++)
            woodbury->gram[i * design->count + j] =
                rows->products[design->chosen[i] * rows->count + design->chosen[j]];
        return;
    }
    double *dense = woodbury->scratch + worker * design->n_features;
    fsvm_design_add_features(design, i, 1, dense);
    for (fsvm_index j = 0; j <= i; j++)
        woodbury->gram[i * design->count + j] = fsvm_design_dot_features(design, j, dense);
    fsvm_design_add_features(design, i, -1, dense);
}

fsvm_status fsvm_woodbury_update(fsvm_woodbury *woodbury, const double *weights, double scale,
                                 const double *mean)
{
    const fsvm_design *design = woodbury->design;
    if (!woodbury->has_gram)
        FSVM_TRY(fsvm_threads_run(
            fsvm_threads_for(design->team, fsvm_design_cost(design) * (double)design->count),
            design->count, gram_task, woodbury));
    woodbury->has_gram = 1;
    woodbury->mean = mean;

    fsvm_index size = 0;
    for (fsvm_index i = 0; i < design->count; i++) {
        if (weights[i] > 0) {
            woodbury->weighted[size] = i;
            woodbury->mean_products[size++] = fsvm_design_dot_features(design, i, mean);
        }
    }
    const double mean_square = design->sum->dot(mean, mean, design->n_features);
    woodbury->cholesky.size = size;
    for (fsvm_index a = 0; a < size; a++) {
        const double *raw = woodbury->gram + woodbury->weighted[a] * design->count;
        double *row = woodbury->cholesky.matrix + a * size;
        for (fsvm_index b = 0; b <= a; b++)
            row[b] = raw[woodbury->weighted[b]] - woodbury->mean_products[a] -
                     woodbury->mean_products[b] + mean_square;
        row[a] = fsvm_greater(row[a], 0) + 1 / (scale * weights[woodbury->weighted[a]]);
    }
    return fsvm_cholesky_factor(&woodbury->cholesky, design->team);
}

void fsvm_woodbury_solve(const fsvm_woodbury *woodbury, double *vector)
{
    const fsvm_design *design = woodbury->design;
    const fsvm_index size = woodbury->cholesky.size, n_features = design->n_features;
    vector[n_features] = -design->sum->dot(woodbury->mean, vector, n_features);
    for (fsvm_index a = 0; a < size; a++)
        woodbury->coefficients[a] = fsvm_design_dot(design, woodbury->weighted[a], vector);
    fsvm_cholesky_solve(&woodbury->cholesky, woodbury->coefficients);
    vector[n_features] = 0;
    for (fsvm_index a = 0; a < size; a++)
        fsvm_design_add(design, woodbury->weighted[a], -woodbury->coefficients[a], vector);
    design->sum->axpy(vector, -vector[n_features], woodbury->mean, n_features);
}
