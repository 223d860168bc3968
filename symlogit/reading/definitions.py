"""Tell the `=` signs that define something from those that claim something."""

import bisect
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from symlogit.algebra.nodes import Domain
from symlogit.reading.facts import Facts
from symlogit.reading.heads import (
    Definition,
    Head,
    abbreviates_call,
    arguments,
    is_optimum,
    outcome,
    subject,
)
from symlogit.reading.statements import Chain, Side
from symlogit.reading.symbols import TRANSPOSE, Scripts, Symbol, bound_by
from symlogit.reading.syntax import ONE, Node, fraction, group, name, product, signed
from symlogit.reading.vocabulary import FUNCTIONS, SCRIPT_MARK

EQUALITIES = ("=", ":=", "≡")
SOLVING = re.compile(
    r"(?i)\bset(ting)?\b|\bsolv|\bequat(e|ing)|\bzero|vanish|stationary|"
    r"normal equation|first.order cond|closed.form|estimator|at the (opt|max|min)|"
    r"为 ?[0零]|等于 ?[0零]|置零|解得|求解|极值|驻点|正规方程|闭式|解析解|⇒"
)
_NOISE = frozenset(["ε", "u", "ξ", "noise", "error"])


@dataclass(eq=False)
class Step:
    """One `=` that may be a claim."""

    chain: Chain
    position: int
    left: Side
    right: Side
    earlier: list[Side]  # the sides before `left`, nearest first
    restates: Definition | None = None  # what it would define anew, if it is no claim
    optional: bool = False  # if false, it is an update or an equation to solve
    solving: bool = False


