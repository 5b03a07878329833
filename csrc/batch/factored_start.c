#include "batch/factored_start.h"

#include <string.h>

#include "batch/primal.h"
#include "kernel/low_rank.h"
#include "linear/design.h"

/* Newton's method goes on to this share of the tolerance. The duality gap grows with C times the
 * violation, and what it leaves of that would be left to pair updates again. */
static const double TOLERANCE_SHARE = 1e-4;

static fsvm_status solve_factored(const fsvm_points *points, fsvm_smo_settings settings,
                                  fsvm_index most_rank, fsvm_team team, fsvm_binary *binary,
                                  fsvm_arena *arena)
{
    const fsvm_index size = binary->problem.size;
    fsvm_matrix factor;
    FSVM_TRY(fsvm_low_rank_factor(points, (fsvm_list){binary->problem.rows, size}, most_rank, team,
                                  &factor, arena));
    if (factor.n_columns == 0)
        return FSVM_OK;
    fsvm_rows design;
    FSVM_TRY(fsvm_design_prepare(&design, &factor, points->simd, team, arena));

    /* The variables so far are mostly noise along the null space of K, so this starts from 0. */
    fsvm_binary linear = {.problem = binary->problem};
    fsvm_index *rows = fsvm_arena_take(arena, size, sizeof *rows);
    linear.solution.beta = fsvm_arena_take_zeroed(arena, size, sizeof(double));
    linear.solution.residual = fsvm_arena_take(arena, size, sizeof(double));
    FSVM_TRY(arena->status);
    for (fsvm_index i = 0; i < size; i++)
        rows[i] = i;
    linear.problem.rows = rows;
    settings.tol *= TOLERANCE_SHARE;
    const fsvm_status status = fsvm_primal_solve(&(fsvm_primal){&factor, &design, points->simd},
                                                 &settings, FSVM_NEWTON, -1, team, &linear, arena);
    const fsvm_stop stop = linear.solution.stop;
    if (status == FSVM_OK && (stop == FSVM_CONVERGED || stop == FSVM_ROUNDING))
        memcpy(binary->solution.beta, linear.solution.beta, (size_t)size * sizeof(double));
    return status == FSVM_OVERFLOW ? FSVM_OK : status;
}

fsvm_status fsvm_factored_start(const fsvm_points *points, const fsvm_smo_settings *settings,
                                fsvm_index most_rank, fsvm_team team, fsvm_binary *binary)
{
    fsvm_arena arena = {0};
    const fsvm_status status = solve_factored(points, *settings, most_rank, team, binary, &arena);
    fsvm_arena_release(&arena);
    return status;
}
