#include "smo/active_set.h"

#include <string.h>

#include "smo/policy.h"

/* The monitor is polled after this many steps, or after each one once the basis is large. */
enum { POLL_PERIOD = 16, LARGE_BASIS = 256 };

enum { NONE = -1 };

/* A free variable is put in the first basis only if this fraction of its own curvature is left
 * beside the others. Less would make the Newton step mostly rounding error. */
static const double LEAST_NEW_CURVATURE = 1e-8;

/* A pivot's ridge is in every entry of the reduced Hessian. Beyond this multiple of another
 * variable's own curvature it would round that away, which is worth a new factor to avoid. */
static const double MOST_PIVOT_RIDGE = 1e3;

/* A variable, and the side of 0 on which it moves. */
typedef struct {
    int index, side;
} variable;

typedef struct {
    fsvm_subproblem *sub;
    const fsvm_sum_ops *sum;
    int n_groups, size; /* size does not count the pivots */
    variable pivot[2], *basic;
    double *factor;           /* L, packed by rows, each with one spare entry */
    char *skipped;            /* by pricing: basic, or found to give no progress */
    double *forward, *solved; /* L^-1 h and H^-1 h, where h is the entering column of H */
    variable *moving;
    double *rates;
    fsvm_index steps;
    fsvm_monitor *monitor;
} basis;

static int group_of(const basis *b, int side)
{
    return b->n_groups > 1 && side < 0;
}

static double score(const basis *b, variable m)
{
    return b->sub->residual[m.index] - fsvm_variables_penalty_slope(&b->sub->x, m.index, m.side);
}

static const double *matrix_row(const basis *b, int i)
{
    return (const double *)b->sub->matrix + i * b->sub->stride;
}

static double *factor_row(const basis *b, int k)
{
    return b->factor + (fsvm_index)k * (k + 3) / 2;
}

/* An entry of K + D. */
static double hessian_entry(const basis *b, int i, int j)
{
    return matrix_row(b, i)[j] + (i == j ? fsvm_variables_ridge(&b->sub->x, i) : 0);
}

static double reduced_entry(const basis *b, variable p, variable q)
{
    const int pivot = b->pivot[group_of(b, p.side)].index;
    const int other = b->pivot[group_of(b, q.side)].index;
    return (hessian_entry(b, p.index, q.index) - hessian_entry(b, p.index, other)) -
           (hessian_entry(b, pivot, q.index) - hessian_entry(b, pivot, other));
}

/* The curvature along the entering variable's direction. Leaves its row of L in forward. */
static double curvature_of(const basis *b, variable entering)
{
    for (int k = 0; k < b->size; k++) {
        const double *row = factor_row(b, k);
        b->forward[k] =
            (reduced_entry(b, entering, b->basic[k]) - b->sum->dot(row, b->forward, k)) / row[k];
    }
    return reduced_entry(b, entering, entering) - b->sum->dot(b->forward, b->forward, b->size);
}

static void enter(basis *b, variable entering, double curvature)
{
    double *row = factor_row(b, b->size);
    memcpy(row, b->forward, (size_t)b->size * sizeof *row);
    row[b->size] = sqrt(curvature);
    b->basic[b->size++] = entering;
    b->skipped[entering.index] = 1;
}

/* Deleting a row of L leaves each later row one entry past the diagonal. Givens rotations make it
 * triangular again. */
static void remove_from_factor(basis *b, int leaving)
{
    double *cosine = b->forward, *sine = b->solved;
    b->size--;
    for (int k = leaving; k < b->size; k++) {
        double *row = factor_row(b, k);
        memcpy(row, factor_row(b, k + 1), (size_t)(k + 2) * sizeof *row);
        b->basic[k] = b->basic[k + 1];
        for (int c = leaving; c < k; c++) {
            const double left = row[c], right = row[c + 1];
            row[c] = cosine[c] * left + sine[c] * right;
            row[c + 1] = cosine[c] * right - sine[c] * left;
        }
        const double length = hypot(row[k], row[k + 1]);
        cosine[k] = row[k] / length;
        sine[k] = row[k + 1] / length;
        row[k] = length;
    }
}

