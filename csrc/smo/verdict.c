#include "smo/verdict.h"

#include <string.h>

#include "kernel/strips.h"
#include "smo/screen.h"

/* The share of the tolerance that drift may reach. Its estimate is a worst case. */
static const double HARMLESS_DRIFT = 0.01;

/* The same for the error of a guess. A guess costs a pass more than an exact start, and repays it
 * by letting the first verdict screen. Where it errs by more, so will that, and few rows are
 * cleared. */
static const double HARMLESS_GUESS = 0.04;

/* The variables are listed in these parts, in this order. */
enum { CHANGED, RETIRED_CHANGED, UNCHANGED, RETIRED_UNCHANGED, N_PARTS };

typedef struct {
    fsvm_index start[N_PARTS + 1];
} listing;

static void forget(fsvm_verdict *verdict)
{
    const fsvm_run *run = verdict->run;
    const size_t bytes = (size_t)run->x.size * sizeof(double);
    memset(verdict->beta, 0, bytes);
    memcpy(run->solution->residual, run->problem->target, bytes);
    memset(verdict->retired, 0, (size_t)run->x.size);
    verdict->drift = 0;
    verdict->screens = 0;
    verdict->is_fresh = 1;
}

/* Going from a far larger point to this one would cancel, and leave the errors of the larger. */
static int is_near(const double *known, const fsvm_variables *x)
{
    double excess = 0;
    for (fsvm_index i = 0; i < x->size; i++)
        excess += fabs(known[i]) - 4 * fabs(x->beta[i]);
    return excess <= 0;
}

fsvm_status fsvm_verdict_init(fsvm_verdict *verdict, fsvm_run *run, fsvm_gram grams[2])
{
    const fsvm_index size = run->x.size;
    *verdict = (fsvm_verdict){.run = run, .grams = grams};
    verdict->beta = fsvm_arena_take(&run->arena, size, sizeof(double));
    verdict->retired = fsvm_arena_take_zeroed(&run->arena, size, 1);
    verdict->variables = fsvm_arena_take(&run->arena, size, sizeof(fsvm_index));
    verdict->rows = fsvm_arena_take(&run->arena, size, sizeof(fsvm_index));
    verdict->weights = fsvm_arena_take(&run->arena, size, sizeof(double));
    verdict->sums = fsvm_arena_take(&run->arena, size, sizeof(double));
    FSVM_TRY(run->arena.status);
    if (run->solution->known_beta && is_near(run->solution->known_beta, &run->x))
        memcpy(verdict->beta, run->solution->known_beta, (size_t)size * sizeof(double));
    else
        forget(verdict);
    return FSVM_OK;
}

static int has_changed(const fsvm_verdict *verdict, fsvm_index i)
{
    return verdict->run->x.beta[i] != verdict->beta[i];
}

static int part_of(const fsvm_verdict *verdict, fsvm_index i)
{
    return (has_changed(verdict, i) ? CHANGED : UNCHANGED) + verdict->retired[i];
}

static void place(fsvm_verdict *verdict, fsvm_index at, fsvm_index i, double weight)
{
    verdict->variables[at] = i;
    verdict->rows[at] = verdict->run->problem->rows[i];
    verdict->weights[at] = weight;
    verdict->sums[at] = 0;
}

static listing list_changes(fsvm_verdict *verdict)
{
    const fsvm_variables *x = &verdict->run->x;
    listing parts = {{0}};
    for (fsvm_index i = 0; i < x->size; i++)
        parts.start[part_of(verdict, i) + 1]++;
    for (int part = 1; part <= N_PARTS; part++)
        parts.start[part] += parts.start[part - 1];
    listing next = parts;
    for (fsvm_index i = 0; i < x->size; i++)
        place(verdict, next.start[part_of(verdict, i)]++, i, x->beta[i] - verdict->beta[i]);
    return parts;
}

/* Of the parts from first to last. */
static fsvm_list rows_of(const fsvm_verdict *verdict, const listing *parts, int first, int last)
{
    return (fsvm_list){verdict->rows + parts->start[first],
                       parts->start[last + 1] - parts->start[first]};
}

static void subtract_sums(const fsvm_verdict *verdict, fsvm_index first)
{
    for (fsvm_index at = first; at < verdict->run->x.size; at++)
        verdict->run->solution->residual[verdict->variables[at]] -= verdict->sums[at];
}

/* Whether single precision sums the changes to about this share of the tolerance. */
static int single_suffices(const fsvm_verdict *verdict, fsvm_index changed, double share)
{
    const fsvm_run *run = verdict->run;
    const double unit = run->problem->unit > 0 ? fsvm_lesser(run->problem->unit, 1) : 1;
    double squares = 0;
    for (fsvm_index at = 0; at < changed; at++)
        squares += verdict->weights[at] * verdict->weights[at];
    return run->points->has_single && !fsvm_points_are_precomputed(run->points) &&
           FLT_EPSILON * run->magnitude * sqrt(squares) <= share * unit * run->settings->tol;
}

/* The workspace for the effect of one part on the retired rows that have not changed. */
static fsvm_gram *gram_for_retired(fsvm_verdict *verdict, const listing *parts, int part)
{
    if (!verdict->screens)
        return &verdict->grams[FSVM_DOUBLE];
    fsvm_rounding_add(&verdict->rounding, verdict->run->points, rows_of(verdict, parts, part, part),
                      verdict->weights + parts->start[part]);
    return &verdict->grams[FSVM_SINGLE];
}

