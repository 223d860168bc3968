"""Check and convert what the caller passes. Nothing here changes or copies a large array."""

from typing import Any

import numpy as np

from symlogit.runtime.basics import Array


def column_names(X: Any) -> list[str] | None:
    """The column names of a pandas or Polars frame."""
    return [str(name) for name in X.columns] if hasattr(X, "columns") else None


def format_list(items: list[Any]) -> str:
    """Return the first eight items, and a count of the rest."""
    return ", ".join(map(repr, items[:8])) + f" and {len(items) - 8} more" * (len(items) > 8)


def describe_columns(columns: Any, names: list[str] | None) -> str:
    labels = [names[column] if names else int(column) for column in columns]
    return f"column{'s' * (len(labels) > 1)} {format_list(labels)}"


def require_aligned(**arguments: Any) -> None:
    """Rows are paired by position, so pandas arguments of one length must share their index."""
    indexed = [(name, value.index) for name, value in arguments.items() if hasattr(value, "iloc")]
    for name, index in indexed[1:]:
        first_name, first = indexed[0]
        if len(index) == len(first) and not index.equals(first):
            pairs = enumerate(zip(first, index, strict=True))
            row = next((row for row, (a, b) in pairs if str(a) != str(b)), 0)
            raise ValueError(
                f"the index of {name} differs from that of {first_name} at row {row} ({index[row]} "
                f"and {first[row]}): align them, or pass {name}.to_numpy() to pair rows by position"
            )


def as_numbers(values: Any, name: str) -> Array:
    """An array of a real dtype, which is left as it is to save a copy."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; drop or fill them")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths") from error
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind not in "OUST":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    try:
        return array.astype(float)
    except TypeError, ValueError:
        for place, value in np.ndenumerate(array):
            try:
                float(value)
            except TypeError, ValueError:
                where = f"row {place[0]}" if place else "its only entry"
                if len(place) > 1:
                    where += f", {describe_columns(place[1:2], column_names(values))}"
                raise ValueError(
                    f"{name} holds {value!r} at {where}, which is not a number"
                ) from None
        raise


def _frame_values(frame: Any) -> Array:
    """A date or a category would silently become some number, so each column's type is checked."""
    dtypes = list(frame.dtypes)
    for name, dtype in zip(frame.columns, dtypes, strict=True):
        if hasattr(dtype, "is_numeric"):  # Polars
            numeric = dtype.is_numeric() or str(dtype) == "Boolean"
        else:
            numeric = dtype.kind in "biuf" or str(dtype) == "object"
        if not numeric:
            raise ValueError(f"column {name!r} of X has type {dtype}; encode it as numbers first")
    if (
        hasattr(frame, "iloc")
        and len(set(dtypes)) > 1
        and all(dtype.kind != "O" for dtype in dtypes)
    ):
        return np.asarray(
            frame.to_numpy(dtype=float, na_value=np.nan)
        )  # not through Python objects
    return as_numbers(frame, "X")


def as_matrix(X: Any) -> Any:
    """A dense array or a SciPy CSR matrix. NaN and infinity show up in the first pass over it."""
    if hasattr(X, "tocsr"):
        matrix = X.tocsr()
        as_numbers(matrix.data, "X")
        matrix = matrix.astype(float, copy=False)
    elif hasattr(X, "columns"):
        matrix = _frame_values(X)
    else:
        matrix = as_numbers(X, "X")
    if matrix.ndim != 2:
        hint = "; for a single column pass X.reshape(-1, 1)" if matrix.ndim == 1 else ""
        raise ValueError(f"X must have rows and columns, but its shape is {matrix.shape}{hint}")
    return matrix


def require_finite_matrix(X: Any, names: list[str] | None, rows: Array | None = None) -> None:
    """Name the first NaN or infinity. It reads all of X, so it runs only on suspicion."""
    used = np.arange(X.shape[0]) if rows is None else np.sort(rows)
    for chunk in np.array_split(
        used, 1 + len(used) * X.shape[1] // 1_000_000 if isinstance(X, np.ndarray) else 1
    ):
        part = X[chunk]
        if isinstance(part, np.ndarray):
            places = np.argwhere(~np.isfinite(part))
        else:
            entries = part.tocoo()
            places = np.column_stack((entries.row, entries.col))[~np.isfinite(entries.data)]
        for row, column in places[:1].tolist():
            where = f"row {chunk[row]}, {describe_columns([column], names)}"
            raise ValueError(f"X holds {describe_value(part[row, column])} at {where}")


def describe_value(value: Any) -> str:
    return "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"


def one_per_row(values: Array, name: str, count: int) -> Array:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{name} must hold one value a row, but its shape is {values.shape}")
    if len(values) != count:
        raise ValueError(f"{name} has {len(values)} rows, but X has {count}")
    return values


def require(valid: Array, values: Array, name: str, rule: str, rows: Array | None = None) -> None:
    """Name the first value that breaks a rule, by its row in the caller's data."""
    if not valid.all():
        place = tuple(np.argwhere(~valid)[0])
        row = place[0] if rows is None else rows[place[0]]
        raise ValueError(f"{name} holds {describe_value(values[place])} at row {row}, but {rule}")


def as_weights(weights: Any, count: int) -> Array:
    values = one_per_row(as_numbers(weights, "sample_weight"), "sample_weight", count)
    valid = np.isfinite(values) & (values >= 0)
    require(valid, values, "sample_weight", "weights must be finite and not negative")
    if not values.any():
        raise ValueError("sample_weight is zero in every row")
    return values.astype(float, copy=False)


def as_offset(offset: Any, count: int, predictors: int, rows: Array | None = None) -> Array:
    """The offset with one row for each predictor. A vector goes to the first predictor."""
    values = as_numbers(offset, "offset").astype(float, copy=False)
    if values.shape != (count, predictors):
        values = one_per_row(values if values.ndim else np.full(count, values), "offset", count)[
            :, None
        ]
    values = values if rows is None else values[rows]
    require(np.isfinite(values), values, "offset", "it must be finite", rows)
    return values.T


def as_setting(value: Any, name: str, lowest: float = 0.0) -> float:
    if (
        not isinstance(value, int | float | np.integer | np.floating)
        or not lowest <= value < np.inf
    ):
        raise ValueError(f"{name} must be a finite number of at least {lowest:g}, not {value!r}")
    return float(value)
