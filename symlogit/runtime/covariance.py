"""The covariance of the estimates, from the derived Hessian and the rows' scores."""

from typing import Any

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.blocks import Block
from symlogit.runtime.curvature import Curvature
from symlogit.runtime.objective import Objective, offset_scores
from symlogit.runtime.problem import from_solver


def covariance_matrix(
    objective: Objective, theta: Array, hessian: Array, products: Array | None, centre_classes: bool
) -> Array:
    """Over all parameters, in the caller's units. It is NaN where `hessian` is singular.

    With the `products` of the rows' scores, it is the sandwich.
    """
    curvature = Curvature(hessian)
    covariance = curvature.root.T @ curvature.root
    if products is not None:
        covariance = covariance @ products[objective.free][:, objective.free] @ covariance
    # Undoing the centring is linear, so it acts on a direction as it does on a point.
    directions = np.eye(len(theta))[objective.free]
    directions[:, objective.logged] *= np.exp(theta[objective.logged])
    jacobian = np.array([np.append(*from_solver(objective, d, centre_classes)) for d in directions])
    covariance = jacobian.T @ covariance @ jacobian
    unknown = np.full(len(theta), not curvature.regular)
    objective.split(unknown)[0][:, objective.dropped] = True
    covariance[unknown] = covariance[:, unknown] = np.nan
    return np.asarray((covariance + covariance.T) / 2)


def sum_score_products(
    objective: Objective, theta: Array, clustered: bool = False, frequencies: bool = True
) -> Array:
    """Return Σ s sᵀ over independent units: rows, choice sets or clusters.

    If the weights are `frequencies`, a weight of w stands for w units. Otherwise it scales one.
    """
    family, table, (coef, extra) = objective.family, objective.table, objective.natural(theta)

    def visit(block: Block) -> list[Any]:
        terms = family.terms(block, offset_scores(block, coef), extra)
        next(terms)
        slopes, extra_slopes = family.slopes(block, next(terms), extra)
        labels = members = np.arange(len(block.y))
        if clustered:
            assert block.clusters is not None
            labels, members = np.unique(block.clusters, return_inverse=True)
        elif block.starts is not None:
            labels, members = block.starts, np.searchsorted(block.starts, members, side="right") - 1
        sums = [block.group_sums(values, members, len(labels)) for values in slopes]
        scores = np.column_stack(
            [*sums, *(np.bincount(members, v, len(labels)) for v in extra_slopes)]
        )
        if clustered:
            return [[labels], [scores]]
        if frequencies and block.weights is not None:
            scores /= np.sqrt(block.weights[labels])[:, None]
        return [scores.T @ scores]

    if clustered:
        labels, scores = map(np.concatenate, table.total(visit, second_order=True))
        totals = np.column_stack([np.bincount(labels, column) for column in scores.T])
        clusters, rows = len(totals), table.observations if frequencies else table.unit_count
        if rows <= max(1, objective.size):
            raise ValueError(
                f"cluster errors need more observations ({rows:g}) than parameters "
                f"({objective.size})"
            )
        products = (
            totals.T @ totals * (clusters / (clusters - 1) * (rows - 1) / (rows - objective.size))
        )
    else:
        (products,) = table.total(visit, second_order=True)
    factors = np.ones(len(theta))
    factors[objective.logged] = np.exp(theta[objective.logged])
    return np.asarray(products * factors * factors[:, None])
