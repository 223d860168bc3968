"""Samples that differ from a random one in chosen values, sizes or indices."""

from collections.abc import Hashable
from fractions import Fraction
from functools import cache
from typing import Any

import sympy as sp

from symlogit.algebra.calculus import free, in_order
from symlogit.algebra.counterexamples import TERM_WEIGHT, Sample, satisfies_assumptions
from symlogit.algebra.nodes import INTEGER_DOMAINS, Array, Domain, Index, domain_of
from symlogit.algebra.tracing import BOUNDARY_FUNCTIONS

# A variable and the position of one of its entries. A size or an index has the position ().
Coordinate = tuple[sp.Symbol, tuple[int, ...]]

MAX_COVARIANCE_SIZE = 9  # the largest size at which a drawn covariance is diagonally dominant
_COUPLED_DOMAINS = (Domain.ONE_HOT, Domain.SIMPLEX, Domain.COVARIANCE)


def is_movable(variable: sp.Symbol) -> bool:
    """Return False if changing one entry of `variable` can violate a constraint on all of them."""
    return domain_of(variable) not in _COUPLED_DOMAINS


def is_integer_variable(variable: sp.Symbol) -> bool:
    return domain_of(variable) in INTEGER_DOMAINS


class MovedSample(Sample):
    """The values of `base`, except for `overrides`. `at` has the values of the free indices."""

    def __init__(
        self, base: Sample, overrides: dict[Coordinate, Fraction], at: dict[Index, int]
    ) -> None:
        # The random state is shared with `base`, so that copies agree on every value.
        self.__dict__.update(base.__dict__)
        self.base, self.overrides, self.at = base, overrides, at
        self.used = {}

    def get_key(self) -> Hashable:
        items = (self.sizes.items(), self.overrides.items(), self.at.items())
        return self.seed, *map(frozenset, items)

    def draw_value(self, variable: sp.Symbol, position: tuple[int, ...]) -> Fraction:
        coordinate = _normalize_coordinate((variable, position))
        if coordinate in self.overrides:
            return self.overrides[coordinate]
        if coordinate not in self.base.used:
            self.base.used[coordinate] = self.base.draw_value(*coordinate)
        return self.base.used[coordinate]

    def get_term_weight(self, name: sp.Symbol, term: int) -> Any:
        # As a coordinate, a weight lets the function and its derivatives take any sign and size.
        weights = _get_weight_symbol(name)
        self.base.used.setdefault((weights, (term,)), TERM_WEIGHT)
        return self.value(weights, (term,))

    def add_terms(self, terms: list[Any]) -> Any:
        return BOUNDARY_FUNCTIONS[sp.Add](*terms)

    def copy_sample(self) -> MovedSample:
        return MovedSample(self.base, self.overrides, self.at)

    def override_value(self, coordinate: Coordinate, value: Fraction) -> MovedSample:
        """Return a copy with `value` at `coordinate`, which may be outside its domain."""
        overrides = self.overrides | {_normalize_coordinate(coordinate): value}
        return MovedSample(self.base, overrides, self.at)

    def move_coordinate(self, coordinate: Coordinate, value: Fraction) -> MovedSample | None:
        """Return a valid sample with `value` at `coordinate`, or None if there is none."""
        variable = coordinate[0]
        if not self._is_in_domain(variable, value):
            return None
        if isinstance(variable, Index):
            return self._move_index(variable, int(value))
        if variable in self.sizes:
            return self._replace_sizes(self.sizes | {variable: int(value)}, self.at)
        return self.override_value(coordinate, value)

    def _is_in_domain(self, variable: sp.Symbol, value: Fraction) -> bool:
        if is_integer_variable(variable) and value.denominator != 1:
            return False
        if isinstance(variable, Array) and variable.classes:
            return int(value) in self.positions(variable.classes)
        match domain_of(variable):
            case Domain.POSITIVE | Domain.SIZE:
                is_valid = value > 0
            case Domain.NONNEGATIVE | Domain.COUNT:
                is_valid = value >= 0
            case Domain.NEGATIVE:
                is_valid = value < 0
            case Domain.UNIT:
                is_valid = 0 < value < 1
            case Domain.BINARY:
                is_valid = value in (0, 1)
            case Domain.SIGN:
                is_valid = value in (-1, 1)
            case _:
                is_valid = True
        return is_valid and satisfies_assumptions(variable, value)

    def _move_index(self, index: Index, value: int) -> MovedSample | None:
        """Extend the axis of `index` to `value`. If `index` is free, also set it to `value`."""
        sizes, shortfall = dict(self.sizes), value - self.positions(index.axis).stop + 1
        for symbol in in_order(free(index.axis.last))[: shortfall > 0]:
            sizes[symbol] += shortfall
        return self._replace_sizes(sizes, self.at | {index: value} if index in self.at else self.at)

    def _replace_sizes(
        self, sizes: dict[sp.Symbol, int], at: dict[Index, int]
    ) -> MovedSample | None:
        if sizes == self.sizes:
            moved = MovedSample(self.base, self.overrides, at)
        else:
            values = self.used | self.overrides
            if max(sizes.values()) > MAX_COVARIANCE_SIZE and any(
                domain_of(variable) is Domain.COVARIANCE for variable, _ in self.base.used
            ):
                return None
            # Labels and coupled entries depend on the sizes, so they are drawn again.
            kept = {
                _normalize_coordinate((variable, position)): value
                for (variable, position), value in values.items()
                if variable not in sizes
                and domain_of(variable) not in (Domain.LABEL, *_COUPLED_DOMAINS)
            }
            moved = MovedSample(Sample(self.seed, sizes, self._domains), kept, at)
        is_valid = all(value in moved.positions(index.axis) for index, value in at.items())
        return moved if is_valid else None


@cache
def _get_weight_symbol(function_name: sp.Symbol) -> sp.Symbol:
    return sp.Symbol(f"weight of {function_name.name}")


def _normalize_coordinate(coordinate: Coordinate) -> Coordinate:
    variable, position = coordinate
    if isinstance(variable, Array) and variable.domain is Domain.SYMMETRIC:
        return variable, (*position[:-2], *sorted(position[-2:]))
    return coordinate
