#define _POSIX_C_SOURCE 200809L
#include "base/threads.h"

#include "base/clock.h"
#include "base/openmp.h"

#if defined(_OPENMP) && !defined(_WIN32)
#include <pthread.h>
#define HAVE_FORK_HAZARD
#endif

/* The least work that repays waking a thread, in nanoseconds. */
static const double WORK_PER_THREAD = 20e3;

/* Tasks between polls: each poll reads the clock. */
enum { POLL_PERIOD = 4 };

static int pool_lost_in_fork;

static int team_size(fsvm_team team, fsvm_index count)
{
    return pool_lost_in_fork ? 1 : (int)fsvm_min(team.threads, count);
}

/* The loop of one worker. Returns when every task has been claimed. */
static void work(fsvm_monitor *monitor, fsvm_index *next, fsvm_index count, fsvm_task task,
                 void *context, int worker)
{
    for (fsvm_index done = 1;; done++) {
        fsvm_index index;
        FSVM_OMP(atomic capture)
        index = (*next)++;
        if (index >= count || (done % POLL_PERIOD == 0 && fsvm_monitor_poll(monitor) != FSVM_OK))
            return;
        task(context, index, worker);
    }
}

fsvm_status fsvm_threads_run(fsvm_team team, fsvm_index count, fsvm_task task, void *context)
{
    const int size = team_size(team, count);
    fsvm_index next = 0;
    if (size > 1) {
        FSVM_OMP(parallel num_threads(size))
        work(team.monitor, &next, count, task, context, fsvm_openmp_worker());
    } else {
        work(team.monitor, &next, count, task, context, 0);
    }
    return fsvm_monitor_poll(team.monitor);
}

typedef struct {
    fsvm_task task;
    void *context;
    fsvm_index unfinished;
} long_tasks;

static void run_and_count(void *context, fsvm_index index, int worker)
{
    long_tasks *tasks = context;
    tasks->task(tasks->context, index, worker);
    FSVM_OMP(atomic)
    tasks->unfinished--;
}

static int any_unfinished(long_tasks *tasks)
{
    fsvm_index unfinished;
    FSVM_OMP(atomic read)
    unfinished = tasks->unfinished;
    return unfinished > 0;
}

fsvm_status fsvm_threads_run_beside(fsvm_team team, fsvm_chore chore, fsvm_index count,
                                    fsvm_task task, void *context)
{
    const int size = team_size(team, count + (chore.step != NULL));
    if (size <= 1)
        return fsvm_threads_run(team, count, task, context);
    long_tasks tasks = {task, context, count};
    fsvm_index next = 0;
    FSVM_OMP(parallel num_threads(size))
    {
        const int worker = fsvm_openmp_worker();
        while (worker == 0 && chore.step && any_unfinished(&tasks) && chore.step(chore.context))
            continue;
        work(team.monitor, &next, count, run_and_count, &tasks, worker);
        while (worker == 0 && any_unfinished(&tasks) && fsvm_monitor_poll(team.monitor) == FSVM_OK)
            fsvm_clock_nap();
    }
    return fsvm_monitor_poll(team.monitor);
}

fsvm_status fsvm_threads_run_long(fsvm_team team, fsvm_index count, fsvm_task task, void *context)
{
    return fsvm_threads_run_beside(team, (fsvm_chore){NULL, NULL}, count, task, context);
}

fsvm_team fsvm_threads_for(fsvm_team team, double nanoseconds)
{
    const double worthwhile = fsvm_greater(1, nanoseconds / WORK_PER_THREAD);
    if (worthwhile < team.threads)
        team.threads = (int)worthwhile;
    return team;
}

int fsvm_threads_allowed(void)
{
    return pool_lost_in_fork ? 1 : fsvm_openmp_limit();
}

int fsvm_threads_have_openmp(void)
{
#ifdef _OPENMP
    return 1;
#else
    return 0;
#endif
}

#if defined(HAVE_FORK_HAZARD) && defined(FSVM_HAVE_OMP_PAUSE)
/* With no pool at the moment of the fork, parent and child each start a new one. */
static void release_pool(void)
{
    omp_pause_resource_all(omp_pause_soft);
}

void fsvm_threads_prepare_for_fork(void)
{
    pthread_atfork(release_pool, NULL, NULL);
}
#elif defined(HAVE_FORK_HAZARD)
static void give_up_pool(void)
{
    pool_lost_in_fork = 1;
}

void fsvm_threads_prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, give_up_pool);
}
#else
void fsvm_threads_prepare_for_fork(void)
{
}
#endif
