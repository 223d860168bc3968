"""Polynomials with rational exponents over numbered atoms: the arithmetic under the normal form."""

import math
from collections.abc import Hashable, Iterable, Iterator
from fractions import Fraction
from functools import cached_property

import sympy as sp
from sympy.polys.rings import ring

from symlogit.algebra.nodes import Axis

Number = int | Fraction
Monomial = tuple[tuple["Atom", Number], ...]

MAX_PRODUCT_TERMS = 60_000
MAX_EXPANDED_POWER = 64
MAX_FACTORED_ATOMS = 9
MAX_FACTORED_TERMS = 80


class NoProofError(Exception):
    """The normal form grew past a limit, or met an undefined value."""


class Atom(int):
    """A quantity that polynomial arithmetic does not look into. Its number gives the order."""

    kind: str
    label: Hashable
    args: tuple[Poly, ...]
    bound: tuple[Atom, ...] = ()
    parts: frozenset[Atom]  # itself and every atom inside that is free of its bound indices
    height: int  # how deeply binders nest inside
    axis: Axis | None = None  # where an index or a label lies
    relation: tuple[int, Poly] | None = None  # (d, value) such that atom**d = value
    sign: str = ""  # "positive", "nonnegative" or unknown
    variables: frozenset[Hashable]  # the labels of all variables inside, bound or not
    is_discrete: bool  # whether an index, a label or an indicator is used as a number inside
    is_singular: bool  # whether a logarithm or a denominator inside may have a zero argument


class Poly:
    """An immutable sum of monomials with rational coefficients."""

    def __init__(self, terms: dict[Monomial, Number]) -> None:
        self.terms = terms

    @staticmethod
    def constant(value: Number) -> Poly:
        return Poly({(): value} if value else {})

    @staticmethod
    def of(atom: Atom) -> Poly:
        return Poly({((atom, 1),): 1})

    @staticmethod
    def sum(parts: Iterable[Poly]) -> Poly:
        terms: dict[Monomial, Number] = {}
        for part in parts:
            for monomial, coefficient in part.terms.items():
                terms[monomial] = terms.get(monomial, 0) + coefficient
        return Poly({monomial: value for monomial, value in terms.items() if value})

    @staticmethod
    def term(coefficient: Number, powers: Iterable[tuple[Atom, Number]]) -> Poly:
        """One product of distinct atoms, reduced by their relations."""
        kept, replacements = [], []
        for atom, power in sorted(powers):
            if atom.relation:
                degree, value = atom.relation
                if power >= degree or (power < 0 and value.number is not None):
                    times, power = divmod(power, degree)
                    replacements.append(value ** int(times))
            if power:
                kept.append((atom, power))
        return math.prod(replacements, start=Poly({tuple(kept): coefficient}))

    @cached_property
    def key(self) -> tuple[tuple[Monomial, Number], ...]:
        return tuple(sorted(self.terms.items()))

    @cached_property
    def atoms(self) -> list[Atom]:
        return sorted({atom for monomial in self.terms for atom, _ in monomial})

    @cached_property
    def parts(self) -> frozenset[Atom]:
        return frozenset().union(*(atom.parts for atom in self.atoms))

    @property
    def is_singular(self) -> bool:
        """Whether a logarithm or a denominator in this polynomial may have a zero argument."""
        return any(
            atom.is_singular or (power < 0 and atom.sign != "positive")
            for monomial in self.terms
            for atom, power in monomial
        )

    @property
    def number(self) -> Number | None:
        """The value, if there are no atoms."""
        return self.offset if len(self.terms) == (() in self.terms) else None

    @property
    def offset(self) -> Number:
        return self.terms.get((), 0)

    @property
    def leading(self) -> Number:
        return self.key[-1][1]

    @property
    def atom(self) -> Atom | None:
        """The atom that this is, if it is just one."""
        return self.atoms[0] if len(self.atoms) == 1 and self == Poly.of(self.atoms[0]) else None

    def __iter__(self) -> Iterator[tuple[Monomial, Number]]:
        return iter(self.key)

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly) and self.terms == other.terms

    def __add__(self, other: Poly | Number) -> Poly:
        return Poly.sum((self, other if isinstance(other, Poly) else Poly.constant(other)))

    def __neg__(self) -> Poly:
        return self * -1

    def __sub__(self, other: Poly | Number) -> Poly:
        return self + -other

    def __rsub__(self, other: Number) -> Poly:
        return -self + other

    def __mul__(self, other: Poly | Number) -> Poly:
        if not isinstance(other, Poly):
            return Poly({m: value * other for m, value in self.terms.items()} if other else {})
        if len(self.terms) * len(other.terms) > MAX_PRODUCT_TERMS:
            raise NoProofError("the expansion is too large")
        products = [
            _product(a * b, left, right) if left and right else Poly({left or right: a * b})
            for left, a in self.terms.items()
            for right, b in other.terms.items()
        ]
        return products[0] if len(products) == 1 else Poly.sum(products)

    def __pow__(self, power: int) -> Poly:
        """A negative power is only for a single term."""
        if len(self.terms) == 1:
            ((monomial, coefficient),) = self.terms.items()
            if abs(power) > MAX_EXPANDED_POWER**2 and abs(coefficient) != 1:
                raise NoProofError("a power is too large")
            scale = coefficient**power if power >= 0 else Fraction(coefficient) ** power
            return Poly.term(scale, ((atom, p * power) for atom, p in monomial))
        if power > MAX_EXPANDED_POWER:
            raise NoProofError("a power is too large to expand")
        return math.prod([self] * power, start=ONE)

    def content(self) -> dict[Atom, Number]:
        """The lowest power of each atom over all terms."""
        tables = [dict(monomial) for monomial in self.terms]
        lowest = {atom: min(table.get(atom, 0) for table in tables) for atom in self.atoms}
        return {atom: power for atom, power in lowest.items() if power}

    def divided(self, powers: dict[Atom, Number]) -> Poly:
        inverse = tuple((atom, -power) for atom, power in powers.items())
        return Poly.sum(_product(value, m, inverse) for m, value in self.terms.items())


