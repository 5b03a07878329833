#include "linear/state.h"

#include <limits.h>
#include <string.h>

void fsvm_state_init(fsvm_state *state, const fsvm_rows *rows, const fsvm_linear_problem *problem,
                     const fsvm_referee *referee, const fsvm_simd *simd, fsvm_team team,
                     fsvm_arena *arena)
{
    const fsvm_index depth = rows->depth;
    *state = (fsvm_state){.problem = problem,
                          .design =
                              fsvm_design_of(rows, problem->rows, problem->size, simd, team, arena),
                          .referee = *referee,
                          .w = referee->solution->w,
                          .beta = referee->solution->beta};
    double *errors = referee->solution->errors;
    state->error = errors ? errors : fsvm_arena_take(arena, problem->size, sizeof(double));
    state->combination = fsvm_arena_take(arena, depth + 1, sizeof(double));
    state->column_norms = fsvm_arena_take(arena, depth + 1, sizeof(double));
    state->best_w = fsvm_arena_take(arena, depth + 1, sizeof(double));
    state->best_beta = fsvm_arena_take(arena, problem->size, sizeof(double));
    state->best = (fsvm_best){INFINITY, INFINITY};
    state->bias = problem->intercept_scale > 0 ? state->w[depth] : 0;
    state->w[depth] = state->bias + fsvm_design_centre_dot(&state->design, state->w);
    for (fsvm_index i = 0; i < problem->size; i++) {
        if (problem->cost[i] > 0)
            state->largest_target = fsvm_greater(state->largest_target, fabs(problem->target[i]));
        if (state->beta[i] != 0)
            state->beta[i] = problem->cost[i] *
                             fsvm_clip(fsvm_state_share(state, i), fsvm_loss_range(problem, i));
    }
}

void fsvm_state_reset(fsvm_state *state)
{
    memset(state->w, 0, (size_t)(state->design.depth + 1) * sizeof(double));
    memset(state->beta, 0, (size_t)state->problem->size * sizeof(double));
    state->bias = 0;
}

void fsvm_state_finish(fsvm_state *state)
{
    double *intercept = &state->w[state->design.depth];
    *intercept = fsvm_state_has_free_bias(state)
                     ? *intercept - fsvm_design_centre_dot(&state->design, state->w)
                     : state->bias;
}

static int is_below_bound(const fsvm_linear_problem *problem, const double *beta, fsvm_index i)
{
    return problem->squared || fabs(beta[i]) < problem->cost[i];
}

void fsvm_balance(const fsvm_linear_problem *problem, double *beta)
{
    double excess = 0, squares = 0;
    for (fsvm_index i = 0; i < problem->size; i++) {
        excess += beta[i];
        squares += beta[i] * beta[i];
    }
    const double rounding = fsvm_sum_rounding(problem->size);
    if (fabs(excess) <= rounding * sqrt(squares * (double)problem->size) / 4)
        return;
    const double side = copysign(1, excess);
    double all = 0, inside = 0;
    for (fsvm_index i = 0; i < problem->size; i++) {
        const double size = fsvm_greater(side * beta[i], 0);
        all += size;
        inside += is_below_bound(problem, beta, i) ? size : 0;
    }
    /* Taking a variable off its bound would break its KKT condition by far more than it moves. */
    const int spare_bounded = inside >= fabs(excess);
    const double factor = fsvm_greater(0, 1 - fabs(excess) / (spare_bounded ? inside : all));
    for (fsvm_index i = 0; i < problem->size; i++)
        if (side * beta[i] > 0 && (!spare_bounded || is_below_bound(problem, beta, i)))
            beta[i] *= factor;
}

static fsvm_status combine(fsvm_state *state)
{
    if (fsvm_state_has_free_bias(state))
        fsvm_balance(state->problem, state->beta);
    return fsvm_design_combine(&state->design, state->beta, state->combination);
}

fsvm_status fsvm_state_follow_dual(fsvm_state *state)
{
    const fsvm_index depth = state->design.depth;
    const double scale = state->problem->intercept_scale;
    FSVM_TRY(combine(state));
    const double total = fsvm_state_has_free_bias(state) ? 0 : state->combination[depth];
    for (fsvm_index k = 0; k < depth; k++)
        state->w[k] = state->combination[k] + fsvm_design_centre(&state->design, k) * total;
    state->bias = fsvm_state_has_free_bias(state) ? 0 : scale * scale * total;
    return FSVM_OK;
}

typedef struct {
    double loss, gap, beta_squares;
    double rise, fall; /* the highest and the lowest score */
    fsvm_index active;
} tally;

