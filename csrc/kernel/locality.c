#include "kernel/locality.h"

#include <float.h>
#include <math.h>

enum {
    MOST_FEATURES = 512, /* boxes in more are seldom apart, and take much memory */
    POINTS_PER_LEAF = 128,
    SAMPLE = 16,
};

/* Skipping pays if a sample shows that the first share of the kernel matrix is negligible, and the
 * bounding boxes then prove it of the second. */
static const double LEAST_NEGLIGIBLE = 0.5, LEAST_SKIPPED = 0.4;

typedef struct {
    const fsvm_kernel *kernel;
    fsvm_index n_features;
    double limit[2][FSVM_MAX_STEPS]; /* by precision: each term is negligible beyond this measure */
} cutoffs;

/* Returns 0 if some term does not decay. Sums, products and multiples of negligible terms are
 * negligible beside the same expression of their largest values. Half of epsilon is left for the
 * rounding of the boxes' distance. */
static int find_cutoffs(cutoffs *c, const fsvm_kernel *kernel, fsvm_index n_features)
{
    c->kernel = kernel;
    c->n_features = n_features;
    for (int s = 0; s < kernel->n_steps; s++) {
        const fsvm_step *step = &kernel->steps[s];
        if (step->term && !step->term->cutoff)
            return 0;
        if (step->term) {
            c->limit[FSVM_SINGLE][s] = step->term->cutoff(&step->parameters, FLT_EPSILON / 2);
            c->limit[FSVM_DOUBLE][s] = step->term->cutoff(&step->parameters, DBL_EPSILON / 2);
        }
    }
    return kernel->n_steps > 0;
}

double fsvm_locality_negligible(const fsvm_kernel *kernel)
{
    return 1.001 * DBL_EPSILON / 2 * fsvm_expression_bound(kernel, 0);
}

typedef struct {
    const double *low, *high;
} box;

/* A lower bound on a distance between the points of two boxes. */
static double least_measure(fsvm_measure measure, box a, box b, fsvm_span span)
{
    double total = 0;
    for (fsvm_index k = span.first; k < span.end; k++) {
        const double above = fsvm_greater(a.low[k], b.low[k]);
        total += fsvm_measure_term(measure, above,
                                   fsvm_lesser(fsvm_lesser(a.high[k], b.high[k]), above));
    }
    return total;
}

static void compare(const cutoffs *c, box a, box b, int are_apart[2])
{
    are_apart[FSVM_SINGLE] = are_apart[FSVM_DOUBLE] = 1;
    for (int s = 0; s < c->kernel->n_steps; s++) {
        const fsvm_term *term = c->kernel->steps[s].term;
        const fsvm_span span = fsvm_step_span(&c->kernel->steps[s], c->n_features);
        const double measure = term ? least_measure(term->measure, a, b, span) : 0;
        for (int precision = FSVM_SINGLE; term && precision <= FSVM_DOUBLE; precision++)
            are_apart[precision] &= measure > c->limit[precision][s];
    }
}

static int sample_is_mostly_negligible(const cutoffs *c, const fsvm_matrix *points)
{
    double first[MOST_FEATURES], second[MOST_FEATURES];
    int negligible = 0, are_apart[2];
    for (int i = 0; i < SAMPLE; i++) {
        const double *x = fsvm_matrix_dense_row(points, points->n_rows * i / SAMPLE, first);
        for (int j = 0; j < i; j++) {
            const double *z = fsvm_matrix_dense_row(points, points->n_rows * j / SAMPLE, second);
            compare(c, (box){x, x}, (box){z, z}, are_apart);
            negligible += are_apart[FSVM_SINGLE];
        }
    }
    return negligible >= LEAST_NEGLIGIBLE * SAMPLE * (SAMPLE - 1) / 2;
}

typedef struct {
    const cutoffs *cutoffs;
    const fsvm_locality *own, *points;
} comparison;

static fsvm_index leaf_size(const fsvm_locality *locality, fsvm_index leaf)
{
    return locality->leaves.starts[leaf + 1] - locality->leaves.starts[leaf];
}

static box box_of(const fsvm_locality *locality, fsvm_index leaf, fsvm_index n_features)
{
    return (box){locality->leaves.low + leaf * n_features,
                 locality->leaves.high + leaf * n_features};
}

