/* The functions of fsvm_term that all kernels have in common whose value is their measure. */
#ifndef FSVM_KERNEL_TERMS_IDENTITY_H
#define FSVM_KERNEL_TERMS_IDENTITY_H

#include "kernel/terms/term.h"

fsvm_argument fsvm_identity_argument(const fsvm_parameters *p);
void fsvm_identity_map(const fsvm_parameters *p, const fsvm_table *table, void *u,
                       fsvm_index count);

#endif
