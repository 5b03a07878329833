#include "kernel/tiler.h"

#include <string.h>

#include "data/panel.h"

enum {
    TILE_BYTES = 12 << 10, /* about a quarter of an L1 cache, which it shares with the panel */
    BLOCK_BYTES = 4 << 20, /* of packed columns */
    TRANSPOSED_PANEL_BYTES = 32 << 10,
};

/* How tiles form a term's argument: scale * measure + constant + offset(x) + offset(z), where
 * offset = norm_factor * squared_norm + centre_factor * centre_product (see data/rows.h).
 * For a normalised measure, the offsets are what fsvm_map_ops.normalise takes. */
typedef struct {
    fsvm_measure measure; /* computed once a tile, for all the terms that use it */
    double scale, constant, norm_factor, centre_factor;
} argument;

static argument argument_of(const fsvm_points *points, const fsvm_step *step)
{
    const fsvm_measure measure = step->term->measure;
    const fsvm_argument u = step->term->argument(&step->parameters);
    if (measure == FSVM_SQUARED_DISTANCE && !points->direct)
        return (argument){FSVM_PRODUCT, -2 * u.scale, u.constant, u.scale, 0};
    if (fsvm_measure_is_normalised(measure))
        return (argument){FSVM_PRODUCT, 1, 0, 1, 0};
    return (argument){measure, u.scale, u.constant, 0, measure == FSVM_PRODUCT ? u.scale : 0};
}

/* A single term of x.z needs no separate pass for its argument: the scale is folded into the panel,
 * and the accumulators start from the offsets. An integer tile can scale any measure. */
static int is_folded(const fsvm_points *points)
{
    const fsvm_step *step = points->kernel->steps;
    return points->kernel->n_steps == 1 && !fsvm_measure_is_normalised(step->term->measure) &&
           (fsvm_points_are_integer(points) || argument_of(points, step).measure == FSVM_PRODUCT);
}

/* Returns the scale that is folded into one side of a product of reals. */
static double folded_scale(const fsvm_points *points)
{
    return is_folded(points) && !fsvm_points_are_integer(points)
               ? argument_of(points, points->kernel->steps).scale
               : 1;
}

static const fsvm_rows *swept_rows(const fsvm_columns *columns)
{
    return &columns->points->rows[columns->table->precision];
}

static int row_multiple(const fsvm_columns *columns)
{
    return columns->is_transposed ? 1 : FSVM_TILE_ROW_MULTIPLE;
}

/* Whether tiles look their values or products up, and read no features. */
static int needs_no_rows(const fsvm_columns *columns)
{
    return fsvm_points_are_precomputed(columns->points) || columns->source->products;
}

int fsvm_columns_tile_rows(const fsvm_columns *columns)
{
    if (columns->is_transposed)
        return 1;
    const fsvm_index row_bytes =
        columns->panel_width * (fsvm_index)fsvm_real_size(columns->table->precision);
    const fsvm_index groups = TILE_BYTES / row_bytes / FSVM_TILE_ROW_MULTIPLE;
    return (int)fsvm_min(fsvm_max(groups, 1) * FSVM_TILE_ROW_MULTIPLE, FSVM_SWEEP_ROWS / 2);
}

/* Returns the bytes that one column takes in a panel. */
static fsvm_index column_bytes(const fsvm_columns *columns)
{
    return needs_no_rows(columns) ? 0 : fsvm_panel_point_bytes(columns->source);
}

/* Returns how many columns fit in these bytes: a multiple of width, and at least width. */
static fsvm_index columns_within(const fsvm_columns *columns, fsvm_index bytes, fsvm_index width)
{
    const fsvm_index fitting = bytes / fsvm_max(1, column_bytes(columns));
    return fsvm_max(1, fsvm_min(fitting, FSVM_MAX_COLUMNS) / width) * width;
}

static fsvm_index preferred_width(const fsvm_columns *columns)
{
    const fsvm_tile_ops *ops = columns->table->tile;
    int width = columns->layout == FSVM_DENSE ? ops->dense_width : ops->sparse_width;
    if (columns->layout == FSVM_INTEGER)
        width = columns->points->simd->integer->width;
    /* A tile of one row must be wide to repay its calls. */
    return columns->is_transposed ? columns_within(columns, TRANSPOSED_PANEL_BYTES, width) : width;
}

