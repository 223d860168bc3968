"""Substitution and differentiation that respect bound indices."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache

import sympy as sp

from symlogit.algebra.nodes import (
    Array,
    Binder,
    Delta,
    Determinant,
    Entry,
    ExactDerivative,
    Index,
    InverseEntry,
    Offset,
    Prod,
    Smooth,
    Total,
)
from symlogit.algebra.switches import SWITCH_TYPES
from symlogit.errors import UnsupportedError

MAX_DERIVATIVE_ORDER = 1000
MAX_DERIVATIVE_NODES = 5000


@lru_cache(maxsize=1 << 16)
def free(expr: sp.Basic) -> frozenset[sp.Symbol]:
    """The symbols, arrays and unbound indices of an expression. SymPy's own is not cached."""
    if isinstance(expr, sp.Symbol):
        return frozenset([expr])
    if isinstance(expr, Binder):
        return free(expr.body).difference(expr.bound).union(*map(free, expr.outside))
    return frozenset().union(*map(free, expr.args))


def in_order(symbols: frozenset[sp.Symbol]) -> list[sp.Symbol]:
    return sorted(symbols, key=lambda symbol: (symbol.name, getattr(symbol, "dummy_index", 0)))


@lru_cache(maxsize=1 << 16)
def free_indices(expr: sp.Basic) -> tuple[Index, ...]:
    return tuple(symbol for symbol in in_order(free(expr)) if isinstance(symbol, Index))


def subexpressions(*roots: sp.Basic) -> Iterator[sp.Basic]:
    """Each distinct subexpression once, however often it is shared."""
    seen: set[sp.Basic] = set()
    pending = list(roots)
    while pending:
        expr = pending.pop()
        if expr not in seen:
            seen.add(expr)
            yield expr
            pending.extend(expr.args)


def rebuilt(expr: sp.Basic, change: Callable[[sp.Basic], sp.Basic]) -> sp.Basic:
    """The expression with `change` applied to each argument."""
    arguments = tuple(map(change, expr.args))
    unchanged = all(new is old for new, old in zip(arguments, expr.args, strict=True))
    return expr if unchanged else expr.func(*arguments)


def rewrite(expr: sp.Basic, rule: Callable[[sp.Basic], sp.Basic]) -> sp.Expr:
    """Apply a rule from the leaves up. The rule must not bring in new free indices."""

    @cache
    def visit(node: sp.Basic) -> sp.Basic:
        return rule(rebuilt(node, visit))

    return visit(expr)


def _renamed_apart(binder: Binder, taken: frozenset[sp.Symbol]) -> Binder:
    renaming = {index: index.fresh() for index in binder.bound if index in taken}
    if not renaming:
        return binder
    bound = [renaming.get(index, index) for index in binder.bound]
    renamed: Binder = binder.func(substitute(binder.body, renaming), *bound, *binder.outside)
    return renamed


