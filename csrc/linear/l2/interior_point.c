#include "linear/l2/interior_point.h"

#include "linear/l2/certificate.h"
#include "linear/l2/policy.h"

typedef struct {
    double a, slack;                   /* slack = 1 - a, stored so that it keeps its digits */
    double lower, upper;               /* the multipliers of the two bounds */
    double step;                       /* of a */
    double lower_target, upper_target; /* for a * lower and slack * upper */
} variable;

typedef struct {
    double max_length;
    double complementarity[3]; /* summed with the costs, as a polynomial in the length */
} step_summary;

typedef struct {
    fsvm_l2_state *state;
    fsvm_l2_system system;
    fsvm_l2_step step;
    int sides;
    variable *variables;
    double *error, *curvature, *xd, *xt_beta;
    double n_bounds; /* weighted by cost */
    double target;   /* the complementarity that the corrector aims for */
    double length;   /* of the step in hand */
    int is_corrector;
    step_summary of_slice[FSVM_MAX_SLICES];
} workspace;

static double sign_of(const workspace *ws, fsvm_index i, int side)
{
    return ws->sides == 1 ? ws->state->problem->target[i] : 1 - 2 * side;
}

/* With its multipliers eliminated, a variable's Newton equation is diagonal * step = rhs. */
static double diagonal_of(const fsvm_linear_problem *problem, const variable *v)
{
    return fsvm_loss_diagonal(problem) + v->lower / v->a + v->upper / v->slack;
}

static double rhs_of(const fsvm_linear_problem *problem, const variable *v, double signed_error)
{
    return signed_error - problem->epsilon - fsvm_loss_diagonal(problem) * v->a +
           v->lower_target / v->a - v->upper_target / v->slack;
}

static double lower_step(const variable *v)
{
    return (v->lower_target - v->lower * v->step) / v->a - v->lower;
}

static double upper_step(const variable *v)
{
    return (v->upper_target + v->upper * v->step) / v->slack - v->upper;
}

static void rhs_slice(void *context, fsvm_slice slice)
{
    const workspace *ws = context;
    const fsvm_linear_problem *problem = ws->state->problem;
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        double u = 0, curvature = 0;
        for (int side = 0; side < ws->sides; side++) {
            variable *v = &ws->variables[i * ws->sides + side];
            const double lower_target = ws->is_corrector ? ws->target - v->step * lower_step(v) : 0;
            const double upper_target = ws->is_corrector ? ws->target + v->step * upper_step(v) : 0;
            v->lower_target = lower_target;
            v->upper_target = problem->squared ? 0 : upper_target;
            const double sign = sign_of(ws, i, side), inverse = 1 / diagonal_of(problem, v);
            u += sign * (v->a + inverse * rhs_of(problem, v, sign * ws->error[i]));
            curvature += inverse;
        }
        ws->curvature[i] = problem->cost[i] * curvature;
        fsvm_design_add(&ws->state->design, i, problem->cost[i] * u, slice.sum);
    }
}

/* The ratio test and the complementarity of one bound, with slack x and multiplier y. */
static void add_bound(step_summary *out, double cost, double x, double dx, double y, double dy)
{
    if (x + out->max_length * dx < 0)
        out->max_length = -x / dx;
    if (y + out->max_length * dy < 0)
        out->max_length = -y / dy;
    out->complementarity[0] += cost * x * y;
    out->complementarity[1] += cost * (x * dy + dx * y);
    out->complementarity[2] += cost * dx * dy;
}

static void direction_slice(void *context, fsvm_slice slice)
{
    workspace *ws = context;
    const fsvm_linear_problem *problem = ws->state->problem;
    step_summary out = {1 / STEP_FRACTION, {0, 0, 0}};
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        ws->xd[i] = fsvm_design_dot(&ws->state->design, i, ws->step.w);
        for (int side = 0; side < ws->sides; side++) {
            variable *v = &ws->variables[i * ws->sides + side];
            const double error = sign_of(ws, i, side) * (ws->error[i] - ws->xd[i]);
            v->step =
                problem->cost[i] > 0 ? rhs_of(problem, v, error) / diagonal_of(problem, v) : 0;
            if (problem->cost[i] > 0)
                add_bound(&out, problem->cost[i], v->a, v->step, v->lower, lower_step(v));
            if (problem->cost[i] > 0 && !problem->squared)
                add_bound(&out, problem->cost[i], v->slack, -v->step, v->upper, upper_step(v));
        }
    }
    ws->of_slice[slice.index] = out;
}

