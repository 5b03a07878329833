/* The functions of the module, by the folder that they expose. fastsvm/_core.pyi documents them. */
#ifndef FSVM_PYTHON_BINDINGS_H
#define FSVM_PYTHON_BINDINGS_H

#include "python/call.h"

#include "batch/problems.h"
#include "kernel/expression.h"
#include "linear/problem.h"

extern PyMethodDef fsvm_bindings_batch[];
extern PyMethodDef fsvm_bindings_gammas[];
extern PyMethodDef fsvm_bindings_kernel[];
extern PyMethodDef fsvm_bindings_linear[];
extern PyMethodDef fsvm_bindings_metric[];
extern PyMethodDef fsvm_bindings_predictor[];
extern PyMethodDef fsvm_bindings_subsets[];
extern PyMethodDef fsvm_bindings_terms[];

/* Reads a kernel from a sequence of (name, gamma, coef0, degree). */
void fsvm_bindings_read_kernel(fsvm_call *call, PyObject *program, fsvm_kernel *kernel);

/* Reads Problems on some of n_rows rows. */
fsvm_batch fsvm_bindings_read_batch(fsvm_call *call, PyObject *object, fsvm_index n_rows);
void fsvm_bindings_require_distinct(fsvm_call *call, const fsvm_batch *batch, fsvm_index n_rows);

fsvm_smo_settings fsvm_bindings_read_smo_settings(fsvm_call *call, PyObject *object);
fsvm_linear_settings fsvm_bindings_read_linear_settings(fsvm_call *call, PyObject *object);

#endif
