"""Minimise a quadratic model plus an L1 penalty, exactly, so that zeros are exact."""

from dataclasses import dataclass

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.curvature import unit_diagonal

MANY_CROSSING = 8


def steepest_slope(theta: Array, gradient: Array, penalty: Array) -> Array:
    """The shortest subgradient. It is zero everywhere exactly at the optimum."""
    return np.asarray(
        gradient
        + np.where(theta == 0, np.clip(-gradient, -penalty, penalty), penalty * np.sign(theta))
    )


def lasso_step(theta: Array, gradient: Array, hessian: Array, penalty: Array) -> Array:
    """The d that minimises gᵀd + ½ dᵀHd + Σ penalty·|θ + d|."""
    matrix, scale = unit_diagonal(hessian)
    matrix.flat[:: len(theta) + 1] += 1e-11  # lets a step run along a flat direction
    model = LassoModel(matrix, theta / scale, gradient * scale, penalty * scale)
    point = model.minimum()
    return np.where(point == 0, -theta, (point - model.start) * scale)


@dataclass
class LassoModel:
    """An active-set method: each round fixes the signs and solves on the coefficients in play."""

    matrix: Array
    start: Array
    gradient: Array
    penalty: Array

    def slope(self, point: Array) -> Array:
        return np.asarray(self.gradient + np.dot(self.matrix, point - self.start))

    def value(self, point: Array) -> float:
        smooth = np.dot(point - self.start, self.gradient + self.slope(point)) / 2
        return float(smooth + np.dot(self.penalty, np.abs(point) - np.abs(self.start)))

    def minimum(self) -> Array:
        point, slope, free = self.start, self.gradient, self.penalty == 0
        solved, next_bold = False, 0
        for number in range(100 + 10 * len(point)):
            in_play = (point != 0) | free
            urge = (np.abs(slope) - self.penalty * (1 + 1e-10)) * ~in_play
            entering = urge > 0
            if solved and not np.count_nonzero(entering):
                break
            signs = np.sign(np.where(in_play, point, -slope))
            descent, active = -slope - self.penalty * signs, in_play | entering
            trial = self._solved(point, descent, active)
            crossing = (trial * signs < 0) > free
            if not (count := np.count_nonzero(crossing)):
                point, slope, solved = trial, self.slope(trial), True
                continue
            if number == 0 and count > MANY_CROSSING and len(point) > 60:
                point = min(point, self._approached(), key=self.value)
                slope = self.slope(point)
                continue
            if number >= next_bold:
                bold = self._without_crossing(point, descent, active > crossing, signs * ~free)
                if self.value(bold) < self.value(point):
                    point, slope, solved = bold, self.slope(bold), True
                    continue
                next_bold = 2 * number + 2
            while (backwards := entering & crossing).any():
                # Once the rest is solved, the strongest newcomer alone moves the right way.
                lone = solved and entering.sum() > 1 and not (entering > backwards).any()
                entering = np.arange(len(urge)) == urge.argmax() if lone else entering > backwards
                trial = self._solved(point, descent, in_play | entering)
                crossing = (trial * signs < 0) > free
            if not (solved := not crossing.any()):
                trial = self._short_of_crossing(point, trial, crossing)
            if (trial == point).all():
                break
            point, slope = trial, self.slope(trial)
        return point

    def _solved(self, point: Array, descent: Array, active: Array) -> Array:
        (places,), trial = active.nonzero(), point.copy()
        matrix = self.matrix.take(places, 0).take(places, 1)
        trial[places] += np.linalg.solve(matrix, descent[places])
        return trial

    def _without_crossing(self, point: Array, descent: Array, active: Array, signs: Array) -> Array:
        """Drop all that would change sign at once. That is usually, but not always, a gain."""
        while True:
            base = point * active
            trial = self._solved(base, descent + np.dot(self.matrix, point - base), active)
            if not np.count_nonzero(crossing := trial * signs < 0):
                return trial
            active = active > crossing

    def _short_of_crossing(self, point: Array, trial: Array, crossing: Array) -> Array:
        """Move as far as the signs hold, or set all that cross to zero if that is better."""
        shares = np.where(crossing, point / np.where(crossing, point - trial, 1.0), np.inf)
        nearer = np.where(shares == shares.min(), 0.0, point + shares.min() * (trial - point))
        return min(np.where(crossing, 0.0, trial), nearer, key=self.value)

    def _approached(self) -> Array:
        """Accelerated soft-thresholding, which guesses most signs for the cost of two solves."""
        matrix = self.matrix.astype(np.float32)
        vector = np.sin(np.arange(1, len(matrix) + 1, dtype=np.float32) ** 2)
        for _ in range(6):  # for the largest eigenvalue
            vector = np.dot(matrix, vector / np.sqrt(np.dot(vector, vector)))
        rate = 0.85 / np.sqrt(np.dot(vector, vector))
        matrix *= -rate
        matrix.flat[:: len(vector) + 1] += 1
        point = ahead = self.start.astype(np.float32)
        shift = (-rate * self.slope(0 * self.start)).astype(np.float32)
        high = (rate * self.penalty).astype(np.float32)
        low = -high
        for number in range(len(point) // 2):
            moved = np.dot(matrix, ahead) + shift
            moved -= np.minimum(np.maximum(moved, low), high)
            point, ahead = moved, moved + (moved - point) * (number / (number + 3))
        return point.astype(float)
