"""Rewrite a likelihood, typed the naive way, into functions that stay accurate in the tails.

Nothing is clipped and no epsilon is added: every rule is an identity. The result is still proved
equal to the input before any code is written.
"""

import functools
import itertools
import math
from collections.abc import Iterable

import sympy as sp

from symlogit.algebra.calculus import free, rebuilt
from symlogit.algebra.functions import simpler_form
from symlogit.algebra.nodes import NormalCdf, NormalPdf
from symlogit.codegen.primitives import (
    Expm1,
    Log1mExp,
    Log1p,
    LogAddExp,
    LogCloglog,
    LogGamma,
    LogGammaRatio,
    LogNormalCdf,
    LogRising,
    Sigmoid,
    Softplus,
)
from symlogit.models.likelihood import MAX_DEGREE

RULES = {
    "softplus": "log(1 + eˣ) = softplus(x)",
    "reflection": "softplus(x) − x = softplus(−x)",
    "sigmoid": "exp(−softplus(−x)) = sigmoid(x)",
    "log-add": "log(eᵃ + eᵇ) = logaddexp(a, b)",
    "log-subtract": "log(eᵃ − eᵇ) = a + log1mexp(a − b)",
    "double exponential": "log(1 − exp(−eˣ)) is computed from x",
    "normal tail": "1 − Φ(x) = Φ(−x), and log Φ is computed directly",
    "log1p": "log(1 + x) = log1p(x)",
    "expm1": "eˣ − 1 = expm1(x)",
    "rising factorial": "log Γ(x + y) − log Γ(x) = Σ log(x + j), over j < y",
    "gamma ratio": "log Γ(x + c) − log Γ(x) is computed without cancellation",
    "log-sum-exp": "log Σ exp(xₖ) = m + log Σ exp(xₖ − m), with m = max xₖ",
    "margin": "both labels share one formula in the margin ±η",
}

_UNFOLDED = (sp.gamma, sp.factorial, sp.binomial, sp.beta, sp.digamma, sp.trigamma, NormalPdf)
_HYPERBOLIC = (sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.sech, sp.csch)


