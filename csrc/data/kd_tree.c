#include "data/kd_tree.h"

#include <math.h>

#include "base/rank.h"

enum { SAMPLE_PER_LEAF = 8, ROWS_PER_TASK = 1024 };

/* Its rows are a range of the sample. While it is a leaf, it holds the split that it would take. */
typedef struct fsvm_kd_node {
    fsvm_index feature;
    double threshold, priority;
    int first, end;
    int below; /* the child under the threshold, which the other follows. 0 in a leaf */
    int leaf;
} node;

typedef struct {
    fsvm_index n_features;
    const double **sample;
    double *low, *high, *under, *over;
} growth;

static void extend(double *low, double *high, const double *x, fsvm_index n_features)
{
    for (fsvm_index k = 0; k < n_features; k++) {
        low[k] = fsvm_lesser(low[k], x[k]);
        high[k] = fsvm_greater(high[k], x[k]);
    }
}

static void clear(double *low, double *high, fsvm_index n_features)
{
    for (fsvm_index k = 0; k < n_features; k++) {
        low[k] = INFINITY;
        high[k] = -INFINITY;
    }
}

/* The best feature is long, and has a wide gap between the rows on the two sides of its middle. */
static node leaf_of(const growth *g, int first, int end)
{
    clear(g->low, g->high, g->n_features);
    clear(g->over, g->under, g->n_features);
    for (int s = first; s < end; s++)
        extend(g->low, g->high, g->sample[s], g->n_features);
    for (int s = first; s < end; s++) {
        for (fsvm_index k = 0; k < g->n_features; k++) {
            const double x = g->sample[s][k], middle = g->low[k] / 2 + g->high[k] / 2;
            g->under[k] = fsvm_greater(g->under[k], x <= middle ? x : -INFINITY);
            g->over[k] = fsvm_lesser(g->over[k], x > middle ? x : INFINITY);
        }
    }
    node best = {.first = first, .end = end};
    for (fsvm_index k = 0; k < g->n_features; k++) {
        const double gap = g->over[k] - g->under[k];
        const double priority = (end - first) * (g->high[k] - g->low[k] + gap);
        if (isfinite(gap) && priority > best.priority)
            best = (node){k, g->low[k] / 2 + g->high[k] / 2, priority, first, end, 0, 0};
    }
    return best;
}

static void split(const growth *g, node *nodes, node *parent, int below)
{
    int middle = parent->first;
    for (int s = parent->first; s < parent->end; s++) {
        const double *row = g->sample[s];
        if (row[parent->feature] <= parent->threshold) {
            g->sample[s] = g->sample[middle];
            g->sample[middle++] = row;
        }
    }
    nodes[below] = leaf_of(g, parent->first, middle);
    nodes[below + 1] = leaf_of(g, middle, parent->end);
    parent->below = below;
    parent->priority = 0;
}

static int number_leaves(node *nodes, int at, int next)
{
    nodes[at].leaf = next;
    const int below = nodes[at].below;
    return below ? number_leaves(nodes, below + 1, number_leaves(nodes, below, next)) : next + 1;
}

static fsvm_status grow(fsvm_kd_tree *tree, const fsvm_matrix *rows, int n_leaves,
                        fsvm_arena *arena)
{
    const fsvm_index d = rows->n_columns;
    const int size = (int)fsvm_min(SAMPLE_PER_LEAF * n_leaves, rows->n_rows);
    double *values = fsvm_arena_take(arena, (size + 4) * d, sizeof *values);
    const double **sample = fsvm_arena_take(arena, size, sizeof *sample);
    FSVM_TRY(arena->status);
    const growth g = {d, sample, values, values + d, values + 2 * d, values + 3 * d};
    for (int s = 0; s < size; s++)
        sample[s] = fsvm_matrix_dense_row(rows, rows->n_rows * s / size, values + (s + 4) * d);

    node *nodes = tree->nodes;
    nodes[0] = leaf_of(&g, 0, size);
    for (int n_nodes = 1; n_nodes < 2 * n_leaves - 1; n_nodes += 2) {
        node *best = nodes;
        for (int at = 1; at < n_nodes; at++)
            best = nodes[at].priority > best->priority ? &nodes[at] : best;
        if (best->priority == 0)
            break;
        split(&g, nodes, best, n_nodes);
    }
    tree->n_leaves = number_leaves(nodes, 0, 0);
    return FSVM_OK;
}

