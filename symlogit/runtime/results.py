"""A fitted model."""

from dataclasses import fields
from typing import Any, Self

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.inference import Estimates
from symlogit.runtime.inputs import as_matrix, as_offset, column_names, require_aligned
from symlogit.runtime.storage import fit_from_json, fit_to_json
from symlogit.runtime.table import Table


class Result(Estimates):
    """Estimates that can predict, and be stored."""

    def to_json(self) -> str:
        return fit_to_json(self.family.name, {f.name: getattr(self, f.name) for f in fields(self)})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            fit = cls(**fit_from_json(cls.family.name, cls.family.fingerprint, text))
            complete = len(fit.names) == len(fit.parameters)
        except (TypeError, KeyError, AttributeError) as error:
            raise ValueError(f"the stored fit is damaged: {error}") from error
        if not complete:
            raise ValueError("the stored fit is damaged: its columns do not match its coefficients")
        return fit

    def _repr_html_(self) -> str:
        return self.summary().html()

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """The scores η: one for each row, or a row of them where there are several predictors."""
        scores = self._scores(X, offset)
        return scores[0] if len(scores) == 1 else scores.T

    def predict(self, X: Any, offset: Any = None, groups: Any = None) -> Array:
        """The most probable class, or the mean of a numeric response."""
        with np.errstate(all="ignore"):
            return self.family.predict(
                self._scores(X, offset, groups), self._extra, self.classes, groups
            )

    def predict_proba(self, X: Any, offset: Any = None, groups: Any = None) -> Array:
        """The probability of each class, in the order of `classes`."""
        with np.errstate(all="ignore"):
            return self.family.probabilities(self._scores(X, offset, groups), self._extra, groups)

    @property
    def _extra(self) -> Array:
        return self.family.flattened(self.extra)

    def _scores(self, X: Any, offset: Any, groups: Any = None) -> Array:
        if offset is None and self.settings.get("has_offset"):
            raise ValueError(
                "the model was fitted with an offset: pass offset= for these rows, or offset=0 to "
                "leave it out"
            )
        require_aligned(X=X, offset=offset, groups=groups)
        coef, names = np.atleast_2d(self.coef), column_names(X)
        if names is not None and self.columns is not None and names != self.columns:
            if len(set(self.columns)) < len(self.columns) or len(set(names)) < len(names):
                raise ValueError("columns cannot be matched by name, because a name occurs twice")
            if missing := [name for name in self.columns if name not in names]:
                raise ValueError(f"X lacks the columns {missing}, which the model was fitted on")
            labels = list(X.columns)
            X, names = X[[labels[names.index(name)] for name in self.columns]], self.columns
        matrix = as_matrix(X)
        count, width = matrix.shape
        if width != coef.shape[1]:
            raise ValueError(f"X has {width} columns, but the model was fitted on {coef.shape[1]}")
        if count == 0:
            return np.empty((len(coef), 0))
        table = Table(matrix, np.empty(count, bool), predictors=len(coef), origin=np.zeros(width))
        with np.errstate(all="ignore"):
            scores = table.scores(np.column_stack((np.atleast_1d(self.intercept), coef)))
            finite = np.isfinite(scores.sum())
        if not finite:
            table.require_finite(names)
        if offset is not None:
            shift = as_offset(offset, count, len(coef))
            scores[: len(shift)] += shift
        return scores