typedef struct {
    fsvm_state *state;
    tally of_slice[FSVM_MOST_SLICES];
} survey;

static void survey_slice(void *context, fsvm_slice slice)
{
    survey *job = context;
    const fsvm_state *state = job->state;
    const fsvm_linear_problem problem = *state->problem;
    tally sum = {0, 0, 0, -INFINITY, INFINITY, 0};
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        double error = problem.target[i] - fsvm_design_dot(&state->design, i, state->w);
        state->error[i] = error;
        if (problem.cost[i] == 0)
            continue;
        const double share = state->beta[i] / problem.cost[i];
        const fsvm_range scores = fsvm_loss_scores(&problem, i, error, share);
        const double play = fsvm_state_error_play(state, i);
        error -= fsvm_clip(fsvm_greater(scores.high, 0) + fsvm_lesser(scores.low, 0),
                           (fsvm_range){-play, play});
        sum.loss += problem.cost[i] * fsvm_loss_value(&problem, i, error);
        sum.gap += problem.cost[i] * fsvm_loss_gap(&problem, i, error, share);
        sum.beta_squares += state->beta[i] * state->beta[i];
        sum.rise = fsvm_greater(sum.rise, scores.high);
        sum.fall = fsvm_lesser(sum.fall, scores.low);
        sum.active += share != 0;
    }
    job->of_slice[slice.index] = sum;
}

static fsvm_status survey_rows(fsvm_state *state, tally *total)
{
    state->w_norm = sqrt(state->design.sum->dot(state->w, state->w, state->design.depth));
    survey job = {.state = state};
    FSVM_TRY(fsvm_design_pass(&state->design, survey_slice, &job, NULL));
    *total = job.of_slice[0];
    for (int s = 1; s < state->design.slices; s++) {
        total->loss += job.of_slice[s].loss;
        total->gap += job.of_slice[s].gap;
        total->beta_squares += job.of_slice[s].beta_squares;
        total->rise = fsvm_greater(total->rise, job.of_slice[s].rise);
        total->fall = fsvm_lesser(total->fall, job.of_slice[s].fall);
        total->active += job.of_slice[s].active;
    }
    return FSVM_OK;
}

/* The squared distance of the model from the one that beta implies. Each sum over the rows is
 * granted `rounding` times its column's norm, which is to say that it is exact for data that differ
 * from these in their last digits. Otherwise huge features could never be certified. */
static double mismatch(const fsvm_state *state, double rounding)
{
    const fsvm_design *design = &state->design;
    const fsvm_index depth = design->depth;
    const double scale = state->problem->intercept_scale, *sums = state->combination;
    double total = 0, squares = 0;
    if (!fsvm_state_has_free_bias(state)) {
        /* A far centre magnifies the rounding of sum(beta), so take the value in it that fits best.
         */
        double pull = state->bias, stiffness = scale * scale;
        for (fsvm_index k = 0; design->rows->centre && k < depth; k++) {
            pull += design->rows->centre[k] * (state->w[k] - sums[k]);
            stiffness += design->rows->centre[k] * design->rows->centre[k];
        }
        const double play = rounding * sqrt((double)design->count);
        total = fsvm_clip(stiffness > 0 ? pull / stiffness : 0,
                          (fsvm_range){sums[depth] - play, sums[depth] + play});
        const double distance = scale > 0 ? state->bias / scale - scale * total : 0;
        squares = distance * distance;
    }
    for (fsvm_index k = 0; k < depth; k++) {
        const double play = rounding > 0 ? rounding * state->column_norms[k] : 0;
        const double distance =
            fsvm_soften(state->w[k] - sums[k] - fsvm_design_centre(design, k) * total, play);
        squares += distance * distance;
    }
    return squares;
}

fsvm_status fsvm_state_find_column_norms(fsvm_state *state)
{
    if (state->has_column_norms)
        return FSVM_OK;
    FSVM_TRY(fsvm_design_find_norms(&state->design, state->column_norms));
    state->has_column_norms = 1;
    return FSVM_OK;
}

/* How far the scores of the model X'beta can be from those of w. */
static double score_shift(const fsvm_state *state, double squared_mismatch)
{
    return sqrt(squared_mismatch) * sqrt(state->design.rows->largest_squared_norm + 1);
}

static double measure_of(fsvm_state *state, double squared_mismatch)
{
    fsvm_linear_certificate *certificate = &state->referee.solution->certificate;
    certificate->gap = state->row_gap + squared_mismatch / 2;
    certificate->violation = state->row_violation;
    if (!state->referee.settings.stops_on_violation)
        return fsvm_referee_relative_gap(&state->referee);
    certificate->violation += 2 * score_shift(state, squared_mismatch);
    return certificate->violation / state->problem->unit;
}

