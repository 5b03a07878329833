#include "smo/block.h"

/* Updates for each variable after which a direct solve is the cheaper bet. */
enum { CRAWL_UPDATES = 60 };

/* Scores are kept relative to their group's level, in units of the violation at the start: single
 * precision then resolves them at any tolerance and on any scale of data. */
static const double BARRED_SCORE = 1e30;

typedef struct {
    fsvm_block *block;
    fsvm_precision precision;
    int n_groups, count;
    double level[2], unit, per_unit;
    double least_curvature;
    double stretch, response; /* of steps, and of scores to a step */
} search;

typedef struct {
    int i, j;
    double gap;       /* i's rise score less j's fall score */
    double violation; /* of the whole block */
} pair;

static fsvm_index padded(fsvm_index size)
{
    return fsvm_round_up(size, FSVM_MAX_LANES);
}

/* A stride that is a power of two would put a whole column in one set of the cache. */
static fsvm_index stride_for(fsvm_index size)
{
    return padded(size) | FSVM_MAX_LANES;
}

void fsvm_block_init(fsvm_block *block, fsvm_index capacity, fsvm_arena *arena)
{
    block->matrix = fsvm_arena_take(arena, capacity * stride_for(capacity), sizeof(double));
    block->diagonal = fsvm_arena_take(arena, padded(capacity), sizeof(double));
    for (int group = 0; group < 2; group++) {
        block->rise[group] = fsvm_arena_take(arena, padded(capacity), sizeof(double));
        block->fall[group] = fsvm_arena_take(arena, padded(capacity), sizeof(double));
    }
}

void fsvm_block_open(fsvm_block *block, const fsvm_table *table)
{
    block->table = table;
    block->stride = stride_for(block->x.size);
}

void fsvm_block_close(fsvm_block *block)
{
    const fsvm_precision precision = block->table->precision;
    const fsvm_index size = block->x.size;
    double trace = 0;
    block->magnitude = 0;
    for (fsvm_index i = 0; i < size; i++) {
        const double own = fsvm_real_get(precision, block->matrix, i * block->stride + i);
        /* The diagonal bounds the rest only if the kernel is positive semidefinite. */
        const double other = fsvm_real_get(precision, block->matrix, i);
        block->magnitude = fsvm_greater(block->magnitude, fsvm_greater(fabs(own), fabs(other)));
        trace += fabs(own);
        fsvm_real_set(precision, block->diagonal, i, own);
        for (fsvm_index j = size; j < padded(size); j++)
            fsvm_real_set(precision, block->matrix, i * block->stride + j, 0);
    }
    for (fsvm_index i = size; i < padded(size); i++)
        fsvm_real_set(precision, block->diagonal, i, 0);
    block->mean_diagonal = trace / (double)size;
}

static const void *matrix_row(const search *s, int i)
{
    return fsvm_real_at(s->precision, s->block->matrix, i * s->block->stride);
}

static void set_score(const search *s, void *scores, int i, double from_level)
{
    const double limit = BARRED_SCORE * s->unit;
    const double score =
        fabs(from_level) < limit ? from_level * s->per_unit : copysign(BARRED_SCORE, from_level);
    fsvm_real_set(s->precision, scores, i, score);
}

static void set_scores(const search *s, int i, double residual)
{
    const fsvm_block *block = s->block;
    for (int group = 0; group < s->n_groups; group++) {
        const double rise = residual + fsvm_variables_rise_offset(&block->x, i, group);
        const double fall = residual + fsvm_variables_fall_offset(&block->x, i, group);
        set_score(s, block->rise[group], i, rise - s->level[group]);
        set_score(s, block->fall[group], i, fall - s->level[group]);
    }
}

/* Read back from a score, which was set when the variables were x. */
static double residual_of(const search *s, const fsvm_variables *x, int i)
{
    const int direction = x->beta[i] < x->upper[i] ? 1 : -1;
    const int side = fsvm_variables_side(x, i, direction), group = s->n_groups > 1 && side < 0;
    const void *scores = direction > 0 ? s->block->rise[group] : s->block->fall[group];
    return fsvm_real_get(s->precision, scores, i) * s->unit + s->level[group] + side * x->epsilon;
}

static search start_search(fsvm_block *block, const fsvm_extremes *extremes)
{
    search s = {.block = block,
                .precision = block->table->precision,
                .n_groups = extremes->n_groups,
                .count = (int)padded(block->x.size),
                .unit = fsvm_greater(fsvm_extremes_violation(extremes), DBL_MIN)};
    s.per_unit = 1 / s.unit;
    s.stretch = 1 + block->overshoot;
    s.response = s.per_unit / s.stretch;
    s.least_curvature = (s.precision == FSVM_DOUBLE ? 1e-12 : 1e-6) *
                        (block->magnitude > 1e-250 ? block->magnitude : 1);
    for (int group = 0; group < s.n_groups; group++) {
        s.level[group] = fsvm_extremes_level(extremes, group);
        for (int i = (int)block->x.size; i < s.count; i++) {
            fsvm_real_set(s.precision, block->rise[group], i, -BARRED_SCORE);
            fsvm_real_set(s.precision, block->fall[group], i, BARRED_SCORE);
        }
    }
    for (int i = 0; i < block->x.size; i++)
        set_scores(&s, i, block->residual[i]);
    return s;
}

