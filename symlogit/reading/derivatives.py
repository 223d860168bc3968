"""Derivatives and differentials, also with respect to quantities that have definitions."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import sympy as sp

from symlogit.algebra.calculus import (
    differentiate,
    free,
    free_indices,
    rebuilt,
    require_tractable_derivative,
    rewrite,
    subexpressions,
    substitute,
    total,
)
from symlogit.algebra.deferred import divided
from symlogit.algebra.matrices import Matrix
from symlogit.algebra.nodes import Array, Axis, Binder, Entry, Index
from symlogit.errors import ShapeError
from symlogit.reading.choices import Option
from symlogit.reading.context import Context, Scope
from symlogit.reading.names import located
from symlogit.reading.operations import COLUMN, ROW, TABLE
from symlogit.reading.symbols import PRIME, TRANSPOSE
from symlogit.reading.syntax import Node, name
from symlogit.reading.tokens import FormulaError

Operand = Callable[[Scope], Matrix]
_CANONICAL = [Index("b", Axis.of("any")) for _ in range(40)]


@dataclass(frozen=True)
class _Variable:
    """`target` has entries that can be differentiated by. For a defined quantity they are those of
    a change that is added to it, and set to zero afterwards."""

    node: Node
    target: Matrix
    plain: Matrix
    change: str | None


def _variable(context: Context, node: Node, scope: Scope) -> tuple[_Variable, Scope]:
    plain = context.value(node, scope)
    if isinstance(plain.body, Entry) or (
        plain.body.is_Symbol and not isinstance(plain.body, Index)
    ):
        return _Variable(node, plain, plain, None), scope
    change = f"change {len(context.arrays)}"
    symbol = located(context.scripts.symbol(node), scope) if node.base.kind == "name" else None
    if (
        symbol is not None
        and set(symbol.operations) <= {TRANSPOSE, PRIME}
        and node not in scope.values
    ):
        scope = replace(
            scope, perturbed=(*scope.perturbed, (context.survey.family(symbol.name), Array(change)))
        )
        moved = context.value(node, scope)
        for entry in (
            e
            for e in sp.Add.make_args(moved.body)
            if isinstance(e, Entry) and e.array.name == change
        ):
            return _Variable(
                node,
                Matrix(entry, moved.row, moved.column),
                Matrix(moved.body - entry, moved.row, moved.column),
                change,
            ), scope
    positions = list(free_indices(plain.body))
    target = Matrix(
        context.entry(context.array(change, len(positions)), positions), plain.row, plain.column
    )
    return _Variable(node, target, plain, change), replace(
        scope, values={**scope.values, node: plain + target}
    )


def _canonical(expr: sp.Expr) -> sp.Expr:
    """Bound indices named by their depth, so that equal sums are equal trees."""

    def rule(node: sp.Basic) -> sp.Basic:
        if not isinstance(node, Binder):
            return node
        depth = sum(
            isinstance(inner, Index) and inner in _CANONICAL for inner in subexpressions(node.body)
        )
        return node.xreplace(dict(zip(node.bound, _CANONICAL[depth:], strict=False)))

    return rewrite(expr, rule)


def _folded(context: Context, expr: sp.Expr, variable: _Variable) -> sp.Expr:
    """Add the change wherever the variable's formula stands written out."""
    pattern, own = variable.plain.body, free_indices(variable.plain.body)
    arrays = free(pattern).difference(own)

    def visit(node: sp.Basic) -> sp.Basic:
        if not isinstance(node, sp.Expr) or not arrays <= free(node):
            return node
        terms = set(sp.Add.make_args(_canonical(node)))
        for indices, sign in itertools.product(
            itertools.permutations(free_indices(node), len(own)), (1, -1)
        ):
            renaming = dict(zip(own, indices, strict=True))
            if set(sp.Add.make_args(_canonical(sign * substitute(pattern, renaming)))) <= terms:
                for old, new in renaming.items():
                    old.axis.join(new.axis)
                return node + sign * substitute(variable.target.body, renaming)
        return rebuilt(node, visit)

    return visit(expr) if len(own) < 4 else expr


def _slope(
    context: Context, body: sp.Expr, variable: _Variable, operand: Node, scope: Scope
) -> sp.Expr:
    """The derivative of one entry by the variable's general entry."""
    target = variable.target.body
    array = target.array if isinstance(target, Entry) else target
    if array not in free(body) and variable.change:
        # Something like σ² or log σ is a function of one unknown, so the chain rule inverts it.
        unknowns = [e for e in subexpressions(variable.plain.body) if isinstance(e, Entry)]
        single = (
            len(unknowns) == 1
            and not variable.plain.indices
            and set(free_indices(unknowns[0])) <= free(variable.plain.body)
        )
        if single and unknowns[0].array in free(body):
            return divided(
                differentiate(body, unknowns[0]), differentiate(variable.plain.body, unknowns[0])
            )
        body = _folded(context, body, variable)
    if array not in free(body):
        _note_independence(context, operand, variable, scope)
    return differentiate(body, target)


