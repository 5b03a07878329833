/* The link between a long computation and whoever waits for it: a deadline, progress reports and
 * the means to stop it. Any thread may poll. Only the thread that made the call runs the callback.
 */
#ifndef FSVM_BASE_MONITOR_H
#define FSVM_BASE_MONITOR_H

#include "base/status.h"

typedef struct {
    fsvm_index models_done;
    fsvm_index iterations; /* of the model in hand */
    double violation;      /* the solver's stopping measure; NaN until there is one */
} fsvm_progress;

typedef enum {
    FSVM_GO_ON,
    FSVM_WIND_UP, /* stop soon, with a usable result and a true report */
    FSVM_ABORT,   /* stop at once, with no result */
} fsvm_request;

typedef fsvm_request (*fsvm_callback)(void *context, const fsvm_progress *progress);

typedef struct fsvm_monitor {
    struct fsvm_monitor *root; /* NULL, or the monitor that holds everything but the deadline */
    fsvm_callback callback;
    void *context;
    uintptr_t caller; /* the only thread that runs the callback */
    double start, deadline, next_callback;
    fsvm_progress progress;
    fsvm_index request;
} fsvm_monitor;

/* seconds may be infinite, and callback NULL. */
fsvm_monitor fsvm_monitor_start(double seconds, fsvm_callback callback, void *context);

/* Returns a monitor for a part of the computation that must end sooner. */
fsvm_monitor fsvm_monitor_until(fsvm_monitor *monitor, double deadline);

/* Runs the callback if it is due. FSVM_ABORTED from the moment it has asked for that. */
fsvm_status fsvm_monitor_poll(fsvm_monitor *monitor);

/* FSVM_MAX_TIME or FSVM_REQUESTED if a solver should stop with what it has, else FSVM_RUNNING. */
fsvm_stop fsvm_monitor_stop_reason(fsvm_monitor *monitor);

void fsvm_monitor_report(fsvm_monitor *monitor, fsvm_index iterations, double violation);
void fsvm_monitor_finish_model(fsvm_monitor *monitor);

#endif
