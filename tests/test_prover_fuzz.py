"""The prover against an exhaustive grid, on piecewise functions, powers, signs and zeros.

Formulas are nested tuples. The oracle evaluates them in floating point and shares no code with
symlogit or SymPy. Set SYMLOGIT_FUZZ_SEEDS to run more seeds.
"""

import itertools
import math
import operator
import os
import random
from collections import defaultdict
from contextlib import suppress

import pytest
import sympy as sp

from symlogit import prove
from symlogit.algebra.domains import infer_domains
from symlogit.algebra.lift import Lifter
from symlogit.algebra.proof import is_identity

SEED_COUNT = int(os.environ.get("SYMLOGIT_FUZZ_SEEDS", "2"))
MAX_ATTEMPTS = 1000
GRID = {
    "x": (-2, -1, -0.5, 0, 0.5, 1, 2),
    "y": (-2, -1, 0, 1, 2),
    "u": (0, 0.5, 1, 2),
    "p": (0.5, 1, 2),
    "k": (-1, 0, 1, 2),
    "b": (0, 1),
    "a": [row for size in (1, 2) for row in itertools.product((-1, 0, 1, 2), repeat=size)],
}
INDEX, SIZE = sp.symbols("i n", integer=True)
ARRAY = sp.IndexedBase("a")
SYMBOLS = {
    "x": sp.Symbol("x", real=True),
    "y": sp.Symbol("y", real=True),
    "u": sp.Symbol("u", nonnegative=True),
    "p": sp.Symbol("p", positive=True),
    "k": sp.Symbol("k", integer=True),
    "b": sp.Symbol("b", integer=True),
    "a[i]": ARRAY[INDEX],
    "a[1]": ARRAY[1],
}
RELATIONS = {"==": sp.Eq, "!=": sp.Ne, "<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge}
SATISFYING_SIGNS = {"==": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}


def add_values(*terms):
    total = math.fsum(terms)
    return 0.0 if abs(total) < 1e-12 * max(map(abs, terms)) else total


def compute_sign(value):
    return (value > 0) - (value < 0)


def compute_real_power(base, exponent):
    if base < 0:
        raise ValueError(f"base {base} is negative")
    return math.pow(base, exponent)


def compute_log(value):
    return 0.0 if math.isclose(value, 1, rel_tol=1e-12) else math.log(value)


# Each operation has an implementation for the oracle, and one that builds a SymPy expression.
OPERATIONS = {
    "add": (add_values, operator.add),
    "sub": (lambda a, b: add_values(a, -b), operator.sub),
    "mul": (operator.mul, operator.mul),
    "div": (operator.truediv, operator.truediv),
    "max": (max, sp.Max),
    "min": (min, sp.Min),
    "pow": (compute_real_power, operator.pow),
    "integer_pow": (math.pow, operator.pow),
    "abs": (abs, sp.Abs),
    "sign": (compute_sign, sp.sign),
    "sqrt": (math.sqrt, sp.sqrt),
    "log": (compute_log, sp.log),
    "exp": (math.exp, sp.exp),
    "gamma": (lambda a: math.gamma(math.exp(math.log(a))), sp.gamma),
}


def evaluate_formula(formula, point):
    match formula:
        case int():
            return formula
        case "a[1]":
            return point["a"][0]
        case str():
            return point[formula]
        case ("if", relation, left, right, if_true, if_false):
            sign = compute_sign(evaluate_formula(("sub", left, right), point))
            branch = if_true if sign in SATISFYING_SIGNS[relation] else if_false
            return evaluate_formula(branch, point)
        case ("sum" | "product" as kind, body):
            terms = [evaluate_formula(body, point | {"a[i]": entry}) for entry in point["a"]]
            return add_values(*terms) if kind == "sum" else math.prod(terms)
        case ("derivative", body):
            step = 2.0**-20
            left, center, right = (
                evaluate_formula(body, point | {"x": point["x"] + h}) for h in (-step, 0, step)
            )
            is_continuous = abs(right - center) < 1e3 * step
            if not (is_continuous and abs(left + right - 2 * center) < 1e-4 * step):
                raise ValueError(f"the one-sided derivatives at {point} differ")
            return (right - left) / (2 * step)
    name, *arguments = formula
    value = OPERATIONS[name][0](*(evaluate_formula(argument, point) for argument in arguments))
    if value and not 1e-9 < abs(value) < 1e4 and point["x"] in GRID["x"]:
        raise OverflowError(f"{value} is too large or small to compare in floating point")
    return value


def convert_to_sympy(formula):
    match formula:
        case int():
            return sp.Integer(formula)
        case str():
            return SYMBOLS[formula]
        case ("if", relation, *parts):
            left, right, if_true, if_false = map(convert_to_sympy, parts)
            return sp.Piecewise((if_true, RELATIONS[relation](left, right)), (if_false, True))
        case ("sum" | "product" as kind, body):
            binder = sp.Sum if kind == "sum" else sp.Product
            return binder(convert_to_sympy(body), (INDEX, 1, SIZE))
        case ("sqrt", body):
            radicand = convert_to_sympy(body)
            root = sp.sqrt(radicand)
            if root.is_Mul and not radicand.is_nonnegative:
                raise ValueError(f"SymPy splits the root of {radicand}, which changes its domain")
            return root
        case ("derivative", body):
            return sp.Derivative(convert_to_sympy(body), SYMBOLS["x"])
    name, *arguments = formula
    return OPERATIONS[name][1](*map(convert_to_sympy, arguments))


def find_grid_disagreements(left, right):
    """Return the grid points at which both formulas are defined and differ."""
    text, points = repr((left, right)), []
    names = [name for name in GRID if f"'{name}'" in text or name == "x"]
    names += ["a"] * any(word in text for word in ("a[", "sum", "product"))
    for values in itertools.product(*(GRID[name] for name in names)):
        point = dict(zip(names, values, strict=True))
        try:
            a, b = evaluate_formula(left, point), evaluate_formula(right, point)
        except ValueError, ArithmeticError:
            continue
        if not math.isclose(a, b, rel_tol=1e-3, abs_tol=1e-3):
            points.append(point)
    return points


def generate_formula(rng, depth, leaves):
    if depth == 0:
        return rng.choice(leaves) if rng.random() < 0.85 else rng.choice([-1, 0, 1, 2])
    a, b = (generate_formula(rng, d, leaves) for d in (depth - 1, rng.randrange(depth)))
    leaf, relation = rng.choice(leaves), rng.choice(list(RELATIONS))
    exponent = rng.choice(["p", "p", "y", "u", ("sub", "p", 1), ("add", "y", 1)])
    return rng.choice(
        [
            (rng.choice(["add", "sub"]), a, b),
            ("mul", a, b),
            ("mul", a, leaf),
            ("div", b, a),
            (rng.choice(["max", "min"]), a, rng.choice([0, b])),
            ("pow", a, exponent),
            ("integer_pow", a, rng.choice([2, -1, "k", "b"])),
            ("abs", a),
            ("sign", a),
            ("sqrt", a),
            (rng.choice(["log", "log", "exp", "gamma"]), a),
            ("if", relation, leaf, 0, a, b),
            ("if", relation, a, rng.choice([0, 1]), b, rng.choice([0, 1])),
            ("if", rng.choice(["!=", ">", "<"]), a, 0, ("div", b, a), rng.choice([0, 1])),
        ]
    )


def list_naive_rewrites(rng, formula):
    """Return rewrites of the root of `formula`, most of which lack a side condition."""
    indicator = ("if", rng.choice(["!=", ">", ">="]), formula, 0, 1, 0)
    rewrites = [("mul", formula, indicator)]
    match formula:
        case ("abs", a):
            rewrites += [a, ("mul", a, ("sign", a)), ("sqrt", ("mul", a, a))]
        case ("sign", a):
            rewrites += [
                1,
                ("if", ">=", a, 0, 1, -1),
                ("if", "==", a, 0, 0, ("div", a, ("abs", a))),
            ]
            if isinstance(a, tuple) and a[0] in OPERATIONS:
                rewrites += [("sign", part) for part in a[1:]]
        case ("max" | "min" as name, a, b):
            rewrites += [a, b, ("if", ">" if name == "max" else "<=", a, b, a, b)]
        case ("if", _, left, right, if_true, if_false):
            other = rng.choice(list(RELATIONS))
            rewrites += [if_true, if_false, ("if", other, left, right, if_true, if_false)]
        case ("pow" | "integer_pow" as name, a, e):
            rewrites += [
                ("mul", a, (name, a, ("sub", e, 1))),
                ("if", "==", a, 0, rng.choice([0, 1]), formula),
                ("pow", ("abs", a), e),
                ("if", ">", a, 0, ("exp", ("mul", e, ("log", a))), rng.choice([0, 1])),
            ]
        case ("sqrt", ("mul", a, b)):
            rewrites += [("mul", ("sqrt", ("abs", a)), ("sqrt", ("abs", b)))]
        case ("log", ("mul", a, b)):
            rewrites += [("add", ("log", ("abs", a)), ("log", ("abs", b)))]
        case ("div", a, b):
            rewrites += [("if", "==", b, 0, rng.choice([0, 1]), formula)] + [1] * (a == b)
        case ("gamma", a):
            rewrites += [("div", ("gamma", ("add", a, 1)), a)]
        case ("mul", a, b):
            rewrites += [("if", "==", a, 0, 0, formula), ("mul", ("abs", a), b)]
    return rewrites


def rewrite_formula(rng, formula):
    """Apply one rewrite at a random node."""
    if isinstance(formula, tuple) and rng.random() < 0.55:
        start = 2 if formula[0] == "if" else 1
        slot = rng.randrange(start, 2 if formula[0] == "integer_pow" else len(formula))
        return (*formula[:slot], rewrite_formula(rng, formula[slot]), *formula[slot + 1 :])
    return rng.choice(list_naive_rewrites(rng, formula))


def generate_claim(rng):
    """Return two formulas that agree on part of the grid, or on all of it."""
    is_indexed = rng.random() < 0.25
    leaves = rng.sample(["x", "x", "y", "u", "b", "a[1]"], rng.choice([1, 2]))
    leaves += ["a[i]"] * 2 * is_indexed
    left = generate_formula(rng, rng.choice([1, 2, 2, 3]), leaves)
    sides = [left, rewrite_formula(rng, left)]
    if rng.random() < 0.3:
        sides[1] = rewrite_formula(rng, sides[1])
    if is_indexed:
        kind = rng.choice(["sum", "sum", "product"])
        sides = [(kind, side) for side in sides]
        leaves = [leaf.replace("a[i]", "a[1]") for leaf in leaves]
    other, leaf = generate_formula(rng, rng.choice([1, 2]), leaves), rng.choice(leaves)
    factors = [leaf, rng.choice(["b", ("mul", "a[1]", "a[1]"), ("pow", "u", "p")])]
    relation = rng.choice(list(RELATIONS))
    contexts = [
        lambda side: side,
        lambda side: ("add", side, (partial_function, other)),
        lambda side: ("add", side, (partial_function, ("mul", leaf, other))),
        lambda side: ("add", side, (partial_function, ("mul", *factors))),
        lambda side: ("mul", side, other),
        lambda side: ("div", other, side),
        lambda side: ("if", relation, leaf, 0, ("div", other, side), 0),
        lambda side: ("if", "==", leaf, 0, side, 0),
        lambda side: (outer_function, side),
    ]
    partial_function, outer_function = (
        rng.choice(["sqrt", "log"]),
        rng.choice(["abs", "sign", "exp"]),
    )
    return tuple(map(rng.choice(contexts), sides))


def generate_derivative_claim(rng):
    """Return a derivative, and the same derivative changed at one point or of a rewritten body."""
    body = generate_formula(rng, rng.choice([1, 2]), ["x", "x", "y"])
    derivative = ("derivative", body)
    changed = ("if", "==", "x", rng.choice([0, 0, 1]), rng.choice([0, 1]), derivative)
    return derivative, rng.choice([changed, ("derivative", rewrite_formula(rng, body))])


def generate_colliding_claims(rng):
    """Return pairs of independent formulas that agree at a point away from all boundaries."""
    leaves = rng.choice(
        [
            ["x", ("max", "x", 0)],
            ["x", ("min", "x", 0), ("if", "!=", "x", 0, 1, 0)],
            ["x", ("div", 1, "x"), ("if", ">", "x", 0, 1, 0)],
            ["x", "b"],
            ["x", "u"],
            ["a[i]", ("max", "a[i]", 0)],
        ]
    )
    formulas = [generate_formula(rng, rng.choice([1, 2, 2]), leaves) for _ in range(200)]
    if "a[i]" in leaves:
        formulas = [(rng.choice(["sum", "product"]), formula) for formula in formulas]
        formulas += [(rng.choice(["sign", "log", "sqrt"]), formula) for formula in formulas]
    point = {"x": 0.7123, "y": 1.319, "u": 0.8371, "p": 1.371, "k": 2, "b": 1, "a": (0.613, 1.77)}
    groups = defaultdict(list)
    for formula in dict.fromkeys(formulas):
        with suppress(ValueError, ArithmeticError):
            groups[round(evaluate_formula(formula, point), 7)].append(formula)
    return [pair for group in groups.values() for pair in itertools.pairwise(group[:5])]


def convert_claim(formulas):
    """Return the SymPy sides, or None if SymPy rejects them or they contain an undefined value."""
    try:
        sides = [convert_to_sympy(formula) for formula in formulas]
    except TypeError, ValueError, NotImplementedError, RecursionError:
        return None
    is_complex = sp.Tuple(*sides).has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I, sp.re, sp.im, sp.arg)
    return None if is_complex else sides


