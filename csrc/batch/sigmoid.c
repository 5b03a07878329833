#include "batch/sigmoid.h"

#include <math.h>
#include <string.h>

enum { MOST_STEPS = 100 };

/* Both are for standardised values of f. The penalty on the slope keeps it from magnifying held-out
 * values that are only the solver's error. */
static const double PENALTY = 1e-6, LEAST_SLOPE = 1e-3;

/* Values that vary by less than this share of their mean are constant but for rounding. */
static const double ROUNDING = 1e-10;

/* A fold has fewer rows, so its f is smaller. Platt's method leaves that be, and so do we up to
 * this ratio: undoing it too raised the log loss of many classes by up to 8%. */
static const double USUAL_RATIO = 1.3;

typedef struct {
    const fsvm_sigmoid_sample *sample;
    const double *held_out;
    double centre, spread, mean_weight;
    double targets[2]; /* for negative and positive rows: a little inside 0 and 1 */
} likelihood;

/* The loss at a slope and an offset, and its derivatives by them. */
typedef struct {
    double a, b, value, by_a, by_b, by_aa, by_ab, by_bb;
} point;

static point evaluate(const likelihood *l, double a, double b)
{
    const fsvm_sigmoid_sample *sample = l->sample;
    point at = {a, b, PENALTY * a * a / 2, PENALTY * a, 0, PENALTY, 0, 1e-12};
    for (fsvm_index i = 0; i < sample->size; i++) {
        if (sample->weights[i] == 0)
            continue;
        const double weight = sample->weights[i] / l->mean_weight;
        const double f = (l->held_out[i] - l->centre) / l->spread, z = a * f + b;
        const double target = l->targets[sample->signs[i] > 0], odds = exp(-fabs(z));
        const double p = (z > 0 ? odds : 1) / (1 + odds);
        const double error = weight * (target - p), curvature = weight * p * (1 - p);
        at.value += weight * (fsvm_greater(z, 0) + log1p(odds) - (1 - target) * z);
        at.by_a += error * f;
        at.by_b += error;
        at.by_aa += curvature * f * f;
        at.by_ab += curvature * f;
        at.by_bb += curvature;
    }
    return at;
}

static point minimise(const likelihood *l, point at)
{
    for (int step = 0; step < MOST_STEPS; step++) {
        const double determinant = at.by_aa * at.by_bb - at.by_ab * at.by_ab;
        const double da = (at.by_ab * at.by_b - at.by_bb * at.by_a) / determinant;
        const double db = (at.by_ab * at.by_a - at.by_aa * at.by_b) / determinant;
        const double slope = at.by_a * da + at.by_b * db;
        if (!(-slope > 1e-10 * at.value))
            break;
        point next;
        double length = 2;
        do {
            length /= 2;
            next = evaluate(l, at.a + length * da, at.b + length * db);
        } while (next.value > at.value + 1e-4 * length * slope);
        at = next;
    }
    return at;
}

static double mean_of(const double *values, const double *weights, fsvm_index size)
{
    double sum = 0, count = 0;
    for (fsvm_index i = 0; i < size; i++) {
        sum += weights[i] > 0 ? values[i] : 0;
        count += weights[i] > 0;
    }
    return sum / count;
}

double fsvm_sigmoid_spread(const double *values, const double *weights, fsvm_index size)
{
    const double mean = mean_of(values, weights, size);
    double squares = 0, count = 0;
    for (fsvm_index i = 0; i < size; i++) {
        squares += weights[i] > 0 ? (values[i] - mean) * (values[i] - mean) : 0;
        count += weights[i] > 0;
    }
    return sqrt(squares / count);
}

static void align_fold(const fsvm_sigmoid_sample *sample, fsvm_index fold, double *held_out)
{
    const double *own = sample->by_fold + fold * sample->size, *fitted = sample->fitted;
    double count = 0, own_mean = 0, mean = 0, own_squares = 0, squares = 0;
    for (fsvm_index i = 0; i < sample->size; i++) {
        if (sample->folds[i] == fold || sample->weights[i] == 0)
            continue;
        /* Welford's update. */
        const double own_step = own[i] - own_mean, step = fitted[i] - mean;
        own_mean += own_step / ++count;
        mean += step / count;
        own_squares += own_step * (own[i] - own_mean);
        squares += step * (fitted[i] - mean);
    }
    /* A fold whose w is 0, as far as its solver can tell, says nothing of f. The classes then
     * overlap too much for f to have overfitted, so its own values serve. */
    if (!(sqrt(own_squares / count) > fsvm_greater(sample->accuracy, ROUNDING * fabs(own_mean))))
        return;
    const double full = sqrt(squares / own_squares);
    const double ratio = full / fsvm_greater(fsvm_lesser(full, USUAL_RATIO), 1 / USUAL_RATIO);
    for (fsvm_index i = 0; i < sample->size; i++)
        if (sample->folds[i] == fold)
            held_out[i] = mean + ratio * (own[i] - own_mean);
}

void fsvm_sigmoid_fit(const fsvm_sigmoid_sample *sample, double *held_out, double a_and_b[2])
{
    const fsvm_index size = sample->size;
    memcpy(held_out, sample->fitted, (size_t)size * sizeof *held_out);
    for (fsvm_index fold = 0; fold < FSVM_N_FOLDS; fold++)
        align_fold(sample, fold, held_out);
    likelihood l = {.sample = sample,
                    .held_out = held_out,
                    .centre = mean_of(held_out, sample->weights, size),
                    .mean_weight = mean_of(sample->weights, sample->weights, size)};
    /* Standardised, because a small C leaves all the values close to the bias. */
    l.spread = fsvm_greater(fsvm_sigmoid_spread(held_out, sample->weights, size),
                            fsvm_sigmoid_spread(sample->fitted, sample->weights, size));
    l.spread = fsvm_greater(l.spread, ROUNDING * fabs(l.centre));
    l.spread = l.spread > 0 ? l.spread : 1;
    double counts[2] = {0, 0};
    for (fsvm_index i = 0; i < size; i++)
        counts[sample->signs[i] > 0] += sample->weights[i] / l.mean_weight;
    l.targets[0] = 1 / (counts[0] + 2);
    l.targets[1] = (counts[1] + 1) / (counts[1] + 2);

    const double prior = log((counts[0] + 1) / (counts[1] + 1));
    point best = minimise(&l, evaluate(&l, 0, prior));
    if (!(best.a < -LEAST_SLOPE))
        best = (point){.a = -LEAST_SLOPE, .b = prior};
    a_and_b[0] = best.a / l.spread;
    a_and_b[1] = best.b - best.a * l.centre / l.spread;
}
