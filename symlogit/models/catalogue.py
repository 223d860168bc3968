"""The built-in models: a log-likelihood each, and its textbook derivative as a claim to prove."""

from typing import Any

import sympy as sp
from sympy import exp, log, loggamma

from symlogit.algebra.nodes import NormalCdf, NormalPdf
from symlogit.models.symbols import K, eta, thresholds, y

_j, _k = sp.symbols("j k", integer=True)


def _sigmoid(x: sp.Expr) -> sp.Expr:
    return 1 / (1 + exp(-x))


def _bernoulli(p: sp.Expr, score: sp.Expr) -> dict[str, Any]:
    loglik = y * log(p) + (1 - y) * log(1 - p)
    return {"loglik": loglik, "response": "binary", "mean": p, "claims": {eta: score}}


def logistic() -> dict[str, Any]:
    """Binary logistic regression"""
    return _bernoulli(_sigmoid(eta), y - _sigmoid(eta))


def _shares(response: str) -> dict[str, Any]:
    def share(label: sp.Expr) -> sp.Expr:
        return exp(eta[label]) / sp.Sum(exp(eta[_j]), (_j, 1, K))

    score = sp.KroneckerDelta(y, _k) - share(_k)
    return {
        "loglik": log(share(y)),
        "response": response,
        "mean": share(y),
        "claims": {eta[_k]: score},
    }


def softmax() -> dict[str, Any]:
    """Softmax regression"""
    return _shares("categorical")


def probit() -> dict[str, Any]:
    """Probit regression"""
    p = NormalCdf(eta)
    return _bernoulli(p, NormalPdf(eta) * (y - p) / (p * (1 - p)))


def cloglog() -> dict[str, Any]:
    """Complementary log-log regression"""
    p = 1 - exp(-exp(eta))
    return _bernoulli(p, exp(eta) * (y - p) / p)


def poisson() -> dict[str, Any]:
    """Poisson regression"""
    mu = exp(eta)
    loglik = y * eta - mu - loggamma(y + 1)
    return {"loglik": loglik, "response": "count", "mean": mu, "claims": {eta: y - mu}}


def negative_binomial() -> dict[str, Any]:
    """Negative binomial regression"""
    mu, alpha = exp(eta), sp.Symbol("alpha", positive=True)
    ways = loggamma(y + 1 / alpha) - loggamma(1 / alpha) - loggamma(y + 1)
    loglik = ways + y * log(alpha * mu) - (y + 1 / alpha) * log(1 + alpha * mu)
    score = (y - mu) / (1 + alpha * mu)
    return {"loglik": loglik, "response": "count", "mean": mu, "claims": {eta: score}}


def gamma() -> dict[str, Any]:
    """Gamma regression with a log link"""
    mu, nu = exp(eta), sp.Symbol("nu", positive=True)
    loglik = nu * log(nu * y / mu) - nu * y / mu - log(y) - loggamma(nu)
    return {
        "loglik": loglik,
        "response": "positive",
        "mean": mu,
        "claims": {eta: nu * (y - mu) / mu},
    }


def gaussian() -> dict[str, Any]:
    """Linear regression with Gaussian errors"""
    sigma = sp.Symbol("sigma", positive=True)
    loglik = -((y - eta) ** 2) / (2 * sigma**2) - log(sigma) - log(2 * sp.pi) / 2
    return {
        "loglik": loglik,
        "response": "real",
        "mean": eta,
        "claims": {eta: (y - eta) / sigma**2},
    }


def ordinal() -> dict[str, Any]:
    """Ordinal logistic regression"""
    at_most, below = _sigmoid(thresholds[y] - eta), _sigmoid(thresholds[y - 1] - eta)
    return {
        "loglik": log(at_most - below),
        "response": "ordinal",
        "claims": {eta: at_most + below - 1},
    }


def conditional_logit() -> dict[str, Any]:
    """Conditional logit"""
    return _shares("choice")


CATALOGUE = {
    entry.__name__.replace("_", "-"): entry
    for entry in (
        logistic,
        softmax,
        probit,
        cloglog,
        poisson,
        negative_binomial,
        gamma,
        gaussian,
        ordinal,
        conditional_logit,
    )
}
