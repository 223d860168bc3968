"""Likelihoods that no catalogue model covers, typed the plain way.

Use one as `symlogit generate examples/likelihoods.py:focal`.
"""

import sympy as sp
from sympy import exp, gamma, log, loggamma

from symlogit import Model, eta, y

p, mu = 1 / (1 + exp(-eta)), exp(eta)
sigma, nu, phi, k = sp.symbols("sigma nu phi k", positive=True)

focus = sp.Symbol("gamma")
focal = Model(
    "focal",
    y * (1 - p) ** focus * log(p) + (1 - y) * p**focus * log(1 - p),
    response="binary",
    constants={focus: 2},
    mean=p,
)

t_density = gamma((nu + 1) / 2) / (gamma(nu / 2) * sp.sqrt(nu * sp.pi) * sigma)
t_density *= (1 + ((y - eta) / sigma) ** 2 / nu) ** (-(nu + 1) / 2)
student_t = Model("student-t", log(t_density), response="real", mean=eta)

a, b = p * phi, (1 - p) * phi
beta = Model(
    "beta",
    loggamma(phi) - loggamma(a) - loggamma(b) + (a - 1) * log(y) + (b - 1) * log(1 - y),
    response="proportion",
    mean=p,
)

weibull = Model(
    "weibull",
    log(k / mu * (y / mu) ** (k - 1) * exp(-((y / mu) ** k))),
    response="positive",
    mean=mu * gamma(1 + 1 / k),
)

zeta = sp.Symbol("zeta")
inflation = 1 / (1 + exp(-zeta))
zero_inflated_poisson = Model(
    "zero-inflated-poisson",
    sp.Piecewise(
        (log(inflation + (1 - inflation) * exp(-mu)), sp.Eq(y, 0)),
        (log(1 - inflation) + y * eta - mu - loggamma(y + 1), True),
    ),
    response="count",
    predictors=[eta, zeta],
    mean=(1 - inflation) * mu,
)

mean_variance = Model(
    "mean-variance",
    -((y - eta) ** 2) / (2 * exp(zeta)) - zeta / 2 - log(2 * sp.pi) / 2,
    response="real",
    predictors=[eta, zeta],
    mean=eta,
)
