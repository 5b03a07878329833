#include "batch/start.h"

#include <math.h>

/* A sum or a bound that is missed by this share is met but for rounding. */
static const double ROUNDING = 1e-14;

/* Scaling a solution scales the error of its products too. Past this share of the tolerance, they
 * are computed afresh. */
static const double HARMLESS_DRIFT = 0.01;

/* A variable that its bound leaves behind costs a kernel row to bring back. Where this share of the
 * support is at a bound, that outweighs what the objective says. */
static const double BOUNDED_SHARE = 0.2;

/* Steps of this length visit every variable, evenly spread, however the rows are sorted. */
static fsvm_index golden_stride(fsvm_index size)
{
    for (fsvm_index stride = (fsvm_index)(0.618034 * (double)size);; stride++) {
        fsvm_index a = size, b = stride;
        while (b > 0) {
            const fsvm_index rest = a % b;
            a = b;
            b = rest;
        }
        if (a == 1)
            return stride;
    }
}

/* Takes the excess off the variables on one side of 0, or for a negative one adds to them. The free
 * ones go first. */
static void remove_excess(const fsvm_dual *problem, double *beta, int side, double sum,
                          double total)
{
    double excess = sum - total;
    const double rounding = ROUNDING * total;
    const fsvm_index stride = fabs(excess) > rounding ? golden_stride(problem->size) : 0;
    for (fsvm_index visit = 0, i = 0; visit < 2 * problem->size && fabs(excess) > rounding;
         visit++, i = (i + stride) % problem->size) {
        const double size = side * beta[i], cap = side > 0 ? problem->upper[i] : -problem->lower[i];
        if (size < 0 || (visit < problem->size && (size == 0 || size == cap)))
            continue;
        const double end = excess > 0 ? 0 : cap;
        const double next = fabs(end - size) <= fabs(excess) + rounding ? end : size - excess;
        excess = next == end ? excess + (end - size) : 0;
        beta[i] = next == 0 ? 0 : side * next;
    }
}

void fsvm_start_make_feasible(fsvm_binary *binary)
{
    const fsvm_dual *problem = &binary->problem;
    double *beta = binary->solution.beta, positive = 0, negative = 0;
    for (fsvm_index i = 0; i < problem->size; i++) {
        /* A rescaled solution misses its new bounds by rounding, and would count as free. */
        const double bound = beta[i] > 0 ? problem->upper[i] : problem->lower[i];
        if (beta[i] != 0 && fabs(beta[i]) * (1 + ROUNDING) >= fabs(bound))
            beta[i] = bound == 0 ? 0 : bound;
        positive += fsvm_greater(beta[i], 0);
        negative += fsvm_greater(-beta[i], 0);
    }
    const double total = binary->total > 0
                             ? binary->total
                             : fsvm_lesser(fsvm_lesser(positive, negative), problem->budget / 2);
    remove_excess(problem, beta, 1, positive, total);
    if (!fsvm_formulation_encloses(problem->formulation))
        remove_excess(problem, beta, -1, negative, total);
}

/* Under a squared loss there is no box to follow, so this is the multiple of the solution that has
 * the best objective. products is K beta. */
static double best_multiple(const fsvm_dual *problem, const double *beta, const double *products)
{
    double slope = 0, curvature = 0;
    for (fsvm_index i = 0; i < problem->size; i++) {
        slope += problem->target[i] * beta[i] - problem->epsilon * fabs(beta[i]);
        curvature += beta[i] * (products[i] + problem->ridge[i] * beta[i]);
    }
    return slope > 0 && curvature > 0 ? slope / curvature : 1;
}

/* Variables at a bound tend to stay there, so a solution grows with its box. One with no errors is
 * better left as it is. products is NULL, or K beta. */
static double best_growth(const fsvm_binary *binary, const double *products, double growth)
{
    const fsvm_dual *problem = &binary->problem;
    const double *beta = binary->solution.beta;
    if (problem->ridge && growth != 1)
        return products ? best_multiple(problem, beta, products) : fsvm_lesser(growth, 1);
    if (growth <= 1 || binary->total > 0)
        return growth;
    double support = 0, bounded = 0, slope = 0, quadratic = 0;
    for (fsvm_index i = 0; i < problem->size; i++) {
        const double bound = beta[i] > 0 ? problem->upper[i] : -problem->lower[i];
        support += beta[i] != 0;
        bounded += beta[i] != 0 && fabs(beta[i]) * growth * (1 + ROUNDING) >= bound;
        slope += problem->target[i] * beta[i] - problem->epsilon * fabs(beta[i]);
        quadratic += products ? beta[i] * products[i] : 0;
    }
    return bounded > BOUNDED_SHARE * support || slope > quadratic * (growth + 1) / 2 ? growth : 1;
}

static fsvm_status copy_start(const fsvm_batch *batch, fsvm_pair pair, fsvm_warm_start start,
                              double tol, fsvm_binary *binary, fsvm_arena *arena)
{
    const fsvm_batch_solutions *last = start.solutions;
    const fsvm_dual *problem = &binary->problem;
    fsvm_solution *solution = &binary->solution;
    double *known = fsvm_arena_take(arena, problem->size, sizeof *known);
    FSVM_TRY(arena->status);

    pair.variant %= last->n_variants;
    const fsvm_index p = fsvm_batch_number(batch, pair);
    const fsvm_index variant = pair.variant * fsvm_batch_lines(batch) * batch->size;
    for (fsvm_index i = 0; i < problem->size; i++) {
        const fsvm_index entry = variant + fsvm_batch_entry(batch, pair, binary->places[i]);
        solution->beta[i] = last->scale[p] * last->coef[entry];
        solution->residual[i] = last->products ? last->scale[p] * last->products[entry] : 0;
    }
    const double growth =
        best_growth(binary, last->products ? solution->residual : NULL, start.growth);
    for (fsvm_index i = 0; i < problem->size; i++) {
        known[i] = solution->beta[i] *= growth;
        solution->residual[i] = problem->target[i] - growth * solution->residual[i];
    }
    if (last->products && growth * last->drift[p] <= HARMLESS_DRIFT * tol * problem->resolution) {
        solution->known_beta = known;
        binary->known_drift = growth * last->drift[p];
    }
    return FSVM_OK;
}

fsvm_status fsvm_start_from(const fsvm_batch *batch, fsvm_pair pair, fsvm_warm_start start,
                            double tol, fsvm_binary *binary, fsvm_arena *arena)
{
    if (start.solutions)
        FSVM_TRY(copy_start(batch, pair, start, tol, binary, arena));
    fsvm_start_make_feasible(binary);
    return FSVM_OK;
}
