/* The heuristics of the kernel solver: every threshold that was tuned, and the decisions that rest
 * on them. They decide how fast a fit is and when it gives up, never whether a solution counts as
 * converged. The functions have no side effects. */
#ifndef FSVM_SMO_POLICY_H
#define FSVM_SMO_POLICY_H

#include <float.h>
#include <math.h>

#include "base/status.h"

/* ---- Working sets ---- */

enum {
    WORKING_SET_SIZE = 256, /* larger ones need fewer iterations, but each pair update costs more */
    WORKING_SET_ROWS = 4096, /* unshrunk variables, beyond which it grows */
    LARGEST_WORKING_SET = 1024,
    BUCKETS_PER_VARIABLE = 2, /* of the working set: with more, fewer violators hide one another */
};

/* An outer iteration makes several serial passes over the unshrunk variables, so with many of those
 * it should do more. A precomputed submatrix costs a cache miss for each entry. An inverted index
 * costs a look-up for each non-zero of the data, however few variables have moved. */
static inline int fsvm_policy_working_set_size(fsvm_index n_unshrunk, int is_precomputed,
                                               int is_inverted)
{
    if (is_precomputed)
        return WORKING_SET_SIZE / 4;
    const double growth = sqrt((double)n_unshrunk / WORKING_SET_ROWS);
    const double size = WORKING_SET_SIZE * fsvm_greater(growth, is_inverted ? 2 : 1);
    return (int)fsvm_min(fsvm_round_up((fsvm_index)size, 32), LARGEST_WORKING_SET);
}

/* At most this fraction of a working set is free variables kept from the last one. */
static const double KEPT_FRACTION = 0.5;

/* ---- Neighbourhoods as working sets ---- */

enum {
    /* Pair updates for each free variable that show strong coupling between neighbours, as at a
     * large C and gamma. Ordinary fits end before that. */
    COUPLED_UPDATES = 10,
    /* With more variables than this for each free one, most of those updates went to variables that
     * are now at a bound, and show no coupling. */
    MOST_VARIABLES_PER_FREE = 16,
    VIOLATOR_PERIOD = 5, /* outer iterations, of which one still takes the worst violators */
    MULTIPLIER_SAMPLE = 4096,
    LEAST_NEIGHBOURHOOD = 512,
    LARGEST_NEIGHBOURHOOD = 1024, /* a larger one has less border, and costlier pair updates */
    NEIGHBOURHOOD_VIOLATORS = 64,
    NEIGHBOURHOOD_UPDATES_PER_VARIABLE = 30, /* at most */
};

/* A neighbourhood is solved further than other working sets, because less of that is undone. */
static const double NEIGHBOURHOOD_REDUCTION = 0.03, NEIGHBOURHOOD_RELAXATION = 1.3;

/* A variable at a bound can join one if it is within this fraction of the violation of violating.
 * Others would take a place and not move. */
static const double CANDIDATE_MARGIN = 0.05;

/* The size of the neighbourhood for this outer iteration, or 0 if it takes the worst violators.
 * Where tiles can be skipped, a neighbourhood is the cheaper from the start. */
static inline int fsvm_policy_neighbourhood_size(fsvm_index n_variables, fsvm_index n_free,
                                                 int has_locality, fsvm_index updates,
                                                 fsvm_index iteration)
{
    const int is_coupled =
        updates >= COUPLED_UPDATES * n_free && n_variables <= MOST_VARIABLES_PER_FREE * n_free;
    if (n_free < 2 * LEAST_NEIGHBOURHOOD || iteration % VIOLATOR_PERIOD == 0 ||
        !(has_locality || is_coupled))
        return 0;
    return n_free < 4 * LARGEST_NEIGHBOURHOOD ? LEAST_NEIGHBOURHOOD : LARGEST_NEIGHBOURHOOD;
}

/* ---- Subproblems ---- */

