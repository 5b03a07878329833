#include "batch/subsample.h"

#include "base/clock.h"
#include "batch/start.h"
#include "smo/certificate.h"
#include "smo/small_qp.h"

enum {
    FIRST_SIZE = 256, /* the least */
    GROWTH = 4,       /* of the size: the smaller subsamples then cost a tenth of the next */
    LEAST_SIDE = 16,  /* rows of a rare class */
};

/* With time for this many passes over the whole matrix, even a hard problem gets to a good model.
 */
static const double AMPLE_PASSES = 30;

/* A subsample aims at this share of the time that is left, and at this growth at least. */
static const double TIME_SHARE = 0.75, LEAST_GROWTH = 1.2;

/* A solution that was cut short beats one on fewer rows if its relative gap is below this. */
static const double USABLE_GAP = 0.05;

/* The last pass may overrun the deadline by this share of the time so far, or by these seconds. */
static const double GRACE_SHARE = 0.05, GRACE = 2e-3;

static double seconds_left(fsvm_team team)
{
    return team.monitor->deadline - fsvm_clock_now();
}

static double pass_seconds(const fsvm_router *router, fsvm_index rows, fsvm_index columns,
                           fsvm_team team)
{
    const double cost = fsvm_points_cost(&router->smo.points, FSVM_DOUBLE);
    return 1e-9 * cost * (double)rows * (double)columns / team.threads;
}

/* Takes rows along the golden-ratio sequence, which spreads them evenly however they are sorted. */
static fsvm_status pose_subsample(const fsvm_router *router, const fsvm_batch *batch,
                                  fsvm_pair pair, const fsvm_binary *whole, double share,
                                  fsvm_binary *part, fsvm_arena *arena)
{
    const fsvm_dual *problem = &whole->problem;
    fsvm_index *places = NULL, size = 0;
    double sides[2] = {0, 0};
    for (fsvm_index i = 0; i < problem->size; i++)
        sides[problem->upper[i] > 0] += problem->upper[i] > problem->lower[i];
    for (int fills = 0; fills <= 1; fills++) {
        double phases[2] = {0, 0};
        places = fills ? fsvm_arena_take(arena, size, sizeof *places) : NULL;
        FSVM_TRY(arena->status);
        size = 0;
        for (fsvm_index i = 0; i < problem->size; i++) {
            const int side = problem->upper[i] > 0;
            if (problem->upper[i] == problem->lower[i])
                continue;
            phases[side] += 0.6180339887498949;
            phases[side] -= phases[side] >= 1;
            if (phases[side] >= fsvm_greater(share, LEAST_SIDE / sides[side]))
                continue;
            if (fills)
                places[size] = whole->places[i];
            size++;
        }
    }
    FSVM_TRY(fsvm_batch_pose_part(batch, pair, places, size, router->variance, part, arena));
    fsvm_start_make_feasible(part);
    return FSVM_OK;
}

static int was_cut_short(const fsvm_binary *binary)
{
    return binary->solution.stop == FSVM_MAX_TIME || binary->solution.stop == FSVM_REQUESTED;
}

static int is_usable(const fsvm_binary *binary)
{
    const fsvm_certificate *certificate = &binary->solution.certificate;
    return !was_cut_short(binary) || certificate->gap <= USABLE_GAP * fabs(certificate->dual);
}

/* The last subsample, as a share of the rows, and how the time grows with that share. */
typedef struct {
    double share, seconds, exponent;
} trend;

static trend extend_trend(trend last, double share, double seconds)
{
    const double exponent =
        last.share > 0 ? log(seconds / last.seconds) / log(share / last.share) : 2;
    return (trend){share, seconds, fsvm_lesser(fsvm_greater(exponent, 1.5), 3)};
}

/* 1 for all the rows, or 0 if no larger subsample is worth the time. Small subsamples spend much of
 * their time on overheads, so the trend is trusted only as far as the next. */
static double next_share(trend last, double seconds)
{
    const double far = GROWTH * last.share < 1 ? fsvm_greater(last.exponent, 2) : last.exponent;
    if (last.seconds * pow(last.share, -far) <= seconds)
        return 1;
    const double affordable =
        pow(TIME_SHARE * fsvm_greater(seconds, 0) / last.seconds, 1 / last.exponent);
    return affordable < LEAST_GROWTH ? 0 : last.share * fsvm_lesser(affordable, GROWTH);
}

