"""Follow the optimum as the L1 penalty changes.

The gradient and the Hessian leave that penalty out, so both carry over from one fit to the next.
"""

import math
from dataclasses import replace

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.costs import Costs
from symlogit.runtime.objective import Objective, Point
from symlogit.runtime.progress import Outcome, Progress, line_search
from symlogit.runtime.sampling import draw_sample
from symlogit.runtime.secants import with_secant
from symlogit.runtime.solve import MAX_DENSE_PARAMETERS, has_many_columns, minimise, minimise_all
from symlogit.runtime.steering import MAX_DRIFT
from symlogit.runtime.table import Table
from symlogit.runtime.working_sets import WorkingSets

AFFORDABLE_HESSIAN = 40  # passes
FRESH_PASSES = 2  # what a fit takes with a new Hessian
MAX_FOLLOWED_PASSES = 12
ROWS_FOR_EACH_PARAMETER = 100
SPARE_COLUMNS = 0.3


class Follower:
    """Has `minimise` for one objective after another, which differ only in `l1`."""

    def __init__(self) -> None:
        self._steps = ProximalSteps()
        self._sets = WorkingSets(self._steps.minimise, SPARE_COLUMNS)
        self._point: Point | None = None

    def minimise(self, objective: Objective, theta: Array, progress: Progress) -> Outcome:
        last, self._point = self._point, None
        if not (objective.l1 and objective.family.convex):
            return minimise(objective, theta, progress)
        if not has_many_columns(objective):
            return self._steps.minimise(objective, theta, progress)
        outcome = self._sets.solve(objective, _resumed(objective, theta, last), progress)
        self._point = outcome.point
        return outcome


def _resumed(objective: Objective, theta: Array, last: Point | None) -> Point:
    if last is None or not len(last.gradient) or not _same(last.theta, theta):
        return objective.start(theta, 1)
    return replace(last, value=last.loss + objective.penalty(last.theta))


def _same(a: Array, b: Array) -> bool:
    """Up to the rounding of a change of coordinates."""
    return a.shape == b.shape and bool(np.abs(a - b).max() <= 1e-9 * np.abs(a).max())


class ProximalSteps:
    """Quasi-Newton steps on all the columns. What they cannot settle goes to the usual solver."""

    def __init__(self) -> None:
        self._table: Table | None = None
        self._point: Point | None = None

    def minimise(self, objective: Objective, theta: Array, progress: Progress) -> Outcome:
        if objective.table is not self._table:
            self._plan(objective)
        outcome = None
        if self._cost < AFFORDABLE_HESSIAN:
            outcome = self._stepped(objective, _resumed(objective, theta, self._point), progress)
            theta = outcome.point.theta
        if outcome is None or not (outcome.converged or progress.exhausted):
            outcome, self._wasted = minimise_all(objective, theta, progress), math.inf
        self._point = outcome.point
        return outcome

    def _plan(self, objective: Objective) -> None:
        costs, self._table, self._point = Costs(objective), objective.table, None
        rows = min(max(4000, ROWS_FOR_EACH_PARAMETER * objective.size), costs.largest_sample)
        sampled = 10 * objective.size < rows < objective.table.count / 3
        self._source = objective.on(draw_sample(objective, rows)) if sampled else objective
        dense = objective.size <= MAX_DENSE_PARAMETERS
        self._cost = costs.hessian(self._source.table.count) if dense else math.inf
        self._wasted = math.inf  # passes that a new Hessian would have saved

    def _stepped(self, objective: Objective, point: Point, progress: Progress) -> Outcome:
        for passes in range(MAX_FOLLOWED_PASSES):
            if 2 * self._wasted >= self._cost:
                self._anchor, self._wasted = point.theta, 0
                self._hessian = self._source.at(point.theta, 2).hessian
            step, decrement = objective.proximal_step(point, self._hessian)
            if decrement <= progress.target(objective, point):
                if self._source.reach(point.theta - self._anchor) > MAX_DRIFT:
                    self._wasted = math.inf
                    continue
                return Outcome(point, self._source.reach(step) < 0.1)
            found = (
                None if progress.exhausted else line_search(objective, point, step, decrement, 1)
            )
            if found is None:
                break
            moved, change = found[0].theta - point.theta, found[0].gradient - point.gradient
            self._hessian = with_secant(self._hessian, moved[objective.free], change)
            point, self._wasted = found[0], self._wasted + (passes >= FRESH_PASSES)
            progress.record(point)
        return Outcome(point, False)
