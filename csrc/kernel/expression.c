#include "kernel/expression.h"

int fsvm_expression_stack(const fsvm_kernel *kernel)
{
    int height = 0, tallest = 0;
    for (int s = 0; s < kernel->n_steps; s++) {
        const fsvm_step step = kernel->steps[s];
        if (step.term)
            height++;
        else if (step.operation != FSVM_SCALE)
            height--;
        if (height < 1)
            return 0;
        tallest = height > tallest ? height : tallest;
    }
    return height == 1 ? tallest : 0;
}

int fsvm_expression_uses(const fsvm_kernel *kernel, fsvm_measure measure)
{
    for (int s = 0; s < kernel->n_steps; s++)
        if (kernel->steps[s].term && kernel->steps[s].term->measure == measure)
            return 1;
    return 0;
}

int fsvm_expression_uses_products(const fsvm_kernel *kernel)
{
    for (int s = 0; s < kernel->n_steps; s++)
        if (kernel->steps[s].term && !fsvm_measure_is_distance(kernel->steps[s].term->measure))
            return 1;
    return 0;
}

int fsvm_expression_has_spans(const fsvm_kernel *kernel)
{
    for (int s = 0; s < kernel->n_steps; s++)
        if (kernel->steps[s].span.end > 0)
            return 1;
    return 0;
}

double fsvm_expression_largest_gamma(const fsvm_kernel *kernel, fsvm_measure measure)
{
    double largest = 0;
    for (int s = 0; s < kernel->n_steps; s++)
        if (kernel->steps[s].term && kernel->steps[s].term->measure == measure)
            largest = fsvm_greater(largest, kernel->steps[s].parameters.gamma);
    return largest;
}

double fsvm_expression_bound(const fsvm_kernel *kernel, double largest_product)
{
    double stack[FSVM_MAX_STACK] = {0};
    int top = -1;
    for (int s = 0; s < kernel->n_steps; s++) {
        const fsvm_step step = kernel->steps[s];
        switch (step.operation) {
        case FSVM_TERM:
            stack[++top] =
                step.term->bound ? step.term->bound(&step.parameters, largest_product) : 1;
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
            stack[top] *= step.parameters.gamma;
            break;
        }
    }
    return stack[0];
}
