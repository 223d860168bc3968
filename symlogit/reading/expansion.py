"""Write a definition out, with the indices and arguments of one of its uses in place."""

from dataclasses import replace

import sympy as sp

from symlogit.algebra.calculus import differentiate, free, subexpressions, substitute
from symlogit.algebra.matrices import Matrix
from symlogit.algebra.nodes import Index, Smooth
from symlogit.errors import ShapeError
from symlogit.reading.context import Context, Scope
from symlogit.reading.heads import Definition, arguments
from symlogit.reading.primitives import (
    current_row,
    one_row,
    positions_of,
    shaped,
)
from symlogit.reading.symbols import Layer, Symbol
from symlogit.reading.syntax import Node, name
from symlogit.reading.tokens import FormulaError


def expanded(
    context: Context,
    definition: Definition,
    symbol: Symbol,
    family: str,
    scope: Scope,
    call: Node | None,
    primes: int,
) -> tuple[Matrix, list[sp.Expr]]:
    """The value, and the positions that identify its entry among all those of the symbol."""
    formal = definition.head.symbol
    inner = replace(scope, expanding=(*scope.expanding, (definition, symbol.layer)))
    if formal.layer and symbol.layer and formal.layer.letter:
        inner = replace(
            inner,
            layers={
                **scope.layers,
                formal.layer.letter: Layer(
                    symbol.layer.letter, symbol.layer.offset - formal.layer.offset
                ),
            },
        )
    if call is not None:
        inner = _with_arguments(context, definition, call, scope, inner)
    count = len(formal.indices)
    if formal.name == symbol.name or formal.indices:
        if len(symbol.indices) <= count:
            positions, fresh = _formal_positions(context, symbol, formal, family, scope, inner)
            bound = {str(f): p for f, p in zip(formal.indices, positions, strict=True) if f.names}
            inner = replace(inner, indices={**inner.indices, **bound})
            if count and str(formal.indices[0]) in context.survey.row_letters:
                inner = replace(inner, row=positions[0])
            value = _body(context, definition, inner, call, scope, primes)
            if (
                inner.row is not None
                and not count
                and not free(inner.row).isdisjoint(free(value.body))
            ):
                positions = [inner.row]
            if (
                symbol.name in context.survey.certainly_wide
                and symbol.wide
                and not value.indices
                and not fresh
                and call is None
            ):
                if not count and (
                    rows := _over_rows(context, definition, symbol, family, scope, inner)
                ):
                    return rows
                for _, term in definition.bodies[0].terms:  # a vector is a sum of vectors
                    if term.base.kind == "name":
                        part = context.scripts.symbol(term)
                        context.hints[part.name] = len(part.indices) + 1
            if not fresh:
                return value, [*positions, *value.indices]
            if len(fresh) + len(value.indices) > 2:
                raise FormulaError(f"{symbol.name} would have more than two dimensions")
            return shaped(context, symbol, family, value.body, [*fresh, *value.indices]), [
                *positions,
                *value.indices,
            ]
    return _picked(context, definition, symbol, family, scope, inner, call, primes)


def _over_rows(
    context: Context,
    definition: Definition,
    symbol: Symbol,
    family: str,
    scope: Scope,
    inner: Scope,
) -> tuple[Matrix, list[sp.Expr]] | None:
    """A formula for one observation, collected over all of them."""
    row = context.index()
    value = _body(context, definition, replace(inner, row=row), None, scope, 0)
    if row not in free(value.body) or len(value.indices) > 1:
        return None
    return shaped(context, symbol, family, value.body, [row, *value.indices]), [row, *value.indices]


