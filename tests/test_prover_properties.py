"""The prover against the mpmath interpreter, on random expressions with heavy index shadowing."""

import random

import mpmath as mp
import pytest
import sympy as sp

from symlogit.algebra.calculus import (
    differentiate,
    free_indices,
    rewrite,
    subexpressions,
    substitute,
)
from symlogit.algebra.counterexamples import Comparison, Sample
from symlogit.algebra.interpret import Interpreter, UndefinedError
from symlogit.algebra.nodes import Array, Axis, Delta, Domain, Entry, Index, Prod, Total
from symlogit.algebra.proof import is_identity

M, N = Axis.of("m"), Axis.of("n")
ROWS, COLUMNS = [Index(name, M) for name in "ij"], [Index(name, N) for name in "kl"]
SHORT = Index("s", Axis(sp.Integer(2), M.last))
a, w, x, s = Array("a"), Array("w"), Array("x"), Array("s")
bit, label = Array("b", Domain.BINARY), Array("y", Domain.LABEL, N)


def expression(rng, depth):
    i, k = rng.choice(ROWS), rng.choice(COLUMNS)
    if depth == 0:
        return rng.choice(
            [
                a[i],
                w[k],
                x[i, k],
                s[tuple(rng.sample(COLUMNS, 2))],
                bit[i],
                w[label[i]],
                Delta(label[i], k),
                Delta(*COLUMNS),
                sp.Integer(2),
            ]
        )
    u, v = expression(rng, depth - 1), expression(rng, rng.randrange(depth))
    return rng.choice(
        [
            u + v,
            u - v,
            u * v,
            u * v,
            Total(u, i),
            Total(u * v, k),
            u / (1 + v**2),
            sp.exp(u / 4),
            sp.log(1 + sp.exp(u)),
            abs(u),
            Prod(1 + u**2, k),
            u / Total(sp.exp(v), k),
            Total(substitute(u, {i: SHORT}), SHORT),
            sp.sqrt(u**2 * (1 + v**2)),
        ]
    )


def restated(rng, expr):
    """An equal expression: sums are renamed, exchanged and split."""

    def rule(node):
        if not isinstance(node, Total):
            return node
        (index,) = node.bound
        new = index.fresh()
        body = substitute(node.body, {index: new})
        if isinstance(body, Total):
            return Total(Total(body.body, new), body.bound[0])
        return sp.Add(
            *(
                Total(term, new)
                for term in sp.Add.make_args(sp.expand_mul(body) if rng.random() < 0.7 else body)
            )
        )

    return rewrite(expr, rule)


def mutated(rng, expr):
    """A change of sign, factor, index or transposition in one place."""
    target = rng.choice(
        sorted(
            (n for n in subexpressions(expr) if isinstance(n, Entry | Total) and not n.is_integer),
            key=str,
        )
        or [expr]
    )
    changes = [-target, 2 * target, target + 1]
    if isinstance(target, Entry):
        changes += [
            target.xreplace(dict(zip(pair, pair[::-1], strict=True))) for pair in (ROWS, COLUMNS)
        ]
    return expr.xreplace({target: rng.choice(changes)})


@pytest.mark.parametrize("seed", range(8))
def test_what_is_proved_is_never_refuted(seed):
    rng, proved, refuted = random.Random(seed), 0, 0
    for _ in range(25):
        left = expression(rng, 3)
        for right in (restated(rng, left), mutated(rng, restated(rng, left))):
            holds = is_identity(left, right)
            counterexample = any(Comparison(left, right, {}).outcomes(range(14)))
            assert not (holds and counterexample), (left, right)
            proved, refuted = proved + holds, refuted + counterexample
    assert proved >= 23
    assert refuted >= 12


class Moved:
    """A sample with one entry of w moved."""

    def __init__(self, sample, shift):
        self.sample, self.shift = sample, shift

    def value(self, variable, position):
        return self.sample.value(variable, position) + self.shift * (
            variable == w and position == (2,)
        )


@pytest.mark.parametrize("seed", range(4))
def test_derivatives_match_finite_differences(seed):
    rng, checked = random.Random(100 + seed), 0
    for _ in range(30):
        expr = expression(rng, 3)
        slope = differentiate(expr, w[COLUMNS[0]])
        sample, at = (
            Sample(4, {M.last: 2, N.last: 3}, {}),
            dict.fromkeys(free_indices(sp.Tuple(expr, slope)), 1) | {COLUMNS[0]: 2},
        )
        try:
            with mp.workdps(50):
                ahead, behind = (
                    Interpreter(Moved(sample, h * mp.mpf("1e-15"))).evaluate(expr, at)
                    for h in (1, -1)
                )
                computed = Interpreter(sample).evaluate(slope, at)
                assert mp.almosteq(computed, (ahead - behind) / mp.mpf("2e-15"), 1e-12, 1e-12), expr
        except UndefinedError:
            continue
        checked += computed != 0
    assert checked >= 3
