"""At its defaults, every estimator is as good on data that is only written down differently."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import roc_auc_score

import fastsvm as fs
from fastsvm.io import TableModel

pytestmark = pytest.mark.filterwarnings("ignore:The best .* is on the edge")
N = 240
SEEDS = [0, 1]

# A linear penalty is not free of the units of X, nor a fixed C and ε of those of y.
FOLLOW_X = [
    *(fs.SVC(kernel=name) for name in ("rbf", "laplacian", "chi2", "matern", "poly")),
    *(fs.SVC(kernel=name, gamma="gram_variance") for name in ("rbf", "laplacian")),
    *(fs.SVCCV(kernel=name) for name in ("laplacian", "linear", "poly")),
    fs.SVCCV(kernel="laplacian", search="fast"),
    fs.SVCCV(kernel=fs.Kernel("linear") + fs.Kernel("linear", columns=[0, 1, 2])),
    fs.SVCCV(),
    fs.NuSVC(),
    fs.LocalSVC(80),
    fs.AutoSVC(),
    TableModel(fs.LinearSVC()),
    fs.SVR(),
    fs.NuSVR(),
    fs.QuantileSVR(),
    fs.LocalSVR(80),
    fs.OneClassSVM(),
    fs.OneClassSVMCV(),
    fs.SVDD(),
]
FOLLOW_X_AND_Y = [fs.SVRCV(), fs.SVRCV(search="fast"), TableModel(fs.SVR()), fs.AutoSVR()]
FOLLOW_ORDER = [fs.LinearSVC(), fs.LinearSVR(), fs.PegasosSVC(random_state=0)]
EVERY = [*FOLLOW_X, *FOLLOW_X_AND_Y, *FOLLOW_ORDER]


def sample(model, seed):
    """Training rows and new ones. A detector's new rows are labelled as inliers or not."""
    random = np.random.default_rng(seed)
    X = random.gamma(4, 0.5, (N + 1000, 3))
    y = X[:, 0] - X[:, 1] + np.sin(2 * X[:, 2]) + 0.2 * random.normal(size=len(X))
    if is_classifier(model):
        y = y > 0
    elif not is_regressor(model):
        y = np.arange(len(X)) < N + 800
        X[~y] *= 3
    return X[:N], y[:N], X[N:], y[N:]


def quality(model, X, y, new, truth):
    model = clone(model).fit(X, y)
    if is_classifier(model) or is_regressor(model):
        return model.score(new, truth)
    return (roc_auc_score(truth, model.decision_function(new)) + model.predict(new).mean() / 2) / 2


def test_every_estimator_is_listed():
    kinds = {getattr(fs, name) for name in fs.__all__}
    assert {kind for kind in kinds if hasattr(kind, "predict")} <= set(map(type, EVERY))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("model", EVERY, ids=repr)
def test_the_order_of_rows_and_columns_and_the_units_do_not_matter(model, seed):
    X, y, new, truth = sample(model, seed)
    plain = quality(model, X, y, new, truth)
    assert plain > 0.3
    rows, columns = np.lexsort([X[:, 0], y] if seed else [X[:, 0]]), [2, 0, 1]
    variants = {"order": (X[rows][:, columns], y[rows], new[:, columns], truth)}
    if model not in FOLLOW_ORDER:
        x_unit, y_unit = (3e-6, 7e4) if seed else (700, 1e-5)
        y, truth = (y_unit * y, y_unit * truth) if model in FOLLOW_X_AND_Y else (y, truth)
        variants["units"] = (x_unit * X, y, x_unit * new, truth)
    for name, variant in variants.items():
        assert quality(model, *variant) == pytest.approx(plain, abs=0.035), name
