"""Reduce LaTeX tokens to what they show: names, numbers, marks and text.

Decoration and invisible braces go, so a formula is read as it renders. Braces remain only around
the arguments of scripts, fractions and the like.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from symlogit.reading import vocabulary as words
from symlogit.reading.tokens import FormulaError, Reader, Token, spelled

MAX_DEPTH = 60
_PROSE_WORDS = re.compile(
    r"(?i)if|for|where|when|and|or|with|otherwise|else|so|then|since|thus|hence|let|"
    r"i\.e\.?,?|s\.t\.?"
)
_BARE_WORDS = re.compile(
    r"(?:if|for|where|when|otherwise|else|and|suppose|then|let|thus|hence|since|with|"
    r"such|that|given)$"
)


def multi_letter_names(formulas: Iterable[list[Token]]) -> frozenset[str]:
    """Runs of letters that are defined or differentiated as a whole, such as FL in `FL = …`."""
    texts = [
        "".join(f" {t.text} " if t.text.startswith("\\") else t.text for t in tokens)
        for tokens in formulas
    ]
    runs = [run for text in texts for run in re.findall(r"(?<![\\a-zA-Z])[a-zA-Z]+", text)]
    scripts = r"(?:\s*[_^](?:\{[^{}]*\}|\\?\w+))*"
    defined = re.compile(
        rf"(?:^|\\\\|\\begin\s*\{{\w+\*?\}}|,|quad)[\s&]*([a-zA-Z]{{2,}}){scripts}\s*(?:(?:\\left\s*)?\([^=]*?\))?[\s&]*:?=([^=]*)"
    )
    names = set()
    for found in (found for text in texts for found in defined.finditer(text)):
        run, right = found.groups()
        if run[0] == "d" and len(run) == 2:
            # dz = a − y names a gradient. A true differential has another one on its right.
            if not re.search(r"(?<![\\a-zA-Z{])d|\{d\}|[a-zA-Z]d(?![a-z]{2})", right):
                names |= {other for other in runs if len(other) == 2 and other[0] == "d"}
        elif (
            len(run) > 3
            or run == "ll"
            or not all(letter in runs for letter in run)
            and (len(run) > 2 or run.isupper())
        ):
            names.add(run)
    return frozenset(
        name
        for name in names
        if not any(name.startswith(f) for f in ("log", "ln", "exp", "tr")) or name == "logit"
    )


class Cleaner:
    def __init__(self, names: frozenset[str]) -> None:
        self._names = names
        known = "|".join(sorted([*words.FUNCTIONS, *words.COMMON_NAMES], key=len, reverse=True))
        own = "".join(f"{name}|" for name in sorted(names, key=len, reverse=True))
        self._word = re.compile(rf"{own}(?i:{known})")

    def clean(self, tokens: list[Token], depth: int = 0) -> list[Token]:
        if depth > MAX_DEPTH:
            raise FormulaError(
                f"the formula is nested more than {MAX_DEPTH} deep",
                tokens[0].start if tokens else None,
            )
        for position, token in enumerate(tokens):
            if token.text in (r"\over", r"\choose") and _depth(tokens[:position]) == 0:
                mark = replace(
                    token, text="frac" if token.text == r"\over" else "binom", start=tokens[0].start
                )
                parts = (
                    self.clean(part, depth + 1)
                    for part in (tokens[:position], tokens[position + 1 :])
                )
                return [mark, *(t for part in parts for t in _braced(part, token))]
        reader, output = Reader(tokens), list[Token]()
        while reader.peek():
            if reader.peek() in (r"\bf", r"\rm", r"\cal"):
                switch = reader.pending.pop()
                command = {r"\bf": r"\mathbf", r"\rm": r"\mathrm", r"\cal": r"\mathcal"}[
                    switch.text
                ]
                reader.pending = [
                    replace(switch, text=command),
                    *_braced(reader.pending[::-1], switch),
                ][::-1]
            output += self._unit(reader, output, depth)
        return _joined(output)

    def _argument(self, reader: Reader, depth: int) -> list[Token]:
        if reader.peek() == "{":
            return self.clean(reader.argument(), depth + 1)
        if len(reader.peek()) == 1:
            return self.clean(reader.argument(), depth + 1)
        return self._unit(reader, [], depth + 1) if reader.peek() and depth <= MAX_DEPTH else []

    def _unit(self, reader: Reader, before: list[Token], depth: int) -> list[Token]:
        text = reader.peek()
        if text == "{":
            return self._group(reader, before, depth)
        if text.isascii() and text.isalnum():
            return self._run(reader)
        token = reader.pending.pop()
        if text in "^_":
            argument = self._argument(reader, depth)
            return [token, *_braced(argument, token)] if argument else []
        if text in words.LETTERS or (
            len(text) == 1 and (text.isalpha() or text == "𝟙") and text < "\u2e80" or text == "𝟙"
        ):
            return [replace(token, text=words.LETTERS.get(text, text), kind="name")]
        if len(text) == 1 and text.isalpha():
            return [replace(token, kind="text")]
        if text[1:].lower() in words.FUNCTIONS and text not in words.MARKS:
            return [replace(token, text=words.FUNCTIONS[text[1:].lower()], kind="name")]
        mark = words.MARKS.get(text, text)
        if mark in ("frac", "binom", "root"):
            if mark == "root" and (order := reader.option()):
                return [
                    replace(token, text="nthroot"),
                    *_braced(self.clean(order, depth + 1), token),
                    *_braced(self._argument(reader, depth), token),
                ]
            arguments = [
                _braced(self._argument(reader, depth), token) for _ in range(1 + (mark != "root"))
            ]
            return [replace(token, text=mark), *(t for argument in arguments for t in argument)]
        if text == r"\hspace":
            reader.argument()
        if mark == "row" and re.match(
            r"\[\s*-?[\d.]+\s*[a-z]{2}\s*\]", spelled(reader.pending[:-12:-1])
        ):
            reader.option()
        if text.startswith("\\") and text not in words.MARKS:
            return self._command(token, reader, depth)
        return [] if text in words.IGNORED else [replace(token, text=mark)]

    def _group(self, reader: Reader, before: list[Token], depth: int) -> list[Token]:
        """Braces after a function or a sum are how the author marked its argument."""
        opening = reader.pending[-1]
        try:
            inside = self.clean(Reader(reader.pending[::-1]).until("{", "}"), depth + 1)
        except FormulaError as error:
            if error.start != opening.start:
                raise
            return [replace(reader.pending.pop(), text="unclosed")]
        reader.until("{", "}")
        head = _before_scripts(before)
        compound = any(t.text in "+-" and _depth(inside[:n]) == 0 for n, t in enumerate(inside))
        takes_argument = head in words.FUNCTIONS.values() or (head in ("∑", "∏") and compound)
        if (
            takes_argument
            and len(inside) > 1
            and reader.peek() not in ("^", "_")
            and _depth(inside) == 0
        ):
            return _braced(inside, opening)
        return inside

    def _run(self, reader: Reader) -> list[Token]:
        """The next number, word or letter of a run of adjacent characters."""
        ahead = reader.pending[:-40:-1]
        run = "".join(token.text if len(token.text) == 1 else " " for token in ahead)
        if found := re.match(r"\d+(\.\d+)?", run):
            text, kind = found.group(), "number"
        elif (found := re.match(r"[a-z]+", run)) and _BARE_WORDS.match(found.group()):
            text, kind = found.group(), "text"
        else:
            found = self._word.match(run) or re.match(".", run)
            assert found is not None
            text, kind = found.group(), "name"
            text = text if text in self._names else words.FUNCTIONS.get(text.lower(), text)
        del reader.pending[-found.end() :]
        return [Token(text, ahead[0].start, ahead[found.end() - 1].end, kind)]

    def _command(self, token: Token, reader: Reader, depth: int) -> list[Token]:
        text = token.text
        if text in words.IGNORED:
            return []
        if text in (r"\left", r"\right"):
            if reader.accept("."):
                return [replace(token, text="void")]
            if reader.peek() in ("<", ">"):
                return [replace(reader.pending.pop(), text="⟨" if text == r"\left" else "⟩")]
            if reader.pending:
                reader.pending[-1] = replace(reader.pending[-1], start=token.start)
            return []
        if text in words.DROPPED_WITH_ARGUMENT or text in (
            r"\textcolor",
            r"\cancelto",
            r"\colorbox",
        ):
            reader.accept("*")
            reader.argument()
            return []
        if text in words.TRANSPARENT:
            reader.option() if text in (r"\bbox", r"\smash") else None
            inside = self._argument(reader, depth)
            return (
                [replace(t, text=",") if t.text == "row" else t for t in inside]
                if text == r"\substack"
                else inside
            )
        if text in (r"\underbrace", r"\overbrace"):
            return self._annotated(token, reader, depth)
        if text in (r"\overset", r"\stackrel", r"\underset", r"\xlongequal"):
            label = self._argument(reader, depth)
            base = (
                [replace(token, text="=")]
                if text == r"\xlongequal"
                else self._argument(reader, depth)
            )
            if spelled(base) == "=":
                return [
                    replace(
                        base[0],
                        text=":=" if re.search("def|Δ|triangle|!|set|令", spelled(label)) else "=",
                    )
                ]
            return (
                base
                if spelled(base) in "⇒→≈"
                else [
                    *base,
                    replace(token, text="_" if "under" in text else "^"),
                    *_braced(label, token),
                ]
            )
        if text in (r"\begin", r"\end"):
            name = spelled(reader.argument()).strip("* ")
            if (
                text == r"\begin"
                and name in ("array", "alignat", "alignedat", "IEEEeqnarray")
                and reader.peek() == "{"
            ):
                reader.argument()
            return [] if name in words.ALIGNMENTS else [replace(token, text=f"{text[1:]} {name}")]
        if text == r"\not":
            return [
                replace(t, text="≠" if t.text == "=" else "≈")
                for t in self._argument(reader, depth)
            ]
        if text in (r"\norm", r"\abs"):
            bar = replace(token, text="‖" if text == r"\norm" else "|")
            return [bar, *self._argument(reader, depth), bar]
        return self._styled(token, reader, depth)

    def _annotated(self, token: Token, reader: Reader, depth: int) -> list[Token]:
        """A brace under part of a formula groups nothing, but its label may name that part."""
        inside = self._argument(reader, depth)
        if reader.peek() in ("_", "^"):
            reader.pending.pop()
            label = self._argument(reader, depth)
            return [
                replace(token, text="mark"),
                *inside,
                replace(token, text="label"),
                *_braced(label, token),
            ]
        return inside

    def _styled(self, token: Token, reader: Reader, depth: int) -> list[Token]:
        text = token.text
        if text in words.UPRIGHT or text == r"\textbf":
            reader.accept("*")
            raw = reader.argument()
            if any(piece.text == r"\boldmath" for piece in raw):
                return [
                    replace(t, bold=True)
                    for t in self.clean([p for p in raw if p.text != r"\boldmath"], depth + 1)
                ]
            end, content = raw[-1].end + 1 if raw else token.end, spelled(raw)
            word = re.sub(r"\\[,;! ]|[{}]", "", content).strip()
            if (
                re.fullmatch(r"arg\s*(max|min)", word)
                or re.fullmatch(r"[a-zA-Z][a-zA-Z0-9-]+", word)
                and not _PROSE_WORDS.fullmatch(word)
                and (text not in (r"\mathrm", r"\mathit") or len(word) > 2 or word[0] != "d")
            ):
                word = word.replace(" ", "")
                return [Token(words.FUNCTIONS.get(word.lower(), word), token.start, end, "name")]
            if len(word) > 1 and (
                text.startswith((r"\text", r"\mbox", r"\hbox")) or _PROSE_WORDS.fullmatch(word)
            ):
                return self._text(raw, token, depth)
            reader.pending += _braced(raw, token)[::-1]
        elif text not in {
            *words.BOLD,
            *words.ACCENTS,
            r"\mathcal",
            r"\mathscr",
            r"\mathbb",
            r"\mathbbm",
            r"\mathds",
            r"\Bbb",
            r"\mathfrak",
        }:
            return [replace(token, kind="unknown")]
        braced = reader.peek() == "{"
        inside = self._argument(reader, depth)
        if not inside:
            return []
        inside[0] = replace(inside[0], start=token.start)
        inside[-1] = replace(
            inside[-1], end=max(inside[-1].end + braced * (inside[-1].end > token.end), token.end)
        )
        first = inside[0]
        if text in words.BOLD:
            return [
                replace(t, bold=True) if _depth(inside[:n]) == 0 else t
                for n, t in enumerate(inside)
            ]
        if text in words.ACCENTS:
            if len(inside) > 1 and inside[1].text not in ("_", "^"):
                return [replace(first, text=spelled(inside) + words.ACCENTS[text], kind="name")]
            first = replace(first, text=first.text + words.ACCENTS[text], kind="name")
        elif text in (r"\mathcal", r"\mathscr"):
            first = replace(first, text=first.text + words.SCRIPT_MARK)
        elif text not in words.UPRIGHT:
            first = replace(
                first,
                text={"R": "ℝ", "E": "𝔼", "1": "𝟙", "I": "𝟙"}.get(first.text, first.text),
                kind="name",
            )
        return [first, *inside[1:]]

    def _text(self, raw: list[Token], token: Token, depth: int) -> list[Token]:
        """Words, with any formulas between dollar signs among them."""
        output: list[Token] = []
        parts: list[list[Token]] = [[]]
        for piece in raw:
            parts.append([]) if piece.text == "$" else parts[-1].append(piece)
        for number, part in enumerate(parts):
            content = spelled(part).strip()
            if number % 2:
                output += self.clean(part, depth + 1)
            elif found := re.fullmatch(r"(?:if|for|when)\s+\w\s*(?:=|!=|<|>)\s*\w", content):
                output += [
                    replace(token, text="if", kind="text"),
                    *self.clean(
                        [t for t in part if t.text != " "][
                            -len(re.sub(r"^\w+|\s", "", found.group())) :
                        ],
                        depth + 1,
                    ),
                ]
            elif content:
                output.append(Token(content, token.start, part[-1].end + 1, "text"))
        return output


def _braced(tokens: list[Token], near: Token) -> list[Token]:
    start, end = (tokens[0].start, tokens[-1].end) if tokens else (near.start, near.end)
    return [Token("{", start, start), *tokens, Token("}", end, end)]


def _depth(tokens: list[Token]) -> int:
    return sum((t.text in words.BRACKETS) - (t.text in words.BRACKETS.values()) for t in tokens)


def _before_scripts(tokens: list[Token]) -> str:
    """The last token, not counting the scripts that follow it."""
    position, depth = len(tokens) - 1, 0
    while position >= 0 and (depth or tokens[position].text in ("}", "^", "_")):
        depth += (tokens[position].text == "}") - (tokens[position].text == "{")
        position -= 1
    return tokens[position].text if position >= 0 else ""


_PAIRS = {
    (":", "="): ":=",
    ("=", ":"): ":=",
    ("=", "="): "=",
    ("<", "="): "≤",
    (">", "="): "≥",
    ("=", ">"): "⇒",
    ("|", "|"): "‖",
    (".", "."): "…",
    ("…", "."): "…",
    ("…", "…"): "…",
    (".", "*"): "⊙",
    ("·", "·"): "…",
    ("…", "·"): "…",
    ("arg", "max"): "argmax",
    ("arg", "min"): "argmin",
    ("+", "="): "←",
    ("-", "="): "←",
}


def _joined(tokens: list[Token]) -> list[Token]:
    output: list[Token] = []
    for position, token in enumerate(tokens):
        pair = (output[-1].text, token.text) if output else None
        following = spelled(tokens[position + 1 : position + 5])
        if pair in _PAIRS or (output and output[-1].kind == token.kind == "text"):
            output[-1] = replace(
                output[-1],
                text=_PAIRS.get(pair or ("", ""), output[-1].text + token.text),
                end=token.end,
            )
        elif (
            pair == ("!", "=")
            and output[-1].end == token.start
            and len(output) > 1
            and output[-2].text in ("i", "j", "k")
        ):
            output[-1] = replace(token, text="≠")
        elif (
            token.text in ("Σ", "Π")
            and not token.bold
            and re.match(r"_\{\w[=≠]|\^\{\w\}", following)
            and "⊤" not in following
            and "T" not in following
        ):
            output.append(replace(token, text="∑" if token.text == "Σ" else "∏", kind="mark"))
        else:
            output.append(token)
    return output
