"""The stable functions that kernels are built from.

Each has a plain definition, a rule for its derivative that stays within this vocabulary, and the
runtime call that computes it. A kernel is proved against the definitions, so a wrong rule here
stops generation instead of reaching the code.
"""

from typing import Any, ClassVar

import mpmath as mp
import sympy as sp

from symlogit.algebra.interpret import UndefinedError
from symlogit.algebra.nodes import Defined, NormalCdf, NormalPdf


class Primitive(Defined):
    call: ClassVar[str]  # the runtime function
    outputs: ClassVar[tuple[str, ...]] = ()  # what it returns, if it returns several values
    stem: ClassVar[str]  # a name for this value

    @staticmethod
    def oracle(*arguments: Any) -> Any:
        """The value in mpmath, for any size of argument."""
        raise NotImplementedError


class Softplus(Primitive):
    call = stem = "softplus"
    is_positive = True

    def definition(self) -> sp.Expr:
        return sp.log(1 + sp.exp(self.args[0]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Sigmoid(self.args[0])

    @staticmethod
    def oracle(*arguments: Any) -> Any:
        return LogAddExp.oracle(mp.mpf(0), *arguments)


class Sigmoid(Primitive):
    call = stem = "sigmoid"
    is_positive = True

    def definition(self) -> sp.Expr:
        return 1 / (1 + sp.exp(-self.args[0]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * Sigmoid(-self.args[0])

    @staticmethod
    def oracle(*arguments: Any) -> Any:
        return 1 / (1 + mp.exp(-arguments[0]))


class LogAddExp(Primitive):
    call, stem = "logaddexp", "log_sum"

    def definition(self) -> sp.Expr:
        return sp.log(sp.exp(self.args[0]) + sp.exp(self.args[1]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Sigmoid(self.args[argindex - 1] - self.args[2 - argindex])

    @staticmethod
    def oracle(*arguments: Any) -> Any:
        return max(arguments) + mp.log1p(mp.exp(min(arguments) - max(arguments)))


class Log1p(Primitive):
    call, stem = "np.log1p", "log1p"

    def definition(self) -> sp.Expr:
        return sp.log(1 + self.args[0])

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 / (1 + self.args[0])

    oracle = staticmethod(mp.log1p)


class Expm1(Primitive):
    call, stem = "np.expm1", "expm1"

    def definition(self) -> sp.Expr:
        return sp.exp(self.args[0]) - 1

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.exp(self.args[0])

    oracle = staticmethod(mp.expm1)


class Log1mExp(Primitive):
    call = stem = "log1mexp"

    def definition(self) -> sp.Expr:
        return sp.log(1 - sp.exp(-self.args[0]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.exp(-self.args[0] - self)

    @staticmethod
    def oracle(*arguments: Any) -> Any:
        (x,) = arguments
        return mp.log(-mp.expm1(-x)) if x < 1 else mp.log1p(-mp.exp(-x))


class LogCloglog(Primitive):
    call, stem = "cloglog_tail", "log_chance"
    outputs = ("log_chance", "chance_slope", "chance_bend")

    def definition(self) -> sp.Expr:
        return sp.log(1 - sp.exp(-sp.exp(self.args[0])))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return CloglogSlope(self.args[0])

    @staticmethod
    def oracle(*arguments: Any) -> Any:
        return Log1mExp.oracle(mp.exp(arguments[0]))


class CloglogSlope(LogCloglog):
    stem = "chance_slope"

    def definition(self) -> sp.Expr:
        rate = sp.exp(self.args[0])
        return rate / (sp.exp(rate) - 1)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return CloglogBend(self.args[0])

    @staticmethod
    def oracle(*arguments: Any) -> Any:
        rate = mp.exp(arguments[0])
        return rate / mp.expm1(rate)


class CloglogBend(LogCloglog):
    stem = "chance_bend"
    is_negative = True  # with r = eˣ, its sign is that of eʳ − 1 − r·eʳ

    def definition(self) -> sp.Expr:
        slope = CloglogSlope(self.args[0])
        return slope * (1 - slope - sp.exp(self.args[0]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self.definition().diff(self.args[0])

    @staticmethod
    def oracle(*arguments: Any) -> Any:
        slope = CloglogSlope.oracle(*arguments)
        return slope * (1 - slope - mp.exp(arguments[0]))


class LogNormalCdf(Primitive):
    call, stem = "normal_tail", "log_cdf"
    outputs = ("log_cdf", "mills_ratio", "mills_excess")

    def definition(self) -> sp.Expr:
        return sp.log(NormalCdf(self.args[0]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return MillsRatio(self.args[0])

    @staticmethod
    def oracle(*arguments: Any) -> Any:
        (z,) = arguments
        return mp.log(mp.ncdf(z)) if z < 0 else mp.log1p(-mp.ncdf(-z))


class MillsRatio(LogNormalCdf):
    stem = "mills_ratio"
    is_positive = True

    def definition(self) -> sp.Expr:
        return NormalPdf(self.args[0]) / NormalCdf(self.args[0])

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return -self * MillsExcess(self.args[0])

    @staticmethod
    def oracle(*arguments: Any) -> Any:
        return mp.npdf(*arguments) / mp.ncdf(*arguments)


class MillsExcess(LogNormalCdf):
    stem = "mills_excess"
    is_positive = True  # it equals E[z − Z | Z < z] for a standard normal Z

    def definition(self) -> sp.Expr:
        return self.args[0] + MillsRatio(self.args[0])

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 - MillsRatio(self.args[0]) * self

    @staticmethod
    def oracle(*arguments: Any) -> Any:
        return arguments[0] + MillsRatio.oracle(*arguments)


class LogGamma(Primitive):
    """LogGamma(n, x) is the nth derivative of log Γ."""

    call = stem = "log_gamma"

    def definition(self) -> sp.Expr:
        order, x = self.args
        return sp.polygamma(order - 1, x, evaluate=False) if order else sp.loggamma(x)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self.func(self.args[0] + 1, *self.args[1:])

    @staticmethod
    def oracle(*arguments: Any) -> Any:
        order, x = arguments
        if x <= 0:
            raise UndefinedError
        return mp.polygamma(int(order) - 1, x) if order else mp.loggamma(x)


class LogRising(LogGamma):
    """LogRising(n, x, y) is the nth derivative in x of log Γ(x + y) − log Γ(x), for a count y."""

    call = stem = "log_rising"

    def definition(self) -> sp.Expr:
        order, x, count = self.args
        return LogGamma(order, x + count) - LogGamma(order, x)

    @staticmethod
    def oracle(*arguments: Any) -> Any:
        order, x, count = arguments
        return LogGamma.oracle(order, x + count) - LogGamma.oracle(order, x)


class LogGammaRatio(LogRising):
    """The same as LogRising, for a positive constant in place of the count."""

    call = stem = "log_gamma_ratio"


def all_primitives(base: type[Primitive] = Primitive) -> list[type[Primitive]]:
    return [kind for direct in base.__subclasses__() for kind in (direct, *all_primitives(direct))]
