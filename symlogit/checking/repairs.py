"""Small edits that might make a false or broken side right, the commonest slips first."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from symlogit.reading.parser import matches, shown
from symlogit.reading.statements import Side
from symlogit.reading.survey import Survey
from symlogit.reading.syntax import POSTFIX, Node
from symlogit.reading.tokens import Token
from symlogit.reading.vocabulary import BRACKETS, FUNCTIONS, LETTERS

_COMMANDS = {letter: command for command, letter in reversed(LETTERS.items()) if len(command) > 2}
_OPENING = {closing: opening for opening, closing in BRACKETS.items()}


@dataclass(frozen=True)
class Edit:
    """Each change replaces the tokens from `first` to before `last`."""

    kind: str
    changes: tuple[tuple[int, int, tuple[Token, ...]], ...]
    advice: str

    def applied(self, side: Side) -> Side:
        tokens = list(side.tokens)
        for first, last, new in sorted(self.changes, key=lambda change: -change[0]):
            near = side.tokens[min(first, len(side.tokens) - 1)]
            tokens[first:last] = [replace(token, start=near.start, end=near.start) for token in new]
        return replace(side, tokens=tokens).parsed()

    def offset(self, side: Side) -> int:
        first = self.changes[0][0]
        return side.tokens[first].start if first < len(side.tokens) else side.tokens[-1].end - 1


def _tokens(*texts: str) -> tuple[Token, ...]:
    return tuple(
        Token(
            t, 0, 0, "number" if t.isdigit() else "name" if t.isalpha() and t != "frac" else "mark"
        )
        for t in texts
    )


def _source(side: Side, first: int, last: int) -> str:
    text = (
        " ".join(replace(side, tokens=side.tokens[first:last]).text.split())
        if side.tokens[first:last]
        else ""
    )
    return text if len(text) < 60 else f"{text[:28]} … {text[-28:]}"


def bracket_edits(side: Side) -> Iterator[Edit]:
    """Ways to balance one stray bracket: the nearest partner first, then removing it."""
    tokens = side.tokens
    partners, strays = matches(tokens)
    for stray in strays[:2]:
        text = "{" if tokens[stray].text == "unclosed" else tokens[stray].text
        opens = text in BRACKETS
        partner = BRACKETS.get(text) or _OPENING.get(text)
        if partner is None:
            continue
        others = [n for n in strays if n > stray and opens and tokens[n].text in _OPENING]
        for other in others[:1]:
            yield Edit(
                "bracket",
                ((other, other + 1, _tokens(partner)),),
                f"write {shown(partner)} for the {shown(tokens[other].text)}",
            )
        places = range(stray + 2, len(tokens) + 1) if opens else range(stray - 1, -1, -1)
        for place in places:
            before, after = (
                tokens[place - 1].text if place else "+",
                tokens[place].text if place < len(tokens) else "+",
            )
            if (
                after in "^_{"
                and not opens
                or after in "^_"
                or before in ("^", "_", "frac")
                or (opens and before in (*BRACKETS, "+", "-"))
            ):
                continue
            enclosing = [
                (a, b)
                for a, b in partners.items()
                if (a < place <= b) != (a < stray < b) and tokens[a].text != text
            ]
            if not enclosing:
                near = (
                    _source(side, max(0, place - 9), place)
                    if opens
                    else _source(side, place, place + 6)
                )
                mended = ((stray, stray + 1, _tokens("{")),) if text == "{" else ()
                yield Edit(
                    "bracket",
                    ((place, place, _tokens(partner)), *mended),
                    f"add {shown(partner)} {'after' if opens else 'before'} {near}",
                )
        yield Edit("bracket", ((stray, stray + 1, ()),), f"remove the {shown(text)}")


def slip_edits(side: Side, other: Side, survey: Survey, misshapen: bool) -> Iterator[Edit]:
    assert side.node is not None
    nodes = [node for node in side.node.walk() if node.last > node.first]
    kinds = [
        _signs(side, nodes),
        _factors(side, nodes, survey, other),
        _indices(side, other, survey),
        _symbols(side, other, survey),
        _powers(side, nodes),
        _transposes(side, nodes),
        _brackets(side, nodes),
        _missing(side, other, nodes),
    ]
    if misshapen:
        kinds = [kinds[5], kinds[2], kinds[3], kinds[7]]
    # Taking a few of each kind in turn finds the likely edits of every kind early.
    while batch := [edit for kind in kinds for edit in itertools.islice(kind, 4)]:
        yield from batch


def _terms(side: Side, nodes: list[Node]) -> list[Node]:
    assert side.node is not None
    inner = [
        term
        for node in nodes
        if node.kind == "sum"
        for term in node.children
        if term.last > term.first
    ]
    return [node for node in dict.fromkeys([side.node, *inner]) if node.kind != "sum"]


def _signs(side: Side, nodes: list[Node]) -> Iterator[Edit]:
    tokens, end = side.tokens, len(side.tokens)
    if side.node is not None and len(side.node.terms) > 1:
        yield Edit(
            "sign",
            ((0, 0, _tokens("-", "(")), (end, end, _tokens(")"))),
            "change the sign of the whole side",
        )
    if tokens[0].text != "-":
        yield Edit("sign", ((0, 0, _tokens("-")),), "put a minus sign in front")
    for place, token in enumerate(tokens):
        ends = [node.last for node in nodes if node.first == place + 1 and node.kind != "sum"]
        following = _source(side, place + 1, max(ends, default=place + 2))
        if token.text in "+-" and token.kind == "mark":
            other = "+" if token.text == "-" else "-"
            leading = place == 0 or tokens[place - 1].text in BRACKETS
            advice = (
                f"remove the minus before {following}"
                if leading
                else f"write {other} for the {token.text} before {following}"
            )
            yield Edit(
                "sign", ((place, place + 1, _tokens("+" if token.text == "-" else "-")),), advice
            )
        elif (
            token.text in "{("
            and place
            and tokens[place + 1].text != "-"
            and (
                tokens[place - 1].text == "exp"
                or [t.text for t in tokens[max(0, place - 2) : place]] == ["e", "^"]
            )
        ):
            yield Edit(
                "sign",
                ((place + 1, place + 1, _tokens("-")),),
                f"put a minus sign before {following}",
            )


def _factors(side: Side, nodes: list[Node], survey: Survey, other: Side) -> Iterator[Edit]:
    sizes = sorted(size for size in survey.scripts.sizes if size.isalpha())[:3]
    factors = [("2", _tokens("2", "·")), ("1/2", _tokens("frac", "{", "1", "}", "{", "2", "}"))]
    factors += [(f"1/{size}", _tokens("frac", "{", "1", "}", "{", size, "}")) for size in sizes] + [
        (size, _tokens(size, "·")) for size in sizes
    ]
    end = len(side.tokens)
    for text, tokens in factors:
        yield Edit(
            "factor",
            ((0, 0, (*tokens, *_tokens("("))), (end, end, _tokens(")"))),
            f"multiply by {text}",
        )
    for term in (
        _terms(side, nodes)[1:] if side.node and side.node.kind != "sum" else _terms(side, nodes)
    ):
        for text, tokens in factors:
            yield Edit(
                "factor",
                ((term.first, term.first, tokens),),
                f"multiply {_source(side, term.first, term.last)} by {text}",
            )


def _renamed(side: Side, place: int, new: str, kind: str) -> Edit:
    token = side.tokens[place]
    around = [
        n
        for n in (side.node.walk() if side.node else ())
        if n.first <= place < n.last and n.kind in (*POSTFIX, "group") and n.last - n.first < 14
    ]
    first, last = (around[-1].first, around[-1].last) if around else (place, place + 1)
    first -= first > 0 and side.tokens[first].text == "(" and side.tokens[first - 1].kind == "name"
    start, end = replace(side, tokens=side.tokens[first:last]).span
    old = side.source.text[start:end]
    written = (
        old[: token.start - start]
        + _COMMANDS.get(new, new)
        + " " * (new in _COMMANDS)
        + old[token.end - start :]
    )
    advice = (
        f"write {written.strip()} for {old}"
        if token.end - token.start < 9
        else f"write {new} for {token.text} in {old}"
    )
    return Edit(kind, ((place, place + 1, (replace(token, text=new),)),), advice)


def _indices(side: Side, other: Side, survey: Survey) -> Iterator[Edit]:
    letters = [
        t.text
        for t in (*side.tokens, *other.tokens)
        if t.kind == "name" and t.text in survey.scripts.sure | {"c"}
    ]
    places = [
        n
        for n, t in enumerate(side.tokens)
        if t.kind == "name"
        and t.text in letters
        and side.tokens[min(n + 1, len(side.tokens) - 1)].text != "="
    ]
    for place, letter in itertools.product(reversed(places), dict.fromkeys(letters)):
        if letter != side.tokens[place].text:
            yield _renamed(side, place, letter, "index")


def _symbols(side: Side, other: Side, survey: Survey) -> Iterator[Edit]:
    def variables(tokens: list[Token]) -> list[int]:
        skipped = {*survey.scripts.sure, *FUNCTIONS.values(), "T", "d", "e"}
        return [n for n, t in enumerate(tokens) if t.kind == "name" and t.text not in skipped]

    known = [tokens[n].text for tokens in (side.tokens, other.tokens) for n in variables(tokens)]
    for place, name in itertools.product(reversed(variables(side.tokens)), dict.fromkeys(known)):
        if name != side.tokens[place].text and side.tokens[place].text in survey.established:
            yield _renamed(side, place, name, "symbol")


def _powers(side: Side, nodes: list[Node]) -> Iterator[Edit]:
    for node in nodes:
        if node.kind == "sup" and node[1].kind == "number" and node[1].text.isdigit():
            for new in (int(node[1].text[:3]) - 1, int(node[1].text[:3]) + 1):
                yield Edit(
                    "power",
                    ((node[1].first, node[1].last, _tokens(str(new))),),
                    f"the power in {_source(side, node.first, node.last)} should be {new}",
                )
    for node in nodes:
        for part in node.children[::-1] if node.kind == "frac" else ():
            if part.kind != "number" and part.last > part.first:
                yield Edit(
                    "power",
                    (
                        (part.first, part.first, _tokens("(")),
                        (part.last, part.last, _tokens(")", "^", "{", "2", "}")),
                    ),
                    f"square {_source(side, part.first, part.last)}",
                )


def _transposes(side: Side, nodes: list[Node]) -> Iterator[Edit]:
    factors = [f for node in nodes if node.kind == "product" for f in node.children] or nodes[:1]
    for factor in factors:
        if (
            factor.base.kind in ("name", "group", "derivative")
            and factor.base.text not in FUNCTIONS.values()
            and factor.last > factor.first
        ):
            text = _source(side, factor.first, factor.last)
            marked = factor.kind == "prime" or str(factor.script("sup")) in ("T", "⊤")
            yield Edit(
                "transpose",
                ((factor.last, factor.last, _tokens("^", "{", "⊤", "}")),),
                f"remove the transpose from {text}" if marked else f"transpose {text}",
            )
    for node in (node for node in nodes if node.kind == "product"):
        for a, b in itertools.pairwise(node.children):
            if all(
                f.base.kind in ("name", "group", "derivative") and f.last > f.first for f in (a, b)
            ) and any(n.bold or n.text.isupper() for n in node.walk()):
                swap = (
                    (
                        a.first,
                        b.last,
                        (
                            *side.tokens[b.first : b.last],
                            *_tokens("·"),
                            *side.tokens[a.first : a.last],
                        ),
                    ),
                )
                yield Edit(
                    "transpose",
                    swap,
                    "exchange " + " and ".join(_source(side, n.first, n.last) for n in (a, b)),
                )


def _brackets(side: Side, nodes: list[Node]) -> Iterator[Edit]:
    for node in (node for node in nodes if node.kind == "sum"):
        for a, b in itertools.pairwise(node.children):
            for opening, closing in itertools.product(a.factors[:0:-1] or a.factors, b.factors):
                if (
                    opening.kind != "op"
                    and opening.last > opening.first
                    and closing.last > closing.first
                    and (opening is not a or closing is not b)
                ):
                    yield Edit(
                        "bracket",
                        (
                            (opening.first, opening.first, _tokens("(")),
                            (closing.last, closing.last, _tokens(")")),
                        ),
                        f"put brackets around {_source(side, opening.first, closing.last)}",
                    )
    for node in (
        node
        for node in nodes
        if node.kind == "group" and node[0].kind == "sum" and node.text in "(["
    ):
        cut = node[0].children[-2:][0]
        if len(node[0].children) > 1:
            bracket = side.tokens[node.last - 1]
            yield Edit(
                "bracket",
                ((cut.last, cut.last, (bracket,)), (node.last - 1, node.last, ())),
                f"close the bracket after {_source(side, cut.first, cut.last)}",
            )


def _missing(side: Side, other: Side, nodes: list[Node]) -> Iterator[Edit]:
    """A factor that was lost: one of the other side, or a symbol of this one."""
    parts: dict[Node, Side] = {}
    for source in (other, side):
        for node in source.node.walk() if source.node else ():
            for part in node.children if node.kind in ("product", "sum") else ():
                if (
                    part.base.kind in ("name", "group")
                    and 0 < part.last - part.first < 24
                    and part.base.text not in FUNCTIONS.values()
                ):
                    parts.setdefault(part, source)
    for (part, source), term in itertools.product(parts.items(), _terms(side, nodes)[:3]):
        added = (*_tokens("·"), *source.tokens[part.first : part.last])
        factor = _source(source, part.first, part.last)
        advice = f"multiply {_source(side, term.first, term.last)} by {factor}"
        yield Edit("factor", ((term.last, term.last, added),), advice)
