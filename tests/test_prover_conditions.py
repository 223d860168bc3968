"""The side conditions of the prover's rules, and the branches that its samples reach."""

import pytest
import sympy as sp
from sympy import Derivative, KroneckerDelta, Max, Min, Piecewise, Rational, exp, log, sign, sqrt

from symlogit import Model, eta, prove
from symlogit.algebra.calculus import unfold
from symlogit.algebra.domains import infer_domains
from symlogit.algebra.lift import Lifter
from symlogit.algebra.nodes import Array, Axis, Delta, Index, Total
from symlogit.algebra.proof import REGULAR_POINT_ASSUMPTION, decide, is_identity
from symlogit.errors import UnsupportedError

x, y, z, bit = sp.symbols("x y z bit", real=True)
p = sp.Symbol("p", positive=True)
u = sp.Symbol("u", nonnegative=True)
i, j, k, m, n = sp.symbols("i j k m n", integer=True)
a = sp.IndexedBase("a")
f = sp.Function("f")


def make_indicator(condition):
    return Piecewise((1, condition), (0, True))


def make_sum(term, first=1):
    return sp.Sum(term, (i, first, n))


def make_product(factor):
    return sp.Product(factor, (i, 1, n))


NEED_SIDE_CONDITION = {
    "power of a clipped base": (make_indicator(sp.Eq(Max(x, 0) ** p, 0)), 0),
    "power of a nonnegative base": (make_indicator(u**p > 0), 1),
    "zero to the power zero": (x * Max(x, 0) ** (y + 1), x**2 * Max(x, 0) ** y),
    "sum of powers": (sign(make_sum(abs(a[i]) ** p)), 1),
    "product of powers": (sign(make_product(abs(a[i]) ** p)), 1),
    "root with a zero factor": (sqrt(bit * x) + abs(x), sqrt(bit * x) + x),
    "root with a squared factor": (sqrt(a[1] ** 2 * x) + abs(x), sqrt(a[1] ** 2 * x) + x),
    "power with a zero factor": ((bit * x) ** p + abs(x), (bit * x) ** p + x),
    "logarithm of one entry": (log(a[1]) + abs(a[2]), log(a[1]) + a[2]),
    "logarithm of the diagonal": (
        make_sum(log(a[i, i])) + abs(a[1, 2]),
        make_sum(log(a[i, i])) + a[1, 2],
    ),
    "logarithm on a shorter range": (
        make_sum(log(a[i]), 2) + make_sum(abs(a[i])),
        make_sum(log(a[i]), 2) + make_sum(a[i]),
    ),
    "guard of a denominator": (Piecewise((1 / Max(x, 0), x > 0), (0, True)), 1 / x),
    "guard inside a function": (abs(Piecewise((0, x > 0), (1 / Min(x, 0), True))), 1 / abs(x)),
    "guard inside a denominator": (
        make_indicator(sp.Eq(x, 0)) / Piecewise((1 + 1 / x, x > 0), (1, True)),
        0,
    ),
    "pole of the gamma recurrence": (sign(sp.gamma(x + 2)), sign(abs(x + 1))),
    "root of a sum": (sqrt(make_sum(make_indicator(a[i] > 0))), sqrt(n)),
    "range of quadratic length": (sp.Sum(make_sum(KroneckerDelta(i, j)), (j, 1, n**2)), n**2),
}
FALSE_IN_ONE_BRANCH = {
    "threshold": (Min(x, 10), x),
    "huge threshold": (Min(x, 10**30), x),
    "tiny threshold": (Max(p, Rational(1, 10**50)), p),
    "threshold of a logarithm": (Min(log(p), 100), log(p)),
    "threshold beside a huge term": (Min(x, 1000) + exp(x), x + exp(x)),
    "threshold near a domain boundary": (sqrt(y - x) + Min(x, 100), sqrt(y - x) + x),
    "threshold of a sum": (Min(make_sum(a[i]), 1000), make_sum(a[i])),
    "threshold of an entry": (make_sum(Min(a[i], 100)), make_sum(a[i])),
    "narrow interval": (make_indicator((x > 10) & (x < 10 + Rational(1, 10**6))), 0),
    "three conditions": (make_indicator((x > 10) & (y > 20) & (z < -30)), 0),
    "distant disk": (make_indicator((x - 50) ** 2 + (y - 70) ** 2 < 1), 0),
    "double root": (sqrt(x**2 + 20 * x + 100), x + 10),
    "floor": (sp.floor(p / 1000), 0),
    "zero": (sign(x) ** 2, 1),
    "zero of a root": (sign(sqrt(x)), 1),
    "rational boundary": (make_indicator(3 * x >= 1), make_indicator(3 * x > 1)),
    "irrational boundary": (make_indicator(x**2 >= 2), make_indicator(x**2 > 2)),
    "equal values": (KroneckerDelta(x, y), 0),
    "integer": (abs(k - 6), 6 - k),
    "bound index": (make_sum(a[i] * make_indicator(i**2 <= 200)), make_sum(a[i])),
    "free index": (a[k] * make_indicator(k < 50), a[k]),
    "size": (make_sum(a[i] * KroneckerDelta(i, n - 20)), 0),
    "size without a condition": (make_sum(a[i] * sp.prod(i - r for r in range(1, 6))), 0),
    "negative function": (abs(f(x)), f(x)),
    "concave function": (abs(Derivative(f(x), x, 2)), Derivative(f(x), x, 2)),
    "zero of a function": (sign(f(x)) ** 2, 1),
    "derivative beyond a threshold": (Derivative(Min(x, 10), x), 1),
    "derivative at a single-point branch": (
        Derivative(Piecewise((0, sp.Eq(x, 0)), (x, True)), x),
        make_indicator(sp.Ne(x, 0)),
    ),
    "derivative where a jump vanishes": (
        Derivative(Piecewise((2, sp.Eq(x, 0)), (y, True)), x),
        make_indicator(sp.Eq(x, 0)),
    ),
    "derivative where two kinks cancel": (Derivative(abs(x) * sign(x), x), sign(x) ** 2),
    "derivative of a product with a zero factor": (
        Derivative(make_product(a[i]), a[1]),
        Piecewise((0, sp.Eq(a[1], 0)), (make_product(a[i]) / a[1], True)),
    ),
    "short decimal": (0.333 * x, x / 3),
}
PROVED = {
    "power of a possible zero": (u**p * u, u ** (p + 1)),
    "power of a clipped base": (Max(x, 0) ** p * Max(x, 0), Max(x, 0) ** (p + 1)),
    "binomial likelihood": (
        Derivative(x**k * (1 - x) ** (m - k), x),
        x ** (k - 1) * (1 - x) ** (m - k - 1) * (k - m * x),
    ),
    "Box-Cox": (
        Derivative(Piecewise(((x**y - 1) / y, sp.Ne(y, 0)), (log(x), True)), x),
        x ** (y - 1),
    ),
    "logarithm of every entry": (make_sum(log(a[i]) + abs(a[i])), make_sum(log(a[i]) + a[i])),
    "root with a squared factor": (sqrt(a[1] ** 2 * x), abs(a[1]) * sqrt(x)),
    "squared hinge": (Derivative(Max(x, 0) ** 2, x), 2 * Max(x, 0)),
    "absolute value": (Derivative(abs(x), x), sign(x)),
    "short decimals": ((0.1 * x + 0.2) ** 2, (x + 2) ** 2 / 100),
}
TRUE_ON_EVERY_BOUNDARY = {
    "ReLU": (Derivative(Max(x, 0), x), make_indicator(x > 0)),
    "irrational kink": (Derivative(abs(x**2 - 2), x), 2 * x * (2 * make_indicator(x**2 > 2) - 1)),
    "jump": (Derivative(sp.floor(x), x), 0),
    "single-point branch": (Derivative(Piecewise((0, sp.Eq(x, 0)), (x, True)), x), 1),
    "irrational threshold": (make_indicator(x**2 >= 2), make_indicator(abs(x) >= sqrt(2))),
    "thirds": (sum(sp.floor(x + Rational(r, 3)) for r in range(3)), sp.floor(3 * x)),
    "saturation": (sign(1 - sp.tanh(x)), 1),
    "empty branch": (
        Piecewise((abs(x + y), x + y > 1), (0, True)),
        (x + y) * make_indicator(x + y > 1),
    ),
    "no real root": (abs(x**2 - x + 1), x**2 - x + 1),
    "nonpositive symbol": (Max(sp.Symbol("v", nonpositive=True) ** 3 + 1, 1), 1),
    "rounded quotient": (Derivative(x**2 / 3.0, x), 2 * x / 3),
    "rounded exponent": (exp(x * float(log(2))), 2**x),
}


