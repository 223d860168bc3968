"""Cheap stand-ins for the Hessian, for problems with too many parameters to build it.

Each is built during an ordinary pass, and keeps the point that the pass gave.
"""

from typing import Any

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.blocks import Block
from symlogit.runtime.curvature import Curvature
from symlogit.runtime.objective import Objective
from symlogit.runtime.sampling import thinned
from symlogit.runtime.threads import summed

ROWS_FOR_EACH_COLUMN = 5
FEWEST_ROWS = 4000


class Diagonal:
    """The Hessian's diagonal, once every column has a curvature-weighted mean of zero."""

    refreshes = (12, 36, 108, 324)  # the iterations at which it may be built again

    def __init__(self, objective: Objective, theta: Array) -> None:
        def rider(block: Block, curvatures: Array, extra_slopes: Array) -> list[Any]:
            information = np.square(extra_slopes).sum(axis=1) / objective.row_weight
            return [block.squares(curvatures), block.project(curvatures), information]

        self.point = objective.start(theta, 1, rider)
        squares, sums, information = self.point.ridden
        self._objective = objective
        has_intercept = ~objective.split(objective.fixed)[0][:, :1]
        self._means = sums[:, 1:] / np.maximum(sums[:, :1], 1e-300) * has_intercept
        squares[:, 1:] -= self._means * sums[:, 1:]
        self.diagonal = np.append(np.abs(squares), information) + objective.l2 * objective.penalised
        self.diagonal[objective.logged] *= np.exp(2 * theta[objective.logged])
        self.diagonal[self.diagonal < 1e-250] = 1.0

    def solve(self, gradient: Array, among: Array | None = None) -> Array:
        """`among` marks the free parameters that may move."""
        objective = self._objective
        step = objective.embedded(gradient).copy()
        rows = objective.split(step)[0]
        rows[:, 1:] -= rows[:, :1] * self._means
        step /= self.diagonal
        if among is not None:
            step[objective.free] *= among
        rows[:, 0] -= np.einsum("ij,ij->i", rows[:, 1:], self._means)
        return step[objective.free]


class ClassBlocks:
    """One block for each class, from the rows that still have curvature in that class."""

    refreshes = (4, 12, 30, 70, 200)

    def __init__(self, objective: Objective, theta: Array) -> None:
        table, self._objective = objective.table, objective

        def rider(block: Block, curvatures: Array, extra_slopes: Array) -> list[Any]:
            return [[curvatures.astype(np.float32)], block.squares(curvatures)]

        self.point = objective.start(theta, 1, rider)
        parts, squares = self.point.ridden
        size = max(FEWEST_ROWS, ROWS_FOR_EACH_COLUMN * table.width)

        def root(number: int) -> list[Any]:
            curvatures = np.concatenate([part[number] for part in parts])
            rows, factors = thinned(curvatures, size)
            gram = table.gram_of(rows, curvatures[rows] * factors)
            diagonal = gram.reshape(-1)[:: len(gram) + 1]
            # The rows drawn can miss those of a rare dummy.
            diagonal += np.maximum(0.0, 0.8 * squares[number] - diagonal)
            # Single precision cannot resolve less than this, and a preconditioner need not.
            diagonal *= 1 + 1e-5
            diagonal[1:] += objective.l2
            return [[Curvature(gram).root.astype(np.float32)]]

        totals = squares[:, 0]
        if objective.split(theta)[0][:, 1:].any():
            self._roots = summed(root, range(table.predictors))[0]
            self._scales = np.ones((1, 1))
        else:  # with no slopes yet, the blocks are multiples of each other
            typical = np.argsort(totals)[len(totals) // 2]
            self._roots, self._scales = (
                root(typical)[0] * len(totals),
                totals[typical] / totals[:, None],
            )
        # The blocks treat all classes alike, so a class held at zero gets its share and is then
        # undone.
        held = objective.split(objective.fixed)[0].sum(axis=1)
        self._anchor = held.argmax() if objective.centred_penalty else None

    def solve(self, gradient: Array) -> Array:
        objective = self._objective
        step = objective.embedded(gradient).copy()
        rows = objective.split(step)[0]
        if self._anchor is not None:
            rows[self._anchor] = -rows.sum(axis=0)
        pairs = zip(rows.astype(np.float32), self._roots, strict=True)
        rows[:] = self._scales * [np.dot(np.dot(root, row), root) for row, root in pairs]
        if self._anchor is not None:
            rows -= rows[self._anchor].copy()
        return step[objective.free]
