#include "linear/l1_model.h"

#include <string.h>

#include "data/cholesky.h"

enum { MOST_SWEEPS = 200, MOST_DIRECT = 2048 /* non-zeros that are solved for together */ };

/* How far each model's violation is taken down. */
static const double MODEL_REDUCTION = 0.05;

static double weighted_square(fsvm_row x, const double *weights)
{
    const double *values = x.values;
    double total = 0;
    for (fsvm_index e = 0; e < x.length; e++)
        total += weights[x.features ? x.features[e] : e] * values[e] * values[e];
    return total;
}

fsvm_status fsvm_l1_model_init(fsvm_l1_model *model, const fsvm_rows *columns,
                               const fsvm_linear_problem *problem, uint64_t seed,
                               const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_index size = problem->size;
    const fsvm_index n_features = columns->count + (problem->intercept_scale > 0);
    *model = (fsvm_l1_model){.columns = columns,
                             .problem = problem,
                             .simd = simd,
                             .sum = simd->table[FSVM_DOUBLE]->sum,
                             .team = team,
                             .random = {seed},
                             .n_features = n_features};
    model->ones = fsvm_arena_take(arena, size, sizeof(double));
    model->curvature = fsvm_arena_take(arena, size, sizeof(double));
    model->beta = fsvm_arena_take(arena, size, sizeof(double));
    model->scratch = fsvm_arena_take(arena, size, sizeof(double));
    model->norms = fsvm_arena_take(arena, n_features, sizeof(double));
    model->pull = fsvm_arena_take(arena, n_features, sizeof(double));
    model->trial = fsvm_arena_take(arena, n_features, sizeof(double));
    model->diagonal = fsvm_arena_take(arena, n_features, sizeof(double));
    model->working = fsvm_arena_take(arena, n_features, sizeof *model->working);
    FSVM_TRY(arena->status);
    for (fsvm_index i = 0; i < size; i++)
        model->ones[i] = 1;
    for (fsvm_index j = 0; j < n_features; j++) {
        model->norms[j] = sqrt(weighted_square(fsvm_l1_column(model, j), model->ones));
        if (!isfinite(model->norms[j]))
            return FSVM_OVERFLOW;
    }
    return FSVM_OK;
}

static double penalty(const fsvm_l1_model *model, fsvm_index j)
{
    return model->boost * fsvm_l1_penalty(model, j);
}

static int has_time(const fsvm_l1_model *model)
{
    return fsvm_monitor_stop_reason(model->team.monitor) == FSVM_RUNNING;
}

static void add_weighted(fsvm_row x, double factor, const double *weights, double *out)
{
    const double *values = x.values;
    for (fsvm_index e = 0; e < x.length; e++) {
        const fsvm_index i = x.features ? x.features[e] : e;
        out[i] += factor * weights[i] * values[e];
    }
}

static void move_trial(fsvm_l1_model *model, fsvm_index j, double value)
{
    if (value != model->trial[j])
        add_weighted(fsvm_l1_column(model, j), model->trial[j] - value, model->curvature,
                     model->beta);
    model->trial[j] = value;
}

/* Returns the violation that the model starts with, in units that no feature's scale sets. */
static double choose_working(fsvm_l1_model *model, const double *w)
{
    double violation = 0;
    model->n_working = 0;
    for (fsvm_index j = 0; j < model->n_features; j++) {
        model->trial[j] = w[j];
        if (w[j] == 0 && fabs(model->pull[j]) <= penalty(model, j))
            continue;
        model->working[model->n_working++] = j;
        model->diagonal[j] = weighted_square(fsvm_l1_column(model, j), model->curvature) + DBL_MIN;
        violation =
            fsvm_greater(violation, fsvm_l1_violation(penalty(model, j), w[j], model->pull[j]) /
                                        model->norms[j]);
    }
    return violation;
}

static double sweep(fsvm_l1_model *model)
{
    double violation = 0;
    fsvm_random_shuffle(&model->random, model->working, model->n_working);
    for (fsvm_index at = 0; at < model->n_working; at++) {
        const fsvm_index j = model->working[at];
        const double pull = fsvm_l1_column_dot(model, j, model->beta);
        violation =
            fsvm_greater(violation, fsvm_l1_violation(penalty(model, j), model->trial[j], pull) /
                                        model->norms[j]);
        move_trial(model, j,
                   fsvm_soften(model->diagonal[j] * model->trial[j] + pull, penalty(model, j)) /
                       model->diagonal[j]);
    }
    return violation;
}

/* Moves the non-zeros to the front of the working set, and counts them. */
static fsvm_index gather_non_zeros(fsvm_l1_model *model)
{
    fsvm_index count = 0;
    for (fsvm_index at = 0; at < model->n_working; at++) {
        const fsvm_index j = model->working[at];
        if (model->trial[j] != 0) {
            model->working[at] = model->working[count];
            model->working[count++] = j;
        }
    }
    return count;
}

