#include "smo/active.h"

#include "simd/simd.h"

/* A row stays while it is within this share of the violation of a violating pair. With none, a few
 * leave too early, and cost another descent. */
static const double SIFT_MARGIN = 0.1;

void fsvm_active_init(fsvm_active *active, const fsvm_variables *x, fsvm_arena *arena)
{
    const fsvm_index padded = fsvm_round_up(x->size, FSVM_MAX_LANES);
    *active = (fsvm_active){0};
    active->variable = fsvm_arena_take(arena, x->size, sizeof(fsvm_index));
    active->row = fsvm_arena_take(arena, x->size, sizeof(fsvm_index));
    active->position = fsvm_arena_take(arena, x->size, sizeof(fsvm_index));
    active->kept = fsvm_arena_take(arena, x->size, sizeof(fsvm_index));
    active->residual = fsvm_arena_take(arena, padded, sizeof(double));
    for (int group = 0; group < fsvm_variables_groups(x); group++) {
        active->rise_offset[group] = fsvm_arena_take(arena, padded, sizeof(double));
        active->fall_offset[group] = fsvm_arena_take(arena, padded, sizeof(double));
    }
}

static void pad(fsvm_active *active, const fsvm_variables *x)
{
    for (fsvm_index at = active->count; at % FSVM_MAX_LANES != 0; at++) {
        active->residual[at] = 0;
        for (int group = 0; group < fsvm_variables_groups(x); group++) {
            active->rise_offset[group][at] = -FSVM_BARRED;
            active->fall_offset[group][at] = FSVM_BARRED;
        }
    }
}

void fsvm_active_refresh(fsvm_active *active, const fsvm_variables *x, fsvm_index position)
{
    const fsvm_index i = active->variable[position];
    for (int group = 0; group < fsvm_variables_groups(x); group++) {
        active->rise_offset[group][position] = fsvm_variables_rise_offset(x, i, group);
        active->fall_offset[group][position] = fsvm_variables_fall_offset(x, i, group);
    }
}

void fsvm_active_fill(fsvm_active *active, const fsvm_variables *x, const fsvm_index *rows,
                      const double *residual, const char *retired)
{
    active->count = 0;
    for (fsvm_index i = 0; i < x->size; i++) {
        active->position[i] = -1;
        if (x->lower[i] == x->upper[i] || retired[i])
            continue;
        const fsvm_index at = active->position[i] = active->count++;
        active->variable[at] = i;
        active->row[at] = rows[i];
        active->residual[at] = residual[i];
        fsvm_active_refresh(active, x, at);
    }
    pad(active, x);
}

fsvm_index fsvm_active_sift(fsvm_active *active, const fsvm_extremes *extremes)
{
    const int last = extremes->n_groups - 1;
    const double *residual = active->residual;
    const double *rise = active->rise_offset[0], *other_rise = active->rise_offset[last];
    const double *fall = active->fall_offset[0], *other_fall = active->fall_offset[last];
    const double margin = SIFT_MARGIN * fsvm_greater(fsvm_extremes_violation(extremes), 0);
    const double low = extremes->fall[0] - margin, other_low = extremes->fall[last] - margin;
    const double high = extremes->rise[0] + margin, other_high = extremes->rise[last] + margin;
    fsvm_index count = 0, *kept = active->kept;
    for (fsvm_index at = 0, end = active->count; at < end; at++) {
        int keep = (residual[at] + rise[at] >= low) | (residual[at] + fall[at] <= high);
        if (last > 0)
            keep |= (residual[at] + other_rise[at] >= other_low) |
                    (residual[at] + other_fall[at] <= other_high);
        kept[count] = at;
        count += keep;
    }
    return count;
}

void fsvm_active_shrink(fsvm_active *active, const fsvm_variables *x, fsvm_index count)
{
    for (fsvm_index at = 0; at < active->count; at++)
        active->position[active->variable[at]] = -1;
    for (fsvm_index at = 0; at < count; at++) {
        const fsvm_index from = active->kept[at];
        active->variable[at] = active->variable[from];
        active->row[at] = active->row[from];
        active->residual[at] = active->residual[from];
        for (int group = 0; group < fsvm_variables_groups(x); group++) {
            active->rise_offset[group][at] = active->rise_offset[group][from];
            active->fall_offset[group][at] = active->fall_offset[group][from];
        }
        active->position[active->variable[at]] = at;
    }
    active->count = count;
    pad(active, x);
}
