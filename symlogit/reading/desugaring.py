"""Rewrite notation that abbreviates: dots, slashed derivatives, and what transposes imply.

Two kinds of node are new. A "stack" is a vector or matrix given by one entry: its children are
that entry, then a relation `index = first..last` for each of its dimensions. A "derivative" has
its operand, or a "mark" if that follows it, and then its variables.
"""

from dataclasses import replace

from symlogit.reading.derivative_orders import (
    expand_variables,
    get_order,
    make_unsupported_variable,
    parse_order,
)
from symlogit.reading.syntax import ONE, POSTFIX, Node, group, name, product, signed
from symlogit.reading.vocabulary import FUNCTIONS

DOTS = Node("mark", "…")
STACK_INDICES = ("ı", "ȷ")  # no author's letter, so they capture nothing
NO_OPERAND = Node("mark", "")


def desugared(node: Node, primes_transpose: bool) -> Node:
    return _with_vectors_marked(_desugared(node), primes_transpose)


def _desugared(node: Node) -> Node:
    if node.kind in ("sub", "sup"):
        return _expand_operator_power(node) or replace(
            node,
            children=(_desugared(node[0]), node[1] if node.kind == "sub" else _desugared(node[1])),
        )
    node = replace(node, children=tuple(map(_desugared, node.children)))
    if node.kind == "frac":
        return _derivative(node[0], node[1], node) or node
    if node.kind == "product":
        return _slashed(node)
    if node.kind == "sum" and DOTS in node.children[1:-1]:
        return _dotted_sum(node) or node
    if (
        node.kind == "group"
        and node.text in "(["
        and node[0].kind == "list"
        and DOTS in node[0].children
    ):
        rows = (
            [[item] for item in node[0].children]
            if ";" in node[0].text
            else [list(node[0].children)]
        )
        return _stack(rows, node, listed=True) or node
    if node.kind == "table" and DOTS in node.walk():
        return _stack([list(row.children) for row in node.children], node, listed=False) or node
    return node


def _is_d(node: Node) -> bool:
    return node.base.text in ("∂", "d") and not node.script("sub") and not node.base.bold


def _derivative(top: Node, bottom: Node, place: Node) -> Node | None:
    (sign, first), *others = top.terms
    below = bottom.factors
    if not (_is_d(first.factors[0]) and _is_d(below[0]) and len(below) > 1):
        return None
    operand = (
        signed(("+", product(*first.factors[1:])), *others) if first.factors[1:] else NO_OPERAND
    )
    operators: list[Node] = []
    parts: list[list[Node]] = []
    for factor in below:
        if factor.base.text == below[0].base.text:
            operators.append(factor)
            parts.append([])
        elif factor.kind != "op":
            parts[-1].append(factor)
    if not all(parts):
        return None
    variables = [product(*part).bare for part in parts]
    if order := get_order(first.factors[0]) or get_order(below[0]):
        variables = expand_variables(order, operators, variables)
    node = replace(place, kind="derivative", text="", children=(operand, *variables))
    return node if sign == "+" else group(signed((sign, node)))


def _expand_operator_power(node: Node) -> Node | None:
    """Return the derivative operator for ∂ₓⁿ or (d/dx)ⁿ. Return None for any other `node`."""
    order, base, subscript = get_order(node), node.base, node.script("sub")
    if order is None:
        return None
    if base.kind == "mark" and (base.text == "∇" or (base.text == "∂" and subscript)):
        if parse_order(order) in (1, 2):
            return None  # a gradient or a Hessian
        is_single = base.text == "∂" and subscript and subscript.base.kind == "name"
        variables = [subscript] if subscript and is_single else []
    elif node.kind == "sup" and (fraction := node[0].bare).kind == "frac":
        operator = _derivative(fraction[0], fraction[1], fraction)
        if operator is None or operator.kind != "derivative" or operator[0] != NO_OPERAND:
            return None
        variables = list(operator.children[1:])
    else:
        return None
    variables = variables * (parse_order(order) or 0) or [make_unsupported_variable(order)]
    return replace(node, kind="derivative", text="", children=(NO_OPERAND, *variables))


def _slashed(node: Node) -> Node:
    """∂a/∂z."""
    factors = node.children
    for slash, factor in enumerate(factors[:-2]):
        starts = [n for n in range(slash) if _is_d(factors[n])]
        if factor == Node("op", "/") and starts and _is_d(factors[slash + 1]):
            end = slash + 3
            while (
                end + 1 < len(factors) and factors[starts[-1]].kind == "sup" and _is_d(factors[end])
            ):
                end += 2
            place = replace(node, first=factors[starts[-1]].first, last=factors[end - 1].last)
            found = _derivative(
                product(*factors[starts[-1] : slash]), product(*factors[slash + 1 : end]), place
            )
            if found is not None:
                rest = product(*factors[: starts[-1]], found, *factors[end:])
                return (
                    _slashed(replace(rest, first=node.first, last=node.last))
                    if rest.kind == "product"
                    else rest
                )
    return node


