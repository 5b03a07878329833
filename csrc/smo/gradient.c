#include "smo/gradient.h"

#include <string.h>

#include "kernel/strips.h"
#include "smo/policy.h"
#include "smo/screening.h"

/* The variables are listed in these parts, in this order. A variable has changed if it differs from
 * b0. One that has not is set aside if it is frozen or screened. */
enum { CHANGED, FROZEN_CHANGED, UNCHANGED, SET_ASIDE, N_PARTS };

typedef struct {
    fsvm_index start[N_PARTS + 1];
} listing;

static void reset_to_zero(fsvm_gradient *gradient)
{
    const fsvm_smo_state *state = gradient->state;
    const size_t bytes = (size_t)state->x.size * sizeof(double);
    memset(gradient->beta, 0, bytes);
    memcpy(state->solution->residual, state->problem->target, bytes);
    memset(gradient->frozen, 0, (size_t)state->x.size);
    memset(gradient->screened, 0, (size_t)state->x.size);
    gradient->drift = 0;
    gradient->screens = 0;
    gradient->is_at_zero = 1;
}

/* Whether to update the residual of the known point. An update from a much larger point would
 * cancel, and leave that point's rounding errors. */
static int is_near(const double *known, const fsvm_variables *x)
{
    double excess = 0;
    for (fsvm_index i = 0; i < x->size; i++)
        excess += fabs(known[i]) - LARGEST_KNOWN_RATIO * fabs(x->beta[i]);
    return excess <= 0;
}

fsvm_status fsvm_gradient_init(fsvm_gradient *gradient, fsvm_smo_state *state, fsvm_gram grams[2])
{
    const fsvm_index size = state->x.size;
    *gradient = (fsvm_gradient){.state = state, .grams = grams};
    gradient->beta = fsvm_arena_take(&state->arena, size, sizeof(double));
    gradient->frozen = fsvm_arena_take_zeroed(&state->arena, size, 1);
    gradient->screened = fsvm_arena_take_zeroed(&state->arena, size, 1);
    gradient->variables = fsvm_arena_take(&state->arena, size, sizeof(fsvm_index));
    gradient->rows = fsvm_arena_take(&state->arena, size, sizeof(fsvm_index));
    gradient->weights = fsvm_arena_take(&state->arena, size, sizeof(double));
    gradient->sums = fsvm_arena_take(&state->arena, size, sizeof(double));
    FSVM_TRY(state->arena.status);
    if (state->solution->known_beta && is_near(state->solution->known_beta, &state->x))
        memcpy(gradient->beta, state->solution->known_beta, (size_t)size * sizeof(double));
    else
        reset_to_zero(gradient);
    return FSVM_OK;
}

static int has_changed(const fsvm_gradient *gradient, fsvm_index i)
{
    return gradient->state->x.beta[i] != gradient->beta[i];
}

static int part_of(const fsvm_gradient *gradient, fsvm_index i)
{
    if (has_changed(gradient, i))
        return gradient->frozen[i] ? FROZEN_CHANGED : CHANGED;
    return gradient->frozen[i] || gradient->screened[i] ? SET_ASIDE : UNCHANGED;
}

static void place(fsvm_gradient *gradient, fsvm_index at, fsvm_index i, double weight)
{
    gradient->variables[at] = i;
    gradient->rows[at] = gradient->state->problem->rows[i];
    gradient->weights[at] = weight;
    gradient->sums[at] = 0;
}

static listing list_changes(fsvm_gradient *gradient)
{
    const fsvm_variables *x = &gradient->state->x;
    listing parts = {{0}};
    for (fsvm_index i = 0; i < x->size; i++)
        parts.start[part_of(gradient, i) + 1]++;
    for (int part = 1; part <= N_PARTS; part++)
        parts.start[part] += parts.start[part - 1];
    listing next = parts;
    for (fsvm_index i = 0; i < x->size; i++)
        place(gradient, next.start[part_of(gradient, i)]++, i, x->beta[i] - gradient->beta[i]);
    return parts;
}

