#include "smo/gradient.h"

#include <string.h>

#include "kernel/strips.h"
#include "smo/policy.h"
#include "smo/screening.h"

/* The variables are listed in these parts, in this order. */
enum { CHANGED, SHRUNK_CHANGED, UNCHANGED, SHRUNK_UNCHANGED, N_PARTS };

typedef struct {
    fsvm_index start[N_PARTS + 1];
} listing;

static void reset_to_zero(fsvm_gradient *gradient)
{
    const fsvm_run *run = gradient->run;
    const size_t bytes = (size_t)run->x.size * sizeof(double);
    memset(gradient->beta, 0, bytes);
    memcpy(run->solution->residual, run->problem->target, bytes);
    memset(gradient->shrunk, 0, (size_t)run->x.size);
    gradient->drift = 0;
    gradient->screens = 0;
    gradient->is_at_zero = 1;
}

/* An update from a much larger point would cancel, and leave that point's rounding errors. */
static int is_near(const double *known, const fsvm_variables *x)
{
    double excess = 0;
    for (fsvm_index i = 0; i < x->size; i++)
        excess += fabs(known[i]) - LARGEST_KNOWN_RATIO * fabs(x->beta[i]);
    return excess <= 0;
}

fsvm_status fsvm_gradient_init(fsvm_gradient *gradient, fsvm_run *run, fsvm_gram grams[2])
{
    const fsvm_index size = run->x.size;
    *gradient = (fsvm_gradient){.run = run, .grams = grams};
    gradient->beta = fsvm_arena_take(&run->arena, size, sizeof(double));
    gradient->shrunk = fsvm_arena_take_zeroed(&run->arena, size, 1);
    gradient->variables = fsvm_arena_take(&run->arena, size, sizeof(fsvm_index));
    gradient->rows = fsvm_arena_take(&run->arena, size, sizeof(fsvm_index));
    gradient->weights = fsvm_arena_take(&run->arena, size, sizeof(double));
    gradient->sums = fsvm_arena_take(&run->arena, size, sizeof(double));
    FSVM_TRY(run->arena.status);
    if (run->solution->known_beta && is_near(run->solution->known_beta, &run->x))
        memcpy(gradient->beta, run->solution->known_beta, (size_t)size * sizeof(double));
    else
        reset_to_zero(gradient);
    return FSVM_OK;
}

static int has_changed(const fsvm_gradient *gradient, fsvm_index i)
{
    return gradient->run->x.beta[i] != gradient->beta[i];
}

static int part_of(const fsvm_gradient *gradient, fsvm_index i)
{
    return (has_changed(gradient, i) ? CHANGED : UNCHANGED) + gradient->shrunk[i];
}

static void place(fsvm_gradient *gradient, fsvm_index at, fsvm_index i, double weight)
{
    gradient->variables[at] = i;
    gradient->rows[at] = gradient->run->problem->rows[i];
    gradient->weights[at] = weight;
    gradient->sums[at] = 0;
}

