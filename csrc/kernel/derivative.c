#include "kernel/derivative.h"

#include <string.h>

/* An operator's right operand, or its only one, is the step before it. */
typedef struct fsvm_derivative_node {
    int left;        /* the step of the left operand */
    int term;        /* the number of terms before this step */
    int part;        /* that a term adds to */
    double *value;   /* a tile, if a product needs it */
    double constant; /* a term's dK/dm is this times its tile */
} node;

static void keep_values(fsvm_derivative *derivative, int s, int needed, fsvm_index size,
                        fsvm_arena *arena)
{
    const fsvm_step step = derivative->kernel->steps[s];
    derivative->nodes[s].value = needed ? fsvm_arena_take(arena, size, sizeof(double)) : NULL;
    if (step.term)
        return;
    needed |= step.operation == FSVM_MULTIPLY;
    keep_values(derivative, s - 1, needed, size, arena);
    if (step.operation != FSVM_SCALE)
        keep_values(derivative, derivative->nodes[s].left, needed, size, arena);
}

static int find_part(fsvm_derivative *derivative, const fsvm_step *step, fsvm_index size,
                     fsvm_arena *arena)
{
    const int is_normalised = fsvm_measure_is_normalised(step->term->measure);
    for (int part = 0; !is_normalised && part < derivative->n_parts; part++) {
        const fsvm_step *other = derivative->parts[part].step;
        if (other->term->measure == step->term->measure && fsvm_steps_see_the_same(other, step))
            return part;
    }
    derivative->parts[derivative->n_parts] = (fsvm_derivative_part){
        step, NULL, is_normalised ? fsvm_arena_take(arena, size, sizeof(double)) : NULL};
    return derivative->n_parts++;
}

void fsvm_derivative_init(fsvm_derivative *derivative, const fsvm_columns *columns,
                          fsvm_arena *arena)
{
    const fsvm_kernel *kernel = columns->points->kernel;
    const fsvm_index size = (fsvm_index)fsvm_columns_tile_rows(columns) * columns->panel_width;
    *derivative = (fsvm_derivative){.kernel = kernel, .columns = columns, .table = columns->table};
    derivative->parts = fsvm_arena_take(arena, kernel->n_steps, sizeof *derivative->parts);
    derivative->nodes = fsvm_arena_take(arena, kernel->n_steps, sizeof(node));
    derivative->seed = fsvm_arena_take(arena, size, sizeof(double));
    derivative->zeros = fsvm_arena_take_zeroed(arena, size, sizeof(double));
    derivative->ones = fsvm_arena_take(arena, FSVM_SWEEP_ROWS, sizeof(double));
    if (arena->status != FSVM_OK)
        return;
    for (int i = 0; i < FSVM_SWEEP_ROWS; i++)
        derivative->ones[i] = 1;

    int stack[FSVM_MAX_STACK] = {0}, top = -1;
    for (int s = 0, terms = 0; s < kernel->n_steps; s++) {
        const fsvm_step step = kernel->steps[s];
        top += step.term ? 1 : -(step.operation != FSVM_SCALE);
        const int part = step.term ? find_part(derivative, &kernel->steps[s], size, arena) : 0;
        derivative->nodes[s] = (node){stack[top], terms, part, NULL, 0};
        terms += step.term != NULL;
        stack[top] = s;
    }
    keep_values(derivative, kernel->n_steps - 1, 0, size, arena);
}

static fsvm_index count_of(const fsvm_derivative *derivative)
{
    return (fsvm_index)derivative->tile->n_rows * derivative->tile->width;
}

static double *argument_of(const fsvm_derivative *derivative, int s)
{
    return fsvm_tile_argument(derivative->tile, FSVM_DOUBLE, derivative->nodes[s].term);
}

static void combine(const fsvm_derivative *derivative, int s)
{
    const fsvm_step step = derivative->kernel->steps[s];
    const node *own = &derivative->nodes[s];
    memcpy(own->value, own[-1].value, (size_t)count_of(derivative) * sizeof(double));
    if (step.operation == FSVM_SCALE)
        derivative->table->map->scale(own->value, step.parameters.gamma, count_of(derivative));
    else if (step.operation == FSVM_ADD)
        derivative->table->sum->axpy(own->value, 1, derivative->nodes[own->left].value,
                                     count_of(derivative));
    else
        derivative->table->map->multiply(own->value, derivative->nodes[own->left].value,
                                         count_of(derivative));
}

/* The derivative of a measure in x is this times its direction. */
static double direction_factor(fsvm_measure measure)
{
    switch (measure) {
    case FSVM_SQUARED_DISTANCE:
        return -2;
    case FSVM_MANHATTAN_DISTANCE:
    case FSVM_CHI2_DISTANCE:
        return -1;
    case FSVM_PRODUCT:
    case FSVM_COSINE:
    case FSVM_TANIMOTO:
        break;
    }
    return 1;
}

