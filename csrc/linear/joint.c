#include "linear/joint.h"

#include <string.h>

#include "linear/epoch.h"
#include "linear/loss.h"
#include "linear/system.h"

enum {
    PATIENCE = 50,
    LEAST_PASSES = 10, /* of coordinate descent, before Newton's method takes over */
    MOST_PASSES = 300,
    TYPICAL_STEPS = 60,
};

static const double POLISHED = 1e-11;

void fsvm_joint_decide(const fsvm_joint *joint, fsvm_index i, const double *w, double *out)
{
    for (fsvm_index k = 0; k < joint->problem->n_classes; k++)
        out[k] = fsvm_joint_dot(joint, i, w + k * joint->length);
}

void fsvm_joint_add(const fsvm_joint *joint, fsvm_index i, double factor, double *class_w)
{
    if (factor == 0)
        return;
    fsvm_row_add(joint->design.sum, fsvm_rows_get(joint->design.rows, i), factor, class_w);
    class_w[joint->length - 1] += factor * joint->problem->intercept_scale;
}

/* Michelot's method (1986): shift the classes that are left to a total of 0, drop those that fall
 * below their bound, and repeat. The bound of -1 enters only if it is reached, so tiny blames keep
 * their digits. */
void fsvm_joint_project(const fsvm_joint *joint, fsvm_index i, const double *point, double *out)
{
    const fsvm_index n_classes = joint->problem->n_classes;
    double top = point[0], shift = -1;
    for (fsvm_index k = 1; k < n_classes; k++)
        top = fsvm_greater(top, point[k]);
    for (fsvm_index last = n_classes + 1;;) {
        double sum = 0;
        fsvm_index count = 0;
        for (fsvm_index k = 0; k < n_classes; k++) {
            const double least = fsvm_joint_least_blame(joint, i, k);
            const int above = point[k] - top - shift > least;
            sum += above ? point[k] - top : least;
            count += above;
        }
        if (count >= last || count == 0)
            break;
        shift = sum / (double)count;
        last = count;
    }
    for (fsvm_index k = 0; k < n_classes; k++)
        out[k] = fsvm_greater(fsvm_joint_least_blame(joint, i, k), point[k] - top - shift);
}

static void imply_class(void *context, fsvm_index k, int worker)
{
    const fsvm_joint *joint = context;
    const fsvm_joint_problem *problem = joint->problem;
    double *w = memset(joint->implied + k * joint->length, 0, (size_t)joint->length * sizeof *w);
    for (fsvm_index i = 0; i < joint->design.count; i++)
        fsvm_joint_add(joint, i, -problem->cost[i] * joint->blame[i * problem->n_classes + k], w);
    (void)worker;
}

fsvm_status fsvm_joint_find_implied(fsvm_joint *joint)
{
    return fsvm_threads_run(fsvm_threads_for(joint->design.team, fsvm_design_cost(&joint->design)),
                            joint->problem->n_classes, imply_class, joint);
}

static void score_row(const fsvm_joint *joint, fsvm_index i, double *scores)
{
    fsvm_joint_decide(joint, i, joint->w, scores);
    for (fsvm_index k = 0; k < joint->problem->n_classes; k++)
        scores[k] += k != joint->problem->labels[i];
}

static void score_slice(void *context, fsvm_slice slice)
{
    const fsvm_joint *joint = context;
    for (fsvm_index i = slice.first; i < slice.end; i++)
        score_row(joint, i, joint->scores + i * joint->problem->n_classes);
}

typedef struct {
    double top, loss, gap;
    double violation; /* how far below the top score a class is whose blame could fall */
    double lead;      /* of the top score over those of the classes whose blame could not */
} row_survey;

/* Scores that differ by rounding alone count as equal, as errors do in linear/state.c. */
static row_survey survey_row(const fsvm_joint *joint, fsvm_index i, const double *scores)
{
    const fsvm_index n_classes = joint->problem->n_classes, own = joint->problem->labels[i];
    const double *blame = joint->blame + i * n_classes;
    row_survey row = {scores[0], 0, 0, 0, INFINITY};
    for (fsvm_index k = 1; k < n_classes; k++)
        row.top = fsvm_greater(row.top, scores[k]);
    for (fsvm_index k = 0; k < n_classes; k++) {
        const double behind =
            fsvm_soften(row.top - scores[k], FSVM_ERROR_ROUNDING * (1 + fabs(row.top)));
        const double held = blame[k] - fsvm_joint_least_blame(joint, i, k);
        row.loss += k == own ? behind : 0;
        row.gap += held * behind;
        row.violation = held > 0 ? fsvm_greater(row.violation, behind) : row.violation;
        row.lead =
            held == 0 || blame[own] != floor(blame[own]) ? fsvm_lesser(row.lead, behind) : row.lead;
    }
    return row;
}

static void copy_point(const fsvm_joint *joint, double *w, double *blame, const double *from_w,
                       const double *from_blame)
{
    const size_t line = (size_t)joint->problem->n_classes * sizeof(double);
    memcpy(w, from_w, (size_t)joint->length * line);
    memcpy(blame, from_blame, (size_t)joint->design.count * line);
}

