"""The value of a symbol or a call: which of its definitions applies, if any."""

import unicodedata
from dataclasses import replace

import sympy as sp

from symlogit.algebra.calculus import substitute
from symlogit.algebra.matrices import Matrix
from symlogit.algebra.nodes import Array, size_symbol
from symlogit.reading.choices import Option
from symlogit.reading.context import Context, Scope
from symlogit.reading.expansion import (
    expanded,
)
from symlogit.reading.heads import Definition, arguments, outcome, subject
from symlogit.reading.primitives import (
    equal,
    primitive,
    special,
)
from symlogit.reading.symbols import Layer, Symbol
from symlogit.reading.syntax import ONE, Node, fraction, group, name, product
from symlogit.reading.tokens import FormulaError

MAX_DEFINITION_DEPTH = 30
MAX_ALTERNATIVES = 4


def located(symbol: Symbol, scope: Scope) -> Symbol:
    """The symbol with the layer that an enclosing definition was applied to."""
    if symbol.layer is not None and symbol.layer.letter in scope.layers:
        outer = scope.layers[symbol.layer.letter]
        return replace(symbol, layer=Layer(outer.letter, outer.offset + symbol.layer.offset))
    return symbol


def symbol_value(
    context: Context, symbol: Symbol, scope: Scope, call: Node | None = None, primes: int = 0
) -> Matrix:
    """Without the symbol's own operations. `primes` are derivatives in a call's one argument."""
    symbol, bare = located(symbol, scope), name(symbol.stem)
    if call is None and symbol.layer is None:
        if (bound := _bound(context, symbol, scope)) is not None:
            return bound
        if not symbol.indices and not symbol.wide:
            if symbol.stem in scope.indices:
                return Matrix(scope.indices[symbol.stem])
            if symbol.stem in context.scripts.sizes and not context.survey.definitions.lookup(
                symbol.stem
            ):
                return Matrix(size_symbol(symbol.stem))
    family = context.survey.family(symbol.name)
    context.touched.add(family)
    if symbol.name in context.opaque:
        return _generic_objective(context, symbol.name, scope)
    inner = replace(scope, perturbed=tuple(p for p in scope.perturbed if p[0] != family))
    key = (symbol, call, primes, inner.key)
    if key not in context.expansions:
        before, context.touched = context.touched, set()
        context.expansions[key] = (
            _defined(context, symbol, family, inner, call, primes),
            context.touched,
        )
        context.touched = before
    found, touched = context.expansions[key]
    context.touched |= touched
    if found is None:
        if call is not None:
            raise UndefinedCall(bare.text)
        if mean := _sample_mean(context, symbol):
            context.reading.notes.append(f"{symbol.name} is the mean of {symbol.name[0]}")
            return context.value(mean, scope)
        return special(context, symbol, scope) or primitive(context, symbol, scope)
    value, positions = found
    for perturbed, change in scope.perturbed:
        if perturbed == family:
            value = value + Matrix(
                context.entry(context.array(change.name, len(positions)), positions),
                value.row,
                value.column,
            )
    return value


def _sample_mean(context: Context, symbol: Symbol) -> Node | None:
    """x̄ needs no definition, where the document sums over some xᵢ."""
    survey, spelled = context.survey, unicodedata.normalize("NFD", symbol.name)
    letter, accents = spelled[0], spelled[1:]
    if (
        accents != "\u0304"
        or symbol.indices
        or letter not in survey.indexed
        or symbol.name in survey.definitions.variables
    ):
        return None
    for index in sorted(survey.slot_letters[letter][0] & survey.bounds.keys()):
        total, kind = survey.bounds[index], "sup" if letter in survey.raised else "sub"
        entry = Node(
            kind,
            "",
            (
                Node("name", letter, bold=symbol.wide),
                group(name(index)) if kind == "sup" else name(index),
            ),
        )
        total = total.rewritten(lambda node: Node("mark", "∑") if node.text == "∏" else None)
        return fraction(product(total, entry), total.script("sup") or ONE)
    return None


class UndefinedCall(Exception):  # noqa: N818
    """The name before a bracket has no definition that fits."""


def _bound(context: Context, symbol: Symbol, scope: Scope) -> Matrix | None:
    value = scope.values.get(name(symbol.stem))
    if value is None or symbol.raised or len(symbol.indices) > len(value.indices):
        return None
    picked = dict(
        zip(
            value.indices,
            (context.position_of(index, scope) for index in symbol.indices),
            strict=False,
        )
    )
    for index, position in picked.items():
        context.link(position, index.axis)
    rest = [index for index in value.indices if index not in picked]
    return Matrix(substitute(value.body, picked), *rest) if picked else value


