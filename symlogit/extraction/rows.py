"""Reduce an objective over all the data to one row's log-likelihood in y and η."""

from dataclasses import dataclass, field

import sympy as sp

from symlogit.algebra.calculus import (
    differentiate,
    free,
    in_order,
    rewrite,
    subexpressions,
    substitute,
)
from symlogit.algebra.nodes import Array, Axis, Delta, Domain, Entry, Index, NormalCdf, Prod, Total
from symlogit.algebra.proof import Verdict, decide
from symlogit.models.likelihood import identifier
from symlogit.models.symbols import K, eta, y

_RESPONSES = frozenset("yYtT")
_INPUTS = frozenset("xXφΦ")
_SCORES = Array("eta")
_INDICATORS = (Domain.ONE_HOT, Domain.SIMPLEX, Domain.BINARY)


class NoObjectiveError(Exception):
    """The expression is not an objective of the kind that a trainer can be made from."""


@dataclass
class Row:
    loglik: sp.Expr
    response: str
    over_rows: bool  # whether the formula covered the whole sample
    notes: list[str] = field(default_factory=list)

    @property
    def parameters(self) -> list[sp.Symbol]:
        symbols = self.loglik.atoms(sp.Symbol) & self.loglik.free_symbols
        return sorted((s for s in symbols if s.name not in ("y", "eta", "K")), key=str)

    def at(self, response: float, score: float) -> float:
        """With two classes, and every other parameter at 0.7."""
        expr = self.loglik.xreplace(dict.fromkeys(self.parameters, sp.Float(0.7, 60)))
        expr = expr.replace(NormalCdf, lambda x: sp.erfc(-x / sp.sqrt(2)) / 2)
        scores = {eta: sp.Float(score, 60)}
        if self.response == "categorical":
            expr = expr.subs(K, 2).subs(y, int(response)).doit()
            scores = {eta[1]: sp.Float(score, 60), eta[2]: sp.S.Zero}
        try:
            return float(expr.subs(y, sp.nsimplify(response)).xreplace(scores).evalf(60))
        except TypeError:
            raise NoObjectiveError("its values are not real") from None

    def profile(self) -> list[float]:
        """The log-likelihood of a small mixed sample, at low to high scores."""
        sample = {"binary": (0, 1), "proportion": (0.3, 0.6), "positive": (0.5, 2)}
        responses = sample.get(self.response, (1, 2))
        return [sum(self.at(r, score) for r in responses) for score in (-4, -0.3, 0.6, 1.5, 6)]


def one_row(objective: sp.Expr, is_probability: bool, response: str | None) -> Row:
    labels = [s for s in in_order(free(objective)) if isinstance(s, Array) and s.name in _RESPONSES]
    if not labels:
        raise NoObjectiveError("it holds no response y")
    reduction = _Reduction(labels[0])
    if is_probability or any(isinstance(factor, Prod) for factor in sp.Mul.make_args(objective)):
        objective = sp.log(objective)
        reduction.notes.append("its logarithm is taken")
    expr = reduction.without_weights(rewrite(objective, _log_of_product))
    expr = reduction.without_intercept(reduction.without_rows(expr))
    loglik = reduction.plain(expr)
    kind = "categorical" if loglik.has(sp.Indexed) else response or _response(labels[0], loglik)
    if labels[0].domain is Domain.SIGN:
        loglik = loglik.xreplace({y: 2 * y - 1})
    row = Row(loglik, kind, reduction.over_rows, reduction.notes)
    low, *middle, high = row.profile()
    if min(middle) < min(low, high):
        row.loglik = -loglik
        row.notes.append("it is a cost, so its negative is the log-likelihood")
    elif not max(middle) > max(low, high):
        raise NoObjectiveError("it has no optimum in the score")
    return row


