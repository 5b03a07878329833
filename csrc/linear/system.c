#include "linear/system.h"

#include <string.h>

/* Taking rows out of a sum leaves the rounding of its largest past value. Start again when that is
 * this many times what is left. */
static const double STALE = 1e4;

double fsvm_system_factor_cost(fsvm_index depth)
{
    const double d = (double)depth;
    return d * d * (0.01 * d + 5);
}

void fsvm_system_init(fsvm_system *system, fsvm_state *state, fsvm_system_kind kind,
                      fsvm_arena *arena)
{
    const fsvm_design *design = &state->design;
    const fsvm_index length = design->depth + 1;
    *system = (fsvm_system){.state = state, .kind = kind};
    system->listed = fsvm_arena_take(arena, design->count + 1, sizeof(fsvm_index));
    system->listed_weights = fsvm_arena_take(arena, design->count + 1, sizeof(double));
    system->local_mean = fsvm_arena_take(arena, length, sizeof(double));
    system->mean = fsvm_arena_take(arena, length, sizeof(double));
    system->solved_mean = fsvm_arena_take(arena, length, sizeof(double));
    if (kind == FSVM_FACTOR_ROWS) {
        fsvm_row_factor_init(&system->row_factor, design, arena);
    } else if (kind == FSVM_FACTOR_FEATURES) {
        fsvm_moments_init(&system->moments, design->rows, design->simd, design->team, arena);
        fsvm_cholesky_init(&system->cholesky, design->depth, design->simd, arena);
        system->held_weights = fsvm_arena_take_zeroed(arena, design->count, sizeof(double));
        system->peak_diagonal = fsvm_arena_take_zeroed(arena, length, sizeof(double));
    } else {
        system->cg = fsvm_cg_of(design, design->depth, arena);
    }
}

/* Lists the rows whose weight differs from the held one, or from 0. Returns how many have any. */
static fsvm_index list_rows(fsvm_system *system, const double *weights, const double *held)
{
    const fsvm_design *design = &system->state->design;
    fsvm_index count = 0, curved = 0;
    for (fsvm_index i = 0; i < design->count; i++) {
        const double change = held ? weights[i] - held[i] : weights[i];
        system->listed[count] = design->chosen[i];
        system->listed_weights[count] = change;
        count += change != 0;
        curved += weights[i] > 0;
    }
    system->count = count;
    return curved;
}

/* Also notes the new peaks. */
static int moments_are_stale(fsvm_system *system)
{
    const fsvm_moments *moments = &system->moments;
    int stale = 0;
    for (fsvm_index k = 0; k < moments->size; k++) {
        const double entry = moments->matrix[k * moments->size + k];
        const double identity = k + 1 < moments->size ? 1 / system->scale : 0;
        system->peak_diagonal[k] = fsvm_greater(system->peak_diagonal[k], entry);
        stale |= system->peak_diagonal[k] > STALE * (entry + STALE * identity);
    }
    return stale;
}

static fsvm_status update_moments(fsvm_system *system, const double *weights)
{
    fsvm_moments *moments = &system->moments;
    const fsvm_index curved = list_rows(system, weights, system->held_weights);
    memcpy(system->held_weights, weights, (size_t)system->state->design.count * sizeof *weights);
    if (system->count < curved) {
        FSVM_TRY(fsvm_moments_add(moments, system->listed, system->listed_weights, system->count));
        if (!moments_are_stale(system))
            return FSVM_OK;
    }
    list_rows(system, weights, NULL);
    fsvm_moments_clear(moments);
    FSVM_TRY(fsvm_moments_add(moments, system->listed, system->listed_weights, system->count));
    for (fsvm_index k = 0; k < moments->size; k++)
        system->peak_diagonal[k] = moments->matrix[k * moments->size + k];
    return FSVM_OK;
}

