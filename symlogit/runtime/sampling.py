"""Draw a weighted sample whose Hessian is close to that of all the rows.

A uniform sample misses rare dummies, rare classes and far-out rows. Where the data has such rows,
they are drawn more often and weighted less. Every draw is deterministic.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.blocks import Block
from symlogit.runtime.curvature import Curvature, unit_diagonal
from symlogit.runtime.family import weighted
from symlogit.runtime.objective import Objective, offset_scores
from symlogit.runtime.table import Table, irregular

ENOUGH_ROWS = 100  # with fewer rows that matter, a column or a class is not well sampled
PILOT_ROWS = 1000
MAX_WHITENED_WIDTH = 64
SKETCH_DIRECTIONS = 3


def draw_sample(objective: Objective, size: int) -> Table:
    table = objective.table
    if table.starts is not None:
        return table.uniform_sample(size)
    pilot = table.uniform_sample(min(size, max(PILOT_ROWS, 3 * table.width, table.count // 100)))
    counts = table.label_counts() if _has_rare_class(pilot, size) else None

    def importance(block: Block) -> Array:
        return weighted(1.0 if counts is None else 1.0 / counts[block.y], block)

    plain = counts is None and not (table.uneven_weights or table.sparse)
    if plain and table.width > MAX_WHITENED_WIDTH and _columns_are_even(pilot, size):
        return table.uniform_sample(size)
    root = _whitening(pilot, importance)
    if plain and table.width <= MAX_WHITENED_WIDTH:
        (longest,) = pilot.total(lambda block: [[_squared_lengths(block, root).max()]], True)
        if max(longest) * pilot.total_weight < max(3 * table.width + 30, size / ENOUGH_ROWS):
            return table.uniform_sample(size)
    return _by_leverage(table, root, size, importance)


def squared_correlations(table: Table) -> float:
    """The sum of a typical column's squared correlations with the others, from a few rows.

    For two standardised rows, the mean of (zᵢ · zⱼ)² is the sum of all squared correlations.
    """
    rows = table.uniform_sample(min(table.count, 128)).columns(slice(None)).astype(float)
    rows -= rows.mean(axis=0)
    rows /= np.sqrt(np.einsum("ij,ij->j", rows, rows) / len(rows))
    products = np.dot(rows, rows.T)
    np.fill_diagonal(products, 0.0)
    total = np.vdot(products, products) / (len(rows) * (len(rows) - 1) * table.width)
    # A column that is constant in these rows makes it NaN.
    return max(0.0, total - 1 - table.width / len(rows) ** 2) if total < np.inf else 1e9


def redraw_sample(objective: Objective, pilot: Table, theta: Array, size: int) -> Table:
    """A sample of the rows that carry the curvature at `theta`, or that could come to."""
    family, (coef, extra) = objective.family, objective.natural(theta)

    def curvature(block: Block) -> Array:
        terms = family.terms(block, offset_scores(block, coef), extra)
        next(terms), next(terms)
        return np.asarray(np.abs(family.curvatures(block, next(terms))).sum(axis=0))

    typical = pilot.total(lambda block: [curvature(block).sum()])[0] / pilot.total_weight

    def importance(block: Block) -> Array:
        return curvature(block) + weighted(0.2 * typical, block)

    return _by_leverage(objective.table, _whitening(pilot, importance), size, importance)


def _has_rare_class(pilot: Table, size: int) -> bool:
    counts = pilot.label_counts()
    if counts is None:
        return False
    fewest = counts[-max(2, pilot.predictors) :].min() if len(counts) >= pilot.predictors else 0
    return bool(fewest * size < ENOUGH_ROWS * pilot.count or fewest < 5)


def _columns_are_even(pilot: Table, size: int) -> bool:
    """Whether no column would rest on a few rows of a uniform sample."""

    def visit(block: Block) -> list[Any]:
        squares = np.square(block.X)
        return [squares.sum(axis=1), [squares.max(axis=1)]]

    sums, largest = pilot.total(visit, second_order=True, single=True)
    limit = max(30, size / ENOUGH_ROWS) / pilot.count
    return bool((np.max(largest, axis=0) < limit * sums).all())


def _whitening(pilot: Table, importance: Callable[[Block], Array]) -> Array:
    """Directions in which the pilot has unit spread. One that it has not seen is very long."""
    (gram,) = pilot.total(lambda block: [block.gram(importance(block))], second_order=True)
    scaled, scale = unit_diagonal(gram)
    scaled.flat[:: len(gram) + 1] += 1e-10
    return np.asarray(Curvature(scaled, 0.0).root * scale)


def _squared_lengths(block: Block, directions: Array) -> Array:
    lengths = block.scores(directions)
    return np.asarray(np.einsum("ij,ij->j", lengths, lengths))


def _by_leverage(
    table: Table, root: Array, size: int, importance: Callable[[Block], Array]
) -> Table:
    """Draw rows by importance times squared length, measured along the directions of `root`."""
    # A few fixed pseudo-random mixtures of them estimate that length well enough.
    mixtures = np.sin(np.arange(1, 1 + SKETCH_DIRECTIONS * len(root)) ** 2.0)
    sketch = mixtures.reshape(SKETCH_DIRECTIONS, -1) @ root * np.sqrt(1.3 * size / mixtures.size)
    floor = 0.35 * size / table.count
    return table.weighted_sample(
        lambda block: _squared_lengths(block, sketch) * importance(block) + floor, 2 * size
    )


def thinned(chance: Array, size: int) -> tuple[Array, Array]:
    """About `size` places drawn in proportion to `chance`, and the weight that each then needs."""
    chance = np.minimum(chance * (size / max(float(chance.sum()), 1e-300)), 1.0)
    places = np.flatnonzero(irregular(len(chance)) < chance)
    return places, 1.0 / chance[places]
