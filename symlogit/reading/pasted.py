"""Find formulas in text that has no delimiters.

Copying a web page gives each formula three times: as spaced glyphs, as LaTeX, and as glyphs run
together. The two sets of glyphs hold the same letters and digits, and the LaTeX lies between them.
"""

import re

_WORD = re.compile(r"[^\s\u3400-\u9fff。、]+")
_GLYPH = re.compile(
    r".[\u0300-\u036f\u2061]?|[\d.]+|log|ln|exp|max|min|arg|tanh|sin|cos|det|lim|tr|diag"
)
_MAX_LATEX_WORDS = 600


def _letters(text: str) -> str:
    return "".join(sorted(character for character in text if character.isalnum()))


def pasted_formulas(text: str) -> list[tuple[int, int]]:
    """The span of each formula, or none if the text was not pasted from a page."""
    words = list(_WORD.finditer(text))
    letters = [_letters(word.group()) for word in words]
    spans, start = [], 0
    while start < len(words):
        stop = start
        while stop < len(words) and _GLYPH.fullmatch(words[stop].group()):
            stop += 1
        ahead = (
            {
                letters[n]: n
                for n in reversed(range(stop + 1, min(len(words), stop + _MAX_LATEX_WORDS)))
            }
            if stop > start
            else {}
        )
        for middle in range(stop, max(start, stop - 4), -1):
            glyphs = _letters("".join(letters[start:middle]))
            near = [n for n in range(middle + 1, min(stop + 1, len(words))) if letters[n] == glyphs]
            last = next(iter(near), ahead.get(glyphs))
            if glyphs and last is not None and last - middle <= 3 * (middle - start):
                spans.append((words[middle].start(), words[last - 1].end()))
                start = last
                break
        else:
            start = stop if stop - start > 2000 else start
        start += 1
    return spans if any("=" in text[a:b] for a, b in spans) else []


def bare_formulas(text: str) -> list[tuple[int, int]]:
    """Lines with an equals sign and no run of words, as typed into a terminal."""
    lines = re.finditer(
        r"(?m)^(?!.*\b(?<![\\{])[a-zA-Z]{3,} +[a-zA-Z]{3,}\b(?![^{]*\})).*=.*(?:\n[ \t]*[&=+].*)*",
        text,
    )
    return [line.span() for line in lines]