/* Returns the rows of the parts from first to last, inclusive. */
static fsvm_list rows_of(const fsvm_gradient *gradient, const listing *parts, int first, int last)
{
    return (fsvm_list){gradient->rows + parts->start[first],
                       parts->start[last + 1] - parts->start[first]};
}

static void subtract_sums(const fsvm_gradient *gradient, fsvm_index first)
{
    for (fsvm_index at = first; at < gradient->state->x.size; at++)
        gradient->state->solution->residual[gradient->variables[at]] -= gradient->sums[at];
}

/* Whether the estimated error of summing the changes in single precision is within this fraction of
 * the tolerance. */
static int single_suffices(const fsvm_gradient *gradient, fsvm_index changed, double fraction)
{
    const fsvm_smo_state *state = gradient->state;
    const double unit = state->problem->resolution;
    double squares = 0;
    for (fsvm_index at = 0; at < changed; at++)
        squares += gradient->weights[at] * gradient->weights[at];
    return state->points->has_single && !fsvm_points_are_precomputed(state->points) &&
           FLT_EPSILON * state->magnitude * sqrt(squares) <= fraction * unit * state->settings->tol;
}

/* Returns the workspace for the effect of one part on the rows that are set aside. With screening
 * that is in single precision, and this call adds the part to the error bound. */
static fsvm_gram *gram_for_set_aside(fsvm_gradient *gradient, const listing *parts, int part)
{
    if (!gradient->screens)
        return &gradient->grams[FSVM_DOUBLE];
    fsvm_rounding_add(&gradient->rounding, gradient->state->points,
                      rows_of(gradient, parts, part, part), gradient->weights + parts->start[part]);
    return &gradient->grams[FSVM_SINGLE];
}

static fsvm_status sum_changes(fsvm_gradient *gradient, const listing *parts)
{
    const fsvm_list rows = rows_of(gradient, parts, CHANGED, UNCHANGED);
    const fsvm_index changed = parts->start[UNCHANGED];
    const int in_single = gradient->state->settings->final_gradient == FSVM_GRADIENT_SINGLE &&
                          single_suffices(gradient, changed, HARMLESS_DRIFT);
    fsvm_gram *gram = &gradient->grams[in_single ? FSVM_SINGLE : FSVM_DOUBLE];
    FSVM_TRY(fsvm_gram_apply_leading(gram, rows, changed, gradient->weights, gradient->sums));

    const fsvm_list set_aside = rows_of(gradient, parts, SET_ASIDE, SET_ASIDE);
    if (set_aside.count == 0)
        return FSVM_OK;
    return fsvm_gram_apply(gram_for_set_aside(gradient, parts, CHANGED), set_aside,
                           rows_of(gradient, parts, CHANGED, CHANGED), gradient->weights, NULL,
                           gradient->sums + rows.count);
}

/* Computes in double precision the screened rows that their error bounds do not clear. That can
 * change m and M, so it repeats until all the remaining ones are cleared. */
static fsvm_status recompute_unproven(fsvm_gradient *gradient)
{
    const fsvm_smo_state *state = gradient->state;
    const fsvm_index size = state->x.size;
    const double *residual = state->solution->residual;
    for (;;) {
        const fsvm_kkt_range range = fsvm_variables_measure(&state->x, residual);
        fsvm_index support = 0, first = size; /* those to recompute are listed from the end */
        for (fsvm_index i = 0; i < size; i++) {
            if (state->x.beta[i] != 0) {
                place(gradient, support++, i, state->x.beta[i]);
            } else if (gradient->screened[i] &&
                       !fsvm_screening_clears(state, &gradient->rounding, &range, i, residual[i])) {
                place(gradient, --first, i, 0);
                gradient->screened[i] = 0;
                state->solution->residual[i] = state->problem->target[i];
            }
        }
        if (first == size)
            return FSVM_OK;
        FSVM_TRY(fsvm_gram_apply(
            &gradient->grams[FSVM_DOUBLE], (fsvm_list){gradient->rows + first, size - first},
            (fsvm_list){gradient->rows, support}, gradient->weights, NULL, gradient->sums + first));
        subtract_sums(gradient, first);
    }
}

