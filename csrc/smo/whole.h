/* Problems that fit in one block: the kernel matrix is computed once, in double precision, and from
 * then on it makes no difference whether the data were dense, sparse or precomputed. */
#ifndef FSVM_SMO_WHOLE_H
#define FSVM_SMO_WHOLE_H

#include "smo/run.h"

enum { FSVM_WHOLE_SIZE = 512 };

fsvm_status fsvm_whole_solve(fsvm_run *run);

#endif
