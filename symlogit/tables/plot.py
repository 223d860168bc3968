"""A picture of a fit's coefficients and of its convergence."""

import io
from typing import Any

import numpy as np

from symlogit.errors import SymlogitError, needs_extra
from symlogit.files import SIGNATURE
from symlogit.runtime.summary import escape_unprintable
from symlogit.text import truncate_middle

with needs_extra("fit"):
    from matplotlib import font_manager
    from matplotlib.figure import Figure

MAX_TERMS = 40
MAX_LABEL_LENGTH = 48
_METADATA_KEYS = {"png": "Software", "svg": "Creator", "pdf": "Creator"}


def plot(fit: Any, format: str) -> bytes:
    """With many terms, only the largest are shown."""
    if format not in _METADATA_KEYS:
        raise SymlogitError(f"a plot can be {', '.join(_METADATA_KEYS)}, not {format!r}")
    values = fit.parameters
    shown = np.sort(np.argsort(-abs(values), kind="stable")[:MAX_TERMS])
    figure = Figure(figsize=(10, 2.5 + 0.22 * len(shown)), layout="constrained")
    terms, descent = figure.subplots(1, 2, width_ratios=(3, 2))
    places = -np.arange(len(shown))
    terms.axvline(0, color="0.7", linewidth=0.8)
    terms.plot(values[shown], places, "o")
    labels, families = _prepare_labels([fit.names[n] for n in shown])
    terms.set_yticks(places, labels, parse_math=False, family=families)
    terms.set_xlabel("estimate")
    if fit.cov is not None and not fit.penalised:
        terms.hlines(places, *fit.conf_int()[shown].T)
        terms.set_xlabel("estimate and 95% interval")
    descent.plot(np.arange(1, len(fit.history) + 1), fit.history, "o-")
    descent.set(xlabel="iteration", ylabel="objective J")
    descent.locator_params(axis="x", integer=True)
    picture = io.BytesIO()
    figure.savefig(picture, format=format, metadata={_METADATA_KEYS[format]: SIGNATURE})
    return _insert_signature(picture.getvalue(), format)


def _prepare_labels(names: list[str]) -> tuple[list[str], list[str]]:
    """Return the labels and their font families. A character in no font is shown as [U+4E2D]."""
    labels = [escape_unprintable(name) for name in names]
    missing, families = set("".join(labels)), []
    installed = {entry.name for entry in font_manager.fontManager.ttflist if entry.weight == 400}
    for family in (*font_manager.FontProperties().get_family(), *sorted(installed)):
        # Last Resort has only placeholders, and the TeX fonts are not encoded in Unicode.
        if missing and not family.startswith(("Last Resort", "cm")):
            path = font_manager.findfont(font_manager.FontProperties(family=[family]))
            font = font_manager.get_font(path)
            if covered := {c for c in missing if font.get_char_index(ord(c))}:
                missing -= covered
                families.append(family)
    escapes = {ord(character): f"[U+{ord(character):04X}]" for character in missing}
    labels = [truncate_middle(label.translate(escapes), MAX_LABEL_LENGTH) for label in labels]
    return labels, families


def _insert_signature(content: bytes, format: str) -> bytes:
    """Add a comment where `write_files` searches. Only a PNG has its metadata there already."""
    if format == "svg":
        return content.replace(b"?>\n", f"?>\n<!-- {SIGNATURE} -->\n".encode(), 1)
    if format == "pdf":
        body, keyword, offset = content.rpartition(b"startxref")
        return body + f"% {SIGNATURE}\n".encode() + keyword + offset
    return content
