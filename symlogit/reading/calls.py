"""Decide whether a name before a bracket is a function, and apply one that has no definition."""

from dataclasses import replace

import sympy as sp

from symlogit.algebra.calculus import differentiate, substitute
from symlogit.algebra.matrices import Matrix
from symlogit.algebra.nodes import Smooth
from symlogit.reading.builtins import ELEMENTWISE, applied
from symlogit.reading.choices import Option
from symlogit.reading.context import Context, Scope
from symlogit.reading.heads import arguments
from symlogit.reading.names import UndefinedCall, symbol_value
from symlogit.reading.operations import operated
from symlogit.reading.primitives import equal, primitive, relation_holds
from symlogit.reading.symbols import PRIME, Symbol
from symlogit.reading.syntax import Node, name
from symlogit.reading.tokens import FormulaError
from symlogit.reading.vocabulary import FUNCTIONS

_FUNCTION_LETTERS = frozenset(["f", "g", "h", "F", "G", "φ", "ψ", "Φ", "Γ", "σ", "Λ", "Nᶜ", "S"])
_DENSITIES = {
    **dict.fromkeys(["N", "Nᶜ", "Normal"], "normal"),
    **dict.fromkeys(["Ber", "Bern", "Bernoulli"], "bernoulli"),
    **dict.fromkeys(["Poi", "Pois", "Poisson"], "poisson"),
    "B": "beta",
}
_SIGMOID_WORDS = r"sigmoid|logistic|逻辑|对数几率|S ?[型形]|logit"
_NORMAL_WORDS = r"normal|gaussian|probit|正态|高斯"


def is_call(context: Context, symbol: Symbol, bracket: Node, scope: Scope) -> bool:
    """`bracket` is the group after the name, with any scripts of its own."""
    survey, inside = context.survey, bracket.base[0]
    if name(symbol.stem) in scope.values:
        return False
    if inside.kind in ("list", "relation") or symbol.letter in FUNCTIONS.values():
        return True
    definitions = survey.definitions.lookup(symbol.stem)
    if (
        any(d.abbreviates_call for d in definitions)
        and symbol.letter not in inside.names
        and bracket.base.text == "("
    ):
        return True
    mentions_itself = any(
        s.stem == symbol.stem for s in survey.definitions.symbols_in(inside)
    ) and not any(
        f.base.text == symbol.letter and g.base.kind == "group"
        for n in inside.walk()
        if n.kind == "product"
        for f, g in zip(n.children, n.children[1:], strict=False)
    )
    lone = inside.base.kind in ("name", "number") and (
        bracket.kind == "group"
        or not inside.children
        or bool(definitions and definitions[0].head.parameters)
    )
    if any(d.head.parameters is not None for d in definitions):
        likely = not mentions_itself and (
            bracket.base.text == "(" or lone or len(inside.terms) == 1
        )
    elif definitions:
        if not lone:
            return False
        likely = bracket.base.text == "(" and inside.base.kind == "name"
    elif (
        symbol.indices
        and symbol.letter not in "fgφhpℓlL"
        or symbol.stem in context.scripts.sizes
        and not lone
    ):
        return False
    else:
        customary = symbol.letter in _FUNCTION_LETTERS and (
            symbol.stem in survey.only_called
            or symbol.letter in "σΦΓ"
            and symbol.name not in survey.scalars
        )
        primed = PRIME in symbol.operations and not survey.primes_transpose
        likely = not mentions_itself and (
            customary
            or primed
            or (lone and bracket.base.text == "(" and not symbol.wide)
            or symbol.stem in survey.only_called
            and len(symbol.letter) > 2
        )
        if not likely and symbol.stem not in survey.only_called:
            return False
    reading = "multiplies the bracket after it" if likely else "is a function"
    return context.reading.either(
        ("call", symbol.stem, bracket.base), likely, f"{symbol.name} {reading}"
    )


def called(context: Context, symbol: Symbol, bracket: Node, scope: Scope) -> Matrix:
    """`bracket` is the bare group. A prime on the name is a derivative."""
    primes = sum(operation == PRIME for operation in symbol.operations)
    rest = tuple(operation for operation in symbol.operations if operation != PRIME)
    if any(str(operation) == "-1" for operation in rest) and not symbol.wide:
        raise FormulaError(f"the inverse function of {symbol.name} is not supported")
    try:
        value = symbol_value(context, symbol, scope, bracket, primes)
    except UndefinedCall:
        value = _undefined(context, symbol, bracket, scope, primes)
    return operated(context, value, rest, scope, bracket)


