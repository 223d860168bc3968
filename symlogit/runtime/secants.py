"""The memory of L-BFGS."""

from collections.abc import Callable

import numpy as np

from symlogit.runtime.basics import Array


class Secants:
    """Recent steps and gradient changes, which correct a preconditioner.

    They are the rows of two matrices, so that a few products replace the usual two loops. That
    takes the inverse of the triangle whose entries are stepᵢ · changeⱼ, for i no later than j.
    """

    def __init__(self, length: int, size: int) -> None:
        self._steps, self._changes = np.empty((2, length, size))
        self._curvatures, self._inverse = np.zeros(length), np.zeros((length, length))
        self._added = 0

    def add(self, step: Array, change: Array) -> None:
        if not (curvature := np.dot(step, change)) > 0:
            return
        slot, self._added = self._added % len(self._steps), self._added + 1
        self._steps[slot], self._changes[slot], self._curvatures[slot] = step, change, curvature
        inverse = self._inverse[: self._added, : self._added]
        inverse[slot] = 0.0  # the oldest pair has no other entries
        inverse[:, slot] = np.dot(inverse, np.dot(self._steps[: self._added], change)) / -curvature
        inverse[slot, slot] = 1 / curvature

    @property
    def _oldest_first(self) -> list[int]:
        return [number % len(self._steps) for number in range(self._added)[-len(self._steps) :]]

    def restricted(self, places: Array) -> Secants:
        order = np.array(self._oldest_first, int)[:, None]
        steps, changes = self._steps[order, places], self._changes[order, places]
        products = np.dot(steps, changes.T)
        (kept,) = (products.diagonal() > 0).nonzero()
        secants = Secants(0, 0)
        secants._steps, secants._changes, secants._added = steps[kept], changes[kept], len(kept)
        secants._curvatures = products.diagonal()[kept]
        secants._inverse = np.linalg.inv(np.triu(products[kept][:, kept]))
        return secants

    def solve(
        self, gradient: Array, precondition: Callable[[Array], Array], rescale: bool = False
    ) -> Array:
        if not (count := self._added):
            return precondition(gradient)
        steps, changes = self._steps[:count], self._changes[:count]
        inverse, curvatures = self._inverse[:count, :count], self._curvatures[:count]
        shares = np.dot(inverse, np.dot(steps, gradient))
        direction = precondition(gradient - np.dot(shares, changes))
        if rescale:
            last = (count - 1) % len(self._steps)
            direction *= curvatures[last] / np.dot(changes[last], precondition(changes[last]))
        direction += np.dot(
            np.dot(curvatures * shares - np.dot(changes, direction), inverse), steps
        )
        return direction

    def corrected(self, hessian: Array) -> Array:
        for slot in self._oldest_first:
            hessian = with_secant(hessian, self._steps[slot], self._changes[slot])
        return hessian


def with_secant(hessian: Array, step: Array, change: Array) -> Array:
    """The BFGS update, which makes the Hessian map the step to the change in the gradient."""
    vectors = np.array((change, np.dot(hessian, step)))
    curvatures = np.dot(vectors, step)
    if not curvatures.min() > 0:
        return hessian
    updated: Array = np.dot(vectors.T * ((1, -1) / curvatures), vectors)
    updated += hessian
    return updated
