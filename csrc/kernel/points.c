#include "kernel/points.h"

#include <math.h>

/* The reach is the largest gamma |x - c|^2, and an expanded distance errs by reach * epsilon in the
 * exponent. At these limits, the farthest point's own entry is right to 4e-12 in double precision,
 * and to 2e-3 in single, which only steers. Direct differences err by sqrt(reach) * epsilon. */
static const double EXPANDED_REACH = 0x1p14, SINGLE_DIRECT_REACH = 0x1p28;

/* Squares of values within this factor of 1 are safe in single precision. */
static const double SINGLE_RANGE = 1e12;

fsvm_points fsvm_points_borrow(const fsvm_matrix *matrix, const fsvm_kernel *kernel,
                               const fsvm_simd *simd)
{
    fsvm_points points = {.simd = simd, .kernel = kernel, .direct = 1};
    points.rows[FSVM_DOUBLE] = fsvm_rows_borrow(matrix);
    return points;
}

static double reach_of(const fsvm_kernel *kernel, const fsvm_rows *rows)
{
    const double laplacian = fsvm_expression_largest_gamma(kernel, FSVM_LAPLACIAN);
    return fsvm_greater(fsvm_expression_largest_gamma(kernel, FSVM_RBF), laplacian * laplacian) *
           rows->largest_squared_norm;
}

/* A bound on |x.z| among the rows before they were centred. */
static double largest_product(const fsvm_rows *rows)
{
    double largest = rows->largest_squared_norm;
    for (fsvm_index i = 0; rows->centre_share && i < rows->count; i++)
        largest = fsvm_greater(largest, rows->squared_norm[i] + 2 * rows->centre_share[i]);
    return largest;
}

static int in_single_range(double size)
{
    return size > 1 / SINGLE_RANGE && size < SINGLE_RANGE;
}

static int rows_fit_single(const fsvm_kernel *kernel, const fsvm_rows *rows, double product)
{
    return rows->layout != FSVM_WIDE && reach_of(kernel, rows) <= SINGLE_DIRECT_REACH &&
           in_single_range(sqrt(rows->largest_squared_norm)) && in_single_range(sqrt(product));
}

/* There is no copy: kernel/stored.c narrows the values as it reads them. */
static void offer_single_blocks(fsvm_points *points)
{
    const fsvm_rows *matrix = &points->rows[FSVM_DOUBLE];
    double largest = 0;
    for (fsvm_index i = 0; i < fsvm_min(matrix->count, matrix->depth); i++)
        largest = fsvm_greater(largest, fabs(((const double *)fsvm_rows_get(matrix, i).values)[i]));
    points->has_single = in_single_range(largest);
    points->rows[FSVM_SINGLE] =
        (fsvm_rows){.precision = FSVM_SINGLE, .count = matrix->count, .depth = matrix->depth};
}

static fsvm_status prepare(fsvm_points *points, const fsvm_matrix *matrix, int wants_single,
                           fsvm_team team, fsvm_arena *arena)
{
    const fsvm_kernel *kernel = points->kernel;
    if (fsvm_points_are_precomputed(points)) {
        if (wants_single)
            offer_single_blocks(points);
        return FSVM_OK;
    }
    const int laplacian = fsvm_expression_uses(kernel, FSVM_LAPLACIAN);
    const int products = fsvm_expression_uses_products(kernel);
    fsvm_rows_recipe recipe = {.needs_centre_share = products};
    if (laplacian || fsvm_expression_uses(kernel, FSVM_RBF))
        recipe.centre = fsvm_rows_find_centre(matrix, arena);
    fsvm_rows centred;
    FSVM_TRY(fsvm_rows_prepare(&centred, matrix, recipe, points->simd, team, arena));

    const double product = largest_product(&centred);
    const double bound = fsvm_expression_bound(kernel, product);
    if (products && !(isfinite(product) && isfinite(bound)))
        return FSVM_OVERFLOW;
    points->direct = laplacian || !(reach_of(kernel, &centred) <= EXPANDED_REACH);
    /* Subtracting a far centre rounds, so exact differences need the rows as they came. */
    if (!points->direct || !centred.centre)
        points->rows[FSVM_DOUBLE] = centred;
    points->values_fit_single = in_single_range(bound);
    points->has_single =
        wants_single && points->values_fit_single && rows_fit_single(kernel, &centred, product);
    return points->has_single ? fsvm_rows_narrow(&points->rows[FSVM_SINGLE], &centred, arena)
                              : FSVM_OK;
}

fsvm_status fsvm_points_prepare(fsvm_points *points, const fsvm_matrix *matrix,
                                const fsvm_kernel *kernel, const fsvm_simd *simd, fsvm_team team,
                                fsvm_arena *arena)
{
    *points = fsvm_points_borrow(matrix, kernel, simd);
    return prepare(points, matrix, 0, team, arena);
}

fsvm_status fsvm_points_prepare_both(fsvm_points *points, const fsvm_matrix *matrix,
                                     const fsvm_kernel *kernel, const fsvm_simd *simd,
                                     fsvm_team team, fsvm_arena *arena)
{
    *points = fsvm_points_borrow(matrix, kernel, simd);
    return prepare(points, matrix, 1, team, arena);
}

fsvm_status fsvm_points_prepare_others(const fsvm_points *points, fsvm_rows *others,
                                       const fsvm_matrix *matrix, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_rows *own = &points->rows[FSVM_DOUBLE];
    const fsvm_rows_recipe recipe = {.centre = own->centre,
                                     .needs_centre_share = own->centre_share != NULL,
                                     .must_be_sparse = own->layout == FSVM_WIDE};
    if (points->direct && !recipe.must_be_sparse) {
        *others = fsvm_rows_borrow(matrix);
        return FSVM_OK;
    }
    return fsvm_rows_prepare(others, matrix, recipe, points->simd, team, arena);
}

double fsvm_points_cost(const fsvm_points *points, fsvm_precision precision)
{
    if (fsvm_points_are_precomputed(points))
        return 1;
    const fsvm_rows *rows = &points->rows[precision];
    const double length = (double)rows->stored / (double)fsvm_max(rows->count, 1);
    double per_entry = points->direct ? 0.03 * (double)rows->depth : 0.02 * length;
    if (rows->layout == FSVM_WIDE)
        per_entry = (points->direct ? 2 : 0.05) * length;
    else if (rows->layout == FSVM_SPARSE && !points->direct)
        per_entry *= 1.5;
    return (per_entry + 0.2 * points->kernel->n_steps) * (precision == FSVM_DOUBLE ? 2 : 1);
}
