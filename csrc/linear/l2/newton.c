#include "linear/l2/newton.h"

#include "linear/l2/certificate.h"
#include "linear/l2/line_search.h"
#include "linear/l2/policy.h"
#include "linear/lagrangian.h"

typedef struct {
    fsvm_l2_state *state;
    fsvm_l2_system system;
    fsvm_l2_step step;
    fsvm_l2_line line;
    fsvm_lagrangian lagrangian;
    fsvm_smoothed_loss loss;
    double *multiplier; /* v */
    double *curvature;  /* C_i for a row on a quadratic piece, or else 0 */
    double length;      /* of the move in hand */
} workspace;

static void move_slice(void *context, fsvm_slice slice)
{
    const workspace *ws = context;
    const fsvm_l2_state *state = ws->state;
    const fsvm_linear_problem problem = *state->problem;
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        ws->loss.z[i] -= ws->length * ws->line.xd[i];
        const fsvm_smoothed_point now = fsvm_smoothed_at(&ws->loss, &problem, i, ws->loss.z[i]);
        const double beta = problem.cost[i] * now.u;
        ws->curvature[i] = problem.cost[i] * (now.piece & 1);
        if (beta != state->beta[i])
            fsvm_design_add(&state->design, i, beta - state->beta[i], slice.sum);
        state->beta[i] = beta;
    }
}

/* Moves z along the step, and updates beta, X'beta and the rows' curvature to match. */
static fsvm_status move_rows(workspace *ws, double length)
{
    ws->length = length;
    return fsvm_design_pass(&ws->state->design, move_slice, ws, ws->state->xt_beta);
}

/* Sets *decrease to what the quadratic model predicted, or to 0 if the step has ended at the
 * minimum. */
static fsvm_status take_step(workspace *ws, double *decrease)
{
    fsvm_l2_state *state = ws->state;
    const fsvm_design *design = &state->design;
    FSVM_TRY(fsvm_l2_system_update(&ws->system, ws->curvature, ws->loss.sigma));
    FSVM_TRY(fsvm_l2_system_solve(&ws->system, state->xt_beta, &ws->step));
    FSVM_TRY(fsvm_l2_line_prepare(&ws->line));

    const double bias_step =
        ws->step.bias == 0 ? 0 : ws->step.bias / state->problem->intercept_scale;
    const double penalty_curvature =
        design->sum->dot(ws->step.w, ws->step.w, design->n_features) + bias_step * bias_step;
    double decrement = penalty_curvature, length = 1;
    for (int slice = 0; slice < design->slices; slice++)
        decrement += ws->line.of_slice[slice].initial_curvature;
    if (fsvm_l2_has_free_bias(state) && ws->system.total_weight == 0)
        decrement += ws->step.w[design->n_features] * state->xt_beta[design->n_features];
    if (!isfinite(decrement))
        return FSVM_OVERFLOW;

    const int crossed = fsvm_l2_line_count_crossing(&ws->line) > 0;
    if (crossed)
        FSVM_TRY(fsvm_l2_line_search(&ws->line, decrement, penalty_curvature, &length));
    fsvm_l2_system_advance(&ws->system, &ws->step, length);
    state->termination.solution->iterations++;
    *decrease = !crossed && ws->step.exact ? 0 : decrement / 2;
    return move_rows(ws, length);
}

static void measure_from_nearer_edge(workspace *ws, fsvm_index i)
{
    const double epsilon = ws->state->problem->epsilon;
    const double start = ws->loss.z[i] > ws->loss.tube_start[i] + epsilon ? -2 * epsilon : 0;
    ws->loss.z[i] += start - ws->loss.tube_start[i];
    ws->loss.tube_start[i] = start;
}

/* Starts an outer iteration with v = u and a new mu. z is corrected only as far as it has drifted
 * from the last certificate's errors by more than their rounding. */
static fsvm_status update_multipliers(workspace *ws, double smoothing)
{
    const fsvm_l2_state *state = ws->state;
    for (fsvm_index i = 0; i < state->problem->size; i++) {
        const double u = smoothing > 0 ? fsvm_l2_u(state, i) : 0;
        const double fresh =
            state->error[i] +
            (ws->loss.tube_start ? ws->loss.tube_start[i] + state->problem->epsilon : 0);
        const double allowance = fsvm_l2_error_allowance(state, i) / 4;
        const fsvm_range within_rounding = {fresh - allowance, fresh + allowance};
        ws->loss.z[i] = fsvm_clip(ws->loss.z[i] - ws->lagrangian.smoothing * ws->multiplier[i],
                                  within_rounding) +
                        smoothing * u;
        ws->multiplier[i] = u;
        if (ws->loss.tube_start)
            measure_from_nearer_edge(ws, i);
    }
    ws->lagrangian.smoothing = smoothing;
    ws->loss.sigma = 1 / (fsvm_loss_diagonal(state->problem) + smoothing);
    return move_rows(ws, 0);
}