def substitute(expr: sp.Basic, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """Replace free symbols, all at once, renaming any bound index that is in the way."""
    values = {old: sp.S.One * new for old, new in values.items() if old != new}
    taken = frozenset(values).union(*map(free, values.values()))

    @cache
    def visit(node: sp.Basic) -> sp.Basic:
        if free(node).isdisjoint(values):
            return node
        if node in values:
            return values[node]
        return rebuilt(_renamed_apart(node, taken) if isinstance(node, Binder) else node, visit)

    return visit(expr)


def unfold(expr: sp.Basic, target: Entry, definition: sp.Expr) -> sp.Expr:
    """Replace every entry of an array, given one entry at distinct indices and its definition."""
    taken = free(definition).difference(target.indices)

    @cache
    def visit(node: sp.Basic) -> sp.Basic:
        if target.array not in free(node):
            return node
        if isinstance(node, Entry) and node.array == target.array:
            _require_equal_rank(node, target)
            positions = map(visit, node.indices)
            return substitute(definition, dict(zip(target.indices, positions, strict=True)))
        return rebuilt(_renamed_apart(node, taken) if isinstance(node, Binder) else node, visit)

    return visit(expr)


def _require_equal_rank(entry: Entry, other: Entry) -> None:
    if len(entry.indices) != len(other.indices):
        raise UnsupportedError(f"{entry} and {other} have different numbers of indices")


def require_tractable_derivative(expr: sp.Expr, order: int) -> None:
    """Raise `UnsupportedError` if taking the derivative of `order` from `expr` is too expensive.

    `expr` is the derivative of the previous order. Its size can grow exponentially with `order`.
    """
    if order > 2 and sum(1 for _ in subexpressions(expr)) > MAX_DERIVATIVE_NODES:
        raise UnsupportedError(
            f"the derivative of order {order - 1} has more than {MAX_DERIVATIVE_NODES} nodes"
        )


def differentiate(expr: sp.Expr, variable: sp.Expr) -> sp.Expr:
    """The partial derivative with respect to a symbol or to one entry of an array.

    If `expr` has a kink or jump in `variable`, the result is an `ExactDerivative`. The exception
    is a `variable` of type `sp.Symbol`: it is an input of a kernel or of a derivation, whose
    derivative is printed, so each branch is differentiated separately.
    """
    if type(variable) is not sp.Symbol and any(
        type(node) in SWITCH_TYPES for node in _find_dependent_nodes(expr, variable)
    ):
        return differentiate_exactly(expr, variable)
    return _differentiate_branches(expr, variable)


def differentiate_exactly(expr: sp.Expr, variable: sp.Expr) -> sp.Expr:
    """Return the partial derivative, as an `ExactDerivative` if its formula fails at some point."""
    formula = _differentiate_branches(expr, variable)
    if not any(map(_has_exceptional_points, _find_dependent_nodes(expr, variable))):
        return formula
    levels = (node.args[0] for node in subexpressions(expr) if isinstance(node, Offset))
    offset = Offset(max(levels, default=0) + 1)
    if isinstance(variable, Entry):
        entry = variable.array[tuple(sp.Dummy(integer=True) for _ in variable.indices)]
        direction = sp.Mul(*map(Delta, entry.indices, variable.indices, strict=True))
        shifted = unfold(expr, entry, entry + offset * direction)
    else:
        shifted = substitute(expr, {variable: variable + offset})
    return ExactDerivative(formula, shifted, offset)


def _find_dependent_nodes(expr: sp.Expr, variable: sp.Expr) -> Iterator[sp.Basic]:
    target = variable.array if isinstance(variable, Entry) else variable
    return (node for node in subexpressions(expr) if target in free(node))


def _has_exceptional_points(node: sp.Basic) -> bool:
    """Return True if `node` has a branch point, or its rule divides by a possible zero."""
    if isinstance(node, Prod):
        return not node.body.is_positive
    if isinstance(node, sp.Pow):
        return not (node.exp.is_Integer or node.base.is_positive)
    return type(node) in SWITCH_TYPES or isinstance(node, Determinant)


def _differentiate_branches(expr: sp.Expr, variable: sp.Expr) -> sp.Expr:
    target = variable.array if isinstance(variable, Entry) else variable

    @cache
    def slope(node: sp.Expr) -> sp.Expr:
        if target not in free(node):
            return sp.S.Zero
        if isinstance(node, Entry):
            if node.array != target:
                return sp.S.Zero
            _require_equal_rank(node, variable)
            return sp.Mul(*map(Delta, node.indices, variable.indices, strict=True))
        if node == target:
            return sp.S.One
        if isinstance(node, Binder):
            return _binder_rule(_renamed_apart(node, free(variable)), slope)
        return _chain_rule(node, slope)

    return slope(expr)


def _binder_rule(node: Binder, slope: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    change = slope(node.body)
    if isinstance(node, Total):
        return total(change, node.bound[0])
    if isinstance(node, Prod):
        return node * total(change / node.body, node.bound[0])
    row, column = node.bound
    r, c = row.fresh(), column.fresh()
    change = substitute(change, {row: r, column: c})
    if isinstance(node, Determinant):
        return node * total(change * InverseEntry(node.body, row, column, c, r), r, c)
    i, j = node.outside
    before = InverseEntry(node.body, row, column, i, r)
    return -total(before * change * InverseEntry(node.body, row, column, c, j), r, c)


def _chain_rule(node: sp.Expr, slope: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    args = node.args
    if node.is_Add:
        return sp.Add(*map(slope, args))
    if node.is_Mul:
        return sp.Add(*(sp.Mul(*args[:n], slope(a), *args[n + 1 :]) for n, a in enumerate(args)))
    if node.is_Pow:
        base, exponent = args
        through_base = sp.Mul(exponent, base ** (exponent - 1), slope(base))
        if slope(exponent) == 0:
            return through_base
        return through_base + node * sp.log(base) * slope(exponent)
    if isinstance(node, Delta | sp.sign | sp.Heaviside | sp.floor | sp.ceiling):
        return sp.S.Zero
    if isinstance(node, ExactDerivative):
        return slope(node.formula)
    if isinstance(node, sp.Piecewise):
        return sp.Piecewise(*((slope(value), condition) for value, condition in args))
    if isinstance(node, sp.Abs):
        return sp.sign(args[0]) * slope(args[0])
    if isinstance(node, sp.Max | sp.Min):
        first, rest = args[0], node.func(*args[1:])
        first_wins = first > rest if isinstance(node, sp.Max) else first < rest
        return sp.Piecewise((slope(first), first_wins), (slope(rest), True))
    if isinstance(node, Smooth):
        return sp.Add(*(_raised(node, n) * slope(a) for n, a in enumerate(node.arguments)))
    if hasattr(node, "fdiff"):
        return sp.Add(*(node.fdiff(n + 1) * slope(a) for n, a in enumerate(args) if slope(a) != 0))
    raise UnsupportedError(f"cannot differentiate {type(node).__name__}")


def _raised(node: Smooth, slot: int) -> sp.Expr:
    orders = sp.Tuple(*(order + (n == slot) for n, order in enumerate(node.orders)))
    return Smooth(node.args[0], orders, *node.arguments)


def total(body: sp.Expr, *indices: Index) -> sp.Expr:
    """A sum over indices, with the deltas that differentiation leaves contracted where plain."""
    for index in indices:
        terms = sp.Add.make_args(body)
        contracted = [_contracted(term, index) for term in terms]
        rest = [term for term, done in zip(terms, contracted, strict=True) if done is None]
        body = sp.Add(*(done for done in contracted if done is not None))
        body += Total(sp.Add(*rest), index)
    return body


def _contracted(term: sp.Expr, index: Index) -> sp.Expr | None:
    for factor in sp.Mul.make_args(term):
        if isinstance(factor, Delta) and index in factor.args:
            other = factor.args[1] if factor.args[0] == index else factor.args[0]
            if isinstance(other, Index) and other.axis == index.axis:
                return substitute(term, {index: other})
    return None


def arrays_and_symbols(*expressions: sp.Basic) -> list[Array | sp.Symbol]:
    found = frozenset().union(*map(free, expressions))
    return [symbol for symbol in in_order(found) if not isinstance(symbol, Index)]
