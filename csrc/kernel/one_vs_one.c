#include "kernel/one_vs_one.h"

#include <math.h>

/* LIBSVM's limit, which keeps the coupling's matrix from becoming singular. */
static const double LEAST_PROBABILITY = 1e-7;

static const double COUPLING_TOLERANCE = 1e-14;

fsvm_index fsvm_voting_width(const fsvm_voting *voting)
{
    if (voting->answer == FSVM_DECISIONS)
        return voting->n_pairs;
    return voting->answer == FSVM_WINNERS ? 1 : voting->n_classes;
}

fsvm_index fsvm_voting_scratch(const fsvm_voting *voting, fsvm_index n_rows)
{
    const fsvm_index k = voting->answer == FSVM_DECISIONS ? 0 : voting->n_classes;
    return voting->answer == FSVM_PROBABILITIES ? k * (k + 4) : 2 * k * n_rows;
}

static double value_of(const fsvm_decisions *d, fsvm_index pair, fsvm_index row)
{
    return d->values[pair * d->pair_stride + row * d->row_stride] + d->intercepts[pair];
}

static int are_finite(const fsvm_voting *voting, const fsvm_decisions *d)
{
    int finite = 1;
    for (fsvm_index pair = 0; pair < voting->n_pairs; pair++)
        for (fsvm_index row = 0; row < d->n_rows; row++)
            finite &= isfinite(value_of(d, pair, row)) != 0;
    return finite;
}

static fsvm_index rank_of(const fsvm_voting *voting, fsvm_index label)
{
    return voting->ranks ? voting->ranks[label] : label;
}

/* Both outputs have a line of n_rows for each class. */
static void count_votes(const fsvm_voting *voting, const fsvm_decisions *d, double *votes,
                        double *confidence)
{
    const fsvm_index k = voting->n_classes, n = d->n_rows;
    const double sign = k == 2 ? -1 : 1;
    for (fsvm_index e = 0; e < k * n; e++)
        votes[e] = confidence[e] = 0;
    for (fsvm_index first = 0, pair = 0; first < k; first++) {
        for (fsvm_index second = first + 1; second < k; second++, pair++) {
            /* LIBSVM gives a value of 0 to the later class, and scikit-learn's scores to the first.
             */
            const int wins_at_zero = voting->answer == FSVM_CLASS_SCORES ||
                                     rank_of(voting, first) > rank_of(voting, second);
            for (fsvm_index row = 0; row < n; row++) {
                const double value = sign * value_of(d, pair, row);
                const double won = (value > 0) | ((value == 0) & wins_at_zero);
                votes[first * n + row] += won;
                votes[second * n + row] += 1 - won;
                confidence[first * n + row] += value;
                confidence[second * n + row] -= value;
            }
        }
    }
}

static fsvm_index winner(const fsvm_voting *voting, const double *votes, fsvm_index stride)
{
    fsvm_index best = 0;
    for (fsvm_index label = 1; label < voting->n_classes; label++) {
        const double lead = votes[label * stride] - votes[best * stride];
        if (lead > 0 || (lead == 0 && rank_of(voting, label) < rank_of(voting, best)))
            best = label;
    }
    return best;
}

