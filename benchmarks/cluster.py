"""Distributed fits on worker processes.

A hinge fit on rows that no process may hold should take at most 15 passes. On covtype, two
one-thread workers should take at most twice the time of a local fit with two threads. Without
--data, covtype is left out.
"""

import statistics
from argparse import ArgumentParser, Namespace
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

from fastsvm import SVC, LinearSVC, LocalSVC
from fastsvm.distributed.engine import Traffic
from fastsvm.distributed.fitting import fit_and_count

from . import large, options
from .libraries import FASTSVM
from .suites import core
from .tables import markdown
from .timing import median_seconds, seconds_of, timed

WORKERS, ESTIMATED_WORKERS = 2, (16, 64)
TALL_ROWS, TALL_FEATURES, TALL_CHUNKS = 5_000_000, 30, 50
LINK_BYTES_PER_SECOND = 1.25e9  # 10 Gbit/s, at the driver
MB = 1e6

TimedFit = tuple[float, Traffic]


def tall_data(rows: int) -> tuple[Any, Any]:
    random, step = da.random.default_rng(0), max(rows // TALL_CHUNKS, 1)
    X = random.normal(size=(rows, TALL_FEATURES), chunks=(step, TALL_FEATURES))
    noise = random.normal(size=rows, chunks=step)
    return X, (X * np.linspace(-1, 1, TALL_FEATURES)).sum(axis=1) + noise > 0.5


def timed_fit(model: Any, X: Any, y: Any, client: Client) -> TimedFit:
    seconds, traffic = timed(fit_and_count, model, X, y, None, client)
    if not model.converged_:
        raise SystemExit(f"{model} did not converge: {model.optimization_report()}")
    return seconds, traffic


def round_trip(client: Client) -> float:
    return median_seconds(lambda: client.gather(client.map(abs, range(WORKERS), pure=False)), 21)


def estimate(fit: TimedFit, latency: float, workers: int) -> float:
    """Return the estimated seconds of a fit on this many workers.

    The driver's time and the round trips stay, the rest divides, and bytes cross one link.
    """
    seconds, traffic = fit
    trips = min(traffic.passes * latency, traffic.seconds_waiting)
    moved = traffic.bytes_sent + traffic.bytes_received + workers * traffic.bytes_broadcast
    shared = (traffic.seconds_waiting - trips) * WORKERS / workers
    moved += traffic.bytes_between_workers // workers
    return seconds - traffic.seconds_waiting + trips + shared + moved / LINK_BYTES_PER_SECOND


def describe(name: str, fit: TimedFit, latency: float) -> list[str]:
    seconds, traffic = fit
    moved = traffic.bytes_sent + traffic.bytes_received + WORKERS * traffic.bytes_broadcast
    moved += traffic.bytes_between_workers
    return [
        name,
        f"{seconds:.3g}",
        str(traffic.rounds),
        str(traffic.passes),
        f"{moved / MB:,.0f}",
        f"{traffic.kernel_entries:.2g}",
        f"{traffic.most_rows_held:,}",
        f"{1 - traffic.seconds_waiting / seconds:.0%}",
        *(f"{estimate(fit, latency, workers):.3g}" for workers in ESTIMATED_WORKERS),
    ]


def run_tall(rows: int, client: Client) -> tuple[TimedFit, str]:
    X, y = tall_data(rows)
    fit = timed_fit(LinearSVC(loss="hinge", n_jobs=WORKERS), X, y, client)
    peak = large.lifetime_peak_bytes()
    return fit, (
        f"tall: X is {X.nbytes / MB:,.0f} MB, and its making is timed too. The driver and the "
        f"scheduler together peaked at {peak / MB:,.0f} MB."
    )


def on_workers(X: Any, n_chunks: int) -> Any:
    chunks = da.from_array(X, (-(-len(X) // n_chunks), -1)).map_blocks(np.copy).persist()
    wait(chunks)
    return chunks


def run_covtype(args: Namespace, client: Client) -> tuple[TimedFit, str]:
    (case,) = (case for case in core.CASES if case.name == "covtype")
    X, y = (part[: args.rows] for part in case.source.load(args.data))
    chunks = on_workers(X, 2 * WORKERS)
    fits, local = [], []
    for _ in range(args.repeat):
        fits.append(timed_fit(case.build(FASTSVM, WORKERS), chunks, y, client))
        local.append(seconds_of(lambda: case.build(FASTSVM, WORKERS).fit(X, y)))
    fit, seconds = sorted(fits, key=lambda fit: fit[0])[len(fits) // 2], statistics.median(local)
    return fit, f"covtype: {fit[0] / seconds:.2f} times the local fit's {seconds:.3g} s."


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_repeat(parser, 3)
    options.add_rows(parser)
    parser.add_argument("--memory", default="1GB", help="each worker's limit (default: 1GB)")


def run(args: Namespace) -> None:
    shape = {"n_workers": WORKERS, "threads_per_worker": 1, "memory_limit": args.memory}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **shape) as cluster,
        Client(cluster) as client,
    ):
        timed_fit(LinearSVC(), *tall_data(1000), client)  # the workers import what they need
        latency = round_trip(client)
        results = {"tall": run_tall(min(args.rows or TALL_ROWS, TALL_ROWS), client)}
        if args.data:
            results["covtype"] = run_covtype(args, client)
            (X, y), _ = large.covtype(args.data, args.rows)
            chunks = on_workers(X, 4 * WORKERS)
            for kind in (SVC, LocalSVC):
                fit = timed_fit(kind(**large.TUNED, n_jobs=WORKERS), chunks, y, client)
                results[f"large, {kind.__name__}"] = fit, ""

    header = ["case", "seconds", "rounds", "passes", "MB moved", "workers' kernel entries"]
    header += ["rows on the driver", "driver's share"]
    header += [f"{workers} workers, s (estimate)" for workers in ESTIMATED_WORKERS]
    print(markdown(header, [describe(name, fit, latency) for name, (fit, _) in results.items()]))
    print("", *(note for _, note in results.values() if note), sep="\n")
    print(
        f"Measured on {WORKERS} one-thread workers of {args.memory} each, with {WORKERS} threads "
        f"on the driver. The estimates keep the driver's time and {latency * 1e3:.0f} ms a pass, "
        "divide the rest among the workers, and add the bytes on one link of 10 Gbit/s."
    )
