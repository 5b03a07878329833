#include "linear/l2/choice.h"

#include "linear/l2/policy.h"
#include "linear/policy.h"

/* Coordinate descent reads each row twice, and in random order. */
double fsvm_l2_pass_cost(const fsvm_design *design)
{
    if (design->rows->products)
        return (double)design->count * (20 + 0.2 * (double)design->rows->count);
    return 3 * fsvm_design_cost(design);
}

static double typical_steps(int squared)
{
    return squared ? TYPICAL_SQUARED_STEPS : TYPICAL_HINGE_STEPS;
}

double fsvm_l2_newton_cost(const fsvm_design *design, int squared)
{
    if (design->n_features > MAX_FACTOR_SIZE)
        return INFINITY;
    const double step = fsvm_linear_factor_cost(design->n_features) + 2 * fsvm_design_cost(design);
    return 2 * (double)design->count * fsvm_weighted_gram_cost(design->rows) +
           typical_steps(squared) * step;
}

/* Whether a few columns are so large that the others would be lost in the rounding of XX'. */
static int few_columns_dominate(const fsvm_l2_state *state)
{
    const fsvm_design *design = &state->design;
    double largest = 0;
    for (fsvm_index k = 0; k < design->n_features; k++)
        largest = fsvm_greater(largest, state->column_norms[k]);
    fsvm_index large = 0, small = 0;
    for (fsvm_index k = 0; k < design->n_features; k++) {
        large += state->column_norms[k] >= SMALL_COLUMN * largest;
        small += state->column_norms[k] < SMALL_COLUMN * largest && state->column_norms[k] > 0;
    }
    return 2 * large < design->count && small > large;
}

/* The factor over the features is the most accurate, so it is preferred while it is cheap. */
static fsvm_l2_system_kind system_by_shape(const fsvm_design *design, int allows_rows)
{
    allows_rows &= design->count <= MAX_FACTOR_SIZE;
    const int few_rows = allows_rows && 2 * design->count < design->n_features;
    if (design->n_features <= (few_rows ? CHEAP_FACTOR_SIZE : MAX_FACTOR_SIZE))
        return FSVM_FACTOR_FEATURES;
    return allows_rows ? FSVM_FACTOR_ROWS : FSVM_CONJUGATE_GRADIENTS;
}

fsvm_status fsvm_l2_choose_system(fsvm_l2_state *state, fsvm_l2_system_kind *kind)
{
    *kind = system_by_shape(&state->design, 1);
    if (*kind == FSVM_FACTOR_ROWS) {
        FSVM_TRY(fsvm_l2_find_column_norms(state));
        *kind = system_by_shape(&state->design, !few_columns_dominate(state));
    }
    return FSVM_OK;
}

/* Returns the estimated time of one Newton step, with a factor over the features or over the rows.
 */
static double step_cost(const fsvm_design *design)
{
    const int by_rows = system_by_shape(design, 1) == FSVM_FACTOR_ROWS;
    return fsvm_linear_factor_cost(by_rows ? design->count : design->n_features) +
           2 * fsvm_design_cost(design);
}

/* The dual is nearly diagonal if one row at its bound moves the errors little. A free intercept
 * couples all the rows, however small C is. */
static double expected_passes(const fsvm_l2_state *state)
{
    if (fsvm_l2_has_free_bias(state))
        return TYPICAL_PASSES;
    const fsvm_design *design = &state->design;
    double effect = 0;
    for (fsvm_index i = 0; i < design->count; i++)
        effect += state->problem->cost[i] * design->rows->squared_norm[design->chosen[i]];
    return fsvm_lesser(FEWEST_PASSES + TYPICAL_PASSES * effect / (double)design->count,
                       TYPICAL_PASSES);
}

/* Coordinate descent may be much faster or may not converge, so it gets at most the time that
 * Newton's method is expected to take. */
fsvm_index fsvm_l2_choose_passes(const fsvm_l2_state *state)
{
    const fsvm_design *design = &state->design;
    const int squared = state->problem->squared;
    const fsvm_l2_system_kind kind = system_by_shape(design, 1);
    double newton = INFINITY;
    if (kind == FSVM_FACTOR_FEATURES)
        newton = fsvm_l2_newton_cost(design, squared);
    else if (kind == FSVM_FACTOR_ROWS)
        newton = typical_steps(squared) * step_cost(design) +
                 (double)design->count * fsvm_design_cost(design) / 2;
    const double passes = newton / fsvm_l2_pass_cost(design);
    return passes > expected_passes(state) ? (fsvm_index)fsvm_lesser(passes, MAX_CD_PASSES) : 0;
}

int fsvm_l2_polishing_is_cheap(const fsvm_design *design)
{
    const fsvm_rows *rows = design->rows;
    return fsvm_linear_is_small(design->count, (double)rows->stored / (double)rows->count) &&
           step_cost(design) <= CHEAP_STEP;
}
