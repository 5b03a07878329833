#include "smo/round.h"

enum {
    BLOCK_SIZE = 256,
    FEW_ROWS = 4096,   /* whose kernel values cost less than a crawling block does */
    SAMPLE_SIZE = 16,  /* rows that show the size of the kernel's values before any block has */
    SHRINK_PERIOD = 4, /* rounds; a look at the active rows costs a few kernel rows */
};

/* How far a round takes its block's violation down: further makes fewer rounds, but wastes updates
 * that the next block undoes. The second is its aim at the end, as a share of the tolerance. */
static const double ROUND_REDUCTION = 0.1, BLOCK_GOAL = 0.4;

/* The overshoot grows with the effort at this rate, up to a limit: more slows the easy fits. Past
 * the effort of a crawl it would only put off the direct method. */
static const double OVERSHOOT_PER_EFFORT = 0.3, MOST_OVERSHOOT = 0.7, CRAWLING_EFFORT = 5;

/* The weight of the last round in the effort. */
static const double EFFORT_RESPONSE = 0.3;

/* Shrinking waits until it leaves at most this share: longer if cached rows must be repacked. */
static const double SHRINK_TO = 0.9, SHRINK_CACHED_TO = 0.6;

/* A start may need no round at all, and its verdict must still know what rounding can explain. */
static fsvm_status sample_kernel(fsvm_rounds *r)
{
    fsvm_gram *gram = &r->steering.grams[FSVM_DOUBLE];
    fsvm_index rows[SAMPLE_SIZE], count = 0;
    for (fsvm_index i = 0; i < r->run->x.size && count < SAMPLE_SIZE; i++)
        if (r->run->x.beta[i] != 0)
            rows[count++] = r->run->problem->rows[i];
    if (count == 0)
        return FSVM_OK;
    r->block.x.size = count;
    fsvm_block_open(&r->block, gram->columns.table);
    FSVM_TRY(fsvm_gram_square(gram, (fsvm_list){rows, count}, r->block.matrix, r->block.stride));
    fsvm_block_close(&r->block);
    fsvm_run_observe(r->run, &r->block);
    return FSVM_OK;
}

fsvm_status fsvm_rounds_init(fsvm_rounds *r, fsvm_run *run, int capacity)
{
    fsvm_arena *arena = &run->arena;
    *r = (fsvm_rounds){.run = run, .block_size = BLOCK_SIZE, .capacity = capacity};
    fsvm_active_init(&r->active, &run->x, arena);
    fsvm_selection_init(&r->selection, run->x.size, capacity, arena);
    FSVM_TRY(fsvm_steering_init(&r->steering, run, &r->active, capacity));
    fsvm_block_init(&r->block, BLOCK_SIZE, arena);
    r->variables = fsvm_arena_take(arena, capacity, sizeof *r->variables);
    r->changes = fsvm_arena_take(arena, capacity, sizeof(double));
    r->block.residual = fsvm_arena_take(arena, capacity, sizeof(double));
    r->block.x = run->x;
    r->block.x.beta = fsvm_arena_take(arena, capacity, sizeof(double));
    r->block.x.lower = r->lower = fsvm_arena_take(arena, capacity, sizeof(double));
    r->block.x.upper = r->upper = fsvm_arena_take(arena, capacity, sizeof(double));
    FSVM_TRY(arena->status);
    return sample_kernel(r);
}

void fsvm_rounds_finish(fsvm_rounds *r)
{
    fsvm_steering_end_rough(&r->steering);
    for (int precision = FSVM_SINGLE; precision <= FSVM_DOUBLE; precision++)
        r->run->solution->entries[precision] += r->steering.grams[precision].entries;
}

static void scan(fsvm_rounds *r)
{
    r->extremes = fsvm_selection_scan(&r->selection, &r->active, &r->extremes, r->block_size,
                                      r->run->points->simd);
}

static double square(double value)
{
    return value * value;
}

void fsvm_rounds_begin(fsvm_rounds *r, const fsvm_verdict *verdict, const double *residual,
                       const fsvm_extremes *extremes)
{
    const fsvm_run *run = r->run;
    fsvm_active_fill(&r->active, &run->x, run->problem->rows, residual, verdict->retired);
    fsvm_steering_restart(&r->steering);
    r->extremes = *extremes;
    r->n_free = fsvm_variables_count_free(&run->x);
    r->origin = verdict->beta;
    r->count = 0;
    r->squared_movement = 0;
    for (fsvm_index i = 0; i < run->x.size; i++)
        r->squared_movement += square(run->x.beta[i] - r->origin[i]);
    r->needs_double = 0;
    scan(r);
}

void fsvm_rounds_resize(fsvm_rounds *r, int wide_size)
{
    r->wide = wide_size > 0;
    r->block_size = r->wide ? wide_size : BLOCK_SIZE;
    if (r->wide && !r->has_been_wide)
        fsvm_block_init(&r->block, r->capacity, &r->run->arena);
    r->has_been_wide |= r->wide;
    scan(r);
}

static void shrink(fsvm_rounds *r)
{
    if (!r->run->settings->shrinking || r->wide || r->active.count <= r->block_size)
        return;
    const fsvm_index count = fsvm_active_sift(&r->active, &r->extremes);
    const double share = fsvm_steering_caches(&r->steering) && r->steering.cache.used > 0
                             ? SHRINK_CACHED_TO
                             : SHRINK_TO;
    if (count < 2 || (double)count > share * (double)r->active.count)
        return;
    fsvm_active_shrink(&r->active, &r->run->x, count);
    fsvm_steering_follow_shrink(&r->steering);
    scan(r);
}

