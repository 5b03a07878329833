#include "linear/design.h"

#include <math.h>
#include <string.h>

#include "data/centre.h"
#include "data/row_products.h"
#include "linear/policy.h"

enum { CACHE_LINE_VALUES = 8 };

/* Centring copies the data, so it must remove a large offset or make the rows much sparser.
 * `spread` is zeroed scratch space for two rows. */
static int centring_pays(const fsvm_matrix *matrix, const double *centre, double *spread)
{
    const fsvm_index n_features = matrix->n_columns;
    fsvm_index before = 0, after = 0;
    for (fsvm_index s = 0; s < CENTRING_SAMPLE; s++) {
        const double *row = fsvm_matrix_dense_row(matrix, s * matrix->n_rows / CENTRING_SAMPLE,
                                                  spread + n_features);
        for (fsvm_index k = 0; k < n_features; k++) {
            before += row[k] != 0;
            after += row[k] != centre[k];
            spread[k] += fabs(row[k] - centre[k]) / CENTRING_SAMPLE;
        }
    }
    int far = 0;
    for (fsvm_index k = 0; k < n_features; k++)
        far |= fabs(centre[k]) > FAR_OFFSET * (spread[k] > 0 ? spread[k] : 1);
    return far || (3 * after < CENTRING_SAMPLE * n_features && 3 * after < 2 * before);
}

/* fsvm_centre_find leaves very sparse rows alone. But a column without zeros, such as a
 * timestamp, can be centred with no loss of sparsity. */
static fsvm_status centre_full_columns(fsvm_rows *rows, const fsvm_sum_ops *sum, fsvm_arena *arena)
{
    const double *raw = rows->values;
    const fsvm_row first = fsvm_rows_get(rows, 0);
    double *centre = NULL;
    for (fsvm_index e = 0; e < first.length; e++) {
        fsvm_index near = 0;
        for (fsvm_index i = 0; near == i && i < rows->count && fabs(raw[e]) > FAR_OFFSET; i++) {
            const fsvm_row row = fsvm_rows_get(rows, i);
            for (fsvm_index at = 0; at < row.length; at++)
                near += row.features[at] == first.features[e] &&
                        fabs(((const double *)row.values)[at] - raw[e]) < fabs(raw[e]) / 2;
        }
        if (near == rows->count && !centre)
            centre = fsvm_arena_take_zeroed(arena, rows->n_features, sizeof *centre);
        if (near == rows->count && centre)
            centre[first.features[e]] = raw[e];
    }
    if (!centre)
        return arena->status;

    double *values = fsvm_arena_take(arena, rows->stored, sizeof *values);
    double *norms = fsvm_arena_take(arena, rows->count, sizeof *norms);
    double *products = fsvm_arena_take(arena, rows->count, sizeof *products);
    FSVM_TRY(arena->status);
    for (fsvm_index e = 0; e < rows->stored; e++)
        values[e] = raw[e] - centre[rows->features[e]];
    rows->values = values;
    rows->centre = centre;
    rows->squared_norm = norms;
    rows->centre_product = products;
    rows->largest_squared_norm = 0;
    const double half_square = sum->dot(centre, centre, rows->n_features) / 2;
    for (fsvm_index i = 0; i < rows->count; i++) {
        const fsvm_row row = fsvm_rows_get(rows, i);
        norms[i] = sum->dot(row.values, row.values, row.length);
        products[i] = fsvm_row_dot(sum, row, centre) + half_square;
        rows->largest_squared_norm = fsvm_greater(rows->largest_squared_norm, norms[i]);
    }
    return FSVM_OK;
}

fsvm_status fsvm_design_prepare(fsvm_rows *rows, const fsvm_matrix *matrix, const fsvm_simd *simd,
                                fsvm_team team, fsvm_arena *arena)
{
    fsvm_rows_recipe recipe = {.access = FSVM_VECTOR_ACCESS, .needs_centre_product = 1};
    FSVM_TRY(fsvm_centre_find(matrix, team, arena, &recipe.centre));
    if (recipe.centre) {
        double *scratch = fsvm_arena_take_zeroed(arena, 2 * matrix->n_columns, sizeof *scratch);
        FSVM_TRY(arena->status);
        if (!centring_pays(matrix, recipe.centre, scratch))
            recipe.centre = NULL;
    }
    FSVM_TRY(fsvm_rows_prepare(rows, matrix, recipe, simd, team, arena));
    const fsvm_sum_ops *sum = simd->table[FSVM_DOUBLE]->sum;
    if (rows->layout == FSVM_INVERTED && !rows->centre)
        FSVM_TRY(centre_full_columns(rows, sum, arena));
    const double centre_square =
        rows->centre ? sum->dot(rows->centre, rows->centre, rows->n_features) : 0;
    return rows->largest_squared_norm + centre_square < MAX_SQUARED_NORM
               ? fsvm_row_products_add(rows, simd, team, arena)
               : FSVM_OVERFLOW;
}

double fsvm_design_cost(const fsvm_design *design)
{
    const fsvm_rows *rows = design->rows;
    const double length = (double)rows->stored / (double)fsvm_max(rows->count, 1);
    return (double)design->count * (4 + (rows->layout == FSVM_DENSE ? 0.2 : 0.7) * length);
}