class Stabiliser:
    """`scores` are the symbols that can be large, and `counts` those that are whole numbers."""

    def __init__(self, scores: Iterable[sp.Symbol]) -> None:
        self._scores = frozenset(scores)
        self.applied: set[str] = set()

    def _by(self, rule: str, result: sp.Expr) -> sp.Expr:
        self.applied.add(rule)
        return result

    def __call__(self, expr: sp.Expr) -> sp.Expr:
        return self._merge_gamma_ratios(self._rising_factorials(self._reflected(self.value(expr))))

    def value(self, expr: sp.Expr) -> sp.Expr:
        if isinstance(expr, sp.log):
            return self._reflected(self.log(expr.args[0]))
        if isinstance(expr, sp.loggamma):
            return LogGamma(0, self.value(expr.args[0]))
        if isinstance(expr, sp.polygamma):
            return LogGamma(expr.args[0] + 1, self.value(expr.args[1]))
        if isinstance(expr, _UNFOLDED):
            return self.value(simpler_form(expr))
        if isinstance(expr, NormalCdf):
            return sp.exp(self.log(expr))
        if expr.is_Pow and not expr.exp.is_Rational:
            if expr.base.is_positive or free(expr.base) & self._scores:
                return self._exp(self.value(expr.exp) * self.log(expr.base))
        elif (expr.is_Add or expr.is_Mul or expr.is_Pow) and (
            better := self._quotient(expr)
        ) is not None:
            return better
        result = rebuilt(expr, self.value)
        return sp.powsimp(result, combine="exp") if result.is_Mul else result

    def _quotient(self, expr: sp.Expr) -> sp.Expr | None:
        """A rational function of exponentials with a known sign is the exp of its stable log."""
        parts = sp.Mul.make_args(expr)
        risky = [part for part in parts if _is_rational_in_tails(part)]
        if not any(part.as_base_exp()[0].is_Add for part in risky):
            return None
        product = sp.Mul(*risky)
        signed = [(base, power) for base, power in _factors(product) if not base.is_positive]
        rest = sp.Mul(*(self.value(part) for part in parts if part not in risky))
        if all(base.is_number for base, _ in signed):
            sign = sp.Mul(*(sp.sign(base) ** power for base, power in signed))
            if product.is_Add and all(term.is_positive for term in (sign * product).args):
                return None
            return rest * sign * self._exp(self.log(sign * product))
        coefficient, term = product.as_coeff_Add()
        if coefficient != 0 and isinstance(term / -coefficient, sp.exp):
            exponent = self.value((term / -coefficient).args[0])
            return self._by("expm1", -rest * coefficient * Expm1(exponent))
        return None

    def _exp(self, exponent: sp.Expr) -> sp.Expr:
        exponent, factors = self._reflected(sp.expand_mul(exponent)), []
        for term in sp.Add.make_args(exponent):
            times, function = term.as_coeff_Mul()
            if isinstance(function, Softplus) and times.is_Integer and times < 0:
                factors.append((term, Sigmoid(-function.args[0]) ** -times))
        rest = exponent - sp.Add(*(term for term, _ in factors))
        if not factors or free(rest) & self._scores:
            return sp.exp(exponent)
        return self._by("sigmoid", sp.exp(rest) * sp.Mul(*(factor for _, factor in factors)))

    def log(self, expr: sp.Expr) -> sp.Expr:
        """The logarithm of something that is positive wherever the likelihood is defined."""
        if isinstance(expr, sp.exp):
            return self.value(expr.args[0])
        if isinstance(expr, NormalCdf):
            return self._by("normal tail", LogNormalCdf(self.value(expr.args[0])))
        if isinstance(expr, _UNFOLDED + _HYPERBOLIC):
            return self.log(simpler_form(expr))
        if expr.is_Pow and not expr.exp.is_even and not expr.exp.is_Integer:
            return self.value(expr.exp) * self.log(expr.base)
        factors = [f for part in sp.Mul.make_args(expr) for f in _factors(part)]
        known = [(base, power) for base, power in factors if _is_positive(base, power)]
        unknown = [(base, power) for base, power in factors if not _is_positive(base, power)]
        logs = [self.value(power) * self._log_of_factor(base) for base, power in known]
        sign = sp.Mul(*(base**power for base, power in unknown if base.is_number))
        unknown = [(base, power) for base, power in unknown if not base.is_number]
        # Two factors of unknown sign might both be negative, so only a lone one is split off.
        if len(unknown) == 1 and unknown[0][1].is_odd and sign in (1, -1):
            logs.append(unknown[0][1] * self._log_of_factor(sign * unknown[0][0]))
        else:
            logs.append(
                sp.log(sign * sp.Mul(*(self.value(base) ** power for base, power in unknown)))
            )
        return sp.Add(*logs)

    def _log_of_factor(self, base: sp.Expr) -> sp.Expr:
        is_product = base.is_Mul and (-base).is_Mul  # and not just one negated factor
        if isinstance(base, (sp.exp, NormalCdf, *_UNFOLDED)) or is_product:
            return self.log(base)
        if not base.is_Add:
            return sp.log(self.value(base))
        added = [term for term in base.args if term.is_positive]
        taken = [-term for term in base.args if term.is_negative]
        if added and len(added) + len(taken) == len(base.args) and base.has(sp.exp, NormalCdf):
            total = functools.reduce(self._log_add, map(self.log, added))
            if not taken:
                return total
            gap = sp.expand_mul(total - functools.reduce(self._log_add, map(self.log, taken)))
            if gap.is_positive and not gap.is_Add and gap.has(sp.exp):
                return total + self._by("double exponential", LogCloglog(self.log(gap)))
            return total + self._by("log-subtract", Log1mExp(gap))
        constant, varying = base.as_independent(*self._scores, as_Add=True)
        if constant.is_positive and varying != 0:
            return sp.log(self.value(constant)) + self._by(
                "log1p", Log1p(self.value(varying / constant))
            )
        return sp.log(sp.Add(*map(self.value, base.args)))

    def _log_add(self, a: sp.Expr, b: sp.Expr) -> sp.Expr:
        a, b = sorted((a, b), key=lambda log: (bool(free(log) & self._scores), sp.count_ops(log)))
        # Adding a back cancels if a is large, so it may hold only linear and logarithmic terms.
        parts = a.atoms(sp.Function, sp.Pow)
        if not any(free(p) & self._scores if isinstance(p, sp.log) else free(p) for p in parts):
            return a + self._by("softplus", Softplus(b - a))
        return self._by("log-add", LogAddExp(a, b))

    def _reflected(self, expr: sp.Expr) -> sp.Expr:
        """Fold linear terms into a softplus wherever that shortens the expression."""
        for function in sorted(expr.atoms(Softplus), key=sp.default_sort_key):
            (x,) = function.args
            turned = sp.expand_mul(expr.xreplace({function: x + Softplus(-x)}), deep=False)
            if _size(turned) < _size(expr):
                expr = self._by("reflection", turned)
        return expr

    def _rising_factorials(self, expr: sp.Expr) -> sp.Expr:
        for function in sorted(expr.atoms(LogGamma), key=sp.default_sort_key):
            order, argument = function.args
            for count in (
                term for term in sp.Add.make_args(argument) if term.is_Symbol and term.is_integer
            ):
                start = LogGamma(order, argument - count)
                if argument - count == 1 and order == 0:
                    start = sp.S.Zero
                elif not expr.has(start):
                    continue
                rising = self._by("rising factorial", LogRising(order, argument - count, count))
                expr = expr.xreplace({function: rising + start})
        return expr

    def _merge_gamma_ratios(self, expr: sp.Expr) -> sp.Expr:
        """Write the larger of two log Γ terms whose arguments differ by a constant as a ratio."""
        functions = sp.ordered(f for f in expr.atoms(LogGamma) if type(f) is LogGamma)
        for upper, lower in itertools.permutations(functions, 2):
            (order, x), shift = lower.args, sp.expand_mul(upper.args[1] - lower.args[1])
            is_pair = order == upper.args[0] and shift.is_Rational and shift > 0
            if is_pair and free(x) and expr.has(lower) and expr.has(upper):
                ratio = self._by("gamma ratio", LogGammaRatio(order, x, shift))
                expr = expr.xreplace({upper: ratio + lower})
        return expr


