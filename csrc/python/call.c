#include "python/call.h"

enum { MOST_THREADS = 1024 };

const fsvm_simd *fsvm_call_simd;

PyObject *fsvm_call_hold(fsvm_call *call, PyObject *object)
{
    if (!object)
        return NULL;
    if (!call->held)
        call->held = PyList_New(0);
    const int failed = !call->held || PyList_Append(call->held, object) < 0;
    Py_DECREF(object);
    return failed ? NULL : object;
}

PyObject *fsvm_call_attribute(fsvm_call *call, PyObject *object, const char *name)
{
    return PyErr_Occurred() ? NULL : fsvm_call_hold(call, PyObject_GetAttrString(object, name));
}

double fsvm_call_number(fsvm_call *call, PyObject *object, const char *attribute)
{
    PyObject *value = fsvm_call_attribute(call, object, attribute);
    return value ? PyFloat_AsDouble(value) : 0;
}

int fsvm_call_choice(PyObject *text, const char *const *choices)
{
    if (PyErr_Occurred())
        return 0;
    for (int index = 0; PyUnicode_Check(text) && choices[index]; index++)
        if (PyUnicode_CompareWithASCIIString(text, choices[index]) == 0)
            return index;
    PyErr_Format(PyExc_ValueError, "Expected a name such as '%s', got %R.", choices[0], text);
    return 0;
}

int fsvm_call_require(int condition, const char *message)
{
    if (!condition && !PyErr_Occurred())
        PyErr_SetString(PyExc_ValueError, message);
    return !PyErr_Occurred();
}

static PyArrayObject *as_array(fsvm_call *call, PyObject *object, int type)
{
    if (PyErr_Occurred())
        return NULL;
    return (PyArrayObject *)fsvm_call_hold(call,
                                           PyArray_FROMANY(object, type, 0, 0, NPY_ARRAY_IN_ARRAY));
}

static void *data_of(PyArrayObject *array, const char *name, fsvm_index *length)
{
    if (!array)
        return NULL;
    if (*length != FSVM_ANY_LENGTH && *length != PyArray_SIZE(array)) {
        PyErr_Format(PyExc_ValueError, "%s has %lld values, where %lld are needed.", name,
                     (long long)PyArray_SIZE(array), (long long)*length);
        return NULL;
    }
    *length = PyArray_SIZE(array);
    return PyArray_DATA(array);
}

const void *fsvm_call_input(fsvm_call *call, PyObject *object, const char *name, int type,
                            fsvm_index *length)
{
    return data_of(as_array(call, object, type), name, length);
}

const double *fsvm_call_vector(fsvm_call *call, PyObject *object, const char *name,
                               fsvm_index length)
{
    return fsvm_call_input(call, fsvm_call_attribute(call, object, name), name, NPY_DOUBLE,
                           &length);
}

double *fsvm_call_output(fsvm_call *call, PyObject *object, const char *name, fsvm_index *length)
{
    PyArrayObject *array = as_array(call, object, NPY_DOUBLE);
    if (array && ((PyObject *)array != object || !PyArray_ISWRITEABLE(array))) {
        PyErr_Format(PyExc_ValueError, "%s must be a writable, contiguous float64 array.", name);
        return NULL;
    }
    return data_of(array, name, length);
}

const fsvm_index *fsvm_call_indices(fsvm_call *call, PyObject *object, const char *name,
                                    fsvm_index *length, fsvm_index limit)
{
    const fsvm_index *indices = fsvm_call_input(call, object, name, NPY_INT64, length);
    for (fsvm_index i = 0; indices && i < *length; i++) {
        if (indices[i] < 0 || indices[i] >= limit) {
            PyErr_Format(PyExc_ValueError, "%s holds %lld, which is outside 0 to %lld.", name,
                         (long long)indices[i], (long long)limit - 1);
            return NULL;
        }
    }
    return indices;
}

static int is_canonical(const fsvm_matrix *matrix)
{
    int valid = matrix->indptr[0] == 0;
    for (fsvm_index i = 0; valid && i < matrix->n_rows; i++) {
        const fsvm_index start = matrix->indptr[i], end = matrix->indptr[i + 1];
        valid = start == end || (start < end && matrix->indices[start] >= 0 &&
                                 matrix->indices[end - 1] < matrix->n_columns);
        for (fsvm_index e = start + 1; e < end; e++)
            valid &= matrix->indices[e - 1] < matrix->indices[e];
    }
    return valid;
}

static fsvm_matrix sparse_matrix(fsvm_call *call, PyObject *object)
{
    fsvm_index two = 2, stored = FSVM_ANY_LENGTH;
    const fsvm_index *shape = fsvm_call_indices(call, fsvm_call_attribute(call, object, "shape"),
                                                "The shape of a sparse matrix", &two, INT32_MAX);
    if (!shape)
        return (fsvm_matrix){0};
    fsvm_matrix matrix = {.n_rows = shape[0], .n_columns = shape[1]};
    fsvm_index pointers = matrix.n_rows + 1;
    matrix.values = fsvm_call_input(call, fsvm_call_attribute(call, object, "data"), "data",
                                    NPY_DOUBLE, &stored);
    matrix.indices = fsvm_call_input(call, fsvm_call_attribute(call, object, "indices"), "indices",
                                     NPY_INT32, &stored);
    matrix.indptr = fsvm_call_indices(call, fsvm_call_attribute(call, object, "indptr"), "indptr",
                                      &pointers, stored + 1);
    return fsvm_call_require(matrix.indptr && is_canonical(&matrix),
                             "The sparse matrix has indices out of range or out of order.")
               ? matrix
               : (fsvm_matrix){0};
}

