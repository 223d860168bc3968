"""From the two sides of a step, under one reading, to two expressions that the prover can take."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symlogit.algebra.calculus import free, in_order, subexpressions, substitute
from symlogit.algebra.deferred import Power, realised
from symlogit.algebra.matrices import Matrix, entries
from symlogit.algebra.nodes import Array, Axis, Delta, Domain, Entry, Index, size_symbol
from symlogit.errors import ShapeError
from symlogit.reading.axes import OpenAxis
from symlogit.reading.choices import Option, Reading
from symlogit.reading.context import Scope
from symlogit.reading.definitions import Step
from symlogit.reading.meaning import Meaning
from symlogit.reading.operations import COLUMN, ROW
from symlogit.reading.primitives import relation_holds
from symlogit.reading.survey import Survey
from symlogit.reading.syntax import Node

_CLASSIFICATION = r"softmax|cross.entropy|one.?hot|class|label|交叉熵|分类|类别|标签"
_SINGLE_ROW = (
    r"(single|one|each|per|individual|particular|given)[- ](training )?(example|"
    r"sample|observation|point|instance)|stochastic|单个|一个(训练)?样本|随机梯度"
)


@dataclass(frozen=True)
class Claim:
    left: sp.Expr
    right: sp.Expr
    restricted: bool  # a proof would cover only some of the functions that the step is about

    @cached_property
    def sides(self) -> tuple[sp.Expr, sp.Expr]:
        """In the form that a proof needs."""
        return realised(self.left), realised(self.right)


def read_claim(survey: Survey, step: Step, left: Node, right: Node, reading: Reading) -> Claim:
    # A first pass may find that a name is no vector after all, or that an objective has no formula.
    demoted: set[str] = set()
    opaque: dict[str, dict[str, tuple[Node, Scope]]] = {}
    for last in (False, False, True):
        context = Meaning(survey, reading, step.position, [left, right])
        context.excluded, context.demoted, context.opaque = step.restates, set(demoted), opaque
        reading.doubts.clear()
        try:
            sides, failure = _sides(context, step, left, right), None
        except ShapeError as error:
            failure = error
        survey.suggested.update(context.hints)
        if last or (context.demoted == demoted and (opaque or not context.upstream)):
            break
        demoted, opaque = context.demoted, opaque or dict(context.upstream)
    if failure:
        raise failure
    settled = Settling(context, step.chain.before, sides).expressions
    return Claim(settled[0], settled[1], context.restricted)


def _sides(context: Meaning, step: Step, left: Node, right: Node) -> tuple[sp.Expr, sp.Expr]:
    nearby = (
        [
            Option([condition], f"{condition}")
            for condition in dict.fromkeys(step.chain.nearby)
            if _could_govern(condition, step)
        ]
        if not step.chain.conditions
        else []
    )
    conditions = context.reading.choose("condition", Option(step.chain.conditions), *nearby[:3])
    scope, guards = Scope(left), []
    for condition in conditions:
        free_letters = [
            n
            for n in (0, 1)
            if condition[n].kind == "name" and context.is_index(condition[n], scope)
        ]
        if condition.text == "=" and free_letters:
            position = context.position_of(condition[1 - free_letters[0]], scope)
            scope = replace(
                scope, indices={**scope.indices, condition[free_letters[0]].text: position}
            )
        else:
            guards.append(condition)
    a, b = (context.value(side, replace(scope, statement=side)) for side in (left, right))
    derivative = any(
        node.kind == "derivative" or node.text == "∇"
        for side in (left, right)
        for node in side.walk()
    )
    if {a.layout, b.layout} == {COLUMN, ROW} and (
        derivative
        or step.restates
        or context.reading.either("row or column", False, "a row is equated with a column", True)
    ):
        b = b.T
    elif a.layout != b.layout and 0 in (a.body, b.body):
        a, b = a + b * Matrix(sp.S.Zero), b + a * Matrix(sp.S.Zero)
    elif not b.indices and right.base.kind == "name" and a.indices:
        context.hints[context.scripts.symbol(right).name] = len(a.indices) + len(
            context.scripts.symbol(right).indices
        )
    sides = entries(a, b)
    for guard in guards:
        holds = relation_holds(context, guard, scope).body
        if (
            isinstance(holds, Delta)
            and isinstance(holds.args[0], Entry)
            and holds.args[1].is_number
        ):
            sides = tuple(side.xreplace(dict([holds.args])) for side in sides)
        elif not free(holds).isdisjoint(free(sp.Tuple(*sides))):
            test = holds.args[0][1] if isinstance(holds, sp.Piecewise) else None
            sides = tuple(
                holds * side if test is None else sp.Piecewise((side, test), (0, True))
                for side in sides
            )
        context.reading.notes.append(str(guard))
    return sides


def _could_govern(condition: Node, step: Step) -> bool:
    """A parameter's value, as in "with γ = 0", holds only in the sentence that states it."""
    is_case = condition.text != "=" or condition[0].base.text[:1] in "ijklmncytY"
    return is_case or str(condition) in step.chain.sentence.replace(" ", "")