static fsvm_status fill_hessian(fsvm_l1_model *model, fsvm_index count, double *hessian)
{
    for (fsvm_index a = 0; a < count; a++) {
        memset(model->scratch, 0, (size_t)model->problem->size * sizeof(double));
        add_weighted(fsvm_l1_column(model, model->working[a]), 1, model->curvature, model->scratch);
        for (fsvm_index b = 0; b <= a; b++)
            hessian[a * count + b] = fsvm_l1_column_dot(model, model->working[b], model->scratch);
        FSVM_TRY(fsvm_monitor_poll(model->team.monitor));
    }
    return FSVM_OK;
}

/* Makes the factor that of the matrix with a row and column of the identity at `pinned`. What the
 * column held goes to the later ones, by a rotation for each. */
static void pin(const fsvm_cholesky *cholesky, fsvm_index pinned, double *cosines, double *sines)
{
    const fsvm_index size = cholesky->size;
    memset(cholesky->matrix + pinned * size, 0, (size_t)pinned * sizeof(double));
    cholesky->matrix[pinned * size + pinned] = 1;
    for (fsvm_index a = pinned + 1; a < size; a++) {
        double *row = cholesky->matrix + a * size, loose = row[pinned];
        row[pinned] = 0;
        for (fsvm_index b = pinned + 1; b < a; b++) {
            const double entry = row[b];
            row[b] = cosines[b] * entry + sines[b] * loose;
            loose = cosines[b] * loose - sines[b] * entry;
        }
        const double diagonal = hypot(row[a], loose);
        cosines[a] = row[a] / diagonal;
        sines[a] = loose / diagonal;
        row[a] = diagonal;
    }
}

/* Takes the step as far as no value changes sign, and scales the drive down to what is then left of
 * it. Returns the place of the value that has reached 0, or -1. */
static fsvm_index step_within_signs(const fsvm_l1_model *model, fsvm_index count,
                                    const double *step, double *values, double *drive)
{
    double length = 1;
    fsvm_index blocker = -1;
    for (fsvm_index a = 0; a < count; a++) {
        if (penalty(model, model->working[a]) > 0 &&
            copysign(1, model->trial[model->working[a]]) * (values[a] + length * step[a]) < 0) {
            length = fsvm_greater(0, -values[a] / step[a]);
            blocker = a;
        }
    }
    for (fsvm_index a = 0; a < count; a++) {
        values[a] = a == blocker ? 0 : values[a] + length * step[a];
        drive[a] *= a == blocker ? 0 : 1 - length;
    }
    return blocker;
}

/* Newton's method on the non-zeros, with their signs held. Any that reaches 0 stays there. */
static fsvm_status solve_directly(fsvm_l1_model *model, fsvm_index count, fsvm_arena *arena)
{
    fsvm_cholesky cholesky;
    fsvm_cholesky_init(&cholesky, count, model->simd, arena);
    double *values = fsvm_arena_take(arena, count, sizeof *values);
    double *drive = fsvm_arena_take(arena, count, sizeof *drive);
    double *step = fsvm_arena_take(arena, 2 * count, sizeof *step);
    FSVM_TRY(arena->status);
    FSVM_TRY(fill_hessian(model, count, cholesky.matrix));
    FSVM_TRY(fsvm_cholesky_factor(&cholesky, model->team));
    for (fsvm_index a = 0; a < count; a++) {
        const fsvm_index j = model->working[a];
        values[a] = model->trial[j];
        drive[a] =
            fsvm_l1_column_dot(model, j, model->beta) - copysign(penalty(model, j), values[a]);
    }
    for (fsvm_index drops = 0; drops < count && has_time(model); drops++) {
        FSVM_TRY(fsvm_monitor_poll(model->team.monitor));
        fsvm_cholesky_solve(&cholesky, memcpy(step, drive, (size_t)count * sizeof *step));
        const fsvm_index blocker = step_within_signs(model, count, step, values, drive);
        if (blocker < 0)
            break;
        pin(&cholesky, blocker, step, step + count);
    }
    for (fsvm_index a = 0; a < count; a++)
        move_trial(model, model->working[a], values[a]);
    return FSVM_OK;
}

fsvm_status fsvm_l1_model_minimise(fsvm_l1_model *model, const double *w)
{
    const double goal = MODEL_REDUCTION * choose_working(model, w);
    double spent = 0; /* in columns read */
    for (int sweeps = 0; sweeps < MOST_SWEEPS && sweep(model) > goal && has_time(model); sweeps++) {
        FSVM_TRY(fsvm_monitor_poll(model->team.monitor));
        const fsvm_index count = gather_non_zeros(model);
        spent += 4 * (double)model->n_working;
        const int due = 2 * spent >= (double)(count * count) || sweeps == MOST_SWEEPS - 2;
        if (due && count > 0 && count <= MOST_DIRECT) {
            fsvm_arena arena = {0};
            const fsvm_status status = solve_directly(model, count, &arena);
            fsvm_arena_release(&arena);
            FSVM_TRY(status);
            spent = 0;
        }
    }
    return FSVM_OK;
}
