"""Divide X and the other row-wise arguments into the same blocks of rows."""

from bisect import bisect_left, bisect_right
from itertools import accumulate, pairwise
from typing import Any

import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
from dask.base import compute, is_dask_collection
from dask.delayed import delayed

from symlogit.runtime.labels import as_labels

_array: Any = dask.array
_dataframe: Any = dask.dataframe
_compute: Any = compute


def split_into_blocks(X: Any, **arguments: Any) -> list[tuple[Any, ...]]:
    """Return X, each of `arguments` and the index of the first row, for each nonempty block.

    A block of a data frame stays one, so that it keeps its column types and its index.
    """
    if not (is_dask_collection(X) or hasattr(X, "columns")):
        X = _array.asarray(X)
    if len(X.shape) != 2:
        raise ValueError(f"X must have rows and columns, but its shape is {X.shape}")
    partitions = _get_joint_partitions({"X": X, **arguments})
    parts, bounds = partitions.get("X") or _get_partitions(X)
    if bounds[-1] == 0:
        raise ValueError("X has no rows")
    spans = [(start, stop) for start, stop in pairwise(bounds) if start < stop]
    columns = [_repartition_rows("X", parts, bounds, spans)]
    for name, values in arguments.items():
        if not is_dask_collection(values) and (values is None or np.ndim(values) == 0):
            columns.append([values] * len(spans))
        else:
            parts, bounds = partitions.get(name) or _get_partitions(values)
            columns.append(_repartition_rows(name, parts, bounds, spans))
    return list(zip(*columns, (start for start, _ in spans), strict=True))


def _get_joint_partitions(arguments: dict[str, Any]) -> dict[str, tuple[list[Any], list[int]]]:
    """Return the partitions of the Dask frames that have as many of them as the first has.

    They come from one graph. In separate graphs, each would repeat any shuffle behind it, and the
    order of its rows would differ.
    """
    frames = {name: value for name, value in arguments.items() if hasattr(value, "divisions")}
    if not frames:
        return {}
    count = next(iter(frames.values())).npartitions
    frames = {name: frame for name, frame in frames.items() if frame.npartitions == count}
    options = {"meta": (None, object), "enforce_metadata": False, "align_dataframes": False}
    groups = _dataframe.map_partitions(_pack_partitions, *frames.values(), **options).to_delayed()
    lengths = _compute(*(delayed(_get_lengths)(group) for group in groups))
    return {
        name: (
            [group[index] for group in groups],
            [0, *accumulate(each[index] for each in lengths)],
        )
        for index, name in enumerate(frames)
    }


def _pack_partitions(*partitions: Any) -> tuple[Any, ...]:
    return partitions


def _get_lengths(partitions: tuple[Any, ...]) -> list[int]:
    return list(map(len, partitions))


def _get_partitions(values: Any) -> tuple[list[Any], list[int]]:
    """Return the partitions, and the row at which each starts, followed by the row count."""
    if isinstance(values, _array.Array):
        values = values.compute_chunk_sizes() if np.isnan(values.shape).any() else values
        values = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
        parts, lengths = values.to_delayed().ravel(), values.chunks[0]
    elif is_dask_collection(values):
        parts, lengths = values.to_delayed(), values.map_partitions(len).compute()
    else:
        parts = [as_labels(values, "y") if isinstance(values, list | tuple) else values]
        lengths = [len(values)]
    return list(parts), [0, *accumulate(map(int, lengths))]


def _repartition_rows(
    name: str, parts: list[Any], bounds: list[int], spans: list[tuple[int, int]]
) -> list[Any]:
    if bounds[-1] != spans[-1][1]:
        raise ValueError(f"{name} has {bounds[-1]} rows, but X has {spans[-1][1]}")
    blocks = []
    for start, stop in spans:
        pieces = []
        for index in range(bisect_right(bounds, start) - 1, bisect_left(bounds, stop)):
            first, last, part = bounds[index], bounds[index + 1], parts[index]
            rows = slice(max(0, start - first), stop - first)
            if not is_dask_collection(part):
                pieces.append(delayed(select_rows(part, rows), traverse=False))
            elif first < last:
                is_whole = start <= first and last <= stop
                pieces.append(part if is_whole else delayed(select_rows)(part, rows))
        blocks.append(pieces[0] if len(pieces) == 1 else delayed(concatenate_rows)(pieces))
    return blocks


def select_rows(values: Any, rows: Any) -> Any:
    return getattr(values, "iloc", values)[rows]


def concatenate_rows(pieces: list[Any]) -> Any:
    return pd.concat(pieces) if hasattr(pieces[0], "iloc") else np.concatenate(pieces)
