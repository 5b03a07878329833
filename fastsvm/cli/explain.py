"""``fastsvm explain``: which columns drive a model's answers on a file."""

from argparse import Namespace

import numpy as np

from .. import plot
from .._model.resolve import resolve
from .._validation import take_rows
from .._wording import counted
from ..analysis.explanation import explain
from ..io.atomic import replacing
from .models import origin_of, ready_model
from .new_data import read_whole
from .output import as_json, print_lines, refuse_overwriting, rounded
from .picture import Picture

_MOST_ROWS, _MOST_VALUES, _MOST_SHOWN = 200, 2**22, 20


def run(options: Namespace) -> None:
    refuse_overwriting(options.plot, options.data, options.model)
    picture, model = Picture(options.plot) if options.plot else None, ready_model(options)
    whole = read_whole(model, options)
    X, width = whole.X, whole.X.shape[1]
    count = min(_MOST_ROWS, _MOST_VALUES // width + 2)
    rows = np.sort(np.random.RandomState(0).permutation(X.shape[0])[:count])
    found = explain(whole.model, take_rows(X, rows))
    if resolve(model).feature_names is None:  # as the file numbers them
        first = int(not options.zero_based and origin_of(model)["first_index"] != 0)
        found.feature_names[:] = [str(j + first) for j in range(width)]
    sizes = np.abs(np.atleast_3d(found.values)).mean(axis=(0, 2))
    order = np.argsort(-sizes, kind="stable")
    if picture:
        with replacing(options.plot) as stream:
            plot.importance(found, picture.axes)
            picture.save(stream)
    if options.json:
        fields = {name: value for name, value in vars(found).items() if name != "data"}
        importance = {found.feature_names[j]: sizes[j] for j in order}
        print(as_json({"importance": importance, "rows": rows, **fields}))
        return
    heading = "column", f"mean |Shapley value|, on {counted(len(rows), 'row')}"
    lines = [(found.feature_names[j], rounded(sizes[j])) for j in order[:_MOST_SHOWN]]
    if len(rest := order[_MOST_SHOWN:]):
        lines.append((f"{len(rest):,} others", rounded(sizes[rest].sum())))
    print_lines([heading, *lines])
