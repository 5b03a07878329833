"""How a search stands in for its best estimator."""

import copy
from typing import Any, ClassVar

from .._estimator import Estimator, View


class PassesOn(Estimator):
    """A search that shows the methods and fitted attributes of `best_estimator_` as its own."""

    _estimator: ClassVar[Any]
    _features = View("features")

    def _model(self, **point: Any) -> Any:
        """Return an unfitted estimator at a point."""
        raise NotImplementedError

    def _best(self) -> Any:
        return self._require_fitted().best_estimator

    def _best_or_unfitted(self) -> Any:
        return self._best() if self.__sklearn_is_fitted__() else self._model()

    def _passes_on(self, name: str) -> bool:
        """Return whether a name is a fitted attribute, or a method that sets no parameter."""
        is_method = callable(getattr(self._estimator, name, None))
        return (name.endswith("_") or is_method) and not name.startswith(("_", "set_"))

    def __getattr__(self, name: str) -> Any:
        if not self._passes_on(name) or hasattr(type(self), name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self._best() if name.endswith("_") else self._best_or_unfitted(), name)

    def _is_fitted_attribute(self, name: str) -> bool:
        return name.endswith("_") and hasattr(self._estimator, name)

    def __setattr__(self, name: str, item: Any) -> None:
        """Assign a fitted attribute to a copy of the best estimator, which may refuse it."""
        if self._is_fitted_attribute(name) and self.__sklearn_is_fitted__():
            best = copy.copy(self._best())
            setattr(best, name, item)
            self.best_estimator_, self._features = best, best._fitted.features
            return
        if name == "_fitted":  # what a subclass assigned before the fit would hide its results
            for early in list(filter(self._is_fitted_attribute, vars(self))):
                del self.__dict__[early]
        super().__setattr__(name, item)

    def __dir__(self) -> list[str]:
        best = self._best_or_unfitted()
        passed_on = (name for name in dir(best) if self._passes_on(name) and hasattr(self, name))
        return sorted({*super().__dir__(), *passed_on})
