#include "kernel/gammas.h"

#include <string.h>

#include "kernel/gram.h"

enum { CHUNK = 2048 }; /* values that stay in the L1 cache from one map to the next */

/* Nanoseconds to scale one exponent and raise 2 to it. */
static const double VALUE_COST = 1;

static fsvm_status prepare_exponents(fsvm_points *points, const fsvm_kernel *kernel,
                                     const fsvm_matrix *x, const fsvm_simd *simd, fsvm_team team,
                                     fsvm_arena *arena)
{
    FSVM_TRY(fsvm_points_prepare(points, x, kernel, (fsvm_points_recipe){0}, simd, team, arena));
    points->skips_map = 1;
    return FSVM_OK;
}

static fsvm_status fill_exponents(const fsvm_kernel *kernel, const fsvm_matrix *x,
                                  const fsvm_simd *simd, fsvm_team team, double *out,
                                  fsvm_arena *arena)
{
    fsvm_points points;
    fsvm_gram gram;
    FSVM_TRY(prepare_exponents(&points, kernel, x, simd, team, arena));
    fsvm_gram_init(&gram, &points, &points.rows[FSVM_DOUBLE], x->n_rows, team, arena);
    FSVM_TRY(arena->status);
    return fsvm_gram_square(&gram, (fsvm_list){NULL, x->n_rows}, out, x->n_rows);
}

fsvm_status fsvm_gammas_exponents(const fsvm_kernel *kernel, const fsvm_matrix *x,
                                  const fsvm_simd *simd, fsvm_team team, double *out)
{
    fsvm_arena arena = {0};
    const fsvm_status status = fill_exponents(kernel, x, simd, team, out, &arena);
    fsvm_arena_release(&arena);
    return status;
}

/* values has room for count, rounded up to whole vectors. */
static void exponentiate(const fsvm_table *table, const double *exponents, fsvm_index count,
                         double ratio, double *values)
{
    const fsvm_index padded = fsvm_round_up(count, table->lanes);
    memcpy(values, exponents, (size_t)count * sizeof *values);
    memset(values + count, 0, (size_t)(padded - count) * sizeof *values);
    table->map->scale(values, ratio, padded);
    table->map->exp2(values, padded);
}

typedef struct {
    const fsvm_table *table;
    const double *exponents;
    fsvm_index count;
    double ratio, *out;
} conversion;

static void convert_task(void *context, fsvm_index task, int worker)
{
    const conversion *job = context;
    const fsvm_index first = task * CHUNK, count = fsvm_min(CHUNK, job->count - first);
    double last[CHUNK];
    exponentiate(job->table, job->exponents + first, count, job->ratio,
                 count == CHUNK ? job->out + first : last);
    if (count < CHUNK)
        memcpy(job->out + first, last, (size_t)count * sizeof *last);
    (void)worker;
}

fsvm_status fsvm_gammas_values(const double *exponents, fsvm_index count, double ratio,
                               const fsvm_simd *simd, fsvm_team team, double *out)
{
    conversion job = {simd->table[FSVM_DOUBLE], exponents, count, ratio, out};
    return fsvm_threads_run(fsvm_threads_for(team, VALUE_COST * (double)count),
                            fsvm_chunks(count, CHUNK), convert_task, &job);
}

/* w'Kw is summed over the lower triangle, a block of columns at a time. Each task has its own line
 * of sums, and the lines are added in order, so the result does not depend on the threads. */
typedef struct {
    fsvm_columns columns;
    fsvm_tiler *tilers;
    const double *weights, *ratios;
    fsvm_index n_rows, n_ratios, first_column;
    double *lines;
} quadratic_form;

typedef struct {
    const quadratic_form *job;
    fsvm_index first_row;
    double *line;
} sweep;

/* The coefficient of K(row, column). By symmetry, an entry below the diagonal counts twice. */
static double pair_weight(const quadratic_form *job, fsvm_index row, fsvm_index column)
{
    if (column > row || column >= job->first_column + job->columns.count)
        return 0;
    return (column < row ? 2 : 1) * job->weights[row] * job->weights[column];
}

