#include "linear/crammer_singer/system.h"

#include <string.h>

#include "linear/crammer_singer/policy.h"

void fsvm_cs_system_init(fsvm_cs_system *system, const fsvm_cs_state *state, fsvm_arena *arena)
{
    const fsvm_design *design = &state->design;
    const fsvm_index n_classes = state->problem->n_classes, size = n_classes * state->stride;
    *system = (fsvm_cs_system){.state = state, .n_classes = n_classes, .size = size};
    system->free_rows = fsvm_arena_take(arena, design->count, sizeof(fsvm_index));
    system->n_free = fsvm_arena_take(arena, design->count, sizeof(double));
    system->weights = fsvm_arena_take(arena, design->count, sizeof(double));
    if (size <= MAX_FACTOR_SIZE) {
        fsvm_weighted_gram_init(&system->weighted_gram, design->rows, design->simd, design->team,
                                arena);
        fsvm_cholesky_init(&system->cholesky, size, design->simd, arena);
        system->listed = fsvm_arena_take(arena, design->count, sizeof(fsvm_index));
    } else {
        system->cg = fsvm_cg_of(design, size, arena);
        system->coefficients = fsvm_arena_take(arena, design->count * n_classes, sizeof(double));
    }
}

static int is_free(const fsvm_cs_system *system, fsvm_index i, fsvm_index k)
{
    return system->state->u[i * system->n_classes + k] > fsvm_cs_lower_bound(system->state, i, k);
}

static void list_free_rows(fsvm_cs_system *system)
{
    system->n_free_rows = 0;
    for (fsvm_index i = 0; i < system->state->design.count; i++) {
        int n_free = 0;
        for (fsvm_index k = 0; k < system->n_classes; k++)
            n_free += is_free(system, i, k);
        system->free_rows[system->n_free_rows] = i;
        system->n_free[system->n_free_rows] = n_free;
        system->n_free_rows += n_free > 1;
    }
}

/* Adds the terms of the rows in which classes a and b are both free. J_i is a graph Laplacian, so a
 * pair adds to its two diagonal blocks what it subtracts from the block between them. */
static fsvm_status add_pair(fsvm_cs_system *system, fsvm_index a, fsvm_index b)
{
    const fsvm_cs_state *state = system->state;
    const fsvm_index stride = state->stride;
    fsvm_index count = 0;
    for (fsvm_index s = 0; s < system->n_free_rows; s++) {
        system->listed[count] = system->free_rows[s];
        system->weights[count] =
            state->problem->cost[system->free_rows[s]] / (system->smoothing * system->n_free[s]);
        count +=
            is_free(system, system->free_rows[s], a) && is_free(system, system->free_rows[s], b);
    }
    if (count == 0)
        return FSVM_OK;
    fsvm_weighted_gram_clear(&system->weighted_gram);
    FSVM_TRY(
        fsvm_weighted_gram_add(&system->weighted_gram, system->listed, system->weights, count));
    double *hessian = system->cholesky.matrix;
    const double scale = state->problem->intercept_scale;
    for (fsvm_index r = 0; r < stride; r++) {
        for (fsvm_index c = 0; c <= r; c++) {
            const double entry = system->weighted_gram.matrix[r * stride + c] *
                                 (r + 1 < stride ? 1 : scale) * (c + 1 < stride ? 1 : scale);
            hessian[(a * stride + r) * system->size + a * stride + c] += entry;
            hessian[(b * stride + r) * system->size + b * stride + c] += entry;
            hessian[(a * stride + r) * system->size + b * stride + c] = -entry;
            hessian[(a * stride + c) * system->size + b * stride + r] = -entry;
        }
    }
    return FSVM_OK;
}

static fsvm_status solve_by_factor(fsvm_cs_system *system, double *vector)
{
    memset(system->cholesky.matrix, 0, (size_t)(system->size * system->size) * sizeof(double));
    for (fsvm_index a = 0; a < system->n_classes; a++)
        for (fsvm_index b = 0; b < a; b++)
            FSVM_TRY(add_pair(system, a, b));
    for (fsvm_index e = 0; e < system->size; e++)
        system->cholesky.matrix[e * system->size + e] += 1;
    FSVM_TRY(fsvm_cholesky_factor(&system->cholesky, system->state->design.team));
    fsvm_cholesky_solve(&system->cholesky, vector);
    return FSVM_OK;
}

