#include "smo/verdict.h"

#include <string.h>

/* The share of the tolerance that drift may reach. Its estimate is a worst case. */
static const double HARMLESS_DRIFT = 0.01;

/* Rows in a task of an anticipation. Each task packs all the columns for itself. */
enum { STRIP_ROWS = 1024 };

/* The variables are listed in these parts, in this order. */
enum { CHANGED, RETIRED_CHANGED, UNCHANGED, RETIRED_UNCHANGED, N_PARTS };

typedef struct {
    fsvm_index start[N_PARTS + 1];
} listing;

static void forget(fsvm_verdict *verdict, fsvm_run *run)
{
    const size_t bytes = (size_t)run->x.size * sizeof(double);
    memset(verdict->beta, 0, bytes);
    memcpy(run->solution->residual, run->problem->target, bytes);
    memset(verdict->retired, 0, (size_t)run->x.size);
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

fsvm_status fsvm_verdict_init(fsvm_verdict *verdict, fsvm_run *run)
{
    const fsvm_index size = run->x.size;
    *verdict = (fsvm_verdict){0};
    verdict->beta = fsvm_arena_take(&run->arena, size, sizeof(double));
    verdict->variables = fsvm_arena_take(&run->arena, size, sizeof(fsvm_index));
    verdict->rows = fsvm_arena_take(&run->arena, size, sizeof(fsvm_index));
    verdict->weights = fsvm_arena_take(&run->arena, size, sizeof(double));
    verdict->sums = fsvm_arena_take(&run->arena, size, sizeof(double));
    verdict->retired = fsvm_arena_take_zeroed(&run->arena, size, 1);
    FSVM_TRY(run->arena.status);
    if (run->solution->known_beta && is_near(run->solution->known_beta, &run->x))
        memcpy(verdict->beta, run->solution->known_beta, (size_t)size * sizeof(double));
    else
        forget(verdict, run);
    return FSVM_OK;
}

static int part_of(const fsvm_verdict *verdict, const fsvm_run *run, fsvm_index i)
{
    return (run->x.beta[i] != verdict->beta[i] ? CHANGED : UNCHANGED) + verdict->retired[i];
}

static listing list_changes(fsvm_verdict *verdict, const fsvm_run *run)
{
    listing parts = {{0}};
    for (fsvm_index i = 0; i < run->x.size; i++)
        parts.start[part_of(verdict, run, i) + 1]++;
    for (int part = 1; part <= N_PARTS; part++)
        parts.start[part] += parts.start[part - 1];
    listing next = parts;
    for (fsvm_index i = 0; i < run->x.size; i++) {
        const fsvm_index at = next.start[part_of(verdict, run, i)]++;
        verdict->variables[at] = i;
        verdict->rows[at] = run->problem->rows[i];
        verdict->weights[at] = run->x.beta[i] - verdict->beta[i];
        verdict->sums[at] = 0;
    }
    return parts;
}

/* Of the parts from first to last. */
static fsvm_list rows_of(const fsvm_verdict *verdict, const listing *parts, int first, int last)
{
    return (fsvm_list){verdict->rows + parts->start[first],
                       parts->start[last + 1] - parts->start[first]};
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

static fsvm_status sum_changes(fsvm_verdict *verdict, const fsvm_run *run, fsvm_gram grams[2],
                               const listing *parts)
{
    const fsvm_list rows = rows_of(verdict, parts, CHANGED, UNCHANGED);
    const fsvm_list changed = rows_of(verdict, parts, CHANGED, RETIRED_CHANGED);
    const int rough = may_be_rough(verdict, run, changed.count);
    fsvm_gram *gram = &grams[rough ? FSVM_SINGLE : FSVM_DOUBLE];
    if (rough || fsvm_points_are_precomputed(run->points))
        return fsvm_gram_apply(gram, rows, changed, verdict->weights, NULL, verdict->sums);
    FSVM_TRY(fsvm_gram_apply_leading(gram, rows, changed.count, verdict->weights, verdict->sums));
    const fsvm_list anticipated = rows_of(verdict, parts, RETIRED_UNCHANGED, RETIRED_UNCHANGED);
    return anticipated.count == 0
               ? FSVM_OK
               : fsvm_gram_apply(gram, anticipated, rows_of(verdict, parts, CHANGED, CHANGED),
                                 verdict->weights, NULL, verdict->sums + rows.count);
}

fsvm_status fsvm_verdict_update(fsvm_verdict *verdict, fsvm_run *run, fsvm_gram grams[2],
                                double tolerance)
{
    const fsvm_index size = run->x.size;
    if (verdict->drift > HARMLESS_DRIFT * tolerance)
        forget(verdict, run);
    const listing parts = list_changes(verdict, run);
    FSVM_TRY(sum_changes(verdict, run, grams, &parts));

    double movement = 0;
    for (fsvm_index at = 0; at < size; at++) {
        run->solution->residual[verdict->variables[at]] -= verdict->sums[at];
        movement += fabs(verdict->weights[at]);
    }
    verdict->drift += DBL_EPSILON * (run->magnitude * movement + run->largest_target);
    memcpy(verdict->beta, run->x.beta, (size_t)size * sizeof(double));
    memset(verdict->retired, 0, (size_t)size);
    return FSVM_OK;
}

int fsvm_verdict_can_anticipate(const fsvm_run *run)
{
    return !run->settings->rough_verdicts && !fsvm_points_are_precomputed(run->points);
}

typedef struct {
    fsvm_gram *grams; /* one for each worker */
    fsvm_list rows, columns;
    const double *weights;
    double *sums;
} anticipation;

/* It can fail only by the monitor's request, which the loop reports. */
static void anticipate_strip(void *context, fsvm_index strip, int worker)
{
    const anticipation *job = context;
    const fsvm_index first = strip * STRIP_ROWS;
    const fsvm_list rows = {job->rows.index + first, fsvm_min(STRIP_ROWS, job->rows.count - first)};
    fsvm_gram_apply(&job->grams[worker], rows, job->columns, job->weights, NULL, job->sums + first);
}

static fsvm_status run_strips(anticipation *job, fsvm_run *run, fsvm_chore chore, fsvm_arena *arena)
{
    const fsvm_index strips = job->columns.count > 0 ? fsvm_chunks(job->rows.count, STRIP_ROWS) : 0;
    fsvm_team team = run->team;
    team.threads = (int)fsvm_min(team.threads, strips + 1);
    job->grams = fsvm_arena_take(arena, team.threads, sizeof *job->grams);
    for (int w = 0; job->grams && w < team.threads; w++)
        fsvm_gram_init(&job->grams[w], run->points, &run->points->rows[FSVM_DOUBLE],
                       job->columns.count, (fsvm_team){1, team.monitor}, arena);
    FSVM_TRY(arena->status);
    return fsvm_threads_run_beside(team, chore, strips, anticipate_strip, job);
}

fsvm_status fsvm_verdict_anticipate(fsvm_verdict *verdict, fsvm_run *run,
                                    const fsvm_index *position, fsvm_chore chore)
{
    for (fsvm_index i = 0; i < run->x.size; i++)
        verdict->retired[i] = position[i] < 0;
    const listing parts = list_changes(verdict, run);
    anticipation job = {.rows = rows_of(verdict, &parts, RETIRED_UNCHANGED, RETIRED_UNCHANGED),
                        .columns = rows_of(verdict, &parts, RETIRED_CHANGED, RETIRED_CHANGED),
                        .weights = verdict->weights + parts.start[RETIRED_CHANGED],
                        .sums = verdict->sums + parts.start[RETIRED_UNCHANGED]};
    fsvm_arena arena = {0};
    const fsvm_status status = run_strips(&job, run, chore, &arena);
    fsvm_arena_release(&arena);
    FSVM_TRY(status);

    run->solution->entries[FSVM_DOUBLE] += job.rows.count * job.columns.count;
    for (fsvm_index at = parts.start[RETIRED_UNCHANGED]; at < run->x.size; at++)
        run->solution->residual[verdict->variables[at]] -= verdict->sums[at];
    return FSVM_OK;
}