static void init_columns(fsvm_columns *columns, const fsvm_points *points, const fsvm_rows *source,
                         int is_transposed, fsvm_span among, fsvm_index capacity, fsvm_arena *arena)
{
    const fsvm_table *table = points->simd->table[source->precision];
    *columns = (fsvm_columns){.points = points,
                              .table = table,
                              .source = source,
                              .layout = points->rows[source->precision].layout,
                              .is_transposed = is_transposed,
                              .lanes = table->lanes};
    if (columns->layout == FSVM_INTEGER)
        columns->lanes = (int)fsvm_max(table->lanes, points->simd->integer->lanes);

    capacity = fsvm_round_up(fsvm_max(1, fsvm_min(capacity, FSVM_MAX_COLUMNS)), columns->lanes);
    if (columns->layout == FSVM_INVERTED) {
        columns->panel_width = columns->capacity = (int)capacity;
        fsvm_inverted_init(&columns->inverted, source, among, columns->capacity, points->direct,
                           points->simd, arena);
    } else {
        const fsvm_index width =
            fsvm_min(fsvm_round_up(preferred_width(columns), columns->lanes), capacity);
        columns->panel_width = (int)width;
        columns->capacity = (int)fsvm_min(fsvm_round_up(capacity, width),
                                          columns_within(columns, BLOCK_BYTES, width));
        columns->panels = fsvm_arena_take(arena, columns->capacity * column_bytes(columns), 1);
    }
    columns->chosen = fsvm_arena_take(arena, columns->capacity, sizeof *columns->chosen);
    if (points->locality)
        columns->near = fsvm_arena_take(arena, fsvm_chunks(columns->capacity, columns->panel_width),
                                        sizeof *columns->near);
    /* One more line stays zero, for measures that several terms share. */
    columns->offsets = fsvm_arena_take_zeroed(
        arena, (points->kernel->n_steps + 1) * columns->capacity, fsvm_real_size(table->precision));
}

void fsvm_columns_init(fsvm_columns *columns, const fsvm_points *points, const fsvm_rows *source,
                       fsvm_index capacity, fsvm_arena *arena)
{
    init_columns(columns, points, source, 0, (fsvm_span){0, source->count}, capacity, arena);
}

void fsvm_columns_pack_transposed(fsvm_columns *columns, const fsvm_points *points,
                                  fsvm_index first, fsvm_arena *arena)
{
    const fsvm_rows *source = &points->rows[FSVM_DOUBLE];
    const fsvm_index most = fsvm_min(FSVM_MAX_COLUMNS, source->count - first);
    init_columns(columns, points, source, 1, (fsvm_span){first, first + most}, most, arena);
    if (arena->status == FSVM_OK)
        fsvm_columns_pack(columns, NULL, first, (int)fsvm_min(columns->capacity, most));
}

static void *panel_at(const fsvm_columns *columns, fsvm_index column)
{
    return columns->panels ? (char *)columns->panels + column * column_bytes(columns) : NULL;
}

/* 1 / |x|, which a tiny row must not take out of the range of single precision. */
static double inverse_norm(fsvm_precision precision, double squared_norm)
{
    const double least = precision == FSVM_DOUBLE ? DBL_MIN : FLT_MIN;
    return squared_norm >= least ? 1 / sqrt(squared_norm) : 0;
}

/* Fills one line of `stride` values for each term. */
static void fill_offsets(const fsvm_points *points, const fsvm_rows *rows, const fsvm_index *chosen,
                         int count, int with_constant, void *offsets, fsvm_index stride)
{
    if (fsvm_points_are_integer(points) && is_folded(points))
        return;
    for (int s = 0; s < points->kernel->n_steps; s++) {
        const fsvm_step *step = &points->kernel->steps[s];
        if (!step->term)
            continue;
        const argument term = argument_of(points, step);
        const fsvm_span span = fsvm_step_span(step, rows->n_features);
        const double *norms = step->span.end == 0 ? rows->squared_norm : NULL;
        void *line = fsvm_real_at(rows->precision, offsets, s * stride);
        const double constant = with_constant ? term.constant : 0;
        /* The usual case has a loop of its own, as sweeps of few columns spend much time here. */
        if (norms && term.norm_factor != 0 && !rows->centre_product &&
            step->term->measure != FSVM_COSINE) {
            for (int i = 0; i < count; i++)
                fsvm_real_set(rows->precision, line, i,
                              constant + term.norm_factor * norms[chosen[i]]);
            continue;
        }
        for (int i = 0; i < count; i++) {
            double offset = 0;
            if (term.norm_factor != 0)
                offset = term.norm_factor *
                         (norms ? norms[chosen[i]] : fsvm_rows_squared_norm(rows, chosen[i], span));
            if (rows->centre_product)
                offset += term.centre_factor * rows->centre_product[chosen[i]];
            if (step->term->measure == FSVM_COSINE)
                offset = inverse_norm(rows->precision, offset);
            fsvm_real_set(rows->precision, line, i, constant + offset);
        }
    }
}

