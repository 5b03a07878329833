#include "kernel/points.h"

#include <math.h>

#include "data/centre.h"
#include "data/row_products.h"

/* Limits on s = gamma |x - c|^2, the scaled squared norm of the point farthest from the centre c.
 * An expanded distance errs by s * epsilon in the exponent. At the first limit, that is 4e-12 in
 * double precision and 2e-3 in single, which the solver corrects when it reconstructs the gradient.
 * Direct differences err by sqrt(s) * epsilon, so single precision lasts up to the second. */
static const double MOST_EXPANDED = 0x1p14, MOST_SINGLE = 0x1p28;

/* Values may be this far off a grid, relative to their size: a few roundings, as centring costs. */
static const double GRID_TOLERANCE = 4 * DBL_EPSILON;

/* Estimated nanoseconds for a feature of a dense product in single precision, and for a map. */
static const double FEATURE_COST = 0.02, MAP_COST = 0.2;

/* Encoded rows may take this many words for each non-zero, which is what a real copy would take. */
enum { MOST_WORDS_PER_NON_ZERO = 4 };

/* Squares of values within this factor of 1 are safe in single precision. */
static const double SINGLE_RANGE = 1e12;

fsvm_points fsvm_points_borrow(const fsvm_matrix *matrix, const fsvm_kernel *kernel,
                               const fsvm_simd *simd)
{
    fsvm_points points = {.simd = simd, .kernel = kernel, .direct = 1};
    points.rows[FSVM_DOUBLE] = fsvm_rows_borrow(matrix);
    return points;
}

