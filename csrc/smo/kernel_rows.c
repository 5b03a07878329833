#include "smo/kernel_rows.h"

#include <string.h>

#include "smo/policy.h"

enum { CHUNK = 512, BAND = 16 }; /* in a task that reads the cache: residuals, or rows */

static fsvm_precision lowest_precision(const fsvm_points *points)
{
    return points->has_single ? FSVM_SINGLE : FSVM_DOUBLE;
}

double fsvm_kernel_rows_useful_cache(const fsvm_points *points, fsvm_index size)
{
    if (!points->values_fit_single || fsvm_points_are_precomputed(points))
        return 0;
    const int cheap = fsvm_points_cost(points, lowest_precision(points)) < CHEAP_ENTRY;
    const double length = (double)(cheap ? fsvm_min(size, LONGEST_CHEAP_ROW) : size);
    return sizeof(float) * length * length;
}

int fsvm_kernel_rows_are_costly(const fsvm_points *points)
{
    return fsvm_points_cost(points, lowest_precision(points)) >= COSTLY_ENTRY;
}

fsvm_status fsvm_kernel_rows_init(fsvm_kernel_rows *rows, fsvm_smo_state *state,
                                  fsvm_unshrunk *unshrunk, int capacity)
{
    const fsvm_points *points = state->points;
    fsvm_arena *arena = &state->arena;
    *rows = (fsvm_kernel_rows){.state = state, .unshrunk = unshrunk};
    const double useful_bytes = fsvm_kernel_rows_useful_cache(points, state->x.size);
    rows->has_cache = useful_bytes > 0 && state->settings->cache_bytes > 0;
    rows->is_single = points->has_single || rows->has_cache;
    for (int precision = (int)lowest_precision(points); precision <= FSVM_DOUBLE; precision++)
        fsvm_gram_init(&rows->grams[precision], points, &points->rows[precision], FSVM_MAX_COLUMNS,
                       state->team, arena);
    if (rows->has_cache) {
        fsvm_cache_init(&rows->cache, state->x.size,
                        fsvm_lesser(state->settings->cache_bytes, useful_bytes),
                        &rows->cache_arena);
        rows->n_moves = fsvm_arena_take_zeroed(arena, state->x.size, 1);
    }
    rows->indices = fsvm_arena_take(arena, capacity, sizeof *rows->indices);
    rows->weights = fsvm_arena_take(arena, capacity, sizeof *rows->weights);
    rows->cached = fsvm_arena_take(arena, capacity, sizeof *rows->cached);
    FSVM_TRY(rows->cache_arena.status);
    return arena->status;
}

void fsvm_kernel_rows_use_double(fsvm_kernel_rows *rows)
{
    rows->is_single = 0;
    fsvm_arena_release(&rows->cache_arena);
}

void fsvm_kernel_rows_set_threads(fsvm_kernel_rows *rows, int threads)
{
    rows->grams[FSVM_SINGLE].team.threads = rows->grams[FSVM_DOUBLE].team.threads = threads;
}

static fsvm_gram *current_gram(fsvm_kernel_rows *rows)
{
    return &rows->grams[rows->is_single ? lowest_precision(rows->state->points) : FSVM_DOUBLE];
}

static const float *peek(const fsvm_kernel_rows *rows, fsvm_index variable)
{
    return fsvm_kernel_rows_are_cached(rows) ? fsvm_cache_peek(&rows->cache, variable) : NULL;
}

typedef struct {
    const fsvm_kernel_rows *rows;
    const fsvm_index *ordered;
    int missing;
    const fsvm_subproblem *sub;
} gathering;

/* Fills a band of the cached variables' rows of the matrix, and by symmetry their columns in the
 * rows of the others. */
static inline void gather_band(fsvm_precision precision, const gathering *job, fsvm_index first)
{
    const fsvm_subproblem *sub = job->sub;
    const fsvm_index *positions = job->rows->indices, count = sub->x.size, stride = sub->stride;
    for (fsvm_index i = first; i < fsvm_min(first + BAND, count); i++) {
        const float *row = peek(job->rows, job->ordered[i]);
        for (fsvm_index j = 0; j < count; j++)
            fsvm_real_set(precision, sub->matrix, i * stride + j, row[positions[j]]);
        for (fsvm_index j = 0; j < job->missing; j++)
            fsvm_real_set(precision, sub->matrix, j * stride + i, row[positions[j]]);
    }
}

static void gather_task(void *context, fsvm_index task, int worker)
{
    const gathering *job = context;
    if (job->sub->table->precision == FSVM_DOUBLE)
        gather_band(FSVM_DOUBLE, job, job->missing + task * BAND);
    else
        gather_band(FSVM_SINGLE, job, job->missing + task * BAND);
    (void)worker;
}

fsvm_status fsvm_kernel_rows_fill_subproblem(fsvm_kernel_rows *rows, const fsvm_index *variables,
                                             int count, fsvm_index *ordered, fsvm_subproblem *sub)
{
    fsvm_gram *gram = current_gram(rows);
    int missing = 0, last = count;
    for (int m = 0; m < count; m++)
        ordered[gram->cost >= CHEAP_ENTRY && peek(rows, variables[m]) ? --last : missing++] =
            variables[m];
    for (int m = 0; m < missing; m++)
        rows->indices[m] = rows->state->problem->rows[ordered[m]];

    sub->x.size = count;
    fsvm_subproblem_begin_fill(sub, gram->columns.table);
    const fsvm_list fresh = {rows->indices, missing};
    /* Using symmetry saves nothing where an entry is as cheap to compute as to copy. */
    FSVM_TRY(gram->cost < CHEAP_ENTRY && rows->is_single
                 ? fsvm_gram_block(gram, fresh, fresh, sub->matrix, sub->stride)
                 : fsvm_gram_square(gram, fresh, sub->matrix, sub->stride));

    for (int m = 0; m < count; m++)
        rows->indices[m] = rows->unshrunk->position[ordered[m]];
    FSVM_TRY(fsvm_threads_run(fsvm_threads_for(gram->team, 3.0 * count * (count - missing)),
                              fsvm_chunks(count - missing, BAND), gather_task,
                              &(gathering){rows, ordered, missing, sub}));
    fsvm_subproblem_end_fill(sub);
    return FSVM_OK;
}

