"""A user's expression, checked and lifted to the form that derivations and kernels start from."""

import keyword
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from symlogit.algebra.calculus import (
    differentiate,
    free,
    in_order,
    rewrite,
    subexpressions,
    substitute,
)
from symlogit.algebra.counterexamples import Comparison
from symlogit.algebra.lift import Lifter
from symlogit.algebra.nodes import Array, Axis, Index, NormalCdf
from symlogit.errors import SymlogitError

MAX_NODES = 400
MAX_DIGITS = 300
MAX_DEGREE = 12  # of a polynomial that SymPy is asked to factor or cancel


class Response(StrEnum):
    BINARY = "binary"
    COUNT = "count"
    POSITIVE = "positive"
    PROPORTION = "proportion"
    REAL = "real"
    CATEGORICAL = "categorical"
    ORDINAL = "ordinal"
    CHOICE = "choice"

    @property
    def is_label(self) -> bool:
        return self in (Response.BINARY, Response.CATEGORICAL, Response.ORDINAL, Response.CHOICE)


_RESPONSE_ASSUMPTIONS = {
    Response.BINARY: {"integer": True, "nonnegative": True},
    Response.COUNT: {"integer": True, "nonnegative": True},
    Response.POSITIVE: {"positive": True},
    Response.PROPORTION: {"positive": True},
}
CLASSES = Axis.of("K")
LOWER, UPPER = sp.symbols("lower upper", real=True)


@dataclass(frozen=True)
class Likelihood:
    """One row's log-likelihood.

    With classes or choices, `y` is an index on CLASSES and the one predictor is an array over it.
    With ordered classes, LOWER and UPPER stand for the thresholds around the row's class.
    """

    response: Response
    loglik: sp.Expr
    y: sp.Symbol
    predictors: tuple[sp.Symbol, ...]
    extras: tuple[sp.Symbol, ...]
    mean: sp.Expr | None
    claims: tuple[tuple[sp.Expr, sp.Expr], ...]  # a variable, and the stated derivative in it

    @property
    def has_classes(self) -> bool:
        return self.response in (Response.CATEGORICAL, Response.CHOICE)

    @property
    def variables(self) -> tuple[sp.Symbol, ...]:
        """What the loss of a row with scalar scores is differentiated by."""
        return self.predictors + (
            (LOWER, UPPER) if self.response is Response.ORDINAL else self.extras
        )

    def cases(self, expr: sp.Expr) -> list[sp.Expr]:
        """The expression for each value of a binary response, or else just itself."""
        if self.response is Response.BINARY:
            return [substitute(expr, {self.y: value}) for value in (0, 1)]
        return [expr]


def name_of(symbol: Any) -> str:
    return str(symbol.name if isinstance(symbol, sp.Symbol) else symbol)


def identifier(name: str) -> str:
    """A Python name for any text. Greek letters are spelled out, and the rest is dropped."""
    words = []
    for character in unicodedata.normalize("NFKC", name):
        title = unicodedata.name(character, "").lower().replace("lamda", "lambda")
        if title.startswith("greek") and " letter " in title:
            words.append(title.split(" letter ")[1].replace(" ", "_"))
        else:
            words.append(character if character.isascii() and character.isalnum() else "_")
    text = "_".join(filter(None, "".join(words).split("_"))) or "unnamed"
    return f"n{text}" if text[0].isdigit() else f"{text}_" if keyword.iskeyword(text) else text


