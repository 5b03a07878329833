#include "linear/l2/system.h"

#include <string.h>

#include "linear/l2/policy.h"

void fsvm_l2_system_init(fsvm_l2_system *system, fsvm_l2_state *state, fsvm_l2_system_kind kind,
                         fsvm_arena *arena)
{
    const fsvm_design *design = &state->design;
    const fsvm_index length = design->n_features + 1;
    *system = (fsvm_l2_system){.state = state, .kind = kind};
    system->listed = fsvm_arena_take(arena, design->count + 1, sizeof(fsvm_index));
    system->listed_weights = fsvm_arena_take(arena, design->count + 1, sizeof(double));
    system->centred_mean = fsvm_arena_take(arena, length, sizeof(double));
    system->mean = fsvm_arena_take(arena, length, sizeof(double));
    system->solved_mean = fsvm_arena_take(arena, length, sizeof(double));
    if (kind == FSVM_FACTOR_ROWS) {
        fsvm_woodbury_init(&system->woodbury, design, arena);
    } else if (kind == FSVM_FACTOR_FEATURES) {
        fsvm_weighted_gram_init(&system->weighted_gram, design->rows, design->simd, design->team,
                                arena);
        fsvm_cholesky_init(&system->cholesky, design->n_features, design->simd, arena);
        system->gram_weights = fsvm_arena_take_zeroed(arena, design->count, sizeof(double));
        system->peak_diagonal = fsvm_arena_take_zeroed(arena, length, sizeof(double));
    } else {
        system->cg = fsvm_cg_of(design, design->n_features, arena);
    }
}

/* Lists the rows whose weight differs from `held`, or from 0 if that is NULL. Returns the number of
 * rows with a positive weight. */
static fsvm_index list_rows(fsvm_l2_system *system, const double *weights, const double *held)
{
    const fsvm_design *design = &system->state->design;
    fsvm_index count = 0, n_weighted = 0;
    for (fsvm_index i = 0; i < design->count; i++) {
        const double change = held ? weights[i] - held[i] : weights[i];
        system->listed[count] = design->chosen[i];
        system->listed_weights[count] = change;
        count += change != 0;
        n_weighted += weights[i] > 0;
    }
    system->count = count;
    return n_weighted;
}

static double gram_diagonal(const fsvm_l2_system *system, fsvm_index k)
{
    return system->weighted_gram.matrix[k * system->weighted_gram.size + k];
}

/* Subtracting rows from a sum leaves the rounding error of its largest past value. */
static int gram_has_cancelled(const fsvm_l2_system *system)
{
    const fsvm_index size = system->weighted_gram.size;
    int cancelled = 0;
    for (fsvm_index k = 0; k < size; k++) {
        const double identity = k + 1 < size ? 1 / system->scale : 0;
        cancelled |= system->peak_diagonal[k] >
                     MAX_CANCELLATION * (gram_diagonal(system, k) + MAX_CANCELLATION * identity);
    }
    return cancelled;
}

static fsvm_status update_gram(fsvm_l2_system *system, const double *weights)
{
    fsvm_weighted_gram *weighted_gram = &system->weighted_gram;
    const fsvm_index n_weighted = list_rows(system, weights, system->gram_weights);
    memcpy(system->gram_weights, weights, (size_t)system->state->design.count * sizeof *weights);
    if (system->count < n_weighted) {
        FSVM_TRY(fsvm_weighted_gram_add(weighted_gram, system->listed, system->listed_weights,
                                        system->count));
        for (fsvm_index k = 0; k < weighted_gram->size; k++)
            system->peak_diagonal[k] =
                fsvm_greater(system->peak_diagonal[k], gram_diagonal(system, k));
        if (!gram_has_cancelled(system))
            return FSVM_OK;
    }
    list_rows(system, weights, NULL);
    fsvm_weighted_gram_clear(weighted_gram);
    FSVM_TRY(fsvm_weighted_gram_add(weighted_gram, system->listed, system->listed_weights,
                                    system->count));
    for (fsvm_index k = 0; k < weighted_gram->size; k++)
        system->peak_diagonal[k] = gram_diagonal(system, k);
    return FSVM_OK;
}

static void find_means(fsvm_l2_system *system, const double *sums)
{
    const fsvm_design *design = &system->state->design;
    const double total = sums[design->n_features];
    system->total_weight = system->scale * total;
    for (fsvm_index k = 0; k < design->n_features; k++) {
        system->centred_mean[k] = total > 0 ? sums[k] / total : 0;
        system->mean[k] = system->centred_mean[k] + fsvm_design_centre(design, k);
    }
}

