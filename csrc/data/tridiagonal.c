/* The matrix is the direct sum of its two halves plus a term of rank one. In the basis of the
 * halves' eigenvectors, that is a problem of secular.h. Its z is the last entries of the first
 * half's eigenvectors and the first entries of the second half's. */
#include "data/tridiagonal.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "data/product.h"
#include "data/secular.h"

typedef struct {
    double value;
    double first, last; /* entries of the eigenvector: the eigenvalues need no others */
    double z;           /* 0 if the pair is deflated in the current merge */
    fsvm_index row;     /* of the eigenvector */
} eigenpair;

typedef struct {
    const fsvm_simd *simd;
    fsvm_team team;
    fsvm_index size;
    const double *off_diagonal;
    eigenpair *pairs;
    double *vectors; /* a part's are a block on the diagonal */
    /* Of the current merge. Without vectors, mixing has only a row for each worker. */
    fsvm_secular secular;
    double *old_first, *old_last, *old_vectors, *mixing;
    eigenpair *merged;
} solver;

static int by_value(const void *left, const void *right)
{
    const eigenpair *a = left, *b = right;
    return a->value != b->value ? (a->value > b->value ? 1 : -1)
                                : (a->row > b->row) - (a->row < b->row);
}

static int coupled_first(const void *left, const void *right)
{
    const eigenpair *a = left, *b = right;
    return (a->z == 0) != (b->z == 0) ? (a->z == 0 ? 1 : -1) : by_value(a, b);
}

static double *vector_of(const solver *at, fsvm_index row)
{
    return at->vectors + row * at->size;
}

static void rotate(double *a, double *b, double cosine, double sine)
{
    const double old = *a;
    *a = cosine * old - sine * *b;
    *b = sine * old + cosine * *b;
}

/* Deflation: sets to 0 every z whose effect is below rounding. Of two nearly equal values, a
 * rotation first moves all their z to one. Returns how many pairs stay coupled. */
static fsvm_index deflate(const solver *at, fsvm_index first, fsvm_index end, double rho)
{
    const double norm = fsvm_greater(-at->pairs[first].value, at->pairs[end - 1].value) + rho;
    const double rounding = DBL_EPSILON * (norm + DBL_EPSILON);
    fsvm_index coupled = 0;
    for (eigenpair *a = NULL, *b = at->pairs + first; b < at->pairs + end; b++) {
        if (rho * fabs(b->z) <= rounding) {
            b->z = 0;
            continue;
        }
        const double length = a ? hypot(a->z, b->z) : 1;
        const double cosine = b->z / length, sine = a ? a->z / length : 0;
        if (a && fabs((b->value - a->value) * cosine * sine) <= rounding) {
            const double shift = (b->value - a->value) * sine * sine;
            a->value += shift;
            b->value -= shift;
            a->z = 0;
            b->z = length;
            rotate(&a->first, &b->first, cosine, sine);
            rotate(&a->last, &b->last, cosine, sine);
            for (fsvm_index j = first; at->vectors && j < end; j++)
                rotate(vector_of(at, a->row) + j, vector_of(at, b->row) + j, cosine, sine);
        } else {
            coupled++;
        }
        a = b;
    }
    return coupled;
}

/* Puts a part's vectors in the order of its pairs, and leaves a copy in old_vectors. */
static fsvm_status order_vectors(const solver *at, fsvm_index first, fsvm_index count)
{
    const size_t bytes = (size_t)count * sizeof(double);
    for (fsvm_index i = 0; i < count; i++) {
        memcpy(at->old_vectors + i * count, vector_of(at, at->pairs[first + i].row) + first, bytes);
        FSVM_TRY(fsvm_monitor_poll(at->team.monitor));
    }
    for (fsvm_index i = 0; i < count; i++) {
        memcpy(vector_of(at, first + i) + first, at->old_vectors + i * count, bytes);
        at->pairs[first + i].row = first + i;
        FSVM_TRY(fsvm_monitor_poll(at->team.monitor));
    }
    return FSVM_OK;
}

static void mix_task(void *context, fsvm_index j, int worker)
{
    const solver *at = context;
    const fsvm_sum_ops *sum = at->simd->table[FSVM_DOUBLE]->sum;
    const fsvm_index count = at->secular.size;
    double *mixing = at->mixing + (at->vectors ? j : worker) * count;
    fsvm_secular_vector(&at->secular, j, mixing);
    at->merged[j].value = at->secular.roots[j].pole + at->secular.roots[j].offset;
    at->merged[j].first = sum->dot(mixing, at->old_first, count);
    at->merged[j].last = sum->dot(mixing, at->old_last, count);
}

