#include "smo/termination.h"

#include "smo/certificate.h"
#include "smo/policy.h"

/* Terms that all have one sign do not cancel, so their partial sums and errors are larger. */
static const double ONE_SIGN_FACTOR = 16;

/* A violation within this factor of its estimated error may be nothing but rounding error. */
static const double NOISE_FACTOR = 4;

/* A converged one-class model accepts at most this share of the weight that it should flag, unless
 * rows tie. Scores that span less than the second figure times their noise all tie by rounding. */
static const double MOST_ACCEPTED = 0.1, LEAST_SPREAD = 100;

/* An estimate of a residual's rounding error, and no bound: it assumes that the roundings are
 * independent, and in the worst case they would grow as n.
 *
 * The residual of row i sums terms of up to s_i s_j |b_j| in size, where s is the error scale of
 * kernel/points.h. The errors of n additions grow as sqrt(n). A term that is skipped is below one
 * rounding of that size (kernel/locality.h). */
static double estimated_error(const fsvm_smo_state *state, double scale, double target)
{
    const double growth =
        (2 + (state->points->locality != NULL) + sqrt((double)state->x.size) / 8) *
        (fsvm_formulation_encloses(state->problem->formulation) ? ONE_SIGN_FACTOR : 1);
    return DBL_EPSILON * (growth * scale * fabs(state->scaled_norm) + 4 * fabs(target));
}

static double violation_error(const fsvm_smo_state *state)
{
    return estimated_error(state, state->violator_scale, state->violator_target);
}

double fsvm_smo_termination_rounding(const fsvm_smo_state *state)
{
    const double spread = fabs(state->scaled_norm) / sqrt((double)state->x.size);
    return DBL_EPSILON * (state->violator_scale * spread + state->violator_target);
}

double fsvm_smo_termination_noise(const fsvm_smo_state *state)
{
    return NOISE_FACTOR * violation_error(state);
}

static int is_objective_noise(const fsvm_smo_state *state)
{
    return fabs(state->objective) <= fsvm_smo_termination_noise(state) * state->norm;
}

static double score_scale(const fsvm_smo_state *state, const fsvm_kkt_range *range)
{
    const double midpoint = fsvm_kkt_range_midpoint(range, 0);
    if (state->problem->formulation == FSVM_ONE_CLASS)
        return fabs(midpoint);
    if (state->problem->formulation == FSVM_SVDD) /* about sum(b) times the squared radius */
        return is_objective_noise(state) ? state->problem->unit
                                         : 2 * fabs(state->objective) / state->norm;
    if (state->problem->formulation != FSVM_NU_SVC)
        return state->problem->unit;
    /* Each multiplier lies between its group's m and M, so this is a lower bound on the margin. */
    const double violation = fsvm_greater(fsvm_kkt_range_violation(range), 0);
    return (fsvm_kkt_range_midpoint(range, 1) - midpoint - violation) / 2;
}

double fsvm_smo_termination_tolerance(const fsvm_smo_state *state, const fsvm_kkt_range *range)
{
    const double scale = score_scale(state, range), noise = fsvm_smo_termination_noise(state);
    if (state->problem->formulation == FSVM_NU_SVC && scale <= noise)
        return -INFINITY;
    return fsvm_lesser(state->settings->tol * scale, fsvm_greater(state->goal, noise)) -
           violation_error(state);
}

/* Whether |w|^2 is lost in rounding, as it is when the origin lies inside one class, or when nu is
 * too small for the overlap of two. The optimum then has w = 0, which no tolerance can confirm. */
static int has_no_margin(const fsvm_smo_state *state)
{
    const fsvm_formulation formulation = state->problem->formulation;
    return (formulation == FSVM_ONE_CLASS || formulation == FSVM_NU_SVC) &&
           is_objective_noise(state);
}

fsvm_stop fsvm_smo_termination_limit(const fsvm_smo_state *state)
{
    if (has_no_margin(state))
        return FSVM_NO_MARGIN;
    if (fsvm_smo_state_updates_left(state) == 0)
        return FSVM_MAX_ITER;
    /* Even with no time left, a solver takes one outer iteration, so that there is a model. */
    return state->solution->outer_iterations > 0 ? fsvm_monitor_stop_reason(state->team.monitor)
                                                 : FSVM_RUNNING;
}

/* The error of m - M depends only on the rows that may attain m or M. Other rows may have far
 * larger errors. */
static void find_violator_scales(fsvm_smo_state *state, const double *residual,
                                 const fsvm_kkt_range *range)
{
    const fsvm_variables *x = &state->x;
    const double base = estimated_error(state, 0, 1), slope = estimated_error(state, 1, 0);
    state->violator_scale = state->violator_target = 0;
    for (int group = 0; group < range->n_groups; group++) {
        for (fsvm_index i = 0; i < x->size; i++) {
            const double scale = fsvm_smo_state_error_scale(state, i);
            const double target = fabs(state->problem->target[i]);
            const double error = slope * scale + base * target;
            const double up = residual[i] + fsvm_variables_up_offset(x, i, group);
            const double low = residual[i] + fsvm_variables_low_offset(x, i, group);
            if ((up > -FSVM_EXCLUDED / 2 && up + error >= range->max_up[group]) ||
                (low < FSVM_EXCLUDED / 2 && low - error <= range->min_low[group])) {
                state->violator_scale = fsvm_greater(state->violator_scale, scale);
                state->violator_target = fsvm_greater(state->violator_target, target);
            }
        }
    }
}

