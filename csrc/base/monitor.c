#define _POSIX_C_SOURCE 200809L
#include "base/monitor.h"

#include <math.h>

#include "base/atomic.h"
#include "base/clock.h"
#include "base/system.h"

/* Seconds between callbacks. Each may wait for Python's lock; people notice about 0.1. */
static const double CALLBACK_PERIOD = 0.05;

static fsvm_monitor *root_of(fsvm_monitor *monitor)
{
    return monitor->root ? monitor->root : monitor;
}

static int current_request(fsvm_monitor *monitor)
{
    return (int)fsvm_atomic_load(&monitor->request);
}

static int on_calling_thread(const fsvm_monitor *root)
{
    return fsvm_system_thread_id() == root->caller;
}

fsvm_monitor fsvm_monitor_start(double seconds, fsvm_callback callback, void *context)
{
    const double now = fsvm_clock_now();
    return (fsvm_monitor){.callback = callback,
                          .context = context,
                          .caller = fsvm_system_thread_id(),
                          .start = now,
                          .deadline = now + seconds,
                          .next_callback = now + CALLBACK_PERIOD,
                          .progress = {.violation = NAN}};
}

fsvm_monitor fsvm_monitor_until(fsvm_monitor *monitor, double deadline)
{
    return (fsvm_monitor){.root = root_of(monitor),
                          .start = monitor->start,
                          .deadline = fsvm_lesser(deadline, monitor->deadline)};
}

static void run_callback(fsvm_monitor *monitor)
{
    const fsvm_progress progress = {fsvm_atomic_load(&monitor->progress.models_done),
                                    monitor->progress.iterations, monitor->progress.violation};
    const int request = monitor->callback(monitor->context, &progress);
    if (request > current_request(monitor))
        fsvm_atomic_exchange(&monitor->request, request);
    monitor->next_callback = fsvm_clock_now() + CALLBACK_PERIOD;
}

fsvm_status fsvm_monitor_poll(fsvm_monitor *monitor)
{
    monitor = root_of(monitor);
    if (monitor->callback && on_calling_thread(monitor) && current_request(monitor) != FSVM_ABORT &&
        fsvm_clock_now() >= monitor->next_callback)
        run_callback(monitor);
    return current_request(monitor) == FSVM_ABORT ? FSVM_ABORTED : FSVM_OK;
}

fsvm_stop fsvm_monitor_stop_reason(fsvm_monitor *monitor)
{
    if (current_request(root_of(monitor)) != FSVM_GO_ON)
        return FSVM_REQUESTED;
    return isfinite(monitor->deadline) && fsvm_clock_now() >= monitor->deadline ? FSVM_MAX_TIME
                                                                                : FSVM_RUNNING;
}

void fsvm_monitor_report(fsvm_monitor *monitor, fsvm_index iterations, double violation)
{
    monitor = root_of(monitor);
    if (on_calling_thread(monitor)) {
        monitor->progress.iterations = iterations;
        monitor->progress.violation = violation;
    }
}

void fsvm_monitor_finish_model(fsvm_monitor *monitor)
{
    fsvm_atomic_add(&root_of(monitor)->progress.models_done, 1);
}
