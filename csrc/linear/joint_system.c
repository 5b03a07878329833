#include "linear/joint_system.h"

#include <string.h>

enum { FACTORED_SIZE = 4096 /* weights, of all classes together */ };

void fsvm_joint_system_init(fsvm_joint_system *system, const fsvm_joint *joint, fsvm_arena *arena)
{
    const fsvm_design *design = &joint->design;
    const fsvm_index n_classes = joint->problem->n_classes, size = n_classes * joint->length;
    *system = (fsvm_joint_system){.joint = joint, .n_classes = n_classes, .size = size};
    system->split = fsvm_arena_take(arena, design->count, sizeof(fsvm_index));
    system->blamed = fsvm_arena_take(arena, design->count, sizeof(double));
    system->weights = fsvm_arena_take(arena, design->count, sizeof(double));
    if (size <= FACTORED_SIZE) {
        fsvm_moments_init(&system->moments, design->rows, design->simd, design->team, arena);
        fsvm_cholesky_init(&system->cholesky, size, design->simd, arena);
        system->listed = fsvm_arena_take(arena, design->count, sizeof(fsvm_index));
    } else {
        system->cg = fsvm_cg_of(design, size, arena);
        system->pulls = fsvm_arena_take(arena, design->count * n_classes, sizeof(double));
    }
}

static int is_blamed(const fsvm_joint_system *system, fsvm_index i, fsvm_index k)
{
    return system->joint->blame[i * system->n_classes + k] >
           fsvm_joint_least_blame(system->joint, i, k);
}

static void list_split_rows(fsvm_joint_system *system)
{
    system->n_split = 0;
    for (fsvm_index i = 0; i < system->joint->design.count; i++) {
        int blamed = 0;
        for (fsvm_index k = 0; k < system->n_classes; k++)
            blamed += is_blamed(system, i, k);
        system->split[system->n_split] = i;
        system->blamed[system->n_split] = blamed;
        system->n_split += blamed > 1;
    }
}

/* The projection's Jacobian is a graph Laplacian: a pair's term adds to its two diagonal blocks
 * what it takes from the block between them. */
static fsvm_status add_pair(fsvm_joint_system *system, fsvm_index a, fsvm_index b)
{
    const fsvm_joint *joint = system->joint;
    const fsvm_index length = joint->length;
    fsvm_index count = 0;
    for (fsvm_index s = 0; s < system->n_split; s++) {
        system->listed[count] = system->split[s];
        system->weights[count] =
            joint->problem->cost[system->split[s]] / (system->width * system->blamed[s]);
        count += is_blamed(system, system->split[s], a) && is_blamed(system, system->split[s], b);
    }
    if (count == 0)
        return FSVM_OK;
    fsvm_moments_clear(&system->moments);
    FSVM_TRY(fsvm_moments_add(&system->moments, system->listed, system->weights, count));
    double *hessian = system->cholesky.matrix;
    const double scale = joint->problem->intercept_scale;
    for (fsvm_index r = 0; r < length; r++) {
        for (fsvm_index c = 0; c <= r; c++) {
            const double entry = system->moments.matrix[r * length + c] *
                                 (r + 1 < length ? 1 : scale) * (c + 1 < length ? 1 : scale);
            hessian[(a * length + r) * system->size + a * length + c] += entry;
            hessian[(b * length + r) * system->size + b * length + c] += entry;
            hessian[(a * length + r) * system->size + b * length + c] = -entry;
            hessian[(a * length + c) * system->size + b * length + r] = -entry;
        }
    }
    return FSVM_OK;
}

static fsvm_status solve_by_factor(fsvm_joint_system *system, double *vector)
{
    memset(system->cholesky.matrix, 0, (size_t)(system->size * system->size) * sizeof(double));
    for (fsvm_index a = 0; a < system->n_classes; a++)
        for (fsvm_index b = 0; b < a; b++)
            FSVM_TRY(add_pair(system, a, b));
    for (fsvm_index e = 0; e < system->size; e++)
        system->cholesky.matrix[e * system->size + e] += 1;
    FSVM_TRY(fsvm_cholesky_factor(&system->cholesky, system->joint->design.team));
    fsvm_cholesky_solve(&system->cholesky, vector);
    return FSVM_OK;
}

