/* The descriptor of a built-in kernel, which is one term of a kernel expression:
 *
 *     K(x, z) = map(u),  with the argument  u = scale * m(x, z) + constant
 *
 * and the measure m a dot product or a distance. All other code asks the descriptor, and none knows
 * a kernel by name. docs/contributing.md says how to add one. */
#ifndef FSVM_KERNEL_TERMS_TERM_H
#define FSVM_KERNEL_TERMS_TERM_H

#include "simd/simd.h"

/* In a kernel of a distance, gamma must be the inverse of a typical value of the measure: it
 * decides how accurately distances are computed. */
typedef struct {
    double gamma, coef0;
    int degree;
} fsvm_parameters;

typedef struct {
    double scale, constant;
} fsvm_argument;

/* Each property enables a feature or a shortcut, so it is always safe to leave one out. */
enum {
    /* Every Gram matrix is positive semidefinite. */
    FSVM_SEMIDEFINITE = 1,
    /* K is twice differentiable in x, and so has a Hessian. A squared distance may then be expanded
       as |x|^2 + |z|^2 - 2 x.z, which can round to just below 0. */
    FSVM_SMOOTH = 2,
    /* K = exp(-gamma * m) for a distance m, and u = log2 K. Used by gammas.h and rounding.h. */
    FSVM_EXPONENTIAL = 4,
    /* K = x.z */
    FSVM_LINEAR = 8,
};

/* Arrays hold count values, a multiple of the table's lanes. */
typedef struct {
    const char *name;
    const char *parameter_names[4]; /* those that users set, then NULL */
    fsvm_measure measure;
    unsigned (*properties)(const fsvm_parameters *p);
    fsvm_argument (*argument)(const fsvm_parameters *p);
    /* Replaces each u by K, in the table's precision. */
    void (*map)(const fsvm_parameters *p, const fsvm_table *table, void *u, fsvm_index count);
    /* Replaces each u by (dK/dm) / c, and returns c: a constant that the caller applies for free.
     * Also writes K to values, unless that is NULL. NULL for a normalised measure, which K must
     * equal. */
    double (*derivative)(const fsvm_parameters *p, const fsvm_table *table, double *u,
                         double *values, fsvm_index count);
    /* d^2K/dm^2 at one u, where the kernel has this value. NULL if it is never FSVM_SMOOTH. */
    double (*second_derivative)(const fsvm_parameters *p, double u, double value);
    /* A bound on |K|, given one on |x.z|. NULL stands for 1. */
    double (*bound)(const fsvm_parameters *p, double largest_product);
    /* For a kernel of a distance that falls towards 0: the measure beyond which K is at most this
     * fraction of K(x, x). NULL for any other. */
    double (*cutoff)(const fsvm_parameters *p, double fraction);
} fsvm_term;

/* The registry: every kernel that terms/meson.build lists, then NULL. */
extern const fsvm_term *const fsvm_terms[];

#endif
