#include "data/secular.h"

#include <float.h>
#include <math.h>

/* A root takes about five steps. After this many, the search goes on by bisection. */
enum { MOST_INTERPOLATIONS = 40 };

static double distance(double pole, fsvm_root root)
{
    return (pole - root.pole) - root.offset;
}

typedef struct {
    double value, slope;
} terms;

static terms sum_terms(const fsvm_secular *problem, fsvm_index first, fsvm_index end, fsvm_root x)
{
    terms sum = {0, 0};
    for (fsvm_index i = first; i < end; i++) {
        const double ratio = problem->z[i] / distance(problem->poles[i], x);
        sum.value += problem->z[i] * ratio;
        sum.slope += ratio * ratio;
    }
    return sum;
}

/* The root of c - s / t + u / (gap - t), a model with the two poles around the root that has the
 * function's value and each side's slope at t. */
static double interpolate(double t, double gap, double value, double near_slope, double far_slope)
{
    const double s = t * t * near_slope, u = (gap - t) * (gap - t) * far_slope;
    const double c = value + t * near_slope - (gap - t) * far_slope;
    if (u == 0)
        return s / c;
    const double a = c * gap + s + u, radical = sqrt((a - 2 * s) * (a - 2 * s) + 4 * s * u);
    return a > 0 ? 2 * s * gap / (a + radical) : (a - radical) / (2 * c);
}

static void root_task(void *context, fsvm_index j, int worker)
{
    const fsvm_secular *problem = context;
    const int is_last = j + 1 == problem->size;
    double gap = is_last ? 0 : problem->poles[j + 1] - problem->poles[j];
    for (fsvm_index i = 0; is_last && i <= j; i++)
        gap += 2 * problem->rho * problem->z[i] * problem->z[i];

    fsvm_root x = {problem->poles[j], gap / 2};
    double low = 0, high = gap;
    for (int step = 0; low < x.offset && x.offset < high; step++) {
        const terms below = sum_terms(problem, 0, j + 1, x);
        const terms above = sum_terms(problem, j + 1, problem->size, x);
        const double value = 1 / problem->rho + below.value + above.value;
        if (step == 0 && value < 0 && !is_last) { /* the upper pole is the nearer */
            x = (fsvm_root){problem->poles[j + 1], -gap / 2};
            gap = -gap;
            high = 0;
        }
        if (fabs(value) <= 2 * DBL_EPSILON * (1 / problem->rho - below.value + above.value))
            break;
        *(value < 0 ? &low : &high) = x.offset;
        const double next = gap > 0 ? interpolate(x.offset, gap, value, below.slope, above.slope)
                                    : interpolate(x.offset, gap, value, above.slope, below.slope);
        if (next == x.offset)
            break;
        x.offset =
            low < next && next < high && step < MOST_INTERPOLATIONS ? next : (low + high) / 2;
    }
    problem->roots[j] = x;
    (void)worker;
}

/* Loewner's formula, with each root divided by its own pole so that the product stays in range. */
static void weight_task(void *context, fsvm_index i, int worker)
{
    const fsvm_secular *problem = context;
    const double pole = problem->poles[i];
    double square = 1;
    for (fsvm_index j = 0; j < problem->size; j++)
        square *=
            distance(pole, problem->roots[j]) / (j == i ? -problem->rho : pole - problem->poles[j]);
    problem->z[i] = copysign(sqrt(square), problem->z[i]);
    (void)worker;
}

fsvm_status fsvm_secular_solve(fsvm_secular *problem, fsvm_team team)
{
    team = fsvm_threads_for(team, 3 * (double)(problem->size * problem->size));
    FSVM_TRY(fsvm_threads_run(team, problem->size, root_task, problem));
    return fsvm_threads_run(team, problem->size, weight_task, problem);
}

void fsvm_secular_vector(const fsvm_secular *problem, fsvm_index root, double *vector)
{
    double square = 0;
    for (fsvm_index i = 0; i < problem->size; i++) {
        vector[i] = problem->z[i] / distance(problem->poles[i], problem->roots[root]);
        square += vector[i] * vector[i];
    }
    const double scale = 1 / sqrt(square);
    for (fsvm_index i = 0; i < problem->size; i++)
        vector[i] *= scale;
}
