"""Compare two expressions at seeded random points, smallest and plainest first."""

import itertools
import math
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

import mpmath as mp
import sympy as sp

from symlogit.algebra.calculus import free, free_indices, in_order, subexpressions
from symlogit.algebra.interpret import FUNCTIONS, Interpreter, UndefinedError
from symlogit.algebra.nodes import (
    Array,
    Axis,
    Domain,
    Index,
    InverseEntry,
    RoundedNumber,
    domain_of,
)

DIGITS = 30
GUARD_DIGITS = 12
MAX_POSITIONS = 40
MAX_SPREAD = 400
MAX_REDRAWS = 40
TERM_WEIGHT = Fraction(1, 4)
_VALUE_ASSUMPTIONS = ("zero", "positive", "negative", "even", "odd", "prime", "composite")


@dataclass(frozen=True)
class Counterexample:
    """Sizes, index positions and values at which two sides differ."""

    values: dict[str, float]
    left: float
    right: float

    def __str__(self) -> str:
        point = ", ".join(f"{name} = {value:g}" for name, value in self.values.items())
        digits = 6 if f"{self.left:.6g}" != f"{self.right:.6g}" else 17
        sides = (
            f"the left side is {self.left:.{digits}g} and the right side is {self.right:.{digits}g}"
        )
        return f"at {point}, {sides}" if point else sides


@lru_cache(maxsize=1 << 10)
def _get_value_assumptions(symbol: sp.Symbol) -> dict[str, bool]:
    return {
        name: truth for name, truth in symbol.assumptions0.items() if name in _VALUE_ASSUMPTIONS
    }


def satisfies_assumptions(symbol: sp.Symbol, value: Fraction) -> bool:
    """Return True if `value` satisfies the SymPy assumptions of `symbol`, such as `nonzero`."""
    if not (assumptions := _get_value_assumptions(symbol)):
        return True
    number = sp.Rational(value.numerator, value.denominator)
    return all(getattr(number, f"is_{name}") == truth for name, truth in assumptions.items())


