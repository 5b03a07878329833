#include "data/rows.h"

#include "base/atomic.h"

/* Densities at which the layout changes. A sparse product costs about 1.5 times a dense one for
 * each entry that it touches. */
static const double DENSE_FROM = 0.5, INVERTED_BELOW = 0.03, PLAINLY_DENSE = 0.75;

enum {
    INVERTED_FEATURES = 256, /* with fewer, a panel is cheap however empty */
    DENSITY_SAMPLE = 8,
    /* Tiles read a copy faster, so they get one unless it would be this large. */
    LEAST_ROWS_IN_PLACE = 2048,
    LEAST_VALUES_IN_PLACE = 1 << 20,
};

fsvm_layout fsvm_rows_layout_for(double length, fsvm_index n_features)
{
    if (length >= DENSE_FROM * (double)n_features)
        return FSVM_DENSE;
    const int very_sparse = length < INVERTED_BELOW * (double)n_features;
    return very_sparse && n_features > INVERTED_FEATURES ? FSVM_INVERTED : FSVM_SPARSE;
}

static fsvm_layout layout_for(fsvm_index non_zeros, const fsvm_matrix *matrix)
{
    if (matrix->n_rows == 0)
        return FSVM_DENSE;
    return fsvm_rows_layout_for((double)non_zeros / (double)matrix->n_rows, matrix->n_columns);
}

fsvm_rows fsvm_rows_borrow(const fsvm_matrix *matrix)
{
    const fsvm_index stored = fsvm_matrix_stored(matrix);
    const int inverted = layout_for(stored, matrix) == FSVM_INVERTED;
    return (fsvm_rows){.layout =
                           !matrix->indptr ? FSVM_DENSE : (inverted ? FSVM_INVERTED : FSVM_SPARSE),
                       .precision = FSVM_DOUBLE,
                       .count = matrix->n_rows,
                       .n_features = matrix->n_columns,
                       .stored = stored,
                       .values = matrix->values,
                       .features = matrix->indices,
                       .starts = matrix->indptr,
                       .in_place = !fsvm_matrix_is_plain(matrix),
                       .source = *matrix};
}

static fsvm_index count_before(fsvm_row row, fsvm_index feature)
{
    fsvm_index low = 0, high = row.length;
    while (row.features && low < high) {
        const fsvm_index middle = (low + high) / 2;
        if (row.features[middle] < feature)
            low = middle + 1;
        else
            high = middle;
    }
    return row.features ? low : fsvm_min(feature, row.length);
}

fsvm_row fsvm_row_within(fsvm_precision precision, fsvm_row row, fsvm_span span)
{
    const fsvm_index first = count_before(row, span.first);
    return (fsvm_row){fsvm_real_at(precision, row.values, first),
                      row.features ? row.features + first : NULL,
                      count_before(row, span.end) - first};
}

static double add_squares(double total, fsvm_precision precision, const void *values,
                          fsvm_index count)
{
    for (fsvm_index e = 0; e < count; e++)
        total += fsvm_real_get(precision, values, e) * fsvm_real_get(precision, values, e);
    return total;
}

double fsvm_rows_squared_norm(const fsvm_rows *rows, fsvm_index i, fsvm_span span)
{
    if (!rows->in_place) {
        const fsvm_row row = fsvm_row_within(rows->precision, fsvm_rows_get(rows, i), span);
        return add_squares(0, rows->precision, row.values, row.length);
    }
    double total = 0, scratch[FSVM_SEGMENT];
    for (fsvm_index first = span.first; first < span.end; first += FSVM_SEGMENT) {
        const fsvm_index count = fsvm_min(FSVM_SEGMENT, span.end - first);
        total = add_squares(total, FSVM_DOUBLE, fsvm_rows_segment(rows, i, first, count, scratch),
                            count);
    }
    return total;
}

static fsvm_index count_non_zeros(const double *values, fsvm_index count)
{
    fsvm_index non_zeros = 0;
    for (fsvm_index e = 0; e < count; e++)
        non_zeros += values[e] != 0;
    return non_zeros;
}

int fsvm_rows_are_very_sparse(const fsvm_matrix *matrix)
{
    const fsvm_rows rows = fsvm_rows_borrow(matrix);
    if (rows.layout == FSVM_INVERTED) /* even if no stored value is 0 */
        return 1;
    double scratch[FSVM_SEGMENT];
    fsvm_index non_zeros = 0;
    for (fsvm_index i = 0; i < rows.count && layout_for(non_zeros, matrix) == FSVM_INVERTED; i++) {
        for (fsvm_index e = 0, length = fsvm_rows_length(&rows, i); e < length; e += FSVM_SEGMENT) {
            const fsvm_index count = fsvm_min(FSVM_SEGMENT, length - e);
            non_zeros += count_non_zeros(fsvm_rows_segment(&rows, i, e, count, scratch), count);
        }
    }
    return layout_for(non_zeros, matrix) == FSVM_INVERTED;
}

