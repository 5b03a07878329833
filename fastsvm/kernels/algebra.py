"""Kernels as values: built-in ones, and their sums, products and multiples."""

import math
import operator
from functools import lru_cache
from typing import Any

import numpy as np
from sklearn.utils.extmath import row_norms

from .. import _core
from .._parameters import DEGREE, FINITE, NONE, Rule, check_parameters, is_number, one_of
from .._runtime import Job, require_memory
from .._state.versions import reduce_by_name
from .._types import Array, Data, Matrix
from .._validation import as_matrix, check_matrix
from .embedding import Embedding, embedding_of
from .steps import COLUMNS, GAMMA_VALUE, PARAMETERS, Step, Term, check_program, evaluate, parse

_RULES = {
    "name": one_of(*PARAMETERS),
    "gamma": GAMMA_VALUE,
    "degree": DEGREE,
    "coef0": FINITE,
    "nu": Rule("0.5, 1.5 or 2.5", lambda value: is_number(value) and value in (0.5, 1.5, 2.5)),
    "columns": COLUMNS | NONE,
}
# A small fit or prediction would otherwise spend much of its time building the embedding.
_cached_embedding = lru_cache(64)(embedding_of)


def _text(term: Term) -> str:
    """Return the call of Kernel that builds this term, as its repr shows it."""
    values = term.step._asdict() | {"nu": term.step.degree + 0.5}
    given = {key: values[key] for key in PARAMETERS[term.step.name]} | {"columns": term.columns}
    parts = (
        f", {k}={list(v) if type(v) is tuple else v}" for k, v in given.items() if v is not None
    )
    return f"Kernel({term.step.name!r}{''.join(parts)})"


class Kernel:
    """A kernel function. ``+``, ``*`` and multiplication by a number build new ones.

    Kernels are immutable. They run in C a tile at a time, so a fit with one needs no
    Gram matrix. An expression may have up to 32 terms.

    Parameters
    ----------
    name : str
        - "linear": x·z
        - "poly": (γ x·z + coef0)^degree
        - "sigmoid": tanh(γ x·z + coef0)
        - "rbf": exp(−γ‖x − z‖²)
        - "laplacian": exp(−γ‖x − z‖₁)
        - "matern": scikit-learn's ``Matern``, with the length scale 1 / √(2γ)
        - "chi2": exp(−γ Σ (x − z)² / (x + z)), for features that are not negative
        - "cosine": x·z / (‖x‖‖z‖), and 0 for an empty row
        - "tanimoto": x·z / (‖x‖² + ‖z‖² − x·z), and 1 for two empty rows
    gamma : float or array-like, default=1.0
        The four kernels of a distance also take one for each feature, as in exp(−Σ γ (x − z)²).
    degree : int, default=3
    coef0 : float, default=0.0
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness of the Matérn kernel.
    columns : list of int, default=None
        The positions of the only features that it sees.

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

    __module__ = "fastsvm"  # as for the estimators

    __slots__ = ("program",)
    __array_ufunc__ = None  # so that a NumPy number times a kernel is a kernel
    program: tuple[Step, ...]

    def __init__(
        self,
        name: str,
        gamma: Any = 1.0,
        degree: int = 3,
        coef0: float = 0.0,
        *,
        nu: float = 1.5,
        columns: Any = None,
    ) -> None:
        given = {"name": name, "gamma": gamma, "degree": degree, "coef0": coef0}
        check_parameters("Kernel", _RULES, given | {"nu": nu, "columns": columns})
        used = PARAMETERS[name]
        gamma = float(gamma) if is_number(gamma) else tuple(map(float, gamma))
        step = Step(
            str(name),
            gamma if "gamma" in used else 0.0,
            float(coef0) if "coef0" in used else 0.0,
            int(nu) if "nu" in used else int(degree) if "degree" in used else 0,
        )
        if columns is None and type(step.gamma) is float:
            object.__setattr__(self, "program", (step,))
        else:
            chosen = [] if columns is None else [Step("columns", tuple(map(int, columns)))]
            self.__setstate__([step, *chosen])

    @classmethod
    def from_program(cls, steps: Any) -> "Kernel":
        """Return the kernel of a postfix program.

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
        """Return whether its form makes the Gram matrix positive semidefinite on any data."""
        return all(term.is_psd for term in terms_of(self))

    __reduce_ex__ = reduce_by_name

    def __getstate__(self) -> list[tuple[Any, ...]]:
        return [tuple(step) for step in self.program]

    def __setstate__(self, steps: Any) -> None:
        program = tuple(Step(*step) for step in steps)
        program = tuple(
            s._replace(gamma=tuple(s.gamma)) if type(s.gamma) is list else s for s in program
        )
        check_program(program)
        object.__setattr__(self, "program", program)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("A Kernel is immutable. Build a new one instead.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Kernel) and self.program == other.program

    def __hash__(self) -> int:
        return hash(self.program)

    def _combined(self, other: "Kernel", operation: str) -> "Kernel":
        return Kernel.from_program((*self.program, *other.program, Step(operation)))

    def __add__(self, other: "Kernel") -> "Kernel":
        return self._combined(other, "add") if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: int) -> "Kernel":
        """Return the kernel itself for 0 + kernel, so that ``sum`` can add kernels up."""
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
        def operand(part: tuple[str, str], *bracketed: str) -> str:
            """Return a part's text, in brackets if its last operation is among `bracketed`."""
            return f"({part[0]})" if part[1] in bracketed else part[0]

        return evaluate(
            self.program,
            lambda term: (_text(term), ""),
            lambda a, b: (f"{a[0]} + {operand(b, '+')}", "+"),
            lambda a, b: (f"{operand(a, '+')} * {operand(b, '+', '*', 'scale')}", "*"),
            lambda a, factor: (f"{factor} * {operand(a, '+', '*')}", "scale"),
        )[0]

    def __call__(self, X: Data, Y: Data = None) -> Array:
        """Return the matrix of values between the rows of X and those of Y, or of X itself."""
        with Job() as job:
            others = None if Y is None or Y is X else check_matrix(Y, "Y")
            return kernel_matrix(self, check_matrix(X), others, job)


