/* Data whose values all lie on one grid, as bits, counts and pixels do. Each value is then
 * origin + step * code, where the code is a bit or a byte, and rows can be encoded as the points of
 * simd/integer.h. */
#ifndef FSVM_DATA_GRID_H
#define FSVM_DATA_GRID_H

#include "data/matrix.h"
#include "simd/integer.h"

typedef struct {
    fsvm_levels levels;             /* whose top is 1 for bits */
    fsvm_index n_features, n_words; /* of an encoded row */
} fsvm_grid;

/* What a sample of the rows shows. */
typedef struct {
    fsvm_grid grid; /* with a tolerance of 0 */
    double range;   /* from the origin to the largest value */
    double length;  /* the mean number of codes in a row that are not 0 */
} fsvm_grid_guess;

/* Returns whether the sample lies on a grid. Only encoding shows whether all the rows do. The guess
 * depends on the values alone, and not on how the matrix is stored. */
int fsvm_grid_find(const fsvm_matrix *matrix, fsvm_grid_guess *guess);

/* Returns the grid of bytes that includes this one, or as much of it as integer sums allow. */
fsvm_grid fsvm_grid_widen(fsvm_grid grid);

/* Writes the n_words of row i. Returns whether the row is on the grid. If it is not, the words are
 * those of some other row that is. */
int fsvm_grid_encode(const fsvm_grid *grid, const fsvm_simd *simd, const fsvm_matrix *matrix,
                     fsvm_index i, uint32_t *words);

/* Returns an encoded row, less the origin, as a sparse row that lies in scratch. */
fsvm_row fsvm_grid_decode(const fsvm_grid *grid, const uint32_t *words, double *scratch);

static inline fsvm_index fsvm_grid_scratch_length(const fsvm_grid *grid)
{
    return 2 * (grid->n_features + 1);
}

/* Whether integer tiles give this measure. Products and chi-squared need the origin at 0. */
static inline int fsvm_grid_supports(const fsvm_grid *grid, fsvm_measure measure)
{
    if (measure == FSVM_SQUARED_DISTANCE || measure == FSVM_MANHATTAN_DISTANCE)
        return 1;
    return grid->levels.origin == 0 && (measure != FSVM_CHI2_DISTANCE || grid->levels.top == 1);
}

/* Returns the formula for tiles of scale * measure + constant, where the measure is that of the
 * values and not of their codes. A normalised measure gives its product. */
static inline fsvm_integer_formula fsvm_grid_formula(const fsvm_grid *grid, fsvm_measure measure,
                                                     double scale, double constant,
                                                     fsvm_precision precision)
{
    const int is_linear = measure == FSVM_MANHATTAN_DISTANCE || measure == FSVM_CHI2_DISTANCE;
    const fsvm_integer_sum of_bytes = is_linear ? FSVM_BYTE_MINIMA : FSVM_BYTE_PRODUCTS;
    return (fsvm_integer_formula){
        .sum = grid->levels.top == 1 ? FSVM_BIT_PRODUCTS : of_bytes,
        .is_distance = fsvm_measure_is_distance(measure),
        .scale = scale * (is_linear ? grid->levels.step : grid->levels.step * grid->levels.step),
        .constant = constant,
        .precision = precision};
}

#endif
