#include "linear/l2/certificate.h"

#include <limits.h>
#include <string.h>

#include "linear/l2/policy.h"

typedef struct {
    double loss, capped_loss, gap, beta_squares;
    double max_up, min_low; /* m and M of LIBSVM: the extremes of the two derivatives */
    fsvm_index n_support;
    double w_squares; /* of the total alone */
} row_totals;

typedef struct {
    fsvm_l2_state *state;
    int w_is_zero; /* as at a cold start */
    row_totals of_slice[FSVM_MAX_SLICES];
} totals_job;

static void total_slice(void *context, fsvm_slice slice)
{
    totals_job *job = context;
    const fsvm_l2_state *state = job->state;
    const fsvm_linear_problem problem = *state->problem;
    row_totals sum = {0, 0, 0, 0, -INFINITY, INFINITY, 0, 0};
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        double error =
            problem.target[i] - (job->w_is_zero ? state->w[state->design.n_features]
                                                : fsvm_design_dot(&state->design, i, state->w));
        state->error[i] = error;
        if (problem.cost[i] == 0)
            continue;
        const double u = state->beta[i] / problem.cost[i];
        const fsvm_derivatives derivatives = fsvm_loss_derivatives(&problem, i, error, u);
        /* Within its rounding, take the error that is nearest to the row's KKT condition. */
        const double allowance = fsvm_l2_error_allowance(state, i);
        error -= fsvm_clip(fsvm_greater(derivatives.up, 0) + fsvm_lesser(derivatives.low, 0),
                           (fsvm_range){-allowance, allowance});
        const double loss = fsvm_loss_value(&problem, i, error);
        sum.loss += problem.cost[i] * loss;
        sum.capped_loss += problem.cost[i] * fsvm_lesser(loss, problem.ordinary_error);
        sum.gap += problem.cost[i] * fsvm_loss_gap(&problem, i, error, u);
        sum.beta_squares += state->beta[i] * state->beta[i];
        sum.max_up = fsvm_greater(sum.max_up, derivatives.up);
        sum.min_low = fsvm_lesser(sum.min_low, derivatives.low);
        sum.n_support += u != 0;
    }
    job->of_slice[slice.index] = sum;
}

static fsvm_status total_rows(fsvm_l2_state *state, row_totals *total)
{
    const double w_squares = state->design.sum->dot(state->w, state->w, state->design.n_features);
    state->w_norm = sqrt(w_squares);
    totals_job job = {.state = state, .w_is_zero = state->w_norm == 0};
    for (fsvm_index k = 0; job.w_is_zero && k < state->design.n_features; k++)
        job.w_is_zero = state->w[k] == 0; /* a square can underflow */
    FSVM_TRY(fsvm_design_pass(&state->design, total_slice, &job, NULL));
    *total = job.of_slice[0];
    total->w_squares = w_squares;
    for (int s = 1; s < state->design.slices; s++) {
        total->loss += job.of_slice[s].loss;
        total->capped_loss += job.of_slice[s].capped_loss;
        total->gap += job.of_slice[s].gap;
        total->beta_squares += job.of_slice[s].beta_squares;
        total->max_up = fsvm_greater(total->max_up, job.of_slice[s].max_up);
        total->min_low = fsvm_lesser(total->min_low, job.of_slice[s].min_low);
        total->n_support += job.of_slice[s].n_support;
    }
    return FSVM_OK;
}

/* |w - X'beta|^2 + (b / s - s sum(beta))^2. Each entry of X'beta is allowed an error of `rounding`
 * times its column's norm. */
