"""Lift SymPy's own sums, indexed symbols and matrix expressions to the sound nodes."""

import functools
import math
import operator
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import sympy as sp
from mpmath.libmp import prec_to_dps
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from symlogit.algebra.calculus import (
    MAX_DERIVATIVE_ORDER,
    differentiate,
    differentiate_exactly,
    free,
    free_indices,
    require_tractable_derivative,
    substitute,
)
from symlogit.algebra.deferred import build_power
from symlogit.algebra.matrices import Matrix, entries
from symlogit.algebra.nodes import (
    Array,
    Axis,
    Delta,
    Domain,
    Entry,
    Index,
    Prod,
    RoundedNumber,
    Smooth,
    Total,
    domain_of,
)
from symlogit.algebra.proof import Proof, Verdict, decide
from symlogit.errors import ShapeError, UnsupportedError

Scope = Mapping[sp.Basic, sp.Expr]
RELIABLE_DIGIT_SHARE = 0.8  # rounding errors may have accumulated in the other digits of a float


def prove(left: Any, right: Any, *, binary: Any = ()) -> Proof:
    """Prove or refute that two SymPy expressions are equal, for all sizes.

    They may hold `Sum`, `Product`, `Indexed`, `KroneckerDelta`, unevaluated `Derivative` and
    `Limit`, and matrix expressions. Symbols are real. A free index, or a label inside a
    `KroneckerDelta`, lies in the range of the sums that it meets. `binary` lists symbols and
    indexed bases whose values are 0 or 1.
    """
    try:
        sides = [sp.sympify(side, strict=True) for side in (left, right)]
    except sp.SympifyError as error:
        raise UnsupportedError("prove takes SymPy expressions; use check for LaTeX") from error
    try:
        lifter = Lifter(sides, binary, is_claim=True)
        return decide(*entries(*(lifter.matrix(side, {}) for side in sides)))
    except ShapeError as error:
        return Proof(Verdict.REFUTED, f"the shapes differ: {error}")
    except UnsupportedError as error:
        return Proof(Verdict.UNCHECKED, str(error))
    except RecursionError:
        return Proof(Verdict.UNCHECKED, "simplifying the claim exceeded the recursion limit")


def ranged(kind: type, body: Any, name: str, first: sp.Expr, last: sp.Expr) -> sp.Expr:
    """A sum or product whose ends may follow outer indices. `body` maps the index to the term."""
    outer = free_indices(sp.Tuple(first, last))
    if any(end.diff(index) not in (0, 1) for end in (first, last) for index in outer):
        raise UnsupportedError("a range may only shift with an outer index")
    lowest = substitute(first, {index: index.axis.first for index in outer})
    highest = substitute(last, {index: index.axis.last for index in outer})
    if any(isinstance(symbol, Array) for symbol in free(sp.Tuple(lowest, highest))):
        raise UnsupportedError("a range that depends on the data is not supported")
    if not (lowest.is_integer and highest.is_integer):
        raise UnsupportedError(f"the range {first}..{last} is not a finite range of integers")
    index = Index(name, Axis(lowest, highest))
    term = body(index)
    if outer:
        inside = (index >= first if first != lowest else True) & (
            index <= last if last != highest else True
        )
        term = sp.Piecewise((term, inside), (int(kind is Prod), True))
    return kind(term, index)


