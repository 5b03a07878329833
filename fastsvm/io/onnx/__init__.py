"""Converts models to ONNX. The modules that do it need packages that are optional."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from ..._types import Data


def to_onnx(model_or_pipeline: Any, X: Data, dtype: Any = None) -> Any:
    """Convert a fitted model to an ONNX graph. Needs ``pip install ".[onnx]"``.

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
    dtype : {"float32", "float64"} or None, default=None
        The type that the graph takes, computes in and returns. "float32" is for runtimes that
        lack float64. With None, the graph computes in float64, but takes and returns float32
        unless that would change its answers, as with a Unix time in a column or in the target,
        or with rows on the edges of bins.

    Returns
    -------
    onnx.ModelProto
        ``SerializeToString()`` gives the bytes of an .onnx file.

    Raises
    ------
    ValueError
        If ONNX cannot express the model, or if onnxruntime's answers differ from the model's
        on the first rows of X or on probe rows. A model that float32 cannot hold is refused
        with the column or constant at fault.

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
    return export(model_or_pipeline, X, dtype)
