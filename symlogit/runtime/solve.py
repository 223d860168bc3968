"""Choose a method from the shape of the data.

- Where a Hessian is cheap: Newton's method.
- Otherwise: L-BFGS, steered by a Hessian that is built again only when that pays.
- Many rows: that Hessian comes from a sample, whose own optimum is also the start.
- Where a Hessian costs many passes: a block for each class, or the diagonal, for as long as that
  promises to finish sooner.
- More columns than rows, or L1 on very many: solve on fewer columns first.

Whatever a shortcut cannot settle, such as a redundant column or separation, goes to Newton's
method on all the rows.
"""

import math
from dataclasses import replace

from symlogit.runtime.basics import Array
from symlogit.runtime.costs import Costs
from symlogit.runtime.curvature import Curvature, redundant_columns
from symlogit.runtime.newton import LEAP, newton
from symlogit.runtime.objective import NotFiniteError, Objective, Point
from symlogit.runtime.preconditioners import ClassBlocks, Diagonal
from symlogit.runtime.progress import Outcome, Progress
from symlogit.runtime.quasi_newton import steered_by_hessian, steered_by_parts
from symlogit.runtime.sampling import draw_sample, squared_correlations
from symlogit.runtime.steering import Steering, passes_left
from symlogit.runtime.wide import in_row_space
from symlogit.runtime.working_sets import WorkingSets

MAX_DENSE_PARAMETERS = 4000  # a Hessian of 128 MB
MAX_ROW_SPACE = 1000
MAX_BLOCK_WIDTH = 2000
CHEAP_HESSIAN = 60_000  # nanoseconds
COSTLY_HESSIAN = 10  # passes


def minimise(objective: Objective, theta: Array, progress: Progress) -> Outcome:
    table = objective.table
    if objective.l1 and has_many_columns(objective):
        return WorkingSets(minimise_all).solve(objective, objective.start(theta, 1), progress)
    wide = 1.5 * table.count < table.width and table.count <= MAX_ROW_SPACE
    if wide and objective.l2 and not (objective.l1 or table.sparse or progress.exhausted):
        point = objective.start(in_row_space(objective, theta, minimise_all, progress), 1)
        progress.record(point)
        if objective.decrement_bound(point) <= progress.target(objective, point):
            return Outcome(point, True)
        theta = point.theta
    return minimise_all(objective, theta, progress)


def has_many_columns(objective: Objective) -> bool:
    table = objective.table
    return table.width > (200 if table.sparse else max(200, table.count / 20))


def minimise_all(objective: Objective, theta: Array, progress: Progress) -> Outcome:
    """Work on all the columns."""
    if objective.size > MAX_DENSE_PARAMETERS:
        return _without_hessian(objective, theta, progress, math.inf)
    if outcome := _by_shortcut(objective, theta, progress):
        if outcome.converged or progress.exhausted:
            return outcome
        if outcome.point.value < objective.at(theta, 0).value:
            theta = outcome.point.theta
    return newton(objective, without_redundancy(objective, theta), progress)


