#include "base/threads.h"

#ifdef _OPENMP
#include <omp.h>
#endif

#include "base/atomic.h"
#include "base/clock.h"
#include "base/pool.h"
#include "base/simulation.h"
#include "base/system.h"

/* The least work that repays waking a thread, in nanoseconds. */
static const double WORK_PER_THREAD = 20e3;

/* Tasks between polls: each poll reads the clock. */
enum { POLL_PERIOD = 4 };

typedef struct {
    fsvm_monitor *monitor;
    fsvm_task task;
    void *context;
    fsvm_index count, next;
} task_loop;

/* Returns when every task has been claimed. */
static void work(void *context, int worker)
{
    task_loop *loop = context;
    for (fsvm_index done = 1;; done++) {
        const fsvm_index index = fsvm_atomic_add(&loop->next, 1);
        if (index >= loop->count ||
            (done % POLL_PERIOD == 0 && fsvm_monitor_poll(loop->monitor) != FSVM_OK))
            return;
        loop->task(loop->context, index, worker);
    }
}

static fsvm_status run_on_team(fsvm_team team, fsvm_index most_workers, fsvm_pool_job job,
                               void *context)
{
    const int size = (int)fsvm_min(team.threads, most_workers);
    if (size > 1)
        fsvm_pool_run(size, job, context);
    else
        job(context, 0);
    return fsvm_monitor_poll(team.monitor);
}

fsvm_status fsvm_threads_run(fsvm_team team, fsvm_index count, fsvm_task task, void *context)
{
    if (fsvm_simulation_is_on() && team.threads > 1)
        return fsvm_threads_run_long(team, count, task, context);
    task_loop loop = {team.monitor, task, context, count, 0};
    return run_on_team(team, count, work, &loop);
}

typedef struct {
    task_loop loop;
    fsvm_overlapped_task overlapped;
    fsvm_task task;
    void *context;
    fsvm_index unfinished;
} long_tasks;

static void run_and_count(void *context, fsvm_index index, int worker)
{
    long_tasks *tasks = context;
    tasks->task(tasks->context, index, worker);
    fsvm_atomic_add(&tasks->unfinished, -1);
}

static int any_unfinished(long_tasks *tasks)
{
    return fsvm_atomic_load(&tasks->unfinished) > 0;
}

static void work_overlapped(void *context, int worker)
{
    long_tasks *tasks = context;
    const fsvm_overlapped_task overlapped = tasks->overlapped;
    while (worker == 0 && overlapped.step && any_unfinished(tasks) &&
           overlapped.step(overlapped.context))
        continue;
    work(&tasks->loop, worker);
    const double end_of_spin = fsvm_clock_now() + FSVM_SPIN_SECONDS;
    while (worker == 0 && any_unfinished(tasks) &&
           fsvm_monitor_poll(tasks->loop.monitor) == FSVM_OK)
        if (fsvm_clock_now() > end_of_spin)
            fsvm_clock_nap();
}

fsvm_status fsvm_threads_run_overlapped(fsvm_team team, fsvm_overlapped_task overlapped,
                                        fsvm_index count, fsvm_task task, void *context)
{
    if (team.threads == 1)
        return fsvm_threads_run(team, count, task, context);
    if (fsvm_simulation_is_on()) {
        fsvm_simulation_run(team.threads, overlapped, count, task, context);
        return fsvm_monitor_poll(team.monitor);
    }
    long_tasks tasks = {
        {team.monitor, run_and_count, &tasks, count, 0}, overlapped, task, context, count};
    return run_on_team(team, count + (overlapped.step != NULL), work_overlapped, &tasks);
}

fsvm_status fsvm_threads_run_long(fsvm_team team, fsvm_index count, fsvm_task task, void *context)
{
    return fsvm_threads_run_overlapped(team, (fsvm_overlapped_task){NULL, NULL}, count, task,
                                       context);
}

fsvm_team fsvm_threads_for(fsvm_team team, double nanoseconds)
{
    const double worthwhile = fsvm_greater(1, nanoseconds / WORK_PER_THREAD);
    if (worthwhile < team.threads)
        team.threads = (int)worthwhile;
    return team;
}

#ifdef _OPENMP
#define FROM_OPENMP(value) (value)
#else
#define FROM_OPENMP(value) 0
#endif

int fsvm_threads_allowed(void)
{
    return FROM_OPENMP(omp_get_max_threads());
}

int fsvm_threads_processors(void)
{
#if defined(_OPENMP) && _OPENMP >= 201307
    /* A runtime that binds threads may have narrowed the caller's affinity to one place. */
    if (omp_get_proc_bind() != omp_proc_bind_false)
        return omp_get_num_procs();
#endif
    /* The system comes first, because LLVM's runtime counts the processors only once. */
    const int count = fsvm_system_affinity();
    return count ? count : FROM_OPENMP(omp_get_num_procs());
}

int fsvm_threads_have_openmp(void)
{
    return FROM_OPENMP(1);
}
