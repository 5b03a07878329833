#include "smo/variables.h"

/* A budget that is spent but for this share is spent: the rest is the rounding of a long sum. */
static const double SPENT = 1e-12;

fsvm_variables fsvm_variables_of(const fsvm_dual *problem, double *beta)
{
    fsvm_variables x = {problem->size,     beta, problem->lower, problem->upper, problem->epsilon,
                        problem->coupling, 0};
    if (problem->coupling == FSVM_NORM_BOUNDED) {
        double slack = problem->budget;
        for (fsvm_index i = 0; i < x.size; i++)
            slack -= fabs(beta[i]);
        x.slack = slack >= SPENT * problem->budget ? slack : 0;
    }
    return x;
}

fsvm_extremes fsvm_variables_measure(const fsvm_variables *x, const double *residual)
{
    fsvm_extremes extremes = {fsvm_variables_groups(x), {0}, {0}};
    for (int group = 0; group < extremes.n_groups; group++) {
        double rise = -FSVM_BARRED, fall = FSVM_BARRED;
        int in_range = 1;
        for (fsvm_index i = 0; i < x->size; i++) {
            rise = fsvm_greater(rise, residual[i] + fsvm_variables_rise_offset(x, i, group));
            fall = fsvm_lesser(fall, residual[i] + fsvm_variables_fall_offset(x, i, group));
            in_range &= fabs(residual[i]) < FSVM_BARRED * DBL_EPSILON;
        }
        extremes.rise[group] = in_range ? rise : NAN;
        extremes.fall[group] = fall;
    }
    return extremes;
}

fsvm_index fsvm_variables_count_free(const fsvm_variables *x)
{
    fsvm_index count = 0;
    for (fsvm_index i = 0; i < x->size; i++)
        count += fsvm_variables_is_free(x, i);
    return count;
}

double fsvm_extremes_violation(const fsvm_extremes *extremes)
{
    const double first = extremes->rise[0] - extremes->fall[0];
    return extremes->n_groups == 1 ? first
                                   : fsvm_greater(extremes->rise[1] - extremes->fall[1], first);
}

double fsvm_extremes_level(const fsvm_extremes *extremes, int group)
{
    const double rise = extremes->rise[group], fall = extremes->fall[group];
    const int can_rise = rise > -FSVM_BARRED / 2, can_fall = fall < FSVM_BARRED / 2;
    if (can_rise && can_fall)
        return (rise + fall) / 2;
    return can_rise ? rise : (can_fall ? fall : 0);
}
