/* A primal active-set method for a block (after Scheinberg, 2006).
 *
 * The basis is a set of variables whose scores are kept equal within each group; all the others are
 * held where they are. A step moves the worst of those, and the basis with it, to the minimum along
 * that line or to the first barrier. In the first case the variable joins the basis; in the second,
 * whichever met the barrier leaves. A line with no curvature always ends at a barrier, so the basis
 * never becomes singular, whatever the rank or the signs of the kernel matrix.
 *
 * One member of each group, its anchor, takes up the equality. The Cholesky factor is that of the
 * matrix in the directions "member up, its anchor down". */
#include <string.h>

#include "smo/block.h"

enum { STEPS_PER_VARIABLE = 20, POLL_PERIOD = 16, DEAR_BASIS = 256, NONE = -1 };

typedef struct {
    int index, side;
} member;

typedef struct {
    fsvm_block *block;
    const fsvm_sum_ops *sum;
    int n_groups, size;
    member anchor[2], *members;
    double *factor;             /* lower triangular, each row with one place to spare */
    char *held_out;             /* of pricing: in the basis, or found to lead nowhere */
    double *forward, *coupling; /* L^-1 h and H^-1 h, for the column h of a newcomer */
    member *moving;
    double *velocity;
    fsvm_index steps;
    fsvm_monitor *monitor;
} basis;

static int group_of(const basis *b, int side)
{
    return b->n_groups > 1 && side < 0;
}

static double score(const basis *b, member m)
{
    return b->block->residual[m.index] - m.side * b->block->x.epsilon;
}

static const double *matrix_row(const basis *b, int i)
{
    return (const double *)b->block->matrix + i * b->block->stride;
}

static double *factor_row(const basis *b, int k)
{
    return b->factor + (fsvm_index)k * (k + 3) / 2;
}

static double reduced_entry(const basis *b, member p, member q)
{
    const double *own = matrix_row(b, p.index);
    const double *anchor = matrix_row(b, b->anchor[group_of(b, p.side)].index);
    const int other = b->anchor[group_of(b, q.side)].index;
    return (own[q.index] - own[other]) - (anchor[q.index] - anchor[other]);
}

/* The curvature along the newcomer's line. Leaves its row of the factor in forward. */
static double curvature_of(const basis *b, member newcomer)
{
    for (int k = 0; k < b->size; k++) {
        const double *row = factor_row(b, k);
        b->forward[k] =
            (reduced_entry(b, newcomer, b->members[k]) - b->sum->dot(row, b->forward, k)) / row[k];
    }
    return reduced_entry(b, newcomer, newcomer) - b->sum->dot(b->forward, b->forward, b->size);
}

static void join(basis *b, member newcomer, double curvature)
{
    double *row = factor_row(b, b->size);
    memcpy(row, b->forward, (size_t)b->size * sizeof *row);
    row[b->size] = sqrt(curvature);
    b->members[b->size++] = newcomer;
    b->held_out[newcomer.index] = 1;
}

