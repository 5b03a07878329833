#include "problems.h"

fsvm_dual problem_of(formulation kind, const fsvm_matrix *dense, double C)
{
    const fsvm_index n = dense->n_rows;
    fsvm_index *rows = check_take(n, sizeof *rows);
    double *target = check_take(n, sizeof *target);
    double *lower = check_take(n, sizeof *lower), *upper = check_take(n, sizeof *upper);
    for (fsvm_index i = 0; i < n; i++) {
        rows[i] = n - 1 - i;
        const double y = dense->values[rows[i] * dense->n_columns] + check_uniform() / 2;
        const double bound = i % 11 == 10 ? 0 : C;
        const int regression = kind == SVR || kind == NU_SVR;
        target[i] = regression ? y : (kind == C_SVC ? copysign(1, y) : 0);
        upper[i] = regression || kind == ONE_CLASS || y >= 0 ? bound : 0;
        lower[i] = regression || (kind != ONE_CLASS && y < 0) ? -bound : 0;
    }
    return (fsvm_dual){.size = n,
                       .rows = rows,
                       .target = target,
                       .lower = lower,
                       .upper = upper,
                       .epsilon = kind == SVR ? 0.1 : 0,
                       .budget = 0.4 * C * (double)n,
                       .coupling = kind == NU_SVC
                                       ? FSVM_NORM_FIXED
                                       : (kind == NU_SVR ? FSVM_NORM_BOUNDED : FSVM_ANY_PAIR),
                       .unit = kind == NU_SVC || kind == ONE_CLASS ? 0 : 1};
}

fsvm_solution problem_start(formulation kind, const fsvm_dual *problem)
{
    fsvm_solution start = {.beta = check_take(problem->size, sizeof(double)),
                           .residual = check_take(problem->size, sizeof(double))};
    double up = 0.7 * problem->budget, down = up;
    for (fsvm_index i = 0; (kind == NU_SVC || kind == ONE_CLASS) && i < problem->size; i++) {
        const double rise = fmin(up, problem->upper[i]), fall = fmin(down, -problem->lower[i]);
        start.beta[i] = rise - fall;
        up -= rise;
        down -= fall;
    }
    return start;
}

fsvm_linear_problem linear_problem_of(const fsvm_matrix *dense, int squared)
{
    const fsvm_dual dual = problem_of(C_SVC, dense, 1);
    double *cost = check_take(dual.size, sizeof *cost);
    for (fsvm_index i = 0; i < dual.size; i++)
        cost[i] = dual.upper[i] - dual.lower[i];
    return (fsvm_linear_problem){dual.size, dual.rows, dual.target, cost, 0, 1, 1, squared, 1};
}

static double *zeros(fsvm_index count)
{
    double *values = check_take(count, sizeof *values);
    for (fsvm_index i = 0; i < count; i++)
        values[i] = 0;
    return values;
}

fsvm_linear_solution linear_problem_start(fsvm_index n_weights, fsvm_index n_duals)
{
    return (fsvm_linear_solution){.w = zeros(n_weights), .beta = zeros(n_duals)};
}
