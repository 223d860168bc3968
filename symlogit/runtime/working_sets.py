"""With an L1 penalty on very many columns, solve on those in use and the likeliest others."""

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.objective import Objective, Point
from symlogit.runtime.progress import Minimiser, Outcome, Progress

SMALL_COPY = 3_000_000  # values


class WorkingSets:
    """It keeps its columns for the next penalty. `spare` is a share to add with that in mind."""

    def __init__(self, minimise: Minimiser, spare: float = 0.0) -> None:
        self._minimise, self._spare = minimise, spare
        self._columns: Array = np.zeros(0, int)

    def solve(self, objective: Objective, point: Point, progress: Progress) -> Outcome:
        solved, exact = np.zeros(objective.table.width, bool), False
        while not progress.exhausted:
            rows = objective.split(point.theta)[0][:, 1:]
            slopes = objective.split(objective.embedded(point.gradient))[0][:, 1:]
            used, pull = np.asarray(rows.any(axis=0)), np.abs(slopes).max(axis=0)
            wanted = used | (pull > objective.l1)
            missing = int(np.count_nonzero(wanted > solved))
            if exact and not missing:
                return Outcome(point, True)
            if not len(self._columns) or wanted[self._columns].sum() < wanted.sum():
                self._choose(objective, used, pull)
            # While many columns are still missing, a rough answer on these is enough.
            exact = bool(self._spare or missing <= 0.02 * used.sum())
            share = min(1.0, missing / max(1, int(used.sum())))
            slack = 0.0 if exact else 0.05 * share**2 * abs(point.value)
            theta, converged = self._on_columns(
                objective, point.theta, Progress(progress.tol, progress.max_iter, slack=slack)
            )
            point, solved[:] = objective.at(theta), False
            solved[self._columns] = True
            progress.record(point)
            if not converged:
                break
        return Outcome(point, False)

    def _on_columns(
        self, objective: Objective, theta: Array, progress: Progress
    ) -> tuple[Array, bool]:
        slopes = objective.split(theta)[0][:, 1:]
        smaller, start = objective.with_columns(self._table, theta, slopes[:, self._columns])
        outcome = self._minimise(smaller, start, progress)
        part, extra = smaller.split(outcome.point.theta)
        whole = np.zeros((len(slopes), objective.table.width + 1))
        whole[:, np.append(0, self._columns + 1)] = part
        return np.append(whole, extra), outcome.converged

    def _choose(self, objective: Objective, used: Array, pull: Array) -> None:
        table, count = objective.table, int(used.sum())
        newcomers = 1.5 * np.count_nonzero((pull > objective.l1) > used) + self._spare * count + 10
        room = table.width if table.sparse else max(100, count)
        size = count + min(room, int(newcomers))
        # A copy of half the columns would not pay, and a large one must stay a small part of X.
        small = table.sparse or size * table.count <= SMALL_COPY
        self._columns, self._table = np.arange(table.width), table
        if size <= (0.5 if small else 0.1) * table.width:
            self._columns = np.sort(np.argpartition(-np.where(used, np.inf, pull), size)[:size])
            self._table = table.with_columns(self._columns)
