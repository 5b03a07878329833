/* Householder's reduction A = H_n-1 ... H_1 T H_1 ... H_n-1 to a tridiagonal T, from the last row
 * up. H_i = I - v v', where v has i entries and takes the place of those that it clears in row i.
 */
#include "data/spectrum.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/arena.h"
#include "data/product.h"
#include "data/tridiagonal.h"

enum {
    SLICE_ROWS = 64, /* the fewest that are worth a partial sum */
    MOST_SLICES = 64,
    BLOCK = 96, /* reflections applied to the eigenvectors at a time */
};

/* Relative to the largest entry. Smaller entries are set to 0, as they would only lead to slow,
 * denormal numbers. */
static const double NEGLIGIBLE = DBL_EPSILON * DBL_EPSILON;

typedef struct {
    const fsvm_simd *simd;
    const fsvm_sum_ops *sum;
    fsvm_team team;
    fsvm_index size, stride;
    double *lower;   /* the triangle */
    fsvm_index step; /* the row of the current reflection */
    /* The rows above still lack the last reflection, which subtracts v w' + w v'. */
    const double *v;
    double *w;
    fsvm_index slices;
    double *partial_sums; /* a row for each slice */
} reduction;

static double *row_of(const reduction *at, fsvm_index i)
{
    return at->lower + i * at->stride;
}

/* Divides by a power of two, which keeps squares in range and rounds nothing. */
static fsvm_status copy_scaled(const reduction *at, const double *matrix, int *exponent)
{
    const fsvm_index n = at->size;
    double largest = DBL_MIN;
    for (fsvm_index i = 0; i < n; i++) {
        FSVM_TRY(fsvm_monitor_poll(at->team.monitor));
        for (fsvm_index j = 0; j <= i; j++) {
            row_of(at, i)[j] = matrix[i * n + j] / 2 + matrix[j * n + i] / 2;
            if (!isfinite(row_of(at, i)[j]))
                return FSVM_OVERFLOW;
            largest = fsvm_greater(largest, fabs(row_of(at, i)[j]));
        }
    }
    const double scale = ldexp(1, -(*exponent = ilogb(largest)));
    for (fsvm_index i = 0; i < n; i++) {
        FSVM_TRY(fsvm_monitor_poll(at->team.monitor));
        for (double *entry = row_of(at, i); entry <= row_of(at, i) + i; entry++)
            *entry = fabs(*entry) * scale > NEGLIGIBLE ? *entry * scale : 0;
    }
    return FSVM_OK;
}

static double *updated_row(const reduction *at, fsvm_index i)
{
    double *row = row_of(at, i);
    at->sum->axpy(row, -at->v[i], at->w, i + 1);
    at->sum->axpy(row, -at->w[i], at->v, i + 1);
    return row;
}

/* Replaces x by the v that reflects it onto its last axis, and returns the entry left there. */
static double make_reflection(const fsvm_sum_ops *sum, double *x, fsvm_index length)
{
    const double last = x[length - 1], rest = sum->dot(x, x, length - 1);
    if (rest <= NEGLIGIBLE * NEGLIGIBLE) {
        memset(x, 0, (size_t)length * sizeof *x);
        return last;
    }
    const double norm = copysign(sqrt(rest + last * last), last);
    const double scale = 1 / sqrt(norm * (norm + last));
    x[length - 1] += norm;
    for (fsvm_index j = 0; j < length; j++)
        x[j] *= scale;
    return -norm;
}

/* The slices of the triangle have equal areas. */
static fsvm_index slice_start(const reduction *at, fsvm_index slice)
{
    return (fsvm_index)((double)at->step * sqrt((double)slice / (double)at->slices));
}

/* One pass over the rows both finishes the last reflection and multiplies by the new v. */
static void slice_task(void *context, fsvm_index slice, int worker)
{
    const reduction *at = context;
    const double *v = row_of(at, at->step);
    const fsvm_index end = slice_start(at, slice + 1);
    double *sums = memset(at->partial_sums + slice * at->stride, 0, (size_t)end * sizeof *sums);
    for (fsvm_index i = slice_start(at, slice); i < end; i++) {
        const double *row = updated_row(at, i);
        sums[i] = at->sum->dot(row, v, i + 1);
        at->sum->axpy(sums, v[i], row, i);
    }
    (void)worker;
}

