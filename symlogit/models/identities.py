"""Formulas written by hand, to be decided against what is derived from a likelihood."""

from dataclasses import dataclass

import sympy as sp

from symlogit.algebra.calculus import differentiate_exactly
from symlogit.algebra.matrices import Matrix, entries
from symlogit.algebra.proof import Proof, Verdict, decide
from symlogit.models.likelihood import Likelihood


@dataclass(frozen=True)
class Identity:
    name: str
    proof: Proof
    expected: Verdict = Verdict.PROVED

    @property
    def as_expected(self) -> bool:
        return self.proof.verdict is self.expected


def identity(
    name: str, left: Matrix | sp.Expr, right: Matrix | sp.Expr, expected: Verdict = Verdict.PROVED
) -> Identity:
    sides = (
        side if isinstance(side, Matrix) else Matrix(sp.S.One * side) for side in (left, right)
    )
    return Identity(name, decide(*entries(*sides)), expected)


def stated_derivatives(likelihood: Likelihood) -> list[Identity]:
    found = []
    for variable, stated in likelihood.claims:
        derived = differentiate_exactly(likelihood.loglik, variable)
        cases = list(zip(likelihood.cases(derived), likelihood.cases(stated), strict=True))
        for label, (left, right) in enumerate(cases):
            where = f", for y = {label}" if len(cases) > 1 else ""
            found.append(identity(f"the textbook derivative in {variable}{where}", left, right))
    return found
