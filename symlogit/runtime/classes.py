"""Models with one predictor for each class."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.blocks import Block
from symlogit.runtime.family import Family, weighted
from symlogit.runtime.labels import class_numbers
from symlogit.runtime.table import Table


class Alternatives:
    """Operations across the classes of each row, for values of shape (classes, rows)."""

    def __init__(self, labels: Array, count: int) -> None:
        self.labels, self.count = labels, count

    @property
    def chosen(self) -> Array:
        """1{y = k}."""
        is_chosen = self.labels == np.arange(self.count, dtype=self.labels.dtype)[:, None]
        return np.asarray(is_chosen).view(np.int8)  # NumPy cannot negate or subtract booleans

    def pick(self, values: Array) -> Array:
        """The value of the chosen class."""
        rows = len(self.labels)
        return np.asarray(values.take(self.labels * np.intp(rows) + np.arange(rows)))

    def sum(self, values: Array) -> Array:
        return np.asarray(values.sum(axis=0))

    def max(self, values: Array) -> Array:
        return np.asarray(values.max(axis=0))

    def softmax(self, values: Array) -> tuple[Array, Array]:
        """log Σₖ exp(valuesₖ), and each term's share of that sum."""
        shares = np.exp(values)
        total = self.sum(shares)
        logs = np.log(total)
        if not np.abs(logs).max(initial=0.0) < 100.0:  # only then is the shift worth its sweeps
            top = self.max(values)
            shares = np.exp(values - top)
            total = self.sum(shares)
            logs = top + np.log(total)
        shares *= 1.0 / total
        return logs, shares


def require_several_classes(classes: Array, rows: int) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"y has a single class ({classes.tolist()[0]!r}), but two or more are needed"
        )
    if classes.dtype.kind == "f" and len(classes) > max(20, rows / 2) and (classes % 1).any():
        raise ValueError(
            f"y has {len(classes)} distinct values: it is continuous, not a set of labels"
        )


class ClassFamily(Family):
    """The kernel's second derivative is (a, pairs), meaning diag(a) − Σ u vᵀ over the pairs."""

    @property
    def scalar_score(self) -> bool:
        return False

    def encode(
        self, y: Array, rows: Array | None, classes: Any = None, expected: int | None = None
    ) -> tuple[Array, Array | None]:
        classes, codes = class_numbers(y, rows, classes, expected)
        require_several_classes(classes, len(y))
        return codes, classes

    def predictor_count(self, classes: Array | None) -> int:
        assert classes is not None
        return len(classes)

    def class_count(self, coef: Array, extra: dict[str, Any]) -> int | None:
        return len(coef)

    def describe_classes(self, labels: list[str], sparse: bool) -> list[str]:
        summing = "Intercepts" if sparse else "Estimates"
        return [
            f"There is no reference class. {summing} sum to zero over the classes."
        ] * self.shift_invariant

    def terms(self, block: Block, eta: Array, extra: Array) -> Iterator[Any]:
        terms = self.kernel(Alternatives(block.y, len(eta)), eta)
        yield from islice(terms, 2)
        diagonal, pairs = next(terms)
        yield np.broadcast_to(diagonal, eta.shape), pairs  # it can be the same for all classes

    def slopes(self, block: Block, first: Any, extra: Array) -> tuple[Array, Array]:
        return weighted(first[0], block), np.empty((0, len(block.y)))

    def curvatures(self, block: Block, second: Any) -> Array:
        own, pairs = second
        for u, v in pairs:
            own = own - u * v
        return weighted(own, block)

    def hessian(self, block: Block, second: Any, extra: Array, varying: slice | Array) -> Array:
        root = 1.0 if block.weights is None else np.sqrt(block.weights)
        pairs = []
        for u, v in second[1]:
            left = u[varying] if block.weights is None else u[varying] * root
            pairs.append((left, left if v is u else v[varying] * root))
        # Each class's own block comes from its own curvature, where nothing large cancels.
        return block.class_gram(self.curvatures(block, second)[varying], pairs)

    def generate_candidates(self, table: Table) -> list[Array]:
        counts = table.class_weights
        return list(np.log(np.maximum(counts / counts.max(), 1e-3))[:, None])

    def predict(self, eta: Array, extra: Array, classes: Array | None, groups: Any) -> Array:
        assert classes is not None
        if self.mean is None:  # without probabilities, the label of least loss
            labels = (np.full(eta.shape[1], label) for label in range(len(eta)))
            losses = [next(self.kernel(Alternatives(y, len(eta)), eta)) for y in labels]
            return np.asarray(classes.take(np.argmin(losses, axis=0)))
        return np.asarray(classes.take(self.probabilities(eta, extra, groups).argmax(axis=1)))

    def probabilities(self, eta: Array, extra: Array, groups: Any) -> Array:
        return np.asarray(self._require_mean()(Alternatives(np.empty(0), len(eta)), eta).T)

    def pointwise(self, block: Block, eta: Array, extra: Array) -> tuple[Array, Array, Array]:
        loss, (first,), (diagonal, pairs) = self.kernel(Alternatives(block.y, len(eta)), eta)
        second = np.eye(len(eta))[:, :, None] * diagonal - sum(u[:, None] * v for u, v in pairs)
        return loss, first.T, second.T