def _size(expr: sp.Expr) -> int:
    """How many times symbols occur, which negating an argument does not change."""
    return sum(1 for node in sp.preorder_traversal(expr) if node.is_Symbol)


def _is_positive(base: sp.Expr, power: sp.Expr) -> bool:
    return bool(base.is_positive) or isinstance(base, _UNFOLDED) or not power.is_Integer


def _is_rational_in_tails(expr: sp.Expr) -> bool:
    """Whether it is built by arithmetic alone from exponentials, Φ and positive terms."""

    def plain(node: sp.Expr) -> bool:
        if node.is_Add or node.is_Mul:
            return all(map(plain, node.args))
        if node.is_Pow and node.exp.is_Integer:
            return plain(node.base)
        return (
            isinstance(node, _HYPERBOLIC)
            or bool(node.is_positive or node.is_number)
            and not isinstance(node, sp.log)
        )

    return bool(expr.has(sp.exp, NormalCdf, *_HYPERBOLIC)) and plain(expr)


@functools.cache
def _factors(expr: sp.Expr) -> tuple[tuple[sp.Expr, sp.Expr], ...]:
    """Factor a rational function of exponentials and Φ. Anything else stays whole."""
    base, power = (expr, sp.S.One) if isinstance(expr, sp.exp) else expr.as_base_exp()
    if expr.is_Mul:
        return tuple(factor for part in expr.args for factor in _factors(part))
    if expr.is_Rational:
        return ((sp.sign(expr), sp.S.One), (abs(expr), sp.S.One))
    if (
        not (base.is_Add or isinstance(base, _HYPERBOLIC))
        or not power.is_Integer
        or not base.has(sp.exp, NormalCdf, *_HYPERBOLIC)
    ):
        return ((base, power),)
    generators = _Generators(base)
    numerator, denominator = sp.fraction(sp.together(generators.hidden))
    counts: dict[sp.Expr, sp.Expr] = {}
    for part, direction in ((numerator, power), (denominator, -power)):
        coefficient, factors = sp.factor_list(part)
        for factor, times in [*_factors(coefficient), *factors]:
            shown = generators.shown(factor)
            counts[shown] = counts.get(shown, 0) + times * direction
    return tuple(
        (factor, sp.S.One * times) for factor, times in counts.items() if times and factor != 1
    )


