#include "smo/subproblem.h"

#include "smo/policy.h"

/* Scores are stored less their group's midpoint, in units of the initial violation, so that single
 * precision resolves them at any tolerance and on any scale of data. This is FSVM_EXCLUDED in those
 * units. */
static const double EXCLUDED_SCORE = 1e30;

typedef struct {
    fsvm_subproblem *sub;
    fsvm_precision precision;
    int n_groups, count;
    double midpoint[2], unit, per_unit;
    double least_curvature; /* tau in the paper */
    double relaxation;
    double score_per_step; /* for each unit of kernel value */
} smo;

typedef struct {
    int i, j;
    double gap;       /* up_i - low_j */
    double violation; /* of the whole subproblem */
} pair;

static fsvm_index padded(fsvm_index size)
{
    return fsvm_round_up(size, FSVM_MAX_LANES);
}

/* A stride that is a power of two would put a whole column in one set of the processor's cache. */
fsvm_index fsvm_subproblem_stride(fsvm_index size)
{
    return padded(size) | FSVM_MAX_LANES;
}

void fsvm_subproblem_init(fsvm_subproblem *sub, fsvm_index capacity, fsvm_arena *arena)
{
    sub->matrix =
        fsvm_arena_take(arena, capacity * fsvm_subproblem_stride(capacity), sizeof(double));
    fsvm_subproblem_init_scores(sub, capacity, arena);
}

void fsvm_subproblem_init_scores(fsvm_subproblem *sub, fsvm_index capacity, fsvm_arena *arena)
{
    sub->diagonal = fsvm_arena_take(arena, padded(capacity), sizeof(double));
    for (int group = 0; group < 2; group++) {
        sub->up[group] = fsvm_arena_take(arena, padded(capacity), sizeof(double));
        sub->low[group] = fsvm_arena_take(arena, padded(capacity), sizeof(double));
    }
}

void fsvm_subproblem_begin_fill(fsvm_subproblem *sub, const fsvm_table *table)
{
    sub->table = table;
    sub->stride = fsvm_subproblem_stride(sub->x.size);
}

void fsvm_subproblem_pad(fsvm_precision precision, void *matrix, fsvm_index size)
{
    const fsvm_index stride = fsvm_subproblem_stride(size);
    for (fsvm_index i = 0; i < size; i++)
        for (fsvm_index j = size; j < padded(size); j++)
            fsvm_real_set(precision, matrix, i * stride + j, 0);
}

void fsvm_subproblem_end_fill(fsvm_subproblem *sub)
{
    fsvm_subproblem_pad(sub->table->precision, sub->matrix, sub->x.size);
    fsvm_subproblem_read_diagonal(sub);
}

void fsvm_subproblem_read_diagonal(fsvm_subproblem *sub)
{
    const fsvm_precision precision = sub->table->precision;
    const fsvm_index size = sub->x.size;
    sub->magnitude = 0;
    for (fsvm_index i = 0; i < size; i++) {
        const double own = fsvm_real_get(precision, sub->matrix, i * sub->stride + i);
        /* The diagonal bounds the rest only if the kernel is positive semidefinite. */
        const double other = fsvm_real_get(precision, sub->matrix, i);
        sub->magnitude = fsvm_greater(sub->magnitude, fsvm_greater(fabs(own), fabs(other)));
        fsvm_real_set(precision, sub->diagonal, i, own);
    }
    for (fsvm_index i = size; i < padded(size); i++)
        fsvm_real_set(precision, sub->diagonal, i, 0);
}

static const void *matrix_row(const smo *s, int i)
{
    return fsvm_real_at(s->precision, s->sub->matrix, i * s->sub->stride);
}

static void set_score(const smo *s, void *scores, int i, double from_midpoint)
{
    const double score = fsvm_lesser(from_midpoint * s->per_unit, EXCLUDED_SCORE);
    fsvm_real_set(s->precision, scores, i, fsvm_greater(score, -EXCLUDED_SCORE));
}

