#include "smo/iteration.h"

#include <stdlib.h>

#include "smo/active_set.h"

enum { SAMPLE_SIZE = 16 };

/* Finds the magnitude of the kernel values from a few support vectors. A warm start may need no
 * iteration at all, and its reconstruction needs that to estimate its rounding error. */
static fsvm_status sample_kernel(fsvm_iteration *it)
{
    fsvm_gram *gram = &it->rows.grams[FSVM_DOUBLE];
    fsvm_index rows[SAMPLE_SIZE], count = 0;
    for (fsvm_index i = 0; i < it->state->x.size && count < SAMPLE_SIZE; i++)
        if (it->state->x.beta[i] != 0)
            rows[count++] = it->state->problem->rows[i];
    if (count == 0)
        return FSVM_OK;
    it->sub.x.size = count;
    fsvm_subproblem_begin_fill(&it->sub, gram->columns.table);
    FSVM_TRY(fsvm_gram_square(gram, (fsvm_list){rows, count}, it->sub.matrix, it->sub.stride));
    fsvm_subproblem_end_fill(&it->sub);
    fsvm_smo_state_observe(it->state, &it->sub);
    return FSVM_OK;
}

static int smo_size(const fsvm_iteration *it, fsvm_index n_unshrunk)
{
    const fsvm_points *points = it->state->points;
    const int size =
        fsvm_policy_working_set_size(n_unshrunk, fsvm_points_are_precomputed(points),
                                     points->rows[FSVM_DOUBLE].layout == FSVM_INVERTED);
    return (int)fsvm_min(size, it->capacity);
}

fsvm_status fsvm_iteration_init(fsvm_iteration *it, fsvm_smo_state *state, int capacity)
{
    fsvm_arena *arena = &state->arena;
    *it = (fsvm_iteration){.state = state, .capacity = capacity};
    it->size = it->sub_capacity = smo_size(it, state->x.size);
    fsvm_shrinking_init(&it->unshrunk, &state->x, arena);
    fsvm_working_set_init(&it->set, state->x.size, capacity, arena);
    FSVM_TRY(fsvm_kernel_rows_init(&it->rows, state, &it->unshrunk, capacity));
    it->phase = it->rows.is_single ? FSVM_PHASE_SINGLE : FSVM_PHASE_DOUBLE;
    fsvm_subproblem_init(&it->sub, it->sub_capacity, arena);
    it->variables = fsvm_arena_take(arena, capacity, sizeof *it->variables);
    it->moves = fsvm_arena_take(arena, capacity, sizeof *it->moves);
    it->sub.residual = fsvm_arena_take(arena, capacity, sizeof(double));
    it->sub.x = state->x;
    it->sub.x.beta = fsvm_arena_take(arena, capacity, sizeof(double));
    it->sub.x.lower = it->lower = fsvm_arena_take(arena, capacity, sizeof(double));
    it->sub.x.upper = it->upper = fsvm_arena_take(arena, capacity, sizeof(double));
    if (state->x.ridge)
        it->sub.x.ridge = it->ridge = fsvm_arena_take(arena, capacity, sizeof(double));
    FSVM_TRY(arena->status);
    return sample_kernel(it);
}

void fsvm_iteration_finish(fsvm_iteration *it)
{
    fsvm_kernel_rows_use_double(&it->rows);
    for (int precision = FSVM_SINGLE; precision <= FSVM_DOUBLE; precision++)
        it->state->solution->profile.entries[precision] += it->rows.grams[precision].entries;
}

static void scan(fsvm_iteration *it)
{
    if (it->phase != FSVM_PHASE_ACTIVE_SET)
        it->size = smo_size(it, it->unshrunk.count);
    it->range = fsvm_working_set_scan(&it->set, &it->unshrunk, &it->range, it->size,
                                      it->state->points->simd);
}

static double square(double value)
{
    return value * value;
}

static fsvm_status reserve_subproblem(fsvm_iteration *it, int size)
{
    if (it->sub_capacity < size) {
        it->sub_capacity = size;
        fsvm_subproblem_init(&it->sub, size, &it->state->arena);
    }
    return it->state->arena.status;
}

fsvm_status fsvm_iteration_set_phase(fsvm_iteration *it, fsvm_solver_phase phase, int size)
{
    it->phase = phase;
    it->size = size;
    fsvm_kernel_rows_use_double(&it->rows);
    return phase == FSVM_PHASE_ACTIVE_SET ? reserve_subproblem(it, it->capacity) : FSVM_OK;
}

void fsvm_iteration_restart(fsvm_iteration *it, const double *residual, const fsvm_kkt_range *range,
                            const char *screened, const double *origin)
{
    const fsvm_smo_state *state = it->state;
    fsvm_shrinking_reset(&it->unshrunk, &state->x, state->problem->rows, residual, screened);
    fsvm_kernel_rows_restart(&it->rows);
    it->range = *range;
    it->n_free = fsvm_variables_count_free(&state->x);
    it->origin = origin;
    it->count = 0;
    it->squared_movement = 0;
    for (fsvm_index i = 0; i < state->x.size; i++)
        it->squared_movement += square(state->x.beta[i] - it->origin[i]);
    it->needs_double = 0;
    scan(it);
}

