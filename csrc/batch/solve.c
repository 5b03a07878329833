#include "batch/solve.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/jobs.h"
#include "batch/calibration.h"
#include "batch/pair_gram.h"
#include "batch/subsample.h"
#include "smo/certificate.h"
#include "smo/small_qp.h"

/* The share of a problem's time that it may take before its folds. */
static const double SHARE_BEFORE_FOLDS = 0.5;

/* Up to this many variables in each variant, the exact optimum costs little beside the call itself.
 * Problems of up to POLISH_SIZE rows (smo/policy.h) then go on to it. */
enum { MOST_POLISHED_VARIABLES = 1024 };

/* Variants of a small pair share its matrix, as long as this many tasks remain for the threads. */
enum { LEAST_TASKS = 48 };

/* The pairs across two groups of classes, or within one, in some variants. */
typedef struct {
    fsvm_index first_variant, n_variants, first, second;
    fsvm_profile profile;
} task;

typedef struct {
    const fsvm_batch *batch;
    fsvm_warm_start start;
    fsvm_smo_settings settings;
    fsvm_router router;
    fsvm_class_groups groups;
    task *tasks;
    fsvm_index n_tasks;
    fsvm_batch_solutions *out;
} training;

typedef struct {
    const training *training;
    task *task;
    fsvm_pair_gram grams;
    fsvm_arena arena;
} worker;

static void add_profile(fsvm_profile *total, const fsvm_profile *part)
{
    for (int precision = FSVM_SINGLE; precision <= FSVM_DOUBLE; precision++)
        total->entries[precision] += part->entries[precision];
    for (int section = 0; section < FSVM_N_PROFILE_SECTIONS; section++)
        total->seconds[section] += part->seconds[section];
}

static fsvm_status keep_weights(const training *t, fsvm_index p, const double *weights)
{
    const size_t bytes = (size_t)t->router.matrix->n_columns * sizeof *weights;
    free(t->out->weights[p]);
    t->out->weights[p] = weights ? malloc(bytes) : NULL;
    if (t->out->weights[p])
        memcpy(t->out->weights[p], weights, bytes);
    return weights && !t->out->weights[p] ? FSVM_NO_MEMORY : FSVM_OK;
}

static int kernel_gave_up(const training *t, fsvm_solver solver, fsvm_stop stop)
{
    return t->router.has_linear_form && solver == FSVM_BLOCK_SMO &&
           (stop == FSVM_ROUNDING || stop == FSVM_STALLED);
}

/* Puts a constant in place of a solution that diverged, as one that the kernel solver gave up on.
 */
static void leave_to_linear_solvers(fsvm_binary *binary)
{
    fsvm_binary_set_constant(binary);
    binary->solution.certificate = (fsvm_certificate){.violation = INFINITY, .gap = INFINITY};
    binary->solution.stop = FSVM_ROUNDING;
    binary->solver = FSVM_BLOCK_SMO;
}

static fsvm_status train(worker *w, fsvm_pair pair, fsvm_team team, fsvm_binary *whole,
                         fsvm_arena *arena)
{
    const training *t = w->training;
    const fsvm_index p = fsvm_batch_number(t->batch, pair), size = whole->problem.size;
    fsvm_smo_settings settings = t->settings;
    /* The folds start from this residual, and need all of it to their own resolution. */
    if (t->out->products || (t->batch->folds && whole->problem.resolution < 1))
        settings.final_gradient = FSVM_GRADIENT_EXACT;
    FSVM_TRY(fsvm_start_from(t->batch, pair, t->start, settings.tol, whole, arena));
    if (size <= FSVM_SMALL_QP_SIZE && settings.solver == FSVM_BLOCK_SMO && !t->router.avoids_kernel)
        FSVM_TRY(fsvm_pair_gram_fill(&w->grams, pair, &whole->problem, team, &w->arena));

    const double now = t->batch->folds ? fsvm_clock_now() : 0, left = team.monitor->deadline - now;
    fsvm_monitor monitor =
        fsvm_monitor_until(team.monitor, now + (t->batch->folds ? SHARE_BEFORE_FOLDS : 1) * left);
    fsvm_binary fitted;
    const fsvm_status status =
        fsvm_subsample_solve(&t->router, t->batch, pair, &settings,
                             (fsvm_team){team.threads, &monitor}, whole, &fitted, arena);
    if (status == FSVM_DIVERGED && t->router.has_linear_form) {
        leave_to_linear_solvers(whole);
        return FSVM_OK;
    }
    FSVM_TRY(status);
    if (t->batch->folds && !fsvm_binary_has_no_margin(&fitted) &&
        !kernel_gave_up(t, fitted.solver, fitted.solution.stop))
        FSVM_TRY(fsvm_calibrate(&t->router, t->batch, pair, &fitted, &settings, team, t->out));
    if (fitted.places != whole->places)
        FSVM_TRY(fsvm_subsample_extend(&t->router, &fitted, team, whole, arena));
    return t->out->weights ? keep_weights(t, p, whole->weights) : FSVM_OK;
}