def read_likelihood(
    loglik: Any,
    response: str,
    predictors: Iterable[Any],
    positive: Iterable[Any],
    constants: Mapping[Any, Any],
    mean: Any,
    claims: Mapping[Any, Any],
) -> Likelihood:
    if response not in tuple(Response):
        raise SymlogitError(f"response must be one of {', '.join(Response)}, not {response!r}")
    kind, predictor_names = Response(response), [name_of(name) for name in predictors]
    reader = _Reader(kind, predictor_names, set(map(name_of, positive)), constants)
    given = [loglik, *([] if mean is None else [mean]), *claims, *claims.values()]
    row, *others = reader.lifted([_expression(part) for part in given])
    symbols = {symbol.name: symbol for symbol in in_order(free(row))}
    for name in predictor_names:
        if name not in symbols:
            raise SymlogitError(
                f"the log-likelihood {loglik} does not depend on the predictor {name}"
            )
    if "y" not in symbols and kind is not Response.ORDINAL:
        raise SymlogitError(f"the log-likelihood {loglik} does not depend on the response y")
    for name in sorted((reader.positive | set(reader.constants)) - reader.seen):
        raise SymlogitError(f"{name} does not occur in the log-likelihood {loglik}")
    known = {*(symbols[name] for name in predictor_names), reader.y, LOWER, UPPER, CLASSES.last}
    extras = tuple(symbol for symbol in symbols.values() if symbol not in known)
    if extras and kind in (Response.CATEGORICAL, Response.CHOICE, Response.ORDINAL):
        raise SymlogitError(
            f"a {kind} model cannot estimate {extras[0].name}; give it a constant value"
        )
    fitted_mean = None if mean is None else others.pop(0)
    for stray in in_order(free(fitted_mean or sp.S.Zero) - {*known, *extras}):
        raise SymlogitError(f"the mean holds {stray.name}, which is not in the log-likelihood")
    pairs = tuple(zip(others[: len(claims)], others[len(claims) :], strict=True))
    found = tuple(symbols[name] for name in predictor_names)
    if mean is None and not kind.is_label and len(found) == 1:
        fitted_mean = _implied_mean(row, reader.y, found[0])
    likelihood = Likelihood(kind, row, reader.y, found, extras, fitted_mean, pairs)
    for case in likelihood.cases(row):
        if not any(True for _ in Comparison(case, case, {}).outcomes(range(40))):
            raise SymlogitError(
                f"the log-likelihood is not a real number for a {kind} y: {_culprit(case)}"
            )
    return likelihood


def _implied_mean(loglik: sp.Expr, y: sp.Symbol, eta: sp.Symbol) -> sp.Expr | None:
    """A score has expectation zero. So where it is linear in y, its root is the mean of y."""
    if loglik.has(sp.Piecewise, sp.Abs, sp.Max, sp.Min):
        return None
    score = differentiate(loglik, eta)
    slope = differentiate(score, y)
    if y in free(slope) or slope == 0:
        return None
    root = -score.xreplace({y: sp.S.Zero}) / slope
    # SymPy would treat exp(0.1234·η) as a power of exp(η/5000).
    opaque = {node: sp.Dummy() for node in root.atoms(sp.exp, sp.Pow) if _has_large_degree(node)}
    root = sp.cancel(root.xreplace(opaque)).xreplace(
        {dummy: node for node, dummy in opaque.items()}
    )
    return None if root.has(sp.nan, sp.zoo) else root


def _has_large_degree(power: sp.Expr) -> bool:
    coefficients = (term.as_coeff_Mul()[0] for term in sp.Add.make_args(power.exp))
    return any(max(abs(c.p), c.q) > MAX_DEGREE for c in coefficients)


def _culprit(expr: sp.Expr) -> sp.Expr:
    """The innermost part that is defined nowhere."""
    for part in expr.args:
        if isinstance(part, sp.Expr) and not isinstance(part, Array) and part.args:
            if not any(True for _ in Comparison(part, part, {}).outcomes(range(40))):
                return _culprit(part)
    return expr


def _expression(value: Any) -> sp.Expr:
    if not isinstance(value, sp.Expr | int | float):
        raise SymlogitError(
            f"expected a SymPy expression, not {value!r}; Model.from_latex reads LaTeX"
        )
    expr = sp.S.One * value
    if sum(1 for _ in subexpressions(expr)) > MAX_NODES:
        raise SymlogitError(f"the likelihood has more than {MAX_NODES} distinct parts")
    if any(max(abs(n.p), n.q) > 10**MAX_DIGITS for n in expr.atoms(sp.Rational)):
        raise SymlogitError(f"the likelihood holds a number with more than {MAX_DIGITS} digits")
    for unknown in expr.atoms(AppliedUndef):
        raise SymlogitError(f"{unknown.func} in {unknown} is not a known function")
    return expr