def _fits(
    definition: Definition, symbol: Symbol, call: Node | None, lowest: dict[str, int]
) -> bool:
    formal = definition.head.symbol
    if formal.layer != symbol.layer:
        if (
            formal.layer is None
            or symbol.layer is None
            or formal.layer.letter in ("", "L", "T", "N")
        ):
            return False
    if symbol.layer and formal.layer and formal.layer.letter not in ("", "L"):
        # A recursion over layers is followed only down to the lowest layer that the step mentions.
        if symbol.layer.offset < lowest.get(
            symbol.layer.letter, 1 if not symbol.layer.letter else 0
        ):
            return False
    if any(
        not f.names and f != a
        for f, a in zip(formal.indices, (*symbol.indices, None, None, None), strict=False)
    ):
        return False
    if (
        definition.head.event is not None
        and call is not None
        and definition.head.event.kind == "name"
        and call[0].items[0].kind in ("sub", "sup")
    ):
        if any(
            factor.base.text == "∏" for body in definition.bodies[:1] for factor in body.factors
        ):
            return False  # the probability of a whole sample is not that of one row
    return definition.head.event is None or (
        call is not None
        and subject(definition.head.parameters or ()) == subject(arguments(call)[0])
    )


def _candidates(
    context: Context, symbol: Symbol, family: str, scope: Scope, call: Node | None
) -> list[Definition]:
    """The definitions that could apply, the likeliest first."""
    definitions, stems = context.survey.definitions, [symbol.stem]
    if (
        call is not None
        and symbol.letter in ("P", "p", "Pr", "Prob", "prob")
        and arguments(call)[1] is not None
    ):
        stems = ["P(·)", symbol.stem]
    capital = symbol.stem[0].upper() + symbol.stem[1:]
    if family != symbol.name:
        stems.append(family.partition("^")[0])
    elif (
        capital != symbol.stem
        and context.survey.family(symbol.name[0].upper() + symbol.name[1:]) == family
    ):
        stems.append(capital)
    lowest: dict[str, int] = {}
    for other in (s for side in context.sides for s in definitions.symbols_in(side) if s.layer):
        assert other.layer is not None
        lowest[other.layer.letter] = min(
            lowest.get(other.layer.letter, other.layer.offset), other.layer.offset
        )
    lowest.pop("", None)
    found = [
        (rank, d)
        for rank, stem in enumerate(stems)
        for d in definitions.near(stem, context.position)
        if d is not context.excluded
        and _fits(d, symbol, call, lowest)
        and (d, symbol.layer) not in scope.expanding
        and not (call is not None and d.abbreviates_call)
        and (d.position <= context.position or d.role in ("defines", "models"))
        and not any(
            e.head.stem == d.head.stem
            and not e.abbreviates_call
            and layer == symbol.layer
            and e.head.event is None
            and len(e.head.symbol.indices) == len(d.head.symbol.indices)
            for e, layer in scope.expanding
        )
        and not (
            d.is_layout
            and (
                rank
                or symbol.indices
                or d.head.symbol.stem.lower() in {s.lower() for s in d.bodies[0].names}
                and d.head.symbol.stem.islower()
            )
        )
    ]

    def order(item: tuple[int, Definition]) -> tuple[object, ...]:
        rank, d = item
        scalar_use = len(d.head.symbol.indices) != len(symbol.indices)
        return (
            d.role != "defines",
            d.head.symbol.layer != symbol.layer,
            d.position > context.position,
            rank,
            scalar_use,
            abs(d.position - context.position),
        )

    return [definition for _, definition in sorted(found, key=order)]