/* Puts the basic variable with the least ridge first, where it is next to be the pivot. */
static void put_least_ridge_first(basis *b)
{
    const double *ridge = b->sub->x.ridge;
    for (int k = 1; k < b->size; k++) {
        const variable first = b->basic[0];
        if (ridge[b->basic[k].index] < ridge[first.index]) {
            b->basic[0] = b->basic[k];
            b->basic[k] = first;
        }
    }
}

/* The group's columns of Z all depend on its pivot, so L is computed again. */
static void replace_pivot(basis *b, int group)
{
    const int count = b->size;
    if (b->sub->x.ridge)
        put_least_ridge_first(b);
    b->pivot[group].index = NONE;
    b->size = 0;
    for (int k = 0; k < count; k++) {
        if (k > LARGE_BASIS && fsvm_monitor_poll(b->monitor) != FSVM_OK)
            return;
        const variable m = b->basic[k];
        if (b->pivot[group_of(b, m.side)].index == NONE) {
            b->pivot[group] = m;
            continue;
        }
        const double curvature = curvature_of(b, m);
        if (curvature > 0)
            enter(b, m, curvature);
        else
            b->skipped[m.index] = 0;
    }
}

/* Enters a variable, which takes over from a pivot of far less weight. */
static void admit(basis *b, variable entering, double curvature)
{
    enter(b, entering, curvature);
    const int group = group_of(b, entering.side);
    const double ridge = fsvm_variables_ridge(&b->sub->x, b->pivot[group].index);
    if (ridge > MOST_PIVOT_RIDGE * fabs(hessian_entry(b, entering.index, entering.index))) {
        b->basic[b->size++] = b->pivot[group];
        replace_pivot(b, group);
    }
}

static void leave(basis *b, int index)
{
    b->skipped[index] = 0;
    for (int group = 0; group < b->n_groups; group++)
        if (b->pivot[group].index == index)
            replace_pivot(b, group);
    for (int k = 0; k < b->size; k++)
        if (b->basic[k].index == index)
            remove_from_factor(b, k);
}

/* Takes the variable with the largest up score. The first step is then a pair update, whose length
 * is never zero. */
static void choose_pivot(basis *b, int group)
{
    const fsvm_variables *x = &b->sub->x;
    for (int i = 0; i < x->size; i++) {
        const variable m = {i, fsvm_variables_side(x, i, 1)};
        if (!b->skipped[i] && x->beta[i] < x->upper[i] && group_of(b, m.side) == group &&
            (b->pivot[group].index == NONE || score(b, m) > score(b, b->pivot[group])))
            b->pivot[group] = m;
    }
    if (b->pivot[group].index != NONE)
        b->skipped[b->pivot[group].index] = 1;
}

typedef struct {
    variable variable;
    int direction;
    double excess; /* the rate at which the objective falls along its direction */
} candidate;

/* Pricing: the nonbasic variable whose score is farthest beyond its pivot's. */
static candidate choose_entering(basis *b)
{
    const fsvm_variables *x = &b->sub->x;
    double multiplier[2];
    for (int group = 0; group < b->n_groups; group++) {
        if (b->pivot[group].index == NONE)
            choose_pivot(b, group);
        multiplier[group] = b->pivot[group].index == NONE ? NAN : score(b, b->pivot[group]);
    }
    candidate worst = {{NONE, 0}, 0, 0};
    for (int i = 0; i < x->size; i++) {
        for (int direction = -1; direction <= 1 && !b->skipped[i]; direction += 2) {
            const variable m = {i, fsvm_variables_side(x, i, direction)};
            const double excess = direction * (score(b, m) - multiplier[group_of(b, m.side)]);
            if (excess > worst.excess && x->beta[i] != (direction > 0 ? x->upper[i] : x->lower[i]))
                worst = (candidate){m, direction, excess};
        }
    }
    return worst;
}

/* Finishes a solve by back substitution, given L^-1 h in forward. */
static void solve_backward(const basis *b)
{
    memcpy(b->solved, b->forward, (size_t)b->size * sizeof *b->solved);
    for (int k = b->size - 1; k >= 0; k--) {
        b->solved[k] /= factor_row(b, k)[k];
        b->sum->axpy(b->solved, -b->solved[k], factor_row(b, k), k);
    }
}

