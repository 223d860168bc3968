"""Find the objective that a document defines."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path

from symlogit.checking.attempts import attempt, other_readings
from symlogit.errors import SymlogitError, UnsupportedError
from symlogit.extraction.formula import parameter_name
from symlogit.extraction.rows import NoObjectiveError, Row, one_row
from symlogit.reading.definitions import Step
from symlogit.reading.documents import read_document
from symlogit.reading.heads import Definition
from symlogit.reading.statements import read_statements
from symlogit.reading.survey import Survey
from symlogit.reading.syntax import Node

_ZERO = Node("number", "0")
_READINGS = 8


@dataclass(frozen=True)
class Objective:
    symbol: str
    place: str
    row: Row

    def __str__(self) -> str:
        reading = "; ".join([*self.row.notes, f"y is {self.row.response}"])
        return f"{self.place}: took {self.symbol} ({reading}), so one row gives {self.row.loglik}"


def find_objective(path: Path, symbol: str | None, response: str | None) -> Objective:
    """Only definitions are read, so a slip in a later step cannot reach the result."""
    survey = Survey(read_statements(read_document(path)))
    definitions = [d for group in survey.definitions.by_stem.values() for d in group]
    found, refusals = [], []
    for definition in sorted(definitions, key=lambda d: d.position):
        name, side = definition.head.symbol.name, definition.sides[0]
        if symbol is None or _spelling(symbol) == _spelling(name):
            place = side.source.place(side.span[0])
            try:
                row = _row(survey, definition, response)
                found.append(Objective(name, f"{place.path}:{place.line}", row))
            except NoObjectiveError as reason:
                refusals.append(f"\n  line {place.line}, {name}: {reason}")
    found = [o for o in found if o.row.over_rows] or found
    distinct: list[Objective] = []
    for objective in found:
        if not any(_alike(objective.row, other.row) for other in distinct):
            distinct.append(objective)
    if not distinct:
        wanted = f"objective named {symbol}" if symbol else "likelihood or cost"
        raise SymlogitError(
            f"{path} defines no {wanted} in y and a linear predictor" + "".join(refusals[-8:])
        )
    if len(distinct) > 1:
        listed = "".join(f"\n  {o.place}: {o.symbol}, {o.row.loglik}" for o in distinct)
        raise SymlogitError(f"{path} defines several objectives; choose with --objective{listed}")
    return distinct[0]


def _spelling(symbol: str) -> str:
    text = symbol.partition("(")[0].replace("\\ell", "l").replace("ℓ", "l")
    for font in ("\\mathcal", "\\mathrm", "\\text"):
        text = text.replace(font, "")
    return parameter_name(text)


def _row(survey: Survey, definition: Definition, response: str | None) -> Row:
    if not definition.bodies:
        raise NoObjectiveError("it could not be read")
    side, body = definition.sides[0], definition.bodies[0]
    step = Step(survey.chains[definition.position], definition.position, side, side, [], definition)
    first = attempt(survey, step, body, _ZERO, {}, 1)
    head = definition.head
    is_probability = head.event is not None or head.implicit and body.factors[0].text == "exp"
    reasons = []
    for tried in itertools.chain(
        [first], other_readings(survey, step, body, _ZERO, first, _READINGS)
    ):
        try:
            if tried.claim is None or tried.doubtful or tried.reading.doubts:
                raise NoObjectiveError(
                    tried.message if tried.claim is None else "its reading is in doubt"
                )
            return one_row(tried.claim.sides[0], is_probability, response)
        except (NoObjectiveError, UnsupportedError) as reason:
            reasons.append(str(reason))
            if "no response" in reasons[0]:
                break
    raise NoObjectiveError(reasons[0])


def _alike(a: Row, b: Row) -> bool:
    """Equal up to a scale and a constant."""
    if (a.response == "categorical") != (b.response == "categorical"):
        return False
    first, second = a.profile(), Row(b.loglik, a.response, True).profile()
    ratios = [
        (q - second[0]) / (p - first[0] or math.nan)
        for p, q in zip(first[1:], second[1:], strict=True)
    ]
    return all(math.isclose(ratio, ratios[0], rel_tol=1e-9) for ratio in ratios)
