"""Kernels as values: built-in ones, and their sums, products and multiples."""

import math
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._parameters import DEGREE, FINITE, NON_NEGATIVE, check_parameters, is_number, one_of
from .._runtime import Job, require_memory
from .._state.versions import reduce_by_name
from .._types import Array, Data, Matrix
from .._validation import check_matrix

# The core's registry of built-in kernels: the names of each one's parameters.
PARAMETERS = _core.term_parameters()
MOST_TERMS = 32
_RULES = {"name": one_of(*PARAMETERS), "gamma": NON_NEGATIVE, "degree": DEGREE, "coef0": FINITE}
# What each operator adds to the height of the stack. A built-in kernel adds 1.
_GROWTH = {"add": -1, "multiply": -1, "scale": 0}
_STEP_RULES = {**_RULES, "name": one_of(*PARAMETERS, *_GROWTH)}


class Step(NamedTuple):
    """One step of a postfix program: a built-in kernel, "add", "multiply" or "scale"."""

    name: str
    gamma: float = 0.0  # also the factor of "scale"
    coef0: float = 0.0
    degree: int = 0


class Properties(NamedTuple):
    """What a built-in kernel's descriptor says of it. See csrc/kernel/terms/term.h."""

    measure: str  # "product", "squared_distance" or "manhattan_distance"
    is_psd: bool
    is_smooth: bool
    is_exponential: bool  # K = exp(−γ·measure)


def properties_of(*steps: Step) -> list[Properties]:
    """Of each step that is a built-in kernel."""
    return [Properties(*_core.term_properties(step)) for step in steps if step.name in PARAMETERS]


def _check_program(program: tuple[Step, ...]) -> None:
    """Steps may come from a file, so nothing about them is taken on trust."""
    terms = sum(step.name in PARAMETERS for step in program)
    if terms > MOST_TERMS:
        raise ValueError(
            f"A kernel may have up to {MOST_TERMS} terms, and this one has {terms}. "
            'Use fewer, or compute its matrix and pass kernel="precomputed".'
        )
    for step in program:
        check_parameters("Kernel", _STEP_RULES, step._asdict())
    heights = list(accumulate(_GROWTH.get(step.name, 1) for step in program))
    if not 0 < len(program) <= _core.MAX_KERNEL_STEPS or min(heights) < 1 or heights[-1] != 1:
        raise ValueError(
            "These steps are not a well-formed expression. Build kernels with Kernel, + and *."
        )


