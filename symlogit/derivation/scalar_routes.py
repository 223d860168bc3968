"""The gradient and Hessian of a model with scalar scores, by elements and by differentials."""

import itertools

import sympy as sp

from symlogit.algebra.calculus import free
from symlogit.algebra.matrices import Matrix
from symlogit.algebra.nodes import Array
from symlogit.algebra.proof import is_nonnegative
from symlogit.codegen.kernels import SIGN, Kernel
from symlogit.codegen.primitives import Softplus
from symlogit.codegen.properties import has_score_dependent_cases
from symlogit.derivation.folding import partial, size, tidy, with_indicators
from symlogit.derivation.forms import Form, added, number
from symlogit.derivation.notation import bold
from symlogit.derivation.scalar_model import Parameter, ScalarModel
from symlogit.derivation.writer import Step, Writer
from symlogit.models.likelihood import Response

LONGEST_UNNAMED = 4  # in symbols and operations: y − p stays as it is


class ScalarRoutes:
    def __init__(self, writer: Writer, kernel: Kernel) -> None:
        self.kernel = kernel
        self.writer, self.model = writer, ScalarModel(writer)
        self.row, self.stacked, self.folding = (
            self.model.row,
            self.model.stacked,
            self.model.folding,
        )
        self.predictors = writer.likelihood.predictors
        self.objective = self.model.state()
        self.residuals = {
            eta: self.folding.derivative(self.folding.loglik, eta) for eta in self.predictors
        }
        self._short: dict[sp.Symbol, sp.Expr] = {}  # each residual, or its name
        self._gradients: dict[str, tuple[Form, Form]] = {}
        self._newton: Form | None = None
        thetas = [theta.value for _, theta in self.model.coefficients.values()]
        self._moving = [(theta, Matrix.of(Array("direction"), writer.columns)) for theta in thetas]

    def _total(self, form: Form) -> Form:
        return self.writer.scaled(self.writer.summed(form))

    def _d(self, form: Form) -> Form:
        return form.differential(self._moving)

    def _named(self, expr: sp.Expr, *wishes: str, sentence: str) -> sp.Symbol:
        symbol = sp.Dummy(real=True)
        self.writer.say(sentence)
        self.writer.display(
            self.model.define(symbol, self.writer.letters.pick(*wishes), self.row(expr))
        )
        return symbol

    def _residual(self, eta: sp.Symbol) -> sp.Expr:
        if eta not in self._short:
            residual = self.residuals[eta]
            short = size(residual) <= LONGEST_UNNAMED
            self._short[eta] = (
                residual if short else self._named(residual, "r", "u", sentence="name residual")
            )
        return self._short[eta]

    def _chain_rule(self, expr: sp.Expr, parameter: Parameter, result: sp.Expr) -> list[Step]:
        """The steps that differentiate one row's formula by one coefficient."""
        row, ((eta, x),) = self.row, parameter.inputs.items()
        links = self.folding.chain(expr, eta)
        return [
            (
                added(row(outer) @ row(inner).partial(parameter.form) for outer, inner, _ in links),
                "chain rule",
            ),
            (added(row(outer) @ row(slope) @ x for outer, _, slope in links), "derivatives above"),
            (row(self.folding.multiplied_out(expr, eta)) @ x, "multiply out"),
            (row(result) @ x, "collect terms"),
        ]

    def element_gradient(self) -> None:
        writer, row, folding = self.writer, self.row, self.folding
        writer.heading("element gradient")
        for eta in self.predictors:
            parameter = self.model.coefficient(eta)
            theta, x = parameter.form, parameter.inputs[eta]
            writer.say("inner derivatives", theta=theta)
            writer.chain(row(eta).partial(theta), [(x, "")])
            for quantity in (q for q in folding.quantities if eta in free(q.definition)):
                plain = row(folding.plain_slope(quantity, eta)) @ x
                steps = [(plain, "chain rule"), (row(folding.slope(quantity, eta)) @ x, "fold")]
                writer.chain(row(quantity.symbol).partial(theta), steps)
            writer.say("outer derivative")
            steps = [(row(folding.loglik).partial(theta), "linearity")]
            steps += self._chain_rule(folding.loglik, parameter, self.residuals[eta])
            writer.chain(self.objective.partial(theta), [(self._total(f), r) for f, r in steps])
            residual = self._residual(eta)
            writer.say("stack gradient")
            self._gradient(eta, [(self._total(row(residual) @ self.model.x), "")])

    def _gradient(self, eta: sp.Symbol, steps: list[Step]) -> None:
        theta = self.model.coefficients[eta][1]
        result = self.writer.scaled(self.model.X.T @ self.stacked(self._residual(eta)))
        self.writer.chain(self.writer.gradient_of(self.objective, theta), [*steps, (result, "")])
        self._gradients[theta.tex] = (theta, result)

    def matrix_gradient(self) -> None:
        writer, stacked = self.writer, self.stacked
        writer.heading("matrix gradient")
        writer.say("matrix scores")
        for eta, (_, theta) in self.model.coefficients.items():
            writer.chain(stacked(eta), [(self.model.X @ theta, "")])
        terms = self.folding.by_logarithms()
        folded = [
            t.as_independent(*self._varying(), as_Add=False)
            for t in self.row.terms(self.folding.loglik)
        ]
        writer.say("matrix objective")
        steps = [(added(self._inner(*term) for term in folded), "sums as products")]
        steps += [(added(self._inner(*term) for term in terms), "laws of logarithms")]
        writer.chain(self.objective, [(writer.scaled(form), reason) for form, reason in steps])
        writer.say("differentials")
        slopes = [self._term_differential(weight, f) for weight, f in terms if f != 1]
        residuals = {eta: self._residual(eta) for eta in self.predictors}
        thetas = {eta: theta for eta, (_, theta) in self.model.coefficients.items()}
        X, d = self.model.X, self._d
        gathered = {eta: added(stacked(s[eta]) for s in slopes if eta in s) for eta in thetas}
        lines = [
            ([self._spread(gathered[eta]).T @ d(stacked(eta)) for eta in thetas], "add the terms"),
            ([stacked(r).T @ d(stacked(eta)) for eta, r in residuals.items()], "fold"),
            (
                [stacked(r).T @ X @ d(thetas[eta]) for eta, r in residuals.items()],
                "differential of the scores",
            ),
            (
                [(X.T @ stacked(r)).T @ d(thetas[eta]) for eta, r in residuals.items()],
                "transpose of a product",
            ),
        ]
        writer.say("total differential")
        writer.chain(
            d(self.objective), [(writer.scaled(added(f.trace() for f in fs)), r) for fs, r in lines]
        )
        writer.say("read gradient")
        for eta in self.predictors:
            self._gradient(eta, [])

    def _varying(self) -> list[sp.Symbol]:
        return [*self.predictors, *(quantity.symbol for quantity in self.folding.quantities)]

    def _spread(self, form: Form) -> Form:
        """A vector with an entry for each row, also where all are the same."""
        ones = Form(bold("1"), Matrix.build(self.writer.rows, None, lambda _: 1))
        return form if form.value.indices else form @ ones

    def _inner(self, weight: sp.Expr, function: sp.Expr) -> Form:
        """Σᵢ weightᵢ · functionᵢ as a product of vectors."""
        left, right = self.stacked(weight), self.stacked(function)
        if not right.value.indices:
            left, right = right, left
        if not right.value.indices:
            return Form(self.writer.m, Matrix(self.writer.rows.last)) @ right
        return left.T @ right if left.value.indices else left @ self._spread(number(1)).T @ right

    def _term_differential(self, weight: sp.Expr, function: sp.Expr) -> dict[sp.Symbol, sp.Expr]:
        """Peel one term from the outside in. Returns its derivative in each score."""
        stacked, d = self.stacked, self._d
        etas = [eta for eta in self.predictors if eta in free(function)]
        slopes = {eta: weight * partial(function, eta) for eta in etas}
        outer, inside = self._spread(stacked(weight)).T, self._argument(function)

        def traced(coefficient: sp.Expr, variable: Form) -> Form:
            return (self._spread(stacked(coefficient)).T @ d(variable)).trace()

        steps: list[Step] = [((outer @ d(stacked(function))).trace(), "scalar is its trace")]
        if inside is not None:
            name = sp.Dummy(real=True)
            letter = self.writer.letters.pick("w", "u", "v")
            self.model.name(name, letter, self.row(inside).value.body)
            self.writer.say("with", definition=f"{stacked(name).tex} = {stacked(inside).tex}")
            slope = partial(function.xreplace({inside: name}), name)
            inner = added(stacked(partial(inside, eta)) * d(stacked(eta)) for eta in etas)
            steps += [
                ((outer @ (stacked(slope) * d(stacked(name)))).trace(), "entrywise differential"),
                (traced(weight * slope, stacked(name)), "move the factor"),
                (
                    (self._spread(stacked(weight * slope)).T @ inner).trace(),
                    "entrywise differential",
                ),
            ]
        elif not function.is_Symbol:
            inner = added(stacked(partial(function, eta)) * d(stacked(eta)) for eta in etas)
            steps.append(((outer @ inner).trace(), "entrywise differential"))
        steps.append(
            (added(traced(slope, stacked(eta)) for eta, slope in slopes.items()), "move the factor")
        )
        self.writer.chain(d(self._inner(weight, function)), steps)
        return slopes

    def _argument(self, function: sp.Expr) -> sp.Expr | None:
        """The one compound argument through which a function sees the scores."""
        inner = [part for part in function.args if free(part) & set(self.predictors)]
        if (
            len(inner) == 1
            and not function.is_Mul
            and isinstance(inner[0], sp.Expr)
            and size(inner[0]) > 1
        ):
            return inner[0]
        return None

    def other_gradients(self) -> None:
        parameters = self.model.extra_parameters(self.model.second_index)
        if parameters:
            self.writer.heading("other parameters")
            self.writer.say("other gradients")
        for parameter in parameters:
            loglik, left = self.folding.loglik, self.objective.partial(parameter.form)
            terms = (
                self.row(self.folding.derivative(loglik, v)) @ inner
                for v, inner in parameter.inputs.items()
            )
            steps = [
                (self.row(loglik).partial(parameter.form), "linearity"),
                (added(terms), "chain rule"),
            ]
            self.writer.chain(left, [(self._total(form), reason) for form, reason in steps])
            self._gradients[parameter.form.tex] = (parameter.form, left)

    def hessian(self, by_differentials: bool) -> None:
        writer, row, model = self.writer, self.row, self.model
        writer.heading("hessian")
        for first, second in itertools.combinations_with_replacement(self.predictors, 2):
            residual, short = self.residuals[first], self._residual(first)
            bend = self.folding.derivative(residual, second)
            if short.is_Symbol:
                bend = self.folding.in_terms_of(bend, short, residual)
            one, other = model.coefficient(first), model.coefficient(second, second=True)
            writer.say("second derivative", residual=row(short))
            steps = self._chain_rule(residual, other, bend)
            writer.chain(
                row(short).partial(other.form), steps if size(residual) < 8 else steps[-1:]
            )
            weight = self._named(tidy(-bend), "s", "g", "h", sentence="name curvature")
            S = self.stacked(weight).diag()
            if (letter := self.stacked(weight).tex.removeprefix(bold(""))).isalpha():
                writer.say("diagonal", definition=f"{bold(letter.upper())} = {S.tex}")
                S = S.named(bold(letter.upper()))
            writer.say("read curvature")
            self._hessian_block(
                first,
                second,
                weight,
                S,
                by_differentials and len(self.predictors) == 1,
                (one, other),
            )
            is_smooth = not has_score_dependent_cases(writer.likelihood, self.kernel)
            if len(self.predictors) == 1 and is_smooth and is_nonnegative(row(weight).value.body):
                self._convexity(weight, S)
        self._other_second_derivatives()

    def _hessian_block(
        self,
        first: sp.Symbol,
        second: sp.Symbol,
        weight: sp.Symbol,
        S: Form,
        by_differentials: bool,
        pair: tuple[Parameter, Parameter],
    ) -> None:
        writer, X, x, d = self.writer, self.model.X, self.model.x, self._d
        theta, other = self.model.coefficients[first][1], self.model.coefficients[second][1]
        left = (
            writer.gradient_of(self.objective, theta, 2)
            if first == second
            else self.objective.partial(theta, other)
        )
        residual, steps = self.stacked(self._residual(first)), []
        if by_differentials:
            lines = [
                (X.T @ d(residual), "linearity"),
                (-(X.T @ (self.stacked(weight) * d(self.stacked(first)))), "derivatives above"),
                (-(X.T @ S @ X @ d(theta)), "differential of the scores"),
            ]
            writer.chain(
                d(self._gradients[theta.tex][1]), [(writer.scaled(f), r) for f, r in lines]
            )
            writer.say("read hessian")
        else:
            entry = -(self.row(weight) @ pair[0].inputs[first] @ pair[1].inputs[second])
            writer.chain(
                self.objective.partial(pair[0].form, pair[1].form), [(self._total(entry), "")]
            )
            writer.say("stack hessian")
            steps.append((self._total(-(self.row(weight) @ x @ x.T)), ""))
        writer.chain(left, [*steps, (writer.scaled(-(X.T @ S @ X)), "")])
        if len(self.predictors) == 1:
            self._newton = theta + (X.T @ S @ X).inverse() @ X.T @ residual

    def _convexity(self, weight: sp.Symbol, S: Form) -> None:
        writer, X = self.writer, self.model.X
        v = Form(bold(writer.letters.pick("v", "u")), Matrix.of(Array("v"), writer.columns))
        writer.say("convexity", weight=self.row(weight), v=v)
        writer.chain(
            v.T @ X.T @ S @ X @ v,
            [(writer.summed(self.row(weight) @ (self.model.x.T @ v) ** number(2)), "")],
        )
        writer.say(
            "convex" if writer.cost else "concave",
            theta=self.model.coefficients[self.predictors[0]][1],
        )

    def _other_second_derivatives(self) -> None:
        model, derivative = self.model, self.folding.derivative
        extras, again = (
            model.extra_parameters(index) for index in (model.second_index, model.third_index)
        )
        pairs = [(model.coefficient(eta), extra) for eta in self.predictors for extra in extras]
        pairs += [(extra, other) for n, extra in enumerate(extras) for other in again[n:]]
        if pairs:
            self.writer.say("other second derivatives")
        for first, second in pairs:
            terms = [
                self.row(bend) @ outer @ inner
                for u, outer in first.inputs.items()
                for v, inner in second.inputs.items()
                if (bend := derivative(derivative(self.folding.loglik, u), v)) != 0
            ]
            result = self._total(added(terms)) if terms else number(0)
            self.writer.chain(self.objective.partial(first.form, second.form), [(result, "")])

    def updates(self) -> None:
        self.writer.gradient_update(list(self._gradients.values()))
        if self._newton is not None:
            self.writer.say("newton")
            self.writer.display(
                (self.model.coefficients[self.predictors[0]][1], self._newton),
                relation=r"\leftarrow",
            )

    def stable_form(self, kernel: Kernel) -> None:
        writer, likelihood = self.writer, self.writer.likelihood
        cases = kernel.cases[-1:] if self.model.ordinal else kernel.cases
        loss = sp.Piecewise(*((case.orders[0], case.condition) for case in cases)) + kernel.constant
        if likelihood.response is Response.BINARY:
            loss = with_indicators(loss.xreplace({SIGN > 0: sp.Eq(likelihood.y, 1)}))
            self.row.names[SIGN] = self.row(2 * likelihood.y - 1)
        if not kernel.rules:
            return
        writer.heading("stable form")
        if loss.has(Softplus):
            t = sp.Dummy(real=True)
            self.row.names[t] = Form(writer.letters.pick("t", "z"), Matrix(t))
            writer.say("softplus")
            safe = sp.Max(t, 0) + sp.log(1 + sp.exp(-abs(t)))
            writer.chain(
                self.row(Softplus(t)),
                [(self.row(Softplus(t).definition()), ""), (self.row(safe), "")],
                defines=True,
            )
        writer.say("stable loss")
        writer.chain(-self.row(self.folding.loglik), [(self.row(with_indicators(loss)), "")])
        for rule in sorted(
            kernel.rules
            & {
                "normal tail",
                "log-subtract",
                "double exponential",
                "rising factorial",
                "log1p",
                "log-add",
            }
        ):
            writer.say(f"rule {rule}")
