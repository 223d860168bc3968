"""The grammar of one side of an equation. It consumes every token or says where it stopped.

    list     = relation {("," | ";" | "∣") relation}
    relation = sum [RELATION relation]
    sum      = ["+" | "-"] product {("+" | "-") product}
    product  = factor {[OPERATOR] factor}
    factor   = atom {"^" script | "_" script | "'" | "!"}
    atom     = NAME | NUMBER | MARK | bracket list bracket | COMMAND argument… | table | cases

What a juxtaposition means, and how far a ∑ or a log reaches, is left to the reader of the tree.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from symlogit.reading.syntax import Node
from symlogit.reading.tokens import FormulaError, Token, spelled
from symlogit.reading.vocabulary import BRACKETS, MATRIX_BRACKETS, RELATIONS

MAX_NESTING = 50
MAX_SCRIPTS = 8
MAX_OPERATOR_DEPTH = 100
MAX_TERMS = 1000
_OPERATORS = ("·", "×", "*", "⊙", "⊗", "/", "@")
_STANDALONE = ("∑", "∏", "∂", "∇", "…", "⊤")
_ARGUMENTS = {"frac": 2, "binom": 2, "nthroot": 2, "root": 1}
_SHOWN = {"⦃": r"\{", "⦄": r"\}", "unclosed": "{", "row": "\\\\", "gap": r"\quad"}


def shown(text: str) -> str:
    return _SHOWN.get(text, text)


def parse(tokens: Sequence[Token], nesting: int = 0) -> Node:
    """`nesting` is the number of brackets that are open around `tokens`."""
    if (wrong := unmatched(tokens)) is not None:
        token = tokens[wrong]
        problem = "is never closed" if token.text in (*BRACKETS, "unclosed") else "closes nothing"
        raise FormulaError(f"this {shown(token.text)} {problem}", token.start, broken=True)
    parser = _Parser(tokens, nesting)
    node = parser.list()
    if parser.position < len(tokens):
        raise parser.stuck()
    if measure_operator_depth(node) > MAX_OPERATOR_DEPTH:
        raise FormulaError(
            f"the formula has more than {MAX_OPERATOR_DEPTH} nested operators or adjacent factors",
            tokens[0].start,
        )
    if parser.term_count > MAX_TERMS:
        raise FormulaError(f"the formula has more than {MAX_TERMS:,} terms", tokens[0].start)
    return node


def measure_operator_depth(root: Node) -> int:
    """Return a bound on the nesting that later stages recurse over.

    Like log or ∑, any factor other than a number may take the factors after it as its operand.
    """
    pending, max_depth = [(root, 0)], 0
    while pending:
        node, depth = pending.pop()
        max_depth = max(max_depth, depth)
        depth += node.kind not in ("sum", "product", "list")
        for child in node.children:
            pending.append((child, depth))
            depth += node.kind == "product" and child.kind not in ("op", "number")
    return max_depth


def matches(tokens: Sequence[Token]) -> tuple[dict[int, int], list[int]]:
    """The position of each opening bracket's partner, and of every bracket that has none."""
    partners: dict[int, int] = {}
    stack: list[tuple[int, str]] = []  # the position of each open bracket, and its closer
    open_by_closer: dict[str, list[int]] = defaultdict(list)
    strays = []
    for position, token in enumerate(tokens):
        if token.kind != "mark":
            continue
        if token.text in BRACKETS or token.text.startswith("begin "):
            closer = BRACKETS.get(token.text) or token.text.replace("begin", "end")
            stack.append((position, closer))
            open_by_closer[closer].append(position)
        elif token.text == "unclosed":
            strays.append(position)
        elif token.text in BRACKETS.values() or token.text.startswith("end "):
            # A visible bracket never closes anything outside the argument that it stands in.
            candidates = open_by_closer[token.text]
            if not candidates or candidates[-1:] < open_by_closer["}"][-1:]:
                strays.append(position)
                continue
            while (closer := stack.pop()[1]) != token.text:
                strays.append(open_by_closer[closer].pop())
            partners[candidates.pop()] = position
    return partners, sorted(strays + [position for position, _ in stack])


def unmatched(tokens: Sequence[Token]) -> int | None:
    return next(iter(matches(tokens)[1]), None)


