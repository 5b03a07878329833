#include "batch/subsets.h"

#include "base/jobs.h"

/* Splits of up to this many rows and values run side by side, each with its own copy of the data.
 * Larger ones keep all the threads busy by themselves. */
enum { MOST_CONCURRENT_ROWS = 4096, MOST_CONCURRENT_VALUES = 1 << 22 };

typedef struct {
    const fsvm_subset_problems *problems;
    fsvm_held_out_method method;
    const fsvm_simd *simd;
    fsvm_index *value_starts; /* of the splits */
    double *values;
    uint8_t *stops;
} validation;

static fsvm_list list_at(const fsvm_lists *lists, fsvm_index k)
{
    return (fsvm_list){lists->items + lists->starts[k], lists->starts[k + 1] - lists->starts[k]};
}

static fsvm_index count_values(const fsvm_subset_problems *problems, fsvm_index split)
{
    const fsvm_index *starts = problems->variant_starts;
    return (starts[split + 1] - starts[split]) * list_at(&problems->held_out, split).count;
}

fsvm_index fsvm_subsets_values_before(const fsvm_subset_problems *problems, fsvm_index split)
{
    fsvm_index count = 0;
    while (split > 0)
        count += count_values(problems, --split);
    return count;
}

static fsvm_batch variants_of(const fsvm_subset_problems *problems, fsvm_index split)
{
    const fsvm_index first = problems->variant_starts[split];
    fsvm_batch batch = problems->batch;
    batch.n_variants = problems->variant_starts[split + 1] - first;
    batch.target += first * batch.size;
    batch.bounds += first * batch.size;
    batch.units += first;
    batch.epsilons += first;
    return batch;
}

static fsvm_status scale_subset(const fsvm_subset_problems *problems, fsvm_index subset,
                                fsvm_index split, fsvm_matrix *scaled, fsvm_arena *arena)
{
    const fsvm_list columns = list_at(&problems->columns, subset);
    const fsvm_index n = problems->matrix.n_rows;
    double *values = fsvm_arena_take(arena, n * columns.count, sizeof *values);
    FSVM_TRY(arena->status);
    *scaled = fsvm_matrix_of(n, columns.count, values);
    return fsvm_scaler_transform(&problems->scaler, &problems->matrix, columns.index, columns.count,
                                 problems->copies + split * n, values, arena);
}

static fsvm_status solve_split(const validation *v, fsvm_index job, fsvm_team team,
                               fsvm_arena *arena)
{
    const fsvm_subset_problems *problems = v->problems;
    const fsvm_index n_splits = problems->held_out.count;
    const fsvm_index subset = job / n_splits, split = job % n_splits;
    fsvm_matrix matrix = problems->matrix;
    if (problems->columns.items)
        FSVM_TRY(scale_subset(problems, subset, split, &matrix, arena));
    fsvm_held_out_method method = v->method;
    method.kernel.steps[0].parameters.gamma = problems->gammas[job];
    const fsvm_batch batch = variants_of(problems, split);
    const fsvm_held_out out = {
        list_at(&problems->held_out, split),
        v->values + subset * v->value_starts[n_splits] + v->value_starts[split],
        v->stops + subset * problems->batch.n_variants + problems->variant_starts[split]};
    return fsvm_held_out_solve(&matrix, &batch, &method, v->simd, team, out, arena);
}

static fsvm_status run_job(void *context, fsvm_index job, fsvm_team team)
{
    fsvm_arena arena = {0};
    const fsvm_status status = solve_split(context, job, team, &arena);
    fsvm_arena_release(&arena);
    return status == FSVM_OK ? fsvm_monitor_poll(team.monitor) : status;
}

/* There is no time limit to divide, so no job is run twice. */
static double equal_work(void *context, fsvm_index job)
{
    (void)context;
    (void)job;
    return 1;
}

static int concurrency(const fsvm_subset_problems *problems, fsvm_index n_jobs, fsvm_team team)
{
    const fsvm_index n = problems->matrix.n_rows;
    fsvm_index most_values = problems->columns.items ? 0 : fsvm_matrix_stored(&problems->matrix);
    for (fsvm_index k = 0; problems->columns.items && k < problems->columns.count; k++)
        most_values = fsvm_max(most_values, n * list_at(&problems->columns, k).count);
    const int is_small = n <= MOST_CONCURRENT_ROWS && most_values <= MOST_CONCURRENT_VALUES;
    return is_small && 2 * n_jobs > team.threads ? team.threads : 1;
}

fsvm_status fsvm_subsets_solve(const fsvm_subset_problems *problems,
                               const fsvm_held_out_method *method, const fsvm_simd *simd,
                               fsvm_team team, double *values, uint8_t *stops)
{
    const fsvm_index n_splits = problems->held_out.count;
    const fsvm_index n_jobs = problems->columns.count * n_splits;
    fsvm_arena arena = {0};
    validation v = {problems, *method, simd, NULL, values, stops};
    v.value_starts = fsvm_arena_take_zeroed(&arena, n_splits + 1, sizeof *v.value_starts);
    for (fsvm_index split = 0; v.value_starts && split < n_splits; split++)
        v.value_starts[split + 1] = v.value_starts[split] + count_values(problems, split);
    const int at_once = concurrency(problems, n_jobs, team);
    v.method.smo.cache_bytes /= at_once;
    const fsvm_status status =
        arena.status == FSVM_OK
            ? fsvm_jobs_run((fsvm_jobs){n_jobs, equal_work, run_job, &v}, team, at_once)
            : arena.status;
    fsvm_arena_release(&arena);
    return status;
}
