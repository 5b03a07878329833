#include "smo/blocked.h"

#include "smo/crawl.h"
#include "smo/selection.h"
#include "smo/steering.h"
#include "smo/verdict.h"

enum {
    BLOCK_SIZE = 256,
    FEW_ROWS = 4096,       /* whose kernel values cost less than a crawling block does */
    SAMPLE_SIZE = 16,      /* rows that show the size of the kernel's values before any block has */
    SHRINK_PERIOD = 4,     /* rounds; a look at the active rows costs a few kernel rows */
    NOISE_PATIENCE = 10,   /* rounds without progress, once the violation is rounding error */
    DOUBT_PATIENCE = 100,  /* once it may be */
    STALL_PATIENCE = 5000, /* otherwise, and one more for each variable */
    WIDE_PATIENCE = 50,    /* the same for wide blocks */
};

/* How far a round takes its block's violation down: further makes fewer rounds, but wastes updates
 * that the next block undoes. */
static const double ROUND_REDUCTION = 0.1;

/* A wide block can raise the violation, and is progress if it gains this share of the objective. */
static const double WIDE_GAIN = 1e-3;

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

    fsvm_crawl crawl;
    int block_size, wide, has_been_wide;
    fsvm_block block;
    fsvm_index *variables; /* of the block */
    double *lower, *upper, *changes;

    /* Of the descent in hand. */
    double first_violation, best_violation, best_objective;
    fsvm_index idle_rounds;
    double squared_movement;
    int needs_double, needs_wide;
} workspace;

static fsvm_status allocate(workspace *w)
{
    fsvm_run *run = w->run;
    fsvm_arena *arena = &run->arena;
    const int capacity = w->crawl.widest;
    fsvm_active_init(&w->active, &run->x, arena);
    fsvm_selection_init(&w->selection, run->x.size, capacity, arena);
    FSVM_TRY(fsvm_steering_init(&w->steering, run, &w->active, capacity));
    fsvm_verdict_init(&w->verdict, run);
    fsvm_block_init(&w->block, BLOCK_SIZE, arena);
    w->variables = fsvm_arena_take(arena, capacity, sizeof *w->variables);
    w->changes = fsvm_arena_take(arena, capacity, sizeof(double));
    w->block.residual = fsvm_arena_take(arena, capacity, sizeof(double));
    w->block.x = run->x;
    w->block.x.beta = fsvm_arena_take(arena, capacity, sizeof(double));
    w->block.x.lower = w->lower = fsvm_arena_take(arena, capacity, sizeof(double));
    w->block.x.upper = w->upper = fsvm_arena_take(arena, capacity, sizeof(double));
    return arena->status;
}