class Lifter:
    """Lifts the expressions of one claim, which share their arrays and free indices."""

    def __init__(
        self, expressions: list[sp.Basic], binary: Any = (), *, is_claim: bool = False
    ) -> None:
        """With `is_claim`, keep rounding errors and singular points, which cannot be printed."""
        self._is_claim = is_claim
        self._binary = set(binary)
        self._arrays: dict[sp.Basic, Array] = {}
        self._sizes = _size_symbols(expressions)
        self._ranges = _inferred_ranges(expressions, self._sizes)
        self._free: dict[sp.Basic, sp.Expr] = {}

    def scalar(self, expr: sp.Basic, scope: Scope) -> sp.Expr:
        if expr in scope:
            return scope[expr]
        if expr.is_Symbol and not isinstance(expr, sp.Indexed) or isinstance(expr, sp.Idx):
            if expr not in self._free:
                self._free[expr] = self._symbol(expr)
            return self._free[expr]
        if expr.is_Float:
            return _convert_float(expr) if self._is_claim else sp.Rational(str(expr))
        if isinstance(expr, sp.Indexed):
            return self._array(expr.base)[tuple(self.scalar(i, scope) for i in expr.indices)]
        if isinstance(expr, sp.Sum | sp.Product):
            return self._binder(expr, list(expr.limits), scope)
        if isinstance(expr, sp.KroneckerDelta):
            return Delta(*(self.scalar(argument, scope) for argument in expr.args[:2]))
        if isinstance(
            expr, MatrixElement | sp.Trace | sp.Determinant | sp.Derivative | sp.MatrixExpr
        ):
            value = self.matrix(expr, scope)
            if value.indices:
                raise ShapeError(f"{value.shape} stands where a scalar is needed")
            return value.body
        if isinstance(expr, AppliedUndef):
            arguments = [self.scalar(argument, scope) for argument in expr.args]
            return Smooth(sp.Symbol(expr.name), sp.Tuple(*[0] * len(arguments)), *arguments)
        if isinstance(expr, sp.Limit):
            return self.scalar(limit(*expr.args), scope)
        if isinstance(expr, sp.Integral | sp.Subs | sp.MatrixBase | sp.NDimArray):
            raise UnsupportedError(f"there is no rule for {type(expr).__name__}")
        build = build_power if self._is_claim and isinstance(expr, sp.Pow) else expr.func
        return build(*(self.scalar(a, scope) for a in expr.args)) if expr.args else expr

    def _symbol(self, symbol: sp.Expr) -> sp.Expr:
        if symbol in self._sizes:
            return self._sizes[symbol]
        if symbol in self._binary:
            return self._array(symbol)[()]
        if symbol in self._ranges:
            return Index(str(symbol), self._ranges[symbol])
        return symbol if symbol.is_real else sp.Symbol(str(symbol), real=True)

    def _array(self, base: sp.Expr) -> Array:
        if base not in self._arrays:
            classes = None if base in self._binary else self._ranges.get(base)
            domain = Domain.LABEL if classes else domain_of(base)
            self._arrays[base] = Array(
                str(base), Domain.BINARY if base in self._binary else domain, classes
            )
        return self._arrays[base]

    def _binder(self, expr: sp.Expr, limits: list[sp.Tuple], scope: Scope) -> sp.Expr:
        if not limits:
            return self.scalar(expr.function, scope)
        symbol, first, last = limits[-1]
        return ranged(
            Total if isinstance(expr, sp.Sum) else Prod,
            lambda index: self._binder(expr, limits[:-1], {**scope, symbol: index}),
            str(symbol),
            self.scalar(first, scope),
            self.scalar(last, scope),
        )

    def _lift_derivative(self, expr: sp.Derivative, scope: Scope) -> Matrix:
        if not expr.derivative_count.is_Integer or expr.derivative_count > MAX_DERIVATIVE_ORDER:
            raise UnsupportedError(
                f"the order of a derivative must be an integer up to {MAX_DERIVATIVE_ORDER}, "
                f"not {expr.derivative_count}"
            )
        value = self.matrix(expr.expr, scope)
        for order, symbol in enumerate(expr.variables, 1):
            variable = self.matrix(symbol, scope)
            is_variable = isinstance(variable.body, Entry) or variable.body.is_Symbol
            if not is_variable or isinstance(variable.body, Index) or symbol in self._sizes:
                raise UnsupportedError(f"cannot differentiate with respect to {variable.body}")
            require_tractable_derivative(value.body, order)
            if variable.indices:
                value = value.derivative(variable)
            else:
                rule = differentiate_exactly if self._is_claim else differentiate
                value = value.map(functools.partial(rule, variable=variable.body))
        return value

    def matrix(self, expr: sp.Basic, scope: Scope) -> Matrix:
        def lifted(part: sp.Basic) -> Matrix:
            return self.matrix(part, scope)

        if isinstance(expr, sp.Derivative):
            return self._lift_derivative(expr, scope)
        if isinstance(expr, MatrixElement):
            parent = lifted(expr.parent)
            ends = [end for end, kept in zip(expr.args[1:], parent.layout, strict=True) if kept]
            return Matrix(parent.at(*(self.scalar(end, scope) for end in ends)))
        if type(expr) in _UNARY:
            return _UNARY[type(expr)](lifted(expr.args[0]))
        if type(expr) in _FOLDS:
            return functools.reduce(_FOLDS[type(expr)], map(lifted, expr.args))
        if not isinstance(expr, sp.MatrixExpr):
            return Matrix(self.scalar(expr, scope))
        rows, columns = (_matrix_axis(size, self._sizes) for size in expr.shape)
        if isinstance(expr, sp.MatrixSymbol):
            return Matrix.of(self._array(expr), rows, columns)
        if isinstance(expr, sp.Identity | sp.ZeroMatrix | sp.OneMatrix):
            if isinstance(expr, sp.Identity) and rows:
                return Matrix.identity(rows)
            return Matrix.build(rows, columns, lambda *_: int(not isinstance(expr, sp.ZeroMatrix)))
        if isinstance(expr, ElementwiseApplyFunction):
            (argument,), formula = expr.function.variables, expr.function.expr
            return lifted(expr.expr).map(
                lambda entry: self.scalar(formula, {**scope, argument: entry})
            )
        if isinstance(expr, sp.HadamardPower):
            return lifted(expr.base).combine(lifted(expr.exp), operator.pow)
        if isinstance(expr, sp.MatPow) and expr.exp.is_Integer and 0 < abs(expr.exp) < 16:
            base = lifted(expr.base) if expr.exp > 0 else lifted(expr.base).inverse()
            return functools.reduce(operator.matmul, [base] * abs(int(expr.exp)))
        raise UnsupportedError(f"there is no rule for {type(expr).__name__}")


