"""Infer each variable's role from the formula. The roles are heuristics, not proofs."""

import sympy as sp

from symlogit.algebra.calculus import differentiate, subexpressions
from symlogit.algebra.nodes import NormalCdf, NormalPdf
from symlogit.models.likelihood import Likelihood

_TRANSCENDENTAL = (sp.exp, sp.tanh, sp.sinh, sp.cosh, sp.sin, sp.cos, NormalCdf, NormalPdf)


def find_dimensional_variables(likelihood: Likelihood) -> list[sp.Symbol]:
    """Return the real variables that can have the units of y, as the mean of a normal does.

    A variable has no units if it enters an exponential or Φ with a numeric coefficient.
    """
    if likelihood.response.is_label:
        return []
    nodes, fractions = subexpressions(likelihood.loglik), find_fractions(likelihood)
    arguments = [node.args[0] for node in nodes if isinstance(node, _TRANSCENDENTAL)]
    return [
        variable
        for variable in likelihood.variables
        if not (variable.is_positive or variable in fractions)
        and not any(
            (slope := differentiate(argument, variable)).is_number and slope != 0
            for argument in arguments
        )
    ]


def find_location_variables(likelihood: Likelihood) -> list[sp.Symbol]:
    """Return the dimensional variables v that occur in a difference y − v."""
    sums = [node for node in subexpressions(likelihood.loglik) if node.is_Add]
    return [
        variable
        for variable in find_dimensional_variables(likelihood)
        if any(node.coeff(variable) * node.coeff(likelihood.y) == -1 for node in sums)
    ]


def find_fractions(likelihood: Likelihood) -> list[sp.Symbol]:
    """Return the extra parameters p that occur as 1 − p, like the weight of a mixture."""
    nodes = set(subexpressions(likelihood.loglik))
    return [symbol for symbol in likelihood.extras if 1 - symbol in nodes]
