#define _DEFAULT_SOURCE /* madvise */
#include "base/arena.h"

#include <stdlib.h>
#include <string.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

enum { CACHE_LINE = 64, HUGE_PAGE = 1 << 21 };

struct fsvm_allocation {
    struct fsvm_allocation *older;
};

static char *align(char *address, size_t boundary)
{
    return address + (boundary - (uintptr_t)address % boundary) % boundary;
}

/* Faulting in small pages one by one can cost more than the kernel values that fill them. */
static void prefer_huge_pages(char *start, size_t bytes)
{
#ifdef MADV_HUGEPAGE
    if (bytes >= 2 * (size_t)HUGE_PAGE) {
        char *first = align(start, HUGE_PAGE);
        madvise(first, (bytes - (size_t)(first - start)) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    }
#else
    (void)start;
    (void)bytes;
#endif
}

void *fsvm_arena_take(fsvm_arena *arena, fsvm_index count, size_t size)
{
    const size_t overhead = sizeof(struct fsvm_allocation) + CACHE_LINE;
    struct fsvm_allocation *allocation = NULL;
    if (arena->status == FSVM_OK && count >= 0 &&
        (size == 0 || (uint64_t)count <= ((size_t)PTRDIFF_MAX - overhead) / size))
        allocation = malloc((size_t)count * size + overhead);
    if (!allocation) {
        arena->status = FSVM_NO_MEMORY;
        return NULL;
    }
    allocation->older = arena->newest;
    arena->newest = allocation;
    char *start = align((char *)(allocation + 1), CACHE_LINE);
    prefer_huge_pages(start, (size_t)count * size);
    return start;
}

void *fsvm_arena_take_zeroed(fsvm_arena *arena, fsvm_index count, size_t size)
{
    void *start = fsvm_arena_take(arena, count, size);
    return start ? memset(start, 0, (size_t)count * size) : NULL;
}

void fsvm_arena_release(fsvm_arena *arena)
{
    while (arena->newest) {
        struct fsvm_allocation *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    arena->status = FSVM_OK;
}
