"""scikit-learn estimators around any model."""

import warnings
from abc import abstractmethod
from dataclasses import replace
from functools import cache
from numbers import Real
from typing import Any, Self

import numpy as np

from symlogit.errors import needs_extra
from symlogit.lookup import model as find_model
from symlogit.modelling import Model

with needs_extra("sklearn"):
    from scipy.sparse import issparse
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model._base import SparseCoefMixin
    from sklearn.metrics import accuracy_score, r2_score
    from sklearn.utils.class_weight import compute_class_weight
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

# The generated module finds NaN in its first pass, and takes any real dtype without a copy.
_AS_GIVEN = {"accept_sparse": "csr", "ensure_all_finite": False}


@cache
def _allow_rates(model: Model) -> Model:
    """scikit-learn's count models also take rates, such as claims a year."""
    return model.replace(response="real")


class _Estimator(SparseCoefMixin, BaseEstimator):
    @abstractmethod
    def _get_penalties(self) -> tuple[float, float]:
        """Return `l2` and `l1` for the generated `fit`."""

    @property
    def penalty(self) -> str | None:
        """`SelectFromModel` reads this, and keeps every nonzero coefficient if it is "l1"."""
        try:
            l2, l1 = self._get_penalties()
        except ValueError:  # `fit` reports it
            return None
        return "elasticnet" if l1 and l2 else "l1" if l1 else "l2" if l2 else None

    def _fit_result(self, model: Model, X: Any, y: Any, **arguments: Any) -> None:
        l2, l1 = self._get_penalties()
        options = {
            "l2": l2,
            "l1": l1,
            "fit_intercept": self.fit_intercept,
            "max_iter": self.max_iter,
            # On tiny data full precision costs nothing, and makes weights equal repeated rows.
            "tol": self.tol or (1e-18 if np.prod(X.shape) < 5000 else 1e-8),
            "must_converge": False,
        }
        options |= {name: value for name, value in arguments.items() if value is not None}
        try:
            self.result_ = model.compile().fit(X, y, **options | (self.options or {}))
        except ValueError as error:
            if X.shape[0] == 1:
                raise ValueError(f"1 sample is too few: {error}") from error
            raise
        self.model_ = model
        if not self.result_.converged:
            message = f"no convergence after {self.result_.n_iter} iterations; raise max_iter"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        if hasattr(self, "feature_names_in_"):
            self.result_.columns = list(self.feature_names_in_)

    def _get_parameters(self) -> tuple[Any, Any]:
        return self.coef_.toarray() if issparse(self.coef_) else self.coef_, self.intercept_

    def _get_current_result(self) -> Any:
        """Return `result_` with the values of `coef_` and `intercept_`, which users may assign."""
        check_is_fitted(self, "result_")
        coef, intercept = self._get_parameters()
        return replace(
            self.result_,
            coef=np.reshape(coef, self.result_.coef.shape),
            intercept=np.broadcast_to(intercept, np.size(self.result_.intercept)),
        )

    def _validate_rows(self, X: Any) -> Any:
        return validate_data(self, X, reset=False, **_AS_GIVEN)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        # JSON opens in later releases, which generate another module.
        state = dict(super().__getstate__())
        return state | ({"result_": state["result_"].to_json()} if "result_" in state else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "result_" in state:
            self.result_ = self.model_.compile().Fit.from_json(state["result_"])


class Classifier(ClassifierMixin, _Estimator):
    """`model` is anything that `symlogit.model` takes. By default it is logistic or softmax.

    `alpha`, `C`, `l1_ratio`, `class_weight` and `warm_start` are those of `LogisticRegression`.
    Its `solver`, `random_state` and `verbose` are accepted, and have no effect.
    `options` go to the generated `fit`, whose result is `result_`.
    """

    # `groups` usually belongs to a splitter, so a choice model has to request it.
    __metadata_request__fit = {"groups": False}
    __metadata_request__predict = {"groups": False}
    __metadata_request__predict_proba = {"groups": False}
    __metadata_request__predict_log_proba = {"groups": False}
    __metadata_request__decision_function = {"groups": False}
    __metadata_request__score = {"groups": False}

    def __init__(
        self,
        model: Any = None,
        *,
        l2: float = 1.0,
        l1: float = 0.0,
        alpha: float | None = None,
        C: float | None = None,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float | None = None,
        max_iter: int | None = None,
        warm_start: bool = False,
        solver: str = "auto",
        random_state: Any = None,
        verbose: int = 0,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.model, self.l2, self.l1 = model, l2, l1
        self.alpha, self.C, self.l1_ratio = alpha, C, l1_ratio
        self.fit_intercept, self.class_weight = fit_intercept, class_weight
        self.tol, self.max_iter, self.warm_start = tol, max_iter, warm_start
        self.solver, self.random_state, self.verbose = solver, random_state, verbose
        self.options = options

    def _get_penalties(self) -> tuple[float, float]:
        strength = self.l2 if self.alpha is None else self.alpha
        if self.alpha is not None and (self.l2 != 1 or (self.C is not None and self.alpha != 1)):
            raise ValueError("alpha, C and l2 each set the penalty's strength: pass only one")
        if self.C is not None:
            if not (isinstance(self.C, Real) and self.C > 0):
                raise ValueError(f"C must be positive, not {self.C!r}")
            strength = 1 / self.C
        if not (isinstance(strength, Real) and strength >= 0):
            name = "l2" if self.alpha is None else "alpha"
            raise ValueError(f"{name} must be a number of at least 0, not {strength!r}")
        if not (isinstance(self.l1_ratio, Real) and 0 <= self.l1_ratio <= 1):
            raise ValueError(f"l1_ratio must lie between 0 and 1, not {self.l1_ratio!r}")
        if self.l1_ratio and self.l1:
            raise ValueError("l1 and l1_ratio each set the L1 penalty: pass only one")
        return strength * (1 - self.l1_ratio), self.l1 or strength * self.l1_ratio

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        init = self._get_current_result() if self.warm_start and hasattr(self, "result_") else None
        X, labels = validate_data(self, X, y, **_AS_GIVEN)
        check_classification_targets(labels)
        classes = np.unique(labels)
        weights = None if sample_weight is None else _check_sample_weight(sample_weight, X)
        if self.class_weight is not None:
            by_class = compute_class_weight(
                self.class_weight, classes=classes, y=labels, sample_weight=weights
            )
            weights = by_class[classes.searchsorted(labels)] * (1.0 if weights is None else weights)
        weighted_classes = classes if weights is None else np.unique(labels[weights > 0])
        if len(classes) == 1:
            raise ValueError(f"y has only one class, {classes.tolist()[0]!r}")
        if weights is not None and len(weighted_classes) == 1:  # as a bootstrap sample can have
            weights, weighted_classes = np.maximum(weights, 1e-10 * weights.max()), classes
        model = find_model(self.model or ("logistic" if len(classes) < 3 else "softmax"))
        response = model.likelihood.response
        if not response.is_label:
            raise ValueError(f"{model.name} has a {response} response; use Regressor")
        if response == "binary" and len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported by {model.name}; use softmax"
            )
        if response != "ordinal" and "classes" in (self.options or {}):
            raise ValueError("classes_ is always sorted: only an ordinal model takes `classes`")
        if (order := model.compile().MODEL.stated_classes(y)) is not None:
            order = [label for label in order if label in weighted_classes]
        self._fit_result(
            model,
            X,
            labels,
            sample_weight=weights,
            weight_type=None if self.class_weight is None else "sampling",
            offset=offset,
            groups=groups,
            classes=order,
            init=init,
        )
        self.classes_, self.n_iter_ = (
            classes,
            np.array([max(1, self.result_.n_iter)], dtype=np.int32),
        )
        self.coef_ = np.atleast_2d(self.result_.coef)
        self.intercept_ = np.atleast_1d(self.result_.intercept)
        if response == "categorical":  # a class of weight zero has the limit of its estimates
            self.coef_ = self._order_by_class(self.coef_.T, 0.0).T
            self.intercept_ = self._order_by_class(self.intercept_, -np.inf)
        return self

    @property
    def _class_indices(self) -> Any:
        """The index in `classes_` of each class of `result_`."""
        return self.classes_.searchsorted(self.result_.classes)

    def _order_by_class(self, values: Any, fill_value: float) -> Any:
        """Rearrange the last axis from the classes of `result_` to `classes_`."""
        if np.array_equal(self.classes_, self.result_.classes):
            return values
        ordered = np.full((*values.shape[:-1], len(self.classes_)), fill_value)
        ordered[..., self._class_indices] = values
        return ordered

    def _get_parameters(self) -> tuple[Any, Any]:
        coef, intercept = super()._get_parameters()
        if self.result_.family.response != "categorical":
            return coef, intercept
        intercept = np.broadcast_to(intercept, len(self.classes_))
        return np.asarray(coef)[self._class_indices], intercept[self._class_indices]

    def predict(self, X: Any, offset: Any = None, groups: Any = None) -> Any:
        return self._get_current_result().predict(self._validate_rows(X), offset, groups)

    def predict_proba(self, X: Any, offset: Any = None, groups: Any = None) -> Any:
        """For a choice model, each row's probability within its group."""
        values = self._get_current_result().predict_proba(self._validate_rows(X), offset, groups)
        return values if values.ndim == 1 else self._order_by_class(values, 0.0)

    def predict_log_proba(self, X: Any, offset: Any = None, groups: Any = None) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, offset, groups))

    def decision_function(self, X: Any, offset: Any = None, groups: Any = None) -> Any:
        """As scikit-learn requires, the largest entry is that of the predicted class.

        With two classes there is one entry, which is positive for the second.
        """
        result = self._get_current_result()
        family, scores = result.family, result.decision_function(self._validate_rows(X), offset)
        if family.response == "choice" or (family.response == "binary" and _is_margin(result)):
            return scores
        if family.response == "categorical":
            scores = self._order_by_class(scores, np.finfo(float).min)
        else:
            scores = np.log(np.maximum(self.predict_proba(X, offset), np.finfo(float).tiny))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Any:
        """Return the accuracy."""
        return accuracy_score(y, self.predict(X, offset, groups), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        response = self.model and find_model(self.model).likelihood.response
        tags.classifier_tags.multi_class = response != "binary"
        tags.classifier_tags.poor_score = response == "ordinal"  # its checks use unordered classes
        return tags


def _is_margin(result: Any) -> bool:
    """Return True if a binary model has one score, and predicts its last class above 0."""
    family = result.family
    if not family.scalar_score or family.has_restricted_domain:
        return False
    scores, extra = np.array([[-1e-9, 1e-9]]), family.flattened(result.extra)
    return bool(family.predict(scores, extra, np.arange(2), None).tolist() == [0, 1])


class Regressor(RegressorMixin, _Estimator):
    """A model of a numeric response. `options` go to the generated `fit`; see `result_`.

    `l2` defaults to 1, or to 0 where the effect of a penalty would depend on the units of y.
    """

    def __init__(
        self,
        model: Any = "gaussian",
        *,
        l2: float | None = None,
        l1: float = 0.0,
        fit_intercept: bool = True,
        tol: float | None = None,
        max_iter: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.model, self.l2, self.l1, self.fit_intercept = model, l2, l1, fit_intercept
        self.tol, self.max_iter, self.options = tol, max_iter, options

    def _get_penalties(self) -> tuple[float, float]:
        if self.l2 is not None:
            return self.l2, self.l1
        family = find_model(self.model).compile().MODEL
        # A penalty has the units of y² only in a loss of the residual, such as the squared error.
        exempt = family.locations if family.unit_scale or family.is_loss else ()
        has_units = any(n in family.dimensional and n not in exempt for n in family.predictors)
        return 0.0 if has_units else 1.0, self.l1

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True, **_AS_GIVEN)
        model = find_model(self.model)
        if model.likelihood.response.is_label:
            raise ValueError(f"{model.name} has classes; use Classifier")
        weights = None if sample_weight is None else _check_sample_weight(sample_weight, X)
        if model.likelihood.response == "count" and (y >= 0).all() and (y % 1).any():
            model = _allow_rates(model)
        module = model.compile()
        try:
            self._fit_result(model, X, y, sample_weight=weights, offset=offset)
        except module.SeparationError as error:
            # An exact fit leaves no estimate of the scale, but its coefficients stand.
            if not (
                module.MODEL.unit_scale and np.allclose(error.fit.predict(X, offset), y, atol=0)
            ):
                raise
            self.model_, self.result_ = model, error.fit
        self.coef_, self.intercept_ = self.result_.coef, self.result_.intercept
        self.n_iter_ = max(1, self.result_.n_iter)
        return self

    def predict(self, X: Any, offset: Any = None) -> Any:
        return self._get_current_result().predict(self._validate_rows(X), offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Any:
        """Return R²."""
        return r2_score(y, self.predict(X, offset), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = find_model(self.model).likelihood.response != "real"
        return tags
