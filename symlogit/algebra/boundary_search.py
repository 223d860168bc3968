"""Search for a counterexample in every branch of a claim, and on the boundaries between them.

From a sample, the search moves one variable at a time to each root of the claim's switches and
into each interval between those roots. A point with a new combination of signs is expanded in turn.
"""

import itertools
import math
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import mpmath as mp
import sympy as sp

from symlogit.algebra.calculus import free, in_order, subexpressions
from symlogit.algebra.counterexamples import (
    DIGITS,
    MAX_SPREAD,
    Comparison,
    Counterexample,
)
from symlogit.algebra.interpret import NotDifferentiableError, UndefinedError
from symlogit.algebra.moved_samples import Coordinate, MovedSample, is_integer_variable, is_movable
from symlogit.algebra.nodes import Binder, Delta, Entry, Index
from symlogit.algebra.roots import RootFinder, convert_to_fraction
from symlogit.algebra.switches import Switch
from symlogit.algebra.tracing import (
    BOUNDARY_FUNCTIONS,
    Budget,
    BudgetExhaustedError,
    Coverage,
    SwitchInstance,
    Tracer,
)

INITIAL_SEEDS = range(3)
LATER_SEEDS = range(3, 24)
MAX_INITIAL_ASSIGNMENTS = 4
MAX_INSTANCES_PER_SWITCH = 4
MAX_ENTRIES_PER_ARRAY = 3
MAX_CONSTANTS = 6
MAX_CONSTANT_DIGITS = 350
MAX_VALUE_BITS = 5000
MAX_PROBED_SIZE = 40
MAX_DESCENT_STEPS = 8
# The range of the intermediate values, in bits, at which a comparison needs more digits.
WIDE_SPREADS = range(40, 2000)
COMBINATION_BUDGET_SHARE = 0.25
_GRID = [Fraction(2) ** exponent for exponent in (-30, -6, -1, 0, 1, 2, 4, 7, 12, 60)]


@dataclass(frozen=True)
class _TracedPoint:
    sample: MovedSample
    signs: dict[SwitchInstance, int]
    violations: list[SwitchInstance]