/* A subproblem is solved to this fraction of the current violation. A smaller one saves outer
 * iterations, but wastes updates that the next working set undoes. */
static const double SUBPROBLEM_REDUCTION = 0.1;

/* It is never solved beyond this fraction of the tolerance. */
static const double SUBPROBLEM_GOAL = 0.4;

enum {
    SLOW_UPDATES_PER_VARIABLE = 60, /* after which the active-set method is likely to be cheaper */
    FEW_ROWS = 4096, /* on which double precision costs less than a slow subproblem does */
};

/* Whether SMO should leave a subproblem to the active-set method. If n_free is known, that is as
 * soon as SMO has cost what that method would. It is negative if not. */
static inline int fsvm_policy_smo_is_slow(fsvm_index updates, fsvm_index size, fsvm_index n_free)
{
    return updates >= SLOW_UPDATES_PER_VARIABLE * size ||
           (n_free >= 0 && updates >= 2 * size + n_free * n_free / 8);
}

/* Giving up ends single precision, which costs little in a warm start on few rows. */
static inline int fsvm_policy_gives_up_early(int is_warm_start, fsvm_index n_unshrunk)
{
    return is_warm_start && n_unshrunk <= FEW_ROWS;
}

/* The relaxation grows with the updates per variable at this rate, up to a limit: more would slow
 * the easy fits. From RELAXATION_CUTOFF updates per variable there is none, as it would only delay
 * the active-set method. */
static const double RELAXATION_RATE = 0.3, MOST_EXTRA_RELAXATION = 0.7, RELAXATION_CUTOFF = 5;

/* The weight of the last subproblem in the moving average of the updates per variable. */
static const double AVERAGING_WEIGHT = 0.3;

/* The factor of successive over-relaxation. Where the free variables are strongly coupled and do
 * not fit in one working set, each subproblem moves them less far than the optimum needs. Many
 * updates per variable are the sign of that coupling. */
static inline double fsvm_policy_relaxation(fsvm_index n_free, int size,
                                            double updates_per_variable)
{
    if (n_free <= size || updates_per_variable >= RELAXATION_CUTOFF)
        return 1;
    return 1 + fsvm_lesser(RELAXATION_RATE * updates_per_variable, MOST_EXTRA_RELAXATION);
}

/* ---- Shrinking ---- */

enum { SHRINKING_PERIOD = 4 }; /* outer iterations: each attempt costs a few kernel rows */

/* A variable stays if it is within this fraction of the violation of being in a violating pair.
 * With no margin, a few leave too early and cost another phase. */
static const double SHRINKING_MARGIN = 0.1;

/* Shrinking waits until it keeps at most this fraction, or the second if it must repack a cache. */
static const double SHRINK_TO = 0.9, SHRINK_CACHED_TO = 0.6;

static inline int fsvm_policy_shrinking_pays(fsvm_index n_kept, fsvm_index n_unshrunk, int repacks)
{
    return n_kept >= 2 &&
           (double)n_kept <= (repacks ? SHRINK_CACHED_TO : SHRINK_TO) * (double)n_unshrunk;
}

/* ---- The cache ---- */

/* Nanoseconds for a kernel value. Below the first, reading a row beats computing it only if it is
 * in the processor's caches. From the second, even a row that may never be used is cached. */
static const double CHEAP_ENTRY = 0.9, COSTLY_ENTRY = 2.5;

enum {
    LONGEST_CHEAP_ROW = 3072, /* that is cached */
    MOVES_BEFORE_CACHING = 2, /* a free variable that has moved this often will move again */
};

static inline int fsvm_policy_cache_pays(double entry_cost, fsvm_index row_length)
{
    return entry_cost >= CHEAP_ENTRY || row_length <= LONGEST_CHEAP_ROW;
}

static inline int fsvm_policy_caches_row(double entry_cost, int earlier_moves, int is_free)
{
    return entry_cost >= COSTLY_ENTRY || (earlier_moves >= MOVES_BEFORE_CACHING && is_free);
}