class Kernel:
    """A kernel function. ``+``, ``*`` and multiplication by a number build new ones.

    Kernels are immutable. They run in C a tile at a time, so a fit with one needs no
    Gram matrix. An expression may have up to 32 terms.

    Parameters
    ----------
    name : {"linear", "poly", "rbf", "sigmoid", "laplacian"}
        In turn x·z, (γ x·z + coef0)^degree, exp(−γ‖x − z‖²), tanh(γ x·z + coef0) and
        exp(−γ‖x − z‖₁).
    gamma : float, default=1.0
    degree : int, default=3
    coef0 : float, default=0.0

    References
    ----------
    Shawe-Taylor and Cristianini (2004), "Kernel methods for pattern analysis", chapter 3.

    Examples
    --------
    >>> from fastsvm import Kernel
    >>> kernel = Kernel("rbf", gamma=0.4) + 0.1 * Kernel("linear")
    >>> kernel
    Kernel('rbf', gamma=0.4) + 0.1 * Kernel('linear')
    >>> kernel([[1.0, 2.0]], [[1.0, 2.0]])
    array([[1.5]])
    """

    __slots__ = ("program",)
    __array_ufunc__ = None  # so that a NumPy number times a kernel is a kernel
    program: tuple[Step, ...]

    def __init__(self, name: str, gamma: float = 1.0, degree: int = 3, coef0: float = 0.0) -> None:
        given = {"name": name, "gamma": gamma, "degree": degree, "coef0": coef0}
        check_parameters("Kernel", _RULES, given)
        values: Any = {"gamma": float(gamma), "degree": int(degree), "coef0": float(coef0)}
        step = Step(str(name), **{key: values[key] for key in PARAMETERS[name]})
        object.__setattr__(self, "program", (step,))

    @classmethod
    def from_program(cls, steps: Any) -> "Kernel":
        """The kernel of a postfix program.

        Parameters
        ----------
        steps : sequence of (name, gamma, coef0, degree)
            As in another kernel's ``program``.
        """
        kernel = cls.__new__(cls)
        kernel.__setstate__(steps)
        return kernel

    @property
    def is_psd(self) -> bool:
        """Whether its form makes every Gram matrix positive semidefinite, whatever the data."""
        return all(term.is_psd for term in properties_of(*self.program))

    __reduce_ex__ = reduce_by_name

    def __getstate__(self) -> list[tuple[Any, ...]]:
        return [tuple(step) for step in self.program]

    def __setstate__(self, steps: Any) -> None:
        program = tuple(Step(*step) for step in steps)
        _check_program(program)
        object.__setattr__(self, "program", program)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("A Kernel is immutable. Build a new one instead.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Kernel) and self.program == other.program

    def __hash__(self) -> int:
        return hash(self.program)

    def _combined(self, other: "Kernel", operator: str) -> "Kernel":
        return Kernel.from_program((*self.program, *other.program, Step(operator)))

    def __add__(self, other: "Kernel") -> "Kernel":
        return self._combined(other, "add") if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: int) -> "Kernel":
        """Lets ``sum`` add kernels up."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            return self._combined(other, "multiply")
        if not is_number(other):
            return NotImplemented
        program, factor = self.program, float(other)
        if factor >= 0 and program[-1].name == "scale":
            program, factor = program[:-1], factor * program[-1].gamma
        if not 0 <= factor < math.inf:
            raise ValueError(
                f"A kernel can be multiplied only by a finite number >= 0, not {factor}: "
                "a negative multiple is not a kernel. Use a weight of 0 or more."
            )
        return Kernel.from_program((*program, Step("scale", factor)))

    __rmul__ = __mul__

    def __repr__(self) -> str:
        stack: list[tuple[str, str]] = []  # each text, with its last operation

        def operand(bracketed: tuple[str, ...]) -> str:
            text, last = stack.pop()
            return f"({text})" if last in bracketed else text

        for step in self.program:
            if step.name in PARAMETERS:
                values = (f", {key}={getattr(step, key)}" for key in PARAMETERS[step.name])
                text = f"Kernel({step.name!r}{''.join(values)})"
            elif step.name == "scale":
                text = f"{step.gamma} * {operand(('add', 'multiply'))}"
            elif step.name == "add":
                right = operand(("add",))
                text = f"{operand(())} + {right}"
            else:
                right = operand(("add", "multiply", "scale"))
                text = f"{operand(('add',))} * {right}"
            stack.append((text, step.name))
        return stack[0][0]

    def __call__(self, X: Data, Y: Data = None) -> Array:
        """The matrix of values between the rows of X and those of Y, or of X itself."""
        with Job() as job:
            others = None if Y is None or Y is X else check_matrix(Y, "Y")
            return kernel_matrix(self, check_matrix(X), others, job)


LINEAR = Kernel("linear")


def kernel_matrix(kernel: Kernel, X: Matrix, Y: Matrix | None, job: Job) -> Array:
    if Y is not None and X.shape[1] != Y.shape[1]:
        raise ValueError(
            f"X has {X.shape[1]} features and Y has {Y.shape[1]}. Pass the same ones in both."
        )
    shape = (X.shape[0], (X if Y is None else Y).shape[0])
    require_memory(*shape, "The kernel matrix", "Compute it for fewer rows at a time.")
    values = np.empty(shape)
    _core.kernel_matrix(kernel.program, X, Y, values, job.execution())
    terms, names = properties_of(*kernel.program), {step.name for step in kernel.program}
    if Y is None and len(kernel.program) == 1 and terms[0].is_exponential:
        np.fill_diagonal(values, 1.0)  # an expanded distance rounds, even from a row to itself
    # The core has bounded the products among the rows of X only.
    has_products = any(term.measure == "product" for term in terms)
    may_overflow = "scale" in names or (Y is not None and has_products)
    if may_overflow and not (math.isfinite(values.min()) and math.isfinite(values.max())):
        raise ValueError(
            "The kernel's values would overflow float64. Scale the data, or lower gamma or degree."
        )
    return values
