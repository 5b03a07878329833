#include "smo/certificate.h"

#include "base/arena.h"

/* A converged fit has a relative gap of at most max(MOST_GAP, GAP_PER_TOL * tol). */
static const double MOST_GAP = 0.01, GAP_PER_TOL = 10;

/* Limits how far one check lowers the goal, because the relative gap is huge where the dual
 * objective is near 0. */
static const double LEAST_REDUCTION = 1e-3;

/* Where the slope of a convex function of one variable jumps, and by how much. */
typedef struct {
    double at, jump;
} breakpoint;

/* Restores a heap whose root has the highest breakpoint. */
static void sift_down(breakpoint *heap, fsvm_index count, fsvm_index at)
{
    const breakpoint point = heap[at];
    for (fsvm_index child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].at > heap[child].at;
        if (!(heap[child].at > point.at))
            break;
        heap[at] = heap[child];
    }
    heap[at] = point;
}

/* The minimum over s >= least of a function whose slope is curvature * s + last_slope, less the
 * jumps of the breakpoints above s. Usually only the highest few are needed, so they go in a heap.
 */
static double minimise(breakpoint *points, fsvm_index count, double curvature, double last_slope,
                       double least)
{
    for (fsvm_index at = count / 2; at-- > 0;)
        sift_down(points, count, at);
    double slope = last_slope, at = least;
    while (count > 0) {
        const breakpoint point = points[0];
        if (curvature * point.at + slope - point.jump < 0) {
            at = point.at;
            break;
        }
        slope -= point.jump;
        points[0] = points[--count];
        sift_down(points, count, 0);
    }
    return curvature > 0 ? fsvm_greater(at, -slope / curvature) : at;
}

/* The mean score of the free variables of a group, which are all equal at the optimum. If none is
 * free, any value between m and M is optimal. */
static double multiplier(const fsvm_variables *x, const double *residual,
                         const fsvm_kkt_range *range, int group)
{
    const double middle = fsvm_kkt_range_midpoint(range, group);
    double deviations = 0, count = 0;
    for (fsvm_index i = 0; i < x->size; i++) {
        const double offset = fsvm_variables_up_offset(x, i, group);
        if (fsvm_variables_is_free(x, i) && offset != -FSVM_EXCLUDED) {
            deviations += residual[i] + offset - middle;
            count++;
        }
    }
    return count > 0 ? middle + deviations / count : middle;
}

/* The bias is raised by the estimated rounding error, so that rows on the boundary are predicted as
 * inliers. Away from the optimum, the best bias for this w is a quantile of the scores, which still
 * flags a fraction nu of the rows. */
static double one_class_bias(const fsvm_iterate *it, const fsvm_kkt_range *range, double sum,
                             breakpoint *points)
{
    double bias = range->max_up[0] > -FSVM_EXCLUDED / 2 ? range->max_up[0] : range->min_low[0];
    if (!it->converged) {
        for (fsvm_index i = 0; i < it->x->size; i++)
            points[i] = (breakpoint){it->residual[i], it->x->upper[i]};
        bias = minimise(points, it->x->size, 0, sum, fsvm_lesser(bias, range->min_low[0]));
    }
    return bias + it->rounding / 2 + DBL_MIN;
}

static void find_multipliers(const fsvm_iterate *it, breakpoint *points, fsvm_certificate *out)
{
    const fsvm_variables *x = it->x;
    const fsvm_kkt_range range = fsvm_variables_measure(x, it->residual);
    const double first = multiplier(x, it->residual, &range, 0);
    out->violation = fsvm_greater(0, fsvm_kkt_range_violation(&range));
    out->epsilon = x->epsilon;
    if (x->coupling == FSVM_ANY_PAIR) {
        const int one_class = fsvm_formulation_encloses(it->problem->formulation);
        out->bias = one_class ? one_class_bias(it, &range, out->sum, points) : first;
        return;
    }
    const double second = multiplier(x, it->residual, &range, 1);
    if (x->coupling == FSVM_NORM_BOUNDED && (x->slack > 0 || first < second)) {
        out->bias = fsvm_greater(first, second);
    } else {
        out->bias = (first + second) / 2;
        out->epsilon = (first - second) / 2;
    }
}

/* The gaps are sums of terms that are never negative, so they do not cancel as the difference of
 * the two objectives would. */

/* The gap of a regression or a one-class model. An error within `rounding` of the tube counts as on
 * it. */
static double tube_gap(const fsvm_iterate *it, double rounding, const fsvm_certificate *out)
{
    const fsvm_variables *x = it->x;
    double gap = 0;
    for (fsvm_index i = 0; i < x->size; i++) {
        const double error = it->residual[i] - out->bias, excess = fabs(error) - out->epsilon;
        const double cost = error > 0 ? x->upper[i] : -x->lower[i];
        const double size = fabs(x->beta[i]);
        gap += (excess > rounding ? cost : fsvm_lesser(cost, size)) * fsvm_greater(excess, 0) +
               out->epsilon * size - x->beta[i] * error;
    }
    return gap;
}

