/* Every table, the reference among them, against plain loops and libm around the tiles' edges. */
#include <string.h>

#include "check.h"

static const fsvm_table *table;
static double epsilon;

static double get(const void *array, fsvm_index i)
{
    return fsvm_real_get(table->precision, array, i);
}

static void *random_reals(fsvm_index count, double scale)
{
    void *array = check_take(count, fsvm_real_size(table->precision));
    for (fsvm_index i = 0; i < count; i++)
        fsvm_real_set(table->precision, array, i, scale * check_uniform());
    return array;
}

static void *copy_of(const void *array, fsvm_index count)
{
    const size_t size = fsvm_real_size(table->precision);
    return memcpy(check_take(count, size), array, (size_t)count * size);
}

static fsvm_operands random_operands(int n_rows, int width, int n_features, int sparse)
{
    fsvm_row *rows = check_take(n_rows, sizeof *rows);
    for (int i = 0; i < n_rows; i++) {
        int32_t *features = sparse ? check_take(n_features, sizeof *features) : NULL;
        int length = sparse ? 0 : n_features;
        for (int k = 0; sparse && i > 0 && k < n_features; k++)
            if (check_uniform() > 0)
                features[length++] = k;
        rows[i] = (fsvm_row){random_reals(length, 1), features, length};
    }
    return (fsvm_operands){rows,
                           n_rows,
                           {random_reals(n_features * width, 1), n_features, width},
                           random_reals(n_rows, 1),
                           random_reals(width, 1)};
}

static void drop_negatives(void *array, fsvm_index count)
{
    for (fsvm_index i = 0; i < count; i++)
        fsvm_real_set(table->precision, array, i, fmax(get(array, i), 0));
}

enum { DENSE_DOT, SPARSE_DOT, SQUARED, MANHATTAN, CHI2 };

static void tile_matches_loops(int kind, int n_rows, int width, int n_features)
{
    const fsvm_tile_ops *ops = table->tile;
    const fsvm_measure distances[] = {FSVM_SQUARED_DISTANCE, FSVM_MANHATTAN_DISTANCE,
                                      FSVM_CHI2_DISTANCE};
    const fsvm_operands in = random_operands(n_rows, width, n_features, kind == SPARSE_DOT);
    void *tile = random_reals(n_rows * width, 1);
    for (int i = 0; kind == CHI2 && i < n_rows; i++)
        drop_negatives((void *)in.rows[i].values, n_features);
    if (kind == CHI2)
        drop_negatives((void *)in.panel.values, n_features * width);
    if (kind >= SQUARED)
        ops->distance(distances[kind - SQUARED], &in, tile);
    else
        (kind == DENSE_DOT ? ops->dense_dot : ops->sparse_dot)(&in, tile);
    for (int i = 0; i < n_rows; i++) {
        const fsvm_row row = in.rows[i];
        for (int j = 0; j < width; j++) {
            double sum = kind < SQUARED ? get(in.row_offset, i) + get(in.column_offset, j) : 0;
            for (int e = 0; e < row.length; e++) {
                const double x = get(row.values, e);
                const double z =
                    get(in.panel.values, (row.features ? row.features[e] : e) * width + j);
                const double terms[] = {x * z, x * z, (x - z) * (x - z), fabs(x - z),
                                        x + z > 0 ? (x - z) * (x - z) / (x + z) : 0};
                sum += terms[kind];
            }
            CHECK_NEAR(get(tile, i * width + j), sum, 8 * (n_features + 2) * epsilon);
        }
    }
}

static void exp2_and_tanh_match_libm(int count, double scale)
{
    void *x = random_reals(count, scale), *y = copy_of(x, count);
    table->map->tanh(y, count);
    for (int i = 0; i < count; i++) {
        /* Near 0 it inherits the error of the series for 2^f in its derivative, ln 2: 25 epsilon.
         */
        CHECK_NEAR(get(y, i), tanh(get(x, i)), 32 * epsilon * fabs(tanh(get(x, i))));
        fsvm_real_set(table->precision, x, i, -fabs(get(x, i)));
    }
    y = copy_of(x, count);
    table->map->exp2(y, count);
    const double cutoff = table->precision == FSVM_DOUBLE ? -900 : -80;
    for (int i = 0; i < count; i++) {
        const double expected = get(x, i) > cutoff ? exp2(get(x, i)) : 0;
        CHECK_NEAR(get(y, i), expected, 4 * epsilon * expected);
    }
}

static void maps_are_exact_at_the_ends(void)
{
    const double inputs[] = {0, -INFINITY, -1e30, -3}, powers[] = {1, 0, 0, 0.125};
    for (int c = 0; c < COUNT(inputs); c++) {
        void *x = random_reals(table->lanes, 0);
        fsvm_real_set(table->precision, x, 0, inputs[c]);
        void *y = copy_of(x, table->lanes);
        table->map->exp2(x, table->lanes);
        table->map->tanh(y, table->lanes);
        CHECK(get(x, 0) == powers[c]);
        CHECK_NEAR(get(y, 0), tanh(inputs[c]), c < 3 ? 0 : 2 * epsilon);
    }
}

