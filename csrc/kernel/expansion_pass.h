/* One pass of some new rows over the vectors of a kernel expansion. */
#ifndef FSVM_KERNEL_EXPANSION_PASS_H
#define FSVM_KERNEL_EXPANSION_PASS_H

#include "kernel/predictor.h"

typedef struct {
    const fsvm_predictor *model;
    const fsvm_voting *voting;
    fsvm_team team;
    const fsvm_points *points; /* the vectors, in one of the model's forms */
    /* The new rows, prepared for those points. In single precision the answers must be winners, and
     * those that the model's bound on rounding cannot vouch for are FSVM_IN_DOUBT. */
    const fsvm_rows *rows;
    const fsvm_locality *locality;     /* NULL, or what the rows are sorted by */
    const fsvm_packed_vectors *packed; /* NULL, or the points packed: rows then go one by one */
    void *out;                         /* has a line for each of the rows */
} fsvm_expansion_pass;

/* Answers the listed rows, of which there are some. FSVM_OVERFLOW if a value is not finite. */
fsvm_status fsvm_expansion_pass_run(const fsvm_expansion_pass *pass, fsvm_list listed,
                                    fsvm_arena *arena);

#endif
