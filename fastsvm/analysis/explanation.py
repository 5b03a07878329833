"""`explain`: how much each feature contributes to a model's output for each row."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._model.heads import OneVsRest, Quantiles, Regression, Sphere, Vote, value_factor
from .._model.inputs import MixedColumnsError
from .._model.kernel import KernelModel
from .._model.linear import LinearModel
from .._model.local import LocalModel
from .._model.pairs import class_pairs
from .._model.resolve import Resolved, resolve
from .._runtime import Job, require_memory
from .._types import Array, Data, Indices, Matrix
from .._validation import as_dense, as_matrix
from ..kernels.algebra import LINEAR, is_of_distances
from ..kernels.shapley import Game, kernel_values, no_exact_method
from .coalitions import values_of_local_model
from .margins import label_indices

_BACKGROUND_ROWS = 50
_Explained = KernelModel | LinearModel | LocalModel


@dataclass(frozen=True, eq=False)
class Explanation:
    """The result of `explain`. ``shap.Explanation`` takes its fields, as ``**vars(explanation)``.

    With one output, `values` is (rows, features) and `base_values` is (rows,). With several, both
    have a last axis for them, which `output_names` names.
    """

    values: Array
    base_values: Array
    data: Any
    feature_names: list[str]
    output_names: list[str] | None


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What a classifier says of the explained rows. A class is given by its place in `classes`."""

    classes: list[str]
    predicted: Indices
    probabilities: Array | None
    # For each output, the class that it rises for, and the one that it falls for or −1 for all.
    sides: Indices


class ClassExplanation(Explanation):
    """A classifier's explanation, from which a plot can name the class and its probability."""

    __slots__ = ("verdicts",)  # `vars` omits a slot, and shap.Explanation would refuse this one
    verdicts: Verdicts


@dataclass(frozen=True)
class _Players:
    """The features that get a value, and the one behind each column that the SVM sees."""

    names: list[str]
    cells: Data
    of_columns: Indices


def _labels(X: Data) -> dict[str, Any]:
    """Return a data frame's column labels, in order, by their text. Other data has none."""
    return {str(label): label for label in getattr(X, "columns", ())}


def _numbered(count: int) -> list[str]:
    return [f"x{j}" for j in range(count)]


def _are_documents(X: Data) -> bool:
    """Return whether X is a sequence of texts or of dicts, as scikit-learn's vectorizers take."""
    is_flat = len(X.shape) == 1 if hasattr(X, "shape") else isinstance(X, Sequence)
    return is_flat and isinstance(next(iter(X), None), str | bytes | dict)


def _as_rows(X: Data) -> Data:
    rows = X if _labels(X) else X.tocsr() if sp.issparse(X) else np.asarray(X)
    if len(rows.shape) != 2:
        raise ValueError(
            f"explain needs rows of features, not the shape {rows.shape}. For one, pass X[[i]]."
        )
    return rows


def _prepared(svm: Resolved, X: Data, names: list[str] | None) -> Matrix:
    """Return the rows as the SVM sees them. Of a data frame, it takes these columns by name."""
    if names and (labels := _labels(X)):
        # Only the model knows whether it can do without a column, so it is left to complain.
        X = X[[labels[name] for name in names if name in labels] or list(labels.values())]
    return as_matrix(svm.estimator._check_new_data(svm.prepare(X)))


def _column_players(svm: Resolved, X: Data) -> _Players:
    """Return the columns of X as the players. Those that the model does not read get 0."""
    labels, given = _labels(X), np.arange(X.shape[1])
    if labels and svm.feature_names:
        places = {name: place for place, name in enumerate(labels)}
        given = np.array([places.get(name, -1) for name in svm.feature_names])
    try:
        sources = svm.inputs.sources(given)
    except MixedColumnsError as error:
        raise no_exact_method(str(error)) from None
    return _Players(list(labels) or svm.feature_names or _numbered(X.shape[1]), X, sources)


def _word_players(svm: Resolved, rows: Matrix) -> _Players:
    """Return the SVM's own features as the players, for documents, which have no columns."""
    names: Any = None
    try:
        for transformer in svm.transformers:
            names = transformer.get_feature_names_out(names)
    except AttributeError:  # hashed words have no names
        names = _numbered(rows.shape[1])
    return _Players([str(name) for name in names], rows, np.arange(rows.shape[1]))


def _own_background(svm: Resolved, n_features: int) -> Matrix:
    """Return a sample of the support vectors, or the training mean, or failing those the origin."""
    if isinstance(svm.model, LinearModel) and svm.model.mean is not None:
        return svm.model.mean.as_array(n_features)[None]
    if not svm.n_vectors:
        return np.zeros((1, n_features))
    parts = [each.support_vectors for each in svm.expansions]
    vectors = as_matrix(sp.vstack(parts) if sp.issparse(parts[0]) else np.vstack(parts))
    # The legacy generator has the same stream in every version of NumPy.
    chosen = np.random.RandomState(0).permutation(svm.n_vectors)[:_BACKGROUND_ROWS]
    return as_matrix(vectors[np.sort(chosen)])


def _explained_model(svm: Resolved) -> _Explained:
    """Return the function to explain, or raise if it has no exact values."""
    if not svm.expansions:
        raise no_exact_method(f"{type(svm.estimator).__name__} is not an SVM of fastsvm")
    model: KernelModel | LinearModel = svm.expansions[0]
    if isinstance(model, LinearModel):
        return model
    if not model.has_formula:
        raise no_exact_method("a callable or precomputed kernel hides its formula")
    if svm.local is not None and len(svm.expansions) > 1:
        return svm.local
    if isinstance(svm.head, Sphere) and not is_of_distances(model.kernel):
        raise no_exact_method("a sphere has them only with a kernel of a distance")
    # Sorted quantiles are no sum of kernel values.
    return replace(model, quantiles=None) if isinstance(svm.head, Quantiles) else model


