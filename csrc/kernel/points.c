#include "kernel/points.h"

#include <math.h>

#include "data/centre.h"
#include "data/row_products.h"

/* Limits on s = gamma |x - c|^2, the scaled squared norm of the point farthest from the centre c.
 * An expanded distance errs by s * epsilon in the exponent. At the first limit, that is 4e-12 in
 * double precision and 2e-3 in single, which the solver corrects when it reconstructs the gradient.
 * Direct differences err by sqrt(s) * epsilon, so single precision lasts up to the second. */
static const double MOST_EXPANDED = 0x1p14, MOST_SINGLE = 0x1p28;

/* Squares of values within this factor of 1 are safe in single precision. */
static const double SINGLE_RANGE = 1e12;

fsvm_points fsvm_points_borrow(const fsvm_matrix *matrix, const fsvm_kernel *kernel,
                               const fsvm_simd *simd)
{
    fsvm_points points = {.simd = simd, .kernel = kernel, .direct = 1};
    points.rows[FSVM_DOUBLE] = fsvm_rows_borrow(matrix);
    return points;
}

static double largest_scaled_norm(const fsvm_kernel *kernel, const fsvm_rows *rows)
{
    const double manhattan =
        fsvm_greater(fsvm_expression_largest_gamma(kernel, FSVM_MANHATTAN_DISTANCE),
                     fsvm_expression_largest_gamma(kernel, FSVM_CHI2_DISTANCE));
    return fsvm_greater(fsvm_expression_largest_gamma(kernel, FSVM_SQUARED_DISTANCE),
                        manhattan * manhattan) *
           rows->largest_squared_norm;
}

/* Whether some term cannot be computed from dot products, however near the points are. */
static int needs_differences(const fsvm_kernel *kernel)
{
    for (const fsvm_step *step = kernel->steps; step < kernel->steps + kernel->n_steps; step++)
        if (step->term && fsvm_measure_is_distance(step->term->measure) &&
            !(step->term->measure == FSVM_SQUARED_DISTANCE && fsvm_step_is(step, FSVM_SMOOTH)))
            return 1;
    return 0;
}

/* Distances gain from it. Whole products can be recovered, and no other measure can. */
static int centring_pays(const fsvm_kernel *kernel)
{
    return (fsvm_expression_uses(kernel, FSVM_SQUARED_DISTANCE) ||
            fsvm_expression_uses(kernel, FSVM_MANHATTAN_DISTANCE)) &&
           !fsvm_expression_uses(kernel, FSVM_CHI2_DISTANCE) &&
           !fsvm_expression_uses(kernel, FSVM_COSINE) &&
           !fsvm_expression_uses(kernel, FSVM_TANIMOTO) &&
           !(fsvm_expression_uses_products(kernel) && fsvm_expression_has_spans(kernel));
}

/* A bound on |x.z| among the rows before they were centred. */
static double largest_product(const fsvm_rows *rows)
{
    double largest = rows->largest_squared_norm;
    for (fsvm_index i = 0; rows->centre_product && i < rows->count; i++)
        largest = fsvm_greater(largest, rows->squared_norm[i] + 2 * rows->centre_product[i]);
    return largest;
}

static int in_single_range(double size)
{
    return size > 1 / SINGLE_RANGE && size < SINGLE_RANGE;
}

static int rows_fit_single(const fsvm_kernel *kernel, const fsvm_rows *rows, double product)
{
    return rows->layout != FSVM_INVERTED && largest_scaled_norm(kernel, rows) <= MOST_SINGLE &&
           in_single_range(sqrt(rows->largest_squared_norm)) && in_single_range(sqrt(product));
}

/* A precomputed matrix is not copied: kernel/precomputed.c converts values as it reads them. */
static void allow_single_precomputed(fsvm_points *points)
{
    const fsvm_rows *matrix = &points->rows[FSVM_DOUBLE];
    double largest = 0;
    for (fsvm_index i = 0; i < fsvm_min(matrix->count, matrix->n_features); i++)
        largest = fsvm_greater(largest, fabs(((const double *)fsvm_rows_get(matrix, i).values)[i]));
    points->has_single = in_single_range(largest);
    points->rows[FSVM_SINGLE] = (fsvm_rows){
        .precision = FSVM_SINGLE, .count = matrix->count, .n_features = matrix->n_features};
}

static fsvm_status prepare(fsvm_points *points, const fsvm_matrix *matrix, int is_for_fit,
                           int wants_single, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_kernel *kernel = points->kernel;
    if (fsvm_points_are_precomputed(points)) {
        if (wants_single)
            allow_single_precomputed(points);
        return FSVM_OK;
    }
    const int products = fsvm_expression_uses_products(kernel);
    fsvm_rows_recipe recipe = {.access = is_for_fit ? FSVM_TILE_ACCESS : FSVM_POINTER_ACCESS,
                               .needs_centre_product = products};
    if (centring_pays(kernel))
        FSVM_TRY(fsvm_centre_find(matrix, team, arena, &recipe.centre));
    fsvm_rows centred;
    FSVM_TRY(fsvm_rows_prepare(&centred, matrix, recipe, points->simd, team, arena));

    const double product = largest_product(&centred);
    const double bound = fsvm_expression_bound(kernel, product);
    if (products && !(isfinite(product) && isfinite(bound)))
        return FSVM_OVERFLOW;
    points->direct =
        needs_differences(kernel) || !(largest_scaled_norm(kernel, &centred) <= MOST_EXPANDED);
    /* Subtracting a far centre rounds, so exact differences need the rows as they came. */
    if (!points->direct || !centred.centre)
        points->rows[FSVM_DOUBLE] = centred;
    points->values_fit_single = in_single_range(bound);
    if (is_for_fit && !points->direct && !fsvm_expression_has_spans(kernel))
        FSVM_TRY(fsvm_row_products_add(&points->rows[FSVM_DOUBLE], points->simd, team, arena));
    points->has_single = wants_single && !points->rows[FSVM_DOUBLE].products &&
                         points->values_fit_single && rows_fit_single(kernel, &centred, product);
    return points->has_single ? fsvm_rows_narrow(&points->rows[FSVM_SINGLE], &centred, team, arena)
                              : FSVM_OK;
}

