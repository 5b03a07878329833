#include "smo/blocked.h"

#include "smo/selection.h"
#include "smo/steering.h"
#include "smo/verdict.h"

enum {
    BLOCK_SIZE = 256,
    LARGEST_BLOCK = 1024,
    SHRINK_PERIOD = 4,     /* rounds; a look at the active rows costs a few kernel rows */
    NOISE_PATIENCE = 10,   /* rounds without progress, once the violation may be rounding error */
    STALL_PATIENCE = 5000, /* otherwise, and one more for each variable */
};

/* How far a round takes its block's violation down: further makes fewer rounds, but wastes updates
 * that the next block undoes. */
static const double ROUND_REDUCTION = 0.1;

/* A descent aims this far inside the tolerance, so that its errors seldom fail the verdict. */
static const double DESCENT_GOAL = 0.9, BLOCK_GOAL = 0.4;

/* Rough values stay in use while a descent can take the violation down by this factor with them. */
static const double USEFUL_REDUCTION = 0.25;

/* Shrinking waits until it leaves at most this share: longer if cached rows must be repacked. */
static const double SHRINK_TO = 0.9, SHRINK_CACHED_TO = 0.6;

typedef struct {
    fsvm_run *run;
    fsvm_active active;
    fsvm_selection selection;
    fsvm_steering steering;
    fsvm_verdict verdict;
    fsvm_extremes extremes;

    int block_size;
    fsvm_block block;
    fsvm_index *variables; /* of the block */
    double *lower, *upper, *changes;

    /* Of the descent in hand. */
    double first_violation, best_violation;
    fsvm_index rounds, idle_rounds;
    double squared_movement;
    int needs_double;
} workspace;

static fsvm_status allocate(workspace *w)
{
    fsvm_run *run = w->run;
    fsvm_arena *arena = &run->arena;
    const int capacity = (int)fsvm_min(LARGEST_BLOCK, run->x.size);
    fsvm_active_init(&w->active, &run->x, arena);
    fsvm_selection_init(&w->selection, run->x.size, LARGEST_BLOCK, arena);
    fsvm_steering_init(&w->steering, run, &w->active, capacity);
    fsvm_verdict_init(&w->verdict, run);
    fsvm_block_init(&w->block, capacity, arena);
    w->variables = fsvm_arena_take(arena, capacity, sizeof *w->variables);
    w->changes = fsvm_arena_take(arena, capacity, sizeof(double));
    w->block.residual = fsvm_arena_take(arena, capacity, sizeof(double));
    w->block.x = run->x;
    w->block.x.beta = fsvm_arena_take(arena, capacity, sizeof(double));
    w->block.x.lower = w->lower = fsvm_arena_take(arena, capacity, sizeof(double));
    w->block.x.upper = w->upper = fsvm_arena_take(arena, capacity, sizeof(double));
    return arena->status;
}

static double violation(const workspace *w)
{
    return fsvm_extremes_violation(&w->extremes);
}

static double tolerance(const workspace *w)
{
    return fsvm_run_tolerance(w->run, &w->extremes);
}

static void scan(workspace *w)
{
    w->extremes = fsvm_selection_scan(&w->selection, &w->active, &w->extremes, w->block_size,
                                      w->run->points->simd);
}

static fsvm_status load_block(workspace *w)
{
    const fsvm_variables *x = &w->run->x;
    fsvm_selection_choose(&w->selection, &w->active, x, w->block_size);
    FSVM_TRY(fsvm_steering_fill_block(&w->steering, w->selection.members, w->selection.count,
                                      w->variables, &w->block));
    fsvm_run_observe(w->run, &w->block);
    for (int m = 0; m < w->selection.count; m++) {
        const fsvm_index i = w->variables[m];
        w->block.x.beta[m] = x->beta[i];
        w->lower[m] = x->lower[i];
        w->upper[m] = x->upper[i];
        w->block.residual[m] = w->active.residual[w->active.position[i]];
    }
    w->block.x.slack = x->slack;
    return FSVM_OK;
}

/* Pair updates leave the block's residual behind, and the direct method needs it. */
static void catch_up_block_residual(workspace *w)
{
    fsvm_block *block = &w->block;
    for (fsvm_index m = 0; m < block->x.size; m++)
        block->table->sum->axpy(block->residual, w->run->x.beta[w->variables[m]] - block->x.beta[m],
                                (const double *)block->matrix + m * block->stride, block->x.size);
}

static fsvm_status solve_block(workspace *w)
{
    fsvm_run *run = w->run;
    const double goal = fsvm_greater(BLOCK_GOAL * tolerance(w), ROUND_REDUCTION * violation(w));
    const fsvm_pair_outcome outcome =
        fsvm_block_update_pairs(&w->block, goal, fsvm_run_updates_left(run));
    run->solution->iterations += outcome.updates;
    if (!outcome.crawling)
        return FSVM_OK;
    if (w->steering.rough) {
        w->needs_double = 1;
        return FSVM_OK;
    }
    catch_up_block_residual(w);
    return fsvm_block_solve_directly(&w->block, goal, run->team.monitor);
}

static double square(double value)
{
    return value * value;
}

/* Half of the gain in the dual objective is counted at the old residual, and half at the new. */
static void count_half_gain(workspace *w, int moved)
{
    for (int m = 0; m < moved; m++)
        w->run->objective +=
            w->changes[m] * w->active.residual[w->active.position[w->variables[m]]] / 2;
}

