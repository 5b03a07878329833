#include "linear/schedule.h"

#include <float.h>
#include <math.h>

enum { TALL = 4 /* rows for each feature */ };

/* Narrowing faster means fewer rounds, each with more rows that change piece. */
static const double NARROWING = 0.25, LEAST_WIDTH = 1e-14;

/* The error that a round may leave, as a share of its proximal term (Rockafellar, 1976). */
static const double INEXACTNESS = 0.1;

/* With few rows for each feature the data can be fitted exactly, and then the shares stay tiny
 * however large the costs are. Rows must not start out so stiff that their rounding swamps them. */
static const double GENTLE_STIFFNESS = 1e3;

static double gentle_width(const fsvm_design *design, const double *cost)
{
    double stiffness = 0;
    for (fsvm_index i = 0; design->count < TALL * design->depth && i < design->count; i++)
        stiffness += cost[i] * design->rows->squared_norm[design->chosen[i]];
    return stiffness / (double)design->count / GENTLE_STIFFNESS;
}

fsvm_schedule fsvm_schedule_start(const fsvm_design *design, const double *cost,
                                  const fsvm_referee *referee, double typical_error,
                                  double stiffness)
{
    /* Wide enough to hold the rows' typical disagreement with their shares. */
    const double gap = fsvm_greater(fsvm_lesser(1, fsvm_referee_relative_gap(referee)), 1e-8);
    const double width =
        stiffness > 0 ? 0 : fsvm_greater(2 * typical_error * sqrt(gap), DBL_MIN / LEAST_WIDTH);
    const double gentle = gentle_width(design, cost);
    return (fsvm_schedule){gentle > fsvm_greater(width, stiffness) ? gentle : width,
                           LEAST_WIDTH * width};
}

double fsvm_schedule_next_width(const fsvm_schedule *schedule, double stiffness)
{
    const double width = NARROWING * schedule->width;
    return width < stiffness ? 0 : fsvm_greater(width, schedule->least_width);
}

int fsvm_schedule_is_unsolved(const fsvm_schedule *schedule, double gain, double moved,
                              double w_square)
{
    return gain > INEXACTNESS * schedule->width * moved / 2 + DBL_EPSILON * w_square;
}
