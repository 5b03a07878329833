/* Mehrotra's predictor-corrector method (1992) on the dual, with the normal equations in the
 * features (Ferris and Munson, 2002). Its steps are dear, as every row enters every Hessian, but
 * their number hardly depends on C or on the scale of the features.
 *
 * A row has a variable in (0, 1) for each sign that its share may take. With a squared loss the
 * upper bound and its multiplier are absent. */
#include "linear/methods.h"

enum { PATIENCE = 25 };

/* The share of the way to the boundary that a step may go. */
static const double DAMPING = 0.995;

typedef struct {
    double share, room;            /* room = 1 - share, kept apart for its digits */
    double lower, upper;           /* the multipliers of the two bounds */
    double step;                   /* of the share */
    double lower_pull, upper_pull; /* what share * lower and room * upper should become */
} variable;

typedef struct {
    double longest;
    double products[3]; /* the sum of cost * complementarity after a step, by power of its length */
} outlook;

typedef struct {
    fsvm_state *state;
    fsvm_system system;
    fsvm_step_of_model step;
    int sides;
    variable *variables;
    double *error, *curvature, *velocity, *combination;
    double bounds;       /* their number, weighted by cost */
    double goal, length; /* of the pass in hand */
    int corrects;
    outlook of_slice[FSVM_MOST_SLICES];
} workspace;

static double sign_of(const workspace *w, fsvm_index i, int side)
{
    return w->sides == 1 ? w->state->problem->target[i] : 1 - 2 * side;
}

static double stiffness_of(const fsvm_linear_problem *problem, const variable *v)
{
    return fsvm_loss_stiffness(problem) + v->lower / v->share + v->upper / v->room;
}

/* The share's step if the decision value stood still, times its stiffness. */
static double drive_of(const fsvm_linear_problem *problem, const variable *v, double signed_error)
{
    return signed_error - problem->epsilon - fsvm_loss_stiffness(problem) * v->share +
           v->lower_pull / v->share - v->upper_pull / v->room;
}

static double lower_step(const variable *v)
{
    return (v->lower_pull - v->lower * v->step) / v->share - v->lower;
}

static double upper_step(const variable *v)
{
    return (v->upper_pull + v->upper * v->step) / v->room - v->upper;
}

static void aim_slice(void *context, fsvm_slice slice)
{
    const workspace *w = context;
    const fsvm_linear_problem *problem = w->state->problem;
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        double share = 0, curvature = 0;
        for (int side = 0; side < w->sides; side++) {
            variable *v = &w->variables[i * w->sides + side];
            const double lower_pull = w->corrects ? w->goal - v->step * lower_step(v) : 0;
            const double upper_pull = w->corrects ? w->goal + v->step * upper_step(v) : 0;
            v->lower_pull = lower_pull;
            v->upper_pull = problem->squared ? 0 : upper_pull;
            const double sign = sign_of(w, i, side), give = 1 / stiffness_of(problem, v);
            share += sign * (v->share + give * drive_of(problem, v, sign * w->error[i]));
            curvature += give;
        }
        w->curvature[i] = problem->cost[i] * curvature;
        fsvm_design_add(&w->state->design, i, problem->cost[i] * share, slice.sum);
    }
}

static void consider(outlook *out, double cost, double a, double a_step, double b, double b_step)
{
    if (a + out->longest * a_step < 0)
        out->longest = -a / a_step;
    if (b + out->longest * b_step < 0)
        out->longest = -b / b_step;
    out->products[0] += cost * a * b;
    out->products[1] += cost * (a * b_step + a_step * b);
    out->products[2] += cost * a_step * b_step;
}

static void follow_slice(void *context, fsvm_slice slice)
{
    workspace *w = context;
    const fsvm_linear_problem *problem = w->state->problem;
    outlook out = {1 / DAMPING, {0, 0, 0}};
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        w->velocity[i] = fsvm_design_dot(&w->state->design, i, w->step.w);
        for (int side = 0; side < w->sides; side++) {
            variable *v = &w->variables[i * w->sides + side];
            const double error = sign_of(w, i, side) * (w->error[i] - w->velocity[i]);
            v->step =
                problem->cost[i] > 0 ? drive_of(problem, v, error) / stiffness_of(problem, v) : 0;
            if (problem->cost[i] > 0)
                consider(&out, problem->cost[i], v->share, v->step, v->lower, lower_step(v));
            if (problem->cost[i] > 0 && !problem->squared)
                consider(&out, problem->cost[i], v->room, -v->step, v->upper, upper_step(v));
        }
    }
    w->of_slice[slice.index] = out;
}

