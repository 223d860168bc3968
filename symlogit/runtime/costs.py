"""Rough times of the solver's steps, in nanoseconds. Only their ratios matter."""

from symlogit.runtime.objective import Objective

CACHED_VALUES = 2_000_000
MAX_SAMPLE_VALUES = 4_000_000  # it may have to travel from a cluster
CALLS = 20_000  # what a pass costs on however few rows
L1_CALLS = 200_000  # with the work of keeping to the signs


class Costs:
    """`row` is for a row in a first-order pass, and `products` is what a Hessian adds to that."""

    def __init__(self, objective: Objective) -> None:
        table, size = objective.table, objective.size
        stored, predictors = table.stored_per_row, table.predictors
        entry = 1.0 if table.sparse else 0.15 if table.count * stored < CACHED_VALUES else 0.25
        self.row = entry * stored * (1 + 0.2 * (predictors - 1)) + 2.5 * predictors**0.8
        self.products = (
            2.0 * (stored * predictors) ** 2 if table.sparse else 0.5 * size + 0.005 * size**2
        )
        self.factoring = 6.0 * size**2 + 0.013 * size**3
        self.one_pass = (L1_CALLS if objective.l1 else CALLS) + table.count * self.row
        self.largest_sample = int(MAX_SAMPLE_VALUES / (stored + 2))

    def hessian(self, rows: int) -> float:
        """To build and factor it from so many rows, in passes over all the rows."""
        time = 2 * CALLS + rows * (self.row + self.products) + self.factoring
        return float(time / self.one_pass)
