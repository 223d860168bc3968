"""The value of a symbol that has no definition: an entry, row or whole of an unknown array."""

import sympy as sp

from symlogit.algebra.matrices import Matrix
from symlogit.algebra.nodes import Array, Delta, Index
from symlogit.reading.choices import Option
from symlogit.reading.context import Context, Scope
from symlogit.reading.symbols import Symbol
from symlogit.reading.syntax import Node
from symlogit.reading.tokens import FormulaError

_SHAPES = ("a number", "a vector", "a matrix", "a table of vectors")
_DATA = "xytφ"


def rank_of(context: Context, family: str) -> int:
    survey = context.survey
    names = {family, family[0].upper() + family[1:]}
    names = {name for name in names if name == family or context.survey.family(name) == family}
    rank = max(
        max(survey.ranks.get(name, 0), survey.hints.get(name, 0) * (name not in context.demoted))
        for name in names
    )
    stated = [
        count + sum(str(s) != "1" for s in sizes)
        for (name, count), sizes in context.facts.shapes.items()
        if name in names
    ]
    if stated:
        return max(stated + [rank] * (family in survey.indexed))
    lowest = max(survey.ranks.get(name, 0) for name in names)
    if (
        family in "yt"
        and not names & (survey.indexed | survey.certainly_wide)
        and len(names & set(survey.ranks)) == 1
    ):
        lowest, rank = (
            0,
            0
            if family in context.facts.domains and context.facts.domains[family].name == "BINARY"
            else rank,
        )
    if (
        names & survey.matrices
        and family[0] not in "yYtT"
        and not (family in survey.indexed and family[0] in "wθβpμbe" and len(names) > 1)
    ):
        rank = max(rank, 2)
    fixed = family[0] in "αλγτνη" and rank == 0 or family in survey.scalars and family[0] == "σ"
    options = [
        r
        for r in (rank, rank + 1, rank - 1, rank + 2)
        if lowest <= r <= max(2, lowest + 1) and (r == rank or not fixed)
    ]
    shapes = [Option((r, False), f"{family} is {_SHAPES[min(r, 3)]}") for r in options]
    if rank == 2 and lowest < 2 and family in survey.matrices:
        shapes.insert(1, Option((1, True), f"{family} has a single row"))
    rank, row = context.reading.choose(("document", "rank", family), *shapes)
    context.as_rows |= {family} if row else set()
    return rank


def by_columns(context: Context, name: str) -> bool:
    """Whether the vectors that a capital collects are its columns."""
    stated = context.facts.by_columns.get(name)
    if stated is not None:
        return context.reading.either(
            ("document", "columns", name),
            stated,
            f"{name} is the transpose of what the text says",
            True,
        )
    return context.reading.either(
        ("document", "columns", name), False, f"the vectors of {name} are its columns"
    )


def one_row(context: Context, symbol: Symbol, family: str, rank: int, scope: Scope) -> bool:
    """Whether a name with no row index stands for one observation, and not for all of them."""
    survey = context.survey
    missing = rank - len(symbol.indices)
    if missing <= 0 or symbol.raised or symbol.letter[0].isupper() and symbol.name != family:
        return False
    letters = survey.slot_letters[family][0]
    if symbol.indices and (str(symbol.indices[0]) in letters or family not in survey.raised):
        return False
    if symbol.indices or (
        missing > 1 and family[0] not in "wθβ" and not symbol.letter[0].isupper()
    ):
        return (
            bool(symbol.indices)
            or family[0] in _DATA
            or bool(letters & survey.row_letters)
            or missing > 2
        )
    if symbol.wide and missing == 1 or family[0] in "wθβ" and missing == 1:
        return False
    if missing > 1:
        return family[0].islower() and context.reading.either(
            ("one class", family), False, f"{family} alone stands for one of its vectors"
        )
    counted = bool(letters & survey.row_letters) or family in survey.raised
    matrices = any(
        node.text[:1].isupper() and node.text in survey.matrices | {"X"}
        for node in scope.statement.walk()
        if node.kind == "name"
    )
    default = (counted or scope.row is not None) and not matrices
    return context.reading.either(
        ("one row", scope.statement),
        default,
        "names without an index stand for "
        + ("all observations" if default else "one observation"),
    )