/* Lists the points, and repeats the last up to padded_count. Padding is then a real point, whose
 * values are finite whenever the others are. */
static void list_points(fsvm_index *list, const fsvm_index *chosen, fsvm_index first, int count,
                        int padded_count)
{
    for (int i = 0; i < padded_count; i++) {
        const fsvm_index at = first + fsvm_min(i, count - 1);
        list[i] = chosen ? chosen[at] : at;
    }
}

int fsvm_columns_choose(fsvm_columns *columns, const fsvm_index *chosen, fsvm_index first,
                        int count)
{
    const fsvm_points *points = columns->points;
    const fsvm_rows *source = columns->source;
    columns->count = count;
    columns->padded_count = (int)fsvm_round_up(count, columns->lanes);
    list_points(columns->chosen, chosen, first, count, columns->padded_count);
    if (fsvm_points_are_precomputed(points))
        return 0;

    for (int j = 0; columns->locality && j < count; j += columns->panel_width)
        columns->near[j / columns->panel_width] =
            fsvm_locality_near(columns->locality, source->precision, columns->chosen + j,
                               (int)fsvm_min(columns->panel_width, count - j));
    fill_offsets(points, source, columns->chosen, columns->padded_count, columns->is_transposed,
                 columns->offsets, columns->capacity);
    columns->scale = columns->is_transposed ? 1 : folded_scale(points);
    if (columns->layout == FSVM_INVERTED) {
        fsvm_inverted_build(&columns->inverted, columns->chosen, count, columns->scale);
        return 0;
    }
    return source->products ? 0 : (int)fsvm_chunks(count, columns->panel_width);
}

void fsvm_columns_pack_panel(const fsvm_columns *columns, int panel)
{
    const int j = panel * columns->panel_width;
    fsvm_panel_pack(panel_at(columns, j),
                    (int)fsvm_min(columns->panel_width, columns->padded_count - j), columns->source,
                    columns->chosen + j, columns->scale);
}

void fsvm_columns_pack(fsvm_columns *columns, const fsvm_index *chosen, fsvm_index first, int count)
{
    for (int panel = 0, panels = fsvm_columns_choose(columns, chosen, first, count); panel < panels;
         panel++)
        fsvm_columns_pack_panel(columns, panel);
}

static int needs_dense_rows(const fsvm_columns *columns)
{
    const int has_panels = columns->layout == FSVM_DENSE || columns->layout == FSVM_SPARSE;
    return columns->points->direct && has_panels && swept_rows(columns)->layout != FSVM_DENSE;
}

/* Returns the values that a sweep may have to copy. */
static fsvm_index copies_length(const fsvm_columns *columns)
{
    const fsvm_rows *rows = swept_rows(columns);
    if (needs_no_rows(columns) || columns->layout == FSVM_INTEGER)
        return 0;
    return columns->is_transposed ? fsvm_min(rows->stored, rows->n_features)
                                  : FSVM_SWEEP_ROWS * fsvm_rows_scratch_length(rows);
}

void fsvm_tiler_init(fsvm_tiler *tiler, const fsvm_columns *columns, fsvm_arena *arena)
{
    const fsvm_kernel *kernel = columns->points->kernel;
    const size_t size = fsvm_real_size(columns->table->precision);
    const int stack = columns->points->skips_map ? kernel->n_steps : fsvm_expression_stack(kernel);
    const fsvm_index tiles = 1 + FSVM_N_MEASURES + stack;
    tiler->skipped = 0;
    tiler->offsets = fsvm_arena_take_zeroed(arena, (kernel->n_steps + 1) * FSVM_SWEEP_ROWS, size);
    tiler->tiles = fsvm_arena_take(
        arena, tiles * fsvm_columns_tile_rows(columns) * columns->panel_width, size);
    tiler->copies = fsvm_arena_take(arena, copies_length(columns), sizeof(double));
    tiler->expanded = fsvm_arena_take(
        arena, needs_dense_rows(columns) ? row_multiple(columns) * columns->source->n_features : 0,
        size);
}

/* The current tile of a sweep. */
typedef struct {
    const fsvm_tiler *tiler;
    const fsvm_columns *columns;
    const fsvm_index *listed; /* the rows of the sweep */
    fsvm_tile tile;
    int padded_rows;
} position;

