/* The functions of fsvm_term that all kernels exp(-gamma * distance) have in common. */
#ifndef FSVM_KERNEL_TERMS_EXPONENTIAL_H
#define FSVM_KERNEL_TERMS_EXPONENTIAL_H

#include "kernel/terms/term.h"

fsvm_argument fsvm_exponential_argument(const fsvm_parameters *p);
void fsvm_exponential_map(const fsvm_parameters *p, const fsvm_table *table, void *u,
                          fsvm_index count);
double fsvm_exponential_derivative(const fsvm_parameters *p, const fsvm_table *table, double *u,
                                   double *values, fsvm_index count);
double fsvm_exponential_second_derivative(const fsvm_parameters *p, double u, double value);
double fsvm_exponential_cutoff(const fsvm_parameters *p, double fraction);

#endif