/* Adding the same vector to every class changes no loss, so the classes' w add up to 0. The step is
 * held to that, because the Hessian's rounding swamps the penalty that would otherwise do it. */
static void remove_common_part(const fsvm_joint_system *system, double *vector)
{
    const fsvm_index length = system->joint->length;
    for (fsvm_index e = 0; e < length; e++) {
        double mean = 0;
        for (fsvm_index k = 0; k < system->n_classes; k++)
            mean += vector[k * length + e] / (double)system->n_classes;
        for (fsvm_index k = 0; k < system->n_classes; k++)
            vector[k * length + e] -= mean;
    }
}

static fsvm_design split_rows(const fsvm_joint_system *system)
{
    return fsvm_design_part(&system->joint->design, system->split, system->n_split);
}

typedef struct {
    const fsvm_joint_system *system;
    const double *direction;
    double *product;
} multiplication;

/* A row pulls each class that it blames towards their mean decision value. */
static void pull_slice(void *context, fsvm_slice slice)
{
    const multiplication *job = context;
    const fsvm_joint_system *system = job->system;
    const fsvm_joint *joint = system->joint;
    for (fsvm_index s = slice.first; s < slice.end; s++) {
        const fsvm_index i = system->split[s];
        double *pulls = system->pulls + s * system->n_classes, total = 0;
        for (fsvm_index k = 0; k < system->n_classes; k++) {
            pulls[k] = is_blamed(system, i, k)
                           ? fsvm_joint_dot(joint, i, job->direction + k * joint->length)
                           : 0;
            total += pulls[k];
        }
        const double mean = total / system->blamed[s];
        const double weight = joint->problem->cost[i] / system->width;
        for (fsvm_index k = 0; k < system->n_classes; k++)
            pulls[k] = is_blamed(system, i, k) ? weight * (pulls[k] - mean) : 0;
    }
}

static void gather_class(void *context, fsvm_index k, int worker)
{
    const multiplication *job = context;
    const fsvm_joint_system *system = job->system;
    for (fsvm_index s = 0; s < system->n_split; s++)
        fsvm_joint_add(system->joint, system->split[s], system->pulls[s * system->n_classes + k],
                       job->product + k * system->joint->length);
    (void)worker;
}

static fsvm_status multiply(const void *context, double *direction, double *product)
{
    const fsvm_joint_system *system = context;
    const fsvm_design rows = split_rows(system);
    multiplication job = {system, direction, product};
    memcpy(product, direction, (size_t)system->size * sizeof *product);
    FSVM_TRY(fsvm_design_pass(&rows, pull_slice, &job, NULL));
    return fsvm_threads_run(fsvm_threads_for(rows.team, 2 * fsvm_design_cost(&rows)),
                            system->n_classes, gather_class, &job);
}

/* All classes get their mean diagonal, which keeps the common part out of every direction. */
static fsvm_status solve_by_gradients(const fsvm_joint_system *system, double *vector)
{
    const fsvm_joint *joint = system->joint;
    const fsvm_design rows = split_rows(system);
    const double scale = joint->problem->intercept_scale;
    double *diagonal = system->cg.diagonal;
    for (fsvm_index s = 0; s < system->n_split; s++)
        system->weights[s] = joint->problem->cost[system->split[s]] * (system->blamed[s] - 1) /
                             (system->width * (double)system->n_classes);
    FSVM_TRY(fsvm_design_combine_squares(&rows, system->weights, diagonal));
    diagonal[rows.depth] *= scale * scale;
    for (fsvm_index e = joint->length; e < system->size; e++)
        diagonal[e] = diagonal[e - joint->length];
    return fsvm_cg_solve(&system->cg, multiply, system, vector);
}

fsvm_status fsvm_joint_system_solve(fsvm_joint_system *system, double width, double *vector)
{
    system->width = width;
    list_split_rows(system);
    remove_common_part(system, vector);
    FSVM_TRY(system->size <= FACTORED_SIZE ? solve_by_factor(system, vector)
                                           : solve_by_gradients(system, vector));
    remove_common_part(system, vector);
    return FSVM_OK;
}
