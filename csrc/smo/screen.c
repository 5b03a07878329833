#include "smo/screen.h"

enum { SAMPLE = 64, LEAST_ROWS = 8 * SAMPLE };

/* A row costs under half in single precision, and that is lost if it is not cleared. */
static const double LEAST_CLEARED_SHARE = 0.6;

int fsvm_screen_clears(const fsvm_run *run, const fsvm_rounding *rounding,
                       const fsvm_extremes *extremes, fsvm_index i, double residual)
{
    const fsvm_variables *x = &run->x;
    const double error = fsvm_rounding_bound(rounding, run->points, run->problem->rows[i]);
    const double low = fsvm_lesser(extremes->fall[0], extremes->rise[0]);
    const double high = fsvm_greater(extremes->fall[0], extremes->rise[0]);
    return (x->upper[i] == 0 || residual - x->epsilon + error < low) &&
           (x->lower[i] == 0 || residual + x->epsilon - error > high);
}

fsvm_status fsvm_screen_try(const fsvm_run *run, fsvm_gram *single, double level,
                            fsvm_list variables, fsvm_list support, const double *weights,
                            int *pays)
{
    *pays = 0;
    if (run->settings->verdicts != FSVM_SCREENED_VERDICTS || run->x.coupling != FSVM_ANY_PAIR ||
        variables.count < LEAST_ROWS || !fsvm_rounding_is_bounded(run->points))
        return FSVM_OK;

    fsvm_index sample[SAMPLE], rows[SAMPLE];
    double sums[SAMPLE] = {0};
    for (int s = 0; s < SAMPLE; s++) {
        sample[s] = variables.index[variables.count * s / SAMPLE];
        rows[s] = run->problem->rows[sample[s]];
    }
    FSVM_TRY(fsvm_gram_apply(single, (fsvm_list){rows, SAMPLE}, support, weights, NULL, sums));

    fsvm_rounding rounding = {{0}};
    fsvm_rounding_add(&rounding, run->points, support, weights);
    const fsvm_extremes optimal = {1, {level}, {level}};
    int cleared = 0;
    for (int s = 0; s < SAMPLE; s++)
        cleared += fsvm_screen_clears(run, &rounding, &optimal, sample[s],
                                      run->problem->target[sample[s]] - sums[s]);
    *pays = cleared >= LEAST_CLEARED_SHARE * SAMPLE;
    return FSVM_OK;
}
