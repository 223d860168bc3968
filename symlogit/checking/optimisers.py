"""Steps between argmax and argmin, which may drop constants, scale or take logarithms."""

import itertools

import sympy as sp

from symlogit.algebra.calculus import arrays_and_symbols, differentiate, subexpressions
from symlogit.algebra.nodes import Array, Entry, Index
from symlogit.algebra.proof import Proof, Verdict, decide
from symlogit.checking.attempts import attempt
from symlogit.reading.definitions import Step
from symlogit.reading.survey import Survey
from symlogit.reading.syntax import Node, product, signed


def _objective(side: Node) -> tuple[Node, Node]:
    (sign, first), *rest = side.terms
    return first.factors[0], signed((sign, product(*first.factors[1:])), *rest)


def same_optimiser(survey: Survey, step: Step, left: Node, right: Node) -> Proof:
    """Proved if one objective, or its logarithm, is a positive multiple of the other plus a
    constant.
    """
    (first, f), (second, g) = _objective(left), _objective(right)
    found = attempt(survey, step, f, g, {})
    if found.claim is None:
        return Proof(Verdict.UNCHECKED, found.message)
    below = first.script("sub") or second.script("sub")
    names = {name.lower() for name in (below.names if below else "θwβ")}
    a, b = (
        found.claim.sides[0],
        found.claim.sides[1] * (1 if first.base.text == second.base.text else -1),
    )
    nodes = list(subexpressions(a, b))
    entries = {
        node.array: node
        for node in nodes
        if isinstance(node, Entry) and all(isinstance(i, Index) for i in node.indices)
    }
    variables = [
        array[tuple(i.fresh() for i in entry.indices)]
        for array, entry in entries.items()
        if array.name.lower() in names
    ]
    positives = [2, *{node.axis.size for node in nodes if isinstance(node, Index)}]
    positives += [
        s[()] ** 2
        for s in arrays_and_symbols(a, b)
        if isinstance(s, Array) and s.name == "σ" and "σ" not in names
    ]
    scales = (
        [
            sp.Mul(*(sp.S(p) ** e for p, e in zip(positives, powers, strict=True)))
            for powers in itertools.product((0, 1, -1), repeat=len(positives[:4]))
        ]
        if len(positives) <= 4
        else [1]
    )
    for u, v in ((a, b), (sp.log(a), b), (a, sp.log(b))) if variables else ():
        slopes = [
            (differentiate(u, variable), differentiate(v, variable)) for variable in variables
        ]
        for scale in sorted(scales, key=sp.count_ops):
            proofs = (decide(scale * du, dv, samples=16) for du, dv in slopes)
            if all(proofs):
                return Proof(
                    Verdict.PROVED,
                    assumptions=("the objectives differ by a rising transformation",),
                )
    return Proof(
        Verdict.UNCHECKED, "the two objectives could not be shown to have the same optimum"
    )
