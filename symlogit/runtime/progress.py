"""What every solver shares: when to stop, how far to step, and what it reports."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from symlogit.runtime.basics import Array
from symlogit.runtime.objective import Objective, Point

ROUGH_SHARE = 0.05


@dataclass
class Progress:
    """The state of one fit. Solvers hand it on to each other."""

    tol: float
    max_iter: int
    callback: Callable[[Point], object] | None = None
    slack: float = 0.0  # for a rough answer: the decrement at which one unchecked step is enough
    history: list[float] = field(default_factory=list)

    @property
    def exhausted(self) -> bool:
        return len(self.history) >= self.max_iter

    def record(self, point: Point) -> None:
        self.history.append(point.value)
        if self.callback:
            self.callback(point)

    def rough_target(self, point: Point) -> float:
        """Nearly separated data has so small a J that the slack alone would stop too soon."""
        return min(self.slack, ROUGH_SHARE * abs(point.value))

    def target(self, objective: Objective, point: Point) -> float:
        """The largest Newton decrement gᵀH⁻¹g at which to stop.

        J lies half a decrement above its minimum, or up to a whole one where rows saturate. An
        estimate lies the root of a decrement from the optimum, in standard errors.
        """
        relative = self.tol * max(abs(point.value), 1e-6 * objective.loss_unit)
        absolute = (
            math.inf if objective.penalty_weight else 25 * self.tol * objective.information_unit
        )
        return min(relative, absolute)


@dataclass
class Outcome:
    point: Point
    converged: bool
    runaway: Array | None = None  # a direction in which J never rises again
    boundary: Array | None = None  # marks the extra parameters that are best at an end
    is_flat: bool = False  # `runaway` is only a direction without curvature
    settled: bool = False  # not converged only because its own decrement cannot be trusted


Minimiser = Callable[[Objective, Array, Progress], Outcome]


def rounding_error(objective: Objective, point: Point) -> float:
    """How much two values of J may differ and still be the same."""
    return 4e-15 * (abs(point.value) + abs(objective.constant) + objective.loss_unit)


def line_search(
    objective: Objective, point: Point, step: Array, decrement: float, order: int
) -> tuple[Point, float] | None:
    """The first point along the step that lowers J enough, and the share of the step taken."""
    share, noise = 1.0, rounding_error(objective, point)
    for attempt in range(60):
        trial = objective.at(point.theta + share * step, order if attempt == 0 or order < 2 else 0)
        rise = trial.value - point.value if trial.finite else math.inf
        if rise <= noise - 1e-4 * share * decrement:
            return (trial if attempt == 0 or order < 2 else objective.at(trial.theta, order)), share
        if share * decrement < noise:
            break
        best = 0.5 * share * decrement / (rise + share * decrement) if math.isfinite(rise) else 0
        share *= min(0.5, max(0.1, best))
    return None
