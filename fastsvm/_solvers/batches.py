"""Cuts a long run of problems into calls to the core, so that few are in memory at once."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

Task = TypeVar("Task", bound=tuple[Any, Any])

# Variables in one call. Many classes make many problems, at 60 bytes a variable.
_BATCH_VARIABLES = 2**19


def batches(tasks: Iterable[Task], least: int = 1) -> Iterator[list[Task]]:
    """A task is a problem, which has `rows`, and its start."""
    batch, variables = [], 0
    for task in tasks:
        batch.append(task)
        variables += len(task[0].rows)
        if variables >= _BATCH_VARIABLES and len(batch) >= least:
            yield batch
            batch, variables = [], 0
    if batch:
        yield batch
