"""Evaluate a claim on the boundaries of its branches, and record the branches that it takes."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import mpmath as mp
import sympy as sp

from symlogit.algebra.calculus import free_indices
from symlogit.algebra.domains import POSITIVE_ARGUMENT_TYPES
from symlogit.algebra.interpret import FUNCTIONS, Interpreter, Point, UndefinedError
from symlogit.algebra.nodes import Axis, Delta, Determinant, Index, InverseEntry, NormalCdf, Smooth
from symlogit.algebra.switches import Switch

ROUNDING_BITS = 10
MAX_AXIS_SIZE = 3000
MAX_MATRIX_SIZE = 8
MAX_POINT_EVALUATIONS = 20_000
SMOOTH_COST = 15  # in evaluations of other nodes
# For each function that approaches a nonzero limit, the number of bits that cancel against it.
_SATURATION_BITS: dict[type, Callable[[Any], Any]] = {
    **dict.fromkeys([sp.tanh, sp.coth], lambda x: 3 * abs(x)),
    **dict.fromkeys([sp.erf, sp.erfc, NormalCdf], lambda x: 2 * x**2),
}
# A switch, and the values of the indices that it uses.
SwitchInstance = tuple[Switch, tuple[tuple[Index, int], ...]]


def _flush_rounding_error(value: Any, scale: Any) -> Any:
    """Return 0 if `value` is within the rounding error of a number of magnitude `scale`."""
    is_noise = value and mp.mag(value) < mp.mag(scale) - mp.mp.prec + ROUNDING_BITS
    return mp.mpf(0) if is_noise else value


def _add_terms(*terms: Any) -> Any:
    return _flush_rounding_error(mp.fsum(terms), max(terms, key=abs))


def _snap_to_integer(value: Any) -> Any:
    nearest = mp.nint(value)
    return value if _add_terms(value, -nearest) else nearest


# At x = 1/3, 3x − 1 must be exactly 0 although 1/3 has no exact binary representation.
BOUNDARY_FUNCTIONS: dict[type, Callable[..., Any]] = {
    **FUNCTIONS,
    sp.Add: _add_terms,
    Delta: lambda left, right: mp.mpf(not _add_terms(left, -right)),
    sp.floor: lambda x: mp.floor(_snap_to_integer(x)),
    sp.ceiling: lambda x: mp.ceil(_snap_to_integer(x)),
    sp.log: lambda x: _flush_rounding_error(FUNCTIONS[sp.log](x), 1),
    sp.sin: lambda x: _flush_rounding_error(FUNCTIONS[sp.sin](x), x),
    sp.cos: lambda x: _flush_rounding_error(FUNCTIONS[sp.cos](x), x),
}


def _make_instance(switch: Switch, at: Mapping[Index, int]) -> SwitchInstance:
    indices = (*free_indices(switch[0]), *free_indices(switch[1]))
    return switch, tuple((index, at[index]) for index in indices)


class BudgetExhaustedError(Exception):
    """The search has evaluated as many nodes as its budget allows."""


@dataclass
class Budget:
    remaining_evaluations: int


@dataclass
class Coverage:
    """The signs that each switch took, and the `Piecewise` branches that were selected."""

    signs: defaultdict[Switch, set[int]] = field(default_factory=lambda: defaultdict(set))
    branches: set[tuple[sp.Piecewise, int]] = field(default_factory=set)

    def includes_trace(self, tracer: Tracer) -> bool:
        return tracer.branches <= self.branches and all(
            sign in self.signs[switch] for (switch, _), sign in tracer.signs.items()
        )

    def merge_trace(self, tracer: Tracer) -> None:
        self.branches |= tracer.branches
        for (switch, _), sign in tracer.signs.items():
            self.signs[switch].add(sign)


class Tracer(Interpreter):
    """Records each switch that it evaluates. The zero of a root or symbolic power is a switch."""

    def __init__(self, point: Point, budget: Budget) -> None:
        super().__init__(point, BOUNDARY_FUNCTIONS)
        self._budget = budget
        self._failed: set[sp.Basic] = set()
        self.signs: dict[SwitchInstance, int] = {}
        self.branches: set[tuple[sp.Piecewise, int]] = set()
        self.violations: list[SwitchInstance] = []  # arguments of log or Γ that are not positive
        self.distances: dict[Switch, Any] = {}  # the smallest magnitude of each switch

    def positions(self, axis: Axis) -> range:
        positions = super().positions(axis)
        if positions.stop - positions.start > MAX_AXIS_SIZE:
            raise UndefinedError
        return positions

    def evaluate_switch(self, switch: Switch, at: Mapping[Index, int]) -> Any:
        difference = super().evaluate_switch(switch, at)
        if not self._offsets:
            self.signs[_make_instance(switch, at)] = int(mp.sign(difference))
            self.distances[switch] = min(abs(difference), self.distances.get(switch, mp.inf))
        return difference

    def _evaluate(self, expr: sp.Basic, at: Mapping[Index, int]) -> Any:
        self._budget.remaining_evaluations -= SMOOTH_COST if isinstance(expr, Smooth) else 1
        if self._budget.remaining_evaluations < 0:
            raise BudgetExhaustedError
        if len(self._known) > MAX_POINT_EVALUATIONS:
            raise UndefinedError
        if isinstance(expr, sp.Piecewise):
            for number, (value, condition) in enumerate(expr.args):
                if self._holds(condition, at):
                    if not self._offsets:
                        self.branches.add((expr, number))
                    return self.evaluate(value, at)
        elif isinstance(expr, POSITIVE_ARGUMENT_TYPES):
            if self.evaluate(expr.args[0], at) <= 0:
                self.violations.append(_make_instance((expr.args[0], sp.S.Zero), at))
        elif expr.is_Pow and not expr.exp.is_Integer:
            for argument in expr.args:
                if not argument.is_number and not argument.is_positive:
                    self.evaluate_switch((argument, sp.S.Zero), at)
        elif isinstance(expr, Determinant | InverseEntry):
            if len(self.positions(expr.bound[0].axis)) > MAX_MATRIX_SIZE:
                raise UndefinedError
        elif expr.func in _SATURATION_BITS:
            bit_count = _SATURATION_BITS[expr.func](self.evaluate(expr.args[0], at))
            self.spread = max(self.spread, int(min(bit_count, 10**9)))
        try:
            return super()._evaluate(expr, at)
        except UndefinedError:
            # The other arguments have switches too, which the search needs to leave this point.
            self._failed.add(expr)
            for argument in expr.args if expr.func in self._functions else ():
                if argument not in self._failed:
                    with suppress(UndefinedError):
                        self.evaluate(argument, at)
            raise
