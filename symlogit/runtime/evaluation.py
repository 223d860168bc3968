"""J, its derivatives and the row-wise terms, at parameters that the caller gives."""

from typing import Any

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.blocks import Block
from symlogit.runtime.family import Family
from symlogit.runtime.inputs import as_numbers, as_setting, require, require_aligned
from symlogit.runtime.labels import as_labels
from symlogit.runtime.objective import Objective, Point
from symlogit.runtime.problem import flat_parameters, read_data


def evaluate(
    family: Family,
    order: int,
    X: Any,
    y: Any,
    coef: Any,
    intercept: Any,
    *,
    l2: float = 0.0,
    l1: float = 0.0,
    sample_weight: Any = None,
    offset: Any = None,
    fit_intercept: bool = True,
    classes: Any = None,
    groups: Any = None,
    **extra: Any,
) -> Point:
    """Where l1 is positive, a zero coefficient gets the subgradient that ignores that penalty."""
    expected = family.class_count(np.atleast_2d(as_numbers(coef, "coef")), extra)
    data = read_data(family, X, y, sample_weight, offset, classes, groups, None, expected)
    table = data.table
    table.origin = np.zeros(table.width)
    theta = flat_parameters(family, table, coef, intercept, extra)
    penalties = as_setting(l2, "l2"), as_setting(l1, "l1")
    fixed, logged, units = np.zeros(len(theta), bool), np.empty(0, int), np.empty(0)
    objective = Objective(family, table, fixed, logged, units, *penalties)
    objective.split(objective.fixed)[0][:, 0] = not (fit_intercept and family.has_intercept)
    with np.errstate(all="ignore"):
        point = objective.at(theta, order)
        # An infinite score can still have a finite loss, so the value alone would not show it.
        if not np.isfinite(
            point.gradient.sum() if order else table.largest_score(objective.split(theta)[0])
        ):
            table.require_finite(data.columns)
    if l1 and order:
        point.gradient = (
            point.gradient + (l1 * np.sign(theta) * objective.penalised)[objective.free]
        )
    return point


def read_row_inputs(
    family: Family, y: Any, eta: Any, classes: Any, extra: dict[str, Any]
) -> tuple[Block, Array, Array, tuple[int, ...]]:
    """Return a block of y, the scores by predictor, the extra parameters and a loss's shape."""
    require_aligned(y=y, eta=eta)
    classes = family.stated_classes(y) if classes is None else classes
    scores, y = as_numbers(eta, "eta").astype(float, copy=False), as_labels(y, "y")
    if family.scalar_score:
        if y.squeeze().shape == scores.squeeze().shape:  # a column pairs with a vector
            y = y.reshape(scores.shape)
        elif y.size > 1 < scores.size:
            raise ValueError(f"y has shape {y.shape}, but eta has shape {scores.shape}")
        y, scores = np.broadcast_arrays(y, scores)
        shape, y, scores = y.shape, y.ravel(), scores.reshape(-1, 1)
    elif scores.ndim != 2 or y.shape not in (shape := scores.shape[:1], (len(scores), 1)):
        raise ValueError(
            f"eta must have one row of scores for each y, but its shape is {scores.shape}"
        )
    require(np.isfinite(scores), scores, "eta", "it must be finite")
    codes, classes = family.encode(y.ravel(), None, classes, family.class_count(scores.T, extra))
    if scores.shape[1] != family.predictor_count(classes):
        raise ValueError(f"eta must have a column for each of {', '.join(family.predictors)}")
    block = Block(None, np.empty(0), codes, None, None, None)
    return block, np.array(scores.T, order="C"), family.flattened(extra), shape


def row_terms(
    family: Family, y: Any, eta: Any, classes: Any, extra: dict[str, Any]
) -> tuple[Array, Array, Array]:
    block, scores, values, shape = read_row_inputs(family, y, eta, classes, extra)
    with np.errstate(all="ignore"):
        loss, first, second = family.pointwise(block, scores, values)
    if family.scalar_score:
        return loss.reshape(shape), first.reshape(shape), second.reshape(shape)
    return loss, first, second
