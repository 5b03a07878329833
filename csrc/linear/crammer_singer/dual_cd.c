#include "linear/crammer_singer/dual_cd.h"

#include <string.h>

#include "linear/crammer_singer/certificate.h"
#include "linear/crammer_singer/policy.h"
#include "linear/epoch.h"

typedef struct {
    fsvm_cs_state *state;
    fsvm_epoch epoch;
    double *gradient, *u; /* of one row */
    /* For sparse rows, w as a panel: each non-zero then finds all its weights side by side. */
    double *panel, *zeros;
    int width;
} workspace;

static void transpose(const workspace *ws, int to_panel)
{
    const fsvm_cs_state *state = ws->state;
    for (fsvm_index f = 0; ws->panel && f < state->stride; f++) {
        for (fsvm_index k = 0; k < state->problem->n_classes; k++) {
            double *in_w = state->w + k * state->stride + f,
                   *in_panel = ws->panel + f * ws->width + k;
            *(to_panel ? in_panel : in_w) = *(to_panel ? in_w : in_panel);
        }
    }
}

static void find_gradient(const workspace *ws, fsvm_index i)
{
    const fsvm_cs_state *state = ws->state;
    if (!ws->panel) {
        fsvm_cs_row_gradient(state, i, ws->gradient);
        return;
    }
    const fsvm_index n_features = state->design.n_features;
    const fsvm_row row = fsvm_rows_get(state->design.rows, i);
    const fsvm_operands operands = {
        &row, 1, {ws->panel, n_features, ws->width}, ws->zeros, ws->zeros};
    state->design.simd->table[FSVM_DOUBLE]->tile->sparse_dot(&operands, ws->gradient);
    for (fsvm_index k = 0; k < state->problem->n_classes; k++)
        ws->gradient[k] += state->problem->intercept_scale * ws->panel[n_features * ws->width + k] +
                           (k != state->problem->labels[i]);
}

static void add_row(const workspace *ws, fsvm_index i, fsvm_index k, double factor)
{
    const fsvm_cs_state *state = ws->state;
    if (!ws->panel || factor == 0) {
        fsvm_cs_add(state, i, factor, state->w + k * state->stride);
        return;
    }
    const fsvm_row row = fsvm_rows_get(state->design.rows, i);
    const fsvm_index width = ws->width;
    double *weights = ws->panel + k;
    for (fsvm_index e = 0; e < row.length; e++)
        weights[row.features[e] * width] += factor * ((const double *)row.values)[e];
    weights[state->design.n_features * width] += factor * state->problem->intercept_scale;
}

static int update_row(void *context, fsvm_index i)
{
    workspace *ws = context;
    const fsvm_cs_state *state = ws->state;
    const fsvm_cs_problem *problem = state->problem;
    const fsvm_index n_classes = problem->n_classes;
    double *u = state->u + i * n_classes;
    find_gradient(ws, i);
    const fsvm_cs_row row = fsvm_cs_certify_row(state, i, ws->gradient);
    if (row.violation == 0)
        return row.clearance <= ws->epoch.shrinking_threshold;
    ws->epoch.violation = fsvm_greater(ws->epoch.violation, row.violation);
    ws->epoch.gap += problem->cost[i] * row.gap;

    const double norm =
        state->design.rows->squared_norm[i] + problem->intercept_scale * problem->intercept_scale;
    const double curvature = fsvm_greater(problem->cost[i] * norm, DBL_MIN / DBL_EPSILON);
    for (fsvm_index k = 0; k < n_classes; k++)
        ws->gradient[k] = u[k] + (ws->gradient[k] - row.largest) / curvature;
    fsvm_cs_project(state, i, ws->gradient, ws->u);
    for (fsvm_index k = 0; k < n_classes; k++) {
        add_row(ws, i, k, problem->cost[i] * (u[k] - ws->u[k]));
        u[k] = ws->u[k];
    }
    return 1;
}

fsvm_status fsvm_cs_dual_cd(fsvm_cs_state *state, fsvm_index max_passes, fsvm_arena *arena)
{
    const fsvm_index count = state->design.count, n_classes = state->problem->n_classes;
    fsvm_termination *termination = &state->termination;
    fsvm_linear_solution *solution = termination->solution;
    const fsvm_index width =
        fsvm_round_up(n_classes, state->design.simd->table[FSVM_DOUBLE]->lanes);
    workspace ws = {.state = state,
                    .epoch = {.design = &state->design,
                              .random = {termination->settings.seed},
                              .active = fsvm_arena_take(arena, count, sizeof(fsvm_index))},
                    .gradient = fsvm_arena_take(arena, width, sizeof(double)),
                    .u = fsvm_arena_take(arena, n_classes, sizeof(double)),
                    .zeros = fsvm_arena_take_zeroed(arena, width, sizeof(double)),
                    .width = (int)width};
    if (state->design.rows->layout != FSVM_DENSE)
        ws.panel = fsvm_arena_take_zeroed(arena, state->stride * width, sizeof(double));
    FSVM_TRY(arena->status);
    while (solution->stop == FSVM_RUNNING) {
        const double goal = fsvm_termination_gap_goal(termination);
        const fsvm_index next_check =
            solution->iterations + solution->iterations / 2 + FIRST_CHECK_PASSES;
        memcpy(state->w, state->dual_w, (size_t)(n_classes * state->stride) * sizeof(double));
        transpose(&ws, 1);
        ws.epoch.shrinking_threshold = SHRINKING_FRACTION * solution->certificate.violation;
        ws.epoch.count = 0;
        for (fsvm_index i = 0; i < count; i++)
            if (state->problem->cost[i] > 0)
                ws.epoch.active[ws.epoch.count++] = i;
        do {
            FSVM_TRY(fsvm_epoch_run(&ws.epoch, update_row, &ws));
            solution->iterations = fsvm_epoch_passes(&ws.epoch);
        } while (ws.epoch.gap > goal && solution->iterations < next_check &&
                 solution->iterations != max_passes &&
                 fsvm_termination_limit(termination) == FSVM_RUNNING);
        transpose(&ws, 0);
        FSVM_TRY(fsvm_cs_check(state, CD_PATIENCE));
        if (solution->stop == FSVM_RUNNING && solution->iterations == max_passes)
            solution->stop = FSVM_STALLED;
    }
    return FSVM_OK;
}
