/* The arrays that a solver fills, in a dict by the names that Python gives them. */
#ifndef FSVM_PYTHON_RESULTS_H
#define FSVM_PYTHON_RESULTS_H

#include "python/call.h"

#include "base/history.h"
#include "base/report.h"

/* A dict that lasts until the call is closed. */
PyObject *fsvm_results_new(fsvm_call *call);

/* Adds an array of zeros. Its shape is those of the three sizes that are not negative. */
void *fsvm_results_add(PyObject *results, const char *name, int type, fsvm_index first,
                       fsvm_index second, fsvm_index third);

/* Adds a dict "reports" with an array for each field. */
fsvm_reports fsvm_results_add_reports(fsvm_call *call, PyObject *results, fsvm_index count);

/* Room for the histories of count problems, which the call owns. */
fsvm_history *fsvm_results_take_histories(fsvm_call *call, fsvm_index count);

/* Adds a list "histories" with an array for each, or None for NULL. */
void fsvm_results_add_histories(fsvm_call *call, PyObject *results, const fsvm_history *histories,
                                fsvm_index count);

/* The numbers of the solvers by their names, ending in NULL. */
extern const char *const FSVM_SOLVER_NAMES[];

#endif
