"""A model as one C99 file. In its parts, `$` stands for the name that users choose."""

import re
from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._model.kernel import KernelModel
from .._model.linear import LinearModel
from ..kernels.algebra import LINEAR
from .c_answers import answers_source
from .c_check import check_source
from .c_inputs import Inputs, unwrap
from .c_source import function, strings
from .c_values import kernel_source, linear_source
from .exchange import by_weights

_HEADER = """\
/* A support vector machine, written by fastsvm. It needs only libm, and allocates nothing.
 *
 * x holds $_n_features values, in the order of the training columns. A text column j is given as a
 * place in $_categories_j, or as -1 for any other text. Lists of text end in a null pointer.
 *
 *   $_predict        a place in $_classes, the prediction, or 1 for an inlier and else -1.
 *                    Of several targets, labels or quantiles, it answers for the first.
 *   $_decision       writes $_n_outputs decision values, or a regressor's predictions.
 *   $_predict_proba  writes $_n_classes probabilities, if the model has them. */
#include <math.h>
"""


def to_c(model: Any, name: str = "model") -> str:
    """Return the source of one C99 file that predicts as the model does, and needs only libm.

    It defines ``double NAME_predict(const double *x)``, which returns a class's index, the
    prediction, or ±1, and ``void NAME_decision(const double *x, double *out)``. A model with
    probabilities also gets ``NAME_predict_proba``, which is called like the latter.

    Parameters
    ----------
    model : estimator, search, TableModel or pipeline
        Fitted, and linear or with a built-in kernel. Scalers, feature selectors and a
        ``SimpleImputer`` before it are folded in.
    name : str, default="model"
        A C identifier, with which all the file's names begin.

    Returns
    -------
    str

    Raises
    ------
    ValueError
        If C cannot express the model. Where a C compiler is found, the file is compiled and run
        in a temporary folder, and it is refused if its answers differ from the model's.

    Examples
    --------
    >>> from fastsvm import SVC, io
    >>> source = io.to_c(SVC().fit([[0.0], [1.0]], ["no", "yes"]), name="spam")
    >>> "double spam_predict(const double *x)" in source
    True
    """
    if not (isinstance(name, str) and re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name)):
        raise ValueError(f"name must be a C identifier, such as 'model'. Got {name!r} instead.")
    check_is_fitted(model)
    n_features = getattr(model, "n_features_in_", 0)
    svm, inputs = (
        unwrap(model, Inputs.identity(n_features)) if n_features else (model, Inputs.identity(0))
    )
    inner = getattr(getattr(svm, "_fitted", None), "model", None)
    if isinstance(inner, LinearModel) or (
        isinstance(inner, KernelModel) and inner.kernel == LINEAR and inner.radius is None
    ):
        values = linear_source(inner.weights, inner.intercept)
    elif isinstance(inner, KernelModel) and inner.has_formula:
        values = kernel_source(by_weights(inner) if inner.kernel == LINEAR else inner)
    else:
        raise ValueError(
            f"to_c cannot express {svm!r}. It takes one SVM of fastsvm, linear or with a built-in "
            "kernel. Convert scikit-learn's with from_sklearn."
        )
    n_outputs, answers = answers_source(svm, inner)
    sizes = {
        "features": n_features,
        "prepared": len(inputs.source),
        "models": inner.n_outputs,
        "outputs": n_outputs,
    }
    lists = {"features": getattr(model, "feature_names_in_", None), "classes": inner.classes}
    sizes["classes"] = 0 if inner.classes is None else len(inner.classes)
    is_plain = inputs.is_identity(n_features)
    steps = (
        "$_values(x, out);"
        if is_plain
        else "double z[$_n_prepared];\n$_prepare(x, z);\n$_values(z, out);"
    )
    parts = [
        _HEADER,
        "".join(f"#define $_n_{key} {size}\n" for key, size in sizes.items()),
        *(strings(f"$_{key}", each) for key, each in lists.items() if each is not None),
        *([] if is_plain else inputs.source_code()),
        *values,
        function("static void $_evaluate(const double *x, double *out)", steps),
        *answers,
    ]
    source = "\n".join(parts)
    check_source(source, model, svm, inputs)
    return source.replace("$", name)
