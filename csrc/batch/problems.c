#include "batch/problems.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* With a small C or a nearly constant kernel, all of f varies by less than tol. So tol is also
 * relative to this many times the effect of one row at its bound, where that is below 1. */
static const double ROWS_PER_RESOLUTION = 10;

fsvm_index fsvm_batch_number(const fsvm_batch *batch, fsvm_pair pair)
{
    const fsvm_index before = pair.first * (2 * batch->n_classes - pair.first - 1) / 2;
    return pair.variant * fsvm_batch_pairs(batch) + before +
           fsvm_max(pair.second - pair.first - 1, 0);
}

static int is_in_first(const fsvm_batch *batch, fsvm_pair pair, fsvm_index place)
{
    return place < batch->class_starts[pair.first + 1];
}

int fsvm_batch_is_positive(const fsvm_batch *batch, fsvm_pair pair, fsvm_index place)
{
    return batch->target && fsvm_formulation_classifies(batch->formulation)
               ? batch->target[pair.variant * batch->size + place] > 0
               : is_in_first(batch, pair, place);
}

fsvm_index fsvm_batch_entry(const fsvm_batch *batch, fsvm_pair pair, fsvm_index place)
{
    const fsvm_index line =
        is_in_first(batch, pair, place) ? fsvm_max(pair.second - 1, 0) : pair.first;
    return line * batch->size + place;
}

/* The fractions of a row's bound that lie below and above 0. */
static void split_box(const fsvm_batch *batch, fsvm_pair pair, int is_positive, double parts[2])
{
    const int is_regression = !fsvm_formulation_classifies(batch->formulation) &&
                              !fsvm_formulation_encloses(batch->formulation);
    parts[0] =
        batch->quantiles ? 1 - batch->quantiles[pair.variant] : is_regression || !is_positive;
    parts[1] = batch->quantiles ? batch->quantiles[pair.variant] : is_positive;
}

/* Trades each box for a ridge. At an infinite cost there is no loss, and so nothing to square. */
static fsvm_status square_loss(fsvm_dual *problem, double *lower, double *upper, fsvm_arena *arena)
{
    double *ridge = fsvm_arena_take(arena, problem->size, sizeof *ridge);
    FSVM_TRY(arena->status);
    for (fsvm_index i = 0; i < problem->size; i++) {
        const double cost = fsvm_greater(upper[i], -lower[i]);
        ridge[i] = cost > 0 ? 0.5 / fsvm_greater(cost, DBL_MIN) : 0;
        lower[i] = lower[i] < 0 ? -INFINITY : 0;
        upper[i] = upper[i] > 0 ? INFINITY : 0;
        if (ridge[i] > 0)
            problem->ridge = ridge;
    }
    return FSVM_OK;
}

