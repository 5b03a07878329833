#include "kernel/tiler.h"

#include <string.h>

#include "data/panel.h"

enum {
    TILE_BYTES = 8 << 10,  /* a quarter of a first-level cache, which it shares with the panel */
    BLOCK_BYTES = 4 << 20, /* of packed columns */
};

static const double LOG2_E = 1.4426950408889634;

/* A term is a function of scale * base + constant + share(x) + share(z), where
 * share = norm_factor * squared_norm + centre_factor * centre_share. */
typedef struct {
    fsvm_measure base; /* computed once a tile, for all the terms that use it */
    double scale, constant, norm_factor, centre_factor;
} argument;

static argument argument_of(const fsvm_points *points, fsvm_step step)
{
    const double rate = step.gamma * LOG2_E;
    switch (step.operation) {
    case FSVM_LINEAR:
        return (argument){FSVM_PRODUCT, 1, 0, 0, 1};
    case FSVM_LAPLACIAN:
        return (argument){FSVM_MANHATTAN_DISTANCE, -rate, 0, 0, 0};
    case FSVM_RBF:
        return points->direct ? (argument){FSVM_SQUARED_DISTANCE, -rate, 0, 0, 0}
                              : (argument){FSVM_PRODUCT, 2 * rate, 0, -rate, 0};
    default:
        return (argument){FSVM_PRODUCT, step.gamma, step.coef0, 0, step.gamma};
    }
}

static double share_of(const argument *term, const fsvm_rows *rows, fsvm_index i)
{
    const double norm = term->norm_factor != 0 ? term->norm_factor * rows->squared_norm[i] : 0;
    return rows->centre_share ? norm + term->centre_factor * rows->centre_share[i] : norm;
}

/* A lone term of products needs no pass of its own for the argument: its scale goes into the panel,
 * and the accumulators start from the rest. */
static int is_folded(const fsvm_points *points)
{
    return points->kernel->n_steps == 1 &&
           argument_of(points, points->kernel->steps[0]).base == FSVM_PRODUCT;
}

static fsvm_layout layout_of(const fsvm_columns *columns)
{
    return columns->points->rows[columns->table->precision].layout;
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
    const int precomputed = fsvm_points_are_precomputed(points);

    capacity = fsvm_round_up(fsvm_max(1, fsvm_min(capacity, FSVM_MAX_COLUMNS)), table->lanes);
    if (layout == FSVM_WIDE) {
        columns->panel_width = columns->capacity = (int)capacity;
        fsvm_inverted_init(&columns->inverted, source, columns->capacity, points->simd, arena);
    } else {
        const int preferred =
            layout == FSVM_DENSE ? table->tile->dense_width : table->tile->sparse_width;
        const fsvm_index width = fsvm_min(preferred, capacity);
        const fsvm_index depth = precomputed ? 0 : source->depth;
        const fsvm_index fitting = BLOCK_BYTES / fsvm_max(1, depth * (fsvm_index)size);
        const fsvm_index most = fsvm_max(1, fsvm_min(fitting, FSVM_MAX_COLUMNS) / width) * width;
        columns->panel_width = (int)width;
        columns->capacity = (int)fsvm_min(fsvm_round_up(capacity, width), most);
        columns->panels = fsvm_arena_take(arena, columns->capacity * depth, size);
    }
    columns->chosen = fsvm_arena_take(arena, columns->capacity, sizeof *columns->chosen);
    /* The line after the last step's stays zero. */
    columns->terms =
        fsvm_arena_take_zeroed(arena, (points->kernel->n_steps + 1) * columns->capacity, size);
}

