"""What a splitter and a scorer are given, with scikit-learn's metadata routing or without."""

import warnings
from typing import Any, TypeAlias

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from .scoring import Scorer

Metadata: TypeAlias = dict[str, Any]


def _requests_of(routing: Any, method: str) -> dict[str, bool | str]:
    if isinstance(routing, MetadataRequest):
        stated = getattr(routing, method).requests
        return {name: alias for name, alias in stated.items() if alias is not None}
    found: dict[str, bool | str] = {}
    for child, (mapping, inner) in routing:
        for callee in (pair.callee for pair in mapping if pair.caller == method):
            for name, alias in _requests_of(inner, callee).items():
                if child != "$self_request" and isinstance(alias, str):
                    name, alias = alias, True  # a router is given it under its child's alias
                found[name] = found.get(name) or alias
    return found


def requests(consumer: Any, method: str) -> dict[str, bool | str]:
    """Return each argument that an object asks for or declines, for itself or for what it holds.

    The answer is True, False, or the name under which the argument is to be found.
    """
    if not get_config()["enable_metadata_routing"]:
        return {}
    return _requests_of(get_routing_for_object(consumer), method)


def _requested(consumer: Any, method: str, given: Metadata) -> Metadata:
    found = {
        name: given.get(alias if isinstance(alias, str) else name)
        for name, alias in requests(consumer, method).items()
        if alias
    }
    return {name: value for name, value in found.items() if value is not None}


def for_splitter(cv: Any, given: Metadata) -> Metadata:
    """Return the arguments of a splitter: the groups, and whatever it asks for."""
    omitted = given["groups"] is None and get_config()["enable_metadata_routing"]
    return ({} if omitted else {"groups": given["groups"]}) | _requested(cv, "split", given)


def for_scorer(scorer: Scorer, given: Metadata) -> Metadata:
    """Return what a scorer asks for, and the weights unless it has a request about them."""
    found = _requested(scorer.scoring, "score", given)
    if given["sample_weight"] is None or "sample_weight" in requests(scorer.scoring, "score"):
        return found
    if scorer.takes_weights:
        return {**found, "sample_weight": given["sample_weight"]}
    warnings.warn(f"{scorer} takes no sample_weight, so the score is unweighted.", stacklevel=3)
    return found
