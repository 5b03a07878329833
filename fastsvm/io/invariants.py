"""What must hold between a model's attributes, once each has its type and shape."""

import numpy as np
from sklearn.utils import get_tags

from ..kernels.algebra import Kernel
from .fields import Sizes, State, require, within


def check_names(state: State, sizes: Sizes) -> None:
    names = list(state.get("feature_names_in_", ()))
    require(all(isinstance(name, str) for name in names), "the names of the features are not text")


def check_reports(state: State, sizes: Sizes) -> None:
    reports, imported = state["_reports"], "_imported" in state
    count = sizes.setdefault("binary models", len(reports))
    require(0 < count == len(reports), "there is not one report for each binary model")
    require(all(bool(report) != imported for report in reports), "the reports are incomplete")
    verdict = None if imported else all(report["converged"] for report in reports)
    require(state["converged_"] == verdict, "converged_ contradicts the reports")


def check_expansion(state: State, sizes: Sizes) -> None:
    k, vectors = sizes.get("classes", 1), sizes["support vectors"]
    require(
        (sizes["groups"], sizes["lines"], sizes["binary models"])
        == (k, max(k - 1, 1), max(k * (k - 1) // 2, 1)),
        "n_support_, dual_coef_ and intercept_ do not fit the number of classes",
    )
    counts = state["n_support_"].tolist()
    require(min(counts) >= 0 and sum(counts) == vectors, f"n_support_ is not {vectors} in all")
    native = isinstance(state["_kernel"], Kernel)
    shape = (vectors, sizes["features"]) if native else (0, 0)
    require(state["support_vectors_"].shape == shape, f"support_vectors_ is not of shape {shape}")
    n_rows = state["shape_fit_"][0]
    require(
        state["shape_fit_"] == (sizes.get("rows", n_rows), sizes["features"]),
        "shape_fit_ is not the shape of the training data",
    )
    require(within(state["support_"], n_rows), "support_ points outside the training rows")
    if primal := state.get("_primal"):
        require(
            within(primal["models"], sizes["binary models"])
            and primal["weights"].shape == (len(primal["models"]), sizes["features"]),
            "the kept weights do not fit the binary models",
        )


def check_classes(state: State, sizes: Sizes) -> None:
    classes, k = state["classes_"], sizes["classes"]
    require(k > 1 and (classes[:-1] < classes[1:]).all(), "classes_ is not sorted and distinct")
    require(within(state.get("_labels", np.zeros(0)), k), "a row's label is not a class")


def check_pairs(state: State, sizes: Sizes) -> None:
    require(sizes["sigmoids"] in (0, sizes["binary models"]), "probA_ is not one to a pair")
    order = state.get("_imported", {}).get("class_order")
    require(
        order is None or sorted(order) == list(range(sizes["classes"])),
        "the order of the classes does not list each once",
    )


def check_search(state: State, sizes: Sizes) -> None:
    lengths = set(map(len, state["cv_results_"].values()))
    require(len(lengths) == 1 and state["best_index_"] < min(lengths), "cv_results_ is ragged")
    width = state["best_estimator_"].n_features_in_
    require(width == sizes["features"], "best_estimator_ has another number of features")


def check_table(state: State, sizes: Sizes) -> None:
    columns, categories = state["columns_"], state["categories_"]
    require(
        within(columns, sizes["features"]) and (np.diff(columns) > 0).all(),
        "columns_ is not a rising list of columns",
    )
    require((state["scale_"] > 0).all(), "scale_ is not positive")
    names = state.get("feature_names_in_", ())
    texts = np.delete(names, columns).tolist() if len(names) else []
    require(
        list(categories) == list(state["_commonest"]) == texts,
        "categories_ does not name the text columns",
    )
    kinds = {get_tags(state[key]).estimator_type for key in ("estimator", "estimator_")}
    require(len(kinds) == 1, "estimator_ is the wrong kind of estimator")
    if known := state.get("_origin", {}).get("columns"):
        require(set(names) <= set(known), "the training file lacks some of the features")
    width = len(columns) + sum(map(len, categories.values()))
    require(state["estimator_"].n_features_in_ == width, "the columns do not fit the estimator")


def check_hyperplanes(state: State, sizes: Sizes) -> None:
    k = sizes.get("classes", 1)
    planes = 1 if k == 2 else k
    require(sizes.get("planes", 1) == planes, "coef_ does not fit the number of classes")
    require(np.shape(state["intercept_"]) in ((), (planes,)), "intercept_ does not fit coef_")
    require(np.isfinite(state["intercept_"]).all(), "intercept_ holds NaN or infinity")
    width = sizes["features"] + 1
    require(sizes.get("weights", width) == width, "the running sums do not fit coef_")
    if "_reports" in state:
        is_joint = state.get("_form", {}).get("joint")
        require(len(state["_reports"]) == (1 if is_joint else planes), "a report is missing")


def check_duals(state: State, sizes: Sizes) -> None:
    if "_imported" in state:
        return
    count = sizes["rows"] * (sizes.get("classes", 1) if state["_form"]["joint"] else 1)
    require(len(state["_duals"]) == sizes["binary models"], "a dual solution is missing")
    for dual in state["_duals"]:
        require(
            within(dual["positions"], count) and dual["positions"].shape == dual["values"].shape,
            "a dual solution does not fit the training rows",
        )