fsvm_status fsvm_kernel_rows_compute(fsvm_kernel_rows *rows, fsvm_list others, fsvm_index point,
                                     double *out)
{
    memset(out, 0, (size_t)others.count * sizeof *out);
    return fsvm_gram_apply(current_gram(rows), others, (fsvm_list){&point, 1}, &(double){1}, NULL,
                           out);
}

typedef struct {
    const fsvm_kernel_rows *rows;
    int count;
    double scale; /* brings the weights into the range of single precision */
} cached_rows;

static void apply_cached_task(void *context, fsvm_index task, int worker)
{
    const cached_rows *job = context;
    const fsvm_kernel_rows *rows = job->rows;
    const fsvm_sum_ops *sum = rows->state->points->simd->table[FSVM_SINGLE]->sum;
    const fsvm_index first = task * CHUNK;
    const fsvm_index length = fsvm_min(CHUNK, rows->unshrunk->count - first);
    float sums[CHUNK];
    memset(sums, 0, (size_t)length * sizeof *sums);
    for (int m = 0; m < job->count; m++)
        sum->axpy(sums, rows->weights[m] / job->scale, rows->cached[m] + first, length);
    for (fsvm_index i = 0; i < length; i++)
        rows->unshrunk->residual[first + i] += job->scale * sums[i];
    (void)worker;
}

static fsvm_status apply_cached(fsvm_kernel_rows *rows, const fsvm_move *moves, int count)
{
    cached_rows job = {rows, 0, 0};
    for (int m = 0; m < count; m++) {
        rows->cached[job.count] = fsvm_cache_find(&rows->cache, moves[m].variable);
        rows->weights[job.count] = -moves[m].change;
        job.count += rows->cached[job.count] != NULL;
        job.scale = fsvm_greater(job.scale, fabs(moves[m].change));
    }
    const fsvm_index n_rows = job.count > 0 ? rows->unshrunk->count : 0;
    return fsvm_threads_run(
        fsvm_threads_for(current_gram(rows)->team, 0.2 * (double)(n_rows * job.count)),
        fsvm_chunks(n_rows, CHUNK), apply_cached_task, &job);
}

/* Counts a move of a variable whose row is not cached. Returns room for the row, or NULL. */
static float *admit_to_cache(fsvm_kernel_rows *rows, fsvm_index variable, int *n_admitted)
{
    const double cost = current_gram(rows)->cost;
    if (!fsvm_policy_cache_pays(cost, rows->unshrunk->count))
        return NULL;
    const int moves = rows->n_moves[variable],
              is_free = fsvm_variables_is_free(&rows->state->x, variable);
    rows->n_moves[variable] += moves < MOVES_BEFORE_CACHING;
    return fsvm_policy_caches_row(cost, moves, is_free) && (*n_admitted)++ < rows->cache.capacity
               ? fsvm_cache_claim(&rows->cache, variable)
               : NULL;
}

fsvm_status fsvm_kernel_rows_update_residual(fsvm_kernel_rows *rows, const fsvm_move *moves,
                                             int count)
{
    const fsvm_unshrunk *unshrunk = rows->unshrunk;
    const int caching = fsvm_kernel_rows_are_cached(rows);
    /* The cached rows go first, because new rows may evict them. */
    if (caching)
        FSVM_TRY(apply_cached(rows, moves, count));

    int missing = 0;
    for (int m = 0; m < count; m++) {
        rows->indices[missing] = moves[m].variable;
        rows->weights[missing] = -moves[m].change;
        missing += !peek(rows, moves[m].variable);
    }
    for (int m = 0, n_admitted = 0; m < missing; m++) {
        const fsvm_index variable = rows->indices[m];
        rows->cached[m] = caching ? admit_to_cache(rows, variable, &n_admitted) : NULL;
        rows->indices[m] = rows->state->problem->rows[variable];
    }
    return fsvm_gram_apply(current_gram(rows), (fsvm_list){unshrunk->row, unshrunk->count},
                           (fsvm_list){rows->indices, missing}, rows->weights,
                           caching ? rows->cached : NULL, unshrunk->residual);
}

void fsvm_kernel_rows_restart(fsvm_kernel_rows *rows)
{
    if (fsvm_kernel_rows_are_cached(rows))
        fsvm_cache_clear(&rows->cache, rows->unshrunk->count);
}

fsvm_status fsvm_kernel_rows_follow_shrink(fsvm_kernel_rows *rows)
{
    const fsvm_unshrunk *unshrunk = rows->unshrunk;
    if (!fsvm_kernel_rows_are_cached(rows))
        return FSVM_OK;
    for (fsvm_index variable = 0; variable < rows->state->x.size; variable++)
        if (unshrunk->position[variable] < 0)
            fsvm_cache_drop(&rows->cache, variable);
    return fsvm_cache_compact(&rows->cache, unshrunk->kept, unshrunk->count,
                              current_gram(rows)->team);
}