/* P(first | first or second) */
static double pair_probability(const fsvm_voting *voting, fsvm_index pair, double value)
{
    const double p = 1 / (1 + exp(voting->prob_a[pair] * value + voting->prob_b[pair]));
    return fsvm_lesser(fsvm_greater(p, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY);
}

/* With r_ij = P(i | i or j), the probabilities minimise the sum of (r_ji p_i - r_ij p_j)^2 over
 * sum(p) = 1. Adding 1 to every entry of that form changes it by a constant, and makes it definite.
 * A class that is not present keeps only its diagonal. */
static void fill_coupling(const fsvm_voting *voting, const fsvm_decisions *d, fsvm_index row,
                          double *matrix)
{
    const fsvm_index k = voting->n_classes;
    for (fsvm_index i = 0; i < k; i++)
        matrix[i * k + i] = 1;
    for (fsvm_index i = 0, pair = 0; i < k; i++) {
        for (fsvm_index j = i + 1; j < k; j++, pair++) {
            const double counts = voting->present[i] && voting->present[j];
            const double r = pair_probability(voting, pair, value_of(d, pair, row));
            matrix[i * k + j] = matrix[j * k + i] = counts * (1 - r * (1 - r));
            matrix[i * k + i] += counts * (1 - r) * (1 - r);
            matrix[j * k + j] += counts * r * r;
        }
    }
}

/* Conjugate gradients, scaled by the diagonal. They take far fewer than k steps of k^2. */
static void couple(const fsvm_voting *voting, const fsvm_sum_ops *sum, double *matrix, double *p)
{
    const fsvm_index k = voting->n_classes;
    double *residual = matrix + k * k, *scaled = residual + k, *step = scaled + k,
           *image = step + k;
    for (fsvm_index i = 0; i < k; i++) {
        p[i] = step[i] = 0;
        residual[i] = voting->present[i] != 0;
    }
    double last = INFINITY;
    for (fsvm_index iteration = 0; iteration < 2 * k + 20; iteration++) {
        for (fsvm_index i = 0; i < k; i++)
            scaled[i] = residual[i] / matrix[i * k + i];
        const double square = sum->dot(residual, scaled, k);
        if (!(square > COUPLING_TOLERANCE * COUPLING_TOLERANCE))
            break;
        for (fsvm_index i = 0; i < k; i++)
            step[i] = scaled[i] + square / last * step[i];
        for (fsvm_index i = 0; i < k; i++)
            image[i] = sum->dot(matrix + i * k, step, k);
        const double length = square / sum->dot(step, image, k);
        sum->axpy(p, length, step, k);
        sum->axpy(residual, -length, image, k);
        last = square;
    }
    double total = 0;
    for (fsvm_index i = 0; i < k; i++)
        total += p[i] = fsvm_greater(p[i], 0);
    for (fsvm_index i = 0; i < k; i++)
        p[i] /= total;
}

static void find_probabilities(const fsvm_voting *voting, const fsvm_decisions *d, fsvm_index row,
                               const fsvm_sum_ops *sum, double *scratch, double *p)
{
    if (voting->n_classes == 2 && voting->present[0] && voting->present[1]) {
        p[0] = pair_probability(voting, 0, -value_of(d, 0, row));
        p[1] = 1 - p[0];
    } else {
        fill_coupling(voting, d, row, scratch);
        couple(voting, sum, scratch, p);
    }
}

int fsvm_voting_answer(const fsvm_voting *voting, const fsvm_decisions *decisions,
                       const fsvm_sum_ops *sum, double *scratch, void *out)
{
    const fsvm_decisions d = *decisions;
    const fsvm_index n = d.n_rows, width = fsvm_voting_width(voting);
    double *answers = out;
    if (!are_finite(voting, &d))
        return 0;
    switch (voting->answer) {
    case FSVM_DECISIONS:
        for (fsvm_index pair = 0; pair < width; pair++)
            for (fsvm_index row = 0; row < n; row++)
                answers[row * width + pair] = value_of(&d, pair, row);
        break;
    case FSVM_CLASS_SCORES:
        count_votes(voting, &d, scratch, scratch + width * n);
        for (fsvm_index row = 0; row < n; row++) {
            for (fsvm_index label = 0; label < width; label++) {
                const double confidence = scratch[(width + label) * n + row];
                answers[row * width + label] =
                    scratch[label * n + row] + confidence / (3 * (fabs(confidence) + 1));
            }
        }
        break;
    case FSVM_WINNERS:
        count_votes(voting, &d, scratch, scratch + voting->n_classes * n);
        for (fsvm_index row = 0; row < n; row++)
            ((fsvm_index *)out)[row] = winner(voting, scratch + row, n);
        break;
    case FSVM_PROBABILITIES:
        for (fsvm_index row = 0; row < n; row++)
            find_probabilities(voting, &d, row, sum, scratch, answers + row * width);
        break;
    }
    return 1;
}

/* Returns the value of a pair, with the sign that speaks for `label`. */
static double lead_of(const fsvm_voting *voting, const fsvm_decisions *d, fsvm_index row,
                      fsvm_index label, fsvm_index rival)
{
    const fsvm_index first = fsvm_min(label, rival), second = fsvm_max(label, rival);
    const double value = value_of(d, fsvm_pair_number(first, second, voting->n_classes), row);
    return (label == first) == (voting->n_classes > 2) ? value : -value;
}

fsvm_index fsvm_voting_sure_winner(const fsvm_voting *voting, const fsvm_decisions *decisions,
                                   fsvm_index row, double error)
{
    fsvm_index best = 0;
    for (fsvm_index rival = 1; rival < voting->n_classes; rival++)
        best = lead_of(voting, decisions, row, best, rival) < 0 ? rival : best;
    for (fsvm_index rival = 0; rival < voting->n_classes; rival++) {
        const double lead = rival == best ? DBL_MAX : lead_of(voting, decisions, row, best, rival);
        if (!(lead > error && isfinite(lead)))
            return FSVM_IN_DOUBT;
    }
    return best;
}

/* For each number of lost pairs from 0 up, every class meets its next rivals until it has lost
 * more. The first that has met them all has the most votes. */
fsvm_index fsvm_voting_winner(const fsvm_voting *voting,
                              double (*value)(const void *context, fsvm_index first,
                                              fsvm_index second),
                              const void *context, double error, double *scratch)
{
    const fsvm_index k = voting->n_classes;
    double *losses = scratch, *next = scratch + k;
    for (fsvm_index label = 0; label < k; label++)
        losses[label] = next[label] = 0;
    for (double allowed = 0;; allowed++) {
        for (fsvm_index label = 0; label < k; label++) {
            for (; losses[label] <= allowed && next[label] < (double)k; next[label]++) {
                const fsvm_index rival = (fsvm_index)next[label];
                if (rival == label || next[rival] > (double)label)
                    continue;
                const fsvm_index first = fsvm_min(label, rival), second = fsvm_max(label, rival);
                const double decision = value(context, first, second);
                if (!(fabs(decision) > error && isfinite(decision)))
                    return FSVM_IN_DOUBT;
                losses[decision > 0 ? second : first]++;
            }
            if (losses[label] <= allowed)
                return label;
        }
    }
}
