/* A data set made ready for one kernel. Read-only once prepared, so threads and fits share it.
 *
 * A squared distance is cheapest as |x|^2 + |z|^2 - 2 x.z, which cancels when the points are far
 * from the origin. So they are centred first; and where gamma |x|^2 is still too large, as with
 * far-apart clusters, distances are summed from direct differences instead. Points on a grid are
 * encoded as integers where that is faster, and all their measures are then exact. */
#ifndef FSVM_KERNEL_POINTS_H
#define FSVM_KERNEL_POINTS_H

#include "data/rows.h"
#include "kernel/locality.h"

typedef struct {
    const fsvm_simd *simd;
    const fsvm_kernel *kernel;
    fsvm_rows rows[2];     /* by precision */
    int has_single;        /* whether rows[FSVM_SINGLE] exists */
    int values_fit_single; /* whether kernel values are within the range of a float */
    int direct;            /* whether distances are summed from x - z, and not expanded */
    int skips_map; /* whether tiles hold a term's argument, such as log2 K, in place of its value */
    const double *error_scales;    /* NULL until they are asked for */
    const fsvm_locality *locality; /* NULL, or what the matrix was sorted by. The owner sets it */
} fsvm_points;

typedef struct {
    /* Whether tiles will have only these points as columns. The rows may then be left in place, or
     * replaced by their products. */
    int is_for_fit;
    int wants_single; /* a copy in single precision, which is made only if it is accurate enough */
    int needs_reals;  /* even if the points lie on a grid */
} fsvm_points_recipe;

/* Returns FSVM_OVERFLOW if the kernel's values may not fit in double precision. */
fsvm_status fsvm_points_prepare(fsvm_points *points, const fsvm_matrix *matrix,
                                const fsvm_kernel *kernel, fsvm_points_recipe recipe,
                                const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena);

/* Returns unprepared points, whose tiles are slower. That suits points that are used only a few
 * times. */
fsvm_points fsvm_points_borrow(const fsvm_matrix *matrix, const fsvm_kernel *kernel,
                               const fsvm_simd *simd);

/* Prepares other rows with the centre of real points, so that they can be the columns of their
 * tiles. For integer points, fsvm_rows_encode does that. */
fsvm_status fsvm_points_prepare_others(const fsvm_points *points, fsvm_rows *others,
                                       const fsvm_matrix *matrix, fsvm_team team,
                                       fsvm_arena *arena);

/* Finds s such that K(x_i, x_j), and its rounding error over epsilon, are up to about s_i s_j. */
fsvm_status fsvm_points_find_error_scales(fsvm_points *points, const fsvm_matrix *matrix,
                                          fsvm_arena *arena);

/* An estimate of the time for one kernel value, in nanoseconds. It is a model, and the same on any
 * machine with the same instruction set. */
double fsvm_points_cost(const fsvm_points *points, fsvm_precision precision);

static inline int fsvm_points_are_precomputed(const fsvm_points *points)
{
    return points->kernel->n_steps == 0;
}

static inline int fsvm_points_are_integer(const fsvm_points *points)
{
    return points->rows[FSVM_DOUBLE].layout == FSVM_INTEGER;
}

#endif
