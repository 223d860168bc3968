"""Starting points, and the units of the parameters, both taken from the data."""

from bisect import insort
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.blocks import Block
from symlogit.runtime.curvature import Curvature
from symlogit.runtime.objective import NotFiniteError, Objective, Point, offset_scores
from symlogit.runtime.progress import Minimiser, Progress
from symlogit.runtime.table import Table

SEARCH_ROW_COUNT = 128
AGREEING_START_COUNT = 3  # that end the search by reaching the same optimum
MAX_PROJECTED_WIDTH = 2000


def generate_starts(objective: Objective, theta: Array) -> Iterator[Array]:
    """Yield starting points with constant scores. Fixed extra parameters keep their `theta`.

    The first is the best that a coordinate search over the family's candidates finds. A
    likelihood of several variables gets more, from searches that begin elsewhere.
    """
    family, table = objective.family, objective.table
    candidates = family.generate_candidates(table)
    fixed_rows, fixed_extras = objective.split(objective.fixed)
    constant = _find_constant_coefficients(objective)
    for index in fixed_extras.nonzero()[0]:
        candidates[table.predictors + index] = objective.natural(theta)[1][index : index + 1]
    if constant is None and not family.shift_invariant:
        for index in fixed_rows[:, 0].nonzero()[0]:
            candidates[index] = np.zeros(1)

    def build_theta(values: Array) -> Array:
        start = np.zeros(len(theta))
        rows, extra = objective.split(start)
        rows[:, 0], extra[:] = values[: len(rows)], values[len(rows) :]
        if family.shift_invariant:
            rows[:, 0] -= rows[fixed_rows[:, 0].argmax(), 0]
        if constant is not None:
            rows[:, 1:] = rows[:, :1] * constant
        rows[fixed_rows] = 0.0
        start[objective.logged] = np.log(start[objective.logged])
        return start

    if all(len(options) == 1 for options in candidates):
        yield build_theta(np.concatenate(candidates))
        return
    sample = _draw_search_sample(objective)
    best = _search_coordinates(objective, sample, candidates)
    yield build_theta(best)
    if len(candidates) == 1:
        return
    calibrate_units(objective, build_theta(best))
    for pinned in _generate_pinned_values(objective, sample.y, best[0]):
        options = [np.atleast_1d(pinned.get(index, c)) for index, c in enumerate(candidates)]
        yield build_theta(_search_coordinates(objective, sample, options))


def _generate_pinned_values(
    objective: Objective, y: Array, intercept: float
) -> Iterator[dict[int, Any]]:
    """Yield values, by the index of their variable, that a search holds while the others adapt."""
    family = objective.family
    indices = list(map(family.variables.index, family.locations))
    if len(indices) > 1:  # the components of a mixture
        for first, last in ((0.25, 0.8), (0.75, 0.2), (0.4, 0.93), (0.6, 0.07)):
            quantiles = np.quantile(y, np.linspace(first, last, len(indices)))
            yield dict(zip(indices, quantiles, strict=True))
    elif indices and indices[0] and family.has_restricted_domain:  # an end of the support
        yield from ({indices[0]: end} for end in (y.min() - y.std() / 5, y.max() + y.std() / 5))
    shifts = objective.units[0] * np.array([-1.0, 1.0, -0.4, 0.4])
    yield from ({0: intercept + shift} for shift in shifts)


def rank_starts(objective: Objective, starts: Iterable[Array], minimise: Minimiser) -> list[Array]:
    """Return the local optima that `starts` reach on a sample, the best first."""
    table, size, optima = objective.table, 1000 + 20 * objective.size, list[Point]()
    if table.count > 2 * size:
        table = table.uniform_sample(size)
    for start in starts:
        sample = objective.on(table)
        calibrate_units(sample, start)
        with suppress(NotFiniteError):
            outcome = minimise(sample, start, Progress(1e-5, 50))
            if outcome.converged:
                insort(optima, outcome.point, key=lambda point: point.value)
        best = optima[:AGREEING_START_COUNT]
        if (
            len(best) == AGREEING_START_COUNT
            and best[-1].value - best[0].value < 0.01 * sample.loss_unit
        ):
            break
    return [point.theta for point in optima]


