"""The table that the solver sees, when its rows lie in Dask blocks."""

import functools
import math
import operator
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import numpy as np
from dask.base import compute
from dask.delayed import delayed
lazy from scipy.sparse import vstack

from symlogit.loading import import_source
from symlogit.runtime.basics import Array

_compute: Any = compute


@contextmanager
def number_rows_from(start: int) -> Iterator[None]:
    """A block's errors number its own rows."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{error} (counting from row {start})") from None


def _run_request(code: tuple[str, str], part: dict[str, Any] | None, request: bytes) -> Any:
    """Apply a pickled function to a block's table. A block without weight has none."""
    if part is None:
        return None
    module, fields = import_source(*code), dict(part)
    start = fields.pop("start")
    with number_rows_from(start), np.errstate(all="ignore"):
        return pickle.loads(request)(module.Table(**fields))


_STATISTICS = """count width sparse stored_per_row total_weight mean_offset offset_range centre
    has_integer_weights""".split()


def _describe_block(table: Any) -> dict[str, Any]:
    max_weight = 1.0 if table.weights is None else table.weights.max()
    return {name: getattr(table, name) for name in _STATISTICS} | {"max_weight": max_weight}


@dataclass
class RemoteTable:
    """What the solver asks of a table, answered by adding up the answers of the blocks."""

    module: Any
    code: Any
    parts: list[Any]
    predictors: int
    count: int
    width: int
    sparse: bool
    stored_per_row: float
    total_weight: float
    mean_offset: float
    uneven_weights: bool
    has_integer_weights: bool
    offset_range: list[float]
    typical: Array
    origin: Array | None = None
    # Steps from a block's own table to this one: a method, its argument and the centre before it.
    transforms: tuple[tuple[str, Array, Array], ...] = ()

    local = False
    starts = clusters = None

    @classmethod
    def from_blocks(cls, module: Any, code: Any, parts: list[Any], predictors: int) -> RemoteTable:
        request = pickle.dumps(_describe_block)
        answers = _compute(*(delayed(_run_request)(code, part, request) for part in parts))
        blocks = [answer for answer in answers if answer]
        if not blocks:
            raise ValueError("sample_weight is zero in every row")
        count, weight = (sum(b[name] for b in blocks) for name in ("count", "total_weight"))
        stored_per_row, mean_offset = (
            sum(b[name] * b["count"] for b in blocks) / count
            for name in ("stored_per_row", "mean_offset")
        )
        offsets = [value for block in blocks for value in block["offset_range"]]
        return cls(
            module=module,
            code=code,
            parts=[part for part, answer in zip(parts, answers, strict=True) if answer],
            predictors=predictors,
            count=count,
            width=blocks[0]["width"],
            sparse=blocks[0]["sparse"],
            stored_per_row=stored_per_row,
            total_weight=weight,
            mean_offset=mean_offset,
            uneven_weights=max(b["max_weight"] for b in blocks) * count > 10 * weight,
            has_integer_weights=all(b["has_integer_weights"] for b in blocks),
            offset_range=offsets and [min(offsets), max(offsets)],
            typical=np.sort([b["centre"] for b in blocks], axis=0)[len(blocks) // 2],
        )

    def __getstate__(self) -> dict[str, Any]:
        """A visitor may refer to the table for its shape. The rows are never sent with it."""
        return vars(self) | {"module": None, "code": None, "parts": []}

    @property
    def centre(self) -> Array:
        return self.typical if self.origin is None else self.origin

    @property
    def observations(self) -> float:
        return self.total_weight

    @property
    def unit_count(self) -> int:
        return self.count

    def _each(self, action: Callable[[Any], Any]) -> Sequence[Any]:
        """One round."""
        predictors, transforms, centre = self.predictors, self.transforms, self.centre

        def run_action(table: Any) -> Any:
            for method, argument, origin in transforms:
                table = getattr(replace(table, predictors=predictors, origin=origin), method)(
                    argument
                )
            return action(replace(table, predictors=predictors, origin=centre))

        request = cloudpickle.dumps(run_action)
        tasks = [delayed(_run_request)(self.code, part, request) for part in self.parts]
        return list(_compute(*tasks, optimize_graph=False))

    def total(self, visit: Callable[[Any], Any], *form: bool, **named: bool) -> list[Any]:
        sums = self._each(lambda table: table.total(visit, *form, **named))
        return [functools.reduce(operator.add, terms) for terms in zip(*sums, strict=True)]

    def largest_score(self, coef: Array) -> float:
        return float(np.max(self._each(lambda table: table.largest_score(coef))))

    def require_finite(self, names: list[str] | None) -> None:
        self._each(lambda table: table.require_finite(names))

    def with_columns(self, columns: Array) -> RemoteTable:
        transforms = (*self.transforms, ("with_columns", columns, self.centre))
        return replace(self, width=len(columns), origin=self.centre[columns], transforms=transforms)

    def with_scores(self, coef: Array) -> RemoteTable:
        transforms = (*self.transforms, ("with_scores", coef, self.centre))
        return replace(self, width=0, sparse=False, origin=np.empty(0), transforms=transforms)

    @functools.cached_property
    def some_responses(self) -> Array:
        return np.asarray(self.uniform_sample(min(self.count, 2000)).y)

    @functools.cached_property
    def class_weights(self) -> Array:
        return _padded_sum(self._each(lambda table: table.class_weights))

    def label_counts(self) -> Array | None:
        if self.module.MODEL.response != "binary":
            counts = self._each(lambda table: table.label_counts())
            return None if counts[0] is None else _padded_sum(counts)
        last = sum(self._each(lambda table: np.count_nonzero(table.y > 0)))
        return np.array([1, last, self.count - last])

    def uniform_sample(self, size: int) -> Any:
        share = size / self.count
        sample = self._gathered(
            lambda table: table.uniform_sample(min(table.count, max(1, round(share * table.count))))
        )
        # Every block sends a row, which is too many where a small sample meets many blocks.
        return sample if sample.count <= 1.5 * size else sample.uniform_sample(size)

    def weighted_sample(self, chance: Callable[[Any], Array], limit: int) -> Any:
        # A block may send twice its share, as the rows that matter can lie together.
        share = 2 * limit / self.count
        sample = self._gathered(
            lambda table: table.weighted_sample(chance, math.ceil(share * table.count))
        )
        return sample if sample.count <= limit else sample.uniform_sample(limit)

    def columns(self, rows: slice) -> Any:
        """Only asked for where there are few rows."""
        return np.concatenate(self._each(lambda table: table.columns(slice(None))))[rows]

    def _gathered(self, draw: Callable[[Any], Any]) -> Any:
        def drawn(table: Any) -> tuple[Any, ...]:
            sample = draw(table)
            return sample.columns(slice(None)), sample.y, sample.weights, sample.offset

        X, y, weights, offsets = zip(*self._each(drawn), strict=True)
        matrix = vstack(X, format="csr") if self.sparse else np.concatenate(X)
        offset = None if offsets[0] is None else np.concatenate(offsets, axis=1)
        rows = matrix, np.concatenate(y), np.concatenate(weights), offset
        return self.module.Table(*rows, predictors=self.predictors, origin=self.centre)


def _padded_sum(counts: Sequence[Array]) -> Array:
    size = max(map(len, counts))
    return np.asarray(np.sum([np.pad(each, (0, size - len(each))) for each in counts], axis=0))
