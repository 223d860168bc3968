"""Derive a row's loss and derivatives in stable form, and prove them equal to the plain ones."""

import itertools
from dataclasses import dataclass
from typing import Any

import sympy as sp

from symlogit.algebra.calculus import differentiate, free, rewrite, substitute
from symlogit.algebra.proof import is_identity, require
from symlogit.codegen.stabilise import Stabiliser
from symlogit.errors import SymlogitError
from symlogit.models.likelihood import LOWER, UPPER, Likelihood, Response
from symlogit.models.normalization import is_loss, take_threshold_limit
from symlogit.models.probes import evaluate_at, generate_probes

SIGN = sp.Symbol("sign", real=True)
IS_LOWEST_CLASS = sp.Eq(LOWER, -sp.oo, evaluate=False)
IS_HIGHEST_CLASS = sp.Eq(UPPER, sp.oo, evaluate=False)
MAX_CASES = 16


@dataclass(frozen=True)
class Case:
    """The loss where a condition holds, then each order of derivative as nested tuples."""

    name: str
    condition: sp.Basic
    orders: tuple[Any, ...]


@dataclass(frozen=True)
class Kernel:
    inputs: tuple[sp.Symbol, ...]
    scalars: frozenset[sp.Symbol]  # the inputs that are the same in every row
    cases: tuple[Case, ...]
    constant: sp.Expr  # the part of the loss that no parameter touches
    mean: Any  # an expression, a pair for two classes, or None
    is_loss: bool  # exp(−loss) is not a distribution of y
    shift_invariant: bool
    rules: frozenset[str]

    @property
    def has_third_derivative(self) -> bool:
        return len(self.cases[0].orders) > 3


def scalar_kernel(likelihood: Likelihood) -> Kernel:
    """For a row with one score or several named ones."""
    variables, third = likelihood.variables, _suits_firth(likelihood)
    stabilise = Stabiliser({*likelihood.predictors, LOWER, UPPER})
    plain = list(_plain_cases(likelihood))
    if len(plain) > MAX_CASES:
        raise SymlogitError(f"the likelihood has more than {MAX_CASES} cases")
    cases = []
    for name, condition, loss in plain:
        orders = _orders(stabilise(loss), variables, third)
        _prove(orders, _orders(loss, variables, third), name)
        cases.append(Case(name, condition, orders))
    constant = sp.S.Zero
    if likelihood.response is Response.BINARY and (
        merged := _by_margin(likelihood, plain, cases, third)
    ):
        stabilise.applied.add("margin")
        cases = [merged]
    elif len(cases) == 1:
        constant, loss = cases[0].orders[0].as_independent(*variables, as_Add=True)
        cases = [Case(cases[0].name, sp.true, (loss, *cases[0].orders[1:]))]
    shift = sp.Dummy(real=True)
    moved = substitute(likelihood.loglik, {variable: variable + shift for variable in variables})
    ordinal = likelihood.response is Response.ORDINAL
    response = (
        () if ordinal else (SIGN if likelihood.response is Response.BINARY else likelihood.y,)
    )
    unnormalized = is_loss(likelihood)
    return Kernel(
        inputs=(*response, *variables),
        scalars=frozenset(likelihood.extras),
        cases=tuple(cases),
        constant=constant,
        mean=_derive_mean(likelihood, stabilise, unnormalized),
        is_loss=unnormalized,
        shift_invariant=ordinal and is_identity(moved, likelihood.loglik),
        rules=frozenset(stabilise.applied),
    )


def _suits_firth(likelihood: Likelihood) -> bool:
    """Firth's correction needs a third derivative, and a curvature that is the same for both
    labels.
    """
    if likelihood.response is not Response.BINARY or len(likelihood.variables) > 1:
        return False
    (eta,) = likelihood.variables
    return is_identity(*likelihood.cases(differentiate(differentiate(likelihood.loglik, eta), eta)))


def _plain_cases(likelihood: Likelihood) -> list[tuple[str, sp.Basic, sp.Expr]]:
    """Split on the label and on every piecewise condition, so each case is one smooth formula."""
    loss = -likelihood.loglik
    labelled: list[tuple[str, sp.Basic, sp.Expr]] = [("row", sp.true, loss)]
    if likelihood.response is Response.BINARY:
        first, last = likelihood.cases(loss)
        labelled = [("last_class", SIGN > 0, last), ("first_class", sp.true, first)]
    elif likelihood.response is Response.ORDINAL:
        labelled = [
            ("lowest_class", IS_LOWEST_CLASS, take_threshold_limit(loss, LOWER)),
            ("highest_class", IS_HIGHEST_CLASS, take_threshold_limit(loss, UPPER)),
            ("middle_class", sp.true, loss),
        ]
    cases = []
    for name, outer, expr in labelled:
        pieces = _pieces(expr, likelihood.y)
        for number, (condition, piece) in enumerate(pieces, 1):
            label = name if len(pieces) == 1 else f"{name}_case_{number}".removeprefix("row_")
            cases.append((label, outer & condition, piece))
    return cases


