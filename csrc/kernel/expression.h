/* A kernel, as a postfix program: a term pushes a tile of values, and an operator combines the top
 * of the stack. A plain kernel is a program of one term. */
#ifndef FSVM_KERNEL_EXPRESSION_H
#define FSVM_KERNEL_EXPRESSION_H

#include "base/status.h"

enum { FSVM_MAX_STEPS = 128, FSVM_MAX_STACK = 32 };

typedef enum {
    FSVM_LINEAR,    /* x.z */
    FSVM_POLY,      /* (gamma x.z + coef0)^degree */
    FSVM_SIGMOID,   /* tanh(gamma x.z + coef0) */
    FSVM_RBF,       /* exp(-gamma |x - z|_2^2) */
    FSVM_LAPLACIAN, /* exp(-gamma |x - z|_1) */
    FSVM_ADD,
    FSVM_MULTIPLY,
    FSVM_SCALE, /* by gamma */
} fsvm_operation;

typedef struct {
    fsvm_operation operation;
    double gamma, coef0;
    int degree;
} fsvm_step;

/* With no steps, the kernel is precomputed: the data are its values. */
typedef struct {
    int n_steps;
    fsvm_step steps[FSVM_MAX_STEPS];
} fsvm_kernel;

static inline int fsvm_expression_is_term(fsvm_step step)
{
    return step.operation < FSVM_ADD;
}

/* The most tiles on the stack at once, or 0 if the program does not leave exactly one. */
int fsvm_expression_stack(const fsvm_kernel *kernel);

int fsvm_expression_uses(const fsvm_kernel *kernel, fsvm_operation operation);

/* Whether any term is a function of x.z. */
int fsvm_expression_uses_products(const fsvm_kernel *kernel);

/* The largest gamma of the terms of one kind, or 0. */
double fsvm_expression_largest_gamma(const fsvm_kernel *kernel, fsvm_operation operation);

/* A bound on the size of the kernel's values, given one on |x.z|. */
double fsvm_expression_bound(const fsvm_kernel *kernel, double largest_product);

#endif
