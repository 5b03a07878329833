#include "linear/crammer_singer/dual_cd.h"

#include <string.h>

#include "linear/crammer_singer/certificate.h"
#include "linear/crammer_singer/policy.h"
#include "linear/epoch.h"

typedef struct {
    fsvm_cs_state *state;
    fsvm_epoch epoch;
    double *gradient, *u; /* of one row */
} workspace;

static int update_row(void *context, fsvm_index i)
{
    workspace *ws = context;
    const fsvm_cs_state *state = ws->state;
    const fsvm_cs_problem *problem = state->problem;
    const fsvm_index n_classes = problem->n_classes;
    double *u = state->u + i * n_classes;
    fsvm_cs_row_gradient(state, i, ws->gradient);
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
        fsvm_cs_add(state, i, problem->cost[i] * (u[k] - ws->u[k]), state->w + k * state->stride);
        u[k] = ws->u[k];
    }
    return 1;
}

fsvm_status fsvm_cs_dual_cd(fsvm_cs_state *state, fsvm_index max_passes, fsvm_arena *arena)
{
    const fsvm_index count = state->design.count, n_classes = state->problem->n_classes;
    fsvm_termination *termination = &state->termination;
    fsvm_linear_solution *solution = termination->solution;
    workspace ws = {.state = state,
                    .epoch = {.design = &state->design,
                              .random = {termination->settings.seed},
                              .active = fsvm_arena_take(arena, count, sizeof(fsvm_index))},
                    .gradient = fsvm_arena_take(arena, n_classes, sizeof(double)),
                    .u = fsvm_arena_take(arena, n_classes, sizeof(double))};
    FSVM_TRY(arena->status);
    while (solution->stop == FSVM_RUNNING) {
        const double goal = fsvm_termination_gap_goal(termination);
        const fsvm_index next_check =
            solution->iterations + solution->iterations / 2 + FIRST_CHECK_PASSES;
        memcpy(state->w, state->dual_w, (size_t)(n_classes * state->stride) * sizeof(double));
        ws.epoch.shrinking_threshold = solution->certificate.violation;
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
        FSVM_TRY(fsvm_cs_check(state, CD_PATIENCE));
        if (solution->stop == FSVM_RUNNING && solution->iterations == max_passes)
            solution->stop = FSVM_STALLED;
    }
    return FSVM_OK;
}
