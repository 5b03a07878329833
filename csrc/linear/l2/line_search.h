/* The exact line search of Newton's method: it minimises phi(t), the smoothed primal at w + t d.
 *
 * phi' is piecewise linear and increasing, and its root is found by Newton's method in a bracket.
 * Rows that stay on one piece throughout the bracket add up to one linear function. Only the
 * others, the crossing rows, are read in a trial, so each trial costs less than the one before. */
#ifndef FSVM_LINEAR_L2_LINE_SEARCH_H
#define FSVM_LINEAR_L2_LINE_SEARCH_H

#include "linear/l2/smoothed_loss.h"
#include "linear/l2/state.h"

/* One slice. Its rows that do not cross add offset + curvature * t to phi'(t) - phi'(0). */
typedef struct {
    double offset, curvature;
    fsvm_index first, count;  /* its part of the list of crossing rows */
    double initial_curvature; /* of all its rows, at t = 0 */
} fsvm_l2_line_slice;

typedef struct {
    const fsvm_l2_state *state;
    const fsvm_smoothed_loss *loss;
    const double *curvature; /* C_i for a row on a quadratic piece, or else 0 */
    const double *d;
    double *xd; /* Xd */
    fsvm_index *crossing;
    fsvm_l2_line_slice of_slice[FSVM_MAX_SLICES];
} fsvm_l2_line;

/* For a new d: fills xd and of_slice, and lists the rows that cross between t = 0 and 1. */
fsvm_status fsvm_l2_line_prepare(fsvm_l2_line *line);

fsvm_index fsvm_l2_line_count_crossing(const fsvm_l2_line *line);

/* Finds the best length up to 1. `decrement` is -phi'(0), and `penalty_curvature` is the part of
 * phi'' that comes from the penalty. */
fsvm_status fsvm_l2_line_search(fsvm_l2_line *line, double decrement, double penalty_curvature,
                                double *length);

#endif
