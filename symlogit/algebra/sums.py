"""Normal forms of sums over symbolic ranges, and substitution inside normal forms.

A "sum" atom binds one or more indices in a single monomial that they connect. Bound indices get
canonical names, so sums that differ only in names or order are one atom.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from fractions import Fraction

import sympy as sp

from symlogit.algebra.elementary import Elementary
from symlogit.algebra.nodes import Axis
from symlogit.algebra.polynomials import ONE, ZERO, Atom, Monomial, NoProofError, Poly

MAX_UNROLLED = 6
MAX_RENAMINGS = 720
MAX_SUBSTITUTIONS = 60_000


class Sums(Elementary):
    """Adds binders to the elementary functions."""

    def __init__(
        self, convert: Callable[[sp.Expr], Poly], jump_variables: frozenset[Hashable]
    ) -> None:
        super().__init__(jump_variables)
        self.convert = convert
        self.members: dict[Axis, set[Poly]] = {}  # points known to lie on an axis
        self._substituted: dict[Hashable, Poly] = {}
        self._closed: dict[Hashable, Poly] = {}

    def index(self, label: Hashable, axis: Axis) -> Atom:
        return self.atom("index", label=(label, axis), axis=axis)

    def unused_indices(self, axes: Iterable[Axis | None], taken: Iterable[Atom]) -> list[Atom]:
        """Reusing a few names, not inventing new ones, lets the caches hit."""
        taken, found = set(taken), []
        for axis in axes:
            assert axis is not None
            candidates = (self.index(number, axis) for number in itertools.count())
            found.append(next(index for index in candidates if index not in taken))
            taken.add(found[-1])
        return found

    def values_of(self, axis: Axis | None) -> range | None:
        """The points of a short axis of known size."""
        if axis and axis.first.is_Integer and axis.last.is_Integer and axis.size <= MAX_UNROLLED:
            return range(int(axis.first), int(axis.last) + 1)
        return None

    def lies_on(self, point: Poly, axis: Axis) -> bool:
        if point in self.members.get(axis, ()):
            return True
        first, last = self.convert(axis.first), self.convert(axis.last)
        if point in (first, last):
            return True
        low, high = self._extremes(point)
        margin = last - high
        # A size is at least 1, so a margin that increases with each size is smallest there.
        sizes = {a: ONE for a in last.atoms if a.sign == "positive"}
        if any(value < 0 or power < 0 for monomial, value in margin for _, power in monomial):
            return False
        slack = (low - first).number, self.substitute(margin, sizes).number
        return all(gap is not None and gap >= 0 and gap.denominator == 1 for gap in slack)

    def _extremes(self, poly: Poly) -> tuple[Poly, Poly]:
        """Bounds on a polynomial that is linear in indices and labels."""
        low = high = ZERO
        for monomial, coefficient in poly:
            term = Poly({monomial: 1})
            ends = [term, term]
            if term.atom is not None and term.atom.axis and abs(coefficient) == 1:
                ends = [self.convert(term.atom.axis.first), self.convert(term.atom.axis.last)]
            low += ends[coefficient < 0] * coefficient
            high += ends[coefficient > 0] * coefficient
        return low, high

    def delta(self, poly: Poly) -> Poly:
        low, high = self._extremes(poly)
        if (low.number or 0) > 0 or (high.number or 0) < 0:
            return ZERO
        return super().delta(poly)

    def step(self, poly: Poly) -> Poly:
        low, high = (end.number for end in self._extremes(poly))
        if low is not None and low > 0:
            return ONE
        if high is not None and high <= 0:
            return ZERO
        return super().step(poly)

    def is_two_valued(self, atom: Atom) -> bool:
        return atom.kind in ("delta", "step") or self.values_of(atom.axis) == range(2)

    def substitute(self, poly: Poly, values: Mapping[Atom, Poly]) -> Poly:
        if poly.parts.isdisjoint(values):
            return poly
        terms = []
        for monomial, coefficient in poly:
            changed = [(a, power) for a, power in monomial if not a.parts.isdisjoint(values)]
            term = Poly({tuple(f for f in monomial if f not in changed): coefficient})
            # An indicator that becomes zero guards whatever it multiplies, so it goes first.
            for atom, power in sorted(changed, key=lambda f: f[0].kind not in ("delta", "step")):
                if term:
                    term *= self.power(self._substitute_in(atom, values), power)
            terms.append(term)
        return Poly.sum(terms)

    def _substitute_in(self, atom: Atom, values: Mapping[Atom, Poly]) -> Poly:
        if atom in values:
            return values[atom]
        values = {old: new for old, new in values.items() if old in atom.parts}
        key = (atom, frozenset(values.items()))
        if key not in self._substituted:
            if len(self._substituted) > MAX_SUBSTITUTIONS:
                raise NoProofError("the proof takes too many steps")
            taken = atom.parts.union(*(value.parts for value in values.values()))
            bound = self.unused_indices((index.axis for index in atom.bound), taken)
            values.update(zip(atom.bound, map(Poly.of, bound), strict=True))
            args = [self.substitute(argument, values) for argument in atom.args]
            self._substituted[key] = self._remake(atom, bound, args)
        return self._substituted[key]

    def _remake(self, atom: Atom, bound: list[Atom], args: list[Poly]) -> Poly:
        """Make an atom of the same kind from new arguments, in normal form again."""
        match atom.kind:
            case "group":
                return args[0]
            case "sum":
                return self.total(bound, args[0])
            case "inverse":
                return self.inverse(bound, *args)
            case "determinant":
                return self.determinant(bound, args[0])
            case "product":
                return self.opaque_binder(atom.kind, bound, args[0])
            case "function":
                return self.function(atom.label, *args)
            case "sign_power":
                return self.sign_power(*args)
            case "odd":
                return self.odd_function(atom.label, args[0])
            case "polygamma":
                assert isinstance(atom.label, int)
                return self.polygamma(atom.label, args[0])
            case "sin" | "cos":
                return self.sine_and_cosine(args[0])[atom.kind == "cos"]
            case "variable" | "symmetric":
                return self.variable(atom.kind, atom.label, args, atom.axis, atom.sign)
        unary = {"exp": self.exp, "log": self.log, "abs": self.absolute, "step": self.step}
        return unary.get(atom.kind, self.delta)(args[0])

    def variable(
        self, kind: str, label: Hashable, args: list[Poly], axis: Axis | None = None, sign: str = ""
    ) -> Poly:
        if kind == "symmetric":
            args = [*args[:-2], *sorted(args[-2:], key=lambda position: position.key)]
        return Poly.of(self.atom(kind, *args, label=label, axis=axis, sign=sign))

    def opened(self, atom: Atom, taken: Iterable[Atom]) -> tuple[list[Atom], Poly]:
        """The body of a binder, under index names that are free to use."""
        bound = self.unused_indices((index.axis for index in atom.bound), {*taken, *atom.parts})
        return bound, self.rename(atom.args[0], atom.bound, bound)

    def rename(self, poly: Poly, old: Sequence[Atom], new: Sequence[Atom]) -> Poly:
        return self.substitute(
            poly, {a: Poly.of(b) for a, b in zip(old, new, strict=True) if a != b}
        )

    def total(self, bound: Sequence[Atom], body: Poly) -> Poly:
        """The sum of the body over all the bound indices."""
        if not bound:
            return body
        for index in bound:
            if points := self.values_of(index.axis):
                cases = (self.substitute(body, {index: Poly.constant(point)}) for point in points)
                return self.total([other for other in bound if other != index], Poly.sum(cases))
        terms = []
        for monomial, coefficient in body:
            inside = tuple(f for f in monomial if not f[0].parts.isdisjoint(bound))
            outside = Poly({tuple(f for f in monomial if f not in inside): coefficient})
            key = (tuple(bound), inside)
            if key not in self._closed:
                self._closed[key] = self._close(list(bound), inside)
            terms.append(outside * self._closed[key])
        return Poly.sum(terms)

    def _close(self, bound: list[Atom], monomial: Monomial) -> Poly:
        body = Poly({monomial: 1})
        for rule in (self._contract, self._linearise, self._flatten, self._cancel):
            if (value := rule(bound, monomial)) is not None:
                return value
        unused = [index for index in bound if index not in body.parts]
        product = math.prod((self.size(index) for index in unused), start=ONE)
        for indices, factors in _connected(bound, monomial):
            product *= self._canonical(indices, factors)
        return product

    def size(self, index: Atom) -> Poly:
        assert index.axis is not None
        return self.convert(index.axis.size)

    def _contract(self, bound: list[Atom], monomial: Monomial) -> Poly | None:
        """Σₖ δ(k, t) f(k) = f(t), when t lies on the axis of k."""
        for atom, _ in monomial:
            for index in bound if atom.kind == "delta" else ():
                point = solved_for(atom.args[0], index)
                if point is not None and index.axis and self.lies_on(point, index.axis):
                    body = self.substitute(Poly({monomial: 1}), {index: point})
                    return self.total([other for other in bound if other != index], body)
        return None

    def _linearise(self, bound: list[Atom], monomial: Monomial) -> Poly | None:
        """f(b) = b f(1) + (1 − b) f(0) brings a two-valued b out of functions and powers."""
        body = Poly({monomial: 1})
        for part in sorted(body.parts):
            two_valued = part.kind == "delta" or self.values_of(part.axis) == range(2)
            if not two_valued or part.parts.isdisjoint(bound):
                continue
            if any(part in atom.parts and (atom, p) != (part, 1) for atom, p in monomial):
                on, off = (self.substitute(body, {part: value}) for value in (ONE, ZERO))
                return self.total(bound, Poly.of(part) * (on - off) + off)
        return None

    def _flatten(self, bound: list[Atom], monomial: Monomial) -> Poly | None:
        for atom, power in monomial:
            if atom.kind == "sum" and power >= 1:
                rest = Poly({monomial: 1}).divided({atom: 1})
                inner, body = self.opened(atom, rest.parts.union(bound))
                return self.total([*bound, *inner], rest * body)
        return None

    def _cancel(self, bound: list[Atom], monomial: Monomial) -> Poly | None:
        """Take one sum first if it gives a denominator (Σₖ pₖ = 1) or meets an inverse."""
        for index in bound:
            inside = tuple(factor for factor in monomial if index in factor[0].parts)
            rest = tuple(factor for factor in monomial if factor not in inside)
            others = [other for other in bound if other != index]
            if others and any(atom.kind == "sum" and power < 0 for atom, power in rest):
                inner = self.total([index], Poly({inside: 1}))
                if inner.atom is not None and dict(rest).get(inner.atom, 0) < 0:
                    return self.total(others, Poly({rest: 1}) * inner)
        for atom, power in monomial:
            if atom.kind == "inverse" and power == 1:
                for side in (1, 2):
                    if (value := self._meet_inverse(bound, monomial, atom, side)) is not None:
                        return value
        return None

    def _meet_inverse(
        self, bound: list[Atom], monomial: Monomial, inverse: Atom, side: int
    ) -> Poly | None:
        """Σₖ A⁻¹[i, k] A[k, j] = δ(i, j), and likewise from the left, for A of a single term."""
        shared, kept = inverse.args[side].atom, inverse.args[3 - side]
        if shared is None or shared not in bound or shared in kept.parts:
            return None
        rest = Poly({monomial: 1}).divided({inverse: 1})
        for other in sorted(part for part in rest.parts if part.axis == shared.axis):
            ends = (Poly.of(other), Poly.of(shared))[:: 1 if side == 1 else -1]
            entry = self.substitute(inverse.args[0], dict(zip(inverse.bound, ends, strict=True)))
            if other == shared or len(entry.terms) != 1:
                continue
            candidates: list[tuple[list[Atom], Poly]] = [([], entry)]
            if entry.atom is not None and entry.atom.kind == "sum":
                inner, spare = entry.atom.bound, [b for b in bound if b not in (shared, other)]
                candidates = [
                    (list(names), self.rename(entry.atom.args[0], inner, names))
                    for names in itertools.permutations(spare, len(inner))
                    if [name.axis for name in names] == [index.axis for index in inner]
                ]
            for used, factors in candidates:
                quotient = rest * factors**-1 if len(factors.terms) == 1 else rest
                if quotient.parts.isdisjoint([shared, *used]) and shared not in other.parts:
                    remaining = [index for index in bound if index not in (shared, *used)]
                    return self.total(remaining, quotient * self.delta(kept - Poly.of(other)))
        return None

    def _bound_names(self, bound: Sequence[Atom], body: Poly) -> list[Atom]:
        # Names carry the nesting height, so an outer binder never shares one with an inner.
        height = max((atom.height for atom in body.atoms), default=0)
        return [self.index((height, n), index.axis) for n, index in enumerate(bound) if index.axis]

    def _canonical(self, bound: list[Atom], monomial: Monomial) -> Poly:
        def role(index: Atom) -> tuple[str, list[tuple[str, str, Fraction]]]:
            uses = ((a, power) for a, power in monomial if index in a.parts)
            return str(index.axis), sorted((a.kind, _slots(a, index), Fraction(p)) for a, p in uses)

        body = Poly({monomial: 1})
        ties = [list(group) for _, group in itertools.groupby(sorted(bound, key=role), key=role)]
        names = self._bound_names(sum(ties, []), body)
        orders = itertools.islice(
            itertools.product(*map(itertools.permutations, ties)), MAX_RENAMINGS
        )
        renamed = (self.rename(body, sum(order, ()), names) for order in orders)
        return Poly.sum(
            Poly.of(self.atom("sum", term, bound=tuple(names), sign=self.sign_of(term))) * value
            for factors, value in min(renamed, key=lambda poly: poly.key)
            for term in [Poly({factors: 1})]
        )

    def opaque_binder(self, kind: str, bound: list[Atom], body: Poly) -> Poly:
        """A determinant or a product, known up to the names and order of its indices."""
        names = self._bound_names(bound, body)
        bodies = (self.rename(body, order, names) for order in (bound, bound[::-1]))
        body = min(bodies, key=lambda poly: poly.key)
        return Poly.of(self.atom(kind, body, bound=tuple(names)))

    def determinant(self, bound: list[Atom], body: Poly) -> Poly:
        """det(cA) = cⁿ det A, det(A⁻¹) = 1 / det A, and det I = 1."""
        if not body:
            return ZERO
        scale = {a: power for a, power in body.content().items() if a.parts.isdisjoint(bound)}
        factor, body = (
            Poly.term(body.leading, scale.items()),
            body.divided(scale) * (1 / Fraction(body.leading)),
        )
        value, atom = self.opaque_binder("determinant", bound, body), body.atom
        if (
            atom is not None
            and atom.kind == "inverse"
            and {end.atom for end in atom.args[1:]} == set(bound)
        ):
            value = self.power(self.determinant(*self.opened(atom, bound)), -1)
        elif body == self.delta(Poly.of(bound[0]) - Poly.of(bound[1])):
            value = ONE
        return value * self.general_power(factor, self.size(bound[0]), True)

    def inverse(self, bound: list[Atom], body: Poly, i: Poly, j: Poly) -> Poly:
        """Entry (i, j) of the inverse of the matrix with entries `body`."""
        row, column = bound
        diagonal = self.delta(Poly.of(row) - Poly.of(column))
        if diagonal.atom is not None and not self.substitute(body, {diagonal.atom: ZERO}):
            return self.delta(i - j) * self.power(self.substitute(body, {row: i, column: i}), -1)
        scale = {a: power for a, power in body.content().items() if a.parts.isdisjoint(bound)}
        body = body.divided(scale)
        if (
            (inner := body.atom) is not None
            and inner.kind == "inverse"
            and {e.atom for e in inner.args[1:]} == set(bound)
        ):
            ends = (i, j) if inner.args[1].atom == row else (j, i)
            return self.substitute(
                inner.args[0], dict(zip(inner.bound, ends, strict=True))
            ).divided(scale)
        names = self._bound_names(bound, body)
        options = []
        for order, ends in ((bound, (i, j)), (bound[::-1], (j, i))):
            renamed = self.rename(body, order, names)
            if not renamed:
                raise NoProofError("a matrix is singular")
            factor = 1 / Fraction(renamed.leading)
            options.append(((renamed * factor, *ends), factor))
        args, factor = min(options, key=lambda option: [poly.key for poly in option[0]])
        return Poly.of(self.atom("inverse", *args, bound=tuple(names))).divided(scale) * factor


def solved_for(equation: Poly, atom: Atom) -> Poly | None:
    """The value of an atom that makes the polynomial zero, if it occurs once and linearly."""
    coefficient = equation.terms.get(((atom, 1),))
    if coefficient is None:
        return None
    value = (Poly.of(atom) * coefficient - equation) * (1 / Fraction(coefficient))
    return None if atom in value.parts else value


def _slots(atom: Atom, index: Atom) -> str:
    """How an array uses an index, in terms that no renaming changes."""
    if atom.kind != "variable":
        return ""
    return f"{atom.label}{[index in argument.parts for argument in atom.args]}"


def _connected(bound: list[Atom], monomial: Monomial) -> list[tuple[list[Atom], Monomial]]:
    """Split a product into the groups of factors that share bound indices."""
    groups: list[frozenset[Atom]] = []
    for atom, _ in monomial:
        used = atom.parts.intersection(bound)
        touching = [group for group in groups if group & used]
        groups = [group for group in groups if not group & used] + [used.union(*touching)]
    return [(sorted(g), tuple(f for f in monomial if f[0].parts & g)) for g in groups]