/* Adds the basic variables, at factor * solved, to the first `count` that move, and then the pivots
 * at the rates that keep the equalities. Returns how many move. */
static int list_moving(const basis *b, int count, double factor)
{
    for (int k = 0; k < b->size; k++, count++) {
        b->moving[count] = b->basic[k];
        b->rates[count] = factor * b->solved[k];
    }
    double balance[2] = {0, 0};
    for (int k = 0; k < count; k++)
        balance[group_of(b, b->moving[k].side)] += b->rates[k];
    for (int group = 0; group < b->n_groups; group++) {
        if (balance[group] != 0) {
            b->moving[count] = b->pivot[group];
            b->rates[count++] = -balance[group];
        }
    }
    return count;
}

/* Call after curvature_of. */
static int find_direction(const basis *b, candidate entering)
{
    solve_backward(b);
    b->moving[0] = entering.variable;
    b->rates[0] = entering.direction;
    return list_moving(b, 1, -entering.direction);
}

static double breakpoint_of(const basis *b, int k)
{
    return fsvm_variables_breakpoint(&b->sub->x, b->moving[k].index, b->moving[k].side,
                                     b->rates[k] > 0 ? 1 : -1);
}

typedef struct {
    double room;
    int blocking;    /* its index in moving */
    double growth;   /* of |b|_1 */
    double rounding; /* the uncertainty of the curvature */
} limits;

static limits ratio_test(const basis *b, int count)
{
    limits line = {INFINITY, NONE, 0, 0};
    for (int k = 0; k < count; k++) {
        const int i = b->moving[k].index;
        const double rate = fabs(b->rates[k]);
        const double distance = fabs(breakpoint_of(b, k) - b->sub->x.beta[i]);
        if (rate > 0 && distance < line.room * rate) {
            line.room = distance / rate;
            line.blocking = k;
        }
        line.growth += b->moving[k].side * b->rates[k];
        line.rounding += 4 * DBL_EPSILON * rate * rate * fabs(matrix_row(b, i)[i]);
    }
    /* With two groups, each side keeps its sum, and any growth is rounding. */
    line.growth = b->n_groups == 1 ? line.growth : 0;
    return line;
}

static void advance(const basis *b, int count, double step)
{
    fsvm_variables *x = &b->sub->x;
    for (int k = 0; k < count; k++) {
        const int i = b->moving[k].index;
        const double before = x->beta[i];
        if (b->rates[k] != 0)
            fsvm_variables_move(x, i, step * b->rates[k], breakpoint_of(b, k));
        b->sum->axpy(b->sub->residual, before - x->beta[i], matrix_row(b, i), x->size);
    }
}

static fsvm_status take_step(basis *b, candidate entering)
{
    fsvm_variables *x = &b->sub->x;
    const double curvature = curvature_of(b, entering.variable);
    const int count = find_direction(b, entering);
    const limits line = ratio_test(b, count);
    const double room = fsvm_lesser(line.room, fsvm_variables_budget_room(x, line.growth));
    const int curved = curvature > line.rounding;
    if (!curved && isinf(room))
        return FSVM_UNBOUNDED;

    const double minimum = curvature < -line.rounding
                               ? INFINITY
                               : entering.excess / fsvm_greater(curvature, line.rounding);
    const double step = fsvm_lesser(minimum, room);
    advance(b, count, step);
    fsvm_variables_spend(x, line.growth, step);
    if (step == line.room && line.blocking != NONE)
        leave(b, b->moving[line.blocking].index);
    else if (curved)
        admit(b, entering.variable, curvature);
    else
        b->skipped[entering.variable.index] = 1;
    return FSVM_OK;
}

static fsvm_status enter_free_variables(basis *b)
{
    const fsvm_variables *x = &b->sub->x;
    for (int i = 0; i < x->size; i++) {
        if (!fsvm_variables_is_free(x, i))
            continue;
        const variable m = {i, x->beta[i] > 0 ? 1 : -1};
        variable *pivot = &b->pivot[group_of(b, m.side)];
        if (pivot->index == NONE) {
            *pivot = m;
            b->skipped[i] = 1;
            continue;
        }
        const double curvature = curvature_of(b, m);
        if (curvature > LEAST_NEW_CURVATURE * fabs(matrix_row(b, i)[i]) && curvature > 0)
            admit(b, m, curvature);
        if (b->size > LARGE_BASIS)
            FSVM_TRY(fsvm_monitor_poll(b->monitor));
    }
    return FSVM_OK;
}

