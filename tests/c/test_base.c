#include <string.h>

#include "base/clock.h"
#include "base/history.h"
#include "base/rank.h"
#include "base/unique.h"
#include "check.h"

static void arena_aligns_and_fails_for_good(void)
{
    fsvm_arena arena = {0};
    const char *zeros = fsvm_arena_take_zeroed(&arena, 3, 1);
    CHECK(zeros && (uintptr_t)zeros % 64 == 0 && zeros[2] == 0);
    CHECK(fsvm_arena_take(&arena, 0, 8));
    CHECK(!fsvm_arena_take(&arena, INT64_MAX / 4, 8) && arena.status == FSVM_NO_MEMORY);
    CHECK(!fsvm_arena_take(&arena, 1, 1));
    fsvm_arena_release(&arena);
    CHECK(arena.status == FSVM_OK && !fsvm_arena_take(&arena, -1, 1));
}

static void history_is_even_and_ends_on_the_latest(void)
{
    fsvm_history history = {.checkpoints = check_take(8, sizeof(fsvm_checkpoint)), .capacity = 8};
    for (int seen = 0; seen < 300; seen++) {
        fsvm_history_record(&history, (fsvm_checkpoint){.iterations = seen});
        const fsvm_checkpoint *kept = history.checkpoints;
        CHECK(history.count <= 8 && history.count > fsvm_min(seen, 3));
        CHECK(kept[0].iterations == 0 && kept[history.count - 1].iterations == seen);
        for (int k = 1; k < history.count - 1; k++)
            CHECK(kept[k].iterations == k * kept[1].iterations);
    }
}

static void rank_select_agrees_with_counting(void)
{
    enum { MOST = 40 };
    double values[MOST], copy[MOST], scratch[MOST];
    for (int count = 1; count <= MOST; count++) {
        values[count - 1] = round(8 * check_uniform());
        for (int rank = 0; rank < count; rank++) {
            memcpy(copy, values, (size_t)count * sizeof *copy);
            const double found = fsvm_rank_select(copy, scratch, count, rank);
            int below = 0, not_above = 0;
            for (int i = 0; i < count; i++) {
                below += values[i] < found;
                not_above += values[i] <= found;
            }
            CHECK(below <= rank && rank < not_above);
        }
    }
}

static int same_value(const void *values, fsvm_index a, fsvm_index b)
{
    return ((const int *)values)[a] == ((const int *)values)[b];
}

static void unique_items_are_told_apart_when_hashes_collide(void)
{
    const int values[] = {7, 3, 7, 9, 3, 3, 1};
    const uint64_t hashes[] = {15, 15, 15, 31, 15, 15, 0};
    const fsvm_index expected[] = {0, 1, 0, 2, 1, 1, 3};
    fsvm_index kinds[COUNT(values)], n_kinds;
    const fsvm_items items = {COUNT(values), hashes, same_value, values};
    CHECK(fsvm_unique_find(items, kinds, &n_kinds) == FSVM_OK && n_kinds == 4);
    CHECK(memcmp(kinds, expected, sizeof kinds) == 0);
}

static void random_is_splitmix64(void)
{
    fsvm_random random = {0};
    CHECK(fsvm_random_next(&random) == UINT64_C(0xe220a8397b1dcdaf));
    int seen[3] = {0};
    for (int draw = 0; draw < 3000; draw++)
        seen[fsvm_random_below(&random, 3)]++;
    for (int value = 0; value < 3; value++)
        CHECK_NEAR(seen[value], 1000, 130);
}

static void count_visit(void *visits, fsvm_index index, int worker)
{
    ((int *)visits)[index] += 1 + 100 * (worker >= 3);
}

static void loops_run_every_task_once(void)
{
    for (int count = 0; count < 200; count += 1 + count) {
        int *visits = check_take(count, sizeof *visits);
        CHECK(fsvm_threads_run(check_team(3), count, count_visit, visits) == FSVM_OK);
        CHECK(fsvm_threads_run_long(check_team(3), count, count_visit, visits) == FSVM_OK);
        for (int i = 0; i < count; i++)
            CHECK(visits[i] == 2);
    }
    CHECK(fsvm_threads_for(check_team(4), 10).threads == 1);
    CHECK(fsvm_threads_for(check_team(4), 1e12).threads == 4);
}

