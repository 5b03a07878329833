"""The postfix program of a kernel expression, and what the core's registry says of its terms."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .. import _core
from .._parameters import (
    DEGREE,
    FINITE,
    NON_NEGATIVE,
    Rule,
    check_parameters,
    integer,
    one_of,
    sequence_of,
)

Result = TypeVar("Result")

# The core's registry of built-in kernels: the names of each one's parameters.
PARAMETERS = _core.term_parameters()
MOST_TERMS = 32
# What each operator adds to the height of the stack. A built-in kernel adds 1.
_GROWTH = {"add": -1, "multiply": -1, "scale": 0, "columns": 0}


GAMMA_VALUE = NON_NEGATIVE | sequence_of(NON_NEGATIVE, "a list of such floats, one a feature")
COLUMNS = sequence_of(
    Rule("", lambda value: integer(0, 2**31).accepts(value) and not isinstance(value, bool)),
    "a list of one or more positions of columns, from 0 up",
)
_RULES = {
    "name": one_of(*PARAMETERS, *_GROWTH),
    "gamma": GAMMA_VALUE,
    "degree": DEGREE,
    "coef0": FINITE,
}


class Step(NamedTuple):
    """A built-in kernel, "add", "multiply", "scale", or the "columns" of the kernel before it."""

    name: str
    gamma: Any = 0.0  # or a tuple with one for each feature; a factor; the columns' positions
    coef0: float = 0.0
    degree: int = 0  # for the Matérn kernel, ν − ½


class Term(NamedTuple):
    """A built-in kernel in an expression, and what its descriptor says: see csrc/kernel/terms/."""

    step: Step
    columns: tuple[int, ...] | None
    measure: str  # "product", "cosine", "tanimoto", or one that ends in "_distance"
    is_psd: bool
    is_smooth: bool
    is_exponential: bool  # K = exp(−γ·measure)

    @property
    def is_distance(self) -> bool:
        return self.measure.endswith("_distance")

    @property
    def scalar_step(self) -> Step:
        """Return the step with its largest γ alone, for features multiplied by `scales`."""
        gamma = self.step.gamma
        return self.step._replace(gamma=max(gamma)) if type(gamma) is tuple else self.step

    @property
    def scales(self) -> Any:
        """Return the factor for each feature that stands for its own γ, or None for one γ."""
        if type(self.step.gamma) is not tuple:
            return None
        ratios = np.array(self.step.gamma) / (max(self.step.gamma) or 1.0)
        return np.sqrt(ratios) if self.measure == "squared_distance" else ratios


def term_of(step: Step, columns: tuple[int, ...] | None = None) -> Term:
    return Term(step, columns, *_core.term_properties(step._replace(gamma=1.0)))


def parse(program: tuple[Step, ...]) -> Iterator[Term | Step]:
    """Yield a program's terms and operators, with each "columns" step merged into its term."""
    for step, following in zip(program, (*program[1:], Step("")), strict=True):
        if step.name in PARAMETERS:
            yield term_of(step, following.gamma if following.name == "columns" else None)
        elif step.name != "columns":
            yield step


def evaluate(
    program: tuple[Step, ...],
    of_term: Callable[[Term], Result],
    add: Callable[[Result, Result], Result],
    multiply: Callable[[Result, Result], Result],
    scale: Callable[[Result, float], Result],
) -> Result:
    """Return the result of the program, given the value of a term and the three operations."""
    stack: list[Result] = []
    for item in parse(program):
        if isinstance(item, Term):
            stack.append(of_term(item))
        elif item.name == "scale":
            stack.append(scale(stack.pop(), item.gamma))
        else:
            right = stack.pop()
            stack.append((add if item.name == "add" else multiply)(stack.pop(), right))
    return stack.pop()


def _check_term(term: Term) -> None:
    name, gamma = term.step[:2]
    if type(gamma) is tuple and not term.is_distance:
        raise ValueError(
            f"gamma can have a value for each feature only in a kernel of a distance, and "
            f"{name!r} is not one. Pass one number, and scale the features instead."
        )
    if type(gamma) is tuple and term.columns and len(gamma) != len(term.columns):
        raise ValueError(
            f"gamma has {len(gamma)} values, and the kernel has {len(term.columns)} columns. "
            "Give one for each."
        )
    if "nu" in PARAMETERS[name] and term.step.degree > 2:
        raise ValueError("The Matérn kernel's nu must be 0.5, 1.5 or 2.5.")


def check_program(program: tuple[Step, ...]) -> None:
    """Raise ValueError unless the steps, which may come from a file, are a valid expression."""
    terms = sum(step.name in PARAMETERS for step in program)
    if terms > MOST_TERMS:
        raise ValueError(
            f"A kernel may have up to {MOST_TERMS} terms, and this one has {terms}. "
            'Use fewer, or compute its matrix and pass kernel="precomputed".'
        )
    is_sound = 0 < len(program) <= _core.MAX_KERNEL_STEPS + MOST_TERMS
    last = ""
    for step in program:
        check_parameters("Kernel", _RULES, step._asdict())
        if step.name == "columns":
            is_sound &= last in PARAMETERS and COLUMNS.accepts(step.gamma)
        elif step.name in _GROWTH:
            is_sound &= type(step.gamma) is not tuple
        last = step.name
    heights = list(accumulate(_GROWTH.get(step.name, 1) for step in program))
    if not is_sound or min(heights) < 1 or heights[-1] != 1:
        raise ValueError(
            "These steps are not a well-formed expression. Build kernels with Kernel, + and *."
        )
    for item in parse(program):
        if isinstance(item, Term):
            _check_term(item)
