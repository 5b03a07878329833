"""What options cost beside a plain fit.

Probabilities should cost at most three fits, a warm start at a doubled C clearly less than
one, and a parallel search no more with fastsvm's default threads than with one each.
"""

import copy
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from typing import Any

import joblib
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from . import options, suites
from .case import Case
from .datasets import Data
from .libraries import FASTSVM
from .suites import core
from .tables import markdown
from .timing import medians_in_turns

SEARCH_CASE, SEARCH_JOBS = "spambase", 2

# Makes what is to be fitted. Making it is not timed.
Maker = Callable[[], Any]


def fresh_fits(make: Maker, data: Data, count: int) -> Callable[[], Any]:
    models = [make() for _ in range(count)]
    return lambda: models.pop().fit(*data)


def comparisons(case: Case, data: Data) -> Iterator[tuple[str, Maker, Maker]]:
    """Yield each comparison's title, the fit in question, and the one to hold it against."""
    C = case.params["C"]

    def plain(**changes: Any) -> Any:
        return clone(case.build(FASTSVM, 1)).set_params(**{"n_jobs": None, **changes})

    def search(threads: int | None) -> Any:
        return GridSearchCV(
            plain(n_jobs=threads), {"C": [C / 4, C / 2, C]}, n_jobs=SEARCH_JOBS, refit=False
        )

    if case.estimator == "SVC":
        yield "probability / plain", lambda: plain(probability=True, random_state=0), plain
    halved = plain(C=C / 2, warm_start=True).fit(*data)
    yield "warm from C/2 / cold", lambda: copy.deepcopy(halved).set_params(C=C), plain
    for backend in ("loky", "threading") if case.name == SEARCH_CASE else ():
        with joblib.parallel_backend(backend):
            yield f"{backend} search: default / one thread", lambda: search(None), lambda: search(1)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_cases(parser, [case.name for case in core.CASES])
    options.add_repeat(parser, 5)
    options.add_rows(parser)


def run(args: Namespace) -> None:
    rows = []
    for case in suites.chosen_cases(["core"], args.case, args.data):
        X, y = case.source.load(args.data)
        data = X[: args.rows], y[: args.rows]
        for title, *makers in comparisons(case, data):
            fits = [fresh_fits(make, data, args.repeat + 1) for make in makers]
            own, other = medians_in_turns(fits, args.repeat)
            rows.append([case.name, title, f"{own:.3g}", f"{other:.3g}", f"{own / other:.2f}"])
    print(markdown(["case", "comparison", "seconds", "against", "ratio"], rows))