static void set_scores(const smo *s, int i, double residual)
{
    const fsvm_subproblem *sub = s->sub;
    for (int group = 0; group < s->n_groups; group++) {
        const double up = residual + fsvm_variables_up_offset(&sub->x, i, group);
        const double low = residual + fsvm_variables_low_offset(&sub->x, i, group);
        set_score(s, sub->up[group], i, up - s->midpoint[group]);
        set_score(s, sub->low[group], i, low - s->midpoint[group]);
    }
}

/* Recovers a residual from the stored score of a variable that has not moved since that was set. */
static double residual_of(const smo *s, const fsvm_variables *x, int i)
{
    const int direction = x->beta[i] < x->upper[i] ? 1 : -1;
    const int side = fsvm_variables_side(x, i, direction), group = s->n_groups > 1 && side < 0;
    const void *scores = direction > 0 ? s->sub->up[group] : s->sub->low[group];
    return fsvm_real_get(s->precision, scores, i) * s->unit + s->midpoint[group] +
           fsvm_variables_penalty_slope(x, i, side);
}

static double matrix_entry(const smo *s, int i, int j)
{
    return fsvm_real_get(s->precision, matrix_row(s, i), j);
}

/* The choice of a partner counts a ridge only up to the size of the kernel values. A row of tiny
 * weight gains next to nothing by any step, and its violation would otherwise never be mended. */
static void add_ridge_to_diagonal(const smo *s)
{
    const fsvm_subproblem *sub = s->sub;
    for (int i = 0; i < sub->x.size; i++)
        fsvm_real_set(s->precision, sub->diagonal, i,
                      matrix_entry(s, i, i) + fsvm_lesser(sub->x.ridge[i], sub->magnitude));
}

static smo start_smo(fsvm_subproblem *sub, const fsvm_kkt_range *range, double relaxation)
{
    smo s = {.sub = sub,
             .precision = sub->table->precision,
             .n_groups = range->n_groups,
             .count = (int)padded(sub->x.size),
             .unit = fsvm_greater(fsvm_kkt_range_violation(range), DBL_MIN)};
    s.per_unit = 1 / s.unit;
    s.relaxation = relaxation;
    s.score_per_step = s.per_unit / s.relaxation;
    s.least_curvature = (s.precision == FSVM_DOUBLE ? 1e-12 : 1e-6) *
                        (sub->magnitude > 1e-250 ? sub->magnitude : 1);
    for (int group = 0; group < s.n_groups; group++) {
        s.midpoint[group] = fsvm_kkt_range_midpoint(range, group);
        for (int i = (int)sub->x.size; i < s.count; i++) {
            fsvm_real_set(s.precision, sub->up[group], i, -EXCLUDED_SCORE);
            fsvm_real_set(s.precision, sub->low[group], i, EXCLUDED_SCORE);
        }
    }
    for (int i = 0; i < sub->x.size; i++)
        set_scores(&s, i, sub->residual[i]);
    if (sub->x.ridge)
        add_ridge_to_diagonal(&s);
    return s;
}

/* Brings the scores up to date with the last step, and finds the next pair. */
static pair next_pair(const smo *s, pair last, double step)
{
    const fsvm_subproblem *sub = s->sub;
    const fsvm_selection_ops *selection = sub->table->selection;
    pair best = {0, 0, 0, 0};
    double best_gain = 0;
    for (int group = 0; group < s->n_groups; group++) {
        const int i = selection->update(sub->up[group], sub->low[group], matrix_row(s, last.i),
                                        matrix_row(s, last.j), step * s->score_per_step, s->count);
        if (i >= sub->x.size)
            continue;
        const double top = fsvm_real_get(s->precision, sub->up[group], i);
        const fsvm_partner partner = selection->partner(
            sub->low[group], matrix_row(s, i), sub->diagonal, i, top, s->least_curvature, s->count);
        best.violation = fsvm_greater(best.violation, (top - partner.least_low) * s->unit);
        if (partner.gain > best_gain && partner.index < sub->x.size) {
            const double bottom = fsvm_real_get(s->precision, sub->low[group], partner.index);
            best = (pair){i, partner.index, (top - bottom) * s->unit, best.violation};
            best_gain = partner.gain;
        }
    }
    return best;
}