class _Reader:
    """Gives every symbol its role, by name, whatever SymPy assumptions the user made."""

    def __init__(
        self,
        response: Response,
        predictors: list[str],
        positive: set[str],
        constants: Mapping[Any, Any],
    ) -> None:
        self.response, self.predictors, self.positive = response, predictors, positive
        self.constants = {
            name_of(name): _constant(name, value) for name, value in constants.items()
        }
        self.seen: set[str] = set()
        self.y = sp.Symbol("y", real=True, **_RESPONSE_ASSUMPTIONS.get(response, {}))
        if response in (Response.CATEGORICAL, Response.CHOICE):
            self.y = Index("y", CLASSES)

    def lifted(self, expressions: list[sp.Expr]) -> list[sp.Expr]:
        lifter = Lifter(expressions)
        lifted = [lifter.scalar(expr, {}) for expr in expressions]
        self.seen = {symbol.name for symbol in free(lifted[0])}
        symbols = in_order(frozenset().union(*map(free, lifted)))
        roles = {s: self._role(s) for s in symbols if not isinstance(s, Array)}
        return [
            self._with_arrays(rewrite(substitute(expr, roles), _as_normal_cdf)) for expr in lifted
        ]

    def _role(self, symbol: sp.Symbol) -> sp.Expr:
        if symbol.name in self.constants:
            return self.constants[symbol.name]
        if symbol.name == "y":
            return self.y
        if isinstance(self.y, Index) and (isinstance(symbol, Index) or symbol == CLASSES.last):
            return symbol
        positive = symbol.name not in self.predictors and (
            symbol.name in self.positive or symbol.is_positive
        )
        return sp.Symbol(symbol.name, **{"positive" if positive else "real": True})

    def _with_arrays(self, expr: sp.Expr) -> sp.Expr:
        for array in (symbol for symbol in in_order(free(expr)) if isinstance(symbol, Array)):
            if self.response is Response.ORDINAL and array.name not in self.predictors:
                expr = expr.xreplace({array[self.y]: UPPER, array[self.y - 1]: LOWER})
                if array in free(expr):
                    raise SymlogitError(f"{array.name} may only be indexed by y and by y - 1")
            elif not (isinstance(self.y, Index) and array.name in self.predictors):
                raise SymlogitError(
                    f"{array.name} has an index, which a {self.response} model cannot use"
                )
        if isinstance(self.y, Index):
            if any(
                node.axis != CLASSES for node in subexpressions(expr) if isinstance(node, Index)
            ):
                raise SymlogitError("a sum over classes must run from 1 to K")
            if any(s.name in self.predictors and not isinstance(s, Array) for s in free(expr)):
                raise SymlogitError(
                    f"a {self.response} model needs its predictor with an index, as eta[k]"
                )
        return expr


def _constant(name: Any, value: Any) -> sp.Expr:
    number = (
        sp.Rational(repr(float(value)))
        if isinstance(value, float) and value - value == 0
        else value
    )
    if (
        not isinstance(number, int | sp.Expr)
        or not (sp.S.One * number).is_real
        or not (sp.S.One * number).is_number
    ):
        raise SymlogitError(f"the constant {name} must be a finite number, not {value!r}")
    return sp.S.One * number


def _as_normal_cdf(expr: sp.Basic) -> sp.Basic:
    """Users write Φ through erf. With Φ itself, the tail rules and the textbook notation apply."""
    if isinstance(expr, sp.erf):
        return 2 * NormalCdf(sp.expand_mul(sp.sqrt(2) * expr.args[0])) - 1
    if isinstance(expr, sp.erfc):
        return 2 * NormalCdf(sp.expand_mul(-sp.sqrt(2) * expr.args[0]))
    return expr
