#include "python/bindings.h"

#include "kernel/prediction.h"

static const char CAPSULE[] = "fastsvm.predictor";

/* Pairs are numbered in 32 bits. */
enum { MOST_CLASSES = 1 << 16 };

typedef struct {
    fsvm_predictor predictor;
    fsvm_index n_features;
    PyObject *held;
    fsvm_arena arena;
} capsule_contents;

static void release(capsule_contents *contents)
{
    fsvm_predictor_release(&contents->predictor);
    fsvm_arena_release(&contents->arena);
    Py_XDECREF(contents->held);
    PyMem_Free(contents);
}

static void destroy(PyObject *capsule)
{
    release(PyCapsule_GetPointer(capsule, CAPSULE));
}

static capsule_contents *open_contents(fsvm_call *call, Py_ssize_t n_features, PyObject *intercepts)
{
    capsule_contents *contents = PyMem_Calloc(1, sizeof *contents);
    if (!contents)
        return (capsule_contents *)PyErr_NoMemory();
    contents->n_features = n_features;
    contents->predictor.simd = fsvm_call_simd;
    contents->predictor.n_outputs = FSVM_ANY_LENGTH;
    contents->predictor.intercepts =
        fsvm_call_input(call, intercepts, "intercept_", NPY_DOUBLE, &contents->predictor.n_outputs);
    fsvm_call_require(contents->predictor.n_outputs > 0, "intercept_ is empty.");
    return contents;
}

/* The capsule takes over all that the call holds. */
static PyObject *close_contents(fsvm_call *call, capsule_contents *contents)
{
    contents->held = Py_XNewRef(call->held);
    PyObject *capsule = PyErr_Occurred() ? NULL : PyCapsule_New(contents, CAPSULE, destroy);
    if (!capsule)
        release(contents);
    return fsvm_call_close(call, capsule);
}

static void read_classes(fsvm_call *call, PyObject *sizes, fsvm_expansion *model,
                         fsvm_index n_outputs)
{
    model->n_classes = FSVM_ANY_LENGTH;
    model->class_sizes =
        fsvm_call_indices(call, sizes, "n_support_", &model->n_classes, model->n_vectors + 1);
    const fsvm_index k = model->n_classes;
    fsvm_index total = 0;
    for (fsvm_index label = 0; model->class_sizes && label < k; label++)
        total += model->class_sizes[label];
    fsvm_call_require(k > 0 && k <= MOST_CLASSES && total == model->n_vectors &&
                          (k == 1 || n_outputs == k * (k - 1) / 2),
                      "n_support_ does not match the support vectors or intercept_.");
}

static PyObject *kernel_predictor(PyObject *module, PyObject *args)
{
    PyObject *program, *support, *coefficients, *sizes, *intercepts, *execution;
    Py_ssize_t n_features;
    if (!PyArg_ParseTuple(args, "nOOOOOO", &n_features, &program, &support, &coefficients, &sizes,
                          &intercepts, &execution))
        return NULL;
    fsvm_call call = {0};
    capsule_contents *contents = open_contents(&call, n_features, intercepts);
    if (!contents)
        return NULL;
    fsvm_predictor *predictor = &contents->predictor;
    fsvm_expansion *model = &predictor->expansion;
    fsvm_bindings_read_kernel(&call, program, &model->kernel);
    if (model->kernel.n_steps == 0) {
        model->n_vectors = FSVM_ANY_LENGTH;
        model->support =
            fsvm_call_indices(&call, support, "support_", &model->n_vectors, n_features);
    } else {
        model->vectors = fsvm_call_matrix(&call, support);
        model->n_vectors = model->vectors.n_rows;
        fsvm_call_require(model->vectors.n_columns == n_features,
                          "X and support_vectors_ differ in their number of features.");
    }
    read_classes(&call, sizes, model, predictor->n_outputs);
    fsvm_index count =
        (model->n_classes > 1 ? model->n_classes - 1 : predictor->n_outputs) * model->n_vectors;
    model->coefficients = fsvm_call_input(&call, coefficients, "dual_coef_", NPY_DOUBLE, &count);
    if (fsvm_call_begin(&call, execution))
        fsvm_call_end(&call, fsvm_predictor_prepare(predictor, call.team, &contents->arena));
    (void)module;
    return close_contents(&call, contents);
}

static PyObject *linear_predictor(PyObject *module, PyObject *args)
{
    PyObject *weights, *features, *intercepts;
    Py_ssize_t n_features;
    int by_output;
    if (!PyArg_ParseTuple(args, "nOpOO", &n_features, &weights, &by_output, &features, &intercepts))
        return NULL;
    fsvm_call call = {0};
    capsule_contents *contents = open_contents(&call, n_features, intercepts);
    if (!contents)
        return NULL;
    fsvm_hyperplanes *planes = &contents->predictor.planes;
    const fsvm_index n_outputs = contents->predictor.n_outputs;
    fsvm_matrix *w = &planes->weights;
    *w = fsvm_call_matrix(&call, weights);
    if (w->indptr)
        planes->features = fsvm_call_indices(&call, features, "features", &w->n_rows, n_features);
    planes->by_output = by_output;
    const int fits = by_output
                         ? !w->indptr && w->n_rows == n_outputs && w->n_columns == n_features
                         : w->n_columns == n_outputs && (w->indptr || w->n_rows == n_features);
    if (fsvm_call_require(fits, "coef_ does not match intercept_ or the number of features."))
        fsvm_hyperplanes_prepare(planes, fsvm_call_simd);
    (void)module;
    return close_contents(&call, contents);
}