def _customary(context: Context, symbol: Symbol, count: int) -> str | None:
    """The function that a letter usually stands for, or None for any function."""
    letter, mentions = symbol.letter, context.facts.mentions
    if letter in FUNCTIONS.values():
        return letter
    if count > 1:
        return _DENSITIES.get(letter)
    normal = "Φ" in context.survey.ranks or mentions(_NORMAL_WORDS)
    fixed = {
        "Γ": "gamma",
        "Φ": "the normal cdf" if not symbol.wide else None,
        "Λ": "sigmoid",
        "φ": "the normal density" if normal and not symbol.wide else None,
    }
    fixed |= {"ψ": "digamma" if "Γ" in context.survey.ranks or mentions("digamma") else None}
    guesses = [fixed[letter]] if fixed.get(letter) else []
    if letter in "σgsfhφδψFS":
        guesses += ["sigmoid"] * (letter == "σ" or mentions(_SIGMOID_WORDS))
        guesses += [function for function in ("tanh", "relu") if mentions(function)]
    options: list[Option[str | None]] = [
        Option(
            guess,
            f"{symbol.name} is {guess if guess and ' ' in guess else f'the {guess} function'}",
        )
        for guess in guesses
    ]
    likely = (
        bool(fixed.get(letter))
        or (letter in "σg" and mentions(_SIGMOID_WORDS))
        or (letter == "σ" and not mentions("activation|激活"))
    )
    options.insert(
        len(options) if likely else 0, Option(None, f"{symbol.name} is any smooth function")
    )
    chosen = context.reading.choose(("document", "function", symbol.name), *options)
    context.reading.notes += [option.meaning for option in options if option.value == chosen]
    return chosen


def _undefined(
    context: Context, symbol: Symbol, bracket: Node, scope: Scope, primes: int
) -> Matrix:
    items, event = arguments(bracket)
    if symbol.letter in ("𝟙", "I", "δ", "1") and (event is not None or len(items) == 2):
        if event is not None:
            return relation_holds(context, bracket[0], scope)
        return Matrix(equal(context, *(context.position_of(item, scope) for item in items)))
    if symbol.letter in (
        "E",
        "𝔼",
        "Var",
        "var",
        "Cov",
        "cov",
        "V",
    ) and not context.survey.definitions.lookup(symbol.stem):
        if (
            symbol.letter != "E"
            or bracket.text == "["
            or event is not None
            or context.facts.mentions("expect|期望")
        ):
            raise FormulaError("expectations are not supported")
    function = _customary(context, symbol, len(items))
    if function in ("softmax", "logsumexp"):
        return _of_vector(context, function, symbol, items[0], scope)
    symbols = [context.scripts.symbol(item) for item in items if item.base.kind == "name"]
    if (
        function is None
        and symbol.letter == "φ"
        and len(symbols) == len(items) == 1
        and (symbol.wide or symbol.indices)
    ):
        features = replace(
            symbol,
            indices=(*symbols[0].indices, *symbol.indices),
            raised=symbols[0].raised,
            wide=not symbol.indices,
        )
        return primitive(context, features, scope)
    parts = [
        part
        for item in items
        for part in (item.children[function is not None :] if item.kind == "relation" else [item])
    ]
    values = [
        Matrix(context.position_of(p, scope))
        if context.is_index(p, scope)
        else context.value(p, scope)
        for p in parts
    ]
    if function is not None and not primes:
        return applied(context, function, values)
    placeholder = sp.Dummy(real=True)
    if function in ELEMENTWISE:
        formula = ELEMENTWISE[function](placeholder)
    else:
        context.reading.doubts.append(f"{symbol.name} is never defined")
        values += [
            context.value(name(label), scope)
            for label in symbol.stem.partition("_")[2].split(",")
            if label in ("θ", "w", "β")
        ]
        values += [Matrix(context.position_of(index, scope)) for index in symbol.indices]
        activation = (
            len(values) == 1
            and symbol.letter not in "LJCℓlE"
            and symbol.name not in context.survey.objectives
        )
        numbers = [
            value if activation else _projected(context, symbol, n, value)
            for n, value in enumerate(values)
        ]
        formula = Smooth(
            sp.Symbol(symbol.name),
            sp.Tuple(*[0] * len(numbers)),
            placeholder,
            *(v.body for v in numbers[1:]),
        )
        values = numbers
    for _ in range(primes):
        formula = differentiate(formula, placeholder)
    return values[0].map(lambda entry: substitute(formula, {placeholder: entry}))


def _projected(context: Context, symbol: Symbol, slot: int, value: Matrix) -> Matrix:
    """An unknown function of a vector is tried as one of a weighted sum, which proves less."""
    if not value.indices:
        return value
    context.restricted = True
    weights = context.array(f"{symbol.name} weights {slot + 1}", len(value.indices))
    return (
        value * Matrix(context.entry(weights, list(value.indices)), value.row, value.column)
    ).sum()


def _of_vector(
    context: Context, function: str, symbol: Symbol, argument: Node, scope: Scope
) -> Matrix:
    """softmax(z), also written softmaxⱼ(z), or softmax(zⱼ) for one of its entries."""
    value = context.value(argument, scope)
    positions = [context.position_of(index, scope) for index in symbol.indices]
    if not value.indices:
        inside = [
            index
            for s in context.survey.definitions.symbols_in(argument)
            for index in s.indices[s.raised :]
            if index.kind == "name" and index.text not in context.survey.row_letters
        ]
        if inside:
            index = context.index()
            value = Matrix(
                context.scalar(
                    argument, replace(scope, indices={**scope.indices, inside[0].text: index})
                ),
                index,
            )
            positions = [context.position_of(inside[0], scope)] * (function == "softmax")
        elif argument.kind == "name":
            context.hints[argument.text] = 1
    value = applied(context, function, [value])
    for index, position in zip(value.indices, positions, strict=False):
        context.link(position, index.axis)
    return Matrix(value.at(*positions)) if positions else value
