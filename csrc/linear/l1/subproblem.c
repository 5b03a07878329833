#include "linear/l1/subproblem.h"

#include <string.h>

#include "data/cholesky.h"
#include "linear/l1/policy.h"

fsvm_l1_subproblem fsvm_l1_subproblem_of(fsvm_l1_state *state, uint64_t seed, const fsvm_simd *simd,
                                         fsvm_team team, fsvm_arena *arena)
{
    fsvm_l1_subproblem sub = {.state = state, .simd = simd, .team = team, .random = {seed}};
    sub.working = fsvm_arena_take(arena, state->n_features, sizeof *sub.working);
    sub.trial = fsvm_arena_take(arena, state->n_features, sizeof(double));
    sub.diagonal = fsvm_arena_take(arena, state->n_features, sizeof(double));
    return sub;
}

static int has_time(const fsvm_l1_subproblem *sub)
{
    return fsvm_monitor_stop_reason(sub->team.monitor) == FSVM_RUNNING;
}

static void add_weighted(fsvm_row x, double factor, const double *weights, double *out)
{
    const double *values = x.values;
    for (fsvm_index e = 0; e < x.length; e++) {
        const fsvm_index i = x.features ? x.features[e] : e;
        out[i] += factor * weights[i] * values[e];
    }
}

static void move_trial(fsvm_l1_subproblem *sub, fsvm_index j, double value)
{
    if (value != sub->trial[j])
        add_weighted(fsvm_l1_column(sub->state, j), sub->trial[j] - value, sub->state->curvature,
                     sub->state->beta);
    sub->trial[j] = value;
}

/* Returns the largest violation. Each is divided by its column's norm, so that the scale of a
 * feature does not matter. */
static double select_working_set(fsvm_l1_subproblem *sub)
{
    const double *w = sub->state->w;
    double violation = 0;
    sub->n_working = 0;
    for (fsvm_index j = 0; j < sub->state->n_features; j++) {
        sub->trial[j] = w[j];
        if (w[j] == 0 && fabs(sub->state->correlation[j]) <= fsvm_l1_subproblem_penalty(sub, j))
            continue;
        sub->working[sub->n_working++] = j;
        sub->diagonal[j] = fsvm_l1_column_square(sub->state, j, sub->state->curvature) + DBL_MIN;
        violation = fsvm_greater(violation, fsvm_l1_violation(fsvm_l1_subproblem_penalty(sub, j),
                                                              w[j], sub->state->correlation[j]) /
                                                sub->state->column_norms[j]);
    }
    return violation;
}

/* One pass of coordinate descent, in random order. Returns the largest violation that it met. */
static double sweep(fsvm_l1_subproblem *sub)
{
    double violation = 0;
    fsvm_random_shuffle(&sub->random, sub->working, sub->n_working);
    for (fsvm_index at = 0; at < sub->n_working; at++) {
        const fsvm_index j = sub->working[at];
        const double correlation = fsvm_l1_column_dot(sub->state, j, sub->state->beta);
        violation = fsvm_greater(violation, fsvm_l1_violation(fsvm_l1_subproblem_penalty(sub, j),
                                                              sub->trial[j], correlation) /
                                                sub->state->column_norms[j]);
        move_trial(sub, j,
                   fsvm_soft_threshold(sub->diagonal[j] * sub->trial[j] + correlation,
                                       fsvm_l1_subproblem_penalty(sub, j)) /
                       sub->diagonal[j]);
    }
    return violation;
}

/* Moves the non-zeros to the front of the working set, and counts them. */
static fsvm_index gather_non_zeros(fsvm_l1_subproblem *sub)
{
    fsvm_index count = 0;
    for (fsvm_index at = 0; at < sub->n_working; at++) {
        const fsvm_index j = sub->working[at];
        if (sub->trial[j] != 0) {
            sub->working[at] = sub->working[count];
            sub->working[count++] = j;
        }
    }
    return count;
}

static fsvm_status fill_hessian(fsvm_l1_subproblem *sub, fsvm_index count, double *hessian)
{
    for (fsvm_index a = 0; a < count; a++) {
        memset(sub->state->scratch, 0, (size_t)sub->state->problem->size * sizeof(double));
        add_weighted(fsvm_l1_column(sub->state, sub->working[a]), 1, sub->state->curvature,
                     sub->state->scratch);
        for (fsvm_index b = 0; b <= a; b++)
            hessian[a * count + b] =
                fsvm_l1_column_dot(sub->state, sub->working[b], sub->state->scratch);
        FSVM_TRY(fsvm_monitor_poll(sub->team.monitor));
    }
    return FSVM_OK;
}

