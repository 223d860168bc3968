"""Models of ordered classes, which thresholds on one score divide."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.blocks import Block
from symlogit.runtime.classes import require_several_classes
from symlogit.runtime.family import Family, weighted
from symlogit.runtime.labels import class_numbers, distinct
from symlogit.runtime.table import Table


class OrderedFamily(Family):
    """The kernel takes the thresholds below and above a row's class, infinite at the two ends."""

    has_intercept: ClassVar[bool] = False

    def stated_classes(self, y: Any) -> Any:
        dtype = next(iter(y.dtypes)) if hasattr(y, "columns") else getattr(y, "dtype", None)
        if getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum":  # pandas, Polars
            present = set(np.ravel(y).tolist())
            return [label for label in list(dtype.categories) if label in present]  # type: ignore[union-attr]
        return None

    def encode(
        self, y: Array, rows: Array | None, classes: Any = None, expected: int | None = None
    ) -> tuple[Array, Array | None]:
        if classes is None and y.dtype.kind in "OUS":
            found = distinct(y, "y", rows)[0].tolist()
            if isinstance(found[0], str | bytes):
                raise ValueError(
                    f"the labels {found[:8]} are text, which has no order of its own: list them "
                    "from lowest to highest in classes=, or pass an ordered categorical"
                )
        classes, codes = class_numbers(y, rows, classes, expected)
        require_several_classes(classes, len(y))
        return codes, classes

    def class_count(self, coef: Array, extra: dict[str, Any]) -> int | None:
        return len(self.flattened(extra)) + 1

    def extra_names(self, classes: Array | None) -> list[str]:
        assert classes is not None
        return [f"{low}|{high}" for low, high in pairwise(classes)]

    def describe_classes(self, labels: list[str], sparse: bool) -> list[str]:
        return [f"The classes, from lowest to highest, are {' < '.join(labels)}."]

    def named(self, extra: Array) -> dict[str, Any]:
        return {self.extras[0]: extra.copy()}

    def flattened(self, extra: dict[str, Any]) -> Array:
        thresholds = super().flattened(extra)
        if (np.diff(thresholds) < 0).any():
            raise ValueError(f"{self.extras[0]} must increase, but they are {thresholds.tolist()}")
        return thresholds

    def shifted(self, extra: Array, shift: float) -> Array:
        return extra + shift

    def terms(self, block: Block, eta: Array, extra: Array) -> Iterator[Any]:
        return self._terms(block.y.astype(np.intp), eta, extra)

    def _terms(self, labels: Array, eta: Array, extra: Array) -> Iterator[Any]:
        edges = np.concatenate(([-np.inf], extra, [np.inf]))
        return self.kernel(eta[0], edges.take(labels), edges[1:].take(labels))

    def slopes(self, block: Block, first: Any, extra: Array) -> tuple[Array, Array]:
        slope, lower, upper = (weighted(values, block) for values in first)
        edges, rows = np.zeros((len(extra) + 2, len(slope))), np.arange(len(slope))
        edges[block.y, rows], edges[1:][block.y, rows] = lower, upper
        return slope[None], edges[1:-1]

    def hessian(self, block: Block, second: Any, extra: Array, varying: slice | Array) -> Array:
        (own,), (eta_lower, lower), (eta_upper, both, upper) = second
        count, labels = len(extra) + 1, block.y.astype(np.intp)

        def by_class(values: Any) -> Array:
            return np.bincount(labels, weighted(values, block), count)

        mixed = block.group_sums(weighted(eta_lower, block), labels, count)[1:]
        mixed += block.group_sums(weighted(eta_upper, block), labels, count)[:-1]
        beside = np.diag(by_class(both)[1:-1], 1)
        square = np.diag(by_class(lower)[1:] + by_class(upper)[:-1]) + beside + beside.T
        return np.block([[block.gram(weighted(own, block)), mixed.T], [mixed, square]])

    def generate_candidates(self, table: Table) -> list[Array]:
        below = np.cumsum(table.class_weights)
        thresholds = np.log(below[:-1] / (below[-1] - below[:-1])) + table.mean_offset
        return list(np.append(0.0, thresholds)[:, None])

    def predict(self, eta: Array, extra: Array, classes: Array | None, groups: Any) -> Array:
        assert classes is not None
        if self.mean is None:  # the label of least loss
            return np.asarray(classes.take(self._compute_losses(eta, extra).argmin(axis=1)))
        return np.asarray(classes.take(self.probabilities(eta, extra, groups).argmax(axis=1)))

    def probabilities(self, eta: Array, extra: Array, groups: Any) -> Array:
        if self.is_loss:
            mean, edges = self._require_mean(), pairwise([-np.inf, *extra, np.inf])
            return np.column_stack([mean(eta[0], lower, upper) for lower, upper in edges])
        likelihoods = np.exp(-self._compute_losses(eta, extra))
        # The formula may lack a constant factor.
        return np.asarray(likelihoods / likelihoods.sum(axis=1, keepdims=True))

    def _compute_losses(self, eta: Array, extra: Array) -> Array:
        labels = (np.full(eta.shape[1], label) for label in range(len(extra) + 1))
        return np.column_stack([next(self._terms(y, eta, extra)) for y in labels])