static fsvm_matrix dense_matrix(PyArrayObject *array)
{
    if (!fsvm_call_require(array && PyArray_NDIM(array) == 2 && PyArray_DIM(array, 0) < INT32_MAX &&
                               PyArray_DIM(array, 1) < INT32_MAX,
                           "Expected a 2-D array with fewer than 2**31 - 1 rows and columns."))
        return (fsvm_matrix){0};
    const int is_single = PyArray_TYPE(array) == NPY_FLOAT;
    return (fsvm_matrix){.n_rows = PyArray_DIM(array, 0),
                         .n_columns = PyArray_DIM(array, 1),
                         .values = is_single ? NULL : PyArray_DATA(array),
                         .floats = is_single ? PyArray_DATA(array) : NULL,
                         .by_column = !PyArray_IS_C_CONTIGUOUS(array)};
}

fsvm_matrix fsvm_call_matrix(fsvm_call *call, PyObject *object)
{
    if (PyErr_Occurred())
        return (fsvm_matrix){0};
    if (!PyArray_Check(object) && PyObject_HasAttrString(object, "indptr"))
        return sparse_matrix(call, object);
    return dense_matrix(as_array(call, object, NPY_DOUBLE));
}

fsvm_matrix fsvm_call_matrix_in_place(fsvm_call *call, PyObject *object)
{
    PyArrayObject *array = (PyArrayObject *)object;
    const int is_readable = PyArray_Check(object) && PyArray_ISONESEGMENT(array) &&
                            PyArray_ISBEHAVED_RO(array) &&
                            (PyArray_TYPE(array) == NPY_FLOAT || PyArray_TYPE(array) == NPY_DOUBLE);
    return is_readable ? dense_matrix(array) : fsvm_call_matrix(call, object);
}

static fsvm_request ask_python(void *context, const fsvm_progress *progress)
{
    fsvm_call *call = context;
    PyEval_RestoreThread(call->thread);
    int wind_up = 0;
    if (PyErr_CheckSignals() == 0 && call->callback != Py_None) {
        PyObject *answer =
            PyObject_CallFunction(call->callback, "LLd", (long long)progress->models_done,
                                  (long long)progress->iterations, progress->violation);
        wind_up = answer && PyObject_IsTrue(answer) > 0;
        Py_XDECREF(answer);
    }
    const int raised = PyErr_Occurred() != NULL;
    call->thread = PyEval_SaveThread();
    return raised ? FSVM_ABORT : (wind_up ? FSVM_WIND_UP : FSVM_GO_ON);
}

int fsvm_call_begin(fsvm_call *call, PyObject *execution)
{
    int threads;
    double seconds;
    if (call->arena.status != FSVM_OK && !PyErr_Occurred())
        PyErr_NoMemory();
    if (!fsvm_call_require(PyTuple_Check(execution), "Expected (threads, seconds, callback).") ||
        !PyArg_ParseTuple(execution, "idO", &threads, &seconds, &call->callback))
        return 0;
    call->monitor = fsvm_monitor_start(seconds, ask_python, call);
    call->team = (fsvm_team){(int)fsvm_max(1, fsvm_min(threads, MOST_THREADS)), &call->monitor};
    call->thread = PyEval_SaveThread();
    return 1;
}

int fsvm_call_end(fsvm_call *call, fsvm_status status)
{
    PyEval_RestoreThread(call->thread);
    if (PyErr_Occurred())
        return 0;
    if (status == FSVM_NO_MEMORY)
        PyErr_SetString(PyExc_MemoryError,
                        "fastsvm ran out of memory. A smaller cache_size or fewer rows need less.");
    else if (status == FSVM_OVERFLOW)
        PyErr_SetString(PyExc_ValueError,
                        "The dual coefficients or intercepts are not finite: the computation "
                        "would overflow float64. Scale the data, or lower C, gamma or degree.");
    else if (status == FSVM_UNBOUNDED)
        PyErr_SetString(PyExc_ValueError,
                        "C=inf asks for a fit without errors, and this data has none with this "
                        "kernel: it is not separable within float64. Use a finite C.");
    else if (status == FSVM_DIVERGED)
        PyErr_SetString(PyExc_ValueError,
                        "The squared loss has no optimum with this kernel and C: the kernel is "
                        "indefinite, or the values are too large for float64. Use a positive "
                        "semidefinite kernel or the plain loss, lower C, or scale the data.");
    return !PyErr_Occurred();
}

PyObject *fsvm_call_close(fsvm_call *call, PyObject *result)
{
    fsvm_arena_release(&call->arena);
    Py_CLEAR(call->held);
    if (PyErr_Occurred()) {
        Py_XDECREF(result);
        return NULL;
    }
    return result ? result : Py_NewRef(Py_None);
}
