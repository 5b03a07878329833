/* The eigenproblem of diag(poles) + rho z z', where the poles rise strictly, rho > 0 and z has no
 * zero. Its eigenvalues are the roots of 1 / rho + sum z_i^2 / (poles_i - x), one above each pole.
 *
 * Gu and Eisenstat, "A stable and efficient algorithm for the rank-one modification of the
 * symmetric eigenproblem", 1994. */
#ifndef FSVM_DATA_SECULAR_H
#define FSVM_DATA_SECULAR_H

#include "base/threads.h"

/* The root is pole + offset, for the nearest pole. One double would lose digits of that offset. */
typedef struct {
    double pole, offset;
} fsvm_root;

typedef struct {
    fsvm_index size;
    double rho;
    double *poles, *z;
    fsvm_root *roots;
} fsvm_secular;

/* Fills the roots, and then moves z by a few roundings to where they are exact. That makes the
 * eigenvectors orthogonal, however close the roots are. */
fsvm_status fsvm_secular_solve(fsvm_secular *problem, fsvm_team team);

/* The unit eigenvector of a root of a solved problem. */
void fsvm_secular_vector(const fsvm_secular *problem, fsvm_index root, double *vector);

#endif
