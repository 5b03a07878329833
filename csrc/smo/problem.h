/* The dual problem that every kernel SVM reduces to, with one signed variable for each row:
 *
 *     minimise  f(b) = b'Kb / 2 - t'b + epsilon |b|_1 + b'Db / 2   over   lower <= b <= upper,
 *
 * keeping sum(b) as it is at the start. lower <= 0 <= upper, and a row with both at 0 is fixed. The
 * diagonal D, the ridge, is 0 unless the loss is squared. A row of cost C then has the ridge
 * 1 / (2C), and no bound but its sign. The symbols correspond to those of Chang and Lin, "LIBSVM: a
 * library for support vector machines" (2011):
 *
 *     here                      C-SVC in LIBSVM
 *     b_i, or beta              y_i alpha_i
 *     t_i, the target           y_i
 *     r = t - Kb, the residual  r_i = -y_i grad_i f(alpha)
 *     I_up, I_low               the variables that can increase, and those that can decrease
 *     max_up, min_low           m(alpha), M(alpha)
 *
 * A variable's up score is the rate at which f falls as it increases, and its low score is the rate
 * at which f grows as it decreases. Each is r_i - epsilon sign(b_i) - D_i b_i, where at b_i = 0 the
 * sign is that of the move. (i, j) is a violating pair if the up score of i in I_up exceeds the low
 * score of j in I_low. The largest excess, m - M, is the KKT violation (Keerthi et al., 2001), and
 * the solvers stop on it. */
#ifndef FSVM_SMO_PROBLEM_H
#define FSVM_SMO_PROBLEM_H

#include "base/history.h"
#include "base/report.h"

/* Named as in Chang and Lin (2011). The nu formulations have epsilon = 0. */
typedef enum {
    FSVM_C_SVC,  /* t is the label, and each box lies on its label's side of 0 */
    FSVM_NU_SVC, /* t = 0, and |b|_1 stays as it is at the start */
    FSVM_EPSILON_SVR,
    FSVM_NU_SVR,    /* |b|_1 <= budget */
    FSVM_ONE_CLASS, /* t = 0 and b >= 0 */
    FSVM_QUANTILE,  /* epsilon = 0, and each box is split as the quantile splits [0, 1] */
    FSVM_SVDD,      /* b >= 0, and t is sum(b) / 2 times the diagonal of K (Tax and Duin, 2004) */
} fsvm_formulation;

/* Whether it finds a region that holds most rows. Its variables then have a positive sum. */
static inline int fsvm_formulation_encloses(fsvm_formulation formulation)
{
    return formulation == FSVM_ONE_CLASS || formulation == FSVM_SVDD;
}

static inline int fsvm_formulation_classifies(fsvm_formulation formulation)
{
    return formulation == FSVM_C_SVC || formulation == FSVM_NU_SVC;
}

typedef struct {
    fsvm_formulation formulation;
    fsvm_index size;
    const fsvm_index *rows; /* the point of each variable; no two are the same */
    const double *target, *lower, *upper;
    const double *ridge;  /* NULL, or D: positive, but 0 for a fixed row */
    const double *matrix; /* NULL, or K for a problem that is small enough: see smo/small_qp.h */
    double epsilon, budget;
    double unit, resolution; /* tol is relative to these: see smo/termination.h */
} fsvm_dual;

/* The multipliers and the KKT violation of a point. The optimal objective lies between dual and
 * dual + gap. */
typedef struct {
    double bias;
    double epsilon; /* as given, or the multiplier of |b|_1: minus the margin, for nu-SVC */
    double violation;
    double dual, gap; /* a nu-SVC's are those of the C-SVC with its margin and its boxes */
    double sum;       /* of b */
    double box_violation;
} fsvm_certificate;

/* The parts of the decomposition method that are timed separately. */
typedef enum {
    FSVM_TIME_START,
    FSVM_TIME_SELECTION,
    FSVM_TIME_SUBMATRIX,
    FSVM_TIME_SUBPROBLEM,
    FSVM_TIME_GRADIENT_UPDATE,
    FSVM_TIME_RECONSTRUCTION,
    FSVM_N_PROFILE_SECTIONS,
} fsvm_profile_section;

typedef struct {
    fsvm_index entries[2]; /* kernel values computed, by precision */
    double seconds[FSVM_N_PROFILE_SECTIONS];
} fsvm_profile;

typedef struct {
    double *beta;     /* comes in as a feasible start */
    double *residual; /* goes out for all rows: see fsvm_final_gradient */
    /* NULL, or a point whose exact residual comes in. The residual of beta then needs kernel values
     * only for the variables that differ from it. */
    const double *known_beta;
    fsvm_history history;
    fsvm_stop stop;
    fsvm_index iterations; /* pair updates */
    fsvm_index outer_iterations;
    double tolerance;     /* the violation that counted as converged */
    double rounding;      /* an estimate of the rounding error of the violation */
    fsvm_index most_rank; /* see yields_to_low_rank */
    fsvm_certificate certificate;
    fsvm_profile profile;
} fsvm_solution;

/* Which residuals go out in double precision. */
typedef enum {
    FSVM_GRADIENT_EXACT,    /* all */
    FSVM_GRADIENT_SCREENED, /* all that affect the certificate: see smo/screening.h */
    FSVM_GRADIENT_SINGLE,   /* none if tol is loose enough: for calibration folds */
} fsvm_final_gradient;

typedef struct {
    double tol;
    fsvm_index max_iter; /* negative for no limit */
    double cache_bytes;
    int shrinking;
    int polishes; /* whether a very small problem goes on from tol to the exact optimum */
    /* Whether a slow fit returns early if K seems to have so low a rank that factoring it would
     * pay. Its solution is then still running, and has nothing but its variables and most_rank. */
    int yields_to_low_rank;
    fsvm_final_gradient final_gradient;
    fsvm_solver solver; /* FSVM_BLOCK_SMO, or for C-SVC one of smo/textbook/ */
} fsvm_smo_settings;

#endif
