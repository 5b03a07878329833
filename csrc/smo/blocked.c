#include "smo/blocked.h"

#include "smo/crawl.h"
#include "smo/round.h"

enum {
    NOISE_PATIENCE = 10,   /* rounds without progress, once the violation is rounding error */
    DOUBT_PATIENCE = 100,  /* once it may be */
    STALL_PATIENCE = 5000, /* otherwise, and one more for each variable */
    WIDE_PATIENCE = 50,    /* the same for wide blocks */
};

/* The tail of a descent has so few active rows that most of a round is serial, and has retired
 * most of the others. */
enum { TAIL_ROWS = 4096, ROWS_PER_TAIL_ROW = 4 };

/* A wide block can raise the violation, and is progress if it gains this share of the objective. */
static const double WIDE_GAIN = 1e-3;

/* A descent aims this far inside the tolerance, so that its errors seldom fail the verdict. */
static const double DESCENT_GOAL = 0.9;

/* Rough values stay in use while a descent can take the violation down by this factor with them. */
static const double USEFUL_REDUCTION = 0.25;

typedef struct {
    fsvm_run *run;
    fsvm_rounds rounds;
    fsvm_verdict verdict;
    fsvm_crawl crawl;
    int is_sketch, descents;

    /* Of the descent in hand. */
    fsvm_status status;
    double first_violation, best_violation, best_objective;
    fsvm_index idle_rounds;
    int is_over, needs_wide;
} workspace;

static double violation(const workspace *w)
{
    return fsvm_rounds_violation(&w->rounds);
}

/* How far the steering residuals may have strayed from the exact ones. */
static double steering_error(const workspace *w)
{
    const double epsilon = w->rounds.steering.rough ? FLT_EPSILON : DBL_EPSILON;
    return epsilon * w->run->magnitude * sqrt(fabs(w->rounds.squared_movement)) +
           fsvm_run_rounding(w->run);
}

static void count_idle_rounds(workspace *w)
{
    const double gain = w->run->objective - w->best_objective;
    w->idle_rounds++;
    if (violation(w) < 0.9 * w->best_violation ||
        (w->rounds.wide && gain > WIDE_GAIN * fabs(w->best_objective))) {
        w->best_violation = fsvm_lesser(violation(w), w->best_violation);
        w->best_objective = w->run->objective;
        w->idle_rounds = 0;
    }
}

static int wide_descent_is_stuck(workspace *w)
{
    /* Direct steps are long, so near the end their own errors would be all that is left. */
    const int done = violation(w) <= fsvm_greater(steering_error(w), fsvm_run_noise(w->run)) &&
                     w->idle_rounds > 0;
    fsvm_rounds_resize(&w->rounds, done ? 0 : fsvm_crawl_next_size(&w->crawl, &w->run->x));
    if (!w->rounds.wide)
        return 1;
    if (w->idle_rounds >= WIDE_PATIENCE)
        w->run->solution->stop = FSVM_STALLED;
    return w->idle_rounds >= WIDE_PATIENCE;
}

/* If the steering is at fault, or the size of the blocks, it also asks for better. */
static int descent_is_stuck(workspace *w)
{
    fsvm_run *run = w->run;
    int *needs_double = &w->rounds.needs_double;
    const double now = violation(w);
    if (now <= steering_error(w))
        return *needs_double = w->idle_rounds >= NOISE_PATIENCE;
    if (now <= fsvm_run_noise(run) && w->idle_rounds >= DOUBT_PATIENCE)
        return *needs_double = 1;
    const int stalled = w->idle_rounds >= STALL_PATIENCE + run->x.size;
    w->needs_wide = fsvm_crawl_is_hopeless(&w->crawl, run, now, stalled);
    if (stalled && !w->needs_wide && !w->rounds.steering.rough)
        run->solution->stop = FSVM_STALLED;
    return *needs_double = stalled || w->needs_wide;
}

static int descent_is_over(workspace *w)
{
    const double now = violation(w);
    count_idle_rounds(w);
    if (!(now > DESCENT_GOAL * fsvm_rounds_tolerance(&w->rounds)) || w->rounds.needs_double ||
        fsvm_run_limit(w->run) != FSVM_RUNNING)
        return 1;
    if (w->rounds.wide)
        return wide_descent_is_stuck(w);
    return (now <= steering_error(w) && now <= USEFUL_REDUCTION * w->first_violation) ||
           descent_is_stuck(w);
}

/* Returns whether the descent goes on. */
static int take_round(void *context)
{
    workspace *w = context;
    w->status = fsvm_rounds_next(&w->rounds);
    w->is_over = w->status != FSVM_OK || descent_is_over(w);
    return !w->is_over;
}

