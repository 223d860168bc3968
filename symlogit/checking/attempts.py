"""Try a step under one reading, and search the other plausible ones."""

import itertools
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum

from symlogit.algebra.counterexamples import Counterexample
from symlogit.algebra.proof import first_disagreement
from symlogit.errors import ShapeError, UnsupportedError
from symlogit.reading.choices import Reading
from symlogit.reading.claims import Claim, read_claim
from symlogit.reading.definitions import Step
from symlogit.reading.survey import Survey
from symlogit.reading.syntax import Node
from symlogit.reading.tokens import FormulaError

MAX_READINGS = 70
MAX_DEVIATIONS = 3
Picks = Mapping[Hashable, int]


class Outcome(Enum):
    AGREES = 0
    DIFFERS = 1
    MISSHAPEN = 2
    UNREADABLE = 3


@dataclass
class Attempt:
    outcome: Outcome
    reading: Reading
    claim: Claim | None = None
    message: str = ""
    counterexample: Counterexample | None = None

    @property
    def doubtful(self) -> bool:
        return any(option.doubtful for option in self.reading.taken)


def attempt(
    survey: Survey, step: Step, left: Node, right: Node, picks: Picks, points: int = 3
) -> Attempt:
    """A quick numerical comparison. Agreement here is not yet a verdict."""
    reading = Reading(picks)
    try:
        claim = read_claim(survey, step, left, right, reading)
        counterexample = first_disagreement(claim.left, claim.right, points)
    except ShapeError as error:
        return Attempt(Outcome.MISSHAPEN, reading, message=str(error))
    except (FormulaError, UnsupportedError) as error:
        return Attempt(Outcome.UNREADABLE, reading, message=str(error))
    except RecursionError:
        return Attempt(
            Outcome.UNREADABLE,
            reading,
            message="with its definitions written out, it is nested too deeply",
        )
    except (TypeError, ValueError, ArithmeticError) as error:
        # SymPy refuses some expressions while it builds them, such as a comparison with 1/0.
        return Attempt(Outcome.UNREADABLE, reading, message=f"it has no value: {error}")
    if counterexample is None:
        return Attempt(Outcome.AGREES, reading, claim)
    return Attempt(Outcome.DIFFERS, reading, claim, str(counterexample), counterexample)


def other_readings(
    survey: Survey, step: Step, left: Node, right: Node, first: Attempt, budget: int = MAX_READINGS
) -> Iterator[Attempt]:
    """Readings that differ in one choice, then in two. Those that got further come first."""
    seen, frontier = {frozenset(first.reading.picks.items())}, [first]
    for _ in range(MAX_DEVIATIONS):
        found = []
        for picks in itertools.chain.from_iterable(map(_neighbours, frontier)):
            if frozenset(picks.items()) not in seen:
                seen.add(frozenset(picks.items()))
                if len(seen) > budget:
                    return
                found.append(attempt(survey, step, left, right, picks))
                yield found[-1]
        frontier = sorted(
            (
                other
                for other in found
                if (other.outcome, other.message) != (first.outcome, first.message)
                or other.outcome is Outcome.DIFFERS
            ),
            key=lambda other: (other.doubtful, other.outcome.value, other.message == first.message),
        )


def _neighbours(base: Attempt) -> Iterator[Picks]:
    for key, options in base.reading.offered.items():
        if key not in base.reading.picks:
            for pick in range(1, len(options)):
                if not (base.doubtful and options[pick].doubtful):
                    yield {**base.reading.picks, key: pick}
