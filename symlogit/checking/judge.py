"""Give each step of a document its verdict.

A step is refuted only if it fails under every plausible reading, and only if the reading can be
trusted: because one small edit makes the step true, because the sides around it agree with each
other, or because nothing in it is left undefined.
"""

import itertools
import re
import time
from dataclasses import dataclass, replace

import sympy as sp

from symlogit.algebra.calculus import arrays_and_symbols
from symlogit.algebra.nodes import Array
from symlogit.algebra.proof import Proof, Verdict, decide, is_identity
from symlogit.checking.attempts import (
    MAX_READINGS,
    Attempt,
    Outcome,
    Picks,
    attempt,
    other_readings,
)
from symlogit.checking.optimisers import same_optimiser
from symlogit.checking.repairs import Edit, bracket_edits, slip_edits
from symlogit.checking.results import CheckedStep
from symlogit.reading.choices import Reading, is_global
from symlogit.reading.definitions import Step
from symlogit.reading.expansion import unknown_densities
from symlogit.reading.heads import is_optimum
from symlogit.reading.statements import Side
from symlogit.reading.survey import Survey

MAX_EDITS = 110
MAX_SECONDS = 10  # for the readings of one step, and again for its repairs
MAX_BRACKET_EDITS = 30
NEIGHBOURHOOD = 8  # steps on each side that a reading of a symbol must suit too
_REWRITING = re.compile(
    r"(?i)rewrit|written|becomes|simplif|express|equivalent|that is|i\.e\.|in (matrix|"
    r"vector)|expand|split|substitut|plug|collapse|写成|写为|写作|变成|变为|化简|整理|"
    r"展开|代入|即|改写|矩阵形式|表示为"
)
_REDEFINING = re.compile(
    r"(?i)\bdefin|\blet\b|令|\bnow\b|instead|regulari[sz]|penalt|averag|\bmean\b|"
    r"ignor|drop|omit|up to an?\b|constant|single|one (training )?(example|sample)|"
    r"\ball\b|whole|negative|minimi[sz]|定义|正则|惩罚|平均|忽略|去掉|略去|常数|单个|"
    r"一个样本|所有|全部|负"
)


@dataclass
class Finding:
    verdict: Verdict | None  # none for an `=` that turns out to claim nothing
    message: str = ""
    attempt: Attempt | None = None
    proof: Proof | None = None
    repair: tuple[Side, Edit] | None = None