static double pair_work(const training *t, fsvm_pair pair)
{
    if (t->batch->n_classes > 1 && pair.first >= pair.second)
        return 0;
    const fsvm_index p = fsvm_batch_number(t->batch, pair);
    const fsvm_stop stop = t->out->reports.stop[p];
    const double size = 1 + (double)fsvm_batch_pair_size(t->batch, pair);
    const int is_due = stop == FSVM_RUNNING || stop == FSVM_MAX_TIME ||
                       (t->batch->folds && t->out->fold_stops[p] == FSVM_MAX_TIME);
    return is_due ? size * sqrt(size) : 0;
}

static fsvm_status solve_pair(worker *w, fsvm_pair pair, fsvm_team team, fsvm_arena *arena)
{
    const training *t = w->training;
    fsvm_binary binary;
    FSVM_TRY(fsvm_batch_pose(t->batch, pair, t->router.variance, &binary, arena));
    binary.solver = t->settings.solver;
    if (t->out->histories) {
        const fsvm_history *history = &t->out->histories[fsvm_batch_number(t->batch, pair)];
        binary.solution.history =
            (fsvm_history){.checkpoints = history->checkpoints, .capacity = history->capacity};
    }
    if (fsvm_binary_is_contested(&binary))
        FSVM_TRY(train(w, pair, team, &binary, arena));
    else
        fsvm_binary_set_constant(&binary);
    fsvm_batch_store(t->batch, pair, &binary, t->out);
    add_profile(&w->task->profile, &binary.solution.profile);
    const int is_due_again =
        pair_work(t, pair) > 0 || kernel_gave_up(t, binary.solver, binary.solution.stop);
    if (!is_due_again)
        fsvm_monitor_finish_model(team.monitor);
    return FSVM_OK;
}

static fsvm_index count_candidates(const training *t, const task *task)
{
    const fsvm_index *starts = t->groups.group_starts;
    return task->n_variants * (starts[task->first + 1] - starts[task->first]) *
           (starts[task->second + 1] - starts[task->second]);
}

/* Every class of one group with every class of the other. Within one group, half are no pair. */
static fsvm_pair candidate(const training *t, const task *task, fsvm_index number)
{
    const fsvm_index *starts = t->groups.group_starts;
    const fsvm_index width = starts[task->second + 1] - starts[task->second];
    const fsvm_index pair = number / task->n_variants;
    return (fsvm_pair){task->first_variant + number % task->n_variants,
                       starts[task->first] + pair / width, starts[task->second] + pair % width};
}

static double candidate_work(void *context, fsvm_index number)
{
    const worker *w = context;
    return pair_work(w->training, candidate(w->training, w->task, number));
}

static fsvm_status run_candidate(void *context, fsvm_index number, fsvm_team team)
{
    worker *w = context;
    fsvm_arena arena = {0};
    const fsvm_status status = solve_pair(w, candidate(w->training, w->task, number), team, &arena);
    fsvm_arena_release(&arena);
    return status;
}

static double task_work(void *context, fsvm_index index)
{
    const training *t = context;
    double work = 0;
    for (fsvm_index number = 0; number < count_candidates(t, &t->tasks[index]); number++)
        work += pair_work(t, candidate(t, &t->tasks[index], number));
    return work;
}

