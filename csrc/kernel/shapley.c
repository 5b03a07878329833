#include "kernel/shapley.h"

#include <string.h>

#include "kernel/quadrature.h"

/* A task takes some rows through all the vectors, WIDTH at a time. More rows share the work of each
 * background row's factors, as long as their own fit in the processor's cache. */
enum { WIDTH = FSVM_FACTOR_WIDTH, MOST_ROWS = 16, CACHED_FACTORS = 4096 };

static const double LOG2_E = 1.4426950408889634;

typedef struct {
    double *panel; /* n_features x WIDTH: the vectors in hand */
    double *a, *sums,
        *b; /* n_players x WIDTH, for each row of the task, and for a background row */
    double *scratch;
    fsvm_index *order;
    unsigned char *differs;
    fsvm_quadratures rules;
    fsvm_arena arena;
} worker;

typedef struct {
    const fsvm_product_model *model;
    const double *rows, *background;
    fsvm_index n_rows, n_background, rows_per_task;
    const fsvm_table *table;
    fsvm_monitor *monitor;
    worker *workers;
    double *out;
} explanation;

static inline void subtract_terms(fsvm_measure measure, double gamma, double x,
                                  const double *restrict z, double *restrict line)
{
    for (int v = 0; gamma > 0 && v < WIDTH; v++)
        line[v] -= LOG2_E * gamma * fsvm_measure_term(measure, x, z[v]);
}

/* Returns the largest sum of 1 - factor among the vectors. */
static double find_factors(const explanation *e, const double *panel, const double *x,
                           double *factors)
{
    const fsvm_product_model *model = e->model;
    const fsvm_index d = model->n_features;
    memset(factors, 0, (size_t)model->n_players * WIDTH * sizeof *factors);
    for (fsvm_index k = 0; k < d; k++) {
        double *line = factors + model->player_of[k] * WIDTH;
        subtract_terms(FSVM_SQUARED_DISTANCE, model->gammas[k], x[k], panel + k * WIDTH, line);
        subtract_terms(FSVM_MANHATTAN_DISTANCE, model->gammas[d + k], x[k], panel + k * WIDTH,
                       line);
        subtract_terms(FSVM_CHI2_DISTANCE, model->gammas[2 * d + k], x[k], panel + k * WIDTH, line);
    }
    e->table->map->exp2(factors, model->n_players * WIDTH);
    double deficits[WIDTH] = {0}, largest = 0;
    for (fsvm_index j = 0; j < model->n_players; j++)
        for (int v = 0; v < WIDTH; v++)
            deficits[v] += 1 - factors[j * WIDTH + v];
    for (int v = 0; v < WIDTH; v++)
        largest = fsvm_greater(largest, deficits[v]);
    return largest;
}

/* Lists first the players in which the two rows differ, and returns their number. */
static fsvm_index order_players(const fsvm_product_model *model, const double *x,
                                const double *other, worker *w)
{
    memset(w->differs, 0, (size_t)model->n_players);
    for (fsvm_index k = 0; k < model->n_features; k++)
        w->differs[model->player_of[k]] |= x[k] != other[k];
    fsvm_index front = 0, back = model->n_players;
    for (fsvm_index j = 0; j < model->n_players; j++) {
        w->order[front] = w->order[back - 1] = j;
        front += w->differs[j];
        back -= !w->differs[j];
    }
    return front;
}

/* Fills w->sums for the vectors in the panel. */
static void sum_over_background(const explanation *e, const double *rows, int n_rows, worker *w)
{
    const fsvm_index d = e->model->n_features, size = e->model->n_players * WIDTH;
    double deficits[MOST_ROWS];
    memset(w->sums, 0, (size_t)(n_rows * size) * sizeof *w->sums);
    for (int r = 0; r < n_rows; r++)
        deficits[r] = find_factors(e, w->panel, rows + r * d, w->a + r * size);
    for (fsvm_index i = 0; i < e->n_background; i++) {
        const double *other = e->background + i * d,
                     deficit = find_factors(e, w->panel, other, w->b);
        for (int r = 0; r < n_rows; r++) {
            const fsvm_factors factors = {w->a + r * size, w->b, w->order,
                                          order_players(e->model, rows + r * d, other, w),
                                          e->model->n_players};
            const fsvm_quadrature rule =
                fsvm_quadrature_for(&w->rules, factors.n_unequal, deficits[r] + deficit, &w->arena);
            e->table->shapley->integrate(&factors, rule, w->scratch, w->sums + r * size);
        }
    }
}

