#include "linear/l1.h"

#include <string.h>

#include "linear/l1_model.h"
#include "linear/state.h"

enum { PATIENCE = 30, POLISH_STEPS = 12, MOST_SEARCH_STEPS = 100 };

/* A full step must keep this share of the fall that it promised. Otherwise the line is searched,
 * down to this share of the first slope. */
static const double SUFFICIENT_FALL = 0.01, SEARCH_TOLERANCE = 0.1;

static const double POLISHED = 1e-13;

/* Far below the penalty that makes w zero, a model's support is much too large to start from. So
 * the penalty is boosted, and falls along a path. */
static const double FIRST_EXCESS = 30, PATH_STEP = 3;

/* The path waits while a stage's own gap is above this many times the loss. A small loss makes the
 * problem stiff, and what is still wrong by then takes very many steps to mend. */
static const double STAGE_GAP = 100;

typedef struct {
    const fsvm_linear_problem *problem;
    fsvm_referee *referee;
    fsvm_l1_model model;
    double *w, *error;
    double *beta, dual; /* the best dual point so far, and its objective */
    double excess;      /* how far the errors' beta breaks the dual constraint, as a factor */
} workspace;

static double loss_along(const workspace *w, const double *velocity, double length)
{
    double loss = 0;
    for (fsvm_index i = 0; i < w->problem->size; i++)
        loss += w->problem->cost[i] *
                fsvm_loss_value(w->problem, i, w->error[i] - length * velocity[i]);
    return loss;
}

static void find_errors(workspace *w)
{
    const fsvm_linear_problem *problem = w->problem;
    memcpy(w->error, problem->target, (size_t)problem->size * sizeof(double));
    for (fsvm_index j = 0; j < w->model.n_features; j++)
        if (w->w[j] != 0)
            fsvm_row_add(w->model.sum, fsvm_l1_column(&w->model, j), -w->w[j], w->error);
    for (fsvm_index i = 0; i < problem->size; i++) {
        const double share = fsvm_clip(2 * w->error[i], fsvm_loss_range(problem, i));
        w->model.beta[i] = problem->cost[i] * share;
        w->model.curvature[i] = share != 0 ? 2 * problem->cost[i] : 0;
    }
}

static void find_pull(const workspace *w, const double *beta)
{
    for (fsvm_index j = 0; j < w->model.n_features; j++)
        w->model.pull[j] = fsvm_l1_column_dot(&w->model, j, beta);
}

/* Scales a copy of the point down until it is feasible, and keeps that if it is the best so far.
 * Leaves the point's own pull and excess in the workspace. */
static fsvm_status offer_dual(workspace *w, const double *point)
{
    const fsvm_linear_problem *problem = w->problem;
    const size_t bytes = (size_t)problem->size * sizeof *point;
    const int free_bias = isinf(problem->intercept_scale);
    double *beta = memcpy(w->model.scratch, point, bytes);
    if (free_bias)
        fsvm_balance(problem, beta);
    find_pull(w, beta);
    /* The allowance of linear/state.c. */
    const double rounding =
        fsvm_sum_rounding(problem->size) * sqrt(w->model.sum->dot(beta, beta, problem->size));
    if (!isfinite(rounding))
        return FSVM_OVERFLOW;
    w->excess = 1;
    for (fsvm_index j = 0; j < w->model.n_features; j++)
        if (fsvm_l1_penalty(&w->model, j) > 0)
            w->excess =
                fsvm_greater(w->excess, (fabs(w->model.pull[j]) - rounding * w->model.norms[j]) /
                                            fsvm_l1_penalty(&w->model, j));
    double dual = 0;
    for (fsvm_index i = 0; i < problem->size; i++) {
        beta[i] /= w->excess;
        if (beta[i] != 0)
            dual += beta[i] * (problem->target[i] - beta[i] / (4 * problem->cost[i]));
    }
    if (dual >= w->dual) {
        w->dual = dual;
        memcpy(w->beta, beta, bytes);
    }
    if (free_bias)
        find_pull(w, point);
    return FSVM_OK;
}

