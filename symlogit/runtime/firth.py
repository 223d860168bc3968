"""Firth's correction: add −½ log det H to J, which keeps estimates finite under separation."""

import math
from dataclasses import fields, replace
from typing import Any

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.blocks import Block
from symlogit.runtime.curvature import Curvature
from symlogit.runtime.family import weighted
from symlogit.runtime.objective import Objective, Point, Rider, dot, offset_scores
from symlogit.runtime.progress import Outcome, Progress, line_search
from symlogit.runtime.secants import Secants
from symlogit.runtime.solve import without_redundancy


class FirthObjective(Objective):
    """Its points hold the Hessian of the plain loss, which is the Fisher information."""

    def at(
        self, theta: Array, order: int = 1, single: bool = False, rider: Rider | None = None
    ) -> Point:
        point = super().at(theta, 2)
        curvature = Curvature(point.hessian)
        if not curvature.regular:
            return replace(point, value=math.inf)
        root = np.zeros((len(curvature.root), len(theta)))
        root[:, self.free] = curvature.root

        def visit(block: Block) -> list[Any]:
            *_, third = self.family.terms(block, offset_scores(block, theta[None]), theta[:0])
            leverage = np.square(block.scores(root)).sum(axis=0)
            return [block.project(weighted(third * leverage, block)[None])[0]]

        weight = 0.5 * self.weight_unit  # so that the scale of sampling weights has no effect
        gradient = point.gradient - weight * self.table.total(visit)[0][self.free]
        return replace(
            point,
            value=point.value - weight * np.linalg.slogdet(point.hessian)[1],
            gradient=gradient,
        )


def firth(plain: Objective, theta: Array, progress: Progress) -> Outcome:
    """Fisher scoring, with secants to make up for the correction's own curvature."""
    theta = without_redundancy(plain, theta).theta
    objective = FirthObjective(
        **{field.name: getattr(plain, field.name) for field in fields(plain)}
    )
    point, secants = objective.start(theta, 2), Secants(10, objective.size)
    while True:
        step = -secants.solve(point.gradient, Curvature(point.hessian).solve)
        decrement, target = -dot(point.gradient, step), progress.target(objective, point)
        if decrement <= 1e-5 * target:
            return Outcome(point, True)
        step = objective.embedded(step)
        share = min(1.0, 5.0 / objective.reach(step))
        found = (
            None
            if progress.exhausted
            else line_search(objective, point, share * step, share * decrement, 1)
        )
        if found is None:
            return Outcome(point, decrement <= target)
        secants.add(
            (found[0].theta - point.theta)[objective.free], found[0].gradient - point.gradient
        )
        point = found[0]
        progress.record(point)
