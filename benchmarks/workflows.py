"""Domain kernels, several outputs and resampling.

Each row is one call beside what users would otherwise run, in the least of a few timings.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import joblib
import numpy as np
from sklearn import model_selection, svm
from sklearn.metrics.pairwise import chi2_kernel, rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import scale

import fastsvm
from fastsvm import SVC, SVR

from . import options
from .datasets import Data, Matrix, leukemia, path_of
from .tables import markdown
from .timing import least_seconds

# The work, its seconds, what it is set against, the seconds of that, and a remark.
Row = tuple[str, float, str, float, str]
THREADS = joblib.cpu_count()


def shuffled(folder: Path, name: str, rows: int | None = None) -> Data:
    stored = np.load(path_of(name, folder))
    order = np.random.default_rng(0).permutation(len(stored["y"]))[:rows]
    return stored["X"][order], stored["y"][order]


def _tanimoto(X: Matrix, Z: Matrix) -> Matrix:
    products = X @ Z.T
    return products / (X.sum(axis=1)[:, None] + Z.sum(axis=1) - products)


def kernels(folder: Path) -> Iterator[Row]:
    X, y = shuffled(folder, "hiv", 8000)
    theirs = least_seconds(svm.SVC(kernel=_tanimoto).fit, X.astype(np.float32), y)
    ours = least_seconds(SVC(kernel="tanimoto").fit, X, y, repeat=3)
    yield "Tanimoto, 8,000 rows of hiv", ours, "scikit-learn, a NumPy callable", theirs, ""
    random = np.random.default_rng(0)
    X, y, new = random.random((4000, 50)), random.normal(size=4000), random.random((10_000, 50))
    models = {
        name: SVR(kernel=name, epsilon=0, C=0.1).fit(X, y)
        for name in ("rbf", "cosine", "matern", "tanimoto")
    }
    times = {name: least_seconds(model.predict, new, repeat=7) for name, model in models.items()}
    for name in list(times)[1:]:
        yield f"{name} values, 50 features", times[name], "rbf", times["rbf"], ""
    ours = least_seconds(fastsvm.Kernel("chi2"), X[:2000], X[2000:], repeat=3)
    yield (
        "chi2 matrix, 50 features",
        ours,
        "`chi2_kernel`",
        least_seconds(chi2_kernel, X[:2000], X[2000:]),
        "",
    )


def outputs(folder: Path) -> Iterator[Row]:
    X, y = shuffled(folder, "banking77")
    X, shared, wrapped = X.astype(float), SVC(multi_class="ovr"), OneVsRestClassifier(SVC())
    for name, times in {
        "fit": [least_seconds(model.fit, X, y, repeat=2) for model in (shared, wrapped)],
        "prediction": [
            least_seconds(model.predict, X[:3000], repeat=3) for model in (shared, wrapped)
        ],
    }.items():
        yield (
            f"One-vs-rest {name}, banking77",
            times[0],
            "`OneVsRestClassifier(SVC())`",
            times[1],
            "",
        )
    random = np.random.default_rng(0)
    X = random.normal(size=(10_000, 200))
    y = np.sin(X @ random.normal(size=(200, 10)) / 10) + 0.1 * random.normal(size=(10_000, 10))
    yield (
        "Ten outputs, 10,000 × 200",
        least_seconds(SVR().fit, X, y, repeat=2),
        "one output",
        least_seconds(SVR().fit, X, y[:, 0], repeat=2),
        "",
    )


def resampling(folder: Path) -> Iterator[Row]:
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 50))
    cases = {
        "200 rows, precomputed": ("precomputed", rbf_kernel(X), X[:, 0] > random.normal(size=200)),
        "all_leukemia, linear": ("linear", *leukemia(folder)),
    }
    for name, (kernel, *data) in cases.items():
        test = partial(
            model_selection.permutation_test_score, svm.SVC(kernel=kernel), *data, n_jobs=THREADS
        )
        test(n_permutations=4)  # its workers start
        ours = least_seconds(
            fastsvm.permutation_test_score, SVC(kernel=kernel), *data, n_permutations=1000, repeat=3
        )
        theirs = 4 * least_seconds(test, n_permutations=250)
        yield f"1,000 permutations, {name}", ours, "scikit-learn", theirs, "it ran a quarter"
    X, y = shuffled(folder, "spambase")
    X, cv = scale(X.astype(float)), model_selection.LeaveOneOut()
    ours = least_seconds(fastsvm.cross_val_predict, SVC(), X, y, cv=cv, repeat=2)
    yield "Leave-one-out, spambase", ours, "one fit", least_seconds(SVC().fit, X, y, repeat=5), ""
    if find_spec("shap"):
        import shap

        sampler = shap.KernelExplainer(svm.SVC().fit(X, y).decision_function, X[:20])
        theirs = least_seconds(sampler.shap_values, X[20:23], silent=True) / 3
        ours = least_seconds(fastsvm.explain, SVC().fit(X, y), X[20:120], X[:20], repeat=3) / 100
        yield (
            "`explain`, a row of spambase",
            ours,
            "`shap.KernelExplainer`",
            theirs,
            "20 background rows",
        )


PARTS = {part.__name__: part for part in (kernels, outputs, resampling)}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_cases(parser, PARTS)


def run(args: Namespace) -> None:
    rows = [
        [work, f"{ours:.3g}", peer, f"{theirs:.3g}", f"{theirs / ours:.3g}x", remark]
        for name in options.chosen(PARTS, args.case)
        for work, ours, peer, theirs, remark in PARTS[name](args.data)
    ]
    print(markdown(["Work", "Seconds", "Against", "Seconds", "Speed-up", "Remark"], rows))
