"""Powers, transposes and products of values whose shapes the notation leaves open."""

import functools
import operator
from collections.abc import Callable

import sympy as sp

from symlogit.algebra.calculus import free
from symlogit.algebra.deferred import Power, divided
from symlogit.algebra.matrices import Matrix
from symlogit.errors import ShapeError
from symlogit.reading.choices import Option
from symlogit.reading.context import Context, Scope
from symlogit.reading.symbols import FACTORIAL, PRIME, TRANSPOSE
from symlogit.reading.syntax import Node
from symlogit.reading.tokens import FormulaError

MAX_EXPONENT = 1000
MAX_NUMBER_BITS = 4096
SCALAR, COLUMN, ROW, TABLE = (False, False), (True, False), (False, True), (True, True)


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if any(operand.has(sp.nan, sp.zoo) for operand in (base, exponent)):
        raise FormulaError("a power holds an undefined value, such as a division by zero")
    if exponent.is_number and abs(exponent.n(5)) > MAX_EXPONENT:
        raise FormulaError(f"a power above {MAX_EXPONENT} is too large to work with")
    coefficient = base.as_coeff_Mul()[0]
    if (
        exponent.is_Rational
        and max(abs(coefficient.p), coefficient.q).bit_length() * abs(exponent) > MAX_NUMBER_BITS
    ):
        raise FormulaError("a power is too large to work with")
    return Power(base, exponent)


def operated(
    context: Context, value: Matrix, operations: tuple[Node, ...], scope: Scope, subject: Node
) -> Matrix:
    for operation in operations:
        if operation == PRIME and not value.indices and not context.survey.primes_transpose:
            raise FormulaError(f"it is not clear what the prime on {subject} means")
        if operation in (TRANSPOSE, PRIME):
            value = value.T
        elif operation == FACTORIAL:
            if value.body.is_number and abs(value.body.n(5)) > MAX_EXPONENT:
                raise FormulaError(f"a factorial above {MAX_EXPONENT} is too large to work with")
            value = value.map(sp.factorial)
        else:
            value = _raised(context, value, context.value(operation, scope), subject)
    return value


def _raised(context: Context, base: Matrix, exponent: Matrix, subject: Node) -> Matrix:
    if base.layout == TABLE and exponent.body == -1:
        return base.inverse()
    if exponent.body == 2 and base.layout == TABLE:
        if context.reading.either(
            ("square", subject), False, f"the square of {subject} is a matrix product"
        ):
            return base @ base
    elif exponent.body == 2 and base.indices:
        if context.reading.either("squares", False, "the square of a vector is its squared length"):
            return (base * base).sum()
    return base.combine(exponent, power)


def aligned(context: Context, left: Matrix, right: Matrix) -> tuple[Matrix, Matrix]:
    """Two values that are to be combined entry by entry."""
    layouts = {left.layout, right.layout}
    turn = False
    if layouts == {COLUMN, ROW}:
        turn = any(not free(v.body) for v in (left, right)) or context.reading.either(
            "rows and columns", False, "a row is used as a column", True
        )
    elif TABLE in layouts and layouts & {COLUMN, ROW}:
        turn = context.reading.either(
            "broadcast", False, "a vector is repeated along the other side of a matrix"
        )
    if not turn:
        return left, right
    return (
        (left.T, right)
        if right.layout == TABLE or (left.layout != TABLE and not free(left.body))
        else (left, right.T)
    )


def entrywise(
    context: Context,
    left: Matrix,
    right: Matrix,
    function: Callable[[sp.Expr, sp.Expr], sp.Expr] = operator.mul,
) -> Matrix:
    left, right = aligned(context, left, right)
    return left.combine(right, function)


