#include "smo/neighbourhood.h"

#include "base/rank.h"
#include "smo/policy.h"

static fsvm_status reserve(fsvm_neighbourhood *candidates, fsvm_index size, fsvm_arena *arena)
{
    candidates->variable = fsvm_arena_take(arena, size, sizeof *candidates->variable);
    candidates->row = fsvm_arena_take(arena, size, sizeof *candidates->row);
    candidates->kernel_values = fsvm_arena_take(arena, size, sizeof(double));
    candidates->ranking = fsvm_arena_take(arena, 2 * size, sizeof(double));
    return arena->status;
}

/* An estimate of a group's multiplier: the mean score of the free variables in a sample. */
static double find_multiplier(const fsvm_unshrunk *unshrunk, const fsvm_kkt_range *range, int group)
{
    const double *up = unshrunk->up_offset[group], *low = unshrunk->low_offset[group];
    double total = fsvm_kkt_range_midpoint(range, group), count = 1;
    for (fsvm_index at = 0; at < unshrunk->count; at += 1 + unshrunk->count / MULTIPLIER_SAMPLE) {
        total += up[at] == low[at] ? unshrunk->residual[at] + up[at] : 0;
        count += up[at] == low[at];
    }
    return total / count;
}

/* Lists the candidates, and returns the centre's place among them. */
static fsvm_index list_candidates(fsvm_neighbourhood *candidates, const fsvm_unshrunk *unshrunk,
                                  const fsvm_kkt_range *range, fsvm_index centre)
{
    const double margin = CANDIDATE_MARGIN * fsvm_kkt_range_violation(range);
    fsvm_kkt_range near = *range;
    for (int group = 0; group < range->n_groups; group++) {
        const double multiplier = find_multiplier(unshrunk, range, group);
        near.min_low[group] = multiplier - margin;
        near.max_up[group] = multiplier + margin;
    }
    fsvm_index *positions = candidates->row, place = 0;
    candidates->count = fsvm_shrinking_list(unshrunk, &near, positions);
    for (fsvm_index c = 0; c < candidates->count; c++) {
        place += positions[c] < centre;
        candidates->variable[c] = unshrunk->variable[positions[c]];
        candidates->row[c] = unshrunk->row[positions[c]];
    }
    return place;
}

/* Returns a threshold that at most `wanted` of the candidates' kernel values exceed. */
static double find_threshold(const fsvm_neighbourhood *candidates, fsvm_index wanted)
{
    fsvm_index count = 0;
    for (fsvm_index c = 0; c < candidates->count; c++) {
        candidates->ranking[count] = candidates->kernel_values[c];
        count += candidates->kernel_values[c] > 0;
    }
    return count > wanted ? fsvm_rank_select(candidates->ranking, candidates->ranking + count,
                                             count, count - wanted - 1)
                          : 0;
}

fsvm_status fsvm_neighbourhood_select(fsvm_neighbourhood *candidates, fsvm_working_set *set,
                                      fsvm_kernel_rows *rows, const fsvm_kkt_range *range,
                                      fsvm_index centre, int size)
{
    const fsvm_unshrunk *unshrunk = rows->unshrunk;
    const int wanted = size - NEIGHBOURHOOD_VIOLATORS;
    if (!candidates->ranking)
        FSVM_TRY(reserve(candidates, rows->state->x.size, &rows->state->arena));
    const fsvm_index place = list_candidates(candidates, unshrunk, range, centre);
    FSVM_TRY(fsvm_kernel_rows_compute(rows, (fsvm_list){candidates->row, candidates->count},
                                      unshrunk->row[centre], candidates->kernel_values));
    const double threshold = find_threshold(candidates, wanted);
    fsvm_working_set_clear(set);
    for (fsvm_index c = 0; c < candidates->count; c++)
        if (candidates->kernel_values[c] > threshold)
            fsvm_working_set_add(set, candidates->variable[c]);
    /* A centre with few neighbours takes those after it in the order, which is that of the leaves.
     */
    for (fsvm_index c = 0; c < candidates->count && set->count < wanted; c++)
        fsvm_working_set_add(set, candidates->variable[(place + c) % candidates->count]);
    fsvm_working_set_fill(set, unshrunk, &rows->state->x, size);
    return FSVM_OK;
}