static void *scratch_tile(const position *at, int index)
{
    return fsvm_real_at(at->columns->table->precision, at->tiler->tiles,
                        (fsvm_index)index * at->padded_rows * at->tile.width);
}

static fsvm_operands operands_at(const position *at, int step)
{
    const fsvm_columns *columns = at->columns;
    const fsvm_precision precision = columns->table->precision;
    const fsvm_index column = at->tile.first_column;
    return (fsvm_operands){
        .rows = at->tiler->rows + at->tile.first_row,
        .n_rows = at->padded_rows,
        .panel = {panel_at(columns, column), fsvm_panel_lines(columns->source), at->tile.width},
        .row_offset = fsvm_real_at(precision, at->tiler->offsets,
                                   step * FSVM_SWEEP_ROWS + at->tile.first_row),
        .column_offset =
            fsvm_real_at(precision, columns->offsets, step * columns->capacity + column)};
}

fsvm_operands fsvm_operands_within(fsvm_operands in, fsvm_precision precision, fsvm_span span,
                                   fsvm_row *rows)
{
    if (span.end - span.first == in.panel.n_features)
        return in;
    for (int i = 0; i < in.n_rows; i++)
        rows[i] = fsvm_row_within(precision, in.rows[i], span);
    if (!in.rows[0].features) {
        in.panel.values = fsvm_real_at(precision, in.panel.values, span.first * in.panel.width);
        in.panel.n_features = span.end - span.first;
    }
    in.rows = rows;
    return in;
}

/* A zero of a sparse row still adds to a distance, so rows are made dense, a few at a time. */
static void distances_of_sparse_rows(const position *at, fsvm_measure measure,
                                     const fsvm_operands *in, fsvm_span span, void *out)
{
    const fsvm_precision precision = at->columns->table->precision;
    const fsvm_rows *rows = swept_rows(at->columns);
    const int height = row_multiple(at->columns);
    fsvm_row dense[FSVM_TILE_ROW_MULTIPLE];
    for (int i = 0; i < in->n_rows; i += height) {
        for (int r = 0; r < height; r++)
            dense[r] = fsvm_panel_expand(
                rows, in->rows[i + r],
                fsvm_real_at(precision, at->tiler->expanded, r * rows->n_features));
        const fsvm_operands few = fsvm_operands_within(
            (fsvm_operands){dense, height, in->panel, NULL, NULL}, precision, span, dense);
        at->columns->table->tile->distance(measure, &few,
                                           fsvm_real_at(precision, out, i * in->panel.width));
    }
}

static void look_up_products(const position *at, const fsvm_operands *in, double *out)
{
    const fsvm_columns *columns = at->columns;
    const fsvm_index *chosen = columns->chosen + at->tile.first_column;
    const double *row_offset = in->row_offset, *column_offset = in->column_offset;
    for (int i = 0; i < in->n_rows; i++) {
        const double *products =
            columns->source->products + at->listed[at->tile.first_row + i] * columns->source->count;
        for (int j = 0; j < at->tile.width; j++)
            *out++ = row_offset[i] + column_offset[j] + columns->scale * products[chosen[j]];
    }
}

static void compute_integer_tile(const position *at, argument term, const fsvm_operands *in,
                                 void *out)
{
    const fsvm_columns *columns = at->columns;
    const fsvm_integer_formula formula = fsvm_grid_formula(
        &columns->source->grid, term.measure, term.scale, term.constant, columns->table->precision);
    columns->points->simd->integer->tile(&formula, in, out);
}

/* x.z or a distance, over the features that the step sees. */
static void compute_measure(const position *at, fsvm_measure measure, const fsvm_step *step,
                            fsvm_operands all, void *out)
{
    const fsvm_columns *columns = at->columns;
    const fsvm_tile_ops *ops = columns->table->tile;
    const fsvm_span span = fsvm_step_span(step, all.panel.n_features);
    fsvm_row rows[FSVM_SWEEP_ROWS];
    const fsvm_operands in = fsvm_operands_within(all, columns->table->precision, span, rows);
    const fsvm_layout layout = columns->layout;
    const int are_dense = swept_rows(columns)->layout == FSVM_DENSE;
    if (layout == FSVM_INTEGER)
        compute_integer_tile(at, (argument){.measure = measure, .scale = 1}, &in, out);
    else if (measure != FSVM_PRODUCT && layout == FSVM_INVERTED)
        fsvm_inverted_distance(&columns->inverted, measure, &in, span, out);
    else if (measure != FSVM_PRODUCT && !are_dense)
        distances_of_sparse_rows(at, measure, &in, span, out);
    else if (measure != FSVM_PRODUCT)
        ops->distance(measure, &in, out);
    else if (columns->source->products)
        look_up_products(at, &in, out);
    else if (layout == FSVM_INVERTED)
        fsvm_inverted_dot(&columns->inverted, &in, out);
    else
        (are_dense ? ops->dense_dot : ops->sparse_dot)(&in, out);
}