def _log_of_product(node: sp.Basic) -> sp.Basic:
    """Each factor of a likelihood is a probability, and so positive."""
    inside = node.args[0] if isinstance(node, sp.log) else None
    if isinstance(inside, Prod):
        return Total(_log_of_product(sp.log(inside.body)), *inside.bound)
    if isinstance(inside, sp.Pow):
        return inside.exp * _log_of_product(sp.log(inside.base))
    if isinstance(inside, sp.exp):
        return inside.args[0]
    if isinstance(inside, sp.Mul) and not inside.could_extract_minus_sign():
        if not (len(inside.args) == 2 and any(f.is_Pow and f.exp == -1 for f in inside.args)):
            return sp.Add(*(_log_of_product(sp.log(factor)) for factor in inside.args))
    return node


def _response(labels: Array, loglik: sp.Expr) -> str:
    logs = {log.args[0] for log in loglik.atoms(sp.log)}
    if labels.domain in (Domain.BINARY, Domain.SIGN):
        return "binary"
    if 1 - y in logs:
        return "proportion"
    if labels.domain is Domain.COUNT or loglik.has(sp.factorial(y), sp.loggamma(y + 1)):
        return "count"
    if labels.domain is Domain.POSITIVE or y in logs:
        return "positive"
    return "binary" if {1 - y, y - 1} & set(subexpressions(loglik)) else "real"