def current_row(context: Context, family: str, scope: Scope) -> sp.Expr:
    if scope.row is not None:
        return scope.row
    letters = sorted(
        context.survey.slot_letters[family][0] | context.survey.row_letters,
        key=lambda letter: (letter not in scope.indices, letter not in context.free, letter),
    )
    row = context.letter(next((letter for letter in letters if letter[:1].isalpha()), "i"), scope)
    if isinstance(row, Index) and row in context.free.values():
        context.single_rows.add(row)
    return row


def positions_of(
    context: Context, symbol: Symbol, family: str, rank: int, scope: Scope
) -> tuple[list[sp.Expr], list[Index]]:
    """A position for each slot of the family, and the fresh indices among them."""
    given: list[sp.Expr | None] = [
        None if index.kind == "mark" else context.position_of(index, scope)
        for index in symbol.indices
    ]
    if one_row(context, symbol, family, rank, scope):
        given.insert(0, current_row(context, family, scope))
    elif len(given) == 1 and rank == 2 and not symbol.raised:
        letters, letter = context.survey.slot_letters[family], str(symbol.indices[0])
        second = (
            letter in letters[1]
            and letter not in letters[0]
            or family[0] == "x"
            and letter in context.survey.slot_letters["θ"][0] | context.survey.slot_letters["w"][0]
            and letter not in context.survey.row_letters
        )
        if family in context.survey.fully_indexed or second:
            if context.reading.either(
                ("slot", family, letter), second, f"{family}_{letter} picks along the other side"
            ):
                single = not symbol.wide and (
                    family[0] in _DATA or bool(letters[0] & context.survey.row_letters)
                )
                if context.reading.either(
                    ("column", family),
                    single,
                    f"{family}_{letter} is " + ("a column" if single else "an entry of one row"),
                ):
                    given.insert(0, current_row(context, family, scope))
                else:
                    given.insert(0, None)
    given += [None] * (rank - len(given))
    fresh = [context.index() for position in given if position is None]
    if len(fresh) > 2:
        raise FormulaError(f"{symbol.name} would have {len(fresh)} dimensions")
    supply = iter(fresh)
    return [next(supply) if position is None else position for position in given], fresh


def shaped(
    context: Context, symbol: Symbol, family: str, body: sp.Expr, fresh: list[Index]
) -> Matrix:
    """Give the entry its rows and columns, and the sizes that the document states for them."""
    value = Matrix(body, *fresh)
    if (
        len(fresh) == 2
        and symbol.name != family
        and not symbol.indices
        and family not in context.survey.fully_indexed - {"x", "φ"} - context.survey.raised
    ):
        value = value.T if by_columns(context, symbol.name) else value
    elif (
        len(fresh) == 2
        and symbol.name != family
        and not symbol.indices
        and context.reading.either(
            ("document", "columns", symbol.name),
            bool(context.facts.by_columns.get(symbol.name))
            and family not in context.survey.fully_indexed,
            f"{symbol.name} is the transpose of its entries' table",
        )
    ):
        value = value.T
    sizes = context.facts.shapes.get((symbol.name, len(symbol.indices)), ())
    if len(fresh) == 1:
        stated = str(sizes[0]) == "1" if len(sizes) == 2 else symbol.name in context.as_rows or None
        if (
            stated
            or stated is None
            and context.reading.either(
                ("document", "row", symbol.name, len(symbol.indices)),
                False,
                f"{symbol.name} is a row vector",
            )
        ):
            value = value.T
    sizes = tuple(size for size in sizes if str(size) != "1")
    for index, size in zip(value.indices, sizes, strict=False) if len(sizes) == len(fresh) else ():
        if size.kind != "mark":
            index.axis.join(context.axis(context.span(None, size)))
    return value