static double squared_distance_to_dual(const fsvm_l2_state *state, double rounding)
{
    const fsvm_design *design = &state->design;
    const fsvm_index n_features = design->n_features;
    const double scale = state->problem->intercept_scale, *sums = state->xt_beta;
    double beta_sum = 0, squares = 0;
    if (!fsvm_l2_has_free_bias(state)) {
        /* A large centre magnifies the rounding of sum(beta). Within that rounding, take the sum
         * that minimises the distance. */
        double numerator = state->bias, denominator = scale * scale;
        for (fsvm_index k = 0; design->rows->centre && k < n_features; k++) {
            numerator += design->rows->centre[k] * (state->w[k] - sums[k]);
            denominator += design->rows->centre[k] * design->rows->centre[k];
        }
        const double allowance = rounding * sqrt((double)design->count);
        beta_sum =
            fsvm_clip(denominator > 0 ? numerator / denominator : 0,
                      (fsvm_range){sums[n_features] - allowance, sums[n_features] + allowance});
        const double distance = scale > 0 ? state->bias / scale - scale * beta_sum : 0;
        squares = distance * distance;
    }
    for (fsvm_index k = 0; k < n_features; k++) {
        const double allowance = rounding > 0 ? rounding * state->column_norms[k] : 0;
        const double distance = fsvm_soft_threshold(
            state->w[k] - sums[k] - fsvm_design_centre(design, k) * beta_sum, allowance);
        squares += distance * distance;
    }
    return squares;
}

static double gap_at(const fsvm_l2_state *state, double squared_distance)
{
    return state->row_gap + squared_distance / 2;
}

/* Under stops_on_violation it is that of the model X'beta. No decision value of that model is
 * further from w's than the distance times the largest norm of a row. */
static double violation_at(const fsvm_l2_state *state, double squared_distance)
{
    if (!state->termination.settings.stops_on_violation)
        return state->row_violation;
    const double shift =
        sqrt(squared_distance) * sqrt(state->design.rows->largest_squared_norm + 1);
    return state->row_violation + 2 * shift;
}

static double measure_at(const fsvm_l2_state *state, double squared_distance)
{
    if (state->termination.settings.stops_on_violation)
        return violation_at(state, squared_distance);
    const double gap = gap_at(state, squared_distance);
    return gap > 0 ? gap / fsvm_termination_objective(&state->termination) : 0;
}

/* If no variable is free, a whole interval of intercepts is optimal: take its middle, as LIBSVM
 * does. Otherwise a small gap implies a good intercept. The violation m - M does not depend on the
 * intercept, so under that stopping rule it is moved to where M <= 0 <= m. */
static fsvm_status choose_free_bias(fsvm_l2_state *state, const row_totals *rows)
{
    double shift = 0;
    if (rows->max_up < rows->min_low)
        shift = (rows->max_up + rows->min_low) / 2;
    else if (state->termination.settings.stops_on_violation)
        shift = fsvm_clip(0, (fsvm_range){rows->min_low, rows->max_up});
    if (shift == 0 || !isfinite(shift))
        return FSVM_OK;
    state->w[state->design.n_features] += shift;
    row_totals after;
    FSVM_TRY(total_rows(state, &after));
    fsvm_linear_certificate *certificate = &state->termination.solution->certificate;
    certificate->primal = after.loss + after.w_squares / 2;
    certificate->gap =
        fsvm_greater(0, certificate->gap - state->row_gap) + fsvm_greater(0, after.gap);
    return FSVM_OK;
}

static void keep_if_best(fsvm_l2_state *state)
{
    const fsvm_merit merit = fsvm_termination_merit(&state->termination);
    if (fsvm_merit_is_worse(merit, state->best))
        return;
    state->best = merit;
    memcpy(state->best_w, state->w, (size_t)(state->design.n_features + 1) * sizeof(double));
    memcpy(state->best_beta, state->beta, (size_t)state->problem->size * sizeof(double));
    state->best_bias = state->bias;
}

/* Adds the distance between w and X'beta to the certificate. The allowance for its rounding needs
 * the columns' norms, which take a pass, so it is applied only if it could change the measure. */