static fsvm_index rows_per_task(fsvm_index count)
{
    return fsvm_max(1, fsvm_min(128, count / 16));
}

typedef struct {
    const fsvm_matrix *matrix;
    const double *centre;
    const fsvm_sum_ops *sum;
    fsvm_rows *rows;
    double *scratch; /* a dense row for each worker, if one is needed */
    fsvm_index scratch_length;
    /* The arrays of rows that are still to be written. NULL for those that are not wanted. */
    double *values, *squared_norm, *centre_product;
    int32_t *features;
    fsvm_index *starts;
    double half_centre_square;
    int sums_in_order;
} preparation;

/* Row i, made dense if a centre is to be taken off it. */
static fsvm_row source_row(const preparation *job, fsvm_index i, int worker)
{
    const fsvm_matrix *matrix = job->matrix;
    double *scratch = job->scratch + worker * job->scratch_length;
    return job->centre
               ? (fsvm_row){fsvm_matrix_dense_row(matrix, i, scratch), NULL, matrix->n_columns}
               : fsvm_matrix_read(matrix, i, scratch);
}

static fsvm_index count_row(const preparation *job, fsvm_index i, int worker)
{
    const fsvm_row row = source_row(job, i, worker);
    const double *values = row.values;
    fsvm_index non_zeros = job->centre ? 0 : count_non_zeros(values, row.length);
    for (fsvm_index k = 0; job->centre && k < row.length; k++)
        non_zeros += values[k] != job->centre[k];
    return non_zeros;
}

static void count_task(void *context, fsvm_index task, int worker)
{
    const preparation *job = context;
    const fsvm_index step = rows_per_task(job->matrix->n_rows);
    for (fsvm_index i = task * step; i < fsvm_min((task + 1) * step, job->matrix->n_rows); i++)
        job->starts[i + 1] = count_row(job, i, worker);
}

/* Whether a few rows are all so dense that the others need not be counted. */
static int is_plainly_dense(const preparation *job)
{
    const fsvm_matrix *matrix = job->matrix;
    int dense = matrix->n_rows > 0;
    for (int s = 0; dense && s < DENSITY_SAMPLE; s++)
        dense = (double)count_row(job, s * matrix->n_rows / DENSITY_SAMPLE, 0) >
                PLAINLY_DENSE * (double)matrix->n_columns;
    return dense;
}

/* Chooses the layout of rows that are still borrowed. If that is a sparse copy, it fills starts. */
static fsvm_status choose_layout(preparation *job, int must_be_sparse, fsvm_team team)
{
    const fsvm_index count = job->matrix->n_rows;
    if (job->rows->layout == FSVM_INVERTED && !job->centre && job->matrix->indptr[0] == 0)
        return FSVM_OK;
    job->rows->layout = FSVM_DENSE;
    if (!must_be_sparse && is_plainly_dense(job))
        return FSVM_OK;
    FSVM_TRY(fsvm_threads_run(team, fsvm_chunks(count, rows_per_task(count)), count_task, job));
    job->starts[0] = 0;
    for (fsvm_index i = 0; i < count; i++)
        job->starts[i + 1] += job->starts[i];
    job->rows->layout =
        must_be_sparse ? FSVM_INVERTED : layout_for(job->starts[count], job->matrix);
    return FSVM_OK;
}

static void copy_dense(const preparation *job, fsvm_index i)
{
    const fsvm_index n_features = job->matrix->n_columns;
    double *out = job->values + i * n_features;
    const double *values = fsvm_matrix_dense_row(job->matrix, i, out);
    for (fsvm_index k = 0; k < n_features; k++)
        out[k] = job->centre ? values[k] - job->centre[k] : values[k];
}

static void copy_sparse(const preparation *job, fsvm_index i, int worker)
{
    const fsvm_row row = source_row(job, i, worker);
    const double *values = row.values;
    /* Every entry is written, and a zero is then overwritten, which avoids a branch. */
    for (fsvm_index e = 0, at = job->starts[i], end = job->starts[i + 1]; at < end; e++) {
        const double centre = job->centre ? job->centre[e] : 0;
        job->values[at] = values[e] - centre;
        job->features[at] = row.features ? row.features[e] : (int32_t)e;
        at += values[e] != centre;
    }
}