static void advance_slice(void *context, fsvm_slice slice)
{
    const workspace *w = context;
    const fsvm_linear_problem *problem = w->state->problem;
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        double share = 0;
        for (int side = 0; problem->cost[i] > 0 && side < w->sides; side++) {
            variable *v = &w->variables[i * w->sides + side];
            v->lower += w->length * lower_step(v);
            v->upper += w->length * upper_step(v);
            v->share += w->length * v->step;
            v->room -= problem->squared ? 0 : w->length * v->step;
            share += sign_of(w, i, side) * v->share;
        }
        w->error[i] -= w->length * w->velocity[i];
        w->state->beta[i] = problem->cost[i] * fsvm_clip(share, fsvm_loss_range(problem, i));
    }
}

static fsvm_status find_direction(workspace *w, int corrects, outlook *out)
{
    const fsvm_design *design = &w->state->design;
    w->corrects = corrects;
    for (fsvm_index k = 0; k <= design->depth; k++)
        w->combination[k] = 0;
    FSVM_TRY(fsvm_design_pass(design, aim_slice, w, w->combination));
    if (!corrects)
        FSVM_TRY(fsvm_system_update(&w->system, w->curvature, 1));
    FSVM_TRY(fsvm_system_solve(&w->system, w->combination, &w->step));
    FSVM_TRY(fsvm_design_pass(design, follow_slice, w, NULL));
    *out = w->of_slice[0];
    for (int slice = 1; slice < design->slices; slice++) {
        out->longest = fsvm_lesser(out->longest, w->of_slice[slice].longest);
        for (int power = 0; power < 3; power++)
            out->products[power] += w->of_slice[slice].products[power];
    }
    return FSVM_OK;
}

static fsvm_status take_step(workspace *w)
{
    outlook out;
    FSVM_TRY(find_direction(w, 0, &out));
    const double reach = fsvm_lesser(out.longest, 1), now = out.products[0];
    const double ratio = (now + reach * (out.products[1] + reach * out.products[2])) / now;
    w->goal = ratio * ratio * ratio * now / w->bounds;
    FSVM_TRY(find_direction(w, 1, &out));
    w->length = DAMPING * out.longest;
    fsvm_system_advance(&w->system, &w->step, w->length);
    w->state->referee.solution->iterations++;
    return fsvm_design_pass(&w->state->design, advance_slice, w, NULL);
}

static void start_in_the_middle(workspace *w)
{
    const fsvm_linear_problem *problem = w->state->problem;
    double cost = 0, size = 0;
    for (fsvm_index i = 0; i < problem->size; i++) {
        cost += problem->cost[i];
        size += problem->cost[i] * fabs(problem->target[i]);
    }
    size = size > 0 ? size / cost : 1;
    w->bounds = cost * w->sides * (problem->squared ? 1 : 2);
    const variable middle = problem->squared ? (variable){.share = size, .room = 1, .lower = size}
                                             : (variable){0.5, 0.5, size, size, 0, 0, 0};
    for (fsvm_index i = 0; i < problem->size; i++) {
        w->error[i] = problem->target[i];
        for (int side = 0; side < w->sides; side++)
            w->variables[i * w->sides + side] = middle;
    }
}

fsvm_status fsvm_interior_point_solve(fsvm_state *state, fsvm_system_kind kind, fsvm_arena *arena)
{
    const fsvm_index size = state->problem->size, length = state->design.depth + 1;
    workspace w = {.state = state, .sides = state->problem->one_sided ? 1 : 2};
    fsvm_system_init(&w.system, state, kind, arena);
    w.step.w = fsvm_arena_take(arena, length, sizeof(double));
    w.combination = fsvm_arena_take(arena, length, sizeof(double));
    w.variables = fsvm_arena_take(arena, size * w.sides, sizeof *w.variables);
    w.error = fsvm_arena_take(arena, size, sizeof(double));
    w.curvature = fsvm_arena_take(arena, size, sizeof(double));
    w.velocity = fsvm_arena_take(arena, size, sizeof(double));
    FSVM_TRY(arena->status);

    fsvm_state_reset(state);
    start_in_the_middle(&w);
    while (state->referee.solution->stop == FSVM_RUNNING) {
        FSVM_TRY(take_step(&w));
        FSVM_TRY(fsvm_state_judge(state, PATIENCE));
    }
    return FSVM_OK;
}
