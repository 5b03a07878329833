"""Converts models to ONNX. The modules that do it need packages that are optional."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from ..._types import Data


def to_onnx(model_or_pipeline: Any, X: Data) -> Any:
    """Convert a fitted model to an ONNX graph. Needs ``pip install ".[onnx]"``.

    The graph computes in float64. It takes and returns float32, unless that would change its
    answers, as with a Unix time in a column or in the target, or with rows on the edges of bins:
    then it takes and returns float64.

    A classifier's outputs are its labels and a matrix of its probabilities, or of its scores if
    it has none.

    Parameters
    ----------
    model_or_pipeline : estimator
        One of fastsvm's, or a pipeline or other known wrapper of those and of steps that
        skl2onnx knows.
    X : array-like or data frame
        One or more real rows of input. The graph takes one matrix, named "X". If the model picks
        a data frame's columns by name, it takes an input of shape (n, 1) for each instead.

    Returns
    -------
    onnx.ModelProto
        ``SerializeToString()`` gives the bytes of an .onnx file.

    Raises
    ------
    ValueError
        If ONNX cannot express the model, or if onnxruntime's answers differ from the model's
        on the first rows of X or on probe rows.

    Examples
    --------
    >>> from fastsvm import SVC
    >>> from fastsvm.io import to_onnx
    >>> X = [[0.0], [1.0]]
    >>> [item.name for item in to_onnx(SVC().fit(X, [0, 1]), X).graph.output]
    ['label', 'probabilities']
    """
    try:
        from .export import export
    except ImportError as error:
        raise ImportError(
            f"to_onnx needs onnx and onnxruntime ({error}): run `pip install onnx onnxruntime`."
        ) from error

    check_is_fitted(model_or_pipeline)
    return export(model_or_pipeline, X)