static void advance_slice(void *context, fsvm_slice slice)
{
    const workspace *ws = context;
    const fsvm_linear_problem *problem = ws->state->problem;
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        double u = 0;
        for (int side = 0; problem->cost[i] > 0 && side < ws->sides; side++) {
            variable *v = &ws->variables[i * ws->sides + side];
            v->lower += ws->length * lower_step(v);
            v->upper += ws->length * upper_step(v);
            v->a += ws->length * v->step;
            v->slack -= problem->squared ? 0 : ws->length * v->step;
            u += sign_of(ws, i, side) * v->a;
        }
        ws->error[i] -= ws->length * ws->xd[i];
        ws->state->beta[i] = problem->cost[i] * fsvm_clip(u, fsvm_loss_range(problem, i));
    }
}

static fsvm_status find_direction(workspace *ws, int is_corrector, step_summary *out)
{
    const fsvm_design *design = &ws->state->design;
    ws->is_corrector = is_corrector;
    for (fsvm_index k = 0; k <= design->n_features; k++)
        ws->xt_beta[k] = 0;
    FSVM_TRY(fsvm_design_pass(design, rhs_slice, ws, ws->xt_beta));
    if (!is_corrector)
        FSVM_TRY(fsvm_l2_system_update(&ws->system, ws->curvature, 1));
    FSVM_TRY(fsvm_l2_system_solve(&ws->system, ws->xt_beta, &ws->step));
    FSVM_TRY(fsvm_design_pass(design, direction_slice, ws, NULL));
    *out = ws->of_slice[0];
    for (int slice = 1; slice < design->slices; slice++) {
        out->max_length = fsvm_lesser(out->max_length, ws->of_slice[slice].max_length);
        for (int power = 0; power < 3; power++)
            out->complementarity[power] += ws->of_slice[slice].complementarity[power];
    }
    return FSVM_OK;
}

static fsvm_status take_step(workspace *ws)
{
    step_summary out;
    FSVM_TRY(find_direction(ws, 0, &out));
    const double affine_length = fsvm_lesser(out.max_length, 1), now = out.complementarity[0];
    const double ratio =
        (now + affine_length * (out.complementarity[1] + affine_length * out.complementarity[2])) /
        now;
    ws->target = ratio * ratio * ratio * now / ws->n_bounds;
    FSVM_TRY(find_direction(ws, 1, &out));
    ws->length = STEP_FRACTION * out.max_length;
    fsvm_l2_system_advance(&ws->system, &ws->step, ws->length);
    ws->state->termination.solution->iterations++;
    return fsvm_design_pass(&ws->state->design, advance_slice, ws, NULL);
}

static void start_in_the_middle(workspace *ws)
{
    const fsvm_linear_problem *problem = ws->state->problem;
    double cost = 0, size = 0;
    for (fsvm_index i = 0; i < problem->size; i++) {
        cost += problem->cost[i];
        size += problem->cost[i] * fabs(problem->target[i]);
    }
    size = size > 0 ? size / cost : 1;
    ws->n_bounds = cost * ws->sides * (problem->squared ? 1 : 2);
    const variable middle = problem->squared ? (variable){.a = size, .slack = 1, .lower = size}
                                             : (variable){0.5, 0.5, size, size, 0, 0, 0};
    for (fsvm_index i = 0; i < problem->size; i++) {
        ws->error[i] = problem->target[i];
        for (int side = 0; side < ws->sides; side++)
            ws->variables[i * ws->sides + side] = middle;
    }
}

fsvm_status fsvm_l2_interior_point(fsvm_l2_state *state, fsvm_l2_system_kind kind,
                                   fsvm_arena *arena)
{
    const fsvm_index size = state->problem->size, length = state->design.n_features + 1;
    workspace ws = {.state = state, .sides = state->problem->one_sided ? 1 : 2};
    fsvm_l2_system_init(&ws.system, state, kind, arena);
    ws.step.w = fsvm_arena_take(arena, length, sizeof(double));
    ws.xt_beta = fsvm_arena_take(arena, length, sizeof(double));
    ws.variables = fsvm_arena_take(arena, size * ws.sides, sizeof *ws.variables);
    ws.error = fsvm_arena_take(arena, size, sizeof(double));
    ws.curvature = fsvm_arena_take(arena, size, sizeof(double));
    ws.xd = fsvm_arena_take(arena, size, sizeof(double));
    FSVM_TRY(arena->status);

    fsvm_l2_state_reset(state);
    start_in_the_middle(&ws);
    while (state->termination.solution->stop == FSVM_RUNNING) {
        FSVM_TRY(take_step(&ws));
        FSVM_TRY(fsvm_l2_check(state, INTERIOR_POINT_PATIENCE));
    }
    return FSVM_OK;
}
