/* A row whose variable is 0, and whose residual is well clear of a violation, enters no figure of
 * the certificate. A verdict needs only proof that it is clear, which single precision and a bound
 * on its error can give. Such a row is screened. */
#ifndef FSVM_SMO_SCREEN_H
#define FSVM_SMO_SCREEN_H

#include "kernel/rounding.h"
#include "smo/run.h"

/* Whether every residual within the bound of this one leaves variable i strictly inside both
 * extremes, and so on its own side of any bias between them. */
int fsvm_screen_clears(const fsvm_run *run, const fsvm_rounding *rounding,
                       const fsvm_extremes *extremes, fsvm_index i, double residual);

/* Tries a sample of these variables, which are 0, to see whether screening them all would pay.
 * support and weights are the rows and values of those that are not 0. */
fsvm_status fsvm_screen_try(const fsvm_run *run, fsvm_gram *single, double level,
                            fsvm_list variables, fsvm_list support, const double *weights,
                            int *pays);

#endif
