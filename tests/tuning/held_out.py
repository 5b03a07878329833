"""Small data, and a way to see the held-out predictions that a search scores."""

import numpy as np
from sklearn.base import clone
from sklearn.metrics import make_scorer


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
    """Each point with its held-out output, whether a metric gets that whole or fold by fold."""
    seen = []

    def record(y, output, sample_weight=None):
        seen.append(output)
        return len(seen) - 1

    scoring = make_scorer(record, response_method=method)
    results = clone(search).set_params(scoring=scoring).fit(X, y, **options).cv_results_
    calls = np.reshape(range(len(seen)), (len(results["score"]), -1))
    # A point's score is the mean of the numbers of its calls.
    outputs = {own.mean(): np.concatenate([seen[call] for call in own]) for own in calls}
    return [(p, outputs[s]) for p, s in zip(results["params"], results["score"], strict=True)]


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