void fsvm_iteration_resize(fsvm_iteration *it, int size)
{
    it->size = size;
    scan(it);
}

double fsvm_iteration_residual_error(const fsvm_iteration *it)
{
    const double epsilon = it->phase == FSVM_PHASE_SINGLE ? FLT_EPSILON : DBL_EPSILON;
    return epsilon * it->state->magnitude * sqrt(fabs(it->squared_movement)) +
           fsvm_smo_termination_rounding(it->state);
}

static fsvm_status shrink(fsvm_iteration *it)
{
    if (it->count % SHRINKING_PERIOD != 0 || !it->state->settings->shrinking ||
        it->phase == FSVM_PHASE_ACTIVE_SET || it->unshrunk.count <= it->size)
        return FSVM_OK;
    const fsvm_index n_kept = fsvm_shrinking_select(&it->unshrunk, &it->range);
    const int repacks = fsvm_kernel_rows_are_cached(&it->rows) && it->rows.cache.used > 0;
    if (!fsvm_policy_shrinking_pays(n_kept, it->unshrunk.count, repacks))
        return FSVM_OK;
    fsvm_shrinking_apply(&it->unshrunk, &it->state->x, n_kept);
    scan(it);
    return fsvm_kernel_rows_follow_shrink(&it->rows);
}

static int neighbourhood_size(const fsvm_iteration *it)
{
    const fsvm_points *points = it->state->points;
    if (it->phase == FSVM_PHASE_ACTIVE_SET || fsvm_points_are_precomputed(points) ||
        fsvm_expression_uses_products(points->kernel))
        return 0;
    return fsvm_policy_neighbourhood_size(it->state->x.size, it->n_free, points->locality != NULL,
                                          it->state->solution->iterations, it->count);
}

static fsvm_status select_neighbourhood(fsvm_iteration *it, int size)
{
    FSVM_TRY(reserve_subproblem(it, size));
    const fsvm_index centre =
        fsvm_working_set_worst(&it->set, &it->unshrunk, &it->state->x, it->count);
    return fsvm_neighbourhood_select(&it->neighbourhood, &it->set, &it->rows, &it->range, centre,
                                     size);
}

static fsvm_status select_working_set(fsvm_iteration *it)
{
    const int size = neighbourhood_size(it);
    it->is_neighbourhood = size > 0;
    if (it->is_neighbourhood)
        return select_neighbourhood(it, size);
    if (it->phase == FSVM_PHASE_ACTIVE_SET)
        fsvm_working_set_select_free(&it->set, &it->unshrunk, &it->state->x, it->size);
    else
        fsvm_working_set_select(&it->set, &it->unshrunk, &it->state->x, it->size);
    return FSVM_OK;
}

static fsvm_status load_subproblem(fsvm_iteration *it)
{
    const fsvm_variables *x = &it->state->x;
    FSVM_TRY(fsvm_kernel_rows_fill_subproblem(&it->rows, it->set.variables, it->set.count,
                                              it->variables, &it->sub));
    fsvm_smo_state_observe(it->state, &it->sub);
    for (int m = 0; m < it->set.count; m++) {
        const fsvm_index i = it->variables[m];
        it->sub.x.beta[m] = x->beta[i];
        it->lower[m] = x->lower[i];
        it->upper[m] = x->upper[i];
        if (x->ridge)
            it->ridge[m] = x->ridge[i];
        it->sub.residual[m] = it->unshrunk.residual[it->unshrunk.position[i]];
    }
    it->sub.x.slack = x->slack;
    return FSVM_OK;
}

/* SMO does not update the subproblem's residual, and the active-set method needs it. */
static void update_subproblem_residual(fsvm_iteration *it)
{
    fsvm_subproblem *sub = &it->sub;
    for (fsvm_index m = 0; m < sub->x.size; m++)
        sub->table->sum->axpy(sub->residual, it->state->x.beta[it->variables[m]] - sub->x.beta[m],
                              (const double *)sub->matrix + m * sub->stride, sub->x.size);
}

static fsvm_status solve_by_active_set(fsvm_iteration *it, double goal)
{
    fsvm_smo_state *state = it->state;
    return fsvm_active_set_solve(&it->sub, goal, fsvm_smo_state_updates_left(state),
                                 &state->solution->iterations, state->team.monitor);
}

static void solve_neighbourhood(fsvm_iteration *it, double final_goal)
{
    const fsvm_index left = fsvm_smo_state_updates_left(it->state);
    const fsvm_index most = NEIGHBOURHOOD_UPDATES_PER_VARIABLE * it->sub.x.size;
    const fsvm_subproblem_settings settings = {
        .goal = fsvm_greater(final_goal, NEIGHBOURHOOD_REDUCTION * fsvm_iteration_violation(it)),
        .limit = left < 0 ? most : fsvm_min(left, most),
        .relaxation = NEIGHBOURHOOD_RELAXATION};
    it->state->solution->iterations += fsvm_subproblem_solve(&it->sub, settings).updates;
}

