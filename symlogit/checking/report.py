"""A check's findings as text, JSON, GitHub annotations or HTML."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup
from math_core import LatexError

from symlogit.algebra.proof import Verdict
from symlogit.checking.results import CheckedStep, Findings
from symlogit.rendering import mathml, render
from symlogit.runtime.summary import escape_unprintable, get_display_width
from symlogit.text import escape_lines, format_json, truncate_middle

EXCERPT_WIDTH = 100
MAX_MESSAGE = 400
# math_core overflows its stack on deep nesting, and takes exponential time in unclosed brackets.
MAX_TYPESET_LENGTH = 2000
MAX_TYPESET_NESTING = 16
_DELIMITER_NAMES = "(?:angle|brace|brack|ceil|floor|group|paren|[vV]ert)"
_DELIMITER = re.compile(
    rf"(?P<opening>[(\[{{⟨⌈⌊]|\\l{_DELIMITER_NAMES})|[)\]}}⟩⌉⌋]|\\r{_DELIMITER_NAMES}"
)
FINE = (Verdict.PROVED, Verdict.TESTED)


@dataclass(frozen=True)
class Report(Findings):
    """`steps` lists every verdict, and `ok` says whether all steps were proved or tested."""

    input_paths: frozenset[Path] = frozenset()  # every file that was read

    def summary(self) -> str:
        counted = [f"{count} {verdict}" for verdict, count in self.counts.items() if count]
        counted += [f"{self.skipped} skipped"] * bool(self.skipped)
        files = f"{len(self.files)} file{'s' * (len(self.files) != 1)}"
        return f"{', '.join(counted) or 'No step found'} in {files}"

    def text(self, verbose: bool = False) -> str:
        """Only steps that need attention, unless `verbose`."""
        shown = [step for step in self.steps if verbose or step.verdict is not Verdict.PROVED]
        return "".join(f"{described(step)}\n\n" for step in shown) + self.summary() + "\n"

    def json(self) -> str:
        files = [
            {"path": path, "steps": [step.to_dict() for step in steps]}
            for path, steps in self.files.items()
        ]
        return format_json({"files": files}, indent=1)

    def github(self) -> str:
        def escaped(text: str, marks: str = "") -> str:
            encoded = re.sub(f"[%\r\n{marks}]", lambda found: f"%{ord(found.group()):02X}", text)
            return escape_unprintable(encoded)

        lines = []
        for step in (step for step in self.steps if step.verdict not in FINE):
            level = "warning" if step.verdict is Verdict.UNCHECKED else "error"
            where = f"line={step.line},col={step.place.column}," if step.cell is None else ""
            message = (
                f"Cell {step.cell}, line {step.line}: " if step.cell else ""
            ) + truncate_middle(step.message, MAX_MESSAGE)
            message += f"\nLikely fix: {step.suggestion}" if step.suggestion else ""
            lines.append(
                f"::{level} file={escaped(step.place.path, ':,')},{where}"
                f"title={step.verdict}::{escaped(message)}\n"
            )
        return "".join(lines) + self.summary() + "\n"

    def html(self) -> str:
        """One page with every step typeset and marked."""
        return render(
            "report.html.jinja", title="Checked steps", language="en", report=self, typeset=_typeset
        )

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return render("steps.html.jinja", report=self, typeset=_typeset)


def _typeset(tex: str) -> Markup:
    """A side that uses the document's own macros, is broken or is too large is shown as source."""
    tex = escape_lines(tex)
    if len(tex) <= MAX_TYPESET_LENGTH and _measure_nesting(tex) <= MAX_TYPESET_NESTING:
        with suppress(LatexError):
            if r"\begin" in tex:
                return mathml(tex)
            return mathml(r"\displaystyle " + re.sub(r"(?<!\\)&|\\\\", " ", tex))
    return Markup("<code>{}</code>").format(tex)


def _measure_nesting(tex: str) -> int:
    depth = max_depth = 0
    for match in _DELIMITER.finditer(tex):
        depth = depth + 1 if match["opening"] else max(0, depth - 1)
        max_depth = max(max_depth, depth)
    return max_depth


def described(step: CheckedStep) -> str:
    message = truncate_middle(step.message, MAX_MESSAGE)
    lines = [f"{step.place}: {step.verdict}{': ' if message else ''}{message}"]
    if step.excerpt:
        number, text, first, last = step.excerpt
        start = max(0, min(first - EXCERPT_WIDTH // 3, len(text) - EXCERPT_WIDTH))
        shown = (
            "…" * bool(start)
            + text[start : start + EXCERPT_WIDTH]
            + "…" * (len(text) > start + EXCERPT_WIDTH)
        )
        at = first - 1 - start + bool(start)
        indent, width = (
            get_display_width(escape_unprintable(part))
            for part in (shown[:at], shown[at : at + last - first])
        )
        lines += [f"{number:5} | {shown}", f"      | {' ' * indent}{'^' * max(1, width)}"]
    if step.suggestion:
        lines.append(f"      = likely fix: {step.suggestion}")
    if step.assumptions:
        lines.append(f"      = assuming: {'; '.join(step.assumptions)}")
    return "\n".join(map(escape_unprintable, lines))
