"""Collect a derivation's prose and steps. No step is written before it is proved."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

import sympy as sp

from symlogit.algebra.matrices import Matrix, entries
from symlogit.algebra.nodes import Array, Axis, Index, size_symbol
from symlogit.algebra.proof import require
from symlogit.derivation.document import Block
from symlogit.derivation.forms import Form, number, unbroken
from symlogit.derivation.layout import PAGE_WIDTH, Chain, rows, width
from symlogit.derivation.notation import Letters, Notation, bold, symbol_tex
from symlogit.models.likelihood import Likelihood
from symlogit.rendering import render

Step = tuple[Form, str]  # a formula, and the key of the reason that leads to it


class Writer:
    """Also holds the symbols that every model shares: the rows, the columns and the objective."""

    def __init__(self, likelihood: Likelihood, notation: Notation, templates: Path | None) -> None:
        self.likelihood, self.notation = likelihood, notation
        self.blocks: list[Block] = []
        self.steps = 0
        self._chains: list[Chain] = []
        self._phrases = tomllib.loads(render(f"phrases.{notation.language}.toml", templates))
        own = [symbol_tex(symbol.name) for symbol in (*likelihood.extras, *likelihood.predictors)]
        self.letters = Letters([*own, *"dexy", r"\pi", r"\psi"])
        self.m, self.n = self.letters.pick("m", "N"), self.letters.pick("n", "D")
        self.rows, self.columns = Axis.of(size_symbol("rows")), Axis.of(size_symbol("columns"))
        self.i = Index(self.letters.pick("i", "t"), self.rows)
        self.j = Index(self.letters.pick("j", "h"), self.columns)
        self.data = Array("x")
        self.parameter = self.letters.pick(symbol_tex(notation.parameter), r"\beta", r"\theta", "w")
        self.cost = notation.objective == "cost"
        self.objective_letter = "J" if self.cost else r"\ell"

    def phrase(self, key: str, **values: str | Form) -> str:
        shown = {name: unbroken(v.tex if isinstance(v, Form) else v) for name, v in values.items()}
        text: str = self._phrases[key]
        for name, value in {"m": self.m, "n": self.n, "i": self.i.name, **shown}.items():
            text = text.replace(f"<{name}>", value)
        return text

    def heading(self, key: str) -> None:
        self.blocks.append(Block("heading", (self.phrase(key),)))

    def say(self, key: str, **values: str | Form) -> None:
        """Sentences with no display between them form one paragraph."""
        text = self.phrase(key, **values)
        if self.blocks[-1].kind == "paragraph":
            text = f"{self.blocks.pop().lines[0]}{self._phrases['space']}{text}"
        self.blocks.append(Block("paragraph", (text,)))

    def items(self, lines: Sequence[str]) -> None:
        self.blocks.append(Block("list", tuple(lines)))

    def display(self, *statements: tuple[Form, Form], relation: str = "=") -> None:
        """Definitions or updates, which claim nothing."""
        texts = [unbroken(f"{left.tex} {relation} {right.tex}") for left, right in statements]
        lines = [r", \qquad ".join(texts)]
        if width(lines[0]) > PAGE_WIDTH:
            lines = rows(
                [Chain(left.tex, relation, ((right.tex, ""),)) for left, right in statements]
            )
        self.blocks.append(Block("display", tuple(lines)))

    def chain(self, left: Form, steps: Sequence[Step], defines: bool = False) -> Form:
        """Prove and write left = step = step …, leaving out a step that would change nothing.

        With `defines`, the first step gives the left side its meaning.
        """
        if self.notation.detail == "brief" and len(steps) > 1 + defines:
            steps = [*steps[:defines], (steps[-1][0], "")]
        shown: list[tuple[str, str]] = []
        previous = left
        for form, reason in steps:
            if unbroken(form.tex) == unbroken(previous.tex):
                continue
            if shown or not defines:
                require(*entries(previous.value, form.value), f"the step to {unbroken(form.tex)}")
                self.steps += 1
            shown.append((form.tex, reason and self.phrase(reason)))
            previous = form
        if shown:
            # Chains with no prose between them share one display.
            if self.blocks[-1].kind == "display":
                self.blocks.pop()
            else:
                self._chains = []
            self._chains.append(Chain(left.tex, "=", tuple(shown)))
            self.blocks.append(Block("display", tuple(rows(self._chains))))
        return previous

    def at_row(self, letter: str, *indices: str) -> str:
        """The name of a quantity in row i, with any further indices."""
        if "_" in letter:
            letter = f"{{{letter}}}"
        below = "".join(indices)
        if self.notation.rows == "subscript":
            return f"{letter}_{{{self.i.name}{below}}}" if below else f"{letter}_{self.i.name}"
        return f"{letter}{'_' * bool(below)}{below}^{{({self.i.name})}}"

    def row_form(self, letter: str, value: sp.Expr | Matrix, *indices: str) -> Form:
        value = value if isinstance(value, Matrix) else Matrix(value)
        return Form("", value).named(
            self.at_row(bold(letter) if value.indices else letter, *indices)
        )

    def summed(self, form: Form) -> Form:
        return form.over(self.i, self.m)

    def scaled(self, form: Form) -> Form:
        """From the log-likelihood's sum to the objective that the reader chose."""
        if self.notation.reduction == "mean":
            form = (number(1) / Form(self.m, Matrix(self.rows.last))) @ form
        return -form if self.cost else form

    def gradient_of(self, objective: Form, variable: Form, order: int = 1) -> Form:
        value = objective.value
        for _ in range(order):
            value = value.derivative(variable.value)
        return Form(rf"\nabla{'^2' * (order - 1)}_{{{variable.tex}}} {objective.tex}", value)

    def likelihood_to_objective(self, density: Form, logs: Sequence[Step]) -> Form:
        """From the product over rows to a sum. `logs` are forms of one row's log-likelihood."""
        product = density.over(self.i, self.m, product=True)
        name = product.named("L")
        self.say("independent")
        self.display((name, product))
        self.say(f"{self.notation.objective} {self.notation.reduction}")
        steps = [(name.log(), ""), (self.summed(density.log()), "log of a product")]
        steps += [(self.summed(form), reason) for form, reason in logs]
        result = self.chain(
            name.named(self.objective_letter), [(self.scaled(f), r) for f, r in steps], defines=True
        )
        return result.named(self.objective_letter)

    def gradient_update(self, parameters: Sequence[tuple[Form, Form]]) -> None:
        """Each parameter comes with the objective's gradient in it."""
        rate = Form(self.letters.pick(r"\alpha", r"\tau"), Matrix(sp.Dummy(positive=True)))
        self.heading("updates")
        self.say("descent" if self.cost else "ascent", rate=rate)
        moves = [(p, p - rate @ g if self.cost else p + rate @ g) for p, g in parameters]
        self.display(*moves, relation=r"\leftarrow")