/* Brings the scores up to date with the last step, and finds the next pair. */
static pair next_pair(const search *s, pair last, double step)
{
    const fsvm_block *block = s->block;
    const fsvm_sweep_ops *sweep = block->table->sweep;
    pair best = {0, 0, 0, 0};
    double best_gain = 0;
    for (int group = 0; group < s->n_groups; group++) {
        const int i = sweep->update(block->rise[group], block->fall[group], matrix_row(s, last.i),
                                    matrix_row(s, last.j), step * s->response, s->count);
        if (i >= block->x.size)
            continue;
        const double top = fsvm_real_get(s->precision, block->rise[group], i);
        const fsvm_partner partner =
            sweep->partner(block->fall[group], matrix_row(s, i), block->diagonal, i, top,
                           s->least_curvature, s->count);
        best.violation = fsvm_greater(best.violation, (top - partner.lowest_fall) * s->unit);
        if (partner.gain > best_gain && partner.index < block->x.size) {
            const double bottom = fsvm_real_get(s->precision, block->fall[group], partner.index);
            best = (pair){i, partner.index, (top - bottom) * s->unit, best.violation};
            best_gain = partner.gain;
        }
    }
    return best;
}

/* The minimum along the pair's line, or as far as the constraints allow. Infinite if the line is
 * flat and nothing bounds it. */
static double step_length(const search *s, pair p, double room)
{
    const double own = fsvm_real_get(s->precision, s->block->diagonal, p.i);
    const double other = fsvm_real_get(s->precision, s->block->diagonal, p.j);
    const double curvature = own + other - 2 * fsvm_real_get(s->precision, matrix_row(s, p.i), p.j);
    const double epsilon = s->precision == FSVM_DOUBLE ? DBL_EPSILON : FLT_EPSILON;
    const double rounding = epsilon * (fabs(own) + fabs(other));
    if (curvature > rounding)
        return fsvm_lesser(s->stretch * p.gap / curvature, room);
    return curvature < -rounding || isinf(room) ? room : fsvm_lesser(p.gap / rounding, room);
}

/* Raises i and lowers j. Returns by how much. */
static double take_step(const search *s, pair p)
{
    fsvm_variables *x = &s->block->x;
    const int side_i = fsvm_variables_side(x, p.i, 1), side_j = fsvm_variables_side(x, p.j, -1);
    const double ceiling = fsvm_variables_barrier(x, p.i, side_i, 1);
    const double ground = fsvm_variables_barrier(x, p.j, side_j, -1);
    const double room = fsvm_lesser(ceiling - x->beta[p.i], x->beta[p.j] - ground);
    const double step =
        step_length(s, p, fsvm_lesser(room, fsvm_variables_budget_room(x, side_i - side_j)));
    if (!isfinite(step))
        return step;

    const double residual_i = residual_of(s, x, p.i), residual_j = residual_of(s, x, p.j);
    const int had_slack = x->slack > 0;
    fsvm_variables_move(x, p.i, step, ceiling);
    fsvm_variables_move(x, p.j, -step, ground);
    fsvm_variables_spend(x, side_i - side_j, step);
    set_scores(s, p.i, residual_i);
    set_scores(s, p.j, residual_j);
    for (int k = 0; had_slack != (x->slack > 0) && k < x->size; k++)
        set_scores(s, k, residual_of(s, x, k));
    return step;
}

/* A direct solve costs a few updates for each variable, and more with the square of the free ones.
 */
static int is_crawling(const fsvm_block *block, fsvm_index updates)
{
    const fsvm_index size = block->x.size;
    if (!block->hasty || updates % size != 0)
        return updates >= CRAWL_UPDATES * size;
    const fsvm_index n_free = fsvm_variables_count_free(&block->x);
    return updates >= fsvm_min(2 * size + n_free * n_free / 8, CRAWL_UPDATES * size);
}

fsvm_pair_outcome fsvm_block_update_pairs(fsvm_block *block, double goal, fsvm_index limit)
{
    fsvm_pair_outcome outcome = {0, 0};
    const fsvm_extremes extremes = fsvm_variables_measure(&block->x, block->residual);
    if (!(fsvm_extremes_violation(&extremes) > goal))
        return outcome;

    const search s = start_search(block, &extremes);
    pair p = next_pair(&s, (pair){0, 0, 0, 0}, 0);
    while (p.gap > 0 && (p.violation > goal || outcome.updates == 0) && outcome.updates != limit) {
        const double step = is_crawling(block, outcome.updates) ? INFINITY : take_step(&s, p);
        if (!isfinite(step)) {
            outcome.crawling = 1;
            break;
        }
        outcome.updates++;
        p = next_pair(&s, p, step);
    }
    return outcome;
}
