"""Restates a model's input steps for rows in which every category of text is given by a number.

A word in a text column becomes its place in the column's list of words. Any other word becomes −1,
and a gap becomes NaN. The exports and the probes then only have to handle matrices of numbers.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from .._model import inputs
from .._model.inputs import InputStep
from .._model.resolve import Resolved
from .._model.translation import translate
from .._types import Array, Indices

UNKNOWN = -1.0
# For each column that reaches a step, the model's feature that it still is, or −1 if it has been
# computed. It is None after a step whose width is unknown.
_Origins = Indices | None


@dataclass
class Vocabulary:
    """The words of one text column with their codes, and the value that marks its gaps."""

    codes: dict[Any, int] = field(default_factory=dict)
    gap: Any = np.nan

    def code(self, value: Any) -> float:
        """Return the number of a word, and give it one if it is new."""
        if _is_gap(value):
            self.gap = value
            return np.nan
        return float(self.codes.setdefault(value, len(self.codes)))

    def words_of(self, codes: Array) -> Any:
        """Return the words that have these codes."""
        unknown = f"{max(map(str, self.codes), default='')}?"
        words = np.array([*self.codes, self.gap, unknown], dtype=object)
        return words[np.nan_to_num(codes, nan=len(self.codes), posinf=0).astype(int)]


@dataclass(frozen=True)
class CodedInputs:
    """Steps that take numbers, and the vocabulary of each feature that is given by codes.

    Steps that change nothing are left out, so a model that needs none has an empty chain.
    """

    chain: inputs.Chain
    vocabularies: dict[int, Vocabulary]
    # The words that are counted in each feature of free text. It has no codes, and stays text.
    documents: dict[int, Any]


def all_steps(svm: Resolved) -> inputs.Chain:
    """Return the input steps, with the last estimator too if that only transforms."""
    if predicts(svm.estimator):
        return svm.inputs
    return inputs.Chain((*svm.inputs.steps, translate(svm.estimator)))


def predicts(model: Any) -> bool:
    """Return whether a model predicts, as some transformers also do."""
    return hasattr(model, "predict")


def _is_gap(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _number(value: Any) -> float:
    if not (_is_gap(value) or isinstance(value, Real | np.bool_)):
        raise ValueError(f"An export cannot express the text {value!r}, which no encoder reads.")
    return np.nan if _is_gap(value) else float(value)


def _changes_nothing(step: InputStep, origins: _Origins) -> bool:
    if isinstance(step, inputs.Select) and origins is not None:
        return np.array_equal(step.columns, np.arange(len(origins)))
    if isinstance(step, inputs.Affine):
        return not np.any(step.centre) and bool(np.all((step.factor == 1) & (step.divisor == 1)))
    return False


def _rewritten(
    step: InputStep, origins: _Origins, change: Callable[[InputStep, _Origins], InputStep | None]
) -> tuple[list[InputStep], _Origins]:
    """Return the steps that remain when `change` replaces or removes each, and their origins."""
    if isinstance(step, inputs.Chain):
        steps = []
        for each in step.steps:
            new, origins = _rewritten(each, origins, change)
            steps += new
        return steps, origins
    if isinstance(step, inputs.Branches):
        n_inputs = None if origins is None else len(origins)
        kept = [branch for branch in step.branches if branch.width(n_inputs) != 0]
        found = [_rewritten(branch, origins, change) for branch in kept]
        if len(found) == 1:
            return found[0]
        ends = [end for _, end in found if end is not None]
        branches = inputs.Branches(tuple(inputs.Chain(tuple(steps)) for steps, _ in found))
        return [branches], np.concatenate(ends) if len(ends) == len(found) else None
    changed = None if _changes_nothing(step, origins) else change(step, origins)
    steps = [] if changed is None else [changed]
    if origins is None:
        return steps, None
    if isinstance(step, inputs.Select | inputs.Impute | inputs.AsText):
        return steps, step.sources(origins)
    return steps, None if (width := step.width(len(origins))) is None else np.full(width, -1)


def tables_of(step: InputStep) -> tuple[dict[Any, Any], ...]:
    """Return, if the step is an encoder, its entry for each category of each column."""
    if isinstance(step, inputs.OneHot):
        return step.places
    return step.codes if isinstance(step, inputs.Ordinal) else ()


def coded(step: inputs.Chain, n_features: int | None) -> CodedInputs:
    """Return the steps as they apply to codes, for a model of this many features."""
    vocabularies: dict[int, Vocabulary] = {}
    documents: dict[int, Any] = {}

    def learn_words(step: InputStep, origins: _Origins) -> None:
        if origins is None:
            return
        if isinstance(step, inputs.CountWords) and origins[0] >= 0:
            documents[int(origins[0])] = step.words
        for table, origin in zip(tables_of(step), origins, strict=False):
            are_numbers = all(_is_gap(key) or isinstance(key, Real) for key in table)
            if origin >= 0 and not are_numbers:
                vocabulary = vocabularies.setdefault(int(origin), Vocabulary())
                for word in table:
                    vocabulary.code(word)

    def on_codes(step: InputStep, origins: _Origins) -> InputStep | None:
        def code(column: int, value: Any) -> float:
            vocabulary = None if origins is None else vocabularies.get(int(origins[column]))
            return _number(value) if vocabulary is None else vocabulary.code(value)

        def codes(values: Any, width: int) -> Array:
            entries = np.broadcast_to(np.asarray(values, dtype=object), width)
            return np.array([code(column, entry) for column, entry in enumerate(entries)])

        if origins is not None and len(origins) == 1 and origins[0] in documents:
            return step
        tables = tuple(
            {code(column, key): entry for key, entry in table.items()}
            for column, table in enumerate(tables_of(step))
        )
        match step:
            case inputs.OneHot():
                return replace(step, places=tables)
            case inputs.Ordinal():
                return replace(step, codes=tables)
            case inputs.Impute():
                width = len(step.values)
                return inputs.Impute(codes(step.values, width), codes(step.missing, width))
            case inputs.IsMissing():
                return inputs.IsMissing(codes(step.missing, 1 if origins is None else len(origins)))
            case inputs.AsText():
                return None
        return step

    # A bare model of sparse rows may have too many features to list.
    features = np.arange(n_features) if n_features and step.steps else None
    _rewritten(step, features, learn_words)
    steps, _ = _rewritten(step, features, on_codes)
    return CodedInputs(inputs.Chain(tuple(steps)), vocabularies, documents)
