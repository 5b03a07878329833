/* Fits a binary classifier's sigmoid to held-out decision values. A fold is the same problem with
 * its own rows fixed at 0. It starts from the whole solution, and shares its kernel values. */
#ifndef FSVM_BATCH_CALIBRATION_H
#define FSVM_BATCH_CALIBRATION_H

#include "batch/route.h"

/* *stop is FSVM_CONVERGED, or a limit that cut a fold short. */
fsvm_status fsvm_calibrate(const fsvm_router *router, const fsvm_batch *batch, fsvm_pair pair,
                           const fsvm_binary *fitted, const fsvm_smo_settings *settings,
                           fsvm_team team, double a_and_b[2], fsvm_stop *stop);

#endif