static void apply_map(const position *at, const fsvm_step *step, void *values)
{
    if (!at->columns->points->skips_map)
        step->term->map(&step->parameters, at->columns->table, values,
                        at->tile.n_rows * at->tile.width);
}

/* An entry of the evaluation stack: factor times a tile. Scaling and the linear kernel are
 * evaluated lazily, so that K + c * linear takes one pass over the dot products. */
typedef struct {
    void *values;
    int unwritten_step; /* or -1 */
    double factor;
} operand;

static void write_term(const position *at, int s, void *values)
{
    const fsvm_points *points = at->columns->points;
    const argument term = argument_of(points, &points->kernel->steps[s]);
    const fsvm_operands own = operands_at(at, s);
    const fsvm_map_ops *map = at->columns->table->map;
    const fsvm_measure measure = points->kernel->steps[s].term->measure;
    const void *tile = scratch_tile(at, (int)term.measure);
    if (fsvm_measure_is_normalised(measure))
        map->normalise(measure, values, tile, at->tile.n_rows, at->tile.width, own.row_offset,
                       own.column_offset);
    else
        map->affine(values, tile, at->tile.n_rows, at->tile.width, term.scale, own.row_offset,
                    own.column_offset);
    apply_map(at, &points->kernel->steps[s], values);
}

static void *written(const position *at, operand *entry)
{
    if (entry->unwritten_step >= 0)
        write_term(at, entry->unwritten_step, entry->values);
    if (entry->factor != 1)
        at->columns->table->map->scale(entry->values, entry->factor,
                                       at->tile.n_rows * at->tile.width);
    *entry = (operand){entry->values, -1, 1};
    return entry->values;
}

static void add_operands(const position *at, operand *left, operand *right)
{
    const fsvm_table *table = at->columns->table;
    const operand *linear = right->unwritten_step >= 0 ? right : left;
    if (linear->unwritten_step < 0) {
        table->sum->axpy(written(at, left), right->factor, right->values,
                         at->tile.n_rows * at->tile.width);
        return;
    }
    const fsvm_operands own = operands_at(at, linear->unwritten_step);
    table->map->add_linear(left->values, written(at, linear == right ? left : right),
                           scratch_tile(at, FSVM_PRODUCT), at->tile.n_rows, at->tile.width,
                           linear->factor, own.row_offset, own.column_offset);
    *left = (operand){left->values, -1, 1};
}

static const void *run_program(const position *at)
{
    const fsvm_points *points = at->columns->points;
    const fsvm_operands bare = operands_at(at, points->kernel->n_steps);
    operand stack[FSVM_MAX_STACK];
    const fsvm_step *computed_for[FSVM_N_MEASURES] = {NULL};
    /* A term with another span would overwrite the products that a lazy one is waiting to use. */
    const int may_wait = !points->skips_map && !fsvm_expression_has_spans(points->kernel);
    int top = -1;

    for (int s = 0; s < points->kernel->n_steps; s++) {
        const fsvm_step *step = &points->kernel->steps[s];
        if (step->term) {
            const fsvm_measure measure = argument_of(points, step).measure;
            if (!computed_for[measure] || !fsvm_steps_see_the_same(computed_for[measure], step))
                compute_measure(at, measure, step, bare, scratch_tile(at, (int)measure));
            computed_for[measure] = step;
            top++;
            operand entry = {scratch_tile(at, FSVM_N_MEASURES + top), s, 1};
            if (!may_wait || !fsvm_step_is(step, FSVM_LINEAR))
                written(at, &entry);
            if (!points->skips_map)
                stack[top] = entry;
        } else if (points->skips_map) {
            continue;
        } else if (step->operation == FSVM_SCALE) {
            stack[top].factor *= step->parameters.gamma;
        } else if (step->operation == FSVM_ADD) {
            top--;
            add_operands(at, &stack[top], &stack[top + 1]);
        } else {
            top--;
            at->columns->table->map->multiply(written(at, &stack[top]),
                                              written(at, &stack[top + 1]),
                                              at->tile.n_rows * at->tile.width);
        }
    }
    return points->skips_map ? scratch_tile(at, FSVM_N_MEASURES) : written(at, &stack[0]);
}

