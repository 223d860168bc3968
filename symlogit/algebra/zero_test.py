"""Decide that a normal form is zero for all sizes.

Every move keeps the answer sound: split into cases, multiply by something that is not zero where
the claim is defined, or show a summand zero. Failing to find a proof says nothing.
"""

import math
from collections.abc import Iterator
from fractions import Fraction

from symlogit.algebra.nodes import Axis
from symlogit.algebra.polynomials import ONE, ZERO, Atom, Monomial, NoProofError, Number, Poly
from symlogit.algebra.sums import Sums, solved_for

MAX_GOALS = 600


class ZeroTest:
    def __init__(self, algebra: Sums) -> None:
        self.algebra = algebra
        self._goals = 0

    def is_zero(self, poly: Poly, nonzero: tuple[Poly, ...] = ()) -> bool:
        """`nonzero` lists differences that the case at hand assumes are not zero."""
        self._goals += 1
        if self._goals > MAX_GOALS:
            raise NoProofError("the proof has too many cases")
        if ZERO in nonzero:
            return True
        excluded = {self.algebra.delta(difference).atom for difference in nonzero}
        poly = self.algebra.substitute(poly, {atom: ZERO for atom in excluded if atom is not None})
        if not poly:
            return True
        if cases := self._cases(poly, nonzero):
            return all(self.is_zero(*case) for case in cases)
        while denominators := _denominators(poly):
            poly = poly.divided(denominators)
        # A stronger goal may reuse the name of an index that no longer occurs in `poly`.
        nonzero = tuple(
            difference
            for difference in nonzero
            if all(part in poly.parts for part in difference.parts if part.kind == "index")
        )
        return not poly or any(self.is_zero(goal, nonzero) for goal in self._stronger_goals(poly))

    def _cases(self, poly: Poly, nonzero: tuple[Poly, ...]) -> list[tuple[Poly, tuple[Poly, ...]]]:
        """Split on one quantity with few values: a short index, a label or an indicator."""
        algebra = self.algebra

        def given(atom: Atom, value: Poly, within: Poly = poly) -> tuple[Poly, tuple[Poly, ...]]:
            known = tuple(algebra.substitute(difference, {atom: value}) for difference in nonzero)
            return algebra.substitute(within, {atom: value}), known

        parts = sorted(poly.parts)
        for atom in parts:
            if points := algebra.values_of(atom.axis):
                return [given(atom, Poly.constant(point)) for point in points]
        for atom in parts:
            if atom.kind == "delta":
                (difference,) = atom.args
                equal = given(atom, ONE)
                for unknown in sorted(difference.atoms, key=lambda a: a.kind != "index"):
                    value = solved_for(difference, unknown)
                    if value is not None and unknown.kind in ("index", "variable"):
                        equal = given(unknown, value, equal[0])
                        break
                return [equal, (poly, (*nonzero, difference))]
        for atom in parts:
            if atom.kind == "step":
                return [given(atom, ONE), given(atom, ZERO)]
        return []

    def _stronger_goals(self, poly: Poly) -> Iterator[Poly]:
        """Expressions whose vanishing makes the polynomial vanish."""
        if (goal := self._with_inverses_merged(poly)) is not None:
            yield goal
            return
        if (goal := self._times_matrix(poly)) is not None:
            yield goal
        for axis in _promising_axes(poly):
            if (goal := self._summand(poly, axis)) is not None:
                yield goal
        if len(poly.terms) == 2 and sum(poly.terms.values()) == 0:
            first, second = (Poly({monomial: 1}) for monomial in poly.terms)
            ratio = first * second**-1
            if len(ratio.terms) == 1 and all(atom.sign == "positive" for atom in ratio.atoms):
                if any(atom.kind == "exp" for atom in ratio.atoms):
                    yield self.algebra.log(ratio)

    def _flattened(
        self, monomial: Monomial, taken: frozenset[Atom], axis: Axis | None = None
    ) -> tuple[list[Atom], Poly]:
        """A product of sums as one sum. With an axis, only the sums that run over it."""
        bound: list[Atom] = []
        body = Poly({monomial: 1})
        for atom, power in monomial:
            if atom.kind == "sum" and (axis is None or any(i.axis == axis for i in atom.bound)):
                for _ in range(math.floor(power)):
                    indices, summand = self.algebra.opened(atom, taken.union(bound))
                    bound += indices
                    body = body.divided({atom: 1}) * summand
        return bound, body

    def _summand(self, poly: Poly, axis: Axis) -> Poly | None:
        """An f with Σᵢ f(i) equal to the polynomial, treating all indices on the axis alike."""
        algebra = self.algebra
        (index,) = algebra.unused_indices([axis], poly.parts)
        terms = [(value, *self._flattened(m, poly.parts | {index}, axis)) for m, value in poly]
        most = max(sum(i.axis == axis for i in bound) for _, bound, _ in terms)
        if not most:
            return None  # every sum is under a root or in a denominator
        summands = []
        for value, bound, body in terms:
            choices = [i for i in bound if i.axis == axis]
            for chosen in choices:
                others = [i for i in bound if i != chosen]
                summands.append(
                    algebra.total(others, algebra.rename(body, [chosen], [index])) * value
                )
            if spare := most - len(choices):
                share = algebra.power(algebra.size(index), -1) * (value * spare)
                summands.append(algebra.total(bound, body) * share)
        return Poly.sum(summands) * Fraction(1, most)

    def _times_matrix(self, poly: Poly) -> Poly | None:
        """Clear an inverse that carries a free index, by multiplying with its matrix."""
        algebra = self.algebra
        for inverse in _inverses(poly):
            for side in (1, 2):
                index = inverse.args[side].atom
                if index is None or index.kind != "index" or index not in poly.parts:
                    continue
                if index.axis == inverse.bound[0].axis and index not in inverse.args[0].parts:
                    (outer,) = algebra.unused_indices([index.axis], poly.parts)
                    ends = [outer, index] if side == 1 else [index, outer]
                    matrix = algebra.rename(inverse.args[0], inverse.bound, ends)
                    if len(
                        _inverses(product := self._multiplied(poly, matrix, index, outer))
                    ) < len(_inverses(poly)):
                        return product
        return None

    def _multiplied(self, poly: Poly, matrix: Poly, index: Atom, outer: Atom) -> Poly:
        """Σ over `index` of matrix × poly, where the matrix cancels its own inverse."""
        algebra, terms = self.algebra, []
        for monomial, value in poly:
            bound, body = self._flattened(monomial, poly.parts | {outer})
            for factors, scale in body:
                term = Poly({factors: scale * value})
                cancelled = self._cancelled(term, matrix, index, outer, bound)
                if cancelled is None:
                    terms.append(algebra.total([*bound, index], matrix * term))
                else:
                    terms.append(algebra.total(bound, cancelled))
        return Poly.sum(terms)

    def _cancelled(
        self, term: Poly, matrix: Poly, index: Atom, outer: Atom, bound: list[Atom]
    ) -> Poly | None:
        for inverse in (atom for atom in term.atoms if atom.kind == "inverse"):
            rest = term.divided({inverse: 1})
            for side, ends in ((1, [outer, index]), (2, [index, outer])):
                other = inverse.args[3 - side]
                if inverse.args[side].atom == index and index not in rest.parts | other.parts:
                    if self.algebra.rename(inverse.args[0], inverse.bound, ends) == matrix:
                        return rest * self.algebra.delta(Poly.of(outer) - other)
        return None

    def _with_inverses_merged(self, poly: Poly) -> Poly | None:
        """Two inverses whose matrices are equal, or opposite, but were written differently."""
        algebra = self.algebra
        matrices = {inverse.args[0]: inverse for inverse in _inverses(poly)}
        for kept in matrices.values():
            for dropped in (other for other in matrices.values() if other > kept):
                if kept.bound[0].axis != dropped.bound[0].axis:
                    continue
                bound, body = algebra.opened(kept, poly.parts)
                other = algebra.rename(dropped.args[0], dropped.bound, bound)
                for sign in (1, -1):
                    if self.is_zero(body - other * sign):
                        return self._replaced(poly, dropped.args[0], bound, body * sign)
        return None

    def _replaced(self, poly: Poly, old: Poly, indices: list[Atom], new: Poly) -> Poly:
        """Give every inverse of one matrix another form of that matrix."""
        algebra, terms = self.algebra, []
        for monomial, value in poly:
            bound, body = self._flattened(monomial, poly.parts | new.parts)
            same = (a for a in body.atoms if a.kind == "inverse" and a.args[0] == old)
            values = {a: algebra.inverse(indices, new, *a.args[1:]) for a in same}
            terms.append(algebra.total(bound, algebra.substitute(body, values)) * value)
        return Poly.sum(terms)


def _denominators(poly: Poly) -> dict[Atom, Number]:
    return {atom: math.floor(power) for atom, power in poly.content().items() if power < 0}


def _inverses(poly: Poly) -> list[Atom]:
    """Inverse entries that are factors of a term, or of a summand."""
    inner = [a for atom in poly.atoms if atom.kind == "sum" for a in atom.args[0].atoms]
    return sorted({atom for atom in poly.atoms + inner if atom.kind == "inverse"})


def _promising_axes(poly: Poly) -> list[Axis]:
    """Axes whose summands hold more than polynomials, which are already canonical."""
    weights: dict[Axis, int] = {}
    for atom in (atom for atom in poly.atoms if atom.kind == "sum"):
        for factor, power in atom.args[0].key[0][0]:
            if power < 0 or factor.kind not in ("variable", "exp", "log", "index"):
                for index in atom.bound:
                    if index.axis and index in factor.parts:
                        weights[index.axis] = weights.get(index.axis, 0) + 1
    return sorted(weights, key=lambda axis: -weights[axis])
