#include "smo/working_set.h"

#include <string.h>

#include "base/rank.h"
#include "smo/policy.h"

enum { UP, LOW };

void fsvm_working_set_init(fsvm_working_set *set, fsvm_index n_variables, int capacity,
                           fsvm_arena *arena)
{
    const fsvm_index buckets = fsvm_round_up(BUCKETS_PER_VARIABLE * capacity, FSVM_MAX_LANES);
    *set = (fsvm_working_set){0};
    set->variables = fsvm_arena_take(arena, capacity, sizeof *set->variables);
    set->contains = fsvm_arena_take_zeroed(arena, n_variables, 1);
    for (int group = 0; group < 2; group++)
        for (int list = UP; list <= LOW; list++)
            set->keys[group][list] = fsvm_arena_take(arena, buckets, sizeof(double));
    set->ranking = fsvm_arena_take(arena, buckets, sizeof(double));
    set->spare = fsvm_arena_take(arena, buckets, sizeof(double));
}

static int is_candidate(double key)
{
    return key > -FSVM_EXCLUDED / 2;
}

/* A key holds position / n_buckets in its last bits. */
static fsvm_index position_of(const fsvm_working_set *set, const fsvm_unshrunk *unshrunk,
                              const double *keys, int bucket)
{
    uint64_t pattern;
    memcpy(&pattern, &keys[bucket], sizeof pattern);
    const fsvm_index tag = (fsvm_index)(pattern & ((UINT64_C(1) << FSVM_BUCKET_TAG_BITS) - 1));
    return fsvm_min(tag * set->n_buckets + bucket, unshrunk->count - 1);
}

static fsvm_index worst_of(const fsvm_working_set *set, const fsvm_unshrunk *unshrunk,
                           const double *keys)
{
    int best = 0;
    for (int bucket = 1; bucket < set->n_buckets; bucket++)
        if (keys[bucket] > keys[best])
            best = bucket;
    return position_of(set, unshrunk, keys, best);
}

fsvm_index fsvm_working_set_worst(const fsvm_working_set *set, const fsvm_unshrunk *unshrunk,
                                  const fsvm_variables *x, fsvm_index turn)
{
    return worst_of(set, unshrunk, set->keys[turn / 2 % fsvm_variables_groups(x)][turn % 2]);
}

fsvm_kkt_range fsvm_working_set_scan(fsvm_working_set *set, const fsvm_unshrunk *unshrunk,
                                     const fsvm_kkt_range *old, int size, const fsvm_simd *simd)
{
    const fsvm_index padded = fsvm_round_up(unshrunk->count, FSVM_MAX_LANES);
    fsvm_kkt_range range = *old;
    set->n_buckets =
        (int)fsvm_min(padded, fsvm_round_up(BUCKETS_PER_VARIABLE * size, FSVM_MAX_LANES));
    for (int group = 0; group < range.n_groups; group++) {
        for (int list = UP; list <= LOW; list++) {
            const double *offset = (list == UP ? unshrunk->up_offset : unshrunk->low_offset)[group];
            double *keys = set->keys[group][list];
            simd->table[FSVM_DOUBLE]->selection->buckets(
                unshrunk->residual, offset, fsvm_kkt_range_midpoint(old, group),
                list == UP ? 1 : -1, padded, keys, set->n_buckets);
            const fsvm_index at = worst_of(set, unshrunk, keys);
            (list == UP ? range.max_up : range.min_low)[group] =
                unshrunk->residual[at] + offset[at];
        }
    }
    return range;
}

void fsvm_working_set_clear(fsvm_working_set *set)
{
    while (set->count > 0)
        set->contains[set->variables[--set->count]] = 0;
}

void fsvm_working_set_add(fsvm_working_set *set, fsvm_index variable)
{
    if (!set->contains[variable])
        set->variables[set->count++] = variable;
    set->contains[variable] = 1;
}

/* A variable that has reached a bound tends to stay there. The free ones must move again whenever
 * others do. */
static void keep_newest_free(fsvm_working_set *set, const fsvm_unshrunk *unshrunk,
                             const fsvm_variables *x, int most)
{
    fsvm_index *variables = set->variables;
    int first = set->count;
    for (int m = set->count - 1; m >= 0; m--) {
        const fsvm_index variable = variables[m];
        set->contains[variable] = set->count - first < most &&
                                  fsvm_variables_is_free(x, variable) &&
                                  unshrunk->position[variable] >= 0;
        if (set->contains[variable])
            variables[--first] = variable;
    }
    set->count -= first;
    memmove(variables, variables + first, (size_t)set->count * sizeof *variables);
}

static void add_worst_violators(fsvm_working_set *set, const fsvm_unshrunk *unshrunk, double *keys,
                                int wanted)
{
    int candidates = 0;
    for (int bucket = 0; bucket < set->n_buckets; bucket++) {
        const fsvm_index variable = unshrunk->variable[position_of(set, unshrunk, keys, bucket)];
        keys[bucket] = set->contains[variable] ? -FSVM_EXCLUDED : keys[bucket];
        set->ranking[candidates] = keys[bucket];
        candidates += is_candidate(keys[bucket]);
    }
    if (candidates == 0 || wanted == 0)
        return;
    wanted = (int)fsvm_min(wanted, candidates);
    const double threshold =
        fsvm_rank_select(set->ranking, set->spare, candidates, candidates - wanted);
    int ties_wanted = wanted;
    for (int bucket = 0; bucket < set->n_buckets; bucket++)
        ties_wanted -= keys[bucket] > threshold;
    for (int bucket = 0; bucket < set->n_buckets; bucket++)
        if (keys[bucket] > threshold || (keys[bucket] == threshold && ties_wanted-- > 0))
            fsvm_working_set_add(set, unshrunk->variable[position_of(set, unshrunk, keys, bucket)]);
}

void fsvm_working_set_fill(fsvm_working_set *set, const fsvm_unshrunk *unshrunk,
                           const fsvm_variables *x, int size)
{
    if (unshrunk->count <= size) {
        fsvm_working_set_clear(set);
        for (fsvm_index at = 0; at < unshrunk->count; at++)
            fsvm_working_set_add(set, unshrunk->variable[at]);
        return;
    }
    int lists_left = 2 * fsvm_variables_groups(x);
    for (int group = 0; group < fsvm_variables_groups(x); group++)
        for (int list = UP; list <= LOW; list++)
            add_worst_violators(set, unshrunk, set->keys[group][list],
                                (size - set->count) / lists_left--);
}

void fsvm_working_set_select(fsvm_working_set *set, const fsvm_unshrunk *unshrunk,
                             const fsvm_variables *x, int size)
{
    keep_newest_free(set, unshrunk, x, (int)(KEPT_FRACTION * size));
    fsvm_working_set_fill(set, unshrunk, x, size);
}

void fsvm_working_set_select_free(fsvm_working_set *set, const fsvm_unshrunk *unshrunk,
                                  const fsvm_variables *x, int size)
{
    fsvm_working_set_clear(set);
    for (fsvm_index at = 0; at < unshrunk->count && set->count < size - ACTIVE_SET_VIOLATORS; at++)
        if (fsvm_variables_is_free(x, unshrunk->variable[at]))
            fsvm_working_set_add(set, unshrunk->variable[at]);
    fsvm_working_set_fill(set, unshrunk, x, size);
}
