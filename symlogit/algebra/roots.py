"""Locate the zeros and jumps of a function of one variable numerically."""

import itertools
from collections.abc import Callable, Iterable
from fractions import Fraction

import mpmath as mp
from mpmath.libmp import to_rational

# Returns the value at an argument with a number of digits, or None where it is undefined.
Function = Callable[[Fraction, int], Fraction | None]

MAX_BRACKETS = 6
MAX_ITERATIONS = 50
MAX_VERTEX_ITERATIONS = 8
MAX_REFINEMENTS = 10
_FAR_ARGUMENTS = [sign * Fraction(2) ** exponent for exponent in (-600, 600) for sign in (1, -1)]


def convert_to_fraction(value: mp.mpf) -> Fraction:
    numerator, denominator = to_rational(value._mpf_)
    return Fraction(int(numerator), int(denominator))


class RootFinder:
    """Finds roots to `digits` digits, and refines irrational ones to `refined_digits` digits."""

    def __init__(
        self, function: Function, is_integer: bool, digits: int, refined_digits: int
    ) -> None:
        self._function, self._is_integer = function, is_integer
        self._digits, self._refined_digits = digits, refined_digits
        self._values: dict[Fraction, Fraction | None] = {}

    def find_breakpoints(self, grid: Iterable[Fraction]) -> set[Fraction]:
        """Return arguments at which the function is zero or changes sign, starting from `grid`.

        If there is none, return a local minimum of the function's magnitude, if one was found.
        """
        for argument in grid:
            self._evaluate(argument)
        minimum = self._find_minimum()
        if not self._is_integer and len({value > 0 for _, value in self._get_samples()}) == 1:
            for argument in _FAR_ARGUMENTS:
                self._evaluate(argument)
        breakpoints = []
        pairs = (
            (low, high)
            for low, high in itertools.pairwise(self._get_samples())
            if low[1] * high[1] <= 0 and low[1] != high[1]
        )
        for low, high in sorted(pairs, key=lambda pair: abs(pair[0][0]))[:MAX_BRACKETS]:
            zeros = [argument for argument, value in (low, high) if not value]
            breakpoints += zeros or self._solve_bracket(low, high)
        return set(breakpoints or minimum)

    def _evaluate(self, argument: Fraction) -> Fraction | None:
        if argument not in self._values:
            self._values[argument] = self._function(argument, self._digits)
        return self._values[argument]

    def _get_samples(self) -> list[tuple[Fraction, Fraction]]:
        return sorted((x, value) for x, value in self._values.items() if value is not None)

    def _round_argument(self, argument: Fraction) -> Fraction:
        """Return a simple fraction if one is within rounding error of `argument`."""
        if self._is_integer:
            return Fraction(round(argument))
        simple = argument.limit_denominator(10 ** (self._digits // 3))
        if abs(simple - argument) * 10 ** (self._digits - 6) <= abs(argument):
            return simple
        return _round_to_digits(argument, self._digits)

    def _find_minimum(self) -> list[Fraction]:
        """Follow the smallest local minimum of |f|, which may hide a double root or two roots."""
        for _ in range(MAX_VERTEX_ITERATIONS):
            samples = self._get_samples()
            minima = [
                (abs(fb), a, fa, b, fb, c, fc)
                for (a, fa), (b, fb), (c, fc) in zip(
                    samples, samples[1:], samples[2:], strict=False
                )
                if fb and fa / fb >= 1 and fc / fb >= 1 and not fa == fb == fc
            ]
            if not minima:
                return []
            _, a, fa, b, fb, c, fc = min(minima)
            left, right = (b - a) * (fb - fc), (b - c) * (fb - fa)
            vertex = self._round_argument(
                b - ((b - a) * left - (b - c) * right) / (2 * (left - right))
            )
            if vertex in self._values:
                break
            self._evaluate(vertex)
        return [vertex]

    def _solve_bracket(
        self, low: tuple[Fraction, Fraction], high: tuple[Fraction, Fraction]
    ) -> list[Fraction]:
        """Return the root between two samples of opposite sign, or both sides of a jump."""
        previous, latest, is_converging = low, high, True
        for _ in range(MAX_ITERATIONS):
            argument = self._round_argument(_compute_secant_root(previous, latest))
            if not (is_converging and low[0] < argument < high[0]):
                argument = self._round_argument(_compute_midpoint(low[0], high[0]))
            if not low[0] < argument < high[0]:
                break
            value = self._evaluate(argument)
            if value is None:
                return [argument]
            if not value:
                return [argument if self._is_integer else self._refine_root(latest[0], argument)]
            is_converging = 2 * abs(value) < abs(latest[1]) or not is_converging
            previous, latest = latest, (argument, value)
            low, high = (latest, high) if value * low[1] > 0 else (low, latest)
        return [low[0], high[0]]

    def _refine_root(self, neighbor: Fraction, root: Fraction) -> Fraction:
        """Improve `root` until it is a zero at the precision that confirms a counterexample."""
        samples: list[tuple[Fraction, Fraction]] = []
        argument = root
        for _ in range(MAX_REFINEMENTS):
            value = self._function(argument, self._refined_digits)
            if not value:
                return root if value is None else argument
            samples.append((argument, value))
            if len(samples) == 1:
                argument = neighbor
            else:
                secant_root = _compute_secant_root(*samples[-2:])
                argument = _round_to_digits(secant_root, self._refined_digits)
        return root


def _round_to_digits(value: Fraction, digits: int) -> Fraction:
    with mp.workdps(digits):
        return convert_to_fraction(mp.mpf(value.numerator) / value.denominator)


def _compute_secant_root(
    first: tuple[Fraction, Fraction], second: tuple[Fraction, Fraction]
) -> Fraction:
    (a, fa), (b, fb) = first, second
    return b if fa == fb else b - fb * (b - a) / (fb - fa)


def _compute_midpoint(low: Fraction, high: Fraction) -> Fraction:
    """Return the geometric mean of ends that differ greatly in magnitude, or else their mean."""
    if low * high > 0 and not Fraction(1, 8) < high / low < 8:
        ratio = high / low
        bit_count = ratio.numerator.bit_length() - ratio.denominator.bit_length()
        return low * Fraction(2) ** (bit_count // 2)
    return (low + high) / 2
