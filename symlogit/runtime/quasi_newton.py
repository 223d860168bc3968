"""L-BFGS, preconditioned. Each iteration is one first-order pass over all the rows.

A sample or a partial Hessian only steers: the gradient that decides when to stop is that of all
the data.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.lasso import steepest_slope
from symlogit.runtime.objective import Objective, Point, dot
from symlogit.runtime.preconditioners import ClassBlocks, Diagonal
from symlogit.runtime.progress import Outcome, Progress, line_search, rounding_error
from symlogit.runtime.secants import Secants
from symlogit.runtime.steering import Steering, passes_left

MAX_STEERED_PASSES = 200
MAX_SECANT_VALUES = 1_000_000


def _advance(
    objective: Objective, point: Point, found: Point, secants: Secants, progress: Progress
) -> Point:
    secants.add((found.theta - point.theta)[objective.free], found.gradient - point.gradient)
    progress.record(found)
    return found


def _rate(decrements: list[float], window: int) -> float:
    """By how much each of the last few passes has multiplied the decrement."""
    recent = decrements[-1 - window :]
    return float((recent[-1] / max(recent[0], 1e-300)) ** (1 / max(1, len(recent) - 1)))


def steered_by_hessian(
    objective: Objective, point: Point, steering: Steering, progress: Progress
) -> Outcome:
    secants, decrements, rate = Secants(20, objective.size), [], 0.0
    for _ in range(MAX_STEERED_PASSES):
        curvature = steering.curvature
        if not (curvature.regular or objective.penalty_weight):
            break
        if objective.l1:
            hessian = secants.corrected(curvature.definite())
            step, decrement = objective.proximal_step(point, hessian)
        else:
            step = -secants.solve(point.gradient, curvature.solve)
            step, decrement = objective.embedded(step), -dot(point.gradient, step)
        if decrement <= (rough := progress.rough_target(point)):
            return Outcome(replace(point, theta=point.theta + step), True)
        excess = decrement / max(rough, progress.target(objective, point), 1e-300)
        decrements.append(decrement)
        age, renewed = len(decrements) - 1, False
        rate = _rate(decrements, 2) if age else rate
        excess /= 1 - min(2 * rate, 0.6)  # where steps fall short, so does the decrement
        if excess > 1:
            renewed = age > 0 and steering.renewed(point.theta, excess, rate, age)
        elif (excess := excess * steering.doubt(point.theta)) > 1:
            renewed = steering.renewed_at_the_end(point.theta, excess, rate)
        # A step that is small in J but large in some score rests on a few rows alone.
        elif steering.source.reach(step) < 0.1:
            return Outcome(point, True)
        elif not objective.penalty_weight:
            break
        if renewed:
            secants, decrements = Secants(20, objective.size), []
            continue
        found = None if progress.exhausted else line_search(objective, point, step, decrement, 1)
        if found is None or found[1] < 1e-6:
            break
        point = _advance(objective, point, found[0], secants, progress)
    return Outcome(point, False)


def steered_by_parts(
    objective: Objective,
    kind: type[Diagonal | ClassBlocks],
    source: Objective,
    theta: Array,
    progress: Progress,
    rival: float,
) -> Outcome:
    """Steer by part of the Hessian, until the whole, which costs `rival` passes, looks sooner."""
    steer = kind(source, theta)
    point = steer.point if source is objective else objective.start(theta, 1)
    values = [point.value]
    decrements: list[float] = []
    secants = Secants(max(5, min(30, MAX_SECANT_VALUES // objective.size)), objective.size)
    # A diagonal is blind to columns that nearly repeat each other. Where the whole Hessian is
    # within reach, the last word is left to it, or to the ridge's bound.
    doubtful = kind is Diagonal and rival < math.inf and not (objective.l1 or progress.slack)
    while True:
        if objective.l1:
            assert isinstance(steer, Diagonal)
            step, decrement = _step_within_signs(objective, point, secants, steer)
        else:
            step = -secants.solve(point.gradient, steer.solve, rescale=True)
            step, decrement = objective.embedded(step), -dot(point.gradient, step)
        count, target = len(decrements), max(progress.target(objective, point), 1e-300)
        bound, window = objective.decrement_bound(point), 2 + count // 12
        if max(decrement, bound) <= target or decrement <= progress.rough_target(point) / 20:
            return Outcome(point, True)
        if decrement <= rounding_error(objective, point):
            return Outcome(point, not doubtful, settled=True)
        # The decrement can mislead, so recent gains must be small too.
        settled = count >= window and values[-1 - window] - point.value <= target
        if settled and decrement <= target / 4 and not doubtful:
            return Outcome(point, True)
        decrements.append(decrement)
        if count >= 3:
            rate, excess = _rate(decrements, 2 + count // 2), decrement / target
            left = passes_left(excess, rate)
            if doubtful and excess < 0.7 and passes_left(bound / target, rate) > rival / 2:
                return Outcome(point, False, settled=True)
            if count >= rival / 4 and left > 2 * rival + passes_left(excess, 0.1):
                break
            if count in steer.refreshes and left > 6:
                steer = kind(source, point.theta)
        found = None if progress.exhausted else line_search(objective, point, step, decrement, 1)
        if found is None:
            break
        point = _advance(objective, point, found[0], secants, progress)
        values.append(point.value)
    return Outcome(point, False)


def _step_within_signs(
    objective: Objective, point: Point, secants: Secants, steer: Diagonal
) -> tuple[Array, float]:
    """An L-BFGS step on the coefficients in play. One that would change sign stops at zero."""
    theta, penalty = point.theta[objective.free], objective.l1 * objective.penalised[objective.free]
    slope = steepest_slope(theta, point.gradient, penalty)
    in_play = (theta != 0) | (slope != 0) | (penalty == 0)
    places, signs = np.flatnonzero(in_play), np.sign(np.where(theta == 0, -slope, theta))

    def precondition(part: Array) -> Array:
        whole = np.zeros(len(theta))
        whole[places] = part
        return steer.solve(whole, in_play)[places]

    direction = np.zeros(len(theta))
    for solve in (
        partial(secants.restricted(places).solve, precondition=precondition, rescale=True),
        precondition,
    ):
        direction[places] = -solve(slope[places])
        for share in (1.0, 0.25, 1e-2, 1e-4, 1e-8):
            step = np.where(
                (penalty > 0) & ((theta + share * direction) * signs < 0), -theta, share * direction
            )
            if (decrement := -dot(slope, step)) > 0:
                return objective.embedded(step), decrement
    return np.zeros(len(point.theta)), 0.0
