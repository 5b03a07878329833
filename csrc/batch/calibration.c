#include "batch/calibration.h"

#include <math.h>

#include "base/jobs.h"
#include "batch/sigmoid.h"
#include "batch/start.h"

/* The folds only feed a sigmoid, which cannot tell values apart that differ by this share of their
 * standard deviation, or of the margin. */
static const double FOLD_TOL = 0.05;

typedef struct {
    const fsvm_router *router;
    fsvm_smo_settings settings;
    fsvm_binary whole; /* as a C-SVC, which for a nu-SVC is feasible in every fold */
    fsvm_index *folds;
    double *by_fold;
    fsvm_index sizes[FSVM_N_FOLDS];
    fsvm_stop stops[FSVM_N_FOLDS];
} calibration;

static double fold_work(void *context, fsvm_index fold)
{
    const calibration *c = context;
    return c->sizes[fold] > 0 &&
           (c->stops[fold] == FSVM_RUNNING || c->stops[fold] == FSVM_MAX_TIME);
}

static fsvm_status solve_fold(calibration *c, fsvm_index fold, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_dual *whole = &c->whole.problem;
    const fsvm_index size = whole->size;
    double *lower = fsvm_arena_take(arena, 5 * size, sizeof *lower);
    FSVM_TRY(arena->status);
    double *upper = lower + size, *ridge = upper + 3 * size;
    fsvm_binary part = c->whole;
    part.problem.lower = lower;
    part.problem.upper = upper;
    part.problem.ridge = whole->ridge ? ridge : NULL;
    part.solution = (fsvm_solution){.beta = upper + size, .residual = upper + 2 * size};
    part.solution.known_beta = isfinite(part.known_drift) ? c->whole.solution.beta : NULL;
    for (fsvm_index i = 0; i < size; i++) {
        lower[i] = c->folds[i] == fold ? 0 : whole->lower[i];
        upper[i] = c->folds[i] == fold ? 0 : whole->upper[i];
        ridge[i] = c->folds[i] == fold || !whole->ridge ? 0 : whole->ridge[i];
        part.solution.beta[i] = c->whole.solution.beta[i];
        part.solution.residual[i] = c->whole.solution.residual[i];
    }
    fsvm_start_make_feasible(&part);
    FSVM_TRY(fsvm_route_solve(c->router, &c->settings, team, &part, arena));
    for (fsvm_index i = 0; i < size; i++)
        c->by_fold[fold * size + i] =
            whole->target[i] - part.solution.residual[i] + part.solution.certificate.bias;
    c->stops[fold] = part.solution.stop;
    return FSVM_OK;
}

static fsvm_status run_fold(void *context, fsvm_index fold, fsvm_team team)
{
    fsvm_arena arena = {0};
    const fsvm_status status = solve_fold(context, fold, team, &arena);
    fsvm_arena_release(&arena);
    return status;
}

static fsvm_status calibrate(calibration *c, const fsvm_batch *batch, fsvm_pair pair,
                             const fsvm_binary *fitted, fsvm_team team,
                             const fsvm_batch_solutions *out, fsvm_arena *arena)
{
    const fsvm_dual *problem = &fitted->problem;
    const fsvm_index size = problem->size;
    c->folds = fsvm_arena_take(arena, size, sizeof *c->folds);
    c->by_fold = fsvm_arena_take_zeroed(arena, FSVM_N_FOLDS * size, sizeof *c->by_fold);
    double *values = fsvm_arena_take(arena, 8 * size, sizeof *values);
    FSVM_TRY(arena->status);
    double *signs = values + size, *lower = signs + size, *upper = lower + size;
    double *beta = upper + size, *residual = beta + size, *weights = residual + size;
    double *held_out = weights + size;

    const double scale = fsvm_binary_scale(batch, fitted);
    for (fsvm_index i = 0; i < size; i++) {
        const fsvm_index place = fitted->places[i], at = pair.variant * batch->size + place;
        const double product = (problem->target[i] - fitted->solution.residual[i]) / scale;
        signs[i] = fsvm_batch_is_positive(batch, pair, place) ? 1 : -1;
        lower[i] = problem->lower[i] / scale;
        upper[i] = problem->upper[i] / scale;
        beta[i] = fitted->solution.beta[i] / scale;
        residual[i] = signs[i] - product;
        weights[i] = upper[i] > lower[i] ? batch->fold_weights[at] : 0;
        values[i] = product + fitted->solution.certificate.bias / scale;
        c->folds[i] = weights[i] > 0 ? batch->folds[at] : -1;
        if (c->folds[i] >= 0)
            c->sizes[c->folds[i]]++;
    }
    const double spread = fsvm_sigmoid_spread(values, weights, size);
    const double finest = fitted->solution.tolerance / scale / c->settings.tol;
    c->whole =
        (fsvm_binary){.problem = {.formulation = FSVM_C_SVC,
                                  .size = size,
                                  .rows = problem->rows,
                                  .target = signs,
                                  .lower = lower,
                                  .upper = upper,
                                  .ridge = problem->ridge,
                                  .matrix = problem->matrix,
                                  .budget = INFINITY,
                                  .unit = 1,
                                  .resolution = fsvm_lesser(fsvm_greater(spread, finest), 1)},
                      .solution = {.beta = beta, .residual = residual},
                      .weights = fitted->weights,
                      .known_drift = fitted->known_drift};

    const int at_once = fsvm_route_concurrency(c->router, FSVM_N_FOLDS, size, team, &c->settings);
    FSVM_TRY(fsvm_jobs_run((fsvm_jobs){FSVM_N_FOLDS, fold_work, run_fold, c}, team, at_once));
    const fsvm_sigmoid_sample sample = {size,
                                        signs,
                                        weights,
                                        values,
                                        c->folds,
                                        c->by_fold,
                                        c->settings.tol * c->whole.problem.resolution};
    fsvm_sigmoid_fit(&sample, held_out, out->sigmoids + 2 * fsvm_batch_number(batch, pair));
    double *variant = out->held_out + pair.variant * fsvm_batch_lines(batch) * batch->size;
    for (fsvm_index i = 0; i < size; i++)
        variant[fsvm_batch_entry(batch, pair, fitted->places[i])] = held_out[i];
    return FSVM_OK;
}

fsvm_status fsvm_calibrate(const fsvm_router *router, const fsvm_batch *batch, fsvm_pair pair,
                           const fsvm_binary *fitted, const fsvm_smo_settings *settings,
                           fsvm_team team, const fsvm_batch_solutions *out)
{
    calibration c = {.router = router, .settings = *settings};
    c.settings.tol = fsvm_greater(settings->tol, FOLD_TOL);
    c.settings.final_gradient = FSVM_GRADIENT_SINGLE;
    fsvm_arena arena = {0};
    const fsvm_status status = calibrate(&c, batch, pair, fitted, team, out, &arena);
    fsvm_arena_release(&arena);
    fsvm_stop stop = FSVM_CONVERGED;
    for (int fold = 0; fold < FSVM_N_FOLDS; fold++)
        if (c.stops[fold] >= FSVM_MAX_ITER && c.stops[fold] <= FSVM_REQUESTED)
            stop = c.stops[fold];
    out->fold_stops[fsvm_batch_number(batch, pair)] = (uint8_t)stop;
    return status;
}
