/* A working set of nearby points.
 *
 * With a kernel of distances, the directions in which the objective is flattest move nearby points
 * against each other. The worst violators lie far apart, so their subproblems miss those
 * directions. A neighbourhood of one violator holds them, as a subdomain does in Schwarz's method
 * for radial basis functions (Beatson, Light and Billings, 2001). Its kernel rows are also
 * negligible in the same places, so their tiles can be skipped. */
#ifndef FSVM_SMO_NEIGHBOURHOOD_H
#define FSVM_SMO_NEIGHBOURHOOD_H

#include "smo/kernel_rows.h"
#include "smo/working_set.h"

/* The candidates: unshrunk variables that are free, or violate their KKT condition or nearly. It
 * starts zeroed, and takes its memory on first use. */
typedef struct {
    fsvm_index count, *variable, *row;
    double *kernel_values, *ranking;
} fsvm_neighbourhood;

/* Selects the candidates nearest to the variable at this position, and a few of the worst violators
 * from anywhere. Through those, the others can change their sum. */
fsvm_status fsvm_neighbourhood_select(fsvm_neighbourhood *candidates, fsvm_working_set *set,
                                      fsvm_kernel_rows *rows, const fsvm_kkt_range *range,
                                      fsvm_index centre, int size);

#endif
