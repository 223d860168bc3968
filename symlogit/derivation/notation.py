"""The reader's choice of notation, and the letters that a derivation uses."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Literal, get_args, get_type_hints

from symlogit.errors import SymlogitError
from symlogit.models.likelihood import identifier
from symlogit.text import spell_greek_letters

GREEK = frozenset(
    """alpha beta gamma delta epsilon varepsilon zeta eta theta iota kappa lambda
    mu nu xi pi rho sigma tau upsilon phi chi psi omega Gamma Delta Theta
    Lambda Xi Pi Sigma Psi Omega""".split()
)


@dataclass(frozen=True)
class Notation:
    parameter: Literal["theta", "w", "beta"] = "theta"
    rows: Literal["subscript", "superscript"] = "subscript"  # xᵢ or x⁽ⁱ⁾
    objective: Literal["log-likelihood", "cost"] = "log-likelihood"
    reduction: Literal["sum", "mean"] = "sum"
    detail: Literal["full", "brief"] = "full"
    language: Literal["en", "zh"] = "en"

    def __post_init__(self) -> None:
        for option in fields(self):
            choices = get_args(get_type_hints(Notation)[option.name])
            if getattr(self, option.name) not in choices:
                given = getattr(self, option.name)
                raise SymlogitError(
                    f"{option.name} must be one of {', '.join(choices)}, not {given!r}"
                )


def symbol_tex(name: str) -> str:
    """A user's symbol. Only its letters and digits are kept, so it cannot carry a command."""
    name = spell_greek_letters(name)
    text = "".join(character for character in name if unicodedata.category(character)[0] in "LMN")
    if not text.isascii():
        return rf"\textrm{{{text}}}"  # Derivation.latex escapes it
    stem, _, suffix = re.sub(
        r"(?<=[a-zA-Z])(\d+)$", r"_\1", identifier(name).rstrip("_")
    ).partition("_")
    if stem in GREEK or len(stem) == 1:
        letter = f"\\{stem}" if stem in GREEK else stem
        if not suffix or suffix.isdigit():
            return f"{letter}_{{{suffix}}}" if suffix else letter
    return rf"\mathrm{{{stem}{suffix.title().replace('_', '')}}}"


def bold(letter: str) -> str:
    if letter.startswith(r"\textrm"):
        return letter.replace(r"\textrm", r"\textbf")
    if letter.startswith(r"\mathrm"):
        return letter.replace(r"\mathrm", r"\mathbf")
    return rf"\boldsymbol{letter}" if letter.startswith("\\") else rf"\mathbf {letter}"


class Letters:
    """Hands out letters that neither the user's symbols nor earlier choices have taken."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {letter.lower() for letter in taken}

    def pick(self, *wishes: str) -> str:
        spare = [
            *"qrsuvwabcghf",
            *(f"\\{name}" for name in "xi zeta kappa rho tau chi omega nu".split()),
        ]
        letter = next(letter for letter in (*wishes, *spare) if letter.lower() not in self._taken)
        self._taken.add(letter.lower())
        return letter