def _note_independence(context: Context, operand: Node, variable: _Variable, scope: Scope) -> None:
    head = operand.bare.factors[0]
    named = (
        head.base.kind == "name"
        and len(operand.bare.factors) <= 2
        and operand.bare.factors[-1].kind in ("group", head.kind)
    )
    if named and variable.node.base.kind == "name":
        symbol, by = (
            located(context.scripts.symbol(node), scope) for node in (head, variable.node)
        )
        undefined = not context.survey.definitions.lookup(symbol.stem)
        if (
            symbol.name in context.survey.objectives
            and not symbol.indices
            and (undefined or by.layer or variable.change)
        ):
            context.upstream[symbol.name][context.survey.family(by.name)] = (variable.node, scope)
            return
    if named or variable.change:
        context.reading.doubts.append(f"nothing says how {operand} depends on {variable.node}")


def _prepared(
    context: Context, operand: Operand, node: Node, nodes: list[Node], scope: Scope
) -> tuple[Matrix, list[_Variable]]:
    variables = []
    for variable_node in nodes:
        variable, scope = _variable(context, variable_node, scope)
        fresh = {index: index.fresh() for index in variable.target.indices}
        target, plain = (
            Matrix(substitute(m.body, fresh), *(i and fresh.get(i) for i in (m.row, m.column)))
            for m in (variable.target, variable.plain)
        )
        variables.append(replace(variable, target=target, plain=plain))
    head = node.bare.factors[0]
    if (
        head.base.kind == "name"
        and (objective := located(context.scripts.symbol(head), scope).name)
        in context.survey.objectives
    ):
        if (
            len(node.bare.factors) == 2
            and (objective in context.opaque or not context.survey.definitions.lookup(objective))
            and len(nodes) == 1
            and objective not in "fgh"
        ):
            return context.value(head, scope), variables
        if objective in context.opaque and len(nodes) > 1:
            context.reading.doubts.append(f"{objective} is never defined")
            context.restricted = True
    return operand(scope), variables


def _unperturbed(expr: sp.Expr, variables: list[_Variable]) -> sp.Expr:
    changes = {variable.change for variable in variables}
    if changes == {None}:
        return expr
    return rewrite(
        expr,
        lambda node: sp.S.Zero if isinstance(node, Entry) and node.array.name in changes else node,
    )


def derivative(
    context: Context, operand: Operand, node: Node, variables: list[Node], scope: Scope
) -> Matrix:
    value, prepared = _prepared(context, operand, node, variables, scope)
    for number, variable in enumerate(prepared):
        require_tractable_derivative(value.body, number + 1)
        value = _laid_out(
            context,
            value,
            variable.target,
            _slope(context, value.body, variable, node, scope),
            number > 0,
        )
    return value.map(lambda body: _unperturbed(body, prepared))


def _laid_out(
    context: Context, value: Matrix, variable: Matrix, body: sp.Expr, second: bool
) -> Matrix:
    reading = context.reading
    if not variable.indices:
        return Matrix(body, value.row, value.column)
    if not value.indices:
        gradient = Matrix(body, variable.row, variable.column)
        if variable.layout == TABLE:
            unusual = not context.facts.mentions("numerator|分子")
            return (
                gradient.T
                if reading.either(
                    ("document", "matrix layout"),
                    False,
                    "a derivative by a matrix is transposed",
                    unusual,
                )
                else gradient
            )
        return (
            gradient.T
            if variable.layout == COLUMN
            and reading.either("gradient rows", False, "a gradient is a row")
            else gradient
        )
    forms = [Option("entrywise", "a derivative of like shapes is taken entry by entry")] * (
        value.layout == variable.layout
    )
    if len(value.indices) == len(variable.indices) == 1:
        by_row = value.layout == ROW and variable.layout == COLUMN
        if not second and not by_row and variable.layout != ROW:
            by_row = reading.either(
                ("document", "jacobian"),
                context.facts.mentions("denominator layout|分母布局"),
                "Jacobians have the other layout",
            )
        forms.insert(0, Option("by row" if by_row else "by column"))
    if not forms:
        raise ShapeError("a derivative with more than two dimensions is not a matrix")
    form = reading.choose(("layout", value.layout, variable.layout), *forms)
    if form == "entrywise":
        for mine, theirs in zip(value.indices, variable.indices, strict=True):
            mine.axis.join(theirs.axis)
        return Matrix(
            substitute(body, dict(zip(variable.indices, value.indices, strict=True))),
            value.row,
            value.column,
        )
    jacobian = Matrix(body, value.indices[0], variable.indices[0])
    return jacobian.T if form == "by row" else jacobian


