"""Read a run of factors: how far each ∑, log, ∂ and d reaches, and which brackets are calls."""

from dataclasses import replace

import sympy as sp

from symlogit.algebra.calculus import free, substitute
from symlogit.algebra.deferred import Exp, Power, realised
from symlogit.algebra.lift import limit
from symlogit.algebra.matrices import Matrix
from symlogit.algebra.nodes import Axis, Index, Prod, Total
from symlogit.reading.builtins import applied
from symlogit.reading.calls import called, is_call
from symlogit.reading.choices import Option
from symlogit.reading.context import Context, Scope
from symlogit.reading.derivatives import (
    chained,
    derivative,
    differential,
    gradient_variable,
    linked,
)
from symlogit.reading.desugaring import NO_OPERAND
from symlogit.reading.names import symbol_value
from symlogit.reading.operations import multiplied, operated
from symlogit.reading.primitives import relation_holds
from symlogit.reading.symbols import FACTORIAL, PRIME, bound_by, exponents
from symlogit.reading.syntax import POSTFIX, Node, group, product
from symlogit.reading.tokens import FormulaError
from symlogit.reading.vocabulary import FUNCTIONS

Factors = tuple[Node, ...]
_BUILTIN = frozenset(FUNCTIONS.values())


def product_value(context: Context, factors: Factors, scope: Scope) -> Matrix:
    parts: list[tuple[str, Matrix, Node]] = []
    chain = linked([f for f in factors if f.kind == "derivative" and f[0] != NO_OPERAND])
    if (
        chain
        and not any(f.base.kind == "mark" for f in factors)
        and context.reading.either(
            ("chain", factors), False, "the chain rule sums over every entry"
        )
    ):
        parts.append(("", chained(context, chain, scope), chain[0]))
        factors = tuple(f for f in factors if f not in chain and f.kind != "op")
    position, sign = 0, ""
    while position < len(factors):
        if factors[position].kind == "op":
            sign, position = factors[position].text, position + 1
            continue
        start = position
        value, position = _operand(context, factors, position, scope)
        if sign == "/" and (end := _run_end(factors, position)) > position:
            numbers = factors[start].kind == "number" and factors[start - 2].kind == "number"
            if context.reading.either(
                ("slash", factors),
                not numbers or factors[position].base.text in context.scripts.sizes | {"σ"},
                "a slash reaches " + ("over the whole product" if numbers else "one factor"),
            ):
                value, position = product_value(context, factors[start:end], scope), end
        parts.append((sign, value, factors[start]))
        sign = ""
    if not parts:
        raise FormulaError("an operator has nothing to act on")
    return multiplied(context, parts, bool(scope.expanding))


def _run_end(factors: Factors, start: int) -> int:
    """Where plain juxtaposition ends: at an operator, a function, a sum or a derivative."""
    stops = (
        n
        for n in range(start, len(factors))
        if factors[n].base.kind in ("op", "mark", "derivative") or factors[n].base.text in _BUILTIN
    )
    return next(stops, len(factors))


def _is_bracket(node: Node | None, kinds: str = "([{⦃") -> bool:
    return node is not None and node.base.kind == "group" and node.base.text in kinds