def is_proved_symbolically(sides):
    """Run only the normal form, so that no sample can hide an unsound rule."""
    lifter = Lifter(sides, [SYMBOLS["b"]], is_claim=True)
    left, right = (lifter.scalar(side, {}) for side in sides)
    domains = infer_domains(left, right)
    return is_identity(left, right, {} if domains.excludes_boundary else domains.assumed)


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_normal_form_proves_no_claim_that_the_grid_refutes(seed):
    rng, false_count, proved_count = random.Random(seed), 0, 0
    for _ in range(MAX_ATTEMPTS):
        formulas = generate_claim(rng)
        if sides := convert_claim(formulas):
            disagreements = find_grid_disagreements(*formulas)
            is_proved = is_proved_symbolically(sides)
            assert not (is_proved and disagreements), (sides, disagreements[0])
            false_count += bool(disagreements)
            proved_count += is_proved
        if min(false_count, proved_count) >= 12:
            return
    pytest.fail(f"only {false_count} claims were false and {proved_count} were proved")


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_normal_form_distinguishes_formulas_that_differ_on_part_of_the_grid(seed):
    false_count = 0
    for formulas in generate_colliding_claims(random.Random(seed)):
        disagreements = find_grid_disagreements(*formulas)
        if disagreements and (sides := convert_claim(formulas)):
            assert not is_proved_symbolically(sides), (sides, disagreements[0])
            false_count += 1
    assert false_count > 0


@pytest.mark.parametrize("seed", range(SEED_COUNT))
@pytest.mark.parametrize("generate", [generate_claim, generate_derivative_claim])
def test_no_claim_that_the_grid_refutes_passes(generate, seed):
    rng, refuted_count = random.Random(-1 - seed), 0
    for _ in range(MAX_ATTEMPTS):
        formulas = generate(rng)
        if (disagreements := find_grid_disagreements(*formulas)) and (
            sides := convert_claim(formulas)
        ):
            verdict = prove(*sides, binary=[SYMBOLS["b"]]).verdict
            assert verdict not in ("proved", "tested"), (sides, disagreements[0])
            refuted_count += verdict == "refuted"
        if refuted_count == 6:
            return
    pytest.fail(f"only {refuted_count} claims were refuted")
