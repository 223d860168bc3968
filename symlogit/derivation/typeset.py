"""Write a SymPy expression the way a textbook would."""

import functools
import operator
from collections.abc import Mapping

import sympy as sp

from symlogit.algebra.calculus import free, free_indices
from symlogit.algebra.functions import simpler_form
from symlogit.algebra.matrices import Matrix
from symlogit.algebra.nodes import Defined, Delta, NormalCdf, NormalPdf
from symlogit.codegen.primitives import Softplus
from symlogit.derivation.forms import Form, Level, added, fenced, number, unbroken
from symlogit.derivation.layout import PAGE_WIDTH, width
from symlogit.errors import UnsupportedError

_FUNCTION_NAMES = {
    **{getattr(sp, name): rf"\{name}" for name in "sin cos tan cot sinh cosh tanh coth".split()},
    **{getattr(sp, f"a{name}"): rf"\arc{name}" for name in ("sin", "cos", "tan")},
    NormalCdf: r"\Phi",
    NormalPdf: r"\varphi",
    sp.gamma: r"\Gamma",
    sp.sign: r"\mathrm{sign}",
    Softplus: r"\mathrm{softplus}",
}
_RELATIONS = {"==": "=", "!=": r"\ne", "<": "<", ">": ">", "<=": r"\le", ">=": r"\ge"}


class Indicator(Defined):
    """1 where a relation holds, and 0 elsewhere."""

    is_integer = is_nonnegative = True

    def definition(self) -> sp.Expr:
        return sp.Piecewise((1, self.args[0]), (0, True))


def indicator(left: Form, relation: str, right: Form) -> Form:
    def holds(a: sp.Expr, b: sp.Expr) -> sp.Expr:
        return (
            Delta(a, b)
            if relation == "=="
            else sp.Piecewise((1, sp.Rel(a, b, relation)), (0, True))
        )

    tex = unbroken(rf"\mathbb{{I}}\lbrace {left.tex} {_RELATIONS[relation]} {right.tex} \rbrace")
    return Form(tex, left.value.combine(right.value, holds), Level.POWER)