static fsvm_status factor_features(fsvm_l2_system *system)
{
    const fsvm_index n_features = system->state->design.n_features;
    const double *weighted_gram = system->weighted_gram.matrix,
                 *sums = weighted_gram + n_features * (n_features + 1);
    find_means(system, sums);
    for (fsvm_index a = 0; a < n_features; a++) {
        const double *raw = weighted_gram + a * (n_features + 1);
        double *row = system->cholesky.matrix + a * n_features;
        for (fsvm_index b = 0; b <= a; b++)
            row[b] = system->scale * (raw[b] - sums[a] * system->centred_mean[b]);
        /* Centring cancels digits. A ridge as large as that error keeps the matrix definite. */
        row[a] = 1 + fsvm_greater(row[a], 0) + 16 * DBL_EPSILON * system->scale * fabs(raw[a]);
    }
    return fsvm_cholesky_factor(&system->cholesky, system->state->design.team);
}

static void solve_by_factor(const fsvm_l2_system *system, double *vector)
{
    if (system->kind == FSVM_FACTOR_ROWS)
        fsvm_woodbury_solve(&system->woodbury, vector);
    else
        fsvm_cholesky_solve(&system->cholesky, vector);
}

static double kappa_of(const fsvm_l2_system *system)
{
    const double scale = system->state->problem->intercept_scale, weight = system->total_weight;
    return isinf(scale) ? 0 : weight / (1 + weight * scale * scale);
}

static fsvm_design listed_rows(const fsvm_l2_system *system)
{
    return fsvm_design_subset(&system->state->design, system->listed, system->count);
}

static fsvm_status find_diagonal(fsvm_l2_system *system, const double *sums)
{
    const fsvm_design rows = listed_rows(system);
    double *diagonal = system->cg.diagonal;
    FSVM_TRY(fsvm_design_combine_squares(&rows, system->listed_weights, diagonal));
    const double kappa = kappa_of(system);
    for (fsvm_index k = 0; k < rows.n_features; k++) {
        const double scatter = fsvm_greater(0, diagonal[k] - sums[k] * system->centred_mean[k]);
        diagonal[k] = system->scale * scatter + kappa * system->mean[k] * system->mean[k];
    }
    return FSVM_OK;
}

fsvm_status fsvm_l2_system_update(fsvm_l2_system *system, const double *weights, double scale)
{
    system->scale = scale;
    if (system->kind == FSVM_FACTOR_FEATURES) {
        FSVM_TRY(update_gram(system, weights));
        FSVM_TRY(factor_features(system));
    } else {
        list_rows(system, weights, NULL);
        const fsvm_design rows = listed_rows(system);
        double *sums = system->solved_mean;
        FSVM_TRY(fsvm_design_combine(&rows, system->listed_weights, sums));
        find_means(system, sums);
        if (system->kind == FSVM_CONJUGATE_GRADIENTS)
            return find_diagonal(system, sums);
        FSVM_TRY(fsvm_woodbury_update(&system->woodbury, weights, scale, system->centred_mean));
    }
    memcpy(system->solved_mean, system->mean,
           (size_t)system->state->design.n_features * sizeof(double));
    solve_by_factor(system, system->solved_mean);
    return FSVM_OK;
}

typedef struct {
    const fsvm_l2_system *system;
    fsvm_design rows;
    const double *direction;
} scatter_job;

static void scatter_slice(void *context, fsvm_slice slice)
{
    const scatter_job *job = context;
    const fsvm_l2_system *system = job->system;
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        const double value = fsvm_design_dot(&job->rows, i, job->direction);
        fsvm_design_add(&job->rows, i, system->scale * system->listed_weights[i] * value,
                        slice.sum);
    }
}

static fsvm_status multiply(const void *context, double *direction, double *product)
{
    const fsvm_l2_system *system = context;
    scatter_job job = {system, listed_rows(system), direction};
    const fsvm_sum_ops *sum = job.rows.sum;
    const fsvm_index n_features = job.rows.n_features;
    direction[n_features] = -sum->dot(system->centred_mean, direction, n_features);
    memcpy(product, direction, (size_t)(n_features + 1) * sizeof(double));
    sum->axpy(product, kappa_of(system) * sum->dot(system->mean, direction, n_features),
              system->mean, n_features);
    return fsvm_design_pass(&job.rows, scatter_slice, &job, product);
}