static fsvm_status merge(solver *at, fsvm_index first, fsvm_index middle, fsvm_index end)
{
    const fsvm_index count = end - first;
    const double link = at->off_diagonal[middle - 1];
    eigenpair *pairs = at->merged = at->pairs + first;
    for (fsvm_index i = 0; i < count; i++) {
        double *inner = first + i < middle ? &pairs[i].last : &pairs[i].first;
        pairs[i].z = first + i < middle && link < 0 ? -*inner : *inner;
        *inner = 0;
    }
    qsort(pairs, (size_t)count, sizeof *pairs, by_value);
    at->secular.rho = fabs(link);
    const fsvm_index coupled = at->secular.size = deflate(at, first, end, fabs(link));
    qsort(pairs, (size_t)count, sizeof *pairs, coupled_first);
    for (fsvm_index i = 0; i < coupled; i++) {
        at->secular.poles[i] = pairs[i].value;
        at->secular.z[i] = pairs[i].z;
        at->old_first[i] = pairs[i].first;
        at->old_last[i] = pairs[i].last;
    }
    FSVM_TRY(fsvm_secular_solve(&at->secular, at->team));
    FSVM_TRY(fsvm_threads_run(fsvm_threads_for(at->team, 2 * (double)(coupled * coupled)), coupled,
                              mix_task, at));
    if (!at->vectors)
        return FSVM_OK;
    FSVM_TRY(order_vectors(at, first, count));
    const fsvm_product mixed = {.left = fsvm_matrix_of(coupled, coupled, at->mixing),
                                .right = fsvm_matrix_of(coupled, count, at->old_vectors),
                                .out = vector_of(at, first) + first,
                                .out_stride = at->size};
    return fsvm_product_compute(&mixed, at->simd, at->team);
}

static fsvm_status solve_part(solver *at, const double *diagonal, fsvm_index first, fsvm_index end)
{
    if (end - first > 1) {
        const fsvm_index middle = (first + end) / 2;
        FSVM_TRY(solve_part(at, diagonal, first, middle));
        FSVM_TRY(solve_part(at, diagonal, middle, end));
        return merge(at, first, middle, end);
    }
    /* The terms of rank one will put these back on the diagonal. */
    const double links = (first > 0 ? fabs(at->off_diagonal[first - 1]) : 0) +
                         (end < at->size ? fabs(at->off_diagonal[first]) : 0);
    at->pairs[first] = (eigenpair){diagonal[first] - links, 1, 1, 0, first};
    for (fsvm_index j = 0; at->vectors && j < at->size; j++)
        vector_of(at, first)[j] = j == first;
    return FSVM_OK;
}

static fsvm_status solve(solver *at, double *diagonal, fsvm_arena *arena)
{
    const fsvm_index n = at->size;
    at->pairs = fsvm_arena_take(arena, n, sizeof *at->pairs);
    at->secular.poles = fsvm_arena_take(arena, n, sizeof(double));
    at->secular.z = fsvm_arena_take(arena, n, sizeof(double));
    at->secular.roots = fsvm_arena_take(arena, n, sizeof(fsvm_root));
    at->old_first = fsvm_arena_take(arena, n, sizeof(double));
    at->old_last = fsvm_arena_take(arena, n, sizeof(double));
    at->old_vectors = fsvm_arena_take(arena, at->vectors ? n * n : 0, sizeof(double));
    at->mixing = fsvm_arena_take(arena, (at->vectors ? n : at->team.threads) * n, sizeof(double));
    FSVM_TRY(arena->status);
    FSVM_TRY(solve_part(at, diagonal, 0, n));
    qsort(at->pairs, (size_t)n, sizeof *at->pairs, by_value);
    for (fsvm_index i = 0; i < n; i++)
        diagonal[i] = at->pairs[i].value;
    return at->vectors ? order_vectors(at, 0, n) : FSVM_OK;
}

fsvm_status fsvm_tridiagonal_solve(double *diagonal, const double *off_diagonal, fsvm_index size,
                                   const fsvm_simd *simd, fsvm_team team, double *vectors)
{
    solver at = {
        .simd = simd, .team = team, .size = size, .off_diagonal = off_diagonal, .vectors = vectors};
    fsvm_arena arena = {0};
    const fsvm_status status = solve(&at, diagonal, &arena);
    fsvm_arena_release(&arena);
    return status;
}
