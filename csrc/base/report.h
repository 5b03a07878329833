/* How the solvers of a batch of problems ended, as one array for each field. */
#ifndef FSVM_BASE_REPORT_H
#define FSVM_BASE_REPORT_H

#include "base/status.h"

/* Model files hold these numbers and those of fsvm_stop, so new ones go at the end. */
typedef enum {
    FSVM_BLOCK_SMO,
    FSVM_PLATT,
    FSVM_ASCENT,
    FSVM_DUAL_CD,
    FSVM_NEWTON,
    FSVM_INTERIOR_POINT,
    FSVM_PROXIMAL_NEWTON, /* for the L1 penalty */
    FSVM_AUTOMATIC,       /* a choice among the linear solvers, which no report names */
} fsvm_solver;

/* The optimum lies between the two objectives. The gap is their difference, to more digits. */
typedef struct {
    double primal, dual, gap, violation, equality_residual, box_violation;
    fsvm_index iterations;
    fsvm_stop stop;
    fsvm_solver solver;
} fsvm_report;

typedef struct {
    double *primal, *dual, *gap, *violation, *equality_residual, *box_violation;
    fsvm_index *iterations;
    uint8_t *stop, *solver;
} fsvm_reports;

static inline void fsvm_reports_set(const fsvm_reports *reports, fsvm_index k, fsvm_report report)
{
    reports->primal[k] = report.primal;
    reports->dual[k] = report.dual;
    reports->gap[k] = report.gap;
    reports->violation[k] = report.violation;
    reports->equality_residual[k] = report.equality_residual;
    reports->box_violation[k] = report.box_violation;
    reports->iterations[k] = report.iterations;
    reports->stop[k] = (uint8_t)report.stop;
    reports->solver[k] = (uint8_t)report.solver;
}

#endif
