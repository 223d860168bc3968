"""Parse the orders in derivative notation such as ∂⁵/∂x²∂y³."""

from dataclasses import replace

from symlogit.algebra.calculus import MAX_DERIVATIVE_ORDER
from symlogit.reading.syntax import Node


def get_order(operator: Node) -> Node | None:
    """Return the superscript of a differential `operator`, unless it is a transpose."""
    script = operator.script("sup")
    return None if script is None or script.text in ("T", "⊤") else script.bare


def parse_order(order: Node) -> int | None:
    """Return `order` if it is a literal integer from 1 to `MAX_DERIVATIVE_ORDER`."""
    is_literal = order.kind == "number" and order.text.isdecimal() and len(order.text) < 10
    return int(order.text) if is_literal and 1 <= int(order.text) <= MAX_DERIVATIVE_ORDER else None


def make_unsupported_variable(order: Node) -> Node:
    """Return a variable whose evaluation raises an error that names `order`."""
    return Node("mark", f"a derivative of order {order}")


def _split_order(operator: Node, variable: Node) -> tuple[Node, int]:
    """Return the variable and the order of one differential: ∂x³, ∂³x and ∂x³ᵢ have order 3."""
    if (script := get_order(operator)) and (order := parse_order(script)):
        return variable, order
    if variable.kind == "sup" and (order := parse_order(variable[1])):
        return variable[0].bare, order
    if variable.kind == "sub" and variable[0].kind == "sup":
        if order := parse_order(variable[0][1]):
            return replace(variable, children=(variable[0][0], variable[1])), order
    return variable, 1


def expand_variables(order: Node, operators: list[Node], variables: list[Node]) -> list[Node]:
    """Return one variable for each differentiation in a derivative of `order`."""
    total_order = parse_order(order)
    differentials = list(map(_split_order, operators, variables, strict=True))
    factors = [factor for variable in variables for factor in variable.factors]
    for candidate in (
        [variable for variable, count in differentials for _ in range(count)],
        variables,  # in ∂²/∂σ²∂μ the first variable is σ²
        factors,  # ∂²/∂θθᵀ
    ):
        if len(candidate) == total_order:
            return candidate
    return [make_unsupported_variable(order)]