class Judge:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.steps = (
            survey,
            [step for step in survey.definitions.steps if not step.right.skipped],
        )
        self._places = {step: place for place, step in enumerate(self.steps)}
        self._redefined = False
        self._mended: dict[Side, tuple[Side, Edit | None]] = {}
        self._first: dict[Step, Attempt] = {}
        self._habits: list[Picks] = []  # readings of symbols that an earlier step needed
        self._findings: dict[Step, Finding] = {}

    def verdicts(self) -> list[CheckedStep]:
        checked = [self._broken(side) for _, side in self.survey.definitions.broken]
        for step in self.steps:
            for side in (step.left, step.right):
                if side.error and side.error.broken:
                    self._mend(side, step)
        self._first_readings()
        for step in self.steps:
            self._findings[step] = finding = self._judged(step)
            if finding.verdict is not None:
                checked.append(self._checked(step, finding))
        return checked

    def _first_readings(self) -> None:
        """Arithmetic shows some names to be vectors, and then the steps that use them are read
        again.
        """
        pending = self.steps
        for _ in range(3):
            for step in pending:
                self._first[step] = self._attempt(step, {})
            new = {
                name: rank
                for name, rank in self.survey.suggested.items()
                if rank > self.survey.hints.get(name, 0)
            }
            self.survey.hints.update(new)
            pending = [
                step
                for step in self.steps
                if any(
                    ("document", "rank", name) in self._first[step].reading.offered for name in new
                )
            ]

    def _left(self, step: Step) -> Side:
        """The nearest side before the sign that could be parsed."""
        return next((side for side in (step.left, *step.earlier) if side.node), step.left)

    def _attempt(
        self,
        step: Step,
        picks: Picks,
        left: Side | None = None,
        right: Side | None = None,
        points: int = 3,
    ) -> Attempt:
        left, right = left or self._left(step), right or step.right
        if left.node is None or right.node is None:
            error = left.error if right.node else right.error
            return Attempt(Outcome.UNREADABLE, Reading(), message=str(error))
        return attempt(self.survey, step, left.node, right.node, picks, points)

    def _mend(self, side: Side, step: Step | None) -> None:
        """Balance a side's brackets, in the way that makes its step true if there is one."""
        if side in self._mended:
            return
        broken = replace(side)
        options = [
            (e, self.survey.prepare(e.applied(side)))
            for e in itertools.islice(bracket_edits(side), MAX_BRACKET_EDITS)
        ]
        options = [(edit, mended) for edit, mended in options if mended.node]

        def holds(mended: Side) -> bool:
            sides = {"right": mended} if step and side is step.right else {"left": mended}
            return step is not None and self._attempt(step, {}, **sides).outcome is Outcome.AGREES  # type: ignore[arg-type]

        edit, mended = next(
            (option for option in options if holds(option[1])),
            options[0] if options else (None, side),
        )
        side.node, self._mended[side] = mended.node, (broken, edit)

    def _broken(self, side: Side) -> CheckedStep:
        """A definition, or the start of a chain, that does not parse."""
        using = next((step for step in self.steps if step.left is side), None)
        self._mend(side, using)
        step = Step(self.survey.chains[0], 0, side, side, [])
        return replace(self._checked(step, self._malformed(side)), left="")

    def _malformed(self, side: Side) -> Finding:
        broken, edit = self._mended[side]
        return Finding(
            Verdict.MALFORMED, str(broken.error), repair=(broken, edit) if edit else None
        )

    def _judged(self, step: Step) -> Finding:
        if step.right in self._mended:
            return self._malformed(step.right)
        left, right = self._left(step).node, step.right.node
        if left is None or right is None:
            unread = step.right if right is None else step.left
            return Finding(
                None if step.optional else Verdict.UNCHECKED,
                f"the {'left' if right else 'right'} side could not be read: {unread.error}",
            )
        if is_optimum(left) and is_optimum(right):
            proof = same_optimiser(self.survey, step, left, right)
            return Finding(proof.verdict, proof.message, proof=proof)
        first = self._attempt(step, {}) if self._redefined else self._first[step]
        tried, doubtful, deadline = [], None, time.monotonic() + MAX_SECONDS
        habits = (
            self._attempt(step, picks)
            for picks in self._habits[-3:]
            if set(picks) & set(first.reading.offered)
        )
        budget = (
            0
            if step.optional
            else 6
            if self._follows_a_slip(step)
            else MAX_READINGS // (2 if first.outcome is Outcome.DIFFERS else 1)
        )
        for candidate in itertools.chain(
            [first], habits, other_readings(self.survey, step, left, right, first, budget)
        ):
            if (
                candidate.outcome is Outcome.AGREES
                and candidate.claim
                and not _is_vacuous(candidate)
                and self._suits_the_others(step, candidate)
            ):
                proof = decide(*candidate.claim.sides, samples=40)
                if proof.verdict is Verdict.REFUTED:
                    candidate = replace(
                        candidate,
                        outcome=Outcome.DIFFERS,
                        message=proof.message,
                        counterexample=proof.counterexample,
                    )
                elif proof.verdict is Verdict.UNCHECKED and first.outcome is Outcome.DIFFERS:
                    continue  # a reading under which the step hardly exists is not plausible
                elif candidate.doubtful or proof.verdict is Verdict.UNCHECKED:
                    doubtful = doubtful or (candidate, proof)
                else:
                    return self._holding(step, candidate, proof)
            tried.append(candidate)
            if time.monotonic() > deadline:
                return Finding(
                    Verdict.UNCHECKED,
                    f"its readings could not all be tried within {MAX_SECONDS} seconds",
                )
        failing = [t for t in tried if t.outcome is not Outcome.AGREES and not t.doubtful]
        if step.optional:
            return Finding(None)
        if step.restates is not None and (finding := self._redefinition(step, failing)) is not None:
            return finding
        if doubtful is not None:
            meanings = [option.meaning for option in doubtful[0].reading.taken if option.doubtful]
            return Finding(
                Verdict.UNCHECKED,
                f"it holds only if {' and '.join(meanings)}" if meanings else doubtful[1].message,
            )
        return self._failing(step, failing)

    def _holding(self, step: Step, found: Attempt, proof: Proof) -> Finding:
        assert found.claim is not None
        if lasting := {key: pick for key, pick in found.reading.picks.items() if is_global(key)}:
            self._habits = [*(h for h in self._habits if h != lasting), lasting]
        self._first[step] = found
        if step.restates is not None and any(
            d.position < step.position
            and self.survey.chains[d.position].number == step.chain.number
            for d in self.survey.definitions.lookup(step.restates.head.stem)
        ):
            return Finding(None)  # the same definition, spelled out
        if proof and found.claim.restricted:
            return Finding(
                Verdict.TESTED,
                "it holds for the undefined function in the forms that were tried",
                found,
                proof,
            )
        return Finding(proof.verdict, proof.message, found, proof)

    def _suits_the_others(self, step: Step, candidate: Attempt) -> bool:
        """A new reading of a symbol must not break a nearby step that holds without it."""
        lasting = {key: pick for key, pick in candidate.reading.picks.items() if is_global(key)}
        place = self._places[step]
        for other in (
            self.steps[max(0, place - NEIGHBOURHOOD) : place + NEIGHBOURHOOD] if lasting else ()
        ):
            known = self._first[other]
            if (
                other is not step
                and known.outcome is Outcome.AGREES
                and set(lasting) & set(known.reading.offered)
            ):
                if (
                    any(known.reading.picks.get(key, 0) != pick for key, pick in lasting.items())
                    and other.chain.section == step.chain.section
                ):
                    if (
                        self._attempt(other, {**known.reading.picks, **lasting}).outcome
                        is not Outcome.AGREES
                    ):
                        return False
        return True

    def _previous(self, step: Step) -> Step | None:
        place = self._places[step]
        return self.steps[place - 1] if place and self.steps[place - 1].right is step.left else None

    def _follows_a_slip(self, step: Step) -> bool:
        """Whether this side is right again after a wrong one."""
        before = self._previous(step)
        if before is None or self._findings[before].verdict is not Verdict.REFUTED:
            return False
        return self._bridges(before, step)

    def _bridges(self, into: Step, out: Step) -> bool:
        found = self._findings[into].attempt if into in self._findings else self._first[into]
        return (
            self._attempt(out, found.reading.picks if found else {}, left=self._left(into)).outcome
            is Outcome.AGREES
        )

    def _redefinition(self, step: Step, failing: list[Attempt]) -> Finding | None:
        """A second formula for a symbol that differs from the first may simply define it anew."""
        definition, first = step.restates, failing[0] if failing else None
        assert definition is not None
        words = step.chain.before[-200:]
        rewriting = bool(_REWRITING.search(words)) and not _REDEFINING.search(step.chain.sentence)
        earlier = [
            d
            for d in self.survey.definitions.lookup(definition.head.stem)
            if d.position < step.position
        ]
        moved_on = (
            bool(earlier) and self.survey.chains[earlier[-1].position].section != step.chain.section
        )
        special_case = any(not index.names for index in definition.head.symbol.indices)
        announced = special_case or bool(_REDEFINING.search(step.chain.sentence))
        claim = first.claim if first and not first.reading.doubts else None
        slip: object
        if first and claim and _variables(claim.left) == _variables(claim.right):
            expected = not moved_on or len(step.chain.sides) > 2
            slip = rewriting or (
                not announced
                and not _differs_by_scale(*claim.sides)
                and (expected or self._repair(step, [first]))
            )
        else:
            close = (
                claim
                and not announced
                and not moved_on
                and _variables(claim.right) < _variables(claim.left)
            )
            slip = first and (rewriting or close) and self._repair(step, [first])
        if slip:
            definition.role = "contradicts"
            return None
        definition.role, self._redefined = "defines", True
        if (
            first is not None
            and first.outcome is Outcome.UNREADABLE
            and not _REDEFINING.search(words)
        ):
            return Finding(Verdict.UNCHECKED, first.message)
        return Finding(None)

    def _repair(
        self, step: Step, failing: list[Attempt], limit: int = MAX_EDITS
    ) -> tuple[Side, Edit] | None:
        left, right, best = (
            self._left(step),
            step.right,
            min(failing, key=lambda found: found.outcome.value),
        )
        misshapen = failing[0].outcome is Outcome.MISSHAPEN
        readings = [
            failing[0].reading.picks,
            *([best.reading.picks] if best is not failing[0] and not misshapen else []),
        ]
        readings = [self._habits[-1], *readings][:2] if self._habits else readings
        edits = (
            (right, edit)
            for edit in itertools.islice(slip_edits(right, left, self.survey, misshapen), limit)
        )
        if self._previous(step) is None and len(left.tokens) > 12:
            edits = itertools.chain(
                edits,
                (
                    (left, edit)
                    for edit in itertools.islice(
                        slip_edits(left, right, self.survey, misshapen), limit // 4
                    )
                ),
            )  # type: ignore[assignment]
        deadline = time.monotonic() + MAX_SECONDS
        for side, edit in itertools.takewhile(lambda _: time.monotonic() < deadline, edits):
            mended = self.survey.prepare(edit.applied(side))
            sides = {"right": mended} if side is right else {"left": mended}
            for picks in readings if mended.node else ():
                found = self._attempt(step, picks, **sides)  # type: ignore[arg-type]
                if (
                    found.outcome is Outcome.AGREES
                    and found.claim
                    and 0 not in (found.claim.left, found.claim.right)
                ):
                    if decide(*found.claim.sides, samples=16).verdict in (
                        Verdict.PROVED,
                        Verdict.TESTED,
                    ):
                        return side, edit
        return None

    def _failing(self, step: Step, failing: list[Attempt]) -> Finding:
        if not failing:
            return Finding(
                Verdict.UNCHECKED, "the readings that make it true contradict the steps around it"
            )
        shown = (
            failing[0]
            if failing[0].outcome is not Outcome.UNREADABLE
            else min(failing, key=lambda found: found.outcome.value)
        )
        if failing[0].outcome is Outcome.UNREADABLE:
            return Finding(None if step.solving else Verdict.UNCHECKED, failing[0].message)
        if (
            shown.claim
            and unknown_densities(shown.claim.left) - unknown_densities(shown.claim.right)
            and step.left.relation in ("=", ":=", "≡")
            and self.survey.definitions.head(step.chain.sides[0].node)
        ):
            return Finding(None)  # it states the model
        if self._follows_a_slip(step):
            return Finding(
                Verdict.REFUTED,
                f"{_failure(shown)}. This side is right again: the slip is in the one before",
                shown,
            )
        before, left = self._previous(step), self._left(step).node
        assert left is not None
        derived = (
            step.left.relation in ("=", ":=", "≡")
            or any(node.kind == "derivative" or node.text in ("∇", "d") for node in left.walk())
            or step.restates is not None
        )
        if (
            step.solving
            and not derived
            or before is not None
            and self._findings[before].verdict is None
            and before.optional
            and str(before.right.node) == "0"
        ):
            return Finding(None)
        doubt = self._doubt(step, shown, derived)
        repair = self._repair(step, failing, MAX_EDITS if doubt else MAX_EDITS // 2)
        if doubt and repair is None:
            return Finding(Verdict.UNCHECKED, doubt)
        return Finding(Verdict.REFUTED, _failure(shown), shown, repair=repair)

    def _doubt(self, step: Step, shown: Attempt, derived: bool) -> str:
        """Why the failure might be a misreading, if it might."""
        following = self.steps[self._places[step] + 1 :][:1]
        if any(after.left is step.right and self._bridges(step, after) for after in following):
            return ""
        if shown.claim is None:
            if (
                "?" not in shown.message
                and "meets one of size" in shown.message
                and len(self.survey.facts.shapes) > 1
            ):
                return ""
            return f"{_failure(shown)}; declare the shapes if that is a misreading"
        unknown = sorted(_variables(shown.claim.right) - _variables(shown.claim.left))
        doubts = shown.reading.doubts + [
            f"nothing says how {name} relates to the left side" for name in unknown
        ]
        if not derived and not self._known_sides(step):
            doubts.append("it may be an equation to solve, not an identity")
        return f"the sides differ as read, but {doubts[0]}" if doubts else ""

    def _known_sides(self, step: Step) -> bool:
        """An equation between unrelated unknowns is a condition. One that uses a definition is a
        claim.
        """
        found = self._first[step].claim
        return (
            found is not None
            and _variables(found.left) == _variables(found.right)
            and self._first[step].reading.uses_definitions
        )

    def _checked(self, step: Step, finding: Finding) -> CheckedStep:
        side, found = self._mended.get(step.right, (step.right,))[0], finding.attempt
        start, end = side.span
        marked, source = (start, end), side.source
        if finding.repair is not None:
            source, offset = finding.repair[0].source, finding.repair[1].offset(finding.repair[0])
            marked = (offset, offset + 1)
        elif side.error is not None and side.error.start is not None:
            marked = (side.error.start, side.error.start + 1)
        assumptions = [
            *(finding.proof.assumptions if finding.proof else ()),
            *(found.reading.notes if found else ()),
        ]
        assumptions += [option.meaning for option in found.reading.taken] if found else []
        at = source.place(marked[0])
        return CheckedStep(
            side.source.place(start),
            finding.verdict or Verdict.UNCHECKED,
            self._left(step).text,
            side.text,
            finding.message,
            tuple(
                dict.fromkeys(
                    text
                    for text in assumptions
                    if text and not re.match(r"(row|column|entry) ∈|.* ∈ \d\.\.size", text)
                )
            ),
            found.counterexample if found else None,
            finding.repair[1].advice if finding.repair else "",
            (at.line, source.line_at(marked[0]), at.column, at.column + marked[1] - marked[0]),
        )


def _is_vacuous(found: Attempt) -> bool:
    """An unusual reading must not make a step true by making both its sides vanish."""
    return (
        bool(found.reading.taken)
        and found.claim is not None
        and found.claim.left == 0 == found.claim.right
    )


def _failure(found: Attempt) -> str:
    return (
        f"the shapes do not fit: {found.message}"
        if found.outcome is Outcome.MISSHAPEN
        else f"the sides differ: {found.message}"
    )


def _variables(expr: sp.Expr) -> set[str]:
    return {symbol.name for symbol in arrays_and_symbols(expr) if isinstance(symbol, Array)}


def _differs_by_scale(left: sp.Expr, right: sp.Expr) -> bool:
    """As a sum differs from a mean, a loss from a log-likelihood, or either from its logarithm."""
    sizes = [symbol for symbol in arrays_and_symbols(left, right) if not isinstance(symbol, Array)]
    sizes += [
        index.axis.last
        for expr in (left, right)
        for index in expr.atoms(sp.Dummy)
        if hasattr(index, "axis")
    ]
    scales = [
        sign * two * size**power
        for sign in (1, -1)
        for two in (1, 2, sp.S.Half)
        for size in dict.fromkeys([sp.S.One, *sizes])
        for power in (1, -1)
    ]
    return any(is_identity(left * scale, right) for scale in dict.fromkeys(scales))