def _pieces(expr: sp.Expr, y: sp.Symbol) -> list[tuple[sp.Basic, sp.Expr]]:
    """Conditions to be tried in order, the last of which is always true."""
    for node in sp.postorder_traversal(expr):
        branches = _branches(node)
        if branches is None:
            continue
        if branches[-1][1] != sp.true:
            branches[-1] = (branches[-1][0], sp.true) if _exhaustive(node) else _refuse(node)
        pieces = []
        for value, condition in branches:
            piece = expr.xreplace({node: value})
            if isinstance(condition, sp.Eq) and condition.lhs == y and condition.rhs.is_number:
                piece = substitute(piece, {y: condition.rhs})
            pieces += [(condition & inner, formula) for inner, formula in _pieces(piece, y)]
            if len(pieces) > MAX_CASES:
                break
        return pieces
    return [(sp.true, expr)]


def _exhaustive(node: sp.Expr) -> bool:
    ones = sp.Piecewise(*((1, condition) for _, condition in node.args), (0, True))
    return is_identity(ones, sp.S.One)


def _refuse(node: sp.Expr) -> Any:
    raise SymlogitError(f"the cases of {node} do not cover every value; end them with (…, True)")


def _branches(node: sp.Basic) -> list[tuple[sp.Expr, sp.Basic]] | None:
    if isinstance(node, sp.Piecewise):
        return [(value, condition) for value, condition in node.args]
    if isinstance(node, sp.Abs):
        return [(node.args[0], node.args[0] >= 0), (-node.args[0], sp.true)]
    if isinstance(node, sp.sign | sp.Heaviside) or type(node).__name__ == "Delta":
        x = node.args[0] - node.args[1] if type(node).__name__ == "Delta" else node.args[0]
        at = [
            node.func(value, *node.args[1:])
            if isinstance(node, sp.Function)
            else sp.Integer(value == 0)
            for value in (0, 1, -1)
        ]
        return [
            (at[0], sp.Eq(x, 0)),
            *([(at[1], x > 0)] if at[1] != at[2] else []),
            (at[2], sp.true),
        ]
    if isinstance(node, sp.Max | sp.Min):
        first, rest = node.args[0], node.func(*node.args[1:])
        return [
            (first, first >= rest if isinstance(node, sp.Max) else first <= rest),
            (rest, sp.true),
        ]
    return None


def _orders(loss: sp.Expr, variables: tuple[sp.Symbol, ...], third: bool) -> tuple[Any, ...]:
    first = tuple(_slope(loss, variable) for variable in variables)
    second = tuple(
        tuple(_slope(first[b], variables[a]) for b in range(a + 1)) for a in range(len(first))
    )
    return (
        sp.Add(*map(_tidied, sp.Add.make_args(loss))),
        first,
        second,
        *([_slope(second[0][0], variables[0])] if third else []),
    )


