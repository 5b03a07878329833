#include "smo/steering.h"

#include <string.h>

/* Nanoseconds an entry. Below the first, a stored row beats computing it again only when it is read
 * whole and from the processor's caches. Above the second, a row is worth storing even if it may
 * never be needed. */
static const double CHEAP = 0.9, DEAR = 2.5;

enum {
    REGULAR_VISITS = 2, /* a free variable that has moved this often will move again */
    SHORT_ROW = 3072,   /* the longest cheap row that is stored */
    CHUNK = 1024,       /* active rows in a task that reads the cache */
};

static fsvm_precision rough_precision(const fsvm_points *points)
{
    return points->has_single ? FSVM_SINGLE : FSVM_DOUBLE;
}

double fsvm_steering_useful_cache(const fsvm_points *points, fsvm_index size)
{
    if (!points->values_fit_single || fsvm_points_are_precomputed(points))
        return 0;
    const int cheap = fsvm_points_cost(points, rough_precision(points)) < CHEAP;
    const double length = (double)(cheap ? fsvm_min(size, SHORT_ROW) : size);
    return sizeof(float) * length * length;
}

int fsvm_steering_stores_all(const fsvm_points *points)
{
    return fsvm_points_cost(points, rough_precision(points)) >= DEAR;
}

fsvm_status fsvm_steering_init(fsvm_steering *steering, fsvm_run *run, fsvm_active *active,
                               int capacity)
{
    const fsvm_points *points = run->points;
    fsvm_arena *arena = &run->arena;
    *steering = (fsvm_steering){.run = run, .active = active};
    const double useful_bytes = fsvm_steering_useful_cache(points, run->x.size);
    steering->has_cache = useful_bytes > 0 && run->settings->cache_bytes > 0;
    steering->rough = points->has_single || steering->has_cache;
    for (int precision = (int)rough_precision(points); precision <= FSVM_DOUBLE; precision++)
        fsvm_gram_init(&steering->grams[precision], points, &points->rows[precision],
                       FSVM_MAX_COLUMNS, run->team, arena);
    if (steering->has_cache) {
        fsvm_cache_init(&steering->cache, run->x.size,
                        fsvm_lesser(run->settings->cache_bytes, useful_bytes),
                        &steering->cache_arena);
        steering->visits = fsvm_arena_take_zeroed(arena, run->x.size, 1);
    }
    steering->rows = fsvm_arena_take(arena, capacity, sizeof *steering->rows);
    steering->weights = fsvm_arena_take(arena, capacity, sizeof *steering->weights);
    steering->cached = fsvm_arena_take(arena, capacity, sizeof *steering->cached);
    FSVM_TRY(steering->cache_arena.status);
    return arena->status;
}

void fsvm_steering_end_rough(fsvm_steering *steering)
{
    steering->rough = 0;
    fsvm_arena_release(&steering->cache_arena);
}

void fsvm_steering_set_threads(fsvm_steering *steering, int threads)
{
    steering->grams[FSVM_SINGLE].team.threads = steering->grams[FSVM_DOUBLE].team.threads = threads;
}

static fsvm_gram *current_gram(fsvm_steering *steering)
{
    return &steering->grams[steering->rough ? rough_precision(steering->run->points) : FSVM_DOUBLE];
}

static const float *peek(const fsvm_steering *steering, fsvm_index variable)
{
    return fsvm_steering_caches(steering) ? fsvm_cache_peek(&steering->cache, variable) : NULL;
}

/* A cached row gives a row of the block, and a column of the part that has none. */
static inline void gather_cached(fsvm_precision precision, const fsvm_steering *steering,
                                 const fsvm_index *ordered, int missing, fsvm_block *block)
{
    const fsvm_index *positions = steering->rows, count = block->x.size, stride = block->stride;
    for (fsvm_index i = missing; i < count; i++) {
        const float *row = peek(steering, ordered[i]);
        for (fsvm_index j = 0; j < count; j++)
            fsvm_real_set(precision, block->matrix, i * stride + j, row[positions[j]]);
        for (fsvm_index j = 0; j < missing; j++)
            fsvm_real_set(precision, block->matrix, j * stride + i, row[positions[j]]);
    }
}