def _by_shortcut(objective: Objective, theta: Array, progress: Progress) -> Outcome | None:
    costs, rows = Costs(objective), objective.table.count
    planned, size = _sample_plan(objective, costs, progress)
    # Without a penalty only the whole Hessian can tell separation from slow progress.
    penalised, cost = objective.penalty_weight > 0, costs.hessian(size or rows)
    dear = penalised and cost * costs.one_pass > 20 * CHEAP_HESSIAN
    if dear and (cost > COSTLY_HESSIAN or _diagonal_passes(objective) < planned):
        outcome = _without_hessian(objective, theta, progress, cost)
        if outcome.converged or progress.exhausted:
            return outcome
        if outcome.settled:  # only a check is left, which a small sample can give
            size = min(size or rows // 4, max(1000, 4 * objective.size))
        source = (
            objective.on(draw_sample(objective, size)) if size > 3 * objective.size else objective
        )
        steering = Steering(objective, source, outcome.point.theta)
        return steered_by_hessian(objective, outcome.point, steering, progress)
    if size:
        return _through_sample(objective, theta, progress, size)
    # Where Newton's method must finish anyway, a shortcut has to save more.
    cheap = rows * costs.products < CHEAP_HESSIAN * (1 if penalised else 3)
    if cheap or not objective.family.convex:
        return None
    point, steering = objective.start(theta, 1), Steering(objective, objective, theta)
    if penalised:
        return steered_by_hessian(objective, point, steering, progress)
    rough = replace(progress, slack=0.01 * objective.loss_unit)
    return Outcome(steered_by_hessian(objective, point, steering, rough).point, False)


def _diagonal_passes(objective: Objective) -> float:
    """About how many passes L-BFGS would need with the diagonal alone."""
    table = objective.table
    if table.sparse or objective.l1 or table.predictors > 1:
        return math.inf
    overlap = squared_correlations(table) + table.width / table.count
    return 5 + passes_left(1e7, overlap / (2 + overlap))


def _sample_plan(objective: Objective, costs: Costs, progress: Progress) -> tuple[float, int]:
    """The least total cost in passes, and the size of sample that has it, or 0 for no sample.

    A sample of s rows starts about n·P/s from the optimum, in decrement, and each pass then
    divides that by about s/P.
    """
    table, spent = objective.table, 1.4 * objective.size + 12
    unsampled = 7 + 2 * costs.hessian(table.count), 0
    if table.count < 6000:
        return unsampled
    row_share = objective.weight_unit / table.total_weight
    relative = progress.tol if objective.penalty_weight else 25 * progress.tol * row_share
    gap = 2 / max(relative, progress.slack / table.count / objective.loss_unit / 20, 1e-15)
    options = []
    for passes in range(2, 12):
        wanted = int(spent * gap ** (1 / passes))
        size = max(1500, 8 * objective.size, min(wanted, costs.largest_sample))
        needed = passes if size >= wanted else math.log(gap) / math.log(size / spent)
        if (2.5 if progress.slack else 4) * size <= table.count:
            options.append((needed + 1.5 * costs.hessian(size) + 8 * size / table.count, size))
    return min(options, default=unsampled)


def _through_sample(
    objective: Objective, theta: Array, progress: Progress, size: int
) -> Outcome | None:
    sample = objective.on(draw_sample(objective, size))
    # Without a penalty the sample is solved in full: that is what rules out separation.
    slack = 2.0 * objective.size * sample.loss_unit if objective.penalty_weight else 0.0
    try:
        rough = minimise_all(sample, theta, Progress(1e-4, 60, slack=slack))
    except NotFiniteError:
        return None
    if not rough.converged or rough.boundary is not None or sample.dropped:
        return None
    point = objective.start(rough.point.theta, 1)
    steering = Steering(objective, sample, point.theta, rough.point.hessian)
    return steered_by_hessian(objective, point, steering, progress)


def _without_hessian(
    objective: Objective, theta: Array, progress: Progress, rival: float
) -> Outcome:
    table, source = objective.table, objective
    by_class = table.predictors > 2 and objective.family.shift_invariant and not objective.l1
    blocks = by_class and not table.sparse and table.width <= min(MAX_BLOCK_WIDTH, table.count / 5)
    if blocks and not table.local:
        source = objective.on(table.uniform_sample(min(table.count, 100 * table.width)))
    kind = ClassBlocks if blocks else Diagonal
    outcome = steered_by_parts(objective, kind, source, theta, progress, rival)
    if not objective.penalty_weight:
        outcome.runaway = _runaway(objective, theta, outcome.point)
    return outcome


def _runaway(objective: Objective, start: Array, point: Point) -> Array | None:
    """Signs of separation that need no Hessian: the curvature of some column has collapsed."""
    if objective.at(LEAP * point.theta, 0).value < point.value:
        return point.theta
    collapsed = (
        Diagonal(objective, point.theta).diagonal < 1e-5 * Diagonal(objective, start).diagonal
    )
    return point.theta * collapsed if collapsed.any() else None


def without_redundancy(objective: Objective, theta: Array) -> Point:
    """The starting point. With no penalty, columns that repeat earlier ones are fixed at zero."""
    point = objective.start(theta, 2)
    if objective.penalty_weight or Curvature(point.hessian).regular:
        return point
    family = objective.family
    (gram,) = objective.table.total(lambda block: [family.spread(block)], second_order=True)
    first = int(objective.split(objective.fixed)[0][:, 0].all() and not family.absorbs_intercept)
    columns = [
        first + column for column in redundant_columns(gram[first:, first:]) if first + column
    ]
    if not columns:
        return point
    objective.drop(columns)
    theta = theta.copy()
    objective.split(theta)[0][:, columns] = 0.0
    return objective.at(theta, 2)