def _operand(context: Context, factors: Factors, position: int, scope: Scope) -> tuple[Matrix, int]:
    node, rest = factors[position], factors[position + 1 :]
    base, following = node.base, rest[0] if rest else None
    if base.kind == "mark" and base.text in "∑∏":
        return _big_operator(context, node, rest, scope), len(factors)
    if (base.kind == "mark" and base.text in "∇∂") or (
        base.kind == "derivative" and base[0] == NO_OPERAND
    ):
        return _differentiated(context, factors, position, scope)
    if base.text in ("1", "𝟙", "I") and base.kind in ("name", "number"):
        below = node.script("sub")
        if below is not None and below.bare.base.kind in ("relation", "group"):
            return relation_holds(
                context, below[0] if below.kind == "group" else below, scope
            ), position + 1
        if (
            following is not None
            and _is_bracket(following)
            and following.base[0].items[0].kind == "relation"
        ):
            return with_postfix(
                context, relation_holds(context, following.base[0], scope), following, scope
            ), position + 2
    if base.kind != "name" or node in scope.values:
        return context.value(node, scope), position + 1
    symbol = context.scripts.symbol(node)
    if (
        node == Node("name", "d")
        and following is not None
        and following.kind != "op"
        and ("d" not in context.scripts.sizes or context.survey.is_differential(following))
    ):
        if not context.survey.definitions.lookup("d") and (
            following.base.kind == "group"
            or following.base.text not in _BUILTIN
            or context.survey.differentials - _BUILTIN
        ):
            return _differential(context, factors, position, scope)
    if (
        base.text in _BUILTIN
        and not context.survey.definitions.lookup(symbol.stem)
        and base.text not in ("softmax", "logsumexp")
        and PRIME not in symbol.operations
    ):
        return _function(context, factors, position, scope)
    if (
        following is not None
        and _is_bracket(following, "([{")
        and is_call(context, symbol, following, scope)
    ):
        whole = product(node, following.base)
        value = scope.values.get(whole) or called(context, symbol, following.base, scope)
        return with_postfix(context, value, following, scope), position + 2
    if (
        symbol.stem == "e"
        and symbol.operations
        and str(symbol.operations[0]) not in ("2", "⊤", "'")
        and not symbol.indices
    ):
        return operated(
            context,
            context.value(symbol.operations[0], scope).map(Exp),
            symbol.operations[1:],
            scope,
            node,
        ), position + 1
    if (
        symbol.operations[:1] == (PRIME,)
        and not context.survey.primes_transpose
        and not symbol.wide
    ):
        return _primed(context, node, scope), position + 1
    return operated(
        context, symbol_value(context, symbol, scope), symbol.operations, scope, node
    ), position + 1


def _primed(context: Context, node: Node, scope: Scope) -> Matrix:
    """f′ with no argument is a derivative, and k′ is another index."""
    if context.is_index(node, scope):
        return Matrix(context.position_of(node, scope))
    inner = node.rewritten(lambda n: n[0] if n.kind == "prime" and n is node else None)
    if node.kind != "prime":
        raise FormulaError(f"it is not clear what the prime on {node} means")
    if context.value(inner, scope).indices:
        return context.value(inner, scope).T
    return derivative(
        context,
        lambda s: context.value(inner, s),
        inner,
        [gradient_variable(context, inner)],
        scope,
    )


def with_postfix(context: Context, value: Matrix, node: Node, scope: Scope) -> Matrix:
    """Apply the scripts, primes and factorials of a bracket to what it holds."""
    if node.kind not in POSTFIX:
        return value
    value = with_postfix(context, value, node[0], scope)
    if node.kind == "sub" or (
        node.kind == "sup"
        and node[1].kind == "group"
        and context.is_index(node[1].bare, scope)
        and value.indices
    ):
        items = [factor for item in node[1].bare.items for factor in item.factors]
        if len(items) > len(value.indices):
            raise FormulaError(f"it is not clear what the subscript of {node} picks")
        picked = {
            index: context.position_of(item, scope)
            for index, item in zip(value.indices, items, strict=False)
        }
        for index, position in picked.items():
            context.link(position, index.axis)
        return Matrix(substitute(value.body, picked), *value.indices[len(items) :])
    operations = (
        exponents(node[1]) if node.kind == "sup" else [PRIME if node.kind == "prime" else FACTORIAL]
    )
    return operated(context, value, tuple(operations), scope, node[0])


def _reach(
    context: Context, factors: Factors, start: int, scope: Scope, greedy: bool, what: str
) -> int:
    """Where the operand of a prefix ends: after one factor, or after the run that follows."""
    if start >= len(factors) or factors[start].kind == "op":
        raise FormulaError(f"{what} has nothing to act on")
    first, end = factors[start], start + 1
    if first.base.kind == "mark" or first.base.kind == "derivative" and first.base[0] == NO_OPERAND:
        return len(factors)
    if first.base.text in _BUILTIN or first == Node("name", "d"):
        end = _reach(context, factors, end, scope, False, first.base.text)
    elif (
        first.base.kind == "name"
        and end < len(factors)
        and _is_bracket(factors[end], "([")
        and is_call(context, context.scripts.symbol(first), factors[end], scope)
    ):
        end += 1
    far = len(factors) if greedy else max(end, _run_end(factors, start + 1))
    if far == end:
        return end
    wide = (
        greedy
        and not (_is_bracket(first, "[⦃") or factors[end].kind == "op")
        or not greedy
        and (first.base.kind == "number" or what in ("tr", "det", "exp") and not _is_bracket(first))
    )
    options = [
        Option(far, f"{what} acts on the whole product after it"),
        Option(end, f"{what} acts on the next factor alone"),
    ]
    return context.reading.choose(
        ("reach", factors[start - 1 :]), *(options if wide else options[::-1])
    )