static fsvm_status apply_block(workspace *w)
{
    fsvm_variables *x = &w->run->x;
    const int slack_changed = (x->slack > 0) != (w->block.x.slack > 0);
    x->slack = w->block.x.slack;
    int moved = 0;
    for (int m = 0; m < w->block.x.size; m++) {
        const fsvm_index i = w->variables[m];
        const double before = x->beta[i], after = w->block.x.beta[m];
        if (after == before)
            continue;
        w->squared_movement +=
            square(after - w->verdict.beta[i]) - square(before - w->verdict.beta[i]);
        w->run->objective -= x->epsilon * (fabs(after) - fabs(before));
        x->beta[i] = after;
        fsvm_active_refresh(&w->active, x, w->active.position[i]);
        w->variables[moved] = i;
        w->changes[moved++] = after - before;
    }
    for (fsvm_index at = 0; slack_changed && at < w->active.count; at++)
        fsvm_active_refresh(&w->active, x, at);

    count_half_gain(w, moved);
    FSVM_TRY(fsvm_steering_apply(&w->steering, w->variables, w->changes, moved));
    count_half_gain(w, moved);
    return FSVM_OK;
}

static void shrink(workspace *w)
{
    if (!w->run->settings->shrinking || w->active.count <= w->block_size)
        return;
    const fsvm_index count = fsvm_active_sift(&w->active, &w->extremes);
    const double share = fsvm_steering_caches(&w->steering) ? SHRINK_CACHED_TO : SHRINK_TO;
    if (count < 2 || (double)count > share * (double)w->active.count)
        return;
    fsvm_active_shrink(&w->active, &w->run->x, count);
    fsvm_steering_follow_shrink(&w->steering);
    scan(w);
}

/* How far the steering residuals may have strayed from the exact ones. */
static double steering_error(const workspace *w)
{
    const double epsilon = w->steering.rough ? FLT_EPSILON : DBL_EPSILON;
    return epsilon * w->run->magnitude * sqrt(fabs(w->squared_movement)) +
           fsvm_run_rounding(w->run);
}

static int descent_is_over(workspace *w)
{
    const double now = violation(w);
    w->idle_rounds++;
    if (now < 0.9 * w->best_violation) {
        w->best_violation = now;
        w->idle_rounds = 0;
    }
    if (!(now > DESCENT_GOAL * tolerance(w)) || w->needs_double ||
        fsvm_run_limit(w->run) != FSVM_RUNNING)
        return 1;
    if (now <= steering_error(w) && now <= USEFUL_REDUCTION * w->first_violation)
        return 1;
    const int lost_in_noise = now <= steering_error(w) && w->idle_rounds >= NOISE_PATIENCE;
    const int stalled = w->idle_rounds >= STALL_PATIENCE + w->run->x.size;
    w->needs_double = lost_in_noise || stalled;
    if (stalled && !w->steering.rough)
        w->run->solution->stop = FSVM_STALLED;
    return w->needs_double;
}

static fsvm_status descend(workspace *w)
{
    fsvm_run *run = w->run;
    fsvm_active_fill(&w->active, &run->x, run->problem->rows, run->solution->residual);
    fsvm_steering_restart(&w->steering);
    w->first_violation = w->best_violation = violation(w);
    w->idle_rounds = 0;
    w->squared_movement = 0;
    w->needs_double = 0;
    scan(w);
    for (fsvm_index round = 0;; round++) {
        if (round % SHRINK_PERIOD == 0)
            shrink(w);
        FSVM_TRY(load_block(w));
        FSVM_TRY(solve_block(w));
        FSVM_TRY(apply_block(w));
        scan(w);
        run->solution->rounds++;
        FSVM_TRY(fsvm_run_checkpoint(run, violation(w), w->active.count));
        if (descent_is_over(w))
            return FSVM_OK;
    }
}

/* Call after a verdict, while the active rows still hold what the descent believed. */
static int steering_failed(const workspace *w)
{
    const double *exact = w->run->solution->residual;
    for (fsvm_index at = 0; at < w->active.count; at++)
        if (!(fabs(w->active.residual[at] - exact[w->active.variable[at]]) <=
              USEFUL_REDUCTION * w->first_violation))
            return 1;
    return w->needs_double;
}

fsvm_status fsvm_blocked_solve(fsvm_run *run)
{
    workspace w = {.run = run, .block_size = BLOCK_SIZE};
    fsvm_solution *solution = run->solution;
    FSVM_TRY(allocate(&w));
    for (double last_tolerance = INFINITY;; last_tolerance = tolerance(&w)) {
        FSVM_TRY(
            fsvm_verdict_update(&w.verdict, run, &w.steering.grams[FSVM_DOUBLE], last_tolerance));
        FSVM_TRY(fsvm_run_judge(run, &w.extremes));
        if (solution->stop != FSVM_RUNNING)
            break;
        if (steering_failed(&w))
            w.steering.rough = 0;
        FSVM_TRY(descend(&w));
    }
    for (int precision = FSVM_SINGLE; precision <= FSVM_DOUBLE; precision++)
        solution->entries[precision] = w.steering.grams[precision].entries;
    return FSVM_OK;
}
