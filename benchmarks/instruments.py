"""Kernel matrices, gradients and feature maps.

Each call is timed beside the one that its target refers to. The exit status is 1 if a
target is missed.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import kernel_approximation
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import threadpool_limits

import fastsvm
from fastsvm import SVC, Kernel, _core

from . import options
from .tables import markdown
from .timing import Timer, in_turns


class Race(NamedTuple):
    name: str
    call: Callable[[], Any]
    reference_name: str
    reference: Callable[[], Any]
    limit: float  # on the ratio of their times


def fit_pass(kernel: Kernel, X: Any, threads: int) -> None:
    """Compute all kernel values, by the routine and in the precision that a fit uses."""
    rows, ones, sums = np.arange(len(X)), np.ones(len(X)), np.zeros(len(X))
    _core.kernel_products(kernel.program, X, rows, ones, sums, (threads, np.inf, None))


def races(rows: int, threads: int) -> Iterator[Race]:
    X, y = make_classification(rows, 16, n_informative=8, random_state=0)
    rbf = Kernel("rbf", gamma=1 / 16)
    composed = rbf + 0.1 * Kernel("linear")
    for name, others in (("X", None), ("X, Y", X[::-1].copy())):
        ours = partial(fastsvm.pairwise_kernel, X, others, gamma=1 / 16)
        theirs = partial(rbf_kernel, X, others, gamma=1 / 16)
        yield Race(f"pairwise_kernel({name})", ours, "rbf_kernel", theirs, 0.5)

    fit = partial(fit_pass, X=X, threads=threads)
    name = "a fit's kernel values, rbf + 0.1 * linear"
    yield Race(name, partial(fit, composed), "rbf", partial(fit, rbf), 1.5)

    for name in ("RBFSampler", "Nystroem"):
        params = {"gamma": 1 / 16, "n_components": max(rows // 10, 1), "random_state": 0}
        ours, theirs = (
            partial(getattr(library, name)(**params).fit_transform, X)
            for library in (fastsvm, kernel_approximation)
        )
        yield Race(f"{name}.fit_transform", ours, "scikit-learn's", theirs, 1.0)

    for depth in (4, 16, 256):
        X, y = make_classification(rows, depth, flip_y=0.2, random_state=0)
        for kernel in ("rbf", "poly", "laplacian"):
            model = SVC(kernel=kernel).fit(X, y)
            calls = partial(model.decision_gradient, X), partial(model.decision_function, X)
            yield Race(f"gradient, {kernel}, d = {depth}", calls[0], "prediction", calls[1], 4.0)


def measure(race: Race, threads: int, repeat: int) -> list[float]:
    """Return the median seconds of the call and of its reference."""
    timers = [Timer(call, threads).run for call in (race.call, race.reference)]
    return [float(np.median([each.seconds for each in runs])) for runs in in_turns(timers, repeat)]


def add_arguments(parser: ArgumentParser) -> None:
    options.add_rows(parser, 5000)
    options.add_repeat(parser, 5)
    options.add_threads(parser)


def run(args: Namespace) -> bool:
    table = []
    with threadpool_limits(args.threads):
        for race in races(args.rows, args.threads):
            print(race.name, file=sys.stderr)
            ours, reference = measure(race, args.threads, args.repeat)
            verdict = "yes" if ours <= race.limit * reference else "**no**"
            figures = f"{reference:.3g}", f"{ours / reference:.2f}", f"{race.limit:g}"
            table.append([race.name, f"{ours:.3g}", race.reference_name, *figures, verdict])
    print(markdown(["Call", "Seconds", "Against", "Seconds", "Ratio", "Limit", "Within"], table))
    return any(row[-1] != "yes" for row in table)