class _Reduction:
    def __init__(self, labels: Array) -> None:
        self.labels, self.over_rows = labels, False
        self.notes: list[str] = []
        self.weights: set[Array] = set()
        self.rows: set[sp.Expr] = set()
        self._row_axes: set[Axis] = set()

    def without_weights(self, expr: sp.Expr) -> sp.Expr:
        """Each Σⱼ θⱼxᵢⱼ becomes a score, and what then holds no data is a penalty."""
        expr = rewrite(expr, self._score)
        scores = [s for s in free(expr) if isinstance(s, Array) and s.name in "ηzos"]
        if not self.weights and len(scores) == 1 and self.labels.domain is not Domain.REAL:
            self.notes.append(f"{scores[0].name} is η")
            return expr.xreplace({scores[0]: _SCORES})
        if len(self.weights) != 1:
            raise NoObjectiveError("it does not have exactly one linear predictor")
        self.notes.append(f"the product of {next(iter(self.weights)).name} and the inputs is η")
        return self._without_penalty(expr)

    def _score(self, node: sp.Basic) -> sp.Basic:
        if not isinstance(node, Total):
            return node
        outside, inside = list[sp.Expr](), list[sp.Expr]()
        for factor in sp.Mul.make_args(node.body):
            (inside if node.bound[0] in free(factor) else outside).append(factor)
        if len(inside) != 2 or not all(isinstance(factor, Entry) for factor in inside):
            return node
        weight, data = sorted(inside, key=lambda entry: entry.array.name[0] in _INPUTS)
        if data.array.name[0] not in _INPUTS or weight.array.name[0] in _INPUTS | _RESPONSES:
            return node
        self.weights.add(weight.array)
        self.rows |= set(data.indices) - set(node.bound)
        return sp.Mul(*outside) * _SCORES[tuple(i for i in weight.indices if i != node.bound[0])]

    def _without_penalty(self, expr: sp.Expr) -> sp.Expr:
        if self.weights.isdisjoint(free(expr)):
            return expr
        if {self.labels, _SCORES}.isdisjoint(free(expr)):
            self.notes.append("its penalty is left out: pass l2 or l1 to fit")
            return sp.S.Zero
        if expr.is_Add or (expr.is_Mul and sum(_SCORES in free(f) for f in expr.args) == 1):
            parts = [
                self._without_penalty(p) if expr.is_Add or _SCORES in free(p) else p
                for p in expr.args
            ]
            if self.weights.isdisjoint(free(reduced := expr.func(*parts))):
                return reduced
        raise NoObjectiveError("it uses the weights outside the linear predictor")

    def without_rows(self, expr: sp.Expr) -> sp.Expr:
        """The objective of a sample of one row. It must be a sum over the rows."""
        axes = {row.axis for row in self.rows if isinstance(row, Index)}

        def lifted(part: sp.Expr) -> sp.Expr:
            if isinstance(part, Total) and part.bound[0].axis in axes:
                self.over_rows = True
                return part.body
            if isinstance(part, Total):
                return Total(lifted(part.body), *part.bound)
            if part.is_Add or (part.is_Mul and sum(f.has(Total) for f in part.args) == 1):
                return part.func(*map(lifted, part.args))
            return part

        expr = lifted(expr)
        if any(
            isinstance(n, Total | Prod) and n.bound[0].axis in axes for n in subexpressions(expr)
        ):
            raise NoObjectiveError("it is not a sum over the rows")
        sizes = {s for axis in axes for s in free(axis.last)}
        counts = [s[()] for s in free(expr) if isinstance(s, Array) and s.name in ("m", "n", "N")]
        self._row_axes = axes
        return substitute(
            expr.xreplace(dict.fromkeys(counts, sp.S.One)), dict.fromkeys(sizes, sp.S.One)
        )

    def without_intercept(self, expr: sp.Expr) -> sp.Expr:
        """A parameter that moves the objective exactly as the score does is the intercept."""
        entries = [node for node in subexpressions(expr) if isinstance(node, Entry)]
        score = next(entry for entry in entries if entry.array == _SCORES)
        at = tuple(i.fresh() if isinstance(i, Index) else self._class(expr) for i in score.indices)
        for array in dict.fromkeys(entry.array for entry in entries):
            own = [entry for entry in entries if entry.array == array]
            if array not in (_SCORES, self.labels) and len(own[0].indices) == len(at):
                slopes = (differentiate(expr, each[at]) for each in (array, _SCORES))
                if decide(*slopes).verdict is Verdict.PROVED:
                    expr = expr.xreplace(dict.fromkeys(own, sp.S.Zero))
                    self.notes.append(f"{array.name} is the intercept")
        return expr

    @staticmethod
    def _class(expr: sp.Expr) -> Index:
        for node in subexpressions(expr):
            if isinstance(node, Total):
                return node.bound[0].fresh()
        raise NoObjectiveError("its scores have an index that is never summed over")

    def plain(self, expr: sp.Expr) -> sp.Expr:
        """In the SymPy terms that a user would write."""
        if isinstance(expr, Entry):
            rest = [i for i in expr.indices if getattr(i, "axis", None) not in self._row_axes]
            if expr.array == _SCORES and len(rest) < 2:
                return eta[self.plain(rest[0])] if rest else eta
            if expr.array == self.labels and len(rest) < 1 + (expr.array.domain in _INDICATORS):
                return sp.KroneckerDelta(y, self.plain(rest[0])) if rest else y
            if expr.indices or expr.array.name[0] in _INPUTS:
                raise NoObjectiveError(f"it uses {expr.array.name} outside the linear predictor")
            positive = expr.is_positive or expr.array.name[0] == "σ"
            return sp.Symbol(
                identifier(expr.array.name), **{"positive" if positive else "real": True}
            )
        if isinstance(expr, Total):
            return self._over_classes(expr)
        if isinstance(expr, Index):
            return sp.Symbol(f"k{expr.dummy_index}", integer=True)
        if isinstance(expr, Delta):
            return sp.KroneckerDelta(*map(self.plain, expr.args))
        if isinstance(expr, Prod):
            raise NoObjectiveError("it holds a product that is not over the rows")
        return expr.func(*map(self.plain, expr.args)) if expr.args else expr

    def _over_classes(self, total: Total) -> sp.Expr:
        body, index = self.plain(total.body), self.plain(total.bound[0])
        chosen = sp.KroneckerDelta(y, index)
        if body.has(chosen) and body.xreplace({chosen: sp.S.Zero}) == 0:
            return body.xreplace({chosen: sp.S.One}).xreplace({index: y})
        named = sp.Symbol("jklmn"[min(4, len(body.atoms(sp.Sum)))], integer=True)
        return sp.Sum(body.xreplace({index: named}), (named, 1, K))