/* With no variable free, a range of intercepts is optimal: like the kernel solvers, take its
 * middle. Otherwise a small gap vouches for the intercept. The violation of pairs does not see it,
 * so there it is brought between the extremes. */
static fsvm_status settle_free_bias(fsvm_state *state, const tally *rows)
{
    double shift = 0;
    if (rows->rise < rows->fall)
        shift = (rows->rise + rows->fall) / 2;
    else if (state->referee.settings.stops_on_violation)
        shift = fsvm_clip(0, (fsvm_range){rows->fall, rows->rise});
    if (shift == 0 || !isfinite(shift))
        return FSVM_OK;
    state->w[state->design.depth] += shift;
    tally after;
    FSVM_TRY(survey_rows(state, &after));
    fsvm_linear_certificate *certificate = &state->referee.solution->certificate;
    certificate->primal =
        after.loss + state->design.sum->dot(state->w, state->w, state->design.depth) / 2;
    certificate->gap =
        fsvm_greater(0, certificate->gap - state->row_gap) + fsvm_greater(0, after.gap);
    return FSVM_OK;
}

static void keep_if_best(fsvm_state *state)
{
    if (!fsvm_referee_improves(&state->referee, &state->best))
        return;
    memcpy(state->best_w, state->w, (size_t)(state->design.depth + 1) * sizeof(double));
    memcpy(state->best_beta, state->beta, (size_t)state->problem->size * sizeof(double));
    state->best_bias = state->bias;
}

fsvm_status fsvm_state_judge(fsvm_state *state, int patience)
{
    const fsvm_design *design = &state->design;
    const double scale = state->problem->intercept_scale, tol = state->referee.settings.tol;
    const int free_bias = fsvm_state_has_free_bias(state);
    if (!free_bias)
        state->w[design->depth] = state->bias + fsvm_design_centre_dot(design, state->w);
    tally rows;
    FSVM_TRY(combine(state));
    FSVM_TRY(survey_rows(state, &rows));
    if (!isfinite(rows.beta_squares)) /* an endless allowance would certify anything */
        return FSVM_OVERFLOW;

    const double bias_term = free_bias || scale == 0 ? 0 : state->bias / scale;
    fsvm_linear_certificate *certificate = &state->referee.solution->certificate;
    certificate->primal =
        rows.loss +
        (design->sum->dot(state->w, state->w, design->depth) + bias_term * bias_term) / 2;
    certificate->equality_residual = free_bias ? fabs(state->combination[design->depth]) : 0;
    state->row_gap = fsvm_greater(0, rows.gap);
    state->row_violation =
        fsvm_greater(0, free_bias ? rows.rise - rows.fall : fsvm_greater(rows.rise, -rows.fall));

    /* The allowance takes a pass over the data, so it is looked at only where it could matter. */
    const double rounding = fsvm_sum_rounding(design->count) * sqrt(rows.beta_squares);
    state->total_rounding = rounding * sqrt((double)design->count);
    const double most_play =
        rounding * sqrt((double)design->count * design->rows->largest_squared_norm);
    double squares = mismatch(state, 0);
    const double least = fsvm_greater(0, sqrt(squares) - most_play);
    if (design->rows->centre || least < 0.9 * sqrt(squares)) {
        if (measure_of(state, squares) > fsvm_greater(tol, 1.1 * measure_of(state, 0))) {
            FSVM_TRY(fsvm_state_find_column_norms(state));
            squares = mismatch(state, rounding);
        }
    }
    FSVM_TRY(fsvm_referee_rule(&state->referee, measure_of(state, squares), rows.active, patience));
    if (free_bias && state->referee.solution->stop == FSVM_CONVERGED)
        FSVM_TRY(settle_free_bias(state, &rows));
    keep_if_best(state);
    return FSVM_OK;
}

fsvm_status fsvm_state_restore_best(fsvm_state *state)
{
    fsvm_linear_solution *solution = state->referee.solution;
    const fsvm_stop stop = solution->stop;
    memcpy(state->w, state->best_w, (size_t)(state->design.depth + 1) * sizeof(double));
    memcpy(state->beta, state->best_beta, (size_t)state->problem->size * sizeof(double));
    state->bias = state->best_bias;
    FSVM_TRY(fsvm_state_judge(state, INT_MAX));
    solution->stop = solution->stop == FSVM_CONVERGED ? FSVM_CONVERGED : stop;
    return FSVM_OK;
}
