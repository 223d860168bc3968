"""Elementary functions that stay accurate where their plain formulas overflow or cancel.

Kernels run with floating-point warnings off: an overflow to infinity here gives the right limit.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from symlogit.runtime.basics import Array, Kernel


def softplus(x: Any) -> Any:
    """log(1 + eˣ)."""
    return np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x)))


def sigmoid(x: Any) -> Any:
    """1 / (1 + e⁻ˣ)."""
    return 1.0 / (1.0 + np.exp(-x))


def softplus_and_sigmoid(x: Any) -> tuple[Any, Any]:
    """Both from one exponential, unless that would overflow."""
    if not np.maximum.reduce(x, axis=None, initial=0.0) < 700.0:
        return softplus(x), sigmoid(x)
    odds = np.exp(x)
    return np.log1p(odds), odds / (1.0 + odds)


def logaddexp(a: Any, b: Any) -> Any:
    """log(eᵃ + eᵇ). NumPy's own is not vectorised."""
    return np.maximum(a, b) + np.log1p(np.exp(-np.abs(a - b)))


def log1mexp(x: Any) -> Any:
    """log(1 − e⁻ˣ) for x > 0."""
    return np.where(x < 1.0, np.log(-np.expm1(-x)), np.log1p(-np.exp(-x)))


def cloglog_tail(x: Any) -> tuple[Any, Any, Any]:
    """log(1 − exp(−eˣ)) and its first two derivatives, also where eˣ under- or overflows."""
    rate = np.exp(x)
    value = np.where(x < -40.0, x, log1mexp(rate))  # the two are equal to the last bit there
    slope = np.exp(x - value - rate)
    return value, slope, np.where(slope > 0.0, slope * (1.0 - slope - rate), 0.0)


def by_cases(cases: list[tuple[Any, Kernel]], *inputs: Any) -> Iterator[Any]:
    """Give each row to the first kernel whose condition it meets, and merge what they yield."""
    shape = np.broadcast(*inputs).shape
    count = math.prod(shape)
    inputs = tuple(
        np.broadcast_to(v, shape) if np.ndim(v) and v.shape != shape else v for v in inputs
    )
    undecided, started = np.ones(count, dtype=bool), []
    for condition, kernel in cases:
        rows = np.flatnonzero(undecided.reshape(shape) & condition)
        undecided[rows] = False
        started.append((rows, kernel(*(v.take(rows) if np.ndim(v) else v for v in inputs))))
    places = [rows for rows, _ in started]

    def merged(parts: tuple[Any, ...]) -> Any:
        if isinstance(parts[0], tuple):
            return tuple(map(merged, zip(*parts, strict=True)))
        whole: Array = np.full(count, np.nan)
        for rows, part in zip(places, parts, strict=True):
            whole[rows] = part
        return whole.reshape(shape)

    yield from map(merged, zip(*(orders for _, orders in started), strict=True))
