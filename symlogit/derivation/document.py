"""A finished derivation, and its LaTeX, Markdown and HTML."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from symlogit.errors import SymlogitError
from symlogit.rendering import mathml, render, render_inline
from symlogit.runtime.summary import escape_latex, escape_unprintable

# A name with letters outside ASCII, as `symbol_tex` and `bold` write it
_SYMBOL_NAME = re.compile(r"(?<=\\text(?:rm|bf)\{)[a-zA-Z0-9\x80-\U0010ffff]+(?=\})")


@dataclass(frozen=True)
class Block:
    """A heading, a paragraph or the items of a list, with $…$ around formulas; or display rows."""

    kind: str  # "heading", "paragraph", "list" or "display"
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Derivation:
    """Every `=` that makes a claim has been proved; `steps` counts them."""

    title: str
    blocks: tuple[Block, ...]
    steps: int
    language: str = "en"
    templates: Path | None = None

    def latex(self, standalone: bool = False) -> str:
        """A fragment that needs amsmath and amssymb, or a whole document."""
        title = self._escape_name(self.title)
        latex = self._render("derivation.tex.jinja", title=title, standalone=standalone)
        return re.sub(_SYMBOL_NAME, lambda match: self._escape_name(match[0]), latex)

    def _escape_name(self, name: str) -> str:
        # ctex typesets Han characters and their punctuation, which are at the odd indices.
        parts = re.split("([、-】一-鿿！-？]+)", name) if self.language == "zh" else [name]
        return "".join(
            part if index % 2 else escape_latex(part) for index, part in enumerate(parts)
        )

    def markdown(self) -> str:
        title = re.sub(
            r"[^\w\s,.:;()'/-]|_",
            lambda found: f"&#{ord(found.group())};",
            escape_unprintable(self.title),
        )
        return self._render("derivation.md.jinja", title=title)

    def html(self) -> str:
        """One page with its formulas in MathML, which needs no network and no script."""
        return self._render(
            "derivation.html.jinja", title=self.title, mathml=mathml, inline=render_inline
        )

    def text(self, format: str, standalone: bool = False) -> str:
        if format not in ("latex", "markdown", "html"):
            raise SymlogitError(f"the format must be latex, markdown or html, not {format!r}")
        return (
            self.latex(standalone)
            if format == "latex"
            else self.markdown()
            if format == "markdown"
            else self.html()
        )

    def _render(self, template: str, **values: Any) -> str:
        return render(
            template, self.templates, blocks=self.blocks, language=self.language, **values
        )

    def _repr_markdown_(self) -> str:
        return self.markdown()