/* Restores the identity: centred intercept = b + c.w. A large centre or intercept_scale magnifies
 * the step's rounding, which would otherwise build up between the two sides. */
static void match_intercepts(const fsvm_design *design, double centre_squared_norm,
                             fsvm_l2_step *step)
{
    const double drift =
        step->w[design->n_features] - step->bias - fsvm_design_centre_dot(design, step->w);
    if (design->rows->centre)
        design->sum->axpy(step->w, drift / (1 + centre_squared_norm), design->rows->centre,
                          design->n_features);
    else
        step->bias = step->w[design->n_features];
}

/* Sets d to the step of the features' weights, and *new_sum to sum(beta) after it, which is base -
 * kappa m.d. A large centre makes m huge and that sum tiny. With a factor, the sum is therefore
 * solved for, and not computed from d. */
static fsvm_status solve_for_weights(fsvm_l2_system *system, const double *xt_beta, double *d,
                                     double *new_sum)
{
    const fsvm_l2_state *state = system->state;
    const fsvm_sum_ops *sum = state->design.sum;
    const fsvm_index n_features = state->design.n_features;
    const double scale = state->problem->intercept_scale, weight = system->total_weight;
    const double old_sum = xt_beta[n_features], kappa = kappa_of(system), *mean = system->mean;
    const double base = fsvm_l2_has_free_bias(state)
                            ? 0
                            : (old_sum + weight * state->bias) / (1 + weight * scale * scale);

    for (fsvm_index k = 0; k < n_features; k++)
        d[k] = xt_beta[k] - state->w[k] - system->centred_mean[k] * old_sum;
    /* The sum for S = 0 cancels the large part of the right-hand side, which lies along m. What is
     * left vanishes at the optimum, and so does its rounding. */
    const double estimate = (base - kappa * sum->dot(mean, d, n_features)) /
                            (1 + kappa * sum->dot(mean, mean, n_features));
    sum->axpy(d, estimate, mean, n_features);
    if (system->kind == FSVM_CONJUGATE_GRADIENTS) {
        sum->axpy(d, base - estimate, mean, n_features);
        FSVM_TRY(fsvm_cg_solve(&system->cg, multiply, system, d));
        *new_sum = base - kappa * sum->dot(mean, d, n_features);
    } else {
        solve_by_factor(system, d);
        const double correction = (base - estimate - kappa * sum->dot(mean, d, n_features)) /
                                  (1 + kappa * sum->dot(mean, system->solved_mean, n_features));
        sum->axpy(d, correction, system->solved_mean, n_features);
        *new_sum = estimate + correction;
    }
    return FSVM_OK;
}

fsvm_status fsvm_l2_system_solve(fsvm_l2_system *system, const double *xt_beta, fsvm_l2_step *step)
{
    const fsvm_l2_state *state = system->state;
    const fsvm_design *design = &state->design;
    const fsvm_index n_features = design->n_features;
    const int free_bias = fsvm_l2_has_free_bias(state);
    const double scale = state->problem->intercept_scale, weight = system->total_weight;
    const double old_sum = xt_beta[n_features];
    double *d = step->w, new_sum;
    FSVM_TRY(solve_for_weights(system, xt_beta, d, &new_sum));

    const double centre_squared_norm = fsvm_design_centre_dot(design, design->rows->centre);
    step->exact = system->kind == FSVM_FACTOR_FEATURES &&
                  (weight > 0 || !free_bias || fabs(old_sum) <= state->beta_sum_rounding);
    step->bias = free_bias ? 0 : scale * scale * new_sum - state->bias;
    if (weight > 0 && weight * (scale * scale + centre_squared_norm) > 1)
        d[n_features] =
            (old_sum - new_sum) / weight - design->sum->dot(system->centred_mean, d, n_features);
    else if (free_bias) /* H = 0, so the objective is linear in b: leave it to the line search */
        d[n_features] =
            fabs(old_sum) > state->beta_sum_rounding ? copysign(state->largest_target, old_sum) : 0;
    else
        d[n_features] = step->bias + fsvm_design_centre_dot(design, d);
    if (!free_bias)
        match_intercepts(design, centre_squared_norm, step);
    return FSVM_OK;
}

void fsvm_l2_system_advance(const fsvm_l2_system *system, const fsvm_l2_step *step, double length)
{
    fsvm_l2_state *state = system->state;
    state->design.sum->axpy(state->w, length, step->w, state->design.n_features + 1);
    state->bias += length * step->bias;
}