static fsvm_status solve_subproblem(fsvm_iteration *it)
{
    fsvm_smo_state *state = it->state;
    const double final_goal = SUBPROBLEM_GOAL * fsvm_iteration_tolerance(it);
    if (it->phase == FSVM_PHASE_ACTIVE_SET)
        return solve_by_active_set(it,
                                   fsvm_greater(final_goal, fsvm_smo_termination_rounding(state)));
    if (it->is_neighbourhood) {
        solve_neighbourhood(it, final_goal);
        return FSVM_OK;
    }

    const fsvm_subproblem_settings settings = {
        .goal = fsvm_greater(final_goal, SUBPROBLEM_REDUCTION * fsvm_iteration_violation(it)),
        .limit = fsvm_smo_state_updates_left(state),
        .relaxation = fsvm_policy_relaxation(it->n_free, it->size, it->updates_per_variable),
        .gives_up_early =
            fsvm_policy_gives_up_early(state->solution->known_beta != NULL, it->unshrunk.count)};
    const fsvm_subproblem_outcome outcome = fsvm_subproblem_solve(&it->sub, settings);
    state->solution->iterations += outcome.updates;
    it->updates_per_variable +=
        AVERAGING_WEIGHT * ((double)outcome.updates / it->size - it->updates_per_variable);
    it->needs_double = outcome.gave_up && it->phase == FSVM_PHASE_SINGLE;
    if (!outcome.gave_up || it->needs_double)
        return FSVM_OK;
    update_subproblem_residual(it);
    return solve_by_active_set(it, settings.goal);
}

/* The quadratic part of the objective gains d'(r_before + r_after) / 2 from a change d. This adds
 * one of the two terms. */
static void count_half_gain(fsvm_iteration *it, int moved)
{
    for (int m = 0; m < moved; m++)
        it->state->objective +=
            it->moves[m].change *
            it->unshrunk.residual[it->unshrunk.position[it->moves[m].variable]] / 2;
}

static void move_variable(fsvm_iteration *it, fsvm_index i, double after)
{
    fsvm_smo_state *state = it->state;
    const double before = state->x.beta[i];
    it->squared_movement += square(after - it->origin[i]) - square(before - it->origin[i]);
    state->norm += fabs(after) - fabs(before);
    state->scaled_norm += (fabs(after) - fabs(before)) * fsvm_smo_state_error_scale(state, i);
    it->n_free -= fsvm_variables_is_free(&state->x, i);
    const double penalty = fsvm_variables_penalty(&state->x, i);
    state->x.beta[i] = after;
    state->objective -= fsvm_variables_penalty(&state->x, i) - penalty;
    it->n_free += fsvm_variables_is_free(&state->x, i);
    fsvm_shrinking_refresh(&it->unshrunk, &state->x, it->unshrunk.position[i]);
}

static int compare_variables(const void *a, const void *b)
{
    const fsvm_index i = ((const fsvm_move *)a)->variable, j = ((const fsvm_move *)b)->variable;
    return (i > j) - (i < j);
}

static fsvm_status update_gradient(fsvm_iteration *it)
{
    fsvm_variables *x = &it->state->x;
    const int slack_changed = (x->slack > 0) != (it->sub.x.slack > 0);
    x->slack = it->sub.x.slack;
    int moved = 0;
    for (int m = 0; m < it->sub.x.size; m++) {
        const fsvm_index i = it->variables[m];
        if (it->sub.x.beta[m] == x->beta[i])
            continue;
        it->moves[moved++] = (fsvm_move){i, it->sub.x.beta[m] - x->beta[i]};
        move_variable(it, i, it->sub.x.beta[m]);
    }
    for (fsvm_index at = 0; slack_changed && at < it->unshrunk.count; at++)
        fsvm_shrinking_refresh(&it->unshrunk, x, at);
    /* In their own order, the variables of a panel lie near each other. */
    if (it->state->points->locality)
        qsort(it->moves, (size_t)moved, sizeof *it->moves, compare_variables);

    count_half_gain(it, moved);
    FSVM_TRY(fsvm_kernel_rows_update_residual(&it->rows, it->moves, moved));
    count_half_gain(it, moved);
    return FSVM_OK;
}

fsvm_status fsvm_iteration_run(fsvm_iteration *it)
{
    fsvm_smo_state *state = it->state;
    FSVM_TRY(shrink(it));
    FSVM_TRY(select_working_set(it));
    fsvm_smo_state_charge_time(state, FSVM_TIME_SELECTION);
    FSVM_TRY(load_subproblem(it));
    fsvm_smo_state_charge_time(state, FSVM_TIME_SUBMATRIX);
    FSVM_TRY(solve_subproblem(it));
    fsvm_smo_state_charge_time(state, FSVM_TIME_SUBPROBLEM);
    FSVM_TRY(update_gradient(it));
    fsvm_smo_state_charge_time(state, FSVM_TIME_GRADIENT_UPDATE);
    scan(it);
    it->count++;
    state->solution->outer_iterations++;
    return fsvm_smo_state_checkpoint(state, fsvm_iteration_violation(it), it->unshrunk.count);
}
