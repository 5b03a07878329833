#define FSVM_DEFINE_NUMPY_API
#include "python/bindings.h"

#include "base/simulation.h"

static PyObject *allowed_threads(PyObject *module, PyObject *unused)
{
    (void)module;
    (void)unused;
    return PyLong_FromLong(fsvm_threads_allowed());
}

static PyObject *processors(PyObject *module, PyObject *unused)
{
    (void)module;
    (void)unused;
    return PyLong_FromLong(fsvm_threads_processors());
}

static PyObject *simulate_threads(PyObject *module, PyObject *on)
{
    (void)module;
    return PyFloat_FromDouble(fsvm_simulation_switch(on == Py_True));
}

static PyObject *available_simd(PyObject *module, PyObject *unused)
{
    PyObject *names = PyList_New(0);
    for (int index = 0; names && fsvm_simd_available(index); index++) {
        PyObject *name = PyUnicode_FromString(fsvm_simd_available(index)->name);
        if (!name || PyList_Append(names, name) < 0)
            Py_CLEAR(names);
        Py_XDECREF(name);
    }
    (void)module;
    (void)unused;
    return names;
}

static int choose_simd(void)
{
    const char *forced = getenv("FASTSVM_SIMD");
    fsvm_call_simd = fsvm_simd_find(forced && *forced ? forced : NULL);
    if (fsvm_call_simd)
        return 0;
    PyObject *names = available_simd(NULL, NULL);
    if (names)
        PyErr_Format(PyExc_ImportError,
                     "FASTSVM_SIMD is '%s', but this build on this processor has only %R.", forced,
                     names);
    Py_XDECREF(names);
    return -1;
}

static int populate(PyObject *module)
{
    if (choose_simd() < 0 || PyModule_AddFunctions(module, fsvm_bindings_kernel) < 0 ||
        PyModule_AddFunctions(module, fsvm_bindings_linear) < 0 ||
        PyModule_AddFunctions(module, fsvm_bindings_batch) < 0 ||
        PyModule_AddFunctions(module, fsvm_bindings_predictor) < 0 ||
        PyModule_AddFunctions(module, fsvm_bindings_gammas) < 0 ||
        PyModule_AddFunctions(module, fsvm_bindings_metric) < 0 ||
        PyModule_AddFunctions(module, fsvm_bindings_subsets) < 0 ||
        PyModule_AddFunctions(module, fsvm_bindings_terms) < 0 ||
        PyModule_AddStringConstant(module, "SIMD", fsvm_call_simd->name) < 0 ||
        PyModule_AddStringConstant(module, "VERSION", FSVM_VERSION) < 0 ||
        PyModule_AddStringConstant(module, "COMPILER", FSVM_COMPILER) < 0 ||
        PyModule_AddIntConstant(module, "OPENMP", fsvm_threads_have_openmp()) < 0 ||
        PyModule_AddIntConstant(module, "MAX_KERNEL_STEPS", FSVM_MAX_STEPS) < 0 ||
        PyModule_AddIntConstant(module, "MAX_KERNEL_STACK", FSVM_MAX_STACK) < 0)
        return -1;
    return 0;
}

static PyMethodDef methods[] = {
    {"allowed_threads", allowed_threads, METH_NOARGS, "The threads that OpenMP allows now."},
    {"processors", processors, METH_NOARGS, "The processors that may be used now, or 0."},
    {"simulate_threads", simulate_threads, METH_O, "Switches csrc/base/simulation.h on or off."},
    {"available_simd", available_simd, METH_NOARGS, "The instruction sets that can run here."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "fastsvm._core",
    .m_doc = "The solvers and kernels of fastsvm.",
    .m_size = -1,
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__core(void)
{
    import_array();
    PyObject *module = PyModule_Create(&definition);
    if (module && populate(module) < 0)
        Py_CLEAR(module);
#ifdef Py_GIL_DISABLED
    /* Calls share no state, and already run without the lock. */
    if (module && PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED) < 0)
        Py_CLEAR(module);
#endif
    return module;
}
