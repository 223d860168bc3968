"""The training rows, cut into blocks that fit the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.blocks import Block, SparseBlock, sparse_view
from symlogit.runtime.inputs import require_finite_matrix
from symlogit.runtime.threads import summed

BLOCK_VALUES = 400_000
BLOCK_SCORES = 32_768
SPARSE_BLOCK_VALUES = 1_000_000

# Once glibc has seen a large array freed, it stops handing the temporaries of each block of rows
# back to the system, which would cost a page fault on every use.
RECYCLED_VALUES = np.empty(3_000_000).size


def irregular(count: int) -> Array:
    """Numbers that fill (0, 1) evenly, with no period that the data could share."""
    multiples = np.arange(1, count + 1) * 0.6180339887498949
    return np.asarray(multiples - np.floor(multiples))


def spread_rows(count: int, size: int) -> Array:
    """One row from each of `size` equal stretches."""
    ends = np.arange(size + 1) * count // size
    return ends[:-1] + (irregular(size) * np.diff(ends)).astype(np.intp)


@dataclass
class Table:
    """`y`, `weights` and `offset` have one entry for each row in use, in the order of `rows`."""

    X: Any
    y: Array
    weights: Array | None = None
    offset: Array | None = None  # one row for each predictor, or one for them all
    starts: Array | None = None  # the first row of each choice set
    rows: Array | None = None  # the rows of X in use, if not all of them in order
    predictors: int = 1
    origin: Array | None = None  # what to subtract from each column, if not a typical value
    clusters: Array | None = None

    local: ClassVar[bool] = True

    @property
    def sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    @property
    def count(self) -> int:
        return len(self.y)

    @property
    def width(self) -> int:
        return int(self.X.shape[1])

    @property
    def stored_per_row(self) -> float:
        return self.X.nnz / max(1, self.X.shape[0]) if self.sparse else self.width

    @cached_property
    def total_weight(self) -> float:
        return float(self.count if self.weights is None else self.weights.sum())

    @property
    def unit_count(self) -> int:
        """The number of rows, or of choice sets."""
        return self.count if self.starts is None else len(self.starts)

    @cached_property
    def has_integer_weights(self) -> bool:
        return self.weights is None or bool((self.weights == np.floor(self.weights)).all())

    @property
    def observations(self) -> float:
        """A choice set is one observation."""
        if self.starts is None:
            return self.total_weight
        return float(len(self.starts) if self.weights is None else self.weights[self.starts].sum())

    @cached_property
    def centre(self) -> Array:
        """A median of a few rows. Unlike a mean it needs no pass and ignores a wild value."""
        if self.origin is not None:
            return self.origin
        if self.sparse:
            return np.zeros(self.width)
        spread = np.sort(self.columns(slice(None, None, self.count // 9 + 1)), axis=0)
        return np.asarray(spread[len(spread) // 2], dtype=float)

    def columns(self, rows: slice | Array) -> Any:
        rows = rows if self.rows is None else self.rows[rows]
        if isinstance(rows, slice) or self.sparse or not self.X.flags.c_contiguous:
            return self.X[rows]
        return self.X.take(rows, axis=0)

    @property
    def uneven_weights(self) -> bool:
        return self.weights is not None and self.weights.max() * self.count > 10 * self.total_weight

    @property
    def mean_offset(self) -> float:
        return 0.0 if self.offset is None else float(self.offset[0].mean())

    @cached_property
    def offset_range(self) -> list[float]:
        return [] if self.offset is None else [self.offset.min(), self.offset.max()]

    @property
    def some_responses(self) -> Array:
        return self.y if self.count <= 2000 else self.y[spread_rows(self.count, 2000)]

    @cached_property
    def class_weights(self) -> Array:
        return np.bincount(self.y, self.weights)

    def label_counts(self) -> Array | None:
        """Indexed by the response, where that is a class number or a sign."""
        if self.y.dtype.kind != "i":
            return None
        if self.y.min() < 0:
            last = np.count_nonzero(self.y > 0)
            return np.array([1, last, self.count - last])
        return np.bincount(self.y)

    def _subset(self, rows: Array, factors: Array, starts: Array | None = None) -> Table:
        """Some of the rows, with their weights multiplied by `factors`."""
        # A small subset is copied. A large one is gathered afresh in each pass, to save memory.
        copied = (
            len(rows) <= 0.06 * self.X.shape[0] or len(rows) * self.stored_per_row <= BLOCK_VALUES
        )
        return replace(
            self,
            X=self.columns(rows) if copied else self.X,
            y=self.y[rows],
            weights=factors if self.weights is None else factors * self.weights[rows],
            offset=None if self.offset is None else self.offset[:, rows],
            starts=starts,
            clusters=None,
            rows=None if copied else rows if self.rows is None else self.rows[rows],
            origin=self.centre,
        )

    def uniform_sample(self, size: int) -> Table:
        if self.starts is None:
            return self._subset(spread_rows(self.count, size), np.full(size, self.count / size))
        sets = spread_rows(len(self.starts), max(1, size * len(self.starts) // self.count))
        lengths = np.diff(self.starts, append=self.count)[sets]
        starts = np.cumsum(lengths) - lengths
        rows = np.repeat(self.starts[sets] - starts, lengths) + np.arange(lengths.sum())
        return self._subset(rows, np.full(len(rows), len(self.starts) / len(sets)), starts)

    def weighted_sample(self, chance: Callable[[Block], Array], limit: int) -> Table:
        """Take each row with its own chance, and then thin the result if it is over the limit."""
        spans = self._first_order_spans
        thresholds = irregular(max(span.stop - span.start for span in spans) + len(spans))

        def draw(numbered: tuple[int, slice]) -> list[Any]:
            number, span = numbered
            chances = chance(self.block(span))
            taken = np.flatnonzero(thresholds[number : number + len(chances)] < chances)
            return [[taken + span.start], [np.minimum(chances[taken], 1.0)]]

        rows, chances = map(np.concatenate, summed(draw, list(enumerate(spans))))
        if len(rows) > limit:
            kept = spread_rows(len(rows), limit)
            rows, chances = rows[kept], chances[kept] * (limit / len(rows))
        return self._subset(rows, 1.0 / chances)

    def with_columns(self, columns: Array) -> Table:
        by_rows = not self.sparse and self.X.flags.c_contiguous  # indexing would transpose it
        X = self.X.take(columns, axis=1) if by_rows else self.X[:, columns]
        return replace(self, X=X, origin=self.centre[columns])

    def with_scores(self, coef: Array) -> Table:
        """Return the same rows without columns, and with coef · zᵢ added to the offset."""
        scores = self.scores(coef)
        if self.offset is not None:
            scores[: len(self.offset)] += self.offset
        empty = np.empty((self.count, 0))
        return replace(self, X=empty, offset=scores, rows=None, origin=np.empty(0))

    def gram_of(self, rows: Array, weights: Array) -> Array:
        """Zᵀ diag(weights) Z over some rows, in single precision."""
        gram = np.zeros((self.width + 1,) * 2)
        for part in np.array_split(
            np.arange(len(rows)), 1 + len(rows) * self.width // (2 * BLOCK_VALUES)
        ):
            design = np.ones((len(part), self.width + 1), np.float32)
            np.subtract(
                self.columns(rows[part]), self.centre, out=design[:, 1:], casting="same_kind"
            )
            design *= np.sqrt(weights[part], dtype=np.float32)[:, None]
            gram += np.dot(design.T, design)
        return gram

    def _spans(self, values_per_row: float, values: int) -> list[slice]:
        fewest = 64 if self.X.dtype == float else 16  # other types are copied, however wide
        rows = max(fewest, int(values / max(1.0, values_per_row)))
        if not self.sparse:
            rows = min(rows, max(64, BLOCK_SCORES * min(self.predictors, 3) // self.predictors))
        if rows >= self.count:
            return [slice(0, self.count)]
        pieces = -(-self.count // rows)
        ends = np.linspace(0, self.count, pieces + pieces % 2 + 1).astype(int)
        if self.starts is not None:
            bounds = np.append(self.starts, self.count)
            ends = np.unique(bounds[np.searchsorted(bounds, ends)])
        return [slice(start, stop) for start, stop in pairwise(ends.tolist())]

    def block(self, span: slice) -> Block:
        starts = self.starts
        if starts is not None:
            starts = starts[slice(*np.searchsorted(starts, (span.start, span.stop)))] - span.start
        weights = None if self.weights is None else self.weights[span]
        offset = None if self.offset is None else self.offset[:, span]
        rest = (
            self.y[span],
            weights,
            offset,
            starts,
            None if self.clusters is None else self.clusters[span],
        )
        if self.sparse:
            return SparseBlock(self._sparse_rows(span), self.centre, *rest)
        return Block(self.columns(span).astype(float, copy=False), self.centre, *rest)

    def _sparse_rows(self, span: slice) -> Any:
        if self.rows is not None:
            return self.columns(span)
        pointers = self.X.indptr[span.start : span.stop + 1]
        entries, empty = (
            slice(pointers[0], pointers[-1]),
            type(self.X)((len(pointers) - 1, self.width)),
        )
        return sparse_view(
            empty, self.X.data[entries], self.X.indices[entries], pointers - pointers[0]
        )

    @cached_property
    def _first_order_spans(self) -> list[slice]:
        # Rows that are read in place take no memory, and fewer blocks take fewer calls.
        in_place = self.rows is None and self.X.dtype == float and self.predictors == 1
        return self._spans(self.stored_per_row, int(BLOCK_VALUES * (1.5 if in_place else 1)))

    @cached_property
    def _second_order_spans(self) -> list[slice]:
        # A block must be long enough that its Hessian is worth more than adding it to the total.
        values = self.width * self.predictors
        return self._spans(values, max(BLOCK_VALUES // 2, values * min(4 * values, 2000)))

    @cached_property
    def _kept_blocks(self) -> list[Block]:
        if self.sparse:
            return list(map(self.block, self._spans(self.stored_per_row, SPARSE_BLOCK_VALUES)))
        if self.count * self.width <= BLOCK_VALUES // 4:
            return [self.block(span).centred() for span in self._second_order_spans]
        return []

    @cached_property
    def _single_blocks(self) -> dict[int, Block]:
        return {}

    def _single_block(self, span: slice) -> Block:
        block = self._single_blocks.get(span.start) or self.block(span).centred(single=True)
        if self.count * self.width <= RECYCLED_VALUES // 3:
            self._single_blocks[span.start] = block
        return block

    def total(
        self,
        visit: Callable[[Block], Sequence[Any]],
        second_order: bool = False,
        single: bool = False,
    ) -> Sequence[Any]:
        """One pass: the sums over all blocks of what `visit` returns.

        `single` allows products in single precision, for a result that only steers.
        """
        if single and not self.sparse:
            return summed(lambda span: visit(self._single_block(span)), self._second_order_spans)
        if kept := self._kept_blocks:
            return summed(visit, kept)
        if second_order:
            return summed(lambda span: visit(self.block(span).centred()), self._second_order_spans)
        return summed(lambda span: visit(self.block(span)), self._first_order_spans)

    def require_finite(self, names: list[str] | None) -> None:
        require_finite_matrix(self.X, names, self.rows)

    def scores(self, coef: Array) -> Array:
        """coef · zᵢ for every row."""
        scores = np.empty((len(coef), self.count))

        def fill(span: slice) -> list[Any]:
            scores[:, span] = self.block(span).scores(coef)
            return []

        summed(fill, self._first_order_spans)
        return scores

    def largest_score(self, coef: Array) -> float:
        """max |coef · zᵢ|."""
        return float(np.max(self.total(lambda block: [[np.abs(block.scores(coef)).max()]])[0]))
