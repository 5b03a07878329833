#include "data/inverted.h"

#include <string.h>

/* A feature is stored densely if one point in COMMON has it, and at least LEAST_COMMON do. */
enum { COMMON = 6, LEAST_COMMON = 8 };

/* A distance below this share of its two rows' distances from 0 has lost too many digits. */
static const double LEAST_UNCANCELLED = 1.0 / 16;

/* About one bucket for each posting, so that a look-up skips one posting of another feature on
 * average. */
static int bits_for(fsvm_index postings)
{
    int bits = 1;
    while (bits < 30 && ((fsvm_index)2 << bits) <= postings)
        bits++;
    return bits;
}

void fsvm_inverted_init(fsvm_inverted *index, const fsvm_rows *rows, fsvm_span among, int capacity,
                        int has_distances, const fsvm_simd *simd, fsvm_arena *arena)
{
    fsvm_index longest = 0;
    for (fsvm_index i = among.first; i < among.end; i++)
        longest = fsvm_max(longest, fsvm_rows_length(rows, i));
    const fsvm_index postings =
        fsvm_min(longest * capacity, rows->starts[among.end] - rows->starts[among.first]);
    *index = (fsvm_inverted){.rows = rows, .ops = simd->table[FSVM_DOUBLE]->tile};
    fsvm_postings *hashed = &index->hashed;
    hashed->starts =
        fsvm_arena_take(arena, ((fsvm_index)1 << bits_for(postings)) + 2, sizeof *hashed->starts);
    hashed->postings = fsvm_arena_take(arena, postings, sizeof *hashed->postings);
    hashed->dense_features = fsvm_arena_take(arena, COMMON * postings, sizeof(double));
    if (has_distances) {
        index->sizes = fsvm_arena_take(arena, capacity, sizeof *index->sizes);
        index->squares = fsvm_arena_take(arena, capacity, sizeof *index->squares);
    }
}

/* In each long bucket, replaces the postings of the middle one's feature, which is probably the
 * most frequent, by one that points to a dense vector. */
static void densify_common_features(fsvm_postings *index)
{
    const fsvm_index enough = fsvm_max(fsvm_chunks(index->count, COMMON), LEAST_COMMON);
    fsvm_posting *postings = index->postings;
    fsvm_index kept = 0, start = 0;
    int32_t n_dense = 0;
    for (fsvm_index b = 1; b <= (fsvm_index)1 << index->bucket_bits; b++) {
        const fsvm_index end = index->starts[b];
        const int32_t feature = end - start >= enough ? postings[(start + end) / 2].feature : -1;
        double *dense = NULL;
        if (feature >= 0)
            dense = memset(index->dense_features + (fsvm_index)n_dense * index->count, 0,
                           (size_t)index->count * sizeof *dense);
        for (; start < end; start++) {
            if (postings[start].feature == feature)
                dense[postings[start].point] = postings[start].value;
            else
                postings[kept++] = postings[start];
        }
        if (dense)
            postings[kept++] = (fsvm_posting){0, feature, -++n_dense};
        index->starts[b] = kept;
    }
}

static double distance_from_zero(fsvm_measure measure, fsvm_row row)
{
    const double *values = row.values;
    double total = 0;
    for (fsvm_index e = 0; e < row.length; e++)
        total += measure == FSVM_SQUARED_DISTANCE ? values[e] * values[e] : fabs(values[e]);
    return total;
}

/* A counting sort by bucket. */
void fsvm_inverted_build(fsvm_inverted *index, const fsvm_index *chosen, int count, double scale)
{
    const fsvm_rows *rows = index->rows;
    fsvm_postings *hashed = &index->hashed;
    fsvm_index postings = 0, *starts = hashed->starts;
    for (int j = 0; j < count; j++)
        postings += fsvm_rows_get(rows, chosen[j]).length;
    index->chosen = chosen;
    hashed->count = count;
    hashed->bucket_bits = bits_for(postings);
    const fsvm_index buckets = (fsvm_index)1 << hashed->bucket_bits;

    memset(starts, 0, (size_t)(buckets + 2) * sizeof *starts);
    for (int j = 0; j < count; j++) {
        const fsvm_row row = fsvm_rows_get(rows, chosen[j]);
        for (fsvm_index e = 0; e < row.length; e++)
            starts[fsvm_postings_bucket(hashed, row.features[e]) + 2]++;
    }
    for (fsvm_index b = 2; b < buckets + 2; b++)
        starts[b] += starts[b - 1];
    for (int j = 0; j < count; j++) {
        const fsvm_row row = fsvm_rows_get(rows, chosen[j]);
        for (fsvm_index e = 0; e < row.length; e++)
            hashed->postings[starts[fsvm_postings_bucket(hashed, row.features[e]) + 1]++] =
                (fsvm_posting){scale * ((const double *)row.values)[e], row.features[e], j};
    }
    densify_common_features(hashed);
    for (int j = 0; index->sizes && j < count; j++) {
        const fsvm_row row = fsvm_rows_get(rows, chosen[j]);
        index->sizes[j] = distance_from_zero(FSVM_MANHATTAN_DISTANCE, row);
        index->squares[j] = distance_from_zero(FSVM_SQUARED_DISTANCE, row);
    }
}