fsvm_status fsvm_batch_pose_part(const fsvm_batch *batch, fsvm_pair pair, const fsvm_index *places,
                                 fsvm_index size, double variance, fsvm_binary *binary,
                                 fsvm_arena *arena)
{
    fsvm_index *rows = fsvm_arena_take(arena, size, sizeof *rows);
    double *target = fsvm_arena_take_zeroed(arena, 5 * size, sizeof *target);
    FSVM_TRY(arena->status);
    double *lower = target + size, *upper = lower + size;
    double sides[2] = {0, 0}, n_weighted = 0, parts[2];
    const double unit = batch->units[pair.variant];
    for (fsvm_index i = 0; i < size; i++) {
        const fsvm_index at = pair.variant * batch->size + places[i];
        const double bound = batch->bounds[at];
        const int positive = fsvm_batch_is_positive(batch, pair, places[i]);
        split_box(batch, pair, positive, parts);
        rows[i] = batch->rows[places[i]];
        lower[i] = parts[0] > 0 ? -parts[0] * bound : 0;
        upper[i] = parts[1] > 0 ? parts[1] * bound : 0;
        if (batch->target ? batch->formulation != FSVM_NU_SVC : batch->formulation == FSVM_C_SVC)
            target[i] = batch->target ? batch->target[at] : 2 * positive - 1;
        /* A held-out row's value follows from its residual, whose rounding must not show its label:
         * that would break the ties of a ranking by the truth. */
        if (batch->formulation == FSVM_C_SVC && bound == 0)
            target[i] = 1;
        sides[positive] += bound;
        n_weighted += bound > 0;
    }
    const double sum = sides[0] + sides[1];
    /* Under a squared loss, a variable is about its cost times an error of the target. */
    const double error = batch->squared && batch->formulation == FSVM_EPSILON_SVR ? unit : 1;
    const double effect = ROWS_PER_RESOLUTION * variance * error * sum / n_weighted;
    *binary = (fsvm_binary){
        .problem = {.formulation = batch->formulation,
                    .size = size,
                    .rows = rows,
                    .target = target,
                    .lower = lower,
                    .upper = upper,
                    .epsilon = batch->epsilons[pair.variant],
                    .budget = batch->formulation == FSVM_NU_SVR ? batch->nu * sum : INFINITY,
                    .unit = unit,
                    .resolution = effect > 0 ? fsvm_lesser(effect, unit) : unit},
        .places = places,
        .solution = {.beta = upper + size, .residual = upper + 2 * size}};
    if (fsvm_formulation_encloses(batch->formulation))
        binary->total = batch->nu * sum;
    else if (batch->formulation == FSVM_NU_SVC)
        binary->total = fsvm_lesser(batch->nu * sum / 2, fsvm_lesser(sides[0], sides[1]));
    for (fsvm_index i = 0; batch->formulation == FSVM_SVDD && i < size; i++)
        target[i] *= binary->total / 2;
    return batch->squared ? square_loss(&binary->problem, lower, upper, arena) : FSVM_OK;
}

fsvm_status fsvm_batch_pose(const fsvm_batch *batch, fsvm_pair pair, double variance,
                            fsvm_binary *binary, fsvm_arena *arena)
{
    const fsvm_index size = fsvm_batch_pair_size(batch, pair);
    const fsvm_index n_first = fsvm_batch_class_size(batch, pair.first);
    fsvm_index *places = fsvm_arena_take(arena, size, sizeof *places);
    FSVM_TRY(arena->status);
    for (fsvm_index i = 0; i < size; i++)
        places[i] = i < n_first ? batch->class_starts[pair.first] + i
                                : batch->class_starts[pair.second] + i - n_first;
    return fsvm_batch_pose_part(batch, pair, places, size, variance, binary, arena);
}

/* Whether any variable may be positive, less whether any may be negative. */
static int lone_side(const fsvm_dual *problem, int *is_empty)
{
    int positive = 0, negative = 0;
    for (fsvm_index i = 0; i < problem->size; i++) {
        positive |= problem->upper[i] > 0;
        negative |= problem->lower[i] < 0;
    }
    *is_empty = !positive && !negative;
    return positive - negative;
}

int fsvm_binary_is_contested(const fsvm_binary *binary)
{
    int is_empty;
    const int side = lone_side(&binary->problem, &is_empty);
    return !is_empty && (side == 0 || fsvm_formulation_encloses(binary->problem.formulation));
}

static void clear(fsvm_binary *binary)
{
    const size_t bytes = (size_t)binary->problem.size * sizeof(double);
    memset(binary->solution.beta, 0, bytes);
    memcpy(binary->solution.residual, binary->problem.target, bytes);
}

void fsvm_binary_set_constant(fsvm_binary *binary)
{
    int is_empty;
    clear(binary);
    binary->solution.stop = FSVM_CONVERGED;
    binary->solution.certificate =
        (fsvm_certificate){.bias = lone_side(&binary->problem, &is_empty)};
    if (binary->solution.history.capacity > 0)
        fsvm_history_record(&binary->solution.history, (fsvm_checkpoint){0});
}

