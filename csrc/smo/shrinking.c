#include "smo/shrinking.h"

#include "simd/simd.h"
#include "smo/policy.h"

void fsvm_shrinking_init(fsvm_unshrunk *unshrunk, const fsvm_variables *x, fsvm_arena *arena)
{
    const fsvm_index padded = fsvm_round_up(x->size, FSVM_MAX_LANES);
    *unshrunk = (fsvm_unshrunk){0};
    unshrunk->variable = fsvm_arena_take(arena, x->size, sizeof(fsvm_index));
    unshrunk->row = fsvm_arena_take(arena, x->size, sizeof(fsvm_index));
    unshrunk->position = fsvm_arena_take(arena, x->size, sizeof(fsvm_index));
    unshrunk->kept = fsvm_arena_take(arena, x->size, sizeof(fsvm_index));
    unshrunk->residual = fsvm_arena_take(arena, padded, sizeof(double));
    for (int group = 0; group < fsvm_variables_groups(x); group++) {
        unshrunk->up_offset[group] = fsvm_arena_take(arena, padded, sizeof(double));
        unshrunk->low_offset[group] = fsvm_arena_take(arena, padded, sizeof(double));
    }
}

static void pad(fsvm_unshrunk *unshrunk, const fsvm_variables *x)
{
    for (fsvm_index at = unshrunk->count; at % FSVM_MAX_LANES != 0; at++) {
        unshrunk->residual[at] = 0;
        for (int group = 0; group < fsvm_variables_groups(x); group++) {
            unshrunk->up_offset[group][at] = -FSVM_EXCLUDED;
            unshrunk->low_offset[group][at] = FSVM_EXCLUDED;
        }
    }
}

void fsvm_shrinking_refresh(fsvm_unshrunk *unshrunk, const fsvm_variables *x, fsvm_index position)
{
    const fsvm_index i = unshrunk->variable[position];
    for (int group = 0; group < fsvm_variables_groups(x); group++) {
        unshrunk->up_offset[group][position] = fsvm_variables_up_offset(x, i, group);
        unshrunk->low_offset[group][position] = fsvm_variables_low_offset(x, i, group);
    }
}

void fsvm_shrinking_reset(fsvm_unshrunk *unshrunk, const fsvm_variables *x, const fsvm_index *rows,
                          const double *residual, const char *screened)
{
    unshrunk->count = 0;
    for (fsvm_index i = 0; i < x->size; i++) {
        unshrunk->position[i] = -1;
        if (x->lower[i] == x->upper[i] || screened[i])
            continue;
        const fsvm_index at = unshrunk->position[i] = unshrunk->count++;
        unshrunk->variable[at] = i;
        unshrunk->row[at] = rows[i];
        unshrunk->residual[at] = residual[i];
        fsvm_shrinking_refresh(unshrunk, x, at);
    }
    pad(unshrunk, x);
}

fsvm_index fsvm_shrinking_list(const fsvm_unshrunk *unshrunk, const fsvm_kkt_range *range,
                               fsvm_index *kept)
{
    const int last = range->n_groups - 1;
    const double *residual = unshrunk->residual;
    const double *up = unshrunk->up_offset[0], *other_up = unshrunk->up_offset[last];
    const double *low = unshrunk->low_offset[0], *other_low = unshrunk->low_offset[last];
    const double least = range->min_low[0], other_least = range->min_low[last];
    const double most = range->max_up[0], other_most = range->max_up[last];
    fsvm_index count = 0;
    for (fsvm_index at = 0, end = unshrunk->count; at < end; at++) {
        int keep = (residual[at] + up[at] >= least) | (residual[at] + low[at] <= most);
        if (last > 0)
            keep |= (residual[at] + other_up[at] >= other_least) |
                    (residual[at] + other_low[at] <= other_most);
        kept[count] = at;
        count += keep;
    }
    return count;
}

fsvm_index fsvm_shrinking_select(fsvm_unshrunk *unshrunk, const fsvm_kkt_range *range)
{
    const double margin = SHRINKING_MARGIN * fsvm_greater(fsvm_kkt_range_violation(range), 0);
    fsvm_kkt_range wider = *range;
    for (int group = 0; group < range->n_groups; group++) {
        wider.min_low[group] -= margin;
        wider.max_up[group] += margin;
    }
    return fsvm_shrinking_list(unshrunk, &wider, unshrunk->kept);
}

void fsvm_shrinking_apply(fsvm_unshrunk *unshrunk, const fsvm_variables *x, fsvm_index count)
{
    for (fsvm_index at = 0; at < unshrunk->count; at++)
        unshrunk->position[unshrunk->variable[at]] = -1;
    for (fsvm_index at = 0; at < count; at++) {
        const fsvm_index from = unshrunk->kept[at];
        unshrunk->variable[at] = unshrunk->variable[from];
        unshrunk->row[at] = unshrunk->row[from];
        unshrunk->residual[at] = unshrunk->residual[from];
        for (int group = 0; group < fsvm_variables_groups(x); group++) {
            unshrunk->up_offset[group][at] = unshrunk->up_offset[group][from];
            unshrunk->low_offset[group][at] = unshrunk->low_offset[group][from];
        }
        unshrunk->position[unshrunk->variable[at]] = at;
    }
    unshrunk->count = count;
    pad(unshrunk, x);
}
