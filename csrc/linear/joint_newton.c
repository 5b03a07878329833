/* A row's blame is the projection of position / width, where position = scores + width * anchor.
 * The Hessian has a block for each pair of classes, from the rows that blame both. */
#include "linear/joint.h"

#include <limits.h>
#include <string.h>

#include "data/cholesky.h"
#include "data/moments.h"
#include "linear/loss.h"

enum { PATIENCE = 15, MOST_SEARCH_STEPS = 60, MOST_ROUND_STEPS = 100 };

/* As in linear/newton.c, but each probe of the line is a pass over all rows, so it stops sooner. */
static const double NARROWING = 0.25, LEAST_WIDTH = 1e-14, ROUND_GAIN = 0.01,
                    SEARCH_TOLERANCE = 0.1;

typedef struct {
    fsvm_joint *joint;
    fsvm_index n_classes, size;
    fsvm_moments moments;
    fsvm_cholesky cholesky;
    double width, length;
    double *position, *anchor, *velocity;      /* a line of classes for each row */
    double *step, *scratch, *weights, *blamed; /* blamed: how many classes each split row blames */
    fsvm_index *split, n_split, *listed;
    double rise[FSVM_MOST_SLICES];
} workspace;

/* Returns the blame after a move of this length, in the slice's scratch space. */
static const double *blame_at(const workspace *w, int slice, fsvm_index i, double length)
{
    double *point = w->scratch + 2 * slice * (w->n_classes + 8), *blame = point + w->n_classes;
    for (fsvm_index k = 0, at = i * w->n_classes; k < w->n_classes; k++, at++)
        point[k] = (w->position[at] + length * w->velocity[at]) / w->width;
    fsvm_joint_project(w->joint, i, point, blame);
    return blame;
}

/* Positions are measured from the row's highest, which keeps the digits of those that are close. */
static void move_slice(void *context, fsvm_slice slice)
{
    const workspace *w = context;
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        double *position = w->position + i * w->n_classes, top = -INFINITY;
        for (fsvm_index k = 0; k < w->n_classes; k++) {
            position[k] += w->length * w->velocity[i * w->n_classes + k];
            top = fsvm_greater(top, position[k]);
        }
        for (fsvm_index k = 0; k < w->n_classes; k++)
            position[k] -= top;
        memcpy(w->joint->blame + i * w->n_classes, blame_at(w, slice.index, i, 0),
               (size_t)w->n_classes * sizeof(double));
    }
}

static fsvm_status move_rows(workspace *w, double length)
{
    w->length = length;
    FSVM_TRY(fsvm_design_pass(&w->joint->design, move_slice, w, NULL));
    return fsvm_joint_find_implied(w->joint);
}

static int is_blamed(const workspace *w, fsvm_index i, fsvm_index k)
{
    return w->joint->blame[i * w->n_classes + k] > fsvm_joint_least_blame(w->joint, i, k);
}

static void list_split_rows(workspace *w)
{
    w->n_split = 0;
    for (fsvm_index i = 0; i < w->joint->design.count; i++) {
        int blamed = 0;
        for (fsvm_index k = 0; k < w->n_classes; k++)
            blamed += is_blamed(w, i, k);
        w->split[w->n_split] = i;
        w->blamed[w->n_split] = blamed;
        w->n_split += blamed > 1;
    }
}

/* The projection's Jacobian is a graph Laplacian: a pair's term adds to its two diagonal blocks
 * what it takes from the block between them. */