fsvm_status fsvm_joint_judge(fsvm_joint *joint, int patience)
{
    const fsvm_joint_problem *problem = joint->problem;
    const fsvm_index n_classes = problem->n_classes, size = n_classes * joint->length;
    FSVM_TRY(fsvm_joint_find_implied(joint));
    FSVM_TRY(fsvm_design_pass(&joint->design, score_slice, joint, NULL));

    fsvm_linear_certificate out = {joint->design.sum->dot(joint->w, joint->w, size) / 2, 0, 0, 0};
    double squares = 0;
    fsvm_index active = 0;
    for (fsvm_index i = 0; i < joint->design.count; i++) {
        const double *scores = joint->scores + i * n_classes, cost = problem->cost[i];
        const row_survey row = survey_row(joint, i, scores);
        const double beta = cost * joint->blame[i * n_classes + problem->labels[i]];
        out.primal += cost * row.loss;
        out.gap += cost * row.gap;
        out.violation = fsvm_greater(out.violation, cost > 0 ? row.violation : 0);
        squares += beta * beta;
        active += beta != 0;
    }
    if (!isfinite(squares))
        return FSVM_OVERFLOW;
    joint->row_gap = out.gap;
    /* With the allowance of linear/state.c. */
    const double rounding = fsvm_sum_rounding(joint->design.count) * sqrt(squares);
    for (fsvm_index e = 0; e < size; e++) {
        const double distance = fsvm_soften(joint->w[e] - joint->implied[e],
                                            rounding * joint->column_norms[e % joint->length]);
        out.gap += distance * distance / 2;
    }
    joint->referee.solution->certificate = out;
    FSVM_TRY(fsvm_referee_rule(&joint->referee, fsvm_referee_relative_gap(&joint->referee), active,
                               patience));
    if (fsvm_referee_improves(&joint->referee, &joint->best))
        copy_point(joint, joint->best_w, joint->best_blame, joint->w, joint->blame);
    return FSVM_OK;
}

typedef struct {
    fsvm_joint *joint;
    fsvm_epoch epoch;
    double *scores, *blame; /* of one row */
} descent;

static int visit(void *context, fsvm_index i)
{
    descent *d = context;
    const fsvm_joint *joint = d->joint;
    const fsvm_joint_problem *problem = joint->problem;
    const fsvm_index n_classes = problem->n_classes;
    double *blame = joint->blame + i * n_classes;
    score_row(joint, i, d->scores);
    const row_survey row = survey_row(joint, i, d->scores);
    if (row.violation == 0)
        return row.lead <= d->epoch.threshold;
    d->epoch.violation = fsvm_greater(d->epoch.violation, row.violation);
    d->epoch.gap += problem->cost[i] * row.gap;

    const double norm =
        joint->design.rows->squared_norm[i] + problem->intercept_scale * problem->intercept_scale;
    const double curvature = fsvm_greater(problem->cost[i] * norm, DBL_MIN / DBL_EPSILON);
    for (fsvm_index k = 0; k < n_classes; k++)
        d->scores[k] = blame[k] + (d->scores[k] - row.top) / curvature;
    fsvm_joint_project(joint, i, d->scores, d->blame);
    for (fsvm_index k = 0; k < n_classes; k++) {
        fsvm_joint_add(joint, i, problem->cost[i] * (blame[k] - d->blame[k]),
                       joint->w + k * joint->length);
        blame[k] = d->blame[k];
    }
    return 1;
}

static fsvm_status descend(fsvm_joint *joint, fsvm_index most_passes, fsvm_arena *arena)
{
    const fsvm_index count = joint->design.count, n_classes = joint->problem->n_classes;
    fsvm_referee *referee = &joint->referee;
    fsvm_linear_solution *solution = referee->solution;
    descent d = {.joint = joint,
                 .epoch = {.design = &joint->design,
                           .random = {referee->settings.seed},
                           .active = fsvm_arena_take(arena, count, sizeof(fsvm_index))},
                 .scores = fsvm_arena_take(arena, n_classes, sizeof(double)),
                 .blame = fsvm_arena_take(arena, n_classes, sizeof(double))};
    FSVM_TRY(arena->status);
    while (solution->stop == FSVM_RUNNING) {
        const double goal = fsvm_referee_gap_goal(referee);
        const fsvm_index due = solution->iterations + solution->iterations / 2 + LEAST_PASSES;
        memcpy(joint->w, joint->implied, (size_t)(n_classes * joint->length) * sizeof(double));
        d.epoch.threshold = solution->certificate.violation;
        d.epoch.count = 0;
        for (fsvm_index i = 0; i < count; i++)
            if (joint->problem->cost[i] > 0)
                d.epoch.active[d.epoch.count++] = i;
        do {
            FSVM_TRY(fsvm_epoch_run(&d.epoch, visit, &d));
            solution->iterations = fsvm_epoch_passes(&d.epoch);
        } while (d.epoch.gap > goal && solution->iterations < due &&
                 solution->iterations != most_passes &&
                 fsvm_referee_limit(referee) == FSVM_RUNNING);
        FSVM_TRY(fsvm_joint_judge(joint, PATIENCE));
        if (solution->stop == FSVM_RUNNING && solution->iterations == most_passes)
            solution->stop = FSVM_STALLED;
    }
    return FSVM_OK;
}