@pytest.mark.parametrize("name", NEED_SIDE_CONDITION)
def test_rule_is_not_applied_without_its_side_condition(name):
    sides = list(map(sp.sympify, NEED_SIDE_CONDITION[name]))
    lifter = Lifter(sides, [bit], is_claim=True)
    left, right = (lifter.scalar(side, {}) for side in sides)
    assert not is_identity(left, right, infer_domains(left, right).assumed)
    assert decide(left, right).verdict == "refuted"


def test_sign_at_a_free_index_does_not_apply_to_a_sum_over_that_index():
    index, values = Index("i", Axis.of("n")), Array("a")
    logarithm = log(values[index])
    left, right = (
        sp.Add(logarithm, Total(term, index), evaluate=False)
        for term in (abs(values[index]), values[index])
    )
    assert not is_identity(left, right, infer_domains(left, right).assumed)
    assert decide(left, right).verdict == "refuted"


@pytest.mark.parametrize("name", FALSE_IN_ONE_BRANCH)
def test_samples_reach_every_branch_and_boundary(name):
    assert prove(*FALSE_IN_ONE_BRANCH[name]).verdict == "refuted"


@pytest.mark.parametrize("name", PROVED)
def test_claim_that_meets_the_side_conditions_is_proved(name):
    assert prove(*PROVED[name]).verdict == "proved"


