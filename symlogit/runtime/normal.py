"""The standard normal distribution function, accurate far into both tails."""

from typing import Any

import numpy as np

# (x + 4)(φ(x)/Φ(−x) − x) for x ≥ 0, as a polynomial in (x − 4)/(x + 4), highest power first.
# It is a Chebyshev fit made with mpmath, and exact to rounding.
HAZARD_EXCESS = (
    -2.127750899911913e-08, -3.505893247443836e-08, 2.5937036379704336e-07,
    2.5888250892271904e-07, -1.7011325173221768e-06, -5.947322113650183e-07,
    8.13184978841887e-06, -2.066126551503171e-06, -3.172765935919984e-05,
    2.6074314572395355e-05, 0.00010490142430447017, -0.0001505893676758459,
    -0.0002892987321444466, 0.0006655930822840198, 0.0005948583590467411,
    -0.0024858173560453295, -0.00037358651112832263, 0.007961415442013476,
    -0.004488589811111346, -0.020800454769483657, 0.03165652748283772, 0.03370366768106973,
    -0.13822449147883908, 0.06751792792199353, 0.40195670380622966, -1.1822045015192728,
    1.8048571559157687,
)  # fmt: skip


def normal_tail(z: Any) -> tuple[Any, Any, Any]:
    """log Φ(z), the ratio φ(z)/Φ(z), and z plus that ratio, which would cancel for z ≪ 0."""
    x = np.abs(z)
    inverse = 1.0 / (x + 4.0)
    t = 1.0 - 8.0 * inverse
    excess = HAZARD_EXCESS[0] * t
    for coefficient in HAZARD_EXCESS[1:-1]:
        excess += coefficient
        excess *= t
    excess = (excess + HAZARD_EXCESS[-1]) * inverse
    hazard = x + excess
    log_density = -0.5 * x * x - 0.5 * np.log(2.0 * np.pi)
    density = np.exp(log_density)
    tail = density / hazard
    ratio, upper = density / (1.0 - tail), z > 0
    log_cdf = np.where(upper, np.log1p(-tail), log_density - np.log(hazard))
    return log_cdf, np.where(upper, ratio, hazard), np.where(upper, x + ratio, excess)