class _Parser:
    def __init__(self, tokens: Sequence[Token], nesting: int) -> None:
        self.tokens, self.position = tokens, 0
        self._bars = [""] * nesting  # the brackets that are open
        self._partners = matches(tokens)[0]
        self.term_count = 1

    @property
    def next(self) -> str:
        if self.position >= len(self.tokens):
            return ""
        token = self.tokens[self.position]
        return token.text if token.kind == "mark" else token.kind

    def stuck(self) -> FormulaError:
        if self.position >= len(self.tokens):
            return FormulaError(
                "the formula ends too early",
                self.tokens[-1].start if self.tokens else None,
                broken=True,
            )
        token = self.tokens[self.position]
        what = (
            "is not a command that symlogit knows"
            if token.kind == "unknown"
            else "cannot be read here"
        )
        return FormulaError(f"{shown(token.text)} {what}", token.start)

    def _node(self, kind: str, text: str, children: Sequence[Node], first: int) -> Node:
        return Node(kind, text, tuple(children), first=first, last=self.position)

    def _take(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def list(self) -> Node:
        first, items, separators = self.position, [self.relation()], ""
        while self.next in (",", ";", "∣", ":") or (self.next == "|" and self._bars[-1:] != ["|"]):
            separators += self._take().text.replace("∣", "|")
            items.append(self.relation())
        return self._node("list", separators, items, first) if separators else items[0]

    def relation(self) -> Node:
        first, node = self.position, self.sum()
        while self.next in RELATIONS and not (self.next == ">" and self._bars[-1:] == ["<"]):
            node = self._node("relation", self._take().text, (node, self.sum()), first)
        return node

    def sum(self) -> Node:
        first, signs, terms = self.position, "", list[Node]()
        while not terms or self.next in ("+", "-", "±"):
            sign = ""
            while self.next in ("+", "-", "±"):
                sign += self._take().text
            signs += "±" if "±" in sign else "+-"[sign.count("-") % 2]
            terms.append(self.product())
        self.term_count += len(terms) - 1
        return terms[0] if signs == "+" else self._node("sum", signs, terms, first)

    def product(self) -> Node:
        first, factors = self.position, [self.factor()]
        while True:
            start, last = self.position, factors[-1].base
            if self.next in _OPERATORS:
                factors.append(self._node("op", self._take().text, (), start))
                if self.next in ("-", "+"):
                    factors.append(self._negated(self.factor))
                elif self.next != "" or factors[-1].text != "·":
                    factors.append(self.factor())
                else:
                    factors.pop()
            elif self.next == "-" and (
                last.text in ("∑", "∏", "exp", "log", "argmin", "argmax") or _is_operator(last)
            ):
                factors.append(self._negated(self.product))
            elif self._starts_factor():
                factors.append(self.factor())
            else:
                return (
                    factors[0] if len(factors) == 1 else self._node("product", "", factors, first)
                )

    def _negated(self, operand: Callable[[], Node]) -> Node:
        start, sign = self.position, self._take().text
        self._enter("")
        inner = operand()
        self._bars.pop()
        return self._node("group", "{", [self._node("sum", sign, [inner], start)], start)

    def _starts_factor(self) -> bool:
        if self.next in ("|", "‖"):
            return self._bars[-1:] != [self.next] and self._bars_ahead() % 2 == 0
        return self.next in (
            "name",
            "number",
            *_STANDALONE,
            *BRACKETS,
            *_ARGUMENTS,
        ) or self.next.startswith("begin ")

    def _bars_ahead(self) -> int:
        """How many bars like the next one remain within the present brackets."""
        position, count = self.position, 0
        while position < len(self.tokens) and self.tokens[position].text not in BRACKETS.values():
            count += self.tokens[position].text == self.next
            position = self._partners.get(position, position) + 1
        return count

    def factor(self) -> Node:
        first, node = self.position, self.atom()
        for _ in range(MAX_SCRIPTS):
            if self.next in ("'", "!"):
                node = self._node(
                    "prime" if self._take().text == "'" else "factorial", "", [node], first
                )
            elif self.next in ("^", "_"):
                kind, script = "sup" if self._take().text == "^" else "sub", self._script()
                if kind == "sup" and set(script.text) == {"'"}:
                    for _ in script.text:
                        node = self._node("prime", "", [node], first)
                else:
                    node = self._node(kind, "", (node, script), first)
            else:
                break
        return node

    def _script(self) -> Node:
        """A script that is no formula, such as * or i:, is kept as a label."""
        if self.next != "{":
            raise self.stuck()
        start, end, bars = self.position + 1, self._partners[self.position], len(self._bars)
        try:
            return self._argument()
        except FormulaError:
            if (
                any(
                    token.kind == "unknown" and token.text not in (r"\dagger", r"\ast")
                    for token in self.tokens[start:end]
                )
                or end - start > 12
            ):
                raise
            self.position = end + 1
            del self._bars[bars:]
            return self._node("mark", spelled(list(self.tokens[start:end])), (), start)

    def _enter(self, bracket: str) -> None:
        self._bars.append(bracket)
        if len(self._bars) > MAX_NESTING:
            raise FormulaError(
                f"the formula is nested more than {MAX_NESTING} deep",
                self.tokens[self.position - 1].start,
            )

    def _enclosed(self) -> Node:
        opening = self._take().text
        self._enter(opening)
        node = self.list()
        if self.next != {**BRACKETS, "<": ">"}.get(opening, opening):
            raise self.stuck()
        self._take()
        self._bars.pop()
        return node

    def _argument(self) -> Node:
        if self.next != "{":
            raise self.stuck()
        return self._enclosed()

    def atom(self) -> Node:
        first, kind = self.position, self.next
        if kind in ("name", "number", *_STANDALONE):
            token = self._take()
            return replace(self._node(token.kind, token.text, (), first), bold=token.bold)
        if kind in (*BRACKETS, "|", "‖", "<"):
            inside = self._enclosed()
            if inside.kind == "table" and kind in "([" and not inside.text:
                return replace(inside, text=kind, first=first, last=self.position)
            return self._node("group", "⟨" if kind == "<" else kind, [inside], first)
        if kind in _ARGUMENTS:
            self._take()
            return self._node(kind, "", [self._argument() for _ in range(_ARGUMENTS[kind])], first)
        if kind.startswith("begin "):
            return self._table()
        raise self.stuck()

    def _table(self) -> Node:
        first, end = self.position, self._partners[self.position]
        environment = self.tokens[first].text.removeprefix("begin ")
        if environment not in MATRIX_BRACKETS and not environment.endswith("cases"):
            raise self.stuck()
        self._enter("{")
        rows: list[list[list[Token]]] = [[[]]]
        self.position += 1
        while self.position < end:
            token, stop = (
                self.tokens[self.position],
                self._partners.get(self.position, self.position) + 1,
            )
            if token.text == "row":
                rows.append([[]])
            elif token.text == "&" or (
                environment.endswith("cases")
                and (token.text in (",", "gap", ";") or token.kind == "text")
            ):
                rows[-1].append([])
            elif token.text != "gap":
                rows[-1][-1] += self.tokens[self.position : stop]
            self.position = stop
        self.position += 1
        cells = [[_without_rules(cell) for cell in row] for row in rows]
        parsed = [
            Node(
                "list",
                "",
                tuple(_cell(cell, first, self.position, len(self._bars)) for cell in row if cell),
            )
            for row in cells
            if any(row)
        ]
        self._bars.pop()
        if not parsed:
            raise FormulaError("the table is empty", self.tokens[first].start)
        return self._node(
            "cases" if environment.endswith("cases") else "table",
            MATRIX_BRACKETS.get(environment, ""),
            parsed,
            first,
        )


def _is_operator(node: Node) -> bool:
    """∂/∂x standing before its operand."""
    return node.kind == "frac" and node[0].base.text == "∂"


def _cell(tokens: list[Token], first: int, last: int, nesting: int) -> Node:
    def relocated(node: Node) -> Node:
        return replace(node, children=tuple(map(relocated, node.children)), first=first, last=last)

    return relocated(parse(tokens, nesting))


def _without_rules(cell: list[Token]) -> list[Token]:
    """Authors draw dashes and bars beside a row or column of a matrix."""
    while cell and cell[-1].text in (".", ","):
        cell = cell[:-1]
    if cell and cell[-1].text == "-":
        while cell and cell[0].text == "-":
            cell = cell[1:]
        while cell and cell[-1].text == "-":
            cell = cell[:-1]
    return [] if spelled(cell) in ("|", "∣") else cell
