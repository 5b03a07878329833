"""Random problems, raced against scikit-learn.

A draw's seed fixes its shape, data, estimator and parameters. The worst ratios show what to mend.
"""

import math
import multiprocessing
import statistics
import sys
import warnings
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn.svm

import fastsvm

from . import options
from .datasets import Matrix, Vector
from .tables import markdown
from .timing import seconds_of

ESTIMATORS = ("SVC", "SVC", "SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR")
KERNELS = ("rbf", "rbf", "rbf", "linear", "poly")
MOST_VALUES, TEST_ROWS = 2_000_000, 300
# Shorter fits are repeated for this long, and the least time counts.
REPEAT_SECONDS = 0.03
# Held-out scores that differ by less are equal.
SCORE_SLACK = 0.02


@dataclass(frozen=True)
class Draw:
    estimator: str
    params: dict[str, Any]
    X: Matrix
    y: Vector  # both end in the test rows
    n_classes: int

    def describe(self) -> str:
        (n, d), params = self.X.shape, self.params.items()
        form = f"{self.X.nnz / (n * d):.1%} full" if sp.issparse(self.X) else self.X.dtype
        shown = (f"{k}={v:.2g}" if isinstance(v, float) else f"{k}={v}" for k, v in params)
        classes = f", {self.n_classes} classes" if self.n_classes else ""
        return f"{self.estimator}({', '.join(shown)}), {n - TEST_ROWS} × {d}, {form}{classes}"


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def draw_rows(random: np.random.Generator, n: int) -> Matrix:
    """Return n rows of words with Zipf's frequencies, or of correlated measurements."""
    if random.random() < 0.3:
        d, length = int(log_uniform(random, 100, 100_000)), int(log_uniform(random, 5, 100))
        words = (d ** random.random(n * length)).astype(np.int32)
        rows = np.repeat(np.arange(n, dtype=np.int32), length)
        return sp.csr_matrix((np.full(len(words), length**-0.5), (rows, words)), shape=(n, d))
    d = int(log_uniform(random, 2, min(5000, MOST_VALUES / n)))
    rank = min(d, 10)
    X = random.normal(size=(n, rank)) @ random.normal(size=(rank, d)) / math.sqrt(rank)
    X += log_uniform(random, 0.1, 2) * random.normal(size=(n, d))
    return X.astype(random.choice(["float64", "float32"]), order=random.choice(["C", "C", "F"]))


def draw_params(random: np.random.Generator, estimator: str, X: Matrix) -> dict[str, Any]:
    params: dict[str, Any] = {}
    if estimator not in ("NuSVC", "OneClassSVM"):
        params["C"] = log_uniform(random, 0.01, 300)
    if estimator.startswith(("Nu", "One")):
        params["nu"] = log_uniform(random, 0.05, 0.6)
    if estimator == "LinearSVC":
        variants = [{}, {"loss": "hinge"}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}]
        params |= variants[random.choice(4, p=[0.5, 0.2, 0.2, 0.1])]
    elif estimator != "LinearSVR":
        params["kernel"] = str(random.choice(KERNELS))
        if params["kernel"] != "linear":
            squares = X.multiply(X).sum() if sp.issparse(X) else np.square(X, dtype=float).sum()
            params["gamma"] = log_uniform(random, 0.1, 10) * X.shape[0] / float(squares)
    return params


def draw(seed: int) -> Draw:
    random = np.random.default_rng(seed)
    estimator = str(random.choice(ESTIMATORS))
    n = int(log_uniform(random, 30, 50_000 if estimator.startswith("Linear") else 8000))
    X = draw_rows(random, n + TEST_ROWS)
    k = min(int(random.choice([2, 2, 2, 3, 10, 40])), n // 10) if "SVC" in estimator else 0
    hidden = X @ random.normal(size=(X.shape[1], 2))
    first, second = ((hidden - hidden.mean(axis=0)) / hidden.std(axis=0)).T
    y = first + np.sin(2 * second) + log_uniform(random, 0.02, 1) * random.normal(size=len(first))
    if k:
        y = np.searchsorted(np.quantile(y[:n], np.arange(1, k) / k), y)
    return Draw(estimator, draw_params(random, estimator, X), X, y, k)


@dataclass(frozen=True)
class Outcome:
    seconds: float
    score: float = math.nan  # NaN if the fit refused the problem or ran past the cap
    warned: bool = False


def enter(module: Any, problem: Draw) -> Outcome:
    X, y, n = problem.X, problem.y, len(problem.y) - TEST_ROWS
    rows, model = X[:n], getattr(module, problem.estimator)(**problem.params)
    rows = rows if sp.issparse(rows) else rows.copy(order="K")
    times: list[float] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        while sum(times) < REPEAT_SECONDS or (len(times) < 2 and times[0] < 10 * REPEAT_SECONDS):
            try:
                times.append(seconds_of(model.fit, rows, y[:n]))
            except ValueError:
                return Outcome(math.nan)
    if problem.estimator == "OneClassSVM":
        score = -abs(np.mean(model.predict(X[n:]) < 0) - problem.params["nu"])
    else:
        score = model.score(X[n:], y[n:])
    return Outcome(min(times), score, bool(caught))


def under_cap(module: Any, problem: Draw, cap: float) -> Outcome:
    """Return a library's outcome on a problem, or the cap if it takes longer.

    It runs in a child process, because scikit-learn's solvers cannot be interrupted.
    """
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    child = context.Process(target=lambda: results.put(enter(module, problem)))
    child.start()
    child.join(cap)
    child.kill()
    child.join()
    return Outcome(cap) if results.empty() else results.get()


def remark(ours: Outcome, theirs: Outcome) -> str:
    notes = {
        "fastsvm passed the cap": math.isnan(ours.score),
        "fastsvm warned": ours.warned,
        "scikit-learn passed the cap": math.isnan(theirs.score),
        "scikit-learn warned": theirs.warned,
        f"score {ours.score - theirs.score:+.2f}": abs(ours.score - theirs.score) > SCORE_SLACK,
    }
    return "; ".join(note for note, applies in notes.items() if applies)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_count(parser, "--draws", 300, "random problems")
    options.add_count(parser, "--worst", 10, "draws to list")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first draw")
    parser.add_argument("--cap", type=float, default=2.0, help="seconds for one library's turn")


def run(args: Namespace) -> None:
    ratios, rows, unfinished = [], [], []
    for seed in range(args.seed, args.seed + args.draws):
        problem = draw(seed)
        ours, theirs = (under_cap(module, problem, args.cap) for module in (fastsvm, sklearn.svm))
        if math.isnan(ours.seconds + theirs.seconds):
            continue
        ratio = theirs.seconds / ours.seconds
        row = [str(seed), problem.describe(), f"{ours.seconds:.3g}", f"{ratio:.2f}"]
        row.append(remark(ours, theirs))
        print(" | ".join(row), file=sys.stderr)
        if math.isnan(ours.score) and math.isnan(theirs.score):
            unfinished.append(row)
        else:
            ratios.append(ratio)
            rows.append(row)
    worst = [rows[at] for at in np.argsort(ratios)[: args.worst]]
    print(markdown(["seed", "problem", "fastsvm, s", "speed-up", "remark"], worst + unfinished))
    print(
        f"\nOf {args.draws} draws, a library refused {args.draws - len(rows) - len(unfinished)} "
        f"and both passed the cap on {len(unfinished)}. The others have a median speed-up of "
        f"{statistics.median(ratios):.1f}, and {sum(ratio < 1 for ratio in ratios)} are slower. "
        "Where scikit-learn passed the cap, the ratio is a lower bound."
    )