static fsvm_status sum_changes(fsvm_verdict *verdict, const listing *parts)
{
    const fsvm_list rows = rows_of(verdict, parts, CHANGED, UNCHANGED);
    const fsvm_index changed = parts->start[UNCHANGED];
    const int rough = verdict->run->settings->verdicts == FSVM_ROUGH_VERDICTS &&
                      single_suffices(verdict, changed, HARMLESS_DRIFT);
    fsvm_gram *gram = &verdict->grams[rough ? FSVM_SINGLE : FSVM_DOUBLE];
    FSVM_TRY(fsvm_gram_apply_leading(gram, rows, changed, verdict->weights, verdict->sums));

    const fsvm_list retired = rows_of(verdict, parts, RETIRED_UNCHANGED, RETIRED_UNCHANGED);
    if (retired.count == 0)
        return FSVM_OK;
    return fsvm_gram_apply(gram_for_retired(verdict, parts, CHANGED), retired,
                           rows_of(verdict, parts, CHANGED, CHANGED), verdict->weights, NULL,
                           verdict->sums + rows.count);
}

/* Computes afresh the screened rows that are not cleared. That can move the extremes, so it goes on
 * until all that are left are cleared by the same ones. */
static fsvm_status settle_doubts(fsvm_verdict *verdict)
{
    const fsvm_run *run = verdict->run;
    const fsvm_index size = run->x.size;
    const double *residual = run->solution->residual;
    for (;;) {
        const fsvm_extremes extremes = fsvm_variables_measure(&run->x, residual);
        fsvm_index support = 0, first = size; /* the doubtful are listed from the end */
        for (fsvm_index i = 0; i < size; i++) {
            if (run->x.beta[i] != 0) {
                place(verdict, support++, i, run->x.beta[i]);
            } else if (verdict->retired[i] &&
                       !fsvm_screen_clears(run, &verdict->rounding, &extremes, i, residual[i])) {
                place(verdict, --first, i, 0);
                verdict->retired[i] = 0;
                run->solution->residual[i] = run->problem->target[i];
            }
        }
        if (first == size)
            return FSVM_OK;
        FSVM_TRY(fsvm_gram_apply(
            &verdict->grams[FSVM_DOUBLE], (fsvm_list){verdict->rows + first, size - first},
            (fsvm_list){verdict->rows, support}, verdict->weights, NULL, verdict->sums + first));
        subtract_sums(verdict, first);
    }
}

fsvm_status fsvm_verdict_update(fsvm_verdict *verdict, double tolerance)
{
    const fsvm_run *run = verdict->run;
    if (verdict->drift > HARMLESS_DRIFT * tolerance)
        forget(verdict);
    const listing parts = list_changes(verdict);
    FSVM_TRY(sum_changes(verdict, &parts));
    subtract_sums(verdict, 0);

    double movement = 0;
    for (fsvm_index i = 0; i < run->x.size; i++) {
        movement += fabs(run->x.beta[i] - verdict->beta[i]);
        verdict->retired[i] &= verdict->screens && !has_changed(verdict, i);
        verdict->beta[i] = run->x.beta[i];
    }
    verdict->drift += DBL_EPSILON * (run->magnitude * movement + run->largest_target);
    verdict->is_fresh &= movement == 0;
    return verdict->screens ? settle_doubts(verdict) : FSVM_OK;
}

fsvm_status fsvm_verdict_guess(fsvm_verdict *verdict, const double **residual)
{
    const fsvm_run *run = verdict->run;
    *residual = NULL;
    const fsvm_index changed = verdict->is_fresh ? list_changes(verdict).start[UNCHANGED] : 0;
    if (changed == 0 || !single_suffices(verdict, changed, HARMLESS_GUESS))
        return FSVM_OK;
    FSVM_TRY(fsvm_gram_apply_leading(&verdict->grams[FSVM_SINGLE],
                                     (fsvm_list){verdict->rows, run->x.size}, changed,
                                     verdict->weights, verdict->sums));
    double *guess = verdict->weights;
    for (fsvm_index at = 0; at < run->x.size; at++)
        guess[verdict->variables[at]] =
            run->problem->target[verdict->variables[at]] - verdict->sums[at];
    *residual = guess;
    return FSVM_OK;
}

fsvm_status fsvm_verdict_retire(fsvm_verdict *verdict, const fsvm_index *position, double level,
                                fsvm_chore chore)
{
    const fsvm_run *run = verdict->run;
    if (run->settings->verdicts == FSVM_ROUGH_VERDICTS || fsvm_points_are_precomputed(run->points))
        return FSVM_OK;
    /* With nothing to run beside, the changed variables are better left to the update. */
    for (fsvm_index i = 0; i < run->x.size; i++)
        verdict->retired[i] = position[i] < 0 && (chore.step || !has_changed(verdict, i));
    const listing parts = list_changes(verdict);
    const fsvm_list rows = rows_of(verdict, &parts, RETIRED_UNCHANGED, RETIRED_UNCHANGED);
    const fsvm_index first = parts.start[RETIRED_UNCHANGED];
    if (verdict->is_fresh)
        FSVM_TRY(fsvm_screen_try(run, &verdict->grams[FSVM_SINGLE], level,
                                 (fsvm_list){verdict->variables + first, rows.count},
                                 rows_of(verdict, &parts, CHANGED, RETIRED_CHANGED),
                                 verdict->weights, &verdict->screens));

    FSVM_TRY(fsvm_strips_apply(gram_for_retired(verdict, &parts, RETIRED_CHANGED), run->team, rows,
                               rows_of(verdict, &parts, RETIRED_CHANGED, RETIRED_CHANGED),
                               verdict->weights + parts.start[RETIRED_CHANGED],
                               verdict->sums + first, chore));
    subtract_sums(verdict, first);
    return FSVM_OK;
}