static fsvm_status run_task(void *context, fsvm_index index, fsvm_team team)
{
    const training *t = context;
    task *own = &t->tasks[index];
    worker w = {t, own, {.groups = &t->groups, .first = own->first, .second = own->second}, {0}};
    const fsvm_status status = fsvm_jobs_run(
        (fsvm_jobs){count_candidates(t, own), candidate_work, run_candidate, &w}, team, 1);
    own->profile.entries[FSVM_DOUBLE] += w.grams.gram.entries;
    fsvm_arena_release(&w.arena);
    return status;
}

static fsvm_status list_tasks(training *t, fsvm_index largest, fsvm_arena *arena)
{
    const fsvm_index n_groups = t->groups.n_groups, n_variants = t->batch->n_variants;
    const fsvm_index most = n_variants * n_groups * (n_groups + 1) / 2;
    const fsvm_index step = largest <= FSVM_SMALL_QP_SIZE ? 1 + most / LEAST_TASKS : 1;
    t->tasks = fsvm_arena_take(arena, most, sizeof *t->tasks);
    FSVM_TRY(arena->status);
    for (fsvm_index variant = 0; variant < n_variants; variant += step) {
        for (fsvm_index first = 0; first < n_groups; first++) {
            for (fsvm_index second = first; second < n_groups; second++) {
                t->tasks[t->n_tasks] = (task){.first_variant = variant,
                                              .n_variants = fsvm_min(step, n_variants - variant),
                                              .first = first,
                                              .second = second};
                t->n_tasks += task_work(t, t->n_tasks) > 0;
            }
        }
    }
    return FSVM_OK;
}

/* The sizes of the smallest and the largest problem. */
static void find_sizes(const fsvm_batch *batch, fsvm_index *smallest, fsvm_index *largest)
{
    *smallest = batch->size;
    *largest = batch->n_classes > 1 ? 0 : batch->size;
    fsvm_index least = fsvm_batch_class_size(batch, 0), most = least;
    for (fsvm_index label = 1; label < batch->n_classes; label++) {
        const fsvm_index size = fsvm_batch_class_size(batch, label);
        *smallest = fsvm_min(*smallest, least + size);
        *largest = fsvm_max(*largest, most + size);
        least = fsvm_min(least, size);
        most = fsvm_max(most, size);
    }
}

static fsvm_status run_tasks(training *t, const fsvm_smo_settings *settings, fsvm_index largest,
                             fsvm_team team)
{
    t->settings = *settings;
    t->settings.polishes = fsvm_batch_lines(t->batch) * t->batch->size <= MOST_POLISHED_VARIABLES;
    t->settings.final_gradient = FSVM_GRADIENT_SCREENED;
    const fsvm_index count = t->batch->n_variants * fsvm_batch_pairs(t->batch);
    /* A task of many small pairs is as much work as one larger problem. */
    const double pairs_per_task = (double)count / (double)t->n_tasks;
    const fsvm_index size =
        largest > FSVM_SMALL_QP_SIZE
            ? largest
            : (fsvm_index)fsvm_lesser(FSVM_SMALL_QP_SIZE,
                                      sqrt(pairs_per_task) * (double)(largest + 64));
    const int at_once = fsvm_route_concurrency(&t->router, t->n_tasks, size, team, &t->settings);
    return fsvm_jobs_run((fsvm_jobs){t->n_tasks, task_work, run_task, t}, team, at_once);
}

/* Reopens the problems that the kernel solver gave up on. Returns whether there are any. */
static int reopen_failures(const training *t)
{
    const fsvm_reports *reports = &t->out->reports;
    int any = 0;
    for (fsvm_index p = 0; p < t->batch->n_variants * fsvm_batch_pairs(t->batch); p++) {
        if (kernel_gave_up(t, reports->solver[p], reports->stop[p])) {
            reports->stop[p] = FSVM_RUNNING;
            any = 1;
        }
    }
    return any;
}

/* Names the batch's rows by their places in a sorted matrix. */
static fsvm_status follow_order(fsvm_batch *batch, const fsvm_index *order, fsvm_index n_rows,
                                fsvm_arena *arena)
{
    fsvm_index *places = fsvm_arena_take(arena, n_rows, sizeof *places);
    fsvm_index *rows = fsvm_arena_take(arena, batch->size, sizeof *rows);
    FSVM_TRY(arena->status);
    for (fsvm_index at = 0; at < n_rows; at++)
        places[order[at]] = at;
    for (fsvm_index i = 0; i < batch->size; i++)
        rows[i] = places[batch->rows[i]];
    batch->rows = rows;
    return FSVM_OK;
}

