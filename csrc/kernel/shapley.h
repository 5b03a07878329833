/* Interventional Shapley values of a sum of kernels that are products over the features.
 *
 * The features are grouped into players. If one vector's kernel has the factor a[j] for player j at
 * the row, and b[j] at a background row, then by Owen's (1972) multilinear extension the player's
 * value is (a[j] - b[j]) times the integral over [0, 1] of the product of the other players'
 * t a[k] + (1 - t) b[k]. */
#ifndef FSVM_KERNEL_SHAPLEY_H
#define FSVM_KERNEL_SHAPLEY_H

#include "base/threads.h"
#include "simd/simd.h"

enum { FSVM_N_DISTANCES = 3 };

/* K = exp(-sum of gamma * term), over the features and the squared, Manhattan and chi2 distances.
 * All arrays are dense, in C order. */
typedef struct {
    fsvm_index n_features, n_players, n_vectors, n_outputs;
    const fsvm_index *player_of; /* each feature */
    const double *gammas;        /* FSVM_N_DISTANCES x n_features */
    const double *vectors;       /* n_vectors x n_features */
    const double *coefficients;  /* n_outputs x n_vectors */
} fsvm_product_model;

/* Adds the means over the background to out, which is n_rows x n_players x n_outputs. */
fsvm_status fsvm_shapley_values(const fsvm_product_model *model, const double *rows,
                                fsvm_index n_rows, const double *background,
                                fsvm_index n_background, const fsvm_simd *simd, fsvm_team team,
                                double *out);

#endif
