#include "smo/termination.h"

#include "smo/certificate.h"
#include "smo/policy.h"

/* Terms that all have one sign do not cancel, so their partial sums and errors are larger. */
static const double ONE_SIGN_FACTOR = 16;

/* A violation within this factor of its error bound may be nothing but rounding error. */
static const double NOISE_FACTOR = 4;

/* A converged one-class model accepts at most this share of the weight that it should flag, unless
 * rows tie. Scores that span less than the second figure times their noise all tie by rounding. */
static const double MOST_ACCEPTED = 0.1, LEAST_SPREAD = 100;

/* The residual of row i sums terms of up to s_i s_j |b_j| in size, where s is the error scale of
 * kernel/points.h. The errors of n additions grow as sqrt(n). A term that is skipped is below one
 * rounding of that size (kernel/locality.h). */
static double error_bound(const fsvm_run *run, double scale, double target)
{
    const double growth =
        (2 + (run->points->locality != NULL) + sqrt((double)run->x.size) / 8) *
        (fsvm_formulation_encloses(run->problem->formulation) ? ONE_SIGN_FACTOR : 1);
    return DBL_EPSILON * (growth * scale * fabs(run->scaled_norm) + 4 * fabs(target));
}

static double violation_error(const fsvm_run *run)
{
    return error_bound(run, run->violator_scale, run->violator_target);
}

double fsvm_smo_termination_rounding(const fsvm_run *run)
{
    const double spread = fabs(run->scaled_norm) / sqrt((double)run->x.size);
    return DBL_EPSILON * (run->violator_scale * spread + run->violator_target);
}

double fsvm_smo_termination_noise(const fsvm_run *run)
{
    return NOISE_FACTOR * violation_error(run);
}

static int is_objective_noise(const fsvm_run *run)
{
    return fabs(run->objective) <= fsvm_smo_termination_noise(run) * run->norm;
}

static double score_scale(const fsvm_run *run, const fsvm_kkt_range *range)
{
    const double midpoint = fsvm_kkt_range_midpoint(range, 0);
    if (run->problem->formulation == FSVM_ONE_CLASS)
        return fabs(midpoint);
    if (run->problem->formulation == FSVM_SVDD) /* about sum(b) times the squared radius */
        return is_objective_noise(run) ? run->problem->unit : 2 * fabs(run->objective) / run->norm;
    if (run->problem->formulation != FSVM_NU_SVC)
        return run->problem->unit;
    /* Each multiplier lies between its group's m and M, so this is a lower bound on the margin. */
    const double violation = fsvm_greater(fsvm_kkt_range_violation(range), 0);
    return (fsvm_kkt_range_midpoint(range, 1) - midpoint - violation) / 2;
}

double fsvm_smo_termination_tolerance(const fsvm_run *run, const fsvm_kkt_range *range)
{
    const double scale = score_scale(run, range), noise = fsvm_smo_termination_noise(run);
    if (run->problem->formulation == FSVM_NU_SVC && scale <= noise)
        return -INFINITY;
    return fsvm_lesser(run->settings->tol * scale, fsvm_greater(run->goal, noise)) -
           violation_error(run);
}

/* Whether |w|^2 is lost in rounding, as it is when the origin lies inside one class, or when nu is
 * too small for the overlap of two. The optimum then has w = 0, which no tolerance can confirm. */
static int has_no_margin(const fsvm_run *run)
{
    const fsvm_formulation formulation = run->problem->formulation;
    return (formulation == FSVM_ONE_CLASS || formulation == FSVM_NU_SVC) && is_objective_noise(run);
}

fsvm_stop fsvm_smo_termination_limit(const fsvm_run *run)
{
    if (has_no_margin(run))
        return FSVM_NO_MARGIN;
    if (fsvm_run_updates_left(run) == 0)
        return FSVM_MAX_ITER;
    /* Even with no time left, a solver takes one outer iteration, so that there is a model. */
    return run->solution->outer_iterations > 0 ? fsvm_monitor_stop_reason(run->team.monitor)
                                               : FSVM_RUNNING;
}

/* The error of m - M depends only on the rows that may attain m or M. Other rows may have far
 * larger errors. */
static void find_violator_scales(fsvm_run *run, const double *residual, const fsvm_kkt_range *range)
{
    const fsvm_variables *x = &run->x;
    const double base = error_bound(run, 0, 1), slope = error_bound(run, 1, 0);
    run->violator_scale = run->violator_target = 0;
    for (int group = 0; group < range->n_groups; group++) {
        for (fsvm_index i = 0; i < x->size; i++) {
            const double scale = fsvm_run_error_scale(run, i);
            const double target = fabs(run->problem->target[i]);
            const double error = slope * scale + base * target;
            const double up = residual[i] + fsvm_variables_up_offset(x, i, group);
            const double low = residual[i] + fsvm_variables_low_offset(x, i, group);
            if ((up > -FSVM_EXCLUDED / 2 && up + error >= range->max_up[group]) ||
                (low < FSVM_EXCLUDED / 2 && low - error <= range->min_low[group])) {
                run->violator_scale = fsvm_greater(run->violator_scale, scale);
                run->violator_target = fsvm_greater(run->violator_target, target);
            }
        }
    }
}

