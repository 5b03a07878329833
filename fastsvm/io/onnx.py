"""Converts models to ONNX, by way of their scikit-learn equals and skl2onnx."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.svm import LinearSVC
from sklearn.utils.validation import check_is_fitted

from .._runtime import require_memory
from .._types import Data
from .._validation import as_dense
from ..analysis.wrappers import final_estimator
from .expansion import Expansion, by_weights
from .onnx_maps import CONVERTERS, SHAPES
from .scikit_learn import Exporter, from_sklearn


class _OnnxExporter(Exporter):
    target = "ONNX"
    missing_text = ""  # a tensor of strings has no NaN

    def _convert(self, model: Any) -> Any:
        if type(model).__name__ in ("OneVsRestClassifier", "BaggingClassifier"):
            raise ValueError(
                f"ONNX cannot express a {type(model).__name__}: skl2onnx's graph of one gives "
                "other labels than its SVMs. Fit one SVM, which takes any number of classes."
            )
        # scikit-learn's Nystroem takes a detour through ours, which settles its defaults.
        return super()._convert(from_sklearn(model) if type(model) is Nystroem else model)

    def complete(self, model: Any, result: Any) -> None:
        super().complete(model, result)
        if "coef_" in vars(result):  # skl2onnx takes no sparse weights, and no bare intercept
            result.coef_ = as_dense(result.coef_)
            result.intercept_ = result.intercept_ + np.zeros(len(np.atleast_2d(result.coef_)))

    def expansion(self, model: Any) -> Expansion:
        expansion = super().expansion(model)
        if expansion.kernel["kernel"] == "precomputed":
            raise ValueError("ONNX cannot express a precomputed kernel. Use a built-in one.")
        if getattr(model, "break_ties", False) and len(expansion.counts) > 2:
            raise ValueError("ONNX cannot express break_ties=True. Set it to False first.")
        if expansion.kernel["kernel"] == "linear":  # in float32, a sum over vectors would cancel
            expansion = by_weights(expansion, model.coef_)
        if len(expansion.support) == 0:
            raise ValueError(
                "ONNX cannot express a model with no support vectors. This one predicts the "
                f"constant {expansion.intercepts[0]:g}: fit it with a smaller epsilon."
            )
        remedy = "Use a linear estimator, or save_libsvm."
        what = "ONNX, whose vectors are dense,"
        require_memory(len(expansion.support), expansion.n_features, what, remedy)
        return replace(expansion, vectors=as_dense(expansion.vectors))


def _sample(model: Any, X: Data) -> Data:
    """One row, whose types are those of the graph's inputs. ONNX's SVMs are float32."""
    if not hasattr(X, "columns"):
        return as_dense(X.tocsr()[[0]] if hasattr(X, "tocsr") else X[:1]).astype(np.float32)
    while hasattr(model, "steps"):
        model = model.steps[0][1]
    if not hasattr(model, "transformers_"):  # nothing picks columns by name
        return X.iloc[:1].to_numpy(dtype=np.float32)
    X = X.iloc[:1][model.feature_names_in_]
    return X.astype({name: "float32" if X[name].dtype.kind in "biuf" else object for name in X})


def to_onnx(model_or_pipeline: Any, X: Data) -> Any:
    """Convert a fitted model to an ONNX graph. Needs ``pip install "fastsvm[onnx]"``.

    The graph computes in float32. A classifier's outputs are its labels and a matrix of
    its probabilities, or of its scores if it has none.

    Parameters
    ----------
    model_or_pipeline : estimator
        One of fastsvm's, or a pipeline of those and of steps that skl2onnx knows.
    X : array-like or data frame
        A row or more of input. The graph takes one matrix, named "X". If the model picks a
        data frame's columns by name, it takes an input of shape (n, 1) for each instead.

    Returns
    -------
    onnx.ModelProto
        ``SerializeToString()`` gives the bytes of an .onnx file.

    Examples
    --------
    >>> from fastsvm import SVC
    >>> from fastsvm.io import to_onnx
    >>> X = [[0.0], [1.0]]
    >>> [item.name for item in to_onnx(SVC().fit(X, [0, 1]), X).graph.output]
    ['label', 'probabilities']
    """
    try:
        import skl2onnx
        from skl2onnx.algebra.type_helper import guess_initial_types
        from skl2onnx.common.exceptions import MissingConverter, MissingShapeCalculator
    except ImportError as error:
        raise ImportError('to_onnx needs skl2onnx: run `pip install "fastsvm[onnx]"`.') from error

    check_is_fitted(model_or_pipeline)
    model = _OnnxExporter().export(model_or_pipeline)
    last = final_estimator(model)[0]
    has_map = hasattr(last, "classes_") and not isinstance(last, LinearSVC)
    options = {id(last): {"zipmap": False}} if has_map else None
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*prob[AB]_", FutureWarning)  # skl2onnx reads them
            return skl2onnx.convert_sklearn(
                model,
                name=type(model_or_pipeline).__name__,
                initial_types=guess_initial_types(_sample(model, X), None),
                custom_conversion_functions=CONVERTERS,
                custom_shape_calculators=SHAPES,
                options=options,
            )
    except (MissingConverter, MissingShapeCalculator) as error:
        raise ValueError(
            f"ONNX cannot express a step of this model. {str(error).splitlines()[0]}"
        ) from error
