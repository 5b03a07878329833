/* The schedule of an augmented Lagrangian (Li, Sun and Toh, 2018). In each round the corners of the
 * losses are rounded off over some width, and Newton's method minimises what results. */
#ifndef FSVM_LINEAR_SCHEDULE_H
#define FSVM_LINEAR_SCHEDULE_H

#include "linear/design.h"
#include "linear/referee.h"

typedef struct {
    double width, least_width;
} fsvm_schedule;

/* From the last verdict. `stiffness` is the curvature that the loss has in the dual: a loss with
 * any needs no width, unless the data call for a gentle start. */
fsvm_schedule fsvm_schedule_start(const fsvm_design *design, const double *cost,
                                  const fsvm_referee *referee, double typical_error,
                                  double stiffness);

double fsvm_schedule_next_width(const fsvm_schedule *schedule, double stiffness);

/* Whether a step gained enough to show that the round's own problem is far from solved. `moved` is
 * the sum of cost times the squared change of the shares in this round, and w_square is w.w. */
int fsvm_schedule_is_unsolved(const fsvm_schedule *schedule, double gain, double moved,
                              double w_square);

#endif