static double l1_norm(const workspace *w)
{
    double norm = 0;
    for (fsvm_index j = 0; j < w->model.n_features; j++)
        norm += fsvm_l1_penalty(&w->model, j) * fabs(w->w[j]);
    return norm;
}

static fsvm_status judge(workspace *w)
{
    const fsvm_linear_problem *problem = w->problem;
    find_errors(w);
    FSVM_TRY(offer_dual(w, w->model.beta));
    fsvm_linear_certificate out = {.primal = l1_norm(w) + loss_along(w, w->error, 0)};
    out.gap = fsvm_greater(0, out.primal - w->dual);
    fsvm_index non_zeros = 0;
    for (fsvm_index j = 0; j < w->model.n_features; j++) {
        non_zeros += w->w[j] != 0;
        out.violation = fsvm_greater(out.violation, fsvm_l1_violation(fsvm_l1_penalty(&w->model, j),
                                                                      w->w[j], w->model.pull[j]));
    }
    if (isinf(problem->intercept_scale))
        out.equality_residual = fabs(w->model.sum->dot(w->beta, w->model.ones, problem->size));
    w->referee->solution->certificate = out;
    return fsvm_referee_rule(w->referee, fsvm_referee_relative_gap(w->referee), non_zeros,
                             PATIENCE);
}

/* On separable data the errors fall with the penalty, and at a huge C they would end below their
 * own rounding. Long before that, a model that is stretched until it has none is within tol. */
static int stretch_to_separate(workspace *w)
{
    const fsvm_linear_problem *problem = w->problem;
    double margin = 1;
    for (fsvm_index i = 0; i < problem->size; i++)
        if (problem->cost[i] > 0)
            margin = fsvm_lesser(margin, 1 - problem->target[i] * w->error[i]);
    margin -= FSVM_ERROR_ROUNDING;
    if (!(margin > 0 && margin * w->dual > (1 - w->referee->settings.tol / 2) * l1_norm(w)))
        return 0;
    for (fsvm_index j = 0; j < w->model.n_features; j++)
        w->w[j] /= margin;
    return 1;
}

static double penalty_along(const workspace *w, double length)
{
    double total = 0;
    for (fsvm_index at = 0; at < w->model.n_working; at++) {
        const fsvm_index j = w->model.working[at];
        total += w->model.boost * fsvm_l1_penalty(&w->model, j) *
                 fabs(w->w[j] + length * (w->model.trial[j] - w->w[j]));
    }
    return total;
}

static double slope_along(const workspace *w, const double *velocity, double length)
{
    const fsvm_linear_problem *problem = w->problem;
    double slope = 0;
    for (fsvm_index at = 0; at < w->model.n_working; at++) {
        const fsvm_index j = w->model.working[at];
        const double step = w->model.trial[j] - w->w[j];
        slope += step *
                 copysign(w->model.boost * fsvm_l1_penalty(&w->model, j), w->w[j] + length * step);
    }
    for (fsvm_index i = 0; i < problem->size; i++)
        slope -= problem->cost[i] * velocity[i] *
                 fsvm_clip(2 * (w->error[i] - length * velocity[i]), fsvm_loss_range(problem, i));
    return slope;
}

/* Backtracking would stop short of the rows that block the step, and no model would ever see them.
 */
static double search_line(const workspace *w, const double *velocity, double promise)
{
    fsvm_range bracket = {0, 1};
    for (int step = 0; step < MOST_SEARCH_STEPS; step++) {
        const double length = fsvm_split_bracket(bracket), slope = slope_along(w, velocity, length);
        *(slope < 0 ? &bracket.low : &bracket.high) = length;
        if (fabs(slope) <= -SEARCH_TOLERANCE * promise)
            return length;
    }
    return bracket.high;
}

