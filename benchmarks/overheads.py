"""What options cost beside a plain fit: ``python -m benchmarks.overheads --data DIR``.

Probabilities should cost at most three fits, a warm start at a doubled C clearly less than
one, and a parallel search no more with fastsvm's default threads than with one each.
"""

import argparse
import copy
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import joblib
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from .__main__ import positive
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
    """Each is a title, the fit in question, and the one to hold it against."""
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


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.overheads", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--repeat", type=positive, default=5, metavar="N")
    parser.add_argument("--rows", type=positive, metavar="N", help="use at most this many")
    parser.add_argument("--case", nargs="+", choices=[case.name for case in core.CASES])
    args = parser.parse_args()
    cases = [case for case in core.CASES if not args.case or case.name in args.case]
    try:
        for case in cases:
            case.source.check(args.data)
    except ValueError as error:
        parser.error(str(error))

    rows = []
    for case in cases:
        X, y = case.source.load(args.data)
        data = X[: args.rows], y[: args.rows]
        for title, *makers in comparisons(case, data):
            fits = [fresh_fits(make, data, args.repeat + 1) for make in makers]
            own, other = medians_in_turns(fits, args.repeat)
            rows.append([case.name, title, f"{own:.3g}", f"{other:.3g}", f"{own / other:.2f}"])
    print(markdown(["case", "comparison", "seconds", "against", "ratio"], rows))


if __name__ == "__main__":
    main()
