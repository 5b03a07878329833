#include "base/jobs.h"

#include <math.h>

#include "base/arena.h"
#include "base/clock.h"

/* A job may have to start from scratch, so it is retried only with this many times as long. */
static const double LEAST_RETRY_FACTOR = 2;

typedef struct {
    fsvm_jobs jobs;
    fsvm_team team; /* of one job */
    int at_once;
    double *work, *work_before;
    fsvm_status *statuses;
    double start, seconds_per_work;
} schedule;

static void run_job(void *context, fsvm_index job, int worker)
{
    const schedule *s = context;
    const double end =
        s->start + s->seconds_per_work * (s->work_before[job] + s->at_once * s->work[job]);
    fsvm_monitor monitor = fsvm_monitor_until(s->team.monitor, end);
    s->statuses[job] =
        s->work[job] > 0 ? s->jobs.run(s->jobs.context, job, (fsvm_team){s->team.threads, &monitor})
                         : FSVM_OK;
    (void)worker;
}

static double plan(schedule *s)
{
    double total = 0;
    for (fsvm_index job = 0; job < s->jobs.count; job++) {
        s->work_before[job] = total;
        total += s->work[job] = s->jobs.work(s->jobs.context, job);
    }
    s->start = fsvm_clock_now();
    s->seconds_per_work = (s->team.monitor->deadline - s->start) / total;
    return total;
}

static fsvm_status run_all(schedule *s, fsvm_team across)
{
    for (double least = -INFINITY; plan(s) > 0 && s->seconds_per_work > least;) {
        FSVM_TRY(fsvm_threads_run_long(across, s->jobs.count, run_job, s));
        for (fsvm_index job = 0; job < s->jobs.count; job++)
            FSVM_TRY(s->statuses[job]);
        if (isinf(s->seconds_per_work) || fsvm_monitor_stop_reason(across.monitor) != FSVM_RUNNING)
            break;
        least = LEAST_RETRY_FACTOR * s->seconds_per_work;
    }
    return FSVM_OK;
}

fsvm_status fsvm_jobs_run(fsvm_jobs jobs, fsvm_team team, int at_once)
{
    fsvm_arena arena = {0};
    at_once = (int)fsvm_max(fsvm_min(fsvm_min(at_once, team.threads), jobs.count), 1);
    schedule s = {
        jobs, {at_once > 1 ? 1 : team.threads, team.monitor}, at_once, NULL, NULL, NULL, 0, 0};
    s.work = fsvm_arena_take(&arena, jobs.count, sizeof *s.work);
    s.work_before = fsvm_arena_take(&arena, jobs.count, sizeof *s.work_before);
    s.statuses = fsvm_arena_take(&arena, jobs.count, sizeof *s.statuses);
    const fsvm_status status =
        arena.status == FSVM_OK ? run_all(&s, (fsvm_team){at_once, team.monitor}) : arena.status;
    fsvm_arena_release(&arena);
    return status;
}