static fsvm_status add_pair(workspace *w, fsvm_index a, fsvm_index b)
{
    const fsvm_joint *joint = w->joint;
    const fsvm_index length = joint->length;
    fsvm_index count = 0;
    for (fsvm_index s = 0; s < w->n_split; s++) {
        w->listed[count] = w->split[s];
        w->weights[count] = joint->problem->cost[w->split[s]] / (w->width * w->blamed[s]);
        count += is_blamed(w, w->split[s], a) && is_blamed(w, w->split[s], b);
    }
    if (count == 0)
        return FSVM_OK;
    fsvm_moments_clear(&w->moments);
    FSVM_TRY(fsvm_moments_add(&w->moments, w->listed, w->weights, count));
    double *hessian = w->cholesky.matrix;
    const double scale = joint->problem->intercept_scale;
    for (fsvm_index r = 0; r < length; r++) {
        for (fsvm_index c = 0; c <= r; c++) {
            const double entry = w->moments.matrix[r * length + c] * (r + 1 < length ? 1 : scale) *
                                 (c + 1 < length ? 1 : scale);
            hessian[(a * length + r) * w->size + a * length + c] += entry;
            hessian[(b * length + r) * w->size + b * length + c] += entry;
            hessian[(a * length + r) * w->size + b * length + c] = -entry;
            hessian[(a * length + c) * w->size + b * length + r] = -entry;
        }
    }
    return FSVM_OK;
}

/* Adding the same vector to every class changes no loss, so the classes' w add up to 0. The step is
 * held to that, because the Hessian's rounding swamps the penalty that would otherwise do it. */
static void remove_common_part(const workspace *w, double *vector)
{
    const fsvm_index length = w->joint->length;
    for (fsvm_index e = 0; e < length; e++) {
        double mean = 0;
        for (fsvm_index k = 0; k < w->n_classes; k++)
            mean += vector[k * length + e] / (double)w->n_classes;
        for (fsvm_index k = 0; k < w->n_classes; k++)
            vector[k * length + e] -= mean;
    }
}

static fsvm_status find_step(workspace *w, double *descent)
{
    const fsvm_joint *joint = w->joint;
    memset(w->cholesky.matrix, 0, (size_t)(w->size * w->size) * sizeof(double));
    list_split_rows(w);
    for (fsvm_index a = 0; a < w->n_classes; a++)
        for (fsvm_index b = 0; b < a; b++)
            FSVM_TRY(add_pair(w, a, b));
    for (fsvm_index e = 0; e < w->size; e++) {
        w->cholesky.matrix[e * w->size + e] += 1;
        w->step[e] = joint->implied[e] - joint->w[e];
    }
    FSVM_TRY(fsvm_cholesky_factor(&w->cholesky, joint->design.team));
    remove_common_part(w, w->step);
    fsvm_cholesky_solve(&w->cholesky, w->step);
    remove_common_part(w, w->step);
    *descent = 0;
    for (fsvm_index e = 0; e < w->size; e++)
        *descent += w->step[e] * (joint->implied[e] - joint->w[e]);
    return isfinite(*descent) ? FSVM_OK : FSVM_OVERFLOW;
}

static void trace_slice(void *context, fsvm_slice slice)
{
    const workspace *w = context;
    for (fsvm_index i = slice.first; i < slice.end; i++)
        fsvm_joint_decide(w->joint, i, w->step, w->velocity + i * w->n_classes);
}

static void probe_slice(void *context, fsvm_slice slice)
{
    workspace *w = context;
    double rise = 0;
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        const double *blame = blame_at(w, slice.index, i, w->length);
        for (fsvm_index k = 0, at = i * w->n_classes; k < w->n_classes; k++, at++)
            rise += w->joint->problem->cost[i] * w->velocity[at] * (blame[k] - w->joint->blame[at]);
    }
    w->rise[slice.index] = rise;
}

/* Leaves the length in the workspace. The slope rises monotonically from -descent. */
static fsvm_status search_line(workspace *w, double descent)
{
    const fsvm_design *design = &w->joint->design;
    const double own_curvature = design->sum->dot(w->step, w->step, w->size);
    fsvm_range bracket = {0, 1};
    w->length = descent > 0;
    for (int step = 0; step < MOST_SEARCH_STEPS && descent > 0; step++) {
        FSVM_TRY(fsvm_design_pass(design, probe_slice, w, NULL));
        double slope = own_curvature * w->length - descent;
        for (int slice = 0; slice < design->slices; slice++)
            slope += w->rise[slice];
        if (fabs(slope) <= SEARCH_TOLERANCE * descent || (slope < 0 && w->length == 1))
            break;
        *(slope < 0 ? &bracket.low : &bracket.high) = w->length;
        w->length = fsvm_split_bracket(bracket);
    }
    return FSVM_OK;
}