/* Replaces one row and column of the factored matrix by those of the identity. Givens rotations
 * fold the factor's old column into the later ones. */
static void remove_from_factor(const fsvm_cholesky *cholesky, fsvm_index removed, double *cosines,
                               double *sines)
{
    const fsvm_index size = cholesky->size;
    memset(cholesky->matrix + removed * size, 0, (size_t)removed * sizeof(double));
    cholesky->matrix[removed * size + removed] = 1;
    for (fsvm_index a = removed + 1; a < size; a++) {
        double *row = cholesky->matrix + a * size, carried = row[removed];
        row[removed] = 0;
        for (fsvm_index b = removed + 1; b < a; b++) {
            const double entry = row[b];
            row[b] = cosines[b] * entry + sines[b] * carried;
            carried = cosines[b] * carried - sines[b] * entry;
        }
        const double diagonal = hypot(row[a], carried);
        cosines[a] = row[a] / diagonal;
        sines[a] = carried / diagonal;
        row[a] = diagonal;
    }
}

/* Takes the step, or the part of it before a weight would change sign, and updates the right-hand
 * side to match. Returns the position of that weight, or -1. */
static fsvm_index step_to_first_zero(const fsvm_l1_subproblem *sub, fsvm_index count,
                                     const double *step, double *values, double *rhs)
{
    double length = 1;
    fsvm_index blocking = -1;
    for (fsvm_index a = 0; a < count; a++) {
        if (fsvm_l1_subproblem_penalty(sub, sub->working[a]) > 0 &&
            copysign(1, sub->trial[sub->working[a]]) * (values[a] + length * step[a]) < 0) {
            length = fsvm_greater(0, -values[a] / step[a]);
            blocking = a;
        }
    }
    for (fsvm_index a = 0; a < count; a++) {
        values[a] = a == blocking ? 0 : values[a] + length * step[a];
        rhs[a] *= a == blocking ? 0 : 1 - length;
    }
    return blocking;
}

/* Minimises over the non-zero weights with their signs fixed. One that gets to 0 stays there. */
static fsvm_status solve_active_set(fsvm_l1_subproblem *sub, fsvm_index count, fsvm_arena *arena)
{
    fsvm_cholesky cholesky;
    fsvm_cholesky_init(&cholesky, count, sub->simd, arena);
    double *values = fsvm_arena_take(arena, count, sizeof *values);
    double *rhs = fsvm_arena_take(arena, count, sizeof *rhs);
    double *step = fsvm_arena_take(arena, 2 * count, sizeof *step);
    FSVM_TRY(arena->status);
    FSVM_TRY(fill_hessian(sub, count, cholesky.matrix));
    FSVM_TRY(fsvm_cholesky_factor(&cholesky, sub->team));
    for (fsvm_index a = 0; a < count; a++) {
        const fsvm_index j = sub->working[a];
        values[a] = sub->trial[j];
        rhs[a] = fsvm_l1_column_dot(sub->state, j, sub->state->beta) -
                 copysign(fsvm_l1_subproblem_penalty(sub, j), values[a]);
    }
    for (fsvm_index drops = 0; drops < count && has_time(sub); drops++) {
        FSVM_TRY(fsvm_monitor_poll(sub->team.monitor));
        fsvm_cholesky_solve(&cholesky, memcpy(step, rhs, (size_t)count * sizeof *step));
        const fsvm_index blocking = step_to_first_zero(sub, count, step, values, rhs);
        if (blocking < 0)
            break;
        remove_from_factor(&cholesky, blocking, step, step + count);
    }
    for (fsvm_index a = 0; a < count; a++)
        move_trial(sub, sub->working[a], values[a]);
    return FSVM_OK;
}

fsvm_status fsvm_l1_subproblem_solve(fsvm_l1_subproblem *sub)
{
    const double goal = SUBPROBLEM_TOLERANCE * select_working_set(sub);
    double spent = 0; /* in columns read */
    for (int sweeps = 0; sweeps < MAX_SWEEPS; sweeps++) {
        const double violation = sweep(sub);
        if (!(violation > goal && has_time(sub)))
            break;
        FSVM_TRY(fsvm_monitor_poll(sub->team.monitor));
        const fsvm_index count = gather_non_zeros(sub);
        spent += 4 * (double)sub->n_working;
        const int due = 2 * spent >= (double)(count * count) || sweeps == MAX_SWEEPS - 2;
        if (due && count > 0 && count <= MAX_FACTOR_SIZE) {
            fsvm_arena arena = {0};
            const fsvm_status status = solve_active_set(sub, count, &arena);
            fsvm_arena_release(&arena);
            FSVM_TRY(status);
            spent = 0;
        }
    }
    return FSVM_OK;
}
