#include "smo/certificate.h"

/* At the optimum every free variable of a group scores the same. Where none is free, any value
 * between the extremes is optimal. */
static double multiplier(const fsvm_variables *x, const double *residual,
                         const fsvm_extremes *extremes, int group)
{
    const double middle = fsvm_extremes_level(extremes, group);
    double deviations = 0, count = 0;
    for (fsvm_index i = 0; i < x->size; i++) {
        const double offset = fsvm_variables_rise_offset(x, i, group);
        if (fsvm_variables_is_free(x, i) && offset != -FSVM_BARRED) {
            deviations += residual[i] + offset - middle;
            count++;
        }
    }
    return count > 0 ? middle + deviations / count : middle;
}

static void find_multipliers(const fsvm_dual *problem, const fsvm_variables *x,
                             const double *residual, fsvm_certificate *out)
{
    const fsvm_extremes extremes = fsvm_variables_measure(x, residual);
    const double first = multiplier(x, residual, &extremes, 0);
    out->violation = fsvm_greater(0, fsvm_extremes_violation(&extremes));
    out->epsilon = x->epsilon;
    if (x->coupling == FSVM_ANY_PAIR) {
        const int can_rise = extremes.rise[0] > -FSVM_BARRED / 2;
        out->bias = problem->bias_at_top && can_rise ? extremes.rise[0] : first;
        return;
    }
    const double second = multiplier(x, residual, &extremes, 1);
    if (x->coupling == FSVM_NORM_BOUNDED && (x->slack > 0 || first < second)) {
        out->bias = fsvm_greater(first, second);
    } else {
        out->bias = (first + second) / 2;
        out->epsilon = (first - second) / 2;
    }
}

static double weighted_loss(double weight, double excess, fsvm_certificate *out)
{
    if (excess <= 0)
        return 0;
    if (isfinite(weight))
        return weight * excess;
    out->shortfall = fsvm_greater(out->shortfall, excess);
    return 0;
}

fsvm_certificate fsvm_certificate_of(const fsvm_dual *problem, const fsvm_variables *x,
                                     const double *residual)
{
    fsvm_certificate out = {0};
    find_multipliers(problem, x, residual, &out);
    for (fsvm_index i = 0; i < x->size; i++) {
        const double beta = x->beta[i], error = residual[i] - out.bias;
        out.quadratic += beta * (problem->target[i] - residual[i]);
        out.linear += beta * problem->target[i];
        out.norm += fabs(beta);
        out.sum += beta;
        /* A row's own share of the gap is never negative, so this sum does not cancel as the
         * difference of the two objectives would. */
        const double above = error - out.epsilon, below = -error - out.epsilon;
        out.gap += weighted_loss(x->upper[i], above, &out) +
                   weighted_loss(-x->lower[i], below, &out) -
                   fabs(beta) * (beta > 0 ? above : below);
        out.box_violation =
            fsvm_greater(out.box_violation, fsvm_greater(beta - x->upper[i], x->lower[i] - beta));
    }
    return out;
}