void fsvm_inverted_dot(const fsvm_inverted *index, const fsvm_operands *in, void *tile)
{
    const int width = in->panel.width;
    for (int i = 0; i < in->n_rows; i++) {
        double *out = (double *)tile + i * width;
        for (int j = 0; j < width; j++)
            out[j] = ((const double *)in->row_offset)[i] + ((const double *)in->column_offset)[j];
        index->ops->add_postings(&index->hashed, in->rows[i], out);
    }
}

static double merged_distance(fsvm_measure measure, fsvm_row x, fsvm_row z)
{
    const double *x_values = x.values, *z_values = z.values;
    double total = 0;
    for (fsvm_index a = 0, b = 0; a < x.length || b < z.length;) {
        const int32_t x_feature = a < x.length ? x.features[a] : INT32_MAX;
        const int32_t z_feature = b < z.length ? z.features[b] : INT32_MAX;
        const double x_value = x_feature <= z_feature ? x_values[a++] : 0;
        total += fsvm_measure_term(measure, x_value, z_feature <= x_feature ? z_values[b++] : 0);
    }
    return total;
}

/* Returns what a feature that both rows have takes off the sum of their distances from 0. */
static inline double overlap(fsvm_measure measure, double x, double z)
{
    if (measure == FSVM_SQUARED_DISTANCE)
        return 2 * x * z;
    return fabs(x) + fabs(z) - fsvm_measure_term(measure, x, z);
}

/* Inlined with a constant measure. */
static inline void add_overlaps(const fsvm_postings *index, fsvm_measure measure, fsvm_row row,
                                double *restrict out)
{
    for (fsvm_index e = 0; e < row.length; e++) {
        const double value = ((const double *)row.values)[e];
        const fsvm_index *start = index->starts + fsvm_postings_bucket(index, row.features[e]);
        for (fsvm_index at = start[0]; at < start[1]; at++) {
            const fsvm_posting posting = index->postings[at];
            if (posting.feature != row.features[e])
                continue;
            if (posting.point >= 0) {
                out[posting.point] += overlap(measure, value, posting.value);
                continue;
            }
            const double *dense = fsvm_postings_dense(index, posting);
            for (int j = 0, count = index->count; j < count; j++)
                out[j] += overlap(measure, value, dense[j]);
        }
    }
}

/* Only the features that both rows have are visited. Where that cancels, or for a part of the
 * features, the two rows are merged instead. */
static void fill_distances(const fsvm_inverted *index, fsvm_measure measure, fsvm_row x,
                           fsvm_span span, double *out)
{
    const int is_whole = span.end - span.first == index->rows->n_features;
    if (is_whole && measure == FSVM_MANHATTAN_DISTANCE)
        add_overlaps(&index->hashed, FSVM_MANHATTAN_DISTANCE, x, out);
    else if (is_whole)
        add_overlaps(&index->hashed, measure, x, out);
    const double own = distance_from_zero(measure, x);
    const double *others = measure == FSVM_SQUARED_DISTANCE ? index->squares : index->sizes;
    for (int j = 0; j < index->hashed.count; j++) {
        const double apart = own + others[j];
        out[j] = apart - out[j];
        if (is_whole && out[j] >= LEAST_UNCANCELLED * apart && apart < INFINITY)
            continue;
        const fsvm_row z = fsvm_rows_get(index->rows, index->chosen[j]);
        out[j] = merged_distance(measure, x, fsvm_row_within(FSVM_DOUBLE, z, span));
    }
}

void fsvm_inverted_distance(const fsvm_inverted *index, fsvm_measure measure,
                            const fsvm_operands *in, fsvm_span span, void *tile)
{
    memset(tile, 0, (size_t)(in->n_rows * in->panel.width) * sizeof(double));
    for (int i = 0; i < in->n_rows; i++)
        fill_distances(index, measure, in->rows[i], span, (double *)tile + i * in->panel.width);
}