fsvm_kkt_range fsvm_smo_termination_measure(fsvm_run *run, const double *residual)
{
    const double *beta = run->x.beta;
    double norm = 0, scaled_norm = 0, twice_smooth_part = 0;
    for (fsvm_index i = 0; i < run->x.size; i++) {
        norm += fabs(beta[i]);
        scaled_norm += fabs(beta[i]) * fsvm_run_error_scale(run, i);
        twice_smooth_part += beta[i] * (run->problem->target[i] + residual[i]);
    }
    run->norm = norm;
    run->scaled_norm = scaled_norm;
    run->objective = twice_smooth_part / 2 - run->x.epsilon * norm;
    const fsvm_kkt_range range = fsvm_variables_measure(&run->x, residual);
    find_violator_scales(run, residual, &range);
    return range;
}

static void count_idle_checks(fsvm_run *run, double violation)
{
    run->idle_checks++;
    if (violation > 0 && violation < PROGRESS_FACTOR * run->best_violation) {
        run->best_violation = violation;
        run->idle_checks = 0;
    }
}

static fsvm_status certify(fsvm_run *run, int converged)
{
    fsvm_solution *solution = run->solution;
    const double rounding =
        fsvm_formulation_encloses(run->problem->formulation)
            ? violation_error(run)
            : fsvm_lesser(fsvm_smo_termination_noise(run), run->settings->tol * run->problem->unit);
    const fsvm_iterate iterate = {run->problem, &run->x, solution->residual, rounding, converged};
    return fsvm_certificate_of(&iterate, &solution->certificate);
}

/* Whether a one-class model accepts many rows that are at their bound, and so should be outliers.
 * At the exact optimum such rows tie on the boundary, as equal or symmetric rows do. But a nearly
 * constant kernel can make all rows tie by rounding alone. */
static int flags_too_few(const fsvm_run *run, double violation)
{
    const fsvm_solution *solution = run->solution;
    const double noise = fsvm_smo_termination_noise(run), bias = solution->certificate.bias;
    double accepted = 0, spread = 0;
    for (fsvm_index i = 0; i < run->x.size; i++) {
        const double beta = run->x.beta[i], excess = solution->residual[i] - bias;
        accepted += beta >= run->x.upper[i] && excess <= 0 ? beta : 0;
        spread = fsvm_greater(spread, run->x.upper[i] > 0 ? fabs(excess) : 0);
    }
    const int is_nearly_constant = run->problem->resolution < run->problem->unit;
    return accepted > MOST_ACCEPTED * run->norm &&
           (violation > noise || (is_nearly_constant && spread < LEAST_SPREAD * noise));
}

static fsvm_status check_convergence(fsvm_run *run, const fsvm_kkt_range *range)
{
    fsvm_solution *solution = run->solution;
    solution->tolerance = fsvm_smo_termination_tolerance(run, range);
    const double violation = fsvm_kkt_range_violation(range);
    if (!(violation <= solution->tolerance))
        return FSVM_OK;
    FSVM_TRY(certify(run, 1));
    double needed = fsvm_certificate_goal(&solution->certificate, run->settings->tol);
    if (fsvm_formulation_encloses(run->problem->formulation) && flags_too_few(run, violation))
        needed = fsvm_lesser(needed, violation / 100);
    run->goal = fsvm_lesser(run->goal, needed);
    if (isinf(needed))
        solution->stop = FSVM_CONVERGED;
    return FSVM_OK;
}

fsvm_status fsvm_smo_termination_check(fsvm_run *run, fsvm_kkt_range *range)
{
    fsvm_solution *solution = run->solution;
    *range = fsvm_smo_termination_measure(run, solution->residual);
    const double violation = fsvm_kkt_range_violation(range);
    if (isnan(violation) || !isfinite(run->objective))
        return FSVM_OVERFLOW;

    solution->rounding = violation_error(run);
    FSVM_TRY(check_convergence(run, range));
    if (solution->stop == FSVM_RUNNING)
        solution->stop = fsvm_smo_termination_limit(run);
    if (solution->stop == FSVM_RUNNING) {
        count_idle_checks(run, violation);
        solution->stop = fsvm_policy_reason_to_give_up(violation, fsvm_smo_termination_noise(run),
                                                       run->idle_checks);
    }
    if (solution->stop == FSVM_ROUNDING || solution->stop == FSVM_STALLED) {
        run->goal = INFINITY;
        FSVM_TRY(check_convergence(run, range));
    }
    if (solution->stop != FSVM_CONVERGED && solution->stop != FSVM_RUNNING)
        FSVM_TRY(certify(run, 0));
    return fsvm_run_checkpoint(run, violation, run->x.size);
}