fsvm_status fsvm_points_prepare(fsvm_points *points, const fsvm_matrix *matrix,
                                const fsvm_kernel *kernel, const fsvm_simd *simd, fsvm_team team,
                                fsvm_arena *arena)
{
    *points = fsvm_points_borrow(matrix, kernel, simd);
    return prepare(points, matrix, 0, 0, team, arena);
}

fsvm_status fsvm_points_prepare_for_fit(fsvm_points *points, const fsvm_matrix *matrix,
                                        const fsvm_kernel *kernel, int wants_single,
                                        const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena)
{
    *points = fsvm_points_borrow(matrix, kernel, simd);
    return prepare(points, matrix, 1, wants_single, team, arena);
}

fsvm_status fsvm_points_prepare_others(const fsvm_points *points, fsvm_rows *others,
                                       const fsvm_matrix *matrix, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_rows *own = &points->rows[FSVM_DOUBLE];
    const fsvm_rows_recipe recipe = {.centre = own->centre,
                                     .needs_centre_product = own->centre_product != NULL,
                                     .must_be_sparse = own->layout == FSVM_INVERTED};
    if (points->direct && !recipe.must_be_sparse) {
        *others = fsvm_rows_borrow(matrix);
        return FSVM_OK;
    }
    return fsvm_rows_prepare(others, matrix, recipe, points->simd, team, arena);
}

/* The diagonal bounds the other entries only if the matrix is positive semidefinite. */
static double precomputed_magnitude(const fsvm_matrix *matrix, fsvm_index i)
{
    const fsvm_index n = matrix->n_rows, j = (i + 1) % n;
    const double own = fabs(matrix->values[i * n + i]), other = fabs(matrix->values[j * n + j]);
    const double between = fabs(matrix->values[i * n + j]);
    return between > 2 * sqrt(own) * sqrt(other) ? fsvm_greater(own, between) : own;
}

static double computed_magnitude(const fsvm_points *points, const fsvm_matrix *matrix, fsvm_index i,
                                 double *scratch)
{
    const fsvm_kernel *kernel = points->kernel;
    const fsvm_rows *rows = &points->rows[FSVM_DOUBLE];
    double product = 0;
    if (fsvm_expression_uses_products(kernel) && rows->squared_norm && !rows->centre) {
        product = rows->squared_norm[i];
    } else if (fsvm_expression_uses_products(kernel)) {
        const fsvm_row row = fsvm_matrix_read(matrix, i, scratch);
        product = points->simd->table[FSVM_DOUBLE]->sum->dot(row.values, row.values, row.length);
    }
    /* An expanded distance errs in proportion to the squared norms. Errors of both signs partly
     * cancel in a sum, so only a quarter is counted. */
    const double scaled_norm =
        points->direct
            ? 0
            : fsvm_expression_largest_gamma(kernel, FSVM_SQUARED_DISTANCE) * rows->squared_norm[i];
    return fsvm_expression_bound(kernel, product) * (1 + scaled_norm / 4);
}

fsvm_status fsvm_points_find_error_scales(fsvm_points *points, const fsvm_matrix *matrix,
                                          fsvm_arena *arena)
{
    double *scales = fsvm_arena_take(arena, matrix->n_rows, sizeof *scales);
    double *scratch = fsvm_arena_take(arena, fsvm_matrix_scratch_length(matrix), sizeof *scratch);
    for (fsvm_index i = 0; scratch && i < matrix->n_rows; i++)
        scales[i] = sqrt(fsvm_points_are_precomputed(points)
                             ? precomputed_magnitude(matrix, i)
                             : computed_magnitude(points, matrix, i, scratch));
    points->error_scales = scales;
    return arena->status;
}

double fsvm_points_cost(const fsvm_points *points, fsvm_precision precision)
{
    if (fsvm_points_are_precomputed(points) || points->rows[precision].products)
        return 1;
    const fsvm_rows *rows = &points->rows[precision];
    const double length = (double)rows->stored / (double)fsvm_max(rows->count, 1);
    double per_entry = points->direct ? 0.03 * (double)rows->n_features : 0.02 * length;
    if (rows->layout == FSVM_INVERTED)
        per_entry = (points->direct ? 2 : 0.05) * length;
    else if (rows->layout == FSVM_SPARSE && !points->direct)
        per_entry *= 1.5;
    else if (fsvm_expression_uses(points->kernel, FSVM_CHI2_DISTANCE))
        per_entry *= 3; /* for its divisions */
    return (per_entry + 0.2 * points->kernel->n_steps) * (precision == FSVM_DOUBLE ? 2 : 1);
}
