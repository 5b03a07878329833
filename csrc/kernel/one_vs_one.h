/* From the decision values of all pairs of classes to one answer for each row.
 *
 * Pairs run (0, 1), (0, 2) ... (k - 2, k - 1), and a positive value speaks for the first class. As
 * in scikit-learn, the only pair of two classes comes with the other sign. */
#ifndef FSVM_KERNEL_ONE_VS_ONE_H
#define FSVM_KERNEL_ONE_VS_ONE_H

#include "simd/simd.h"

typedef enum {
    FSVM_DECISIONS,     /* the values as they are */
    FSVM_CLASS_SCORES,  /* votes, plus a share of the confidence too small to outweigh one */
    FSVM_WINNERS,       /* the class with the most votes, as an fsvm_index */
    FSVM_PROBABILITIES, /* coupled by the second method of Wu, Lin and Weng (2004) */
} fsvm_answer;

typedef struct {
    fsvm_answer answer;
    fsvm_index n_classes, n_pairs;
    const fsvm_index
        *ranks; /* for winners: NULL, or each class's place in the order that settles ties */
    /* For probabilities: Platt's A and B of each pair, and whether each class had any weight. */
    const double *prob_a, *prob_b;
    const uint8_t *present;
} fsvm_voting;

/* The value of a pair for a row is values[pair * pair_stride + row * row_stride] +
 * intercepts[pair]. */
typedef struct {
    const double *values, *intercepts;
    fsvm_index n_rows, pair_stride, row_stride;
} fsvm_decisions;

static inline fsvm_index fsvm_pair_number(fsvm_index first, fsvm_index second, fsvm_index n_classes)
{
    return first * (2 * n_classes - first - 1) / 2 + second - first - 1;
}

/* The values of an answer for one row, each of eight bytes. */
fsvm_index fsvm_voting_width(const fsvm_voting *voting);

/* In doubles, for this many rows at once. */
fsvm_index fsvm_voting_scratch(const fsvm_voting *voting, fsvm_index n_rows);

/* Returns whether all the values were finite. */
int fsvm_voting_answer(const fsvm_voting *voting, const fsvm_decisions *decisions,
                       const fsvm_sum_ops *sum, double *scratch, void *out);

/* Returns the estimated time to answer one row from its values, in nanoseconds. */
static inline double fsvm_voting_cost(const fsvm_voting *voting)
{
    return (double)voting->n_pairs * (voting->answer == FSVM_PROBABILITIES ? 30 : 2);
}

enum { FSVM_IN_DOUBT = -1 };

/* Returns the class that beats every other by more than this error in one row, or FSVM_IN_DOUBT. */
fsvm_index fsvm_voting_sure_winner(const fsvm_voting *voting, const fsvm_decisions *decisions,
                                   fsvm_index row, double error);

static inline int fsvm_voting_can_be_on_demand(const fsvm_voting *voting)
{
    return voting->answer == FSVM_WINNERS && !voting->ranks && voting->n_classes > 2;
}

/* The winner of one row of a voting that can be on demand, from only the values that decide it:
 * about k log k of them. scratch is that of one row. Returns FSVM_IN_DOUBT if one of those is not
 * finite, or is within this error of 0. */
fsvm_index fsvm_voting_winner(const fsvm_voting *voting,
                              double (*value)(const void *context, fsvm_index first,
                                              fsvm_index second),
                              const void *context, double error, double *scratch);

#endif