/* Reads the tuple (answer, n_classes, ranks, prob_a, prob_b, present). */
static fsvm_voting read_voting(fsvm_call *call, PyObject *tuple, fsvm_index n_pairs)
{
    static const char *const answers[] = {[FSVM_DECISIONS] = "decisions",
                                          [FSVM_CLASS_SCORES] = "scores",
                                          [FSVM_WINNERS] = "winners",
                                          [FSVM_PROBABILITIES] = "probabilities",
                                          NULL};
    fsvm_voting voting = {.n_pairs = n_pairs};
    PyObject *answer, *ranks, *prob_a, *prob_b, *present;
    int k;
    if (tuple == Py_None ||
        !fsvm_call_require(PyTuple_Check(tuple), "The voting must be a tuple.") ||
        !PyArg_ParseTuple(tuple, "OiOOOO", &answer, &k, &ranks, &prob_a, &prob_b, &present))
        return voting;
    voting.answer = (fsvm_answer)fsvm_call_choice(answer, answers);
    voting.n_classes = k;
    fsvm_call_require(k > 1 && voting.n_classes * (k - 1) / 2 == n_pairs,
                      "classes_ does not match intercept_.");
    if (voting.answer == FSVM_WINNERS && ranks != Py_None)
        voting.ranks = fsvm_call_indices(call, ranks, "ranks", &voting.n_classes, k);
    if (voting.answer == FSVM_PROBABILITIES) {
        voting.prob_a = fsvm_call_input(call, prob_a, "probA_", NPY_DOUBLE, &voting.n_pairs);
        voting.prob_b = fsvm_call_input(call, prob_b, "probB_", NPY_DOUBLE, &voting.n_pairs);
        voting.present = fsvm_call_input(call, present, "present", NPY_BOOL, &voting.n_classes);
    }
    return voting;
}

static void *new_answers(fsvm_call *call, const fsvm_voting *voting, fsvm_index n_rows,
                         PyObject **array)
{
    const int wins = voting->answer == FSVM_WINNERS;
    npy_intp shape[] = {n_rows, fsvm_voting_width(voting)};
    *array = PyErr_Occurred()
                 ? NULL
                 : fsvm_call_hold(
                       call, PyArray_EMPTY(wins ? 1 : 2, shape, wins ? NPY_INT64 : NPY_DOUBLE, 0));
    return *array ? PyArray_DATA((PyArrayObject *)*array) : NULL;
}

static PyObject *predict(PyObject *module, PyObject *args)
{
    PyObject *capsule, *data, *voting_tuple, *execution, *answers;
    if (!PyArg_ParseTuple(args, "OOOO", &capsule, &data, &voting_tuple, &execution))
        return NULL;
    capsule_contents *contents = PyCapsule_GetPointer(capsule, CAPSULE);
    if (!contents)
        return NULL;
    fsvm_call call = {0};
    fsvm_predictor *predictor = &contents->predictor;
    const fsvm_matrix x = fsvm_call_matrix(&call, data);
    fsvm_call_require(x.n_columns == contents->n_features,
                      "X has another number of features than the model.");
    fsvm_call_require(!predictor->expansion.support || !x.indptr,
                      "A precomputed kernel must be dense.");
    const fsvm_voting voting = read_voting(&call, voting_tuple, predictor->n_outputs);
    void *out = new_answers(&call, &voting, x.n_rows, &answers);
    fsvm_status status = FSVM_OK;
    if (fsvm_call_begin(&call, execution)) {
        status = fsvm_prediction_run(predictor, &x, &voting, call.team, out);
        fsvm_call_end(&call, status == FSVM_OVERFLOW ? FSVM_OK : status);
    }
    fsvm_call_require(status == FSVM_OK,
                      "The decision values are not finite: X is so large that they would overflow "
                      "float64, or the fitted attributes were altered.");
    (void)module;
    return fsvm_call_close(&call, Py_XNewRef(answers));
}

static PyObject *vote(PyObject *module, PyObject *args)
{
    PyObject *data, *voting_tuple, *answers;
    if (!PyArg_ParseTuple(args, "OO", &data, &voting_tuple))
        return NULL;
    fsvm_call call = {0};
    const fsvm_matrix values = fsvm_call_matrix(&call, data);
    fsvm_call_require(!values.indptr, "The decision values must be dense.");
    const fsvm_voting voting = read_voting(&call, voting_tuple, values.n_columns);
    void *out = new_answers(&call, &voting, values.n_rows, &answers);
    double *scratch = fsvm_arena_take(
        &call.arena, PyErr_Occurred() ? 0 : fsvm_voting_scratch(&voting, values.n_rows),
        sizeof(double));
    const double *zeros = fsvm_arena_take_zeroed(&call.arena, values.n_columns, sizeof(double));
    const fsvm_decisions decisions = {values.values, zeros, values.n_rows, 1, values.n_columns};
    if (!zeros && !PyErr_Occurred())
        PyErr_NoMemory();
    if (!PyErr_Occurred())
        fsvm_call_require(fsvm_voting_answer(&voting, &decisions,
                                             fsvm_call_simd->table[FSVM_DOUBLE]->sum, scratch, out),
                          "The decision values are not finite.");
    (void)module;
    return fsvm_call_close(&call, Py_XNewRef(answers));
}

PyMethodDef fsvm_bindings_predictor[] = {
    {"kernel_predictor", kernel_predictor, METH_VARARGS,
     "Makes a kernel expansion ready to predict."},
    {"linear_predictor", linear_predictor, METH_VARARGS, "Makes hyperplanes ready to predict."},
    {"predict", predict, METH_VARARGS, "Decision values, or what they vote for."},
    {"vote", vote, METH_VARARGS, "What decision values of pairs vote for."},
    {NULL, NULL, 0, NULL},
};