static void find_means(fsvm_system *system, const double *sums)
{
    const fsvm_design *design = &system->state->design;
    const double total = sums[design->depth];
    system->total_weight = system->scale * total;
    for (fsvm_index k = 0; k < design->depth; k++) {
        system->local_mean[k] = total > 0 ? sums[k] / total : 0;
        system->mean[k] = system->local_mean[k] + fsvm_design_centre(design, k);
    }
}

static fsvm_status factor_features(fsvm_system *system)
{
    const fsvm_index depth = system->state->design.depth;
    const double *moments = system->moments.matrix, *sums = moments + depth * (depth + 1);
    find_means(system, sums);
    for (fsvm_index a = 0; a < depth; a++) {
        const double *raw = moments + a * (depth + 1);
        double *row = system->cholesky.matrix + a * depth;
        for (fsvm_index b = 0; b <= a; b++)
            row[b] = system->scale * (raw[b] - sums[a] * system->local_mean[b]);
        /* Centring cancels, and leaves the rounding of the raw entry. */
        row[a] = 1 + fsvm_greater(row[a], 0) + 16 * DBL_EPSILON * system->scale * fabs(raw[a]);
    }
    return fsvm_cholesky_factor(&system->cholesky, system->state->design.team);
}

static void solve_by_factor(const fsvm_system *system, double *vector)
{
    if (system->kind == FSVM_FACTOR_ROWS)
        fsvm_row_factor_solve(&system->row_factor, vector);
    else
        fsvm_cholesky_solve(&system->cholesky, vector);
}

/* How much the intercept's condition resists a move of the mean row's decision value. */
static double stiffness(const fsvm_system *system)
{
    const double scale = system->state->problem->intercept_scale, weight = system->total_weight;
    return isinf(scale) ? 0 : weight / (1 + weight * scale * scale);
}

static fsvm_design curved_rows(const fsvm_system *system)
{
    return fsvm_design_part(&system->state->design, system->listed, system->count);
}

static fsvm_status find_diagonal(fsvm_system *system, const double *sums)
{
    const fsvm_design rows = curved_rows(system);
    double *diagonal = system->cg.diagonal;
    FSVM_TRY(fsvm_design_combine_squares(&rows, system->listed_weights, diagonal));
    const double resistance = stiffness(system);
    for (fsvm_index k = 0; k < rows.depth; k++) {
        const double scatter = fsvm_greater(0, diagonal[k] - sums[k] * system->local_mean[k]);
        diagonal[k] = system->scale * scatter + resistance * system->mean[k] * system->mean[k];
    }
    return FSVM_OK;
}

fsvm_status fsvm_system_update(fsvm_system *system, const double *weights, double scale)
{
    system->scale = scale;
    if (system->kind == FSVM_FACTOR_FEATURES) {
        FSVM_TRY(update_moments(system, weights));
        FSVM_TRY(factor_features(system));
    } else {
        list_rows(system, weights, NULL);
        const fsvm_design rows = curved_rows(system);
        double *sums = system->solved_mean;
        FSVM_TRY(fsvm_design_combine(&rows, system->listed_weights, sums));
        find_means(system, sums);
        if (system->kind == FSVM_CONJUGATE_GRADIENTS)
            return find_diagonal(system, sums);
        FSVM_TRY(fsvm_row_factor_update(&system->row_factor, weights, scale, system->local_mean));
    }
    memcpy(system->solved_mean, system->mean, (size_t)system->state->design.depth * sizeof(double));
    solve_by_factor(system, system->solved_mean);
    return FSVM_OK;
}

typedef struct {
    const fsvm_system *system;
    fsvm_design rows;
    const double *direction;
} scatter_job;

static void scatter_slice(void *context, fsvm_slice slice)
{
    const scatter_job *job = context;
    const fsvm_system *system = job->system;
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        const double value = fsvm_design_dot(&job->rows, i, job->direction);
        fsvm_design_add(&job->rows, i, system->scale * system->listed_weights[i] * value,
                        slice.sum);
    }
}