/* The minimum along the pair's line, or as far as the constraints allow. Infinite if the line is
 * flat and nothing bounds it. */
static double step_length(const smo *s, pair p, double room)
{
    const fsvm_variables *x = &s->sub->x;
    const double own = matrix_entry(s, p.i, p.i), other = matrix_entry(s, p.j, p.j);
    const double ridge = fsvm_variables_ridge(x, p.i) + fsvm_variables_ridge(x, p.j);
    /* Over-relaxation divides only K. */
    const double curvature = own + other - 2 * matrix_entry(s, p.i, p.j) + s->relaxation * ridge;
    const double epsilon = s->precision == FSVM_DOUBLE ? DBL_EPSILON : FLT_EPSILON;
    const double rounding = epsilon * (fabs(own) + fabs(other));
    if (curvature > rounding)
        return fsvm_lesser(s->relaxation * p.gap / curvature, room);
    return curvature < -rounding || isinf(room) ? room : fsvm_lesser(p.gap / rounding, room);
}

/* Increases variable i and decreases j by the same step, and returns that. */
static double take_step(const smo *s, pair p)
{
    fsvm_variables *x = &s->sub->x;
    const int side_i = fsvm_variables_side(x, p.i, 1), side_j = fsvm_variables_side(x, p.j, -1);
    const double end_i = fsvm_variables_breakpoint(x, p.i, side_i, 1);
    const double end_j = fsvm_variables_breakpoint(x, p.j, side_j, -1);
    const double room = fsvm_lesser(end_i - x->beta[p.i], x->beta[p.j] - end_j);
    const double step =
        step_length(s, p, fsvm_lesser(room, fsvm_variables_budget_room(x, side_i - side_j)));
    if (!isfinite(step))
        return step;

    const double residual_i = residual_of(s, x, p.i), residual_j = residual_of(s, x, p.j);
    const int had_slack = x->slack > 0;
    fsvm_variables_move(x, p.i, step, end_i);
    fsvm_variables_move(x, p.j, -step, end_j);
    fsvm_variables_spend(x, side_i - side_j, step);
    set_scores(s, p.i, residual_i);
    set_scores(s, p.j, residual_j);
    for (int k = 0; had_slack != (x->slack > 0) && k < x->size; k++)
        set_scores(s, k, residual_of(s, x, k));
    return step;
}

static int should_give_up(const fsvm_subproblem *sub, fsvm_index updates, int early)
{
    const fsvm_index size = sub->x.size;
    /* Counting the free variables costs a pass, so it is done only now and then. */
    const fsvm_index n_free =
        early && updates % size == 0 ? fsvm_variables_count_free(&sub->x) : -1;
    return fsvm_policy_smo_is_slow(updates, size, n_free);
}

fsvm_subproblem_outcome fsvm_subproblem_solve(fsvm_subproblem *sub,
                                              fsvm_subproblem_settings settings)
{
    fsvm_subproblem_outcome outcome = {0, 0};
    const fsvm_kkt_range range = fsvm_variables_measure(&sub->x, sub->residual);
    if (!(fsvm_kkt_range_violation(&range) > settings.goal))
        return outcome;

    const smo s = start_smo(sub, &range, settings.relaxation);
    pair p = next_pair(&s, (pair){0, 0, 0, 0}, 0);
    double observed = p.violation;
    while (p.gap > 0 && (p.violation > settings.goal || outcome.updates == 0) &&
           outcome.updates != settings.limit) {
        const double step = should_give_up(sub, outcome.updates, settings.gives_up_early)
                                ? INFINITY
                                : take_step(&s, p);
        if (!isfinite(step)) {
            outcome.gave_up = 1;
            break;
        }
        outcome.updates++;
        p = next_pair(&s, p, step);
        if (settings.observe && p.violation > settings.goal && p.violation <= observed / 2)
            settings.observe(settings.context, outcome.updates, observed = p.violation);
    }
    return outcome;
}