/* Fills one line of `stride` values for each term. */
static void fill_terms(const fsvm_points *points, const fsvm_rows *rows, const fsvm_index *chosen,
                       int count, int with_constant, void *terms, fsvm_index stride)
{
    for (int s = 0; s < points->kernel->n_steps; s++) {
        if (!fsvm_expression_is_term(points->kernel->steps[s]))
            continue;
        const argument term = argument_of(points, points->kernel->steps[s]);
        const double constant = with_constant ? term.constant : 0;
        for (int i = 0; i < count; i++)
            fsvm_real_set(rows->precision, terms, s * stride + i,
                          constant + share_of(&term, rows, chosen[i]));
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

void fsvm_columns_pack(fsvm_columns *columns, const fsvm_index *chosen, fsvm_index first, int count)
{
    const fsvm_points *points = columns->points;
    const fsvm_rows *source = columns->source;
    columns->count = count;
    columns->padded_count = (int)fsvm_round_up(count, columns->table->lanes);
    list_points(columns->chosen, chosen, first, count, columns->padded_count);
    if (fsvm_points_are_precomputed(points))
        return;

    fill_terms(points, source, columns->chosen, columns->padded_count, 0, columns->terms,
               columns->capacity);
    const double scale =
        is_folded(points) ? argument_of(points, points->kernel->steps[0]).scale : 1;
    if (layout_of(columns) == FSVM_WIDE) {
        fsvm_inverted_build(&columns->inverted, columns->chosen, count, scale);
        return;
    }
    for (int j = 0; j < count; j += columns->panel_width)
        fsvm_panel_pack(fsvm_real_at(source->precision, columns->panels, j * source->depth),
                        (int)fsvm_min(columns->panel_width, columns->padded_count - j), source,
                        columns->chosen + j, scale);
}

static int needs_dense_rows(const fsvm_columns *columns)
{
    return columns->points->direct && layout_of(columns) == FSVM_SPARSE;
}

void fsvm_tiler_init(fsvm_tiler *tiler, const fsvm_columns *columns, fsvm_arena *arena)
{
    const fsvm_kernel *kernel = columns->points->kernel;
    const size_t size = fsvm_real_size(columns->table->precision);
    const int stack = columns->points->unmapped ? kernel->n_steps : fsvm_expression_stack(kernel);
    const fsvm_index tiles = 1 + FSVM_N_MEASURES + stack;
    tiler->terms = fsvm_arena_take_zeroed(arena, (kernel->n_steps + 1) * FSVM_SWEEP_ROWS, size);
    tiler->tiles = fsvm_arena_take(
        arena, tiles * fsvm_columns_tile_rows(columns) * columns->panel_width, size);
    tiler->expanded = fsvm_arena_take(
        arena, needs_dense_rows(columns) ? FSVM_TILE_ROW_MULTIPLE * columns->source->depth : 0,
        size);
}

/* The tile in hand. */
typedef struct {
    const fsvm_tiler *tiler;
    const fsvm_columns *columns;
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
    const fsvm_index depth = columns->source->depth, column = at->tile.first_column;
    const void *panel =
        columns->panels ? fsvm_real_at(precision, columns->panels, column * depth) : NULL;
    return (fsvm_operands){
        .rows = at->tiler->rows + at->tile.first_row,
        .n_rows = at->padded_rows,
        .panel = {panel, depth, at->tile.width},
        .row_term =
            fsvm_real_at(precision, at->tiler->terms, step * FSVM_SWEEP_ROWS + at->tile.first_row),
        .column_term = fsvm_real_at(precision, columns->terms, step * columns->capacity + column)};
}

/* A difference is not zero where a row is, so sparse rows are written out, a few at a time. */
static void distances_of_sparse_rows(const position *at, const fsvm_operands *in,
                                     void (*distance)(const fsvm_operands *, void *), void *out)
{
    const fsvm_precision precision = at->columns->table->precision;
    const fsvm_rows *rows = &at->columns->points->rows[precision];
    fsvm_row dense[FSVM_TILE_ROW_MULTIPLE];
    const fsvm_operands few = {dense, FSVM_TILE_ROW_MULTIPLE, in->panel, NULL, NULL};
    for (int i = 0; i < in->n_rows; i += FSVM_TILE_ROW_MULTIPLE) {
        for (int r = 0; r < FSVM_TILE_ROW_MULTIPLE; r++)
            dense[r] =
                fsvm_panel_expand(rows, in->rows[i + r],
                                  fsvm_real_at(precision, at->tiler->expanded, r * rows->depth));
        distance(&few, fsvm_real_at(precision, out, i * in->panel.width));
    }
}

static void compute_base(const position *at, fsvm_measure kind, const fsvm_operands *in, void *out)
{
    const fsvm_tile_ops *ops = at->columns->table->tile;
    const fsvm_layout layout = layout_of(at->columns);
    void (*distance)(const fsvm_operands *, void *) =
        kind == FSVM_SQUARED_DISTANCE ? ops->squared_distance : ops->manhattan_distance;
    if (layout == FSVM_WIDE && kind == FSVM_PRODUCT)
        fsvm_inverted_dot(&at->columns->inverted, in, out);
    else if (layout == FSVM_WIDE)
        fsvm_inverted_distance(&at->columns->inverted, in, kind == FSVM_SQUARED_DISTANCE, out);
    else if (kind == FSVM_PRODUCT)
        (layout == FSVM_DENSE ? ops->dense_dot : ops->sparse_dot)(in, out);
    else if (layout == FSVM_DENSE)
        distance(in, out);
    else
        distances_of_sparse_rows(at, in, distance, out);
}

static void map_term(const fsvm_map_ops *map, fsvm_step step, void *values, fsvm_index count)
{
    if (step.operation == FSVM_RBF || step.operation == FSVM_LAPLACIAN)
        map->exp2(values, count);
    else if (step.operation == FSVM_SIGMOID)
        map->tanh(values, count);
    else if (step.operation == FSVM_POLY)
        map->power(values, count, step.degree);
}

static void apply_map(const position *at, fsvm_step step, void *values)
{
    if (!at->columns->points->unmapped)
        map_term(at->columns->table->map, step, values, at->tile.n_rows * at->tile.width);
}

/* A place on the program's stack. A multiple of the linear kernel is not written to its tile until
 * that is needed, because one pass can add it to another term straight from the products. */
typedef struct {
    void *values;
    int unwritten_step; /* or -1 */
    double factor;
} operand;

static void write_term(const position *at, int s, void *values)
{
    const fsvm_points *points = at->columns->points;
    const argument term = argument_of(points, points->kernel->steps[s]);
    const fsvm_operands own = operands_at(at, s);
    at->columns->table->map->affine(values, scratch_tile(at, (int)term.base), at->tile.n_rows,
                                    at->tile.width, term.scale, own.row_term, own.column_term);
    apply_map(at, points->kernel->steps[s], values);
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
                           linear->factor, own.row_term, own.column_term);
    *left = (operand){left->values, -1, 1};
}

static const void *run_program(const position *at)
{
    const fsvm_points *points = at->columns->points;
    const fsvm_operands bare = operands_at(at, points->kernel->n_steps);
    operand stack[FSVM_MAX_STACK];
    int have_base[FSVM_N_MEASURES] = {0}, top = -1;

    for (int s = 0; s < points->kernel->n_steps; s++) {
        const fsvm_step step = points->kernel->steps[s];
        if (fsvm_expression_is_term(step)) {
            const fsvm_measure kind = argument_of(points, step).base;
            if (!have_base[kind]++)
                compute_base(at, kind, &bare, scratch_tile(at, (int)kind));
            top++;
            operand entry = {scratch_tile(at, FSVM_N_MEASURES + top), s, 1};
            if (step.operation != FSVM_LINEAR || points->unmapped)
                written(at, &entry);
            if (!points->unmapped)
                stack[top] = entry;
        } else if (points->unmapped) {
            continue;
        } else if (step.operation == FSVM_SCALE) {
            stack[top].factor *= step.gamma;
        } else if (step.operation == FSVM_ADD) {
            top--;
            add_operands(at, &stack[top], &stack[top + 1]);
        } else {
            top--;
            at->columns->table->map->multiply(written(at, &stack[top]),
                                              written(at, &stack[top + 1]),
                                              at->tile.n_rows * at->tile.width);
        }
    }
    return points->unmapped ? scratch_tile(at, FSVM_N_MEASURES) : written(at, &stack[0]);
}

static const void *run_folded_term(const position *at)
{
    const fsvm_operands in = operands_at(at, 0);
    void *values = scratch_tile(at, 0);
    compute_base(at, FSVM_PRODUCT, &in, values);
    apply_map(at, at->columns->points->kernel->steps[0], values);
    return values;
}

/* A column's row of the source holds its values against all the points. */
static const void *look_up(const position *at, const fsvm_index *listed)
{
    const fsvm_tile *tile = &at->tile;
    double *out = scratch_tile(at, 0);
    for (int j = 0; j < tile->width; j++) {
        const fsvm_index column = at->columns->chosen[tile->first_column + j];
        const double *values = fsvm_rows_get(at->columns->source, column).values;
        for (int i = 0; i < tile->n_rows; i++)
            out[i * tile->width + j] = values[listed[tile->first_row + i]];
    }
    return out;
}

void fsvm_tiler_sweep(fsvm_tiler *tiler, const fsvm_columns *columns, const fsvm_index *chosen,
                      fsvm_index first, int count, fsvm_tile_visitor visit, void *context)
{
    const fsvm_points *points = columns->points;
    const fsvm_rows *rows = &points->rows[columns->table->precision];
    const int padded_count = (int)fsvm_round_up(count, FSVM_TILE_ROW_MULTIPLE);
    const int precomputed = fsvm_points_are_precomputed(points), folded = is_folded(points);
    fsvm_index listed[FSVM_SWEEP_ROWS];
    list_points(listed, chosen, first, count, padded_count);
    for (int i = 0; !precomputed && i < padded_count; i++)
        tiler->rows[i] = fsvm_rows_get(rows, listed[i]);
    fill_terms(points, rows, listed, padded_count, 1, tiler->terms, FSVM_SWEEP_ROWS);

    const int height = fsvm_columns_tile_rows(columns);
    position at = {.tiler = tiler, .columns = columns};
    for (int j = 0; j < columns->count; j += columns->panel_width) {
        for (int i = 0; i < count; i += height) {
            at.tile = (fsvm_tile){NULL, i, (int)fsvm_min(height, count - i), j,
                                  (int)fsvm_min(columns->panel_width, columns->padded_count - j)};
            at.padded_rows = (int)fsvm_round_up(at.tile.n_rows, FSVM_TILE_ROW_MULTIPLE);
            at.tile.values = precomputed ? look_up(&at, listed)
                             : folded    ? run_folded_term(&at)
                                         : run_program(&at);
            visit(context, &at.tile);
        }
    }
}

void fsvm_tiler_line(const fsvm_points *points, fsvm_row point, double *out)
{
    const fsvm_table *table = points->simd->table[FSVM_DOUBLE];
    const fsvm_rows *rows = &points->rows[FSVM_DOUBLE];
    const fsvm_index padded = fsvm_round_up(rows->count, table->lanes);
    const argument term = argument_of(points, points->kernel->steps[0]);
    table->tile->line(term.base, point, rows->values, rows->count, out);
    for (fsvm_index i = rows->count; i < padded; i++)
        out[i] = 0;
    for (fsvm_index i = 0; i < padded; i++)
        out[i] = term.scale * out[i] + term.constant;
    map_term(table->map, points->kernel->steps[0], out, padded);
}
