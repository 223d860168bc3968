"""Cut a formula into located tokens, and expand the document's macros."""

import html
import re
import unicodedata
from dataclasses import dataclass, replace

from symlogit.errors import SymlogitError

MAX_TOKENS = 20_000
MAX_EXPANSIONS = 5_000

_PIECE = re.compile(r"\\[a-zA-Z]+|\\.|#\d|&#?\w+;|<br\s*/?>|\s+|.", re.DOTALL)
_RAISED = dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ⁱⁿᵀ", "0123456789+-()inT", strict=True))
_LOWERED = dict(zip("₀₁₂₃₄₅₆₇₈₉ᵢⱼₖₗₘₙ", "0123456789ijklmn", strict=True))
_ACCENTS = {
    "\u0302": r"\hat",
    "\u0304": r"\bar",
    "\u0303": r"\tilde",
    "\u20d7": r"\vec",
    "\u0305": r"\bar",
}


class FormulaError(SymlogitError):
    """A formula cannot be read. `broken` means that it is wrong as written, not just unknown."""

    def __init__(self, message: str, start: int | None = None, broken: bool = False) -> None:
        super().__init__(message)
        self.start, self.broken = start, broken


@dataclass(frozen=True)
class Token:
    text: str
    start: int
    end: int
    kind: str = "mark"  # after cleaning also "name", "number" or "text"
    bold: bool = False


def lex(text: str, offset: int, latex: bool) -> list[Token]:
    """Outside LaTeX files, Markdown's escapes are undone too."""
    doubled = (
        not latex
        and bool(re.search(r"\\\\[a-zA-Z]{3}", text))
        and not re.search(r"(?<!\\)\\[a-zA-Z]", text)
    )
    doubled_braces = not latex and "\\\\}" in text and "\\\\\\}" not in text
    tokens: list[Token] = []
    position = 0
    while position < len(text):
        if text.startswith("\\\\", position) and (
            doubled or (doubled_braces and text[position + 2 : position + 3] in ("{", "}"))
        ):
            position += 1
        found = _PIECE.match(text, position)
        assert found is not None
        piece, start, position = found.group(), found.start() + offset, found.end()
        if piece == "%":
            position = (text + "\n").index("\n", position)
            continue
        if not latex:
            piece = {r"\_": "_", r"\*": "*", r"\^": "^"}.get(
                piece, "\\\\" if piece.startswith("<br") else html.unescape(piece)
            )
        _append(tokens, piece, start, position + offset)
        if len(tokens) > MAX_TOKENS:
            raise FormulaError(f"the formula has more than {MAX_TOKENS:,} tokens", offset)
    return tokens


def _append(tokens: list[Token], piece: str, start: int, end: int) -> None:
    def add(*texts: str) -> None:
        tokens.extend(Token(text, start, end) for text in texts)

    if piece.isascii() or piece.isspace():
        add(" " if piece.isspace() else piece)
    elif piece in _RAISED or piece in _LOWERED:
        mark, table = ("^", _RAISED) if piece in _RAISED else ("_", _LOWERED)
        if tokens and tokens[-1].kind == mark:
            tokens.pop()
        else:
            add(mark, "{")
        add(table[piece])
        tokens.append(Token("}", start, end, mark))
    elif piece in "ℓℝ…⋯′𝟙":
        add(piece)
    else:
        bold = "BOLD" in unicodedata.name(piece[-1], "")
        for character in unicodedata.normalize("NFKD", piece):
            if character in _ACCENTS and tokens:
                tokens.insert(-1, Token(_ACCENTS[character], tokens[-1].start, end))
            elif character == "\u0338" and tokens:
                tokens.insert(-1, Token(r"\not", tokens[-1].start, end))
            elif unicodedata.category(character) not in ("Cf", "Mn"):
                add(*[r"\mathbf"] * bold, character)


@dataclass(frozen=True)
class _Macro:
    body: tuple[Token, ...]
    count: int = 0
    default: tuple[Token, ...] | None = None