def _formal_positions(
    context: Context, symbol: Symbol, formal: Symbol, family: str, scope: Scope, inner: Scope
) -> tuple[list[sp.Expr], list[Index]]:
    """A name without its indices stands for all entries, or for the one under discussion."""
    count = len(formal.indices)
    if len(symbol.indices) == count:
        return [context.position_of(index, scope) for index in symbol.indices], []
    letters = [str(index) for index in formal.indices]
    if (
        not symbol.indices
        and not symbol.wide
        and symbol.name == formal.name
        and not one_row(context, symbol, family, count, scope)
    ):
        silent = all(letter in inner.indices or letter in context.free for letter in letters)
        if context.reading.either(
            ("silent", family),
            silent,
            f"{family} alone stands for " + ("all its entries" if silent else "one entry"),
        ):
            return [context.letter(letter, inner) for letter in letters], []
    return positions_of(context, symbol, family, count, scope)


def _picked(
    context: Context,
    definition: Definition,
    symbol: Symbol,
    family: str,
    scope: Scope,
    inner: Scope,
    call: Node | None,
    primes: int,
) -> tuple[Matrix, list[sp.Expr]]:
    """More indices than the definition has: they pick an observation, or an entry of its value."""
    formal = definition.head.symbol
    given = [context.position_of(index, scope) for index in symbol.indices]
    lifted = symbol.raised > formal.raised and formal.name == symbol.name

    def evaluated(lift: bool) -> Matrix:
        bound = {str(f): p for f, p in zip(formal.indices, given[lift:], strict=False) if f.names}
        return _body(
            context,
            definition,
            replace(inner, indices={**inner.indices, **bound}, row=given[0] if lift else inner.row),
            call,
            scope,
            primes,
        )

    value = evaluated(lifted)
    if not lifted and len(given) - len(formal.indices) > len(value.indices):
        value = evaluated(lifted := True)
    elif lifted and free(given[0]).isdisjoint(free(value.body)) and value.indices:
        lifted = False  # the definition is already of all observations
    if lifted and free(given[0]).isdisjoint(free(value.body)):
        context.reading.doubts.append(
            f"it is not clear how {symbol.name} depends on {symbol.indices[0]}"
        )
    if not given and family != symbol.name:
        if (rows := _over_rows(context, definition, symbol, family, scope, inner)) is None:
            raise FormulaError(f"{symbol.name} is never defined")
        return rows
    rest = given[lifted + len(formal.indices) :]
    if len(rest) == 1 and len(value.indices) == 2:
        value = (
            value.T
            if context.reading.either(
                ("document", "columns", formal.name),
                bool(context.facts.by_columns.get(formal.name)),
                f"the vectors of {formal.name} lie the other way",
            )
            else value
        )
    elif not given and one_row(context, symbol, family, len(value.indices), scope):
        rest = [current_row(context, family, scope)]
    for index, position in zip(value.indices, rest, strict=False):
        context.link(position, index.axis)
    remaining = value.indices[len(rest) :]
    body = substitute(value.body, dict(zip(value.indices, rest, strict=False)))
    return Matrix(body, *remaining) if rest else value, [
        *given[: lifted + len(formal.indices)],
        *rest,
        *remaining,
    ]


def _with_arguments(
    context: Context, definition: Definition, call: Node, scope: Scope, inner: Scope
) -> Scope:
    actuals = arguments(call)[0]
    formals = definition.head.parameters
    if formals is None:  # h = σ(θᵀx), later written h(x⁽ⁱ⁾)
        formals = tuple(
            name(actual.base.text) if actual.base.kind == "name" else actual for actual in actuals
        )
    values, indices, row = dict(inner.values), dict(inner.indices), inner.row
    pairs = list(zip(formals, actuals, strict=False))
    if len(formals) != len(actuals):
        pairs = [(f, a) for f in formals for a in actuals if _letter(f) == _letter(a)] or pairs
    for formal, actual in pairs:
        if formal.kind == "relation":
            if formal[1].kind == "name":
                given = actual[1] if actual.kind == "relation" else actual
                indices[formal[1].text] = context.position_of(given, scope)
            formal, actual = formal[0], actual[0] if actual.kind == "relation" else actual
        elif actual.kind == "relation":
            actual = actual[1] if _letter(formal) == _letter(actual) else actual[0]
        if formal.base.kind == actual.base.kind == "name":
            old, new = context.scripts.symbol(formal), context.scripts.symbol(actual)
            if (
                old.stem.lower() == new.stem.lower()
                and old.operations == new.operations
                and old.layer == new.layer
            ):
                if len(old.indices) == len(new.indices):
                    indices |= {
                        str(f): context.position_of(a, scope)
                        for f, a in zip(old.indices, new.indices, strict=True)
                        if f.names
                    }
                    continue
                if not new.indices:
                    continue
                if new.raised or str(new.indices[0]) in context.survey.row_letters:
                    row = context.position_of(new.indices[0], scope)
                if (
                    new.stem in "wθβ"
                    and len(actuals) == 1
                    and definition.head.event is None
                    and any(
                        s.stem == old.stem and s.indices
                        for s in context.survey.definitions.symbols_in(definition.bodies[0])
                    )
                ):
                    continue  # J(θ₀, θ₁) lists the entries of J's own argument
        if actual != formal and formal.base.kind != "group":
            values[formal.bare] = context.value(actual, scope)
    return replace(inner, values=values, indices=indices, row=row)


