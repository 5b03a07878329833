"""What LIBSVM and scikit-learn share: which models they can express, and in which layout."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._model.fitted import Imported
from .._model.heads import Labels, OneVsRest, Quantiles, Regression, Sphere
from .._model.kernel import KernelModel
from .._model.linear import LinearModel
from .._model.pairs import class_pairs, pair_table, public_sign
from .._model.resolve import Resolved
from .._runtime import Job
from .._types import Array, Indices, Matrix
from .._validation import Features, as_dense, as_matrix, sparse_output
from ..estimators.probability import wants_probability
from ..kernels.algebra import LINEAR, Kernel
from ..table.search_units import point_in_target_units
from .archive import check_model

# A share of the decision values, well below what the solver's tolerance leaves open.
_MOST_ROUNDING = 1e-7
SHARED_KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")


def from_libsvm_signs(
    kernel: dict[str, Any],
    shape_fit: tuple[int, int],
    vectors: Matrix,
    support: Indices,
    counts: Indices,
    coefficients: Array,
    intercepts: Array,
    classes: Any = None,
    sigmoids: Any = (None, None),
) -> KernelModel:
    """Return a model from copies of LIBSVM's arrays.

    In those a positive value speaks for a pair's first class, even if there are only two classes.
    """
    name, *values = (kernel[key] for key in ("kernel", "gamma", "degree", "coef0"))
    prob_a, prob_b = (None if each is None else np.array(each) for each in sigmoids)
    return KernelModel(
        kernel=name if name == "precomputed" else Kernel(name, *values),
        gamma=0.0 if name in ("linear", "precomputed") else float(values[0]),
        shape_fit=shape_fit,
        support=support.astype(np.int32),
        support_vectors=sparse_output(vectors.copy()) if sp.issparse(vectors) else vectors.copy(),
        n_support=counts.astype(np.int32),
        dual_coef=public_sign(len(counts)) * coefficients,
        intercept=public_sign(len(counts)) * intercepts,
        classes=None if classes is None else classes.copy(),
        prob_a=prob_a,
        prob_b=prob_b,
    )


def reordered(model: KernelModel, order: Indices) -> KernelModel:
    """Return the same classifier, in which class i is the one that is now at `order[i]`."""
    k, starts, coefficients = len(order), model.class_starts, as_dense(model.dual_coef)
    groups = [np.arange(starts[old], starts[old + 1]) for old in order]
    blocks = []
    for new, old in enumerate(order):
        others = np.delete(order, new)
        turned = (others > old) != (np.arange(k - 1) >= new)
        lines = coefficients[np.ix_(others - (others > old), groups[new])]
        blocks.append(np.where(turned[:, None], -lines, lines))
    first, second = order[class_pairs(k)].T
    pairs = pair_table(k)[first, second - (second > first)]
    signs, rows = np.where(first < second, 1.0, -1.0), np.concatenate(groups)
    if model.prob_a is not None and model.prob_b is not None:  # 1 − σ(A·f + B) = σ(A·(−f) − B)
        model = replace(model, prob_a=model.prob_a[pairs], prob_b=signs * model.prob_b[pairs])
    return replace(
        model.edited("dual_coef", np.hstack(blocks)),
        support_vectors=model.support_vectors[rows] if model.has_formula else model.support_vectors,
        support=model.support[rows],
        n_support=model.n_support[order],
        intercept=signs * model.intercept[pairs],
        classes=model.classes[order],
    )


def shared_kernel(kernel: Any, target: str) -> dict[str, Any]:
    """Return a fitted model's kernel as the four parameters that other libraries know."""
    if isinstance(kernel, Kernel) and len(kernel.program) == 1:
        step = kernel.program[0]
        if step.name in SHARED_KERNELS and type(step.gamma) is float:
            degree = step.degree if step.name == "poly" else 3
            return {"kernel": step.name, "gamma": step.gamma, "degree": degree, "coef0": step.coef0}
    if isinstance(kernel, str) and kernel == "precomputed":
        return {"kernel": kernel, "gamma": 0.0, "degree": 3, "coef0": 0.0}
    what = f"the kernel {kernel!r}" if isinstance(kernel, Kernel) else "a callable kernel"
    raise ValueError(
        f"{target} cannot express {what}. Fit the model with one of {', '.join(SHARED_KERNELS)}."
    )


def with_model(svm: Resolved, model: Any) -> Any:
    """Return a copy of the innermost estimator that predicts by another expansion."""
    return svm.estimator._with(_fitted=replace(svm.estimator._fitted, model=model))


def only_cell(svm: Resolved, target: str) -> Resolved:
    """Return the model itself or, if it is local, the SVM of its only cell."""
    if svm.local is None:
        return svm
    if len(svm.cells) > 1 or svm.local.has_probabilities:
        raise ValueError(
            f"{target} cannot express a local model: it holds one SVM, with no cells to choose "
            "from and no priors to mix in. Use to_onnx, to_c or save."
        )
    return replace(svm, estimator=svm.cells[0].estimator)


