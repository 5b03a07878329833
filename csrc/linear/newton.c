/* Finite Newton (Keerthi and DeCoste, 2005), inside an augmented Lagrangian for the losses with a
 * corner (linear/schedule.h).
 *
 * A squared loss makes the objective piecewise quadratic. Newton's method with an exact line search
 * then ends after a few steps, on any scale of features, and its Hessian changes only by the rows
 * that changed piece. A corner is rounded off over some width, around the row's present share: that
 * is a proximal step in the dual. The shares are then renewed and the width is narrowed, until they
 * agree with the errors. Few rows are left on the rounded part, and only they enter the Hessian.
 *
 * A row's position along its loss is moved with w, and recomputed only if it has drifted. That
 * gives the shares more digits than w could, and the certificate needs them. */
#include "linear/methods.h"

#include "linear/schedule.h"

enum { PATIENCE = 12, MOST_SEARCH_STEPS = 100 };

/* A round goes on while a step gains more than this share of the gap that the last round left. */
static const double ROUND_GAIN = 0.01;

/* The line search ends at this share of the first slope. */
static const double SEARCH_TOLERANCE = 1e-3;

/* Along the line, the objective's slope has risen by offset + curvature * length from the rows that
 * keep their piece between the ends of the bracket. The others are listed. */
typedef struct {
    double offset, curvature;
    fsvm_index first, count;
} rise;

typedef struct {
    fsvm_state *state;
    fsvm_system system;
    fsvm_step_of_model step;
    fsvm_schedule schedule;
    double slope; /* of a share in its position, where it has one */

    /* position = error + width * anchor, less the nearer edge of the tube. */
    double *position, *anchor, *tube_start;
    double *curvature; /* the row's cost, where it is on a curved piece */
    double *velocity;  /* of the decision value, along the step */
    fsvm_index *crossing;
    rise of_slice[FSVM_MOST_SLICES];
    double first_curvature[FSVM_MOST_SLICES];
    double length;
} workspace;

typedef struct {
    double share;
    int piece; /* odd where the share changes with the position */
} response;

static inline response respond(const workspace *w, const fsvm_linear_problem *problem, fsvm_index i,
                               double position)
{
    const fsvm_range range = fsvm_loss_range(problem, i);
    double beyond = position;
    int piece = 0;
    if (problem->epsilon > 0) {
        const fsvm_range tube = {w->tube_start[i], w->tube_start[i] + 2 * problem->epsilon};
        beyond -= fsvm_clip(position, tube);
        piece = (beyond > 0) - (beyond < 0) - 1;
    }
    const double share = w->slope * beyond;
    piece += (share > range.low) + (share >= range.high);
    return (response){fsvm_clip(share, range), piece};
}

static void move_slice(void *context, fsvm_slice slice)
{
    const workspace *w = context;
    const fsvm_state *state = w->state;
    const fsvm_linear_problem problem = *state->problem;
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        w->position[i] -= w->length * w->velocity[i];
        const response now = respond(w, &problem, i, w->position[i]);
        const double beta = problem.cost[i] * now.share;
        w->curvature[i] = problem.cost[i] * (now.piece & 1);
        if (beta != state->beta[i])
            fsvm_design_add(&state->design, i, beta - state->beta[i], slice.sum);
        state->beta[i] = beta;
    }
}

/* Moves the rows along the step, and brings beta and its combination up to date. */
static fsvm_status move_rows(workspace *w, double length)
{
    w->length = length;
    return fsvm_design_pass(&w->state->design, move_slice, w, w->state->combination);
}

static void trace_slice(void *context, fsvm_slice slice)
{
    workspace *w = context;
    const fsvm_state *state = w->state;
    const fsvm_linear_problem problem = *state->problem;
    rise kept = {0, 0, slice.first, 0};
    double first_curvature = 0;
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        const double velocity = w->velocity[i] = fsvm_design_dot(&state->design, i, w->step.w);
        const double curvature = w->curvature[i] * velocity * velocity;
        const int crosses = respond(w, &problem, i, w->position[i]).piece !=
                            respond(w, &problem, i, w->position[i] - velocity).piece;
        first_curvature += curvature;
        kept.curvature += curvature * (1 - crosses);
        w->crossing[kept.first + kept.count] = i;
        kept.count += crosses;
    }
    kept.curvature *= w->slope;
    w->of_slice[slice.index] = kept;
    w->first_curvature[slice.index] = w->slope * first_curvature;
}

typedef struct {
    workspace *w;
    fsvm_range bracket;
    double length;
    double value[FSVM_MOST_SLICES], curvature[FSVM_MOST_SLICES]; /* of the rise, at length */
} probe;