static fsvm_status solve(training *t, fsvm_matrix matrix, const fsvm_kernel *kernel,
                         const fsvm_smo_settings *settings, const fsvm_simd *simd, fsvm_team team,
                         fsvm_arena *arena)
{
    fsvm_batch batch = *t->batch;
    fsvm_index smallest, largest;
    const fsvm_locality *locality = NULL;
    t->batch = &batch;
    find_sizes(&batch, &smallest, &largest);
    if (largest >= FSVM_LEAST_LOCAL_POINTS)
        FSVM_TRY(fsvm_locality_find(&locality, &matrix, kernel, team, arena));
    if (locality)
        FSVM_TRY(follow_order(&batch, locality->leaves.order, matrix.n_rows, arena));
    FSVM_TRY(fsvm_route_prepare(&t->router, &matrix, kernel, &batch, settings->solver, smallest,
                                largest, simd, team, arena));
    t->router.smo.points.locality = locality;
    FSVM_TRY(fsvm_class_groups_init(&t->groups, t->batch, arena));
    if (smallest <= FSVM_SMALL_QP_SIZE)
        FSVM_TRY(fsvm_class_groups_keep_squares(&t->groups, &t->router.smo.points,
                                                settings->cache_bytes, team, arena));
    FSVM_TRY(list_tasks(t, largest, arena));
    FSVM_TRY(run_tasks(t, settings, largest, team));
    if (reopen_failures(t)) {
        FSVM_TRY(fsvm_route_avoid_kernel(&t->router, team, arena));
        FSVM_TRY(run_tasks(t, settings, largest, team));
    }
    for (fsvm_index index = 0; index < t->n_tasks; index++)
        add_profile(&t->out->profile, &t->tasks[index].profile);
    return FSVM_OK;
}

fsvm_status fsvm_batch_solve(const fsvm_matrix *matrix, const fsvm_kernel *kernel,
                             const fsvm_batch *batch, fsvm_warm_start start,
                             const fsvm_smo_settings *settings, const fsvm_simd *simd,
                             fsvm_team team, fsvm_batch_solutions *solutions)
{
    training t = {.batch = batch, .start = start, .out = solutions};
    fsvm_arena arena = {0};
    const fsvm_status status = solve(&t, *matrix, kernel, settings, simd, team, &arena);
    fsvm_arena_release(&arena);
    return status;
}

static fsvm_status evaluate(const fsvm_batch *batch, const fsvm_batch_solutions *point, double tol,
                            fsvm_batch_solutions *out, fsvm_arena *arena)
{
    const fsvm_pair pair = {0, 0, batch->n_classes - 1};
    fsvm_binary binary;
    FSVM_TRY(fsvm_batch_pose(batch, pair, 0, &binary, arena));
    fsvm_solution *solution = &binary.solution;
    for (fsvm_index i = 0; i < batch->size; i++) {
        solution->beta[i] = point->coef[i];
        solution->residual[i] = binary.problem.target[i] - point->products[i];
    }
    solution->tolerance = point->tolerance[0];
    solution->rounding = point->rounding[0];
    const fsvm_variables x = fsvm_variables_of(&binary.problem, solution->beta);
    const fsvm_kkt_range range = fsvm_variables_measure(&x, solution->residual);
    const int is_within = fsvm_kkt_range_violation(&range) <= solution->tolerance;
    const fsvm_iterate iterate = {&binary.problem, &x, solution->residual, solution->rounding,
                                  is_within};
    FSVM_TRY(fsvm_certificate_of(&iterate, &solution->certificate));
    if (is_within && isinf(fsvm_certificate_goal(&solution->certificate, tol)))
        solution->stop = FSVM_CONVERGED;
    fsvm_batch_store(batch, pair, &binary, out);
    return FSVM_OK;
}

fsvm_status fsvm_batch_evaluate(const fsvm_batch *batch, const fsvm_batch_solutions *point,
                                double tol, fsvm_batch_solutions *solutions)
{
    fsvm_arena arena = {0};
    const fsvm_status status = evaluate(batch, point, tol, solutions, &arena);
    fsvm_arena_release(&arena);
    return status;
}
