"""Newton's method with the exact Hessian. It is the last word on every hard problem.

Near a finite optimum the steps shrink as fast as the decrement. Where the data is separated the
decrement vanishes but the steps do not, and J never rises however far one follows them.
"""

from dataclasses import replace

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.curvature import Curvature
from symlogit.runtime.objective import Objective, Point, dot
from symlogit.runtime.progress import Outcome, Progress, line_search, rounding_error

LEAP = 100.0  # Newton steps
LEAPS_TO_INFINITY = 3
SMALL_REACH = 0.03
MAX_LOG_TRAVEL = 27.0


def newton(objective: Objective, point: Point, progress: Progress) -> Outcome:
    """`point` must hold a Hessian."""
    unit, convex, logs = (
        objective.loss_unit,
        objective.family.convex,
        point.theta[objective.logged],
    )
    radius, previous, leapt, idle_leaps = 2.0, np.inf, False, 0
    while True:
        curvature = Curvature(point.hessian)
        step, decrement = objective.newton_step(point, curvature)
        if decrement <= progress.rough_target(point) > 0:
            return Outcome(replace(point, theta=point.theta + step), True)
        target, moved = progress.target(objective, point), None
        if decrement <= max(target, 0.1 * unit):
            reach = objective.reach(step)
            if decrement <= target and len(curvature.falling) and not (convex or objective.l1):
                step, decrement = _off_the_saddle(objective, point, curvature), 1e-3 * unit
            elif not (curvature.regular or objective.penalty_weight):
                if decrement < 1e-9 * unit:
                    return Outcome(
                        point, False, objective.embedded(curvature.weakest), is_flat=True
                    )
            elif reach < (1e-3 if leapt else SMALL_REACH):
                if progress.exhausted:
                    return Outcome(point, decrement <= target)
                if last := _finished(objective, point, curvature, step, decrement, progress):
                    return Outcome(last, True)
            elif objective.family.extras and objective.reach(step, extras=False) < 1e-3:
                if decrement <= max(0.1 * target, rounding_error(objective, point)):
                    boundary = objective.scale_extras(step) > 0.3
                    return Outcome(point, True, boundary=boundary if boundary.any() else None)
            elif decrement < 1e-3 * unit and (leapt or decrement > 1e-2 * previous):
                moved = _leap(objective, point, step)
                if moved and _flat_far_on(objective, point, step):
                    return Outcome(moved, False, step)
                leapt, idle_leaps = (
                    leapt or bool(moved),
                    idle_leaps + bool(moved and decrement < 1e-12 * unit),
                )
            if idle_leaps >= LEAPS_TO_INFINITY:
                held = objective.penalised * (objective.penalty_weight > 0)
                return Outcome(point, False, step * (1 - held))
            stalled = moved is None and 0.9 * previous < decrement <= target and not idle_leaps
            if stalled and (curvature.regular or objective.penalty_weight):
                return Outcome(point, True)
        elif len(logs) and np.abs(point.theta[objective.logged] - logs).max() > MAX_LOG_TRAVEL:
            return Outcome(
                point, False, step * (1 - objective.penalised)
            )  # as when a variance falls to 0
        if progress.exhausted:
            return Outcome(point, False)
        previous = np.inf if moved else decrement
        if moved is None:
            share = 1.0
            if not convex and (decrement > 0.1 * unit or not curvature.regular):
                share = min(1.0, radius / max(objective.typical_reach(step), 1e-300))
            found = line_search(objective, point, share * step, share * decrement, 2)
            if found is None and convex and not (curvature.regular or objective.penalty_weight):
                return Outcome(point, False, objective.embedded(curvature.weakest))
            if found is None:
                return Outcome(
                    point, decrement <= max(target, 1e3 * rounding_error(objective, point))
                )
            moved = found[0]
            radius = max(1.0, radius * (2.0 if share < found[1] == 1 else found[1]))
        point = moved
        progress.record(point)


def _leap(objective: Objective, point: Point, step: Array) -> Point | None:
    """The point many steps on, unless J is higher there."""
    leap = LEAP * step
    leap[objective.logged] = 0.0
    far = objective.at(point.theta + leap, 2)
    return (
        far if far.finite and far.value <= point.value + rounding_error(objective, point) else None
    )


def _flat_far_on(objective: Objective, point: Point, step: Array) -> bool:
    """Whether some direction has no curvature at all once the rows that the step frees are gone.

    This settles separation at the first leap, after which further steps would be rounding noise.
    """
    if objective.penalty_weight or not objective.family.convex:
        return False
    far = objective.at(point.theta + 10 * LEAP * step, 2)
    dead = far.hessian.diagonal().min() < 1e-250
    return far.finite and bool(dead or not Curvature(far.hessian, mend=False).regular)


def _finished(
    objective: Objective,
    point: Point,
    curvature: Curvature,
    step: Array,
    decrement: float,
    progress: Progress,
) -> Point | None:
    """Once the scores barely move, the Hessian barely changes, and it serves for the last steps."""
    visited: list[Point] = []
    target = progress.target(objective, point)
    while decrement > target or (not visited and decrement > 1e-12 * abs(point.value)):
        if len(progress.history) + len(visited) >= progress.max_iter:
            break
        point, previous = objective.at(point.theta + step), decrement
        step, decrement = objective.newton_step(point, curvature)
        if not (point.finite and decrement < 0.01 * previous) and not decrement <= target:
            return None
        visited.append(point)
    if decrement > target:
        return None
    if len(progress.history) + len(visited) < progress.max_iter:
        # What is left of J is known to rounding from the quadratic model, without another pass.
        theta, free = point.theta + step, step[objective.free]
        value = point.value - decrement + 0.5 * dot(free, curvature.hessian @ free)
        visited.append(Point(theta, value, value - objective.penalty(theta), theta[:0], theta[:0]))
    for reached in visited:
        progress.record(reached)
    return visited[-1] if visited else point


def _off_the_saddle(objective: Objective, point: Point, curvature: Curvature) -> Array:
    direction = curvature.falling[0]
    return objective.embedded(-direction if direction @ point.gradient > 0 else direction)