@pytest.mark.parametrize("name", TRUE_ON_EVERY_BOUNDARY)
def test_boundary_samples_do_not_refute_a_true_claim(name):
    assert prove(*TRUE_ON_EVERY_BOUNDARY[name]).verdict in ("proved", "tested")


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (make_sum(a[i] * make_indicator(i <= 10**7)), make_sum(a[i])),
        (Min(x, 10**6) * exp(x), x * exp(x)),
    ],
    ids=["too many terms", "overflow"],
)
def test_claim_with_an_unreached_branch_is_unchecked(left, right):
    proof = prove(left, right)
    assert proof.verdict == "unchecked"
    assert "no sample reached the case" in proof.message


def test_derivative_of_a_kink_lists_its_assumption():
    assert prove(Derivative(abs(x), x), sign(x)).assumptions == (REGULAR_POINT_ASSUMPTION,)
    assert prove(Derivative(abs(y) * x, x), abs(y)).assumptions == ()


def test_rounded_float_is_tested_but_not_proved():
    assert prove(x / 3.0, x / 3).verdict == "tested"


def test_likelihood_with_a_rounded_float_is_generated():
    source = Model("scaled", -((y - eta) ** 2) / 3.0, response="real").generate()
    assert "RoundedNumber" not in source
    compile(source, "scaled.py", "exec")


@pytest.mark.parametrize(
    ("derivative", "message"),
    [
        (Derivative(exp(x), (x, sp.Symbol("order", integer=True, positive=True))), "not order"),
        (Derivative(a[1] + a[1, 2], a[1]), "different numbers of indices"),
        (Derivative(make_sum(a[i]), n), "with respect to n"),
    ],
    ids=["symbolic order", "two ranks", "size"],
)
def test_unsupported_derivative_is_unchecked(derivative, message):
    proof = prove(derivative, 0)
    assert proof.verdict == "unchecked"
    assert message in proof.message


def test_unfold_rejects_an_entry_of_another_rank():
    index, values = Index("i", Axis.of("n")), Array("a")
    with pytest.raises(UnsupportedError, match="different numbers of indices"):
        unfold(values[index, index], values[index], Delta(index, 1))