def _differences(a: Node, b: Node, scripted: bool = False) -> set[tuple[Node, Node]] | None:
    """The pairs of script parts in which two trees differ, or None if they differ elsewhere too."""
    if a == b:
        return set()
    if scripted and a.kind == "number" and len(a.text) == len(b.factors) > 1:
        a = product(*(Node("number", digit) for digit in a.text))
    if (a.kind, a.text, len(a.children)) != (b.kind, b.text, len(b.children)) or not a.children:
        return {(a, b)} if scripted else None
    found: set[tuple[Node, Node]] = set()
    for slot, (x, y) in enumerate(zip(a.children, b.children, strict=True)):
        inner = _differences(x, y, scripted or (a.kind in ("sub", "sup") and slot == 1))
        if inner is None:
            return None
        found |= inner
    return found


def _running(first: Node, last: Node) -> tuple[Node, Node] | None:
    """What a script runs from and to, between two terms that are otherwise alike."""
    found = _differences(first, last)
    return (
        found.pop()
        if found and len(found) == 1 and min(found, key=str)[0].kind == "number"
        else None
    )


def _generalised(node: Node, end: Node, index: str, like: Node | None = None) -> Node:
    """Put an index where the scripts have `end`; with `like`, only where that tree differs."""

    def visit(part: Node, other: Node | None, scripted: bool) -> Node:
        if part == other:
            return part
        if scripted and part == end:
            return name(index)
        if (
            other is not None
            and other.kind == "number"
            and len(other.text) == len(part.factors) > 1
        ):
            other = product(*(Node("number", digit) for digit in other.text))
        others = (
            other.children
            if other is not None and len(other.children) == len(part.children)
            else [None] * len(part.children)
        )
        inside = [
            scripted or (part.kind in ("sub", "sup") and slot == 1)
            for slot in range(len(part.children))
        ]
        return replace(part, children=tuple(map(visit, part.children, others, inside, strict=True)))

    return visit(node, like, False)


def _range(index: str, first: Node, last: Node) -> Node:
    return Node("relation", "=", (name(index), Node("list", "", (first, last))))


def _dotted_sum(node: Node) -> Node | None:
    terms, at = node.terms, node.children.index(DOTS)
    after = [n for n in range(at + 1, len(terms)) if _running(terms[at - 1][1], terms[n][1])]
    if not after or DOTS in node.children[at + 1 :] and after[-1] != at + 1:
        return None
    sign, last = terms[after[-1] if after == list(range(at + 1, after[-1] + 1)) else after[0]]
    start, ends = at, None
    while (
        start > 0 and terms[start - 1][0] == sign and (found := _running(terms[start - 1][1], last))
    ):
        start, ends = start - 1, found
    if ends is None:
        return None
    index = STACK_INDICES[0]
    sigma = Node(
        "sup",
        "",
        (
            Node("sub", "", (Node("mark", "∑"), Node("relation", "=", (name(index), ends[0])))),
            ends[1],
        ),
    )
    total = group(product(sigma, group(_generalised(last, ends[1], index, terms[start][1]))))
    return signed(*terms[:start], (sign, total), *terms[node.children.index(last, at) + 1 :])


def _stack(rows: list[list[Node]], place: Node, listed: bool) -> Node | None:
    rows = [row for row in rows if any(cell != DOTS for cell in row)]
    if not rows or len(rows[0]) != len(rows[-1]):
        return None
    corner, ranges = rows[-1][-1], []
    entry = corner
    for index, other, many in (
        (STACK_INDICES[0], rows[0][-1], len(rows) > 1),
        (STACK_INDICES[1], rows[-1][0], len(rows[-1]) > 1),
    ):
        if many:
            ends = _running(other, corner)
            if ends is None:
                return None
            marked = _generalised(corner, ends[1], index, other)
            merged = _merge_changes(entry, marked, corner)
            if merged is None:
                return None
            entry = merged
            ranges.append(_range(index, *ends))
    direction = (
        "both"
        if len(ranges) == 2
        else "down"
        if len(rows) > 1
        else "listed"
        if listed
        else "across"
    )
    return (
        replace(place, kind="stack", text=direction, children=(entry, *ranges)) if ranges else None
    )


