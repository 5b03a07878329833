#include "kernel/fourier.h"

#include <math.h>
#include <string.h>

enum { CHUNK = 1024, CHUNKS_PER_TASK = 16 }; /* a chunk stays in the L1 cache */

static const double NANOSECONDS_PER_VALUE = 2;
static const double LARGEST_ANGLE = 0x1p52;

typedef struct {
    double *angles;
    fsvm_index count, width;
    const double *phases; /* repeated, so that a chunk may start anywhere in a row */
    double amplitude;
    const fsvm_table *table;
    int *overflowed; /* for each worker */
} cosines;

static void cosine_task(void *context, fsvm_index task, int worker)
{
    const cosines *job = context;
    const fsvm_index end = fsvm_min((task + 1) * CHUNK * CHUNKS_PER_TASK, job->count);
    for (fsvm_index first = task * CHUNK * CHUNKS_PER_TASK; first < end; first += CHUNK) {
        const fsvm_index count = fsvm_min(CHUNK, end - first);
        const fsvm_index padded = fsvm_round_up(count, job->table->lanes);
        double chunk[CHUNK];
        memcpy(chunk, job->angles + first, (size_t)count * sizeof *chunk);
        memset(chunk + count, 0, (size_t)(padded - count) * sizeof *chunk);
        job->table->sum->axpy(chunk, 1, job->phases + first % job->width, padded);
        if (!(sqrt(job->table->sum->dot(chunk, chunk, padded)) < LARGEST_ANGLE))
            job->overflowed[worker] = 1;
        job->table->map->cos(chunk, padded);
        job->table->map->scale(chunk, job->amplitude, padded);
        memcpy(job->angles + first, chunk, (size_t)count * sizeof *chunk);
    }
}

static fsvm_status take_cosines(cosines job, fsvm_team team, fsvm_arena *arena)
{
    double *repeated = fsvm_arena_take(arena, job.width + CHUNK, sizeof *repeated);
    job.overflowed = fsvm_arena_take_zeroed(arena, team.threads, sizeof *job.overflowed);
    FSVM_TRY(arena->status);
    for (fsvm_index j = 0; j < job.width + CHUNK; j++)
        repeated[j] = j < job.width ? job.phases[j] : repeated[j - job.width];
    job.phases = repeated;
    FSVM_TRY(
        fsvm_threads_run(team, fsvm_chunks(job.count, CHUNK * CHUNKS_PER_TASK), cosine_task, &job));
    for (int w = 0; w < team.threads; w++)
        if (job.overflowed[w])
            return FSVM_OVERFLOW;
    return FSVM_OK;
}

fsvm_status fsvm_fourier_finish(double *angles, fsvm_index n_rows, fsvm_index width,
                                const double *phases, double amplitude, const fsvm_simd *simd,
                                fsvm_team team)
{
    const cosines job = {angles,    n_rows * width,           width, phases,
                         amplitude, simd->table[FSVM_DOUBLE], NULL};
    if (job.count == 0)
        return FSVM_OK;
    fsvm_arena arena = {0};
    const fsvm_status status = take_cosines(
        job, fsvm_threads_for(team, NANOSECONDS_PER_VALUE * (double)job.count), &arena);
    fsvm_arena_release(&arena);
    return status;
}