fsvm_status fsvm_steering_fill_block(fsvm_steering *steering, const fsvm_index *members, int count,
                                     fsvm_index *ordered, fsvm_block *block)
{
    fsvm_gram *gram = current_gram(steering);
    int missing = 0, last = count;
    for (int m = 0; m < count; m++)
        ordered[gram->cost >= CHEAP && peek(steering, members[m]) ? --last : missing++] =
            members[m];
    for (int m = 0; m < missing; m++)
        steering->rows[m] = steering->run->problem->rows[ordered[m]];

    block->x.size = count;
    fsvm_block_open(block, gram->columns.table);
    const fsvm_list fresh = {steering->rows, missing};
    /* Mirroring an entry costs as much as computing a cheap one. */
    FSVM_TRY(gram->cost < CHEAP && steering->rough
                 ? fsvm_gram_block(gram, fresh, fresh, block->matrix, block->stride)
                 : fsvm_gram_square(gram, fresh, block->matrix, block->stride));

    for (int m = 0; m < count; m++)
        steering->rows[m] = steering->active->position[ordered[m]];
    if (block->table->precision == FSVM_DOUBLE)
        gather_cached(FSVM_DOUBLE, steering, ordered, missing, block);
    else
        gather_cached(FSVM_SINGLE, steering, ordered, missing, block);
    fsvm_block_close(block);
    return FSVM_OK;
}

typedef struct {
    const fsvm_steering *steering;
    int count;
    double scale; /* brings the weights into the range of single precision */
} cached_rows;

static void apply_cached_task(void *context, fsvm_index task, int worker)
{
    const cached_rows *job = context;
    const fsvm_steering *steering = job->steering;
    const fsvm_sum_ops *sum = steering->run->points->simd->table[FSVM_SINGLE]->sum;
    const fsvm_index first = task * CHUNK;
    const fsvm_index length = fsvm_min(CHUNK, steering->active->count - first);
    float sums[CHUNK];
    memset(sums, 0, (size_t)length * sizeof *sums);
    for (int m = 0; m < job->count; m++)
        sum->axpy(sums, steering->weights[m] / job->scale, steering->cached[m] + first, length);
    for (fsvm_index i = 0; i < length; i++)
        steering->active->residual[first + i] += job->scale * sums[i];
    (void)worker;
}

static fsvm_status apply_cached(fsvm_steering *steering, const fsvm_index *moved,
                                const double *changes, int count)
{
    cached_rows job = {steering, 0, 0};
    for (int m = 0; m < count; m++) {
        steering->cached[job.count] = fsvm_cache_find(&steering->cache, moved[m]);
        steering->weights[job.count] = -changes[m];
        job.count += steering->cached[job.count] != NULL;
        job.scale = fsvm_greater(job.scale, fabs(changes[m]));
    }
    const fsvm_index n_rows = job.count > 0 ? steering->active->count : 0;
    return fsvm_threads_run(
        fsvm_threads_for(current_gram(steering)->team, 0.2 * (double)(n_rows * job.count)),
        fsvm_chunks(n_rows, CHUNK), apply_cached_task, &job);
}

static int worth_storing(fsvm_steering *steering, fsvm_index variable)
{
    if (current_gram(steering)->cost < CHEAP && steering->active->count > SHORT_ROW)
        return 0;
    const int regular = steering->visits[variable] >= REGULAR_VISITS;
    steering->visits[variable] += !regular;
    return fsvm_steering_stores_all(steering->run->points) ||
           (regular && fsvm_variables_is_free(&steering->run->x, variable));
}

fsvm_status fsvm_steering_apply(fsvm_steering *steering, const fsvm_index *moved,
                                const double *changes, int count)
{
    const fsvm_active *active = steering->active;
    const int caching = fsvm_steering_caches(steering);
    /* First, because new rows may take the places of these. */
    if (caching)
        FSVM_TRY(apply_cached(steering, moved, changes, count));

    int missing = 0;
    for (int m = 0; m < count; m++) {
        steering->rows[missing] = moved[m];
        steering->weights[missing] = -changes[m];
        missing += !peek(steering, moved[m]);
    }
    for (int m = 0, claimed = 0; m < missing; m++) {
        const fsvm_index variable = steering->rows[m];
        const int store =
            caching && worth_storing(steering, variable) && claimed++ < steering->cache.capacity;
        steering->cached[m] = store ? fsvm_cache_claim(&steering->cache, variable) : NULL;
        steering->rows[m] = steering->run->problem->rows[variable];
    }
    return fsvm_gram_apply(current_gram(steering), (fsvm_list){active->row, active->count},
                           (fsvm_list){steering->rows, missing}, steering->weights,
                           caching ? steering->cached : NULL, active->residual);
}

void fsvm_steering_restart(fsvm_steering *steering)
{
    if (fsvm_steering_caches(steering))
        fsvm_cache_clear(&steering->cache, steering->active->count);
}

void fsvm_steering_follow_shrink(fsvm_steering *steering)
{
    const fsvm_active *active = steering->active;
    if (!fsvm_steering_caches(steering))
        return;
    for (fsvm_index variable = 0; variable < steering->run->x.size; variable++)
        if (active->position[variable] < 0)
            fsvm_cache_drop(&steering->cache, variable);
    fsvm_cache_compact(&steering->cache, active->kept, active->count);
}