/* ---- Phases ---- */

/* How the outer iterations between two gradient reconstructions work. */
typedef enum {
    FSVM_PHASE_SINGLE,     /* SMO, on kernel values in single precision */
    FSVM_PHASE_DOUBLE,     /* SMO in double precision, and the active-set method where it is slow */
    FSVM_PHASE_ACTIVE_SET, /* the active-set method, on all the free variables: see stagnation.h */
} fsvm_solver_phase;

typedef enum {
    FSVM_END_NOT_YET,
    FSVM_END_CHECK_DUE, /* it has reached its goal or a limit, or needs an exact residual */
    FSVM_END_NEEDS_DOUBLE,
    FSVM_END_NEEDS_ACTIVE_SET,
    FSVM_END_STALLED,
    FSVM_END_LOW_RANK,
} fsvm_phase_end;

typedef struct {
    double violation, first_violation;
    double residual_error; /* an estimate of what the phase's updates have accumulated */
    double noise;          /* as in termination.h */
    fsvm_index idle;       /* outer iterations since the last that made progress */
} fsvm_phase_progress;

/* A phase aims at this fraction of the tolerance, so that its errors seldom fail the check. */
static const double PHASE_GOAL = 0.9;

/* Single precision stays in use while a phase can reduce the violation by this factor with it. */
static const double USEFUL_REDUCTION = 0.25;

/* It is progress to reduce the best violation by this factor. */
static const double PROGRESS_FACTOR = 0.9;

/* The active-set phase can raise the violation, so this relative gain in -f counts too. */
static const double ACTIVE_SET_GAIN = 1e-3;

/* Outer iterations without progress that end a phase. */
enum {
    ERROR_PATIENCE = 10,   /* once the violation is within the residual's error */
    NOISE_PATIENCE = 100,  /* once it is within the noise */
    STALL_PATIENCE = 5000, /* otherwise, and one more for each variable */
    ACTIVE_SET_PATIENCE = 50,
};

static inline int fsvm_policy_is_progress(fsvm_solver_phase phase, double violation,
                                          double best_violation, double gain, double objective_size)
{
    return violation < PROGRESS_FACTOR * best_violation ||
           (phase == FSVM_PHASE_ACTIVE_SET && gain > ACTIVE_SET_GAIN * objective_size);
}

/* Whether rounding errors, rather than the conditioning, are what holds SMO back. */
static inline int fsvm_policy_is_at_rounding(const fsvm_phase_progress *p)
{
    return p->violation <= p->residual_error ||
           (p->violation <= p->noise && p->idle >= NOISE_PATIENCE);
}

/* Decides whether an SMO phase that rounding holds back ends, and how. */
static inline fsvm_phase_end fsvm_policy_end_at_rounding(const fsvm_phase_progress *p)
{
    if (p->violation <= p->residual_error && p->violation <= USEFUL_REDUCTION * p->first_violation)
        return FSVM_END_CHECK_DUE;
    return p->idle >= ERROR_PATIENCE ? FSVM_END_NEEDS_DOUBLE : FSVM_END_NOT_YET;
}

static inline int fsvm_policy_smo_has_stalled(const fsvm_phase_progress *p, fsvm_index n_variables)
{
    return p->idle >= STALL_PATIENCE + n_variables;
}

/* Active-set steps are long, so their own rounding errors keep them from reducing a violation that
 * is already this small. SMO's short steps can. */
static inline int fsvm_policy_active_set_is_at_rounding(const fsvm_phase_progress *p)
{
    return p->violation <= fsvm_greater(p->residual_error, p->noise) && p->idle > 0;
}