static fsvm_status renew(workspace *w, double width)
{
    for (fsvm_index at = 0; at < w->joint->design.count * w->n_classes; at++) {
        w->position[at] += width * w->joint->blame[at] - w->width * w->anchor[at];
        w->anchor[at] = w->joint->blame[at];
    }
    w->width = width;
    return move_rows(w, 0);
}

static fsvm_status start(workspace *w, fsvm_arena *arena)
{
    fsvm_joint *joint = w->joint;
    const fsvm_design *design = &joint->design;
    const fsvm_index entries = design->count * w->n_classes;
    fsvm_moments_init(&w->moments, design->rows, design->simd, design->team, arena);
    fsvm_cholesky_init(&w->cholesky, w->size, design->simd, arena);
    w->position = fsvm_arena_take(arena, entries, sizeof(double));
    w->anchor = fsvm_arena_take_zeroed(arena, entries, sizeof(double));
    w->velocity = fsvm_arena_take_zeroed(arena, entries, sizeof(double));
    w->step = fsvm_arena_take(arena, w->size, sizeof(double));
    w->scratch = fsvm_arena_take(arena, 2 * design->slices * (w->n_classes + 8), sizeof(double));
    w->weights = fsvm_arena_take(arena, design->count, sizeof(double));
    w->blamed = fsvm_arena_take(arena, design->count, sizeof(double));
    w->split = fsvm_arena_take(arena, design->count, sizeof(fsvm_index));
    w->listed = fsvm_arena_take(arena, design->count, sizeof(fsvm_index));
    FSVM_TRY(arena->status);
    memcpy(w->position, joint->scores, (size_t)entries * sizeof(double));
    const double width = 2 * sqrt(fsvm_lesser(1, fsvm_greater(joint->referee.measure, 1e-8)));
    return renew(w, fsvm_greater(width, fsvm_design_gentle_width(design, joint->problem->cost)));
}

fsvm_status fsvm_joint_newton(fsvm_joint *joint, fsvm_arena *arena)
{
    const fsvm_index n_classes = joint->problem->n_classes;
    workspace w = {.joint = joint, .n_classes = n_classes, .size = n_classes * joint->length};
    fsvm_linear_solution *solution = joint->referee.solution;
    FSVM_TRY(start(&w, arena));
    for (int steps = 0; solution->stop == FSVM_RUNNING;) {
        double descent;
        FSVM_TRY(find_step(&w, &descent));
        FSVM_TRY(fsvm_design_pass(&joint->design, trace_slice, &w, NULL));
        FSVM_TRY(search_line(&w, descent));
        joint->design.sum->axpy(joint->w, w.length, w.step, w.size);
        FSVM_TRY(move_rows(&w, w.length));
        solution->iterations++;

        const double primal = solution->certificate.primal;
        const double goal = fsvm_greater(joint->referee.settings.tol, DBL_EPSILON) * primal / 2;
        const double enough =
            joint->row_gap > goal ? ROUND_GAIN * joint->row_gap : DBL_EPSILON * primal;
        if (descent / 2 * fsvm_greater(w.width, 1) > enough && ++steps % MOST_ROUND_STEPS != 0 &&
            fsvm_referee_limit(&joint->referee) == FSVM_RUNNING)
            continue;
        FSVM_TRY(fsvm_joint_judge(joint, w.width > 1 ? INT_MAX : PATIENCE));
        if (solution->stop == FSVM_RUNNING && joint->row_gap > goal)
            FSVM_TRY(renew(&w, fsvm_greater(NARROWING * w.width, LEAST_WIDTH)));
    }
    return FSVM_OK;
}