/* Rows that no longer cross inside the bracket leave the list, so each probe costs less. */
static void probe_slice(void *context, fsvm_index slice, int worker)
{
    probe *job = context;
    const workspace *w = job->w;
    const fsvm_linear_problem problem = *w->state->problem;
    rise kept = w->of_slice[slice];
    const fsvm_index end = kept.first + kept.count;
    double value = kept.offset + kept.curvature * job->length, curvature = kept.curvature;
    kept.count = 0;
    for (fsvm_index at = kept.first; at < end; at++) {
        const fsvm_index i = w->crossing[at];
        const double position = w->position[i], velocity = w->velocity[i];
        const response here = respond(w, &problem, i, position - job->length * velocity);
        const double own_value = velocity * (w->state->beta[i] - problem.cost[i] * here.share);
        const double own_curvature =
            (here.piece & 1) * w->slope * problem.cost[i] * velocity * velocity;
        value += own_value;
        curvature += own_curvature;
        const int crosses = respond(w, &problem, i, position - job->bracket.low * velocity).piece !=
                            respond(w, &problem, i, position - job->bracket.high * velocity).piece;
        kept.offset += (1 - crosses) * (own_value - own_curvature * job->length);
        kept.curvature += (1 - crosses) * own_curvature;
        w->crossing[kept.first + kept.count] = i;
        kept.count += crosses;
    }
    job->w->of_slice[slice] = kept;
    job->value[slice] = value;
    job->curvature[slice] = curvature;
    (void)worker;
}

static fsvm_index count_crossing(const workspace *w)
{
    fsvm_index count = 0;
    for (int slice = 0; slice < w->state->design.slices; slice++)
        count += w->of_slice[slice].count;
    return count;
}

/* Finds where the slope, which starts at -descent, reaches 0: Newton's method in a bracket. */
static fsvm_status search_line(workspace *w, double descent, double own_curvature, double *length)
{
    const fsvm_design *design = &w->state->design;
    probe job = {.w = w, .bracket = {0, 1}, .length = 1};
    for (int step = 0; step < MOST_SEARCH_STEPS; step++) {
        FSVM_TRY(fsvm_threads_run(fsvm_threads_for(design->team, 10 * (double)count_crossing(w)),
                                  design->slices, probe_slice, &job));
        double slope = own_curvature * job.length - descent, curvature = own_curvature;
        for (int slice = 0; slice < design->slices; slice++) {
            slope += job.value[slice];
            curvature += job.curvature[slice];
        }
        if (fabs(slope) <= SEARCH_TOLERANCE * descent || (slope < 0 && job.length == 1))
            break;
        *(slope < 0 ? &job.bracket.low : &job.bracket.high) = job.length;
        const fsvm_range range = job.bracket;
        const double guess = job.length - slope / curvature;
        job.length = guess > range.low && guess < range.high ? guess : fsvm_split_bracket(range);
    }
    *length = job.length;
    return FSVM_OK;
}

/* Sets gain to what the step promised, or to 0 if it has reached the minimum. */
static fsvm_status take_step(workspace *w, double *gain)
{
    fsvm_state *state = w->state;
    const fsvm_design *design = &state->design;
    FSVM_TRY(fsvm_system_update(&w->system, w->curvature, w->slope));
    FSVM_TRY(fsvm_system_solve(&w->system, state->combination, &w->step));
    FSVM_TRY(fsvm_design_pass(design, trace_slice, w, NULL));

    const double bias_step = w->step.bias == 0 ? 0 : w->step.bias / state->problem->intercept_scale;
    const double own_curvature =
        design->sum->dot(w->step.w, w->step.w, design->depth) + bias_step * bias_step;
    double descent = own_curvature, length = 1;
    for (int slice = 0; slice < design->slices; slice++)
        descent += w->first_curvature[slice];
    if (fsvm_state_has_free_bias(state) && w->system.total_weight == 0)
        descent += w->step.w[design->depth] * state->combination[design->depth];
    if (!isfinite(descent))
        return FSVM_OVERFLOW;

    const int crossed = count_crossing(w) > 0;
    if (crossed)
        FSVM_TRY(search_line(w, descent, own_curvature, &length));
    fsvm_system_advance(&w->system, &w->step, length);
    state->referee.solution->iterations++;
    *gain = !crossed && w->step.exact ? 0 : descent / 2;
    return move_rows(w, length);
}

/* Measuring from the nearer edge keeps the digits of a position that is close to it. */
static void face_nearer_edge(workspace *w, fsvm_index i)
{
    const double epsilon = w->state->problem->epsilon;
    const double start = w->position[i] > w->tube_start[i] + epsilon ? -2 * epsilon : 0;
    w->position[i] += start - w->tube_start[i];
    w->tube_start[i] = start;
}

/* Makes the present shares the anchors, at a new width. */
static fsvm_status renew(workspace *w, double width)
{
    const fsvm_state *state = w->state;
    for (fsvm_index i = 0; i < state->problem->size; i++) {
        const double share = width > 0 ? fsvm_state_share(state, i) : 0;
        const double fresh =
            state->error[i] + (w->tube_start ? w->tube_start[i] + state->problem->epsilon : 0);
        const double play = fsvm_state_error_play(state, i) / 4;
        const fsvm_range believable = {fresh - play, fresh + play};
        w->position[i] = fsvm_clip(w->position[i] - w->schedule.width * w->anchor[i], believable) +
                         width * share;
        w->anchor[i] = share;
        if (w->tube_start)
            face_nearer_edge(w, i);
    }
    w->schedule.width = width;
    w->slope = 1 / (fsvm_loss_stiffness(state->problem) + width);
    return move_rows(w, 0);
}

