/* A row's blame is the projection of position / width, where position = scores + width * anchor. */
#include "linear/joint.h"

#include <string.h>

#include "linear/joint_system.h"
#include "linear/loss.h"
#include "linear/schedule.h"

enum { PATIENCE = 15, MOST_SEARCH_STEPS = 60, MOST_ROUND_STEPS = 100 };

/* Each probe of the line is a pass over all rows, so it stops sooner than linear/newton.c does. */
static const double SEARCH_TOLERANCE = 0.1;

typedef struct {
    fsvm_joint *joint;
    fsvm_index n_classes, size;
    fsvm_joint_system system;
    fsvm_schedule schedule;
    double length;
    double *position, *anchor, *velocity; /* a line of classes for each row */
    double *step, *scratch;
    double rise[FSVM_MOST_SLICES];
} workspace;

/* Returns the blame after a move of this length, in the slice's scratch space. */
static const double *blame_at(const workspace *w, int slice, fsvm_index i, double length)
{
    double *point = w->scratch + 2 * slice * (w->n_classes + 8), *blame = point + w->n_classes;
    for (fsvm_index k = 0, at = i * w->n_classes; k < w->n_classes; k++, at++)
        point[k] = (w->position[at] + length * w->velocity[at]) / w->schedule.width;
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

static fsvm_status find_step(workspace *w, double *descent)
{
    const fsvm_joint *joint = w->joint;
    for (fsvm_index e = 0; e < w->size; e++)
        w->step[e] = joint->implied[e] - joint->w[e];
    FSVM_TRY(fsvm_joint_system_solve(&w->system, w->schedule.width, w->step));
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
        w->position[at] += width * w->joint->blame[at] - w->schedule.width * w->anchor[at];
        w->anchor[at] = w->joint->blame[at];
    }
    w->schedule.width = width;
    return move_rows(w, 0);
}

static double moved(const workspace *w)
{
    double total = 0;
    for (fsvm_index i = 0, at = 0; i < w->joint->design.count; i++) {
        for (fsvm_index k = 0; k < w->n_classes; k++, at++) {
            const double change = w->joint->blame[at] - w->anchor[at];
            total += w->joint->problem->cost[i] * change * change;
        }
    }
    return total;
}

static fsvm_status start(workspace *w, fsvm_arena *arena)
{
    fsvm_joint *joint = w->joint;
    const fsvm_design *design = &joint->design;
    const fsvm_index entries = design->count * w->n_classes;
    fsvm_joint_system_init(&w->system, joint, arena);
    w->position = fsvm_arena_take(arena, entries, sizeof(double));
    w->anchor = fsvm_arena_take_zeroed(arena, entries, sizeof(double));
    w->velocity = fsvm_arena_take_zeroed(arena, entries, sizeof(double));
    w->step = fsvm_arena_take(arena, w->size, sizeof(double));
    w->scratch = fsvm_arena_take(arena, 2 * design->slices * (w->n_classes + 8), sizeof(double));
    FSVM_TRY(arena->status);
    memcpy(w->position, joint->scores, (size_t)entries * sizeof(double));
    w->schedule = fsvm_schedule_start(design, joint->problem->cost, &joint->referee, 1, 0);
    return renew(w, w->schedule.width);
}

/* Whether it is the blames that stand between the last verdict and convergence. */
static int blames_lag(const fsvm_joint *joint)
{
    return joint->row_gap > fsvm_referee_gap_goal(&joint->referee);
}

static int round_goes_on(const workspace *w, double gain)
{
    const fsvm_joint *joint = w->joint;
    const double w_square = joint->design.sum->dot(joint->w, joint->w, w->size);
    return fsvm_referee_limit(&joint->referee) == FSVM_RUNNING &&
           fsvm_schedule_is_unsolved(&w->schedule, gain, blames_lag(joint) ? moved(w) : 0,
                                     w_square);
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

        if (round_goes_on(&w, descent / 2) && ++steps % MOST_ROUND_STEPS != 0)
            continue;
        /* So wide a corner holds the blames back, and the gap shows nothing yet. */
        if (w.schedule.width > 1)
            joint->referee.idle_verdicts = 0;
        FSVM_TRY(fsvm_joint_judge(joint, PATIENCE));
        if (solution->stop == FSVM_RUNNING && blames_lag(joint))
            FSVM_TRY(renew(&w, fsvm_schedule_next_width(&w.schedule, 0)));
    }
    return FSVM_OK;
}
