#include "data/partition.h"

#include <math.h>
#include <string.h>

#include "base/rank.h"

/* The axis need only be roughly right. */
enum { SAMPLE = 128, POWER_STEPS = 6 };

typedef struct {
    const fsvm_rows *rows;
    const fsvm_sum_ops *sum;
    const fsvm_index *chosen;
    fsvm_index count, *order, *upper_half;
    int n_cells; /* so far */
    double *keys, *ranking, *spare;
    double *axes; /* for each worker: an axis, and room for a row */
} splitting;

static fsvm_index worker_length(const fsvm_rows *rows)
{
    return rows->n_features + fsvm_rows_scratch_length(rows);
}

static fsvm_row row_at(const splitting *job, fsvm_index place, double *axis)
{
    return fsvm_rows_read(job->rows, job->chosen[place], axis + job->rows->n_features);
}

/* The first principal axis of a sample, by the power method. It alternates between the axis and the
 * projections on it, so the covariance is never formed. */
static void find_axis(const splitting *job, const fsvm_index *places, fsvm_index count,
                      double *axis)
{
    double projections[SAMPLE];
    for (int s = 0; s < SAMPLE; s++)
        projections[s] = sin(s * s);
    for (int step = 0; step < POWER_STEPS; step++) {
        double mean = 0, size = 0;
        for (int s = 0; s < SAMPLE; s++)
            mean += projections[s] / SAMPLE;
        for (int s = 0; s < SAMPLE; s++)
            size = fsvm_greater(size, fabs(projections[s] - mean));
        memset(axis, 0, (size_t)job->rows->n_features * sizeof *axis);
        for (int s = 0; s < SAMPLE && size > 0; s++)
            fsvm_row_add(job->sum, row_at(job, places[count * s / SAMPLE], axis),
                         (projections[s] - mean) / size, axis);
        for (int s = 0; s < SAMPLE; s++)
            projections[s] =
                fsvm_row_dot(job->sum, row_at(job, places[count * s / SAMPLE], axis), axis);
    }
}

static void halve(void *context, fsvm_index cell, int worker)
{
    const splitting *job = context;
    const fsvm_index first = fsvm_partition_start(job->count, job->n_cells, (int)cell);
    const fsvm_index count = fsvm_partition_start(job->count, job->n_cells, (int)cell + 1) - first;
    const fsvm_index half =
        fsvm_partition_start(job->count, 2 * job->n_cells, 2 * (int)cell + 1) - first;
    fsvm_index *places = job->order + first, *upper_half = job->upper_half + first;
    double *keys = job->keys + first, *axis = job->axes + worker * worker_length(job->rows);

    find_axis(job, places, count, axis);
    for (fsvm_index at = 0; at < count; at++) {
        const double key = fsvm_row_dot(job->sum, row_at(job, places[at], axis), axis);
        job->ranking[first + at] = keys[at] = isnan(key) ? 0 : key;
    }
    const double median = fsvm_rank_select(job->ranking + first, job->spare + first, count, half);
    fsvm_index ties_below = half, below = 0, above = 0;
    for (fsvm_index at = 0; at < count; at++)
        ties_below -= keys[at] < median;
    for (fsvm_index at = 0; at < count; at++) {
        const int is_below = (keys[at] < median) | (keys[at] == median && ties_below-- > 0);
        places[below] = upper_half[above] = places[at];
        below += is_below;
        above += !is_below;
    }
    memcpy(places + below, upper_half, (size_t)above * sizeof *places);
}

fsvm_status fsvm_partition(const fsvm_rows *rows, const fsvm_index *chosen, fsvm_index count,
                           int n_cells, const fsvm_simd *simd, fsvm_team team, fsvm_index *order)
{
    fsvm_arena arena = {0};
    splitting job = {.rows = rows,
                     .sum = simd->table[FSVM_DOUBLE]->sum,
                     .chosen = chosen,
                     .count = count,
                     .order = order,
                     .n_cells = 1};
    job.upper_half = fsvm_arena_take(&arena, count, sizeof *job.upper_half);
    job.keys = fsvm_arena_take(&arena, count, sizeof(double));
    job.ranking = fsvm_arena_take(&arena, count, sizeof(double));
    job.spare = fsvm_arena_take(&arena, count, sizeof(double));
    job.axes = fsvm_arena_take(&arena, team.threads * worker_length(rows), sizeof(double));
    for (fsvm_index place = 0; place < count; place++)
        order[place] = place;
    fsvm_status status = arena.status;
    for (; status == FSVM_OK && job.n_cells < n_cells; job.n_cells *= 2)
        status = fsvm_threads_run(team, job.n_cells, halve, &job);
    fsvm_arena_release(&arena);
    return status;
}