fsvm_status fsvm_kd_tree_grow(fsvm_kd_tree *tree, const fsvm_matrix *rows, int n_leaves,
                              fsvm_arena *arena)
{
    tree->nodes = fsvm_arena_take(arena, 2 * n_leaves, sizeof *tree->nodes);
    FSVM_TRY(arena->status);
    fsvm_arena scratch = {0};
    const fsvm_status status = grow(tree, rows, n_leaves, &scratch);
    fsvm_arena_release(&scratch);
    return status;
}

typedef struct {
    const fsvm_kd_tree *tree;
    const fsvm_matrix *rows;
    const fsvm_leaves *leaves;
    double *scratch; /* a row for each worker, far enough apart to share no cache line */
} assignment;

static const double *read_row(const assignment *job, fsvm_index i, int worker)
{
    return fsvm_matrix_dense_row(job->rows, i, job->scratch + worker * (job->rows->n_columns + 16));
}

static void descend_task(void *context, fsvm_index task, int worker)
{
    const assignment *job = context;
    const fsvm_index end = fsvm_min((task + 1) * ROWS_PER_TASK, job->rows->n_rows);
    for (fsvm_index i = task * ROWS_PER_TASK; i < end; i++) {
        const double *x = read_row(job, i, worker);
        const node *at = job->tree->nodes;
        while (at->below)
            at = job->tree->nodes + at->below + (x[at->feature] > at->threshold);
        job->leaves->of_row[i] = (uint16_t)at->leaf;
    }
}

static void bound_task(void *context, fsvm_index leaf, int worker)
{
    const assignment *job = context;
    const fsvm_leaves *leaves = job->leaves;
    const fsvm_index d = job->rows->n_columns;
    clear(leaves->low + leaf * d, leaves->high + leaf * d, d);
    for (fsvm_index at = leaves->starts[leaf]; at < leaves->starts[leaf + 1]; at++) {
        leaves->of_row[at] = (uint16_t)leaf;
        extend(leaves->low + leaf * d, leaves->high + leaf * d,
               read_row(job, leaves->order[at], worker), d);
    }
}

fsvm_status fsvm_kd_tree_assign(const fsvm_kd_tree *tree, const fsvm_matrix *rows, fsvm_team team,
                                fsvm_leaves *leaves, fsvm_arena *arena)
{
    const fsvm_index d = rows->n_columns;
    leaves->of_row = fsvm_arena_take(arena, rows->n_rows, sizeof *leaves->of_row);
    leaves->order = fsvm_arena_take(arena, rows->n_rows, sizeof *leaves->order);
    leaves->starts = fsvm_arena_take(arena, tree->n_leaves + 1, sizeof *leaves->starts);
    leaves->low = fsvm_arena_take(arena, tree->n_leaves * d, sizeof(double));
    leaves->high = fsvm_arena_take(arena, tree->n_leaves * d, sizeof(double));
    assignment job = {tree, rows, leaves,
                      fsvm_arena_take(arena, team.threads * (d + 16), sizeof(double))};
    FSVM_TRY(arena->status);
    team = fsvm_threads_for(team, (double)rows->n_rows * (double)(d + 30));
    FSVM_TRY(fsvm_threads_run(team, fsvm_chunks(rows->n_rows, ROWS_PER_TASK), descend_task, &job));
    fsvm_rank_by_key(leaves->of_row, rows->n_rows, tree->n_leaves, leaves->starts, leaves->order);
    return fsvm_threads_run(team, tree->n_leaves, bound_task, &job);
}
