/* Routes each problem to the kernel solver or to the linear solvers, whichever suits it.
 *
 * With a linear kernel, C-SVC and epsilon-SVR are linear problems with a free intercept. Newton's
 * method is much the fastest on tall data, and it sees features whose squares a Gram matrix would
 * round away. On wide data, coordinate descent is tried for about as long as the kernel solver
 * would take, and the kernel solver goes on from there. With any other kernel, they can give it a
 * start if its matrix has a low rank: see factored_start.h. */
#ifndef FSVM_BATCH_ROUTE_H
#define FSVM_BATCH_ROUTE_H

#include "batch/problems.h"
#include "smo/solve.h"

typedef struct {
    const fsvm_matrix *matrix;
    const fsvm_kernel *kernel;
    const fsvm_simd *simd;
    int suits_linear_solvers; /* whether they could solve the problems, given their features */
    int has_linear_form;
    int avoids_kernel; /* whether all problems go to the linear solvers */
    double variance;   /* of the rows in feature space, or 0 if they do not show it */
    fsvm_smo_data smo; /* if some problem may need the kernel solver */
    fsvm_rows design;  /* and likewise for the linear ones */
} fsvm_router;

/* Prepares the data for problems whose sizes lie in this range. */
fsvm_status fsvm_route_prepare(fsvm_router *router, const fsvm_matrix *matrix,
                               const fsvm_kernel *kernel, const fsvm_batch *batch,
                               fsvm_solver solver, fsvm_index smallest, fsvm_index largest,
                               const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena);

/* Sends all later problems to the linear solvers, to retry those that the kernel solver gave up on.
 */
fsvm_status fsvm_route_avoid_kernel(fsvm_router *router, fsvm_team team, fsvm_arena *arena);

/* Whether a problem of this size goes only to the kernel solver, or only to the linear solvers. If
 * neither, it gets coordinate descent first and then the kernel solver. */
int fsvm_route_is_kernel(const fsvm_router *router, fsvm_index size);
int fsvm_route_is_linear(const fsvm_router *router, fsvm_index size);

/* Returns how many problems to solve side by side, and divides the settings' cache among them. */
int fsvm_route_concurrency(const fsvm_router *router, fsvm_index count, fsvm_index largest,
                           fsvm_team team, fsvm_smo_settings *settings);

/* Solves a binary model from its start. Its weights, if it gets any, lie in the arena. */
fsvm_status fsvm_route_solve(const fsvm_router *router, const fsvm_smo_settings *settings,
                             fsvm_team team, fsvm_binary *binary, fsvm_arena *arena);

#endif
