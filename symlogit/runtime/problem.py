"""From the caller's arguments to an objective, and between the two sets of coordinates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.family import Family
from symlogit.runtime.inputs import (
    as_matrix,
    as_numbers,
    as_offset,
    as_setting,
    column_names,
    one_per_row,
    require_aligned,
)
from symlogit.runtime.labels import as_labels, distinct
from symlogit.runtime.objective import Objective
from symlogit.runtime.table import Table


@dataclass
class Data:
    """Checked training rows."""

    table: Table
    classes: Array | None
    columns: list[str] | None


def read_data(
    family: Family,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    classes: Any = None,
    groups: Any = None,
    clusters: Any = None,
    expected_classes: int | None = None,
) -> Data:
    """Rows of zero weight are set aside first, so that nothing in them can matter."""
    matrix = as_matrix(X)
    count = matrix.shape[0]
    if count == 0:
        raise ValueError("X has no rows")
    require_aligned(
        X=X, y=y, sample_weight=sample_weight, offset=offset, groups=groups, clusters=clusters
    )
    classes = family.stated_classes(y) if classes is None else classes
    y = one_per_row(as_labels(y, "y"), "y", count)
    rows, starts = family.choice_sets(groups, count)
    weights = None
    if sample_weight is not None:
        weights = family.row_weights(sample_weight, count, rows, starts)
        if not weights.all():
            kept = weights > 0
            rows = np.flatnonzero(kept) if rows is None else rows[kept]
            starts = None if starts is None else (np.cumsum(kept) - 1)[starts[kept[starts]]]
            weights = weights[kept]
    y, classes = family.encode(y if rows is None else y[rows], rows, classes, expected_classes)
    predictors = family.predictor_count(classes)
    offset = None if offset is None else as_offset(offset, count, predictors, rows)
    table = Table(matrix, y, weights, offset, starts, rows, predictors)
    if clusters is not None:
        labels = one_per_row(as_labels(clusters, "clusters"), "clusters", count)
        found, table.clusters = distinct(labels if rows is None else labels[rows], "clusters", rows)
        if len(found) < 2:
            raise ValueError("clusters must hold at least two different labels")
    family.check(table)
    return Data(table, classes, column_names(X))


def training_objective(
    family: Family, data: Data, l2: float, l1: float, fit_intercept: bool, reference: Any, raw: bool
) -> Objective:
    """`raw` keeps the caller's own coordinates, as the textbook update rule needs."""
    table, extras = data.table, family.extra_names(data.classes)
    end = table.predictors * (table.width + 1)
    fixed = np.zeros(end + len(extras), dtype=bool)
    logged = np.array([end + n for n, name in enumerate(extras) if name in family.positive], int)
    # Thresholds move with the scores, so their own steps are not measured.
    units = np.append(
        np.ones(table.predictors),
        np.full(len(extras), np.inf if family.response == "ordinal" else 1.0),
    )
    objective = Objective(
        family, table, fixed, logged, units, as_setting(l2, "l2"), as_setting(l1, "l1")
    )
    rows = objective.split(fixed)[0]
    if fit_intercept not in (True, False):
        raise ValueError(f"fit_intercept must be True or False, not {fit_intercept!r}")
    rows[:, 0] = not (fit_intercept and family.has_intercept)
    if raw or (rows[0, 0] and not family.absorbs_intercept):
        table.origin = np.zeros(table.width)
    if reference is not None:
        labels = [] if data.classes is None else data.classes.tolist()
        if reference not in labels:
            raise ValueError(f"reference={reference!r} is not among the classes {labels}")
        rows[labels.index(reference)] = True
    elif family.shift_invariant and table.predictors > 1 and not raw:
        # Holding the first class at zero loses nothing once the penalty ignores common shifts.
        rows[0, : 1 if l1 else None] = True
        objective.centred_penalty = not l1
    if fixed.all():
        raise ValueError("there is nothing to estimate: X has no columns and there is no intercept")
    return objective


def flat_parameters(
    family: Family, table: Table, coef: Any, intercept: Any, extra: dict[str, Any]
) -> Array:
    """The documented flat order: each predictor's intercept and coefficients, then the extras."""
    rows = np.empty((table.predictors, table.width + 1))
    coef, intercept = as_numbers(coef, "coef"), as_numbers(intercept, "intercept")
    shape = (table.predictors, table.width)[table.predictors == 1 :]
    if coef.shape not in (shape, (table.predictors, table.width)):
        raise ValueError(f"coef must have shape {shape}, not {coef.shape}")
    if intercept.shape not in ((), (table.predictors,)):
        raise ValueError(f"intercept must have shape {shape[:-1]}, not {intercept.shape}")
    rows[:, 0], rows[:, 1:] = intercept, coef
    if not np.isfinite(rows).all():
        raise ValueError("coef and intercept must be finite")
    return np.append(rows, family.flattened(extra))


def to_solver(objective: Objective, parameters: Array) -> Array:
    theta = parameters.copy()
    rows, extra = objective.split(theta)
    rows[:, 0] += rows[:, 1:] @ objective.table.centre
    if objective.family.absorbs_intercept:
        extra[:] = objective.family.shifted(extra, -rows[0, 0])
    elif objective.family.shift_invariant:
        fixed = objective.split(objective.fixed)[0]
        rows -= rows[fixed.sum(axis=1).argmax()] * fixed.any(axis=0)
    theta[objective.logged] = np.log(theta[objective.logged])
    theta[objective.fixed] = 0.0
    return theta


def from_solver(objective: Objective, theta: Array, centre_classes: bool) -> tuple[Array, Array]:
    """Undo the centring: a row of intercept and coefficients for each predictor, and the extras."""
    rows, extra = objective.split(theta.copy())
    rows[:, 0] -= np.dot(rows[:, 1:], objective.table.centre)
    if objective.family.absorbs_intercept:
        extra, rows[0, 0] = objective.family.shifted(extra, -rows[0, 0]), 0.0
    if centre_classes:
        shared = rows[:, : 1 if objective.l1 else None]
        shared -= shared.sum(axis=0) / len(rows)
    return rows, extra
