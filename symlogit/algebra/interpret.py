"""Evaluate an expression with mpmath, directly from its definition.

This shares no logic with the normal form, so it can find counterexamples and test the prover.
"""

import copy
import math
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, Protocol

import mpmath as mp
import sympy as sp

from symlogit.algebra.calculus import free_indices
from symlogit.algebra.deferred import Exp, Gamma, Log, LogGamma, Polygamma, Power
from symlogit.algebra.nodes import (
    Axis,
    Binder,
    Defined,
    Delta,
    Determinant,
    Entry,
    ExactDerivative,
    Index,
    NormalCdf,
    Offset,
    Prod,
    RoundedNumber,
    Smooth,
    Total,
)
from symlogit.algebra.switches import SATISFYING_SIGNS, SWITCH_TYPES, Switch, get_switches
from symlogit.errors import UnsupportedError

MAX_EXPONENT = 1e5
MAX_EVALUATIONS = 300_000
MAX_PRECISION = 20_000  # in bits


class UndefinedError(ArithmeticError):
    """The expression has no real value at this point."""


class NotDifferentiableError(UndefinedError):
    """The function has a value at this point, but no derivative."""


class Point(Protocol):
    """Values for everything that an expression leaves free."""

    def value(self, variable: sp.Symbol, position: tuple[int, ...]) -> Any: ...

    def smooth(self, name: sp.Symbol, orders: tuple[int, ...], arguments: list[Any]) -> Any: ...


def _positive_only(function: Callable[..., Any]) -> Callable[..., Any]:
    def restricted(*arguments: Any) -> Any:
        if arguments[-1] <= 0:
            raise UndefinedError
        return function(*arguments)

    return restricted


def _not_huge(function: Callable[..., Any]) -> Callable[..., Any]:
    def restricted(*arguments: Any) -> Any:
        if max(map(abs, arguments)) > MAX_EXPONENT:
            raise UndefinedError
        return function(*arguments)

    return restricted


_GROWING = "exp sinh cosh tanh coth sech csch sin cos tan cot sec csc erf erfc"
_TAME = "asinh acosh atanh atan asin acos floor sign"
_gamma = _not_huge(_positive_only(mp.gamma))
FUNCTIONS: dict[type, Callable[..., Any]] = {
    **{getattr(sp, name): _not_huge(getattr(mp, name)) for name in _GROWING.split()},
    **{getattr(sp, name): getattr(mp, name) for name in _TAME.split()},
    sp.log: _positive_only(mp.log),
    Log: _positive_only(mp.log),
    Exp: _not_huge(mp.exp),
    **dict.fromkeys([sp.gamma, Gamma], _gamma),
    **dict.fromkeys([sp.loggamma, LogGamma], _positive_only(mp.loggamma)),
    **dict.fromkeys(
        [sp.polygamma, Polygamma], _positive_only(lambda n, x: mp.polygamma(int(n), x))
    ),
    sp.digamma: _positive_only(mp.digamma),
    sp.trigamma: _positive_only(lambda x: mp.polygamma(1, x)),
    sp.factorial: lambda n: _gamma(n + 1),
    sp.binomial: lambda n, k: _gamma(n + 1) / (_gamma(k + 1) * _gamma(n - k + 1)),
    sp.beta: lambda a, b: _gamma(a) * _gamma(b) / _gamma(a + b),
    sp.ceiling: mp.ceil,
    sp.Abs: abs,
    sp.Max: max,
    sp.Min: min,
    sp.Heaviside: lambda x, at_zero: at_zero if x == 0 else mp.mpf(x > 0),
    sp.Add: lambda *terms: mp.fsum(terms),
    sp.Mul: lambda *factors: math.prod(factors),
    Delta: lambda left, right: mp.mpf(left == right),
    NormalCdf: _not_huge(mp.ncdf),
    RoundedNumber: lambda value, relative_error: value,
}


