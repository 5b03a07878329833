"""Distributed fits on worker processes: ``python -m benchmarks.cluster --data DIR``.

A hinge fit on rows that no process may hold should take at most 15 passes. On covtype, two
one-thread workers should take at most twice the time of a local fit with two threads.
"""

import argparse
import resource
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

from fastsvm import SVC, LinearSVC, LocalSVC
from fastsvm.distributed.engine import Traffic
from fastsvm.distributed.fitting import fit_and_count

from . import large
from .__main__ import positive
from .libraries import FASTSVM
from .suites import core
from .tables import markdown
from .timing import median_seconds

WORKERS, ESTIMATED_WORKERS = 2, (16, 64)
TALL_ROWS, TALL_FEATURES, TALL_CHUNKS = 5_000_000, 30, 50
LINK_BYTES_PER_SECOND = 1.25e9  # 10 Gbit/s, at the driver
MB = 1e6

Run = tuple[float, Traffic]


def tall_data(rows: int) -> tuple[Any, Any]:
    random, step = da.random.default_rng(0), max(rows // TALL_CHUNKS, 1)
    X = random.normal(size=(rows, TALL_FEATURES), chunks=(step, TALL_FEATURES))
    noise = random.normal(size=rows, chunks=step)
    return X, (X * np.linspace(-1, 1, TALL_FEATURES)).sum(axis=1) + noise > 0.5


def timed_fit(model: Any, X: Any, y: Any, client: Client) -> Run:
    start = time.perf_counter()
    traffic = fit_and_count(model, X, y, client=client)
    if not model.converged_:
        raise SystemExit(f"{model} did not converge: {model.optimization_report()}")
    return time.perf_counter() - start, traffic


def round_trip(client: Client) -> float:
    return median_seconds(lambda: client.gather(client.map(abs, range(WORKERS), pure=False)), 21)


def estimate(run: Run, latency: float, workers: int) -> float:
    """The driver's time and the round trips stay, the rest divides, and bytes cross one link."""
    seconds, traffic = run
    trips = min(traffic.passes * latency, traffic.seconds_waiting)
    moved = traffic.bytes_sent + traffic.bytes_received + workers * traffic.bytes_broadcast
    shared = (traffic.seconds_waiting - trips) * WORKERS / workers
    moved += traffic.bytes_between_workers // workers
    return seconds - traffic.seconds_waiting + trips + shared + moved / LINK_BYTES_PER_SECOND


def describe(name: str, run: Run, latency: float) -> list[str]:
    seconds, traffic = run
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
        *(f"{estimate(run, latency, workers):.3g}" for workers in ESTIMATED_WORKERS),
    ]


def run_tall(rows: int, client: Client) -> tuple[Run, str]:
    X, y = tall_data(rows)
    run = timed_fit(LinearSVC(loss="hinge", n_jobs=WORKERS), X, y, client)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    return run, (
        f"tall: X is {X.nbytes / MB:,.0f} MB, and its making is timed too. The driver and the "
        f"scheduler together peaked at {peak / MB:,.0f} MB."
    )


def on_workers(X: Any, n_chunks: int) -> Any:
    chunks = da.from_array(X, (-(-len(X) // n_chunks), -1)).map_blocks(np.copy).persist()
    wait(chunks)
    return chunks


def run_covtype(args: argparse.Namespace, client: Client) -> tuple[Run, str]:
    (case,) = (case for case in core.CASES if case.name == "covtype")
    X, y = (part[: args.rows] for part in case.source.load(args.data))
    chunks = on_workers(X, 2 * WORKERS)
    runs, local = [], []
    for _ in range(args.repeat):
        runs.append(timed_fit(case.build(FASTSVM, WORKERS), chunks, y, client))
        start = time.perf_counter()
        case.build(FASTSVM, WORKERS).fit(X, y)
        local.append(time.perf_counter() - start)
    run, seconds = sorted(runs, key=lambda run: run[0])[len(runs) // 2], statistics.median(local)
    return run, f"covtype: {run[0] / seconds:.2f} times the local fit's {seconds:.3g} s."


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR", help="without it, covtype is left out")
    parser.add_argument("--repeat", type=positive, default=3, metavar="N", help="for covtype")
    parser.add_argument("--rows", type=positive, metavar="N", help="use at most this many")
    parser.add_argument("--memory", default="1GB", help="each worker's limit (default: 1GB)")
    args = parser.parse_args()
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
                run = timed_fit(kind(**large.TUNED, n_jobs=WORKERS), chunks, y, client)
                results[f"large, {kind.__name__}"] = run, ""

    header = ["case", "seconds", "rounds", "passes", "MB moved", "workers' kernel entries"]
    header += ["rows on the driver", "driver's share"]
    header += [f"{workers} workers, s (estimate)" for workers in ESTIMATED_WORKERS]
    print(markdown(header, [describe(name, run, latency) for name, (run, _) in results.items()]))
    print("", *(note for _, note in results.values() if note), sep="\n")
    print(
        f"Measured on {WORKERS} one-thread workers of {args.memory} each, with {WORKERS} threads "
        f"on the driver. The estimates keep the driver's time and {latency * 1e3:.0f} ms a pass, "
        "divide the rest among the workers, and add the bytes on one link of 10 Gbit/s."
    )


if __name__ == "__main__":
    main()
