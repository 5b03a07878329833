/* Brings the residual of every row up to date in double precision, or screens it (screen.h). It
 * adds only the effect of the variables that changed since the last time, so a second verdict costs
 * little. Its grams are a workspace for each precision. */
#ifndef FSVM_SMO_VERDICT_H
#define FSVM_SMO_VERDICT_H

#include "kernel/rounding.h"
#include "smo/run.h"

typedef struct {
    fsvm_run *run;
    fsvm_gram *grams;
    double *beta; /* what the solution's residual belongs to */
    double drift; /* the rounding error that the additions may have left in it */
    int is_fresh; /* whether beta is still 0 */

    /* The variables that must not move before the next update. If screens, those of them that are 0
     * are screened, and stay retired until an update cannot clear them. */
    char *retired;
    int screens;
    fsvm_rounding rounding;

    fsvm_index *variables, *rows;
    double *weights, *sums;
} fsvm_verdict;

fsvm_status fsvm_verdict_init(fsvm_verdict *verdict, fsvm_run *run, fsvm_gram grams[2]);

/* Starts from nothing if the drift would matter at this tolerance. */
fsvm_status fsvm_verdict_update(fsvm_verdict *verdict, double tolerance);

/* Before the first update: a start that is only a guess needs no exact residual. Sets *residual to
 * one in single precision, which lasts until the next call, or to NULL if that would not pay. */
fsvm_status fsvm_verdict_guess(fsvm_verdict *verdict, const double **residual);

/* Near the end of the first descent, once: retires the variables whose position is negative, and
 * decides whether to screen. level is the descent's estimate of the bias.
 *
 * If there is a chore, it may move the other variables. Beside it runs a part of the next update:
 * the effect of the retired variables that changed on the retired ones that did not. */
fsvm_status fsvm_verdict_retire(fsvm_verdict *verdict, const fsvm_index *position, double level,
                                fsvm_chore chore);

#endif