fsvm_status fsvm_subsample_solve(const fsvm_router *router, const fsvm_batch *batch, fsvm_pair pair,
                                 const fsvm_smo_settings *settings, fsvm_team team,
                                 fsvm_binary *whole, fsvm_binary *fitted, fsvm_arena *arena)
{
    const fsvm_index size = whole->problem.size;
    double share = 1;
    /* The linear solvers and a warm start have a sensible model at any moment. */
    if (isfinite(team.monitor->deadline) && size > FSVM_SMALL_QP_SIZE &&
        fsvm_route_is_kernel(router, size) && !whole->solution.known_beta) {
        const double pass = pass_seconds(router, size, size, team);
        while (AMPLE_PASSES * pass > seconds_left(team) &&
               share * (double)size >= GROWTH * FIRST_SIZE)
            share /= GROWTH;
    }
    for (trend last = {0, 0, 0}; share > 0; share = next_share(last, seconds_left(team))) {
        const double start = fsvm_clock_now();
        fsvm_binary part, *binary = share < 1 ? &part : whole;
        if (share < 1)
            FSVM_TRY(pose_subsample(router, batch, pair, whole, share, &part, arena));
        FSVM_TRY(fsvm_route_solve(router, settings, team, binary, arena));
        if (last.share == 0 || is_usable(binary))
            *fitted = *binary;
        if (share >= 1 || was_cut_short(binary))
            break;
        last = extend_trend(last, share, fsvm_clock_now() - start + 1e-6);
    }
    return FSVM_OK;
}

static fsvm_status certify(const fsvm_router *router, fsvm_team team, fsvm_binary *whole,
                           fsvm_list support, const double *weights, fsvm_arena *arena)
{
    const fsvm_dual *problem = &whole->problem;
    const fsvm_points *points = &router->smo.points;
    fsvm_solution *solution = &whole->solution;
    fsvm_gram gram;
    fsvm_gram_init(&gram, points, &points->rows[FSVM_DOUBLE], support.count, team, arena);
    FSVM_TRY(arena->status);
    for (fsvm_index i = 0; i < problem->size; i++)
        solution->residual[i] = problem->target[i];
    FSVM_TRY(fsvm_gram_apply(&gram, (fsvm_list){problem->rows, problem->size}, support, weights,
                             NULL, solution->residual));
    const fsvm_variables x = fsvm_variables_of(problem, solution->beta);
    const fsvm_iterate iterate = {problem, &x, solution->residual, 0, 0};
    return fsvm_certificate_of(&iterate, &solution->certificate);
}

fsvm_status fsvm_subsample_extend(const fsvm_router *router, const fsvm_binary *part,
                                  fsvm_team team, fsvm_binary *whole, fsvm_arena *arena)
{
    const fsvm_dual *problem = &whole->problem;
    fsvm_solution *solution = &whole->solution;
    fsvm_index *rows = fsvm_arena_take(arena, part->problem.size, sizeof *rows);
    double *weights = fsvm_arena_take(arena, part->problem.size, sizeof *weights);
    FSVM_TRY(arena->status);

    /* One-class scores keep their scale, although the variables then leave their boxes. */
    const int one_class = fsvm_formulation_encloses(problem->formulation);
    const double factor = one_class ? whole->total / part->total : 1;
    fsvm_certificate *certificate = &solution->certificate;
    *certificate = part->solution.certificate;
    fsvm_list support = {rows, 0};
    for (fsvm_index i = 0, at = 0; i < problem->size; i++) {
        const int is_in_part = at < part->problem.size && part->places[at] == whole->places[i];
        const double beta = is_in_part ? factor * part->solution.beta[at++] : 0;
        solution->beta[i] = beta;
        solution->residual[i] = NAN;
        certificate->box_violation =
            fsvm_greater(certificate->box_violation, beta - problem->upper[i]);
        if (beta != 0) {
            rows[support.count] = problem->rows[i];
            weights[support.count++] = -beta;
        }
    }
    certificate->bias *= factor;
    certificate->sum *= factor;
    certificate->dual = one_class ? -INFINITY : certificate->dual;
    certificate->violation = certificate->gap = INFINITY;
    solution->iterations = part->solution.iterations;
    solution->stop = fsvm_binary_has_no_margin(part)         ? part->solution.stop
                     : part->solution.stop == FSVM_REQUESTED ? FSVM_REQUESTED
                                                             : FSVM_MAX_TIME;
    whole->solver = part->solver;
    whole->known_drift = INFINITY;

    const double elapsed = fsvm_clock_now() - team.monitor->start;
    const double allowed = fsvm_greater(seconds_left(team), 0) + GRACE_SHARE * elapsed + GRACE;
    const int has_nu = whole->total > 0 || problem->formulation == FSVM_NU_SVR;
    if (!has_nu && pass_seconds(router, problem->size, support.count, team) <= allowed)
        FSVM_TRY(certify(router, team, whole, support, weights, arena));
    fsvm_history_record(&solution->history,
                        (fsvm_checkpoint){(double)solution->iterations, certificate->dual,
                                          certificate->violation, (double)part->problem.size,
                                          fsvm_clock_now() - team.monitor->start});
    return FSVM_OK;
}
