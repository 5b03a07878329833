#include "linear/l1.h"

#include <string.h>

#include "base/random.h"
#include "data/cholesky.h"
#include "linear/state.h"

enum {
    PATIENCE = 30,
    POLISH_STEPS = 12,
    MOST_SWEEPS = 200,
    MOST_DIRECT = 2048, /* non-zeros that are solved for together */
    MOST_DROPS = 8,     /* factorisations in one direct step */
};

/* How far each model's violation is taken down, and Armijo's share of the promised fall. */
static const double MODEL_REDUCTION = 0.05, SUFFICIENT_FALL = 0.01;

static const double POLISHED = 1e-13;

/* Far below the penalty that makes w zero, a model's support is much too large to start from. */
static const double FIRST_EXCESS = 30, PATH_STEP = 3;

typedef struct {
    const fsvm_rows *columns;
    const fsvm_linear_problem *problem;
    fsvm_referee *referee;
    const fsvm_simd *simd;
    const fsvm_sum_ops *sum;
    fsvm_team team;
    fsvm_random random;
    fsvm_index n_features; /* the intercept is the last, if there is one */
    double *w, *beta, *error, *ones, *norms;
    double *pull;  /* X'beta, for the beta that the errors imply */
    double boost;  /* of the penalty in the models, which follow the path down to 1 */
    double excess; /* how far the dual constraint is broken, as a factor */

    /* The model: its point, and beta there as if no row changed piece. */
    fsvm_index *working, n_working;
    double *trial, *diagonal, *curvature, *model_beta, *scratch;
} workspace;

static fsvm_row column(const workspace *w, fsvm_index j)
{
    return j < w->columns->count ? fsvm_rows_get(w->columns, j)
                                 : (fsvm_row){w->ones, NULL, w->problem->size};
}

static double true_penalty(const workspace *w, fsvm_index j)
{
    return j < w->columns->count ? 1 : 1 / w->problem->intercept_scale;
}

static double penalty(const workspace *w, fsvm_index j)
{
    return w->boost * true_penalty(w, j);
}

static double violation_of(double allowed, double weight, double pull)
{
    return fabs(weight == 0 ? fsvm_soften(pull, allowed) : pull - copysign(allowed, weight));
}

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
    for (fsvm_index j = 0; j < w->n_features; j++)
        if (w->w[j] != 0)
            fsvm_row_add(w->sum, column(w, j), -w->w[j], w->error);
    for (fsvm_index i = 0; i < problem->size; i++) {
        const double share = fsvm_clip(2 * w->error[i], fsvm_loss_range(problem, i));
        w->beta[i] = w->model_beta[i] = problem->cost[i] * share;
        w->curvature[i] = share != 0 ? 2 * problem->cost[i] : 0;
    }
}

static fsvm_status judge(workspace *w)
{
    const fsvm_linear_problem *problem = w->problem;
    const int free_bias = isinf(problem->intercept_scale);
    find_errors(w);
    if (free_bias)
        fsvm_balance(problem, w->beta);
    const double squares = w->sum->dot(w->beta, w->beta, problem->size);
    const double rounding = fsvm_rounding_of_sum(problem->size) * sqrt(squares);
    double norm = 0, excess = 1, violation = 0;
    fsvm_index non_zeros = 0;
    for (fsvm_index j = 0; j < w->n_features; j++) {
        w->pull[j] = fsvm_row_dot(w->sum, column(w, j), w->model_beta);
        const double pull = free_bias ? fsvm_row_dot(w->sum, column(w, j), w->beta) : w->pull[j];
        const double allowed = true_penalty(w, j);
        if (allowed > 0) /* with the allowance of linear/state.c */
            excess = fsvm_greater(excess, (fabs(pull) - rounding * w->norms[j]) / allowed);
        norm += allowed * fabs(w->w[j]);
        non_zeros += w->w[j] != 0;
        violation = fsvm_greater(violation, violation_of(allowed, w->w[j], w->pull[j]));
    }
    w->excess = excess;
    double dual = 0, total = 0;
    for (fsvm_index i = 0; i < problem->size; i++) {
        const double beta = w->beta[i] /= excess;
        dual += beta == 0 ? 0 : beta * (problem->target[i] - beta / (4 * problem->cost[i]));
        total += beta;
    }
    const double primal = norm + loss_along(w, w->error, 0);
    w->referee->solution->certificate = (fsvm_linear_certificate){
        primal, fsvm_greater(0, primal - dual), violation, free_bias ? fabs(total) : 0};
    return fsvm_referee_rule(w->referee, fsvm_referee_relative_gap(w->referee), non_zeros,
                             PATIENCE);
}

