/* Gradient ascent on the dual: beta <- P(beta + gradient / L), where P finds the nearest point of
 * the box with sum(beta) = 0. Every iterate is therefore feasible.
 *
 * The step 1 / L is safe once L is at least the curvature along it, and L is doubled until it is.
 * The step is taken from a point a little ahead of beta, which is Beck and Teboulle's FISTA (2009),
 * and needs about the square root of the plain method's steps. A step that would lower the
 * objective is dropped together with that momentum (O'Donoghue and Candes, 2015), so the objective
 * never falls. */
#include "smo/textbook/textbook.h"

enum { CHECK_PERIOD = 2000 };

/* L is lowered after each step, because the curvature falls as variables reach their bounds. */
static const double L_DECAY = 0.9;

/* A step of more than this many times the side of the box gains nothing, and makes the projection
 * inaccurate. */
static const double LONGEST_STEP = 1e3;

typedef struct {
    double *beta, *gradient;
} point;

typedef struct {
    fsvm_textbook shared;
    const fsvm_variables *x;
    point current, extrapolated, trial;
    double *unprojected;
    double L, least_L;
    fsvm_index n_accelerated; /* steps since the momentum was dropped */
} ascent;

/* A value within the tolerance of a bound is set to it, or it would count as a free support
 * vector. */
static double clip(const fsvm_variables *x, fsvm_index i, double value, double tolerance)
{
    return value <= x->lower[i] + tolerance
               ? x->lower[i]
               : (value >= x->upper[i] - tolerance ? x->upper[i] : value);
}

/* The projection is clip(v - shift), for the shift that makes its sum 0. That sum falls with the
 * shift and is piecewise linear, so Newton's method lands on the root once it is on the right
 * piece. Bisection keeps it inside a bracket until then. */
static void project(const fsvm_variables *x, const double *v, double *out)
{
    double low = INFINITY, high = -INFINITY;
    for (fsvm_index i = 0; i < x->size; i++) {
        low = fsvm_lesser(low, v[i]);
        high = fsvm_greater(high, v[i]);
    }
    for (double shift = fsvm_lesser(fsvm_greater(0, low), high);;) {
        double sum = 0, norm = 0, n_free = 0;
        for (fsvm_index i = 0; i < x->size; i++) {
            out[i] = clip(x, i, v[i] - shift, 2 * DBL_EPSILON * fabs(v[i]));
            sum += out[i];
            norm += fabs(out[i]);
            n_free += x->lower[i] < out[i] && out[i] < x->upper[i];
        }
        *(sum > 0 ? &low : &high) = shift;
        const double newton = n_free > 0 ? shift + sum / n_free : NAN;
        shift = low < newton && newton < high ? newton : low / 2 + high / 2;
        if (fabs(sum) <= DBL_EPSILON * norm || !(low < shift && shift < high))
            return;
    }
}

/* d'Kd / d'd for the move d from one point to another, or 0 if there is no move. */
static double curvature_between(point from, point to, fsvm_index size)
{
    double quadratic = 0, length = 0;
    for (fsvm_index i = 0; i < size; i++) {
        const double move = to.beta[i] - from.beta[i];
        quadratic += move * (from.gradient[i] - to.gradient[i]);
        length += move * move;
    }
    return length > 0 ? quadratic / length : 0;
}

/* The midpoint is subtracted from the gradient, here and below. On the plane sum(beta) = 0 that
 * changes nothing, and it keeps a large bias from rounding small differences away. */
static fsvm_status find_safe_step(ascent *a)
{
    for (a->L = fsvm_greater(L_DECAY * a->L, a->least_L);; a->L *= 2) {
        for (fsvm_index i = 0; i < a->x->size; i++)
            a->unprojected[i] =
                a->extrapolated.beta[i] + (a->extrapolated.gradient[i] - a->shared.midpoint) / a->L;
        project(a->x, a->unprojected, a->trial.beta);
        FSVM_TRY(fsvm_textbook_residual(&a->shared, a->trial.beta, a->trial.gradient));
        if (!(curvature_between(a->extrapolated, a->trial, a->x->size) > a->L))
            return FSVM_OK;
    }
}

/* The increase of the objective, which is quadratic: the move times the mean of the two
 * gradients. */
static double gain_of_trial(const ascent *a)
{
    double gain = 0;
    for (fsvm_index i = 0; i < a->x->size; i++)
        gain += (a->trial.beta[i] - a->current.beta[i]) *
                ((a->trial.gradient[i] + a->current.gradient[i]) / 2 - a->shared.midpoint);
    return gain;
}

/* Moves to a point, and extrapolates past it. The gradient is linear, so it extrapolates too. */
static void advance(ascent *a, point to, double momentum)
{
    for (fsvm_index i = 0; i < a->x->size; i++) {
        a->extrapolated.beta[i] = to.beta[i] + momentum * (to.beta[i] - a->current.beta[i]);
        a->extrapolated.gradient[i] =
            to.gradient[i] + momentum * (to.gradient[i] - a->current.gradient[i]);
        a->current.beta[i] = to.beta[i];
        a->current.gradient[i] = to.gradient[i];
    }
}

static point new_point(fsvm_smo_state *state)
{
    return (point){fsvm_arena_take(&state->arena, state->x.size, sizeof(double)),
                   fsvm_arena_take(&state->arena, state->x.size, sizeof(double))};
}

static double least_L(const fsvm_smo_state *state)
{
    double longest_side = 0;
    for (fsvm_index i = 0; i < state->x.size; i++)
        longest_side = fsvm_greater(longest_side, state->x.upper[i] - state->x.lower[i]);
    return fsvm_greater(1 / (LONGEST_STEP * longest_side),
                        DBL_EPSILON * state->magnitude + DBL_MIN);
}

fsvm_status fsvm_ascent_solve(fsvm_smo_state *state)
{
    fsvm_solution *solution = state->solution;
    ascent a = {.x = &state->x, .current = {solution->beta, solution->residual}};
    a.extrapolated = new_point(state);
    a.trial = new_point(state);
    a.unprojected = fsvm_arena_take(&state->arena, state->x.size, sizeof(double));
    FSVM_TRY(fsvm_textbook_init(&a.shared, state, CHECK_PERIOD));
    a.L = state->magnitude;
    a.least_L = least_L(state);
    advance(&a, a.current, 0);

    while (solution->stop == FSVM_RUNNING) {
        FSVM_TRY(find_safe_step(&a));
        const int improves = gain_of_trial(&a) > 0, stuck = !improves && a.n_accelerated == 0;
        a.n_accelerated = improves ? a.n_accelerated + 1 : 0;
        advance(&a, improves ? a.trial : a.current,
                (double)a.n_accelerated / (double)(a.n_accelerated + 3));
        solution->iterations++;
        FSVM_TRY(fsvm_textbook_review(&a.shared, stuck));
    }
    return FSVM_OK;
}
