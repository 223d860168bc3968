"""Set a chain of steps as rows of an aligned display that fit the width of a page."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from symlogit.derivation.forms import BREAK, unbroken

PAGE_WIDTH = 40.0  # in ems
_TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|.", re.DOTALL)
_WIDTHS = {
    **dict.fromkeys(["+", "-", r"\odot", r"\cdot"], 1.25),
    **dict.fromkeys(["=", "<", ">", r"\le", r"\ge", r"\ne", r"\leftarrow"], 1.5),
    **dict.fromkeys([r"\log", r"\exp", r"\sin", r"\cos", r"\tan", r"\max", r"\min"], 1.8),
    r"\sqrt": 1.0,
    **dict.fromkeys(
        [" ", BREAK, r"\mathbf", r"\mathrm", r"\mathit", r"\boldsymbol", r"\mathbb", r"\text"], 0.0
    ),
    **dict.fromkeys([rf"\{size}{side}" for size in ("big", "Big", "bigg") for side in "lr"], 0.25),
    **dict.fromkeys("()[]|,ij", 0.4),
    **dict.fromkeys([r"\tanh", r"\sinh", r"\cosh", r"\arctan", r"\qquad"], 2.6),
    "m": 0.9,
    "I": 0.45,
}


@lru_cache(maxsize=4096)
def width(tex: str) -> float:
    """About how many ems a formula takes. It errs on the wide side."""
    tokens = iter(_TOKEN.findall(tex))

    def one(token: str) -> float:
        if token == "{":
            return sum(map(one, iter(lambda: next(tokens, "}"), "}")))
        if token == r"\frac":
            return max(one(next(tokens)), one(next(tokens))) + 0.3
        if token in (r"\sum", r"\prod"):  # its limits stand above and below it
            return max(1.5, one(next(tokens)), one(next(tokens))) + 0.2
        if token in "^_":
            return 0.62 * one(next(tokens))
        return _WIDTHS.get(token, 0.85 if token.lstrip("\\")[:1].isupper() else 0.6)

    return sum(map(one, tokens))


def text_width(text: str) -> float:
    prose, formulas = "".join(text.split("$")[::2]), text.split("$")[1::2]
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in prose)
    return 0.48 * len(prose) + 0.55 * wide + sum(map(width, formulas))


def broken(tex: str, room: float) -> list[str]:
    """Break before a term if that is enough, at the shallowest bracket; else before a factor."""
    lines = []
    while width(tex) > room:
        choices = []
        for place in (found.start() for found in re.finditer(BREAK, tex)):
            head = tex[:place]
            if width(head) > room:
                break
            if width(head) > room / 5:
                depth = sum(map(head.count, "([")) - sum(map(head.count, ")]"))
                choices.append(
                    (depth + 2.5 * (tex[place + 1] not in "+-") - 2.5 * width(head) / room, place)
                )
        if not choices:
            break
        place = min(choices)[1]
        lines.append(tex[:place].rstrip())
        tex = tex[place + 1 :]
        if not tex.startswith(("+", "-", r"\odot")):
            tex = rf"\cdot {tex}"
    return [unbroken(line) for line in (*lines, tex)]


@dataclass(frozen=True)
class Chain:
    left: str
    relation: str
    steps: tuple[tuple[str, str], ...]  # each a formula and its reason


def rows(chains: Sequence[Chain]) -> list[str]:
    """Reasons stand beside the steps if all of them fit there, and else under them."""
    steps = [step for chain in chains for step in chain.steps]
    margin, widest = max(width(chain.left) for chain in chains), max(width(tex) for tex, _ in steps)
    hanging = margin > PAGE_WIDTH / 4 and margin + widest + 2 > PAGE_WIDTH  # left sides stand alone
    room = PAGE_WIDTH - (3 if hanging else margin + 2)
    beside = not hanging and widest + 2 + max(text_width(reason) for _, reason in steps) <= room
    lines: list[str] = []
    for chain in chains:
        left, relation = unbroken(chain.left), chain.relation
        if hanging:
            lines += [f"&{line}" for line in broken(chain.left, PAGE_WIDTH - 1)]
            left, relation = "", rf"\quad {relation}"
        for tex, reason in chain.steps:
            first, *rest = broken(tex, room - 2) if width(tex) > room else [unbroken(tex)]
            lines.append(f"{left} &{relation} {first}".lstrip())
            lines += [rf"&\qquad {line}" for line in rest]
            if reason and beside:
                lines[-1] += f" && {_as_text(reason)}"
            elif reason:
                lines.append(rf"&\qquad\qquad {_as_text(f'({reason})')}")
            left = ""
    return lines


def _as_text(reason: str) -> str:
    """Formulas stay outside \\text, because Markdown would end the display at a dollar sign."""
    parts = enumerate(reason.split("$"))
    return "".join(part if n % 2 else rf"\text{{{part}}}" for n, part in parts if part)