ZERO = Poly({})
ONE = Poly.constant(1)


def _product(coefficient: Number, left: Monomial, right: Monomial) -> Poly:
    powers = dict(left)
    for atom, power in right:
        powers[atom] = powers.get(atom, 0) + power
    return Poly.term(coefficient, powers.items())


def irreducible_factors(poly: Poly) -> tuple[Number, list[tuple[Poly, int]]]:
    """Factor a polynomial that has no monomial content. A very large one is left whole."""
    atoms, tables = poly.atoms, [dict(monomial) for monomial in poly.terms]
    columns = [[table.get(atom, 0) for table in tables] for atom in atoms]
    linear_in_one_term = any(sum(c) == 1 and c.count(0) == len(c) - 1 for c in columns)
    if linear_in_one_term or len(atoms) > MAX_FACTORED_ATOMS or len(tables) > MAX_FACTORED_TERMS:
        return 1, [(poly, 1)]
    scales = [math.lcm(*(power.denominator for power in column)) for column in columns]
    degrees = [[int(p * scale) for p in c] for c, scale in zip(columns, scales, strict=True)]
    if max(map(max, degrees)) > MAX_EXPANDED_POWER:
        return 1, [(poly, 1)]
    polynomials = ring([f"x{n}" for n in range(len(atoms))], sp.QQ)[0]
    coefficients = (sp.QQ(value.numerator, value.denominator) for value in poly.terms.values())
    terms = dict(zip(zip(*degrees, strict=True), coefficients, strict=True))
    constant, factors = polynomials.from_dict(terms).factor_list()

    def ratio(numerator: int, denominator: int) -> Number:
        value = Fraction(int(numerator), int(denominator))
        return value.numerator if value.denominator == 1 else value

    def converted(factor: dict[tuple[int, ...], Fraction]) -> Poly:
        return Poly.sum(
            Poly.term(
                ratio(c.numerator, c.denominator),
                zip(atoms, map(ratio, powers, scales, strict=False), strict=True),
            )
            for powers, c in factor.items()
        )

    scale = ratio(constant.numerator, constant.denominator)
    return scale, [(converted(factor), power) for factor, power in factors]