/* What Newton's method would cost, in passes. */
static fsvm_index passes_before_newton(const fsvm_joint *joint)
{
    const fsvm_index size = joint->problem->n_classes * joint->length;
    const double pass = (double)joint->problem->n_classes * fsvm_design_cost(&joint->design);
    const double passes = TYPICAL_STEPS * fsvm_system_factor_cost(size) / pass;
    return (fsvm_index)fsvm_lesser(LEAST_PASSES + passes, MOST_PASSES);
}

/* A start from other labels can blame a row's own class, and its gap would then mean nothing. */
static void clear_infeasible_blames(fsvm_joint *joint)
{
    const fsvm_index n_classes = joint->problem->n_classes;
    for (fsvm_index i = 0; i < joint->design.count; i++) {
        double *blame = joint->blame + i * n_classes;
        int feasible = 1;
        for (fsvm_index k = 0; k < n_classes; k++)
            feasible &= blame[k] >= fsvm_joint_least_blame(joint, i, k);
        if (!feasible)
            memset(blame, 0, (size_t)n_classes * sizeof *blame);
    }
}

static fsvm_status solve(fsvm_joint *joint, fsvm_arena *arena)
{
    const fsvm_index n_classes = joint->problem->n_classes, depth = joint->design.depth;
    fsvm_linear_solution *solution = joint->referee.solution;
    joint->scores = fsvm_arena_take(arena, joint->design.count * n_classes, sizeof(double));
    joint->implied = fsvm_arena_take(arena, n_classes * joint->length, sizeof(double));
    joint->column_norms = fsvm_arena_take(arena, joint->length, sizeof(double));
    joint->best_w = fsvm_arena_take(arena, n_classes * joint->length, sizeof(double));
    joint->best_blame = fsvm_arena_take(arena, joint->design.count * n_classes, sizeof(double));
    joint->best = (fsvm_best){INFINITY, INFINITY};
    FSVM_TRY(arena->status);
    FSVM_TRY(fsvm_design_find_norms(&joint->design, joint->column_norms));
    joint->column_norms[depth] *= joint->problem->intercept_scale;

    for (fsvm_index k = 0; k < n_classes; k++) {
        const double scale = joint->problem->intercept_scale;
        joint->w[k * joint->length + depth] *= scale > 0 ? 1 / scale : 0;
    }
    clear_infeasible_blames(joint);
    const double tol = joint->referee.settings.tol;
    const fsvm_rows *rows = joint->design.rows;
    if (fsvm_referee_is_small(n_classes * rows->count, (double)rows->stored / (double)rows->count))
        joint->referee.settings.tol = fsvm_lesser(tol, POLISHED);
    fsvm_referee_resume(&joint->referee, FSVM_DUAL_CD);
    FSVM_TRY(fsvm_joint_judge(joint, PATIENCE));
    FSVM_TRY(descend(joint, passes_before_newton(joint), arena));
    if (solution->stop == FSVM_STALLED) {
        fsvm_referee_resume(&joint->referee, FSVM_NEWTON);
        FSVM_TRY(fsvm_joint_newton(joint, arena));
    }
    const fsvm_stop stop = solution->stop;
    joint->referee.settings.tol = tol;
    if (stop != FSVM_CONVERGED) {
        copy_point(joint, joint->w, joint->blame, joint->best_w, joint->best_blame);
        FSVM_TRY(fsvm_joint_judge(joint, PATIENCE));
        solution->stop = solution->stop == FSVM_CONVERGED ? FSVM_CONVERGED : stop;
    }
    for (fsvm_index k = 0; k < n_classes; k++)
        joint->w[k * joint->length + depth] *= joint->problem->intercept_scale;
    return FSVM_OK;
}

fsvm_status fsvm_joint_solve(const fsvm_matrix *data, const fsvm_joint_problem *problem,
                             fsvm_linear_solution *solution, const fsvm_linear_settings *settings,
                             const fsvm_simd *simd, fsvm_team team)
{
    fsvm_arena arena = {0};
    fsvm_rows rows;
    fsvm_index *all = fsvm_arena_take(&arena, data->n_rows, sizeof *all);
    fsvm_status status = fsvm_rows_prepare(&rows, data, (fsvm_rows_recipe){0}, simd, team, &arena);
    if (status == FSVM_OK && !isfinite(rows.largest_squared_norm))
        status = FSVM_OVERFLOW;
    if (status == FSVM_OK) {
        for (fsvm_index i = 0; i < data->n_rows; i++)
            all[i] = i;
        fsvm_joint joint = {.problem = problem,
                            .design = fsvm_design_of(&rows, all, data->n_rows, simd, team, &arena),
                            .referee = fsvm_referee_start(settings, solution, team.monitor),
                            .length = data->n_columns + 1,
                            .w = solution->w,
                            .blame = solution->beta};
        status = solve(&joint, &arena);
    }
    fsvm_arena_release(&arena);
    return status;
}