/* was_inaccurate: the reconstruction showed errors too large for USEFUL_REDUCTION. */
static inline fsvm_solver_phase fsvm_policy_next_phase(fsvm_solver_phase phase, fsvm_phase_end end,
                                                       int was_inaccurate)
{
    if (end == FSVM_END_NEEDS_ACTIVE_SET)
        return FSVM_PHASE_ACTIVE_SET;
    if (end == FSVM_END_NEEDS_DOUBLE || (phase == FSVM_PHASE_SINGLE && was_inaccurate))
        return FSVM_PHASE_DOUBLE;
    return phase;
}

/* Termination checks without progress that end a fit: where rounding explains it, and where not. */
enum { ROUNDING_CHECKS = 6, STALL_CHECKS = 100 };

static inline fsvm_stop fsvm_policy_reason_to_give_up(double violation, double noise,
                                                      int idle_checks)
{
    /* Residuals that all tend to 0 can go on falling far below their rounding error. */
    if (violation <= noise && (idle_checks >= ROUNDING_CHECKS || violation <= DBL_EPSILON * noise))
        return FSVM_ROUNDING;
    return idle_checks >= STALL_CHECKS ? FSVM_STALLED : FSVM_RUNNING;
}

/* ---- Stagnation and the active-set method ---- */

enum {
    /* Updates per variable without halving the violation, before the active-set phase is tried on
     * all the free variables. Ordinary fits take fewer than that in total. The second figure is for
     * a trial on only some of them. */
    STAGNANT_UPDATES = 50,
    LONG_STAGNANT_UPDATES = 500,
    /* Its working set has room for at least this many variables beside the free ones. The room
     * doubles in each period of outer iterations. */
    ACTIVE_SET_ROOM = 256,
    ROOM_DOUBLING_PERIOD = 8,
    ACTIVE_SET_VIOLATORS = 64, /* places kept for violators where the free variables do not fit */
    /* Such a phase goes on while each iteration takes 1 / this of its working set to a bound. */
    ACTIVE_SET_YIELD = 16,
    ACTIVE_SET_STEPS_PER_VARIABLE = 20, /* ends a solve that cycles */
};

/* The phase's matrix and factor use the cache's memory, at this many bytes an entry. That limits
 * its working set, within these sizes: to about 4,000 variables with the default cache. A fit that
 * stagnates with more free variables than fit can end as stalled. */
static const double ACTIVE_SET_ENTRY_BYTES = 12, LEAST_CAPACITY = 1536, MOST_CAPACITY = 8192;

/* The phase on q variables costs about as much as q^3 / this many pair updates. */
static const double CUBE_PER_UPDATE = 2000;

/* ---- Kernel matrices of low rank ---- */

enum {
    /* The rank is first tested after this many pair updates for each variable, and again whenever
     * the updates have doubled. */
    RANK_TEST_UPDATES = 25,
    RANK_SAMPLE_ROWS = 2, /* for each unit of the rank tested */
    RANK_ALLOWANCE = 2,   /* all the rows may have this many times the rank of the sample */
    LARGEST_RANK = 1024,
    EXPECTED_UPDATES = 50000, /* that a slow fit is taken to need beyond those so far */
};

/* A fit on a factor of rank r costs about as much as r^2 / this many updates for each variable. */
static const double SQUARED_RANK_PER_UPDATE = 800;

/* If SMO has given up on a subproblem, the updates that are still expected count at once. */
static inline int fsvm_policy_is_slow_fit(fsvm_index updates, fsvm_index n_variables, int gave_up)
{
    return updates + (gave_up ? EXPECTED_UPDATES : 0) >= RANK_TEST_UPDATES * n_variables;
}

/* Returns the largest rank at which a factor would cost no more than those updates. It has two
 * copies, which take the memory of the cache or else as much as the active-set phase would. */
static inline fsvm_index fsvm_policy_affordable_rank(fsvm_index updates, fsvm_index n_variables,
                                                     double cache_bytes)
{
    const double n = (double)n_variables;
    const double rank = sqrt(SQUARED_RANK_PER_UPDATE * (double)(updates + EXPECTED_UPDATES) / n);
    const double bytes =
        fsvm_greater(cache_bytes, ACTIVE_SET_ENTRY_BYTES * LEAST_CAPACITY * LEAST_CAPACITY);
    const double most =
        fsvm_lesser(fsvm_lesser(bytes / (2 * sizeof(double) * n), n / 2), LARGEST_RANK);
    return (fsvm_index)fsvm_lesser(rank, most / RANK_ALLOWANCE);
}