static double squared_norm_of(const preparation *job, fsvm_row row)
{
    return job->sums_in_order ? add_squares(0, FSVM_DOUBLE, row.values, row.length)
                              : job->sum->dot(row.values, row.values, row.length);
}

static double product_with_centre(const preparation *job, fsvm_row row)
{
    if (!job->sums_in_order)
        return fsvm_row_dot(job->sum, row, job->centre);
    double total = 0;
    for (fsvm_index e = 0; e < row.length; e++)
        total += ((const double *)row.values)[e] * job->centre[row.features ? row.features[e] : e];
    return total;
}

static void fill_task(void *context, fsvm_index task, int worker)
{
    const preparation *job = context;
    const fsvm_index step = rows_per_task(job->matrix->n_rows);
    for (fsvm_index i = task * step; i < fsvm_min((task + 1) * step, job->matrix->n_rows); i++) {
        if (job->features)
            copy_sparse(job, i, worker);
        else if (job->values)
            copy_dense(job, i);
        const fsvm_row row =
            fsvm_rows_read(job->rows, i, job->scratch + worker * job->scratch_length);
        job->squared_norm[i] = squared_norm_of(job, row);
        if (job->centre_product)
            job->centre_product[i] = product_with_centre(job, row) + job->half_centre_square;
    }
}

static int can_stay_in_place(const fsvm_matrix *matrix, fsvm_access access)
{
    if (access == FSVM_VECTOR_ACCESS)
        return matrix->floats && !matrix->by_column && matrix->n_columns > FSVM_SHORT_ROW;
    const int is_large = matrix->n_rows >= LEAST_ROWS_IN_PLACE &&
                         fsvm_matrix_stored(matrix) >= LEAST_VALUES_IN_PLACE;
    return access == FSVM_TILE_ACCESS && !matrix->indptr &&
           (is_large || fsvm_rows_are_wide(matrix->n_rows, matrix->n_columns));
}

static void choose_storage(preparation *job, fsvm_access access, fsvm_arena *arena)
{
    const fsvm_matrix *matrix = job->matrix;
    fsvm_rows *rows = job->rows;
    const int dense = rows->layout == FSVM_DENSE;
    if (!job->centre && fsvm_matrix_is_plain(matrix) && dense == !matrix->indptr &&
        (dense || matrix->indptr[0] == 0))
        return;
    rows->stored = dense ? matrix->n_rows * matrix->n_columns : job->starts[matrix->n_rows];
    rows->in_place = dense && can_stay_in_place(matrix, access);
    if (rows->in_place)
        return;
    rows->values = job->values = fsvm_arena_take(arena, rows->stored, sizeof(double));
    rows->features = job->features =
        dense ? NULL : fsvm_arena_take(arena, rows->stored, sizeof(int32_t));
    rows->starts = job->starts;
}

fsvm_status fsvm_rows_prepare(fsvm_rows *rows, const fsvm_matrix *matrix, fsvm_rows_recipe recipe,
                              const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_index count = matrix->n_rows, n_features = matrix->n_columns;
    const fsvm_index tasks = fsvm_chunks(count, rows_per_task(count));
    team = fsvm_threads_for(team, (double)fsvm_matrix_stored(matrix));
    preparation job = {.matrix = matrix,
                       .centre = recipe.centre,
                       .sum = simd->table[FSVM_DOUBLE]->sum,
                       .rows = rows,
                       .sums_in_order = recipe.sums_in_order};
    job.starts = fsvm_arena_take(arena, count + 1, sizeof *job.starts);
    job.squared_norm = fsvm_arena_take(arena, count, sizeof(double));
    job.scratch_length = recipe.centre ? n_features : fsvm_matrix_scratch_length(matrix);
    job.scratch = fsvm_arena_take(arena, team.threads * job.scratch_length, sizeof(double));
    if (recipe.centre && recipe.needs_centre_product) {
        job.centre_product = fsvm_arena_take(arena, count, sizeof(double));
        job.half_centre_square = job.sum->dot(recipe.centre, recipe.centre, n_features) / 2;
    }
    FSVM_TRY(arena->status);

    *rows = fsvm_rows_borrow(matrix);
    rows->centre = recipe.centre;
    FSVM_TRY(choose_layout(&job, recipe.must_be_sparse, team));
    choose_storage(&job, recipe.access, arena);
    FSVM_TRY(arena->status);
    FSVM_TRY(fsvm_threads_run(team, tasks, fill_task, &job));

    rows->squared_norm = job.squared_norm;
    rows->centre_product = job.centre_product;
    for (fsvm_index i = 0; i < count; i++)
        rows->largest_squared_norm = fsvm_greater(job.squared_norm[i], rows->largest_squared_norm);
    return FSVM_OK;
}

