"""A table of estimates, as text, HTML or LaTeX."""

import html
import re
import unicodedata
from dataclasses import dataclass
from typing import Any


def parse_replacements(template: str, entries: str) -> dict[str, str]:
    """Each word of `entries` is a character, followed by the argument of `template`."""
    return {entry[0]: template % entry[1:] for entry in entries.split()}


LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # they could be options of \\
    **parse_replacements(
        r"{\%s}",
        r"""\textbackslash ^textasciicircum ~textasciitilde <textless >textgreater |textbar
        `textasciigrave ßss æae ÆAE œoe ŒOE øo ØO łl ŁL ıi ¡textexclamdown ¿textquestiondown
        £pounds €texteuro ¥textyen ¢textcent §S ¶P ©copyright ®textregistered °textdegree
        ‰textperthousand †dag •textbullet –textendash —textemdash ‘lq ’rq “textquotedblleft
        ”textquotedblright""",
    ),
    **parse_replacements(
        r"\UseTextSymbol{T1}{\%s}",
        """ðdh ÐDH þth ÞTH đdj ĐDJ ŋng ŊNG «guillemotleft »guillemotright „quotedblbase
        "textquotedbl""",
    ),
    **parse_replacements(
        r"\ensuremath{\%s}",
        """αalpha βbeta γgamma δdelta εvarepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi
        πpi ρrho σsigma ςvarsigma τtau υupsilon φphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda
        ΞXi ΠPi ΣSigma ΥUpsilon ΦPhi ΨPsi ΩOmega ≤leq ≥geq ≠neq ≈approx ±pm ×times ÷div ·cdot ¬neg
        →to ←gets ∞infty ∈in √surd ∂partial ∑Sigma ∆Delta ′prime""",
    ),
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο−‐⁄", "ABEZHIKMNOPTXo--/", strict=True)),
}
LATEX_ACCENTS = parse_replacements(
    r"\%s",
    """\u0300` \u0301' \u0302^ \u0303~ \u0304= \u0306u \u0307. \u0308" \u030ar \u030bH \u030cv
    \u0323d \u0326textcommabelow \u0327c \u0328UseTextAccent{T1}{\\k} \u0331b""",
)
ROMANIZATION = parse_replacements(
    "%s",
    """аa бb вv гg ґg дd еe ёyo єye жzh зz иi іi їyi йy кk лl мm нn оo пp рr сs тt уu фf хkh цts чch
    шsh щshch ъ' ыy ь' эe юyu яya""",
)


def escape_unprintable(text: str) -> str:
    r"""Replace whitespace by spaces, and controls and surrogates by escapes such as \x1b."""
    joiners = "\u200c\u200d"  # part of the spelling in Persian, Indic scripts and emoji
    return "".join(
        c if c.isprintable() or c in joiners else " " if c.isspace() else ascii(c)[1:-1]
        for c in text
    )


def get_display_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in spacing)


def escape_html(text: str) -> str:
    return html.escape(escape_unprintable(text))


def escape_latex(text: str) -> str:
    """Return LaTeX that needs no package. pdflatex shows a character that it lacks as [U+4E2D]."""
    graphemes = unicodedata.iter_graphemes(escape_unprintable(unicodedata.normalize("NFC", text)))
    latex = "".join(escape_grapheme(str(grapheme)) for grapheme in graphemes)
    return re.sub("-(?=-)", "-{}", latex)  # -- is a ligature


def escape_grapheme(grapheme: str) -> str:
    if grapheme.isascii() or grapheme in LATEX_ESCAPES:
        return LATEX_ESCAPES.get(grapheme, grapheme)
    decomposed = unicodedata.normalize("NFKD", grapheme)
    if script := re.match("<(super|sub)>", unicodedata.decomposition(grapheme[0])):
        return rf"\text{script[1]}script{{{escape_latex(decomposed)}}}"
    base, marks = decomposed[0], decomposed[1:]
    if letter := ROMANIZATION.get(grapheme.lower()):
        return letter.capitalize() if grapheme.isupper() else letter
    if base.isascii() or base in LATEX_ESCAPES:
        latex = LATEX_ESCAPES.get(base, base)
        for mark in marks:
            accent = LATEX_ACCENTS.get(mark)
            latex = f"{accent}{{{latex}}}" if accent else latex + escape_grapheme(mark)
        return latex
    code_points = "".join(f"{{[}}U+{ord(character):04X}{{]}}" for character in grapheme)
    if not grapheme.isalpha():
        return code_points
    # XeTeX and LuaTeX define \Umathcode, and use the letter from the document's font.
    return rf"\ifdefined\Umathcode {grapheme}\else{code_points}\fi{{}}"


@dataclass(frozen=True)
class Layout:
    """The first column of the table holds names, and the others numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]

    def text(self) -> str:
        table = [[escape_unprintable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(get_display_width, column)) for column in zip(*table, strict=True)]
        lines = []
        for name, *numbers in table:
            padding = " " * (widths[0] - get_display_width(name))
            cells = map(str.rjust, numbers, widths[1:], strict=True)
            lines.append("  ".join([name + padding, *cells]).rstrip())
        rule = "-" * (sum(widths) + 2 * len(widths) - 2)
        return "\n".join(
            [
                escape_unprintable(self.title),
                rule,
                lines[0],
                rule,
                *lines[1:],
                rule,
                *map(escape_unprintable, self.notes),
            ]
        )

    def html(self) -> str:
        def line(cells: list[str], tag: str) -> str:
            sides = ["left"] + ["right"] * (len(cells) - 1)
            shown = (
                f'<{tag} style="text-align: {side}">{escape_html(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
            return f"<tr>{''.join(shown)}</tr>"

        table = [
            f"<caption>{escape_html(self.title)}</caption>",
            line(self.header, "th"),
            *(line(row, "td") for row in self.rows),
        ]
        return "\n".join(
            ["<table>", *table, "</table>", *(f"<p>{escape_html(note)}</p>" for note in self.notes)]
        )

    def latex(self) -> str:
        def cell(text: str, column: int) -> str:
            return escape_latex(text).replace("-", "$-$") if column else escape_latex(text)

        header, *rows = (
            " & ".join(map(cell, row, range(len(row)), strict=True)) + r" \\"
            for row in (self.header, *self.rows)
        )
        table = [
            rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
            r"\hline",
            header,
            r"\hline",
            *rows,
            r"\hline",
            r"\end{tabular}",
        ]
        return "\n".join([escape_latex(self.title), "", *table, "", *map(escape_latex, self.notes)])


class Summary(str):
    """The table as a string. It prints as it reads, and Jupyter shows it as HTML."""

    layout: Layout

    def html(self) -> str:
        return self.layout.html()

    def latex(self) -> str:
        return self.layout.latex()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html()


def summary_of(layout: Layout, format: str) -> Summary:
    writers: dict[str, Any] = {"text": layout.text, "html": layout.html, "latex": layout.latex}
    if format not in writers:
        raise ValueError(f'format must be "text", "html" or "latex", not {format!r}')
    summary = Summary(writers[format]())
    summary.layout = layout
    return summary