def _find_constant_coefficients(objective: Objective) -> Array | None:
    """Without an intercept, return coefficients whose score is 1, if a start needs them."""
    family, table = objective.family, objective.table
    is_difficult = family.has_restricted_domain or not (family.convex or family.unit_scale)
    if not (is_difficult and family.has_intercept and 0 < table.width <= MAX_PROJECTED_WIDTH):
        return None
    if not objective.split(objective.fixed)[0][:, 0].all():
        return None
    (gram,) = table.total(lambda block: [block.gram(np.ones(len(block.y)))], second_order=True)
    if not np.isfinite(gram).all():
        return None
    coefficients = Curvature(gram[1:, 1:]).solve(gram[0, 1:])
    spans_constant = gram[0, 1:] @ coefficients > (1 - 1e-6) * gram[0, 0]
    return coefficients if spans_constant or family.has_restricted_domain else None


def _draw_search_sample(objective: Objective) -> Block:
    """Return some rows without X. Where the domain is restricted, add those of extreme value."""
    table = objective.table
    sample: Table = table.uniform_sample(min(table.count, SEARCH_ROW_COUNT))
    block = Block(None, np.empty(0), sample.y, sample.weights, sample.offset, None)
    if not objective.family.has_restricted_domain:
        return block

    def select_extremes(block: Block) -> list[Any]:
        columns = np.vstack((block.y, *([] if block.offset is None else block.offset)))
        return [[columns[:, np.append(columns.argmin(axis=1), columns.argmax(axis=1))]]]

    y, *offset = np.hstack(table.total(select_extremes)[0])
    assert block.weights is not None
    return replace(
        block,
        y=np.append(block.y, y),
        weights=np.append(block.weights, np.zeros(len(y))),
        offset=None if block.offset is None else np.hstack((block.offset, offset)),
    )


def _search_coordinates(objective: Objective, sample: Block, candidates: list[Array]) -> Array:
    """Take the best combination of the leading candidates, then improve one variable at a time."""
    family, predictor_count = objective.family, objective.table.predictors
    searched = [index for index, options in enumerate(candidates) if len(options) > 1][::-1]
    # A logit that starts far out leaves its term without a gradient, so small values are preferred.
    is_unitless = [
        name not in (*family.dimensional, *family.positive, family.predictors[0])
        for name in family.variables
    ]
    assert sample.weights is not None
    weights = sample.weights / sample.weights.sum()

    def select_best(trials: Array) -> Array:
        """The kernel broadcasts over the trials, which are the first axis."""
        scores = trials.T[:predictor_count, :, None] + np.zeros(len(weights))
        if sample.offset is not None:
            scores[: len(sample.offset)] += sample.offset[:, None]
        losses = next(family.terms(sample, scores, trials.T[predictor_count:, :, None]))
        # Fewer undefined rows always win, which leads the search into the domain.
        undefined = ~(np.abs(losses) < 1e200)
        totals = np.where(undefined, 0.0, losses) @ weights + 1e250 * undefined.sum(axis=1)
        return np.asarray(trials[np.argmin(totals + 0.05 * np.abs(trials) @ is_unitless)])

    combinations = np.array(list(islice(product(*(options[:2] for options in candidates)), 256)))
    values, settled_count = select_best(combinations) if len(searched) > 1 else combinations[0], 0
    for index in searched * 4:
        trials = np.tile(values, (len(candidates[index]), 1))
        trials[:, index] = candidates[index]
        previous, values = values, select_best(trials)
        settled_count = settled_count + 1 if previous[index] == values[index] else 1
        if settled_count == len(searched):
            break
    return values


def calibrate_units(objective: Objective, theta: Array) -> None:
    """Set the size of a large change in each score and extra parameter, and in a row's loss.

    For a variable with the units of y, that is the size of one row's Newton step.
    """
    family = objective.family
    has_labels = family.response in ("binary", "categorical", "ordinal", "choice")
    if has_labels or not (family.dimensional or family.is_loss):
        return
    table, (rows, extra) = objective.table, objective.natural(theta)
    sample: Table = table.uniform_sample(min(table.count, 4 * SEARCH_ROW_COUNT))
    block, values = sample.block(slice(0, sample.count)), np.append(rows[:, 0], extra)
    _, first, second = family.terms(block, offset_scores(block, rows), extra)
    spread = float(np.std(block.y))
    for index, name in enumerate(family.variables):
        slope = np.sqrt(np.mean(np.square(first[index])))
        # A loss with linear tails has almost no curvature, so the data bounds the step.
        step = min(slope / np.mean(np.abs(second[index][index])), max(spread, abs(values[index])))
        if 0 < step < np.inf:
            if name in family.dimensional:
                objective.units[index] = step
            if index == 0 and family.is_loss:
                objective.dispersion = float(slope * step)
