#include "batch/pair_gram.h"

#include <string.h>

#include "kernel/precomputed.h"
#include "smo/small_qp.h"

/* Longer groups make fuller tiles, and more of them keep more threads busy. */
enum { GROUP_ROWS = 256, LEAST_GROUPS = 12 };

static fsvm_list rows_of(const fsvm_batch *batch, fsvm_index first_class, fsvm_index end_class)
{
    const fsvm_index start = batch->class_starts[first_class];
    return (fsvm_list){batch->rows + start, batch->class_starts[end_class] - start};
}

static fsvm_list group_rows(const fsvm_class_groups *groups, fsvm_index group)
{
    return rows_of(groups->batch, groups->group_starts[group], groups->group_starts[group + 1]);
}

fsvm_status fsvm_class_groups_init(fsvm_class_groups *groups, const fsvm_batch *batch,
                                   fsvm_arena *arena)
{
    *groups = (fsvm_class_groups){.batch = batch};
    fsvm_index *starts = groups->group_starts =
        fsvm_arena_take(arena, batch->n_classes + 1, sizeof *starts);
    FSVM_TRY(arena->status);
    const fsvm_index most = fsvm_min(GROUP_ROWS, batch->size / LEAST_GROUPS);
    for (fsvm_index label = 0; label < batch->n_classes; label++)
        if (label == 0 || rows_of(batch, starts[groups->n_groups - 1], label + 1).count > most)
            starts[groups->n_groups++] = label;
    starts[groups->n_groups] = batch->n_classes;
    return FSVM_OK;
}

typedef struct {
    const fsvm_class_groups *groups;
    fsvm_gram *grams; /* for each worker */
} squaring;

static void square_task(void *context, fsvm_index label, int worker)
{
    const squaring *job = context;
    const fsvm_list rows = rows_of(job->groups->batch, label, label + 1);
    if (job->groups->squares[label]) /* it fails only if the loop is aborted */
        fsvm_gram_square(&job->grams[worker], rows, job->groups->squares[label], rows.count);
}

static fsvm_status compute_squares(const fsvm_class_groups *groups, fsvm_team team,
                                   fsvm_arena *arena)
{
    squaring job = {groups, fsvm_arena_take(arena, team.threads, sizeof *job.grams)};
    for (int w = 0; job.grams && w < team.threads; w++)
        fsvm_gram_init(&job.grams[w], groups->points, &groups->points->rows[FSVM_DOUBLE],
                       fsvm_min(GROUP_ROWS, groups->batch->size), (fsvm_team){1, team.monitor},
                       arena);
    FSVM_TRY(arena->status);
    return fsvm_threads_run(team, groups->batch->n_classes, square_task, &job);
}

static fsvm_index square_entries(const fsvm_batch *batch, fsvm_index label)
{
    const fsvm_index size = fsvm_batch_class_size(batch, label);
    return size <= FSVM_SMALL_QP_SIZE ? size * size : -1;
}

fsvm_status fsvm_class_groups_keep_squares(fsvm_class_groups *groups, const fsvm_points *points,
                                           double bytes, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_batch *batch = groups->batch;
    fsvm_index entries = 0;
    groups->points = points;
    for (fsvm_index label = 0; label < batch->n_classes; label++)
        entries += fsvm_max(square_entries(batch, label), 0);
    if (batch->n_classes <= 2 || (double)entries * sizeof(double) > bytes)
        return FSVM_OK;
    double *values = fsvm_arena_take(arena, entries, sizeof *values);
    groups->squares = fsvm_arena_take(arena, batch->n_classes, sizeof *groups->squares);
    FSVM_TRY(arena->status);
    for (fsvm_index label = 0; label < batch->n_classes; label++) {
        groups->squares[label] = square_entries(batch, label) >= 0 ? values : NULL;
        values += fsvm_max(square_entries(batch, label), 0);
    }
    const double cost = (double)entries * fsvm_points_cost(points, FSVM_DOUBLE);
    fsvm_arena scratch = {0};
    const fsvm_status status = compute_squares(groups, fsvm_threads_for(team, cost), &scratch);
    fsvm_arena_release(&scratch);
    return status;
}

static fsvm_status open_workspace(fsvm_pair_gram *w, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_points *points = w->groups->points;
    const fsvm_list first = group_rows(w->groups, w->first),
                    second = group_rows(w->groups, w->second);
    const fsvm_index largest = fsvm_min(first.count + second.count, FSVM_SMALL_QP_SIZE);
    const int shares = w->groups->squares != NULL;
    fsvm_gram_init(&w->gram, points, &points->rows[FSVM_DOUBLE], shares ? second.count : largest,
                   team, arena);
    w->matrix = fsvm_arena_take(arena, largest * fsvm_subproblem_stride(largest), sizeof(double));
    w->block = fsvm_arena_take(arena, shares ? first.count * second.count : 0, sizeof(double));
    FSVM_TRY(arena->status);
    if (!shares)
        return FSVM_OK;
    return fsvm_points_are_precomputed(points)
               ? fsvm_precomputed_block(&w->gram, first, second, w->block, second.count)
               : fsvm_gram_block(&w->gram, first, second, w->block, second.count);
}

static void copy_block(double *out, fsvm_index out_stride, const double *in, fsvm_index in_stride,
                       fsvm_index n_rows, fsvm_index n_columns)
{
    for (fsvm_index i = 0; i < n_rows; i++)
        memcpy(out + i * out_stride, in + i * in_stride, (size_t)n_columns * sizeof *out);
}

static void assemble(const fsvm_pair_gram *w, fsvm_pair pair)
{
    const fsvm_class_groups *groups = w->groups;
    const fsvm_list first = rows_of(groups->batch, pair.first, pair.first + 1);
    const fsvm_list second = rows_of(groups->batch, pair.second, pair.second + 1);
    const fsvm_list across = group_rows(groups, w->second);
    const fsvm_index n1 = first.count, n2 = second.count, stride = fsvm_subproblem_stride(n1 + n2);
    const double *between = w->block +
                            (first.index - group_rows(groups, w->first).index) * across.count +
                            (second.index - across.index);
    double *lower = w->matrix + n1 * stride;
    copy_block(w->matrix, stride, groups->squares[pair.first], n1, n1, n1);
    copy_block(w->matrix + n1, stride, between, across.count, n1, n2);
    for (fsvm_index j = 0; j < n2; j++)
        for (fsvm_index i = 0; i < n1; i++)
            lower[j * stride + i] = w->matrix[i * stride + n1 + j];
    copy_block(lower + n1, stride, groups->squares[pair.second], n2, n2, n2);
    fsvm_subproblem_pad(FSVM_DOUBLE, w->matrix, n1 + n2);
}

fsvm_status fsvm_pair_gram_fill(fsvm_pair_gram *workspace, fsvm_pair pair, fsvm_dual *problem,
                                fsvm_team team, fsvm_arena *arena)
{
    const int is_filled = workspace->matrix && workspace->filled.first == pair.first &&
                          workspace->filled.second == pair.second;
    if (!workspace->matrix)
        FSVM_TRY(open_workspace(workspace, team, arena));
    problem->matrix = workspace->matrix;
    if (is_filled)
        return FSVM_OK;
    workspace->filled = pair;
    workspace->gram.team = team;
    if (!workspace->groups->squares)
        return fsvm_small_qp_compute(&workspace->gram, (fsvm_list){problem->rows, problem->size},
                                     workspace->matrix);
    assemble(workspace, pair);
    return FSVM_OK;
}