class BoundarySearch:
    """One search, which evaluates at most `max_evaluations` nodes."""

    def __init__(
        self, left: sp.Expr, right: sp.Expr, comparison: Comparison, max_evaluations: int
    ) -> None:
        self.coverage = Coverage()  # of the points at which the sides were compared
        self._explored = Coverage()  # of all points, including those at which a side is undefined
        self._distances: defaultdict[Switch, list[Any]] = defaultdict(list)
        self._combination_budget = int(max_evaluations * COMBINATION_BUDGET_SHARE)
        self._sides, self._comparison = (left, right), comparison
        self._budget = Budget(max_evaluations)
        self._constants = _collect_constants(left, right)
        # Thresholds such as 10⁻⁴⁰ need more digits, to be told from their neighbors.
        bit_count = max(
            (max(c.as_integer_ratio()).bit_length() for c in self._constants), default=0
        )
        self._digits = DIGITS + 3 * min(int(bit_count * math.log10(2)), MAX_CONSTANT_DIGITS)
        # Random samples reach both values of a δ between indices or labels, where the claim is
        # defined at all, so such a δ is not solved.
        self._index_switches = {
            node.args
            for node in subexpressions(left, right)
            if isinstance(node, Delta) and all(map(_is_index_or_entry, node.args))
        }
        self._queue: deque[_TracedPoint] = deque()
        self._signatures: set[Hashable] = set()
        self._visited: set[Hashable] = set()
        self._breakpoints: dict[Hashable, set[Fraction]] = {}

    def find_counterexample(self, *, probe_extremes: bool) -> Counterexample | None:
        """With `probe_extremes`, also try large, small and zero values that no switch suggests."""
        with suppress(BudgetExhaustedError):
            for sample in self._generate_samples(probe_extremes):
                if counterexample := self._visit_sample(sample):
                    return counterexample
        return None

    def _generate_samples(self, probe_extremes: bool) -> Iterator[MovedSample]:
        initial = list(self._draw_samples(INITIAL_SEEDS))
        yield from initial
        yield from self._expand_queue(only_new_signs=True)
        if probe_extremes:
            for sample in initial[-1:]:
                yield from self._generate_extremes(sample)
            if any(len(signs) < 2 for signs in self.coverage.signs.values()):
                yield from self._draw_samples(LATER_SEEDS)
        self._budget.remaining_evaluations = self._combination_budget
        yield from self._expand_queue(only_new_signs=False)

    def _draw_samples(self, seeds: range) -> Iterator[MovedSample]:
        for seed in seeds:
            sample, assignments = self._comparison.draw_sample(seed)
            for at in assignments[:MAX_INITIAL_ASSIGNMENTS]:
                yield MovedSample(sample, {}, at)

    def _visit_sample(self, sample: MovedSample) -> Counterexample | None:
        key = sample.get_key()
        if key in self._visited or not self._comparison.has_nonempty_axes(sample):
            return None
        self._visited.add(key)
        tracer, counterexample, is_compared = self._compare_sample(sample, self._digits)
        is_new = not self._explored.includes_trace(tracer)
        if not counterexample and not self.coverage.includes_trace(tracer):
            # A large intermediate value can hide a difference, or prevent its confirmation.
            if tracer.spread in WIDE_SPREADS:
                digits = self._digits + math.ceil(2 * tracer.spread * math.log10(2))
                tracer, counterexample, is_compared = self._compare_sample(sample, digits)
            if is_compared and tracer.spread < WIDE_SPREADS.stop:
                self.coverage.merge_trace(tracer)
                is_new = True
        signs = {
            instance: sign
            for instance, sign in tracer.signs.items()
            if instance[0] not in self._index_switches
        }
        point, signature = _TracedPoint(sample, signs, tracer.violations), frozenset(signs.items())
        self._explored.merge_trace(tracer)
        for switch in self._index_switches:
            self.coverage.signs[switch] |= self._explored.signs[switch]
        if signs and (self._record_distances(tracer) or is_new):
            self._queue.appendleft(point)
        elif signs and signature not in self._signatures:
            self._queue.append(point)
        self._signatures.add(signature)
        return counterexample

    def _compare_sample(
        self, sample: MovedSample, digits: int
    ) -> tuple[Tracer, Counterexample | None, bool]:
        """Return the trace, any counterexample, and whether the comparison was conclusive."""
        tracer = Tracer(sample, self._budget)
        try:
            counterexample = self._comparison.compare_sides(
                tracer, sample, sample.at, digits, BOUNDARY_FUNCTIONS
            )
        except UndefinedError as error:
            with suppress(UndefinedError), mp.workdps(digits):
                tracer.evaluate(self._sides[1], sample.at)  # the left side may have raised
            return tracer, None, isinstance(error, NotDifferentiableError)
        return tracer, counterexample, True

    def _record_distances(self, tracer: Tracer) -> bool:
        """Return True if `tracer` came closer than before to a zero that was never reached."""
        is_closer = False
        for switch, distance in tracer.distances.items():
            history = self._distances[switch]
            if len(self._explored.signs[switch]) < 2 and len(history) < MAX_DESCENT_STEPS:
                if not history or distance < history[-1]:
                    history.append(distance)
                    is_closer = True
        return is_closer

    def _expand_queue(self, *, only_new_signs: bool) -> Iterator[MovedSample]:
        """With `only_new_signs`, solve only those switches that have not taken all three signs."""
        expanded = []
        while self._queue:
            point = self._queue.popleft()
            expanded.append(point)
            yield from self._expand_point(point, only_new_signs)
            if only_new_signs and len(expanded) > MAX_DESCENT_STEPS + len(self._explored.signs):
                break
        if only_new_signs:
            self._queue.extendleft(expanded)

    def _expand_point(self, point: _TracedPoint, only_new_signs: bool) -> Iterator[MovedSample]:
        def is_pending(instance: SwitchInstance) -> bool:
            return not only_new_signs or len(self.coverage.signs[instance[0]]) < 3

        lines: defaultdict[Coordinate, list[tuple[SwitchInstance, Hashable]]] = defaultdict(list)
        instance_counts: Counter[Switch] = Counter()
        for instance in filter(is_pending, [*point.violations, *point.signs]):
            instance_counts[instance[0]] += 1
            if instance_counts[instance[0]] <= MAX_INSTANCES_PER_SWITCH:
                inputs = self._read_inputs(point.sample, instance)
                for coordinate in _select_coordinates(inputs):
                    fixed = frozenset(item for item in inputs.items() if item[0] != coordinate)
                    lines[coordinate].append((instance, fixed))
        for coordinate, instances in lines.items():
            breakpoints: set[Fraction] = set()
            for instance, other_inputs in instances:
                key = (instance, coordinate, other_inputs)
                if is_pending(instance) and key not in self._breakpoints:
                    self._breakpoints[key] = self._solve_switch(point.sample, instance, coordinate)
                breakpoints |= self._breakpoints.get(key, set())
            if breakpoints:
                values = _list_cell_values(breakpoints, is_integer_variable(coordinate[0]))
                yield from _move_sample(point.sample, coordinate, values)
        if not only_new_signs and 0 in point.signs.values():
            yield from self._generate_coincidences(point.sample)

    def _generate_coincidences(self, sample: MovedSample) -> Iterator[MovedSample]:
        """Move along a boundary to special values, at which a kink or jump may vanish."""
        constants = [Fraction(0), Fraction(1), *self._constants[-MAX_CONSTANTS:]]
        values = {*constants, *(-constant for constant in constants), *sample.overrides.values()}
        for coordinate in _select_coordinates(sample.used):
            if coordinate not in sample.overrides and coordinate[0] not in sample.sizes:
                yield from _move_sample(sample, coordinate, sorted(values))

    def _read_inputs(
        self, sample: MovedSample, instance: SwitchInstance
    ) -> dict[Coordinate, Fraction]:
        """Return the values of the variables, sizes and indices that `instance` depends on."""
        switch, at = instance
        reader = MovedSample(sample.base, sample.overrides, sample.at)
        with suppress(UndefinedError), mp.workdps(self._digits):
            Tracer(reader, self._budget).evaluate_switch(switch, dict(at))
        return reader.used | {(index, ()): Fraction(value) for index, value in at}

    def _solve_switch(
        self, sample: MovedSample, instance: SwitchInstance, coordinate: Coordinate
    ) -> set[Fraction]:
        switch, at = instance
        variable = coordinate[0]

        def evaluate_at(value: Fraction, digits: int) -> Fraction | None:
            if isinstance(variable, Index):
                moved, indices = sample.copy_sample(), dict(at) | {variable: int(value)}
            else:
                moved, indices = sample.override_value(coordinate, value), dict(at)
            with suppress(UndefinedError), mp.workdps(digits):
                difference: Any = Tracer(moved, self._budget).evaluate_switch(switch, indices)
                if not difference or abs(mp.mag(difference)) < MAX_VALUE_BITS:
                    return convert_to_fraction(difference)
            return None

        constants = _collect_constants(*switch)[-MAX_CONSTANTS:]
        magnitudes = {*_GRID, *constants}
        if constants:
            bound = 4 * max(constants[-1], 1 / constants[0]) ** 2
            magnitudes |= {bound, 1 / bound}
        grid = {Fraction(0), *magnitudes, *(-magnitude for magnitude in magnitudes)}
        is_integer = is_integer_variable(variable)
        if is_integer:
            grid = {Fraction(round(value)) for value in grid}
        if variable in sample.sizes:
            has_binder = any(isinstance(node, Binder) for node in subexpressions(*switch))
            grid = {n for n in grid if n >= 1 and (n <= MAX_PROBED_SIZE or not has_binder)}
        refined_digits = 3 * self._digits + MAX_SPREAD
        finder = RootFinder(evaluate_at, is_integer, self._digits, refined_digits)
        return finder.find_breakpoints(sorted(grid))

    def _generate_extremes(self, sample: MovedSample) -> Iterator[MovedSample]:
        beyond = math.ceil(max(self._constants, default=1)) + 2
        magnitudes = [Fraction(2 * beyond + 5), Fraction(200), Fraction(1, 1000)]
        values = [Fraction(0), *(sign * m for m in magnitudes for sign in (1, -1))]
        for coordinate in _select_coordinates(sample.used, max_entries=1):
            if coordinate[0] not in sample.sizes:
                yield from _move_sample(sample, coordinate, values)
        for size in sorted({7, min(beyond, MAX_PROBED_SIZE)}):
            for symbol in in_order(frozenset(sample.sizes)):
                yield from _move_sample(sample, (symbol, ()), [Fraction(size)])
            for index in sample.at:
                if free(index.axis.last):
                    yield from _move_sample(sample, (index, ()), [Fraction(size)])


