"""Functions that a document may use without defining them."""

import functools
from collections.abc import Callable

import sympy as sp

from symlogit.algebra.deferred import Exp, Gamma, Log, LogGamma, Polygamma, Power, divided
from symlogit.algebra.matrices import Matrix
from symlogit.algebra.nodes import NormalCdf, NormalPdf, Total
from symlogit.reading.context import Context
from symlogit.reading.operations import TABLE, entrywise
from symlogit.reading.tokens import FormulaError


def square_root(x: sp.Expr) -> sp.Expr:
    return Power(x, sp.S.Half)


ELEMENTWISE: dict[str, Callable[[sp.Expr], sp.Expr]] = {
    **{
        name: getattr(sp, name)
        for name in "sin cos tan cot sec sinh cosh tanh coth sech erf sign".split()
    },
    **{f"arc{name}": getattr(sp, f"a{name}") for name in ("sin", "cos", "tan")},
    "exp": Exp,
    "log": Log,
    "sqrt": square_root,
    "abs": sp.Abs,
    "lg": lambda x: sp.log(x) / sp.log(10),
    "sigmoid": lambda x: Power(1 + Exp(-x), -1),
    "softplus": lambda x: Log(1 + Exp(x)),
    "relu": lambda x: sp.Max(x, 0),
    "logit": lambda x: Log(divided(x, 1 - x)),
    "digamma": lambda x: Polygamma(0, x),
    "trigamma": lambda x: Polygamma(1, x),
    "gamma": lambda x: sp.gamma(x) if x.is_Rational and abs(x) < 100 else Gamma(x),
    "the normal cdf": NormalCdf,
    "the normal density": NormalPdf,
}


def applied(context: Context, function: str, values: list[Matrix]) -> Matrix:
    if function in ("max", "min") and len(values) > 1:
        return functools.reduce(
            lambda a, b: entrywise(context, a, b, sp.Max if function == "max" else sp.Min), values
        )
    if function == "normal" and len(values) == 3:
        return _normal_density(*values)
    if function == "bernoulli" and len(values) == 2:
        return values[0].combine(values[1], lambda y, p: Power(p, y) * Power(1 - p, 1 - y))
    if function == "poisson" and len(values) == 2:
        return values[0].combine(
            values[1], lambda y, rate: Power(rate, y) * Exp(-rate) / sp.factorial(y)
        )
    if function == "beta" and len(values) == 2:
        return values[0].combine(values[1], sp.beta)
    if len(values) != 1:
        raise FormulaError(f"{function} is given {len(values)} arguments")
    (value,) = values
    if function == "log":
        return value.map(
            lambda x: LogGamma(x.args[0]) if isinstance(x, sp.gamma | Gamma) else Log(x)
        )
    if function in ELEMENTWISE:
        return value.map(ELEMENTWISE[function])
    if function in ("softmax", "logsumexp"):
        return _across_classes(context, function, value)
    if function not in ("tr", "det", "diag"):
        raise FormulaError(f"{function} over a range is not supported")
    return {"tr": Matrix.trace, "det": Matrix.determinant, "diag": Matrix.diag}[function](value)


def _across_classes(context: Context, function: str, value: Matrix) -> Matrix:
    if not value.indices:
        raise FormulaError(f"{function} needs a vector")
    down = value.layout == TABLE and context.reading.either(
        ("document", "softmax"), False, "softmax acts on each column"
    )
    index = value.indices[0 if down else -1]
    total = Total(Exp(value.body), index)
    if function == "softmax":
        return value.map(lambda entry: divided(Exp(entry), total))
    return Matrix(
        Log(total), *(None if kept == index else kept for kept in (value.row, value.column))
    )


def _normal_density(x: Matrix, mean: Matrix, variance: Matrix) -> Matrix:
    gap = x - mean
    if not gap.indices:
        return gap.map(
            lambda d: sp.exp(-(d**2) / (2 * variance.body)) / sp.sqrt(2 * sp.pi * variance.body)
        )
    if variance.layout != TABLE:
        raise FormulaError("the covariance of a normal vector must be a matrix")
    dimension = Total(sp.S.One, gap.indices[0])
    scale = (2 * sp.pi) ** (-dimension / 2) / sp.sqrt(variance.determinant().body)
    return (gap.T @ variance.inverse() @ gap).map(lambda square: scale * sp.exp(-square / 2))