class Settling:
    """Give every axis its range and every array its domain, now that all their uses are known."""

    def __init__(self, context: Meaning, prose: str, sides: tuple[sp.Expr, ...]) -> None:
        self._context, self._prose = context, prose
        nodes = list(subexpressions(*sides))
        self._present = frozenset().union(*map(free, sides))
        self._spans: dict[OpenAxis, Axis] = {}
        self._counts: dict[sp.Expr, sp.Expr] = {}  # letters that turn out to be sizes
        self._sizes: dict[sp.Expr, sp.Expr] = {}
        indices = sorted(
            (node for node in nodes if isinstance(node, Index)), key=lambda index: index.dummy_index
        )
        self._named = {
            i.axis.root.span.last
            for i in indices
            if isinstance(i.axis, OpenAxis) and i.axis.root.span
        }
        arrays = {
            array: self._array(array, rank, nodes)
            for (_, rank), array in context.arrays.items()
            if array in self._present
        }
        axes = {index: self._axis(index.axis) for index in indices}
        for array in arrays.values():
            if array.classes:
                array.classes = self._resized(array.classes)
        renaming = {index: Index(index.name, self._resized(axis)) for index, axis in axes.items()}
        self.arrays = arrays
        self.expressions = tuple(
            substitute(side.xreplace(self._counts).xreplace(renaming | arrays), self._sizes)
            for side in sides
        )

    def _resized(self, axis: Axis) -> Axis:
        return Axis(axis.first.xreplace(self._sizes), axis.last.xreplace(self._sizes))

    def _axis(self, axis: Axis) -> Axis:
        assert isinstance(axis, OpenAxis)
        if axis.root not in self._spans:
            self._spans[axis.root] = self._span(axis.root)
        span = self._spans[axis.root]
        return axis.own if axis.own and span.size != 1 else span

    def _span(self, root: OpenAxis) -> Axis:
        context, reading = self._context, self._context.reading
        span = root.span or self._unstated(root)
        self._sizes.update(
            (old, new) for old, new in root.merged if old.is_Symbol and new not in self._sizes
        )
        constants = {
            n for axis, found in context.constants.items() if axis.root is root for n in found
        }
        if (
            0 in constants
            and span.first == 1
            and reading.either(
                "from zero",
                root.span is None,
                "vectors " + ("leave out" if root.span is None else "include") + " their entry 0",
            )
        ):
            span = Axis(sp.S.Zero, span.last)
        if max(constants, default=0) > 1 and span.last.is_Symbol:
            self._sizes[span.last] = span.last + max(constants) - 1
        present = [row for row in context.free.values() if row in self._present]
        rows = [row for row in present if isinstance(row.axis, OpenAxis) and row.axis.root is root]
        unindexed = any(row in context.single_rows for row in rows)
        if rows and root.span and (unindexed or context.survey.row_letters & root.letters):
            cued = bool(context.facts.mentions(_SINGLE_ROW)) and (
                unindexed or bool(re.search(_SINGLE_ROW, self._prose))
            )
            if (unindexed or cued) and reading.either(
                "one observation", False, "there is a single observation", not cued
            ):
                self._sizes.update(dict.fromkeys(free(span.last), sp.S.One))
                return Axis(sp.S.One, sp.S.One)
        return span

    def _unstated(self, root: OpenAxis) -> Axis:
        """A size that the step uses as a number belongs to an axis whose sum shows no bounds."""
        context = self._context
        loose = [
            s for s in in_order(self._present) if type(s) is sp.Symbol and s not in self._named
        ]
        loose += [
            size_symbol(a.name)
            for a in in_order(self._present)
            if isinstance(a, Array)
            and a.name in ("m", "n", "N", "K", "M")
            and size_symbol(a.name) not in self._named
        ]
        usual = {
            str(context.survey.bounds[letter].script("sup"))
            for letter in root.letters
            if letter in context.survey.bounds
        }
        options = [Option(size, f"an unstated range has size {size}") for size in loose]
        options.sort(key=lambda option: option.value.name not in usual)
        unnamed = Option(size_symbol(f"size{len(self._spans) + 1}"))
        likely = options and (
            options[0].value.name in usual
            or not usual
            and root.letters & (context.survey.row_letters | {"i"})
        )
        options.insert(len(options) if likely else 0, unnamed)
        size = context.reading.choose(("size", len(self._spans)), *options)
        self._named.add(size)
        self._counts.update(
            {
                array[()]: size
                for array in self._present
                if isinstance(array, Array) and array.name == size.name
            }
        )
        return Axis.of(size)

    def _array(self, array: Array, rank: int, nodes: list[sp.Basic]) -> Array:
        context, name = self._context, array.name
        capital = name[0].upper() + name[1:]
        domain = context.facts.domains.get(name) or context.facts.domains.get(
            capital if rank else ""
        )
        if (
            array in context.labels
            and domain not in (Domain.BINARY, Domain.SIGN)
            or array in context.labels
            and (context.labels[array].root.span or Axis.of(1)).first != 0
        ):
            axis = context.labels[array]
            if (stated := context.facts.classes.get(name)) and not axis.root.span:
                axis.join(context.axis(context.span(*stated)))
            return Array(name, Domain.LABEL, self._axis(axis.root))
        if compared := context.compared.get(array):
            if domain is None or domain is Domain.ONE_HOT:
                domain = (
                    Domain.SIGN
                    if -1 in compared
                    else Domain.BINARY
                    if compared <= {0, 1} and 1 in compared
                    else Domain.INTEGER
                )
        domain = self._guessed(array, rank, domain, nodes)
        if domain in (Domain.ONE_HOT, Domain.SIMPLEX) and rank:
            slot = context.facts.class_slots.get(name, -1)
            if (
                rank > 1
                and name not in context.facts.class_slots
                and context.reading.either(
                    ("document", "classes", name), False, f"the first index of {name} is the class"
                )
            ):
                slot = 0
            return Array(name, domain, self._axis(context.slot(array, slot % rank).root), slot)
        if domain in (Domain.SYMMETRIC, Domain.COVARIANCE) and rank >= 2:
            context.slot(array, rank - 2).join(context.slot(array, rank - 1))
        elif domain in (Domain.ONE_HOT, Domain.SIMPLEX, Domain.SYMMETRIC, Domain.COVARIANCE):
            domain = Domain.POSITIVE if domain is Domain.COVARIANCE and not rank else Domain.REAL
        return Array(name, domain or Domain.REAL)

    def _guessed(
        self, array: Array, rank: int, stated: Domain | None, nodes: list[sp.Basic]
    ) -> Domain | None:
        """What authors leave unsaid: that labels are 0 or 1, or one-hot, and that scales are
        positive.
        """
        facts, letter = self._context.facts, array.name[0]
        guesses: list[Domain | None] = [stated]
        if letter in "ytYTp" and len(array.name) == 1 and stated in (None, Domain.BINARY):
            guesses += [Domain.ONE_HOT] * (rank > 0 and facts.mentions(_CLASSIFICATION))
            guesses += [Domain.SIMPLEX] * (
                rank > 0 and letter == "p" and facts.mentions("probab|distribution|概率|分布")
            )
            guesses += [Domain.BINARY, Domain.SIGN] * (
                stated is None
                and letter != "p"
                and facts.mentions(_CLASSIFICATION + "|binary|bernoulli|logistic|probit|逻辑|0 ?或")
            )
        elif stated is None and letter == "Σ":
            guesses.insert(0, Domain.COVARIANCE)
        elif (
            stated is None
            and rank == 2
            and letter.isupper()
            and letter not in "XY"
            and (array.name, 0) not in facts.shapes
            and facts.mentions(
                "symmetric matri|is symmetric|(a|is) diagonal|对称|对角|covariance|precision|协方差"
            )
        ):
            guesses.append(Domain.SYMMETRIC)
        elif (
            stated is None
            and letter in "στλαβνθkbμφ"
            and any(
                isinstance(node, sp.Abs)
                or isinstance(node, sp.Pow | Power)
                and not node.exp.is_Integer
                for node in nodes
            )
        ):
            guesses.insert(0 if letter == "σ" else 1, Domain.POSITIVE)
        options = list(map(Option, guesses))
        if (
            stated is None
            and len(options) == 1
            and rank == 2
            and letter in set("ABCHMPQRSVWKΩΛ") & self._context.survey.maybe_symmetric
        ):
            options.append(Option(Domain.SYMMETRIC, f"{array.name} is symmetric", doubtful=True))
        return self._context.reading.choose(("domain", array.name), *options)
