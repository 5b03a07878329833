#include "kernel/predictor.h"

static fsvm_index pair_number(fsvm_index label, fsvm_index line, fsvm_index n_classes)
{
    return line < label ? fsvm_pair_number(line, label, n_classes)
                        : fsvm_pair_number(label, line + 1, n_classes);
}

/* Most vectors support only a few of their class's pairs, so the zeros are left out. */
static fsvm_status list_sparse_weights(fsvm_predictor *predictor, const fsvm_index *order,
                                       fsvm_arena *arena)
{
    const fsvm_expansion *model = &predictor->expansion;
    const fsvm_index n_lines = model->n_classes > 1 ? model->n_classes - 1 : predictor->n_outputs;
    fsvm_index count = 0;
    for (fsvm_index e = 0; e < n_lines * model->n_vectors; e++)
        count += model->coefficients[e] != 0;
    fsvm_index *starts = fsvm_arena_take(arena, model->n_vectors + 1, sizeof *starts);
    int32_t *outputs = fsvm_arena_take(arena, count + 1, sizeof *outputs);
    double *weights = fsvm_arena_take(arena, count + 1, sizeof *weights);
    FSVM_TRY(arena->status);

    fsvm_index at = starts[0] = 0;
    for (fsvm_index point = 0; point < model->n_vectors; point++) {
        const fsvm_index s = order ? order[point] : point;
        fsvm_index label = 0;
        while (s >= predictor->class_starts[label + 1])
            label++;
        for (fsvm_index line = 0; line < n_lines; line++) {
            weights[at] = model->coefficients[line * model->n_vectors + s];
            outputs[at] =
                (int32_t)(model->n_classes > 1 ? pair_number(label, line, model->n_classes) : line);
            at += weights[at] != 0 && at < count;
        }
        starts[point + 1] = at;
    }
    predictor->sparse_weights = (fsvm_sparse_weights){starts, outputs, weights};
    return FSVM_OK;
}

/* The vectors stay real too, for new rows that are off their grid. */
static fsvm_status prepare_points(fsvm_predictor *predictor, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_expansion *model = &predictor->expansion;
    fsvm_matrix vectors = model->vectors;
    const fsvm_locality *locality = NULL;
    predictor->points = fsvm_points_borrow(&vectors, &model->kernel, predictor->simd);
    if (model->support || model->n_vectors == 0)
        return FSVM_OK;
    /* Votes on demand read the kernel values class by class. */
    const int has_few_classes = model->n_classes < FSVM_LEAST_CLASSES_ON_DEMAND;
    if (has_few_classes)
        FSVM_TRY(fsvm_locality_find(&locality, &vectors, &model->kernel, team, arena));
    const fsvm_points_recipe recipe = {
        .wants_single = model->n_classes > 1 && has_few_classes &&
                        fsvm_expression_is_one(&model->kernel, FSVM_EXPONENTIAL)};
    FSVM_TRY(fsvm_points_prepare(&predictor->points, &vectors, &model->kernel, recipe,
                                 predictor->simd, team, arena));
    if (fsvm_points_are_integer(&predictor->points)) {
        predictor->integer_points = predictor->points;
        FSVM_TRY(fsvm_points_prepare(&predictor->points, &vectors, &model->kernel,
                                     (fsvm_points_recipe){.needs_reals = 1}, predictor->simd, team,
                                     arena));
    }
    predictor->points.locality = predictor->integer_points.locality = locality;
    return FSVM_OK;
}

/* Returns the largest size of a point's coefficients in any output. */
static double largest_coefficient(const fsvm_predictor *predictor, fsvm_index point)
{
    if (predictor->n_outputs == 1)
        return fabs(predictor->coefficients[point]);
    const fsvm_sparse_weights *sparse = &predictor->sparse_weights;
    double largest = 0;
    for (fsvm_index e = sparse->starts[point]; e < sparse->starts[point + 1]; e++)
        largest = fsvm_greater(largest, fabs(sparse->weights[e]));
    return largest;
}

static fsvm_status prepare_label_rounding(fsvm_predictor *predictor, fsvm_arena *arena)
{
    const fsvm_points *points = fsvm_predictor_best_points(predictor);
    const fsvm_index count = predictor->expansion.n_vectors;
    if (!fsvm_rounding_is_bounded(points))
        return FSVM_OK;
    double *sizes = fsvm_arena_take(arena, count, sizeof *sizes);
    FSVM_TRY(arena->status);
    for (fsvm_index point = 0; point < count; point++)
        sizes[point] = largest_coefficient(predictor, point);
    /* One output is summed in groups, and each of several one term at a time. */
    const fsvm_index terms = fsvm_predictor_single_terms(predictor);
    const fsvm_index additions =
        predictor->n_outputs > 1 ? terms : FSVM_TILE_ROW_MULTIPLE + terms / FSVM_TILE_ROW_MULTIPLE;
    predictor->label_rounding = fsvm_weighted_rounding_of(points, sizes, additions);
    return FSVM_OK;
}

static double find_order_rounding(const fsvm_predictor *predictor)
{
    const fsvm_expansion *model = &predictor->expansion;
    double largest = 0;
    if (model->n_classes < FSVM_LEAST_CLASSES_ON_DEMAND || !predictor->sparse_weights.starts)
        return 0;
    for (fsvm_index label = 0; label < model->n_classes; label++) {
        double total = 0;
        for (fsvm_index s = 0; s < model->class_sizes[label]; s++)
            total += largest_coefficient(predictor, predictor->class_starts[label] + s);
        largest = fsvm_greater(largest, total);
    }
    /* Either order rounds a term at most once for each vector, and a pair has two classes. */
    return 2 * DBL_EPSILON * (double)model->n_vectors * largest;
}

fsvm_status fsvm_predictor_prepare(fsvm_predictor *predictor, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_expansion *model = &predictor->expansion;
    FSVM_TRY(prepare_points(predictor, team, arena));
    const fsvm_locality *locality = predictor->points.locality;
    const fsvm_index *order = locality ? locality->leaves.order : NULL;
    fsvm_index *starts = predictor->class_starts =
        fsvm_arena_take_zeroed(arena, model->n_classes + 1, sizeof *starts);
    double *sorted = fsvm_arena_take(arena, order ? model->n_vectors : 0, sizeof *sorted);
    FSVM_TRY(arena->status);
    for (fsvm_index label = 0; label < model->n_classes; label++)
        starts[label + 1] = starts[label] + model->class_sizes[label];
    for (fsvm_index point = 0; order && point < model->n_vectors; point++)
        sorted[point] = model->coefficients[order[point]];
    predictor->coefficients = order ? sorted : model->coefficients;
    if (predictor->n_outputs > 1 && !fsvm_predictor_has_too_many_pairs(predictor))
        FSVM_TRY(list_sparse_weights(predictor, order, arena));
    predictor->order_rounding = find_order_rounding(predictor);
    return prepare_label_rounding(predictor, arena);
}

void fsvm_predictor_release(fsvm_predictor *predictor)
{
    fsvm_packed_vectors_release(&predictor->packed);
}