/* Turns a tile of a normalised measure K into the numbers a and b of its derivative a z - b x. */
static void differentiate_normalised(const fsvm_derivative *derivative, int s, double *of_x)
{
    const fsvm_tile *tile = derivative->tile;
    const double *of_row =
        (double *)derivative->tiler->offsets + s * FSVM_SWEEP_ROWS + tile->first_row;
    const double *of_column = (double *)derivative->columns->offsets +
                              s * derivative->columns->capacity + tile->first_column;
    const int is_cosine = derivative->kernel->steps[s].term->measure == FSVM_COSINE;
    double *values = argument_of(derivative, s);
    for (int i = 0, at = 0; i < tile->n_rows; i++) {
        for (int j = 0; j < tile->width; j++, at++) {
            const double K = values[at], norms = of_row[i] + of_column[j];
            const double per_divisor = norms > 0 ? (1 + K) / norms : 0;
            values[at] = is_cosine ? of_row[i] * of_column[j] : (1 + K) * per_divisor;
            of_x[at] = is_cosine ? K * of_column[j] * of_column[j] : 2 * K * per_divisor;
        }
    }
}

static void differentiate_term(fsvm_derivative *derivative, int s)
{
    const fsvm_step *step = &derivative->kernel->steps[s];
    node *own = &derivative->nodes[s];
    fsvm_derivative_part *part = &derivative->parts[own->part];
    part->tile = NULL;
    if (!part->of_x) {
        own->constant =
            step->term->derivative(&step->parameters, derivative->table, argument_of(derivative, s),
                                   own->value, count_of(derivative));
        return;
    }
    if (own->value)
        memcpy(own->value, argument_of(derivative, s),
               (size_t)count_of(derivative) * sizeof(double));
    differentiate_normalised(derivative, s, part->of_x);
    own->constant = 1;
}

static void add_term(fsvm_derivative *derivative, int s, double factor, const double *weights)
{
    const fsvm_map_ops *map = derivative->table->map;
    const fsvm_index count = count_of(derivative);
    fsvm_derivative_part *part = &derivative->parts[derivative->nodes[s].part];
    factor *= direction_factor(part->step->term->measure) * derivative->nodes[s].constant;
    double *tile = argument_of(derivative, s);
    map->multiply(tile, weights, count);
    if (part->tile) {
        derivative->table->sum->axpy(part->tile, factor, tile, count);
        return;
    }
    map->scale(part->tile = tile, factor, count);
    if (part->of_x) {
        map->multiply(part->of_x, weights, count);
        map->scale(part->of_x, factor, count);
    }
}

/* The backward pass: adds the derivatives of factor * weights * the subexpression at step s.
 */
static void propagate(fsvm_derivative *derivative, int s, double factor, const double *weights)
{
    const fsvm_step step = derivative->kernel->steps[s];
    const int left = derivative->nodes[s].left, right = s - 1;
    if (step.term) {
        add_term(derivative, s, factor, weights);
    } else if (step.operation == FSVM_SCALE) {
        propagate(derivative, right, factor * step.parameters.gamma, weights);
    } else if (step.operation == FSVM_ADD) {
        propagate(derivative, left, factor, weights);
        propagate(derivative, right, factor, weights);
    } else {
        derivative->table->map->multiply(derivative->nodes[left].value, weights,
                                         count_of(derivative));
        derivative->table->map->multiply(derivative->nodes[right].value, weights,
                                         count_of(derivative));
        propagate(derivative, left, factor, derivative->nodes[right].value);
        propagate(derivative, right, factor, derivative->nodes[left].value);
    }
}

void fsvm_derivative_find(fsvm_derivative *derivative, const fsvm_tiler *tiler,
                          const fsvm_tile *arguments, const double *weights)
{
    const fsvm_kernel *kernel = derivative->kernel;
    derivative->tiler = tiler;
    derivative->tile = arguments;
    for (int s = 0; s < kernel->n_steps; s++) {
        if (kernel->steps[s].term)
            differentiate_term(derivative, s);
        else if (derivative->nodes[s].value)
            combine(derivative, s);
    }
    derivative->table->map->affine(derivative->seed, derivative->zeros, arguments->n_rows,
                                   arguments->width, 0, weights, derivative->zeros);
    propagate(derivative, kernel->n_steps - 1, 1, derivative->seed);
}

void fsvm_derivative_of_term(const fsvm_step *step, const double *measures, fsvm_index count,
                             const fsvm_simd *simd, double *out)
{
    enum { CHUNK = 16 * FSVM_MAX_LANES };
    const fsvm_parameters *p = &step->parameters;
    const fsvm_argument argument = step->term->argument(p);
    for (fsvm_index first = 0; first < count; first += CHUNK) {
        const fsvm_index length = fsvm_min(CHUNK, count - first);
        double u[CHUNK], values[CHUNK], derivatives[CHUNK];
        for (fsvm_index i = 0; i < CHUNK; i++)
            u[i] = derivatives[i] =
                argument.scale * measures[first + fsvm_min(i, length - 1)] + argument.constant;
        const double constant =
            step->term->derivative(p, simd->table[FSVM_DOUBLE], derivatives, values, CHUNK);
        for (fsvm_index i = 0; i < length; i++) {
            out[first + i] = values[i];
            out[count + first + i] = constant * derivatives[i];
            out[2 * count + first + i] = step->term->second_derivative(p, u[i], values[i]);
        }
    }
}