LINEAR = Kernel("linear")


def terms_of(kernel: Kernel) -> list[Term]:
    return [item for item in parse(kernel.program) if isinstance(item, Term)]


def is_of_distances(kernel: Kernel) -> bool:
    """Return whether K(x, z) falls as x and z move apart, from the same K(x, x) at every x."""
    return all(term.is_distance for term in terms_of(kernel))


def embed(kernel: Kernel, n_features: int) -> Embedding:
    """Return the embedding that gives the core this kernel's program, and the rows for it."""
    return _cached_embedding(kernel.program, n_features)


def kernel_diagonal(kernel: Kernel, X: Matrix) -> Array:
    """Return K(x, x) for each row of X."""

    def of_term(term: Term) -> Array:
        if term.is_distance or term.measure == "tanimoto":
            return np.ones(X.shape[0])
        norms = row_norms(as_matrix(X[:, term.columns] if term.columns else X), squared=True)
        if term.measure == "cosine":
            return np.asarray(norms > 0, float)
        out = np.empty((3, len(norms)))  # the values, and their first two derivatives
        _core.term_derivatives(term.step, norms, out)
        return np.asarray(out[0])

    return evaluate(kernel.program, of_term, operator.add, operator.mul, operator.mul)


def kernel_matrix(kernel: Kernel, X: Matrix, Y: Matrix | None, job: Job) -> Array:
    """Return the kernel's values between the rows of checked X and Y. None stands for X."""
    if Y is not None and X.shape[1] != Y.shape[1]:
        raise ValueError(
            f"X has {X.shape[1]} features and Y has {Y.shape[1]}. Pass the same ones in both."
        )
    shape = (X.shape[0], (X if Y is None else Y).shape[0])
    require_memory(*shape, "The kernel matrix", "Compute it for fewer rows at a time.")
    values = np.empty(shape)
    embedding = embed(kernel, X.shape[1])
    others = None if Y is None else embedding.rows(Y)
    _core.kernel_matrix(embedding.program, embedding.rows(X), others, values, job.execution())
    terms = terms_of(kernel)
    names = {step.name for step in kernel.program}
    if Y is None and len(terms) == 1 and "scale" not in names and terms[0].is_distance:
        np.fill_diagonal(values, 1.0)  # an expanded distance rounds, even from a row to itself
    # The core has bounded the products among the rows of X only.
    may_overflow = "scale" in names or (Y is not None and not is_of_distances(kernel))
    if may_overflow and not (math.isfinite(values.min()) and math.isfinite(values.max())):
        raise ValueError(
            "The kernel's values would overflow float64. Scale the data, or lower gamma or degree."
        )
    return values
