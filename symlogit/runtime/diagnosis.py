"""Decide why a fit has no usable optimum, and name the parameters at fault."""

from collections.abc import Callable
from typing import Any

import numpy as np

from symlogit.runtime.basics import Array, SeparationError
from symlogit.runtime.blocks import Block
from symlogit.runtime.covariance import sum_score_products
from symlogit.runtime.curvature import Curvature
from symlogit.runtime.inputs import describe_columns, format_list
from symlogit.runtime.objective import Objective, offset_scores
from symlogit.runtime.problem import Data
from symlogit.runtime.progress import Outcome
from symlogit.runtime.solve import MAX_DENSE_PARAMETERS
from symlogit.runtime.table import irregular

MAX_FLAT_REACH = 8.0  # units from the start; further out, a flat likelihood means separation


def diagnose_optimum(
    objective: Objective,
    outcome: Outcome,
    start: Array,
    data: Data,
    list_names: Callable[[], list[str]],
) -> ValueError | None:
    """Return an error if the optimum is out of range, not unique or not finite."""
    theta, direction = outcome.point.theta, outcome.runaway
    if error := find_range_error(objective, theta, data):
        return error
    sizes = None if direction is None else compute_effect_sizes(objective, direction)
    # With a convex loss, only redundant columns can leave a parameter undetermined.
    if not objective.family.convex:
        unidentified = find_unidentified(objective, theta, start)
        if (
            unidentified is None
            and outcome.is_flat
            and objective.reach(theta - start) < MAX_FLAT_REACH
        ):
            unidentified = sizes
        if unidentified is not None:
            return ValueError(
                f"the data cannot identify {describe_parameters(unidentified, list_names())}: "
                "other values give the same likelihood. Remove a parameter or an intercept, or fix "
                "one as a constant"
            )
    if sizes is None:
        return None
    return create_separation_error(objective, sizes, list_names(), data.columns)


def find_unidentified(objective: Objective, solution: Array, start: Array) -> Array | None:
    """Return the size of each parameter in the directions that change no row's loss, if any do.

    Every row's gradient is orthogonal to such a direction at every point. So Σ s sᵀ is singular
    both at `solution` and near `start`, whereas under separation it is singular only far out.
    """
    if objective.size > MAX_DENSE_PARAMETERS and not objective.penalty_weight:
        return None
    table, size = objective.table, 400 + 10 * objective.size * (not objective.penalty_weight)
    samples = [objective.on(table.uniform_sample(size))] if table.count > 2 * size else []
    if any(_find_null_direction(each, solution) is None for each in (*samples, objective)):
        return None
    step = (irregular(len(start)) - 0.5) * objective.parameter_units * ~objective.fixed
    objective.split(step)[0][:, 1:] /= (
        np.sqrt(max(1, table.width)) * _compute_spreads(objective)[1:]
    )
    nearby = (start + 0.25**power * step for power in range(20))
    generic = next((theta for theta in nearby if objective.at(theta).finite), None)
    return None if generic is None else _find_null_direction(objective, generic)


def _find_null_direction(objective: Objective, theta: Array) -> Array | None:
    """A penalty determines the coefficients, so then only the other parameters are examined."""
    direction = np.zeros(len(theta))
    indices = np.flatnonzero(~objective.fixed)
    if objective.penalty_weight:
        indices = indices[objective.penalised[indices] == 0]
        objective, theta = objective.fix_scores(theta)
    products = sum_score_products(objective, theta)[objective.free][:, objective.free]
    if not (len(indices) and np.isfinite(products).all()):
        return None
    curvature, scales = Curvature(products), np.sqrt(products.diagonal())
    if curvature.regular:
        return None
    direction[indices] = curvature.weakest * np.where(scales > 1e-125, scales, 1.0)
    return direction


def _compute_spreads(objective: Objective) -> Array:
    """Return the root mean square of each centred column, after 1 for the intercept."""
    table = objective.table
    (squares,) = table.total(lambda block: [block.squares(np.ones((1, len(block.y))))], True)
    return np.asarray(np.where(squares[0] > 0, np.sqrt(squares[0] / table.count), 1.0))


