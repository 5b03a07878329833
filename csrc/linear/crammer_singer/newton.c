#include "linear/crammer_singer/newton.h"

#include <string.h>

#include "linear/crammer_singer/certificate.h"
#include "linear/crammer_singer/policy.h"
#include "linear/crammer_singer/system.h"
#include "linear/lagrangian.h"

typedef struct {
    fsvm_cs_state *state;
    fsvm_index n_classes, size;
    fsvm_cs_system system;
    fsvm_lagrangian lagrangian;
    double length;               /* of the move or trial in hand */
    double *z, *multiplier, *xd; /* n_classes for each row; xd is the step's change of G */
    double *step, *scratch;
    double slope_change[FSVM_MAX_SLICES]; /* of the loss, between 0 and length */
} workspace;

/* Row i of u after a step of this length, in the slice's scratch space. */
static const double *u_at(const workspace *ws, int slice, fsvm_index i, double length)
{
    double *point = ws->scratch + 2 * slice * (ws->n_classes + 8), *u = point + ws->n_classes;
    for (fsvm_index k = 0, at = i * ws->n_classes; k < ws->n_classes; k++, at++)
        point[k] = (ws->z[at] + length * ws->xd[at]) / ws->lagrangian.smoothing;
    fsvm_cs_project(ws->state, i, point, u);
    return u;
}

/* The projection ignores a common shift, so each row of z is stored less its largest entry. That
 * keeps the digits of the entries near it. */
static void move_slice(void *context, fsvm_slice slice)
{
    const workspace *ws = context;
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        double *z = ws->z + i * ws->n_classes, largest = -INFINITY;
        for (fsvm_index k = 0; k < ws->n_classes; k++) {
            z[k] += ws->length * ws->xd[i * ws->n_classes + k];
            largest = fsvm_greater(largest, z[k]);
        }
        for (fsvm_index k = 0; k < ws->n_classes; k++)
            z[k] -= largest;
        memcpy(ws->state->u + i * ws->n_classes, u_at(ws, slice.index, i, 0),
               (size_t)ws->n_classes * sizeof(double));
    }
}

static fsvm_status move_rows(workspace *ws, double length)
{
    ws->length = length;
    FSVM_TRY(fsvm_design_pass(&ws->state->design, move_slice, ws, NULL));
    return fsvm_cs_find_dual_w(ws->state);
}

static fsvm_status find_step(workspace *ws, double *decrement)
{
    const fsvm_cs_state *state = ws->state;
    for (fsvm_index e = 0; e < ws->size; e++)
        ws->step[e] = state->dual_w[e] - state->w[e];
    FSVM_TRY(fsvm_cs_system_solve(&ws->system, ws->lagrangian.smoothing, ws->step));
    *decrement = 0;
    for (fsvm_index e = 0; e < ws->size; e++)
        *decrement += ws->step[e] * (state->dual_w[e] - state->w[e]);
    return isfinite(*decrement) ? FSVM_OK : FSVM_OVERFLOW;
}

static void xd_slice(void *context, fsvm_slice slice)
{
    const workspace *ws = context;
    for (fsvm_index i = slice.first; i < slice.end; i++)
        fsvm_cs_decide(ws->state, i, ws->step, ws->xd + i * ws->n_classes);
}

static void trial_slice(void *context, fsvm_slice slice)
{
    workspace *ws = context;
    double slope_change = 0;
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        const double *u = u_at(ws, slice.index, i, ws->length);
        for (fsvm_index k = 0, at = i * ws->n_classes; k < ws->n_classes; k++, at++)
            slope_change += ws->state->problem->cost[i] * ws->xd[at] * (u[k] - ws->state->u[at]);
    }
    ws->slope_change[slice.index] = slope_change;
}

/* Sets length by bisection on the slope, which increases from -decrement. */
static fsvm_status line_search(workspace *ws, double decrement)
{
    const fsvm_design *design = &ws->state->design;
    const double penalty_curvature = design->sum->dot(ws->step, ws->step, ws->size);
    fsvm_range bracket = {0, 1};
    ws->length = decrement > 0;
    for (int step = 0; step < MAX_LINE_SEARCH_TRIALS && decrement > 0; step++) {
        FSVM_TRY(fsvm_design_pass(design, trial_slice, ws, NULL));
        double slope = penalty_curvature * ws->length - decrement;
        for (int slice = 0; slice < design->slices; slice++)
            slope += ws->slope_change[slice];
        if (fabs(slope) <= LINE_SEARCH_TOLERANCE * decrement || (slope < 0 && ws->length == 1))
            break;
        *(slope < 0 ? &bracket.low : &bracket.high) = ws->length;
        ws->length = fsvm_split_bracket(bracket);
    }
    return FSVM_OK;
}

