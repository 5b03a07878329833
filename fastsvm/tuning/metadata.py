"""What a splitter and a scorer are given, with scikit-learn's metadata routing or without."""

import warnings
from typing import Any, TypeAlias

from sklearn import get_config
from sklearn.utils.metadata_routing import get_routing_for_object

from .scoring import Scorer

Metadata: TypeAlias = dict[str, Any]


def requests(consumer: Any, method: str) -> dict[str, bool | str]:
    """Each argument that it has asked for or declined: True, False, or a name to look under."""
    if not get_config()["enable_metadata_routing"]:
        return {}
    stated = getattr(get_routing_for_object(consumer), method).requests
    return {name: alias for name, alias in stated.items() if alias is not None}


def _requested(consumer: Any, method: str, given: Metadata) -> Metadata:
    found = {
        name: given.get(alias if isinstance(alias, str) else name)
        for name, alias in requests(consumer, method).items()
        if alias
    }
    return {name: value for name, value in found.items() if value is not None}


def for_splitter(cv: Any, given: Metadata) -> Metadata:
    omitted = given["groups"] is None and get_config()["enable_metadata_routing"]
    return ({} if omitted else {"groups": given["groups"]}) | _requested(cv, "split", given)


def for_scorer(scorer: Scorer, given: Metadata) -> Metadata:
    """What it asks for, and the weights unless it has a request of its own about them."""
    found = _requested(scorer.scoring, "score", given)
    if given["sample_weight"] is None or "sample_weight" in requests(scorer.scoring, "score"):
        return found
    if scorer.takes_weights:
        return {**found, "sample_weight": given["sample_weight"]}
    warnings.warn(f"{scorer} takes no sample_weight, so the score is unweighted.", stacklevel=3)
    return found