class Interpreter:
    """Evaluates at one point, in mpmath's current precision."""

    def __init__(
        self, point: Point, functions: Mapping[type, Callable[..., Any]] = FUNCTIONS
    ) -> None:
        self._point = point
        self._functions = functions
        self._known: dict[Hashable, Any] = {}
        self._offsets: dict[Offset, Any] = {}
        self._is_at_branch_point = False  # whether a switch that depends on an offset was zero
        self.spread = 0  # in bits: how far from 1 the largest or smallest value so far has been

    def positions(self, axis: Axis) -> range:
        return range(int(self.evaluate(axis.first, {})), int(self.evaluate(axis.last, {})) + 1)

    def evaluate(self, expr: sp.Basic, at: Mapping[Index, int]) -> Any:
        key = (expr, *[at[index] for index in free_indices(expr)])
        if key not in self._known:
            if len(self._known) > MAX_EVALUATIONS:
                raise UnsupportedError("the expression is too large to evaluate")
            try:
                value = self._evaluate(expr, at)
            except (ZeroDivisionError, OverflowError) as error:
                raise UndefinedError from error
            if not isinstance(value, mp.mpf) or not mp.isfinite(value):
                raise UndefinedError
            self._known[key] = value
            if value:
                self.spread = max(self.spread, abs(mp.mag(value)))
            if type(expr) in SWITCH_TYPES:
                for switch in get_switches(expr):
                    self.evaluate_switch(switch, at)
        return self._known[key]

    def evaluate_switch(self, switch: Switch, at: Mapping[Index, int]) -> Any:
        """Return the difference of the two expressions of `switch`."""
        left, right = (self.evaluate(side, at) for side in switch)
        difference = self._functions[sp.Add](left, -right)
        if not difference and any(map(_has_offset, switch)):
            self._is_at_branch_point = True
        return difference

    def _evaluate(self, expr: sp.Basic, at: Mapping[Index, int]) -> Any:
        if expr.func in self._functions:
            return self._functions[expr.func](*[self.evaluate(a, at) for a in expr.args])
        if isinstance(expr, Entry):
            position = [self.evaluate(index, at) for index in expr.indices]
            if not all(map(mp.isint, position)):
                raise UndefinedError
            return self._point.value(expr.array, tuple(map(int, position)))
        if isinstance(expr, Index):
            return mp.mpf(at[expr])
        if expr.is_Symbol:
            return self._point.value(expr, ())
        if expr.is_Rational:
            return mp.mpf(expr.p) / expr.q
        if isinstance(expr, sp.NumberSymbol):
            return mp.mpf(expr.evalf(mp.mp.dps + 5))
        if isinstance(expr, sp.Pow | Power):
            return self._power(expr, self.evaluate(expr.base, at), self.evaluate(expr.exp, at))
        if isinstance(expr, Binder):
            return self._binder(expr, at)
        if isinstance(expr, Offset):
            return self._offsets.get(expr, mp.mpf(0))
        if isinstance(expr, ExactDerivative):
            return self._evaluate_derivative(expr, at)
        if isinstance(expr, Defined):
            return self.evaluate(expr.definition(), at)
        if isinstance(expr, Smooth):
            arguments = [self.evaluate(argument, at) for argument in expr.arguments]
            return self._point.smooth(expr.args[0], expr.orders, arguments)
        if isinstance(expr, sp.Piecewise):
            for value, condition in expr.args:
                if self._holds(condition, at):
                    return self.evaluate(value, at)
            raise UndefinedError
        if expr in (sp.I, sp.nan, sp.zoo, sp.oo, -sp.oo):
            raise UndefinedError
        raise UnsupportedError(f"there is no rule for {expr.func.__name__}")

    def _evaluate_derivative(self, expr: ExactDerivative, at: Mapping[Index, int]) -> Any:
        center = self.evaluate(expr.shifted, at)
        if not self._is_at_branch_point:
            with suppress(UndefinedError):
                return self.evaluate(expr.formula, at)
        # The derivative exists if the function is continuous and its one-sided slopes agree.
        precision = mp.mp.prec
        if 3 * precision > MAX_PRECISION:
            raise UndefinedError
        step, tolerance = mp.ldexp(1, -precision), mp.ldexp(1, -precision // 3)
        with mp.workprec(3 * precision):
            try:
                far_left, left, right, far_right = (
                    self._evaluate_shifted(expr, at, count * step) for count in (-2, -1, 1, 2)
                )
            except UndefinedError as error:
                raise NotDifferentiableError from error
            left_slope, right_slope = (left - far_left) / step, (far_right - right) / step
        for first, second in ((left, center), (right, center), (left_slope, right_slope)):
            if abs(first - second) > tolerance * (1 + abs(second)):
                raise NotDifferentiableError
        # Slopes that shrink with the step have the limit 0.
        if abs(right_slope) <= tolerance:
            return mp.mpf(0)
        return (left_slope + right_slope) / 2

    def _evaluate_shifted(self, expr: ExactDerivative, at: Mapping[Index, int], offset: Any) -> Any:
        interpreter = copy.copy(self)
        interpreter._known, interpreter._is_at_branch_point = {}, False
        interpreter._offsets = {**self._offsets, expr.offset: offset}
        return interpreter.evaluate(expr.shifted, at)

    @staticmethod
    def _power(expr: sp.Pow, base: Any, exponent: Any) -> Any:
        if base < 0 and not expr.exp.is_integer:
            raise UndefinedError
        if base and abs(exponent * mp.mag(base)) > MAX_EXPONENT:
            raise UndefinedError
        return base**exponent

    def _holds(self, condition: sp.Basic, at: Mapping[Index, int]) -> bool:
        if condition in (sp.true, sp.false):
            return bool(condition)
        if isinstance(condition, sp.And | sp.Or | sp.Not):
            truths = [self._holds(part, at) for part in condition.args]
            return {sp.And: all(truths), sp.Or: any(truths), sp.Not: not truths[0]}[condition.func]
        if isinstance(condition, sp.ITE):
            test, if_true, if_false = condition.args
            return self._holds(if_true if self._holds(test, at) else if_false, at)
        if not isinstance(condition, sp.Rel):
            raise UnsupportedError(f"there is no rule for the condition {condition}")
        difference = self.evaluate_switch((condition.lhs, condition.rhs), at)
        return int(mp.sign(difference)) in SATISFYING_SIGNS[condition.rel_op]

    def _binder(self, expr: Binder, at: Mapping[Index, int]) -> Any:
        points = self.positions(expr.bound[0].axis)
        if len(points) > MAX_EVALUATIONS:
            raise UnsupportedError("a sum is too long to evaluate")
        if isinstance(expr, Total | Prod):
            values = [self.evaluate(expr.body, {**at, expr.bound[0]: n}) for n in points]
            return mp.fsum(values) if isinstance(expr, Total) else mp.fprod(values)
        row, column = expr.bound
        rows = tuple(
            tuple(self.evaluate(expr.body, {**at, row: r, column: c}) for c in points)
            for r in points
        )
        if isinstance(expr, Determinant):
            return mp.mpf(mp.det(mp.matrix(rows)))
        if rows not in self._known:
            self._known[rows] = _inverse(rows)
        i, j = (int(self.evaluate(end, at)) for end in expr.outside)
        if i not in points or j not in points:
            raise UndefinedError
        return self._known[rows][points.index(i)][points.index(j)]


@lru_cache(maxsize=1 << 12)
def _has_offset(expr: sp.Basic) -> bool:
    return isinstance(expr, Offset) or any(map(_has_offset, expr.args))


def _inverse(rows: tuple[tuple[Any, ...], ...]) -> list[list[Any]]:
    """Gauss–Jordan elimination. mpmath's own matrices are many times slower at these sizes."""
    size, scale = len(rows), max(abs(value) for row in rows for value in row)
    table = [[*row, *(mp.mpf(n == m) for m in range(size))] for n, row in enumerate(rows)]
    for n in range(size):
        best = max(range(n, size), key=lambda m: abs(table[m][n]))  # noqa: B023
        table[n], table[best] = table[best], table[n]
        if abs(table[n][n]) <= scale * mp.eps * 1e6:
            raise UndefinedError
        pivot = [value / table[n][n] for value in table[n]]
        table = [
            pivot if m == n else [a - row[n] * b for a, b in zip(row, pivot, strict=True)]
            for m, row in enumerate(table)
        ]
    return [row[size:] for row in table]
