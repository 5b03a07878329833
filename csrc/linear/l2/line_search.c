#include "linear/l2/line_search.h"

#include "linear/l2/policy.h"

static void prepare_slice(void *context, fsvm_slice slice)
{
    fsvm_l2_line *line = context;
    const fsvm_l2_state *state = line->state;
    const fsvm_linear_problem problem = *state->problem;
    const fsvm_smoothed_loss loss = *line->loss;
    fsvm_l2_line_slice kept = {0, 0, slice.first, 0, 0};
    double initial_curvature = 0;
    for (fsvm_index i = slice.first; i < slice.end; i++) {
        const double xd = line->xd[i] = fsvm_design_dot(&state->design, i, line->d);
        const double curvature = line->curvature[i] * xd * xd;
        const int crosses = fsvm_smoothed_at(&loss, &problem, i, loss.z[i]).piece !=
                            fsvm_smoothed_at(&loss, &problem, i, loss.z[i] - xd).piece;
        initial_curvature += curvature;
        kept.curvature += curvature * (1 - crosses);
        line->crossing[kept.first + kept.count] = i;
        kept.count += crosses;
    }
    kept.curvature *= loss.sigma;
    kept.initial_curvature = loss.sigma * initial_curvature;
    line->of_slice[slice.index] = kept;
}

fsvm_status fsvm_l2_line_prepare(fsvm_l2_line *line)
{
    return fsvm_design_pass(&line->state->design, prepare_slice, line, NULL);
}

typedef struct {
    fsvm_l2_line *line;
    fsvm_range bracket;
    double length;
    double slope[FSVM_MAX_SLICES], curvature[FSVM_MAX_SLICES]; /* the rows' terms, at length */
} trial;

/* Also drops the rows that no longer cross inside the bracket from the list. */
static void trial_slice(void *context, fsvm_index slice, int worker)
{
    trial *job = context;
    const fsvm_l2_line *line = job->line;
    const fsvm_linear_problem problem = *line->state->problem;
    const fsvm_smoothed_loss loss = *line->loss;
    fsvm_l2_line_slice kept = line->of_slice[slice];
    const fsvm_index end = kept.first + kept.count;
    double slope = kept.offset + kept.curvature * job->length, curvature = kept.curvature;
    kept.count = 0;
    for (fsvm_index at = kept.first; at < end; at++) {
        const fsvm_index i = line->crossing[at];
        const double z = loss.z[i], xd = line->xd[i];
        const fsvm_smoothed_point here = fsvm_smoothed_at(&loss, &problem, i, z - job->length * xd);
        const double row_slope = xd * (line->state->beta[i] - problem.cost[i] * here.u);
        const double row_curvature = (here.piece & 1) * loss.sigma * problem.cost[i] * xd * xd;
        slope += row_slope;
        curvature += row_curvature;
        const int crosses = fsvm_smoothed_at(&loss, &problem, i, z - job->bracket.low * xd).piece !=
                            fsvm_smoothed_at(&loss, &problem, i, z - job->bracket.high * xd).piece;
        kept.offset += (1 - crosses) * (row_slope - row_curvature * job->length);
        kept.curvature += (1 - crosses) * row_curvature;
        line->crossing[kept.first + kept.count] = i;
        kept.count += crosses;
    }
    job->line->of_slice[slice] = kept;
    job->slope[slice] = slope;
    job->curvature[slice] = curvature;
    (void)worker;
}

fsvm_index fsvm_l2_line_count_crossing(const fsvm_l2_line *line)
{
    fsvm_index count = 0;
    for (int slice = 0; slice < line->state->design.slices; slice++)
        count += line->of_slice[slice].count;
    return count;
}

fsvm_status fsvm_l2_line_search(fsvm_l2_line *line, double decrement, double penalty_curvature,
                                double *length)
{
    const fsvm_design *design = &line->state->design;
    trial job = {.line = line, .bracket = {0, 1}, .length = 1};
    for (int step = 0; step < MAX_LINE_SEARCH_TRIALS; step++) {
        FSVM_TRY(fsvm_threads_run(
            fsvm_threads_for(design->team, 10 * (double)fsvm_l2_line_count_crossing(line)),
            design->slices, trial_slice, &job));
        double slope = penalty_curvature * job.length - decrement, curvature = penalty_curvature;
        for (int slice = 0; slice < design->slices; slice++) {
            slope += job.slope[slice];
            curvature += job.curvature[slice];
        }
        if (fabs(slope) <= LINE_SEARCH_TOLERANCE * decrement || (slope < 0 && job.length == 1))
            break;
        *(slope < 0 ? &job.bracket.low : &job.bracket.high) = job.length;
        const fsvm_range range = job.bracket;
        const double guess = job.length - slope / curvature;
        job.length = guess > range.low && guess < range.high ? guess : fsvm_split_bracket(range);
    }
    *length = job.length;
    return FSVM_OK;
}