def _letter(node: Node) -> str:
    return (node[0] if node.kind == "relation" else node).base.text.lower()


def _body(
    context: Context,
    definition: Definition,
    inner: Scope,
    call: Node | None,
    scope: Scope,
    primes: int,
) -> Matrix:
    bodies = definition.bodies
    if len(bodies) > 1 and context.reading.either(
        ("last form", definition),
        False,
        f"{definition.head.symbol.name} is the last form of its chain",
    ):
        bodies = bodies[::-1]
    error: Exception = definition.sides[0].error or FormulaError("its definition could not be read")
    vague, doubts = None, len(context.reading.doubts)
    for body in bodies:
        try:
            value = _applied(
                context, definition, body, replace(inner, statement=body), call, scope, primes
            )
        except (FormulaError, ShapeError) as failure:
            error = failure if body is bodies[0] else error
            continue
        # In L = ∏ p(yᵢ) = ∏ …, it is the later side that says what p is.
        if not unknown_densities(value.body):
            if vague is not None:
                del context.reading.doubts[doubts:]
            return value
        vague = vague or value
    if vague is None:
        raise error
    return vague


def unknown_densities(expr: sp.Expr) -> set[str]:
    functions = {
        node.args[0].name
        for node in subexpressions(expr)
        if isinstance(node, Smooth) and not any(node.orders)
    }
    return {
        function for function in functions if function.partition("_")[0] in ("p", "P", "Pr", "f")
    }


def _applied(
    context: Context,
    definition: Definition,
    body: Node,
    inner: Scope,
    call: Node | None,
    scope: Scope,
    primes: int,
) -> Matrix:
    """A formula in a single number acts on each entry of a vector."""
    parameters = definition.head.parameters or ()
    if call is None or not parameters or parameters[0].base.kind != "name":
        if primes:
            raise FormulaError(
                f"it is not clear what {definition.head.symbol.name} is differentiated by"
            )
        return context.value(body, inner)
    parameter = parameters[0]
    uses = [s for s in context.survey.definitions.symbols_in(body) if s.stem == parameter.base.text]
    scalar = (
        parameter.kind == "name"
        and not any(use.wide or use.indices for use in uses)
        and not any(n.bold for n in body.walk())
    )
    if not primes and not (
        scalar
        and len(parameters) == 1
        and uses
        and parameter.text not in "θwβ"
        and body.names - {"e", parameter.text} <= {"exp", "log", "max", "tanh", "σ", "sigmoid", "α"}
    ):
        return context.value(body, inner)
    argument, placeholder = context.value(arguments(call)[0][0], scope), sp.Dummy(real=True)
    if argument.indices and not scalar:
        raise FormulaError(f"write the derivative of {definition.head.symbol.name} with ∇ or ∂")
    formula = context.scalar(
        body, replace(inner, values={**inner.values, parameter: Matrix(placeholder)})
    )
    for _ in range(primes):
        formula = differentiate(formula, placeholder)
    return argument.map(lambda entry: substitute(formula, {placeholder: entry}))
