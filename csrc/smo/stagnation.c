#include "smo/stagnation.h"

#include <math.h>

#include "smo/policy.h"

fsvm_stagnation fsvm_stagnation_start(fsvm_index n_variables, double cache_bytes)
{
    const double fitting = sqrt(cache_bytes / ACTIVE_SET_ENTRY_BYTES);
    const double capacity = fsvm_lesser(fsvm_greater(fitting, LEAST_CAPACITY), MOST_CAPACITY);
    return (fsvm_stagnation){.n_variables = n_variables,
                             .capacity = (int)fsvm_min((fsvm_index)capacity, n_variables),
                             .violation = INFINITY};
}

void fsvm_stagnation_record(fsvm_stagnation *s, double violation, fsvm_index updates,
                            int has_stalled)
{
    if (violation < s->violation / 2) {
        s->violation = violation;
        s->halved_at = updates;
        s->next_test = updates + STAGNANT_UPDATES * s->n_variables;
        s->spent_at_trial = 0;
    }
    s->spent = updates - s->halved_at;
    s->has_stalled = has_stalled;
    s->is_test_due = !has_stalled && updates >= s->next_test;
    if (s->is_test_due)
        s->next_test = updates + s->n_variables;
}

static int holds_all_free(const fsvm_stagnation *s, int size, fsvm_index n_free)
{
    return fsvm_min(n_free + ACTIVE_SET_ROOM, s->n_variables) <= size;
}

static int size_for_all_free(const fsvm_stagnation *s, fsvm_index n_free, int iterations)
{
    const int room = ACTIVE_SET_ROOM << fsvm_min(iterations / ROOM_DOUBLING_PERIOD, 8);
    return (int)fsvm_min(n_free + fsvm_max(n_free / 2, room), s->capacity);
}

static double affordable_size(const fsvm_stagnation *s)
{
    return cbrt((double)s->spent * CUBE_PER_UPDATE);
}

fsvm_remedy fsvm_stagnation_remedy(const fsvm_stagnation *s, fsvm_index n_free)
{
    if (s->has_stalled)
        return s->size_limit < s->capacity ? FSVM_REMEDY_LARGEST : FSVM_REMEDY_NONE;
    if (!s->is_test_due)
        return FSVM_REMEDY_NONE;
    if (holds_all_free(s, s->capacity, n_free) &&
        size_for_all_free(s, n_free, 0) <= affordable_size(s))
        return FSVM_REMEDY_ALL_FREE;
    return s->spent >= fsvm_max(LONG_STAGNANT_UPDATES * s->n_variables, 2 * s->spent_at_trial)
               ? FSVM_REMEDY_SOME_FREE
               : FSVM_REMEDY_NONE;
}

void fsvm_stagnation_begin_remedy(fsvm_stagnation *s, fsvm_remedy remedy)
{
    s->size_limit = s->capacity;
    s->iterations = 0;
    if (remedy == FSVM_REMEDY_ALL_FREE)
        s->violation = INFINITY; /* if SMO resumes, its count starts again */
    if (remedy == FSVM_REMEDY_SOME_FREE) {
        s->spent_at_trial = s->spent;
        s->size_limit = (int)fsvm_lesser(affordable_size(s), s->capacity);
    }
}

int fsvm_stagnation_plan_iteration(fsvm_stagnation *s, fsvm_index n_free)
{
    const fsvm_index newly_bounded = s->n_free - n_free;
    const int iterations = s->iterations++;
    s->n_free = n_free;
    if (holds_all_free(s, s->size_limit, n_free)) {
        s->size_limit = s->capacity;
        return size_for_all_free(s, n_free, iterations);
    }
    return iterations == 0 || newly_bounded >= s->size_limit / ACTIVE_SET_YIELD ? s->size_limit : 0;
}
