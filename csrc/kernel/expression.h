/* A kernel, as a postfix program: a term pushes a tile of values, and an operator combines the top
 * of the stack. A plain kernel is a program of one term. */
#ifndef FSVM_KERNEL_EXPRESSION_H
#define FSVM_KERNEL_EXPRESSION_H

#include "data/rows.h"
#include "kernel/terms/term.h"

enum { FSVM_MAX_STEPS = 128, FSVM_MAX_STACK = 32 };

typedef enum { FSVM_TERM, FSVM_ADD, FSVM_MULTIPLY, FSVM_SCALE } fsvm_operation;

typedef struct {
    fsvm_operation operation;
    const fsvm_term *term;      /* NULL for an operator */
    fsvm_parameters parameters; /* FSVM_SCALE multiplies by gamma */
    fsvm_span span;             /* the features that a term sees, or empty for all */
} fsvm_step;

/* With no steps, the kernel is precomputed: the data are its values. */
typedef struct {
    int n_steps;
    fsvm_step steps[FSVM_MAX_STEPS];
} fsvm_kernel;

/* Whether the step is a term with one of the properties of terms/term.h. */
static inline int fsvm_step_is(const fsvm_step *step, unsigned property)
{
    return step->term && (step->term->properties(&step->parameters) & property);
}

/* Within this many features, whatever the step says. */
static inline fsvm_span fsvm_step_span(const fsvm_step *step, fsvm_index n_features)
{
    return step->span.end == 0 ? (fsvm_span){0, n_features}
                               : (fsvm_span){fsvm_min(step->span.first, n_features),
                                             fsvm_min(step->span.end, n_features)};
}

static inline int fsvm_steps_see_the_same(const fsvm_step *a, const fsvm_step *b)
{
    return a->span.first == b->span.first && a->span.end == b->span.end;
}

/* Whether the kernel is a single term of all the features, with this property. */
static inline int fsvm_expression_is_one(const fsvm_kernel *kernel, unsigned property)
{
    return kernel->n_steps == 1 && kernel->steps[0].span.end == 0 &&
           fsvm_step_is(&kernel->steps[0], property);
}

static inline int fsvm_expression_is_linear(const fsvm_kernel *kernel)
{
    return fsvm_expression_is_one(kernel, FSVM_LINEAR);
}

/* The most tiles on the stack at once, or 0 if the program does not leave exactly one. */
int fsvm_expression_stack(const fsvm_kernel *kernel);

/* Whether any term is a function of this measure. */
int fsvm_expression_uses(const fsvm_kernel *kernel, fsvm_measure measure);

/* Whether any term sees only some of the features. */
int fsvm_expression_has_spans(const fsvm_kernel *kernel);

/* Whether any term is a function of x.z, and not of a distance. */
int fsvm_expression_uses_products(const fsvm_kernel *kernel);

/* The largest gamma of the terms of one measure, or 0. */
double fsvm_expression_largest_gamma(const fsvm_kernel *kernel, fsvm_measure measure);

/* A bound on the size of the kernel's values, given one on |x.z|. */
double fsvm_expression_bound(const fsvm_kernel *kernel, double largest_product);

#endif
