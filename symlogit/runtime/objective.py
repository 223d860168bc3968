"""The objective J and its derivatives, in the solver's coordinates.

There each intercept is the score at the centre of the data, and a positive parameter is its log.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.blocks import Block
from symlogit.runtime.curvature import Curvature
from symlogit.runtime.family import Family, weighted
from symlogit.runtime.lasso import lasso_step
from symlogit.runtime.table import Table

# More sums for a first-order pass, from a block, its rows' curvature in each predictor, and their
# slope in each extra parameter.
Rider = Callable[[Block, Array, Array], list[Any]]


class NotFiniteError(ArithmeticError):
    """J or its gradient is not finite where a solver is to start."""


@dataclass
class Point:
    """J at `theta`, with as many derivatives as were asked for, over the free parameters."""

    theta: Array
    value: float
    loss: float
    gradient: Array
    hessian: Array
    ridden: Sequence[Any] = ()  # the sums of a rider

    @property
    def finite(self) -> bool:
        """NaN or infinity anywhere in X reaches the gradient, so no pass need look for them."""
        return math.isfinite(self.value + self.gradient.sum())


@dataclass
class Objective:
    family: Family
    table: Table
    fixed: Array  # for each parameter, whether it keeps its starting value
    logged: Array  # the places of parameters that are held as logs
    units: Array  # the size of a large change in each score, and then in each extra parameter
    l2: float = 0.0
    l1: float = 0.0
    centred_penalty: bool = False  # penalise each coefficient less its mean over the classes
    dispersion: float = 1.0  # the size of one row's loss, where that has the units of y
    weight_unit: float = 1.0  # the weight that stands for one observation
    dropped: list[int] = field(default_factory=list)
    passes: list[int] = field(default_factory=lambda: [0, 0, 0])  # by the order of derivative

    def on(self, table: Table) -> Objective:
        """The same J on a sample of the rows."""
        return replace(self, table=table, fixed=self.fixed.copy(), passes=[0, 0, 0])

    def with_columns(self, table: Table, theta: Array, coef: Array) -> tuple[Objective, Array]:
        """The same J on other columns, and `theta` with `coef` as their coefficients."""
        (held, held_extra), (rows, extra) = self.split(self.fixed), self.split(theta)
        whole = held[:, 1:].all(axis=1, keepdims=True)
        fixed = np.append(np.hstack((held[:, :1], whole.repeat(table.width, axis=1))), held_extra)
        logged = self.logged + len(fixed) - len(theta)
        smaller = replace(self, table=table, fixed=fixed, logged=logged, passes=[0, 0, 0])
        return smaller, np.append(np.hstack((rows[:, :1], coef)), extra)

    def fix_scores(self, theta: Array) -> tuple[Objective, Array]:
        """Return the unpenalised J with the scores of `theta` as an offset, and its own `theta`."""
        rows = self.split(theta)[0]
        objective, start = self.with_columns(self.table.with_scores(rows), theta, rows[:, :0])
        start[: len(rows)] = 0.0
        return replace(objective, l2=0.0, l1=0.0, centred_penalty=False), start

    def split(self, theta: Array) -> tuple[Array, Array]:
        """One row of intercept and coefficients for each predictor, and the extra parameters."""
        end = self.table.predictors * (self.table.width + 1)
        return theta[:end].reshape(self.table.predictors, -1), theta[end:]

    def exponentiated(self, theta: Array) -> Array:
        if len(self.logged):
            theta = theta.copy()
            theta[self.logged] = np.exp(theta[self.logged])
        return theta

    def natural(self, theta: Array) -> tuple[Array, Array]:
        return self.split(self.exponentiated(theta))

    @cached_property
    def free(self) -> slice | Array:
        return as_slice(~self.fixed)

    @cached_property
    def size(self) -> int:
        return len(self.fixed) - int(np.count_nonzero(self.fixed))

    @cached_property
    def _varying(self) -> tuple[slice | Array, slice | Array]:
        """The predictors that a Hessian covers, and the free parameters among its rows."""
        coef, extra = self.split(self.fixed)
        if not self.family.shift_invariant or len(coef) == 1:
            return slice(None), self.free
        varying = np.asarray(~coef.all(axis=1))
        return as_slice(varying), as_slice(~np.concatenate((coef[varying].ravel(), extra)))

    @cached_property
    def _held(self) -> int:
        """1 if the first class is held at zero, so that its products can be skipped."""
        coef = self.split(self.fixed)[0]
        return int(len(coef) > 1 and self.table.width > 0 and coef[0].all())

    @cached_property
    def penalised(self) -> Array:
        """1 for each coefficient, and 0 for each intercept and extra parameter."""
        mask = np.zeros(len(self.fixed))
        self.split(mask)[0][:, 1:] = 1.0
        return mask

    @cached_property
    def _ridge_hessian(self) -> Array:
        mask = self.penalised[self.free]
        hessian = np.diag(self.l2 * mask)
        if self.centred_penalty:
            columns = (np.arange(len(self.fixed)) % (self.table.width + 1))[self.free]
            hessian -= (columns[:, None] == columns) * (mask * self.l2 / self.table.predictors)
        return hessian

    @cached_property
    def constant(self) -> float:
        part = self.family.constant
        if part is None:
            return 0.0
        return float(self.table.total(lambda block: [weighted(part(block.y), block).sum()])[0])

    def embedded(self, step: Array) -> Array:
        """A step in the free parameters as a step in all of them."""
        if len(step) == len(self.fixed):
            return step
        whole = np.zeros(len(self.fixed))
        whole[self.free] = step
        return whole

    def at(
        self, theta: Array, order: int = 1, single: bool = False, rider: Rider | None = None
    ) -> Point:
        """One pass over the data."""
        self.passes[order] += 1
        family, (coef, extra), (varying, kept) = self.family, self.natural(theta), self._varying
        held = self._held

        def visit(block: Block) -> list[Any]:
            terms = family.terms(block, offset_scores(block, coef, held), extra)
            sums = [weighted(next(terms), block).sum()]
            if order > 0:
                slopes, extra_slopes = family.slopes(block, next(terms), extra)
                gradient = block.project(slopes[held:]).ravel()
                sums.append(
                    np.append(gradient, extra_slopes.sum(axis=1)) if len(extra) else gradient
                )
            if order > 1:
                sums.append(family.hessian(block, next(terms), extra, varying))
            elif rider:
                sums += rider(block, np.abs(family.curvatures(block, next(terms))), extra_slopes)
            return sums

        sums = self.table.total(visit, order > 1, single)
        loss, gradient, hessian = (*sums[: order + 1], theta[:0], theta[:0])[:3]
        if held and order > 0:
            gradient = np.concatenate((coef[0], gradient))
        if len(self.logged) and order > 0:
            factors = np.ones(len(theta))
            factors[self.logged] = np.exp(theta[self.logged])
            gradient = gradient * factors
            if order > 1:
                hessian = hessian * factors * factors[:, None]
                hessian[self.logged, self.logged] += gradient[self.logged]
        loss = float(loss) + self.constant
        if order > 1:
            hessian = hessian[kept][:, kept]
        shrunk = self._shrunk(theta) if self.l2 else None
        value = loss + self.penalty(theta, shrunk)
        if shrunk is not None and order > 0:
            gradient = gradient + self.l2 * shrunk
            hessian = hessian + self._ridge_hessian if order > 1 else hessian
        gradient = gradient[self.free] if order > 0 else gradient
        value = value if math.isfinite(value) else math.inf
        return Point(theta, value, loss, gradient, hessian, sums[order + 1 :])

    def start(self, theta: Array, order: int, rider: Rider | None = None) -> Point:
        point = self.at(theta, order, rider=rider)
        if not point.finite:
            raise NotFiniteError
        return point

    @property
    def parameter_units(self) -> Array:
        """`units` for each entry of theta."""
        count = self.table.predictors
        return np.append(self.units[:count].repeat(self.table.width + 1), self.units[count:])

    def scale_extras(self, step: Array) -> Array:
        """Return how many units a step moves each extra parameter."""
        return np.asarray(np.abs(self.split(step)[1]) / self.units[self.table.predictors :])

    def reach(self, step: Array, extras: bool = True) -> float:
        """How many units a step in all parameters moves any score or extra parameter."""
        coef, extra = self.split(step)
        largest = self.table.largest_score(coef / self.units[: len(coef), None])
        return (
            max(largest, float(self.scale_extras(step).max())) if extras and len(extra) else largest
        )

    def typical_reach(self, step: Array) -> float:
        """Like `reach`, but for the root mean square over the rows."""
        coef = self.split(step)[0]
        (squares,) = self.table.total(lambda block: [np.square(block.scores(coef)).sum(axis=1)])
        moves = np.sqrt(squares / self.table.count) / self.units[: len(coef)]
        return float(np.append(moves, self.scale_extras(step)).max())

    def newton_step(self, point: Point, curvature: Curvature) -> tuple[Array, float]:
        """The step to the minimum of the quadratic model, and its decrement."""
        if self.l1:
            return self.proximal_step(point, curvature.definite())
        step = -curvature.solve(point.gradient)
        return self.embedded(step), -dot(point.gradient, step)

    def proximal_step(self, point: Point, hessian: Array) -> tuple[Array, float]:
        theta, penalty = point.theta[self.free], self.l1 * self.penalised[self.free]
        step = lasso_step(theta, point.gradient, hessian, penalty)
        return self.embedded(step), -dot(point.gradient, step) - dot(
            penalty, np.abs(theta + step) - np.abs(theta)
        )

    def decrement_bound(self, point: Point) -> float:
        """With a ridge, a convex J lies at most half of this above its minimum."""
        bounded = self.l2 and not self.l1 and self.family.convex
        return dot(point.gradient, point.gradient) / self.l2 if bounded else math.inf

    def _shrunk(self, theta: Array) -> Array:
        """What the ridge pulls towards zero."""
        shrunk = theta * self.penalised
        if self.centred_penalty:
            rows = self.split(shrunk)[0]
            rows -= rows.sum(axis=0) / len(rows)
        return shrunk

    def penalty(self, theta: Array, shrunk: Array | None = None) -> float:
        penalty = self.l1 * dot(np.abs(theta), self.penalised) if self.l1 else 0.0
        if self.l2:
            shrunk = self._shrunk(theta) if shrunk is None else shrunk
            penalty += 0.5 * self.l2 * dot(shrunk, shrunk)
        return penalty

    def drop(self, columns: list[int]) -> None:
        """Fix some columns of the design, counting the intercept as column 0."""
        self.dropped = columns
        self.split(self.fixed)[0][:, columns] = True
        for stale in ("free", "size", "_varying", "_held"):
            self.__dict__.pop(stale, None)

    @property
    def penalty_weight(self) -> float:
        return self.l2 + self.l1

    @cached_property
    def row_weight(self) -> float:
        return self.table.total_weight / self.table.count

    @property
    def loss_unit(self) -> float:
        """The typical size of one row's term in J."""
        return self.row_weight * self.dispersion

    @property
    def information_unit(self) -> float:
        """The Newton decrement of a step of one standard error."""
        return self.weight_unit * self.dispersion


def offset_scores(block: Block, coef: Array, zero_rows: int = 0) -> Array:
    scores = block.scores(coef, zero_rows)
    if block.offset is not None:
        scores[: len(block.offset)] += block.offset
    return scores


def as_slice(mask: Array) -> slice | Array:
    """The true places of a mask, as a slice if they are one run, which saves a copy."""
    (places,) = mask.nonzero()
    if len(places) and places[-1] - places[0] + 1 == len(places):
        return slice(int(places[0]), int(places[-1]) + 1)
    return places


def dot(a: Array, b: Array) -> float:
    return float(np.dot(a, b))
