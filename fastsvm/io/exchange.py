"""A kernel model as other libraries can express it, and the adoption of one of theirs."""

import inspect
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._model.fitted import Imported
from .._model.kernel import KernelModel
from .._model.pairs import class_pairs, pair_table, public_sign
from .._runtime import Job
from .._types import Array, Indices, Matrix
from .._validation import Features, as_dense, as_matrix, sparse_output
from ..kernels.algebra import LINEAR, Kernel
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
    """There a positive value speaks for a pair's first class, also of two. Arrays are copied."""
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
    """The same classifier, with the present class `order[i]` as class i."""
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
    """A settled kernel as the four parameters that other libraries know."""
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


def exported_model(estimator: Any, target: str) -> KernelModel:
    """That of one of fastsvm's kernel estimators, for the named library."""
    fitted = estimator._require_fitted()
    model: KernelModel = fitted.model
    shared_kernel(model.kernel, target)
    refuse_own_formulations(model, target)
    if not hasattr(estimator, "predict_proba"):
        model = replace(model, prob_a=None, prob_b=None, temperature=None)
    if model.prob_a is not None and model.absent.any():
        raise ValueError(
            f"{target} cannot express the probability 0 of a class that had no weight. Fit "
            "the model without that class's rows, or with probability=False."
        )
    cancels = model.kernel == LINEAR and not fitted.imported and _cancels(model)
    model = _grouped(model) if model.lines_are_pairs else model
    return by_weights(model) if cancels else model


def _grouped(model: KernelModel) -> KernelModel:
    """In LIBSVM's layout: a class gets all the vectors, for the pairs in which it is first."""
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
    """Whether rounding spoils a sum of dot products with the vectors. Unscaled data does that."""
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


def refuse_own_formulations(model: Any, target: str) -> None:
    if isinstance(model, KernelModel):
        is_own = model.radius is not None or model.quantiles is not None
        is_own |= model.n_outputs > 1 and not model.has_pairs
    else:
        is_own = model.has_probabilities or model.label_values is not None
        is_own |= model.n_outputs > 1 and model.classes is None
    if is_own:
        raise ValueError(
            f"{target} cannot express several outputs, one-vs-rest with a kernel, quantiles, "
            "spheres or a linear model's probabilities. Use to_onnx, to_c or save."
        )


def refuse_absent_classes(model: Any, target: str) -> None:
    if model.absent.any():
        raise ValueError(
            f"{target} cannot express that the classes {model.classes[model.absent].tolist()} "
            "had no weight, and are never predicted. Fit the model without them."
        )


def shared_parameters(model: Any, kind: type) -> dict[str, Any]:
    """Those of the model's parameters that the other class has too."""
    known = inspect.signature(kind).parameters
    return {key: value for key, value in model.get_params(deep=False).items() if key in known}


def adopt(estimator: Any, features: Features, model: Any, imported: Imported, **fields: Any) -> Any:
    """Give an SVM a model that another library fitted, and check it."""
    kind = estimator._fitted_kind
    estimator._fitted = kind(features=features, model=model, imported=imported, **fields)
    if hasattr(estimator, "probability"):
        estimator.probability = model.has_probabilities
    check_model(estimator)
    return estimator
