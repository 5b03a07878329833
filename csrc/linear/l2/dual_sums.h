/* What dual coordinate descent keeps of a vector of dual variables, so that a row's decision value
 * (Q beta)_i costs one dot product. Q_ij is the product of the uncentred rows, plus rho. */
#ifndef FSVM_LINEAR_L2_DUAL_SUMS_H
#define FSVM_LINEAR_L2_DUAL_SUMS_H

#include "linear/l2/state.h"

typedef struct {
    const fsvm_l2_state *state;
    double rho; /* s^2 if the intercept is penalised, and otherwise the weight of sum(beta)^2 */
    /* Of the centred rows: X'beta or, if their products are known, XX'beta. */
    double *rows;
    double beta;   /* the sum of the variables */
    double centre; /* the sum of beta times centre_product */
} fsvm_dual_sums;

static inline double fsvm_dual_sums_centre_product(const fsvm_dual_sums *sums, fsvm_index i)
{
    const fsvm_design *design = &sums->state->design;
    const int needed = design->rows->centre_product && !fsvm_l2_has_free_bias(sums->state);
    return needed ? design->rows->centre_product[design->chosen[i]] : 0;
}

static inline fsvm_index fsvm_dual_sums_length(const fsvm_dual_sums *sums)
{
    const fsvm_rows *rows = sums->state->design.rows;
    return rows->products ? rows->count : rows->n_features;
}

/* Q_ii */
static inline double fsvm_dual_sums_diagonal(const fsvm_dual_sums *sums, fsvm_index i)
{
    const fsvm_design *design = &sums->state->design;
    return design->rows->squared_norm[design->chosen[i]] +
           2 * fsvm_dual_sums_centre_product(sums, i) + sums->rho;
}

/* (Q beta)_i */
static inline double fsvm_dual_sums_value(const fsvm_dual_sums *sums, fsvm_index i)
{
    const fsvm_design *design = &sums->state->design;
    const double centred = design->rows->products ? sums->rows[design->chosen[i]]
                                                  : fsvm_design_dot_features(design, i, sums->rows);
    return centred + sums->centre +
           (fsvm_dual_sums_centre_product(sums, i) + sums->rho) * sums->beta;
}

static inline void fsvm_dual_sums_add(fsvm_dual_sums *sums, fsvm_index i, double change)
{
    const fsvm_design *design = &sums->state->design;
    const fsvm_rows *rows = design->rows;
    if (rows->products)
        design->sum->axpy(sums->rows, change, rows->products + design->chosen[i] * rows->count,
                          rows->count);
    else
        fsvm_design_add_features(design, i, change, sums->rows);
    sums->beta += change;
    sums->centre += change * fsvm_dual_sums_centre_product(sums, i);
}

#endif
