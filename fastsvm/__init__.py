"""Support vector machines that are fast, exact and certified."""

import os
from importlib import import_module
from importlib.util import find_spec
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

if find_spec(f"{__name__}._core") is None:  # a checkout hides the installed package
    __path__ = extend_path(__path__, __name__)
    if find_spec(f"{__name__}._core") is None:
        raise ImportError("fastsvm is not built yet: run `pip install .` first.")

if TYPE_CHECKING:
    from ._runtime import build_info as build_info
    from .analysis.certificates import certify as certify
    from .analysis.explanation import explain as explain
    from .analysis.margins import margin_summary as margin_summary
    from .auto.estimators import AutoSVC as AutoSVC
    from .auto.estimators import AutoSVR as AutoSVR
    from .compression.api import compress as compress
    from .estimators.classifiers import SVC as SVC
    from .estimators.classifiers import NuSVC as NuSVC
    from .estimators.linear_classifier import LinearSVC as LinearSVC
    from .estimators.linear_classifier import l1_min_c as l1_min_c
    from .estimators.linear_regressor import LinearSVR as LinearSVR
    from .estimators.one_class import SVDD as SVDD
    from .estimators.one_class import OneClassSVM as OneClassSVM
    from .estimators.pegasos import PegasosSVC as PegasosSVC
    from .estimators.regressors import SVR as SVR
    from .estimators.regressors import NuSVR as NuSVR
    from .estimators.regressors import QuantileSVR as QuantileSVR
    from .kernels.algebra import Kernel as Kernel
    from .kernels.approximations import Nystroem as Nystroem
    from .kernels.approximations import RBFSampler as RBFSampler
    from .kernels.centring import KernelCenterer as KernelCenterer
    from .kernels.diagnostics import gram_diagnostics as gram_diagnostics
    from .kernels.diagnostics import kernel_alignment as kernel_alignment
    from .kernels.diagnostics import project_psd as project_psd
    from .kernels.gram_variance import gram_variance_gamma as gram_variance_gamma
    from .kernels.pairwise import pairwise_kernel as pairwise_kernel
    from .local.estimators import LocalSVC as LocalSVC
    from .local.estimators import LocalSVR as LocalSVR
    from .patching import patch_sklearn as patch_sklearn
    from .patching import unpatch_sklearn as unpatch_sklearn
    from .table.model import TableModel as TableModel
    from .tuning.cross_validation import cross_val_predict as cross_val_predict
    from .tuning.cross_validation import cross_val_score as cross_val_score
    from .tuning.estimators import SVCCV as SVCCV
    from .tuning.estimators import SVRCV as SVRCV
    from .tuning.false_alarms import OneClassSVMCV as OneClassSVMCV
    from .tuning.path import regularization_path as regularization_path
    from .tuning.permutations import permutation_test_score as permutation_test_score
    from .tuning.searchlights import searchlight as searchlight

# The module of each public name. Names load on first use, so that the command line can answer
# without importing scikit-learn.
_MODULES = {
    "AutoSVC": "auto.estimators",
    "AutoSVR": "auto.estimators",
    "Kernel": "kernels.algebra",
    "KernelCenterer": "kernels.centring",
    "LinearSVC": "estimators.linear_classifier",
    "LinearSVR": "estimators.linear_regressor",
    "LocalSVC": "local.estimators",
    "LocalSVR": "local.estimators",
    "NuSVC": "estimators.classifiers",
    "NuSVR": "estimators.regressors",
    "Nystroem": "kernels.approximations",
    "OneClassSVM": "estimators.one_class",
    "OneClassSVMCV": "tuning.false_alarms",
    "PegasosSVC": "estimators.pegasos",
    "QuantileSVR": "estimators.regressors",
    "RBFSampler": "kernels.approximations",
    "SVC": "estimators.classifiers",
    "SVCCV": "tuning.estimators",
    "SVDD": "estimators.one_class",
    "SVR": "estimators.regressors",
    "SVRCV": "tuning.estimators",
    "TableModel": "table.model",
    "build_info": "_runtime",
    "certify": "analysis.certificates",
    "compress": "compression.api",
    "cross_val_predict": "tuning.cross_validation",
    "cross_val_score": "tuning.cross_validation",
    "explain": "analysis.explanation",
    "gram_diagnostics": "kernels.diagnostics",
    "gram_variance_gamma": "kernels.gram_variance",
    "kernel_alignment": "kernels.diagnostics",
    "l1_min_c": "estimators.linear_classifier",
    "margin_summary": "analysis.margins",
    "pairwise_kernel": "kernels.pairwise",
    "patch_sklearn": "patching",
    "permutation_test_score": "tuning.permutations",
    "project_psd": "kernels.diagnostics",
    "regularization_path": "tuning.path",
    "searchlight": "tuning.searchlights",
    "unpatch_sklearn": "patching",
}
__all__ = sorted(_MODULES)


def _load_core_unbound() -> None:
    """Load the extension where its OpenMP runtime can see all the processors.

    A runtime that is told to bind threads reads the affinity of the thread that loads it, and then
    narrows that to one place. Wheels bring runtimes of their own, and any may have come first.
    """
    import numpy as np  # before the affinity changes, as its BLAS counts the processors too
    from threadpoolctl import ThreadpoolController

    original = os.sched_getaffinity(0)
    processors = set(original)
    runtimes = ThreadpoolController().select(user_api="openmp").lib_controllers
    try:
        # GCC's runtime reads the affinity as it loads, and the others when they are first used.
        for runtime in sorted(runtimes, key=lambda runtime: runtime.prefix != "libgomp"):
            for place in range(runtime.dynlib.omp_get_num_places()):
                members = np.zeros(runtime.dynlib.omp_get_place_num_procs(place), np.intc)
                runtime.dynlib.omp_get_place_proc_ids(place, members.ctypes)
                processors.update(members.tolist())
            os.sched_setaffinity(0, processors)
        import_module(f"{__name__}._core").processors()
    finally:
        os.sched_setaffinity(0, original)


_BINDING = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"}
if _BINDING & os.environ.keys() and hasattr(os, "sched_setaffinity"):
    _load_core_unbound()
__version__: str = import_module(f"{__name__}._core").VERSION

if not TYPE_CHECKING:  # a type checker would take any misspelt name for a lazy one

    def __getattr__(name: str) -> Any:
        if name in ("distributed", "io", "plot"):
            return import_module(f"{__name__}.{name}")
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