static double weighted_square(fsvm_row x, const double *weights)
{
    const double *values = x.values;
    double total = 0;
    for (fsvm_index e = 0; e < x.length; e++)
        total += weights[x.features ? x.features[e] : e] * values[e] * values[e];
    return total;
}

static void add_weighted(fsvm_row x, double factor, const double *weights, double *out)
{
    const double *values = x.values;
    for (fsvm_index e = 0; e < x.length; e++) {
        const fsvm_index i = x.features ? x.features[e] : e;
        out[i] += factor * weights[i] * values[e];
    }
}

static void move_trial(workspace *w, fsvm_index j, double value)
{
    if (value != w->trial[j])
        add_weighted(column(w, j), w->trial[j] - value, w->curvature, w->model_beta);
    w->trial[j] = value;
}

/* Returns the violation that the model starts with, in units that no feature's scale sets. */
static double build_model(workspace *w)
{
    double violation = 0;
    w->n_working = 0;
    for (fsvm_index j = 0; j < w->n_features; j++) {
        w->trial[j] = w->w[j];
        if (w->w[j] == 0 && fabs(w->pull[j]) <= penalty(w, j))
            continue;
        w->working[w->n_working++] = j;
        w->diagonal[j] = weighted_square(column(w, j), w->curvature) + DBL_MIN;
        violation =
            fsvm_greater(violation, violation_of(penalty(w, j), w->w[j], w->pull[j]) / w->norms[j]);
    }
    return violation;
}

static double sweep(workspace *w)
{
    double violation = 0;
    fsvm_random_shuffle(&w->random, w->working, w->n_working);
    for (fsvm_index at = 0; at < w->n_working; at++) {
        const fsvm_index j = w->working[at];
        const double pull = fsvm_row_dot(w->sum, column(w, j), w->model_beta);
        violation =
            fsvm_greater(violation, violation_of(penalty(w, j), w->trial[j], pull) / w->norms[j]);
        move_trial(
            w, j, fsvm_soften(w->diagonal[j] * w->trial[j] + pull, penalty(w, j)) / w->diagonal[j]);
    }
    return violation;
}

/* Moves the non-zeros to the front of the working set, and counts them. */
static fsvm_index gather_non_zeros(workspace *w)
{
    fsvm_index count = 0;
    for (fsvm_index at = 0; at < w->n_working; at++) {
        const fsvm_index j = w->working[at];
        if (w->trial[j] != 0) {
            w->working[at] = w->working[count];
            w->working[count++] = j;
        }
    }
    return count;
}

static fsvm_status fill_hessian(workspace *w, fsvm_index count, double *hessian)
{
    for (fsvm_index a = 0; a < count; a++) {
        memset(w->scratch, 0, (size_t)w->problem->size * sizeof(double));
        add_weighted(column(w, w->working[a]), 1, w->curvature, w->scratch);
        for (fsvm_index b = 0; b <= a; b++)
            hessian[a * count + b] = fsvm_row_dot(w->sum, column(w, w->working[b]), w->scratch);
        FSVM_TRY(fsvm_monitor_poll(w->team.monitor));
    }
    return FSVM_OK;
}

