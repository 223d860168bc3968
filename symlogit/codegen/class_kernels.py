"""The kernel of a likelihood with one score for each class or alternative.

The loss is written as a function of a few reductions over the classes. The chain rule then gives
a Hessian of the form diag(a) − Σ u vᵀ, which the runtime never has to build row by row.
"""

from typing import Any

import sympy as sp

from symlogit.algebra.calculus import differentiate, free, rebuilt, substitute, total, unfold
from symlogit.algebra.nodes import Array, Delta, Entry, Index, Total
from symlogit.algebra.proof import is_identity, require
from symlogit.codegen.kernels import Case, Kernel
from symlogit.codegen.primitives import Primitive
from symlogit.codegen.stabilise import Stabiliser
from symlogit.errors import UnsupportedError
from symlogit.models.likelihood import CLASSES, Likelihood
from symlogit.models.normalization import is_loss

SETS, SCORE, CHOSEN = sp.symbols("sets eta chosen", real=True)


class Reduction(Primitive):
    """A function of all classes. Its argument is written for one class, in SCORE and CHOSEN."""

    @property
    def weight(self) -> sp.Expr:
        """The derivative of the reduction in one class's term."""
        return sp.S.One

    @property
    def slope(self) -> sp.Expr:
        """The derivative of the reduction in one class's score."""
        return self.weight * differentiate(self.args[0], SCORE)


class Pick(Reduction):
    call, stem = "sets.pick", "picked"

    @property
    def weight(self) -> sp.Expr:
        return CHOSEN


class SumOver(Reduction):
    call, stem = "sets.sum", "total"


class LogSumExp(Reduction):
    call, stem = "sets.softmax", "log_total"
    outputs = ("log_total", "probability")

    @property
    def weight(self) -> sp.Expr:
        return Share(*self.args)


class Share(LogSumExp):
    """One class's term of the sum under a LogSumExp, over that sum."""

    stem = "probability"


def class_kernel(likelihood: Likelihood) -> Kernel:
    (scores,), y = likelihood.predictors, likelihood.y
    assert isinstance(scores, Array) and isinstance(y, Index)
    stabilise = Stabiliser([SCORE])
    loss = _reduced(-likelihood.loglik, y, stabilise)
    first, diagonal, pairs = _derivatives(loss)
    k, other = Index("k", CLASSES), Index("l", CLASSES)

    def indexed(expr: sp.Expr, at: sp.Expr) -> sp.Expr:
        return _indexed(expr, scores, y, at)

    second = Delta(k, other) * indexed(diagonal, k) - sum(
        indexed(u, k) * indexed(v, other) for u, v in pairs
    )
    slope = differentiate(-likelihood.loglik, scores[k])
    require(indexed(loss, k), -likelihood.loglik, "that the kernel's loss is the plain one")
    require(indexed(first, k), slope, "that the kernel's first derivative is the plain one")
    require(
        second,
        differentiate(slope, scores[other]),
        "that the kernel's second derivative is the plain one",
    )

    unnormalized, mean = is_loss(likelihood), None
    if unnormalized and likelihood.mean is None:
        mean = _find_softmax(loss)
    else:
        log_share = likelihood.loglik if likelihood.mean is None else sp.log(likelihood.mean)
        mean = Share(_own_part(_reduced(log_share, y, stabilise)))
        shares = sp.exp(log_share) / Total(sp.exp(substitute(log_share, {y: k})), k)
        require(indexed(mean, y), shares, "that the class probabilities follow from the likelihood")
    shifted = unfold(likelihood.loglik, scores[k], scores[k] + sp.Dummy(real=True))
    return Kernel(
        inputs=(SETS, SCORE),
        scalars=frozenset(),
        cases=(Case("row", sp.true, (loss, (first,), (diagonal, pairs))),),
        constant=sp.S.Zero,
        mean=mean,
        is_loss=unnormalized,
        shift_invariant=is_identity(shifted, likelihood.loglik),
        rules=frozenset(stabilise.applied),
    )


