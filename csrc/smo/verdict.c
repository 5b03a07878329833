#include "smo/verdict.h"

#include <string.h>

/* The share of the tolerance that drift may reach. Its estimate is a worst case. */
static const double HARMLESS_DRIFT = 0.01;

static void forget(fsvm_verdict *verdict, fsvm_run *run)
{
    const size_t bytes = (size_t)run->x.size * sizeof(double);
    memset(verdict->beta, 0, bytes);
    memcpy(run->solution->residual, run->problem->target, bytes);
    verdict->drift = 0;
}

/* Going from a far larger point to this one would cancel, and leave the errors of the larger. */
static int is_near(const double *known, const fsvm_variables *x)
{
    double excess = 0;
    for (fsvm_index i = 0; i < x->size; i++)
        excess += fabs(known[i]) - 4 * fabs(x->beta[i]);
    return excess <= 0;
}

void fsvm_verdict_init(fsvm_verdict *verdict, fsvm_run *run)
{
    const fsvm_index size = run->x.size;
    *verdict = (fsvm_verdict){0};
    verdict->beta = fsvm_arena_take(&run->arena, size, sizeof(double));
    verdict->variables = fsvm_arena_take(&run->arena, size, sizeof(fsvm_index));
    verdict->rows = fsvm_arena_take(&run->arena, size, sizeof(fsvm_index));
    verdict->weights = fsvm_arena_take(&run->arena, size, sizeof(double));
    verdict->sums = fsvm_arena_take(&run->arena, size, sizeof(double));
    if (run->arena.status != FSVM_OK)
        return;
    if (run->solution->known_beta && is_near(run->solution->known_beta, &run->x))
        memcpy(verdict->beta, run->solution->known_beta, (size_t)size * sizeof(double));
    else
        forget(verdict, run);
}

/* Lists the variables that changed, and then the others. Returns the number of the first kind. */
static fsvm_index list_changes(fsvm_verdict *verdict, const fsvm_run *run)
{
    const double *beta = run->x.beta;
    fsvm_index changed = 0;
    for (fsvm_index i = 0; i < run->x.size; i++)
        changed += beta[i] != verdict->beta[i];
    for (fsvm_index i = 0, next[2] = {changed, 0}; i < run->x.size; i++) {
        const fsvm_index at = next[beta[i] != verdict->beta[i]]++;
        verdict->variables[at] = i;
        verdict->rows[at] = run->problem->rows[i];
        verdict->weights[at] = beta[i] - verdict->beta[i];
        verdict->sums[at] = 0;
    }
    return changed;
}

static int may_be_rough(const fsvm_verdict *verdict, const fsvm_run *run, fsvm_index changed)
{
    if (!run->settings->rough_verdicts || !run->points->has_single)
        return 0;
    double squares = 0;
    for (fsvm_index at = 0; at < changed; at++)
        squares += verdict->weights[at] * verdict->weights[at];
    return FLT_EPSILON * run->magnitude * sqrt(squares) <= HARMLESS_DRIFT * run->settings->tol;
}

fsvm_status fsvm_verdict_update(fsvm_verdict *verdict, fsvm_run *run, fsvm_gram grams[2],
                                double tolerance)
{
    const fsvm_index size = run->x.size;
    if (verdict->drift > HARMLESS_DRIFT * tolerance)
        forget(verdict, run);
    const fsvm_index changed = list_changes(verdict, run);
    const fsvm_list rows = {verdict->rows, size}, columns = {verdict->rows, changed};
    const int rough = may_be_rough(verdict, run, changed);
    fsvm_gram *gram = &grams[rough ? FSVM_SINGLE : FSVM_DOUBLE];
    FSVM_TRY(rough || fsvm_points_are_precomputed(run->points)
                 ? fsvm_gram_apply(gram, rows, columns, verdict->weights, NULL, verdict->sums)
                 : fsvm_gram_apply_leading(gram, rows, changed, verdict->weights, verdict->sums));

    double movement = 0;
    for (fsvm_index at = 0; at < size; at++) {
        run->solution->residual[verdict->variables[at]] -= verdict->sums[at];
        movement += fabs(verdict->weights[at]);
    }
    verdict->drift += DBL_EPSILON * (run->magnitude * movement + run->largest_target);
    memcpy(verdict->beta, run->x.beta, (size_t)size * sizeof(double));
    return FSVM_OK;
}