static void arithmetic_maps_match_loops(int n_rows, int width)
{
    const int count = n_rows * width;
    void *x = random_reals(count, 2), *z = random_reals(count, 1), *y;
    for (int degree = 0; degree <= 7; degree++) {
        table->map->power(y = copy_of(x, count), count, degree);
        for (int i = 0; i < count; i++)
            CHECK_NEAR(get(y, i), pow(get(x, i), degree), 8 * epsilon * pow(2, degree));
    }
    table->map->multiply(y = copy_of(x, count), z, count);
    table->map->scale(y, 0.75, count);
    table->map->shift(y, -0.125, count);
    void *out = random_reals(count, 1), *rows = random_reals(n_rows, 1);
    table->map->affine(out, x, n_rows, width, -0.5, rows, z);
    void *sum = copy_of(y, count), *waves = copy_of(out, count);
    table->map->add_linear(sum, sum, x, n_rows, width, 0.25, rows, z);
    table->map->scale(waves, 8, count);
    table->map->cos(waves, count);
    for (int i = 0; i < count; i++) {
        const double linear = get(x, i) + get(rows, i / width) + get(z, i % width);
        CHECK_NEAR(get(sum, i), get(y, i) + linear / 4, 4 * epsilon);
        CHECK_NEAR(get(waves, i), cos(8 * get(out, i)), 4 * epsilon * (1 + 8 * fabs(get(out, i))));
        CHECK_NEAR(get(y, i), 0.75 * get(x, i) * get(z, i) - 0.125, 4 * epsilon);
        CHECK_NEAR(get(out, i), get(rows, i / width) + get(z, i % width) - get(x, i) / 2,
                   4 * epsilon);
    }
}

static void tile_sums_match_loops(int n_rows, int width)
{
    void *tile = random_reals(n_rows * width, 1), *across = random_reals(width, 1);
    void *partials = random_reals(n_rows * table->lanes, 0);
    void *columns = copy_of(across, width), *sparse_columns = random_reals(2 * width, 0);
    double *down = check_take(n_rows, sizeof *down), *totals = check_take(n_rows, sizeof *totals);
    fsvm_index *starts = check_take(n_rows + 1, sizeof *starts);
    int32_t *outputs = check_take(n_rows, sizeof *outputs);
    for (int i = 0; i < n_rows; i++) {
        down[i] = check_uniform();
        starts[i + 1] = i + 1;
        outputs[i] = i % 2;
    }
    table->sum->rows(tile, n_rows, width, across, partials);
    table->sum->rows(tile, n_rows, width, across, partials);
    table->sum->fold(partials, n_rows, totals);
    table->sum->columns(tile, n_rows, width, down, columns);
    table->sum->sparse_columns(tile, n_rows, width, (fsvm_sparse_weights){starts, outputs, down},
                               sparse_columns);

    for (int i = 0; i < n_rows; i++) {
        double sum = 0;
        for (int j = 0; j < width; j++)
            sum += get(tile, i * width + j) * get(across, j);
        CHECK_NEAR(totals[i], 2 * sum, 4 * width * epsilon);
    }
    for (int j = 0; j < width; j++) {
        double sums[2] = {0, 0};
        for (int i = 0; i < n_rows; i++)
            sums[i % 2] += down[i] * get(tile, i * width + j);
        CHECK_NEAR(get(columns, j), get(across, j) + sums[0] + sums[1], 4 * n_rows * epsilon);
        CHECK_NEAR(get(sparse_columns, j), sums[0], 4 * n_rows * epsilon);
        CHECK_NEAR(get(sparse_columns, width + j), sums[1], 4 * n_rows * epsilon);
    }
}

static void axpy_and_dot_take_any_count(int count)
{
    void *x = random_reals(count, 1), *y = random_reals(count, 1), *z = copy_of(y, count);
    table->sum->axpy(z, 0.5, x, count);
    double dot = 0;
    for (int i = 0; i < count; i++) {
        CHECK_NEAR(get(z, i), get(y, i) + get(x, i) / 2, 2 * epsilon);
        dot += get(x, i) * get(y, i);
    }
    CHECK_NEAR(table->sum->dot(x, y, count), dot, 2 * count * epsilon);
}

static void floats_give_the_bits_of_their_reals(int count, int is_centred)
{
    void *x = random_reals(count, 1), *y = random_reals(count, 1), *z = copy_of(y, count);
    const void *centre = is_centred ? random_reals(count, 1) : NULL;
    float *floats = copy_of(x, count);
    for (int i = 0; i < count; i++) {
        floats[i] = (float)get(x, i);
        fsvm_real_set(table->precision, x, i, floats[i] - (centre ? get(centre, i) : 0));
    }
    CHECK(table->sum->dot_floats(floats, centre, y, count) == table->sum->dot(x, y, count));
    table->sum->axpy(y, 0.3, x, count);
    table->sum->axpy_floats(z, 0.3, floats, centre, count);
    for (int i = 0; i < count; i++)
        CHECK(get(y, i) == get(z, i));
}

