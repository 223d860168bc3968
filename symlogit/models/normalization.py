"""Distinguish a log-likelihood from a loss, whose exponential is not a distribution of y.

The inverse Hessian of a loss is not a covariance, and its exponential is not a probability.
"""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import mpmath as mp
import sympy as sp

from symlogit.algebra.calculus import differentiate, free, subexpressions, substitute
from symlogit.algebra.nodes import Index, NormalCdf, Total
from symlogit.algebra.proof import is_identity
from symlogit.errors import SymlogitError
from symlogit.models.likelihood import CLASSES, LOWER, UPPER, Likelihood, Response
from symlogit.models.probes import evaluate_at, generate_probes

_INFINITIES = (sp.nan, sp.zoo, sp.oo, -sp.oo)


def is_loss(likelihood: Likelihood) -> bool:
    """Return True if there is evidence that the formula is not a log-likelihood.

    For labels, the evidence is a total probability that varies with the parameters. A density may
    lack its terms in y alone, so a numeric response needs more: a dispersion that the formula
    fixes implicitly, and that no distribution is known to have.
    """
    if likelihood.response.is_label:
        total = _sum_over_labels(likelihood)
        values = [
            v for p in generate_probes(likelihood) if (v := evaluate_at(total, p)) is not None
        ]
        return bool(values and max(values) - min(values) > 1e-12 * max(values))
    has_one_variable = len(likelihood.variables) == 1
    if likelihood.response is Response.COUNT:
        return _depends_only_on_residual(likelihood) or (
            has_one_variable and _has_impossible_count_variance(likelihood)
        )
    if (has_one_variable and not _has_cases_of_y(likelihood)) or _depends_only_on_residual(
        likelihood
    ):
        return not _integrates_to_one(likelihood)
    return False


def take_threshold_limit(expr: sp.Expr, threshold: sp.Symbol) -> sp.Expr:
    """Return the limit of `expr` as LOWER tends to −∞, or as UPPER tends to ∞."""
    end = -sp.oo if threshold == LOWER else sp.oo
    value = expr.replace(
        lambda node: isinstance(node, NormalCdf) and node.args[0].subs(threshold, end).is_infinite,
        lambda node: sp.Integer(node.args[0].subs(threshold, end) == sp.oo),
    )
    if not (substituted := value.subs(threshold, end)).has(*_INFINITIES):
        return substituted
    value = sp.limit(value, threshold, end)
    if value.has(*_INFINITIES, sp.Limit):
        raise SymlogitError("the likelihood has no finite limit as the outer thresholds go to ±∞")
    return value


def _sum_over_labels(likelihood: Likelihood) -> sp.Expr:
    loglik = likelihood.loglik
    if likelihood.has_classes:
        k = Index("k", CLASSES)
        return Total(sp.exp(substitute(loglik, {likelihood.y: k})), k)
    terms = likelihood.cases(loglik)
    if likelihood.response is Response.ORDINAL:  # three classes, divided at LOWER and UPPER
        terms.append(substitute(take_threshold_limit(loglik, LOWER), {UPPER: LOWER}))
        terms.append(substitute(take_threshold_limit(loglik, UPPER), {LOWER: UPPER}))
    return sp.Add(*map(sp.exp, terms))


def _depends_only_on_residual(likelihood: Likelihood) -> bool:
    """Return True if the formula has the form f(T(y) − μ(parameters)), with no scale parameter.

    Then its slope in each parameter, over its slope in y, is a function of y times one of the
    parameters.
    """
    y, other_y = likelihood.y, sp.Dummy(**likelihood.y.assumptions0)
    others = {symbol: sp.Dummy(**symbol.assumptions0) for symbol in likelihood.variables}
    loglik = _remove_data_terms(likelihood)
    y_slope = differentiate(loglik, y)
    for variable in likelihood.variables:
        ratio = differentiate(loglik, variable) / y_slope
        left = ratio * substitute(ratio, {y: other_y, **others})
        right = substitute(ratio, {y: other_y}) * substitute(ratio, others)
        probes = list(generate_probes(likelihood))[::3]
        points = (
            a | {other_y: b[y]} | {other: b[symbol] for symbol, other in others.items()}
            for a, b in zip(probes, probes[1:], strict=False)
        )
        quotients = [q for point in points if (q := evaluate_at(left / right, point)) is not None]
        if not quotients or any(abs(quotient - 1) > 1e-12 for quotient in quotients):
            return False
    return True


def _remove_data_terms(likelihood: Likelihood) -> sp.Expr:
    return likelihood.loglik.as_independent(*likelihood.variables, as_Add=True)[1]


def _has_cases_of_y(likelihood: Likelihood) -> bool:
    """Return True for a condition on y alone. It can give a point mass, as censoring does."""
    conditions = (n for n in subexpressions(likelihood.loglik) if isinstance(n, sp.Rel))
    return any(free(condition) == {likelihood.y} for condition in conditions)


def _has_impossible_count_variance(likelihood: Likelihood) -> bool:
    """A score (y − μ)·μ′/V implies the variance V. For counts, V/μ tends to 1 as μ tends to 0."""
    y, (eta,) = likelihood.y, likelihood.variables
    score = differentiate(likelihood.loglik, eta)
    slope = differentiate(score, y)
    if _has_cases_of_y(likelihood) or not is_identity(differentiate(slope, y), sp.S.Zero):
        return False
    mean = y - score / slope
    for value in (-30, 30, 1e-9):
        small, ratio = (
            evaluate_at(expr, {y: 1, eta: value})
            for expr in (mean, differentiate(mean, eta) / (slope * mean))
        )
        if small is not None and ratio is not None and 0 < small < 1e-6:
            return bool(abs(ratio - 1) > 0.01)
    return False


def _integrates_to_one(likelihood: Likelihood) -> bool:
    """Test by quadrature at one probe, on intervals that grow geometrically away from 0."""
    ends = [0, *(4.0**power for power in range(-2, 8)), mp.inf]
    if likelihood.response is Response.PROPORTION:
        ends = [0, 0.5, 1]
    elif likelihood.response is Response.REAL:
        ends = [*(-end for end in ends[:0:-1]), *ends]

    def integrate_density(values: Mapping[sp.Symbol, Any]) -> Any:
        def evaluate_density(y: Any) -> Any:
            loglik = evaluate_at(likelihood.loglik, {**values, likelihood.y: y}, 15)
            return 0 if loglik is None else mp.exp(min(max(loglik, -700), 700))

        with mp.workdps(15):
            return mp.quad(evaluate_density, ends, method="gauss-legendre", maxdegree=2)

    probes = (
        p for p in generate_probes(likelihood) if evaluate_at(likelihood.loglik, p) is not None
    )
    return any(abs(integrate_density(probe) - 1) < 0.01 for probe in islice(probes, 1))
