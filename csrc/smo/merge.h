/* Variables at one point, with one target and on the same sides of 0, act only through their sum.
 * So they are solved as one variable, whose box is the sum of theirs. That problem has the same
 * residuals, objective and KKT violation, and its kernel matrix is smaller in both directions.
 *
 * Where the points have locality, the merged variables are also put in the order of its leaves. */
#ifndef FSVM_SMO_MERGE_H
#define FSVM_SMO_MERGE_H

#include "kernel/locality.h"
#include "smo/problem.h"

typedef struct {
    fsvm_dual problem;
    fsvm_solution solution;
    fsvm_index *into;  /* the merged variable of each of the original ones */
    double *remaining; /* scratch for each merged variable */
} fsvm_merger;

/* unique_rows numbers the rows, as data/duplicates.h does. Either it or locality may be NULL. */
fsvm_status fsvm_merge(fsvm_merger *merger, const fsvm_dual *problem, const fsvm_solution *start,
                       const fsvm_index *unique_rows, const fsvm_locality *locality,
                       fsvm_arena *arena);

/* Turns the merged solution into one of the original problem. Copies are filled to their bounds one
 * after another, so at most one of them is free. */
void fsvm_merge_undo(const fsvm_merger *merger, const fsvm_dual *problem, fsvm_solution *solution);

#endif