static void selection_finds_the_best_pair(int count)
{
    const double slack = table->precision == FSVM_DOUBLE ? 0x1p-28 : 0x1p-11;
    void *up = random_reals(count, 1), *low = random_reals(count, 1);
    void *row_i = random_reals(count, 1), *row_j = random_reals(count, 1);
    void *old_up = copy_of(up, count), *old_low = copy_of(low, count);
    const int i = table->selection->update(up, low, row_i, row_j, 0.25, count);
    const double top = get(up, i);
    void *diagonal = random_reals(count, 2);
    const fsvm_partner partner =
        table->selection->partner(low, row_i, diagonal, i, top, 0.5, count);

    double best = 0, chosen = 0, lowest = INFINITY;
    for (int k = 0; k < count; k++) {
        const double change = (get(row_i, k) - get(row_j, k)) / 4;
        CHECK_NEAR(get(up, k), get(old_up, k) - change, 4 * epsilon);
        CHECK_NEAR(get(low, k), get(old_low, k) - change, 4 * epsilon);
        CHECK(get(up, k) <= top + slack * fabs(top));
        const double curvature = get(diagonal, i) + get(diagonal, k) - 2 * get(row_i, k);
        const double gain = pow(fmax(top - get(low, k), 0), 2) / fmax(curvature, 0.5);
        best = fmax(best, gain);
        chosen = k == partner.index ? gain : chosen;
        lowest = fmin(lowest, get(low, k));
    }
    CHECK_NEAR(chosen, best, 2 * slack * best);
    CHECK_NEAR(partner.gain, best, 2 * slack * best);
    CHECK_NEAR(partner.least_low, lowest, 8 * epsilon);
    CHECK(table->selection->partner(low, row_i, diagonal, i, -9, 0.5, count).gain == 0);
}

static void buckets_name_their_best(int count, int n_buckets, double sign)
{
    double *residual = random_reals(count, 1), *offset = random_reals(count, 1);
    double *best = random_reals(n_buckets, 1);
    table->selection->buckets(residual, offset, 0.5, sign, count, best, n_buckets);
    for (int b = 0; b < n_buckets; b++) {
        int winner = b;
        for (int i = b; i < count; i += n_buckets)
            if (sign * (residual[i] + offset[i]) > sign * (residual[winner] + offset[winner]))
                winner = i;
        uint64_t pattern;
        memcpy(&pattern, &best[b], sizeof pattern);
        CHECK(pattern % (1u << FSVM_BUCKET_TAG_BITS) == (uint64_t)(winner / n_buckets));
        CHECK_NEAR(best[b], sign * (residual[winner] + offset[winner] - 0.5), 0x1p-26);
    }
}

static void test_table(void)
{
    const int feature_counts[] = {0, 1, 7, 33};
    const int row_counts[] = {1, FSVM_TILE_ROW_MULTIPLE, 2 * FSVM_TILE_ROW_MULTIPLE};
    for (int width = table->lanes; width <= 9 * table->lanes; width += table->lanes) {
        for (int kind = DENSE_DOT; kind <= CHI2; kind++)
            for (int d = 0; d < COUNT(feature_counts); d++)
                tile_matches_loops(kind, row_counts[(d + width / table->lanes) % 3], width,
                                   feature_counts[d]);
        for (int n_rows = 1; n_rows <= 19; n_rows += 3)
            tile_sums_match_loops(n_rows, width);
        for (double scale = 1e-9; scale < 1e5; scale *= 10)
            exp2_and_tanh_match_libm(width, scale);
        arithmetic_maps_match_loops(3, width);
    }
    maps_are_exact_at_the_ends();
    for (int count = 0; count <= 5 * FSVM_MAX_LANES + 1; count++) {
        axpy_and_dot_take_any_count(count);
        floats_give_the_bits_of_their_reals(count, count % 2);
    }
    for (int count = FSVM_MAX_LANES; count <= FSVM_MAX_SELECTION; count *= 2) {
        selection_finds_the_best_pair(count);
        for (int sign = -1; sign <= 1 && table->precision == FSVM_DOUBLE; sign += 2)
            buckets_name_their_best(count + 32, 48, sign);
    }
}

int main(void)
{
    const fsvm_simd *simd;
    for (int index = 0; (simd = check_simd(index)); index++) {
        for (int precision = FSVM_SINGLE; precision <= FSVM_DOUBLE; precision++) {
            table = simd->table[precision];
            epsilon = precision == FSVM_DOUBLE ? DBL_EPSILON : FLT_EPSILON;
            check_case("%s, %d lanes", simd->name, table->lanes);
            test_table();
        }
    }
    CHECK(fsvm_simd_find("reference") == fsvm_simd_available(0));
    CHECK(fsvm_simd_find("no such set") == NULL);
    return check_summary();
}
