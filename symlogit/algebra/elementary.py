"""Normal forms of elementary and special functions.

Every rule is an identity wherever its input is defined. Logarithms are kept as log|·|, which
equals log where that is defined and splits over factors of any sign.

Two rules pass through a singularity of a function that is defined there: bᵉ = exp(e log|b|) at
b = 0, and the recurrence of Γ at a pole. They hold in the limit, so they are used only where the
claim is continuous in the argument.
"""

import math
from collections.abc import Hashable
from fractions import Fraction

import sympy as sp

from symlogit.algebra.nodes import Axis
from symlogit.algebra.polynomials import (
    MAX_EXPANDED_POWER,
    ONE,
    ZERO,
    Atom,
    Monomial,
    NoProofError,
    Number,
    Poly,
    irreducible_factors,
)

MAX_ATOMS = 20_000
MAX_TRIAL_DIVISOR = 10_000


class Elementary:
    """The atoms of one proof, and the functions that make them."""

    def __init__(self, jump_variables: frozenset[Hashable]) -> None:
        """`jump_variables` are the variables in which the claim may be discontinuous."""
        self._jump_variables = jump_variables
        self._atoms: dict[Hashable, Atom] = {}
        self._signs: dict[Atom, int] = {}
        self._factored: dict[Poly, tuple[Number, dict[Atom, Number]]] = {}

    def atom(
        self,
        kind: str,
        *args: Poly,
        label: Hashable = None,
        bound: tuple[Atom, ...] = (),
        axis: Axis | None = None,
        sign: str = "",
    ) -> Atom:
        key = (kind, label, bound, args)
        if key not in self._atoms:
            if len(self._atoms) > MAX_ATOMS:
                raise NoProofError("the normal form has too many parts")
            atom = self._atoms[key] = Atom(len(self._atoms))
            inside = frozenset().union(*(argument.parts for argument in args))
            atom.kind, atom.label, atom.args, atom.bound = kind, label, args, bound
            atom.parts = frozenset([atom, *(p for p in inside if p.parts.isdisjoint(bound))])
            atom.height = max((part.height for part in inside), default=0) + bool(bound)
            atom.axis, atom.sign = axis, sign
            self._classify_atom(atom)
        return self._atoms[key]

    def _classify_atom(self, atom: Atom) -> None:
        is_variable = atom.kind in ("variable", "symmetric")
        operands = () if is_variable else atom.args  # the arguments of a variable are its indices
        inner = [part for operand in operands for part in operand.atoms]
        atom.variables = frozenset([atom.label] if is_variable else []).union(
            *(part.variables for part in inner)
        )
        atom.is_discrete = (
            atom.axis is not None
            or atom.kind in ("step", "delta", "abs")
            or any(part.is_discrete for part in inner)
        )
        atom.is_singular = any(operand.is_singular for operand in operands) or (
            atom.kind in ("log", "polygamma") and self.sign_of(operands[0]) != "positive"
        )

    def _is_perturbable(self, poly: Poly) -> bool:
        """Return True if the claim at a zero of `poly` is the limit of the claim near that zero."""
        return not any(
            atom.is_discrete or not atom.variables.isdisjoint(self._jump_variables)
            for atom in poly.atoms
        )

    def may_vanish(self, poly: Poly) -> bool:
        """Return False only if `poly` is nonzero wherever it is defined."""
        if not poly:
            return True
        return any(a.sign != "positive" and power > 0 for a, power in self.factor(poly)[1].items())

    def is_limit_rule_valid(self, base: Poly) -> bool:
        """Return True if `base`ᵉ may be written as exp(e log|`base`|)."""
        return bool(base) and (self._is_perturbable(base) or not self.may_vanish(base))

    def sign_of(self, poly: Poly) -> str:
        """ "positive" or "nonnegative" where every term shows it."""
        terms = [self._sign_of_term(monomial) if value > 0 else "" for monomial, value in poly]
        return "" if "" in terms else "positive" if "positive" in terms else "nonnegative"

    @staticmethod
    def _sign_of_term(monomial: Monomial) -> str:
        if all(atom.sign == "positive" for atom, _ in monomial):
            return "positive"
        return "nonnegative" if all(a.sign or power % 2 == 0 for a, power in monomial) else ""

    def factor(self, poly: Poly) -> tuple[Number, dict[Atom, Number]]:
        """A coefficient and powers of atoms. A factor of several terms becomes a "group" atom."""
        if poly not in self._factored:
            self._factored[poly] = self._factor(poly)
        return self._factored[poly]

    def _factor(self, poly: Poly) -> tuple[Number, dict[Atom, Number]]:
        powers: dict[Atom, Number] = {}
        while poly and (content := poly.content()):
            poly = poly.divided(content)
            for atom, power in content.items():
                powers[atom] = powers.get(atom, 0) + power
        if not poly:
            raise NoProofError("a logarithm or a denominator is zero")
        if poly.number is not None:
            return poly.number, powers
        coefficient, factors = irreducible_factors(poly)
        for factor, power in factors:
            coefficient *= factor.leading**power
            monic = factor if factor.leading == 1 else factor * (1 / Fraction(factor.leading))
            group = self.atom("group", monic, sign=self.sign_of(monic))
            group.relation = (1, monic)
            powers[group] = powers.get(group, 0) + power
        return coefficient, {atom: power for atom, power in powers.items() if power}

    def lowest_terms(self, poly: Poly) -> Poly:
        """One form for equal rational functions, so that they make the same argument."""
        if not any(atom.kind == "group" for atom in poly.atoms):
            return poly
        if not poly.divided(poly.content()):
            return ZERO
        coefficient, powers = self.factor(poly)
        return Poly.term(coefficient, powers.items())

    def power(self, base: Poly, exponent: Number) -> Poly:
        """A rational power. A fractional one is defined only where the base is not negative."""
        if exponent.denominator == 1 and (exponent >= 0 or len(base.terms) == 1):
            return base ** int(exponent)
        if not base and exponent > 0:
            return ZERO
        coefficient, powers = self.factor(base)
        if exponent.denominator == 1:
            scaled = ((atom, power * int(exponent)) for atom, power in powers.items())
            return Poly.term(Fraction(coefficient) ** int(exponent), scaled)
        magnitudes = (self._magnitude(a, p * exponent) for a, p in self._absolute_factors(base))
        return math.prod(magnitudes, start=ONE)

    def _absolute_factors(self, poly: Poly) -> list[tuple[Atom, Number]]:
        coefficient, powers = self.factor(poly)
        factors = list(powers.items())
        for part, direction in ((coefficient.numerator, 1), (coefficient.denominator, -1)):
            for prime, count in sp.factorint(abs(part), limit=MAX_TRIAL_DIVISOR).items():
                atom = self.atom("prime", label=int(prime), sign="positive")
                atom.relation = (1, Poly.constant(int(prime)))
                factors.append((atom, direction * int(count)))
        return factors

    def _magnitude(self, atom: Atom, power: Number) -> Poly:
        """|atom| to a power."""
        if atom.sign or power % 2 == 0:
            return Poly.term(1, [(atom, power)])
        value = Poly.term(1, [(atom, 1)])
        magnitude = self.atom("abs", value, sign="nonnegative")
        sign = self._signs.get(atom) or self.step(value) * 2 - 1
        magnitude.relation = (1, value * sign)
        if atom in self._signs and power.denominator == 1:
            return Poly.term(self._signs[atom] ** int(power % 2), [(atom, power)])
        return Poly.term(1, [(magnitude, power)])

    def assume_nonnegative(self, poly: Poly, *, is_strict: bool) -> None:
        """Record the sign that `poly` ≥ 0, or `poly` > 0, forces on its one factor of unknown sign.

        Without `is_strict`, another factor that can be zero leaves that sign unconstrained.
        """
        if not poly:
            return
        coefficient, powers = self.factor(poly)
        unknown = [atom for atom, power in powers.items() if not atom.sign and power % 2]
        if len(unknown) == 1 and (
            is_strict
            or all(
                not atom.is_singular and (atom.sign == "positive" or power < 0)
                for atom, power in powers.items()
                if atom != unknown[0]
            )
        ):
            self._signs[unknown[0]] = 1 if coefficient > 0 else -1

    def absolute(self, poly: Poly) -> Poly:
        if not poly:
            return ZERO
        coefficient, powers = self.factor(poly)
        return math.prod(
            map(self._magnitude, powers, powers.values(), strict=True),
            start=ONE * max(coefficient, -coefficient),
        )

    def log(self, poly: Poly) -> Poly:
        return Poly.sum(self._log_of(atom) * power for atom, power in self._absolute_factors(poly))

    def _log_of(self, atom: Atom) -> Poly:
        if atom.kind == "exp":
            return atom.args[0]
        if atom.kind == "abs":
            return self.log(atom.args[0])
        return Poly.of(self.atom("log", Poly.of(atom)))

    def exp(self, poly: Poly) -> Poly:
        product = ONE
        for monomial, coefficient in poly:
            term = Poly({monomial: 1})
            if term.atom is not None and term.atom.kind == "log":
                product *= self._magnitude(term.atom.args[0].atoms[0], coefficient)
            else:
                product *= Poly({((self.atom("exp", term, sign="positive"), coefficient),): 1})
        return product

    def general_power(self, base: Poly, exponent: Poly, integer_exponent: bool) -> Poly:
        if exponent.number is not None:
            return self.power(base, exponent.number)
        if not base:
            return self.delta(exponent)  # 0⁰ = 1, and a negative power of 0 is undefined
        value = self._expand_power(base, exponent, integer_exponent)
        if self.is_limit_rule_valid(base):
            return value
        return value + self.delta(base) * (self.delta(exponent) - value)

    def _expand_power(self, base: Poly, exponent: Poly, integer_exponent: bool) -> Poly:
        """Return `base` to the power `exponent`, for `base` ≠ 0."""
        whole = math.floor(exponent.offset)
        exponent -= whole
        value = self.power(base, whole) * self.exp(exponent * self.log(base))
        if integer_exponent and not self.is_nonnegative(base):
            return value * self.sign_power(base, exponent)
        return value

    def sign_power(self, base: Poly, exponent: Poly) -> Poly:
        """The sign of a power with a whole exponent."""
        if exponent.number is not None:
            return self.power(self.absolute(base), -exponent.number) * self.power(
                base, exponent.number
            )
        return Poly.of(self.atom("sign_power", base, exponent))

    def is_nonnegative(self, poly: Poly) -> bool:
        coefficient, powers = self.factor(poly)
        return coefficient > 0 and bool(self._sign_of_term(tuple(powers.items())))

    def signum(self, poly: Poly) -> Poly:
        return self.step(poly) - self.step(-poly)

    def step(self, poly: Poly) -> Poly:
        """1 where the argument is above zero, and 0 elsewhere."""
        poly = self._without_positive_factors(poly)
        if self.sign_of(-poly):
            return ZERO
        if self.sign_of(poly):
            return 1 - self.delta(poly)
        if poly.leading < 0:
            return 1 - self.step(-poly) - self.delta(poly)
        return self._indicator("step", poly)

    def delta(self, poly: Poly) -> Poly:
        """1 where the argument is zero, and 0 elsewhere."""
        poly = self._without_positive_factors(poly)
        if not poly:
            return ONE
        if "positive" in (self.sign_of(poly), self.sign_of(-poly)):
            return ZERO
        return self._indicator("delta", poly if poly.leading > 0 else -poly)

    def _without_positive_factors(self, poly: Poly) -> Poly:
        poly = poly.divided({a: p for a, p in poly.content().items() if a.sign == "positive"})
        return poly * (1 / abs(Fraction(poly.leading))) if poly else poly

    def _indicator(self, kind: str, poly: Poly) -> Poly:
        atom = self.atom(kind, poly, sign="nonnegative")
        atom.relation = (2, Poly.of(atom))
        return Poly.of(atom)

    def function(self, name: Hashable, *args: Poly) -> Poly:
        """A function about which nothing is used but that equal arguments give equal values."""
        return Poly.of(self.atom("function", *map(self.lowest_terms, args), label=name))

    def odd_function(self, name: Hashable, poly: Poly) -> Poly:
        poly = self.lowest_terms(poly)
        if not poly:
            return ZERO
        if poly.leading < 0:
            return -self.odd_function(name, -poly)
        return Poly.of(self.atom("odd", poly, label=name))

    def sigmoid(self, poly: Poly) -> Poly:
        return self.power(self.exp(-poly) + 1, -1)

    def normal_cdf(self, poly: Poly) -> Poly:
        # The logit of Φ is odd, which gives Φ(−z) = 1 − Φ(z) and 0 < Φ < 1 at once.
        return self.sigmoid(self.odd_function("logit Φ", poly))

    def polygamma(self, order: int, poly: Poly) -> Poly:
        """Order −1 is log Γ. The recurrence moves the argument's constant into [1, 2)."""
        poly = self.lowest_terms(poly)
        shift = math.floor(poly.offset) - 1
        if abs(shift) > MAX_EXPANDED_POWER or any(atom.kind == "group" for atom in poly.atoms):
            shift = 0
        base = poly - shift
        if shift > 0 and self.sign_of(base) != "positive" and not self._is_perturbable(base):
            shift, base = 0, poly  # the shifted argument may be a pole

        def increment(at: Poly) -> Poly:
            if order < 0:
                return self.log(at)
            return self.power(-at, -order - 1) * -math.factorial(order)

        value = ZERO
        if order >= 0 or base != ONE:
            value = Poly.of(self.atom("polygamma", base, label=order))
        value += Poly.sum(increment(base + n) for n in range(shift))
        return value - Poly.sum(increment(base + n) for n in range(shift, 0))

    def sine_and_cosine(self, poly: Poly) -> tuple[Poly, Poly]:
        sine, cosine = ZERO, ONE
        for monomial, coefficient in poly:
            times = abs(coefficient.numerator)
            if times > MAX_EXPANDED_POWER:
                times = 1
            angle = Poly({monomial: abs(Fraction(coefficient)) / times})
            s, c = Poly.of(self.atom("sin", angle)), self.atom("cos", angle)
            c.relation = (2, 1 - s * s)
            s = s if coefficient > 0 else -s
            for _ in range(times):
                sine, cosine = sine * Poly.of(c) + cosine * s, cosine * Poly.of(c) - sine * s
        return sine, cosine
