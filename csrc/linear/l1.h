/* Classification with the squared hinge and an L1 penalty, |w|_1 + |b| / s, by proximal Newton
 * steps (Yuan, Ho and Lin, 2012).
 *
 * The dual asks for |X'beta| <= 1 in every feature. The beta that the errors imply is scaled down
 * until that holds, and the best such point gives the gap. */
#ifndef FSVM_LINEAR_L1_H
#define FSVM_LINEAR_L1_H

#include "data/rows.h"
#include "linear/referee.h"

/* columns has a row for each feature. The problem has all the data's rows, in order. */
fsvm_status fsvm_l1_solve(const fsvm_rows *columns, const fsvm_linear_problem *problem,
                          fsvm_referee *referee, const fsvm_simd *simd, fsvm_team team,
                          fsvm_arena *arena);

#endif
