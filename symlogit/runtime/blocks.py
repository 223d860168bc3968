"""A block of rows, and the products with its design matrix Z = [1, X − centre].

The solver works with centred columns, which keeps a timestamp or a year well conditioned. Z is
formed only for small tables and for Hessians: an ordinary pass reads X where it lies.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from symlogit.runtime.basics import Array

# BLAS is fastest on thin products whose operands stay in the nearest caches.
TILE_PRODUCTS = 260_000
SQUARED_VALUES = 100_000
NARROW = 24
LOCKED_RESULT = 500  # matmul keeps other threads waiting unless its result is larger


@dataclass
class Block:
    """Dense rows, read in place."""

    X: Any
    centre: Array
    y: Array
    weights: Array | None
    offset: Array | None
    starts: Array | None  # the first row of each choice set
    clusters: Array | None = None

    def scores(self, coef: Array, zero_rows: int = 0) -> Array:
        """coef · Zᵀ, with one row for each predictor. The first few may be known to be zero."""
        scores = np.empty((len(coef), self.X.shape[0]))
        scores[:zero_rows] = 0.0
        self._write_scores(coef[zero_rows:], scores[zero_rows:])
        return scores

    def _write_scores(self, coef: Array, scores: Array) -> None:
        slopes = coef[:, 1:]
        if self._by_vectors(len(coef)):
            # Only dot lets other threads run however small its result, but it copies strided rows.
            for row, result in zip(slopes, scores, strict=True):
                (np.dot if self.X.flags.c_contiguous else np.matmul)(self.X, row, out=result)
        else:
            tiles, score_tiles, end = self._tiled(scores)
            np.matmul(slopes, tiles, out=score_tiles)
            scores[:, end:] = slopes @ self.X[end:].T
        scores += (coef[:, 0] - np.dot(slopes, self.centre))[:, None]

    def project(self, values: Array) -> Array:
        """values · Z, for values with one column for each row of the block."""
        if self._by_vectors(len(values)):
            product = np.dot if self.X.flags.c_contiguous else partial(np.einsum, "i,ij")
            sums = np.array([product(row, self.X) for row in values])
        else:
            tiles, value_tiles, end = self._tiled(values)
            sums = (tiles @ value_tiles.swapaxes(1, 2)).sum(axis=0).T
            sums += values[:, end:] @ self.X[end:]
        totals = values.sum(axis=1, keepdims=True)
        return np.concatenate((totals, sums - totals * self.centre), axis=1)

    def _by_vectors(self, predictors: int) -> bool:
        """Whether one matrix-vector product for each predictor is faster."""
        return predictors <= (3 if len(self.centre) > 8 else 1)

    def _tiled(self, values: Array) -> tuple[Array, Array, int]:
        """Xᵀ and the values as stacks of tiles, and the first row that is left over."""
        count, width = self.X.shape
        size = max(1, width * len(values))
        tiles = max(count // max(16, TILE_PRODUCTS // size), LOCKED_RESULT // size) + 1
        rows = count // tiles
        value_tiles = values[:, : tiles * rows].reshape(len(values), tiles, rows).swapaxes(0, 1)
        stack = self.X[: tiles * rows].reshape(tiles, rows, width).swapaxes(1, 2)
        return stack, value_tiles, tiles * rows

    def centred(self, single: bool = False) -> Block:
        """The same rows in the form that second-order products want."""
        count, width = self.X.shape
        design = np.empty((width + 1, count), "f" if single else "d", "C" if width < 32 else "F")
        design[0] = 1.0
        np.subtract(self.X.T, self.centre[:, None], out=design[1:], casting="same_kind")
        return (SingleBlock if single else CentredBlock)(
            design, self.centre, self.y, self.weights, self.offset, self.starts, self.clusters
        )

    def gram(self, weights: Array) -> Array:
        """Zᵀ diag(weights) Z."""
        return self.centred().gram(weights)

    def squares(self, values: Array) -> Array:
        """values · (Z ⊙ Z)."""
        sums = np.zeros((len(values), len(self.centre) + 1))
        sums[:, 0], step = values.sum(axis=1), 1 + SQUARED_VALUES // sums.shape[1]
        for first in range(0, len(self.X), step):
            centred = self.X[first : first + step] - self.centre
            sums[:, 1:] += np.dot(values[:, first : first + step], np.square(centred, out=centred))
        return sums

    def class_gram(self, own: Array, pairs: list[tuple[Array, Array]]) -> Array:
        """Σᵢ Cᵢ ⊗ zᵢzᵢᵀ, where Cᵢ is `own` on its diagonal and −Σ u vᵀ over the pairs off it."""
        classes = range(len(own))
        lower = {
            (a, b): self.gram(
                own[a] if a == b else -sum((u[a] * v[b] for u, v in pairs), 0 * own[a])
            )
            for a in classes
            for b in classes[: a + 1]
        }
        return np.block([[lower[max(a, b), min(a, b)] for b in classes] for a in classes])

    def group_sums(self, values: Array, labels: Array, count: int) -> Array:
        """For each label, the sum of values[i] · zᵢ over its rows."""
        return self.centred().group_sums(values, labels, count)

    def relative_to(self, others: Array) -> Block:
        """Each row less another row of the block. What the two share becomes exactly zero."""
        return replace(self, X=self.X - self.X[others], centre=np.zeros_like(self.centre))


@cache
def pair_layout(classes: int, width: int) -> tuple[Array, Array, Array]:
    """The pairs of different classes, and where each Hessian entry lies among the pair products."""
    first, second = np.triu_indices(classes, 1)
    by_class = np.diag(np.arange(classes))
    by_class[first, second] = by_class[second, first] = classes + np.arange(len(first))
    high, low = np.maximum.outer(*[np.arange(width)] * 2), np.minimum.outer(*[np.arange(width)] * 2)
    places = (
        by_class[:, None, :, None] * (width * (width + 1) // 2)
        + (high * (high + 1) // 2 + low)[:, None]
    )
    return first, second, places.reshape(classes * width, -1)


class CentredBlock(Block):
    """`X` holds Zᵀ itself."""

    def scores(self, coef: Array, zero_rows: int = 0) -> Array:
        scores: Array = np.dot(coef, self.X)
        return scores

    def project(self, values: Array) -> Array:
        sums: Array = np.dot(values, self.X.T)
        return sums

    def centred(self, single: bool = False) -> Block:
        return self

    def gram(self, weights: Array) -> Array:
        weights = weights.astype(self.X.dtype, copy=False)
        if len(self.X) > 16 and weights.min() >= 0:  # a symmetric product takes half the work
            rooted = self.X * np.sqrt(weights)
            return np.asarray(np.dot(rooted, rooted.T), dtype=float)
        return np.asarray(np.dot(self.X * weights, self.X.T), dtype=float)

    def class_gram(self, own: Array, pairs: list[tuple[Array, Array]]) -> Array:
        count, width = len(own), len(self.X)
        if width <= NARROW:  # one product of every pair of classes with every pair of columns
            first, second, places = pair_layout(count, width)
            weights = np.zeros((count + len(first), own.shape[1]), self.X.dtype)
            weights[:count] = own
            for u, v in pairs:
                weights[count:] -= u.take(first, axis=0) * v.take(second, axis=0)
            return np.asarray(np.dot(weights, self._column_pairs.T).take(places), dtype=float)
        gram = np.zeros((count, width, count, width))
        for u, v in pairs:
            left = self._spread(u)
            gram -= np.dot(left, (left if v is u else self._spread(v)).T).reshape(gram.shape)
        for number, weights in enumerate(own):
            gram[number, :, number] = self.gram(weights)
        return gram.reshape(count * width, -1)

    @cached_property
    def _column_pairs(self) -> Array:
        return np.concatenate(
            [self.X[: column + 1] * values for column, values in enumerate(self.X)]
        )

    def _spread(self, values: Array) -> Array:
        """Each row of values times each row of Zᵀ."""
        spread = np.empty((len(values), *self.X.shape), self.X.dtype)
        np.multiply(
            values.astype(self.X.dtype, copy=False)[:, None],
            np.ascontiguousarray(self.X),
            out=spread,
        )
        return spread.reshape(-1, self.X.shape[1])

    def squares(self, values: Array) -> Array:
        return np.asarray(values @ np.square(self.X).T)

    def group_sums(self, values: Array, labels: Array, count: int) -> Array:
        return np.stack([np.bincount(labels, values * column, count) for column in self.X], axis=1)

    def relative_to(self, others: Array) -> Block:
        return replace(self, X=self.X - self.X.take(others, axis=1))


class SingleBlock(CentredBlock):
    """`X` holds Zᵀ in single precision. Kernels still work in double."""

    def scores(self, coef: Array, zero_rows: int = 0) -> Array:
        return super().scores(coef.astype(np.float32)).astype(float)

    def project(self, values: Array) -> Array:
        return super().project(values.astype(np.float32)).astype(float)


def sparse_view(empty: Any, data: Array, indices: Array, pointers: Array) -> Any:
    """Fill an empty SciPy matrix with views. Its constructor, slices and transpose would copy."""
    empty.data, empty.indices, empty.indptr = data, indices, pointers
    return empty


class SparseBlock(Block):
    """Rows of a SciPy CSR matrix. They are neither centred nor made dense."""

    def _write_scores(self, coef: Array, scores: Array) -> None:
        np.add((self.X @ coef[:, 1:].T).T, coef[:, :1], out=scores)

    def project(self, values: Array) -> Array:
        return self._with_totals(values, self._transposed)

    @cached_property
    def _transposed(self) -> Any:
        return self._transposed_with(self.X.data)

    def _transposed_with(self, data: Array) -> Any:
        return sparse_view(type(self.X)(self.X.shape).T, data, self.X.indices, self.X.indptr)

    def centred(self, single: bool = False) -> Block:
        return self

    def gram(self, weights: Array) -> Array:
        gram = np.zeros((len(self.centre) + 1,) * 2)
        product = (self._transposed @ self._scaled(weights)).tocoo()
        gram[product.row + 1, product.col + 1] = product.data
        gram[0] = gram[:, 0] = self.project(weights[None])[0]
        return gram

    def squares(self, values: Array) -> Array:
        return self._with_totals(values, self._transposed_with(np.square(self.X.data)))

    def group_sums(self, values: Array, labels: Array, count: int) -> Array:
        width, entries = len(self.centre) + 1, self._scaled(values).tocoo()
        places = labels[entries.row].astype(np.intp) * width + entries.col + 1
        sums = np.bincount(places, entries.data, count * width).reshape(count, width)
        sums[:, 0] = np.bincount(labels, values, count)
        return sums

    def _scaled(self, values: Array) -> Any:
        data = self.X.data * np.repeat(values, np.diff(self.X.indptr))
        return sparse_view(type(self.X)(self.X.shape), data, self.X.indices, self.X.indptr)

    @staticmethod
    def _with_totals(values: Array, transposed: Any) -> Array:
        return np.concatenate(
            (values.sum(axis=1, keepdims=True), (transposed @ values.T).T), axis=1
        )
