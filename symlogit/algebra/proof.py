"""Decide one equality."""

import itertools
from dataclasses import dataclass
from enum import StrEnum

import sympy as sp

from symlogit.algebra.boundary_search import BoundarySearch
from symlogit.algebra.calculus import arrays_and_symbols, free, free_indices, subexpressions
from symlogit.algebra.counterexamples import Comparison, Counterexample
from symlogit.algebra.coverage import find_unreached_branch
from symlogit.algebra.domains import infer_domains
from symlogit.algebra.nodes import INTEGER_DOMAINS, Array, Domain, ExactDerivative, domain_of
from symlogit.algebra.normal_form import Normaliser
from symlogit.algebra.polynomials import NoProofError
from symlogit.algebra.switches import SWITCH_TYPES
from symlogit.algebra.zero_test import ZeroTest
from symlogit.errors import ProofError, UnsupportedError

SAMPLES = 160
FEWEST_AGREEING_SAMPLES = 12
# The budget of the boundary search, in evaluated nodes for each of the `samples` of `decide`.
SEARCH_BUDGET_WITH_PROOF = 100
SEARCH_BUDGET_WITHOUT_PROOF = 600
REGULAR_POINT_ASSUMPTION = "no derivative is taken at a kink, jump or singular point"


class Verdict(StrEnum):
    PROVED = "proved"
    TESTED = "tested"
    REFUTED = "refuted"
    MALFORMED = "malformed"
    UNCHECKED = "unchecked"


@dataclass(frozen=True)
class Proof:
    """The verdict on one equality. It is true only if the equality was proved."""

    verdict: Verdict
    message: str = ""
    assumptions: tuple[str, ...] = ()
    counterexample: Counterexample | None = None

    def __bool__(self) -> bool:
        return self.verdict is Verdict.PROVED

    def __str__(self) -> str:
        assuming = f" (assuming {', '.join(self.assumptions)})" if self.assumptions else ""
        return f"{self.verdict}{': ' if self.message else ''}{self.message}{assuming}"

    def _repr_markdown_(self) -> str:
        return f"`{self}`"


def decide(left: sp.Expr, right: sp.Expr, samples: int = SAMPLES) -> Proof:
    """Prove or refute that two expressions are equal for all sizes, wherever both are defined."""
    return _decide_equality(left, right, samples, search_after_proof=True)


def _decide_equality(
    left: sp.Expr, right: sp.Expr, samples: int, *, search_after_proof: bool
) -> Proof:
    domains = infer_domains(left, right)
    assumptions = _assumptions(left, right, domains.assumed)
    comparison = Comparison(left, right, domains.sampled)
    nodes = list(subexpressions(left, right))
    has_derivative = any(isinstance(node, ExactDerivative) for node in nodes)
    has_real_switch = any(map(_is_real_switch, nodes))
    agreeing, is_proved, counterexample, unreached = 0, False, None, None
    try:
        for counterexample in comparison.outcomes(range(samples)):
            agreeing += 1
            # The first sample has shown that both sides are defined somewhere.
            if agreeing == 1 and not counterexample and is_identity(left, right, domains.assumed):
                is_proved = True
                break
        if is_proved:
            # A difference at a point that an assumption excludes still refutes the claim. With
            # the full number of samples, the search also cross-checks every piecewise proof.
            needs_search = search_after_proof and (
                domains.excludes_boundary
                or ((has_derivative or samples >= SAMPLES) and has_real_switch)
            )
        else:
            needs_search = has_real_switch or agreeing >= FEWEST_AGREEING_SAMPLES
        if needs_search and not counterexample:
            budget = SEARCH_BUDGET_WITH_PROOF if is_proved else SEARCH_BUDGET_WITHOUT_PROOF
            search = BoundarySearch(left, right, comparison, budget * samples)
            counterexample = search.find_counterexample(probe_extremes=not is_proved)
            if not (is_proved or counterexample):
                unreached = find_unreached_branch(domains, search.coverage, is_identity)
    except UnsupportedError as error:
        return Proof(Verdict.UNCHECKED, str(error), assumptions)
    if counterexample:
        assumptions = _assumptions(left, right, {})
        return Proof(Verdict.REFUTED, str(counterexample), assumptions, counterexample)
    if is_proved:
        if has_derivative and has_real_switch:
            assumptions += (REGULAR_POINT_ASSUMPTION,)
        return Proof(Verdict.PROVED, "", assumptions)
    if agreeing < FEWEST_AGREEING_SAMPLES:
        message = f"both sides are defined at only {agreeing} of {samples} points tried"
        return Proof(Verdict.UNCHECKED, message, assumptions)
    if unreached:
        message = f"no proof was found, and no sample reached the case {unreached}"
        return Proof(Verdict.UNCHECKED, message, assumptions)
    message = f"no proof was found, but the sides agree at {agreeing} points"
    return Proof(Verdict.TESTED, message, assumptions)


def _is_real_switch(node: sp.Basic) -> bool:
    """Return True if `node` selects a branch by a variable that is not an integer."""
    return type(node) in SWITCH_TYPES and any(
        domain_of(variable) not in INTEGER_DOMAINS for variable in free(node)
    )


def first_disagreement(left: sp.Expr, right: sp.Expr, points: int) -> Counterexample | None:
    """A quick look at a few points where both sides are defined."""
    comparison = Comparison(left, right, infer_domains(left, right).sampled)
    outcomes = comparison.outcomes(range(10 * points))
    seen = list(itertools.islice(outcomes, points))
    if not seen:
        raise UnsupportedError("no point was found at which both sides are defined")
    return seen[-1]


def require(left: sp.Expr, right: sp.Expr, what: str) -> None:
    """Stop unless an equality that symlogit produced itself is proved."""
    proof = _decide_equality(left, right, 4 * FEWEST_AGREEING_SAMPLES, search_after_proof=False)
    if not proof:
        raise ProofError(f"could not prove {what}; it is {proof}")


def is_identity(
    left: sp.Expr, right: sp.Expr, domains: dict[sp.Symbol, Domain] | None = None
) -> bool:
    """The symbolic half of `decide`: it does not check that the sides are defined anywhere."""
    if left == right:
        return True
    normaliser = Normaliser((left, right), domains or {})
    try:
        difference = normaliser.convert(left) - normaliser.convert(right)
        return ZeroTest(normaliser.algebra).is_zero(difference)
    except NoProofError, RecursionError:
        return False


def is_nonnegative(expr: sp.Expr) -> bool:
    """True only if every factor's sign can be read off its terms."""
    normaliser = Normaliser([expr], {})
    try:
        return normaliser.algebra.is_nonnegative(normaliser.convert(expr))
    except NoProofError:
        return False


def _assumptions(
    left: sp.Expr, right: sp.Expr, domains: dict[sp.Symbol, Domain]
) -> tuple[str, ...]:
    stated = []
    for variable in arrays_and_symbols(left, right):
        domain = domains.get(variable) or domain_of(variable)
        if isinstance(variable, Array) and domain is Domain.LABEL:
            stated.append(f"{variable.name} ∈ {variable.classes}")
        elif domain not in (Domain.REAL, Domain.SIZE):
            stated.append(domain.value.format(variable.name))
    stated += [f"{index.name} ∈ {index.axis}" for index in free_indices(sp.Tuple(left, right))]
    return tuple(dict.fromkeys(stated))
