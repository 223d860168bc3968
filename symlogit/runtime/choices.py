"""Models of one choice from each set of rows."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.blocks import Block
from symlogit.runtime.classes import Alternatives
from symlogit.runtime.family import Family, weighted
from symlogit.runtime.inputs import as_numbers, as_weights, one_per_row, require
from symlogit.runtime.labels import as_labels, class_numbers, distinct
from symlogit.runtime.table import Table


class ChoiceSets(Alternatives):
    """The same operations across the rows of each set. A set's result repeats on all its rows."""

    def __init__(self, chosen: Array, starts: Array) -> None:
        self.labels, self.starts = chosen, starts
        self.sizes = np.diff(starts, append=len(chosen))
        self.members = np.repeat(np.arange(len(starts)), self.sizes)

    @property
    def count(self) -> Any:  # type: ignore[override]
        return self.sizes.take(self.members)

    @property
    def chosen(self) -> Array:
        return self.labels.astype(np.int8)

    def pick(self, values: Array) -> Array:
        return values.take(np.flatnonzero(self.labels)).take(self.members)

    def sum(self, values: Array) -> Array:
        return np.bincount(self.members, values).take(self.members)

    def max(self, values: Array) -> Array:
        return np.asarray(np.maximum.reduceat(values, self.starts).take(self.members))


class ChoiceFamily(Family):
    """The kernel is that of a model with classes, where each set's rows are the classes."""

    has_intercept: ClassVar[bool] = False

    def choice_sets(self, groups: Any, count: int) -> tuple[Array | None, Array | None]:
        if groups is None:
            raise ValueError(f"{self.name} needs groups=, which gives each row's choice set")
        sets = one_per_row(as_labels(groups, "groups"), "groups", count)
        order = None
        if sets.dtype.kind not in "iu" or (sets[1:] < sets[:-1]).any():
            sets = distinct(sets, "groups")[1]
            if (sets[1:] < sets[:-1]).any():
                order = np.argsort(sets, kind="stable")
                sets = sets[order]
        return order, np.flatnonzero(np.append(True, sets[1:] != sets[:-1]))

    def row_weights(
        self, weights: Any, count: int, rows: Array | None, starts: Array | None
    ) -> Array:
        """One weight for each set, in the sorted order of the groups, or the same on its rows."""
        assert starts is not None
        sizes = np.diff(starts, append=count)
        if len(as_numbers(weights, "sample_weight").ravel()) == len(starts):
            return np.repeat(as_weights(weights, len(starts)), sizes)
        values = as_weights(weights, count)[slice(None) if rows is None else rows]
        same = values == np.repeat(values[starts], sizes)
        require(same, values, "sample_weight", "the rows of a group must share one weight", rows)
        return values

    def encode(
        self, y: Array, rows: Array | None, classes: Any = None, expected: int | None = None
    ) -> tuple[Array, Array | None]:
        classes, codes = class_numbers(y, rows, classes, 2)
        return codes.astype(bool), classes

    def check(self, table: Table) -> None:
        assert table.starts is not None
        chosen = np.add.reduceat(table.y, table.starts, dtype=np.intp)
        for wrong in np.flatnonzero(chosen != 1)[:1]:
            row = table.starts[wrong] if table.rows is None else table.rows[table.starts[wrong]]
            raise ValueError(
                f"the group of row {row} has {chosen[wrong]} chosen rows, not exactly one"
            )

    def terms(self, block: Block, eta: Array, extra: Array) -> Iterator[Any]:
        assert block.starts is not None
        terms = self.kernel(ChoiceSets(block.y, block.starts), eta[0])
        yield np.where(block.y, next(terms), 0.0)  # each set counts once
        yield from terms

    def curvatures(self, block: Block, second: Any) -> Array:
        return weighted(second[0] - sum(u * v for u, v in second[1]), block)[None]

    def hessian(self, block: Block, second: Any, extra: Array, varying: slice | Array) -> Array:
        assert block.starts is not None
        sets, (diagonal, pairs) = ChoiceSets(block.y, block.starts), second
        if self.shift_invariant:
            block = block.relative_to(block.starts[sets.members])
        hessian = block.gram(weighted(diagonal, block))
        for u, v in pairs:
            left = block.group_sums(weighted(u, block), sets.members, len(sets.sizes))
            same = v is u and block.weights is None
            hessian -= left.T @ (
                left if same else block.group_sums(v, sets.members, len(sets.sizes))
            )
        return hessian

    def spread(self, block: Block) -> Array:
        """Only differences within a set count."""
        assert block.starts is not None
        if not self.shift_invariant:
            return super().spread(block)
        gram = super().spread(
            block.relative_to(block.starts[ChoiceSets(block.y, block.starts).members])
        )
        gram[0] = gram[:, 0] = 0.0
        return gram

    def generate_candidates(self, table: Table) -> list[Array]:
        return [np.zeros(1)]

    def predict(self, eta: Array, extra: Array, classes: Array | None, groups: Any) -> Array:
        assert classes is not None
        order, sets = self._sets(groups, eta.shape[1])
        shares = self.probabilities(eta, extra, groups)[order]
        best = np.flatnonzero(shares == sets.max(shares))
        chosen = np.zeros(len(shares), dtype=np.intp)
        chosen[order[best[np.unique(sets.members[best], return_index=True)[1]]]] = 1
        return classes.take(chosen)

    def probabilities(self, eta: Array, extra: Array, groups: Any) -> Array:
        """Each row's probability within its set."""
        order, sets = self._sets(groups, eta.shape[1])
        shares = np.empty(len(order))
        shares[order] = self._require_mean()(sets, eta[0, order])
        return shares

    def _sets(self, groups: Any, count: int) -> tuple[Array, ChoiceSets]:
        order, starts = self.choice_sets(groups, count)
        assert starts is not None
        return np.arange(count) if order is None else order, ChoiceSets(np.zeros(count), starts)


def set_terms(family: Family, y: Any, eta: Any, groups: Any) -> tuple[Array, Array, Array]:
    """For each set: the loss, and its derivatives in the set's scores, padded with zeros."""
    scores, chosen = as_numbers(eta, "eta").astype(float), as_labels(y, "y")
    require(np.isfinite(scores), scores, "eta", "it must be finite")
    if scores.ndim == 2 and chosen.shape == scores.shape[:1]:
        chosen = chosen[:, None] == np.arange(scores.shape[1])
    if chosen.shape != scores.shape:
        raise ValueError(f"y has shape {chosen.shape}, but eta has shape {scores.shape}")
    single = groups is None and scores.ndim == 1
    if groups is None:
        groups = np.arange(scores.size) // scores.shape[-1]
    order, starts = family.choice_sets(groups, scores.size)
    assert starts is not None
    rows = np.arange(scores.size) if order is None else order
    chosen = family.encode(chosen.ravel()[rows], rows)[0]
    family.check(Table(None, chosen, starts=starts, rows=rows))
    sets = ChoiceSets(chosen, starts)

    def padded(values: Array) -> Array:
        table = np.zeros((len(starts), sets.sizes.max()))
        table[sets.members, np.arange(len(rows)) - starts[sets.members]] = values
        return table

    with np.errstate(all="ignore"):
        loss, (first,), (diagonal, pairs) = family.kernel(sets, scores.ravel()[rows])
        second = padded(diagonal)[:, :, None] * np.eye(sets.sizes.max())
        second -= sum(padded(u)[:, :, None] * padded(v)[:, None, :] for u, v in pairs)
    which: Any = 0 if single else slice(None)
    return loss[starts][which], padded(first)[which], second[which]