def _slope(expr: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    # One exp of a sum stays finite where a product of exps would be 0 · ∞.
    return _tidied(sp.powsimp(differentiate(expr, variable), combine="exp"))


def _tidied(expr: sp.Expr) -> sp.Expr:
    """Take out of each sum what all its terms share. It saves sweeps, and makes sums recur."""

    def pulled(factor: sp.Expr) -> list[sp.Expr]:
        base, power = factor.as_base_exp() if factor.is_Pow else (factor, sp.S.One)
        if not base.is_Add or power not in (1, 2, 3, 4):
            return [factor]
        content, base = base.primitive()
        shared = frozenset.intersection(
            *(frozenset(sp.Mul.make_args(term.as_coeff_Mul()[1])) for term in base.args)
        )
        base = sp.Add(*(term / sp.Mul(*shared) for term in base.args))
        if base.could_extract_minus_sign():
            content, base = -content, -base
        return [part**power for part in (content, *shared, base)]

    def product(node: sp.Expr) -> sp.Expr:
        return sp.Mul(*itertools.chain.from_iterable(map(pulled, sp.Mul.make_args(node))))

    return product(rewrite(expr, lambda node: product(node) if node.is_Mul else node))


def leaves(nested: Any) -> list[sp.Expr]:
    if isinstance(nested, tuple):
        return list(itertools.chain.from_iterable(map(leaves, nested)))
    return [nested]


def _prove(stable: tuple[Any, ...], plain: tuple[Any, ...], case: str) -> None:
    names = ("loss", "first derivative", "second derivative", "third derivative")
    for name, ours, theirs in zip(names, stable, plain, strict=False):
        for left, right in zip(leaves(ours), leaves(theirs), strict=True):
            require(
                left, right, f"that the kernel's {name} ({case.replace('_', ' ')}) is the plain one"
            )


def _by_margin(
    likelihood: Likelihood,
    plain: list[tuple[str, sp.Basic, sp.Expr]],
    cases: list[Case],
    third: bool,
) -> Case | None:
    """One formula for both labels, if swapping them only negates the score."""
    eta = likelihood.predictors[0]
    if len(plain) != 2 or not is_identity(substitute(plain[0][2], {eta: -eta}), plain[1][2]):
        return None

    def tidy(nested: Any) -> Any:
        if isinstance(nested, tuple):
            return tuple(map(tidy, nested))
        return nested.replace(lambda n: n.is_Pow and n.base == SIGN, lambda n: SIGN ** (n.exp % 2))

    def at(nested: Any, sign: int) -> Any:
        return (
            tuple(at(n, sign) for n in nested)
            if isinstance(nested, tuple)
            else nested.subs(SIGN, sign)
        )

    orders = tidy(
        _orders(substitute(cases[0].orders[0], {eta: SIGN * eta}), likelihood.variables, third)
    )
    for sign, (name, _, loss) in zip((1, -1), plain, strict=True):
        _prove(at(orders, sign), _orders(loss, likelihood.variables, third), name)
    return Case("row", sp.true, orders)


def _derive_mean(likelihood: Likelihood, stabilise: Stabiliser, unnormalized: bool) -> Any:
    """Return the stable mean, a pair of probabilities for two classes, or None if it is unknown."""
    mean = likelihood.mean
    if mean is not None and likelihood.y in free(mean):
        raise SymlogitError(f"the mean {mean} must not depend on y")

    def stabilise_proved(plain: sp.Expr) -> sp.Expr:
        require(stable := stabilise(plain), plain, "that the stable mean is the plain one")
        return stable

    if likelihood.response is Response.ORDINAL:
        if mean is None or not unnormalized:  # the runtime exponentiates the kernel
            return None
        return sp.Piecewise(
            (stabilise_proved(take_threshold_limit(mean, LOWER)), IS_LOWEST_CLASS),
            (stabilise_proved(take_threshold_limit(mean, UPPER)), IS_HIGHEST_CLASS),
            (stabilise_proved(mean), True),
            evaluate=False,
        )
    if likelihood.response is not Response.BINARY:
        return None if mean is None else stabilise_proved(mean)
    if mean is None and unnormalized:
        mean = _find_logged_probability(likelihood)
        if mean is None:
            return None
    if mean is not None:
        return stabilise_proved(1 - mean), stabilise_proved(mean)
    cases = likelihood.cases(likelihood.loglik)
    if is_identity(sum(map(sp.exp, cases)), sp.S.One):
        return tuple(stabilise_proved(sp.exp(case)) for case in cases)
    # The likelihood lacks a constant factor.
    first, last = map(stabilise_proved, cases)
    return tuple(1 / (1 + sp.exp(gap, evaluate=False)) for gap in (last - first, first - last))


def _find_logged_probability(likelihood: Likelihood) -> sp.Expr | None:
    """Return p, if a binary loss holds log p and log(1 − p) for exactly one p.

    Of the two, p is the one that is larger wherever the loss favours y = 1 more.
    """
    first, last = likelihood.cases(likelihood.loglik)
    arguments = sp.ordered({log.args[0] for log in first.atoms(sp.log) | last.atoms(sp.log)})
    pairs = [
        (p, q)
        for p, q in itertools.combinations(arguments, 2)
        if free(p) and is_identity(p + q, sp.S.One)
    ]
    if len(pairs) != 1:
        return None
    eta = likelihood.predictors[0]
    agreement = differentiate(last - first, eta) * differentiate(pairs[0][0], eta)
    values = (evaluate_at(agreement, probe) for probe in generate_probes(likelihood))
    directions = {value > 0 for value in values if value}
    return pairs[0][not directions.pop()] if len(directions) == 1 else None