def _reduced(expr: sp.Expr, y: Index, stabilise: Stabiliser) -> sp.Expr:
    """Replace each sum over classes, and the chosen class's score, by a reduction."""

    def visit(node: sp.Expr, own: Index | None) -> sp.Expr:
        if isinstance(node, Entry) and node.indices in ((own,), (y,)):
            return SCORE if node.indices == (own,) else Pick(SCORE)
        if isinstance(node, Delta) and set(node.args) == {own, y}:
            return CHOSEN
        if isinstance(node, Entry | Delta | Index):
            raise UnsupportedError(f"{node} mixes two classes, which a kernel cannot do")
        if isinstance(node, Total):
            return summed(node.body, node.bound[0])
        return rebuilt(node, lambda part: visit(part, own))

    def summed(body: sp.Expr, k: Index) -> sp.Expr:
        terms = []
        for term in sp.Add.make_args(sp.expand_mul(sp.expand_log(body, force=True), deep=False)):
            if not isinstance(contracted := total(term, k), Total):
                terms.append(visit(contracted, None))
                continue
            factors = sp.Mul.make_args(term)
            outside = visit(sp.Mul(*(f for f in factors if k not in free(f))), None)
            inside = visit(sp.Mul(*(f for f in factors if k in free(f))), k)
            if inside.has(Reduction):
                raise UnsupportedError(f"the sum of {term} over classes holds another such sum")
            if inside == 1:
                terms.append(outside * CLASSES.last)
            elif isinstance(inside, sp.exp):
                stabilise.applied.add("log-sum-exp")
                terms.append(outside * sp.exp(LogSumExp(stabilise(inside.args[0]))))
            else:
                terms.append(outside * SumOver(stabilise(inside)))
        return sp.Add(*terms)

    hidden, symbols = _hidden(visit(expr, None))
    return stabilise(hidden).xreplace({symbol: reduction for reduction, symbol in symbols.items()})


def _hidden(expr: sp.Expr) -> tuple[sp.Expr, dict[sp.Expr, sp.Symbol]]:
    reductions = sorted(expr.atoms(Reduction), key=sp.default_sort_key)
    symbols = {r: sp.Symbol(f"reduction{n}", real=True) for n, r in enumerate(reductions)}
    return expr.xreplace(symbols), symbols


def outer_slope(expr: sp.Expr, reduction: sp.Expr) -> sp.Expr:
    """The derivative of an expression in one of its reductions."""
    outer, symbols = _hidden(expr)
    slope = differentiate(outer, symbols[reduction]) if reduction in symbols else sp.S.Zero
    return sp.powsimp(slope, combine="exp").xreplace({s: r for r, s in symbols.items()})


def _derivatives(loss: sp.Expr) -> tuple[sp.Expr, sp.Expr, tuple[tuple[sp.Expr, sp.Expr], ...]]:
    reductions = list(_hidden(loss)[1])
    first, diagonal, pairs = sp.S.Zero, sp.S.Zero, []
    for reduction in reductions:
        outer, inner = outer_slope(loss, reduction), differentiate(reduction.args[0], SCORE)
        first += outer * reduction.slope
        diagonal += outer * reduction.weight * differentiate(inner, SCORE)
        partner = -sum(outer_slope(outer, other) * other.slope for other in reductions)
        if isinstance(reduction, LogSumExp):
            diagonal += outer * reduction.slope * inner
            partner += outer * reduction.slope
        if partner != 0:
            pairs.append((reduction.slope, partner))
    return first, diagonal, tuple(pairs)


def _find_softmax(loss: sp.Expr) -> sp.Expr | None:
    """Return the class probabilities of a loss whose only normalizer is a softmax of the scores."""
    arguments = {reduction.args[0] for reduction in loss.atoms(LogSumExp)}
    if len(arguments) != 1:
        return None
    (argument,) = arguments
    return Share(argument) if (argument / SCORE).is_number else None


def _own_part(log_share: sp.Expr) -> sp.Expr:
    """The terms that differ between classes, written for any class instead of the chosen one."""
    own = sp.Add(*(term for term in sp.Add.make_args(log_share) if term.has(Pick)))
    return own.xreplace({pick: pick.args[0] for pick in own.atoms(Pick)})


def _indexed(expr: sp.Expr, scores: Array, y: Index, at: sp.Expr) -> sp.Expr:
    """What a kernel expression means for the class `at`."""

    def inner(position: Any) -> sp.Expr:
        return _indexed(expr.args[0], scores, y, position)

    k = Index("j", CLASSES)
    if expr in (SCORE, CHOSEN):
        return scores[at] if expr == SCORE else Delta(y, at)
    if isinstance(expr, Share):
        return sp.exp(inner(at)) / Total(sp.exp(inner(k)), k)
    if isinstance(expr, LogSumExp):
        return sp.log(Total(sp.exp(inner(k)), k))
    if isinstance(expr, Reduction):
        return inner(y) if isinstance(expr, Pick) else Total(inner(k), k)
    return rebuilt(expr, lambda part: _indexed(part, scores, y, at))