/* Returns the length of the step. */
static double advance(workspace *w)
{
    double *velocity = w->model.scratch, promise = penalty_along(w, 1) - penalty_along(w, 0);
    memset(velocity, 0, (size_t)w->problem->size * sizeof *velocity);
    for (fsvm_index at = 0; at < w->model.n_working; at++) {
        const fsvm_index j = w->model.working[at];
        fsvm_row_add(w->model.sum, fsvm_l1_column(&w->model, j), w->model.trial[j] - w->w[j],
                     velocity);
        promise -= w->model.pull[j] * (w->model.trial[j] - w->w[j]);
    }
    /* The gap needs gradients to more digits than the objective can tell apart. */
    const double now = penalty_along(w, 0) + loss_along(w, velocity, 0);
    const double ceiling = now * (1 + fsvm_sum_rounding(w->problem->size));
    const int falls =
        penalty_along(w, 1) + loss_along(w, velocity, 1) <= ceiling + SUFFICIENT_FALL * promise;
    const double length = falls ? 1 : promise < 0 ? search_line(w, velocity, promise) : 0;
    for (fsvm_index at = 0; length > 0 && at < w->model.n_working; at++) {
        const fsvm_index j = w->model.working[at];
        w->w[j] =
            length == 1 ? w->model.trial[j] : w->w[j] + length * (w->model.trial[j] - w->w[j]);
    }
    return length;
}

static int can_polish(const fsvm_referee *referee)
{
    return referee->solution->stop == FSVM_CONVERGED && referee->measure > POLISHED &&
           fsvm_referee_limit(referee) == FSVM_RUNNING;
}

static fsvm_status start(workspace *w)
{
    const fsvm_linear_problem *problem = w->problem;
    fsvm_l1_model *model = &w->model;
    w->w[model->columns->count] *= problem->intercept_scale > 0;
    for (fsvm_index i = 0; i < problem->size; i++) {
        const int allowed = problem->cost[i] > 0 && problem->target[i] * w->beta[i] > 0;
        model->beta[i] = allowed ? w->beta[i] : 0;
        w->beta[i] = 0;
    }
    if (model->sum->dot(model->beta, problem->target, problem->size) > 0)
        FSVM_TRY(offer_dual(w, model->beta));
    FSVM_TRY(judge(w));
    /* A start without errors does not tell where on the path it lies. */
    if (w->referee->solution->stop == FSVM_RUNNING && loss_along(w, w->error, 0) == 0) {
        memset(w->w, 0, (size_t)model->n_features * sizeof *w->w);
        FSVM_TRY(judge(w));
    }
    model->boost = fsvm_greater(1, w->excess / FIRST_EXCESS);
    return FSVM_OK;
}

static void follow_path(workspace *w, double length)
{
    const double stage_gap = (w->excess - w->model.boost) * l1_norm(w);
    if ((length == 1 && stage_gap <= STAGE_GAP * loss_along(w, w->error, 0)) ||
        w->referee->idle_verdicts > PATIENCE / 2) {
        w->model.boost = fsvm_greater(1, w->model.boost / PATH_STEP);
        w->referee->idle_verdicts = 0;
    }
}

fsvm_status fsvm_l1_solve(const fsvm_rows *columns, const fsvm_linear_problem *problem,
                          fsvm_referee *referee, const fsvm_simd *simd, fsvm_team team,
                          fsvm_arena *arena)
{
    fsvm_linear_solution *solution = referee->solution;
    workspace w = {.problem = problem,
                   .referee = referee,
                   .w = solution->w,
                   .error = fsvm_arena_take(arena, problem->size, sizeof(double)),
                   .beta = solution->beta};
    FSVM_TRY(
        fsvm_l1_model_init(&w.model, columns, problem, referee->settings.seed, simd, team, arena));
    solution->method = FSVM_PROXIMAL_NEWTON;
    FSVM_TRY(start(&w));
    const double length_of_row = (double)columns->stored / (double)problem->size;
    int spare_steps = fsvm_referee_is_small(problem->size, length_of_row) ? POLISH_STEPS : 0;
    while (solution->stop == FSVM_RUNNING || (can_polish(referee) && spare_steps-- > 0)) {
        FSVM_TRY(fsvm_l1_model_minimise(&w.model, w.w));
        const double length = advance(&w);
        solution->iterations++;
        FSVM_TRY(judge(&w));
        if (w.model.boost == 1)
            continue;
        follow_path(&w, length);
        if (solution->stop == FSVM_RUNNING && stretch_to_separate(&w)) {
            spare_steps = 0;
            FSVM_TRY(judge(&w));
        }
    }
    return FSVM_OK;
}
