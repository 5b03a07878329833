/* The functions of the module, by the folder that they expose. fastsvm/_core.pyi documents them. */
#ifndef FSVM_PYTHON_BINDINGS_H
#define FSVM_PYTHON_BINDINGS_H

#include "python/call.h"

#include "kernel/expression.h"

extern PyMethodDef fsvm_bindings_batch[];
extern PyMethodDef fsvm_bindings_gammas[];
extern PyMethodDef fsvm_bindings_kernel[];
extern PyMethodDef fsvm_bindings_linear[];
extern PyMethodDef fsvm_bindings_metric[];
extern PyMethodDef fsvm_bindings_predictor[];
extern PyMethodDef fsvm_bindings_terms[];

/* Reads a kernel from a sequence of (name, gamma, coef0, degree). */
void fsvm_bindings_read_kernel(fsvm_call *call, PyObject *program, fsvm_kernel *kernel);

#endif
