"""The state of each class in the current format version, which `save` and `load` enforce."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from sklearn.base import is_classifier, is_regressor

from .._parameters import (
    BOOLEAN,
    FINITE,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    Rule,
    check_parameters,
    instance_of,
    integer,
    is_number,
    one_of,
)
from .._state import ModelFileError
from ..kernels.algebra import Kernel
from . import invariants
from .fields import (
    FLOAT_MATRIX,
    Field,
    Shaped,
    Size,
    Sizes,
    State,
    any_array,
    check_field,
    dict_of,
    floats,
    integers,
    labels,
    list_of,
    record,
    require,
)

Fields: TypeAlias = dict[str, Field]


@dataclass(frozen=True)
class Schema:
    """What a fitted model holds beside its parameters. `+` joins the parts of one."""

    needed: Fields = field(default_factory=dict)
    training: Fields = field(default_factory=dict)  # needed too, unless the model was imported
    optional: Fields = field(default_factory=dict)
    checks: tuple[Callable[[State, Sizes], None], ...] = ()

    def __add__(self, other: "Schema") -> "Schema":
        return Schema(
            self.needed | other.needed,
            self.training | other.training,
            self.optional | other.optional,
            self.checks + other.checks,
        )


_TEXT = instance_of(str)
_NUMBER = Rule("a number", is_number)
_FITTED_SVM = Rule(
    "a fitted SVM or search",
    lambda value: hasattr(value, "predict") and hasattr(value, "n_features_in_"),
)
_REPORT = record(
    primal_objective=_NUMBER,
    dual_objective=_NUMBER,
    duality_gap=_NUMBER,
    relative_duality_gap=_NUMBER,
    kkt_violation=_NUMBER,
    equality_residual=_NUMBER,
    box_violation=_NUMBER,
    converged=BOOLEAN,
    n_iter=integer(0),
    stop_reason=_TEXT,
    solver=_TEXT,
)
_SHAPE = Rule(
    "a shape",
    lambda value: type(value) is tuple and len(value) == 2 and all(map(integer(0).accepts, value)),
)
_PRODUCTS = Rule(
    "rows, their coefficients and their products",
    lambda value: (
        len(value) == 3
        and [part.dtype.kind for part in value] == ["i", "f", "f"]
        and {part.shape for part in value} == {(len(value[0]),)}
    ),
)


def _wrapping(key: str, is_of_kind: Callable[[Any], bool]) -> Schema:
    def check(state: State, sizes: Sizes) -> None:
        require(is_of_kind(state[key]), f"{key} is the wrong kind of estimator")

    return Schema(checks=(check,))


_ESTIMATOR = Schema(
    needed={"n_features_in_": Size("features")},
    optional={"feature_names_in_": Shaped("O", ("features",))},
    checks=(invariants.check_names,),
)
_SVM = _ESTIMATOR + Schema(
    needed={"_reports": list_of(_REPORT | record()), "converged_": BOOLEAN | NONE},
    optional={
        "optimization_history_": list_of(any_array("f", 2) | NONE),
        "_imported": record(
            source=_TEXT,
            first_index=integer(0, 1) | NONE,
            class_order=list_of(integer(0)) | NONE,
            libsvm_lines=dict_of(one_of("probA", "prob_density_marks"), list_of(FINITE)),
        ),
    },
    checks=(invariants.check_reports,),
)
_CLASSIFIER = Schema(needed={"classes_": labels("classes")}, checks=(invariants.check_classes,))
_KERNEL_SVM = _SVM + Schema(
    needed={
        "_kernel": instance_of(Kernel) | one_of("precomputed"),
        "gamma_": NON_NEGATIVE,
        "shape_fit_": _SHAPE,
        "support_": integers("support vectors"),
        "support_vectors_": floats(None, None, sparse=True),
        "n_support_": integers("groups"),
        "dual_coef_": floats("lines", "support vectors", sparse=True),
        "intercept_": floats("binary models"),
    },
    training={
        "_bounds": floats("rows", finite=False),
        "_scales": floats("binary models"),
        "_fingerprint": _TEXT | NONE,
        "_products": dict_of(integer(0), _PRODUCTS) | NONE,
        "_primal": NONE
        | record(models=any_array("i", 1), weights=FLOAT_MATRIX, checksum=integer(0)),
        "fit_status_": integer(0, 1),
        "n_iter_": integer(0),
    },
    checks=(invariants.check_expansion,),
)
_ONE_VS_ONE = (
    _KERNEL_SVM
    + _CLASSIFIER
    + Schema(
        needed={
            "class_pairs_": labels("binary models", 2),
            "probA_": floats("sigmoids"),
            "probB_": floats("sigmoids"),
        },
        training={
            "_labels": integers("rows"),
            "class_weight_": floats("classes"),
            "n_iter_": integers("binary models"),
        },
        checks=(invariants.check_pairs,),
    )
)
_KERNEL_REGRESSOR = _KERNEL_SVM + Schema(
    training={"_targets": floats("rows"), "_epsilon": FINITE, "_budget": _NUMBER | NONE}
)
_HYPERPLANES = Schema(
    needed={
        "coef_": floats("planes", "features", sparse=True),
        "intercept_": any_array("f", 1) | FINITE,
    },
    checks=(invariants.check_hyperplanes,),
)
_LINEAR_SVM = (
    _SVM
    + _HYPERPLANES
    + Schema(
        training={
            "_form": record(
                joint=BOOLEAN, penalty=one_of("l1", "l2"), squared=BOOLEAN, intercept_scale=_NUMBER
            ),
            "_bounds": floats("rows", finite=False),
            "_duals": list_of(record(positions=any_array("i", 1), values=any_array("f", 1))),
            "n_iter_": integer(0),
        },
        checks=(invariants.check_duals,),
    )
)
_LINEAR_SVC = (
    _LINEAR_SVM
    + _CLASSIFIER
    + Schema(training={"_labels": integers("rows"), "_weightless": Shaped("b", ("classes",))})
)
_LINEAR_SVR = _LINEAR_SVM + Schema(
    needed={"coef_": floats("features")},
    training={"_targets": floats("rows"), "_epsilon": NON_NEGATIVE},
)
_PEGASOS = (
    _ESTIMATOR
    + _CLASSIFIER
    + _HYPERPLANES
    + Schema(
        needed={
            "n_iter_": integer(0),
            "t_": integer(0, 2**62),
            "_sums": floats("planes", "weights"),
            "_lags": floats("planes", "weights"),
            "_seed": integer(0, 2**31),
            "_alpha": POSITIVE,
            "_delay": NON_NEGATIVE,
            "_class_totals": floats("classes"),
            "_total_weight": NON_NEGATIVE,
            "_total_rows": integer(0, 2**62),
        }
    )
)
_SEARCH = _ESTIMATOR + Schema(
    needed={
        "best_estimator_": _FITTED_SVM,
        "best_params_": dict_of(_TEXT, _NUMBER | _TEXT),
        "best_score_": _NUMBER,
        "best_index_": integer(0),
        "cv_results_": dict_of(_TEXT, instance_of(list) | any_array("biufU", 1)),
        "n_splits_": integer(1),
    },
    checks=(invariants.check_search,),
)
_TRANSFORMER = _ESTIMATOR + Schema(
    optional={"_sklearn_output_config": dict_of(one_of("transform"), _TEXT)}
)
_RBF_SAMPLER = _TRANSFORMER + Schema(
    needed={
        "n_features_out_": Size("features out"),
        "random_weights_": floats("features", "features out"),
        "random_offset_": floats("features out"),
        "gamma_": NON_NEGATIVE,
    }
)
_NYSTROEM = _TRANSFORMER + Schema(
    needed={
        "n_features_out_": Size("features out"),
        "kernel_": instance_of(Kernel),
        "components_": floats("landmarks", "features", sparse=True),
        "component_indices_": integers("landmarks"),
        "eigenvalues_": floats("features out"),
        "projection_": floats("landmarks", "features out"),
    }
)
_CENTERER = _TRANSFORMER + Schema(needed={"K_fit_rows_": floats("features"), "K_fit_all_": FINITE})
_TABLE = _ESTIMATOR + Schema(
    needed={
        "estimator_": _FITTED_SVM,
        "categories_": dict_of(_TEXT, list_of(_TEXT)),
        "_commonest": dict_of(_TEXT, _TEXT),
        "columns_": integers("numeric columns"),
        "centre_": floats("numeric columns"),
        "scale_": floats("numeric columns"),
        "median_": floats("numeric columns"),
        "target_centre_": FINITE,
        "target_scale_": POSITIVE,
    },
    optional={
        "_origin": record(
            columns=list_of(_TEXT),
            header=BOOLEAN,
            target=_TEXT | NONE,
            literal=list_of(_TEXT),
            like_row_names=list_of(_TEXT),
            spellings=dict_of(integer(-(2**63), 2**63), _TEXT),
            first_index=integer(0, 1) | NONE,
            missing=one_of("error", "drop", "median"),
        )
    },
    checks=(invariants.check_table,),
)

SCHEMAS = {
    "SVC": _ONE_VS_ONE,
    "NuSVC": _ONE_VS_ONE + Schema(training={"_nu": POSITIVE}),
    "SVR": _KERNEL_REGRESSOR,
    "NuSVR": _KERNEL_REGRESSOR,
    "OneClassSVM": _KERNEL_SVM + Schema(training={"_total": POSITIVE}),
    "LinearSVC": _LINEAR_SVC,
    "LinearSVR": _LINEAR_SVR,
    "PegasosSVC": _PEGASOS,
    "SVCCV": _SEARCH + _wrapping("best_estimator_", is_classifier),
    "SVRCV": _SEARCH + _wrapping("best_estimator_", is_regressor),
    "RBFSampler": _RBF_SAMPLER,
    "Nystroem": _NYSTROEM,
    "KernelCenterer": _CENTERER,
    "TableModel": _TABLE,
}


def check_state(kind: type, state: State) -> None:
    """Raise ModelFileError unless this is a whole state of the class, fitted or not."""
    name, schema = kind.__name__, SCHEMAS[kind.__name__]
    parameters = inspect.signature(kind).parameters.keys()
    fields = schema.needed | schema.training | schema.optional
    if unknown := state.keys() - parameters - fields.keys():
        raise ModelFileError(f"{name} has no attribute {', '.join(sorted(unknown))} in its format")
    is_fitted = bool(state.keys() & (schema.needed | schema.training).keys())
    needed = schema.needed | ({} if "_imported" in state else schema.training) if is_fitted else {}
    if "_imported" in state and "_bounds" in state:
        raise ModelFileError(f"{name} claims both to be imported and to be trained")
    if absent := (parameters | needed.keys()) - state.keys():
        raise ModelFileError(f"{name} lacks {', '.join(sorted(absent))}")
    try:
        check_parameters(name, getattr(kind, "_rules", {}), state)
    except ValueError as error:
        raise ModelFileError(str(error)) from None
    sizes: Sizes = {}
    for key in fields:
        if key in state:
            check_field(key, state[key], fields[key], sizes)
    for check in schema.checks if is_fitted else ():
        check(state, sizes)