typedef struct {
    int threads, in_use[8], clashes[8];
} seating;

static void take_seat(void *context, fsvm_index index, int worker)
{
    seating *seats = context;
    seats->clashes[worker] += worker >= seats->threads || seats->in_use[worker]++ > 0;
    if (index % 4 == 0)
        fsvm_clock_nap();
    seats->in_use[worker]--;
}

/* The pool grows, and then has more threads than a loop asks for. */
static void no_two_threads_share_a_worker_number(void)
{
    for (int round = 0; round < 200; round++) {
        seating seats = {.threads = 1 + round % 8};
        CHECK(fsvm_threads_run(check_team(seats.threads), 16, take_seat, &seats) == FSVM_OK);
        for (int worker = 0; worker < 8; worker++)
            CHECK(seats.clashes[worker] == 0 && seats.in_use[worker] == 0);
    }
}

static int take_endless_step(void *steps)
{
    fsvm_clock_nap();
    return ++*(int *)steps < 100000; /* in case OpenMP grants no second thread */
}

static int take_last_step(void *steps)
{
    return ++*(int *)steps < 0;
}

static void an_overlapped_task_ends_with_the_tasks_or_by_itself(void)
{
    for (int threads = 1; threads <= 3; threads++) {
        int visits[50] = {0}, endless = 0, last = 0;
        CHECK(fsvm_threads_run_overlapped(check_team(threads),
                                          (fsvm_overlapped_task){take_last_step, &last}, 50,
                                          count_visit, visits) == FSVM_OK);
        CHECK(fsvm_threads_run_overlapped(check_team(threads),
                                          (fsvm_overlapped_task){take_endless_step, &endless}, 50,
                                          count_visit, visits) == FSVM_OK);
        CHECK(last <= 1 && (threads > 1 || endless == 0));
        for (int i = 0; i < 50; i++)
            CHECK(visits[i] == 2);
    }
}

static fsvm_request answer(void *request, const fsvm_progress *progress)
{
    (void)progress;
    return *(fsvm_request *)request;
}

static void monitor_keeps_the_strongest_request(void)
{
    fsvm_request request = FSVM_WIND_UP;
    fsvm_monitor monitor = fsvm_monitor_start(INFINITY, answer, &request);
    CHECK(fsvm_monitor_stop_reason(&monitor) == FSVM_RUNNING);
    const fsvm_request sequence[] = {FSVM_WIND_UP, FSVM_GO_ON, FSVM_ABORT, FSVM_GO_ON};
    for (int step = 0; step < COUNT(sequence); step++) {
        request = sequence[step];
        monitor.next_callback = 0;
        CHECK(fsvm_monitor_poll(&monitor) == (step < 2 ? FSVM_OK : FSVM_ABORTED));
        CHECK(fsvm_monitor_stop_reason(&monitor) == FSVM_REQUESTED);
    }
    monitor = fsvm_monitor_start(0, NULL, NULL);
    CHECK(fsvm_monitor_stop_reason(&monitor) == FSVM_MAX_TIME);
}

static void wait_for_abort(void *monitor, fsvm_index index, int worker)
{
    while (index > 0 && fsvm_monitor_poll(monitor) == FSVM_OK)
        fsvm_clock_nap();
    (void)worker;
}

/* Whoever gets the endless task, the calling thread must go on polling, or this hangs. */
static void abort_reaches_a_long_task(void)
{
    fsvm_request request = FSVM_ABORT;
    fsvm_monitor monitor = fsvm_monitor_start(INFINITY, answer, &request);
    CHECK(fsvm_threads_run_long((fsvm_team){2, &monitor}, 2, wait_for_abort, &monitor) ==
          FSVM_ABORTED);
}

int main(void)
{
    arena_aligns_and_fails_for_good();
    history_is_even_and_ends_on_the_latest();
    rank_select_agrees_with_counting();
    unique_items_are_told_apart_when_hashes_collide();
    random_is_splitmix64();
    loops_run_every_task_once();
    no_two_threads_share_a_worker_number();
    an_overlapped_task_ends_with_the_tasks_or_by_itself();
    monitor_keeps_the_strongest_request();
    abort_reaches_a_long_task();
    return check_summary();
}
