"""Split a document's formulas into chains: sides joined by relation signs.

This happens before parsing, so that one broken side never costs the rest of its formula.
"""

import re
from dataclasses import dataclass, field, replace

from symlogit.reading.clauses import (
    ANNOTATION,
    clauses_of,
    rows_of,
    top_level,
    without_labels,
    without_layout,
)
from symlogit.reading.cleaning import Cleaner, multi_letter_names
from symlogit.reading.parser import parse
from symlogit.reading.sources import Passage, Source
from symlogit.reading.syntax import Node
from symlogit.reading.tokens import FormulaError, Macros, Token, lex, spelled
from symlogit.reading.vocabulary import RELATIONS

_HEADING = re.compile(r"(?m)^#{1,6} |\\(sub)*section|\\chapter|\\begin\{frame\}|^[=~^-]{4,}$")
_PROSE_CONDITION = re.compile(r"(?<![\w\\])([ijkl])\s*(=|!=|≠|等于|不等于)\s*([ijkly])\b")


@dataclass(eq=False)
class Side:
    """One side of an equation, and the relation sign that leads to it."""

    source: Source
    relation: str
    tokens: list[Token]
    node: Node | None = None
    error: FormulaError | None = None
    skipped: bool = False

    @property
    def span(self) -> tuple[int, int]:
        text, start, end = (
            self.source.text,
            min(t.start for t in self.tokens),
            max(t.end for t in self.tokens),
        )
        # Invisible braces are gone from the tokens, but they belong to the source.
        for _ in range(20):
            visible = re.sub(r"\\.", "", text[start:end])
            if visible.count("{") > visible.count("}") and (
                closing := re.compile(r"\s*\}").match(text, end)
            ):
                end = closing.end()
            elif visible.count("{") < visible.count("}") and (
                opening := re.search(r"\{\s*$", text[max(0, start - 9) : start])
            ):
                start -= len(opening.group())
        return start, end

    @property
    def text(self) -> str:
        return self.source.text[slice(*self.span)]

    def parsed(self) -> Side:
        try:
            self.node, self.error = parse(self.tokens), None
        except FormulaError as error:
            self.node, self.error = None, error
        return self


@dataclass(eq=False)
class Chain:
    sides: list[Side]
    number: int  # of its formula in the document
    display: bool
    before: str  # the prose since the last displayed formula
    sentence: str  # the part of that prose which leads up to it
    section: int
    after: str = ""
    conditions: list[Node] = field(default_factory=list)  # on its own row
    nearby: list[Node] = field(default_factory=list)  # conditions in the prose around it
    declared: bool = False  # in a comment, for symlogit


@dataclass
class Statements:
    chains: list[Chain] = field(default_factory=list)
    problems: list[tuple[Source, int, FormulaError]] = field(default_factory=list)
    prose: str = ""


def read_statements(passages: list[Passage]) -> Statements:
    result, macros, raw = Statements(), Macros(), {}
    for number, passage in enumerate(passages):
        if passage.kind == "problem":
            result.problems.append(
                (
                    passage.source,
                    passage.start,
                    FormulaError(passage.text, broken="never closed" in passage.text),
                )
            )
        elif passage.kind != "prose":
            try:
                raw[number] = macros.expand(
                    lex(passage.text, passage.start, passage.source.path.endswith(".tex"))
                )
            except FormulaError as error:
                result.problems.append((passage.source, error.start or passage.start, error))
    cleaner, splitter = Cleaner(multi_letter_names(raw.values())), _Splitter()
    for number, passage in enumerate(passages):
        if passage.kind == "prose":
            splitter.prose(passage.text)
        elif passage.kind == "note" and passage.text.strip().lower() == "skip":
            splitter.skip(passage)
        elif number in raw:
            try:
                tokens = cleaner.clean(
                    _mended_braces(raw[number]) if passage.kind != "note" else _worded(raw[number])
                )
                splitter.formula(tokens, passage, number)
            except FormulaError as error:
                if "=" in passage.text:
                    result.problems.append((passage.source, error.start or passage.start, error))
    result.chains = splitter.finish()
    result.prose = " ".join(
        passage.text for passage in passages if passage.kind in ("prose", "note")
    )
    return result


