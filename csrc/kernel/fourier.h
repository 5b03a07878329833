/* The cosines of random Fourier features (Rahimi and Recht, 2007), which are most of their cost. */
#ifndef FSVM_KERNEL_FOURIER_H
#define FSVM_KERNEL_FOURIER_H

#include "base/arena.h"
#include "base/threads.h"
#include "simd/simd.h"

/* Replaces each angles[i][j] by amplitude * cos(angles[i][j] + phases[j]). FSVM_OVERFLOW if an
 * angle is so large that it has no digits after the point. */
fsvm_status fsvm_fourier_finish(double *angles, fsvm_index n_rows, fsvm_index width,
                                const double *phases, double amplitude, const fsvm_simd *simd,
                                fsvm_team team);

#endif
