"""Models of two classes."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.blocks import Block
from symlogit.runtime.family import Family
from symlogit.runtime.inputs import require
from symlogit.runtime.labels import class_numbers
from symlogit.runtime.table import Table


class BinaryFamily(Family):
    """The kernel takes `sign`, which is +1 for the last class and −1 for the first."""

    def encode(
        self, y: Array, rows: Array | None, classes: Any = None, expected: int | None = None
    ) -> tuple[Array, Array | None]:
        is_inferred = classes is None
        classes, codes = class_numbers(y, rows, classes, expected)
        is_fraction = classes.dtype.kind == "f" and classes[0] >= 0 and classes[-1] <= 1
        if is_inferred and is_fraction and (classes % 1).any():
            rule = f"{self.name} takes labels, not probabilities; if they are labels, pass classes="
            require(y % 1 == 0, y, "y", rule, rows)
        if len(classes) != 2:
            shown = ", ".join(map(repr, classes[:5].tolist())) + ", …" * (len(classes) > 5)
            found = "a single class" if len(classes) == 1 else f"{len(classes)} classes"
            raise ValueError(f"y has {found} ({shown}), but {self.name} needs exactly two")
        return codes.astype(np.int8, copy=False) * 2 - 1, classes

    def class_count(self, coef: Array, extra: dict[str, Any]) -> int | None:
        return 2

    def terms(self, block: Block, eta: Array, extra: Array) -> Iterator[Any]:
        return self.kernel(block.y.astype(float), *eta, *extra)

    def generate_candidates(self, table: Table) -> list[Array]:
        # A model that is not convex may have several optima, so it starts without a side.
        counts = table.label_counts() if self.convex else None
        odds = 1.0 if counts is None else min(30.0, max(1 / 30, counts[1] / max(1, counts[-1])))
        levels = np.array([math.log(odds), 0.1, 0.5, -0.1, -0.7, -2.0, -4.0, 2.0])
        levels = levels[: None if self.has_restricted_domain else 1]
        others = [levels] * (len(self.predictors) - 1) + [np.array([1.0, 0.1])] * len(self.extras)
        return [self._subtract_offset(levels, table), *others]

    def is_mean_invalid(self, eta: Array, extra: Array) -> Array:
        return np.asarray(~(np.minimum(*self._require_mean()(*eta, *extra)) >= 0))

    def _compute_probabilities(self, eta: Array, extra: Array) -> tuple[Array, Array]:
        first, last = self._require_mean()(*eta, *extra)
        if not (first.min(initial=0.0) >= 0 and last.min(initial=0.0) >= 0):
            is_valid = ~self.is_mean_invalid(eta, extra)
            require(is_valid, last, "the predicted probability", "it must lie between 0 and 1")
        return first, last

    def predict(self, eta: Array, extra: Array, classes: Array | None, groups: Any) -> Array:
        assert classes is not None
        if self.symmetric_labels:  # without probabilities, the label of least loss
            first, last = (-next(self.kernel(sign, *eta, *extra)) for sign in (-1.0, 1.0))
        else:
            first, last = self._compute_probabilities(eta, extra)
        return np.asarray(classes.take(last > first))

    def probabilities(self, eta: Array, extra: Array, groups: Any) -> Array:
        return np.column_stack(self._compute_probabilities(eta, extra))