def primitive(context: Context, symbol: Symbol, scope: Scope) -> Matrix:
    family = context.survey.family(symbol.name)
    rank = max(rank_of(context, family), len(symbol.indices))
    positions, fresh = positions_of(context, symbol, family, rank, scope)
    array: Array = context.array(family, len(positions))
    body: sp.Expr = context.entry(array, positions)
    for at, number in (
        context.survey.definitions.fixed_entries.get(family, {}).items() if positions else ()
    ):
        fixed = Delta(positions[-1], context.position_of(at, scope))
        body = fixed * context.scalar(number, scope) + (1 - fixed) * body
    return shaped(context, symbol, family, body, fresh)


def special(context: Context, symbol: Symbol, scope: Scope) -> Matrix | None:
    """Letters with a customary meaning: e, π, I, δᵢⱼ, the basis vector eₖ and indicators."""
    letter, indices = symbol.stem, symbol.indices
    if letter == "e" and not indices and not symbol.wide:
        return Matrix(sp.E)
    if (
        letter == "π"
        and not indices
        and not context.survey.ranks.get("π")
        and "π" not in context.survey.definitions.variables
    ):
        return Matrix(sp.pi)
    if letter in ("δ", "I", "𝟙") and len(indices) == 2:
        if context.reading.either(
            ("document", "kronecker", letter), True, f"{letter} is not the Kronecker delta"
        ):
            return Matrix(equal(context, *(context.position_of(index, scope) for index in indices)))
    if (
        letter in ("e", "𝟙")
        and len(indices) == 1
        and (
            symbol.wide
            or letter == "𝟙"
            or context.reading.either(
                ("document", "basis"), "y" in indices[0].names, "e with an index is a basis vector"
            )
        )
    ):
        index = context.index()
        return Matrix(equal(context, index, context.position_of(indices[0], scope)), index)
    if symbol.letter == "I" and len(indices) < 2:
        index = context.index()
        return Matrix.identity(index.axis)
    if symbol.letter == "𝟙":
        return Matrix(sp.S.One, context.index())
    if letter == "∞":
        raise FormulaError("∞ is not a number")
    return None


def equal(context: Context, left: sp.Expr, right: sp.Expr) -> sp.Expr:
    """1 where two things are equal. What is compared with an index is a label on its axis."""
    for one, other in ((left, right), (right, left)):
        for index in (part for part in sp.Add.make_args(one) if isinstance(part, Index)):
            context.link(other, index.axis)
        if hasattr(one, "array") and other.is_number:
            context.compared[one.array].add(other)
    return Delta(left, right)


def relation_holds(context: Context, node: Node, scope: Scope) -> Matrix:
    """1 where a condition is true, and 0 elsewhere."""
    node = node.bare
    if node.kind == "list":
        parts = [relation_holds(context, item, scope) for item in node.children]
        return Matrix(sp.Mul(*(part.body for part in parts)))
    if node.kind != "relation" or node.text not in ("=", "≠", "<", ">", "≤", "≥"):
        raise FormulaError(f"{node} is not a condition that can be read")
    earlier = (
        relation_holds(context, node[0], scope) if node[0].kind == "relation" else Matrix(sp.S.One)
    )
    sides = (node[0][1] if node[0].kind == "relation" else node[0], node[1])
    left, right = (
        Matrix(context.position_of(s, scope))
        if context.is_index(s.terms[0][1], scope)
        else context.value(s, scope)
        for s in sides
    )

    def holds(a: sp.Expr, b: sp.Expr) -> sp.Expr:
        if node.text in "=≠":
            return equal(context, a, b) if node.text == "=" else 1 - equal(context, a, b)
        if isinstance(a, Index) or isinstance(b, Index):
            equal(context, a, b)
        return sp.Piecewise(
            (1, sp.Rel(a, b, {"≤": "<=", "≥": ">="}.get(node.text, node.text))), (0, True)
        )

    return earlier * left.combine(right, holds)