_UNARY: dict[type, Callable[[Matrix], Matrix]] = {
    sp.Transpose: lambda value: value.T,
    sp.Adjoint: lambda value: value.T,
    sp.Trace: Matrix.trace,
    sp.Inverse: Matrix.inverse,
    sp.Determinant: Matrix.determinant,
    sp.DiagMatrix: Matrix.diag,
    sp.DiagonalOf: Matrix.diag,
    sp.DiagonalMatrix: lambda value: value.diag().diag(),
}
_FOLDS: dict[type, Any] = {
    sp.MatAdd: operator.add,
    sp.MatMul: operator.matmul,
    sp.HadamardProduct: operator.mul,
}


def limit(expr: sp.Expr, variable: sp.Symbol, point: sp.Expr, direction: Any = "+-") -> sp.Expr:
    """A finite limit of a formula in one real variable, by SymPy's Gruntz algorithm."""
    if not expr.free_symbols <= {variable}:
        raise UnsupportedError("a limit may hold no symbol but its own variable")
    try:
        value = sp.limit(expr, variable, point, str(direction))
    except (ValueError, NotImplementedError) as error:
        raise UnsupportedError(f"the limit could not be taken: {error}") from error
    if value.has(sp.Limit, sp.AccumBounds) or not value.is_real:
        raise UnsupportedError("the limit is not a finite number")
    return value


def _convert_float(number: sp.Float) -> sp.Expr:
    """Return the decimal that `number` prints as. One that fills its precision was rounded."""
    digits = Decimal(str(number)).as_tuple().digits
    reliable_digit_count = math.ceil(RELIABLE_DIGIT_SHARE * prec_to_dps(number._prec))
    value = sp.Rational(str(number))
    if not any(digits[reliable_digit_count:]):
        return value
    return RoundedNumber(value, sp.Rational(1, 10**reliable_digit_count))


def _matrix_axis(size: sp.Expr, sizes: dict[sp.Symbol, sp.Symbol]) -> Axis | None:
    return None if size == 1 else Axis(sp.S.Zero, size.xreplace(sizes) - 1)


def _size_symbols(expressions: list[sp.Basic]) -> dict[sp.Symbol, sp.Symbol]:
    """Symbols that end a range, or give a shape, are positive integers."""
    ends: list[sp.Basic] = []
    indices = set()
    for node in (node for expr in expressions for node in sp.preorder_traversal(expr)):
        if isinstance(node, sp.Sum | sp.Product):
            ends += [end for _, *bounds in node.limits for end in bounds]
            indices.update(node.variables)
        elif isinstance(node, sp.MatrixExpr | sp.IndexedBase):
            ends += node.shape or ()
        elif isinstance(node, sp.Idx) and node.upper is not None:
            ends += [node.lower, node.upper]
    symbols = {s for end in ends for s in end.free_symbols - indices if type(s) is sp.Symbol}
    return {symbol: sp.Symbol(symbol.name, integer=True, positive=True) for symbol in symbols}


def _inferred_ranges(
    expressions: list[sp.Basic], sizes: dict[sp.Symbol, sp.Symbol]
) -> dict[Any, Axis]:
    """The range of each free index and label: the widest of the sums that it shares a slot with."""
    groups: dict[Any, set[Any]] = {}

    def link(*members: Any) -> None:
        merged = set(members).union(*(groups.get(member, ()) for member in members))
        groups.update(dict.fromkeys(merged, merged))

    def visit(node: sp.Basic, scope: dict[sp.Basic, Axis]) -> None:
        def key(position: sp.Basic) -> Any:
            if isinstance(position, sp.Indexed):
                return position.base
            return scope.get(
                position, position if position.is_symbol and position not in sizes else object()
            )

        if isinstance(node, sp.Sum | sp.Product):
            scope = scope | {
                s: Axis(a.xreplace(sizes), b.xreplace(sizes)) for s, a, b in node.limits
            }
        elif isinstance(node, sp.Indexed | MatrixElement):
            base, *positions = node.args
            for slot, position in enumerate(positions):
                link((base, slot), key(position))
                if base.shape:
                    link((base, slot), Axis(sp.S.Zero, base.shape[slot].xreplace(sizes) - 1))
        elif isinstance(node, sp.KroneckerDelta):
            link(*map(key, node.args[:2]))
        for argument in node.args:
            visit(argument, scope)

    for expr in expressions:
        visit(expr, {})
    ranges = {}
    for member, group in groups.items():
        known = set(sizes.values())
        axes = sorted(
            (a for a in group if isinstance(a, Axis) and free(sp.Tuple(a.first, a.last)) <= known),
            key=str,
        )
        if isinstance(member, sp.Idx) and member.upper is not None:
            ranges[member] = Axis(member.lower.xreplace(sizes), member.upper.xreplace(sizes))
        elif axes:
            alike = [a for a in axes if (a.size - axes[0].size).is_Integer]
            ranges[member] = Axis(
                sp.Min(*(a.first for a in alike)), sp.Max(*(a.last for a in alike))
            )
        elif any(isinstance(other, tuple) for other in group):
            ranges[member] = Axis.of("size")
    return ranges