static const void *run_folded_term(const position *at)
{
    const fsvm_points *points = at->columns->points;
    const fsvm_step *step = points->kernel->steps;
    const fsvm_operands in = operands_at(at, 0);
    void *values = scratch_tile(at, 0);
    if (at->columns->layout == FSVM_INTEGER)
        compute_integer_tile(at, argument_of(points, step), &in, values);
    else
        compute_measure(at, FSVM_PRODUCT, step, in, values);
    apply_map(at, step, values);
    return values;
}

/* For a precomputed kernel: row j of the source holds K(point, column j) for all the points. */
static const void *look_up(const position *at)
{
    const fsvm_tile *tile = &at->tile;
    double *out = scratch_tile(at, 0);
    for (int j = 0; j < tile->width; j++) {
        const fsvm_index column = at->columns->chosen[tile->first_column + j];
        const double *values = fsvm_rows_get(at->columns->source, column).values;
        for (int i = 0; i < tile->n_rows; i++)
            out[i * tile->width + j] = values[at->listed[tile->first_row + i]];
    }
    return out;
}

static fsvm_row scaled_copy(fsvm_row row, double scale, double *copy)
{
    for (fsvm_index e = 0; e < row.length; e++)
        copy[e] = scale * ((const double *)row.values)[e];
    return (fsvm_row){copy, row.features, row.length};
}

static fsvm_row load_row(const fsvm_tiler *tiler, const fsvm_rows *rows, fsvm_index row, int slot)
{
    if (rows->layout == FSVM_INTEGER)
        return (fsvm_row){fsvm_rows_words(rows, row), NULL, rows->grid.n_words};
    return fsvm_rows_read(rows, row, tiler->copies + slot * fsvm_rows_scratch_length(rows));
}

static void load_rows(fsvm_tiler *tiler, const fsvm_columns *columns, const fsvm_index *listed,
                      int count)
{
    const fsvm_rows *rows = swept_rows(columns);
    const int padded_count = (int)fsvm_round_up(count, row_multiple(columns));
    for (int i = 0; !needs_no_rows(columns) && i < padded_count; i++)
        tiler->rows[i] = i < count ? load_row(tiler, rows, listed[i], i) : tiler->rows[count - 1];
    if (columns->is_transposed && folded_scale(columns->points) != 1)
        tiler->rows[0] = scaled_copy(tiler->rows[0], folded_scale(columns->points), tiler->copies);
    fill_offsets(columns->points, rows, listed, padded_count, !columns->is_transposed,
                 tiler->offsets, FSVM_SWEEP_ROWS);
}

void fsvm_tiler_sweep(fsvm_tiler *tiler, const fsvm_columns *columns, const fsvm_index *chosen,
                      fsvm_index first, int count, fsvm_tile_visitor visit, void *context)
{
    const fsvm_points *points = columns->points;
    const int precomputed = fsvm_points_are_precomputed(points), folded = is_folded(points);
    fsvm_index listed[FSVM_SWEEP_ROWS];
    list_points(listed, chosen, first, count, (int)fsvm_round_up(count, row_multiple(columns)));
    fsvm_leaf_set occupied;
    if (columns->locality)
        occupied = fsvm_locality_occupied(points->locality, listed, count);

    const int height = fsvm_columns_tile_rows(columns);
    position at = {.tiler = tiler, .columns = columns, .listed = listed};
    for (int j = 0, panel = 0, is_loaded = 0; j < columns->count; j += columns->panel_width) {
        if (columns->locality && !fsvm_leaf_sets_meet(&occupied, &columns->near[panel++])) {
            tiler->skipped += count * fsvm_min(columns->panel_width, columns->count - j);
            continue;
        }
        if (!is_loaded++)
            load_rows(tiler, columns, listed, count);
        for (int i = 0; i < count; i += height) {
            at.tile = (fsvm_tile){NULL, i, (int)fsvm_min(height, count - i), j,
                                  (int)fsvm_min(columns->panel_width, columns->padded_count - j)};
            at.padded_rows = (int)fsvm_round_up(at.tile.n_rows, row_multiple(columns));
            at.tile.values = precomputed ? look_up(&at)
                             : folded    ? run_folded_term(&at)
                                         : run_program(&at);
            visit(context, &at.tile);
        }
    }
}