int fsvm_binary_has_no_margin(const fsvm_binary *binary)
{
    const fsvm_solution *solution = &binary->solution;
    const int gave_up = solution->stop == FSVM_ROUNDING || solution->stop == FSVM_STALLED;
    const int is_seen = -solution->certificate.epsilon > solution->certificate.violation;
    return binary->problem.formulation == FSVM_NU_SVC &&
           (solution->stop == FSVM_NO_MARGIN || (gave_up && !is_seen));
}

double fsvm_binary_scale(const fsvm_batch *batch, const fsvm_binary *binary)
{
    const double epsilon = binary->solution.certificate.epsilon;
    if (batch->formulation == FSVM_NU_SVC)
        return epsilon < 0 ? -epsilon : 1;
    return batch->normalize ? binary->total : 1;
}

/* Rather than noise, a pair without a margin names its heavier class. */
static void abstain(fsvm_binary *binary)
{
    double balance = 0;
    for (fsvm_index i = 0; i < binary->problem.size; i++)
        balance += binary->problem.upper[i] + binary->problem.lower[i];
    clear(binary);
    binary->solution.stop = FSVM_NO_MARGIN;
    binary->solution.certificate = (fsvm_certificate){
        .bias = (balance > 0) - (balance < 0), .violation = INFINITY, .gap = INFINITY};
}

/* The objective of a nu-SVC's C-SVC has a constant more, which the last checkpoint shows. */
static void rescale_history(fsvm_history *history, double scale, double dual)
{
    fsvm_checkpoint *points = history->checkpoints;
    const double last = history->count > 0 ? points[history->count - 1].dual_objective : 0;
    for (fsvm_index c = 0; c < history->count; c++) {
        points[c].dual_objective = (points[c].dual_objective - last) / scale / scale + dual;
        points[c].violation /= scale;
    }
}

void fsvm_batch_store(const fsvm_batch *batch, fsvm_pair pair, fsvm_binary *binary,
                      const fsvm_batch_solutions *out)
{
    if (fsvm_binary_has_no_margin(binary))
        abstain(binary);
    const fsvm_index p = fsvm_batch_number(batch, pair);
    const fsvm_index variant = pair.variant * fsvm_batch_lines(batch) * batch->size;
    fsvm_solution *solution = &binary->solution;
    const fsvm_certificate *c = &solution->certificate;
    const double scale = fsvm_binary_scale(batch, binary);
    double squared_norm = 0, mass = 0;
    for (fsvm_index i = 0; i < binary->problem.size; i++) {
        const fsvm_index entry = variant + fsvm_batch_entry(batch, pair, binary->places[i]);
        const double coef = solution->beta[i] / scale;
        const double product = (binary->problem.target[i] - solution->residual[i]) / scale;
        out->coef[entry] = coef;
        if (out->products)
            out->products[entry] = product;
        squared_norm += coef * product;
        mass += fabs(coef);
    }
    out->squared_norm[p] =
        fabs(squared_norm) <= mass * solution->rounding / scale ? 0 : squared_norm;
    out->bias[p] = c->bias / scale;
    out->scale[p] = scale;
    out->epsilon[p] = c->epsilon;
    out->tolerance[p] = solution->tolerance;
    out->rounding[p] = solution->rounding;
    out->drift[p] = binary->known_drift + solution->rounding;

    const double total = fsvm_formulation_encloses(batch->formulation) ? binary->total : 0;
    const double dual = c->dual / scale / scale, gap = c->gap / scale / scale;
    fsvm_reports_set(&out->reports, p,
                     (fsvm_report){isinf(gap) ? gap : dual + gap, dual, gap, c->violation / scale,
                                   fabs(c->sum - total) / scale, c->box_violation / scale,
                                   solution->iterations, solution->stop, binary->solver});
    if (out->histories) {
        out->histories[p] = solution->history;
        if (batch->formulation == FSVM_NU_SVC || batch->normalize)
            rescale_history(&out->histories[p], scale, isfinite(dual) ? dual : 0);
    }
}
