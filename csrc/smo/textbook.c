#include "smo/textbook.h"

#include <string.h>

/* The side of the squares along the diagonal that show the kernel's size, if K is not stored. */
enum { SQUARE = 16 };

static void observe_square(fsvm_textbook *book, const double *square, fsvm_index first,
                           fsvm_index side)
{
    for (fsvm_index i = 0; i < side; i++)
        book->diagonal[first + i] = square[i * side + i];
    for (fsvm_index e = 0; e < side * side; e++)
        book->run->magnitude = fsvm_greater(book->run->magnitude, fabs(square[e]));
}

static fsvm_status load_kernel(fsvm_textbook *book)
{
    const fsvm_dual *problem = book->run->problem;
    const fsvm_index step = book->matrix ? problem->size : SQUARE;
    double small[SQUARE * SQUARE], *square = book->matrix ? book->matrix : small;
    for (fsvm_index first = 0; first < problem->size; first += step) {
        const fsvm_list rows = {problem->rows + first, fsvm_min(step, problem->size - first)};
        FSVM_TRY(fsvm_gram_square(&book->gram, rows, square, rows.count));
        observe_square(book, square, first, rows.count);
    }
    return FSVM_OK;
}

/* The stopping rule is only ever applied to a residual that is computed afresh. */
static fsvm_status pass_verdict(fsvm_textbook *book)
{
    fsvm_solution *solution = book->run->solution;
    fsvm_extremes extremes;
    FSVM_TRY(fsvm_textbook_residual(book, solution->beta, solution->residual));
    FSVM_TRY(fsvm_run_judge(book->run, &extremes));
    book->level = fsvm_extremes_level(&extremes, 0);
    book->last_verdict = solution->iterations;
    solution->entries[FSVM_DOUBLE] = book->gram.entries;
    return FSVM_OK;
}

fsvm_status fsvm_textbook_open(fsvm_textbook *book, fsvm_run *run, fsvm_index patience)
{
    const fsvm_index size = run->x.size;
    *book = (fsvm_textbook){.run = run, .patience = patience};
    fsvm_gram_init(&book->gram, run->points, &run->points->rows[FSVM_DOUBLE], size, run->team,
                   &run->arena);
    if ((double)size * (double)size * sizeof(double) <= run->settings->cache_bytes)
        book->matrix = fsvm_arena_take(&run->arena, size * size, sizeof(double));
    book->diagonal = fsvm_arena_take(&run->arena, size, sizeof(double));
    book->support_rows = fsvm_arena_take(&run->arena, size, sizeof(fsvm_index));
    book->support_weights = fsvm_arena_take(&run->arena, size, sizeof(double));
    FSVM_TRY(run->arena.status);
    FSVM_TRY(load_kernel(book));
    return pass_verdict(book);
}

fsvm_status fsvm_textbook_column(fsvm_textbook *book, fsvm_index j, double *scratch,
                                 const double **column)
{
    const fsvm_dual *problem = book->run->problem;
    *column = book->matrix ? book->matrix + j * problem->size : scratch;
    return book->matrix ? FSVM_OK
                        : fsvm_gram_block(&book->gram, (fsvm_list){problem->rows, problem->size},
                                          (fsvm_list){problem->rows + j, 1}, scratch, 1);
}

fsvm_status fsvm_textbook_residual(fsvm_textbook *book, const double *beta, double *residual)
{
    const fsvm_dual *problem = book->run->problem;
    const fsvm_index size = problem->size;
    fsvm_list support = {book->support_rows, 0};
    memcpy(residual, problem->target, (size_t)size * sizeof *residual);
    for (fsvm_index j = 0; j < size; j++) {
        if (beta[j] != 0 && book->matrix) {
            book->gram.columns.table->sum->axpy(residual, -beta[j], book->matrix + j * size, size);
        } else if (beta[j] != 0) {
            book->support_rows[support.count] = problem->rows[j];
            book->support_weights[support.count++] = -beta[j];
        }
    }
    return fsvm_gram_apply(&book->gram, (fsvm_list){problem->rows, size}, support,
                           book->support_weights, NULL, residual);
}

/* Sets the run's objective. If no bound stops beta from being scaled up and beta'K beta is
 * negative, the objective then grows for ever. */
static fsvm_status take_objective(fsvm_run *run)
{
    const double *beta = run->x.beta, *y = run->problem->target;
    double linear = 0, quadratic = 0;
    int can_grow = 1;
    for (fsvm_index i = 0; i < run->x.size; i++) {
        linear += beta[i] * y[i];
        quadratic += beta[i] * (y[i] - run->solution->residual[i]);
        can_grow &= beta[i] == 0 || isinf(run->x.upper[i] - run->x.lower[i]);
    }
    run->objective = linear - quadratic / 2;
    return can_grow && quadratic < 0 ? FSVM_UNBOUNDED : FSVM_OK;
}

fsvm_status fsvm_textbook_review(fsvm_textbook *book, int stuck)
{
    fsvm_run *run = book->run;
    const fsvm_extremes extremes = fsvm_variables_measure(&run->x, run->solution->residual);
    const double violation = fsvm_extremes_violation(&extremes);
    run->solution->rounds++;
    FSVM_TRY(take_objective(run));
    if (stuck || !(violation > fsvm_run_tolerance(run, &extremes)) ||
        fsvm_run_limit(run) != FSVM_RUNNING ||
        run->solution->iterations - book->last_verdict >= book->patience)
        return pass_verdict(book);
    book->level = fsvm_extremes_level(&extremes, 0);
    return fsvm_run_checkpoint(run, violation, run->x.size);
}
