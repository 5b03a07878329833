#include "smo/blocked.h"

#include "smo/crawl.h"
#include "smo/round.h"
#include "smo/verdict.h"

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

static int is_in_tail(const workspace *w)
{
    return w->rounds.active.count <= fsvm_min(TAIL_ROWS, w->run->x.size / ROWS_PER_TAIL_ROW);
}

/* One thread goes on with the rounds, while the others begin the next verdict. */
static fsvm_status share_tail(workspace *w)
{
    fsvm_run *run = w->run;
    fsvm_steering_set_threads(&w->rounds.steering, 1);
    const fsvm_status status = fsvm_verdict_anticipate(&w->verdict, run, w->rounds.active.position,
                                                       (fsvm_chore){take_round, w});
    fsvm_steering_set_threads(&w->rounds.steering, run->team.threads);
    fsvm_run_lap(run, FSVM_JUDGING);
    return status;
}

static fsvm_status descend(workspace *w, const fsvm_extremes *extremes, int shares_tail)
{
    fsvm_rounds_begin(&w->rounds, extremes, w->verdict.beta);
    w->first_violation = w->best_violation = fsvm_extremes_violation(extremes);
    w->best_objective = w->run->objective;
    w->idle_rounds = 0;
    w->is_over = w->needs_wide = 0;
    while (take_round(w) && !(shares_tail && is_in_tail(w)))
        continue;
    if (!w->is_over)
        FSVM_TRY(share_tail(w));
    while (!w->is_over)
        take_round(w);
    return w->status;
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

static fsvm_status solve(workspace *w, int sketch)
{
    fsvm_run *run = w->run;
    FSVM_TRY(fsvm_rounds_init(&w->rounds, run, w->crawl.widest));
    FSVM_TRY(fsvm_verdict_init(&w->verdict, run));
    /* Dear rows keep every thread busy however few they are. */
    const int shares_tail =
        !sketch && fsvm_verdict_can_anticipate(run) && !fsvm_steering_stores_all(run->points);
    for (double tolerance = INFINITY;; tolerance = fsvm_rounds_tolerance(&w->rounds)) {
        fsvm_extremes extremes;
        FSVM_TRY(fsvm_verdict_update(&w->verdict, run, w->rounds.steering.grams, tolerance));
        FSVM_TRY(fsvm_run_judge(run, &extremes));
        fsvm_run_lap(run, FSVM_JUDGING);
        if (run->solution->stop != FSVM_RUNNING)
            return FSVM_OK;
        FSVM_TRY(adapt(w));
        FSVM_TRY(descend(w, &extremes, shares_tail));
        if (sketch)
            return FSVM_OK;
    }
}

static fsvm_status run_blocks(fsvm_run *run, int sketch)
{
    workspace w = {.run = run, .crawl = fsvm_crawl_start(run)};
    const fsvm_status status = solve(&w, sketch);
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