static double typical_error(const fsvm_state *state)
{
    if (state->problem->one_sided)
        return 1;
    double total_cost = 0;
    for (fsvm_index i = 0; i < state->problem->size; i++)
        total_cost += state->problem->cost[i];
    return state->referee.solution->certificate.primal / total_cost;
}

static fsvm_status start(workspace *w, fsvm_system_kind kind, fsvm_arena *arena)
{
    fsvm_state *state = w->state;
    const fsvm_linear_problem *problem = state->problem;
    fsvm_system_init(&w->system, state, kind, arena);
    w->step.w = fsvm_arena_take(arena, state->design.depth + 1, sizeof(double));
    w->position = fsvm_arena_take(arena, problem->size, sizeof(double));
    w->anchor = fsvm_arena_take_zeroed(arena, problem->size, sizeof(double));
    w->curvature = fsvm_arena_take(arena, problem->size, sizeof(double));
    w->velocity = fsvm_arena_take_zeroed(arena, problem->size, sizeof(double));
    w->crossing = fsvm_arena_take(arena, problem->size, sizeof(fsvm_index));
    if (problem->epsilon > 0)
        w->tube_start = fsvm_arena_take(arena, problem->size, sizeof(double));
    FSVM_TRY(arena->status);
    for (fsvm_index i = 0; i < problem->size; i++) {
        w->position[i] = state->error[i];
        if (w->tube_start)
            w->tube_start[i] = -problem->epsilon;
    }
    w->schedule = fsvm_schedule_start(&state->design, problem->cost, &state->referee,
                                      typical_error(state), fsvm_loss_stiffness(problem));
    return renew(w, w->schedule.width);
}

/* Whether it is the shares that stand between the last verdict and convergence. */
static int shares_lag(const fsvm_state *state)
{
    const fsvm_linear_settings *settings = &state->referee.settings;
    return settings->stops_on_violation
               ? state->row_violation > settings->tol * state->problem->unit / 2
               : state->row_gap > fsvm_referee_gap_goal(&state->referee);
}

static double moved(const workspace *w)
{
    double total = 0;
    for (fsvm_index i = 0; i < w->state->problem->size; i++) {
        const double change = fsvm_state_share(w->state, i) - w->anchor[i];
        total += w->state->problem->cost[i] * change * change;
    }
    return total;
}

static int round_goes_on(const workspace *w, double gain)
{
    const fsvm_state *state = w->state;
    const fsvm_referee *referee = &state->referee;
    const double width = w->schedule.width, lag = width == 0 ? 0 : ROUND_GAIN * state->row_gap;
    const double negligible = ROUND_GAIN * fsvm_referee_gap_goal(referee) +
                              DBL_EPSILON * referee->solution->certificate.primal;
    /* A width above 1 scales the rounded objective down. */
    if (gain * fsvm_greater(width, 1) > fsvm_greater(lag, negligible))
        return 1;
    /* Where the data can be fitted exactly, the gap dwarfs all that there is to gain. */
    return width > 0 && gain > 0 &&
           fsvm_schedule_is_unsolved(&w->schedule, gain, moved(w), state->w_norm * state->w_norm);
}

fsvm_status fsvm_newton_solve(fsvm_state *state, fsvm_system_kind kind, fsvm_index most_steps,
                              fsvm_arena *arena)
{
    workspace w = {.state = state};
    fsvm_linear_solution *solution = state->referee.solution;
    FSVM_TRY(start(&w, kind, arena));
    double best_violation = INFINITY;
    for (fsvm_index steps = 1;; steps++) {
        double gain;
        FSVM_TRY(take_step(&w, &gain));
        if (steps != most_steps && fsvm_referee_limit(&state->referee) == FSVM_RUNNING &&
            round_goes_on(&w, gain))
            continue;

        /* While the shares are far from their errors, the relative gap stays at 1 and shows
         * nothing. */
        if (state->row_violation < best_violation / 2 || w.schedule.width > 1) {
            best_violation = state->row_violation;
            state->referee.idle_verdicts = 0;
        }
        FSVM_TRY(fsvm_state_judge(state, PATIENCE));
        if (solution->stop == FSVM_RUNNING && steps == most_steps)
            solution->stop = FSVM_STALLED;
        if (solution->stop != FSVM_RUNNING)
            return FSVM_OK;
        const double narrower =
            fsvm_schedule_next_width(&w.schedule, fsvm_loss_stiffness(state->problem));
        FSVM_TRY(w.schedule.width == 0 || shares_lag(state) ? renew(&w, narrower)
                                                            : move_rows(&w, 0));
    }
}
