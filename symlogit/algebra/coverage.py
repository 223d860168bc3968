"""Find a branch of a claim that no sample reached and that is not known to be empty."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from symlogit.algebra.calculus import free, subexpressions
from symlogit.algebra.domains import InferredDomains
from symlogit.algebra.nodes import (
    INTEGER_DOMAINS,
    Array,
    Delta,
    Domain,
    Entry,
    ExactDerivative,
    Index,
    Offset,
    RoundedNumber,
    domain_of,
)
from symlogit.algebra.switches import (
    JUMP_TYPES,
    KINK_TYPES,
    SATISFYING_SIGNS,
    Switch,
    get_switches,
)
from symlogit.algebra.tracing import Coverage

Domains = dict[sp.Symbol, Domain]
Prover = Callable[[sp.Expr, sp.Expr, Domains], bool]
Path = tuple[sp.Basic, ...]  # the conditions under which a subexpression is evaluated

MAX_POLYNOMIAL_DEGREE = 8
MAX_CASE_LENGTH = 120
_NEGATIVE, _ZERO, _POSITIVE = (frozenset({sign}) for sign in (-1, 0, 1))
_OPERATORS = {signs: operator for operator, signs in SATISFYING_SIGNS.items()}
_DOMAIN_SETS = {
    **dict.fromkeys([Domain.POSITIVE, Domain.SIZE], sp.Interval.open(0, sp.oo)),
    **dict.fromkeys([Domain.NONNEGATIVE, Domain.COUNT], sp.Interval(0, sp.oo)),
    **dict.fromkeys([Domain.BINARY, Domain.ONE_HOT], sp.FiniteSet(0, 1)),
    Domain.NEGATIVE: sp.Interval.open(-sp.oo, 0),
    Domain.UNIT: sp.Interval.open(0, 1),
    Domain.SIMPLEX: sp.Interval.Lopen(0, 1),
    Domain.SIGN: sp.FiniteSet(-1, 1),
}


def find_unreached_branch(
    domains: InferredDomains, coverage: Coverage, is_identity: Prover
) -> str | None:
    """Return the condition of a branch that is missing from `coverage` and may be nonempty."""
    for node, paths in _collect_paths(domains.claim.args).items():
        for case in _list_unreached_cases(node, coverage):
            # A branch in which the claim is undefined needs no sample.
            variables = free(sp.Tuple(*case))
            defined = [c for c in domains.conditions if not variables.isdisjoint(free(c))]
            if not all(
                _is_infeasible((*defined, *path, *case), domains.assumed, is_identity)
                for path in paths
            ):
                text = " and ".join(str(_remove_annotations(condition)) for condition in case)
                return text if len(text) <= MAX_CASE_LENGTH else text[:MAX_CASE_LENGTH] + "…"
    return None


def _collect_paths(sides: Iterable[sp.Expr]) -> dict[sp.Basic, list[Path]]:
    paths: defaultdict[sp.Basic, list[Path]] = defaultdict(list)
    pending: list[tuple[sp.Basic, Path]] = [(side, ()) for side in sides]
    while pending:
        node, path = pending.pop()
        if any(set(known) <= set(path) for known in paths[node]):
            continue
        paths[node].append(path)
        if isinstance(node, sp.Piecewise):
            for value, condition in node.args:
                pending += [(condition, path), (value, (*path, condition))]
                path = (*path, sp.Not(condition))
        elif isinstance(node, ExactDerivative):
            pending.append((node.shifted, path))
        else:
            pending += [(argument, path) for argument in node.args]
    return paths


def _list_unreached_cases(node: sp.Basic, coverage: Coverage) -> Iterator[Path]:
    if isinstance(node, sp.Piecewise):
        conditions = [condition for _, condition in node.args]
        for number, condition in enumerate(conditions):
            if (node, number) not in coverage.branches:
                yield tuple(
                    c for c in (*map(sp.Not, conditions[:number]), condition) if c != sp.true
                )
    elif not isinstance(node, sp.floor | sp.ceiling):
        for switch in get_switches(node):
            reached = coverage.signs[switch]
            for signs in _list_required_signs(node, switch, reached):
                if reached.isdisjoint(signs):
                    yield (sp.Rel(*switch, _OPERATORS[signs], evaluate=False),)


def _list_required_signs(node: sp.Basic, switch: Switch, reached: set[int]) -> list[frozenset[int]]:
    """Return sets of signs of `switch`. The samples must reach one sign of each set."""
    if type(node) in KINK_TYPES:
        return [_NEGATIVE, _POSITIVE]
    if isinstance(node, sp.Rel | Delta):
        satisfying = SATISFYING_SIGNS[node.rel_op if isinstance(node, sp.Rel) else "=="]
        required = [satisfying, frozenset({-1, 0, 1}) - satisfying]
    else:
        required = [_NEGATIVE, _POSITIVE] + [_ZERO] * (not {-1, 1} <= reached)
    # A continuous function that takes both signs has a zero.
    is_continuous = not any(
        type(part) in JUMP_TYPES or (part.is_integer and not part.is_number)
        for part in subexpressions(*switch)
    )
    return required + [_ZERO] * (is_continuous and {-1, 1} <= reached)


def _remove_annotations(expr: sp.Basic) -> sp.Basic:
    replacements = {
        node: sp.S.Zero if isinstance(node, Offset) else node.args[0]
        for node in subexpressions(expr)
        if isinstance(node, Offset | RoundedNumber)
    }
    return expr.xreplace(replacements)


def _is_infeasible(path: Path, domains: Domains, is_identity: Prover) -> bool:
    """Return True only if no point satisfies every condition of `path`."""
    try:
        conditions = [_remove_annotations(condition) for condition in path]
        indicator = sp.Mul(*map(_build_indicator, conditions), evaluate=False)
        if is_identity(indicator, sp.S.Zero, domains):
            return True
        feasible_sets: dict[sp.Expr, sp.Set] = {}
        for condition in conditions:
            for conjunct in sp.And.make_args(condition):
                for term, values in _solve_condition(conjunct):
                    known = feasible_sets.get(term, _get_range(term, domains))
                    feasible_sets[term] = known & values
    except RecursionError, NotImplementedError, TypeError, ValueError:
        return False  # SymPy rejects some conditions, such as a comparison with 1/0
    return any(values is sp.S.EmptySet for values in feasible_sets.values())


def _build_indicator(condition: sp.Basic) -> sp.Expr:
    # The constructors would solve `condition`, and recurse without end on an array entry.
    pairs = ((sp.S.One, condition), (sp.S.Zero, sp.true))
    return sp.Basic.__new__(sp.Piecewise, *(sp.Basic.__new__(ExprCondPair, *p) for p in pairs))


def _solve_condition(condition: sp.Basic) -> Iterator[tuple[sp.Expr, sp.Set]]:
    """Yield terms in which `condition` is a rational inequality, each with the solution set."""
    unknown = sp.Dummy(real=True)
    relations = [node for node in subexpressions(condition) if isinstance(node, sp.Rel)]
    if not relations:
        return
    difference = relations[0].lhs - relations[0].rhs
    variables = [
        node
        for node in subexpressions(difference)
        if isinstance(node, Entry) or (node.is_Symbol and not isinstance(node, Array))
    ]
    _, compound = difference.as_coeff_Add()[1].as_content_primitive()
    compound = compound.as_coeff_Mul()[1]
    compound = -compound if compound.could_extract_minus_sign() else compound
    for term in dict.fromkeys([compound, *sorted(variables, key=sp.default_sort_key)]):
        if term.is_number:
            continue
        reduced = {r: (r.lhs - r.rhs).subs(term, unknown) for r in relations}
        if all(_is_solvable(expr, unknown) for expr in reduced.values()):
            inequality = condition.xreplace({r: r.func(expr, 0) for r, expr in reduced.items()})
            yield term, inequality.as_set()


def _is_solvable(expr: sp.Expr, unknown: sp.Symbol) -> bool:
    """Return True for a rational function of `unknown` and of absolute values, of low degree."""
    return all(
        node == unknown
        or node.is_Rational
        or isinstance(node, sp.Add | sp.Mul | sp.Abs)
        or (node.is_Pow and node.exp.is_Integer and abs(node.exp) <= MAX_POLYNOMIAL_DEGREE)
        for node in subexpressions(expr)
    )


def _get_range(term: sp.Expr, domains: Domains) -> sp.Set:
    """Return a set that contains every value of `term`."""
    variable = term.array if isinstance(term, Entry) else term
    if isinstance(term, Index):
        first, last = term.axis.first, term.axis.last
        ends = (first if first.is_number else -sp.oo, last if last.is_number else sp.oo)
        return sp.Interval(*ends) & sp.S.Integers
    if variable.is_Symbol:
        domain = domains.get(variable) or domain_of(variable)
        values = _DOMAIN_SETS.get(domain, sp.S.Reals)
        return values & sp.S.Integers if domain in INTEGER_DOMAINS else values
    if isinstance(term, sp.sin | sp.cos | sp.tanh | sp.erf):
        return sp.Interval(-1, 1)
    if isinstance(term, sp.gamma):
        return sp.Interval.open(0, sp.oo)  # it is defined only for a positive argument
    if term.is_nonnegative:
        return sp.Interval(0, sp.oo, left_open=bool(term.is_positive))
    return sp.S.Reals
