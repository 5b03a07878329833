#include "linear/conjugate_gradients.h"

#include <string.h>

#include "linear/policy.h"

fsvm_cg fsvm_cg_of(const fsvm_design *design, fsvm_index size, fsvm_arena *arena)
{
    fsvm_cg cg = {.design = design, .size = size};
    cg.diagonal = fsvm_arena_take(arena, size + 1, sizeof(double));
    cg.residual = fsvm_arena_take(arena, size, sizeof(double));
    cg.direction = fsvm_arena_take(arena, size + 1, sizeof(double));
    cg.product = fsvm_arena_take(arena, size + 1, sizeof(double));
    return cg;
}

fsvm_status fsvm_cg_solve(const fsvm_cg *cg, fsvm_cg_multiply multiply, const void *context,
                          double *x)
{
    const fsvm_design *design = cg->design;
    const fsvm_index size = cg->size;
    double *residual = cg->residual, *direction = cg->direction;
    memcpy(residual, x, (size_t)size * sizeof *x);
    memset(x, 0, (size_t)size * sizeof *x);
    memset(direction, 0, (size_t)size * sizeof *x);
    double goal = 0, last_norm = 0;
    for (int step = 0; step < CG_MAX_STEPS; step++) {
        double *preconditioned = cg->product;
        for (fsvm_index k = 0; k < size; k++)
            preconditioned[k] = residual[k] / (1 + CG_DIAGONAL_WEIGHT * cg->diagonal[k]);
        const double norm = design->sum->dot(preconditioned, residual, size);
        goal = step == 0 ? CG_TOLERANCE * CG_TOLERANCE * norm : goal;
        if (!(norm > goal) || fsvm_monitor_stop_reason(design->team.monitor) != FSVM_RUNNING)
            break;
        const double ratio = step == 0 ? 0 : norm / last_norm;
        for (fsvm_index k = 0; k < size; k++)
            direction[k] = preconditioned[k] + ratio * direction[k];
        FSVM_TRY(multiply(context, direction, cg->product));
        const double curvature = design->sum->dot(direction, cg->product, size);
        if (!(curvature > 0))
            break;
        design->sum->axpy(x, norm / curvature, direction, size);
        design->sum->axpy(residual, -norm / curvature, cg->product, size);
        last_norm = norm;
    }
    return FSVM_OK;
}
