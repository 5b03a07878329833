#include "smo/variables.h"

/* Slack below this fraction of the budget is only the rounding error of summing |b|. */
static const double LEAST_SLACK = 1e-12;

fsvm_variables fsvm_variables_of(const fsvm_dual *problem, double *beta)
{
    fsvm_variables x = {problem->size, beta, problem->lower, problem->upper, problem->epsilon,
                        FSVM_ANY_PAIR, 0,    problem->ridge};
    if (problem->formulation == FSVM_NU_SVC)
        x.coupling = FSVM_NORM_FIXED;
    if (problem->formulation == FSVM_NU_SVR) {
        x.coupling = FSVM_NORM_BOUNDED;
        double slack = problem->budget;
        for (fsvm_index i = 0; i < x.size; i++)
            slack -= fabs(beta[i]);
        x.slack = slack >= LEAST_SLACK * problem->budget ? slack : 0;
    }
    return x;
}

fsvm_kkt_range fsvm_variables_measure(const fsvm_variables *x, const double *residual)
{
    fsvm_kkt_range range = {fsvm_variables_groups(x), {0}, {0}};
    for (int group = 0; group < range.n_groups; group++) {
        double up = -FSVM_EXCLUDED, low = FSVM_EXCLUDED;
        int in_range = 1;
        for (fsvm_index i = 0; i < x->size; i++) {
            up = fsvm_greater(up, residual[i] + fsvm_variables_up_offset(x, i, group));
            low = fsvm_lesser(low, residual[i] + fsvm_variables_low_offset(x, i, group));
            in_range &= fabs(residual[i]) < FSVM_EXCLUDED * DBL_EPSILON;
        }
        range.max_up[group] = in_range ? up : NAN;
        range.min_low[group] = low;
    }
    return range;
}

fsvm_index fsvm_variables_count_free(const fsvm_variables *x)
{
    fsvm_index count = 0;
    for (fsvm_index i = 0; i < x->size; i++)
        count += fsvm_variables_is_free(x, i);
    return count;
}

double fsvm_variables_total_penalty(const fsvm_variables *x)
{
    double total = 0;
    for (fsvm_index i = 0; i < x->size; i++)
        total += fsvm_variables_penalty(x, i);
    return total;
}

double fsvm_kkt_range_violation(const fsvm_kkt_range *range)
{
    const double first = range->max_up[0] - range->min_low[0];
    return range->n_groups == 1 ? first : fsvm_greater(range->max_up[1] - range->min_low[1], first);
}

double fsvm_kkt_range_midpoint(const fsvm_kkt_range *range, int group)
{
    const double up = range->max_up[group], low = range->min_low[group];
    const int has_up = up > -FSVM_EXCLUDED / 2, has_low = low < FSVM_EXCLUDED / 2;
    if (has_up && has_low)
        return (up + low) / 2;
    return has_up ? up : (has_low ? low : 0);
}
