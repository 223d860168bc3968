"""Lower an expression to its normal form: a polynomial over atoms."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction

import sympy as sp

from symlogit.algebra.calculus import free, free_indices, subexpressions
from symlogit.algebra.functions import ODD_FUNCTIONS, OPAQUE_FUNCTIONS, simpler_form
from symlogit.algebra.nodes import (
    POSITIVE_DOMAINS,
    Array,
    Axis,
    Binder,
    Delta,
    Determinant,
    Domain,
    Entry,
    ExactDerivative,
    Index,
    InverseEntry,
    NormalCdf,
    Prod,
    RoundedNumber,
    Smooth,
    Total,
    domain_of,
)
from symlogit.algebra.polynomials import ONE, ZERO, Atom, NoProofError, Poly
from symlogit.algebra.sums import MAX_UNROLLED, Sums
from symlogit.algebra.switches import JUMP_TYPES
from symlogit.errors import UnsupportedError

BINARY_AXIS = Axis(sp.S.Zero, sp.S.One)
MAX_CASE_DEPTH = 8


class Normaliser:
    """Converts the expressions of one claim, which then share their atoms.

    A piecewise expression becomes a sum of guards, which are 0 or 1, times branches. A branch may
    be singular where its guard is 0, so no rule may cancel a guard or factor a guarded sum.
    """

    def __init__(self, expressions: Iterable[sp.Expr], domains: dict[sp.Symbol, Domain]) -> None:
        claim = sp.Tuple(*expressions)
        nodes = list(subexpressions(claim))
        jumps = (free(node) for node in nodes if type(node) in JUMP_TYPES)
        self.algebra = Sums(self.convert, frozenset().union(*jumps))
        self._domains = domains
        self._branch_depth = 0
        self._has_guards = False
        self._converted: dict[sp.Expr, Poly] = {}
        self._axes = {node.axis for node in nodes if isinstance(node, Index)}
        bound = {index for node in nodes if isinstance(node, Binder) for index in node.bound}
        self._shadowed_indices = bound.intersection(free_indices(claim))

    def convert(self, expr: sp.Expr) -> Poly:
        if expr not in self._converted:
            self._converted[expr] = self._convert(expr)
        return self._converted[expr]

    def _convert(self, expr: sp.Expr) -> Poly:
        algebra = self.algebra
        if expr.is_Rational:
            return Poly.constant(expr.p if expr.q == 1 else Fraction(expr.p, expr.q))
        if isinstance(expr, Index):
            return Poly.of(algebra.index(expr, expr.axis))
        if expr.is_Symbol:
            return self._variable(expr, [])
        if isinstance(expr, Entry):
            return self._variable(expr.array, [self.convert(index) for index in expr.indices])
        if isinstance(expr, Binder):
            return self._binder(expr)
        if isinstance(expr, sp.Piecewise):
            value, undecided = ZERO, ONE
            self._has_guards = True
            self._branch_depth += 1
            for branch, condition in expr.args:
                holds = self._indicator(condition)
                value += undecided * holds * self.convert(branch)
                undecided *= 1 - holds
            self._branch_depth -= 1
            return value
        if isinstance(expr, ExactDerivative | RoundedNumber):
            return self.convert(expr.args[0])
        if isinstance(expr, Smooth):
            return algebra.function(expr.args[:2], *map(self.convert, expr.arguments))
        if expr in (sp.I, sp.nan, sp.zoo, sp.oo, -sp.oo):
            raise NoProofError(f"{expr} is not a real number")
        if expr is sp.E:
            return algebra.exp(ONE)
        if isinstance(expr, sp.NumberSymbol):
            return algebra.variable("variable", expr, [], sign="positive")
        if (simpler := simpler_form(expr)) is not None:
            return self.convert(simpler)
        if isinstance(expr, sp.log) or (expr.is_Pow and not expr.exp.is_integer):
            self._assume_defined(expr.args[0], is_strict=not expr.is_Pow or expr.exp.is_negative)
        if isinstance(expr, sp.log):
            return self._log(expr.args[0], may_be_zero=self._branch_depth > 0)
        args = [self.convert(argument) for argument in expr.args]
        if expr.is_Add:
            return Poly.sum(args)
        if expr.is_Mul:
            return math.prod(args, start=ONE)
        if expr.is_Pow:
            return self._convert_power(*args, is_integer=bool(expr.exp.is_integer))
        if self._is_guarded(*args) or (
            self._branch_depth and isinstance(expr, sp.loggamma | sp.polygamma)
        ):
            return self._apply_by_cases(lambda *case: self._operation(expr, list(case)), *args)
        return self._operation(expr, args)

    def _assume_defined(self, argument: sp.Expr, is_strict: bool | None) -> None:
        """Record the sign of the `argument` of a logarithm or root that is always evaluated."""
        if self._branch_depth or argument.has(Prod):
            return
        # A sign at a free index says nothing about a sum that binds the same index.
        if self._shadowed_indices.isdisjoint(free(argument)):
            poly = self.convert(argument)
            if not self._is_guarded(poly):
                self.algebra.assume_nonnegative(poly, is_strict=bool(is_strict))

    def _is_guarded(self, *polys: Poly) -> bool:
        """Return True if one of `polys` may have a singular term that a guard multiplies."""
        return self._has_guards and any(
            poly.is_singular and any(atom.is_discrete for atom in poly.atoms) for poly in polys
        )

    def _apply_by_cases(self, function: Callable[..., Poly], *args: Poly, depth: int = 0) -> Poly:
        """Use f(s) = s f(1) + (1 − s) f(0) to move each two-valued atom s out of `args`."""
        algebra = self.algebra
        parts = (part for argument in args for part in argument.parts)
        atom = min(filter(algebra.is_two_valued, parts), default=None)
        if atom is None:
            return function(*args)
        if depth == MAX_CASE_DEPTH:
            raise NoProofError(f"an argument has more than {MAX_CASE_DEPTH} indicators")
        on, off = (
            self._apply_by_cases(
                function, *(algebra.substitute(a, {atom: value}) for a in args), depth=depth + 1
            )
            for value in (ONE, ZERO)
        )
        return Poly.of(atom) * (on - off) + off

    def _convert_power(self, base: Poly, exponent: Poly, *, is_integer: bool) -> Poly:
        algebra, number = self.algebra, exponent.number
        if number is not None and number >= 0 and number.denominator == 1:
            return algebra.power(base, number)

        def compute_power(case: Poly) -> Poly:
            # A division by zero is undefined, so any value is valid for it.
            if not case and number is not None:
                return ZERO
            return algebra.general_power(case, exponent, is_integer)

        if self._is_guarded(base):
            by_cases = True
        elif number is None:
            by_cases = not algebra.is_limit_rule_valid(base)
        else:
            by_cases = number < 0 and self._branch_depth > 0 and algebra.may_vanish(base)
        if by_cases:
            self._has_guards = True
            return self._apply_by_cases(compute_power, base)
        return algebra.general_power(base, exponent, is_integer)

    def _log(self, expr: sp.Expr, may_be_zero: bool) -> Poly:
        """Return log|`expr`|. If `expr` `may_be_zero`, the caller multiplies by 0 where it is."""
        algebra = self.algebra
        # Splitting before expanding saves factoring what is already a product.
        if expr.is_Mul:
            return Poly.sum(self._log(factor, may_be_zero) for factor in expr.args)
        if expr.is_Pow:
            may_be_zero |= not expr.exp.is_nonzero  # log 0⁰ is defined
            return self.convert(expr.exp) * self._log(expr.base, may_be_zero)
        if isinstance(expr, Prod):
            (index,) = expr.bound
            return self._total(algebra.index(index, index.axis), self._log(expr.body, may_be_zero))
        poly = self.convert(expr)
        if self._is_guarded(poly) or (may_be_zero and algebra.may_vanish(poly)):
            return self._apply_by_cases(lambda case: algebra.log(case) if case else ZERO, poly)
        return algebra.log(poly)

    def _operation(self, expr: sp.Expr, args: list[Poly]) -> Poly:
        algebra = self.algebra
        if isinstance(expr, Delta):
            return algebra.delta(args[0] - args[1])
        if isinstance(expr, sp.Max | sp.Min):
            value, direction = args[0], 1 if isinstance(expr, sp.Max) else -1
            for other in args[1:]:
                value += other + algebra.absolute(value - other) * direction
                value *= Fraction(1, 2)
            return value
        if isinstance(expr, sp.sin | sp.cos):
            return algebra.sine_and_cosine(args[0])[isinstance(expr, sp.cos)]
        if isinstance(expr, sp.loggamma):
            return algebra.polygamma(-1, args[0])
        if isinstance(expr, sp.polygamma) and expr.args[0].is_Integer:
            return algebra.polygamma(int(expr.args[0]), args[1])
        if isinstance(expr, ODD_FUNCTIONS):
            return algebra.odd_function(expr.func, args[0])
        if isinstance(expr, OPAQUE_FUNCTIONS):
            return algebra.function(expr.func, *args)
        unary = {
            sp.exp: algebra.exp,
            sp.Abs: algebra.absolute,
            sp.sign: algebra.signum,
            NormalCdf: algebra.normal_cdf,
        }
        if expr.func not in unary:
            raise UnsupportedError(f"there is no rule for {type(expr).__name__}")
        return unary[expr.func](args[0])

    def _indicator(self, condition: sp.Basic) -> Poly:
        if condition in (sp.true, sp.false):
            return ONE if condition else ZERO
        if isinstance(condition, sp.And):
            return math.prod(map(self._indicator, condition.args), start=ONE)
        if isinstance(condition, sp.Or):
            return 1 - math.prod((1 - self._indicator(c) for c in condition.args), start=ONE)
        if isinstance(condition, sp.Not):
            return 1 - self._indicator(condition.args[0])
        if isinstance(condition, sp.ITE):
            test, if_true, if_false = map(self._indicator, condition.args)
            return test * if_true + (1 - test) * if_false
        if isinstance(condition, sp.Rel):
            difference = self.convert(condition.lhs) - self.convert(condition.rhs)
            if isinstance(condition, sp.Lt | sp.Ge):
                difference = -difference
            compare = self.algebra.step
            if isinstance(condition, sp.Eq | sp.Ne):
                compare = self.algebra.delta
            if self._is_guarded(difference):
                value = self._apply_by_cases(compare, difference)
            else:
                value = compare(difference)
            return 1 - value if isinstance(condition, sp.Ne | sp.Ge | sp.Le) else value
        raise UnsupportedError(f"there is no rule for the condition {condition}")

    def _variable(self, variable: sp.Symbol, positions: list[Poly]) -> Poly:
        """Constraints hold by construction: each domain is the image of free variables."""
        algebra, domain = self.algebra, self._domains.get(variable) or domain_of(variable)

        def entry(at: list[Poly], axis: Axis | None = None, sign: str = "") -> Poly:
            return algebra.variable("variable", variable, at, axis, sign)

        if domain in (Domain.BINARY, Domain.SIGN):
            bit = entry(positions, BINARY_AXIS, "nonnegative")
            return bit if domain is Domain.BINARY else bit * 2 - 1
        if domain in (Domain.SYMMETRIC, Domain.COVARIANCE):
            return algebra.variable("symmetric", variable, positions)
        if isinstance(variable, Array) and variable.classes and domain is Domain.LABEL:
            return entry(positions, variable.classes)
        if isinstance(variable, Array) and variable.classes:
            slot = variable.class_slot % len(positions)
            before, after = positions[:slot], positions[slot + 1 :]
            if domain is Domain.ONE_HOT:
                return algebra.delta(entry(before + after, variable.classes) - positions[slot])
            (k,) = algebra.unused_indices([variable.classes], Poly.sum(positions).parts)
            weights = algebra.total([k], entry([*before, Poly.of(k), *after], sign="positive"))
            return entry(positions, sign="positive") * algebra.power(weights, -1)
        if domain is Domain.UNIT:
            return algebra.sigmoid(entry(positions))
        if domain is Domain.NEGATIVE:
            return -entry(positions, sign="positive")
        if domain in (Domain.COUNT, Domain.NONNEGATIVE):
            return entry(positions, sign="nonnegative")
        return entry(positions, sign="positive" if domain in POSITIVE_DOMAINS else "")

    def _binder(self, expr: Binder) -> Poly:
        algebra = self.algebra
        bound = [algebra.index(index, index.axis) for index in expr.bound]
        body = self.convert(expr.body)
        if isinstance(expr, Total):
            return self._total(bound[0], body)
        if isinstance(expr, Prod):
            return self._product(bound[0], body)
        if isinstance(expr, InverseEntry):
            return algebra.inverse(bound, body, *map(self.convert, expr.outside))
        assert isinstance(expr, Determinant)
        return algebra.determinant(bound, body)

    def _total(self, index: Atom, body: Poly) -> Poly:
        """Ranges that differ by a few end points become the widest one, less those points."""
        algebra, axis = self.algebra, index.axis
        assert axis is not None
        gaps = [(axis.first - other.first, other.last - axis.last) for other in self._axes]
        near = [g for g in gaps if all(end.is_Integer and abs(end) <= MAX_UNROLLED for end in g)]
        below, above = (int(max([0, *(gap[end] for gap in near)])) for end in (0, 1))
        if algebra.values_of(axis) or not below + above:
            return algebra.total([index], body)
        widest = Axis(axis.first - below, axis.last + above)
        extra = [self.convert(axis.first) - n for n in range(1, below + 1)]
        extra += [self.convert(axis.last) + n for n in range(1, above + 1)]
        algebra.members.setdefault(widest, set()).update(extra)
        (wide,) = algebra.unused_indices([widest], body.parts)
        body = algebra.rename(body, [index], [wide])
        ends = Poly.sum(algebra.substitute(body, {wide: point}) for point in extra)
        return algebra.total([wide], body) - ends

    def _product(self, index: Atom, body: Poly) -> Poly:
        algebra = self.algebra
        if points := algebra.values_of(index.axis):
            factors = (algebra.substitute(body, {index: Poly.constant(n)}) for n in points)
            return math.prod(factors, start=ONE)
        if not body:
            return ZERO
        if self._is_guarded(body):
            return algebra.opaque_binder("product", [index], body)
        coefficient, powers = algebra.factor(body)
        product = algebra.general_power(Poly.constant(coefficient), algebra.size(index), True)
        for atom, power in powers.items():
            factor = Poly.term(1, [(atom, 1)])
            if atom.sign == "positive":
                product *= algebra.exp(self._total(index, algebra.log(factor)) * power)
            elif index not in atom.parts and power.denominator == 1:
                product *= self._convert_power(factor, algebra.size(index) * power, is_integer=True)
            else:
                product *= algebra.power(algebra.opaque_binder("product", [index], factor), power)
        return product