static fsvm_status add_distance(fsvm_l2_state *state, double rounding, double *measure)
{
    const fsvm_design *design = &state->design;
    const double tol = state->termination.settings.tol;
    const double max_allowance =
        rounding * sqrt((double)design->count * design->rows->largest_squared_norm);
    double squares = squared_distance_to_dual(state, 0);
    const double least = fsvm_greater(0, sqrt(squares) - max_allowance);
    if (design->rows->centre || least < (1 - ALLOWANCE_EFFECT) * sqrt(squares)) {
        if (measure_at(state, squares) >
            fsvm_greater(tol, (1 + ALLOWANCE_EFFECT) * measure_at(state, 0))) {
            FSVM_TRY(fsvm_l2_find_column_norms(state));
            squares = squared_distance_to_dual(state, rounding);
        }
    }
    fsvm_linear_certificate *certificate = &state->termination.solution->certificate;
    certificate->gap = gap_at(state, squares);
    certificate->violation = violation_at(state, squares);
    *measure = measure_at(state, squares);
    return FSVM_OK;
}

/* xt_beta is that of the state's beta. */
static fsvm_status certify(fsvm_l2_state *state, row_totals *rows, double *measure)
{
    const fsvm_design *design = &state->design;
    const double scale = state->problem->intercept_scale;
    const int free_bias = fsvm_l2_has_free_bias(state);
    if (!free_bias)
        state->w[design->n_features] = state->bias + fsvm_design_centre_dot(design, state->w);
    FSVM_TRY(total_rows(state, rows));
    if (!isfinite(rows->beta_squares)) /* an infinite allowance would certify anything */
        return FSVM_OVERFLOW;

    const double bias_term = free_bias || scale == 0 ? 0 : state->bias / scale;
    fsvm_linear_certificate *certificate = &state->termination.solution->certificate;
    const double penalty = (rows->w_squares + bias_term * bias_term) / 2;
    certificate->primal = rows->loss + penalty;
    certificate->capped_primal = rows->capped_loss + penalty;
    certificate->equality_residual = free_bias ? fabs(state->xt_beta[design->n_features]) : 0;
    state->row_gap = fsvm_greater(0, rows->gap);
    state->row_violation = fsvm_greater(0, free_bias ? rows->max_up - rows->min_low
                                                     : fsvm_greater(rows->max_up, -rows->min_low));

    const double rounding = fsvm_sum_rounding(design->count) * sqrt(rows->beta_squares);
    state->beta_sum_rounding = rounding * sqrt((double)design->count);
    FSVM_TRY(add_distance(state, rounding, measure));
    return fsvm_linear_certificate_status(certificate);
}

fsvm_status fsvm_l2_certify(fsvm_l2_state *state)
{
    row_totals rows;
    double measure;
    FSVM_TRY(fsvm_l2_find_xt_beta(state));
    return certify(state, &rows, &measure);
}

static fsvm_status check(fsvm_l2_state *state, int patience)
{
    row_totals rows;
    double measure;
    FSVM_TRY(certify(state, &rows, &measure));
    FSVM_TRY(fsvm_termination_check(&state->termination, measure, rows.n_support, patience));
    if (fsvm_l2_has_free_bias(state) && state->termination.solution->stop == FSVM_CONVERGED)
        FSVM_TRY(choose_free_bias(state, &rows));
    keep_if_best(state);
    return FSVM_OK;
}

fsvm_status fsvm_l2_check(fsvm_l2_state *state, int patience)
{
    FSVM_TRY(fsvm_l2_find_xt_beta(state));
    return check(state, patience);
}

fsvm_status fsvm_l2_check_dual(fsvm_l2_state *state, double free_bias, int patience)
{
    FSVM_TRY(fsvm_l2_set_w_from_beta(state));
    state->w[state->design.n_features] = free_bias;
    return check(state, patience);
}

fsvm_status fsvm_l2_restore_best(fsvm_l2_state *state)
{
    fsvm_linear_solution *solution = state->termination.solution;
    const fsvm_stop stop = solution->stop;
    memcpy(state->w, state->best_w, (size_t)(state->design.n_features + 1) * sizeof(double));
    memcpy(state->beta, state->best_beta, (size_t)state->problem->size * sizeof(double));
    state->bias = state->best_bias;
    FSVM_TRY(fsvm_l2_check(state, INT_MAX));
    solution->stop = solution->stop == FSVM_CONVERGED ? FSVM_CONVERGED : stop;
    return FSVM_OK;
}
