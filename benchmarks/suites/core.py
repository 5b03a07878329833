"""Binary classification and regression with the RBF kernel, on real dense data."""

from ..case import Case
from ..datasets import Stored, largest_class, parity, standardize

PEERS = ("one-thread", "scikit-learn", "intelex", "intelex-float32")


def core(name: str, source: Stored, estimator: str, C: float) -> Case:
    params = {"C": C, "gamma": "scale", "tol": 1e-3, "cache_size": 200}
    return Case(name, "core", source, estimator, params, predict_rows=5000, peers=PEERS)


CASES = [
    core("spambase", Stored("spambase", "std"), "SVC", C=10),
    core("magic", Stored("magic", "std"), "SVC", C=1),
    core("magic-hard", Stored("magic", "std"), "SVC", C=100),
    core("a9a", Stored("a9a", "raw"), "SVC", C=1),
    core("covtype", Stored("covtype", "std", 50_000, largest_class), "SVC", C=10),
    core("mnist-parity", Stored("mnist", "pixels", 10_000, parity), "SVC", C=10),
    core("california", Stored("california", "std", target=standardize), "SVR", C=10),
    core("abalone", Stored("abalone", "std", target=standardize), "SVR", C=10),
]