/* Newton's step on the non-zeros, with their signs held. It stops at the first to reach 0. Those
 * that have are pinned there by a row of the identity. Returns whether one did. */
static int step_within_signs(workspace *w, const fsvm_cholesky *cholesky, double *step)
{
    const fsvm_index count = cholesky->size;
    for (fsvm_index a = 0; a < count; a++) {
        const fsvm_index j = w->working[a];
        step[a] = w->trial[j] == 0 ? 0
                                   : fsvm_row_dot(w->sum, column(w, j), w->model_beta) -
                                         copysign(penalty(w, j), w->trial[j]);
    }
    fsvm_cholesky_solve(cholesky, step);
    double length = 1;
    fsvm_index blocker = -1;
    for (fsvm_index a = 0; a < count; a++) {
        const double value = w->trial[w->working[a]];
        if (penalty(w, w->working[a]) > 0 && value * (value + length * step[a]) < 0) {
            length = -value / step[a];
            blocker = a;
        }
    }
    for (fsvm_index a = 0; a < count; a++)
        move_trial(w, w->working[a], a == blocker ? 0 : w->trial[w->working[a]] + length * step[a]);
    return blocker >= 0;
}

static fsvm_status solve_directly(workspace *w, fsvm_index count, fsvm_arena *arena)
{
    fsvm_cholesky cholesky;
    fsvm_cholesky_init(&cholesky, count, w->simd, arena);
    double *hessian = fsvm_arena_take(arena, count * count, sizeof *hessian);
    double *step = fsvm_arena_take(arena, count, sizeof *step);
    FSVM_TRY(arena->status);
    FSVM_TRY(fill_hessian(w, count, hessian));
    /* Small factors are cheap beside the Hessian, so those may drop all that they need to. */
    const fsvm_index most = MOST_DROPS + w->problem->size / count;
    for (fsvm_index drops = 0; drops < most; drops++) {
        for (fsvm_index a = 0; a < count; a++) {
            for (fsvm_index b = 0; b <= a; b++) {
                const int live = w->trial[w->working[a]] != 0 && w->trial[w->working[b]] != 0;
                cholesky.matrix[a * count + b] = live ? hessian[a * count + b] : a == b;
            }
        }
        FSVM_TRY(fsvm_cholesky_factor(&cholesky, w->team));
        if (!step_within_signs(w, &cholesky, step))
            break;
    }
    return FSVM_OK;
}

static fsvm_status minimise_model(workspace *w)
{
    const double goal = MODEL_REDUCTION * build_model(w);
    double spent = 0; /* in columns read */
    for (int sweeps = 0; sweeps < MOST_SWEEPS && sweep(w) > goal; sweeps++) {
        FSVM_TRY(fsvm_monitor_poll(w->team.monitor));
        if (fsvm_monitor_stop_reason(w->team.monitor) != FSVM_RUNNING)
            break;
        const fsvm_index count = gather_non_zeros(w);
        spent += 4 * (double)w->n_working;
        const int due = 2 * spent >= (double)(count * count) || sweeps == MOST_SWEEPS - 2;
        if (due && count > 0 && count <= MOST_DIRECT) {
            fsvm_arena arena = {0};
            const fsvm_status status = solve_directly(w, count, &arena);
            fsvm_arena_release(&arena);
            FSVM_TRY(status);
            spent = 0;
        }
    }
    return FSVM_OK;
}

static double penalty_along(const workspace *w, double length)
{
    double total = 0;
    for (fsvm_index at = 0; at < w->n_working; at++) {
        const fsvm_index j = w->working[at];
        total += penalty(w, j) * fabs(w->w[j] + length * (w->trial[j] - w->w[j]));
    }
    return total;
}

