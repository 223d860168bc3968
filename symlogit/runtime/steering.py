"""The Hessian that steers L-BFGS, and when a new one is worth its cost."""

import math

from symlogit.runtime.basics import Array
from symlogit.runtime.costs import Costs
from symlogit.runtime.curvature import Curvature
from symlogit.runtime.objective import Objective
from symlogit.runtime.sampling import redraw_sample

MAX_DRIFT = 2.5  # of any score, before a Hessian counts as stale
FRESH_RATE = 0.03  # what a pass leaves of the decrement, with a new Hessian of all the rows
SAMPLE_GROWTH = 3


def passes_left(excess: float, rate: float) -> float:
    """How many it takes to divide the decrement by `excess`, if each multiplies it by `rate`."""
    return math.log(max(excess, 1.0)) / -math.log(min(max(rate, 1e-9), 0.9))


class Steering:
    """`source` is the objective itself, or the same on a weighted sample of its rows."""

    def __init__(
        self, objective: Objective, source: Objective, theta: Array, nearby: Array | None = None
    ) -> None:
        """`nearby` is the source's Hessian a step from `theta`, for when a new one is dear."""
        self._objective, self.source, self._costs = objective, source, Costs(objective)
        self._single, self._drawn_at = True, objective.passes[1]
        if nearby is not None and len(nearby) and self._cost > 0.7:
            self._anchor, self.curvature = theta, Curvature(nearby)
        else:
            self._rebuild(theta)

    @property
    def _cost(self) -> float:
        return self._costs.hessian(self.source.table.count)

    def _rebuild(self, theta: Array) -> None:
        """In single precision, for as long as that resolves every direction."""
        self._anchor = theta
        if self._single:
            hessian = self.source.at(theta, 2, single=True).hessian
            self.curvature = Curvature(hessian, 1e-6, mend=False)
            self._single = self.curvature.regular
        if not self._single:
            needs_root = not (self.source.l1 and self.source.family.convex)
            self.curvature = Curvature(self.source.at(theta, 2).hessian, mend=needs_root)

    def doubt(self, theta: Array) -> float:
        """By how much the decrement may be too small, beyond what the target leaves room for.

        A row's curvature falls by at most about e for each unit that its score moves.
        """
        drift = 0.0 if theta is self._anchor else self.source.reach(theta - self._anchor)
        return math.exp(min(100.0, max(0.0, drift - MAX_DRIFT)))

    def renewed_at_the_end(self, theta: Array, excess: float, rate: float) -> bool:
        """Remove the doubt with a new Hessian, unless a few more passes outweigh it sooner."""
        if again := math.ceil(passes_left(excess, rate)) > self._cost:
            self._rebuild(theta)
        return again

    def renewed(self, theta: Array, excess: float, rate: float, age: int) -> bool:
        """Build a new Hessian, from more rows if need be, when it should save more than it costs.

        Far from the optimum it soon goes stale again, so the old one must first have served for
        passes worth about half of that cost.
        """
        objective = self._objective

        def pays(rows: int, cost: float, served: int) -> bool:
            noise = 2 * objective.size * (1 / rows - 1 / objective.table.count)
            saved = passes_left(excess, rate) - passes_left(excess, FRESH_RATE + noise)
            return saved > cost and 2 * served >= cost - 1

        again = pays(self.source.table.count, self._cost, age)
        if self.source is not objective and (again or rate > 0.3):
            # The fault lies with the sample if it has not gone stale, or has had its chances.
            again = again and self.doubt(theta) > 1
            (rows, cost), served = self._next_sample(), objective.passes[1] - self._drawn_at
            if pays(rows, cost, served) and (not again or served > 1 + cost / 2):
                again, self._drawn_at, pilot = True, objective.passes[1], self.source.table
                self.source = objective
                if rows < objective.table.count:
                    self.source = objective.on(redraw_sample(objective, pilot, theta, rows))
        if again:
            self._rebuild(theta)
        return again

    def _next_sample(self) -> tuple[int, float]:
        """Its rows, and the cost of drawing them and building their Hessian."""
        costs, everything = self._costs, self._objective.table.count
        rows = SAMPLE_GROWTH * self.source.table.count
        cost, whole = 2 + costs.hessian(rows), costs.hessian(everything)
        too_many = rows > min(everything / 2, costs.largest_sample) or whole < 1.5 * cost
        return (everything, whole) if too_many else (rows, cost)
