#include "smo/textbook/textbook.h"

#include <string.h>

/* If K is not stored, its diagonal and its magnitude are read from diagonal blocks of this size. */
enum { SQUARE = 16 };

static void observe_square(fsvm_textbook *shared, const double *square, fsvm_index first,
                           fsvm_index side)
{
    for (fsvm_index i = 0; i < side; i++)
        shared->diagonal[first + i] = square[i * side + i];
    for (fsvm_index e = 0; e < side * side; e++)
        shared->state->magnitude = fsvm_greater(shared->state->magnitude, fabs(square[e]));
}

static fsvm_status load_kernel(fsvm_textbook *shared)
{
    const fsvm_dual *problem = shared->state->problem;
    const fsvm_index step = shared->matrix ? problem->size : SQUARE;
    double small[SQUARE * SQUARE], *square = shared->matrix ? shared->matrix : small;
    for (fsvm_index first = 0; first < problem->size; first += step) {
        const fsvm_list rows = {problem->rows + first, fsvm_min(step, problem->size - first)};
        FSVM_TRY(fsvm_gram_square(&shared->gram, rows, square, rows.count));
        observe_square(shared, square, first, rows.count);
    }
    return FSVM_OK;
}

/* The stopping rule is only ever applied to a residual that is computed afresh. */
static fsvm_status check_termination(fsvm_textbook *shared)
{
    fsvm_solution *solution = shared->state->solution;
    fsvm_kkt_range range;
    FSVM_TRY(fsvm_textbook_residual(shared, solution->beta, solution->residual));
    FSVM_TRY(fsvm_smo_termination_check(shared->state, &range));
    shared->midpoint = fsvm_kkt_range_midpoint(&range, 0);
    shared->last_check = solution->iterations;
    solution->profile.entries[FSVM_DOUBLE] = shared->gram.entries;
    return FSVM_OK;
}

fsvm_status fsvm_textbook_init(fsvm_textbook *shared, fsvm_smo_state *state,
                               fsvm_index check_period)
{
    const fsvm_index size = state->x.size;
    *shared = (fsvm_textbook){.state = state, .check_period = check_period};
    fsvm_gram_init(&shared->gram, state->points, &state->points->rows[FSVM_DOUBLE], size,
                   state->team, &state->arena);
    if ((double)size * (double)size * sizeof(double) <= state->settings->cache_bytes)
        shared->matrix = fsvm_arena_take(&state->arena, size * size, sizeof(double));
    shared->diagonal = fsvm_arena_take(&state->arena, size, sizeof(double));
    shared->support_rows = fsvm_arena_take(&state->arena, size, sizeof(fsvm_index));
    shared->support_weights = fsvm_arena_take(&state->arena, size, sizeof(double));
    FSVM_TRY(state->arena.status);
    FSVM_TRY(load_kernel(shared));
    return check_termination(shared);
}

fsvm_status fsvm_textbook_column(fsvm_textbook *shared, fsvm_index j, double *scratch,
                                 const double **column)
{
    const fsvm_dual *problem = shared->state->problem;
    *column = shared->matrix ? shared->matrix + j * problem->size : scratch;
    return shared->matrix
               ? FSVM_OK
               : fsvm_gram_block(&shared->gram, (fsvm_list){problem->rows, problem->size},
                                 (fsvm_list){problem->rows + j, 1}, scratch, 1);
}

fsvm_status fsvm_textbook_residual(fsvm_textbook *shared, const double *beta, double *residual)
{
    const fsvm_dual *problem = shared->state->problem;
    const fsvm_index size = problem->size;
    fsvm_list support = {shared->support_rows, 0};
    memcpy(residual, problem->target, (size_t)size * sizeof *residual);
    for (fsvm_index j = 0; j < size; j++) {
        if (beta[j] != 0 && shared->matrix) {
            shared->gram.columns.table->sum->axpy(residual, -beta[j], shared->matrix + j * size,
                                                  size);
        } else if (beta[j] != 0) {
            shared->support_rows[support.count] = problem->rows[j];
            shared->support_weights[support.count++] = -beta[j];
        }
    }
    return fsvm_gram_apply(&shared->gram, (fsvm_list){problem->rows, size}, support,
                           shared->support_weights, NULL, residual);
}

/* Sets the state's objective. If no bound stops beta from being scaled up and beta'K beta is
 * negative, the objective then grows for ever. */
static fsvm_status take_objective(fsvm_smo_state *state)
{
    const double *beta = state->x.beta, *y = state->problem->target;
    double linear = 0, quadratic = 0;
    int can_grow = 1;
    for (fsvm_index i = 0; i < state->x.size; i++) {
        linear += beta[i] * y[i];
        quadratic += beta[i] * (y[i] - state->solution->residual[i]);
        can_grow &= beta[i] == 0 || isinf(state->x.upper[i] - state->x.lower[i]);
    }
    state->objective = linear - quadratic / 2;
    return can_grow && quadratic < 0 ? FSVM_UNBOUNDED : FSVM_OK;
}

fsvm_status fsvm_textbook_review(fsvm_textbook *shared, int stuck)
{
    fsvm_smo_state *state = shared->state;
    const fsvm_kkt_range range = fsvm_variables_measure(&state->x, state->solution->residual);
    const double violation = fsvm_kkt_range_violation(&range);
    state->solution->outer_iterations++;
    FSVM_TRY(take_objective(state));
    if (stuck || !(violation > fsvm_smo_termination_tolerance(state, &range)) ||
        fsvm_smo_termination_limit(state) != FSVM_RUNNING ||
        state->solution->iterations - shared->last_check >= shared->check_period)
        return check_termination(shared);
    shared->midpoint = fsvm_kkt_range_midpoint(&range, 0);
    return fsvm_smo_state_checkpoint(state, violation, state->x.size);
}