/* A start may need no round at all, and its verdict must still know what rounding can explain. */
static fsvm_status sample_kernel(workspace *w)
{
    fsvm_gram *gram = &w->steering.grams[FSVM_DOUBLE];
    fsvm_index rows[SAMPLE_SIZE], count = 0;
    for (fsvm_index i = 0; i < w->run->x.size && count < SAMPLE_SIZE; i++)
        if (w->run->x.beta[i] != 0)
            rows[count++] = w->run->problem->rows[i];
    if (count == 0)
        return FSVM_OK;
    w->block.x.size = count;
    fsvm_block_open(&w->block, gram->columns.table);
    FSVM_TRY(fsvm_gram_square(gram, (fsvm_list){rows, count}, w->block.matrix, w->block.stride));
    fsvm_block_close(&w->block);
    fsvm_run_observe(w->run, &w->block);
    return FSVM_OK;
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
    (w->wide ? fsvm_selection_choose_wide : fsvm_selection_choose)(&w->selection, &w->active, x,
                                                                   w->block_size);
    fsvm_run_lap(w->run, FSVM_SELECTING);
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

static fsvm_status solve_directly(workspace *w, double goal)
{
    fsvm_run *run = w->run;
    return fsvm_block_solve_directly(&w->block, goal, fsvm_run_updates_left(run),
                                     &run->solution->iterations, run->team.monitor);
}

static fsvm_status solve_block(workspace *w)
{
    fsvm_run *run = w->run;
    if (w->wide)
        return solve_directly(w, fsvm_greater(BLOCK_GOAL * tolerance(w), fsvm_run_rounding(run)));
    const double goal = fsvm_greater(BLOCK_GOAL * tolerance(w), ROUND_REDUCTION * violation(w));
    /* A direct solve ends single precision, which a warm start on few rows can do without. */
    w->block.hasty = run->solution->known_beta && w->active.count <= FEW_ROWS;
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
    return solve_directly(w, goal);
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
        w->run->norm += fabs(after) - fabs(before);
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
    if (!w->run->settings->shrinking || w->wide || w->active.count <= w->block_size)
        return;
    const fsvm_index count = fsvm_active_sift(&w->active, &w->extremes);
    const double share = fsvm_steering_caches(&w->steering) && w->steering.cache.used > 0
                             ? SHRINK_CACHED_TO
                             : SHRINK_TO;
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

static void count_idle_rounds(workspace *w)
{
    const double gain = w->run->objective - w->best_objective;
    w->idle_rounds++;
    if (violation(w) < 0.9 * w->best_violation ||
        (w->wide && gain > WIDE_GAIN * fabs(w->best_objective))) {
        w->best_violation = fsvm_lesser(violation(w), w->best_violation);
        w->best_objective = w->run->objective;
        w->idle_rounds = 0;
    }
}

/* Returns whether the next block is still wide. */
static int resize_block(workspace *w, int wide_size)
{
    w->wide = wide_size > 0;
    w->block_size = w->wide ? wide_size : BLOCK_SIZE;
    return w->wide;
}

static int wide_descent_is_stuck(workspace *w)
{
    /* Direct steps are long, so near the end their own errors would be all that is left. */
    const int done = violation(w) <= fsvm_greater(steering_error(w), fsvm_run_noise(w->run)) &&
                     w->idle_rounds > 0;
    if (!resize_block(w, done ? 0 : fsvm_crawl_next_size(&w->crawl, &w->run->x)))
        return 1;
    if (w->idle_rounds >= WIDE_PATIENCE)
        w->run->solution->stop = FSVM_STALLED;
    scan(w);
    return w->idle_rounds >= WIDE_PATIENCE;
}

/* If the steering is at fault, or the size of the blocks, it also asks for better. */
static int descent_is_stuck(workspace *w)
{
    fsvm_run *run = w->run;
    const double now = violation(w);
    if (now <= steering_error(w))
        return w->needs_double = w->idle_rounds >= NOISE_PATIENCE;
    if (now <= fsvm_run_noise(run) && w->idle_rounds >= DOUBT_PATIENCE)
        return w->needs_double = 1;
    const int stalled = w->idle_rounds >= STALL_PATIENCE + run->x.size;
    w->needs_wide = fsvm_crawl_is_hopeless(&w->crawl, run, now, stalled);
    if (stalled && !w->needs_wide && !w->steering.rough)
        run->solution->stop = FSVM_STALLED;
    return w->needs_double = stalled || w->needs_wide;
}

static int descent_is_over(workspace *w)
{
    const double now = violation(w);
    count_idle_rounds(w);
    if (!(now > DESCENT_GOAL * tolerance(w)) || w->needs_double ||
        fsvm_run_limit(w->run) != FSVM_RUNNING)
        return 1;
    if (!w->wide && now <= steering_error(w) && now <= USEFUL_REDUCTION * w->first_violation)
        return 1;
    return w->wide ? wide_descent_is_stuck(w) : descent_is_stuck(w);
}

static fsvm_status descend(workspace *w)
{
    fsvm_run *run = w->run;
    fsvm_active_fill(&w->active, &run->x, run->problem->rows, run->solution->residual);
    fsvm_steering_restart(&w->steering);
    w->first_violation = w->best_violation = violation(w);
    w->idle_rounds = 0;
    w->squared_movement = 0;
    w->best_objective = run->objective;
    w->needs_double = w->needs_wide = 0;
    scan(w);
    for (fsvm_index round = 0;; round++) {
        if (round % SHRINK_PERIOD == 0)
            shrink(w);
        FSVM_TRY(load_block(w));
        fsvm_run_lap(run, FSVM_FILLING_BLOCKS);
        FSVM_TRY(solve_block(w));
        fsvm_run_lap(run, FSVM_SOLVING_BLOCKS);
        FSVM_TRY(apply_block(w));
        fsvm_run_lap(run, FSVM_UPDATING_ROWS);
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

static fsvm_status adapt(workspace *w)
{
    if (steering_failed(w))
        fsvm_steering_end_rough(&w->steering);
    if (!w->needs_wide)
        return FSVM_OK;
    if (!w->has_been_wide)
        fsvm_block_init(&w->block, w->crawl.widest, &w->run->arena);
    w->has_been_wide = resize_block(w, fsvm_crawl_next_size(&w->crawl, &w->run->x));
    return w->run->arena.status;
}

static fsvm_status solve(workspace *w, int sketch)
{
    fsvm_run *run = w->run;
    FSVM_TRY(allocate(w));
    FSVM_TRY(sample_kernel(w));
    for (double last_tolerance = INFINITY;; last_tolerance = tolerance(w)) {
        FSVM_TRY(fsvm_verdict_update(&w->verdict, run, w->steering.grams, last_tolerance));
        FSVM_TRY(fsvm_run_judge(run, &w->extremes));
        fsvm_run_lap(run, FSVM_JUDGING);
        if (run->solution->stop != FSVM_RUNNING)
            return FSVM_OK;
        FSVM_TRY(adapt(w));
        FSVM_TRY(descend(w));
        if (sketch)
            return FSVM_OK;
    }
}

static fsvm_status run_blocks(fsvm_run *run, int sketch)
{
    workspace w = {.run = run, .crawl = fsvm_crawl_start(run), .block_size = BLOCK_SIZE};
    const fsvm_status status = solve(&w, sketch);
    fsvm_steering_end_rough(&w.steering);
    for (int precision = FSVM_SINGLE; precision <= FSVM_DOUBLE; precision++)
        run->solution->entries[precision] += w.steering.grams[precision].entries;
    return status;
}

fsvm_status fsvm_blocked_solve(fsvm_run *run)
{
    return run_blocks(run, 0);
}

fsvm_status fsvm_blocked_sketch(fsvm_run *run)
{
    return run_blocks(run, 1);
}
