"""The progress bars of searches and searchlights."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .results import Trial


@contextmanager
def progress_bar(name: str, total: int | None, is_shown: bool) -> Iterator[Callable[[Trial], None]]:
    """Yield the function that is to be told of each trial."""
    if not is_shown:
        yield lambda trial: None
        return
    from tqdm.auto import tqdm  # slow to import, and it looks for a notebook

    with tqdm(desc=name, total=total, unit="point", miniters=1) as bar:
        best = -math.inf

        def advance(trial: Trial) -> None:
            nonlocal best
            best = max(best, trial.score)
            if total and bar.n == bar.total:  # the fast search has begun another round
                bar.total += total
            bar.set_postfix_str(f"best score {best:.4g}", refresh=False)
            bar.update()

        yield advance


@contextmanager
def counting_bar(name: str, total: int, is_shown: bool) -> Iterator[Callable[[int], object]]:
    """Yield the function that is to be told how many more scores are known."""
    if not is_shown:
        yield lambda count: None
        return
    from tqdm.auto import tqdm

    with tqdm(desc=name, total=total, unit="score") as bar:
        yield bar.update