def _collect_constants(*expressions: sp.Expr) -> list[Fraction]:
    """Return the magnitudes of the nonzero numbers in `expressions`, in increasing order."""
    numbers = (node for node in subexpressions(*expressions) if node.is_Rational and node)
    return sorted({abs(Fraction(number.p, number.q)) for number in numbers})


def _is_index_or_entry(expr: sp.Expr) -> bool:
    return isinstance(expr, Index | Entry) and bool(expr.is_integer)


def _select_coordinates(
    coordinates: Iterable[Coordinate], max_entries: int = MAX_ENTRIES_PER_ARRAY
) -> Iterator[Coordinate]:
    entry_counts: Counter[sp.Symbol] = Counter()
    for variable, position in list(coordinates):
        entry_counts[variable] += 1
        if entry_counts[variable] <= max_entries and is_movable(variable):
            yield variable, position


def _list_cell_values(breakpoints: set[Fraction], is_integer: bool) -> list[Fraction]:
    """Return a value in each interval that `breakpoints` delimit, and the breakpoints."""
    if is_integer:
        return sorted({value + step for value in breakpoints for step in (-1, 0, 1, 2)}, key=abs)
    # 0 and 1 are the ends of the domains, so they split intervals into valid and invalid parts.
    ends = sorted(breakpoints | {Fraction(0), Fraction(1)})
    inner = [(3 * low + 5 * high) / 8 for low, high in itertools.pairwise(ends)]
    outer = [
        end * Fraction(9, 8) + Fraction(sign * 5, 8) for end, sign in ((ends[0], -1), (ends[-1], 1))
    ]
    return [*outer, *inner, *sorted(breakpoints)]


def _move_sample(
    sample: MovedSample, coordinate: Coordinate, values: Iterable[Fraction]
) -> Iterator[MovedSample]:
    for value in values:
        if moved := sample.move_coordinate(coordinate, value):
            yield moved
