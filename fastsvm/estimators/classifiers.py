"""Kernel support vector classifiers."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._estimator import View
from .._model.fitted import FittedKernelSVM
from .._model.pairs import count_pairs
from .._parameters import POSITIVE_OR_INFINITE, SHARE, Rule, one_of
from .._solvers.formulation import Formulation
from .._solvers.problems import scaled_weights
from .._types import Array, Data, Indices
from .._validation import has_columns
from .one_vs_one import OneVsOneSVM
from .one_vs_rest import by_class, by_label


@dataclass(kw_only=True, eq=False, repr=False)
class SVC(OneVsOneSVM):
    """C-support vector classification, in place of ``sklearn.svm.SVC``.

    y may also be a matrix of 0 and 1, with a column for each label. The labels then share their
    kernel values in training, and one set of support vectors.

    Parameters
    ----------
    C : float, default=1.0
        The price of an error. ``np.inf`` is the hard margin.
    loss : {"hinge", "squared_hinge"}, default="hinge"
        What a row pays for falling short of the margin: that distance, or its square. The square
        makes more rows support vectors, and may have no optimum with an indefinite kernel.
    kernel : str, Kernel or callable, default="rbf"
        "linear", "poly", "rbf", "sigmoid", "laplacian", "matern", "chi2", "cosine", "tanimoto",
        "precomputed", a :class:`Kernel`, or a function of two data sets that returns their matrix.
    degree : int, default=3
        The degree of the polynomial kernel.
    gamma : {"scale", "auto", "gram_variance"}, float or array-like, default="scale"
        "scale" is 1 / (n_features · variance of X). The distances of "laplacian" and "chi2" are not
        squared, so for them it is that times the size of a typical entry.
        "auto" is 1 / n_features, and "gram_variance" what :func:`gram_variance_gamma` gives.
        A kernel of a distance also takes an array, with a value for each feature.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    tol : float, default=1e-3
        The largest KKT violation that counts as converged. It is relative to the
        problem's own scale where that is below 1.
    shrinking : bool, default=True
        Whether to set aside rows that look settled. All are checked at the end.
    cache_size : float, default=200
        MiB of kernel rows to keep. Kernels that are cheap to recompute use none. Several outputs
        pool up to four times as much, if the whole kernel matrix then fits.
    verbose : bool, default=False
        Whether to show a progress bar.
    max_iter : int, default=-1
        The most pair updates for one binary model, or -1 for no limit.
    n_jobs : int, default=None
        Threads. None takes what OpenMP and the CPU quota allow. Results never
        depend on it.
    warm_start : bool, default=False
        Whether to start from the last solution. The optimum is the same.
    max_time : float, default=None
        Seconds, after which the fit stops early with a usable model and a warning.
    history : bool, default=False
        Whether to keep ``optimization_history_``.
    check_psd : bool, default=False
        Whether to raise if the training Gram matrix is indefinite. That takes O(n³) time,
        unless the kernel is one that cannot be.
    solver : {"auto", "platt", "gradient"}, default="auto"
        The last two are slow textbook methods for the same problem: Platt's SMO, and
        projected gradient ascent, whose iterations are steps of all the variables.
    multi_class : {"ovo", "ovr"}, default="ovo"
        A binary model for each pair of classes, or for each class against the rest.
    probability : bool, default=False
        Whether to fit ``predict_proba`` too, on five folds: by Platt scaling, or for one-vs-rest as
        a softmax with a temperature and an offset for each class.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        A column for each class, or for each pair.
    break_ties : bool, default=False
        Whether ``predict`` settles tied votes by the decision values.
    random_state : int or RandomState, default=None
        Shuffles the folds of ``probability``. Nothing else is random.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    class_weight_ : ndarray of shape (n_classes,)
    class_pairs_ : ndarray of shape (n_pairs, 2)
        The classes of each binary model, for one-vs-one.
    probA_ : ndarray of shape (n_pairs,)
        A pair's first class has the probability 1 / (1 + exp(A·f + B)), where the decision value f
        is signed to be positive for that class.
    probB_ : ndarray of shape (n_pairs,)
    temperature_ : float
        For one-vs-rest, the probabilities are the softmax of the decision values over this, plus
        ``class_offsets_``.
    class_offsets_ : ndarray of shape (n_classes,)
    support_ : ndarray of shape (n_vectors,)
        The training row of each support vector.
    support_vectors_ : {ndarray, sparse matrix} of shape (n_vectors, n_features)
    n_support_ : ndarray
        The number of vectors in each class for one-vs-one, and otherwise their total.
    dual_coef_ : {ndarray, sparse matrix} of shape (n_rows, n_vectors)
        For one-vs-one, n_classes − 1 rows laid out as in scikit-learn, and otherwise a row for each
        output. Like all fitted arrays it is read-only: assign a new one.
    coef_ : {ndarray, sparse matrix} of shape (n_binary_models, n_features)
        The weights of the features, with a linear kernel.
    intercept_ : ndarray of shape (n_binary_models,)
    n_iter_ : ndarray or int
        Pair updates. A classifier has a count for each binary model.
    fit_status_ : int
        0 if the fit converged, and otherwise 1.
    shape_fit_ : tuple
        The shape of the training data.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        If X had them.
    error_bound_ : float or None
        Only after :func:`compress`.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the mean |∂f/∂x · (x − mean)| among the support vectors, for ``RFE``
        and ``SelectFromModel``. It is computed on first use, and needs a built-in kernel.
    gamma_ : float or ndarray
        The value of γ that was used.
    converged_ : bool
        Whether ``tol`` holds on every row, verified in float64.
    optimization_history_ : list of ndarray
        With ``history=True``, checkpoints of each binary model. The columns are pair
        updates, the dual objective, the KKT violation, active rows and seconds.

    References
    ----------
    Cortes and Vapnik (1995), "Support-vector networks".

    Chang and Lin (2011), "LIBSVM: a library for support vector machines".

    Examples
    --------
    >>> from fastsvm import SVC
    >>> model = SVC(kernel="linear").fit([[-1.0], [1.0]], ["no", "yes"])
    >>> model.predict([[0.3]]).tolist(), model.converged_
    (['yes'], True)
    """

    C: float = 1.0
    loss: str = "hinge"
    solver: str = "auto"
    multi_class: str = "ovo"

    _rules: ClassVar[dict[str, Rule]] = {
        **OneVsOneSVM._rules,
        "C": POSITIVE_OR_INFINITE,
        "loss": one_of("hinge", "squared_hinge"),
        "solver": one_of("auto", "platt", "gradient"),
        "multi_class": one_of("ovo", "ovr"),
    }

    temperature_ = View("model.temperature")
    class_offsets_ = View("model.class_offsets")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _solver(self) -> str:
        return "block_smo" if self.solver == "auto" else self.solver

    def _classification(self, X: Data, y: Data, sample_weight: Data) -> Formulation:
        if self.loss != "hinge" and self.solver != "auto":
            raise ValueError(
                f'solver={self.solver!r} solves only loss="hinge". Use solver="auto" for '
                f"loss={self.loss!r}."
            )
        formulation = self._with_hinge(X, y, sample_weight)
        return formulation if self.loss == "hinge" else formulation.with_squared_loss()

    def _with_hinge(self, X: Data, y: Data, sample_weight: Data) -> Formulation:
        """Return the problems of the labels, the pairs or the classes, under the plain hinge."""
        if has_columns(y):
            return by_label(self, X, y, sample_weight)
        formulation = super()._classification(X, y, sample_weight)
        if self.multi_class == "ovo" or len(formulation.described["classes"]) == 2:
            return formulation
        if self.decision_function_shape == "ovo":
            raise ValueError(
                'multi_class="ovr" has no pairs for decision_function_shape="ovo" to show. Change '
                "either."
            )
        return by_class(formulation)

    def _box(self, labels: Indices, weight: Array) -> tuple[str, Array, float]:
        return "c_svc", scaled_weights(float(self.C), weight), 0.0


@dataclass(kw_only=True, eq=False, repr=False)
class NuSVC(OneVsOneSVM):
    """ν-support vector classification, in place of ``sklearn.svm.NuSVC``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the weight is inside the margin, and at least this share
        is support vectors. It cannot exceed twice the smaller class's share of a pair.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter
        As for :class:`SVC`.
    n_jobs, warm_start, max_time, history, check_psd
        As for :class:`SVC`.
    probability, class_weight, decision_function_shape, break_ties, random_state
        As for :class:`SVC`.

    Attributes
    ----------
    classes_, class_weight_, class_pairs_, probA_, probB_
        As for :class:`SVC`.
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, n_iter_, fit_status_
        As for :class:`SVC`.
    shape_fit_, n_features_in_, feature_names_in_, feature_importances_, gamma_
        As for :class:`SVC`.
    converged_, optimization_history_, error_bound_
        As for :class:`SVC`.

    References
    ----------
    Schölkopf, Smola, Williamson and Bartlett (2000), "New support vector algorithms".

    Examples
    --------
    >>> from fastsvm import NuSVC
    >>> NuSVC().fit([[0.0], [1.0], [3.0], [4.0]], [0, 0, 1, 1]).predict([[3.5]])
    array([1])
    """

    nu: float = 0.5

    _rules: ClassVar[dict[str, Rule]] = {**OneVsOneSVM._rules, "nu": SHARE}
    _one_class_note = " The specified nu is infeasible, as any other would be."

    def _box(self, labels: Indices, weight: Array) -> tuple[str, Array, float]:
        totals = np.bincount(labels, weight)
        lightest, heaviest = totals[totals > 0].min(), totals.max()
        largest = 2 * lightest / (lightest + heaviest)
        if self.nu > largest * (1 + 1e-14):
            # Rounded down, so that the figure can be pasted.
            digits = 10 ** (5 - np.floor(np.log10(largest)))
            raise ValueError(
                f"specified nu is infeasible: nu={self.nu}, and the largest feasible nu is "
                f"{np.floor(largest * digits * (1 + 1e-15)) / digits:.6g}, twice the "
                "lightest class's share of its pair with the heaviest."
            )
        return "nu_svc", weight, float(self.nu)

    def _fit(self, *arguments: Any) -> FittedKernelSVM:
        fitted = super()._fit(*arguments)
        assert fitted.reports is not None
        if fitted.reports.stopped_by("no_margin").sum() == count_pairs(fitted.model.present.sum()):
            raise ValueError(
                f"nu={self.nu} leaves no margin: the classes overlap by more than it allows. Raise "
                'nu. (scikit-learn reports this as "The dual coefficients or intercepts are not '
                'finite".)'
            )
        return fitted