static listing list_changes(fsvm_gradient *gradient)
{
    const fsvm_variables *x = &gradient->run->x;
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

/* Of the parts from first to last. */
static fsvm_list rows_of(const fsvm_gradient *gradient, const listing *parts, int first, int last)
{
    return (fsvm_list){gradient->rows + parts->start[first],
                       parts->start[last + 1] - parts->start[first]};
}

static void subtract_sums(const fsvm_gradient *gradient, fsvm_index first)
{
    for (fsvm_index at = first; at < gradient->run->x.size; at++)
        gradient->run->solution->residual[gradient->variables[at]] -= gradient->sums[at];
}

/* Whether the error of summing the changes in single precision is within this fraction of the
 * tolerance. */
static int single_suffices(const fsvm_gradient *gradient, fsvm_index changed, double fraction)
{
    const fsvm_run *run = gradient->run;
    const double unit = run->problem->resolution;
    double squares = 0;
    for (fsvm_index at = 0; at < changed; at++)
        squares += gradient->weights[at] * gradient->weights[at];
    return run->points->has_single && !fsvm_points_are_precomputed(run->points) &&
           FLT_EPSILON * run->magnitude * sqrt(squares) <= fraction * unit * run->settings->tol;
}

/* The workspace for the effect of one part on the shrunk rows that have not changed. With screening
 * that is in single precision, and the part is added to the error bound. */
static fsvm_gram *gram_for_shrunk(fsvm_gradient *gradient, const listing *parts, int part)
{
    if (!gradient->screens)
        return &gradient->grams[FSVM_DOUBLE];
    fsvm_rounding_add(&gradient->rounding, gradient->run->points,
                      rows_of(gradient, parts, part, part), gradient->weights + parts->start[part]);
    return &gradient->grams[FSVM_SINGLE];
}

static fsvm_status sum_changes(fsvm_gradient *gradient, const listing *parts)
{
    const fsvm_list rows = rows_of(gradient, parts, CHANGED, UNCHANGED);
    const fsvm_index changed = parts->start[UNCHANGED];
    const int in_single = gradient->run->settings->final_gradient == FSVM_GRADIENT_SINGLE &&
                          single_suffices(gradient, changed, HARMLESS_DRIFT);
    fsvm_gram *gram = &gradient->grams[in_single ? FSVM_SINGLE : FSVM_DOUBLE];
    FSVM_TRY(fsvm_gram_apply_leading(gram, rows, changed, gradient->weights, gradient->sums));

    const fsvm_list shrunk = rows_of(gradient, parts, SHRUNK_UNCHANGED, SHRUNK_UNCHANGED);
    if (shrunk.count == 0)
        return FSVM_OK;
    return fsvm_gram_apply(gram_for_shrunk(gradient, parts, CHANGED), shrunk,
                           rows_of(gradient, parts, CHANGED, CHANGED), gradient->weights, NULL,
                           gradient->sums + rows.count);
}

/* Computes in double precision the screened rows that their error bounds do not clear. That can
 * change m and M, so it repeats until all the remaining ones are cleared. */
static fsvm_status recompute_unproven(fsvm_gradient *gradient)
{
    const fsvm_run *run = gradient->run;
    const fsvm_index size = run->x.size;
    const double *residual = run->solution->residual;
    for (;;) {
        const fsvm_kkt_range range = fsvm_variables_measure(&run->x, residual);
        fsvm_index support = 0, first = size; /* those to recompute are listed from the end */
        for (fsvm_index i = 0; i < size; i++) {
            if (run->x.beta[i] != 0) {
                place(gradient, support++, i, run->x.beta[i]);
            } else if (gradient->shrunk[i] &&
                       !fsvm_screening_clears(run, &gradient->rounding, &range, i, residual[i])) {
                place(gradient, --first, i, 0);
                gradient->shrunk[i] = 0;
                run->solution->residual[i] = run->problem->target[i];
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
    const fsvm_run *run = gradient->run;
    if (gradient->drift > HARMLESS_DRIFT * tolerance)
        reset_to_zero(gradient);
    const listing parts = list_changes(gradient);
    FSVM_TRY(sum_changes(gradient, &parts));
    subtract_sums(gradient, 0);

    double movement = 0;
    for (fsvm_index i = 0; i < run->x.size; i++) {
        movement += fabs(run->x.beta[i] - gradient->beta[i]);
        gradient->shrunk[i] &= gradient->screens && !has_changed(gradient, i);
        gradient->beta[i] = run->x.beta[i];
    }
    gradient->drift += DBL_EPSILON * (run->magnitude * movement + run->largest_target);
    gradient->is_at_zero &= movement == 0;
    return gradient->screens ? recompute_unproven(gradient) : FSVM_OK;
}

fsvm_status fsvm_gradient_estimate(fsvm_gradient *gradient, const double **residual)
{
    const fsvm_run *run = gradient->run;
    *residual = NULL;
    const fsvm_index changed = gradient->is_at_zero ? list_changes(gradient).start[UNCHANGED] : 0;
    if (changed == 0 || !single_suffices(gradient, changed, HARMLESS_ESTIMATE_ERROR))
        return FSVM_OK;
    FSVM_TRY(fsvm_gram_apply_leading(&gradient->grams[FSVM_SINGLE],
                                     (fsvm_list){gradient->rows, run->x.size}, changed,
                                     gradient->weights, gradient->sums));
    double *estimate = gradient->weights;
    for (fsvm_index at = 0; at < run->x.size; at++)
        estimate[gradient->variables[at]] =
            run->problem->target[gradient->variables[at]] - gradient->sums[at];
    *residual = estimate;
    return FSVM_OK;
}

fsvm_status fsvm_gradient_begin_reconstruction(fsvm_gradient *gradient, const fsvm_index *position,
                                               double bias, fsvm_overlapped_task overlapped)
{
    const fsvm_run *run = gradient->run;
    if (run->settings->final_gradient == FSVM_GRADIENT_SINGLE ||
        fsvm_points_are_precomputed(run->points))
        return FSVM_OK;
    /* Without an overlapped task, the changed variables are cheaper in the reconstruction, which
     * uses symmetry. */
    for (fsvm_index i = 0; i < run->x.size; i++)
        gradient->shrunk[i] = position[i] < 0 && (overlapped.step || !has_changed(gradient, i));
    const listing parts = list_changes(gradient);
    const fsvm_list rows = rows_of(gradient, &parts, SHRUNK_UNCHANGED, SHRUNK_UNCHANGED);
    const fsvm_index first = parts.start[SHRUNK_UNCHANGED];
    if (gradient->is_at_zero)
        FSVM_TRY(fsvm_screening_sample(run, &gradient->grams[FSVM_SINGLE], bias,
                                       (fsvm_list){gradient->variables + first, rows.count},
                                       rows_of(gradient, &parts, CHANGED, SHRUNK_CHANGED),
                                       gradient->weights, &gradient->screens));

    FSVM_TRY(fsvm_strips_apply(gram_for_shrunk(gradient, &parts, SHRUNK_CHANGED), run->team, rows,
                               rows_of(gradient, &parts, SHRUNK_CHANGED, SHRUNK_CHANGED),
                               gradient->weights + parts.start[SHRUNK_CHANGED],
                               gradient->sums + first, overlapped));
    subtract_sums(gradient, first);
    return FSVM_OK;
}
