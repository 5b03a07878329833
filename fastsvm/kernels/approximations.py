"""Explicit features whose dot products approximate a kernel, for a linear model to use."""

import math
import warnings
from abc import ABCMeta, abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state, gen_batches

from .. import _core
from .._estimator import Estimator, Fitted, View
from .._help import returns
from .._parameters import NON_NEGATIVE, NONE, RANDOM_STATE, Rule, instance_of, integer, number
from .._runtime import Job, require_memory
from .._state.fields import floats, integers
from .._types import Array, Data, Indices, Matrix
from .._validation import Features, as_dense, check_training_data
from .algebra import Kernel, kernel_matrix
from .diagnostics import negativity_allowance
from .gamma import GAMMA, SINGLE_GAMMA, resolve_gamma
from .matrices import eigenpairs_of, product, row_products
from .pairwise import KERNEL_RULES, resolve_kernel

# The most values that one step computes or draws. It bounds the memory and the wait for Ctrl-C.
_BATCH_VALUES = 2**22
_MEMORY_REMEDY = "Lower n_components, or pass fewer rows at a time."

Self = TypeVar("Self", bound="FeatureMap")


@dataclass(frozen=True, eq=False, kw_only=True)
class FourierFeatures(Fitted):
    """The frequencies and phases that an RBFSampler drew."""

    random_weights: Annotated[Array, floats("features", "features out")]
    random_offset: Annotated[Array, floats("features out")]
    gamma: Annotated[float, NON_NEGATIVE]

    @property
    def n_features_out(self) -> int:
        return len(self.random_offset)

    @property
    def values_per_row(self) -> int:
        """The number of intermediate values that transforming one row takes."""
        return self.n_features_out


@dataclass(frozen=True, eq=False, kw_only=True)
class Landmarks(Fitted):
    """The rows that a Nystroem chose, and the map from their kernel values to features."""

    kernel: Annotated[Kernel, instance_of(Kernel)]
    components: Annotated[Matrix, floats("landmarks", "features", sparse=True)]
    component_indices: Annotated[Indices, integers("landmarks")]
    eigenvalues: Annotated[Array, floats("features out")]
    projection: Annotated[Array, floats("landmarks", "features out")]

    @property
    def n_features_out(self) -> int:
        return len(self.eigenvalues)

    @property
    def values_per_row(self) -> int:
        """The number of intermediate values that transforming one row takes."""
        return len(self.projection)


class FeatureMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator, metaclass=ABCMeta):
    """The base of the feature maps. It checks the input, and transforms the rows in batches."""

    _rules: ClassVar[dict[str, Rule]] = {"n_components": integer(1), "random_state": RANDOM_STATE}
    random_state: Any
    components_: Any

    n_features_out_ = View("n_features_out")
    _n_features_out = View("n_features_out")  # for scikit-learn's names of the outputs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @abstractmethod
    def _fit(
        self, X: Matrix, features: Features, random: np.random.RandomState, job: Job
    ) -> Fitted:
        """Return the fitted map for rows that have been checked."""

    @abstractmethod
    def _transform(self, X: Matrix, job: Job) -> Array:
        """Return the features of one batch of rows, in float64."""

    @returns("self")
    def fit(self: Self, X: Data, y: Data = None) -> Self:
        """Draw a random feature map for rows like those of X."""
        self._check_parameters()
        rows, features = check_training_data(self, X)
        with Job() as job:
            self._fitted = self._fit(rows, features, check_random_state(self.random_state), job)
        # Validation may have made dense rows of small integers sparse.
        came_sparse = sp.issparse(X) or hasattr(X, "sparse")  # as a frame of sparse columns has
        if sp.issparse(getattr(self, "components_", None)) and not came_sparse:
            self.components_ = as_dense(self.components_)
        return self

    @returns("ndarray of shape (n_samples, ``n_features_out_``)")
    def transform(self, X: Data) -> Array:
        """Return the features of each row, in float32 if X is float32 and otherwise in float64."""
        dtypes = getattr(X, "dtypes", [getattr(X, "dtype", None)])
        is_single = all(each == np.float32 for each in np.ravel(dtypes))
        X, width = self._check_new_data(X), self.n_features_out_
        require_memory(X.shape[0], width, type(self).__name__, _MEMORY_REMEDY)
        dtype: Any = np.float32 if is_single else np.float64
        features = np.empty((X.shape[0], width), dtype)
        batch_size = max(_BATCH_VALUES // self._fitted.values_per_row, 1)
        with Job() as job:
            for rows in gen_batches(X.shape[0], batch_size):
                features[rows] = self._transform(X[rows], job)
        return features


@dataclass(eq=False, repr=False)
class RBFSampler(FeatureMap):
    """Random Fourier features (Rahimi and Recht, 2007) for the RBF kernel.

    The m features are √(2/m)·cos(XΩ + b), with Ω ~ N(0, 2γ) and b ~ U(0, 2π). Their dot
    products are unbiased, and err by about 1/√m.

    Parameters
    ----------
    gamma : str or float, default=1.0
        Or a rule: "scale", "auto" or "gram_variance", which :class:`SVC` describes.
    n_components : int, default=100
    random_state : int or RandomState, default=None
        The same seed draws the same map as in scikit-learn.

    Attributes
    ----------
    random_weights_ : ndarray of shape (n_features, n_components)
    random_offset_ : ndarray of shape (n_components,)
    gamma_ : float
    n_features_in_ : int
    feature_names_in_ : ndarray of str
    n_features_out_ : int

    References
    ----------
    Rahimi and Recht (2007), "Random features for large-scale kernel machines".

    Examples
    --------
    >>> from fastsvm import RBFSampler
    >>> a, b = RBFSampler(n_components=50_000, random_state=0).fit_transform([[0.0], [1.0]])
    >>> print(f"{a @ b:.1f}")  # exp(−1)
    0.4
    """

    gamma: str | float = 1.0
    n_components: int = 100
    random_state: Any = None

    _rules: ClassVar[dict[str, Rule]] = {**FeatureMap._rules, "gamma": SINGLE_GAMMA}
    _fitted_kind = FourierFeatures

    random_weights_ = View("random_weights")
    random_offset_ = View("random_offset")
    gamma_ = View("gamma", settable=False)

    def _fit(
        self, X: Matrix, features: Features, random: np.random.RandomState, job: Job
    ) -> Fitted:
        shape = X.shape[1], int(self.n_components)
        require_memory(*shape, "RBFSampler", "Lower n_components, or use Nystroem.")
        gamma = resolve_gamma(self.gamma, X, None, job)
        weights = np.empty(shape)
        for batch in np.array_split(weights.reshape(-1), weights.size // _BATCH_VALUES + 1):
            batch[:] = random.normal(scale=math.sqrt(2 * gamma), size=len(batch))
        offset = random.uniform(0, 2 * math.pi, size=shape[1])
        return FourierFeatures(
            features=features, random_weights=weights, random_offset=offset, gamma=gamma
        )

    def _transform(self, X: Matrix, job: Job) -> Array:
        features = product(X, self.random_weights_, job)
        amplitude = math.sqrt(2 / self.n_features_out_)
        if not _core.fourier_cosines(features, self.random_offset_, amplitude, job.execution()):
            raise ValueError(
                f"X is so large at gamma={self.gamma_:g} that the features' phases would "
                "overflow the digits of float64. Scale the data, or lower gamma."
            )
        return features


@dataclass(eq=False, repr=False)
class Nystroem(FeatureMap):
    """Features from the kernel values against a sample of landmark rows.

    They are K(X, L)·U·Λ^(−½), where K(L, L) = UΛUᵀ (Williams and Seeger, 2001). Their dot
    products are exact wherever one of the two rows is a landmark.

    Parameters
    ----------
    kernel : str or Kernel, default="rbf"
        A name that :class:`Kernel` lists. It must be positive semidefinite on the landmarks.
    gamma : str, float or array-like, default=None
        As for :class:`SVC`. None is 1 / n_features.
    degree : int, default=3
    coef0 : float, default=0.0
    n_components : int, default=100
        The number of landmarks.
    eigenvalue_tol : float, default=1e-12
        Directions whose eigenvalue is not above this share of the largest are dropped.
    random_state : int or RandomState, default=None
        The same seed draws the same landmarks as in scikit-learn.

    Attributes
    ----------
    components_ : {ndarray, sparse matrix} of shape (n_landmarks, n_features)
    component_indices_ : ndarray of shape (n_landmarks,)
    eigenvalues_ : ndarray of shape (n_features_out_,)
        The eigenvalues that were kept, largest first.
    projection_ : ndarray of shape (n_landmarks, n_features_out_)
        U·Λ^(−½). In each column, the first entry within 10% of the largest in size is positive.
    kernel_ : Kernel
    n_features_in_ : int
    feature_names_in_ : ndarray of str
    n_features_out_ : int
        At most ``n_components``.

    References
    ----------
    Williams and Seeger (2001), "Using the Nyström method to speed up kernel machines".

    Examples
    --------
    >>> from fastsvm import Nystroem
    >>> a, b = Nystroem(gamma=1.0, n_components=2).fit_transform([[0.0], [1.0]])
    >>> print(f"{a @ b:.4f}")  # exp(−1)
    0.3679
    """

    kernel: Any = "rbf"
    gamma: Any = None
    degree: int = 3
    coef0: float = 0.0
    n_components: int = 100
    eigenvalue_tol: float = 1e-12
    random_state: Any = None

    _rules: ClassVar[dict[str, Rule]] = {
        **FeatureMap._rules,
        **KERNEL_RULES,
        "gamma": GAMMA | NONE,
        "eigenvalue_tol": number(0.0, 1.0),
    }
    _fitted_kind = Landmarks

    kernel_ = View("kernel")
    components_ = View("components")
    component_indices_ = View("component_indices", settable=False)
    eigenvalues_ = View("eigenvalues", settable=False)
    projection_ = View("projection")

    def _fit(
        self, X: Matrix, features: Features, random: np.random.RandomState, job: Job
    ) -> Fitted:
        if self.n_components > X.shape[0]:
            warnings.warn(
                f"n_components={self.n_components} exceeds the {X.shape[0]} rows, so all are "
                "landmarks. An exact kernel model would cost no more.",
                stacklevel=3,
            )
        gamma = "auto" if self.gamma is None else self.gamma
        kernel = resolve_kernel(self.kernel, gamma, self.degree, self.coef0, X, job)
        chosen = random.permutation(X.shape[0])[: self.n_components].copy()
        require_memory(5 * len(chosen), len(chosen), "Nystroem", "Lower n_components.")
        landmarks = X[chosen]
        values, vectors = eigenpairs_of(kernel_matrix(kernel, landmarks, None, job))
        kept = self._kept_directions(values, kernel)
        directions = vectors[kept]
        directions /= np.sqrt(values[kept, None])
        return Landmarks(
            features=features,
            kernel=kernel,
            components=landmarks,
            component_indices=chosen,
            eigenvalues=values[kept],
            projection=directions.T,
        )

    def _kept_directions(self, eigenvalues: Array, kernel: Kernel) -> Indices:
        """Return the positions of the eigenvalues that become features, largest first."""
        least, largest = eigenvalues[0], eigenvalues[-1]
        allowance = max(negativity_allowance(eigenvalues), self.eigenvalue_tol * largest)
        if least < -allowance and not kernel.is_psd:
            raise ValueError(
                f"{kernel} is indefinite on the landmarks, with a negative eigenvalue of "
                f"{least:.3g}, so no features have it as their dot product. Use a positive "
                'semidefinite kernel, such as "rbf".'
            )
        if largest <= 0:
            raise ValueError(
                f"{kernel} is zero on all the landmarks, which leaves no features. Use "
                "another kernel, or more landmarks."
            )
        return np.flatnonzero(eigenvalues > self.eigenvalue_tol * largest)[::-1]

    def _transform(self, X: Matrix, job: Job) -> Array:
        values = kernel_matrix(self.kernel_, X, self.components_, job)
        return row_products(values, self.projection_.T, job)
