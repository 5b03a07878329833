/* A program may exit as soon as a job returns, so no thread may be inside OpenMP's runtime by then.
 * The linker sends omp_get_thread_num here, by --wrap, where the helpers are held up. */
#include "base/atomic.h"
#include "base/clock.h"
#include "base/pool.h"
#include "check.h"

int __real_omp_get_thread_num(void);
int __wrap_omp_get_thread_num(void);

static fsvm_index helpers_returned;

int __wrap_omp_get_thread_num(void)
{
    const int number = __real_omp_get_thread_num();
    if (number > 0) {
        for (const double end = fsvm_clock_now() + 0.05; fsvm_clock_now() < end;)
            fsvm_clock_nap();
        fsvm_atomic_add(&helpers_returned, 1);
    }
    return number;
}

static void do_nothing(void *context, int worker)
{
    (void)context;
    (void)worker;
}

/* The first size opens the pool's region, and the others open it again. */
int main(void)
{
    for (int size = 2; size <= 4; size++) {
        check_case("%d threads", size);
        fsvm_pool_run(size, do_nothing, NULL);
        CHECK(fsvm_atomic_exchange(&helpers_returned, 0) == size - 1);
    }
    return check_summary();
}
