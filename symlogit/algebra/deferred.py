"""exp, log, Γ and powers that SymPy does not simplify as they are built.

A checker builds each step many times over, for different readings, and SymPy's automatic
simplification would take most of that time. These can be differentiated and evaluated, and are
turned into SymPy's own only for a proof.
"""

import functools
from typing import Any

import sympy as sp

from symlogit.algebra.calculus import rewrite
from symlogit.algebra.nodes import Node


class Deferred(Node):
    plain: Any

    def __new__(cls, *args: Any) -> Any:
        args = tuple(
            sp.S.One * argument if isinstance(argument, int) else argument for argument in args
        )
        return (
            cls.plain(*args)
            if all(argument.is_Atom for argument in args)
            else super().__new__(cls, *args)
        )


class Exp(Deferred):
    plain = sp.exp

    def fdiff(self, argindex: int) -> sp.Expr:
        return self


class Log(Deferred):
    plain = sp.log

    def fdiff(self, argindex: int) -> sp.Expr:
        return Power(self.args[0], -1)


class Gamma(Deferred):
    plain = staticmethod(functools.partial(sp.gamma, evaluate=False))

    def fdiff(self, argindex: int) -> sp.Expr:
        return self * Polygamma(0, self.args[0])


class LogGamma(Deferred):
    plain = staticmethod(functools.partial(sp.loggamma, evaluate=False))

    def fdiff(self, argindex: int) -> sp.Expr:
        return Polygamma(0, self.args[0])


class Polygamma(Deferred):
    plain = staticmethod(functools.partial(sp.polygamma, evaluate=False))

    def fdiff(self, argindex: int) -> sp.Expr:
        return Polygamma(self.args[0] + 1, self.args[1])


def build_power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """Return `base` to the power `exponent`, defined wherever the unsimplified power is.

    SymPy rewrites √(y²x) as |y|√x, which is undefined at y = 0 and x < 0.
    """
    power = sp.Pow(base, exponent)
    if not (base.is_Mul and exponent.is_Rational and exponent > 0 and exponent.q > 1):
        return power
    vanishing = [factor for factor in base.args if factor.is_nonnegative and not factor.is_positive]
    if not vanishing or base.is_nonnegative or not power.is_Mul:
        return power
    zeros = (
        factor.args[0] if factor.is_Pow or isinstance(factor, sp.Abs) else factor
        for factor in vanishing
        if not (factor.is_Pow and factor.exp.is_negative)
    )
    return sp.Piecewise((0, sp.Or(*(sp.Eq(zero, 0) for zero in zeros))), (power, True))


class Power(Deferred):
    plain = staticmethod(build_power)

    def __new__(cls, base: Any, exponent: Any) -> Any:
        return (
            sp.Pow(base, exponent) if exponent in (0, 1) else super().__new__(cls, base, exponent)
        )

    @property
    def base(self) -> sp.Expr:
        return self.args[0]

    @property
    def exp(self) -> sp.Expr:
        return self.args[1]

    def fdiff(self, argindex: int) -> sp.Expr:
        return self.exp * Power(self.base, self.exp - 1) if argindex == 1 else self * Log(self.base)


def divided(top: sp.Expr, bottom: sp.Expr) -> sp.Expr:
    return top * Power(bottom, -1)


def realised(expr: sp.Expr) -> sp.Expr:
    return rewrite(
        expr, lambda node: node.plain(*node.args) if isinstance(node, Deferred) else node
    )
