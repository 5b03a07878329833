"""Multi-core LIBLINEAR's solvers behind the attributes of ``LinearSVC``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from liblinear.liblinearutil import problem, train

from .datasets import Matrix, Vector

# By the loss, and whether they solve the dual.
SOLVERS = {("squared_hinge", True): 1, ("squared_hinge", False): 2, ("hinge", True): 3}


def convert(X: Matrix, y: Vector) -> tuple[problem, Vector]:
    """Return the arguments of `LinearSVC.fit`."""
    classes, codes = np.unique(y, return_inverse=True)
    return problem(codes, X), classes


@dataclass
class LinearSVC:
    loss: str = "squared_hinge"
    dual: bool = True
    C: float = 1.0
    tol: float = 1e-4
    intercept_scaling: float = 1.0
    random_state: int | None = None  # Unused: LIBLINEAR has no option for a seed.
    n_jobs: int = 1

    def fit(self, rows: problem, classes: Vector) -> "LinearSVC":
        self.classes_ = classes
        options = (
            f"-q -s {SOLVERS[self.loss, self.dual]} -c {self.C} -e {self.tol} "
            f"-B {self.intercept_scaling} -m {self.n_jobs}"
        )
        model = train(rows, options)
        # LIBLINEAR orders classes by first appearance, and its first is positive.
        labels = model.get_labels()
        shape = model.get_nr_feature() + 1, 1 if len(labels) == 2 else len(labels)
        weights = np.ctypeslib.as_array(model.w, shape).T
        if len(labels) == 2:
            weights = weights * (1.0 if labels[0] == 1 else -1.0)
        else:
            weights = weights[np.argsort(labels)]
        self.coef_ = weights[:, :-1]
        self.intercept_ = weights[:, -1] * self.intercept_scaling
        return self

    def decision_function(self, X: Matrix) -> Any:
        values = X @ self.coef_.T + self.intercept_
        return values[:, 0] if len(self.classes_) == 2 else values

    def predict(self, X: Matrix) -> Any:
        values = self.decision_function(X)
        codes = (values > 0).astype(int) if values.ndim == 1 else values.argmax(axis=1)
        return self.classes_[codes]
