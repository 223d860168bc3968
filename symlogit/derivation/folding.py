"""Name the quantities inside a likelihood, and keep formulas short by writing them in those."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import sympy as sp

from symlogit.algebra.calculus import differentiate, free, rewrite, substitute
from symlogit.algebra.nodes import NormalCdf, NormalPdf
from symlogit.derivation.typeset import Indicator
from symlogit.models.likelihood import LOWER, UPPER, Likelihood, Response

MAX_TIDIED_SIZE = 150
LONGEST_INLINE = 8


@dataclass(frozen=True)
class Quantity:
    """`symbol` = `definition`, which is a Möbius function of `core`.

    The core is an exponential, Φ, or else the whole definition.
    """

    symbol: sp.Symbol
    definition: sp.Expr
    core: sp.Expr
    core_value: sp.Expr  # the core, written in the symbol

    @property
    def is_probability(self) -> bool:
        return self.definition != self.core or isinstance(self.core, NormalCdf)


def size(expr: sp.Expr) -> int:
    """About how much ink an expression takes."""
    return sum(1 for node in sp.preorder_traversal(expr) if not node.is_Mul and node != -1)


def with_indicators(expr: sp.Expr) -> sp.Expr:
    """Cases become a sum of terms, each switched on by an indicator."""

    def switch(condition: sp.Basic) -> sp.Expr:
        if isinstance(condition, sp.And):
            return sp.Mul(*map(switch, condition.args))
        if isinstance(condition, sp.Or):
            return 1 - sp.Mul(*(1 - switch(part) for part in condition.args))
        return sp.S.One if condition is sp.true else Indicator(condition)

    def rule(node: sp.Basic) -> sp.Basic:
        if not isinstance(node, sp.Piecewise):
            return node
        value, earlier = sp.S.Zero, sp.false
        for branch, condition in node.args:
            value += switch(condition & ~earlier) * branch
            earlier |= condition
        return value

    return rewrite(expr, rule)


def _split_logarithms(expr: sp.Expr, together: bool) -> sp.Expr:
    """The log of a product as a sum of logs. `together` first puts a sum over one denominator."""

    def log(node: sp.Expr) -> sp.Expr:
        if isinstance(node, sp.gamma | sp.factorial):
            return sp.loggamma(node.args[0] + isinstance(node, sp.factorial).real)
        if isinstance(node, sp.binomial | sp.beta):
            return log(node.rewrite(sp.gamma))
        if isinstance(node, sp.exp):
            return node.args[0]
        if (
            node.is_Pow
            and (together or node.exp != -1)
            and (node.base.is_positive or not node.exp.is_even)
        ):
            return node.exp * log(node.base)
        factors = sp.Mul.make_args(
            _opaque(node, sp.together) if together and node.has(sp.exp) else node
        )
        unknown = [
            f
            for f in factors
            if not (
                f.is_positive or f.has(sp.gamma, sp.factorial) or f.is_Pow and not f.exp.is_Integer
            )
        ]
        if len(factors) == 1 or len(unknown) > 1 or any(f.is_negative for f in factors):
            return sp.log(node)
        if (
            not together
            and all(f.is_Atom or isinstance(f, sp.exp) or f.is_Pow and f.exp == -1 for f in factors)
            and (node.has(sp.Add) or len(factors) == 2)
        ):
            return sp.log(node)  # a probability, or something like log αμ, reads best whole
        return sp.Add(*map(log, factors))

    return rewrite(
        expr, lambda node: log(node.args[0]) if isinstance(node, sp.log) and free(node) else node
    )


def _opaque(expr: sp.Expr, change: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """Apply polynomial algebra without letting it into functions or symbolic powers."""
    hidden: dict[sp.Expr, sp.Symbol] = {}

    def hide(node: sp.Expr) -> sp.Expr:
        if node.is_Add or node.is_Mul or (node.is_Pow and node.exp.is_Integer):
            return node.func(*map(hide, node.args))
        if node.is_Pow and node.exp.is_Add and node.exp.as_coeff_Add()[0].is_Integer:
            whole, rest = node.exp.as_coeff_Add()
            if whole:
                return hide(node.base) ** whole * hide(node.base**rest)
        return (
            node if node.is_Atom else hidden.setdefault(node, sp.Symbol(f"hidden{len(hidden):03}"))
        )

    return change(hide(expr)).xreplace({symbol: node for node, symbol in hidden.items()})


def _factored(expr: sp.Expr) -> sp.Expr:
    """Factors are written as 1 − p and not p − 1, so that they cancel with those of the model."""

    def oriented(part: sp.Expr) -> sp.Expr:
        powers = [f.as_base_exp() for f in sp.Mul.make_args(sp.factor(part))]
        turned = [
            ((-1) ** n, (-b) ** n) if b.is_Add and -1 in b.args else (b**n,) for b, n in powers
        ]
        return sp.Mul(*itertools.chain.from_iterable(turned))

    return _opaque(expr, oriented)


def _shorter_factored(expr: sp.Expr) -> sp.Expr:
    return min((expr, _factored(expr)), key=size)


def tidy(expr: sp.Expr) -> sp.Expr:
    """The shortest of a few equal forms."""
    if size(expr) > MAX_TIDIED_SIZE:
        return expr

    by_function: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(_opaque(expr, lambda e: sp.expand_mul(e, deep=False))):
        functions = (sp.log, sp.polygamma, sp.loggamma, Indicator)
        key = sp.Mul(*(f for f in sp.Mul.make_args(term) if isinstance(f, functions)))
        by_function[key] = by_function.get(key, 0) + term / key
    collected = sp.Add(*(key * _shorter_factored(part) for key, part in by_function.items()))
    termwise = sp.Add(*map(_shorter_factored, sp.Add.make_args(expr)))
    return min(
        (termwise, collected, _opaque(collected, sp.factor_terms), _factored(expr)), key=size
    )


class Folding:
    """The log-likelihood of a row with scalar scores, in named quantities, and its derivatives."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        self._scores = {*likelihood.predictors, LOWER, UPPER}
        self.quantities: list[Quantity] = []
        plain = _split_logarithms(with_indicators(likelihood.loglik), together=False)
        for definition in self._candidates(plain):
            if self.fold(definition) == definition and (quantity := self._solved(definition)):
                if self._folded(plain, [quantity]) != plain:
                    self.quantities.append(quantity)
        named = {quantity.symbol for quantity in self.quantities}
        for node in sorted(self.fold(plain).atoms(sp.log), key=sp.default_sort_key):
            (inside,) = node.args
            if (
                size(inside) > LONGEST_INLINE
                and free(inside) & self._scores
                and not free(inside) & named
            ):
                symbol = sp.Symbol(f"quantity {len(self.quantities)}", positive=True)
                self.quantities.append(Quantity(symbol, inside, inside, symbol))
        self.loglik = self.fold(plain)

    def _candidates(self, loglik: sp.Expr) -> Iterator[sp.Expr]:
        """The stated mean, then each sigmoid, normal probability and exponential of a score."""
        mean = self.likelihood.mean
        if mean is not None and free(mean) <= self._scores:
            yield mean
        nodes = sorted(sp.preorder_traversal(loglik), key=sp.default_sort_key, reverse=True)
        for node in nodes:
            if (
                node.is_Add
                and len(node.args) == 2
                and node.args[0] == 1
                and isinstance(node.args[1], sp.exp)
            ):
                if self._is_score(score := node.args[1].args[0]):
                    rising = score.has(LOWER, UPPER) or score.could_extract_minus_sign()
                    yield 1 / (1 + sp.exp(score if rising else -score))
        yield from (n for n in nodes if isinstance(n, NormalCdf) and self._is_score(n.args[0]))
        for score in self.likelihood.predictors:
            if any(
                (term / score).is_Integer
                for node in self.fold(loglik).atoms(sp.exp)
                for term in sp.Add.make_args(node.args[0])
            ):
                yield sp.exp(score)

    def _is_score(self, expr: sp.Expr) -> bool:
        terms = sp.Add.make_args(expr)
        return all(term.as_coeff_Mul()[1] in self._scores for term in terms)

    def _solved(self, definition: sp.Expr) -> Quantity | None:
        core = next(
            (n for n in sp.preorder_traversal(definition) if isinstance(n, sp.exp | NormalCdf)),
            None,
        )
        if core is None:
            return None
        unknown, symbol = sp.Dummy(), sp.Symbol(f"quantity {len(self.quantities)}", positive=True)
        top, bottom = sp.fraction(sp.together(self._in_core(definition, core, unknown)))
        equation = sp.expand(top - symbol * bottom)
        slope = equation.diff(unknown)
        if slope.has(unknown) or not free(equation) <= {unknown, symbol}:
            return None
        return Quantity(symbol, definition, core, sp.factor(-equation.subs(unknown, 0) / slope))

    @staticmethod
    def _in_core(expr: sp.Expr, core: sp.Expr, value: sp.Expr) -> sp.Expr:
        def rule(node: sp.Basic) -> sp.Basic:
            if isinstance(core, NormalCdf):
                return {core: value, NormalCdf(-core.args[0]): 1 - value}.get(node, node)
            if isinstance(node, sp.exp):
                (exponent,), rest = core.args, node.args[0]
                for part in (rest, *sp.Add.make_args(rest)):
                    if (times := sp.cancel(part / exponent)).is_Integer:
                        return value**times * sp.exp(rest - part)
            return node

        return rewrite(expr, rule)

    def fold(self, expr: sp.Expr) -> sp.Expr:
        return self._folded(expr, self.quantities)

    def _folded(self, expr: sp.Expr, quantities: list[Quantity]) -> sp.Expr:
        for quantity in quantities:
            expr = expr.xreplace({quantity.definition: quantity.symbol})
            if isinstance(quantity.core, sp.exp | NormalCdf):
                expr = self._in_core(expr, quantity.core, quantity.core_value)
            if isinstance(quantity.definition, sp.exp) and quantity.core.args[0].is_Symbol:
                expr = substitute(expr, {quantity.core.args[0]: sp.log(quantity.symbol)})

        def shortened(node: sp.Basic) -> sp.Basic:
            inverted = any(p.exp.is_negative for p in node.atoms(sp.Pow))
            if (node.is_Add or node.is_Mul) and inverted and not node.has(sp.Function):
                return _shorter_factored(node)
            return node

        return rewrite(expr, shortened)

    def plain_slope(self, quantity: Quantity, variable: sp.Symbol) -> sp.Expr:
        return differentiate(quantity.definition, variable)

    def slope(self, quantity: Quantity, variable: sp.Symbol) -> sp.Expr:
        return tidy(self.fold(self.plain_slope(quantity, variable)))

    def chain(self, expr: sp.Expr, variable: sp.Symbol) -> list[tuple[sp.Expr, sp.Symbol, sp.Expr]]:
        """The chain rule's terms: the derivative in something, that thing, and its own slope."""
        links = [(q.symbol, self.slope(q, variable)) for q in self.quantities] + [
            (variable, sp.S.One)
        ]
        terms = [(partial(expr, symbol), symbol, slope) for symbol, slope in links if slope != 0]
        return [term for term in terms if term[0] != 0]

    def multiplied_out(self, expr: sp.Expr, variable: sp.Symbol) -> sp.Expr:
        """The chain rule's terms, each with its common factors cancelled."""
        products = (
            _shorter_factored(term * slope)
            for outer, _, slope in self.chain(expr, variable)
            for term in sp.Add.make_args(outer)
        )
        return sp.Add(*products)

    def derivative(self, expr: sp.Expr, variable: sp.Symbol) -> sp.Expr:
        return tidy(self.multiplied_out(expr, variable))

    def in_terms_of(self, expr: sp.Expr, symbol: sp.Symbol, meaning: sp.Expr) -> sp.Expr:
        """Use a name for `meaning` if that makes the expression shorter, as in λ(λ + η)."""
        options = [expr]
        for pivot in sorted(meaning.atoms(NormalPdf, sp.exp), key=sp.default_sort_key):
            results = set()
            for case, definition in zip(*map(self.likelihood.cases, (expr, meaning)), strict=True):
                ratio = _factored(definition / pivot)
                if ratio != 0 and not ratio.has(pivot):
                    results.add(_factored(case.xreplace({pivot: symbol / ratio})))
                else:
                    results.add(expr)
            options += results if len(results) == 1 else ()
        return min(options, key=size)

    def density(self) -> sp.Expr:
        """exp of the log-likelihood, with each logarithm undone."""
        factors, rest = [], []
        for term in sp.Add.make_args(self.loglik):
            logs = [f for f in sp.Mul.make_args(term) if isinstance(f, sp.log | sp.loggamma)]
            if len(logs) != 1:
                rest.append(term)
                continue
            (base,), y = logs[0].args, self.likelihood.y
            if isinstance(logs[0], sp.loggamma):
                counted = base == y + 1 and self.likelihood.response is Response.COUNT
                base = sp.factorial(y) if counted else sp.gamma(base)
            factors.append(sp.Pow(base, term / logs[0], evaluate=(term / logs[0]).is_Number))
        return sp.Mul(*factors, sp.exp(sp.Add(*rest)))

    def by_logarithms(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """The plain log-likelihood as terms c · f, where c is free of scores and logs are split."""
        grouped: dict[sp.Expr, sp.Expr] = {}
        for term in sp.Add.make_args(
            _split_logarithms(with_indicators(self.likelihood.loglik), together=True)
        ):
            outer, inner = term.as_independent(*self.likelihood.predictors, as_Add=False)
            for part in sp.Add.make_args(inner) if inner.is_Add else (inner,):
                weight, function = part.as_independent(*self.likelihood.predictors, as_Add=False)
                grouped[function] = grouped.get(function, 0) + outer * weight
        terms = ((tidy(weight), function) for function, weight in grouped.items())
        return sorted(
            (term for term in terms if term[0] != 0),
            key=lambda t: (t[1] == 1, size(t[1]), sp.default_sort_key(t[1])),
        )


def partial(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """A derivative that takes indicators as constant, as they are away from their jumps."""
    switches = dict(
        zip(
            sorted(expr.atoms(Indicator), key=sp.default_sort_key),
            map(sp.Dummy, itertools.repeat("on")),
            strict=False,
        )
    )
    slope = differentiate(expr.xreplace(switches), symbol)
    return with_indicators(slope).xreplace({dummy: switch for switch, dummy in switches.items()})