def _worded(tokens: list[Token]) -> list[Token]:
    """In a comment, words such as "is one-hot" stand bare. They become \\text."""
    found = re.search(r"\s(is|are)\s", "".join(t.text if len(t.text) == 1 else "?" for t in tokens))
    if not found:
        return tokens
    head, rest = tokens[: found.start()], tokens[found.start() :]
    return [
        *head,
        *(replace(rest[0], text=text) for text in (r"\text", "{")),
        *rest,
        replace(rest[-1], text="}"),
    ]


def _mended_braces(tokens: list[Token]) -> list[Token]:
    """An argument whose brace is never closed ends with its row, and is marked as broken."""
    stack = []
    for position, token in enumerate(tokens):
        if token.text == "{":
            stack.append(position)
        elif token.text == "}" and stack:
            stack.pop()
    unclosed = set(stack)
    return [replace(t, text="unclosed") if n in unclosed else t for n, t in enumerate(tokens)]


class _Splitter:
    def __init__(self) -> None:
        self.chains: list[Chain] = []
        self._open: Chain | None = None  # the chain that a leading "=" would continue
        self._before, self._section = "", 0
        self._waiting: list[Chain] = []  # for the prose that follows them
        self._nearby: list[Node] = []
        self._skips: list[Passage] = []

    def prose(self, text: str) -> None:
        for chain in self._waiting:
            chain.after += text[:200]
        if re.search(r"[.。;；]\s|[。；]|\S\s*\n\s*\n", text + " "):
            self._waiting = []
        if _HEADING.search(text):
            self._section, self._nearby = self._section + 1, []
        self._before = (self._before + text)[-600:]
        for left, sign, right in _PROSE_CONDITION.findall(text):
            self._condition(
                Node(
                    "relation",
                    "=" if sign in ("=", "等于") else "≠",
                    (Node("name", left), Node("name", right)),
                )
            )

    def skip(self, note: Passage) -> None:
        self._skips.append(note)

    def _condition(self, node: Node) -> None:
        self._nearby = [node]
        for chain in self._waiting:
            chain.nearby.insert(0, node)

    def formula(self, tokens: list[Token], passage: Passage, number: int) -> None:
        tokens, labels = without_labels(tokens)
        rows = rows_of(without_layout(tokens))
        started: list[Chain] = []
        for row in rows:
            self._row(row, passage, number, started)
        for label, part in labels:
            started.append(
                self._chain(
                    [Side(passage.source, "", label), Side(passage.source, ":=", part)],
                    passage,
                    number,
                )
            )
            self.chains.append(started[-1])
        if passage.kind == "display":
            self._before, self._waiting = "", started
        else:
            self._before += f" ${spelled(tokens)}$ "
            for chain in self._waiting:
                chain.after += " $ "
            self._waiting += started

    def _chain(self, sides: list[Side], passage: Passage, number: int) -> Chain:
        sentence = re.split(r"[.。]\s|。|\n\s*\n(?=\s*\S)", self._before.rstrip().rstrip(".。"))[-1]
        display = passage.kind == "display" or not re.search(
            r"\S[ \t]*$", self._before[-40:].rpartition("\n")[2]
        )
        chain = Chain(
            sides, number, display, self._before, sentence, self._section, nearby=list(self._nearby)
        )
        chain.declared = passage.kind == "note"
        return chain

    def _row(self, row: list[Token], passage: Passage, number: int, started: list[Chain]) -> None:
        conditions: list[Node] = []
        touched: list[Chain] = []
        words = ""
        clauses = clauses_of(row)
        for position, (text, clause) in enumerate(clauses):
            words += f" {text}"
            if not clause:
                continue
            sides = _sides(clause, passage.source)
            continues = not sides[0].tokens and len(sides) > 1
            if not continues and len(sides) > 1 and (condition := _as_condition(sides)) is not None:
                if len(clauses) > 1 and any(len(other) > len(clause) for _, other in clauses):
                    conditions.append(condition)
                else:
                    self._condition(condition)
            elif continues and self._open:
                # A remark such as (= 0) after a gap is no part of the chain.
                self._open.sides += sides[1:]
                touched.append(self._open)
                continue
            if continues:
                sides = [replace(sides[1], relation=""), *sides[2:]]
            if len(sides) == 1 and position and (touched or len(clause) < 4):
                for chain in touched:
                    chain.after += f" {spelled(clause)}"
            chain = self._chain(sides, passage, number)
            chain.sentence += words
            if any("⇒" in text for text, _ in clauses[: position + 1]):
                chain.sentence += " ⇒"
            self.chains.append(chain)
            started.append(chain)
            aside = self._open in touched + started[:-1] and re.search(
                rf"(?i)where|with|since|because|其中|因为|∵|{ANNOTATION}", words
            )
            if (
                not aside
                and not (conditions and len(sides) == 2 and _as_condition(sides))
                and (len(sides) > 1 or position == 0)
                and (passage.kind == "display" or len(clause) > 3)
            ):
                self._open = chain
                touched.append(chain)
        for chain in touched or started[-1:]:
            chain.conditions += conditions
            chain.after += f" {words}"

    def finish(self) -> list[Chain]:
        for chain in self.chains:
            chain.sides = [side.parsed() for side in chain.sides if side.tokens]
        self.chains = [chain for chain in self.chains if chain.sides]
        for note in self._skips:
            self._apply_skip(note)
        return self.chains

    def _apply_skip(self, note: Passage) -> None:
        """It covers the steps on its own line, or else the next formula."""
        line = note.source.place(note.start).line
        sides = [(c, s) for c in self.chains for s in c.sides[1:] if s.source is note.source]
        chosen = [side for _, side in sides if note.source.place(side.span[0]).line == line]
        later = [(chain, side) for chain, side in sides if side.span[0] > note.start]
        for side in chosen or [side for chain, side in later if chain.number == later[0][0].number]:
            side.skipped = True