def in_target_units(svm: Resolved, target: str) -> Any:
    """Return the innermost SVM, with any scaling of its target folded in. It is for prediction."""
    model: Any = svm.model
    refuse_own_formulations(model, target)
    if not isinstance(svm.head, Regression):
        return svm.estimator
    # There is one target, but it may have been given as a column.
    centre, scale = np.ravel(svm.head.centre).item(), np.ravel(svm.head.scale).item()
    fields = (
        {"coef"} if isinstance(model, LinearModel) else {"dual_coef", "solved_weights", "epsilon"}
    )
    scaled = {name: scale * x for name in fields if (x := getattr(model, name)) is not None}
    result = with_model(svm, replace(model, intercept=centre + scale * model.intercept, **scaled))
    given = {name: x for name, x in result.get_params().items() if name in ("C", "epsilon")}
    point = {name: np.ravel(x).item() for name, x in given.items()}
    return result.set_params(**point_in_target_units(result, point, scale))


def exported_model(svm: Resolved, target: str) -> KernelModel:
    """Return a kernel SVM's model in LIBSVM's layout, or raise if the target cannot express it."""
    model: Any = svm.model
    shared_kernel(model.kernel, target)
    refuse_own_formulations(model, target)
    if model.has_probabilities and not wants_probability(svm.estimator):
        model = replace(model, prob_a=None, prob_b=None, temperature=None)
    if model.prob_a is not None and model.absent.any():
        raise ValueError(
            f"{target} cannot express the probability 0 of a class that had no weight. Fit "
            "the model without that class's rows, or with probability=False."
        )
    cancels = model.kernel == LINEAR and not svm.imported and _cancels(model)
    model = _grouped(model) if model.lines_are_pairs else model
    return by_weights(model) if cancels else model


def _grouped(model: KernelModel) -> KernelModel:
    """Return a compressed classifier in LIBSVM's layout.

    Each class gets all the vectors, for the pairs in which it is first.
    """
    k, m = len(model.classes), len(model.support)
    (first, second), rows = class_pairs(k).T, np.tile(np.arange(m), k - 1)
    coefficients = np.zeros((k - 1, k - 1, m))
    coefficients[second - 1, first] = as_dense(model.dual_coef)
    return replace(
        model.edited("dual_coef", coefficients.reshape(k - 1, -1)),
        support_vectors=model.support_vectors[rows],
        support=model.support[rows],
        n_support=np.array([m] * (k - 1) + [0], np.int32),
        lines_are_pairs=False,
    )


def _cancels(model: KernelModel) -> bool:
    """Return whether rounding spoils a sum of dot products with the vectors, as on raw data."""
    vectors = as_matrix(model.support_vectors)
    if vectors.shape[0] == 0:
        return False
    squares, mass = (vectors * vectors).sum(axis=1), abs(as_dense(model.dual_coef)).sum(axis=1)
    error = np.finfo(float).eps * squares.max() * mass.max()
    return bool(error > _MOST_ROUNDING * np.abs(model.predict(vectors[:100], Job(1))).max())


def by_weights(model: KernelModel) -> KernelModel:
    """Return the same linear model, with each pair's w as the only vector of its first class."""
    k, n_pairs = len(model.n_support), model.n_outputs
    first, second = class_pairs(max(k, 2)).T
    coefficients = np.zeros((max(k - 1, 1), n_pairs))
    coefficients[second - 1, np.arange(n_pairs)] = 1.0
    return replace(
        model.edited("dual_coef", coefficients),
        support_vectors=model.weights,
        support=np.arange(n_pairs),
        n_support=np.bincount(first, minlength=k),
    )


def refuse_own_formulations(model: KernelModel | LinearModel, target: str) -> None:
    """Raise if the model is of a kind that neither LIBSVM nor scikit-learn has."""
    is_linear = isinstance(model, LinearModel)
    match model.head:
        case Labels():
            what = "several outputs: its classifiers predict one class, and not a set of labels"
        case Regression() if model.n_outputs > 1:
            what = "several outputs: its regressors predict one number"
        case Quantiles():
            what = "quantiles: it has no type of SVM with the pinball loss"
        case Sphere():
            what = "a sphere: its decision functions have no term K(x, x)"
        case OneVsRest() if not is_linear and model.n_outputs > 1:
            what = "several outputs of one-vs-rest with a kernel: its classes vote by pairs, "
            what += 'as those of a compressed model do under decision_function_shape="ovo"'
        case OneVsRest() if is_linear and model.has_probabilities:
            what = "a linear model's probabilities: it calibrates only the pairs of a kernel model"
        case _:
            return
    raise ValueError(f"{target} cannot express {what}. Use to_onnx, to_c or save.")


def refuse_absent_classes(model: Any, target: str) -> None:
    """Raise if a linear classifier has a class without weight, which it must never predict."""
    if model.absent.any():
        raise ValueError(
            f"{target} cannot express that the classes {model.classes[model.absent].tolist()} "
            "had no weight, and are never predicted. Fit the model without them."
        )


def adopt(estimator: Any, features: Features, model: Any, imported: Imported, **fields: Any) -> Any:
    """Return a checked copy of an SVM, with a model that another library fitted."""
    kind = estimator._fitted_kind
    fitted = kind(features=features, model=model, imported=imported, **fields)
    estimator = estimator._with(_fitted=fitted)
    if "probability" in estimator.get_params():
        estimator.probability = model.has_probabilities
    check_model(estimator)
    return estimator
