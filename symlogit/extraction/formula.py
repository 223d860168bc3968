"""One row's log-likelihood from a LaTeX formula in y and η."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

import sympy as sp

from symlogit.algebra.deferred import realised
from symlogit.algebra.matrices import Matrix
from symlogit.algebra.nodes import Delta, Index
from symlogit.errors import ShapeError, SymlogitError, UnsupportedError
from symlogit.models.likelihood import identifier
from symlogit.reading.choices import Reading
from symlogit.reading.context import Scope
from symlogit.reading.documents import read_passages
from symlogit.reading.meaning import Meaning
from symlogit.reading.statements import Side, read_statements
from symlogit.reading.survey import Survey
from symlogit.reading.syntax import Node, name
from symlogit.reading.tokens import FormulaError
from symlogit.reading.vocabulary import FUNCTIONS
from symlogit.runtime.summary import escape_unprintable, get_display_width
from symlogit.text import format_message

EXCERPT_WIDTH = 100
MAX_FUNCTION_DEPTH = 12  # the size of a derivative can be exponential in this depth
_OPENING = "$$ Q = "  # after a sign, cases are one value and not a list of statements
_CONSTANTS = {"e": sp.E, "π": sp.pi}
# These are functions only where they always stand before a bracket, and were not declared.
_SOMETIMES_FUNCTIONS = {"σ": "sigmoid", "Φ": "Φ", "φ": "φ", "Γ": "Γ", "B": "B", "𝟙": "𝟙"}


def parameter_name(text: str) -> str:
    r"""One name for \sigma, σ and sigma, and for \Sigma and Σ too. Stored fits hold these names."""
    text = re.sub(r"\\(?:var)?([A-Za-z]{2,})", lambda command: f" {command[1].lower()}", text)
    return identifier(text).removesuffix("_")


def read_formula(latex: str, declared: Collection[str] = ()) -> sp.Expr:
    """`declared` are names that are certainly parameters. With an `=`, the last side is taken."""
    latex = " ".join(latex.strip().strip("$").split())
    text = f"{_OPENING}{latex} $$"
    statements = read_statements(read_passages(text, "formula", "markdown"))
    for _, offset, error in statements.problems:
        raise _pointing(latex, offset, str(error))
    sides = [chain.sides[-1] for chain in statements.chains]
    if not sides:
        raise SymlogitError(format_message(f"{latex!r} holds no formula"))
    side = max(sides, key=lambda each: len(each.tokens))
    for other in (each for each in sides if not side.span[0] <= each.span[0] < side.span[1]):
        raise _pointing(latex, other.span[0], "expected one formula, but here is a second")
    statements.chains = [replace(statements.chains[sides.index(side)], sides=[side])]
    survey = Survey(statements)
    if side.node is None:
        raise _pointing(latex, (side.error and side.error.start) or 0, str(side.error))
    values = _values(latex, side, side.node, survey, declared)
    node = side.node.rewritten(
        lambda n: name("sigmoid") if n == name("σ") and n not in values else None
    )
    scope = Scope(node, values=values)
    try:
        value = realised(Meaning(survey, Reading(), 0, [node]).scalar(node, scope))
    except (FormulaError, ShapeError, UnsupportedError, TypeError, ValueError) as error:
        raise _pointing(latex, 0, str(error)) from None
    except RecursionError:
        raise _pointing(latex, 0, "the formula is nested too deeply") from None
    if stray := [s for s in value.free_symbols if isinstance(s, sp.Dummy)]:
        raise _pointing(latex, 0, f"{stray[0].name} could not be read as a single number")
    if value.atoms(Index):
        raise _pointing(latex, 0, "one row's formula cannot contain ∑ or ∏; write out the terms")
    if _measure_function_depth(value) > MAX_FUNCTION_DEPTH:
        raise _pointing(latex, 0, f"functions are nested more than {MAX_FUNCTION_DEPTH} deep")
    return value.replace(Delta, lambda a, b: sp.Piecewise((1, sp.Eq(a, b)), (0, True)))


def _measure_function_depth(expr: sp.Basic) -> int:
    depths: dict[sp.Basic, int] = {}
    pending = [expr]
    while pending:
        node = pending[-1]
        if unmeasured := [argument for argument in node.args if argument not in depths]:
            pending += unmeasured
        else:
            inner_depth = max((depths[argument] for argument in node.args), default=0)
            depths[pending.pop()] = inner_depth + isinstance(node, sp.Function)
    return depths[expr]


def _values(
    latex: str, side: Side, tree: Node, survey: Survey, declared: Collection[str]
) -> dict[Node, Matrix]:
    nodes = list(tree.walk())
    pairs = (pair for node in nodes if node.kind == "product" for pair in pairwise(node.children))
    call_counts = Counter(a.base for a, b in pairs if b.base.kind == "group" and b.base.text != "|")
    values = {}
    stem_by_name: dict[str, str] = {}
    for symbol in dict.fromkeys(survey.definitions.symbols_in(tree)):
        letter = symbol.letter
        uses = [node for node in nodes if node.kind == "name" and node.text == letter]
        offset = side.tokens[min(uses[0].first, len(side.tokens) - 1)].start
        spelled = parameter_name(symbol.stem)
        always_called = call_counts[name(letter)] == len(uses) and spelled not in declared
        if letter in FUNCTIONS.values() or (always_called and letter in _SOMETIMES_FUNCTIONS):
            continue
        if always_called and len(letter) > 1 and letter.isascii():
            raise _pointing(latex, offset, f"{letter} is not a known function")
        if symbol.indices and letter not in "yη":
            # κ₁ and κ₂ are two parameters.
            for node in (n for n in nodes if n.kind == "sub" and n.base.text == letter):
                values[node] = Matrix(sp.Symbol(parameter_name(str(node)), real=True))
            continue
        if (other := stem_by_name.setdefault(spelled, symbol.stem)) != symbol.stem:
            message = f"{other} and {symbol.stem} would both be named {spelled}; rename one of them"
            raise _pointing(latex, offset, message)
        value = Matrix(_CONSTANTS.get(symbol.stem) or sp.Symbol(spelled, real=True))
        values[name(symbol.stem)] = value
        if [str(index) for index in symbol.indices] == ["i"]:
            values.update({n: value for n in nodes if n.kind == "sub" and n[0] == name(letter)})
    return values


def _pointing(latex: str, offset: int, message: str) -> SymlogitError:
    column = min(max(0, offset - len(_OPENING)), len(latex))
    start = max(0, min(column - EXCERPT_WIDTH // 2, len(latex) - EXCERPT_WIDTH))
    end = start + EXCERPT_WIDTH
    before = "…" * bool(start) + escape_unprintable(latex[start:column])
    after = escape_unprintable(latex[column:end]) + "…" * (end < len(latex))
    indent = " " * get_display_width(before)
    return SymlogitError(f"{format_message(message)}\n  {before}{after}\n  {indent}^")