/* The gap under a squared loss, where a row's loss is its squared excess over 2 D. */
static double squared_gap(const fsvm_iterate *it, double bias)
{
    const fsvm_variables *x = it->x;
    double gap = 0;
    for (fsvm_index i = 0; i < x->size; i++) {
        if (x->ridge[i] == 0)
            continue;
        const double error = it->residual[i] - bias, size = fabs(x->beta[i]);
        const int counts = (error > 0 ? x->upper[i] : x->lower[i]) != 0;
        const double excess = counts ? fsvm_greater(fabs(error) - x->epsilon, 0) : 0;
        const double mismatch = excess - x->ridge[i] * size;
        gap += mismatch / x->ridge[i] * mismatch / 2 + size * (excess + x->epsilon) -
               x->beta[i] * error;
    }
    return gap;
}

/* How far y f falls short of the margin. */
static double shortfall(const fsvm_iterate *it, fsvm_index i, double bias, double margin)
{
    const double error = it->residual[i] - bias;
    return (it->x->upper[i] > 0 ? error : -error) + (margin - fabs(it->problem->target[i]));
}

/* The gap of a classifier. Its primal objective is taken at (1 + s) times the decision function,
 * for the best s >= 0. Rows that tol leaves slightly inside the margin would otherwise cost C each,
 * which can be far more than the objective. */
static double hinge_gap(const fsvm_iterate *it, double bias, double margin, double quadratic,
                        breakpoint *points)
{
    const fsvm_variables *x = it->x;
    fsvm_index count = 0;
    double last_slope = quadratic;
    for (fsvm_index i = 0; i < x->size; i++) {
        const double cost = x->upper[i] - x->lower[i], lack = shortfall(it, i, bias, margin);
        if (cost > 0 && lack > margin)
            last_slope += cost * (lack - margin);
        else if (cost > 0 && lack > 0 && lack < margin)
            points[count++] = (breakpoint){lack / (margin - lack), cost * (margin - lack)};
    }
    const double s = quadratic > 0 && isfinite(last_slope)
                         ? minimise(points, count, quadratic, last_slope, 0)
                         : 0;
    double gap = s * (1 + s / 2) * quadratic;
    for (fsvm_index i = 0; i < x->size; i++) {
        const double cost = x->upper[i] - x->lower[i], lack = shortfall(it, i, bias, margin);
        const int has_loss = cost > 0 && (lack >= margin || lack / (margin - lack) > s);
        gap += (has_loss ? cost * (lack - s * (margin - lack)) : 0) - fabs(x->beta[i]) * lack;
    }
    return gap;
}

static void certify(const fsvm_iterate *it, breakpoint *points, fsvm_certificate *out)
{
    const fsvm_variables *x = it->x;
    const fsvm_dual *problem = it->problem;
    double quadratic = 0, linear = 0, norm = 0;
    *out = (fsvm_certificate){0};
    for (fsvm_index i = 0; i < x->size; i++) {
        const double beta = x->beta[i];
        quadratic += beta * (problem->target[i] - it->residual[i]);
        linear += beta * problem->target[i];
        norm += fabs(beta);
        out->sum += beta;
        out->box_violation =
            fsvm_greater(out->box_violation, fsvm_greater(beta - x->upper[i], x->lower[i] - beta));
    }
    find_multipliers(it, points, out);
    if (x->ridge) {
        out->dual = linear - quadratic / 2 - fsvm_variables_total_penalty(x);
        out->gap = squared_gap(it, out->bias);
    } else if (fsvm_formulation_classifies(problem->formulation)) {
        const double margin = out->epsilon < 0 ? -out->epsilon : 1;
        out->dual = margin * norm - quadratic / 2;
        out->gap = hinge_gap(it, out->bias, margin, quadratic, points);
    } else {
        out->dual = linear - x->epsilon * norm - quadratic / 2;
        out->gap = tube_gap(it, 0, out);
        /* A large C times the rounding error alone can exceed the whole objective. */
        const int is_large = !(out->gap <= MOST_GAP * fabs(out->dual));
        if (is_large && !fsvm_formulation_encloses(problem->formulation))
            out->gap = tube_gap(it, it->rounding, out);
        /* So can the rounding error that the bias was raised by, if a sphere has no radius. */
        if (is_large && problem->formulation == FSVM_SVDD)
            out->gap -= it->rounding * out->sum;
    }
    out->gap = fsvm_greater(0, out->gap);
}

fsvm_status fsvm_certificate_of(const fsvm_iterate *iterate, fsvm_certificate *certificate)
{
    fsvm_arena arena = {0};
    breakpoint *points = fsvm_arena_take(&arena, iterate->x->size, sizeof *points);
    if (points)
        certify(iterate, points, certificate);
    const fsvm_status status = arena.status;
    fsvm_arena_release(&arena);
    return status;
}

double fsvm_certificate_goal(const fsvm_certificate *certificate, double tol)
{
    const double allowed = fsvm_greater(MOST_GAP, GAP_PER_TOL * tol) * fabs(certificate->dual);
    if (certificate->gap <= allowed)
        return INFINITY;
    return certificate->violation * fsvm_greater(allowed / certificate->gap, LEAST_REDUCTION) / 2;
}