def _function(
    context: Context, factors: Factors, position: int, scope: Scope
) -> tuple[Matrix, int]:
    node = factors[position]
    function, below, above = node.base.text, node.script("sub"), node.script("sup")
    if function == "lim":
        return _limit(context, below, factors[position + 1 :], scope), len(factors)
    if function in ("argmax", "argmin") or (function in ("max", "min") and below is not None):
        raise FormulaError(f"{function} over a range is not supported")
    end = _reach(context, factors, position + 1, scope, False, function)
    argument, outer = product(*factors[position + 1 : end]), None
    if _is_bracket(argument) and argument.kind in POSTFIX:
        # log (1 − p)^y is the log of a power, but tanh(x)² is a square.
        inside = (
            function == "log"
            and argument.kind != "sub"
            and str(argument.script("sup")) not in ("2", "T", "⊤")
        )
        if not context.reading.either(
            ("power", argument),
            inside,
            f"the power after {function} belongs to " + ("its value" if inside else "its argument"),
        ):
            argument, outer = argument.base, argument
    items = argument[0].items if _is_bracket(argument) and argument.kind == "group" else (argument,)
    if function == "diag" and len(items) > 1:
        values = [context.value(group(argument[0]), scope)]
    else:
        values = [context.value(item, scope) for item in items]
    if function == "diag" and not values[0].indices:
        loose = [i for i in context.free.values() if i in free(values[0].body)]
        values = [Matrix(values[0].body, loose[-1]).fresh()] if loose else values
    value = applied(context, function, values)
    if function == "log" and below is not None and str(below) != "e":
        value = value.map(lambda log: log / sp.log(context.scalar(below, scope)))
    if above is not None:
        if str(above) == "-1":
            raise FormulaError(f"the inverse of {function} is not supported")
        value = operated(context, value, (above,), scope, node)
    return value if outer is None else with_postfix(context, value, outer, scope), end


def _limit(context: Context, below: Node | None, body: Factors, scope: Scope) -> Matrix:
    if below is None or below.kind != "relation" or below.text != "→":
        raise FormulaError("a limit needs a variable and a point")
    variable, (sign, target) = sp.Dummy(real=True), below[1].terms[0]
    point = (
        sp.oo * (1 if sign == "+" else -1)
        if target.text == "∞"
        else context.scalar(below[1], scope)
    )
    inner = replace(scope, values={**scope.values, below[0]: Matrix(variable)})
    return product_value(context, body, inner).map(
        lambda formula: limit(realised(formula), variable, point)
    )


def _differentiated(
    context: Context, factors: Factors, position: int, scope: Scope
) -> tuple[Matrix, int]:
    node = factors[position]
    start = position + 1 + (position + 1 < len(factors) and factors[position + 1].kind == "op")
    end = _reach(context, factors, start, scope, True, "∇" if node.base.text == "∇" else "∂")
    operand = product(*factors[start:end])
    if node.base.kind == "derivative":
        variables = list(node.base.children[1:])
    else:
        below, above = node.script("sub"), node.script("sup")
        if below is None and node.base.text == "∂":
            raise FormulaError("it is not clear what ∂ differentiates by")
        if below is not None and below.kind == "name" and below.text in context.scripts.sure:
            below = Node("sub", "", (gradient_variable(context, operand).base, below))
        variables = (
            [gradient_variable(context, operand)]
            if below is None
            else [f for item in below.items for f in item.factors]
        )
        if len(variables) > 1 and str(above) != "2" and len(set(variables)) > 1:
            raise FormulaError(f"a gradient in several variables, {below}, is not supported")
        variables *= 2 if str(above) == "2" and len(variables) == 1 else 1
    value = derivative(
        context, lambda s: product_value(context, factors[start:end], s), operand, variables, scope
    )
    return value.T if str(node.script("sup")) in ("T", "⊤") else value, end