/* Adding one vector to every w_k changes no loss, so at the optimum they add up to 0. Only the
 * identity in the Hessian enforces that, and rounding can lose it, so the step is projected. */
static void subtract_class_mean(const fsvm_cs_system *system, double *vector)
{
    const fsvm_index stride = system->state->stride;
    for (fsvm_index e = 0; e < stride; e++) {
        double mean = 0;
        for (fsvm_index k = 0; k < system->n_classes; k++)
            mean += vector[k * stride + e] / (double)system->n_classes;
        for (fsvm_index k = 0; k < system->n_classes; k++)
            vector[k * stride + e] -= mean;
    }
}

static fsvm_design free_design(const fsvm_cs_system *system)
{
    return fsvm_design_subset(&system->state->design, system->free_rows, system->n_free_rows);
}

typedef struct {
    const fsvm_cs_system *system;
    const double *direction;
    double *product;
} multiplication;

/* (C_i / mu) J_i times the row's decision values under the direction. */
static void coefficient_slice(void *context, fsvm_slice slice)
{
    const multiplication *job = context;
    const fsvm_cs_system *system = job->system;
    const fsvm_cs_state *state = system->state;
    for (fsvm_index s = slice.first; s < slice.end; s++) {
        const fsvm_index i = system->free_rows[s];
        double *coefficients = system->coefficients + s * system->n_classes, total = 0;
        for (fsvm_index k = 0; k < system->n_classes; k++) {
            coefficients[k] = is_free(system, i, k)
                                  ? fsvm_cs_dot(state, i, job->direction + k * state->stride)
                                  : 0;
            total += coefficients[k];
        }
        const double mean = total / system->n_free[s];
        const double weight = state->problem->cost[i] / system->smoothing;
        for (fsvm_index k = 0; k < system->n_classes; k++)
            coefficients[k] = is_free(system, i, k) ? weight * (coefficients[k] - mean) : 0;
    }
}

static void product_task(void *context, fsvm_index k, int worker)
{
    const multiplication *job = context;
    const fsvm_cs_system *system = job->system;
    for (fsvm_index s = 0; s < system->n_free_rows; s++)
        fsvm_cs_add(system->state, system->free_rows[s],
                    system->coefficients[s * system->n_classes + k],
                    job->product + k * system->state->stride);
    (void)worker;
}

static fsvm_status multiply(const void *context, double *direction, double *product)
{
    const fsvm_cs_system *system = context;
    const fsvm_design rows = free_design(system);
    multiplication job = {system, direction, product};
    memcpy(product, direction, (size_t)system->size * sizeof *product);
    FSVM_TRY(fsvm_design_pass(&rows, coefficient_slice, &job, NULL));
    return fsvm_threads_run(fsvm_threads_for(rows.team, 2 * fsvm_design_cost(&rows)),
                            system->n_classes, product_task, &job);
}

/* The preconditioner is the mean diagonal of all classes, so that the classes of every direction
 * still add up to 0. */
static fsvm_status solve_by_cg(const fsvm_cs_system *system, double *vector)
{
    const fsvm_cs_state *state = system->state;
    const fsvm_design rows = free_design(system);
    const double scale = state->problem->intercept_scale;
    double *diagonal = system->cg.diagonal;
    for (fsvm_index s = 0; s < system->n_free_rows; s++)
        system->weights[s] = state->problem->cost[system->free_rows[s]] * (system->n_free[s] - 1) /
                             (system->smoothing * (double)system->n_classes);
    FSVM_TRY(fsvm_design_combine_squares(&rows, system->weights, diagonal));
    diagonal[rows.n_features] *= scale * scale;
    for (fsvm_index e = state->stride; e < system->size; e++)
        diagonal[e] = diagonal[e - state->stride];
    return fsvm_cg_solve(&system->cg, multiply, system, vector);
}

fsvm_status fsvm_cs_system_solve(fsvm_cs_system *system, double smoothing, double *vector)
{
    system->smoothing = smoothing;
    list_free_rows(system);
    subtract_class_mean(system, vector);
    FSVM_TRY(system->size <= MAX_FACTOR_SIZE ? solve_by_factor(system, vector)
                                             : solve_by_cg(system, vector));
    subtract_class_mean(system, vector);
    return FSVM_OK;
}