static double typical_error(const fsvm_l2_state *state)
{
    if (state->problem->one_sided)
        return 1;
    double total_cost = 0;
    for (fsvm_index i = 0; i < state->problem->size; i++)
        total_cost += state->problem->cost[i];
    return fsvm_termination_objective(&state->termination) / total_cost;
}

static fsvm_status start(workspace *ws, fsvm_l2_system_kind kind, fsvm_arena *arena)
{
    fsvm_l2_state *state = ws->state;
    const fsvm_linear_problem *problem = state->problem;
    fsvm_l2_system_init(&ws->system, state, kind, arena);
    ws->step.w = fsvm_arena_take(arena, state->design.n_features + 1, sizeof(double));
    ws->loss.z = fsvm_arena_take(arena, problem->size, sizeof(double));
    ws->multiplier = fsvm_arena_take_zeroed(arena, problem->size, sizeof(double));
    ws->curvature = fsvm_arena_take(arena, problem->size, sizeof(double));
    ws->line =
        (fsvm_l2_line){.state = state,
                       .loss = &ws->loss,
                       .curvature = ws->curvature,
                       .d = ws->step.w,
                       .xd = fsvm_arena_take_zeroed(arena, problem->size, sizeof(double)),
                       .crossing = fsvm_arena_take(arena, problem->size, sizeof(fsvm_index))};
    if (problem->epsilon > 0)
        ws->loss.tube_start = fsvm_arena_take(arena, problem->size, sizeof(double));
    FSVM_TRY(arena->status);
    for (fsvm_index i = 0; i < problem->size; i++) {
        ws->loss.z[i] = state->error[i];
        if (ws->loss.tube_start)
            ws->loss.tube_start[i] = -problem->epsilon;
    }
    ws->lagrangian = fsvm_lagrangian_start(&state->design, problem->cost, &state->termination,
                                           typical_error(state), fsvm_loss_diagonal(problem));
    return update_multipliers(ws, ws->lagrangian.smoothing);
}

/* Whether the rows' own terms kept the last check from converging, so that v must change. */
static int rows_are_unconverged(const fsvm_l2_state *state)
{
    const fsvm_linear_settings *settings = &state->termination.settings;
    return settings->stops_on_violation
               ? state->row_violation > settings->tol / 2
               : state->row_gap > fsvm_termination_gap_goal(&state->termination);
}

static double squared_change(const workspace *ws)
{
    double total = 0;
    for (fsvm_index i = 0; i < ws->state->problem->size; i++) {
        const double change = fsvm_l2_u(ws->state, i) - ws->multiplier[i];
        total += ws->state->problem->cost[i] * change * change;
    }
    return total;
}

static int needs_more_steps(const workspace *ws, double decrease)
{
    const fsvm_l2_state *state = ws->state;
    const fsvm_termination *termination = &state->termination;
    const double smoothing = ws->lagrangian.smoothing,
                 worthwhile = smoothing == 0 ? 0 : INNER_DECREASE * state->row_gap;
    const double negligible = INNER_DECREASE * fsvm_termination_gap_goal(termination) +
                              DBL_EPSILON * termination->solution->certificate.primal;
    /* mu > 1 scales the smoothed loss down by about that factor. */
    if (decrease * fsvm_greater(smoothing, 1) > fsvm_greater(worthwhile, negligible))
        return 1;
    /* If the data can be fitted exactly, the gap is far larger than any decrease, and only the
     * inner stopping rule can tell. */
    return smoothing > 0 && decrease > 0 &&
           fsvm_lagrangian_needs_more_steps(&ws->lagrangian, decrease, squared_change(ws),
                                            state->w_norm * state->w_norm);
}

fsvm_status fsvm_l2_newton(fsvm_l2_state *state, fsvm_l2_system_kind kind, fsvm_index max_steps,
                           fsvm_arena *arena)
{
    workspace ws = {.state = state};
    fsvm_linear_solution *solution = state->termination.solution;
    FSVM_TRY(start(&ws, kind, arena));
    double best_violation = INFINITY;
    for (fsvm_index steps = 1;; steps++) {
        double decrease;
        FSVM_TRY(take_step(&ws, &decrease));
        if (steps != max_steps && fsvm_termination_limit(&state->termination) == FSVM_RUNNING &&
            needs_more_steps(&ws, decrease))
            continue;

        /* Far from the optimum the relative gap stays near 1, and hides any progress. */
        if (state->row_violation < best_violation / 2 || ws.lagrangian.smoothing > 1) {
            best_violation = state->row_violation;
            fsvm_termination_note_progress(&state->termination);
        }
        FSVM_TRY(fsvm_l2_check(state, NEWTON_PATIENCE));
        if (solution->stop == FSVM_RUNNING && steps == max_steps)
            solution->stop = FSVM_STALLED;
        if (solution->stop != FSVM_RUNNING)
            return FSVM_OK;
        const double smoothing =
            fsvm_lagrangian_next_smoothing(&ws.lagrangian, fsvm_loss_diagonal(state->problem));
        FSVM_TRY(ws.lagrangian.smoothing == 0 || rows_are_unconverged(state)
                     ? update_multipliers(&ws, smoothing)
                     : move_rows(&ws, 0));
    }
}
