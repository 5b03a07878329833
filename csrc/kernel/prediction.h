/* The answers of a predictor for new rows. Those of a row have the same bits whichever rows come
 * with it. */
#ifndef FSVM_KERNEL_PREDICTION_H
#define FSVM_KERNEL_PREDICTION_H

#include "kernel/predictor.h"

/* Fills a line of fsvm_voting_width values for each row of x, and never holds the outputs of more
 * than a few rows. FSVM_OVERFLOW if one is not finite. */
fsvm_status fsvm_prediction_run(fsvm_predictor *predictor, const fsvm_matrix *x,
                                const fsvm_voting *voting, fsvm_team team, void *out);

#endif
