/* One call from Python into the core: the only place where arguments are checked for memory safety,
 * and where the interpreter's lock is given up and signals are noticed.
 *
 * Errors are sticky. Once one is set every converter returns at once, so a binding converts all its
 * arguments and then asks fsvm_call_begin whether to go on. */
#ifndef FSVM_PYTHON_CALL_H
#define FSVM_PYTHON_CALL_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL fsvm_numpy_api
#ifndef FSVM_DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "base/arena.h"
#include "data/matrix.h"

enum { FSVM_ANY_LENGTH = -1 };

/* Starts zeroed. */
typedef struct {
    PyObject *held; /* everything that the core borrows from */
    fsvm_arena arena;
    PyObject *callback;
    PyThreadState *thread;
    fsvm_monitor monitor;
    fsvm_team team;
} fsvm_call;

/* The tables in use, chosen when the module loads. */
extern const fsvm_simd *fsvm_call_simd;

/* Takes over a new reference, or NULL, and keeps it until the call is closed. */
PyObject *fsvm_call_hold(fsvm_call *call, PyObject *object);

PyObject *fsvm_call_attribute(fsvm_call *call, PyObject *object, const char *name);
double fsvm_call_number(fsvm_call *call, PyObject *object, const char *attribute);

/* The index of a string in a NULL-terminated list. */
int fsvm_call_choice(PyObject *text, const char *const *choices);

/* Sets a ValueError unless the condition holds, or an error is set already. True if none is. */
int fsvm_call_require(int condition, const char *message);

/* The contiguous values of an array of any shape, copied only if they must be. *length is the size
 * required, or FSVM_ANY_LENGTH to learn it. */
const void *fsvm_call_input(fsvm_call *call, PyObject *object, const char *name, int type,
                            fsvm_index *length);

/* The same for an attribute of float64 values. */
const double *fsvm_call_vector(fsvm_call *call, PyObject *object, const char *name,
                               fsvm_index length);

/* The same for an array of float64 to write to, which is never copied. */
double *fsvm_call_output(fsvm_call *call, PyObject *object, const char *name, fsvm_index *length);

/* Indices, each at least 0 and below the limit. */
const fsvm_index *fsvm_call_indices(fsvm_call *call, PyObject *object, const char *name,
                                    fsvm_index *length, fsvm_index limit);

/* Returns a plain view of a 2-D array, or of anything with the attributes of a CSR matrix. */
fsvm_matrix fsvm_call_matrix(fsvm_call *call, PyObject *object);

/* The same, but an array in float32 or in Fortran order is not converted. */
fsvm_matrix fsvm_call_matrix_in_place(fsvm_call *call, PyObject *object);

/* If no error is set: sets up call->team from the tuple (threads, seconds, callback), releases the
 * lock and returns true. fsvm_call_end must follow. */
int fsvm_call_begin(fsvm_call *call, PyObject *execution);

/* Takes the lock back, and turns a failure into an exception. True if there is none. */
int fsvm_call_end(fsvm_call *call, fsvm_status status);

/* Releases everything. Returns the result, or NULL if an error is set; None if neither. */
PyObject *fsvm_call_close(fsvm_call *call, PyObject *result);

#endif
