#ifndef FSVM_SMO_CERTIFICATE_H
#define FSVM_SMO_CERTIFICATE_H

#include "smo/variables.h"

/* Of any point, optimal or not, given its exact residual. */
fsvm_certificate fsvm_certificate_of(const fsvm_dual *problem, const fsvm_variables *x,
                                     const double *residual);

#endif
