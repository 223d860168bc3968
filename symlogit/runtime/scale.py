"""Penalised fits of a likelihood with a scale parameter, such as the σ of a normal.

Fitted jointly, the penalty would grow with σ². So the other parameters are fitted at unit scale,
and the scale is estimated afterwards.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.initialization import calibrate_units, generate_starts
from symlogit.runtime.newton import newton
from symlogit.runtime.objective import Objective, Point
from symlogit.runtime.progress import Outcome, Progress


class UnitScale:
    """`objective` is J without the scale parameters, which `is_scale` marks in `full`."""

    def __init__(self, full: Objective) -> None:
        family, self.full = full.family, full
        variables = family.variables
        kept = [n for n, name in enumerate(variables) if name not in family.unit_scale]
        self.is_scale = np.zeros(len(full.fixed), dtype=bool)
        full.split(self.is_scale)[1][:] = [name in family.unit_scale for name in family.extras]

        def run_kernel(y: Array, *values: Any) -> Iterator[Any]:
            given = iter(values)
            inputs = (
                family.unit_scale[n] if n in family.unit_scale else next(given) for n in variables
            )
            terms = family.kernel(y, *inputs)
            yield next(terms)
            first = next(terms)
            yield [first[a] for a in kept]
            second = next(terms)
            yield [[second[a][b] for b in kept if b <= a] for a in kept]

        unit_family = replace(
            family,
            kernel=run_kernel,
            constant=None,
            extras=tuple(name for name in family.extras if name not in family.unit_scale),
            unit_scale=frozendict(),
            convex=family.convex_at_unit_scale,
            is_loss=True,
        )
        is_logged = np.isin(np.arange(len(full.fixed)), full.logged)
        self.objective = replace(
            full,
            family=unit_family,
            fixed=full.fixed[~self.is_scale],
            logged=np.flatnonzero(is_logged[~self.is_scale]),
            units=full.units[kept],
        )

    def insert_scale(self, point: Point) -> Point:
        """Return a point of `objective` as one of `full`, at unit scale."""
        theta = np.zeros(len(self.is_scale))
        theta[self.is_scale] = list(self.full.family.unit_scale.values())
        theta[self.full.logged] = 0.0
        theta[~self.is_scale] = point.theta
        return replace(point, theta=theta, loss=point.loss + self.full.constant)

    def estimate_scale(self, outcome: Outcome) -> Outcome:
        """Return the outcome for `full`, with the best scale for the scores of `outcome`."""
        point = self.insert_scale(outcome.point)
        if outcome.runaway is not None:
            direction = np.zeros(len(point.theta))
            direction[~self.is_scale] = outcome.runaway
            return replace(outcome, point=point, runaway=direction)
        objective, theta = self.full.fix_scores(point.theta)
        is_scale = self.full.split(self.is_scale)[1]
        objective.split(objective.fixed)[0][:] = True
        objective.split(objective.fixed)[1][:] = ~is_scale
        start = next(generate_starts(objective, theta))
        calibrate_units(objective, start)
        found = newton(objective, objective.start(start, 2), Progress(1e-10, 200))
        theta = point.theta.copy()
        self.full.split(theta)[1][:] = objective.split(found.point.theta)[1]
        # The likelihood of a constant y has no maximum in the scale, but its coefficients stand.
        boundary = is_scale if found.boundary is not None or not found.converged else None
        point = replace(point, theta=theta, loss=found.point.loss)
        return Outcome(point, outcome.converged, boundary=boundary)

    def compute_hessian(self, theta: Array) -> Array:
        """Return the Hessian at the estimated scale, with the penalty scaled as the loss is."""
        full, free = self.full, self.full.free
        hessian = replace(full, l2=0.0).at(theta, 2).hessian
        is_scale, unit = self.is_scale[free], replace(self.objective, l2=0.0)
        unit_trace = np.trace(unit.at(theta[~self.is_scale], 2).hessian)
        factor = hessian.diagonal()[~is_scale].sum() / unit_trace
        hessian = hessian + np.diag(factor * full.l2 * full.penalised[free])
        return np.asarray(hessian * (is_scale == is_scale[:, None]))
