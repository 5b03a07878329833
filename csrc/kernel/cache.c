#include "kernel/cache.h"

static void set_row_length(fsvm_cache *cache, fsvm_index row_length)
{
    cache->row_length = row_length;
    cache->capacity = fsvm_min(cache->n_keys, cache->slab_length / fsvm_max(row_length, 1));
}

void fsvm_cache_init(fsvm_cache *cache, fsvm_index n_keys, double bytes, fsvm_arena *arena)
{
    const double whole_matrix = (double)n_keys * (double)n_keys;
    *cache = (fsvm_cache){.n_keys = n_keys};
    cache->slab_length = (fsvm_index)fsvm_lesser(bytes / sizeof(float), whole_matrix);
    cache->slab = fsvm_arena_take(arena, cache->slab_length, sizeof(float));
    cache->slot_of = fsvm_arena_take(arena, n_keys, sizeof *cache->slot_of);
    cache->slots = fsvm_arena_take(arena, n_keys + 1, sizeof *cache->slots);
    if (arena->status == FSVM_OK)
        fsvm_cache_clear(cache, n_keys);
}

void fsvm_cache_clear(fsvm_cache *cache, fsvm_index row_length)
{
    for (fsvm_index key = 0; key < cache->n_keys; key++)
        cache->slot_of[key] = -1;
    cache->slots[cache->n_keys] = (fsvm_cache_slot){-1, cache->n_keys, cache->n_keys};
    cache->used = 0;
    set_row_length(cache, row_length);
}

static void unlink_slot(fsvm_cache *cache, fsvm_index slot)
{
    const fsvm_cache_slot own = cache->slots[slot];
    cache->slots[own.older].newer = own.newer;
    cache->slots[own.newer].older = own.older;
}

static void link_after(fsvm_cache *cache, fsvm_index slot, fsvm_index older)
{
    const fsvm_index newer = cache->slots[older].newer;
    cache->slots[slot].older = older;
    cache->slots[slot].newer = newer;
    cache->slots[older].newer = cache->slots[newer].older = slot;
}

static float *make_newest(fsvm_cache *cache, fsvm_index slot)
{
    link_after(cache, slot, cache->slots[cache->n_keys].older);
    return cache->slab + slot * cache->row_length;
}

const float *fsvm_cache_peek(const fsvm_cache *cache, fsvm_index key)
{
    const fsvm_index slot = cache->slot_of[key];
    return slot < 0 ? NULL : cache->slab + slot * cache->row_length;
}

float *fsvm_cache_find(fsvm_cache *cache, fsvm_index key)
{
    const fsvm_index slot = cache->slot_of[key];
    if (slot < 0)
        return NULL;
    unlink_slot(cache, slot);
    return make_newest(cache, slot);
}

float *fsvm_cache_claim(fsvm_cache *cache, fsvm_index key)
{
    if (cache->capacity == 0)
        return NULL;
    fsvm_index slot = cache->slots[cache->n_keys].newer;
    /* Reuse a dropped slot before a new one, whose pages would have to be faulted in. */
    const int dropped = slot != cache->n_keys && cache->slots[slot].key < 0;
    if (dropped || cache->used == cache->capacity) {
        unlink_slot(cache, slot);
        if (!dropped)
            cache->slot_of[cache->slots[slot].key] = -1;
    } else {
        slot = cache->used++;
    }
    cache->slots[slot].key = key;
    cache->slot_of[key] = slot;
    return make_newest(cache, slot);
}

void fsvm_cache_drop(fsvm_cache *cache, fsvm_index key)
{
    const fsvm_index slot = cache->slot_of[key];
    if (slot < 0)
        return;
    cache->slot_of[key] = cache->slots[slot].key = -1;
    unlink_slot(cache, slot);
    link_after(cache, slot, cache->n_keys);
}

typedef struct {
    const fsvm_cache *cache;
    const fsvm_index *kept;
    fsvm_index count, first_slot;
} compaction;

static void compact_row(void *context, fsvm_index task, int worker)
{
    const compaction *job = context;
    const fsvm_cache *cache = job->cache;
    const fsvm_index slot = job->first_slot + task;
    const float *from = cache->slab + slot * cache->row_length;
    float *to = cache->slab + slot * job->count;
    for (fsvm_index i = 0, end = cache->slots[slot].key < 0 ? 0 : job->count; i < end; i++)
        to[i] = from[job->kept[i]];
    (void)worker;
}

/* Every entry moves toward the start of the slab. Rows can move at the same time if their new
 * places all end before the first of their old ones. */
fsvm_status fsvm_cache_compact(fsvm_cache *cache, const fsvm_index *kept, fsvm_index count,
                               fsvm_team team)
{
    for (compaction job = {cache, kept, count, 0}; job.first_slot < cache->used;) {
        const fsvm_index safe = job.first_slot * cache->row_length / fsvm_max(count, 1);
        const fsvm_index n_rows = fsvm_max(fsvm_min(safe, cache->used) - job.first_slot, 1);
        FSVM_TRY(fsvm_threads_run(fsvm_threads_for(team, (double)(n_rows * count)), n_rows,
                                  compact_row, &job));
        job.first_slot += n_rows;
    }
    set_row_length(cache, count);
    return FSVM_OK;
}