def _merge_changes(a: Node, b: Node, original: Node) -> Node | None:
    """Apply the changes from `original` to `a` and to `b`. Return None if they conflict."""
    if a == original or b == original:
        return b if a == original else a
    if not len(a.children) == len(b.children) == len(original.children) > 0:
        return None
    merged = map(_merge_changes, a.children, b.children, original.children, strict=True)
    children = tuple(child for child in merged if child is not None)
    return replace(a, children=children) if len(children) == len(a.children) else None


def is_transposed(node: Node, primes_transpose: bool) -> bool:
    while node.kind in POSTFIX:
        if node.kind == "sup" and any(
            f.text in ("T", "⊤") for _, term in node[1].terms for f in term.factors
        ):
            if (
                node[1].kind != "product"
                or all(f.kind == "group" or f.text in ("T", "⊤") for f in node[1].factors)
                and node[1].factors[0].kind + node[1].factors[-1].kind != "namename"
            ):
                return node.base.text not in ("∑", "∏", "e", "ℝ")
        if node.kind == "prime" and primes_transpose:
            return True
        node = node[0]
    return False


def widened(node: Node) -> Node:
    """Mark the part of an expression that must be a vector or matrix if the whole is."""
    if node.kind in POSTFIX:
        return replace(node, children=(widened(node[0]), *node.children[1:]))
    if node.kind == "name" or node == ONE:
        return node if node.text in FUNCTIONS.values() else replace(node, bold=True)
    if node.kind == "group" and node.text in "([{":
        return replace(node, children=(widened(node[0]),))
    if node.kind == "sum":
        if any(_is_inner_product(term) for term in node.children):
            return node
        if any(part.bold for part in node.walk()):
            return node  # in log 𝐲 + log ν the author shows which one is the vector
        return replace(
            node,
            children=tuple(
                term if term.kind == "number" else widened(term) for term in node.children
            ),
        )
    if node.kind == "product" and not _is_inner_product(node):
        names = [n for n, factor in enumerate(node.children) if factor.base.kind == "name"]
        if (
            names
            and names[-1] == len(node.children) - 1
            and not any(f.base.bold for f in node.children)
        ):
            return replace(node, children=(*node.children[:-1], widened(node.children[-1])))
    return node


def _is_inner_product(node: Node) -> bool:
    factors = [factor for factor in node.factors if factor.kind != "op"]
    return (
        len(factors) > 1
        and is_transposed(factors[-2], True)
        and not factors[-2].base.text.isupper()
    )


def _with_vectors_marked(node: Node, primes: bool) -> Node:
    """A name counts as bold where a transpose, norm or inner product shows it is no scalar."""
    if node.kind == "sub":
        return replace(node, children=(_with_vectors_marked(node[0], primes), node[1]))
    node = replace(
        node, children=tuple(_with_vectors_marked(child, primes) for child in node.children)
    )
    if node.kind == "sup" and is_transposed(node, False):
        return widened(node)
    if node.kind == "group" and node.text in "‖⟨":
        inside = (
            replace(node[0], children=tuple(map(widened, node[0].children)))
            if node[0].kind == "list"
            else widened(node[0])
        )
        return replace(node, children=(inside,))
    if node.kind != "product":
        return node
    factors, expecting = list(node.children), False
    for position, factor in enumerate(factors):
        following = factors[position + 1] if position + 1 < len(factors) else None
        called = following is not None and following.kind == "group" and following.text == "("
        if factor.kind == "op":
            expecting &= factor.text in "·×*@"
            if (
                factor.text == "⊙"
                and following is not None
                and following.base.kind == "name"
                and position + 2 == len(factors)
            ):
                factors[position + 1] = widened(following)
            continue
        label = factor.base.text in ("y", "t") and factor.kind == "sub" and following is not None
        if (
            expecting
            and not label
            and (
                not called
                or factor.base.text in "φϕ"
                or factor.base.text.isupper()
                and factor.base.text != "Φ"
            )
        ):
            factors[position] = widened(factor)
        transposed = is_transposed(
            factor,
            primes
            and (not called or factor.base.text.isupper() or factor.base.text in ("x", "β", "")),
        )
        if transposed:
            factors[position] = widened(factor)
            if (
                factor.base.kind == "group"
                and position
                and factors[position - 1].base.text in ("φ", "ϕ")
            ):
                factors[position - 1], factors[position] = widened(factors[position - 1]), factor
        outer = (
            position > 0
            and factors[position - 1].base.kind == "name"
            and factors[position - 1].base.text == factor.base.text
        )
        capital = (
            factor.base.text.isupper() and factor.base.text != "Φ" and not factor.script("sub")
        )
        expecting = (transposed and (capital or not outer)) or (expecting and (label or capital))
    return replace(node, children=tuple(factors))
