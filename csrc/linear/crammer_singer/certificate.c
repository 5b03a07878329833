#include "linear/crammer_singer/certificate.h"

#include <limits.h>
#include <string.h>

/* Rows that use one class's weights while they are in the processor's cache. */
enum { BLOCK_ROWS = 256 };

static void gradient_slice(void *context, fsvm_slice slice)
{
    const fsvm_cs_state *state = context;
    const fsvm_cs_problem *problem = state->problem;
    for (fsvm_index first = slice.first; first < slice.end; first += BLOCK_ROWS)
        for (fsvm_index k = 0; k < problem->n_classes; k++)
            for (fsvm_index i = first; i < fsvm_min(first + BLOCK_ROWS, slice.end); i++)
                state->gradient[i * problem->n_classes + k] =
                    fsvm_cs_dot(state, i, state->w + k * state->stride) + (k != problem->labels[i]);
}

fsvm_status fsvm_cs_certify(fsvm_cs_state *state)
{
    const fsvm_cs_problem *problem = state->problem;
    const fsvm_index n_classes = problem->n_classes, size = n_classes * state->stride;
    FSVM_TRY(fsvm_cs_find_dual_w(state));
    FSVM_TRY(fsvm_design_pass(&state->design, gradient_slice, state, NULL));

    fsvm_linear_certificate out = {.primal = state->design.sum->dot(state->w, state->w, size) / 2};
    double squares = 0;
    state->n_support = 0;
    for (fsvm_index i = 0; i < state->design.count; i++) {
        const double *gradient = state->gradient + i * n_classes, cost = problem->cost[i];
        const fsvm_cs_row row = fsvm_cs_certify_row(state, i, gradient);
        const double beta = cost * state->u[i * n_classes + problem->labels[i]];
        out.primal += cost * row.loss;
        out.gap += cost * row.gap;
        out.violation = fsvm_greater(out.violation, cost > 0 ? row.violation : 0);
        squares += beta * beta;
        state->n_support += beta != 0;
    }
    if (!isfinite(squares))
        return FSVM_OVERFLOW;
    state->row_gap = out.gap;
    const double rounding = fsvm_sum_rounding(state->design.count) * sqrt(squares);
    for (fsvm_index k = 0, e = 0; k < n_classes; k++) {
        for (fsvm_index f = 0; f < state->stride; f++, e++) {
            const double distance = fsvm_soft_threshold(state->w[e] - state->dual_w[e],
                                                        rounding * state->column_norms[f]);
            out.gap += distance * distance / 2;
        }
    }
    state->termination.solution->certificate = out;
    return fsvm_linear_certificate_status(&out);
}

static void copy_point(const fsvm_cs_state *state, double *w, double *u, const double *from_w,
                       const double *from_u)
{
    const size_t class_bytes = (size_t)state->problem->n_classes * sizeof(double);
    memcpy(w, from_w, (size_t)state->stride * class_bytes);
    memcpy(u, from_u, (size_t)state->design.count * class_bytes);
}

fsvm_status fsvm_cs_check(fsvm_cs_state *state, int patience)
{
    FSVM_TRY(fsvm_cs_certify(state));
    FSVM_TRY(fsvm_termination_check(&state->termination,
                                    fsvm_termination_relative_gap(&state->termination),
                                    state->n_support, patience));
    const fsvm_merit merit = fsvm_termination_merit(&state->termination);
    if (!fsvm_merit_is_worse(merit, state->best)) {
        state->best = merit;
        copy_point(state, state->best_w, state->best_u, state->w, state->u);
    }
    return FSVM_OK;
}

fsvm_status fsvm_cs_restore_best(fsvm_cs_state *state)
{
    fsvm_linear_solution *solution = state->termination.solution;
    const fsvm_stop stop = solution->stop;
    copy_point(state, state->w, state->u, state->best_w, state->best_u);
    FSVM_TRY(fsvm_cs_check(state, INT_MAX));
    solution->stop = solution->stop == FSVM_CONVERGED ? FSVM_CONVERGED : stop;
    return FSVM_OK;
}
