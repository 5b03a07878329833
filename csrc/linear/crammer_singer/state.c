#include "linear/crammer_singer/state.h"

#include <string.h>

#include "linear/rounding.h"

/* A warm start from other labels can be infeasible, and its gap would then be no bound. */
static void clear_infeasible_rows(fsvm_cs_state *state)
{
    const fsvm_index n_classes = state->problem->n_classes;
    for (fsvm_index i = 0; i < state->design.count; i++) {
        double *u = state->u + i * n_classes;
        int feasible = 1;
        double sum = 0;
        for (fsvm_index k = 0; k < n_classes; k++) {
            feasible &= u[k] >= fsvm_cs_lower_bound(state, i, k);
            sum += u[k];
        }
        if (!feasible || fabs(sum) > FSVM_ERROR_ROUNDING * (double)n_classes)
            memset(u, 0, (size_t)n_classes * sizeof *u);
    }
}

fsvm_status fsvm_cs_state_init(fsvm_cs_state *state, const fsvm_rows *rows,
                               const fsvm_cs_problem *problem, const fsvm_termination *termination,
                               const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_index n_classes = problem->n_classes, stride = rows->n_features + 1;
    fsvm_index *all = fsvm_arena_take(arena, rows->count, sizeof *all);
    *state = (fsvm_cs_state){.problem = problem,
                             .design = fsvm_design_of(rows, all, rows->count, simd, team, arena),
                             .termination = *termination,
                             .stride = stride,
                             .w = termination->solution->w,
                             .u = termination->solution->beta,
                             .best = {INFINITY, INFINITY}};
    state->column_norms = fsvm_arena_take(arena, stride, sizeof(double));
    state->gradient = fsvm_arena_take(arena, rows->count * n_classes, sizeof(double));
    state->dual_w = fsvm_arena_take(arena, n_classes * stride, sizeof(double));
    state->best_w = fsvm_arena_take(arena, n_classes * stride, sizeof(double));
    state->best_u = fsvm_arena_take(arena, rows->count * n_classes, sizeof(double));
    FSVM_TRY(arena->status);
    for (fsvm_index i = 0; i < rows->count; i++)
        all[i] = i;

    const double scale = problem->intercept_scale;
    FSVM_TRY(fsvm_design_column_norms(&state->design, state->column_norms));
    state->column_norms[stride - 1] *= scale;
    for (fsvm_index k = 1; k <= n_classes; k++)
        state->w[k * stride - 1] *= scale > 0 ? 1 / scale : 0;
    clear_infeasible_rows(state);
    return FSVM_OK;
}

void fsvm_cs_state_finish(fsvm_cs_state *state)
{
    for (fsvm_index k = 1; k <= state->problem->n_classes; k++)
        state->w[k * state->stride - 1] *= state->problem->intercept_scale;
}

void fsvm_cs_decide(const fsvm_cs_state *state, fsvm_index i, const double *w, double *out)
{
    for (fsvm_index k = 0; k < state->problem->n_classes; k++)
        out[k] = fsvm_cs_dot(state, i, w + k * state->stride);
}

void fsvm_cs_add(const fsvm_cs_state *state, fsvm_index i, double factor, double *class_w)
{
    if (factor == 0)
        return;
    fsvm_design_add_features(&state->design, i, factor, class_w);
    class_w[state->stride - 1] += factor * state->problem->intercept_scale;
}

void fsvm_cs_row_gradient(const fsvm_cs_state *state, fsvm_index i, double *gradient)
{
    fsvm_cs_decide(state, i, state->w, gradient);
    for (fsvm_index k = 0; k < state->problem->n_classes; k++)
        gradient[k] += k != state->problem->labels[i];
}

/* Michelot's method (1986): shift the variables that are not at their bound until the total is 0,
 * fix those that fall below it, and repeat. The bound of -1 enters the sum only when it is active,
 * so tiny variables keep their digits. */
void fsvm_cs_project(const fsvm_cs_state *state, fsvm_index i, const double *point, double *out)
{
    const fsvm_index n_classes = state->problem->n_classes;
    double largest = point[0], shift = -1;
    for (fsvm_index k = 1; k < n_classes; k++)
        largest = fsvm_greater(largest, point[k]);
    for (fsvm_index last = n_classes + 1;;) {
        double sum = 0;
        fsvm_index count = 0;
        for (fsvm_index k = 0; k < n_classes; k++) {
            const double lower = fsvm_cs_lower_bound(state, i, k);
            const int above = point[k] - largest - shift > lower;
            sum += above ? point[k] - largest : lower;
            count += above;
        }
        if (count >= last || count == 0)
            break;
        shift = sum / (double)count;
        last = count;
    }
    for (fsvm_index k = 0; k < n_classes; k++)
        out[k] = fsvm_greater(fsvm_cs_lower_bound(state, i, k), point[k] - largest - shift);
}

static void dual_w_task(void *context, fsvm_index k, int worker)
{
    const fsvm_cs_state *state = context;
    const fsvm_cs_problem *problem = state->problem;
    double *w = memset(state->dual_w + k * state->stride, 0, (size_t)state->stride * sizeof *w);
    for (fsvm_index i = 0; i < state->design.count; i++)
        fsvm_cs_add(state, i, -problem->cost[i] * state->u[i * problem->n_classes + k], w);
    (void)worker;
}

fsvm_status fsvm_cs_find_dual_w(fsvm_cs_state *state)
{
    return fsvm_threads_run(fsvm_threads_for(state->design.team, fsvm_design_cost(&state->design)),
                            state->problem->n_classes, dual_w_task, state);
}