static void compare_task(void *context, fsvm_index leaf, int worker)
{
    const comparison *job = context;
    const fsvm_index d = job->cutoffs->n_features;
    for (int other = 0; leaf_size(job->own, leaf) > 0 && other < job->own->tree.n_leaves; other++) {
        int are_apart[2] = {1, 1};
        if (leaf_size(job->points, other) > 0)
            compare(job->cutoffs, box_of(job->own, leaf, d), box_of(job->points, other, d),
                    are_apart);
        for (int precision = FSVM_SINGLE; precision <= FSVM_DOUBLE; precision++)
            job->own->near[precision][leaf].words[other / 64] |= (uint64_t)!are_apart[precision]
                                                                 << other % 64;
    }
    (void)worker;
}

static fsvm_status find_near(fsvm_locality *own, const fsvm_locality *points,
                             const fsvm_matrix *rows, const cutoffs *c, fsvm_team team,
                             fsvm_arena *arena)
{
    const int n_leaves = points->tree.n_leaves;
    own->tree = points->tree;
    for (int precision = FSVM_SINGLE; precision <= FSVM_DOUBLE; precision++)
        own->near[precision] = fsvm_arena_take_zeroed(arena, n_leaves, sizeof(fsvm_leaf_set));
    FSVM_TRY(fsvm_kd_tree_assign(&own->tree, rows, team, &own->leaves, arena));
    return fsvm_threads_run(fsvm_threads_for(team, (double)(n_leaves * n_leaves * c->n_features)),
                            n_leaves, compare_task, &(comparison){c, own, points});
}

static double skipped_fraction(const fsvm_locality *locality)
{
    const int n_leaves = locality->tree.n_leaves;
    const double count = (double)locality->leaves.starts[n_leaves];
    double near = 0;
    for (int leaf = 0; leaf < n_leaves; leaf++)
        for (int other = 0; other < n_leaves; other++)
            if (locality->near[FSVM_SINGLE][leaf].words[other / 64] >> other % 64 & 1)
                near += (double)leaf_size(locality, leaf) * (double)leaf_size(locality, other);
    return 1 - near / count / count;
}

fsvm_status fsvm_locality_find(const fsvm_locality **locality, fsvm_matrix *points,
                               const fsvm_kernel *kernel, fsvm_team team, fsvm_arena *arena)
{
    cutoffs c;
    *locality = NULL;
    if (points->n_rows < FSVM_LEAST_LOCAL_POINTS || points->n_columns > MOST_FEATURES ||
        !find_cutoffs(&c, kernel, points->n_columns) || !sample_is_mostly_negligible(&c, points))
        return FSVM_OK;
    fsvm_locality *found = fsvm_arena_take(arena, 1, sizeof *found);
    FSVM_TRY(arena->status);
    const int n_leaves = (int)fsvm_min(points->n_rows / POINTS_PER_LEAF, FSVM_MAX_LEAVES);
    FSVM_TRY(fsvm_kd_tree_grow(&found->tree, points, n_leaves, arena));
    FSVM_TRY(find_near(found, found, points, &c, team, arena));
    if (skipped_fraction(found) < LEAST_SKIPPED)
        return FSVM_OK;
    *locality = found;
    return fsvm_matrix_reorder(points, found->leaves.order, arena);
}

fsvm_status fsvm_locality_of_others(fsvm_locality *others, const fsvm_locality *points,
                                    fsvm_matrix *rows, const fsvm_kernel *kernel, fsvm_team team,
                                    fsvm_arena *arena)
{
    cutoffs c;
    find_cutoffs(&c, kernel, rows->n_columns);
    FSVM_TRY(find_near(others, points, rows, &c, team, arena));
    return fsvm_matrix_reorder(rows, others->leaves.order, arena);
}

fsvm_leaf_set fsvm_locality_near(const fsvm_locality *locality, fsvm_precision precision,
                                 const fsvm_index *rows, int count)
{
    fsvm_leaf_set set = {{0}};
    for (int i = 0, last = -1; i < count; last = locality->leaves.of_row[rows[i++]]) {
        const int leaf = locality->leaves.of_row[rows[i]];
        for (int word = 0; leaf != last && word < FSVM_MAX_LEAVES / 64; word++)
            set.words[word] |= locality->near[precision][leaf].words[word];
    }
    return set;
}

fsvm_leaf_set fsvm_locality_occupied(const fsvm_locality *locality, const fsvm_index *points,
                                     int count)
{
    fsvm_leaf_set set = {{0}};
    for (int i = 0, last = -1; i < count; i++) {
        const int leaf = locality->leaves.of_row[points[i]];
        if (leaf != last)
            set.words[leaf / 64] |= UINT64_C(1) << leaf % 64;
        last = leaf;
    }
    return set;
}