class Typesetter:
    """`names` gives the form of each symbol. `leading` are those that a sum should start with."""

    def __init__(self, names: Mapping[sp.Expr, Form], leading: tuple[sp.Expr, ...] = ()) -> None:
        self.names: dict[sp.Expr, Form] = dict(names)
        self._leading = leading

    def __call__(self, expr: sp.Expr) -> Form:
        if expr in self.names:
            return self.names[expr]
        if expr.is_Integer and expr >= 0:
            return number(expr)
        if expr is sp.pi:
            return Form(r"\pi", Matrix(expr))
        if expr is sp.E:
            return Form("e", Matrix(expr))
        if expr.is_Add:
            return self._sum(expr)
        if expr.is_Mul or expr.is_Rational or (expr.is_Pow and expr.exp.is_Number and expr.exp < 0):
            return self._product(expr)
        if expr.is_Pow and expr.exp == sp.S.Half:
            base = self(expr.base)
            return Form(rf"\sqrt{{{unbroken(base.tex)}}}", base.value.map(sp.sqrt), Level.POWER)
        if expr.is_Pow:
            return self(expr.base) ** self(expr.exp)
        return self._function(expr)

    def _function(self, expr: sp.Expr) -> Form:
        if isinstance(expr, Indicator):
            relation = expr.args[0]
            return indicator(self(relation.lhs), relation.rel_op, self(relation.rhs))
        if isinstance(expr, Delta):
            return indicator(self(expr.args[0]), "==", self(expr.args[1]))
        if isinstance(expr, sp.polygamma):
            order, argument = expr.args
            return self(argument).call(r"\psi" + "'" * order, lambda x: sp.polygamma(order, x))
        if isinstance(expr, sp.Max | sp.Min):
            a, b = self(expr.args[-1]), self(expr.func(*expr.args[:-1]))
            tex = rf"\{expr.func.__name__.lower()}{fenced(f'{a.tex}, {b.tex}')}"
            return Form(tex, a.value.combine(b.value, expr.func), Level.POWER)
        if len(expr.args) == 1 and isinstance(expr.args[0], sp.Expr):
            inner = self(expr.args[0])
            if expr.func in _FUNCTION_NAMES:
                return inner.call(_FUNCTION_NAMES[expr.func], expr.func)
            if isinstance(expr, sp.exp | sp.log):
                return inner.exp() if isinstance(expr, sp.exp) else inner.log()
            if isinstance(expr, sp.Abs):
                return Form(rf"\lvert {unbroken(inner.tex)} \rvert", inner.value.map(sp.Abs))
            if isinstance(expr, sp.loggamma):
                return Form(
                    rf"\log \Gamma{fenced(inner.tex)}", inner.value.map(sp.loggamma), Level.OPEN
                )
            if isinstance(expr, sp.factorial):
                return Form(
                    f"{inner.within(Level.ATOM)}!", inner.value.map(sp.factorial), Level.POWER
                )
        if isinstance(expr, sp.binomial | sp.beta):
            return self(expr.rewrite(sp.gamma))
        if (simpler := simpler_form(expr)) is not None:
            return self(simpler)
        raise UnsupportedError(f"{expr.func.__name__} in {expr} cannot be typeset")

    def _rank(self, term: sp.Expr) -> tuple[int, int, int, tuple[object, ...]]:
        """y − p and 1 − p: the response leads, then a constant, then short before long."""
        place = 0 if term.has(*self._leading) else 1 if term.is_number and term.is_Rational else 2
        size = sum(1 for node in sp.preorder_traversal(term) if node.is_Symbol or node.is_Add)
        return (
            place,
            bool(term.has(sp.log, sp.loggamma)),
            size,
            sp.default_sort_key(abs(term.as_coeff_Mul()[1])),
        )

    def terms(self, expr: sp.Expr) -> list[sp.Expr]:
        terms = sorted(sp.Add.make_args(expr), key=self._rank)
        lead = next((term for term in terms if not self._negative(term)), terms[0])
        return [lead, *(term for term in terms if term is not lead)]

    def _negative(self, term: sp.Expr) -> bool:
        return bool(self._oriented(term)[0] < 0)

    def _oriented(self, expr: sp.Expr) -> tuple[sp.Expr, list[tuple[sp.Expr, sp.Expr]]]:
        """A coefficient and powers, with p − 1 turned into −(1 − p)."""
        coefficient, rest = expr.as_coeff_Mul()
        powers = []
        for factor in sp.Mul.make_args(rest) if rest != 1 else ():
            base, power = (
                factor.args if factor.is_Pow and factor.exp.is_Number else (factor, sp.S.One)
            )
            if base.is_Add and power.is_Integer and base not in self.names:
                if min(base.args, key=self._rank).could_extract_minus_sign() and 1 not in base.args:
                    base, coefficient = -base, coefficient * (-1) ** power
            powers.append((base, power))
        return coefficient, powers

    def _sum(self, expr: sp.Expr) -> Form:
        forms = [self(term) for term in self.terms(expr)]
        shaped = next((form.value for form in forms if form.value.indices), None)
        if shaped is not None and len(shaped.indices) == 1:
            ones = Form(r"\mathbf 1", shaped.map(lambda _: sp.S.One))
            forms = [{"1": ones, "-1": -ones}.get(form.tex, form) for form in forms]
        return added(forms)

    def _product(self, expr: sp.Expr) -> Form:
        coefficient, powers = self._oriented(expr)

        def order(factor: tuple[sp.Expr, sp.Expr]) -> tuple[object, ...]:
            base = factor[0]
            varies = any(
                free_indices(self.names[s].value.body) for s in free(base) if s in self.names
            )
            is_log = isinstance(base, sp.log | sp.loggamma)
            return (
                not base.is_number,
                is_log,
                not isinstance(base, Indicator),
                varies,
                not base.has(*self._leading),
                not base.is_Symbol,
                self._rank(base),
            )

        def joined(leading: int, factors: list[tuple[sp.Expr, sp.Expr]]) -> Form:
            forms = [
                self(b) if p == 1 else self(sp.Pow(b, p, evaluate=False))
                for b, p in sorted(factors, key=order)
            ]
            return functools.reduce(operator.mul, forms, number(leading))

        below = joined(coefficient.q, [(base, -power) for base, power in powers if power < 0])
        above = [(base, power) for base, power in powers if power > 0]
        form = joined(abs(coefficient.p), above)
        if not below.is_one:
            # Logarithms, indicators and anything too long to fit stand beside the fraction.
            beside = [
                f
                for f in above
                if f[0].has(sp.log, sp.loggamma, sp.polygamma)
                or width(self(f[0]).tex) > PAGE_WIDTH / 2
            ]
            if width(form.tex) > PAGE_WIDTH * 0.6:
                beside = [f for f in above if f[0].is_Add or f in beside]
            form = joined(abs(coefficient.p), [f for f in above if f not in beside]) / below
            form *= joined(1, beside)
        return -form if coefficient < 0 else form