def multiplied(
    context: Context, parts: list[tuple[str, Matrix, Node]], in_definition: bool
) -> Matrix:
    """Each part is the operator before it, its value and its notation."""
    cuts = [n for n, (sign, _, _) in enumerate(parts) if sign in ("⊙", "⊗")]
    if (
        cuts
        and len(parts) > 2
        and sum(bool(value.indices) for _, value, _ in parts) > len(cuts) + 1
    ):
        order = context.reading.choose(
            ("⊙", tuple(node for _, _, node in parts)),
            Option("last"),
            Option("first", "⊙ binds more tightly than a matrix product"),
            Option("in turn", "products are taken from left to right"),
        )
        if order == "last":
            pieces = [
                [("", *parts[a][1:]), *parts[a + 1 : b]]
                for a, b in zip([0, *cuts], [*cuts, len(parts)], strict=True)
            ]
            return functools.reduce(
                functools.partial(entrywise, context),
                (multiplied(context, p, in_definition) for p in pieces),
            )
        for cut in reversed(cuts) if order == "first" else ():
            sign, value, node = parts[cut - 1]
            parts = [
                *parts[: cut - 1],
                (sign, entrywise(context, value, parts[cut][1]), node),
                *parts[cut + 1 :],
            ]
    parts = _with_numbers_formed(parts)
    _, total, previous = parts[0]
    for sign, value, node in parts[1:]:
        total = _times(context, total, value, sign, (previous, node), in_definition)
        previous = node if value.indices else previous
    return total


def _with_numbers_formed(parts: list[tuple[str, Matrix, Node]]) -> list[tuple[str, Matrix, Node]]:
    """A row times a column is a number, wherever in a product it stands."""
    for start, (sign, value, node) in enumerate(parts):
        if value.layout == ROW and start > 0:
            for end in range(start + 1, len(parts)):
                if parts[end][0] in ("⊙", "⊗", "/") or parts[end][1].layout == ROW:
                    break
                if parts[end][1].layout == COLUMN and sign not in ("⊙", "⊗"):
                    number = functools.reduce(
                        operator.matmul, (part[1] for part in parts[start : end + 1])
                    )
                    return _with_numbers_formed(
                        [*parts[:start], (sign, number, node), *parts[end + 1 :]]
                    )
    return parts


def _times(
    context: Context,
    left: Matrix,
    right: Matrix,
    sign: str,
    nodes: tuple[Node, Node],
    in_definition: bool,
) -> Matrix:
    reading = context.reading
    if sign == "/":
        return entrywise(context, left, right, divided)
    if not left.indices or not right.indices:
        if (
            sign == "·"
            and (left.indices or right.indices)
            and all(node.base.kind == "name" for node in nodes)
        ):
            lone, other = (
                context.scripts.symbol(node) for node in (nodes[::-1] if left.indices else nodes)
            )
            if (
                lone.letter in "wθβ"
                and not lone.indices
                or (
                    lone.letter in "xφ"
                    and other.letter in "wθβ"
                    and len(lone.indices) < 2
                    and not other.indices
                )
            ):
                context.hints[lone.name] = len(lone.indices) + 1
        return left * right
    if sign == "⊙" or (sign == "⊗" and reading.either("⊗", True, "⊗ is the outer product")):
        return entrywise(context, left, right)
    if sign == "⊗":
        return left @ right.T if left.layout == right.layout == COLUMN else left @ right
    if left.layout == right.layout != TABLE:
        by_entry, inner = (
            Option("entry", "vectors multiply entry by entry"),
            Option("inner", "two vectors form an inner product"),
        )
        plain = all(node.base.kind == "name" for node in nodes)
        letters = frozenset(node.base.text.lower() for node in nodes)
        if sign == "·" or (
            plain
            and letters & set("wθβ")
            and letters & set("xφ")
            and (in_definition or not context.survey.uses_transposes)
        ):
            meaning = reading.choose(("vectors", nodes), inner, by_entry)
        else:
            meaning = reading.choose(
                ("vectors", nodes),
                by_entry,
                inner if sign or not context.survey.uses_transposes else None,
            )
        return (left * right).sum() if meaning == "inner" else left * right
    conforming = (left.column is None) == (right.row is None)
    if sign in ("*", "·", "×") and reading.either(
        ("entrywise", nodes),
        not conforming and sign == "*",
        f"{sign} is a product entry by entry"
        if conforming or sign != "*"
        else "* is a matrix product",
    ):
        return entrywise(context, left, right)
    if not conforming and not free(left.body):
        return left.T @ right
    if not conforming:
        raise ShapeError(
            f"{nodes[0]} is {_kind(left)} and cannot multiply {nodes[1]}, which is {_kind(right)}"
        )
    return left @ right


def _kind(value: Matrix) -> str:
    return {SCALAR: "a number", COLUMN: "a column", ROW: "a row", TABLE: "a matrix"}[value.layout]
