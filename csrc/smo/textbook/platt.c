/* The pseudo-code of Platt's paper, function by function: takeStep, examineExample and the main
 * routine. Signed variables remove its cases for equal and opposite labels. Its error cache is the
 * residual, as E_i = f(x_i) - y_i = bias - residual_i, and is kept for all rows.
 *
 * One departure. The paper stops when no example violates its conditions at the current threshold,
 * which can be short of the optimum or long after it (Keerthi et al., 2001). Here the shared rule
 * decides after each pass, and a pass over all examples starts from the best threshold. */
#include "base/random.h"
#include "smo/textbook/textbook.h"

enum { CHECK_PERIOD = 20000, CHECK_PERIOD_PER_ROW = 20 };

/* The paper's eps: a relative change this small is no progress. */
static const double LEAST_CHANGE = 4 * DBL_EPSILON;

typedef struct {
    fsvm_textbook shared;
    fsvm_variables *x;
    double *residual;
    double bias, tol;
    const double *column_2; /* of K, for the example under examination */
    double *scratch_1, *scratch_2;
    fsvm_random random;
    fsvm_status status;
} platt;

static double error(const platt *p, fsvm_index i)
{
    return p->bias - p->residual[i];
}

/* The change in [low, high] at which slope * change - eta * change^2 / 2 is largest. */
static double best_change(double slope, double eta, double low, double high)
{
    if (eta > 0)
        return fsvm_lesser(fsvm_greater(slope / eta, low), high);
    if (isinf(low) || isinf(high)) /* follow the slope: 0 times infinity would be NaN below */
        return slope > 0 ? high : (slope < 0 ? low : 0);
    const double gain_low = low * (slope - eta * low / 2);
    const double gain_high = high * (slope - eta * high / 2);
    return gain_low > gain_high ? low : (gain_high > gain_low ? high : 0);
}

static void move(fsvm_variables *x, fsvm_index i, double change)
{
    fsvm_variables_move(x, i, change, change > 0 ? x->upper[i] : x->lower[i]);
}

/* A variable inside its bounds must have no error. If neither is, take the middle. */
static void update_threshold(platt *p, fsvm_index i1, fsvm_index i2)
{
    if (fsvm_variables_is_free(p->x, i1))
        p->bias = p->residual[i1];
    else if (fsvm_variables_is_free(p->x, i2))
        p->bias = p->residual[i2];
    else
        p->bias = (p->residual[i1] + p->residual[i2]) / 2;
}

/* Adds the best amount to variable i2 and takes it from i1. True if that ends the search. */
static int take_step(platt *p, fsvm_index i1, fsvm_index i2)
{
    fsvm_variables *x = p->x;
    const double beta1 = x->beta[i1], beta2 = x->beta[i2];
    const double low = fsvm_greater(x->lower[i2] - beta2, beta1 - x->upper[i1]);
    const double high = fsvm_lesser(x->upper[i2] - beta2, beta1 - x->lower[i1]);
    if (i1 == i2 || low == high)
        return 0;
    const double eta = p->shared.diagonal[i1] + p->shared.diagonal[i2] - 2 * p->column_2[i1];
    const double change = best_change(error(p, i1) - error(p, i2), eta, low, high);
    const int reaches_bound = change != 0 && (change == low || change == high);
    if (!reaches_bound && fabs(change) <= LEAST_CHANGE * (fabs(beta1) + fabs(beta2)))
        return 0;

    const double *column_1;
    p->status = isinf(change) ? FSVM_UNBOUNDED
                              : fsvm_textbook_column(&p->shared, i1, p->scratch_1, &column_1);
    if (p->status != FSVM_OK)
        return 1;
    move(x, i1, -change);
    move(x, i2, change);
    for (fsvm_index i = 0; i < x->size; i++)
        p->residual[i] -= change * (p->column_2[i] - column_1[i]);
    update_threshold(p, i1, i2);
    p->shared.state->solution->iterations++;
    return 1;
}

/* The second-choice heuristic: the non-bound example whose error is farthest from that of i2. */
static fsvm_index second_choice(const platt *p, fsvm_index i2)
{
    fsvm_index best = i2;
    for (fsvm_index i = 0; i < p->x->size; i++)
        if (fsvm_variables_is_free(p->x, i) &&
            fabs(error(p, i) - error(p, i2)) > fabs(error(p, best) - error(p, i2)))
            best = i;
    return best;
}

/* Tries partners in turn, from a random one on. */
static int try_each(platt *p, fsvm_index i2, int only_non_bound)
{
    const fsvm_index size = p->x->size, start = fsvm_random_below(&p->random, size);
    for (fsvm_index k = 0; k < size; k++) {
        const fsvm_index i1 = start + k < size ? start + k : start + k - size;
        if ((!only_non_bound || fsvm_variables_is_free(p->x, i1)) && take_step(p, i1, i2))
            return 1;
    }
    return 0;
}

static int examine_example(platt *p, fsvm_index i2)
{
    const fsvm_variables *x = p->x;
    const int violates = (error(p, i2) < -p->tol && x->beta[i2] < x->upper[i2]) ||
                         (error(p, i2) > p->tol && x->beta[i2] > x->lower[i2]);
    if (!violates)
        return 0;
    p->status = fsvm_textbook_column(&p->shared, i2, p->scratch_2, &p->column_2);
    return p->status == FSVM_OK &&
           (take_step(p, second_choice(p, i2), i2) || try_each(p, i2, 1) || try_each(p, i2, 0));
}

static fsvm_status make_pass(platt *p, int examine_all, fsvm_index *n_changed)
{
    const fsvm_smo_state *state = p->shared.state;
    for (fsvm_index i = 0; i < p->x->size; i++) {
        if (!examine_all && !fsvm_variables_is_free(p->x, i))
            continue;
        *n_changed += examine_example(p, i);
        FSVM_TRY(p->status);
        FSVM_TRY(fsvm_monitor_poll(state->team.monitor));
        if (fsvm_smo_termination_limit(state) != FSVM_RUNNING)
            break;
    }
    return FSVM_OK;
}

fsvm_status fsvm_platt_solve(fsvm_smo_state *state)
{
    /* Two errors of half the tolerance make a pair that violates by all of it. */
    platt p = {
        .x = &state->x, .residual = state->solution->residual, .tol = state->settings->tol / 2};
    p.scratch_1 = fsvm_arena_take(&state->arena, state->x.size, sizeof(double));
    p.scratch_2 = fsvm_arena_take(&state->arena, state->x.size, sizeof(double));
    FSVM_TRY(
        fsvm_textbook_init(&p.shared, state, CHECK_PERIOD + CHECK_PERIOD_PER_ROW * state->x.size));

    for (int examine_all = 1; state->solution->stop == FSVM_RUNNING;) {
        fsvm_index n_changed = 0;
        if (examine_all)
            p.bias = p.shared.midpoint;
        FSVM_TRY(make_pass(&p, examine_all, &n_changed));
        FSVM_TRY(fsvm_textbook_review(&p.shared, examine_all && n_changed == 0));
        /* A full pass also follows each termination check, because the passes over the non-bound
         * examples may never end by themselves. */
        examine_all = n_changed == 0 || p.shared.last_check == state->solution->iterations;
    }
    return FSVM_OK;
}