class _Generators:
    """Hides exponentials, Φ and other functions behind symbols, so that polynomials remain."""

    def __init__(self, expr: sp.Expr) -> None:
        self._symbols: dict[sp.Expr, sp.Symbol] = {}
        self._wholes: list[sp.Expr] = []
        expr = expr.replace(lambda node: isinstance(node, _HYPERBOLIC), simpler_form)
        coefficients: dict[sp.Expr, set[sp.Rational]] = {}
        for power in expr.atoms(sp.exp):
            for times, term in (t.as_coeff_Mul() for t in sp.Add.make_args(power.args[0])):
                coefficients.setdefault(term, set()).add(abs(times))
        # exp(c·t) is a power of the generator exp(unit·t), unless its degree would be large.
        self._units: dict[tuple[sp.Expr, sp.Rational], sp.Rational] = {}
        for term, values in coefficients.items():
            unit = sp.Rational(1, math.lcm(*(value.q for value in values)))
            # exp(−t) is at most one for t ≥ 0, so dividing by it is never needed.
            sign = -1 if term.is_nonnegative else 1
            for value in values:
                self._units[term, value] = sign * (
                    unit if max(values) / unit <= MAX_DEGREE else value
                )
        self.hidden = self._hide(expr)

    def _symbol(self, meaning: sp.Expr) -> sp.Symbol:
        return self._symbols.setdefault(meaning, sp.Symbol(f"g{len(self._symbols):03}"))

    def _hide(self, expr: sp.Expr) -> sp.Expr:
        if expr.is_Rational:
            return expr
        if isinstance(expr, sp.exp):
            terms = (term.as_coeff_Mul() for term in sp.Add.make_args(expr.args[0]))
            return sp.Mul(
                *(
                    self._symbol(sp.exp(t * self._units[t, abs(n)])) ** (n / self._units[t, abs(n)])
                    for n, t in terms
                )
            )
        if isinstance(expr, NormalCdf):
            # Written over Φ(x) + Φ(−x), which is 1, each 1 − Φ(x) factors into Φ(−x).
            self._wholes.append(self._symbol(expr) + self._symbol(NormalCdf(-expr.args[0])))
            return self._symbol(expr) / self._wholes[-1]
        is_small_power = expr.is_Pow and expr.exp.is_Integer and abs(expr.exp) <= MAX_DEGREE
        arithmetic = expr.is_Add or expr.is_Mul or is_small_power
        if arithmetic and (expr.has(sp.exp, NormalCdf) or not (expr.is_Pow and expr.base.is_Add)):
            return expr.func(*map(self._hide, expr.args))
        return self._symbol(expr)

    def shown(self, factor: sp.Expr) -> sp.Expr:
        if factor in self._wholes:
            return sp.S.One
        return factor.xreplace({symbol: meaning for meaning, symbol in self._symbols.items()})
