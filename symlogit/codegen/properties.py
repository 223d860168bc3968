"""Properties of a kernel that the solver relies on. Each is proved, or else not claimed."""

import sympy as sp

from symlogit.algebra.calculus import differentiate, free, subexpressions, substitute
from symlogit.algebra.proof import is_identity, is_nonnegative
from symlogit.codegen.class_kernels import SCORE, LogSumExp, Reduction, Share
from symlogit.codegen.kernels import SIGN, Kernel
from symlogit.codegen.primitives import Log1mExp, Log1p, LogGamma
from symlogit.models.likelihood import Likelihood
from symlogit.models.probes import evaluate_at, generate_probes


def prove_convexity(likelihood: Likelihood, kernel: Kernel, fixed: frozenset[sp.Symbol]) -> bool:
    """Return True if the loss is proved convex in every variable that is not in `fixed`."""
    if likelihood.has_classes:
        return all(map(_is_convex_class_term, sp.Add.make_args(kernel.cases[0].orders[0])))
    variables = [symbol for symbol in likelihood.variables if symbol not in fixed]
    # The solver holds a positive parameter as its logarithm, which does not preserve convexity.
    if len(likelihood.predictors) > 1 or not set(likelihood.extras) <= fixed:
        return False
    if has_score_dependent_cases(likelihood, kernel):
        return False
    return all(
        (len(variables) == 1 and _prove_nonnegative(case.orders[2][0][0]))
        or all(_is_convex_term(term, variables) for term in sp.Add.make_args(case.orders[0]))
        for case in kernel.cases
    )


def has_score_dependent_cases(likelihood: Likelihood, kernel: Kernel) -> bool:
    """Return True if a row can change its case. Convex cases then need not join convexly."""
    parameters = {*likelihood.predictors, *likelihood.extras}
    return any(not parameters.isdisjoint(free(case.condition)) for case in kernel.cases)


def _prove_nonnegative(expr: sp.Expr) -> bool:
    return all(
        value.is_nonnegative or is_nonnegative(value)
        for value in {expr.xreplace({SIGN: sp.Integer(sign)}) for sign in (-1, 1)}
    )


def _is_convex_term(term: sp.Expr, variables: list[sp.Symbol]) -> bool:
    """Return True if `term` is a convex function of one linear combination of the variables."""
    used = [variable for variable in variables if variable in free(term)]
    if not used:
        return True
    slope, *other_slopes = (differentiate(term, variable) for variable in used)
    is_univariate = all(is_identity(s, slope) or is_identity(s, -slope) for s in other_slopes)
    return is_univariate and _prove_nonnegative(differentiate(slope, used[0]))


def _is_convex_class_term(term: sp.Expr) -> bool:
    """Sums and selections of convex terms are convex, and so is their log-sum-exp."""
    factors = sp.Mul.make_args(term)
    varying = [factor for factor in factors if factor.has(Reduction)]
    if not varying:
        return True
    reduction = varying[0]
    if len(varying) > 1 or not isinstance(reduction, Reduction) or isinstance(reduction, Share):
        return False
    coefficient, inner = term / reduction, reduction.args[0]
    if inner.has(sp.Piecewise, sp.Abs, sp.Max, sp.Min, sp.sign, sp.Heaviside):
        return False
    curvature = differentiate(differentiate(inner, SCORE), SCORE)
    if isinstance(reduction, LogSumExp):
        return _prove_nonnegative(coefficient) and _prove_nonnegative(curvature)
    return _prove_nonnegative(coefficient * curvature)


def find_scale_parameters(likelihood: Likelihood) -> dict[sp.Symbol, int]:
    """Return the extra parameters φ that only scale the loss, each with its value at unit scale.

    That is, loss = a(φ)·d + c(y, φ), where d holds every other parameter. The unit value is 1, or
    0 for a real parameter that is defined there, such as a log-variance.
    """
    extras = likelihood.extras
    for candidates in dict.fromkeys([extras, *((symbol,) for symbol in extras)] * bool(extras)):
        others = [symbol for symbol in likelihood.variables if symbol not in candidates]
        for real_unit in (0, 1):
            units = {symbol: 1 if symbol.is_positive else real_unit for symbol in candidates}
            if _is_scale_factor(likelihood, units, others):
                return units
    return {}


def _is_scale_factor(
    likelihood: Likelihood, units: dict[sp.Symbol, int], others: list[sp.Symbol]
) -> bool:
    """Return True if setting `units` divides all slopes in `others` by one function of φ alone."""
    slopes = [
        differentiate(case, symbol)
        for case in likelihood.cases(likelihood.loglik)
        for symbol in others
    ]
    unit_slopes = [substitute(slope, units) for slope in slopes]
    unit_loglik = substitute(likelihood.loglik, units)
    probes = list(generate_probes(likelihood))
    reference = next(
        (p for p in probes if evaluate_at(unit_slopes[0], p) and evaluate_at(unit_loglik, p)), None
    )
    if reference is None:
        return False
    point = {symbol: sp.Rational(reference[symbol]) for symbol in (likelihood.y, *others)}
    factor = substitute(slopes[0], point) / substitute(unit_slopes[0], point)
    pairs = [(slope, factor * unit) for slope, unit in zip(slopes, unit_slopes, strict=True)]
    # Most parameters are not scales, which a few values show sooner than a failed proof.
    gaps = (evaluate_at(left - right, probe) for left, right in pairs for probe in probes[:4])
    return all(gap is None or abs(gap) < 1e-20 for gap in gaps) and all(
        is_identity(left, right) for left, right in pairs
    )


def has_restricted_domain(kernel: Kernel) -> bool:
    """Return False if the loss is proved to be defined for all values of its parameters."""
    parameters = set(kernel.inputs[1:])
    for node in subexpressions(*(case.orders[0] for case in kernel.cases)):
        if isinstance(node, Log1p):
            argument = 1 + node.args[0]
        elif isinstance(node, LogGamma):
            argument = node.args[1]
        elif isinstance(node, sp.asin | sp.acos | sp.atanh | sp.acosh):
            return True
        elif isinstance(node, sp.log | Log1mExp) or (
            node.is_Pow and not (node.exp.is_integer and node.exp.is_nonnegative)
        ):
            argument = node.args[0]
        else:
            continue
        if not (parameters.isdisjoint(free(argument)) or argument.is_positive):
            return True
    return False
