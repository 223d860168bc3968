"""Turn labels of any type into class numbers."""

from typing import Any

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.inputs import require


def as_labels(values: Any, name: str) -> Array:
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; drop or fill them")
    labels = np.asarray(values)
    if labels.dtype.kind == "T":  # variable-width text, which can hold a missing value
        return labels.astype(object)
    if (
        labels.dtype.kind == "f"
        and isinstance(values, list | tuple)
        and (abs(labels) > 2**53).any()
    ):
        return np.array(values, dtype=object)  # a float would merge long integers
    if labels.dtype.kind == "U" and isinstance(values, list | tuple):
        # NumPy would turn a NaN or a number among text into text.
        return labels if set(map(type, values)) == {str} else np.array(values, dtype=object)
    return labels


def distinct(labels: Array, name: str, rows: Array | None = None) -> tuple[Array, Array]:
    """The sorted distinct labels, and each row's position among them."""
    if labels.dtype.kind == "O":
        return _distinct_objects(labels.tolist(), name, rows)
    if labels.dtype.kind in "biuf":
        low, high = labels.min(), labels.max()
        if not -np.inf < low <= high < np.inf:
            require(np.isfinite(labels), labels, name, "labels must be finite", rows)
        is_high = labels == high
        if low < high and np.count_nonzero(is_high | (labels == low)) == len(labels):
            return np.array([low, high]), is_high.view(np.int8)
        if low < high and low >= 0 and high < 127:  # counting beats sorting
            small = labels.astype(np.int8)
            if labels.dtype.kind != "f" or (small == labels).all():
                seen = np.zeros(int(high) + 1, dtype=np.int8)
                seen[small] = 1
                codes = small if seen.all() else (seen.cumsum(dtype=np.int8) - 1)[small]
                return np.flatnonzero(seen).astype(labels.dtype), codes
    if labels.dtype.kind in "mM" and np.isnat(labels).any():
        row = np.isnat(labels).argmax()
        raise ValueError(f"{name} is missing at row {row if rows is None else rows[row]}")
    return np.unique(labels, return_inverse=True)


def _distinct_objects(labels: list[Any], name: str, rows: Array | None) -> tuple[Array, Array]:
    found = dict.fromkeys(labels)
    for label in found:
        if not isinstance(label, str) and str(label) in ("None", "nan", "<NA>", "NaT"):
            row = next(n for n, other in enumerate(labels) if other is label)
            raise ValueError(f"{name} is missing at row {row if rows is None else rows[row]}")
    try:
        ordered = sorted(found)
    except TypeError:
        kinds = " and ".join(sorted({type(label).__name__ for label in found}))
        raise ValueError(f"{name} mixes {kinds} labels, which cannot be sorted") from None
    position = {label: number for number, label in enumerate(ordered)}
    codes = np.fromiter(map(position.__getitem__, labels), dtype=np.int32, count=len(labels))
    return np.fromiter(ordered, dtype=object, count=len(ordered)), codes


def positions_among(found: Array, classes: Array) -> Array:
    """Where each label that was found stands among the given classes."""
    position = {label: number for number, label in enumerate(classes.tolist())}
    if len(position) < len(classes):
        raise ValueError(f"classes holds a label twice: {classes.tolist()}")
    for label in found.tolist():
        if label not in position:
            raise ValueError(
                f"y holds {label!r}, which is not among the classes {classes.tolist()}"
            )
    return np.array([position[label] for label in found.tolist()], dtype=np.int32)


def class_numbers(
    labels: Array, rows: Array | None, classes: Any, expected: int | None
) -> tuple[Array, Array]:
    """The classes and each row's number. `expected` is their count, where parameters imply it.

    A batch that is only evaluated may lack some classes. Its labels must then be the class
    numbers themselves, or `classes` must list them all.
    """
    found, codes = distinct(labels, "y", rows)
    if classes is None and expected is not None and len(found) != expected:
        signs = expected == 2 and found.tolist() == [-1]
        classes = np.array([-1, 1]) if signs else np.arange(expected)
        if not set(found.tolist()) <= set(classes.tolist()):
            raise ValueError(
                f"y has {len(found)} classes, not {expected}; list them all in classes="
            )
    if classes is None:
        return found, codes
    classes = as_labels(classes, "classes")
    if expected is not None and len(classes) != expected:
        raise ValueError(
            f"classes lists {len(classes)} labels, but the parameters are for {expected}"
        )
    if expected is None and len(found) < len(classes):
        absent = next(label for label in classes.tolist() if label not in found.tolist())
        raise ValueError(f"class {absent!r} has no rows, so it cannot be estimated")
    return classes, positions_among(found, classes)[codes]
