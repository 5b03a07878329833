/* The Cholesky factor of a row-major symmetric matrix, of which only the lower triangle is used. */
#ifndef FSVM_DATA_CHOLESKY_H
#define FSVM_DATA_CHOLESKY_H

#include "data/matrix.h"

typedef struct {
    const fsvm_table *table;
    fsvm_index size;
    double *matrix; /* size x size: the caller fills it, and factoring overwrites it */
    double *panel;
} fsvm_cholesky;

/* The caller may lower size afterwards. Failure is left in the arena. */
void fsvm_cholesky_init(fsvm_cholesky *cholesky, fsvm_index size, const fsvm_simd *simd,
                        fsvm_arena *arena);

/* Each diagonal entry is first raised by the rounding error that elimination can leave in it. Any
 * semidefinite matrix then has a factor, and a solve changes only along eigenvectors whose
 * eigenvalues are within that error. */
fsvm_status fsvm_cholesky_factor(const fsvm_cholesky *cholesky, fsvm_team team);

/* Replaces the vector by the matrix's inverse times it. */
void fsvm_cholesky_solve(const fsvm_cholesky *cholesky, double *vector);

/* Fills out with the inverse of a dense and plain matrix, which is raised as for its factor. */
fsvm_status fsvm_cholesky_invert(const fsvm_matrix *matrix, const fsvm_simd *simd, fsvm_team team,
                                 double *out);

#endif