class Reader:
    """A stack of tokens, read from the front, that knows TeX's arguments."""

    def __init__(self, tokens: list[Token]) -> None:
        self.pending = tokens[::-1]

    def peek(self) -> str:
        """The next token that is not a space."""
        while self.pending and self.pending[-1].text == " ":
            self.pending.pop()
        return self.pending[-1].text if self.pending else ""

    def accept(self, text: str) -> bool:
        if found := self.peek() == text:
            self.pending.pop()
        return found

    def until(self, opening: str, closing: str) -> list[Token]:
        """What stands between a pair of marks, the first of which is next."""
        first, depth, inside = self.pending.pop(), 1, list[Token]()
        while self.pending:
            token = self.pending.pop()
            depth += (token.text == opening) - (token.text == closing)
            if depth == 0:
                return inside
            inside.append(token)
        raise FormulaError(f"this {opening} is never closed", first.start, broken=True)

    def argument(self) -> list[Token]:
        if self.peek() == "{":
            return self.until("{", "}")
        return [self.pending.pop()] if self.pending else []

    def option(self) -> list[Token] | None:
        return self.until("[", "]") if self.peek() == "[" else None


def spelled(tokens: list[Token]) -> str:
    return "".join(token.text for token in tokens)


class Macros:
    """The macros defined so far. What a macro expands to is located at its use."""

    def __init__(self) -> None:
        self._macros: dict[str, _Macro] = {}

    def expand(self, tokens: list[Token]) -> list[Token]:
        reader, output, expansions = Reader(tokens), list[Token](), 0
        while reader.pending:
            token = reader.pending.pop()
            if re.fullmatch(
                r"\\((re|provide|new)+command|DeclareMathOperator|DeclarePairedDelimiter|def|let)",
                token.text,
            ):
                self._define(token.text, reader)
            elif token.text in self._macros and token.kind == "mark":
                expansions += 1
                if expansions > MAX_EXPANSIONS or len(reader.pending) + len(output) > MAX_TOKENS:
                    raise FormulaError(
                        f"the macro {token.text} keeps expanding; is it recursive?", token.start
                    )
                reader.pending += self._replacement(token, reader)[::-1]
            else:
                output.append(token)
        return output

    def _define(self, command: str, reader: Reader) -> None:
        reader.accept("*")
        name = spelled(reader.argument()).strip()

        def marks(*texts: str) -> list[Token]:
            return [Token(text, 0, 0) for text in texts]

        if command == r"\let":
            reader.accept("=")
            meaning = reader.argument()
            self._macros[name] = self._macros.get(spelled(meaning)) or _Macro(
                tuple(replace(t, kind="final") for t in meaning)
            )
        elif command == r"\DeclareMathOperator":
            self._macros[name] = _Macro(
                (*marks(r"\operatorname", "{"), *reader.argument(), *marks("}"))
            )
        elif command == r"\DeclarePairedDelimiter":
            self._macros[name] = _Macro((*reader.argument(), *marks("#1"), *reader.argument()), 1)
        else:
            count = (
                int(digits) if (digits := spelled(reader.option() or []).strip()).isdecimal() else 0
            )
            default = reader.option()
            while reader.peek().startswith("#"):
                count += bool(reader.pending.pop())
            macro = _Macro(
                tuple(reader.argument()), min(count, 9), None if default is None else tuple(default)
            )
            if command != r"\providecommand" or name not in self._macros:
                self._macros[name] = macro

    def _replacement(self, use: Token, reader: Reader) -> list[Token]:
        macro = self._macros[use.text]
        arguments = []
        if macro.count:
            reader.accept("*")
        if macro.default is not None:
            arguments.append(
                reader.option() or [replace(t, start=use.start, end=use.end) for t in macro.default]
            )
        arguments += [reader.argument() for _ in range(macro.count - len(arguments))]
        end = max(
            [
                use.end,
                *(reader.pending[-1].start for _ in arguments[:1] if reader.pending),
                *(t.end for a in arguments for t in a),
            ]
        )
        body = []
        for token in macro.body:
            if re.fullmatch(r"#[1-9]", token.text) and int(token.text[1]) <= len(arguments):
                body += arguments[int(token.text[1]) - 1]
            else:
                body.append(replace(token, start=use.start, end=end))
        return [Token(" ", use.start, use.start), *body, Token(" ", end, end)]