def linked(nodes: list[Node]) -> list[Node] | None:
    """Derivatives in the order of a chain rule, if they form one."""
    for order in (
        itertools.permutations(nodes)
        if 1 < len(nodes) < 6 and all(len(n.children) == 2 for n in nodes)
        else ()
    ):
        if all(a[1] == b[0].bare.factors[0] for a, b in itertools.pairwise(order)):
            return list(order)
    return None


def chained(context: Context, nodes: list[Node], scope: Scope) -> Matrix:
    """A chain rule, summed over each intermediate's entries whatever the layouts."""
    result, body, shared = Matrix(sp.S.One), sp.S.One, Matrix(sp.S.One)
    for number, node in enumerate(nodes):
        value, (variable,) = _prepared(
            context, functools.partial(context.value, node[0]), node[0], [node[1]], scope
        )
        slope = _unperturbed(_slope(context, value.body, variable, node[0], scope), [variable])
        if number == 0:
            result, body = value, slope
        else:
            if len(value.indices) != len(shared.indices):
                raise ShapeError(f"{node[0]} has two shapes")
            for mine, theirs in zip(value.indices, shared.indices, strict=True):
                mine.axis.join(theirs.axis)
            body = total(
                body * substitute(slope, dict(zip(value.indices, shared.indices, strict=True))),
                *shared.indices,
            )
        shared = variable.target
    return _laid_out(context, result, shared, body, False)


def differential(context: Context, operand: Operand, node: Node, scope: Scope) -> Matrix:
    """The variables that move are those that the step, or else the document, takes d of."""
    value = operand(scope)
    definitions = context.survey.definitions

    def unknown(names: set[str]) -> set[str]:
        return {
            context.survey.family(n)
            for n in names
            if not any(not d.is_layout for d in definitions.lookup(n.partition("^")[0]))
        }

    here = unknown(context.survey.differentials_in(context.sides))
    anywhere = unknown(context.survey.differentials) or unknown(set(definitions.variables))
    moving = context.reading.choose(
        "moving",
        Option(here or anywhere),
        Option(anywhere, "all the document's variables move")
        if here and here != anywhere
        else None,
    )
    if (
        node.bare.base.kind == "name"
        and (objective := context.scripts.symbol(node.bare).name) in context.survey.objectives
        and not definitions.lookup(objective)
    ):
        context.upstream.setdefault(objective, {})
    change = sp.S.Zero
    for (family, rank), array in list(context.arrays.items()):
        if (
            array in free(value.body)
            and (family in moving or not moving)
            and array not in context.directions.values()
            and not family.startswith(("∂", "change"))
        ):
            indices = [Index("d", context.slot(array, slot)) for slot in range(rank)]
            direction = context.directions.setdefault(array, context.array(f"d{family}", rank))
            change += total(
                differentiate(value.body, array[tuple(indices)])
                * context.entry(direction, list(indices)),
                *indices,
            )
    if change == 0 and node.bare.base.kind == "name":
        context.reading.doubts.append(f"nothing says how {node} varies")
    return Matrix(change, value.row, value.column)


def gradient_variable(context: Context, operand: Node) -> Node:
    """What a bare ∇ differentiates by."""
    factors = operand.bare.factors
    if len(factors) > 1 and factors[1].base.kind == "group" and factors[0].base.kind == "name":
        items = [item for item in factors[1].base[0].items if item.base.kind == "name"]
        parameters = [item for item in items if item.base.text[0] in "wθβW"]
        if items and (
            parameters
            or len(items) == 1
            and items[0].base.text != "x"
            or not set(context.survey.ranks) & set("wθβW")
        ):
            return (parameters or items)[0]
    for definition in context.survey.definitions.lookup(factors[0].base.text)[:1]:
        for parameter in (definition.head.parameters or ())[:1]:
            if parameter.kind == "name" and parameter.text not in "xy":
                return parameter
    usual = [
        letter
        for letter in dict.fromkeys([*context.survey.definitions.variables, *"wθβWx"])
        if letter in context.survey.ranks and len(letter) == 1
    ]
    if not usual:
        raise FormulaError("it is not clear what ∇ differentiates by")
    return context.reading.choose(
        ("∇", operand),
        *(Option(name(letter), f"∇ differentiates by {letter}") for letter in usual[:3]),
    )
