"""Evaluate a likelihood in mpmath at fixed points."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import mpmath as mp
import sympy as sp

from symlogit.algebra.calculus import free_indices, subexpressions
from symlogit.algebra.interpret import Interpreter, UndefinedError
from symlogit.models.likelihood import CLASSES, LOWER, UPPER, Likelihood, Response

PROBE_COUNT = 48
PROBE_DIGITS = 50
CLASS_COUNT = 3
FINGERPRINT_VALUE_COUNT = 6
FINGERPRINT_DIGITS = 12


@dataclass(frozen=True)
class Assignment:
    """A value for each symbol. That of an array is a sequence, indexed from 1."""

    values: Mapping[sp.Symbol, Any]

    def value(self, variable: sp.Symbol, position: tuple[int, ...]) -> Any:
        value = self.values[variable]
        return mp.mpf(value[position[0] - 1] if position else value)

    def smooth(self, name: sp.Symbol, orders: tuple[int, ...], arguments: list[Any]) -> Any:
        raise UndefinedError


def evaluate_at(expr: sp.Expr, values: Mapping[sp.Symbol, Any], digits: int = PROBE_DIGITS) -> Any:
    """Return the value of `expr`, or None where it is undefined."""
    indices = {index: values[index] for index in free_indices(expr)}
    try:
        with mp.workdps(digits):
            return Interpreter(Assignment(values)).evaluate(expr, indices)
    except UndefinedError:
        return None


def generate_probes(likelihood: Likelihood) -> Iterator[dict[sp.Symbol, Any]]:
    """Yield values for y and every parameter: first near 1, then of more varied magnitudes.

    Stored fingerprints depend on this sequence, so it must not change.
    """
    for index in range(PROBE_COUNT):
        # Multiples of 1/64 in (0, 1), which are exact in binary.
        fractions = [(1 + (23 * index + 37 * slot * (index + 1)) % 63) / 64 for slot in range(64)]
        magnitude = 1 if index < PROBE_COUNT // 2 else 4 ** (index % 12)
        response = fractions.pop(0)
        values: dict[sp.Symbol, Any] = {
            likelihood.y: {
                Response.BINARY: index % 2,
                Response.COUNT: (5 * index + 2) % 7 * magnitude,
                Response.POSITIVE: 4 * response * magnitude,
                Response.PROPORTION: response,
                Response.REAL: (6 * response - 2) * magnitude,
            }.get(likelihood.response, 1 + index % CLASS_COUNT)
        }
        for slot, symbol in enumerate((*likelihood.predictors, *likelihood.extras)):
            fraction = fractions[slot % len(fractions)]
            values[symbol] = 2 * fraction if symbol.is_positive else 3 * fraction - 1.5
        if likelihood.has_classes:
            values[likelihood.predictors[0]] = [3 * f - 1.5 for f in fractions[:CLASS_COUNT]]
        yield values | {CLASSES.last: CLASS_COUNT, LOWER: -fractions[-1], UPPER: fractions[-2]}


def compute_fingerprint(likelihood: Likelihood) -> str:
    """Hash the values of the log-likelihood, and of each of its branches and conditions.

    Unlike a hash of the formula, this is the same for equivalent spellings and across releases.
    """
    parts = {likelihood.loglik}
    for node in subexpressions(likelihood.loglik):
        if isinstance(node, sp.Piecewise):
            parts.update(branch for branch, _ in node.args)
        elif isinstance(node, sp.Max | sp.Min | sp.Abs):
            parts.update(node.args)
        elif isinstance(node, sp.Rel):
            parts.add(sp.Abs(node.lhs - node.rhs))

    def format_values(expr: sp.Expr) -> str:
        values = (evaluate_at(expr, probe) for probe in generate_probes(likelihood))
        defined = islice((value for value in values if value is not None), FINGERPRINT_VALUE_COUNT)
        return " ".join(mp.nstr(mp.chop(value, 1e-30), FINGERPRINT_DIGITS) for value in defined)

    # A part that holds the index of a sum has no value of its own.
    closed = (part for part in parts if set(free_indices(part)) <= {likelihood.y})
    text = "\n".join(sorted(set(map(format_values, closed))))
    return hashlib.sha256(text.encode()).hexdigest()[:16]