static fsvm_status reduce(reduction *at, double *diagonal, double *off_diagonal)
{
    for (fsvm_index i = at->size - 1; i > 0; i--) {
        double *v = updated_row(at, i);
        diagonal[i] = v[i];
        off_diagonal[i - 1] = make_reflection(at->sum, v, i);
        at->step = i;
        at->slices = fsvm_min(fsvm_chunks(i, SLICE_ROWS), MOST_SLICES);
        FSVM_TRY(fsvm_threads_run(fsvm_threads_for(at->team, 0.3 * (double)(i * i)), at->slices,
                                  slice_task, at));
        /* w = A v - (v'A v / 2) v */
        memset(at->w, 0, (size_t)i * sizeof *at->w);
        for (fsvm_index slice = 0; slice < at->slices; slice++)
            at->sum->axpy(at->w, 1, at->partial_sums + slice * at->stride,
                          slice_start(at, slice + 1));
        at->sum->axpy(at->w, -at->sum->dot(at->w, v, i) / 2, v, i);
        at->v = v;
    }
    diagonal[0] = updated_row(at, 0)[0];
    return FSVM_OK;
}

/* Multiplies rows by H_1 ... H_n-1. A block of these is I + V'Y, where a row of V is a v, and that
 * of Y is -v' times the later reflections of the block. */
static fsvm_status reflect_back(const reduction *at, double *vectors, fsvm_arena *arena)
{
    const fsvm_index n = at->size;
    double *v = fsvm_arena_take(arena, BLOCK * n, sizeof *v);
    double *y = fsvm_arena_take(arena, BLOCK * n, sizeof *y);
    double *along = fsvm_arena_take(arena, n * BLOCK, sizeof *along);
    FSVM_TRY(arena->status);
    for (fsvm_index first = 1; first < n; first += BLOCK) {
        const fsvm_index count = fsvm_min(BLOCK, n - first), length = first + count - 1;
        for (fsvm_index k = 0; k < count; k++) {
            double *own = v + k * length;
            for (fsvm_index j = 0; j < length; j++) {
                own[j] = j < first + k ? row_of(at, first + k)[j] : 0;
                y[k * length + j] = -own[j];
            }
            for (double *earlier = y; earlier < y + k * length; earlier += length)
                at->sum->axpy(earlier, -at->sum->dot(earlier, own, length), own, length);
        }
        const fsvm_product project = {
            fsvm_matrix_of(n, n, vectors), fsvm_matrix_of(count, length, v), 1, along, count, 0};
        const fsvm_product reflect = {
            fsvm_matrix_of(n, count, along), fsvm_matrix_of(count, length, y), 0, vectors, n, 1};
        FSVM_TRY(fsvm_product_compute(&project, at->simd, at->team));
        FSVM_TRY(fsvm_product_compute(&reflect, at->simd, at->team));
    }
    return FSVM_OK;
}

static fsvm_status find(reduction *at, const double *matrix, double *values, double *vectors,
                        fsvm_arena *arena)
{
    const fsvm_index n = at->size;
    at->lower = fsvm_arena_take(arena, n * at->stride, sizeof(double));
    at->partial_sums = fsvm_arena_take(arena, MOST_SLICES * at->stride, sizeof(double));
    at->v = at->w = fsvm_arena_take_zeroed(arena, n, sizeof(double));
    double *off_diagonal = fsvm_arena_take(arena, n, sizeof *off_diagonal);
    FSVM_TRY(arena->status);
    int exponent;
    FSVM_TRY(copy_scaled(at, matrix, &exponent));
    FSVM_TRY(reduce(at, values, off_diagonal));
    FSVM_TRY(fsvm_tridiagonal_solve(values, off_diagonal, n, at->simd, at->team, vectors));
    for (fsvm_index i = 0; i < n; i++)
        values[i] = ldexp(values[i], exponent);
    return vectors ? reflect_back(at, vectors, arena) : FSVM_OK;
}

fsvm_status fsvm_spectrum_find(const fsvm_matrix *matrix, const fsvm_simd *simd, fsvm_team team,
                               double *values, double *vectors)
{
    if (matrix->n_rows == 0)
        return FSVM_OK;
    reduction at = {.simd = simd,
                    .sum = simd->table[FSVM_DOUBLE]->sum,
                    .team = team,
                    .size = matrix->n_rows,
                    .stride = fsvm_round_up(matrix->n_rows, FSVM_MAX_LANES)};
    fsvm_arena arena = {0};
    const fsvm_status status = find(&at, matrix->values, values, vectors, &arena);
    fsvm_arena_release(&arena);
    return status;
}
