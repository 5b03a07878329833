#include "kernel/strips.h"

/* Each strip packs all the columns for itself, which costs as much as a few dozen rows. */
enum { STRIP_ROWS = 1024 };

typedef struct {
    fsvm_gram *grams; /* one for each worker */
    fsvm_list rows, columns;
    const double *weights;
    double *sums;
} product;

/* It can fail only by the monitor's request, which the loop reports. */
static void strip_task(void *context, fsvm_index strip, int worker)
{
    const product *job = context;
    const fsvm_index first = strip * STRIP_ROWS;
    const fsvm_list rows = {job->rows.index + first, fsvm_min(STRIP_ROWS, job->rows.count - first)};
    fsvm_gram_apply(&job->grams[worker], rows, job->columns, job->weights, NULL, job->sums + first);
}

fsvm_status fsvm_strips_apply(fsvm_gram *gram, fsvm_team team, fsvm_list rows, fsvm_list columns,
                              const double *weights, double *sums, fsvm_overlapped_task overlapped)
{
    if (rows.count == 0 || columns.count == 0)
        return FSVM_OK;
    const fsvm_index strips = fsvm_chunks(rows.count, STRIP_ROWS);
    team.threads = (int)fsvm_min(team.threads, strips + 1);
    fsvm_arena arena = {0};
    product job = {fsvm_arena_take(&arena, team.threads, sizeof(fsvm_gram)), rows, columns, weights,
                   sums};
    for (int w = 0; job.grams && w < team.threads; w++)
        fsvm_gram_init(&job.grams[w], gram->columns.points, gram->columns.source, columns.count,
                       (fsvm_team){1, team.monitor}, &arena);
    const fsvm_status status =
        arena.status == FSVM_OK
            ? fsvm_threads_run_overlapped(team, overlapped, strips, strip_task, &job)
            : arena.status;
    for (int w = 0; arena.status == FSVM_OK && w < team.threads; w++)
        gram->entries += job.grams[w].entries;
    fsvm_arena_release(&arena);
    return status;
}
