"""With more columns than rows, solve in the space that the rows span."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.curvature import over_triangle
from symlogit.runtime.objective import NotFiniteError, Objective
from symlogit.runtime.progress import Minimiser, Progress
from symlogit.runtime.table import BLOCK_VALUES
from symlogit.runtime.threads import summed


def in_row_space(
    objective: Objective,
    theta: Array,
    minimise: Minimiser,
    progress: Progress,
) -> Array:
    """With a ridge the coefficients are a combination of the rows, so n numbers describe them."""
    table = objective.table
    X = table.columns(slice(None))
    coordinates, combination = _row_coordinates(X, table.centre)
    reduced = replace(table, X=coordinates, rows=None, origin=np.zeros(coordinates.shape[1]))
    smaller, start = objective.with_columns(
        reduced, theta, np.zeros((table.predictors, reduced.width))
    )
    outcome = minimise(smaller, start, Progress(progress.tol / 4, progress.max_iter))
    rows, extra = smaller.split(outcome.point.theta)
    shares = combination(rows[:, 1:])
    # In one product, all of an X that is not in double precision would be converted.
    coef = np.hstack([shares @ X[:, columns] for columns in _column_spans(X)])
    coef -= shares.sum(axis=1, keepdims=True) * table.centre
    return np.append(np.column_stack((rows[:, 0], coef)), extra)


def _column_spans(X: Array) -> list[slice]:
    step = max(len(X), BLOCK_VALUES // len(X))
    return [slice(first, first + step) for first in range(0, X.shape[1], step)]


def _row_coordinates(X: Array, centre: Array) -> tuple[Array, Callable[[Array], Array]]:
    """The centred rows in an orthonormal basis, and the map from there to shares of the rows."""

    def products(dtype: type) -> Array:
        def visit(columns: slice) -> list[Array]:
            part: Array = np.empty(X[:, columns].shape, dtype)
            np.subtract(X[:, columns], centre[columns], out=part, casting="same_kind")
            return [np.dot(part, part.T)]

        return np.asarray(summed(visit, _column_spans(X))[0], dtype=float)

    gram = products(np.float32)
    with suppress(np.linalg.LinAlgError):
        lower = np.linalg.cholesky(gram)
        if (lower.diagonal() ** 2 > 1e-3 * gram.diagonal()).all():  # single precision was enough
            return lower, lambda coef: over_triangle(coef, lower)
    if not np.isfinite(gram := products(float)).all():
        raise NotFiniteError
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-12 * values[-1]
    basis, lengths = vectors[:, kept], np.sqrt(values[kept])
    return basis * lengths, lambda coef: coef / lengths @ basis.T