/* Without its row, the rows below reach one place past the diagonal: rotations fold that back. */
static void remove_member(basis *b, int gone)
{
    double *cosine = b->forward, *sine = b->coupling;
    b->size--;
    for (int k = gone; k < b->size; k++) {
        double *row = factor_row(b, k);
        memcpy(row, factor_row(b, k + 1), (size_t)(k + 2) * sizeof *row);
        b->members[k] = b->members[k + 1];
        for (int c = gone; c < k; c++) {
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

/* Every direction of the group changes with its anchor, so the factor is built anew. */
static void replace_anchor(basis *b, int group)
{
    const int count = b->size;
    b->anchor[group].index = NONE;
    b->size = 0;
    for (int k = 0; k < count; k++) {
        if (k > DEAR_BASIS && fsvm_monitor_poll(b->monitor) != FSVM_OK)
            return;
        const member m = b->members[k];
        if (b->anchor[group_of(b, m.side)].index == NONE) {
            b->anchor[group] = m;
            continue;
        }
        const double curvature = curvature_of(b, m);
        if (curvature > 0)
            join(b, m, curvature);
        else
            b->held_out[m.index] = 0;
    }
}

static void leave(basis *b, int index)
{
    b->held_out[index] = 0;
    for (int group = 0; group < b->n_groups; group++)
        if (b->anchor[group].index == index)
            replace_anchor(b, group);
    for (int k = 0; k < b->size; k++)
        if (b->members[k].index == index)
            remove_member(b, k);
}

/* The best riser: the first step is then a plain pair update, which is never of length zero. */
static void choose_anchor(basis *b, int group)
{
    const fsvm_variables *x = &b->block->x;
    for (int i = 0; i < x->size; i++) {
        const member m = {i, fsvm_variables_side(x, i, 1)};
        if (!b->held_out[i] && x->beta[i] < x->upper[i] && group_of(b, m.side) == group &&
            (b->anchor[group].index == NONE || score(b, m) > score(b, b->anchor[group])))
            b->anchor[group] = m;
    }
    if (b->anchor[group].index != NONE)
        b->held_out[b->anchor[group].index] = 1;
}

typedef struct {
    member member;
    int direction;
    double excess; /* how fast the objective falls along its line */
} candidate;

static candidate worst_outsider(basis *b)
{
    const fsvm_variables *x = &b->block->x;
    double level[2];
    for (int group = 0; group < b->n_groups; group++) {
        if (b->anchor[group].index == NONE)
            choose_anchor(b, group);
        level[group] = b->anchor[group].index == NONE ? NAN : score(b, b->anchor[group]);
    }
    candidate worst = {{NONE, 0}, 0, 0};
    for (int i = 0; i < x->size; i++) {
        for (int direction = -1; direction <= 1 && !b->held_out[i]; direction += 2) {
            const member m = {i, fsvm_variables_side(x, i, direction)};
            const double excess = direction * (score(b, m) - level[group_of(b, m.side)]);
            if (excess > worst.excess && x->beta[i] != (direction > 0 ? x->upper[i] : x->lower[i]))
                worst = (candidate){m, direction, excess};
        }
    }
    return worst;
}

/* Lists who moves and how fast, the newcomer first. Call after curvature_of. */
static int trace_line(const basis *b, candidate newcomer)
{
    memcpy(b->coupling, b->forward, (size_t)b->size * sizeof *b->coupling);
    for (int k = b->size - 1; k >= 0; k--) {
        b->coupling[k] /= factor_row(b, k)[k];
        b->sum->axpy(b->coupling, -b->coupling[k], factor_row(b, k), k);
    }
    double balance[2] = {0, 0};
    int count = 0;
    for (int k = -1; k < b->size; k++, count++) {
        b->moving[count] = k < 0 ? newcomer.member : b->members[k];
        b->velocity[count] = newcomer.direction * (k < 0 ? 1 : -b->coupling[k]);
        balance[group_of(b, b->moving[count].side)] += b->velocity[count];
    }
    for (int group = 0; group < b->n_groups; group++) {
        if (balance[group] != 0) {
            b->moving[count] = b->anchor[group];
            b->velocity[count++] = -balance[group];
        }
    }
    return count;
}

static double barrier_of(const basis *b, int k)
{
    return fsvm_variables_barrier(&b->block->x, b->moving[k].index, b->moving[k].side,
                                  b->velocity[k] > 0 ? 1 : -1);
}

typedef struct {
    double room;
    int blocker;     /* in the list of those that move */
    double growth;   /* of |b|_1 */
    double rounding; /* the uncertainty of the curvature */
} limits;

static limits survey_line(const basis *b, int count)
{
    limits line = {INFINITY, NONE, 0, 0};
    for (int k = 0; k < count; k++) {
        const int i = b->moving[k].index;
        const double speed = fabs(b->velocity[k]);
        const double distance = fabs(barrier_of(b, k) - b->block->x.beta[i]);
        if (speed > 0 && distance < line.room * speed) {
            line.room = distance / speed;
            line.blocker = k;
        }
        line.growth += b->moving[k].side * b->velocity[k];
        line.rounding += 4 * DBL_EPSILON * speed * speed * fabs(matrix_row(b, i)[i]);
    }
    /* With two groups, each side keeps its sum, and any growth is rounding. */
    line.growth = b->n_groups == 1 ? line.growth : 0;
    return line;
}

static void advance(const basis *b, int count, double step)
{
    fsvm_variables *x = &b->block->x;
    for (int k = 0; k < count; k++) {
        const int i = b->moving[k].index;
        const double before = x->beta[i];
        if (b->velocity[k] != 0)
            fsvm_variables_move(x, i, step * b->velocity[k], barrier_of(b, k));
        b->sum->axpy(b->block->residual, before - x->beta[i], matrix_row(b, i), x->size);
    }
}

static fsvm_status take_step(basis *b, candidate newcomer)
{
    fsvm_variables *x = &b->block->x;
    const double curvature = curvature_of(b, newcomer.member);
    const int count = trace_line(b, newcomer);
    const limits line = survey_line(b, count);
    const double room = fsvm_lesser(line.room, fsvm_variables_budget_room(x, line.growth));
    const int curved = curvature > line.rounding;
    if (!curved && isinf(room))
        return FSVM_UNBOUNDED;

    const double minimum = curvature < -line.rounding
                               ? INFINITY
                               : newcomer.excess / fsvm_greater(curvature, line.rounding);
    const double step = fsvm_lesser(minimum, room);
    advance(b, count, step);
    fsvm_variables_spend(x, line.growth, step);
    if (step == line.room && line.blocker != NONE)
        leave(b, b->moving[line.blocker].index);
    else if (curved)
        join(b, newcomer.member, curvature);
    else
        b->held_out[newcomer.member.index] = 1;
    return FSVM_OK;
}

static fsvm_status descend(basis *b, double goal, fsvm_index limit)
{
    const fsvm_variables *x = &b->block->x;
    const int had_slack = x->slack > 0;
    while (b->steps != limit && b->steps < STEPS_PER_VARIABLE * x->size) {
        const candidate newcomer = worst_outsider(b);
        /* The violation spans an excess on either side of the level. */
        if (!(2 * newcomer.excess > goal) || had_slack != (x->slack > 0))
            break;
        FSVM_TRY(take_step(b, newcomer));
        if (++b->steps % POLL_PERIOD == 0 || b->size > DEAR_BASIS) {
            FSVM_TRY(fsvm_monitor_poll(b->monitor));
            if (fsvm_monitor_stop_reason(b->monitor) != FSVM_RUNNING)
                break;
        }
    }
    return FSVM_OK;
}

fsvm_status fsvm_block_solve_directly(fsvm_block *block, double goal, fsvm_index limit,
                                      fsvm_index *steps, fsvm_monitor *monitor)
{
    const fsvm_index size = block->x.size;
    fsvm_arena arena = {0};
    basis b = {.block = block,
               .sum = block->table->sum,
               .n_groups = block->x.slack > 0 ? 1 : fsvm_variables_groups(&block->x),
               .anchor = {{NONE, 0}, {NONE, 0}},
               .monitor = monitor};
    b.members = fsvm_arena_take(&arena, size, sizeof *b.members);
    b.factor = fsvm_arena_take(&arena, size * (size + 3) / 2, sizeof *b.factor);
    b.held_out = fsvm_arena_take_zeroed(&arena, size, sizeof *b.held_out);
    b.forward = fsvm_arena_take(&arena, size, sizeof *b.forward);
    b.coupling = fsvm_arena_take(&arena, size, sizeof *b.coupling);
    b.moving = fsvm_arena_take(&arena, size, sizeof *b.moving);
    b.velocity = fsvm_arena_take(&arena, size, sizeof *b.velocity);
    const fsvm_status status = arena.status == FSVM_OK ? descend(&b, goal, limit) : arena.status;
    *steps += b.steps;
    fsvm_arena_release(&arena);
    return status;
}
