"""Formulas written by hand, with no use of symlogit, and data to try them on."""

import mpmath as mp
import numpy as np
from scipy import special, stats


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def log_sigmoid(x):
    return -mp.log1p(mp.exp(-x))


def log_normal_cdf(x):
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


def negative_binomial(y, eta, alpha):
    r, mu = 1 / mp.mpf(alpha), mp.exp(eta)
    ways = mp.loggamma(y + r) - mp.loggamma(r) - mp.loggamma(y + 1)
    return ways + r * mp.log(r / (r + mu)) + y * mp.log(mu / (r + mu))


def ordinal(y, eta, thresholds):
    cuts = [-mp.inf, *thresholds, mp.inf]
    return mp.log(sigmoid(cuts[int(y) + 1] - eta) - sigmoid(cuts[int(y)] - eta))


def beta(y, eta, phi):
    a, b = sigmoid(eta) * phi, sigmoid(-eta) * phi
    return (
        (a - 1) * mp.log(y)
        + (b - 1) * mp.log(1 - y)
        - mp.loggamma(a)
        - mp.loggamma(b)
        + mp.loggamma(phi)
    )


# For each model: one row's log-likelihood in mpmath, responses to try, and extra parameters.
ROW_LIKELIHOODS = {
    "logistic": (lambda y, eta: log_sigmoid((2 * y - 1) * eta), (0, 1), {}),
    "probit": (lambda y, eta: log_normal_cdf((2 * y - 1) * eta), (0, 1), {}),
    "cloglog": (lambda y, eta: mp.log(-mp.expm1(-mp.exp(eta))) if y else -mp.exp(eta), (0, 1), {}),
    "poisson": (lambda y, eta: y * eta - mp.exp(eta) - mp.loggamma(y + 1), (0, 3, 10_000), {}),
    "negative-binomial": (negative_binomial, (0, 3, 10_000), {"alpha": 0.75}),
    "gamma": (
        lambda y, eta, nu: (
            nu * (mp.log(nu * y) - eta - y * mp.exp(-eta)) - mp.log(y) - mp.loggamma(nu)
        ),
        (0.125, 7.0),
        {"nu": 2.5},
    ),
    "gaussian": (
        lambda y, eta, sigma: -(((y - eta) / sigma) ** 2) / 2 - mp.log(sigma * mp.sqrt(2 * mp.pi)),
        (-2.0, 0.5),
        {"sigma": 1.5},
    ),
    "ordinal": (ordinal, (0, 1, 2), {"thresholds": [-0.5, 1.25]}),
    "focal": (
        lambda y, eta: sigmoid((1 - 2 * y) * eta) ** 2 * log_sigmoid((2 * y - 1) * eta),
        (0, 1),
        {},
    ),
    "beta": (beta, (0.125, 0.75), {"phi": 4.5}),
}


