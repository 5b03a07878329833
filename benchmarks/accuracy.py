"""AutoSVC and AutoSVR on real tables, beside gradient boosting. Every library has its defaults.

The error is 1 − AUC for two classes, the log loss for more, and the RMSE for a regression, on up to
10,000 rows that no fit has seen. Each model is fitted once for each seed.
"""

import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn import ensemble, metrics

from fastsvm import AutoSVC, AutoSVR

from . import options
from .datasets import Stored, Vector
from .tables import MISSING, markdown
from .timing import seconds_of

CLASSIFICATIONS = "shoppers", "lending", "adult", "magic", "spambase", "thyroid", "letter"
REGRESSIONS = "bikeshare", "king_county", "california", "abalone", "logs"
TRAINING_SHARE, MOST_TEST_ROWS = 0.7, 10_000
CONFIDENCE = 0.9

# It takes a frame and whether the target is a quantity, and returns a model and the frame for it.
Entrant = Callable[[Any, bool], tuple[Any, Any]]


class Result(NamedTuple):
    error: float
    seconds: float
    log_loss: float  # with two classes
    coverage: list[float]  # of the intervals, in each fifth of the predictions


def text_columns(frame: Any) -> list[str]:
    return list(frame.select_dtypes(exclude=["number", "bool"]))


def automatic(frame: Any, regresses: bool) -> tuple[Any, Any]:
    return AutoSVR() if regresses else AutoSVC(), frame


def catboost(frame: Any, regresses: bool) -> tuple[Any, Any]:
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind, texts = CatBoostRegressor if regresses else CatBoostClassifier, text_columns(frame)
    model = kind(cat_features=texts, silent=True, allow_writing_files=False)
    return model, frame.fillna(dict.fromkeys(texts, "(missing)"))


def histograms(frame: Any, regresses: bool) -> tuple[Any, Any]:
    name = f"HistGradientBoosting{'Regressor' if regresses else 'Classifier'}"
    categories = dict.fromkeys(text_columns(frame), "category")
    return getattr(ensemble, name)(random_state=0), frame.astype(categories)


def load(name: str, folder: Path | None) -> tuple[Any, Vector]:
    """Return ``tables/NAME.csv.gz``, whose last column is the target, or else ``NAME.npz``."""
    if folder is not None and (path := folder / "tables" / f"{name}.csv.gz").is_file():
        frame = pd.read_csv(path)
        return frame, frame.pop(frame.columns[-1]).to_numpy()
    X, y = Stored(name, "raw").load(folder)
    return pd.DataFrame(X).rename(columns=str), y


def judged(model: Any, X: Any, y: Vector, regresses: bool, seconds: float) -> Result:
    if regresses:
        predicted, coverage = model.predict(X), []
        if hasattr(model, "predict_interval"):
            low, high = model.predict_interval(X, CONFIDENCE).T
            is_covered = ((low <= y) & (y <= high))[predicted.argsort()]
            coverage = [fifth.mean() for fifth in np.array_split(is_covered, 5)]
        return Result(metrics.root_mean_squared_error(y, predicted), seconds, np.nan, coverage)
    probabilities = model.predict_proba(X)
    log_loss = metrics.log_loss(y, probabilities, labels=model.classes_)
    if len(model.classes_) > 2:
        return Result(log_loss, seconds, np.nan, [])
    auc = metrics.roc_auc_score(y == model.classes_[1], probabilities[:, 1])
    return Result(1 - auc, seconds, log_loss, [])


def split(n_rows: int, most_trained: int, seed: int) -> list[Any]:
    """Return the places of the training rows, and of the test rows."""
    n = min(most_trained, int(TRAINING_SHARE * n_rows))
    return np.split(np.random.default_rng(seed).permutation(n_rows)[: n + MOST_TEST_ROWS], [n])


def measure(
    entrant: Entrant, frame: Any, y: Vector, regresses: bool, rows: int, seed: int
) -> Result:
    train, test = split(len(y), rows, seed)
    model, frame = entrant(frame, regresses)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Unseen categories")
        seconds = seconds_of(model.fit, frame.iloc[train], y[train])
        return judged(model, frame.iloc[test], y[test], regresses, seconds)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_cases(parser, CLASSIFICATIONS + REGRESSIONS)
    options.add_rows(parser, 5000)
    options.add_count(parser, "--seeds", 1, "splits of each table")
    for flag, task in (("--classify", "classes"), ("--regress", "a quantity")):
        meaning = f"further sets in the data folder, whose target is {task}"
        parser.add_argument(flag, nargs="+", default=[], metavar="NAME", help=meaning)


def run(args: Namespace) -> None:
    entrants: dict[str, Entrant] = {"fastsvm": automatic, "CatBoost": catboost}
    entrants["HistGradientBoosting"] = histograms
    if find_spec("catboost") is None:
        del entrants["CatBoost"]
    names = options.chosen(
        [*CLASSIFICATIONS, *REGRESSIONS, *args.classify, *args.regress], args.case
    )
    table, figures = [], []
    for name in names:
        print(name, file=sys.stderr)
        data = *load(name, args.data), name in (*REGRESSIONS, *args.regress), args.rows
        results = [
            [measure(e, *data, seed) for seed in range(args.seeds)] for e in entrants.values()
        ]
        figures.append([gmean([result[:3] for result in own]) for own in results])
        fifths = [share for result in results[0] for share in result.coverage]
        coverage = f"{min(fifths):.1%} to {max(fifths):.1%}" if fifths else MISSING
        cells = [f"{error:#.4g} in {seconds:.1f} s" for error, seconds, _ in figures[-1]]
        table.append([name, *cells, coverage])
    ratios = np.array(figures)[:, :1] / np.array(figures)[:, 1:]
    summaries = {
        "Mean error": gmean(ratios[..., 0]),
        "Largest error": ratios[..., 0].max(axis=0),
        "Mean time": gmean(ratios[..., 1]),
    }
    if (is_binary := ~np.isnan(ratios[:, 0, 2])).any():
        summaries["Mean log loss of two classes"] = gmean(ratios[is_binary, :, 2])
    for title, values in summaries.items():
        table.append([f"**{title}**, ours over theirs", "", *(f"{v:.3f}" for v in values), ""])
    print(markdown(["Table", *entrants, "Coverage in each fifth"], table))
