"""Divide Markdown, LaTeX, notebooks, rst and plain text into prose and formulas."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from markdown_it import MarkdownIt

from symlogit.errors import SymlogitError
from symlogit.reading.pasted import bare_formulas, pasted_formulas
from symlogit.reading.sources import Passage, Source, read_text
from symlogit.reading.vocabulary import ALIGNMENTS

SUFFIXES = {
    **dict.fromkeys([".md", ".markdown", ".mdx", ".qmd", ".rmd", ".myst"], "markdown"),
    **dict.fromkeys([".tex", ".ltx"], "latex"),
    ".ipynb": "notebook",
    ".rst": "rst",
    ".txt": "text",
}
MAX_INPUT_DEPTH = 20
MAX_INPUT_FILES = 500

_ENVIRONMENTS = "|".join(sorted(ALIGNMENTS - {"alignedat", "subequations"}))
_LINE = r"(?:(?!\n[ \t]*\n).)"  # any character, short of a blank line
# A formula cannot contain its own opening delimiter, so an unclosed one is not scanned repeatedly.
_FORMULA = re.compile(
    rf"""(?<!\\)\$\$(?P<dollars>.+?)\$\$
    | (?P<environment>\\begin\{{(?P<name>(?:{_ENVIRONMENTS})\*?)\}}
      (?:(?!\\begin\{{(?P=name)\}}).)*?\\end\{{(?P=name)\}})
    | (?<!\\)(?P<one>\\\\?)\[(?![\d.]+[a-z]{{2}}\])
      (?P<brackets>(?:(?!(?<!\\)(?P=one)\[(?![\d.]+[a-z]{{2}}\])){_LINE})+?)(?<!\\)(?P=one)\]
    | (?<!\\)(?P<two>\\\\?)\(
      (?P<inline_brackets>(?:(?!(?<!\\)(?P=two)\(){_LINE})+?)(?<!\\)(?P=two)\)
    | \$`(?P<inline_github>[^`]+)`\$
    | (?:\{{math\}}|:math:)`(?P<inline_role>[^`]+)`
    | (?<!\\)\$(?!\d[\d,.]*[kKM]?\s+[a-z]{{2,}}\b)
      (?P<inline>(?>\\text\{{[^{{}}]*\}}|\\.|(?!\n[ \t]*\n)[^$\\])+?)\$
    """,
    re.DOTALL | re.VERBOSE,
)
_OPENING = re.compile(rf"(?<!\\)(?:\$\$|\\\[|\\begin\{{(?:{_ENVIRONMENTS})\*?\}}|\$(?!\d))")
_NOTE = re.compile(r"\s*symlogit:", re.IGNORECASE)
_LATEX_HIDDEN = re.compile(
    r"""(?P<escaped>\\[\\%]) | %(?P<comment>[^\n]*)
    | \\verb\*?(?P<mark>[^\w\s]).*?(?P=mark) | \\iffalse\b(?s:.*?)\\fi\b
    | \\begin\{(?P<name>verbatim\*?|lstlisting|minted|comment|tikzpicture)\}
      (?s:.*?)\\end\{(?P=name)\}
    | \\end\{document\}(?s:.*)""",
    re.VERBOSE,
)
_MACRO_DEFINITION = re.compile(
    r"\\(?:(?:re|provide|new)+command|DeclareMathOperator|DeclarePairedDelimiter|def|"
    r"let)(?![a-zA-Z])\*?"
)
_INPUT = re.compile(
    r"\\(input|include|subfile|usepackage)\s*(?:\[[^\]]*\])?\s*(?:\{([^{}]+)\}|(?<=\s)([\w./-]+))"
)


def read_document(path: Path) -> list[Passage]:
    return read_passages(
        read_text(path), str(path), SUFFIXES.get(path.suffix.lower(), "text"), path
    )


def read_passages(text: str, name: str, format: str, path: Path | None = None) -> list[Passage]:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if format == "text" and re.search(r"^\\(documentclass|begin\{document\})", text, re.MULTILINE):
        format = "latex"
    if format == "notebook":
        return [passage for cell in _cells(text, name) for passage in _markdown(cell)]
    source = Source(name, text)
    if format == "latex":
        return list(_Project(path).passages(source, ()))
    if format == "text" and not re.search(r"\$|\\[(\[]", text) and (spans := pasted_formulas(text)):
        return list(_with_found(source, text, _displays(source, spans)))
    passages = list(_rst(source) if format == "rst" else _markdown(source))
    if any(passage.kind in ("inline", "display") for passage in passages):
        return passages
    spans = pasted_formulas(text) or (bare_formulas(text) if format == "text" else [])
    return list(_with_found(source, text, _displays(source, spans))) if spans else passages


def _displays(source: Source, spans: list[tuple[int, int]]) -> list[Passage]:
    return [Passage("display", source, start, source.text[start:end]) for start, end in spans]


class _Page:
    """A source whose hidden parts are blanked, so that every position stays where it is."""

    def __init__(self, source: Source) -> None:
        self.source, self._characters = source, list(source.text)
        self.found: list[Passage] = []

    @property
    def text(self) -> str:
        return "".join(self._characters)

    def hide(self, start: int, end: int) -> None:
        self._characters[start:end] = [
            "\n" if c == "\n" else " " for c in self._characters[start:end]
        ]

    def take(self, kind: str, start: int, end: int) -> None:
        self.found.append(Passage(kind, self.source, start, "".join(self._characters[start:end])))  # type: ignore[arg-type]
        self.hide(start, end)

    def comment(self, found: re.Match[str], group: str | int) -> None:
        if note := _NOTE.match(found.group(group) or ""):
            self.take("note", found.start(group) + note.end(), found.end(group))
        self.hide(*found.span())

    def macro_definitions(self) -> None:
        """Definitions outside formulas may hold delimiters, so they are taken out first."""
        text, end = self.text, 0
        inside = (
            [found.span() for found in _FORMULA.finditer(text)]
            if self.source.cell is not None or "\\document" not in text
            else []
        )
        for found in _MACRO_DEFINITION.finditer(text):
            if found.start() >= end and not any(
                a < found.start() < b and text[a] == "$" for a, b in inside
            ):
                end = _definition_end(text, found)
                self.take("display", found.start(), end)

    def passages(self) -> Iterator[Passage]:
        self.macro_definitions()
        for found in _FORMULA.finditer(self.text):
            group = next(
                n
                for n, value in found.groupdict().items()
                if value and n not in ("name", "one", "two")
            )
            self.take("inline" if group.startswith("inline") else "display", *found.span(group))
            self.hide(*found.span())
        text = self.text
        for found in _find_unclosed_delimiters(text):
            message = f"the formula that {found.group()} opens is never closed"
            self.found.append(Passage("problem", self.source, found.start(), message))
        return _with_found(self.source, text, self.found)


def _find_unclosed_delimiters(text: str) -> Iterator[re.Match[str]]:
    """Yield each opening delimiter that is followed in its paragraph by = and by LaTeX markup."""
    for paragraph in re.finditer(rf"(?s){_LINE}+", text):
        start, end = paragraph.span()
        last_markup = max(text.rfind(character, start, end) for character in "\\^_")
        limit = min(text.rfind("=", start, end), last_markup)
        yield from (match for match in _OPENING.finditer(text, start, end) if match.end() <= limit)


def _with_found(source: Source, text: str, passages: list[Passage]) -> Iterator[Passage]:
    """The passages in order, with the prose between them."""
    position = 0
    for passage in sorted(passages, key=lambda passage: passage.start):
        if passage.start > position:
            yield Passage("prose", source, position, text[position : passage.start])
        yield passage
        position = max(position, passage.start + len(passage.text) * (passage.kind != "problem"))
    yield Passage("prose", source, position, text[position:])


def _definition_end(text: str, found: re.Match[str]) -> int:
    if found.group().startswith("\\let"):
        alias = re.compile(r"\s*\\\w+\s*=?\s*\\?\w*").match(text, found.end())
        return alias.end() if alias else found.end()
    head = re.compile(r"\s*(\{\s*\\\w+\s*\}|\\\w+)(\s*\[[^\]]*\]|#\d)*\s*").match(text, found.end())
    end, groups = head.end() if head else found.end(), 2 if "Paired" in found.group() else 1
    for _ in range(groups if head else 0):
        depth = 0
        for part in re.compile(r"\\[a-zA-Z]+|\\.|\S").finditer(text, end):
            depth += (part.group() == "{") - (part.group() == "}")
            if depth <= 0:
                end = part.end()
                break
    return end


def _markdown(source: Source) -> Iterator[Passage]:
    page, starts = (
        _Page(source),
        [0, *(found.end() for found in re.finditer("\n", source.text)), len(source.text)],
    )
    for found in re.finditer(r"(?m)^[ \t]*(?:>[ \t]?)+|\A---\n(?s:.*?)\n---\n", source.text):
        page.hide(*found.span())
    for block in MarkdownIt().disable("code").disable("inline").parse(source.text):
        if block.type == "fence" and block.map:
            first, last = block.map
            body = (
                starts[first + 1],
                starts[min(first + 1 + block.content.count("\n"), len(starts) - 1)],
            )
            language = block.info.strip().lower()
            if language.startswith(("math", "{math}", "katex")):
                for option in re.compile(r"(?m)^\s*:\w+:.*").finditer(source.text, *body):
                    page.hide(*option.span())
                _take_blocks(page, *body)
            if not re.match(
                r"\{(prf:|note|tip|admonition|exercise|solution|important|hint|dropdown)", language
            ):
                page.hide(*body)
            page.hide(starts[first], body[0])
            page.hide(body[1], starts[min(last, len(starts) - 1)])
    hidden = (
        r"(?s)<!--(?P<comment>.*?)-->|<(?P<tag>pre|code|style)\b.*?</(?P=tag)>|"
        r"(?<![$}:`])(?P<ticks>`+)(?!\$)[^`\n]+(?P=ticks)(?!\$)"
    )
    for found in re.finditer(rf"{hidden}|(?P<role>(?:\$|\}}|:)`[^`]+`)", page.text):
        if not found.group("role"):
            page.comment(found, "comment")
    return page.passages()


def _take_blocks(page: _Page, start: int, end: int) -> None:
    """A blank line separates the equations of one directive."""
    for found in re.compile(r"(?:[^\n]*\S[^\n]*\n?)+").finditer(page.text, start, end):
        page.take("display", *found.span())


def _rst(source: Source) -> Iterator[Passage]:
    page = _Page(source)
    block = (
        r"(?m)^(?P<indent>[ \t]*)(?:\.\. +(?P<head>[\w:-]+::)?|(?P<literal>\S.*::$))"
        r"(?P<body>.*\n?(?:(?P=indent)[ \t]+.*\n?|[ \t]*\n)*)"
    )
    position = 0
    while found := re.compile(block).search(source.text, position):
        head, position = found.group("head"), found.end()
        if head == "math::":
            for option in re.compile(r"(?m)^\s*:[\w-]+:.*").finditer(
                source.text, *found.span("body")
            ):
                page.hide(*option.span())
            _take_blocks(page, *found.span("body"))
            page.hide(*found.span())
        elif found.group("literal"):
            page.hide(*found.span("body"))
        elif head is None or re.search("code|raw|include|plot", head):
            page.comment(found, "body")
        else:
            position = found.start("body")
    for found in re.finditer(r"``[^`]+``", page.text):
        page.hide(*found.span())
    if re.search(r"(?m)^\.\. default-role:: *math", source.text):
        for found in re.finditer(
            r"(?<![:`])`([^`\n]+)`(?!_)",
            re.sub(r":\w+:`[^`]+`", lambda role: " " * len(role.group()), page.text),
        ):
            page.take("inline", *found.span(1))
    return page.passages()


def _cells(text: str, name: str) -> Iterator[Source]:
    try:
        for number, cell in enumerate(json.loads(text)["cells"], 1):
            body = "".join(cell.get("source", "")).replace("\r\n", "\n")
            if cell["cell_type"] == "markdown" or body.startswith(("%%latex", "%%markdown")):
                yield Source(name, body, number)
    except json.JSONDecodeError as error:
        raise SymlogitError(
            f"{name}:{error.lineno}: the notebook is not valid JSON: {error.msg}"
        ) from error
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise SymlogitError(f"{name}: this is not a Jupyter notebook of format 4") from error


class _Project:
    """Follows \\input within the document's repository, or else within its own folder."""

    def __init__(self, path: Path | None) -> None:
        self._folder = (path.parent if path else Path()).resolve()
        self._shown = path.parent if path else Path()
        self._root = next(
            (f for f in (self._folder, *self._folder.parents) if (f / ".git").exists()),
            self._folder,
        )
        self._files = 0
        self._shorthands: dict[str, str] = {}

    def passages(self, source: Source, parents: tuple[Path, ...]) -> Iterator[Passage]:
        page = _Page(source)
        for found in _LATEX_HIDDEN.finditer(source.text):
            if not found.group("escaped"):
                page.comment(found, "comment")
        page.macro_definitions()
        self._take_shorthand_displays(page)
        parents = (*parents, Path(source.path).resolve())
        for passage in page.passages():
            position = 0
            for found in _INPUT.finditer(passage.text) if passage.kind == "prose" else ():
                yield Passage(
                    "prose",
                    source,
                    passage.start + position,
                    passage.text[position : found.start()],
                )
                yield from self._included(found, source, passage.start + found.start(), parents)
                position = found.end()
            yield Passage(passage.kind, source, passage.start + position, passage.text[position:])

    def _take_shorthand_displays(self, page: _Page) -> None:
        """Authors abbreviate \\begin{equation} as \\be, and so on."""
        for passage in page.found:
            if found := re.search(
                rf"\\(\w+)\W*(?:\\(begin|end)\{{(?:{_ENVIRONMENTS})\*?\}}|\\(\[|\]))\s*\}}$",
                passage.text,
            ):
                self._shorthands[found.group(1)] = (
                    "begin" if found.group(2) == "begin" or found.group(3) == "[" else "end"
                )
        opens, closes = (
            "|".join(name for name, role in self._shorthands.items() if role == r)
            for r in ("begin", "end")
        )
        for found in (
            re.finditer(rf"(?s)\\(?:{opens})\b(.*?)\\(?:{closes})\b", page.text)
            if opens and closes
            else ()
        ):
            page.take("display", *found.span(1))
            page.hide(*found.span())

    def _included(
        self, found: re.Match[str], source: Source, at: int, parents: tuple[Path, ...]
    ) -> Iterator[Passage]:
        name, package = (found.group(2) or found.group(3)).strip(), found.group(1) == "usepackage"
        names = [f"{name}.sty"] if package else [f"{name}.tex", name]
        paths = [
            folder / file for folder in (self._shown, Path(source.path).parent) for file in names
        ]
        inside = [
            path
            for path in paths
            if "\0" not in name and len(name) < 200 and path.resolve().is_relative_to(self._root)
        ]
        path = next((path for path in inside if path.is_file()), None)
        self._files += path is not None
        if path is None:
            problem = (
                ""
                if package
                else "was not found"
                if inside
                else "lies outside the document's project, and was not read"
            )
        elif path.resolve() in parents:
            problem = "includes itself"
        elif len(parents) > MAX_INPUT_DEPTH or self._files > MAX_INPUT_FILES:
            problem = f"is past the limit of {MAX_INPUT_DEPTH} levels and {MAX_INPUT_FILES} files"
        else:
            passages = self.passages(Source(str(path), read_text(path)), parents)
            for passage in passages:
                if package and not _MACRO_DEFINITION.match(passage.text):
                    # An empty passage still records that the file was read.
                    passage = Passage("prose", passage.source, passage.start, "")
                yield passage
            return
        if problem:
            yield Passage("problem", source, at, f"{found.group()} {problem}")
