/* The line search of a proximal Newton step, from w along d = trial - w. */
#ifndef FSVM_LINEAR_L1_LINE_SEARCH_H
#define FSVM_LINEAR_L1_LINE_SEARCH_H

#include "linear/l1/subproblem.h"

/* Moves the state's w, and returns the length of the step: 1 if that meets Armijo's condition, and
 * otherwise about the best length. */
double fsvm_l1_line_search(fsvm_l1_subproblem *sub);

#endif
