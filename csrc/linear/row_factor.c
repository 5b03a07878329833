#include "linear/row_factor.h"

void fsvm_row_factor_init(fsvm_row_factor *factor, const fsvm_design *design, fsvm_arena *arena)
{
    const fsvm_index count = design->count;
    *factor = (fsvm_row_factor){.design = design};
    fsvm_cholesky_init(&factor->cholesky, count, design->simd, arena);
    factor->gram = fsvm_arena_take(arena, count * count, sizeof(double));
    factor->curved = fsvm_arena_take(arena, count, sizeof *factor->curved);
    factor->mean_products = fsvm_arena_take(arena, count, sizeof(double));
    factor->factors = fsvm_arena_take(arena, count, sizeof(double));
    factor->scratch =
        fsvm_arena_take_zeroed(arena, design->team.threads * design->depth, sizeof(double));
}

static void gram_task(void *context, fsvm_index i, int worker)
{
    const fsvm_row_factor *factor = context;
    const fsvm_design *design = factor->design;
    double *dense = factor->scratch + worker * design->depth;
    fsvm_row_add(design->sum, fsvm_design_row(design, i), 1, dense);
    for (fsvm_index j = 0; j <= i; j++)
        factor->gram[i * design->count + j] =
            fsvm_row_dot(design->sum, fsvm_design_row(design, j), dense);
    fsvm_row_add(design->sum, fsvm_design_row(design, i), -1, dense);
}

fsvm_status fsvm_row_factor_update(fsvm_row_factor *factor, const double *weights, double scale,
                                   const double *mean)
{
    const fsvm_design *design = factor->design;
    if (!factor->has_gram)
        FSVM_TRY(fsvm_threads_run(
            fsvm_threads_for(design->team, fsvm_design_cost(design) * (double)design->count),
            design->count, gram_task, factor));
    factor->has_gram = 1;
    factor->mean = mean;

    fsvm_index size = 0;
    for (fsvm_index i = 0; i < design->count; i++) {
        if (weights[i] > 0) {
            factor->curved[size] = i;
            factor->mean_products[size++] =
                fsvm_row_dot(design->sum, fsvm_design_row(design, i), mean);
        }
    }
    const double mean_square = design->sum->dot(mean, mean, design->depth);
    factor->cholesky.size = size;
    for (fsvm_index a = 0; a < size; a++) {
        const double *raw = factor->gram + factor->curved[a] * design->count;
        double *row = factor->cholesky.matrix + a * size;
        for (fsvm_index b = 0; b <= a; b++)
            row[b] = raw[factor->curved[b]] - factor->mean_products[a] - factor->mean_products[b] +
                     mean_square;
        row[a] = fsvm_greater(row[a], 0) + 1 / (scale * weights[factor->curved[a]]);
    }
    return fsvm_cholesky_factor(&factor->cholesky, design->team);
}

void fsvm_row_factor_solve(const fsvm_row_factor *factor, double *vector)
{
    const fsvm_design *design = factor->design;
    const fsvm_index size = factor->cholesky.size, depth = design->depth;
    vector[depth] = -design->sum->dot(factor->mean, vector, depth);
    for (fsvm_index a = 0; a < size; a++)
        factor->factors[a] = fsvm_design_dot(design, factor->curved[a], vector);
    fsvm_cholesky_solve(&factor->cholesky, factor->factors);
    vector[depth] = 0;
    for (fsvm_index a = 0; a < size; a++)
        fsvm_design_add(design, factor->curved[a], -factor->factors[a], vector);
    design->sum->axpy(vector, -vector[depth], factor->mean, depth);
}