def compute_effect_sizes(objective: Objective, direction: Array) -> Array:
    """Return how far each entry of `direction` moves a typical score or extra parameter."""
    sizes = np.abs(direction) / objective.parameter_units
    objective.split(sizes)[0][:] *= _compute_spreads(objective)
    return sizes


def describe_parameters(sizes: Array, names: list[str]) -> str:
    """List the names whose size is not negligible."""
    sizes = np.nan_to_num(sizes)
    chosen = [n for n, size in zip(names, sizes, strict=True) if n and size >= 1e-3 * sizes.max()]
    return format_list(chosen)


def create_separation_error(
    objective: Objective, sizes: Array, names: list[str], columns: list[str] | None
) -> SeparationError:
    """`sizes` are the effect sizes of a direction in which J never rises, and `names` name them."""
    family, (rows, extras) = objective.family, objective.split(sizes)
    moves, largest = rows.max(axis=0), max(rows.max(), extras.max(initial=0.0))
    indices = np.flatnonzero(moves[1:] > 1e-3 * largest)
    if len(indices):
        indices = indices[np.argsort(-moves[1:][indices], kind="stable")]
        return SeparationError(
            f"the data is separated along {describe_columns(indices.tolist(), columns)}: the "
            "likelihood keeps rising as those coefficients grow, so there is no finite optimum. "
            f"Add a penalty (l2=1), {'use firth=True, ' * family.has_third_derivative}or drop or "
            "merge those columns"
        )
    return SeparationError(
        f"the likelihood keeps rising as {describe_parameters(sizes, names)} tends to an end of "
        "its range, so there is no finite optimum. Check that y varies and that the model does "
        "not fit it exactly, or use a simpler model"
    )


def find_first_row(objective: Objective, theta: Array, test: Callable[..., Any]) -> int | None:
    """Return the first row in use for which `test(block, scores, extra)` is true."""
    coef, extra = objective.natural(theta)
    (parts,) = objective.table.total(
        lambda block: [[test(block, offset_scores(block, coef), extra)]]
    )
    return next(iter(np.flatnonzero(np.concatenate(parts)).tolist()), None)


def describe_row(data: Data, index: int) -> str:
    table = data.table
    if not table.local:
        return f"row {index} of those with weight"
    row, y = index if table.rows is None else table.rows[index], table.y[index]
    label = f"{y:g}" if data.classes is None else repr(data.classes.tolist()[max(0, int(y))])
    return f"row {row}, where y = {label}"


def create_undefined_error(objective: Objective, theta: Array, data: Data) -> ValueError:
    """Explain why J or its gradient is not finite at the starting point `theta`."""
    family = objective.family

    def is_undefined(block: Block, scores: Array, extra: Array) -> Any:
        loss = next(family.terms(block, scores, extra))
        return ~np.isfinite(loss + (family.constant(block.y) if family.constant else 0.0))

    if (index := find_first_row(objective, theta, is_undefined)) is None:
        return ValueError(
            "the derivatives overflow at the starting point; rescale X or y, or pass another init"
        )
    return ValueError(
        f"the log-likelihood is not finite at {describe_row(data, index)}; check y, the offset and "
        "init"
    )


def find_range_error(objective: Objective, theta: Array, data: Data) -> ValueError | None:
    """A row's own term can be finite though its mean is impossible, as with p > 1 for y = 1."""
    family = objective.family
    if family.response == "ordinal" and (np.diff(objective.split(theta)[1]) < 0).any():
        return ValueError(
            "the loss is least at thresholds that do not increase; merge the rarest classes"
        )
    if family.mean is None or family.is_loss or not family.has_restricted_domain:
        return None
    index = find_first_row(objective, theta, lambda _, *inputs: family.is_mean_invalid(*inputs))
    if index is None:
        return None
    return ValueError(
        f"the likelihood is highest where the model's mean is outside the range of y, at "
        f"{describe_row(data, index)}, so there is no interior optimum. Use a link that keeps the "
        "mean in range"
    )
