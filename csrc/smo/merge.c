#include "smo/merge.h"

#include "base/random.h"
#include "base/rank.h"
#include "base/unique.h"
#include "smo/variables.h"

typedef struct {
    const fsvm_dual *problem;
    const fsvm_index *unique_rows;
} variables;

/* Two variables are merged if this key and their targets are equal. */
static fsvm_index row_and_sides(const variables *all, fsvm_index i)
{
    const fsvm_dual *problem = all->problem;
    const fsvm_index row = problem->rows[i];
    return 4 * (all->unique_rows ? all->unique_rows[row] : row) + 2 * (problem->lower[i] < 0) +
           (problem->upper[i] > 0);
}

static int same_variable(const void *context, fsvm_index a, fsvm_index b)
{
    const variables *all = context;
    return row_and_sides(all, a) == row_and_sides(all, b) &&
           all->problem->target[a] == all->problem->target[b];
}

static fsvm_status group(fsvm_merger *merger, variables all, fsvm_arena *arena)
{
    const fsvm_index size = all.problem->size;
    uint64_t *hashes = fsvm_arena_take(arena, size, sizeof *hashes);
    merger->into = fsvm_arena_take(arena, size, sizeof *merger->into);
    FSVM_TRY(arena->status);
    for (fsvm_index i = 0; i < size; i++)
        hashes[i] = fsvm_random_hash(row_and_sides(&all, i), all.problem->target[i]);
    return fsvm_unique_find((fsvm_items){size, hashes, same_variable, &all}, merger->into,
                            &merger->problem.size);
}

static fsvm_status renumber_by_leaf(fsvm_merger *merger, const fsvm_dual *problem,
                                    const fsvm_locality *locality)
{
    const fsvm_index size = merger->problem.size;
    fsvm_arena arena = {0};
    uint16_t *leaves = fsvm_arena_take(&arena, size, sizeof *leaves);
    fsvm_index *order = fsvm_arena_take(&arena, 2 * size, sizeof *order);
    fsvm_index starts[FSVM_MAX_LEAVES + 1];
    const fsvm_status status = arena.status;
    if (status == FSVM_OK) {
        fsvm_index *number = order + size;
        for (fsvm_index i = 0; i < problem->size; i++)
            leaves[merger->into[i]] = locality->leaves.of_row[problem->rows[i]];
        fsvm_rank_by_key(leaves, size, locality->tree.n_leaves, starts, order);
        for (fsvm_index at = 0; at < size; at++)
            number[order[at]] = at;
        for (fsvm_index i = 0; i < problem->size; i++)
            merger->into[i] = number[merger->into[i]];
    }
    fsvm_arena_release(&arena);
    return status;
}

static double *summed(const fsvm_merger *merger, const double *values, fsvm_index count,
                      fsvm_arena *arena)
{
    double *sums = fsvm_arena_take_zeroed(arena, merger->problem.size, sizeof *sums);
    for (fsvm_index i = 0; sums && i < count; i++)
        sums[merger->into[i]] += values[i];
    return sums;
}

/* Copies add their costs, which are inverse to their ridges. */
static double *merged_ridge(const fsvm_merger *merger, const fsvm_dual *problem, fsvm_arena *arena)
{
    double *ridge = fsvm_arena_take_zeroed(arena, merger->problem.size, sizeof *ridge);
    for (fsvm_index i = 0; ridge && i < problem->size; i++) {
        const double own = problem->ridge[i], before = ridge[merger->into[i]];
        ridge[merger->into[i]] = before > 0 ? 1 / (1 / before + 1 / own) : own;
    }
    return ridge;
}

fsvm_status fsvm_merge(fsvm_merger *merger, const fsvm_dual *problem, const fsvm_solution *start,
                       const fsvm_index *unique_rows, const fsvm_locality *locality,
                       fsvm_arena *arena)
{
    *merger = (fsvm_merger){.problem = *problem, .solution = *start};
    FSVM_TRY(group(merger, (variables){problem, unique_rows}, arena));
    if (locality)
        FSVM_TRY(renumber_by_leaf(merger, problem, locality));

    const fsvm_index size = merger->problem.size;
    fsvm_index *rows = fsvm_arena_take(arena, size, sizeof *rows);
    double *target = fsvm_arena_take(arena, size, sizeof *target);
    merger->problem.rows = rows;
    merger->problem.target = target;
    merger->problem.lower = summed(merger, problem->lower, problem->size, arena);
    merger->problem.upper = summed(merger, problem->upper, problem->size, arena);
    if (problem->ridge)
        merger->problem.ridge = merged_ridge(merger, problem, arena);
    merger->solution.beta = summed(merger, start->beta, problem->size, arena);
    if (start->known_beta)
        merger->solution.known_beta = summed(merger, start->known_beta, problem->size, arena);
    merger->solution.residual = fsvm_arena_take(arena, size, sizeof(double));
    merger->remaining = fsvm_arena_take(arena, size, sizeof(double));
    FSVM_TRY(arena->status);

    for (fsvm_index i = problem->size - 1; i >= 0; i--) {
        rows[merger->into[i]] = problem->rows[i];
        target[merger->into[i]] = problem->target[i];
        if (start->known_beta)
            merger->solution.residual[merger->into[i]] = start->residual[i];
    }
    return FSVM_OK;
}

/* Takes one copy's part from what remains of a merged variable. It rounds to 0 or to the bound, or
 * the copy would count as free. */
static double take_part(double *remaining, double bound, double total)
{
    const double excess = fabs(*remaining) - fabs(bound);
    const double part =
        *remaining != 0 && fsvm_variables_is_rounding(-excess, total, bound) ? bound : *remaining;
    *remaining = fsvm_variables_is_rounding(excess, total, bound) ? 0 : *remaining - bound;
    return part;
}

void fsvm_merge_undo(const fsvm_merger *merger, const fsvm_dual *problem, fsvm_solution *solution)
{
    const fsvm_solution original = *solution, *merged = &merger->solution;
    *solution = *merged;
    solution->beta = original.beta;
    solution->residual = original.residual;
    solution->known_beta = original.known_beta;

    for (fsvm_index m = 0; m < merger->problem.size; m++)
        merger->remaining[m] = merged->beta[m];
    for (fsvm_index i = 0; i < problem->size; i++) {
        const fsvm_index m = merger->into[i];
        const double total = merged->beta[m];
        const double bound = total > 0 ? problem->upper[i] : problem->lower[i];
        const int full = total == (total > 0 ? merger->problem.upper : merger->problem.lower)[m];
        if (problem->ridge && total != 0) /* the copies then have equal scores */
            solution->beta[i] = total * (merger->problem.ridge[m] / problem->ridge[i]);
        else
            solution->beta[i] = full ? bound : take_part(&merger->remaining[m], bound, total);
        solution->residual[i] = merged->residual[m];
    }
}
