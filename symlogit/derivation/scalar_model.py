"""The symbols of a model whose rows have scalar scores, and the sections that state it."""

from dataclasses import dataclass

import sympy as sp

from symlogit.algebra.calculus import free
from symlogit.algebra.matrices import Matrix
from symlogit.algebra.nodes import Array, Domain, Index, NormalCdf
from symlogit.derivation.folding import Folding
from symlogit.derivation.forms import Form, number
from symlogit.derivation.notation import bold, symbol_tex
from symlogit.derivation.typeset import Typesetter, indicator
from symlogit.derivation.writer import Writer
from symlogit.models.likelihood import CLASSES, LOWER, UPPER, Response

_DOMAINS = {
    Response.BINARY: Domain.BINARY,
    Response.COUNT: Domain.COUNT,
    Response.POSITIVE: Domain.POSITIVE,
    Response.PROPORTION: Domain.UNIT,
    Response.REAL: Domain.REAL,
    Response.ORDINAL: Domain.LABEL,
}


@dataclass(frozen=True)
class Parameter:
    """One scalar parameter, with the derivative in it of each of the row's inputs."""

    form: Form
    inputs: dict[sp.Symbol, Form]


class ScalarModel:
    """`row` writes a formula for row i, and `stacked` writes it for all rows as vectors."""

    def __init__(self, writer: Writer) -> None:
        self.writer, likelihood = writer, writer.likelihood
        self.folding = Folding(likelihood)
        self.row, self.stacked = Typesetter({}, (likelihood.y,)), Typesetter({}, (likelihood.y,))
        self.ordinal = likelihood.response is Response.ORDINAL
        y = Array("y", _DOMAINS[likelihood.response], CLASSES if self.ordinal else None)[writer.i]
        self.name(likelihood.y, "y", y)
        self.x = writer.row_form("x", Matrix(writer.data[writer.i, writer.j], writer.j).fresh())
        self.X = Form(bold("X"), Matrix.of(writer.data, writer.rows, writer.columns))
        self.coefficients: dict[sp.Symbol, tuple[str, Form]] = {}
        self._definitions: list[tuple[Form, Form]] = []
        for predictor in likelihood.predictors:
            letter = (
                writer.letters.pick(r"\gamma", r"\omega") if self.coefficients else writer.parameter
            )
            theta = Form(bold(letter), Matrix.of(Array(letter), writer.columns))
            self.coefficients[predictor] = (letter, theta)
            self.define(predictor, self._letter(predictor), theta.T @ self.x)
        for extra in likelihood.extras:
            self.row.names[extra] = self.stacked.names[extra] = Form(
                self._letter(extra), Matrix(extra)
            )
        if self.ordinal:
            self._cut, self._cuts = writer.letters.pick("c"), Array("c")
            label = self.row(likelihood.y).tex
            for symbol, letter, shift in ((UPPER, "b", 0), (LOWER, "a", 1)):
                cut = Form(
                    f"{self._cut}_{{{label}{' - 1' * shift}}}", Matrix(self._cuts[y - shift])
                )
                self.define(symbol, writer.letters.pick(letter), cut)
        for quantity in self.folding.quantities:
            wishes = (
                ("p", "q")
                if quantity.is_probability
                else (r"\mu", r"\lambda")
                if isinstance(quantity.core, sp.exp)
                else ("u", "v")
            )
            self.define(
                quantity.symbol, writer.letters.pick(*wishes), self.row(quantity.definition)
            )
        self.second_index = writer.letters.pick("k", "l")
        self.third_index = writer.letters.pick("l", "h")

    def _letter(self, symbol: sp.Symbol) -> str:
        """The user's own letter, unless the page needs it or another symbol prints the same."""
        tex = symbol_tex(symbol.name)
        used = {form.tex.split("_")[0].split("^")[0] for form in self.row.names.values()}
        return self.writer.letters.pick() if tex in {*"deLJXxy", r"\pi", r"\psi", *used} else tex

    def name(self, symbol: sp.Symbol, letter: str, value: sp.Expr) -> None:
        self.row.names[symbol] = self.writer.row_form(letter, value)
        self.stacked.names[symbol] = Form(bold(letter), Matrix(value, self.writer.i).fresh())

    def define(self, symbol: sp.Symbol, letter: str, meaning: Form) -> tuple[Form, Form]:
        self.name(symbol, letter, meaning.value.body)
        self._definitions.append((self.row(symbol), meaning))
        return self._definitions[-1]

    def coefficient(self, predictor: sp.Symbol, second: bool = False) -> Parameter:
        writer, (letter, theta) = self.writer, self.coefficients[predictor]
        j = Index(self.second_index, writer.columns) if second else writer.j
        entry = writer.row_form("x", writer.data[writer.i, j], j.name)
        return Parameter(Form(f"{letter}_{j.name}", Matrix(theta.value.at(j))), {predictor: entry})

    def extra_parameters(self, index: str) -> list[Parameter]:
        if not self.ordinal:
            return [
                Parameter(self.row(extra), {extra: number(1)})
                for extra in self.writer.likelihood.extras
            ]
        k, y = Form(index, Matrix(Index(index, CLASSES))), self.row(self.writer.likelihood.y)
        inputs = {UPPER: indicator(y, "==", k), LOWER: indicator(y, "==", k + number(1))}
        return [Parameter(Form(f"{self._cut}_{index}", Matrix(self._cuts[k.value.body])), inputs)]

    def state(self) -> Form:
        """Write the symbols, the model and its likelihood, and return the objective."""
        writer, likelihood, folding = self.writer, self.writer.likelihood, self.folding
        writer.heading("symbols")
        items = [
            writer.phrase(
                "rows",
                x=self.x,
                X=self.X,
                row=self.x.T,
                entry=writer.at_row("x", writer.j.name),
                j=writer.j.name,
            ),
            writer.phrase(f"{likelihood.response} response", y=self.row(likelihood.y)),
        ]
        items += [
            writer.phrase("coefficients", theta=theta) for _, theta in self.coefficients.values()
        ]
        if self.ordinal:
            items.append(writer.phrase("thresholds", c=self._cut))
        for extra in likelihood.extras:
            items.append(
                writer.phrase(
                    "positive parameter" if extra.is_positive else "real parameter",
                    name=self.row(extra),
                )
            )
        if likelihood.loglik.has(NormalCdf):
            items.append(writer.phrase("normal"))
        if any(
            free(g) & set(likelihood.variables)
            for g in likelihood.loglik.atoms(sp.loggamma, sp.gamma)
        ):
            items.append(writer.phrase("digamma"))
        writer.items(
            [
                *items,
                writer.phrase(
                    "stacking", vector=self.stacked(likelihood.y), entry=self.row(likelihood.y)
                ),
            ]
        )
        writer.heading("model")
        writer.say("scores")
        writer.display(*self._definitions)
        return writer.likelihood_to_objective(
            self.row(folding.density()), [(self.row(folding.loglik), "laws of logarithms")]
        )
