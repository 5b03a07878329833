#include "kernel/tiler.h"

#include <string.h>

#include "data/panel.h"

enum {
    TILE_BYTES = 8 << 10,  /* a quarter of an L1 cache, which it shares with the panel */
    BLOCK_BYTES = 4 << 20, /* of packed columns */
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
 * and the accumulators start from the offsets. */
static int is_folded(const fsvm_points *points)
{
    const fsvm_step *step = points->kernel->steps;
    return points->kernel->n_steps == 1 && !fsvm_measure_is_normalised(step->term->measure) &&
           argument_of(points, step).measure == FSVM_PRODUCT;
}

static fsvm_layout layout_of(const fsvm_columns *columns)
{
    return columns->points->rows[columns->table->precision].layout;
}

/* Whether tiles look their values or products up, and read no features. */
static int needs_no_rows(const fsvm_columns *columns)
{
    return fsvm_points_are_precomputed(columns->points) || columns->source->products;
}

int fsvm_columns_tile_rows(const fsvm_columns *columns)
{
    const fsvm_index row_bytes =
        columns->panel_width * (fsvm_index)fsvm_real_size(columns->table->precision);
    const fsvm_index groups = TILE_BYTES / row_bytes / FSVM_TILE_ROW_MULTIPLE;
    return (int)fsvm_min(fsvm_max(groups, 1) * FSVM_TILE_ROW_MULTIPLE, FSVM_SWEEP_ROWS / 2);
}

void fsvm_columns_init(fsvm_columns *columns, const fsvm_points *points, const fsvm_rows *source,
                       fsvm_index capacity, fsvm_arena *arena)
{
    const fsvm_table *table = points->simd->table[source->precision];
    const size_t size = fsvm_real_size(table->precision);
    *columns = (fsvm_columns){.points = points, .table = table, .source = source};
    const fsvm_layout layout = layout_of(columns);

    capacity = fsvm_round_up(fsvm_max(1, fsvm_min(capacity, FSVM_MAX_COLUMNS)), table->lanes);
    if (layout == FSVM_INVERTED) {
        columns->panel_width = columns->capacity = (int)capacity;
        fsvm_inverted_init(&columns->inverted, source, columns->capacity, points->simd, arena);
    } else {
        const int preferred =
            layout == FSVM_DENSE ? table->tile->dense_width : table->tile->sparse_width;
        const fsvm_index width = fsvm_min(preferred, capacity);
        const fsvm_index n_features = needs_no_rows(columns) ? 0 : source->n_features;
        const fsvm_index fitting = BLOCK_BYTES / fsvm_max(1, n_features * (fsvm_index)size);
        const fsvm_index most = fsvm_max(1, fsvm_min(fitting, FSVM_MAX_COLUMNS) / width) * width;
        columns->panel_width = (int)width;
        columns->capacity = (int)fsvm_min(fsvm_round_up(capacity, width), most);
        columns->panels = fsvm_arena_take(arena, columns->capacity * n_features, size);
    }
    columns->chosen = fsvm_arena_take(arena, columns->capacity, sizeof *columns->chosen);
    if (points->locality)
        columns->near = fsvm_arena_take(arena, fsvm_chunks(columns->capacity, columns->panel_width),
                                        sizeof *columns->near);
    /* One more line stays zero, for measures that several terms share. */
    columns->offsets =
        fsvm_arena_take_zeroed(arena, (points->kernel->n_steps + 1) * columns->capacity, size);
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
    const fsvm_sum_ops *sum = points->simd->table[rows->precision]->sum;
    for (int s = 0; s < points->kernel->n_steps; s++) {
        const fsvm_step *step = &points->kernel->steps[s];
        if (!step->term)
            continue;
        const argument term = argument_of(points, step);
        const fsvm_span span = fsvm_step_span(step, rows->n_features);
        const double *norms = step->span.end == 0 ? rows->squared_norm : NULL;
        for (int i = 0; i < count; i++) {
            double offset = 0;
            if (term.norm_factor != 0)
                offset =
                    term.norm_factor *
                    (norms ? norms[chosen[i]] : fsvm_rows_squared_norm(rows, sum, chosen[i], span));
            if (rows->centre_product)
                offset += term.centre_factor * rows->centre_product[chosen[i]];
            if (step->term->measure == FSVM_COSINE)
                offset = inverse_norm(rows->precision, offset);
            fsvm_real_set(rows->precision, offsets, s * stride + i,
                          (with_constant ? term.constant : 0) + offset);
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
    columns->padded_count = (int)fsvm_round_up(count, columns->table->lanes);
    list_points(columns->chosen, chosen, first, count, columns->padded_count);
    if (fsvm_points_are_precomputed(points))
        return 0;

    for (int j = 0; columns->locality && j < count; j += columns->panel_width)
        columns->near[j / columns->panel_width] =
            fsvm_locality_near(columns->locality, source->precision, columns->chosen + j,
                               (int)fsvm_min(columns->panel_width, count - j));
    fill_offsets(points, source, columns->chosen, columns->padded_count, 0, columns->offsets,
                 columns->capacity);
    columns->scale = is_folded(points) ? argument_of(points, &points->kernel->steps[0]).scale : 1;
    if (layout_of(columns) == FSVM_INVERTED) {
        fsvm_inverted_build(&columns->inverted, columns->chosen, count, columns->scale);
        return 0;
    }
    return source->products ? 0 : (int)fsvm_chunks(count, columns->panel_width);
}

void fsvm_columns_pack_panel(const fsvm_columns *columns, int panel)
{
    const fsvm_rows *source = columns->source;
    const int j = panel * columns->panel_width;
    fsvm_panel_pack(fsvm_real_at(source->precision, columns->panels, j * source->n_features),
                    (int)fsvm_min(columns->panel_width, columns->padded_count - j), source,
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
    return columns->points->direct && layout_of(columns) == FSVM_SPARSE;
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
    const fsvm_rows *rows = &columns->points->rows[columns->table->precision];
    tiler->copies = fsvm_arena_take(
        arena, needs_no_rows(columns) ? 0 : FSVM_SWEEP_ROWS * fsvm_rows_scratch_length(rows),
        sizeof(double));
    tiler->expanded = fsvm_arena_take(
        arena, needs_dense_rows(columns) ? FSVM_TILE_ROW_MULTIPLE * columns->source->n_features : 0,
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
    const fsvm_index n_features = columns->source->n_features, column = at->tile.first_column;
    const void *panel = columns->panels && !needs_no_rows(columns)
                            ? fsvm_real_at(precision, columns->panels, column * n_features)
                            : NULL;
    return (fsvm_operands){.rows = at->tiler->rows + at->tile.first_row,
                           .n_rows = at->padded_rows,
                           .panel = {panel, n_features, at->tile.width},
                           .row_offset = fsvm_real_at(precision, at->tiler->offsets,
                                                      step * FSVM_SWEEP_ROWS + at->tile.first_row),
                           .column_offset = fsvm_real_at(precision, columns->offsets,
                                                         step * columns->capacity + column)};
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
    const fsvm_rows *rows = &at->columns->points->rows[precision];
    fsvm_row dense[FSVM_TILE_ROW_MULTIPLE];
    for (int i = 0; i < in->n_rows; i += FSVM_TILE_ROW_MULTIPLE) {
        for (int r = 0; r < FSVM_TILE_ROW_MULTIPLE; r++)
            dense[r] = fsvm_panel_expand(
                rows, in->rows[i + r],
                fsvm_real_at(precision, at->tiler->expanded, r * rows->n_features));
        const fsvm_operands few = fsvm_operands_within(
            (fsvm_operands){dense, FSVM_TILE_ROW_MULTIPLE, in->panel, NULL, NULL}, precision, span,
            dense);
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

/* x.z or a distance, over the features that the step sees. */
static void compute_measure(const position *at, fsvm_measure measure, const fsvm_step *step,
                            fsvm_operands all, void *out)
{
    const fsvm_columns *columns = at->columns;
    const fsvm_tile_ops *ops = columns->table->tile;
    const fsvm_span span = fsvm_step_span(step, all.panel.n_features);
    fsvm_row rows[FSVM_SWEEP_ROWS];
    const fsvm_operands in = fsvm_operands_within(all, columns->table->precision, span, rows);
    const fsvm_layout layout = layout_of(columns);
    if (measure != FSVM_PRODUCT && layout == FSVM_INVERTED)
        fsvm_inverted_distance(&columns->inverted, measure, &in, span, out);
    else if (measure != FSVM_PRODUCT && layout == FSVM_SPARSE)
        distances_of_sparse_rows(at, measure, &in, span, out);
    else if (measure != FSVM_PRODUCT)
        ops->distance(measure, &in, out);
    else if (columns->source->products)
        look_up_products(at, &in, out);
    else if (layout == FSVM_INVERTED)
        fsvm_inverted_dot(&columns->inverted, &in, out);
    else
        (layout == FSVM_DENSE ? ops->dense_dot : ops->sparse_dot)(&in, out);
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
    void *values = scratch_tile(at, 0);
    compute_measure(at, FSVM_PRODUCT, at->columns->points->kernel->steps, operands_at(at, 0),
                    values);
    apply_map(at, &at->columns->points->kernel->steps[0], values);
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

static void load_rows(fsvm_tiler *tiler, const fsvm_columns *columns, const fsvm_index *listed,
                      int count)
{
    const fsvm_rows *rows = &columns->points->rows[columns->table->precision];
    const int padded_count = (int)fsvm_round_up(count, FSVM_TILE_ROW_MULTIPLE);
    for (int i = 0; !needs_no_rows(columns) && i < padded_count; i++)
        tiler->rows[i] = i < count
                             ? fsvm_rows_read(rows, listed[i],
                                              tiler->copies + i * fsvm_rows_scratch_length(rows))
                             : tiler->rows[count - 1];
    fill_offsets(columns->points, rows, listed, padded_count, 1, tiler->offsets, FSVM_SWEEP_ROWS);
}

void fsvm_tiler_sweep(fsvm_tiler *tiler, const fsvm_columns *columns, const fsvm_index *chosen,
                      fsvm_index first, int count, fsvm_tile_visitor visit, void *context)
{
    const fsvm_points *points = columns->points;
    const int precomputed = fsvm_points_are_precomputed(points), folded = is_folded(points);
    fsvm_index listed[FSVM_SWEEP_ROWS];
    list_points(listed, chosen, first, count, (int)fsvm_round_up(count, FSVM_TILE_ROW_MULTIPLE));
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
            at.padded_rows = (int)fsvm_round_up(at.tile.n_rows, FSVM_TILE_ROW_MULTIPLE);
            at.tile.values = precomputed ? look_up(&at)
                             : folded    ? run_folded_term(&at)
                                         : run_program(&at);
            visit(context, &at.tile);
        }
    }
}
