"""Linear models at their defaults, on scaled, unscaled and text data."""

from ..case import Case
from ..datasets import Stored, largest_class

TABULAR = [
    Stored("spambase", "std", target=largest_class),
    Stored("spambase", "raw", target=largest_class),
    Stored("adult", "std", target=largest_class),
    Stored("adult", "raw", target=largest_class),
    Stored("covtype", "std", target=largest_class),
    Stored("covtype", "raw", target=largest_class),
    Stored("skin", "std", target=largest_class),
    Stored("a9a", "raw", target=largest_class),
]

CASES = [
    *(
        Case(
            f"{source.name}-{source.scaling}-{loss.replace('_', '-')}",
            "linear",
            source,
            "LinearSVC",
            {"loss": loss, "C": 1.0, "tol": 1e-4, "random_state": 0},
        )
        for source in TABULAR
        for loss in ("hinge", "squared_hinge")
    ),
    Case(
        "news20-text",
        "linear-text",
        Stored("news20", "tfidf"),
        "LinearSVC",
        {"loss": "squared_hinge", "C": 1.0, "tol": 1e-4, "random_state": 0},
        peers=("scikit-learn", "liblinear"),
    ),
    Case(
        "adult-linear-kernel",
        "linear-kernel",
        Stored("adult", "std", 10_000),
        "SVC",
        {"kernel": "linear", "C": 1.0, "tol": 1e-3, "cache_size": 200},
    ),
]