fsvm_kkt_range fsvm_smo_termination_measure(fsvm_smo_state *state, const double *residual)
{
    const double *beta = state->x.beta;
    double norm = 0, scaled_norm = 0, twice_smooth_part = 0;
    for (fsvm_index i = 0; i < state->x.size; i++) {
        norm += fabs(beta[i]);
        scaled_norm += fabs(beta[i]) * fsvm_smo_state_error_scale(state, i);
        twice_smooth_part += beta[i] * (state->problem->target[i] + residual[i]);
    }
    state->norm = norm;
    state->scaled_norm = scaled_norm;
    state->objective = twice_smooth_part / 2 - fsvm_variables_total_penalty(&state->x);
    const fsvm_kkt_range range = fsvm_variables_measure(&state->x, residual);
    find_violator_scales(state, residual, &range);
    return range;
}

static void count_idle_checks(fsvm_smo_state *state, double violation)
{
    state->idle_checks++;
    if (violation > 0 && violation < PROGRESS_FACTOR * state->best_violation) {
        state->best_violation = violation;
        state->idle_checks = 0;
    }
}

static fsvm_status certify(fsvm_smo_state *state, int converged)
{
    fsvm_solution *solution = state->solution;
    const double rounding = fsvm_formulation_encloses(state->problem->formulation)
                                ? violation_error(state)
                                : fsvm_lesser(fsvm_smo_termination_noise(state),
                                              state->settings->tol * state->problem->unit);
    const fsvm_iterate iterate = {state->problem, &state->x, solution->residual, rounding,
                                  converged};
    return fsvm_certificate_of(&iterate, &solution->certificate);
}

/* Whether a one-class model accepts many rows that are at their bound, and so should be outliers.
 * At the exact optimum such rows tie on the boundary, as equal or symmetric rows do. But a nearly
 * constant kernel can make all rows tie by rounding alone. */
static int flags_too_few(const fsvm_smo_state *state, double violation)
{
    const fsvm_solution *solution = state->solution;
    const double noise = fsvm_smo_termination_noise(state), bias = solution->certificate.bias;
    double accepted = 0, spread = 0;
    for (fsvm_index i = 0; i < state->x.size; i++) {
        const double beta = state->x.beta[i], excess = solution->residual[i] - bias;
        accepted += beta >= state->x.upper[i] && excess <= 0 ? beta : 0;
        spread = fsvm_greater(spread, state->x.upper[i] > 0 ? fabs(excess) : 0);
    }
    const int is_nearly_constant = state->problem->resolution < state->problem->unit;
    return accepted > MOST_ACCEPTED * state->norm &&
           (violation > noise || (is_nearly_constant && spread < LEAST_SPREAD * noise));
}

static fsvm_status check_convergence(fsvm_smo_state *state, const fsvm_kkt_range *range)
{
    fsvm_solution *solution = state->solution;
    solution->tolerance = fsvm_smo_termination_tolerance(state, range);
    const double violation = fsvm_kkt_range_violation(range);
    if (!(violation <= solution->tolerance))
        return FSVM_OK;
    FSVM_TRY(certify(state, 1));
    double needed = fsvm_certificate_goal(&solution->certificate, state->settings->tol);
    if (fsvm_formulation_encloses(state->problem->formulation) && flags_too_few(state, violation))
        needed = fsvm_lesser(needed, violation / 100);
    state->goal = fsvm_lesser(state->goal, needed);
    if (isinf(needed))
        solution->stop = FSVM_CONVERGED;
    return FSVM_OK;
}

fsvm_status fsvm_smo_termination_check(fsvm_smo_state *state, fsvm_kkt_range *range)
{
    fsvm_solution *solution = state->solution;
    *range = fsvm_smo_termination_measure(state, solution->residual);
    const double violation = fsvm_kkt_range_violation(range);
    if (isnan(violation) || !isfinite(state->objective))
        return FSVM_OVERFLOW;

    solution->rounding = violation_error(state);
    FSVM_TRY(check_convergence(state, range));
    if (solution->stop == FSVM_RUNNING)
        solution->stop = fsvm_smo_termination_limit(state);
    if (solution->stop == FSVM_RUNNING) {
        count_idle_checks(state, violation);
        solution->stop = fsvm_policy_reason_to_give_up(violation, fsvm_smo_termination_noise(state),
                                                       state->idle_checks);
    }
    if (solution->stop == FSVM_ROUNDING || solution->stop == FSVM_STALLED) {
        state->goal = INFINITY;
        FSVM_TRY(check_convergence(state, range));
    }
    if (solution->stop != FSVM_CONVERGED && solution->stop != FSVM_RUNNING)
        FSVM_TRY(certify(state, 0));
    return fsvm_smo_state_checkpoint(state, violation, state->x.size);
}