def sample(name, rows=300, columns=3, seed=0):
    """X, y and further arguments of `fit`, drawn from the model itself."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    eta, zeta = (X @ rng.normal(size=(columns, 2)) * [0.8, 0.4] / np.sqrt(columns) + [0.3, -0.5]).T
    mu, p = np.exp(eta), special.expit(eta)
    if name == "conditional-logit":
        utility = (eta + rng.gumbel(size=rows)).reshape(-1, 4)
        return (
            X,
            (utility == utility.max(axis=1, keepdims=True)).ravel().astype(int),
            {"groups": np.arange(rows) // 4},
        )
    draws = {
        "softmax": lambda: (np.c_[eta, zeta, 0 * eta] + rng.gumbel(size=(rows, 3))).argmax(axis=1),
        "poisson": lambda: rng.poisson(mu),
        "negative-binomial": lambda: rng.poisson(mu * rng.gamma(2, 0.5, rows)),
        "gamma": lambda: rng.gamma(3, mu / 3),
        "gaussian": lambda: 100 + 20 * eta + 5 * rng.normal(size=rows),
        "ordinal": lambda: np.digitize(eta + rng.logistic(size=rows), [-1, 0.3, 1.5]),
        "student_t": lambda: 100 + 20 * eta + 5 * rng.standard_t(3, rows),
        "beta": lambda: rng.beta(8 * p, 8 * (1 - p)),
        "weibull": lambda: mu * rng.weibull(1.7, rows),
        "zero_inflated_poisson": lambda: (
            rng.poisson(3 * mu) * (rng.random(rows) > special.expit(zeta))
        ),
        "mean_variance": lambda: 10 * eta + np.exp(zeta) * rng.normal(size=rows),
    }
    return X, draws.get(name, lambda: (rng.random(rows) < p).astype(int))(), {}


def _zero_inflated(y, eta, zeta):
    return np.log(
        special.expit(zeta) * (y == 0) + special.expit(-zeta) * stats.poisson.pmf(y, np.exp(eta))
    )


# Log-densities from SciPy, of the response, the scores and the extra parameters in name order.
SCIPY_DENSITIES = {
    "focal": lambda y, eta: (
        special.expit((1 - 2 * y) * eta) ** 2 * special.log_expit((2 * y - 1) * eta)
    ),
    "student_t": lambda y, eta, nu, sigma: stats.t.logpdf(y, nu, eta, sigma),
    "beta": lambda y, eta, phi: stats.beta.logpdf(
        y, special.expit(eta) * phi, special.expit(-eta) * phi
    ),
    "weibull": lambda y, eta, k: stats.weibull_min.logpdf(y, k, scale=np.exp(eta)),
    "zero_inflated_poisson": _zero_inflated,
    "mean_variance": lambda y, eta, zeta: stats.norm.logpdf(y, eta, np.exp(zeta / 2)),
    "cloglog": lambda y, eta: stats.bernoulli.logpmf(y, -np.expm1(-np.exp(eta))),
    "gamma": lambda y, eta, nu: stats.gamma.logpdf(y, nu, scale=np.exp(eta) / nu),
    "gaussian": stats.norm.logpdf,
}


def _slope_and_curvature(name, y, eta):
    if name == "poisson":
        return np.exp(eta) - y, np.exp(eta)
    sign = 2 * y - 1
    if name == "probit":
        z = (sign * eta).astype(float)
        ratio = np.exp(stats.norm.logpdf(z) - special.log_ndtr(z))
        return -sign * ratio, ratio * (ratio + z)
    small = np.exp(-np.abs(eta))
    return -sign * np.where(sign * eta > 0, small, 1) / (1 + small), small / (1 + small) ** 2


def optimum(name, X, y, start, weights=1, offset=0, l2=0):
    """Intercept, coefficients and standard errors, by Newton's method in extended precision."""
    X = np.asarray(X, dtype=np.longdouble)
    centre = np.median(X, axis=0)
    Z = np.column_stack((np.ones(len(X)), X - centre))
    theta = np.array(start, dtype=np.longdouble)
    theta[0] += centre @ theta[1:]
    ridge = np.append(0, np.full(X.shape[1], l2))
    for _ in range(80):
        with np.errstate(under="ignore"):
            slope, curvature = _slope_and_curvature(name, y, Z @ theta + offset)
        hessian = (Z.T * (weights * curvature)) @ Z + np.diag(ridge)
        scale = hessian.diagonal() ** -0.5
        with mp.workdps(40):
            inverse = mp.inverse(
                mp.matrix(
                    [[mp.mpf(str(v)) for v in row] for row in hessian * scale * scale[:, None]]
                )
            )
            covariance = (
                np.array([[np.longdouble(str(v)) for v in row] for row in inverse.tolist()])
                * scale
                * scale[:, None]
            )
        step = covariance @ (Z.T @ (weights * slope) + ridge * theta)
        theta -= step
        if np.abs(Z @ step).max() < 1e-4:
            uncentre = np.eye(len(theta), dtype=np.longdouble)
            uncentre[0, 1:] = -centre
            return (uncentre @ theta).astype(float), np.sqrt(
                (uncentre @ covariance @ uncentre.T).diagonal()
            ).astype(float)
    raise AssertionError("the oracle did not converge")