/* Returns the length of the step. */
static double advance(workspace *w)
{
    double *velocity = w->scratch, promise = penalty_along(w, 1) - penalty_along(w, 0);
    memset(velocity, 0, (size_t)w->problem->size * sizeof *velocity);
    for (fsvm_index at = 0; at < w->n_working; at++) {
        const fsvm_index j = w->working[at];
        fsvm_row_add(w->sum, column(w, j), w->trial[j] - w->w[j], velocity);
        promise -= w->pull[j] * (w->trial[j] - w->w[j]);
    }
    /* The gap needs gradients to more digits than the objective can tell apart. */
    const double now = penalty_along(w, 0) + loss_along(w, velocity, 0);
    const double ceiling = now * (1 + fsvm_rounding_of_sum(w->problem->size));
    double length = 1;
    while (length > DBL_EPSILON && !(penalty_along(w, length) + loss_along(w, velocity, length) <=
                                     ceiling + SUFFICIENT_FALL * length * promise))
        length /= 2;
    for (fsvm_index at = 0; length > DBL_EPSILON && at < w->n_working; at++) {
        const fsvm_index j = w->working[at];
        w->w[j] = length == 1 ? w->trial[j] : w->w[j] + length * (w->trial[j] - w->w[j]);
    }
    return length;
}

static int can_polish(const fsvm_referee *referee)
{
    return referee->solution->stop == FSVM_CONVERGED && referee->measure > POLISHED &&
           fsvm_referee_limit(referee) == FSVM_RUNNING;
}

fsvm_status fsvm_l1_solve(const fsvm_rows *columns, const fsvm_linear_problem *problem,
                          fsvm_referee *referee, const fsvm_simd *simd, fsvm_team team,
                          fsvm_arena *arena)
{
    fsvm_linear_solution *solution = referee->solution;
    workspace w = {.columns = columns,
                   .problem = problem,
                   .referee = referee,
                   .simd = simd,
                   .sum = simd->table[FSVM_DOUBLE]->sum,
                   .team = team,
                   .random = {referee->settings.seed},
                   .n_features = columns->count + (problem->intercept_scale > 0),
                   .w = solution->w,
                   .beta = solution->beta};
    double **by_row[] = {&w.error, &w.ones, &w.curvature, &w.model_beta, &w.scratch};
    double **by_feature[] = {&w.norms, &w.pull, &w.trial, &w.diagonal};
    for (size_t k = 0; k < sizeof by_row / sizeof *by_row; k++)
        *by_row[k] = fsvm_arena_take(arena, problem->size, sizeof(double));
    for (size_t k = 0; k < sizeof by_feature / sizeof *by_feature; k++)
        *by_feature[k] = fsvm_arena_take(arena, w.n_features, sizeof(double));
    w.working = fsvm_arena_take(arena, w.n_features, sizeof *w.working);
    FSVM_TRY(arena->status);

    solution->method = FSVM_PROXIMAL_NEWTON;
    w.w[columns->count] *= problem->intercept_scale > 0;
    for (fsvm_index i = 0; i < problem->size; i++)
        w.ones[i] = 1;
    for (fsvm_index j = 0; j < w.n_features; j++) {
        w.norms[j] = sqrt(weighted_square(column(&w, j), w.ones));
        if (!isfinite(w.norms[j]))
            return FSVM_OVERFLOW;
    }
    FSVM_TRY(judge(&w));
    w.boost = fsvm_greater(1, w.excess / FIRST_EXCESS);
    const double length_of_row = (double)columns->stored / (double)problem->size;
    int spare_steps = fsvm_referee_is_small(problem->size, length_of_row) ? POLISH_STEPS : 0;
    while (solution->stop == FSVM_RUNNING || (can_polish(referee) && spare_steps-- > 0)) {
        FSVM_TRY(minimise_model(&w));
        const double length = advance(&w);
        solution->iterations++;
        FSVM_TRY(judge(&w));
        if (w.boost > 1 && (length == 1 || referee->idle_verdicts > PATIENCE / 2)) {
            w.boost = fsvm_greater(1, w.boost / PATH_STEP);
            referee->idle_verdicts = 0;
        }
    }
    return FSVM_OK;
}
