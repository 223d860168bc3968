"""The verdict on each step, as data."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from symlogit.algebra.counterexamples import Counterexample
from symlogit.algebra.proof import Verdict
from symlogit.errors import Place


@dataclass(frozen=True)
class CheckedStep:
    """`place` is where the right side starts, and `left` and `right` are the source text."""

    place: Place
    verdict: Verdict
    left: str
    right: str
    message: str = ""
    assumptions: tuple[str, ...] = ()
    counterexample: Counterexample | None = None
    suggestion: str = ""
    excerpt: tuple[int, str, int, int] | None = field(
        default=None, repr=False
    )  # line, its text, marked columns

    @property
    def line(self) -> int:
        return self.place.line

    @property
    def cell(self) -> int | None:
        return self.place.cell

    def to_dict(self) -> dict[str, Any]:
        found = self.counterexample
        return {
            "line": self.line,
            "column": self.place.column,
            "cell": self.cell,
            "verdict": str(self.verdict),
            "left": self.left,
            "right": self.right,
            "message": self.message,
            "assumptions": list(self.assumptions),
            "counterexample": {}
            if found is None
            else {"values": found.values, "left": found.left, "right": found.right},
            "suggestion": self.suggestion,
        }


@dataclass(frozen=True)
class Findings:
    files: dict[str, list[CheckedStep]]
    skipped: int = 0  # steps that a comment asked to leave out

    @property
    def steps(self) -> list[CheckedStep]:
        return [step for steps in self.files.values() for step in steps]

    @property
    def counts(self) -> dict[Verdict, int]:
        counted = Counter(step.verdict for step in self.steps)
        return {verdict: counted[verdict] for verdict in Verdict}

    def exit_code(self, allow_unchecked: bool = False) -> int:
        counts = self.counts
        if counts[Verdict.REFUTED] or counts[Verdict.MALFORMED]:
            return 1
        return 3 if (counts[Verdict.UNCHECKED] or not self.steps) and not allow_unchecked else 0

    @property
    def ok(self) -> bool:
        return self.exit_code() == 0