fsvm_status fsvm_gradient_reconstruct(fsvm_gradient *gradient, double tolerance)
{
    const fsvm_smo_state *state = gradient->state;
    if (gradient->drift > HARMLESS_DRIFT * tolerance)
        reset_to_zero(gradient);
    const listing parts = list_changes(gradient);
    FSVM_TRY(sum_changes(gradient, &parts));
    subtract_sums(gradient, 0);

    double movement = 0;
    for (fsvm_index i = 0; i < state->x.size; i++) {
        movement += fabs(state->x.beta[i] - gradient->beta[i]);
        gradient->screened[i] = gradient->screens && part_of(gradient, i) == SET_ASIDE;
        gradient->frozen[i] = 0;
        gradient->beta[i] = state->x.beta[i];
    }
    gradient->drift += DBL_EPSILON * (state->magnitude * movement + state->largest_target);
    gradient->is_at_zero &= movement == 0;
    return gradient->screens ? recompute_unproven(gradient) : FSVM_OK;
}

fsvm_status fsvm_gradient_estimate(fsvm_gradient *gradient, const double **residual)
{
    fsvm_smo_state *state = gradient->state;
    *residual = NULL;
    const fsvm_index changed = gradient->is_at_zero ? list_changes(gradient).start[UNCHANGED] : 0;
    if (changed == 0 || !single_suffices(gradient, changed, HARMLESS_ESTIMATE_ERROR))
        return FSVM_OK;
    FSVM_TRY(fsvm_gram_apply_leading(&gradient->grams[FSVM_SINGLE],
                                     (fsvm_list){gradient->rows, state->x.size}, changed,
                                     gradient->weights, gradient->sums));
    double *estimate = fsvm_arena_take(&state->arena, state->x.size, sizeof *estimate);
    FSVM_TRY(state->arena.status);
    for (fsvm_index at = 0; at < state->x.size; at++)
        estimate[gradient->variables[at]] =
            state->problem->target[gradient->variables[at]] - gradient->sums[at];
    *residual = estimate;
    return FSVM_OK;
}

fsvm_status fsvm_gradient_begin_reconstruction(fsvm_gradient *gradient, const fsvm_index *position,
                                               double bias, fsvm_overlapped_task overlapped)
{
    const fsvm_smo_state *state = gradient->state;
    if (state->settings->final_gradient == FSVM_GRADIENT_SINGLE ||
        fsvm_points_are_precomputed(state->points))
        return FSVM_OK;
    /* Without an overlapped task, the changed variables are cheaper in the reconstruction, which
     * uses symmetry. */
    for (fsvm_index i = 0; i < state->x.size; i++)
        gradient->frozen[i] = position[i] < 0 && (overlapped.step || !has_changed(gradient, i));
    const listing parts = list_changes(gradient);
    const fsvm_list rows = rows_of(gradient, &parts, SET_ASIDE, SET_ASIDE);
    const fsvm_index first = parts.start[SET_ASIDE];
    if (gradient->is_at_zero)
        FSVM_TRY(fsvm_screening_sample(state, &gradient->grams[FSVM_SINGLE], bias,
                                       (fsvm_list){gradient->variables + first, rows.count},
                                       rows_of(gradient, &parts, CHANGED, FROZEN_CHANGED),
                                       gradient->weights, &gradient->screens));

    FSVM_TRY(fsvm_strips_apply(gram_for_set_aside(gradient, &parts, FROZEN_CHANGED), state->team,
                               rows, rows_of(gradient, &parts, FROZEN_CHANGED, FROZEN_CHANGED),
                               gradient->weights + parts.start[FROZEN_CHANGED],
                               gradient->sums + first, overlapped));
    subtract_sums(gradient, first);
    return FSVM_OK;
}
