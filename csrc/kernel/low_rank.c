#include "kernel/low_rank.h"

enum {
    DIAGONAL_BLOCK = 16,
    TASK_ROWS = 512, /* of a new column, which stay in the L1 cache during its elimination */
};

/* What is left of the diagonal counts as 0 within this many of the kernel values' roundings. */
static const double NEGLIGIBLE_ROUNDINGS = 64;

typedef struct {
    fsvm_gram gram;
    fsvm_list rows;
    double *columns, *diagonal; /* of L, and of K - LL' */
    fsvm_index rank, pivot;
    double pivot_root;
} factoring;

static fsvm_status fill_diagonal(factoring *job)
{
    double block[DIAGONAL_BLOCK * DIAGONAL_BLOCK];
    for (fsvm_index first = 0; first < job->rows.count; first += DIAGONAL_BLOCK) {
        const fsvm_list few = {job->rows.index + first,
                               fsvm_min(DIAGONAL_BLOCK, job->rows.count - first)};
        FSVM_TRY(fsvm_gram_block(&job->gram, few, few, block, DIAGONAL_BLOCK));
        for (fsvm_index i = 0; i < few.count; i++)
            job->diagonal[first + i] = block[i * DIAGONAL_BLOCK + i];
    }
    return FSVM_OK;
}

static void eliminate_task(void *context, fsvm_index task, int worker)
{
    const factoring *job = context;
    const fsvm_index n = job->rows.count, first = task * TASK_ROWS;
    const fsvm_index count = fsvm_min(TASK_ROWS, n - first);
    double *column = job->columns + job->rank * n + first;
    for (const double *earlier = job->columns; earlier < job->columns + job->rank * n; earlier += n)
        job->gram.columns.table->sum->axpy(column, -earlier[job->pivot], earlier + first, count);
    for (fsvm_index i = 0; i < count; i++) {
        column[i] /= job->pivot_root;
        job->diagonal[first + i] -= column[i] * column[i];
    }
    (void)worker;
}

static fsvm_status add_column(factoring *job)
{
    const fsvm_index n = job->rows.count;
    FSVM_TRY(fsvm_gram_block(&job->gram, job->rows, (fsvm_list){job->rows.index + job->pivot, 1},
                             job->columns + job->rank * n, 1));
    job->pivot_root = sqrt(job->diagonal[job->pivot]);
    FSVM_TRY(fsvm_threads_run(fsvm_threads_for(job->gram.team, 0.2 * (double)(n * job->rank)),
                              fsvm_chunks(n, TASK_ROWS), eliminate_task, job));
    job->rank++;
    return FSVM_OK;
}

/* Takes the row with the largest diagonal entry in size, which it returns. */
static double choose_pivot(factoring *job)
{
    double largest = 0;
    for (fsvm_index i = 0; i < job->rows.count; i++) {
        if (fabs(job->diagonal[i]) > largest) {
            largest = fabs(job->diagonal[i]);
            job->pivot = i;
        }
    }
    return largest;
}

fsvm_status fsvm_low_rank_factor(const fsvm_points *points, fsvm_list rows, fsvm_index most_rank,
                                 fsvm_team team, fsvm_matrix *factor, fsvm_arena *arena)
{
    factoring job = {.rows = rows,
                     .columns = fsvm_arena_take(arena, most_rank * rows.count, sizeof(double)),
                     .diagonal = fsvm_arena_take(arena, rows.count, sizeof(double))};
    fsvm_gram_init(&job.gram, points, &points->rows[FSVM_DOUBLE], DIAGONAL_BLOCK, team, arena);
    FSVM_TRY(arena->status);
    FSVM_TRY(fill_diagonal(&job));
    double scale = 0;
    for (fsvm_index i = 0; i < rows.count; i++)
        scale = fsvm_greater(scale, points->error_scales[rows.index[i]]);

    *factor = (fsvm_matrix){.n_rows = rows.count, .values = job.columns, .by_column = 1};
    while (choose_pivot(&job) > NEGLIGIBLE_ROUNDINGS * DBL_EPSILON * scale * scale) {
        if (job.rank == most_rank || job.diagonal[job.pivot] < 0)
            return FSVM_OK;
        FSVM_TRY(add_column(&job));
    }
    factor->n_columns = job.rank;
    return FSVM_OK;
}