static double scaled_norm(const fsvm_kernel *kernel, double squared_norm)
{
    const double manhattan =
        fsvm_greater(fsvm_expression_largest_gamma(kernel, FSVM_MANHATTAN_DISTANCE),
                     fsvm_expression_largest_gamma(kernel, FSVM_CHI2_DISTANCE));
    return fsvm_greater(fsvm_expression_largest_gamma(kernel, FSVM_SQUARED_DISTANCE),
                        manhattan * manhattan) *
           squared_norm;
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
    return rows->layout != FSVM_INVERTED &&
           scaled_norm(kernel, rows->largest_squared_norm) <= MOST_SINGLE &&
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

/* Returns the estimated nanoseconds for a measure of real rows in single precision. */
static double real_cost(const fsvm_kernel *kernel, fsvm_layout layout, int direct, double length,
                        fsvm_index n_features)
{
    if (layout == FSVM_INVERTED)
        return (direct ? 5 : 2.5) * FEATURE_COST * length;
    if (layout == FSVM_SPARSE && !direct)
        return 1.5 * FEATURE_COST * length;
    const double divisions = fsvm_expression_uses(kernel, FSVM_CHI2_DISTANCE) ? 3 : 1;
    return (direct ? 1.5 * divisions : 1) * FEATURE_COST * (double)n_features;
}

/* The same for integer rows, in either precision. */
static double integer_cost(const fsvm_points *points, const fsvm_grid *grid)
{
    const fsvm_measure measure = points->kernel->steps[0].term->measure;
    const fsvm_integer_sum sum = fsvm_grid_formula(grid, measure, 1, 0, FSVM_DOUBLE).sum;
    const double words = (double)(grid->n_words - FSVM_HEADER_WORDS);
    return FEATURE_COST * (points->simd->integer->word_cost[sum] * words + FSVM_HEADER_WORDS);
}

static int grid_suits(const fsvm_kernel *kernel, const fsvm_grid_guess *guess)
{
    int suits = !fsvm_expression_has_spans(kernel) && in_single_range(guess->grid.levels.step) &&
                scaled_norm(kernel, guess->range * guess->range) <= MOST_SINGLE;
    for (const fsvm_step *step = kernel->steps; step < kernel->steps + kernel->n_steps; step++)
        suits &= !step->term || fsvm_grid_supports(&guess->grid, step->term->measure);
    return suits;
}

/* A fit computes most values in single precision, and some in double at twice the cost. */
static int grid_pays(const fsvm_points *points, const fsvm_grid_guess *guess)
{
    const fsvm_kernel *kernel = points->kernel;
    const fsvm_grid *grid = &guess->grid;
    const fsvm_layout layout = fsvm_rows_layout_for(guess->length, grid->n_features);
    const double reals =
        real_cost(kernel, layout, needs_differences(kernel), guess->length, grid->n_features);
    return integer_cost(points, grid) < 1.25 * reals &&
           (double)grid->n_words <= MOST_WORDS_PER_NON_ZERO * (guess->length + FSVM_HEADER_WORDS);
}

/* Encodes the rows if they all lie on a grid that pays. Otherwise leaves them as they were. */
static fsvm_status try_grid(const fsvm_points *points, const fsvm_matrix *matrix, int is_for_fit,
                            fsvm_rows *rows, fsvm_team team, fsvm_arena *arena)
{
    fsvm_grid_guess guess;
    if (!fsvm_grid_find(matrix, &guess))
        return FSVM_OK;
    /* Looking up the products of wide rows beats even integers. */
    if (is_for_fit && !needs_differences(points->kernel) &&
        fsvm_rows_are_wide(matrix->n_rows, matrix->n_columns) &&
        fsvm_rows_layout_for(guess.length, matrix->n_columns) == FSVM_DENSE)
        return FSVM_OK;
    /* A kernel that is narrower than the range would magnify a value's distance from the grid. */
    if (scaled_norm(points->kernel, guess.range * guess.range) <= 1)
        guess.grid.levels.tolerance = GRID_TOLERANCE;
    while (grid_suits(points->kernel, &guess) && grid_pays(points, &guess)) {
        fsvm_rows encoded;
        fsvm_index n_off_grid;
        FSVM_TRY(fsvm_rows_encode(&encoded, matrix, &guess.grid, NULL, &n_off_grid, points->simd,
                                  team, arena));
        if (n_off_grid == 0)
            *rows = encoded;
        /* A sample of counts can show nothing but 0 and 1. */
        const fsvm_grid wider = fsvm_grid_widen(guess.grid);
        if (n_off_grid == 0 || wider.levels.top == guess.grid.levels.top)
            break;
        guess.grid = wider;
    }
    return FSVM_OK;
}

/* Checks the range of the kernel's values, and makes the single-precision copy of these rows. */
static fsvm_status finish(fsvm_points *points, const fsvm_rows *rows, int wants_single,
                          fsvm_team team, fsvm_arena *arena)
{
    const fsvm_kernel *kernel = points->kernel;
    const double product = largest_product(rows), bound = fsvm_expression_bound(kernel, product);
    if (fsvm_expression_uses_products(kernel) && !(isfinite(product) && isfinite(bound)))
        return FSVM_OVERFLOW;
    points->values_fit_single = in_single_range(bound);
    points->has_single =
        wants_single && points->values_fit_single && rows_fit_single(kernel, rows, product);
    return points->has_single ? fsvm_rows_narrow(&points->rows[FSVM_SINGLE], rows, team, arena)
                              : FSVM_OK;
}

static fsvm_status prepare_reals(fsvm_points *points, const fsvm_matrix *matrix,
                                 fsvm_points_recipe recipe, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_kernel *kernel = points->kernel;
    fsvm_rows_recipe of_rows = {.access =
                                    recipe.is_for_fit ? FSVM_TILE_ACCESS : FSVM_POINTER_ACCESS,
                                .needs_centre_product = fsvm_expression_uses_products(kernel)};
    if (centring_pays(kernel))
        FSVM_TRY(fsvm_centre_find(matrix, team, arena, &of_rows.centre));
    fsvm_rows centred, *rows = &points->rows[FSVM_DOUBLE];
    FSVM_TRY(fsvm_rows_prepare(&centred, matrix, of_rows, points->simd, team, arena));
    points->direct = needs_differences(kernel) ||
                     !(scaled_norm(kernel, centred.largest_squared_norm) <= MOST_EXPANDED);
    /* Subtracting a far centre rounds, so exact differences need the rows as they came. */
    if (!points->direct || !centred.centre)
        *rows = centred;
    if (recipe.is_for_fit && !points->direct && !fsvm_expression_has_spans(kernel))
        FSVM_TRY(fsvm_row_products_add(rows, points->simd, team, arena));
    return finish(points, &centred, recipe.wants_single && !rows->products, team, arena);
}

fsvm_status fsvm_points_prepare(fsvm_points *points, const fsvm_matrix *matrix,
                                const fsvm_kernel *kernel, fsvm_points_recipe recipe,
                                const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena)
{
    *points = fsvm_points_borrow(matrix, kernel, simd);
    if (fsvm_points_are_precomputed(points)) {
        if (recipe.wants_single)
            allow_single_precomputed(points);
        return FSVM_OK;
    }
    fsvm_rows *rows = &points->rows[FSVM_DOUBLE];
    if (!recipe.needs_reals)
        FSVM_TRY(try_grid(points, matrix, recipe.is_for_fit, rows, team, arena));
    return fsvm_points_are_integer(points) ? finish(points, rows, recipe.wants_single, team, arena)
                                           : prepare_reals(points, matrix, recipe, team, arena);
}

fsvm_status fsvm_points_prepare_others(const fsvm_points *points, fsvm_rows *others,
                                       const fsvm_matrix *matrix, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_rows *own = &points->rows[FSVM_DOUBLE];
    const fsvm_rows_recipe recipe = {.centre = own->centre,
                                     .needs_centre_product = own->centre_product != NULL,
                                     .sums_in_order = 1,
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
    const double cancelled =
        points->direct
            ? 0
            : fsvm_expression_largest_gamma(kernel, FSVM_SQUARED_DISTANCE) * rows->squared_norm[i];
    return fsvm_expression_bound(kernel, product) * (1 + cancelled / 4);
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
    const double maps = MAP_COST * points->kernel->n_steps;
    const double factor = precision == FSVM_DOUBLE ? 2 : 1;
    if (rows->layout == FSVM_INTEGER)
        return integer_cost(points, &rows->grid) + factor * maps;
    const double length = (double)rows->stored / (double)fsvm_max(rows->count, 1);
    return factor * (maps + real_cost(points->kernel, rows->layout, points->direct, length,
                                      rows->n_features));
}