typedef struct {
    const fsvm_rows *rows;
    const fsvm_simd *simd;
    uint32_t *words;
    double *squared_norm;
    char *is_on_grid;
    fsvm_index n_off_grid;
} encoding;

static void encode_task(void *context, fsvm_index task, int worker)
{
    encoding *job = context;
    const fsvm_grid *grid = &job->rows->grid;
    const fsvm_index count = job->rows->count, step = rows_per_task(count);
    fsvm_index n_off_grid = 0;
    if (!job->is_on_grid && fsvm_atomic_load(&job->n_off_grid) > 0)
        return;
    for (fsvm_index i = task * step; i < fsvm_min((task + 1) * step, count); i++) {
        uint32_t *words = job->words + i * grid->n_words;
        const int is_on_grid = fsvm_grid_encode(grid, job->simd, &job->rows->source, i, words);
        job->squared_norm[i] = grid->levels.step * grid->levels.step * words[FSVM_SQUARES_WORD];
        n_off_grid += !is_on_grid;
        if (job->is_on_grid)
            job->is_on_grid[i] = (char)is_on_grid;
    }
    fsvm_atomic_add(&job->n_off_grid, n_off_grid);
    (void)worker;
}

fsvm_status fsvm_rows_encode(fsvm_rows *rows, const fsvm_matrix *matrix, const fsvm_grid *grid,
                             char *is_on_grid, fsvm_index *n_off_grid, const fsvm_simd *simd,
                             fsvm_team team, fsvm_arena *arena)
{
    const fsvm_index count = matrix->n_rows;
    encoding job = {.rows = rows,
                    .simd = simd,
                    .words = fsvm_arena_take(arena, count * grid->n_words, sizeof(uint32_t)),
                    .squared_norm = fsvm_arena_take(arena, count, sizeof(double)),
                    .is_on_grid = is_on_grid};
    FSVM_TRY(arena->status);
    *rows = (fsvm_rows){.layout = FSVM_INTEGER,
                        .precision = FSVM_DOUBLE,
                        .count = count,
                        .n_features = matrix->n_columns,
                        .stored = count * grid->n_words,
                        .values = job.words,
                        .squared_norm = job.squared_norm,
                        .source = *matrix,
                        .grid = *grid};
    FSVM_TRY(fsvm_threads_run(fsvm_threads_for(team, (double)fsvm_matrix_stored(matrix)),
                              fsvm_chunks(count, rows_per_task(count)), encode_task, &job));
    *n_off_grid = job.n_off_grid;
    for (fsvm_index i = 0; job.n_off_grid == 0 && i < count; i++)
        rows->largest_squared_norm = fsvm_greater(job.squared_norm[i], rows->largest_squared_norm);
    return FSVM_OK;
}

static void narrow_task(void *context, fsvm_index task, int worker)
{
    const fsvm_rows *const *pair = context, *rows = pair[0], *single = pair[1];
    const fsvm_index step = rows_per_task(rows->count);
    double scratch[FSVM_SEGMENT];
    for (fsvm_index i = task * step; i < fsvm_min((task + 1) * step, rows->count); i++) {
        const fsvm_row out = fsvm_rows_get(single, i);
        for (fsvm_index first = 0; first < out.length; first += FSVM_SEGMENT) {
            const fsvm_index count = fsvm_min(FSVM_SEGMENT, out.length - first);
            const double *doubles = fsvm_rows_segment(rows, i, first, count, scratch);
            float *floats = fsvm_real_at(FSVM_SINGLE, out.values, first);
            for (fsvm_index e = 0; e < count; e++)
                floats[e] = (float)doubles[e];
        }
    }
    (void)worker;
}

fsvm_status fsvm_rows_narrow(fsvm_rows *single, const fsvm_rows *rows, fsvm_team team,
                             fsvm_arena *arena)
{
    *single = *rows;
    single->precision = FSVM_SINGLE;
    if (rows->layout == FSVM_INTEGER)
        return FSVM_OK;
    single->in_place = 0;
    single->values = fsvm_arena_take(arena, rows->stored, sizeof(float));
    FSVM_TRY(arena->status);
    const fsvm_rows *pair[] = {rows, single};
    return fsvm_threads_run(fsvm_threads_for(team, (double)rows->stored),
                            fsvm_chunks(rows->count, rows_per_task(rows->count)), narrow_task,
                            pair);
}