def _differential(
    context: Context, factors: Factors, position: int, scope: Scope
) -> tuple[Matrix, int]:
    end = _reach(context, factors, position + 1, scope, False, "d")
    operand = factors[position + 1 : end]
    return differential(
        context, lambda s: product_value(context, operand, s), product(*operand), scope
    ), end


def _unbound_letters(context: Context, body: Node, scope: Scope) -> list[str]:
    indices = [
        str(index)
        for symbol in context.survey.definitions.symbols_in(body)
        for index in symbol.indices
        if index.kind == "name"
    ]
    inner = {
        str(index)
        for node in body.walk()
        if node.base.text in ("∑", "∏")
        for index in bound_by(node)
    }
    letters = [
        letter
        for letter in dict.fromkeys(indices)
        if letter not in inner
        and letter not in context.scripts.sizes - context.scripts.sure
        and letter != "y"
    ]
    return sorted(
        letters,
        key=lambda letter: (
            letter in scope.indices or letter in context.free,
            letter not in context.survey.row_letters,
        ),
    )


def _big_operator(context: Context, node: Node, body: Factors, scope: Scope) -> Matrix:
    kind = Total if node.base.text == "∑" else Prod
    below, above, letters = node.script("sub"), node.script("sup"), list(map(str, bound_by(node)))
    if not letters:
        found = _unbound_letters(context, product(*body), scope)
        letters = (
            [
                context.reading.choose(
                    ("summed", body), *(Option(v, f"the sum runs over {v}") for v in found[:3])
                )
            ]
            if found
            else ["§"]
        )
    first: Node | None = below if below is not None and below.kind == "number" else None
    conditions = []
    for item in below.items if below is not None else ():
        if (
            item.kind == "relation"
            and item.text == "="
            and str(item[0]) in letters
            and not item[1].names - context.scripts.sizes - {"y"}
            and first is None
            and "y" not in item[1].names
        ):
            first = item[1]
        elif item.kind == "relation" and item[0].kind == "relation" and item[0][0].kind == "number":
            first, above = item[0][0], item[1]
        elif item.kind == "relation" and item.text == "∈":
            if item[1].kind == "group" and len(item[1][0].items) > 1:
                first, above = item[1][0].items[0], item[1][0].items[-1]
            elif item[1].names & {*scope.indices, *context.scripts.sure}:
                raise FormulaError(f"a sum over the set {item[1]} is not supported")
        elif item.kind == "relation":
            conditions.append(
                replace(item, text="≥")
                if item.text == "=" and str(item[0]) in letters and above is not None
                else item
            )
    if (
        above is not None
        and above.kind == "name"
        and (
            above.text in scope.indices
            or above.text in "ijk"
            and above.text in context.scripts.summed
            and above.text not in letters
            and above.text in context.free
        )
    ):
        conditions, above = [*conditions, Node("relation", "≤", (bound_by(node)[0], above))], None
    if above is not None and any(
        context.scripts.symbol(n).indices
        for _, n in above.bare.terms
        if n.base.kind == "name" and n.base.text == "y"
    ):
        raise FormulaError("a range that depends on the data is not supported")
    span: Axis | None = None if above is None else context.span(first, above)
    indices = {
        letter: Index(letter, context.axis(span, letter, exact=first is not None))
        for letter in letters
    }
    inner = replace(scope, indices={**scope.indices, **indices})
    if letters == ["§"]:
        inner = replace(inner, row=indices["§"])
    elif scope.row is not None and set(letters) & context.survey.row_letters:
        inner = replace(inner, row=None)
    value = product_value(context, body, inner)
    if (
        letters == ["§"]
        and value.indices
        and indices["§"] not in free(value.body)
        and kind is Total
    ):
        return value.sum()
    keep = sp.Mul(*(relation_holds(context, condition, inner).body for condition in conditions))
    term = value.body * keep if kind is Total else Power(value.body, keep)
    for letter, index in reversed(indices.items()):
        if index not in free(term) and product(*body).names - context.scripts.sizes:
            if (
                span is None
                or letter in context.survey.row_letters
                and not context.survey.slot_letters
            ):
                context.reading.doubts.append(f"nothing under the sum depends on {letter}")
        term = kind(term, index)
    return Matrix(term, value.row, value.column)
