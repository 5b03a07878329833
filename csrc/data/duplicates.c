#include "data/duplicates.h"

#include "base/random.h"
#include "base/unique.h"

enum { ROWS_PER_TASK = 256 };

typedef struct {
    const fsvm_rows *rows;
    uint64_t *hashes;
    double *scratch; /* a row for each worker, and at least two */
} hashing;

static fsvm_row read_row(const hashing *job, fsvm_index i, int slot)
{
    return fsvm_rows_read(job->rows, i, job->scratch + slot * fsvm_rows_scratch_length(job->rows));
}

static uint64_t hash_of_words(const fsvm_rows *rows, fsvm_index i)
{
    const uint32_t *words = fsvm_rows_words(rows, i);
    uint64_t hash = 0;
    for (fsvm_index k = 0; k < rows->grid.n_words; k++)
        hash += fsvm_random_hash(k, words[k]);
    return hash;
}

static uint64_t hash_of(fsvm_row row)
{
    uint64_t hash = 0;
    for (fsvm_index e = 0; e < row.length; e++)
        hash +=
            fsvm_random_hash(row.features ? row.features[e] : e, ((const double *)row.values)[e]);
    return hash;
}

static void hash_task(void *context, fsvm_index task, int worker)
{
    const hashing *job = context;
    const fsvm_index end = fsvm_min((task + 1) * ROWS_PER_TASK, job->rows->count);
    for (fsvm_index i = task * ROWS_PER_TASK; i < end; i++)
        job->hashes[i] = job->rows->layout == FSVM_INTEGER ? hash_of_words(job->rows, i)
                                                           : hash_of(read_row(job, i, worker));
}

static int same_row(const void *job, fsvm_index a, fsvm_index b)
{
    const fsvm_row x = read_row(job, a, 0), z = read_row(job, b, 1);
    int same = x.length == z.length;
    for (fsvm_index e = 0; same && e < x.length; e++)
        same = ((const double *)x.values)[e] == ((const double *)z.values)[e] &&
               (!x.features || x.features[e] == z.features[e]);
    return same;
}

fsvm_status fsvm_duplicates_find(const fsvm_rows *rows, fsvm_team team, fsvm_arena *arena,
                                 const fsvm_index **unique_rows)
{
    hashing job = {rows, fsvm_arena_take(arena, rows->count, sizeof(uint64_t)),
                   fsvm_arena_take(arena, (team.threads + 1) * fsvm_rows_scratch_length(rows),
                                   sizeof(double))};
    fsvm_index *ids = fsvm_arena_take(arena, rows->count, sizeof *ids), n_unique;
    FSVM_TRY(arena->status);
    FSVM_TRY(fsvm_threads_run(fsvm_threads_for(team, (double)rows->stored),
                              fsvm_chunks(rows->count, ROWS_PER_TASK), hash_task, &job));
    FSVM_TRY(
        fsvm_unique_find((fsvm_items){rows->count, job.hashes, same_row, &job}, ids, &n_unique));
    *unique_rows = n_unique < rows->count ? ids : NULL;
    return FSVM_OK;
}