static void add_tile(void *context, const fsvm_tile *tile)
{
    const sweep *state = context;
    const quadratic_form *job = state->job;
    const fsvm_table *table = job->columns.table;
    const fsvm_index top = state->first_row + tile->first_row;
    const fsvm_index left = job->first_column + tile->first_column;
    const int height = CHUNK / tile->width;
    double weights[CHUNK], values[CHUNK];
    for (int first = 0; first < tile->n_rows && left < top + tile->n_rows; first += height) {
        int count = 0;
        for (int i = first; i < fsvm_min(first + height, tile->n_rows); i++)
            for (int j = 0; j < tile->width; j++)
                weights[count++] = pair_weight(job, top + i, left + j);
        for (fsvm_index g = 0; g < job->n_ratios; g++) {
            exponentiate(table, (const double *)tile->values + first * tile->width, count,
                         job->ratios[g], values);
            state->line[g] += table->sum->dot(values, weights, count);
        }
    }
}

static void quadratic_form_task(void *context, fsvm_index task, int worker)
{
    const quadratic_form *job = context;
    sweep state = {job, job->first_column + task * FSVM_SWEEP_ROWS,
                   job->lines + task * job->n_ratios};
    fsvm_tiler_sweep(&job->tilers[worker], &job->columns, NULL, state.first_row,
                     (int)fsvm_min(FSVM_SWEEP_ROWS, job->n_rows - state.first_row), add_tile,
                     &state);
}

static fsvm_status sum_quadratic_forms(quadratic_form *job, const fsvm_points *points,
                                       fsvm_team team, double *sums, fsvm_arena *arena)
{
    const fsvm_index n_lines = fsvm_chunks(job->n_rows, FSVM_SWEEP_ROWS);
    fsvm_columns_init(&job->columns, points, &points->rows[FSVM_DOUBLE], job->n_rows, arena);
    job->lines = fsvm_arena_take_zeroed(arena, n_lines * job->n_ratios, sizeof(double));
    job->tilers = fsvm_arena_take(arena, team.threads, sizeof *job->tilers);
    for (int w = 0; job->tilers && w < team.threads; w++)
        fsvm_tiler_init(&job->tilers[w], &job->columns, arena);
    FSVM_TRY(arena->status);

    const double cost = fsvm_points_cost(points, FSVM_DOUBLE) + VALUE_COST * (double)job->n_ratios;
    for (; job->first_column < job->n_rows; job->first_column += job->columns.capacity) {
        const fsvm_index rest = job->n_rows - job->first_column;
        fsvm_columns_pack(&job->columns, NULL, job->first_column,
                          (int)fsvm_min(job->columns.capacity, rest));
        FSVM_TRY(
            fsvm_threads_run(fsvm_threads_for(team, cost * (double)(rest * job->columns.count)),
                             fsvm_chunks(rest, FSVM_SWEEP_ROWS), quadratic_form_task, job));
    }
    for (fsvm_index g = 0; g < job->n_ratios; g++) {
        sums[g] = 0;
        for (fsvm_index line = 0; line < n_lines; line++)
            sums[g] += job->lines[line * job->n_ratios + g];
    }
    return FSVM_OK;
}

fsvm_status fsvm_gammas_sums(const fsvm_kernel *kernel, const fsvm_matrix *x, const double *weights,
                             const double *ratios, fsvm_index n_ratios, const fsvm_simd *simd,
                             fsvm_team team, double *sums)
{
    fsvm_arena arena = {0};
    fsvm_points points;
    quadratic_form job = {
        .weights = weights, .ratios = ratios, .n_rows = x->n_rows, .n_ratios = n_ratios};
    fsvm_status status = prepare_exponents(&points, kernel, x, simd, team, &arena);
    if (status == FSVM_OK)
        status = sum_quadratic_forms(&job, &points, team, sums, &arena);
    fsvm_arena_release(&arena);
    return status;
}