/* Moves the basic variables towards equal scores. Returns whether one left the basis on the way. */
static int take_newton_step(basis *b)
{
    for (int k = 0; k < b->size; k++) {
        const double *row = factor_row(b, k);
        const variable m = b->basic[k];
        const double excess = score(b, m) - score(b, b->pivot[group_of(b, m.side)]);
        b->forward[k] = (excess - b->sum->dot(row, b->forward, k)) / row[k];
    }
    solve_backward(b);
    const int count = list_moving(b, 0, 1);
    const limits line = ratio_test(b, count);
    const double room = fsvm_variables_budget_room(&b->sub->x, line.growth);
    const double step = fsvm_lesser(fsvm_lesser(line.room, room), 1);
    advance(b, count, step);
    fsvm_variables_spend(&b->sub->x, line.growth, step);
    if (step != line.room)
        return 0;
    leave(b, b->moving[line.blocking].index);
    return 1;
}

static fsvm_status iterate(basis *b, int starts_with_free, double goal, fsvm_index limit)
{
    const fsvm_variables *x = &b->sub->x;
    const int had_slack = x->slack > 0;
    int is_balanced = !starts_with_free;
    if (starts_with_free)
        FSVM_TRY(enter_free_variables(b));
    while (b->steps != limit && b->steps < ACTIVE_SET_STEPS_PER_VARIABLE * x->size &&
           had_slack == (x->slack > 0)) {
        if (is_balanced) {
            const candidate entering = choose_entering(b);
            /* m and M can each be this excess away from the multiplier. */
            if (!(2 * entering.excess > goal))
                break;
            FSVM_TRY(take_step(b, entering));
        } else {
            is_balanced = !take_newton_step(b);
        }
        if (++b->steps % POLL_PERIOD == 0 || b->size > LARGE_BASIS) {
            FSVM_TRY(fsvm_monitor_poll(b->monitor));
            if (fsvm_monitor_stop_reason(b->monitor) != FSVM_RUNNING)
                break;
        }
    }
    return FSVM_OK;
}

static fsvm_status solve(fsvm_subproblem *sub, int starts_with_free, double goal, fsvm_index limit,
                         fsvm_index *steps, fsvm_monitor *monitor)
{
    const fsvm_index size = sub->x.size;
    fsvm_arena arena = {0};
    basis b = {.sub = sub,
               .sum = sub->table->sum,
               .n_groups = sub->x.slack > 0 ? 1 : fsvm_variables_groups(&sub->x),
               .pivot = {{NONE, 0}, {NONE, 0}},
               .monitor = monitor};
    b.basic = fsvm_arena_take(&arena, size, sizeof *b.basic);
    b.factor = fsvm_arena_take(&arena, size * (size + 3) / 2, sizeof *b.factor);
    b.skipped = fsvm_arena_take_zeroed(&arena, size, sizeof *b.skipped);
    b.forward = fsvm_arena_take(&arena, size, sizeof *b.forward);
    b.solved = fsvm_arena_take(&arena, size, sizeof *b.solved);
    b.moving = fsvm_arena_take(&arena, size, sizeof *b.moving);
    b.rates = fsvm_arena_take(&arena, size, sizeof *b.rates);
    const fsvm_status status =
        arena.status == FSVM_OK ? iterate(&b, starts_with_free, goal, limit) : arena.status;
    *steps += b.steps;
    fsvm_arena_release(&arena);
    return status;
}

fsvm_status fsvm_active_set_solve(fsvm_subproblem *sub, double goal, fsvm_index limit,
                                  fsvm_index *steps, fsvm_monitor *monitor)
{
    return solve(sub, 0, goal, limit, steps, monitor);
}

fsvm_status fsvm_active_set_finish(fsvm_subproblem *sub, double goal, fsvm_index limit,
                                   fsvm_index *steps, fsvm_monitor *monitor)
{
    return solve(sub, 1, goal, limit, steps, monitor);
}
