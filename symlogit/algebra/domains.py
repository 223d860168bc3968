"""Infer the domains of variables from the logarithms and roots that a claim takes of them."""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from symlogit.algebra.calculus import free_indices, subexpressions
from symlogit.algebra.deferred import Gamma, Log, LogGamma, Power
from symlogit.algebra.nodes import Binder, Domain, Entry, Index, domain_of

POSITIVE_ARGUMENT_TYPES = (sp.log, Log, sp.loggamma, LogGamma, sp.gamma, Gamma)


@dataclass(frozen=True)
class InferredDomains:
    claim: sp.Tuple
    # Each argument that must not be negative, and whether it must be nonzero too.
    restrictions: dict[sp.Expr, bool]
    denominators: list[sp.Expr]

    @cached_property
    def conditions(self) -> list[sp.Basic]:
        """Conditions that hold wherever the claim is defined."""
        relations = [(node, ">" if strict else ">=") for node, strict in self.restrictions.items()]
        relations += [(node, "!=") for node in self.denominators]
        return [
            sp.Rel(node, 0, operator, evaluate=False)
            for node, operator in relations
            if not node.is_number and not node.is_positive
        ]

    @cached_property
    def sampled(self) -> dict[sp.Symbol, Domain]:
        """Domains in which random samples are likely to be defined. Proofs must not use them."""
        domains = {}
        for node in self.restrictions:
            variable = _get_variable(node)
            if variable.is_Symbol and domain_of(variable) in (Domain.REAL, Domain.POSITIVE):
                if 1 - node in self.restrictions:
                    domains[variable] = Domain.UNIT
                else:
                    domains.setdefault(variable, Domain.POSITIVE)
        return domains

    @cached_property
    def assumed(self) -> dict[sp.Symbol, Domain]:
        """The interior of the set in which each variable lies wherever the claim is defined."""
        domains = {}
        for variable in self.sampled:
            positive = [node for node in self.restrictions if _get_variable(node) == variable]
            below_one = [node for node in positive if 1 - node in self.restrictions]
            if self._covers_variable(below_one, variable):
                domains[variable] = Domain.UNIT
            elif self._covers_variable(positive, variable):
                domains[variable] = Domain.POSITIVE
        return domains

    @property
    def excludes_boundary(self) -> bool:
        """Whether `assumed` excludes a point at which the claim may be defined, as for √0."""
        return any(
            not is_strict
            and any(
                _get_variable(bounded) in self.assumed and not bounded.is_positive
                for bounded in (node, 1 - node)
            )
            for node, is_strict in self.restrictions.items()
        )

    def _covers_variable(self, restricted: list[sp.Expr], variable: sp.Symbol) -> bool:
        """Return True if each occurrence of `variable` is an instance of one of `restricted`."""
        if variable in restricted:
            return True
        nodes = list(subexpressions(self.claim))
        free = set(free_indices(self.claim))
        bound = {index for node in nodes if isinstance(node, Binder) for index in node.bound}

        def is_instance(entry: Entry, pattern: Entry) -> bool:
            if len(entry.indices) != len(pattern.indices):
                return False
            if entry == pattern:
                return (free & bound).isdisjoint(free_indices(entry))
            matched: dict[Index, sp.Expr] = {}
            for index, general in zip(entry.indices, pattern.indices, strict=True):
                if isinstance(general, Index) and general not in free:
                    if _get_axis(index) != general.axis:
                        return False
                    if matched.setdefault(general, index) != index:
                        return False
                elif index != general or not bound.isdisjoint(free_indices(general)):
                    return False
            return True

        return all(
            any(is_instance(node, pattern) for pattern in restricted)
            for node in nodes
            if isinstance(node, Entry) and node.array == variable
        ) and bool(restricted)


def _get_variable(node: sp.Expr) -> sp.Expr:
    return node.array if isinstance(node, Entry) else node


def _get_axis(index: sp.Expr) -> object:
    if isinstance(index, Entry) and index.array.domain is Domain.LABEL:
        return index.array.classes
    return index.axis if isinstance(index, Index) else None


def infer_domains(*sides: sp.Expr) -> InferredDomains:
    restrictions: dict[sp.Expr, bool] = {}
    denominators = []
    pending, seen = list(sides), set(sides)
    while pending:
        node = pending.pop()
        if isinstance(node, POSITIVE_ARGUMENT_TYPES):
            restrictions[node.args[0]] = True
        elif isinstance(node, sp.Pow | Power) and not node.exp.is_integer:
            is_strict = restrictions.get(node.base) or node.exp.is_negative
            restrictions[node.base] = bool(is_strict)
        elif isinstance(node, sp.Pow | Power) and node.exp.is_negative:
            denominators.append(node.base)
        # A branch need not be defined where it is not taken.
        if not isinstance(node, sp.Piecewise):
            pending += set(node.args) - seen
            seen.update(node.args)
    return InferredDomains(sp.Tuple(*sides), restrictions, denominators)
