#include "base/simulation.h"

#include "base/clock.h"

enum { MOST_WORKERS = 256 };

static int is_on;
static double saved_seconds;

double fsvm_simulation_switch(int on)
{
    const double saved = saved_seconds;
    is_on = on;
    saved_seconds = 0;
    return saved;
}

int fsvm_simulation_is_on(void)
{
    return is_on;
}

void fsvm_simulation_run(int workers, fsvm_overlapped_task overlapped, fsvm_index count,
                         fsvm_task task, void *context)
{
    const double start = fsvm_clock_now();
    double busy[MOST_WORKERS] = {0}, longest = 0, now = start;
    workers = (int)fsvm_min(workers - (overlapped.step != NULL), MOST_WORKERS);
    for (fsvm_index index = 0; index < count; index++) {
        int first_free = 0;
        for (int worker = 1; worker < workers; worker++)
            first_free = busy[worker] < busy[first_free] ? worker : first_free;
        task(context, index, 0);
        const double before = now;
        now = fsvm_clock_now();
        busy[first_free] += now - before;
        longest = fsvm_greater(longest, busy[first_free]);
    }
    while (overlapped.step && fsvm_clock_now() - now < longest &&
           overlapped.step(overlapped.context))
        continue;
    const double end = fsvm_clock_now();
    saved_seconds += end - start - fsvm_greater(longest, end - now);
}