def _outputs(model: _Explained, X: Matrix, job: Job) -> Array:
    """Return a column for each output to explain: a prediction, or a decision function."""
    if isinstance(model, LocalModel) and model.classes is not None:
        has_many_pairs = isinstance(model.head, Vote) and len(model.classes) > 2
        answer = "decisions" if has_many_pairs else "scores"
        return np.asarray(model.predict(X, job, answer)).reshape(X.shape[0], -1)
    return np.asarray(model.predict(X, job))


def _values(model: _Explained, game: Game, n_outputs: int, job: Job) -> Array:
    """Return the Shapley values, of shape (rows, players, outputs)."""
    if isinstance(model, LocalModel):
        return values_of_local_model(partial(_outputs, model, job=job), game, n_outputs)
    if isinstance(model, LinearModel) or model.kernel == LINEAR:
        return game.linear_values(model.weights)
    coef = model.coef_by_output() * value_factor(model.head)
    return kernel_values(game, model.kernel, as_matrix(model.support_vectors), coef, job)


def _verdicts(svm: Resolved, rows: Matrix) -> Verdicts:
    """Return the answers of a classifier of one target for the prepared rows."""
    estimator, classes = svm.estimator, svm.estimator.classes_
    if len(classes) == 2:
        sides = np.array([[1, 0]])
    elif isinstance(svm.head, Vote):
        sides = class_pairs(len(classes))
    else:
        sides = np.column_stack([np.arange(len(classes)), np.full(len(classes), -1)])
    with warnings.catch_warnings():
        # The columns were matched by name before the rows lost their names.
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        predicted = label_indices(estimator, estimator.predict(rows))
        probabilities = estimator.predict_proba(rows) if svm.has_probabilities else None
    return Verdicts([str(name) for name in classes], predicted, probabilities, sides)


def explain(model: Any, X: Data, background: Data = None) -> Explanation:
    """Return the exact interventional Shapley values of a decision function or a prediction.

    A row's values add up to its output less the mean output on the background. A one-vs-one
    classifier of three or more classes has an output for each pair, as ``decision_function`` does
    with ``decision_function_shape="ovo"``.

    Parameters
    ----------
    model : estimator, search, TableModel or pipeline
        Fitted. It is linear, or has a kernel made of sums and products of RBF, Laplacian and χ²
        kernels, to which linear and Tanimoto kernels may be added. A pipeline's steps may scale,
        impute, encode or select columns. A one-hot column counts as one feature. A local model may
        have any built-in kernel, but at most 10 features, as each one doubles the work.
    X : {array-like, sparse matrix} of shape (n_samples, n_features), or documents
        A data frame's columns are matched by name. If the model starts with a vectorizer, X is a
        list of documents, and the features are the words' weights that the SVM sees.
    background : {array-like, sparse matrix} or documents, default=None
        The rows that stand for an unknown feature. The time is in proportion to their number. By
        default they are a fixed sample of 50 support vectors, or a linear model's training mean.
        A model that has neither starts from the origin of the features that the SVM sees.

    Returns
    -------
    Explanation
        With ``values``, ``base_values``, ``data``, ``feature_names`` and ``output_names``, which
        ``shap.Explanation(**vars(explanation))`` takes.

    Examples
    --------
    >>> from fastsvm import SVR, explain
    >>> model = SVR(kernel="linear", C=100, epsilon=0).fit([[0, 0], [1, 0], [0, 1]], [0, 2, 3])
    >>> explain(model, [[1, 2]], background=[[0, 0]]).values.round(6)
    array([[2., 6.]])
    """
    svm = resolve(model)
    function = _explained_model(svm)
    for name, given in ("X", X), ("background", background):
        if isinstance(given, str | bytes):
            raise ValueError(f"{name} is one text. Pass a list of documents, even for only one.")
    takes_documents = svm.n_features is None and _are_documents(X)
    if not takes_documents:
        X = _as_rows(X)
        background = None if background is None else _as_rows(background)
    names = svm.feature_names or list(_labels(X))
    rows = _prepared(svm, X, names)
    players = _word_players(svm, rows) if takes_documents else _column_players(svm, X)
    if background is None:
        others = _own_background(svm, rows.shape[1])
    else:
        others = _prepared(svm, background, names)
    n_rows, n_players = rows.shape[0], len(players.names)
    with Job(svm.n_jobs) as job:
        base = _outputs(function, others, job).mean(axis=0)
        n_outputs = len(base)
        require_memory(
            n_rows, n_players * n_outputs, "The explanation", "Pass fewer rows at a time."
        )
        function.predict(rows, job)  # which refuses what the kernel cannot take
        values = _values(
            function, Game(rows, others, players.of_columns, n_players), n_outputs, job
        )
    head: Any = svm.head
    if isinstance(head, Regression):
        values, base = head.scale * values, head.centre + head.scale * base
    base_values, is_single = np.tile(base, (n_rows, 1)), n_outputs == 1
    has_classes = isinstance(head, Vote | OneVsRest)
    found = (ClassExplanation if has_classes else Explanation)(
        values[..., 0] if is_single else values,
        base_values[:, 0] if is_single else base_values,
        as_dense(players.cells) if sp.issparse(players.cells) else np.asarray(players.cells),
        players.names,
        None if is_single else head.output_names(n_outputs),
    )
    if isinstance(found, ClassExplanation):
        found.verdicts = _verdicts(svm, rows)
    return found