/* ---- Gradient reconstruction ---- */

/* The fraction of the tolerance that a pessimistic estimate of the accumulated rounding error may
 * reach. */
static const double HARMLESS_DRIFT = 0.01;

/* The same for a starting residual in single precision. That costs one more pass than an exact one,
 * and repays it by letting the first reconstruction screen, which larger errors would prevent. */
static const double HARMLESS_ESTIMATE_ERROR = 0.04;

/* A known residual is used if its point's |b|_1 is at most this many times that of the start. */
static const double LARGEST_KNOWN_RATIO = 4;

enum { SCREENING_SAMPLE = 64, LEAST_SCREENED_ROWS = 8 * SCREENING_SAMPLE };

/* A row costs under half as much in single precision, but that is wasted if it is not cleared. */
static const double LEAST_CLEARED_FRACTION = 0.6;

enum { OVERLAP_ROWS = 4096, OVERLAP_RATIO = 4 };

/* Whether so few variables are unshrunk that outer iterations are mostly serial, and the other
 * threads should begin the reconstruction. Even a few costly rows keep every thread busy. */
static inline int fsvm_policy_overlap_pays(fsvm_index n_unshrunk, fsvm_index n_variables,
                                           int rows_are_costly)
{
    return n_unshrunk <= fsvm_min(OVERLAP_ROWS, n_variables / OVERLAP_RATIO) && !rows_are_costly;
}

/* ---- The local start ---- */

/* More cells cost less, but leave more variables wrong along their borders. Only a problem with a
 * kernel of distances, a start at 0 and no max_iter gets cells: local_start.c says why. */
enum {
    USUAL_CELLS = 16,
    SMALLEST_CELL = 1024,
    LARGEST_CELL = 8192,
    LEAST_ROWS_FOR_CELLS = 4 * SMALLEST_CELL,
    CELL_UPDATES_PER_VARIABLE = 20,
};

/* A cell's tolerance, in standard deviations of the targets. It need only find the bounded
 * variables. */
static const double CELL_TOLERANCE = 0.5;

static inline int fsvm_policy_cell_count(fsvm_index size)
{
    int count = 1;
    while (size / (2 * count) >= SMALLEST_CELL &&
           (count < USUAL_CELLS || size / count > LARGEST_CELL))
        count *= 2;
    return count;
}

/* Free variables will all move again, and each costs two kernel rows more than in a start from 0.
 * With few support vectors, a start from 0 soon shrinks to a few rows, and is cheaper. */
static const double MOST_FREE_FRACTION = 0.5, LEAST_SUPPORT_FRACTION = 0.08;

static inline int fsvm_policy_keeps_local_start(fsvm_index size, fsvm_index n_support,
                                                fsvm_index n_free)
{
    return (double)n_free <= MOST_FREE_FRACTION * (double)n_support &&
           (double)n_support >= LEAST_SUPPORT_FRACTION * (double)size;
}

/* ---- Small problems, and many at once ---- */

enum {
    POLISH_SIZE = 256,          /* up to which the exact optimum costs little more than tol does */
    LEAST_ROWS_FOR_TEAM = 4096, /* below which threads gain more from one problem each */
};

/* A small QP is checked each time that its violation falls by this factor, which at the default tol
 * is once. One that starts after its deadline gets only the second, for a usable model. */
static const double SMALL_QP_REDUCTION = 1e-4, LATE_REDUCTION = 0.2;

/* Problems share the cache only so far that each can hold this fraction of its kernel matrix. */
static const double CACHED_FRACTION = 0.25;

#endif
