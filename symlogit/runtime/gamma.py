"""log Γ and its derivatives, for positive arguments."""

import math
from typing import Any

import numpy as np

BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
STIRLING_FROM = 12
MAX_TABLED_COUNT = 4096


def log_slope(order: int, x: Any) -> Any:
    """A derivative of log x."""
    if order == 0:
        return np.log(x)
    return (-1) ** (order - 1) * math.factorial(order - 1) * (1.0 / x) ** order


def sum_stirling_series(order: int, x: Any) -> Any:
    """Return a derivative of log Γ(x) − (x − ½) log x + x − ½ log 2π, for x ≥ STIRLING_FROM."""
    inverse_square, series = 1.0 / (x * x), 0.0
    for k in range(len(BERNOULLI), 0, -1):
        scale = math.factorial(2 * k + order - 2) / math.factorial(2 * k)
        series = (series + (-1) ** order * scale * BERNOULLI[k - 1]) * inverse_square
    return series * x ** (1 - order)


def log_gamma(order: int, x: Any) -> Any:
    """A derivative of log Γ(x): Stirling's series, after Γ(x + 1) = x Γ(x) has made x large."""
    x = np.where(x > 0, x, np.nan)
    small = x < STIRLING_FROM
    large = x + STIRLING_FROM * small
    value = sum_stirling_series(order, large) - 0.5 * log_slope(order, large)
    if order == 0:
        value += large * (np.log(large) - 1.0) + 0.5 * math.log(2 * math.pi)
        return value - np.where(small, np.log(math.prod(x + n for n in range(STIRLING_FROM))), 0.0)
    value += log_slope(order - 1, large)
    return value - np.where(small, sum(log_slope(order, x + n) for n in range(STIRLING_FROM)), 0.0)


def subtract_stirling_forms(order: int, x: Any, count: Any) -> Any:
    """Return `log_rising` for x ≥ STIRLING_FROM, without cancellation where x ≫ count."""
    log_ratio = np.log1p(count / x)

    def subtract_log_slopes(order: int) -> Any:
        return log_slope(order, x) * np.expm1(-order * log_ratio) if order else log_ratio

    series = sum_stirling_series(order, x + count) - sum_stirling_series(order, x)
    leading = (
        subtract_log_slopes(order - 1)
        if order
        else x * log_ratio + count * (np.log(x + count) - 1.0)
    )
    return leading - 0.5 * subtract_log_slopes(order) + series


def log_rising(order: int, x: Any, count: Any) -> Any:
    """A derivative in x of log Γ(x + count) − log Γ(x), for whole counts.

    The first terms are a sum of logs, which a table makes fast where x is the same in every row.
    """
    if np.ndim(x):
        x = np.where(x > 0, x, np.nan)
        remaining_count = np.maximum(count - STIRLING_FROM, 0)
        terms = (np.where(n < count, log_slope(order, x + n), 0.0) for n in range(STIRLING_FROM))
        return sum(terms) + subtract_stirling_forms(order, x + STIRLING_FROM, remaining_count)
    summed_count = np.minimum(count, MAX_TABLED_COUNT).astype(np.intp)
    table = log_slope(order, x + np.arange(summed_count.max(initial=0)))
    value = np.append(0.0, np.cumsum(table)).take(summed_count)
    if len(table) == MAX_TABLED_COUNT:
        value += subtract_stirling_forms(order, x + MAX_TABLED_COUNT, count - summed_count)
    return value


def log_gamma_ratio(order: int, x: Any, shift: float) -> Any:
    """Return a derivative in x of log Γ(x + shift) − log Γ(x), which would cancel for large x."""
    x = np.where(x > 0, x, np.nan)
    terms = (
        log_slope(order, x + n) - log_slope(order, x + shift + n) for n in range(STIRLING_FROM)
    )
    return sum(terms) + subtract_stirling_forms(order, x + STIRLING_FROM, shift)
