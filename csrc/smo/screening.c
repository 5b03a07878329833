#include "smo/screening.h"

#include "smo/policy.h"

int fsvm_screening_clears(const fsvm_smo_state *state, const fsvm_rounding *rounding,
                          const fsvm_kkt_range *range, fsvm_index i, double residual)
{
    const fsvm_variables *x = &state->x;
    const double error = fsvm_rounding_bound(rounding, state->points, state->problem->rows[i]);
    const double least = fsvm_lesser(range->min_low[0], range->max_up[0]);
    const double most = fsvm_greater(range->min_low[0], range->max_up[0]);
    return (x->upper[i] == 0 || residual - x->epsilon + error < least) &&
           (x->lower[i] == 0 || residual + x->epsilon - error > most);
}

fsvm_status fsvm_screening_sample(const fsvm_smo_state *state, fsvm_gram *single, double bias,
                                  fsvm_list variables, fsvm_list support, const double *weights,
                                  int *pays)
{
    *pays = 0;
    if (state->settings->final_gradient != FSVM_GRADIENT_SCREENED ||
        state->x.coupling != FSVM_ANY_PAIR || variables.count < LEAST_SCREENED_ROWS ||
        !fsvm_rounding_is_bounded(state->points))
        return FSVM_OK;

    fsvm_index sample[SCREENING_SAMPLE], rows[SCREENING_SAMPLE];
    double sums[SCREENING_SAMPLE] = {0};
    for (int s = 0; s < SCREENING_SAMPLE; s++) {
        sample[s] = variables.index[variables.count * s / SCREENING_SAMPLE];
        rows[s] = state->problem->rows[sample[s]];
    }
    FSVM_TRY(
        fsvm_gram_apply(single, (fsvm_list){rows, SCREENING_SAMPLE}, support, weights, NULL, sums));

    fsvm_rounding rounding = {{0}};
    fsvm_rounding_add(&rounding, state->points, support, weights);
    const fsvm_kkt_range optimal = {1, {bias}, {bias}};
    int cleared = 0;
    for (int s = 0; s < SCREENING_SAMPLE; s++)
        cleared += fsvm_screening_clears(state, &rounding, &optimal, sample[s],
                                         state->problem->target[sample[s]] - sums[s]);
    *pays = cleared >= LEAST_CLEARED_FRACTION * SCREENING_SAMPLE;
    return FSVM_OK;
}
