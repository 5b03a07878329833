"""``fastsvm inspect``, and the account of a model that ``train`` gives too."""

import re
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from .._model.kernel import KernelModel
from .._model.reports import Reports
from .._model.resolve import resolve
from .._wording import counted, listed
from .models import (
    categories_of,
    dates_of,
    free_text_of,
    is_automatic,
    origin_of,
    outputs_of,
    read_model,
    spelt_classes,
    task_of,
    unused_of,
)
from .output import as_json, print_lines


def _certificate(reports: Reports | None) -> dict[str, Any]:
    """Return whether the fit converged, and the worst figures of any binary model."""
    if reports is None:
        return {"converged": None}
    measures = ("kkt_violation", "relative_duality_gap")
    worst = {measure: max(reports[k][measure] for k in range(len(reports))) for measure in measures}
    return {"converged": reports.converged, **worst}


def _automatic_facts(model: Any) -> dict[str, Any]:
    """Return what an automatic model adds to the facts of the SVM that it chose."""
    resolved = resolve(model)
    names, remarks = resolved.feature_names, sorted(model._fitted.remarks.items())
    return {
        "estimator": type(model).__name__,
        "chosen": type(resolved.estimator).__name__,
        "date_features": dates_of(model),
        "unused": unused_of(model),
        "remarks": {names[place] if names else str(place + 1): text for place, text in remarks},
    }


def model_facts(model: Any) -> dict[str, Any]:
    """Return what `inspect --json` prints."""
    resolved = resolve(model)
    svm, source = resolved.estimator, resolved.imported and resolved.imported.source
    expansion = resolved.model if isinstance(resolved.model, KernelModel) else None
    parameters = svm.get_params()
    # LIBSVM's file records the kernel, and nothing of the training.
    names = () if source == "LIBSVM" else ("C", "epsilon", "nu", "alpha", "n_components")
    facts = {
        "task": task_of(model),
        "estimator": type(svm).__name__,
        "kernel": str(expansion.kernel) if expansion else None,
        "parameters": {name: parameters[name] for name in names if name in parameters},
        "imported_from": source,
        "target": origin_of(model)["target"],
        "outputs": outputs_of(model),
        "n_features": model.n_features_in_,
        "features": resolved.feature_names,
        "categories": categories_of(model),
        "free_text": free_text_of(model),
        "scaled": resolved.schema.is_scaled,
        "n_support": resolved.n_vectors,
        **_certificate(resolved.reports),
    }
    if facts["task"] == "classify":
        facts |= {"classes": spelt_classes(model), "probability": resolved.has_probabilities}
    if resolved.best_params is not None:
        facts["tuned"] = resolved.best_params
    return facts | _automatic_facts(model) if is_automatic(model) else facts


def _settings(values: dict[str, Any]) -> str:
    return ", ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in values.items()
    )


def _features(facts: dict[str, Any]) -> str:
    texts = [f"{name} ({len(values):,})" for name, values in facts["categories"].items()]
    sentences, dates, unused = (facts.get(k, []) for k in ("free_text", "date_features", "unused"))
    numeric = facts["n_features"] - sum(map(len, (texts, sentences, dates, unused)))
    parts = []
    if numeric:
        parts.append(f"{numeric:,} numeric" + (", standardised" if facts["scaled"] else ""))
    if texts:
        parts.append(f"{len(texts):,} one-hot encoded: {listed(texts)}")
    if sentences:
        parts.append(f"{len(sentences):,} as tf-idf: {listed(sentences)}")
    if dates:
        parts.append(f"{len(dates):,} as dates: {listed(dates)}")
    if unused:
        parts.append(f"{len(unused):,} left out: {listed(unused)}")
    return "; ".join(parts)


def _rounded_kernel(text: str | None) -> str | None:
    return text and re.sub(r"\d+\.\d+(e-?\d+)?", lambda number: f"{float(number[0]):.3g}", text)


def _model_lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the estimator with its settings, and what a search or an automatic model chose."""
    probability = ["with probabilities"] if facts.get("probability") else []
    if "chosen" in facts:
        settings = dict(facts["tuned"])
        metric = "plain metric" if settings.pop("metric_share") is None else "learnt metric"
        yield "model", ", ".join([facts["estimator"], *probability])
        yield "chosen", ", ".join([facts["chosen"], metric, _settings(settings)])
        return
    parts = [facts["estimator"], _settings(facts["parameters"]), _rounded_kernel(facts["kernel"])]
    yield "model", ", ".join(filter(None, [*parts, *probability]))
    if "tuned" in facts:
        yield "tuned", _settings(facts["tuned"])


def _remark_lines(remarks: dict[str, str]) -> Iterator[tuple[str, str]]:
    for remark in dict.fromkeys(remarks.values()):
        suspects = [repr(name) for name, own in remarks.items() if own == remark]
        subject = "column" if len(suspects) == 1 else "each of"
        yield "check", f"{subject} {listed(suspects)} {remark}"


def fact_lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    classes = None if facts["outputs"] else facts.get("classes")
    yield (
        "task",
        facts["task"] + (f", {len(classes)} classes: {listed(classes)}" if classes else ""),
    )
    if facts["outputs"]:
        yield "targets", listed(facts["outputs"])
    elif target := facts["target"]:
        yield "target", f"column {target}" if target.isdecimal() else target
    yield "features", _features(facts)
    yield from _remark_lines(facts.get("remarks", {}))
    yield from _model_lines(facts)
    if facts["n_support"] is not None:
        yield "support vectors", f"{facts['n_support']:,}"
    if facts["imported_from"]:
        yield "certificate", f"none: the model came from {facts['imported_from']}"
    elif facts["converged"] is not None:
        yield (
            "certificate",
            f"{'converged' if facts['converged'] else 'NOT converged'}, KKT violation "
            f"{facts['kkt_violation']:.1e}, relative duality gap "
            f"{facts['relative_duality_gap']:.1e}",
        )


def run(options: Namespace) -> None:
    facts = model_facts(read_model(options.model))
    if options.json:
        print(as_json(facts))
        return
    names = facts["features"] or ()
    columns = [("columns", f"{counted(len(names), 'feature')}: {listed(names)}")] if names else []
    print_lines([*fact_lines(facts), *columns])
