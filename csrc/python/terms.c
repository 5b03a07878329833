/* Kernel expressions from Python, and the registry of their terms for it. */
#include "python/bindings.h"

#include "kernel/derivative.h"

static const fsvm_term *find_term(PyObject *name)
{
    for (const fsvm_term *const *term = fsvm_terms; *term; term++)
        if (PyUnicode_CompareWithASCIIString(name, (*term)->name) == 0)
            return *term;
    return NULL;
}

/* From (name, gamma, coef0, degree), and perhaps the two ends of a span. False if an error is set.
 */
static int read_step(PyObject *fields, fsvm_step *step)
{
    static const char *const operators[] = {
        [FSVM_ADD] = "add", [FSVM_MULTIPLY] = "multiply", [FSVM_SCALE] = "scale"};
    fsvm_parameters *p = &step->parameters;
    PyObject *name;
    long long first = 0, end = 0;
    if (!fsvm_call_require(PyTuple_Check(fields), "A step of a kernel must be a tuple.") ||
        !PyArg_ParseTuple(fields, "Uddi|LL", &name, &p->gamma, &p->coef0, &p->degree, &first,
                          &end) ||
        !fsvm_call_require(0 <= first && first <= end, "A span of features must rise from 0."))
        return 0;
    step->span = (fsvm_span){first, end};
    step->operation = FSVM_TERM;
    step->term = find_term(name);
    for (int operation = FSVM_ADD; !step->term && operation <= FSVM_SCALE; operation++)
        if (PyUnicode_CompareWithASCIIString(name, operators[operation]) == 0)
            step->operation = (fsvm_operation)operation;
    if (step->term || step->operation != FSVM_TERM)
        return 1;
    PyErr_Format(PyExc_ValueError, "Expected a name such as '%s', got %R.", fsvm_terms[0]->name,
                 name);
    return 0;
}

static int read_term(PyObject *fields, fsvm_step *step)
{
    return read_step(fields, step) &&
           fsvm_call_require(step->term != NULL, "Expected a built-in kernel, not an operator.");
}

void fsvm_bindings_read_kernel(fsvm_call *call, PyObject *program, fsvm_kernel *kernel)
{
    kernel->n_steps = 0;
    PyObject *steps = PyErr_Occurred() ? NULL : fsvm_call_hold(call, PySequence_Tuple(program));
    if (!fsvm_call_require(steps && PyTuple_GET_SIZE(steps) <= FSVM_MAX_STEPS,
                           "The kernel has too many steps."))
        return;
    for (; kernel->n_steps < PyTuple_GET_SIZE(steps); kernel->n_steps++)
        if (!read_step(PyTuple_GET_ITEM(steps, kernel->n_steps), &kernel->steps[kernel->n_steps]))
            return;
    const int stack = fsvm_expression_stack(kernel);
    fsvm_call_require(kernel->n_steps == 0 || (stack > 0 && stack <= FSVM_MAX_STACK),
                      "The kernel is not a well-formed expression.");
}

static PyObject *parameter_names(const fsvm_term *term)
{
    Py_ssize_t count = 0;
    while (term->parameter_names[count])
        count++;
    PyObject *names = PyTuple_New(count);
    for (Py_ssize_t i = 0; names && i < count; i++) {
        PyObject *name = PyUnicode_FromString(term->parameter_names[i]);
        if (!name || PyTuple_SetItem(names, i, name) < 0)
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *term_parameters(PyObject *module, PyObject *unused)
{
    PyObject *registry = PyDict_New();
    for (const fsvm_term *const *term = fsvm_terms; registry && *term; term++) {
        PyObject *names = parameter_names(*term);
        if (!names || PyDict_SetItemString(registry, (*term)->name, names) < 0)
            Py_CLEAR(registry);
        Py_XDECREF(names);
    }
    (void)module;
    (void)unused;
    return registry;
}

static const char *measure_name(fsvm_measure measure)
{
    switch (measure) {
    case FSVM_PRODUCT:
        return "product";
    case FSVM_SQUARED_DISTANCE:
        return "squared_distance";
    case FSVM_MANHATTAN_DISTANCE:
        return "manhattan_distance";
    case FSVM_CHI2_DISTANCE:
        return "chi2_distance";
    case FSVM_COSINE:
        return "cosine";
    case FSVM_TANIMOTO:
        return "tanimoto";
    }
    return NULL;
}

static PyObject *term_properties(PyObject *module, PyObject *fields)
{
    fsvm_step step;
    (void)module;
    if (!read_term(fields, &step))
        return NULL;
    return Py_BuildValue("sNNN", measure_name(step.term->measure),
                         PyBool_FromLong(fsvm_step_is(&step, FSVM_SEMIDEFINITE)),
                         PyBool_FromLong(fsvm_step_is(&step, FSVM_SMOOTH)),
                         PyBool_FromLong(fsvm_step_is(&step, FSVM_EXPONENTIAL)));
}

static PyObject *term_derivatives(PyObject *module, PyObject *args)
{
    PyObject *fields, *in, *out;
    fsvm_step step;
    if (!PyArg_ParseTuple(args, "OOO", &fields, &in, &out) || !read_term(fields, &step))
        return NULL;
    fsvm_call call = {0};
    fsvm_index count = FSVM_ANY_LENGTH;
    const double *measures = fsvm_call_input(&call, in, "measures", NPY_DOUBLE, &count);
    fsvm_index entries = 3 * count;
    double *derivatives = fsvm_call_output(&call, out, "out", &entries);
    if (fsvm_call_require(step.term->second_derivative != NULL, "The kernel is not smooth."))
        fsvm_derivative_of_term(&step, measures, count, fsvm_call_simd, derivatives);
    (void)module;
    return fsvm_call_close(&call, NULL);
}

PyMethodDef fsvm_bindings_terms[] = {
    {"term_parameters", term_parameters, METH_NOARGS, "The built-in kernels and their parameters."},
    {"term_properties", term_properties, METH_O,
     "The measure and properties of a built-in kernel."},
    {"term_derivatives", term_derivatives, METH_VARARGS, "A built-in kernel and two derivatives."},
    {NULL, NULL, 0, NULL},
};
