#include "smo/selection.h"

#include <string.h>

#include "base/rank.h"

enum { RISES, FALLS };

/* With this many buckets for each place in the block, few of the worst violators share one. */
enum { BUCKETS_PER_PLACE = 2 };

enum { LEAST_VIOLATORS = 64 }; /* in a wide block */

void fsvm_selection_init(fsvm_selection *selection, fsvm_index n_variables, int capacity,
                         fsvm_arena *arena)
{
    const fsvm_index buckets = fsvm_round_up(BUCKETS_PER_PLACE * capacity, FSVM_MAX_LANES);
    *selection = (fsvm_selection){0};
    selection->members = fsvm_arena_take(arena, capacity, sizeof *selection->members);
    selection->is_member = fsvm_arena_take_zeroed(arena, n_variables, 1);
    for (int group = 0; group < 2; group++)
        for (int way = RISES; way <= FALLS; way++)
            selection->keys[group][way] = fsvm_arena_take(arena, buckets, sizeof(double));
    selection->ranking = fsvm_arena_take(arena, buckets, sizeof(double));
    selection->spare = fsvm_arena_take(arena, buckets, sizeof(double));
}

static int can_move(double key)
{
    return key > -FSVM_BARRED / 2;
}

static fsvm_index position_of(const fsvm_selection *selection, const fsvm_active *active,
                              const double *keys, int bucket)
{
    uint64_t pattern;
    memcpy(&pattern, &keys[bucket], sizeof pattern);
    const fsvm_index tag = (fsvm_index)(pattern & ((UINT64_C(1) << FSVM_BUCKET_TAG_BITS) - 1));
    return fsvm_min(tag * selection->n_buckets + bucket, active->count - 1);
}

fsvm_extremes fsvm_selection_scan(fsvm_selection *selection, const fsvm_active *active,
                                  const fsvm_extremes *old, int size, const fsvm_simd *simd)
{
    const fsvm_index padded = fsvm_round_up(active->count, FSVM_MAX_LANES);
    fsvm_extremes extremes = *old;
    selection->n_buckets =
        (int)fsvm_min(padded, fsvm_round_up(BUCKETS_PER_PLACE * size, FSVM_MAX_LANES));
    for (int group = 0; group < extremes.n_groups; group++) {
        for (int way = RISES; way <= FALLS; way++) {
            const double *offset =
                (way == RISES ? active->rise_offset : active->fall_offset)[group];
            double *keys = selection->keys[group][way];
            simd->table[FSVM_DOUBLE]->sweep->buckets(
                active->residual, offset, fsvm_extremes_level(old, group), way == RISES ? 1 : -1,
                padded, keys, selection->n_buckets);
            int best = 0;
            for (int bucket = 1; bucket < selection->n_buckets; bucket++)
                if (keys[bucket] > keys[best])
                    best = bucket;
            const fsvm_index at = position_of(selection, active, keys, best);
            (way == RISES ? extremes.rise : extremes.fall)[group] =
                active->residual[at] + offset[at];
        }
    }
    return extremes;
}

static void admit(fsvm_selection *selection, fsvm_index variable)
{
    selection->members[selection->count++] = variable;
    selection->is_member[variable] = 1;
}

/* A variable at a bound has had its say. The free ones must keep adjusting to the newcomers. */
static void keep_newest_free(fsvm_selection *selection, const fsvm_active *active,
                             const fsvm_variables *x, int most)
{
    fsvm_index *members = selection->members;
    int first = selection->count;
    for (int m = selection->count - 1; m >= 0; m--) {
        const fsvm_index variable = members[m];
        selection->is_member[variable] = selection->count - first < most &&
                                         fsvm_variables_is_free(x, variable) &&
                                         active->position[variable] >= 0;
        if (selection->is_member[variable])
            members[--first] = variable;
    }
    selection->count -= first;
    memmove(members, members + first, (size_t)selection->count * sizeof *members);
}

static void admit_worst(fsvm_selection *selection, const fsvm_active *active, double *keys,
                        int wanted)
{
    int candidates = 0;
    for (int bucket = 0; bucket < selection->n_buckets; bucket++) {
        const fsvm_index variable = active->variable[position_of(selection, active, keys, bucket)];
        keys[bucket] = selection->is_member[variable] ? -FSVM_BARRED : keys[bucket];
        selection->ranking[candidates] = keys[bucket];
        candidates += can_move(keys[bucket]);
    }
    if (candidates == 0 || wanted == 0)
        return;
    wanted = (int)fsvm_min(wanted, candidates);
    const double threshold =
        fsvm_rank_select(selection->ranking, selection->spare, candidates, candidates - wanted);
    int ties_wanted = wanted;
    for (int bucket = 0; bucket < selection->n_buckets; bucket++)
        ties_wanted -= keys[bucket] > threshold;
    for (int bucket = 0; bucket < selection->n_buckets; bucket++)
        if (keys[bucket] > threshold || (keys[bucket] == threshold && ties_wanted-- > 0))
            admit(selection, active->variable[position_of(selection, active, keys, bucket)]);
}

static void fill_up(fsvm_selection *selection, const fsvm_active *active, const fsvm_variables *x,
                    int size)
{
    if (active->count <= size) {
        keep_newest_free(selection, active, x, 0);
        for (fsvm_index at = 0; at < active->count; at++)
            admit(selection, active->variable[at]);
        return;
    }
    int lists_left = 2 * fsvm_variables_groups(x);
    for (int group = 0; group < fsvm_variables_groups(x); group++)
        for (int way = RISES; way <= FALLS; way++)
            admit_worst(selection, active, selection->keys[group][way],
                        (size - selection->count) / lists_left--);
}

void fsvm_selection_choose(fsvm_selection *selection, const fsvm_active *active,
                           const fsvm_variables *x, int size)
{
    keep_newest_free(selection, active, x, size / 2);
    fill_up(selection, active, x, size);
}

void fsvm_selection_choose_wide(fsvm_selection *selection, const fsvm_active *active,
                                const fsvm_variables *x, int size)
{
    keep_newest_free(selection, active, x, 0);
    for (fsvm_index at = 0; at < active->count && selection->count < size - LEAST_VIOLATORS; at++)
        if (fsvm_variables_is_free(x, active->variable[at]))
            admit(selection, active->variable[at]);
    fill_up(selection, active, x, size);
}