static void explain_rows(void *context, fsvm_index task, int index)
{
    const explanation *e = context;
    const fsvm_product_model *model = e->model;
    worker *w = &e->workers[index];
    const fsvm_index d = model->n_features, first_row = task * e->rows_per_task;
    const int n_rows = (int)fsvm_min(e->rows_per_task, e->n_rows - first_row);
    double *out = e->out + first_row * model->n_players * model->n_outputs;
    for (fsvm_index first = 0; first < model->n_vectors; first += WIDTH) {
        if (fsvm_monitor_poll(e->monitor) != FSVM_OK || w->arena.status != FSVM_OK)
            return;
        const fsvm_index count = fsvm_min(WIDTH, model->n_vectors - first);
        for (int v = 0; v < WIDTH; v++)
            for (fsvm_index k = 0; k < d; k++)
                w->panel[k * WIDTH + v] = model->vectors[(first + fsvm_min(v, count - 1)) * d + k];
        sum_over_background(e, e->rows + first_row * d, n_rows, w);
        for (fsvm_index output = 0; output < model->n_outputs; output++) {
            const double *coefficients = model->coefficients + output * model->n_vectors + first;
            if (e->table->sum->dot(coefficients, coefficients, count) == 0)
                continue; /* a vector supports few of the pairs of classes */
            for (fsvm_index line = 0; line < n_rows * model->n_players; line++)
                out[line * model->n_outputs + output] +=
                    e->table->sum->dot(w->sums + line * WIDTH, coefficients, count) /
                    (double)e->n_background;
        }
    }
}

static fsvm_status prepare(worker *w, const explanation *e)
{
    const fsvm_index n_players = e->model->n_players, size = n_players * WIDTH;
    w->panel = fsvm_arena_take(&w->arena, e->model->n_features * WIDTH, sizeof(double));
    w->a = fsvm_arena_take(&w->arena, e->rows_per_task * size, sizeof(double));
    w->sums = fsvm_arena_take(&w->arena, e->rows_per_task * size, sizeof(double));
    w->b = fsvm_arena_take(&w->arena, size, sizeof(double));
    w->scratch = fsvm_arena_take(&w->arena, FSVM_NODE_GROUP * size, sizeof(double));
    w->order = fsvm_arena_take(&w->arena, n_players, sizeof *w->order);
    w->differs = fsvm_arena_take(&w->arena, n_players, 1);
    return w->arena.status;
}

fsvm_status fsvm_shapley_values(const fsvm_product_model *model, const double *rows,
                                fsvm_index n_rows, const double *background,
                                fsvm_index n_background, const fsvm_simd *simd, fsvm_team team,
                                double *out)
{
    fsvm_arena arena = {0};
    worker *workers = fsvm_arena_take_zeroed(&arena, team.threads, sizeof *workers);
    const fsvm_index most = fsvm_min(MOST_ROWS, 4 + CACHED_FACTORS / model->n_players);
    /* A row's sums are taken in the same order, whichever rows share its task. */
    const fsvm_index step = fsvm_max(1, fsvm_min(most, n_rows / (2 * team.threads)));
    explanation e = {
        model,        rows,    background, n_rows, n_background, step, simd->table[FSVM_DOUBLE],
        team.monitor, workers, out};
    fsvm_status status = arena.status;
    for (int w = 0; status == FSVM_OK && w < team.threads; w++)
        status = prepare(&workers[w], &e);
    if (status == FSVM_OK)
        status = fsvm_threads_run_long(team, fsvm_chunks(n_rows, step), explain_rows, &e);
    for (int w = 0; workers && w < team.threads; w++) {
        status = status == FSVM_OK ? workers[w].arena.status : status;
        fsvm_arena_release(&workers[w].arena);
    }
    fsvm_arena_release(&arena);
    return status;
}
