#include "kernel/expression.h"

#include <math.h>

int fsvm_expression_stack(const fsvm_kernel *kernel)
{
    int height = 0, tallest = 0;
    for (int s = 0; s < kernel->n_steps; s++) {
        const fsvm_step step = kernel->steps[s];
        if (fsvm_expression_is_term(step))
            height++;
        else if (step.operation != FSVM_SCALE)
            height--;
        if (height < 1)
            return 0;
        tallest = height > tallest ? height : tallest;
    }
    return height == 1 ? tallest : 0;
}

int fsvm_expression_uses(const fsvm_kernel *kernel, fsvm_operation operation)
{
    for (int s = 0; s < kernel->n_steps; s++)
        if (kernel->steps[s].operation == operation)
            return 1;
    return 0;
}

int fsvm_expression_uses_products(const fsvm_kernel *kernel)
{
    return fsvm_expression_uses(kernel, FSVM_LINEAR) || fsvm_expression_uses(kernel, FSVM_POLY) ||
           fsvm_expression_uses(kernel, FSVM_SIGMOID);
}

double fsvm_expression_largest_gamma(const fsvm_kernel *kernel, fsvm_operation operation)
{
    double largest = 0;
    for (int s = 0; s < kernel->n_steps; s++)
        if (kernel->steps[s].operation == operation)
            largest = fsvm_greater(largest, kernel->steps[s].gamma);
    return largest;
}

double fsvm_expression_bound(const fsvm_kernel *kernel, double largest_product)
{
    double stack[FSVM_MAX_STACK] = {0};
    int top = -1;
    for (int s = 0; s < kernel->n_steps; s++) {
        const fsvm_step step = kernel->steps[s];
        const double argument = step.gamma * largest_product + fabs(step.coef0);
        switch (step.operation) {
        case FSVM_LINEAR:
            stack[++top] = largest_product;
            break;
        case FSVM_POLY:
            stack[++top] = pow(argument, step.degree);
            break;
        case FSVM_SIGMOID:
            stack[++top] = tanh(argument);
            break;
        case FSVM_RBF:
        case FSVM_LAPLACIAN:
            stack[++top] = 1;
            break;
        case FSVM_ADD:
            top--;
            stack[top] += stack[top + 1];
            break;
        case FSVM_MULTIPLY:
            top--;
            stack[top] *= stack[top + 1];
            break;
        case FSVM_SCALE:
            stack[top] *= step.gamma;
            break;
        }
    }
    return stack[0];
}