class Definitions:
    def __init__(self, chains: list[Chain], scripts: Scripts, facts: Facts) -> None:
        self.scripts, self.facts = scripts, facts
        self.by_stem: dict[str, list[Definition]] = defaultdict(list)
        self.fixed_entries: dict[str, dict[Node, Node]] = defaultdict(dict)  # as in x₀ = 1
        self.steps: list[Step] = []
        self.broken: list[tuple[Chain, Side]] = []  # sides that fail to parse and end no step
        self.variables: list[str] = []  # what the document differentiates by
        self._seen: set[str] = set()
        self._solved = False
        self._uses: dict[str, int] = defaultdict(int)
        for chain in chains:
            for stem in {
                s.stem for side in chain.sides if side.node for s in self.symbols_in(side.node)
            }:
                self._uses[stem] += 1
        for position, chain in enumerate(chains):
            self._read(chain, position)

    def symbols_in(self, node: Node) -> Iterator[Symbol]:
        """The symbols that stand for values. Indices and the bounds of sums are not among them."""
        if node.base.kind == "name":
            symbol = self.scripts.symbol(node)
            yield symbol
            for part in (
                *(i for i in symbol.indices if i.children or i.text == "y"),
                *symbol.operations,
            ):
                yield from self.symbols_in(part)
        elif node.base.text not in ("∑", "∏"):
            for child in node.children:
                yield from self.symbols_in(child)

    def lookup(self, stem: str) -> list[Definition]:
        """Names drift: h stands for h_θ, and l for ℓ, unless they have meanings of their own."""
        if stem in self.by_stem:
            return self.by_stem[stem]
        alike = [
            found
            for other, found in self.by_stem.items()
            if _plain(other) == _plain(stem) and (_drifts(other) or _drifts(stem))
        ]
        return (
            alike[0]
            if len(alike) == 1 and not (len(stem) == 1 and stem in self.scripts.sure)
            else []
        )

    def near(self, stem: str, position: int) -> list[Definition]:
        """The few definitions on each side of a place. A long document reuses its letters."""
        found = self.lookup(stem)
        at = bisect.bisect(found, position, key=lambda definition: definition.position)
        return found[max(0, at - 8) : at + 4]

    def head(self, node: Node | None) -> Head | None:
        if node is None:
            return None
        factors = node.bare.factors
        if factors[0].base.kind == "name" and len(factors) <= 2:
            symbol, called = (
                self.scripts.symbol(factors[0]),
                factors[-1].kind == "group" and factors[-1].text in "([",
            )
            builtin = symbol.letter in FUNCTIONS.values() or symbol.letter in (
                "e",
                "d",
                "𝟙",
                "𝔼",
                "ℝ",
            )
            if symbol.letter in "ed" and len(factors) == 1 and not symbol.operations:
                builtin = False
            if len(factors) == 1 and not builtin and not symbol.operations:
                return Head(symbol)
            if (
                len(factors) == 2
                and called
                and not symbol.operations
                and (
                    not builtin
                    or symbol.letter in ("softmax", "sigmoid", "softplus", "relu", "logsumexp")
                )
            ):
                items, event = arguments(factors[1])
                is_probability = event is not None and symbol.letter in (
                    "P",
                    "p",
                    "Pr",
                    "Prob",
                    "prob",
                )
                return Head(symbol, items, event if is_probability else None)
        return self._implicit(node.bare)

    def _implicit(self, node: Node) -> Head | None:
        """log L = …, −ℓ = …, σ² = … and log(p/(1 − p)) = … each define their one symbol."""
        factors, inner, undo = node.factors, None, None

        def exp(value: Node) -> Node:
            return product(name("exp"), group(value))

        if node.kind == "sum" and node.text == "-":
            inner, undo = node[0], lambda value: signed(("-", group(value)))
        elif factors[0] == name("log") and len(factors) > 1:
            inner, undo = product(*factors[1:]), exp
        elif factors[0] == name("logit") and len(factors) == 2:
            inner, undo = factors[1], lambda value: product(name("sigmoid"), group(value))
        elif node.kind == "frac" and node[1] == signed(("+", ONE), ("-", node[0])):
            inner, undo = (
                node[0],
                lambda value: fraction(value, signed(("+", ONE), ("+", group(value)))),
            )
        elif (
            str(node.script("sup")) == "2"
            and node.base.text[:1] in ("σ", "s")
            and node.base.kind == "name"
        ):
            inner, undo = (
                node.rewritten(lambda n: n[0] if n.kind == "sup" else None),
                lambda value: Node("root", "", (value,)),
            )
        found = self.head(inner)
        if found is None or undo is None:
            return None
        return Head(
            found.symbol, found.parameters, found.event, lambda value: found.undo(undo(value)), True
        )

    def _earlier(self, head: Head, body: Node | None = None) -> Definition | None:
        """ℓ = Σ ℓᵢ and ℓᵢ = … are two definitions, not one made twice."""
        bodies = [b for d in self.by_stem.get(head.stem, [])[-2:] for b in d.bodies[:1]] + [
            body
        ] * (body is not None)
        aggregate = any(
            s.stem == head.stem and s.indices
            for b in bodies
            if b and Node("mark", "∑") in b.walk()
            for s in self.symbols_in(b)
        )
        for definition in reversed(
            self.lookup(head.stem)
            if head.parameters is not None
            else self.by_stem.get(head.stem, [])
        ):
            old = definition.head
            if definition.role == "models":
                continue
            if head.event is not None:
                if outcome(head.event) in (None, outcome(old.event)) or outcome(old.event) is None:
                    if subject(head.parameters or ()) == subject(old.parameters or ()):
                        return definition
            elif aggregate and len(old.symbol.indices) != len(head.symbol.indices):
                continue
            elif old.symbol.layer == head.symbol.layer and all(
                a == b or a.names
                for a, b in zip(old.symbol.indices, head.symbol.indices, strict=False)
            ):
                return definition
        return None

    def _reaches(self, node: Node, target: Symbol, visited: set[str]) -> bool:
        """Whether an expression depends on a symbol, directly or through definitions."""
        for symbol in self.symbols_in(node):
            if symbol.name == target.name and (
                len(symbol.indices) <= len(target.indices) or Node("mark", "∑") not in node.walk()
            ):
                return True
            if symbol.name not in visited and symbol.layer is None:
                visited.add(symbol.name)
                for definition in (d for d in self.lookup(symbol.stem)[-1:] if d.role != "models"):
                    own = {str(p) for p in definition.head.parameters or ()}
                    if target.name not in own and any(
                        self._reaches(body, target, visited) for body in definition.bodies[:1]
                    ):
                        return True
        return False

    def _read(self, chain: Chain, position: int) -> None:
        for side in chain.sides:
            for node in side.node.walk() if side.node else ():
                below = (
                    node.children[1:]
                    if node.kind == "derivative"
                    else node[1].items
                    if node.kind == "sub"
                    and node.base.text in ("∇", "∂", "argmin", "argmax", "min", "max")
                    else ()
                )
                self.variables += [
                    self.scripts.symbol(v).name for v in below if v.base.kind == "name"
                ]
        runs: list[list[Side]] = []
        for side in chain.sides:
            runs[-1].append(side) if side.relation in EQUALITIES and runs else runs.append([side])
        solving = bool(
            SOLVING.search(chain.sentence[-160:])
            or SOLVING.search(chain.after[:40].partition("$")[0])
        )
        for run in (run for run in runs if len(run) > 1):
            self._read_run(run, chain, position, solving)
        self._seen |= {
            s.stem for side in chain.sides if side.node for s in self.symbols_in(side.node)
        }

    def _read_run(self, run: list[Side], chain: Chain, position: int, solving: bool) -> None:
        if self._is_value(run) or self._is_constraint(run):
            return
        # θ̂ = argmax … names an optimum, which gives no formula for it.
        while len(run) > 1 and is_optimum(run[1].node) and not is_optimum(run[0].node):
            run = run[1:]
        naming, restated, optional = 0, None, False
        if run[0].relation == "":
            while naming < len(run) - 1 and (head := self.head(run[naming].node)) is not None:
                role = self._role(head, run[naming + 1 :], naming == 0, solving)
                if role == "restates" and run[naming + 1].relation == "=":
                    restated = self._define(head, run[naming + 1 :], position, "repeats")
                elif role in ("defines", "restates"):
                    self._define(head, run[naming + 1 :], position)
                    naming += 1
                    continue
                elif role == "models":
                    self._define(head, run[naming + 1 :], position, role)
                    naming += 1
                    continue
                optional = role == "solves"
                break
        self.broken += [
            (chain, side) for side in run[: naming + 1] if side.error and side.error.broken
        ]
        for number in range(naming + 1, len(run)):
            left, right, first = run[number - 1], run[number], number == naming + 1
            head = self.head(right.node)
            if is_optimum(left.node) and not is_optimum(right.node):
                continue
            if (
                head
                and left.node
                and not head.implicit
                and head.stem not in self._seen
                and not self._earlier(head)
            ):
                new = not any(
                    head.symbol.letter in side.node.names for side in run[:number] if side.node
                )
                if (
                    new
                    and head.symbol.letter not in "ΦφσI"
                    and (self._uses[head.symbol.stem] > 1 or right.relation != "=" or head.event)
                ):
                    self._define(head, [left], position)
                    continue
            constant = (
                right.node is not None
                and not right.node.names
                and all(n.kind in ("number", "sum", "frac") for n in right.node.walk())
            )
            zero = str(right.node) == "0"
            self._solved |= zero
            equation = (
                zero
                or right.relation == ":="
                or (constant and number == 1 and not chain.display)
                or (first and optional)
                or str(left.node) == "0"
            )
            self.steps.append(
                Step(
                    chain,
                    position,
                    left,
                    right,
                    run[naming : number - 1][::-1],
                    restated if first else None,
                    equation,
                    solving and number == 1,
                )
            )

    def _role(self, head: Head, rest: list[Side], first: bool, solving: bool) -> str:
        symbol, body = head.symbol, rest[0].node
        if abbreviates_call(head, body):
            return "defines"
        if self._earlier(head, body) is not None:
            circular = (
                body is not None
                and head.parameters is None
                and any(s.name == symbol.name for s in self.symbols_in(body))
            )
            compound = any(
                p.kind in ("sum", "product", "number", "frac") for p in head.parameters or ()
            )
            if circular and body and not any(node.kind == "stack" for node in body.walk()):
                return "solves"
            return "claims" if compound or not first else "restates"
        if symbol.letter in FUNCTIONS.values() or symbol.letter in ("σ", "Φ") and head.parameters:
            if (
                any(p.kind != "name" and p.base.kind != "name" for p in head.parameters or ())
                or body
                and symbol.letter in body.names
            ):
                return "claims"
        if (
            body is not None
            and head.event is None
            and not any(node.kind in ("stack", "table") for node in body.walk())
        ):
            if self._reaches(body, symbol, set()) and not (
                body.base.kind == "group" and body.base[0].kind == "list"
            ):
                return "solves" if head.parameters is None else "claims"
        if head.parameters is None and symbol.stem in self._seen:
            if (
                symbol.name in self.variables
                and (solving or self._solved)
                and not head.implicit
                and (solving or symbol.letter in "wθβμσλbπpΣ")
            ):
                return "solves"
            if (
                head.implicit
                and symbol.name in self.variables
                and self._solved
                or not first
                and not head.implicit
            ):
                return "solves" if first else "claims"
        noisy = (
            body is not None
            and len(body.terms) > 1
            and body.terms[-1][1].base.text in _NOISE | {"e"}
            and not body.terms[-1][1].script("sup")
            or body is not None
            and body.terms[-1][1].base.text == "ε"
        )
        return "models" if noisy and symbol.letter in "yYt" else "defines"

    def _define(
        self, head: Head, sides: list[Side], position: int, role: str = "defines"
    ) -> Definition:
        definition = Definition(head, sides, position, role)
        stem = (
            head.stem
            if head.parameters is None or not self.lookup(head.stem) or role == "defines"
            else self.lookup(head.stem)[0].head.stem
        )
        self.by_stem[stem].append(definition)
        return definition

    def _is_value(self, run: list[Side]) -> bool:
        """n = 100, y = 1, i = j and i = 1, …, m are examples or conditions, and x₀ = 1 fixes an
        entry.
        """
        left, right = run[0].node, run[1].node
        if left is None or left.base.kind != "name":
            return False
        symbol = self.scripts.symbol(left)
        if (
            left.kind == "name"
            and left.text in self.scripts.sure | self.scripts.layers - {"l", "L", "ℓ"}
            and (
                right is None or len(run[1].tokens) < 8 and left.text in "ijk" or "…" in str(right)
            )
        ):
            return True
        if right is None or len(run) > 2 or symbol.operations:
            return False
        if right.kind == "number" and symbol.indices and symbol.indices[-1].kind == "number":
            self.fixed_entries[symbol.name][symbol.indices[-1]] = right
        if (
            right.base.kind == "name"
            and self.scripts.symbol(right).name == symbol.name
            and self.scripts.symbol(right).operations == (TRANSPOSE,)
        ):
            self.facts.domains.setdefault(symbol.name, Domain.SYMMETRIC)
            return True
        label = (
            symbol.letter in ("y", "Y", "t")
            and right.kind == "name"
            and right.text in self.scripts.sure | {"c"}
        )
        plain = not right.names and not any(
            node.kind in ("table", "cases") for node in right.walk()
        )
        return label or (plain and (symbol.stem not in self.by_stem or len(run[1].tokens) < 4))

    def _is_constraint(self, run: list[Side]) -> bool:
        """Σⱼ tⱼ = 1, of a symbol that has no definition, states a fact about it."""
        left = run[0].node
        if (
            left is None
            or str(run[1].node) != "1"
            or len(run) > 2
            or len(left.factors) != 2
            or left.factors[0].base.text != "∑"
        ):
            return False
        entry = left.factors[1].bare
        if (
            entry.base.kind != "name"
            or self.lookup((symbol := self.scripts.symbol(entry)).stem)
            or symbol.operations
        ):
            return False
        slots = [n for n, index in enumerate(symbol.indices) if index in bound_by(left.factors[0])]
        self.facts.class_slots[symbol.name] = slots[0] - len(symbol.indices) if slots else -1
        hard = self.facts.domains.get(symbol.name) in (Domain.ONE_HOT, Domain.BINARY)
        self.facts.domains[symbol.name] = Domain.ONE_HOT if hard else Domain.SIMPLEX
        return True


def _plain(stem: str) -> str:
    letter, _, label = stem.partition("_")
    letter = letter.removesuffix(SCRIPT_MARK).replace("ℓ", "l")
    return (
        letter
        if not label or _drifts(stem) and "_" in stem and _is_parameter_label(label)
        else f"{letter}_{label}"
    )


def _is_parameter_label(label: str) -> bool:
    return all(part in ("θ", "w", "b", "β", "W", "Θ", "φ") for part in label.strip("()").split(","))


def _drifts(stem: str) -> bool:
    return _is_parameter_label(stem.partition("_")[2]) or stem.endswith(SCRIPT_MARK) or stem == "ℓ"
