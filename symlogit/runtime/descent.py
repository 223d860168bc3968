"""Plain gradient descent, θ ← θ − α ∇J(θ), as the textbooks give it."""

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.curvature import Curvature
from symlogit.runtime.objective import Objective
from symlogit.runtime.progress import Outcome, Progress


def gradient_descent(
    objective: Objective, theta: Array, learning_rate: float | None, progress: Progress
) -> Outcome:
    """The default rate is 1 over the largest curvature at the start."""
    point = objective.start(theta, 1 if learning_rate else 2)
    rate = learning_rate or 1 / float(np.abs(np.linalg.eigvalsh(point.hessian)).max())
    next_test = 0
    while not progress.exhausted:
        moved = objective.at(point.theta - rate * objective.embedded(point.gradient))
        if not moved.finite:
            break
        gain, point = point.value - moved.value, moved
        progress.record(point)
        target = progress.target(objective, point)
        # A small gain may only mean a small rate, so Newton's decrement has the last word.
        if abs(gain) <= target and (len(progress.history) >= next_test or progress.exhausted):
            next_test = len(progress.history) * 9 // 8 + 1
            step, decrement = objective.newton_step(
                point, Curvature(objective.at(point.theta, 2).hessian)
            )
            if decrement <= target and objective.reach(step) < 0.1:
                return Outcome(point, True)
    return Outcome(point, False)