/* Slices divide the time of the rows, and each adds that of clearing and adding up a vector. */
static int slices_for(const fsvm_design *design, int limit)
{
    const double cost = fsvm_design_cost(design);
    const double worthwhile = fsvm_lesser(
        cost / MIN_SLICE_WORK, sqrt(cost / (SLICE_FEATURE_COST * (double)design->n_features)));
    int slices = 1;
    while (2 * slices <= limit && 2 * slices <= worthwhile)
        slices *= 2;
    return slices;
}

/* Padded, so that two threads never write to the same cache line. */
static fsvm_index partial_stride(const fsvm_design *design)
{
    return fsvm_round_up(design->n_features + 1, CACHE_LINE_VALUES) + CACHE_LINE_VALUES;
}

fsvm_design fsvm_design_of(const fsvm_rows *rows, const fsvm_index *chosen, fsvm_index count,
                           const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena)
{
    fsvm_design design = {
        rows, simd, simd->table[FSVM_DOUBLE]->sum, chosen, count, rows->n_features, team, 1, NULL};
    design.slices = slices_for(&design, FSVM_MAX_SLICES);
    design.partials =
        fsvm_arena_take(arena, design.slices * partial_stride(&design), sizeof(double));
    return design;
}

fsvm_design fsvm_design_subset(const fsvm_design *design, const fsvm_index *chosen,
                               fsvm_index count)
{
    fsvm_design part = *design;
    part.chosen = chosen;
    part.count = count;
    part.slices = slices_for(&part, design->slices);
    return part;
}

typedef struct {
    const fsvm_design *design;
    fsvm_slice_task task;
    void *context;
    double *first_sum; /* where slice 0 has its sum, or NULL if there are no sums */
} pass;

static double *sum_of(const pass *job, fsvm_index slice)
{
    return slice == 0 ? job->first_sum
                      : job->design->partials + slice * partial_stride(job->design);
}

static void slice_task(void *context, fsvm_index index, int worker)
{
    const pass *job = context;
    const fsvm_design *design = job->design;
    fsvm_slice slice = {(int)index, design->count * index / design->slices,
                        design->count * (index + 1) / design->slices, NULL};
    if (job->first_sum)
        slice.sum =
            memset(sum_of(job, index), 0, (size_t)(design->n_features + 1) * sizeof(double));
    job->task(job->context, slice);
    (void)worker;
}

static fsvm_status run_pass(pass job, double *total)
{
    const fsvm_design *design = job.design;
    FSVM_TRY(fsvm_threads_run(design->team, design->slices, slice_task, &job));
    for (int slice = total == job.first_sum; total && slice < design->slices; slice++)
        design->sum->axpy(total, 1, sum_of(&job, slice), design->n_features + 1);
    return FSVM_OK;
}

fsvm_status fsvm_design_pass(const fsvm_design *design, fsvm_slice_task task, void *context,
                             double *total)
{
    return run_pass((pass){design, task, context, total ? design->partials : NULL}, total);
}

typedef struct {
    const fsvm_design *design;
    const double *factors;
} combination;

static void combine_slice(void *context, fsvm_slice slice)
{
    const combination *job = context;
    for (fsvm_index i = slice.first; i < slice.end; i++)
        if (job->factors[i] != 0)
            fsvm_design_add(job->design, i, job->factors[i], slice.sum);
}

static void combine_squares_slice(void *context, fsvm_slice slice)
{
    const combination *job = context;
    const fsvm_design *design = job->design;
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        const fsvm_index row = design->chosen[i], length = fsvm_rows_length(design->rows, row);
        const int32_t *features = fsvm_rows_features(design->rows, row);
        const double factor = job->factors ? job->factors[i] : 1;
        for (fsvm_index first = 0; factor != 0 && first < length; first += FSVM_SEGMENT) {
            double scratch[FSVM_SEGMENT];
            const fsvm_index count = fsvm_min(FSVM_SEGMENT, length - first);
            const double *x = fsvm_rows_segment(design->rows, row, first, count, scratch);
            for (fsvm_index e = 0; e < count; e++)
                slice.sum[features ? features[first + e] : first + e] += factor * x[e] * x[e];
        }
        slice.sum[design->n_features] += factor;
    }
}

static fsvm_status combine(const fsvm_design *design, fsvm_slice_task task, const double *factors,
                           double *out)
{
    return run_pass((pass){design, task, &(combination){design, factors}, out}, out);
}

fsvm_status fsvm_design_combine(const fsvm_design *design, const double *factors, double *out)
{
    return combine(design, combine_slice, factors, out);
}

fsvm_status fsvm_design_combine_squares(const fsvm_design *design, const double *factors,
                                        double *out)
{
    return combine(design, combine_squares_slice, factors, out);
}

fsvm_status fsvm_design_column_norms(const fsvm_design *design, double *out)
{
    FSVM_TRY(combine(design, combine_squares_slice, NULL, out));
    for (fsvm_index k = 0; k <= design->n_features; k++)
        out[k] = sqrt(out[k]);
    return FSVM_OK;
}