/* Starts an outer iteration with v = u and a new mu. */
static fsvm_status update_multipliers(workspace *ws, double smoothing)
{
    for (fsvm_index at = 0; at < ws->state->design.count * ws->n_classes; at++) {
        ws->z[at] += smoothing * ws->state->u[at] - ws->lagrangian.smoothing * ws->multiplier[at];
        ws->multiplier[at] = ws->state->u[at];
    }
    ws->lagrangian.smoothing = smoothing;
    return move_rows(ws, 0);
}

static double squared_change(const workspace *ws)
{
    double total = 0;
    for (fsvm_index i = 0, at = 0; i < ws->state->design.count; i++) {
        for (fsvm_index k = 0; k < ws->n_classes; k++, at++) {
            const double change = ws->state->u[at] - ws->multiplier[at];
            total += ws->state->problem->cost[i] * change * change;
        }
    }
    return total;
}

static fsvm_status start(workspace *ws, fsvm_arena *arena)
{
    fsvm_cs_state *state = ws->state;
    const fsvm_design *design = &state->design;
    const fsvm_index entries = design->count * ws->n_classes;
    fsvm_cs_system_init(&ws->system, state, arena);
    ws->z = fsvm_arena_take(arena, entries, sizeof(double));
    ws->multiplier = fsvm_arena_take_zeroed(arena, entries, sizeof(double));
    ws->xd = fsvm_arena_take_zeroed(arena, entries, sizeof(double));
    ws->step = fsvm_arena_take(arena, ws->size, sizeof(double));
    ws->scratch = fsvm_arena_take(arena, 2 * design->slices * (ws->n_classes + 8), sizeof(double));
    FSVM_TRY(arena->status);
    memcpy(ws->z, state->gradient, (size_t)entries * sizeof(double));
    ws->lagrangian = fsvm_lagrangian_start(design, state->problem->cost, &state->termination, 1, 0);
    return update_multipliers(ws, ws->lagrangian.smoothing);
}

/* Whether the rows' own terms kept the last check from converging, so that v must change. */
static int rows_are_unconverged(const fsvm_cs_state *state)
{
    return state->row_gap > fsvm_termination_gap_goal(&state->termination);
}

static int needs_more_steps(const workspace *ws, double decrease)
{
    const fsvm_cs_state *state = ws->state;
    const double w_squared_norm = state->design.sum->dot(state->w, state->w, ws->size);
    return fsvm_termination_limit(&state->termination) == FSVM_RUNNING &&
           fsvm_lagrangian_needs_more_steps(&ws->lagrangian, decrease,
                                            rows_are_unconverged(state) ? squared_change(ws) : 0,
                                            w_squared_norm);
}

fsvm_status fsvm_cs_newton(fsvm_cs_state *state, fsvm_arena *arena)
{
    const fsvm_index n_classes = state->problem->n_classes;
    workspace ws = {.state = state, .n_classes = n_classes, .size = n_classes * state->stride};
    fsvm_linear_solution *solution = state->termination.solution;
    FSVM_TRY(start(&ws, arena));
    for (int steps = 0; solution->stop == FSVM_RUNNING;) {
        double decrement;
        FSVM_TRY(find_step(&ws, &decrement));
        FSVM_TRY(fsvm_design_pass(&state->design, xd_slice, &ws, NULL));
        FSVM_TRY(line_search(&ws, decrement));
        state->design.sum->axpy(state->w, ws.length, ws.step, ws.size);
        FSVM_TRY(move_rows(&ws, ws.length));
        solution->iterations++;

        if (needs_more_steps(&ws, decrement / 2)) {
            steps++;
            if (steps % MAX_INNER_STEPS != 0)
                continue;
        }
        /* While mu > 1, u moves so little that the gap hides any progress. */
        if (ws.lagrangian.smoothing > 1)
            fsvm_termination_note_progress(&state->termination);
        FSVM_TRY(fsvm_cs_check(state, NEWTON_PATIENCE));
        if (solution->stop == FSVM_RUNNING && rows_are_unconverged(state))
            FSVM_TRY(update_multipliers(&ws, fsvm_lagrangian_next_smoothing(&ws.lagrangian, 0)));
    }
    return FSVM_OK;
}