static fsvm_status multiply(const void *context, double *direction, double *product)
{
    const fsvm_system *system = context;
    scatter_job job = {system, curved_rows(system), direction};
    const fsvm_sum_ops *sum = job.rows.sum;
    const fsvm_index depth = job.rows.depth;
    direction[depth] = -sum->dot(system->local_mean, direction, depth);
    memcpy(product, direction, (size_t)(depth + 1) * sizeof(double));
    sum->axpy(product, stiffness(system) * sum->dot(system->mean, direction, depth), system->mean,
              depth);
    return fsvm_design_pass(&job.rows, scatter_slice, &job, product);
}

/* A far centre or a large intercept_scale magnifies the rounding of the step, so that the two
 * intercepts would drift apart. */
static void match_intercepts(const fsvm_design *design, double centre_square,
                             fsvm_step_of_model *step)
{
    const double drift =
        step->w[design->depth] - step->bias - fsvm_design_centre_dot(design, step->w);
    if (design->rows->centre)
        design->sum->axpy(step->w, drift / (1 + centre_square), design->rows->centre,
                          design->depth);
    else
        step->bias = step->w[design->depth];
}

/* The new sum of beta is base - stiffness * mean.step. A far centre makes the mean huge and that
 * sum tiny, so with a factor the sum is found first, and never multiplied out. */
fsvm_status fsvm_system_solve(fsvm_system *system, const double *combination,
                              fsvm_step_of_model *step)
{
    const fsvm_state *state = system->state;
    const fsvm_sum_ops *sum = state->design.sum;
    const fsvm_index depth = state->design.depth;
    const int free_bias = fsvm_state_has_free_bias(state);
    const double scale = state->problem->intercept_scale, weight = system->total_weight;
    const double old_total = combination[depth], resistance = stiffness(system);
    const double base =
        free_bias ? 0 : (old_total + weight * state->bias) / (1 + weight * scale * scale);
    double *p = step->w, total;

    for (fsvm_index k = 0; k < depth; k++)
        p[k] = combination[k] - state->w[k] - system->local_mean[k] * old_total;
    /* What the sum would be with no scatter takes up the part of the right-hand side that a far
     * centre balances. The rest vanishes at the optimum, and so does its rounding. */
    total = (base - resistance * sum->dot(system->mean, p, depth)) /
            (1 + resistance * sum->dot(system->mean, system->mean, depth));
    sum->axpy(p, total, system->mean, depth);
    if (system->kind != FSVM_CONJUGATE_GRADIENTS) {
        solve_by_factor(system, p);
        const double rest = (base - total - resistance * sum->dot(system->mean, p, depth)) /
                            (1 + resistance * sum->dot(system->mean, system->solved_mean, depth));
        sum->axpy(p, rest, system->solved_mean, depth);
        total += rest;
    } else {
        sum->axpy(p, base - total, system->mean, depth);
        FSVM_TRY(fsvm_cg_solve(&system->cg, multiply, system, p));
        total = base - resistance * sum->dot(system->mean, p, depth);
    }

    const double centre_square = fsvm_design_centre_dot(&state->design, state->design.rows->centre);
    step->exact = system->kind == FSVM_FACTOR_FEATURES &&
                  (weight > 0 || !free_bias || fabs(old_total) <= state->total_rounding);
    step->bias = free_bias ? 0 : scale * scale * total - state->bias;
    if (weight > 0 && weight * (scale * scale + centre_square) > 1)
        p[depth] = (old_total - total) / weight - sum->dot(system->local_mean, p, depth);
    else if (free_bias) /* nothing curves, so the step is endless: the line search cuts it down */
        p[depth] = fabs(old_total) > state->total_rounding
                       ? copysign(state->largest_target, old_total)
                       : 0;
    else
        p[depth] = step->bias + fsvm_design_centre_dot(&state->design, p);
    if (!free_bias)
        match_intercepts(&state->design, centre_square, step);
    return FSVM_OK;
}

void fsvm_system_advance(const fsvm_system *system, const fsvm_step_of_model *step, double length)
{
    fsvm_state *state = system->state;
    state->design.sum->axpy(state->w, length, step->w, state->design.depth + 1);
    state->bias += length * step->bias;
}
