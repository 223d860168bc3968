"""Run a printed kernel across the range of scores, and compare it with mpmath."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import mpmath as mp
import numpy as np
import sympy as sp

from symlogit.algebra.calculus import differentiate
from symlogit.algebra.interpret import FUNCTIONS, Interpreter, UndefinedError
from symlogit.algebra.nodes import Index
from symlogit.codegen.kernels import Kernel, leaves
from symlogit.codegen.primitives import all_primitives
from symlogit.models.likelihood import CLASSES, LOWER, UPPER, Likelihood, Response
from symlogit.models.probes import Assignment, evaluate_at
from symlogit.runtime.classes import Alternatives

RELATIVE_ERROR, ABSOLUTE_ERROR = 1e-8, 1e-13
SCORES = (0.3, -0.6, 2.5, -2.5, 9.0, -9.0, 21.0, -21.0, 40.0, -40.0, 120.0, -120.0, 300.0, -300.0)
_RESPONSES = {
    Response.BINARY: (-1.0, 1.0),
    Response.COUNT: (0.0, 1.0, 17.0),
    Response.POSITIVE: (0.04, 1.5, 60.0),
    Response.PROPORTION: (0.02, 0.4, 0.97),
    Response.REAL: (-7.0, 0.1, 45.0),
}
_ORDERS = ("loss", "first derivative", "second derivative", "third derivative")


def find_accuracy_losses(
    likelihood: Likelihood, kernel: Kernel, compiled: Callable[..., Iterator[Any]]
) -> tuple[str, ...]:
    """Describe the first point at which each order of derivative is less accurate than promised."""
    compare = _compare_class_kernel if likelihood.has_classes else _compare_scalar_kernel
    return tuple(
        f"the {order} loses accuracy at {point}"
        for order, point in compare(likelihood, kernel, compiled).items()
    )


def _compare_class_kernel(
    likelihood: Likelihood, kernel: Kernel, compiled: Callable[..., Iterator[Any]]
) -> dict[str, str]:
    """The oracle evaluates the plain formulas, with enough digits to outlast their cancellation."""
    (array,), y, k = likelihood.predictors, likelihood.y, Index("k", CLASSES)
    slope = differentiate(-likelihood.loglik, array[k])
    formulas = (-likelihood.loglik, slope, differentiate(slope, array[k]))
    failures: dict[str, str] = {}
    for score, label in itertools.product(SCORES, (1, 2)):
        scores = (score, 0.7, -0.2)
        with np.errstate(all="ignore"):
            loss, (first,), (diagonal, pairs) = compiled(
                Alternatives(np.array([label - 1]), len(scores)), np.array(scores)[:, None]
            )
            computed = (loss, first, diagonal - sum(u * v for u, v in pairs))
        values = {array: scores, y: label, k: 1, CLASSES.last: len(scores)}
        for order, formula, ours in zip(_ORDERS, formulas, computed, strict=False):
            exact = evaluate_at(formula, values, 40 + int(abs(score)))
            if exact is not None and not _is_close(np.ravel(ours)[0], float(exact)):
                failures.setdefault(order, f"y = {label}, {array.name} = {scores}")
    return failures


def _compare_scalar_kernel(
    likelihood: Likelihood, kernel: Kernel, compiled: Callable[..., Iterator[Any]]
) -> dict[str, str]:
    """The oracle evaluates the stable formulas, which are proved equal to the plain ones."""
    points = _points(likelihood, kernel)
    with np.errstate(all="ignore"):
        columns = np.array(points).T
        inputs = [
            c[0] if s in kernel.scalars else c for s, c in zip(kernel.inputs, columns, strict=True)
        ]
        computed = [
            [np.broadcast_to(v, len(points)) for v in leaves(order)] for order in compiled(*inputs)
        ]
    oracles = {**FUNCTIONS, sp.exp: mp.exp, **{kind: kind.oracle for kind in all_primitives()}}
    worst: dict[str, tuple[float, ...]] = {}
    for row, point in enumerate(points):
        values = dict(zip(kernel.inputs, point, strict=True))
        interpreter = Interpreter(Assignment(values), oracles)
        with mp.workdps(60):
            case = next(c for c in kernel.cases if _holds(c.condition, values, interpreter))
            for name, exact, ours in zip(_ORDERS, case.orders, computed, strict=False):
                if name not in worst and not all(
                    _close(interpreter, e, v[row]) for e, v in zip(leaves(exact), ours, strict=True)
                ):
                    worst[name] = point
    return {
        order: ", ".join(f"{s.name} = {v:g}" for s, v in zip(kernel.inputs, point, strict=True))
        for order, point in worst.items()
    }


def _points(likelihood: Likelihood, kernel: Kernel) -> list[tuple[float, ...]]:
    """Points in the order of the kernel's inputs, the smallest scores first."""
    count = len(likelihood.predictors)
    scores = []
    for size, place in itertools.product(SCORES, range(count)):
        scores.append(tuple(size if n == place else 0.7 for n in range(count)))
    if likelihood.response is Response.ORDINAL:
        return [
            (*eta, *ends)
            for eta in scores
            for ends in ((-np.inf, -0.4), (-0.4, 1.1), (1.1, np.inf))
        ]
    extras = tuple(1.7 + 0.6 * n for n in range(len(likelihood.extras)))
    return [(y, *eta, *extras) for eta in scores for y in _RESPONSES[likelihood.response]]


def _holds(condition: sp.Basic, values: dict[sp.Symbol, float], interpreter: Interpreter) -> bool:
    if isinstance(condition, sp.And):
        return all(_holds(part, values, interpreter) for part in condition.args)
    if isinstance(condition, sp.Eq) and condition.lhs in (LOWER, UPPER):
        return bool(np.isinf(values[condition.lhs]))
    return bool(interpreter.evaluate(sp.Piecewise((1, condition), (0, True)), {}))


def _close(interpreter: Interpreter, formula: sp.Expr, computed: float) -> bool:
    try:
        exact = float(interpreter.evaluate(formula, {}))
    except UndefinedError:
        return True
    return _is_close(computed, exact)


def _is_close(computed: float, exact: float) -> bool:
    return bool(
        computed == exact or abs(computed - exact) <= RELATIVE_ERROR * abs(exact) + ABSOLUTE_ERROR
    )
