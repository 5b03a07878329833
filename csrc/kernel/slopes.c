#include "kernel/slopes.h"

#include <string.h>

/* An operator's right operand, or its only one, is the step before it. */
typedef struct fsvm_slopes_node {
    int left;      /* the step of the left operand */
    int term;      /* the number of terms before this step */
    double *value; /* a tile, if a product needs it */
} node;

static void keep_values(fsvm_slopes *slopes, int s, int needed, fsvm_index size, fsvm_arena *arena)
{
    const fsvm_step step = slopes->kernel->steps[s];
    slopes->nodes[s].value = needed ? fsvm_arena_take(arena, size, sizeof(double)) : NULL;
    if (fsvm_expression_is_term(step))
        return;
    needed |= step.operation == FSVM_MULTIPLY;
    keep_values(slopes, s - 1, needed, size, arena);
    if (step.operation != FSVM_SCALE)
        keep_values(slopes, slopes->nodes[s].left, needed, size, arena);
}

void fsvm_slopes_init(fsvm_slopes *slopes, const fsvm_columns *columns, fsvm_arena *arena)
{
    const fsvm_kernel *kernel = columns->points->kernel;
    const fsvm_index size = (fsvm_index)fsvm_columns_tile_rows(columns) * columns->panel_width;
    *slopes = (fsvm_slopes){.kernel = kernel, .table = columns->table};
    slopes->nodes = fsvm_arena_take(arena, kernel->n_steps, sizeof(node));
    slopes->seed = fsvm_arena_take(arena, size, sizeof(double));
    slopes->zeros = fsvm_arena_take_zeroed(arena, size, sizeof(double));
    slopes->ones = fsvm_arena_take(arena, FSVM_SWEEP_ROWS, sizeof(double));
    if (arena->status != FSVM_OK)
        return;
    for (int i = 0; i < FSVM_SWEEP_ROWS; i++)
        slopes->ones[i] = 1;

    int stack[FSVM_MAX_STACK] = {0}, top = -1;
    for (int s = 0, terms = 0; s < kernel->n_steps; s++) {
        const fsvm_step step = kernel->steps[s];
        top += fsvm_expression_is_term(step) ? 1 : -(step.operation != FSVM_SCALE);
        slopes->nodes[s] = (node){stack[top], terms, NULL};
        terms += fsvm_expression_is_term(step);
        stack[top] = s;
    }
    keep_values(slopes, kernel->n_steps - 1, 0, size, arena);
}

static fsvm_index count_of(const fsvm_slopes *slopes)
{
    return (fsvm_index)slopes->tile->n_rows * slopes->tile->width;
}

static double *argument_of(const fsvm_slopes *slopes, int s)
{
    return fsvm_tile_argument(slopes->tile, FSVM_DOUBLE, slopes->nodes[s].term);
}

static void copy(const fsvm_slopes *slopes, double *to, const double *from)
{
    if (to)
        memcpy(to, from, (size_t)count_of(slopes) * sizeof *to);
}

/* Turns a term's argument into its slope, but for a constant factor. value may be NULL. */
static void differentiate_term(const fsvm_slopes *slopes, fsvm_step step, double *argument,
                               double *value)
{
    const fsvm_map_ops *map = slopes->table->map;
    const fsvm_index count = count_of(slopes);
    if (step.operation == FSVM_RBF || step.operation == FSVM_LAPLACIAN) {
        map->exp2(argument, count);
        copy(slopes, value, argument);
    } else if (step.operation == FSVM_SIGMOID) {
        map->tanh(argument, count);
        copy(slopes, value, argument);
        map->multiply(argument, argument, count);
        map->affine(argument, argument, slopes->tile->n_rows, slopes->tile->width, -1, slopes->ones,
                    slopes->zeros);
    } else {
        const int degree = step.operation == FSVM_LINEAR ? 1 : step.degree;
        copy(slopes, value, argument);
        if (value && degree != 1)
            map->power(value, count, degree);
        if (degree != 2)
            map->power(argument, count, degree > 0 ? degree - 1 : 0);
    }
}

static void combine(const fsvm_slopes *slopes, int s)
{
    const fsvm_step step = slopes->kernel->steps[s];
    const node *own = &slopes->nodes[s];
    copy(slopes, own->value, own[-1].value);
    if (step.operation == FSVM_SCALE)
        slopes->table->map->scale(own->value, step.gamma, count_of(slopes));
    else if (step.operation == FSVM_ADD)
        slopes->table->sum->axpy(own->value, 1, slopes->nodes[own->left].value, count_of(slopes));
    else
        slopes->table->map->multiply(own->value, slopes->nodes[own->left].value, count_of(slopes));
}

static void add_term(fsvm_slopes *slopes, int s, double factor, const double *weights)
{
    const fsvm_step step = slopes->kernel->steps[s];
    fsvm_direction direction = FSVM_ALONG_ROW;
    if (step.operation == FSVM_RBF) {
        direction = FSVM_ALONG_DIFFERENCE;
        factor *= 2 * step.gamma;
    } else if (step.operation == FSVM_LAPLACIAN) {
        direction = FSVM_ALONG_SIGN;
        factor *= step.gamma;
    } else if (step.operation != FSVM_LINEAR) {
        factor *= step.operation == FSVM_POLY ? step.gamma * step.degree : step.gamma;
    }
    double *slope = argument_of(slopes, s);
    slopes->table->map->multiply(slope, weights, count_of(slopes));
    if (slopes->along[direction]) {
        slopes->table->sum->axpy(slopes->along[direction], factor, slope, count_of(slopes));
    } else {
        slopes->table->map->scale(slope, factor, count_of(slopes));
        slopes->along[direction] = slope;
    }
}

/* Adds the slopes of factor * weights * the expression that ends at step s. */
static void descend(fsvm_slopes *slopes, int s, double factor, const double *weights)
{
    const fsvm_step step = slopes->kernel->steps[s];
    const int left = slopes->nodes[s].left, right = s - 1;
    if (fsvm_expression_is_term(step)) {
        add_term(slopes, s, factor, weights);
    } else if (step.operation == FSVM_SCALE) {
        descend(slopes, right, factor * step.gamma, weights);
    } else if (step.operation == FSVM_ADD) {
        descend(slopes, left, factor, weights);
        descend(slopes, right, factor, weights);
    } else {
        slopes->table->map->multiply(slopes->nodes[left].value, weights, count_of(slopes));
        slopes->table->map->multiply(slopes->nodes[right].value, weights, count_of(slopes));
        descend(slopes, left, factor, slopes->nodes[right].value);
        descend(slopes, right, factor, slopes->nodes[left].value);
    }
}

void fsvm_slopes_find(fsvm_slopes *slopes, const fsvm_tile *arguments, const double *weights)
{
    const fsvm_kernel *kernel = slopes->kernel;
    slopes->tile = arguments;
    for (int s = 0; s < kernel->n_steps; s++) {
        double *value = slopes->nodes[s].value;
        if (fsvm_expression_is_term(kernel->steps[s]))
            differentiate_term(slopes, kernel->steps[s], argument_of(slopes, s), value);
        else if (value)
            combine(slopes, s);
    }
    for (int direction = 0; direction < FSVM_N_DIRECTIONS; direction++)
        slopes->along[direction] = NULL;
    slopes->table->map->affine(slopes->seed, slopes->zeros, arguments->n_rows, arguments->width, 0,
                               weights, slopes->zeros);
    descend(slopes, kernel->n_steps - 1, 1, slopes->seed);
}