/* Dear rows keep every thread busy however few they are. */
static int is_in_tail(const workspace *w)
{
    return w->rounds.active.count <= fsvm_min(TAIL_ROWS, w->run->x.size / ROWS_PER_TAIL_ROW) &&
           !fsvm_steering_stores_all(w->run->points);
}

/* If a tail is left, one thread goes on with its rounds while the others begin the verdict. */
static fsvm_status prepare_verdict(workspace *w)
{
    fsvm_rounds *rounds = &w->rounds;
    fsvm_steering_set_threads(&rounds->steering, 1);
    const fsvm_status status = fsvm_verdict_retire(&w->verdict, rounds->active.position,
                                                   fsvm_extremes_level(&rounds->extremes, 0),
                                                   (fsvm_chore){w->is_over ? NULL : take_round, w});
    fsvm_steering_set_threads(&rounds->steering, w->run->team.threads);
    fsvm_run_lap(w->run, FSVM_JUDGING);
    return status;
}

static fsvm_status descend(workspace *w, const double *residual, const fsvm_extremes *extremes)
{
    fsvm_rounds_begin(&w->rounds, &w->verdict, residual, extremes);
    w->first_violation = w->best_violation = fsvm_extremes_violation(extremes);
    w->best_objective = w->run->objective;
    w->idle_rounds = 0;
    w->is_over = w->needs_wide = 0;
    /* Later descents move too few variables for their verdicts to matter. */
    if (w->descents++ == 0 && !w->is_sketch) {
        while (take_round(w) && !is_in_tail(w))
            continue;
        FSVM_TRY(w->status);
        FSVM_TRY(prepare_verdict(w));
    }
    while (!w->is_over)
        take_round(w);
    return w->status;
}

static fsvm_status descend_from_guess(workspace *w)
{
    fsvm_run *run = w->run;
    const double *residual;
    FSVM_TRY(fsvm_verdict_guess(&w->verdict, &residual));
    fsvm_run_lap(run, FSVM_STARTING);
    if (!residual)
        return FSVM_OK;
    const fsvm_extremes extremes = fsvm_run_measure(run, residual);
    const double violation = fsvm_extremes_violation(&extremes);
    if (!(violation > fsvm_run_tolerance(run, &extremes)) || !isfinite(run->objective) ||
        fsvm_run_limit(run) != FSVM_RUNNING)
        return FSVM_OK;
    FSVM_TRY(fsvm_run_checkpoint(run, violation, run->x.size));
    return descend(w, residual, &extremes);
}

/* Call after a verdict, while the active rows still hold what the descent believed. */
static int steering_failed(const workspace *w)
{
    const fsvm_active *active = &w->rounds.active;
    const double *exact = w->run->solution->residual;
    for (fsvm_index at = 0; at < active->count; at++)
        if (!(fabs(active->residual[at] - exact[active->variable[at]]) <=
              USEFUL_REDUCTION * w->first_violation))
            return 1;
    return w->rounds.needs_double;
}

static fsvm_status adapt(workspace *w)
{
    if (steering_failed(w))
        fsvm_steering_end_rough(&w->rounds.steering);
    if (w->needs_wide)
        fsvm_rounds_resize(&w->rounds, fsvm_crawl_next_size(&w->crawl, &w->run->x));
    return w->run->arena.status;
}

static fsvm_status solve(workspace *w)
{
    fsvm_run *run = w->run;
    FSVM_TRY(fsvm_rounds_init(&w->rounds, run, w->crawl.widest));
    FSVM_TRY(fsvm_verdict_init(&w->verdict, run, w->rounds.steering.grams));
    FSVM_TRY(descend_from_guess(w));
    while (!(w->is_sketch && w->descents > 0)) {
        fsvm_extremes extremes;
        const double tolerance = w->descents > 0 ? fsvm_rounds_tolerance(&w->rounds) : INFINITY;
        FSVM_TRY(fsvm_verdict_update(&w->verdict, tolerance));
        FSVM_TRY(fsvm_run_judge(run, &extremes));
        fsvm_run_lap(run, FSVM_JUDGING);
        if (run->solution->stop != FSVM_RUNNING)
            break;
        FSVM_TRY(adapt(w));
        FSVM_TRY(descend(w, run->solution->residual, &extremes));
    }
    return FSVM_OK;
}

static fsvm_status run_blocks(fsvm_run *run, int is_sketch)
{
    workspace w = {.run = run, .crawl = fsvm_crawl_start(run), .is_sketch = is_sketch};
    const fsvm_status status = solve(&w);
    fsvm_rounds_finish(&w.rounds);
    return status;
}

fsvm_status fsvm_blocked_solve(fsvm_run *run)
{
    return run_blocks(run, 0);
}

fsvm_status fsvm_blocked_sketch(fsvm_run *run)
{
    return run_blocks(run, 1);
}
