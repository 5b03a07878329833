#include "kernel/prediction.h"

#include <string.h>

#include "kernel/expansion_pass.h"

enum {
    BATCH_VALUES = 1 << 21,  /* of new rows, copied at a time */
    LEAST_SORTED_ROWS = 512, /* fewer new rows lie too far apart for their tiles to be skipped */
    LEAST_SINGLE_ROWS = 32,  /* with fewer, a second pass for one doubtful row undoes the gain */
};

typedef struct {
    fsvm_predictor *model;
    const fsvm_voting *voting;
    fsvm_team team;
    fsvm_matrix x;
    const fsvm_locality *locality; /* NULL, or what x is sorted by */
    void *out;
} batch;

/* Finds winners in single precision, and replaces the list by the rows that are left in doubt. */
static fsvm_status settle_in_single(fsvm_expansion_pass pass, fsvm_list *listed, fsvm_arena *arena)
{
    fsvm_rows single;
    FSVM_TRY(fsvm_rows_narrow(&single, pass.rows, pass.team, arena));
    pass.rows = &single;
    fsvm_index *doubtful = fsvm_arena_take(arena, listed->count, sizeof *doubtful), count = 0;
    FSVM_TRY(arena->status);
    FSVM_TRY(fsvm_expansion_pass_run(&pass, *listed, arena));
    for (fsvm_index at = 0; at < listed->count; at++) {
        doubtful[count] = listed->index ? listed->index[at] : at;
        count += ((const fsvm_index *)pass.out)[doubtful[count]] == FSVM_IN_DOUBT;
    }
    *listed = (fsvm_list){doubtful, count};
    return FSVM_OK;
}

/* Answers some of the rows, which have been prepared for these points. */
static fsvm_status predict_listed(const batch *job, const fsvm_points *points,
                                  const fsvm_rows *rows, fsvm_list listed, fsvm_arena *arena)
{
    fsvm_predictor *model = job->model;
    fsvm_expansion_pass pass = {model, job->voting,   job->team, points,
                                rows,  job->locality, NULL,      job->out};
    if (job->voting->answer == FSVM_WINNERS && points == fsvm_predictor_best_points(model) &&
        model->label_rounding.weights && listed.count >= LEAST_SINGLE_ROWS)
        FSVM_TRY(settle_in_single(pass, &listed, arena));
    if (listed.count == 0)
        return FSVM_OK;
    /* A few doubtful rows are no reason to pack. */
    if (points == fsvm_predictor_best_points(model) &&
        fsvm_packed_vectors_request(&model->packed, points, rows->count))
        pass.packed = &model->packed;
    return fsvm_expansion_pass_run(&pass, listed, arena);
}

static fsvm_list list_flagged(const char *flags, fsvm_index length, char wanted, fsvm_index *index)
{
    fsvm_index count = 0;
    for (fsvm_index i = 0; i < length; i++)
        if (flags[i] == wanted)
            index[count++] = i;
    return (fsvm_list){index, count};
}

/* Answers the rows that lie on the vectors' grid, and lists the others. */
static fsvm_status predict_on_grid(const batch *job, fsvm_list *others, fsvm_arena *arena)
{
    const fsvm_points *points = &job->model->integer_points;
    const fsvm_index count = job->x.n_rows;
    char *is_on_grid = fsvm_arena_take(arena, count, 1);
    fsvm_index *index = fsvm_arena_take(arena, count, sizeof *index), n_off_grid;
    FSVM_TRY(arena->status);
    fsvm_rows rows;
    FSVM_TRY(fsvm_rows_encode(&rows, &job->x, &points->rows[FSVM_DOUBLE].grid, is_on_grid,
                              &n_off_grid, points->simd, job->team, arena));
    *others = list_flagged(is_on_grid, count, 0, index);
    return predict_listed(job, points, &rows,
                          list_flagged(is_on_grid, count, 1, index + n_off_grid), arena);
}

static fsvm_status predict_expansion(const batch *job, fsvm_arena *arena)
{
    const fsvm_predictor *model = job->model;
    fsvm_list listed = {NULL, job->x.n_rows};
    if (fsvm_points_are_integer(&model->integer_points))
        FSVM_TRY(predict_on_grid(job, &listed, arena));
    if (listed.count == 0)
        return FSVM_OK;
    const fsvm_points given = fsvm_points_borrow(&job->x, &model->expansion.kernel, model->simd);
    const fsvm_points *points = model->expansion.support ? &given : &model->points;
    fsvm_rows rows;
    FSVM_TRY(fsvm_points_prepare_others(points, &rows, &job->x, job->team, arena));
    return predict_listed(job, points, &rows, listed, arena);
}

/* Sorts the new rows by the vectors' leaves, so that most tiles can be skipped. */
static fsvm_status predict_sorted(batch job, fsvm_arena *arena)
{
    const fsvm_points *points = &job.model->points;
    const fsvm_index width = fsvm_voting_width(job.voting);
    double *out = job.out, *sorted = fsvm_arena_take(arena, job.x.n_rows * width, sizeof *out);
    fsvm_locality locality;
    FSVM_TRY(fsvm_locality_of_others(&locality, points->locality, &job.x, points->kernel, job.team,
                                     arena));
    /* Skipping more would loosen the bound on a label's error by too much. */
    locality.near[FSVM_SINGLE] = locality.near[FSVM_DOUBLE];
    job.locality = &locality;
    job.out = sorted;
    FSVM_TRY(predict_expansion(&job, arena));
    for (fsvm_index i = 0; i < job.x.n_rows; i++)
        memcpy(out + locality.leaves.order[i] * width, sorted + i * width,
               (size_t)width * sizeof *out);
    return FSVM_OK;
}

static fsvm_status predict_batch(const batch *job, fsvm_arena *arena)
{
    const fsvm_predictor *model = job->model;
    if (model->planes.weights.values)
        return fsvm_hyperplanes_predict(&model->planes, model->intercepts, &job->x, job->voting,
                                        model->simd, job->team, job->out, arena);
    const int sorts = model->points.locality && job->x.n_rows >= LEAST_SORTED_ROWS;
    return sorts ? predict_sorted(*job, arena) : predict_expansion(job, arena);
}

/* Returns about how many values the copy of one new row takes. */
static fsvm_index row_values(const fsvm_predictor *predictor, const fsvm_matrix *x)
{
    if (predictor->points.rows[FSVM_DOUBLE].centre)
        return x->n_columns;
    return fsvm_chunks(fsvm_matrix_stored(x), fsvm_max(x->n_rows, 1)) +
           predictor->integer_points.rows[FSVM_DOUBLE].grid.n_words;
}

fsvm_status fsvm_prediction_run(fsvm_predictor *predictor, const fsvm_matrix *x,
                                const fsvm_voting *voting, fsvm_team team, void *out)
{
    const fsvm_index size =
        fsvm_max(BATCH_VALUES / (row_values(predictor, x) + 2), FSVM_MAX_COLUMNS);
    for (fsvm_index first = 0; first < x->n_rows; first += size) {
        const batch job = {.model = predictor,
                           .voting = voting,
                           .team = team,
                           .x = fsvm_matrix_slice(x, first, fsvm_min(size, x->n_rows - first)),
                           .out = (double *)out + first * fsvm_voting_width(voting)};
        fsvm_arena scratch = {0};
        const fsvm_status status = predict_batch(&job, &scratch);
        fsvm_arena_release(&scratch);
        FSVM_TRY(status);
    }
    return FSVM_OK;
}