def _sides(clause: list[Token], source: Source) -> list[Side]:
    sides, top = [Side(source, "", [])], set(top_level(clause))
    angles = [clause[n].text for n in sorted(top) if clause[n].text in "<>"] == ["<", ">"]
    for position, token in enumerate(clause):
        if (
            position in top
            and token.kind == "mark"
            and token.text in RELATIONS
            and not (angles and token.text in "<>")
        ):
            sides.append(Side(source, token.text, []))
        else:
            sides[-1].tokens.append(token)
    return sides


def _as_condition(sides: list[Side]) -> Node | None:
    """i = j, j ≠ y, y = 1 or x > 0: a relation between a symbol and a letter or a number."""
    if len(sides) != 2 or sides[1].relation not in ("=", "≠", "<", ">", "≤", "≥"):
        return None
    left, right = (side.parsed().node if side.tokens else None for side in sides)
    if left is None or right is None:
        return None
    indexes = [node.kind == "name" and node.text in "ijklmnc" for node in (left, right)]
    constant = right.kind == "number" or (
        right.kind == "sum" and len(right.text) == 1 and right[0].kind == "number"
    )
    simple = all(node.base.kind == "name" for node in (left, right)) and any(indexes)
    if (
        simple
        or (constant and left.base.kind == "name")
        or (sides[1].relation in "<>≤≥" and len(sides[0].tokens) + len(sides[1].tokens) < 16)
    ):
        return Node("relation", sides[1].relation, (left, right))
    return None