class Sample:
    """A point whose values are drawn when first asked for, and are exact in binary."""

    def __init__(
        self, seed: int, sizes: dict[sp.Symbol, int], domains: dict[sp.Symbol, Domain]
    ) -> None:
        self._random = random.Random(seed)
        self.seed, self.sizes, self._domains = seed, sizes, domains
        self._draws: dict[Any, Any] = {}
        self.used: dict[tuple[sp.Symbol, tuple[int, ...]], Fraction] = {}

    def value(self, variable: sp.Symbol, position: tuple[int, ...]) -> Any:
        if (variable, position) not in self.used:
            self.used[variable, position] = self.draw_value(variable, position)
        value = self.used[variable, position]
        return mp.mpf(value.numerator) / value.denominator

    def draw_value(self, variable: sp.Symbol, position: tuple[int, ...]) -> Fraction:
        for attempt in range(MAX_REDRAWS):
            # The sign alternates because some seeds draw only positive values.
            value = Fraction(self._draw(variable, position))
            if attempt % 2 and domain_of(variable) is Domain.REAL:
                value = -value
            if satisfies_assumptions(variable, value):
                return value
        raise UndefinedError

    def get_term_weight(self, name: sp.Symbol, term: int) -> Any:
        """Return the coefficient of one exponential of the arbitrary function `name`."""
        return TERM_WEIGHT

    def smooth(self, name: sp.Symbol, orders: tuple[int, ...], arguments: list[Any]) -> Any:
        """A sum of exponentials: positive, generic, and with derivatives of every order."""
        terms = []
        for n in range(3):
            rates = [float(self._once((name, n, s), self._real)) / 4 for s in range(len(orders))]
            scale = mp.fprod(mp.mpf(rate) ** k for rate, k in zip(rates, orders, strict=True))
            exponent = mp.fdot(rates, arguments)
            if abs(exponent) > 1e4:
                raise UndefinedError
            terms.append(scale * mp.exp(exponent) * self.get_term_weight(name, n))
        return self.add_terms(terms)

    def add_terms(self, terms: list[Any]) -> Any:
        return mp.fsum(terms)

    def positions(self, axis: Axis) -> range:
        first, last = (int(end.xreplace(self.sizes)) for end in (axis.first, axis.last))
        return range(first, last + 1)

    def _once(self, key: Any, draw: Any) -> Any:
        if key not in self._draws:
            self._draws[key] = draw()
        return self._draws[key]

    def _magnitude(self) -> Fraction:
        """Early samples are easy to read. Later ones vary in scale, to reach narrow domains."""
        if self.seed < 2:
            return Fraction(self._random.choice([1, 2, 3, 4, 5, 6]), 2 + 2 * self.seed)
        return Fraction(self._random.randrange(1, 1024), [512, 1024, 128, 4096][self.seed % 4])

    def _real(self) -> Fraction:
        return self._magnitude() * (1 if self.seed % 3 == 2 else self._random.choice([-1, 1]))

    def _draw(self, variable: sp.Symbol, position: tuple[int, ...]) -> Fraction | int:
        domain, rng = self._domains.get(variable) or domain_of(variable), self._random
        if variable in self.sizes:
            return self.sizes[variable]
        if isinstance(variable, Array) and variable.classes:
            return self._class_entry(variable, self.positions(variable.classes), position)
        if domain in (Domain.SYMMETRIC, Domain.COVARIANCE):
            entry: Fraction = self._once(
                (variable, position[:-2], *sorted(position[-2:])), self._real
            )
            if domain is Domain.SYMMETRIC:
                return entry
            # A dominant diagonal keeps the matrix positive definite at every size drawn.
            return (
                abs(entry) + 2
                if position[-1] == position[-2]
                else entry / (1 + abs(entry) // 1) / 4
            )
        match domain:
            case Domain.POSITIVE | Domain.NONNEGATIVE:
                return self._magnitude()
            case Domain.NEGATIVE:
                return -self._magnitude()
            case Domain.UNIT:
                steps = 8 if self.seed < 2 else 1024
                return Fraction(rng.randrange(1, steps), steps)
            case Domain.BINARY:
                return rng.randrange(2)
            case Domain.SIGN:
                return rng.choice([-1, 1])
            case Domain.INTEGER | Domain.COUNT | Domain.SIZE:
                return rng.randint({Domain.INTEGER: -3, Domain.COUNT: 0}.get(domain, 1), 5)
        return self._real()

    def _class_entry(
        self, array: Array, classes: range, position: tuple[int, ...]
    ) -> Fraction | int:
        if array.domain is Domain.LABEL:
            return self._random.choice(classes)
        row = list(position)
        k = row.pop(array.class_slot)
        if array.domain is Domain.ONE_HOT:
            return int(k == self._once((array, *row), lambda: self._random.choice(classes)))
        weights = {c: self._once((array, c, *row), self._magnitude) for c in (*classes, k)}
        return Fraction(weights[k] / sum(weights[c] for c in classes))


class Comparison:
    """Two expressions and the points at which to compare them."""

    def __init__(self, left: sp.Expr, right: sp.Expr, domains: dict[sp.Symbol, Domain]) -> None:
        self._left, self._right, self._domains = left, right, domains
        nodes = list(subexpressions(left, right))
        self._rounded = [node for node in nodes if isinstance(node, RoundedNumber)]
        self._axes = {node.axis for node in nodes if isinstance(node, Index)}
        self._axes |= {node.classes for node in nodes if isinstance(node, Array) and node.classes}
        ends = (free(end) for axis in self._axes for end in (axis.first, axis.last))
        self._size_symbols = in_order(frozenset().union(*ends))
        # XᵀX is invertible only with more rows than columns, so inverted axes are drawn short.
        inverted = (free(n.bound[0].axis.size) for n in nodes if isinstance(n, InverseEntry))
        self._inverted = frozenset().union(*inverted)
        self._indices = free_indices(sp.Tuple(left, right))

    def _sizes(self, seed: int) -> dict[sp.Symbol, int]:
        rng, count = random.Random(seed), len(self._size_symbols)
        if seed < 2:
            sizes = [2 + (n * seed) % 2 for n in range(count)]
        else:
            sizes = [rng.randint(1, 4 if count < 4 else 3) for _ in range(count)]
        if self._inverted:
            sizes.sort()
        symbols = sorted(self._size_symbols, key=lambda symbol: symbol not in self._inverted)
        return dict(zip(symbols, sizes, strict=True))

    def has_nonempty_axes(self, sample: Sample) -> bool:
        return all(map(sample.positions, self._axes))

    def draw_sample(self, seed: int) -> tuple[Sample, list[dict[Index, int]]]:
        """Return the sample of `seed`, and the values of the free indices to compare it at."""
        sample = Sample(seed, self._sizes(seed), self._domains)
        if not self.has_nonempty_axes(sample):
            sizes = {
                symbol: size + 2 + seed % 3 * n
                for n, (symbol, size) in enumerate(sample.sizes.items())
            }
            sample = Sample(seed, sizes, self._domains)
            if not self.has_nonempty_axes(sample):
                return sample, []
        ranges = [sample.positions(index.axis) for index in self._indices]
        if math.prod(map(len, ranges)) <= MAX_POSITIONS:
            positions = list(itertools.product(*ranges))
        else:
            rng = random.Random(seed)
            positions = [tuple(map(rng.choice, ranges)) for _ in range(MAX_POSITIONS)]
        return sample, [dict(zip(self._indices, position, strict=True)) for position in positions]

    def outcomes(self, seeds: range) -> Iterator[Counterexample | None]:
        """For each point at which both sides are defined: None if they agree there."""
        for seed in seeds:
            sample, assignments = self.draw_sample(seed)
            interpreter, defined = Interpreter(sample), False
            for at in assignments:
                try:
                    found = self.compare_sides(interpreter, sample, at)
                except UndefinedError:
                    continue
                if found:
                    yield found
                    return
                defined = True
            if defined:
                yield None

    def compare_sides(
        self,
        interpreter: Interpreter,
        sample: Sample,
        at: dict[Index, int],
        digits: int = DIGITS,
        functions: Mapping[type, Callable[..., Any]] = FUNCTIONS,
    ) -> Counterexample | None:
        """Return a counterexample if the sides differ at `sample`, which `interpreter` reads.

        Raises `UndefinedError` if a side is undefined or rounding prevents a decision.
        """

        def evaluate_sides(using: Interpreter, digit_count: int) -> tuple[Any, Any]:
            with mp.workdps(digit_count):
                return using.evaluate(self._left, at), using.evaluate(self._right, at)

        def compute_precise_gap(overrides: Mapping[type, Callable[..., Any]]) -> Any:
            using = Interpreter(sample, {**functions, **overrides})
            digit_count = 2 * digits + min(interpreter.spread, MAX_SPREAD)
            return mp.fsub(*evaluate_sides(using, digit_count), exact=True)

        left, right = evaluate_sides(interpreter, digits)
        gap = mp.fsub(left, right, exact=True)
        if abs(gap) * 10 ** (digits - GUARD_DIGITS) <= abs(left) + abs(right):
            return None
        # A real gap stays put at a precision that outlasts any cancellation. Rounding does not.
        if interpreter.spread > max(MAX_SPREAD, 2 * digits):
            raise UndefinedError
        precise = compute_precise_gap({})
        if abs(precise) <= abs(gap) * 1e-9:
            return None
        if abs(precise - gap) > abs(gap) * 1e-6:
            raise UndefinedError
        uncertainty = sum(
            abs(compute_precise_gap({RoundedNumber: _perturb_number(number, sign)}) - precise)
            for number in self._rounded
            for sign in (1, -1)
        )
        if abs(precise) <= 2 * uncertainty:
            return None
        values = {symbol.name: float(size) for symbol, size in sample.sizes.items()}
        values |= {index.name: float(position) for index, position in at.items()}
        for (variable, position), value in sorted(
            sample.used.items(), key=lambda u: (u[0][0].name, u[0][1])
        ):
            values[variable.name + (str(list(position)) if position else "")] = float(value)
        return Counterexample(values, float(left), float(right))


def _perturb_number(number: RoundedNumber, sign: int) -> Callable[[Any, Any], Any]:
    """Return an implementation of `RoundedNumber` that moves `number` by its error."""

    def evaluate_number(value: Any, relative_error: Any) -> Any:
        is_selected = value == mp.mpf(number.args[0].p) / number.args[0].q
        return value * (1 + sign * relative_error * is_selected)

    return evaluate_number
