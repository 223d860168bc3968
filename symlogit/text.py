"""Escape, spell out and truncate text that contains users' names."""

import json
import re
import unicodedata
from typing import Any

from symlogit.runtime.summary import escape_unprintable

MAX_LINE_LENGTH = 600


def escape_lines(text: str) -> str:
    """Escape every unprintable character except line feeds."""
    return "\n".join(map(escape_unprintable, text.split("\n")))


def truncate_middle(text: str, max_length: int) -> str:
    if len(text) <= max_length:
        return text
    suffix_length = max_length // 3
    return f"{text[: max_length - suffix_length - 1]}…{text[-suffix_length:]}"


def spell_greek_letters(text: str) -> str:
    """Replace δ by delta and Δ by Delta, after NFKC normalization."""

    def spell_letter(match: re.Match[str]) -> str:
        name = unicodedata.name(match[0]).partition(" LETTER ")[2].replace("LAMDA", "LAMBDA")
        return name.capitalize() if match[0].isupper() else name.lower()

    return re.sub("[Α-ΡΣ-Ωα-ω]", spell_letter, unicodedata.normalize("NFKC", text))


def format_message(message: object) -> str:
    """Return an error, a warning or a note as escaped lines of at most MAX_LINE_LENGTH."""
    lines = escape_lines(str(message)).split("\n")
    return "\n".join(truncate_middle(line, MAX_LINE_LENGTH) for line in lines)


def format_json(value: Any, indent: int) -> str:
    """Return JSON in which only unprintable characters are escaped, so it parses to `value`."""
    return re.sub(
        r"[^\n -~]",
        lambda match: match[0] if match[0].isprintable() else json.dumps(match[0])[1:-1],
        json.dumps(value, ensure_ascii=False, indent=indent) + "\n",
    )
