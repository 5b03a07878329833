/* A row whose variable is 0, and whose scores are well away from m and M, affects neither the KKT
 * violation nor the duality gap. Gradient reconstruction need only prove that, and a residual in
 * single precision with a bound on its error (kernel/rounding.h) often can. Such a row is screened:
 * its residual is never computed in double precision. */
#ifndef FSVM_SMO_SCREENING_H
#define FSVM_SMO_SCREENING_H

#include "kernel/rounding.h"
#include "smo/state.h"

/* Whether, for every residual within the error bound of this one, the up score of variable i is
 * below both m and M, and its low score is above both. */
int fsvm_screening_clears(const fsvm_smo_state *state, const fsvm_rounding *rounding,
                          const fsvm_kkt_range *range, fsvm_index i, double residual);

/* Tries a sample of these variables, which are 0, to see whether screening them all would pay.
 * support and weights are the rows and values of those that are not 0. */
fsvm_status fsvm_screening_sample(const fsvm_smo_state *state, fsvm_gram *single, double bias,
                                  fsvm_list variables, fsvm_list support, const double *weights,
                                  int *pays);

#endif
