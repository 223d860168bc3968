"""The derivation for a model with one score for each class, or for each alternative in a set."""

from typing import Any

import sympy as sp

from symlogit.algebra.matrices import Matrix
from symlogit.algebra.nodes import Array, Delta, Domain, Index
from symlogit.codegen.class_kernels import (
    CHOSEN,
    SCORE,
    LogSumExp,
    Pick,
    Reduction,
    Share,
    SumOver,
    outer_slope,
)
from symlogit.codegen.kernels import Kernel
from symlogit.derivation.folding import tidy
from symlogit.derivation.forms import Form, added, number
from symlogit.derivation.notation import bold
from symlogit.derivation.typeset import Typesetter, indicator
from symlogit.derivation.writer import Step, Writer
from symlogit.models.likelihood import CLASSES, Response


class ClassRoutes:
    """Every formula comes from the kernel's reductions: a pick, a sum or a log-sum-exp."""

    def __init__(self, writer: Writer, kernel: Kernel) -> None:
        self.writer, self.choice = writer, writer.likelihood.response is Response.CHOICE
        loss, (slope,), (self._diagonal, self._pairs) = kernel.cases[0].orders
        self.loglik, self.residual = -loss, -slope
        self.reductions = sorted(
            loss.atoms(Reduction), key=lambda r: (not isinstance(r, Pick), sp.default_sort_key(r))
        )
        self.k, self.l, self.c = (Index(writer.letters.pick(name), CLASSES) for name in "klc")
        self._y = writer.row_form("y", Array("y", Domain.LABEL, CLASSES)[writer.i])
        self._theta = Array("theta")
        self._z, self._t = writer.letters.pick("z"), writer.letters.pick("t")
        shares = [Share(*r.args) for r in self.reductions if isinstance(r, LogSumExp)]
        self._shares = {share: writer.letters.pick("p", "q") for share in shares}
        self.X = Form(bold("X"), Matrix.of(writer.data, writer.rows, writer.columns))
        whole = {"w": "W"}.get(
            writer.parameter, r"\Theta" if writer.parameter == r"\theta" else "B"
        )
        self.parameters = Form(bold(whole), Matrix.of(self._theta, CLASSES, writer.columns))
        if self.choice:
            self.parameters = self.theta(self.k)
            rows = Matrix.build(CLASSES, writer.columns, lambda k, j: writer.data[writer.i, k, j])
            self.X = writer.row_form("X", rows)
        self._moving = [
            (self.parameters.value, Matrix.of(Array("direction"), *self.parameters.value.axes))
        ]
        self._hessian: Form | None = None
        self._residual_name: Form | None = None
        self._gradient = number(0)
        self.objective = self._state()

    def theta(self, k: Index) -> Form:
        own = () if self.choice else (k,)
        value = Matrix.build(self.writer.columns, None, lambda j: self._theta[(*own, j)])
        return Form(bold(self.writer.parameter) + "".join(f"_{index.name}" for index in own), value)

    def x(self, k: Index) -> Form:
        writer, own = self.writer, (k,) if self.choice else ()
        value = Matrix.build(writer.columns, None, lambda j: writer.data[(writer.i, *own, j)])
        return writer.row_form("x", value, *(index.name for index in own))

    def at(self, k: Index, expr: sp.Expr, folded: bool = True) -> Form:
        """A kernel expression, written for class k of row i."""
        names = {
            SCORE: self.writer.row_form(self._z, (self.theta(k).T @ self.x(k)).value, k.name),
            CHOSEN: indicator(self._y, "==", Form(k.name, Matrix(k))),
            CLASSES.last: Form("K", Matrix(CLASSES.last)),
        }
        for reduction in expr.atoms(Reduction):
            inner = self.k if isinstance(reduction, Pick) else self.l if k is not self.l else self.c
            term = self.at(inner, reduction.args[0])
            if isinstance(reduction, Pick | SumOver):
                names[reduction] = (
                    self.at(inner, CHOSEN) @ term if isinstance(reduction, Pick) else term
                ).over(inner, "K")
            elif isinstance(reduction, Share):
                share = self.at(k, reduction.args[0]).exp() / term.exp().over(inner, "K")
                names[reduction] = (
                    self.writer.row_form(self._shares[reduction], share.value, k.name)
                    if folded
                    else share
                )
            else:
                names[reduction] = term.exp().over(inner, "K").log()
        return Typesetter(names, (CHOSEN, Pick))(expr)

    def stacked(self, expr: sp.Expr) -> Form:
        """The same for all classes at once: a matrix over rows, or a vector for one choice set."""
        writer = self.writer

        def whole(letter: str, entry: sp.Expr) -> Form:
            value = self.at(self.k, entry).value.body
            if self.choice:
                return writer.row_form(letter, Matrix(value, self.k).fresh())
            return Form(bold(letter.upper()), Matrix(value, writer.i, self.k).fresh())

        names = {
            SCORE: whole(self._z, SCORE),
            CHOSEN: whole(self._t, CHOSEN),
            CLASSES.last: self.at(self.k, CLASSES.last),
        }
        names |= {share: whole(letter, share) for share, letter in self._shares.items()}
        for reduction in expr.atoms(Reduction) - set(names):
            term = self.stacked(reduction.args[0])
            if isinstance(reduction, LogSumExp):
                names[reduction] = self._across(term.exp()).log()
            else:
                names[reduction] = self._across(
                    names[CHOSEN] * term if isinstance(reduction, Pick) else term
                )
        return Typesetter(names, (CHOSEN, Pick))(expr)

    @staticmethod
    def _ones(axis: Any, size: str) -> Form:
        return Form(f"{bold('1')}_{size}", Matrix.build(axis, None, lambda _: 1))

    def _across(self, form: Form) -> Form:
        ones = self._ones(CLASSES, "K")
        return ones.T @ form if self.choice else form @ ones

    def _down(self, form: Form) -> Form:
        """The sum over rows of a stacked formula."""
        writer = self.writer
        return writer.summed(form) if self.choice else self._ones(writer.rows, writer.m).T @ form

    def _state(self) -> Form:
        writer, k = self.writer, self.k
        writer.heading("symbols")
        values = {
            "x": self.x(k),
            "X": self.X,
            "row": self.x(k).T,
            "k": k.name,
            "theta": self.theta(k),
            "y": self._y,
        }
        keys = ["choice rows", "choice response", "coefficients"]
        if not self.choice:
            keys = ["rows", "categorical response", "class coefficients"]
        extra = {
            "Theta": self.parameters,
            "theta row": self.theta(k).T,
            "j": writer.j.name,
            "entry": writer.at_row("x", writer.j.name),
        }
        writer.items([writer.phrase(key, **values, **extra) for key in keys])
        writer.heading("model")
        writer.say("class scores")
        shares = [(self.at(k, share), self.at(k, share, folded=False)) for share in self._shares]
        writer.display((self.at(k, SCORE), self.theta(k).T @ self.x(k)), *shares)
        if shares:
            writer.say("sum to one")
            writer.chain(shares[0][0].over(k, "K"), [(number(1), "")])
        own = self.loglik.xreplace({r: r.args[0] for r in self.reductions if isinstance(r, Pick)})
        density = next(
            (s for s in self._shares if own == s.args[0] - LogSumExp(*s.args)), sp.exp(own)
        )
        chosen = self.at(k, CHOSEN)
        logs = [
            ((chosen @ self.at(k, density).log()).over(k, "K"), "log of a product"),
            ((chosen @ self.at(k, own)).over(k, "K"), "laws of logarithms"),
            (self.at(k, self.loglik), "one class"),
        ]
        objective = writer.likelihood_to_objective(
            (self.at(k, density) ** chosen).over(k, "K", product=True), logs
        )
        t = writer.row_form(self._t, chosen.value, k.name)
        writer.say(
            "class stacking" if not self.choice else "set stacking",
            definition=f"{t.tex} = {chosen.tex}",
            k=k.name,
            entries=", ".join(
                form.tex for form in (t, self.at(k, SCORE), *(name for name, _ in shares))
            ),
            wholes=", ".join(self.stacked(e).tex for e in (CHOSEN, SCORE, *self._shares)),
        )
        return objective

    def _total(self, form: Form) -> Form:
        return self.writer.scaled(self.writer.summed(form))

    def _through_scores(self, slope: Form, k: Index) -> Form:
        """The chain rule from the score of class k to the coefficients behind it."""
        return (slope @ self.x(k)).over(k, "K") if self.choice else slope @ self.x(k)

    def element_gradient(self) -> None:
        writer, c = self.writer, self.k if self.choice else self.c
        theta = self.theta(c)
        writer.heading("element gradient")
        writer.say("inner derivatives", theta=theta)
        for reduction in self.reductions:
            plain, folded = (
                self._through_scores(self.at(c, reduction.slope, f), c) for f in (False, True)
            )
            writer.chain(
                self.at(c, reduction).partial(theta), [(plain, "chain rule"), (folded, "fold")]
            )
        writer.say("outer derivative")
        terms = (
            self.at(c, outer_slope(self.loglik, r)) @ self._through_scores(self.at(c, r.slope), c)
            for r in self.reductions
        )
        steps = [
            (self.at(c, self.loglik).partial(theta), "linearity"),
            (added(terms), "derivatives above"),
            (self._through_scores(self.at(c, tidy(self.residual)), c), "collect terms"),
        ]
        writer.chain(
            writer.gradient_of(self.objective, theta), [(self._total(f), r) for f, r in steps]
        )
        self._write_gradient("stack gradient")

    def _stacked_residual(self) -> Form:
        """A residual that mixes values for each row with values for each class gets a name."""
        residual = tidy(self.residual)
        if residual.atoms(Reduction) <= set(self._shares):
            return self.stacked(residual)
        if self._residual_name is None:
            letter, entry = self.writer.letters.pick("r"), self.at(self.k, residual)
            self.writer.say("name residual")
            self.writer.display((self.writer.row_form(letter, entry.value, self.k.name), entry))
            value = (
                Matrix(entry.value.body, self.k)
                if self.choice
                else Matrix(entry.value.body, self.writer.i, self.k)
            )
            self._residual_name = (
                self.writer.row_form(letter, value.fresh())
                if self.choice
                else Form(bold(letter.upper()), value.fresh())
            )
        return self._residual_name

    def _write_gradient(self, sentence: str) -> None:
        writer, residual = self.writer, self._stacked_residual()
        writer.say(sentence)
        result = writer.summed(self.X.T @ residual) if self.choice else residual.T @ self.X
        self._gradient = writer.scaled(result)
        writer.chain(writer.gradient_of(self.objective, self.parameters), [(self._gradient, "")])

    def matrix_gradient(self) -> None:
        writer, stacked = self.writer, self.stacked

        def d(form: Form) -> Form:
            return form.differential(self._moving)

        writer.heading("matrix gradient")
        writer.say("matrix scores")
        scores, theta = stacked(SCORE), self.parameters
        writer.chain(scores, [(self.X @ (theta if self.choice else theta.T), "")])
        writer.say("matrix objective")
        writer.chain(
            self.objective, [(writer.scaled(self._down(stacked(self.loglik))), "sums as products")]
        )
        writer.say("differentials")
        changes = []
        for reduction in self.reductions:
            steps: list[Step] = []
            if isinstance(reduction, LogSumExp):
                power = stacked(reduction.args[0]).exp()
                steps.append(
                    (
                        self._across(power * d(stacked(reduction.args[0]))) / self._across(power),
                        "entrywise differential",
                    )
                )
            slope = stacked(reduction.slope)
            change = self._across(slope * d(scores))
            writer.chain(
                d(stacked(reduction)), [*steps, (change, "fold" if steps else "linearity")]
            )
            changes.append(stacked(outer_slope(self.loglik, reduction)) * change)
        residual = self._stacked_residual()
        gradient = self.X.T @ residual if self.choice else residual.T @ self.X
        lines = [
            (residual.T @ d(scores), "sum as a trace"),
            (
                residual.T @ self.X @ (d(theta) if self.choice else d(theta).T),
                "differential of the scores",
            ),
            (gradient.T @ d(theta), "transpose of a product" if self.choice else "cyclic trace"),
        ]
        steps = [(self._down(added(changes)), "add the terms")]
        steps += [(writer.summed(f.trace()) if self.choice else f.trace(), r) for f, r in lines]
        writer.say("total differential")
        writer.chain(d(self.objective), [(writer.scaled(form), reason) for form, reason in steps])
        self._write_gradient("read gradient")

    def other_gradients(self) -> None:
        """A model with classes has no other parameters."""

    def hessian(self, by_differentials: bool) -> None:
        writer, k, c = self.writer, self.k, self.c
        writer.heading("hessian")
        same = Form(rf"\delta_{{{k.name}{c.name}}}", Matrix(Delta(k, c)))
        weight = added(
            [
                same @ self.at(k, self._diagonal),
                *(-(self.at(k, u) @ self.at(c, v)) for u, v in self._pairs),
            ]
        )
        if [u for u, _ in self._pairs] == [self._diagonal]:
            weight = self.at(k, self._diagonal) @ (same - self.at(c, self._pairs[0][1]))
        residual = self.at(k, tidy(self.residual))
        writer.say("class second derivative", delta=same)
        writer.chain(
            residual.partial(self.theta(c)), [(self._through_scores(-weight, c), "chain rule")]
        )
        outer = weight @ self.x(k) @ self.x(c).T
        left = self.objective.partial(self.theta(k), self.theta(c))
        writer.say("class hessian" if not self.choice else "stack hessian")
        if self.choice:
            outer, left = (
                outer.over(c, "K").over(k, "K"),
                writer.gradient_of(self.objective, self.parameters, 2),
            )
        writer.chain(left, [(self._total(-outer), "")])
        self._hessian = left
        if self._pairs == ((self._diagonal, self._diagonal),) and isinstance(self._diagonal, Share):
            self._convexity(weight)

    def _convexity(self, weight: Form) -> None:
        """Where the curvature is diag(p) − p pᵀ for shares p, its quadratic form is a variance."""
        writer, k, c = self.writer, self.k, self.c
        letter, array = writer.letters.pick("v"), Array("v")
        v_k, v_c = (Form(f"{letter}_{index.name}", Matrix(array[index])) for index in (k, c))
        mean = (self.at(c, self._diagonal) @ v_c).over(c, "K")
        writer.say("class convexity", v=v_k)
        variance = (self.at(k, self._diagonal) @ (v_k - mean) ** number(2)).over(k, "K")
        writer.chain((weight @ v_k @ v_c).over(c, "K").over(k, "K"), [(variance, "")])
        writer.say("convex" if writer.cost else "concave", theta=self.parameters)

    def updates(self) -> None:
        self.writer.gradient_update([(self.parameters, self._gradient)])
        if self._hessian is not None:
            self.writer.say("class newton", objective=self.objective)

    def stable_form(self, kernel: Kernel) -> None:
        writer, l = self.writer, self.l
        for number_, reduction in enumerate(r for r in self.reductions if isinstance(r, LogSumExp)):
            if not number_:
                writer.heading("stable form")
            shift = Form(writer.letters.pick("a"), Matrix(sp.Dummy(real=True)))
            term = self.at(l, reduction.args[0])
            writer.say("log-sum-exp", shift=shift, term=term)
            writer.chain(
                self.at(self.k, reduction), [(shift + (term - shift).exp().over(l, "K").log(), "")]
            )
