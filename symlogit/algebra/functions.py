"""The functions that the algebra knows, beyond those with a normal form of their own."""

from collections.abc import Callable

import sympy as sp

from symlogit.algebra.nodes import Defined, NormalCdf

# Proofs use only that these are odd, or only that they are functions.
ODD_FUNCTIONS = (sp.atan, sp.asin)
OPAQUE_FUNCTIONS = (sp.acos, sp.floor, sp.ceiling)


def _gamma(x: sp.Expr) -> sp.Expr:
    return sp.exp(sp.loggamma(x, evaluate=False), evaluate=False)


def _logistic(x: sp.Expr) -> sp.Expr:
    return 1 / (1 + sp.exp(-x))


_DEFINITIONS: dict[type, Callable[..., sp.Expr]] = {
    sp.sinh: lambda x: (sp.exp(x) - sp.exp(-x)) / 2,
    sp.cosh: lambda x: (sp.exp(x) + sp.exp(-x)) / 2,
    sp.tanh: lambda x: 2 * _logistic(2 * x) - 1,
    sp.coth: lambda x: sp.cosh(x) / sp.sinh(x),
    sp.sech: lambda x: 1 / sp.cosh(x),
    sp.csch: lambda x: 1 / sp.sinh(x),
    sp.asinh: lambda x: sp.log(x + sp.sqrt(x**2 + 1)),
    sp.acosh: lambda x: sp.log(x + sp.sqrt(x**2 - 1)),
    sp.atanh: lambda x: (sp.log(1 + x) - sp.log(1 - x)) / 2,
    sp.tan: lambda x: sp.sin(x) / sp.cos(x),
    sp.cot: lambda x: sp.cos(x) / sp.sin(x),
    sp.sec: lambda x: 1 / sp.cos(x),
    sp.csc: lambda x: 1 / sp.sin(x),
    sp.erf: lambda x: 2 * NormalCdf(sp.sqrt(2) * x) - 1,
    sp.erfc: lambda x: 2 * NormalCdf(-sp.sqrt(2) * x),
    sp.gamma: _gamma,
    sp.factorial: lambda n: _gamma(n + 1),
    sp.binomial: lambda n, k: _gamma(n + 1) / (_gamma(k + 1) * _gamma(n - k + 1)),
    sp.beta: lambda a, b: _gamma(a) * _gamma(b) / _gamma(a + b),
    sp.digamma: lambda x: sp.polygamma(0, x),
    sp.trigamma: lambda x: sp.polygamma(1, x),
    sp.Heaviside: lambda x, at_zero: sp.Piecewise((1, x > 0), (0, x < 0), (at_zero, True)),
}


def simpler_form(expr: sp.Basic) -> sp.Expr | None:
    """The definition of a function in terms of more basic ones, if it has one."""
    if isinstance(expr, Defined):
        return expr.definition()
    define = _DEFINITIONS.get(expr.func)
    return define(*expr.args) if define else None
