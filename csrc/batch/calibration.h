/* Fits a binary classifier's sigmoid to held-out decision values. A fold is the same problem with
 * its own rows fixed at 0. It starts from the whole solution, and shares its kernel values. */
#ifndef FSVM_BATCH_CALIBRATION_H
#define FSVM_BATCH_CALIBRATION_H

#include "batch/route.h"

/* Stores the pair's sigmoid, its held-out values and its folds' stop in out. */
fsvm_status fsvm_calibrate(const fsvm_router *router, const fsvm_batch *batch, fsvm_pair pair,
                           const fsvm_binary *fitted, const fsvm_smo_settings *settings,
                           fsvm_team team, const fsvm_batch_solutions *out);

#endif