static fsvm_status load_block(fsvm_rounds *r)
{
    const fsvm_variables *x = &r->run->x;
    FSVM_TRY(fsvm_steering_fill_block(&r->steering, r->selection.members, r->selection.count,
                                      r->variables, &r->block));
    fsvm_run_observe(r->run, &r->block);
    for (int m = 0; m < r->selection.count; m++) {
        const fsvm_index i = r->variables[m];
        r->block.x.beta[m] = x->beta[i];
        r->lower[m] = x->lower[i];
        r->upper[m] = x->upper[i];
        r->block.residual[m] = r->active.residual[r->active.position[i]];
    }
    r->block.x.slack = x->slack;
    return FSVM_OK;
}

/* Pair updates leave the block's residual behind, and the direct method needs it. */
static void catch_up_block_residual(fsvm_rounds *r)
{
    fsvm_block *block = &r->block;
    for (fsvm_index m = 0; m < block->x.size; m++)
        block->table->sum->axpy(block->residual, r->run->x.beta[r->variables[m]] - block->x.beta[m],
                                (const double *)block->matrix + m * block->stride, block->x.size);
}

static fsvm_status solve_directly(fsvm_rounds *r, double goal)
{
    fsvm_run *run = r->run;
    return fsvm_block_solve_directly(&r->block, goal, fsvm_run_updates_left(run),
                                     &run->solution->iterations, run->team.monitor);
}

/* Where the free variables do not fit in one block and are strongly coupled, each block stops short
 * of where the others will want it. Blocks that take many pair updates are the sign of that, and
 * going past their optimum the remedy: it is successive over-relaxation. */
static double overshoot(const fsvm_rounds *r)
{
    if (r->n_free <= BLOCK_SIZE || r->effort >= CRAWLING_EFFORT)
        return 0;
    return fsvm_lesser(OVERSHOOT_PER_EFFORT * r->effort, MOST_OVERSHOOT);
}

static fsvm_status solve_block(fsvm_rounds *r)
{
    fsvm_run *run = r->run;
    const double final_goal = BLOCK_GOAL * fsvm_rounds_tolerance(r);
    if (r->wide)
        return solve_directly(r, fsvm_greater(final_goal, fsvm_run_rounding(run)));
    const double goal = fsvm_greater(final_goal, ROUND_REDUCTION * fsvm_rounds_violation(r));
    /* A direct solve ends single precision, which a warm start on few rows can do without. */
    r->block.hasty = run->solution->known_beta && r->active.count <= FEW_ROWS;
    r->block.overshoot = overshoot(r);
    const fsvm_pair_outcome outcome =
        fsvm_block_update_pairs(&r->block, goal, fsvm_run_updates_left(run));
    run->solution->iterations += outcome.updates;
    r->effort += EFFORT_RESPONSE * ((double)outcome.updates / BLOCK_SIZE - r->effort);
    if (!outcome.crawling)
        return FSVM_OK;
    if (r->steering.rough) {
        r->needs_double = 1;
        return FSVM_OK;
    }
    catch_up_block_residual(r);
    return solve_directly(r, goal);
}

/* Half of the gain in the dual objective is counted at the old residual, and half at the new. */
static void count_half_gain(fsvm_rounds *r, int moved)
{
    for (int m = 0; m < moved; m++)
        r->run->objective +=
            r->changes[m] * r->active.residual[r->active.position[r->variables[m]]] / 2;
}

static void move_variable(fsvm_rounds *r, fsvm_index i, double after)
{
    fsvm_run *run = r->run;
    const double before = run->x.beta[i];
    r->squared_movement += square(after - r->origin[i]) - square(before - r->origin[i]);
    run->objective -= run->x.epsilon * (fabs(after) - fabs(before));
    run->norm += fabs(after) - fabs(before);
    r->n_free -= fsvm_variables_is_free(&run->x, i);
    run->x.beta[i] = after;
    r->n_free += fsvm_variables_is_free(&run->x, i);
    fsvm_active_refresh(&r->active, &run->x, r->active.position[i]);
}

static fsvm_status apply_block(fsvm_rounds *r)
{
    fsvm_variables *x = &r->run->x;
    const int slack_changed = (x->slack > 0) != (r->block.x.slack > 0);
    x->slack = r->block.x.slack;
    int moved = 0;
    for (int m = 0; m < r->block.x.size; m++) {
        const fsvm_index i = r->variables[m];
        if (r->block.x.beta[m] == x->beta[i])
            continue;
        r->variables[moved] = i;
        r->changes[moved++] = r->block.x.beta[m] - x->beta[i];
        move_variable(r, i, r->block.x.beta[m]);
    }
    for (fsvm_index at = 0; slack_changed && at < r->active.count; at++)
        fsvm_active_refresh(&r->active, x, at);

    count_half_gain(r, moved);
    FSVM_TRY(fsvm_steering_apply(&r->steering, r->variables, r->changes, moved));
    count_half_gain(r, moved);
    return FSVM_OK;
}

fsvm_status fsvm_rounds_next(fsvm_rounds *r)
{
    fsvm_run *run = r->run;
    if (r->count++ % SHRINK_PERIOD == 0)
        shrink(r);
    (r->wide ? fsvm_selection_choose_wide : fsvm_selection_choose)(&r->selection, &r->active,
                                                                   &run->x, r->block_size);
    fsvm_run_lap(run, FSVM_SELECTING);
    FSVM_TRY(load_block(r));
    fsvm_run_lap(run, FSVM_FILLING_BLOCKS);
    FSVM_TRY(solve_block(r));
    fsvm_run_lap(run, FSVM_SOLVING_BLOCKS);
    FSVM_TRY(apply_block(r));
    fsvm_run_lap(run, FSVM_UPDATING_ROWS);
    scan(r);
    run->solution->rounds++;
    return fsvm_run_checkpoint(run, fsvm_rounds_violation(r), r->active.count);
}