def _defined(
    context: Context, symbol: Symbol, family: str, scope: Scope, call: Node | None, primes: int
) -> tuple[Matrix, list[sp.Expr]] | None:
    if not (
        call
        or context.survey.definitions.lookup(symbol.stem)
        or symbol.stem.swapcase()[0] + symbol.stem[1:] in context.survey.definitions.by_stem
    ):
        return None
    candidates = _candidates(context, symbol, family, scope, call)
    if not candidates:
        return None
    if len(scope.expanding) > MAX_DEFINITION_DEPTH:
        raise FormulaError(f"definitions are nested more than {MAX_DEFINITION_DEPTH} deep")
    if call is not None and candidates[0].head.event is not None:
        candidates = [d for d in candidates if d.head.event is not None]
        event = arguments(call)[1]
        exact = [
            d
            for d in candidates
            if outcome(d.head.event) == outcome(event)
            and (outcome(event) or _has_value(d.head.event) == _has_value(event))
        ]
        general = [d for d in candidates if outcome(d.head.event) is None]
        if not exact and not general:
            return _by_outcomes(context, symbol, candidates, scope, call), []
        candidates = exact or general
    line = {
        d: d.sides[0].source.place(d.sides[0].span[0]).line for d in candidates[:MAX_ALTERNATIVES]
    }
    options: list[Option[Definition | None]] = [
        Option(d, f"{symbol.name} is as on line {n}") for d, n in line.items()
    ]
    if call is None:
        lifted = (
            len(symbol.indices) > len(candidates[0].head.symbol.indices)
            and not candidates[0].is_vector
        )
        noise = candidates[0].role == "models" and not any(
            candidates[0].bodies[0].terms[-1][1].base.text in side.names for side in context.sides
        )
        data = (
            noise
            or symbol.letter in ("y", "t", "Y")
            and lifted
            and bool(scope.expanding)
            or symbol.name in context.facts.domains
            and symbol.letter in "yt"
        )
        if (
            lifted
            or symbol.letter in "ytY"
            or (
                symbol.name in context.survey.definitions.variables
                and (len(candidates[0].bodies[0].names) < 2 if candidates[0].bodies else True)
                or symbol.letter in "wθβμσb"
            )
        ):
            options.insert(
                0 if data else len(options),
                Option(None, f"{symbol.name} is a variable of its own here"),
            )
    definition = context.reading.choose(
        ("meaning", symbol.name, len(symbol.indices), call and outcome(arguments(call)[1])),
        *options,
    )
    if definition is None:
        return None
    context.reading.uses_definitions = True
    if definition.role == "contradicts":
        context.reading.notes.append(f"{symbol.name} is as on line {line[definition]}")
    try:
        return expanded(context, definition, symbol, family, scope, call, primes)
    except FormulaError as error:
        if call is not None or "more than" in str(error):
            raise
        context.reading.doubts.append(
            f"the definition of {symbol.name} on line {line[definition]} could not be read: {error}"
        )
        return None


def _has_value(event: Node | None) -> bool:
    return event is not None and event.kind == "relation"


def _by_outcomes(
    context: Context, symbol: Symbol, cases: list[Definition], scope: Scope, call: Node
) -> Matrix:
    """P(y | x), where only P(y = 1 | x) and perhaps P(y = 0 | x) are given."""
    event = arguments(call)[1]
    assert event is not None
    known = {}
    for case in reversed(cases):
        at = outcome(case.head.event)
        assert at is not None
        known[context.scalar(at if not at.names else at[1], scope)] = expanded(
            context, case, symbol, "", scope, call, 0
        )[0].body
    asked = context.scalar(event[1] if _has_value(event) or outcome(event) else event, scope)
    if len(known) > 2 or (asked.is_number and len(known) > 1):
        raise FormulaError(f"P({event}) is never defined")
    (last, value), *others = sorted(known.items(), reverse=True)
    holds = equal(context, asked, last)
    for other, _ in others:
        equal(context, asked, other)
    return Matrix(holds * value + (1 - holds) * (others[0][1] if others else 1 - value))


def _generic_objective(context: Context, objective: str, scope: Scope) -> Matrix:
    """To first order, any function of some variables is a weighted sum of the last of them."""
    values, uses = {}, {}
    for family, (node, where) in context.opaque[objective].items():
        symbol = located(context.scripts.symbol(node), where)
        letters = {f"§{n}": context.index() for n in range(len(symbol.indices))}
        whole = replace(symbol, indices=tuple(map(name, letters)), operations=())
        before, context.touched = context.touched, set()
        value = symbol_value(
            context, whole, replace(scope, indices={**scope.indices, **letters}, layers={})
        )
        values[family], uses[family] = (
            (value, [*letters.values(), *value.indices]),
            context.touched - {family},
        )
        context.touched |= before
    last = [family for family in values if not any(family in used for used in uses.values())]
    if len(last) == len(values):
        context.reading.doubts.append(f"{objective} is never defined in terms of {', '.join(last)}")
    total = sp.S.Zero
    for family in last:
        value, indices = values[family]
        weights: Array = context.array(f"∂{objective}/∂{family}", len(indices))
        term = context.entry(weights, list(indices)) * value.body
        for index in indices:
            term = Matrix(term, index).sum().body
        total += term
    return Matrix(total)
