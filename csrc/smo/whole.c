#include "smo/whole.h"

#include <string.h>

/* Up to here, going on from tol to the exact optimum costs little beside the rest of a fit. */
enum { POLISH_SIZE = 256 };

/* How far each round takes the violation down. Rounds are cheap here, and each is a checkpoint. */
static const double ROUND_REDUCTION = 0.2;

/* After polishing, what is this close to a barrier, relative to the largest variable, is on it. */
static const double DUST = 1e-12;

static fsvm_status load(fsvm_run *run, fsvm_block *block)
{
    const fsvm_points *points = run->points;
    const fsvm_index size = run->x.size;
    fsvm_gram gram;
    fsvm_gram_init(&gram, points, &points->rows[FSVM_DOUBLE], size, run->team, &run->arena);
    fsvm_block_init(block, size, &run->arena);
    FSVM_TRY(run->arena.status);

    block->x = run->x;
    block->residual = run->solution->residual;
    fsvm_block_open(block, points->simd->table[FSVM_DOUBLE]);
    FSVM_TRY(fsvm_gram_square(&gram, (fsvm_list){run->problem->rows, size}, block->matrix,
                              block->stride));
    fsvm_block_close(block);
    fsvm_run_observe(run, block);
    run->solution->entries[FSVM_DOUBLE] = gram.entries;
    return FSVM_OK;
}

static void refresh_residual(fsvm_run *run, fsvm_block *block)
{
    const fsvm_index size = block->x.size;
    memcpy(block->residual, run->problem->target, (size_t)size * sizeof *block->residual);
    for (fsvm_index j = 0; j < size; j++)
        if (block->x.beta[j] != 0)
            block->table->sum->axpy(block->residual, -block->x.beta[j],
                                    (const double *)block->matrix + j * block->stride, size);
    run->x.slack = block->x.slack;
}

static fsvm_status descend(fsvm_run *run, fsvm_block *block)
{
    fsvm_solution *solution = run->solution;
    for (;; solution->rounds++) {
        fsvm_extremes extremes;
        refresh_residual(run, block);
        FSVM_TRY(fsvm_run_judge(run, &extremes));
        if (solution->stop != FSVM_RUNNING)
            return FSVM_OK;

        const double tolerance = fsvm_run_tolerance(run, &extremes);
        const double violation = fsvm_extremes_violation(&extremes);
        const fsvm_pair_outcome outcome = fsvm_block_update_pairs(
            block, fsvm_greater(0.9 * tolerance, ROUND_REDUCTION * violation),
            fsvm_run_updates_left(run));
        solution->iterations += outcome.updates;
        if (outcome.crawling) {
            refresh_residual(run, block);
            FSVM_TRY(fsvm_block_solve_directly(
                block, fsvm_greater(tolerance / 2, fsvm_run_rounding(run)),
                fsvm_run_updates_left(run), &solution->iterations, run->team.monitor));
        }
    }
}

static void sweep_dust(fsvm_variables *x)
{
    double largest = 0;
    for (fsvm_index i = 0; i < x->size; i++)
        largest = fsvm_greater(largest, fabs(x->beta[i]));
    for (fsvm_index i = 0; i < x->size; i++) {
        const double bound = x->beta[i] > 0 ? x->upper[i] : x->lower[i];
        const double nearest = fabs(x->beta[i]) < fabs(bound - x->beta[i]) ? 0 : bound;
        if (fabs(x->beta[i] - nearest) <= DUST * largest)
            x->beta[i] = nearest;
    }
}

/* Falls back on the solution in hand unless the polished one passes the same test. */
static fsvm_status polish(fsvm_run *run, fsvm_block *block)
{
    const size_t bytes = (size_t)block->x.size * sizeof(double);
    const double slack = block->x.slack;
    double saved[POLISH_SIZE];
    memcpy(saved, block->x.beta, bytes);

    fsvm_index uncounted = 0;
    const fsvm_status status =
        fsvm_block_solve_directly(block, fsvm_run_noise(run), -1, &uncounted, run->team.monitor);
    if (status != FSVM_OK && status != FSVM_UNBOUNDED)
        return status;
    sweep_dust(&block->x);
    refresh_residual(run, block);
    fsvm_extremes extremes = fsvm_variables_measure(&block->x, block->residual);
    if (!(fsvm_extremes_violation(&extremes) <= fsvm_run_tolerance(run, &extremes))) {
        memcpy(block->x.beta, saved, bytes);
        block->x.slack = slack;
        refresh_residual(run, block);
    }
    return fsvm_run_judge(run, &extremes);
}

fsvm_status fsvm_whole_solve(fsvm_run *run)
{
    fsvm_block block;
    FSVM_TRY(load(run, &block));
    FSVM_TRY(descend(run, &block));
    const int worth_it = run->solution->stop == FSVM_CONVERGED && run->x.size <= POLISH_SIZE;
    return worth_it ? polish(run, &block) : FSVM_OK;
}
