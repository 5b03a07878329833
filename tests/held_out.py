"""Small data, and a way to see the held-out predictions that a search scores."""

import numpy as np
from sklearn.base import clone
from sklearn.metrics import make_scorer
from sklearn.model_selection import KFold, StratifiedKFold


def shuffled(stratified, count=5):
    """The splitter that the docs say a number of folds stands for."""
    return (StratifiedKFold if stratified else KFold)(count, shuffle=True, random_state=0)


def classes(n=90, k=3, d=4, seed=0):
    random = np.random.default_rng(seed)
    y = random.choice(k, n, p=np.arange(1, k + 1) / (k * (k + 1) / 2))
    return random.standard_normal((n, d)) + 3 * np.eye(k, d)[y] / 2, y


def targets(n=90, d=4, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n, d))
    return X, np.sin(X[:, 0]) + X[:, 1] + random.normal(0, 0.2, n)


def weights(n):
    return np.random.default_rng(1).uniform(0.2, 3, n)


def pooled(search, X, y, method="predict", **options):
    """Each point with its held-out output, whether a metric gets that whole or fold by fold.

    A score is the number of the call that gave it.
    """
    seen = []

    def record(y, output, sample_weight=None):
        seen.append(output)
        return len(seen) - 1

    scoring = make_scorer(record, response_method=method)
    strategy = search.search.replace("pruned", "grid")
    search = clone(search).set_params(scoring=scoring, search=strategy)
    results = search.fit(X, y, **options).cv_results_
    splits = np.array([results[f"split{k}_test_score"] for k in range(search.n_splits_)]).T
    outputs = []
    for score, calls in zip(results["score"], splits, strict=True):
        calls = calls[~np.isnan(calls)]
        is_pooled = score != calls.mean()
        outputs.append(
            np.concatenate([seen[int(call)] for call in ([score] if is_pooled else calls)])
        )
    return list(zip(results["params"], outputs, strict=True))


def cold(estimator, X, y, splits, method="predict", sample_weight=None):
    """The same from a fit of its own for each fold, which is given only its training rows."""
    outputs = []
    for train, test in splits:
        weight = None if sample_weight is None else sample_weight[train]
        model = clone(estimator).fit(X[train], y[train], sample_weight=weight)
        output = getattr(model, method)(X[test])
        is_binary = method == "predict_proba" and output.shape[1] == 2  # a metric gets one column
        outputs.append(output[:, 1] if is_binary else output)
    return np.concatenate(outputs)
