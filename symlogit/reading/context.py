"""The state in which the two sides of one step are given their meaning."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import sympy as sp

from symlogit.algebra.matrices import Matrix
from symlogit.algebra.nodes import Array, Axis, Entry, Index, size_symbol
from symlogit.reading.axes import OpenAxis
from symlogit.reading.choices import Reading
from symlogit.reading.heads import Definition
from symlogit.reading.survey import Survey
from symlogit.reading.symbols import Layer
from symlogit.reading.syntax import Node
from symlogit.reading.tokens import FormulaError

MAX_LISTED_SIZE = 6  # a larger stated size is treated as any size
MAX_VALUES = 20_000


@dataclass(frozen=True)
class Scope:
    """What enclosing sums, calls and derivatives have bound. Definitions inherit it."""

    statement: Node
    indices: Mapping[str, sp.Expr] = field(default_factory=dict)
    values: Mapping[Node, Matrix] = field(default_factory=dict)
    layers: Mapping[str, Layer] = field(default_factory=dict)
    row: sp.Expr | None = None  # the observation that a formula for a single one is applied to
    perturbed: tuple[tuple[str, Array], ...] = ()  # defined symbols that are differentiated by
    expanding: tuple[tuple[Definition, Layer | None], ...] = ()

    @property
    def key(self) -> Hashable:
        """What the value of a defined symbol can depend on."""
        bindings = (tuple(table.items()) for table in (self.indices, self.values, self.layers))
        return self.statement, *bindings, self.row, self.perturbed, self.expanding


class Context:
    def __init__(self, survey: Survey, reading: Reading, position: int, sides: list[Node]) -> None:
        self.survey, self.scripts, self.facts = survey, survey.scripts, survey.facts
        self.reading, self.position, self.sides = reading, position, sides
        self.arrays: dict[tuple[str, int], Array] = {}
        self.free: dict[str, Index] = {}
        self.labels: dict[Array, OpenAxis] = {}
        self.compared: dict[Array, set[sp.Expr]] = defaultdict(set)
        self.constants: dict[OpenAxis, set[int]] = defaultdict(set)
        self.directions: dict[Array, Array] = {}
        self.upstream: dict[str, dict[str, tuple[Node, Scope]]] = defaultdict(dict)
        self.opaque: dict[str, dict[str, tuple[Node, Scope]]] = {}
        self.expansions: dict[Hashable, tuple[tuple[Matrix, list[sp.Expr]] | None, set[str]]] = {}
        self.touched: set[str] = set()
        self.hints: dict[str, int] = {}  # ranks that the arithmetic suggests
        self.demoted: set[str] = set()  # names for which such a suggestion does not hold here
        self.as_rows: set[str] = set()
        self.single_rows: set[Index] = set()
        self.restricted = False  # whether an unknown function was given a special form
        self.excluded: object = None  # the definition that this very step would make
        self._slots: dict[tuple[Array, int], OpenAxis] = {}
        self._values = 0

    def value(self, node: Node, scope: Scope) -> Matrix:
        raise NotImplementedError

    def spend(self) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            raise FormulaError(
                f"with its definitions written out, it has more than {MAX_VALUES:,} parts"
            )

    def scalar(self, node: Node, scope: Scope) -> sp.Expr:
        value = self.value(node, scope)
        if value.indices:
            raise FormulaError(f"{node} is not a single number")
        return value.body

    def axis(self, span: Axis | None = None, letter: str = "", exact: bool = False) -> OpenAxis:
        """`exact` keeps a sum to its own range, however far the vectors in it reach."""
        merge = span is not None and self.reading.either(
            "sizes", False, "two differently named sizes are equal", True
        )
        return OpenAxis(span, letter, merge, exact)

    def size(self, node: Node) -> sp.Expr:
        """A bound of a sum, or a stated dimension."""
        node = node.bare
        if node.kind == "number" and node.text.isdigit():
            return (
                sp.Integer(node.text)
                if len(node.text) < 3 and int(node.text) <= MAX_LISTED_SIZE
                else size_symbol(node.text[:12])
            )
        if node.kind == "sum" and "±" not in node.text:
            return sp.Add(
                *(self.size(term) * (1 if sign == "+" else -1) for sign, term in node.terms)
            )
        if node.base.text == "∞" or node.kind == "mark":
            raise FormulaError(f"a range up to {node} is not supported")
        return size_symbol(str(node))

    def span(self, first: Node | None, last: Node) -> Axis:
        return Axis(sp.S.One if first is None else self.size(first), self.size(last))

    def array(self, name: str, rank: int) -> Array:
        if (name, rank) not in self.arrays:
            self.arrays[name, rank] = Array(name)
        return self.arrays[name, rank]

    def slot(self, array: Array, position: int) -> OpenAxis:
        if (array, position) not in self._slots:
            self._slots[array, position] = self.axis()
        return self._slots[array, position]

    def entry(self, array: Array, positions: list[sp.Expr]) -> Entry:
        for slot, position in enumerate(positions):
            self.link(position, self.slot(array, slot))
        return array[tuple(positions)]

    def link(self, position: sp.Expr, axis: Axis) -> None:
        """Note that an index, a label or a number is a position on an axis."""
        assert isinstance(axis, OpenAxis)
        if position.is_Integer:
            self.constants[axis].add(int(position))
        for part in sp.Add.make_args(position):
            if isinstance(part, Index):
                axis.join(part.axis)
            elif isinstance(part, Entry):
                axis.join(self.labels.setdefault(part.array, axis))

    def letter(self, letter: str, scope: Scope) -> sp.Expr:
        if letter in scope.indices:
            return scope.indices[letter]
        if letter not in self.free:
            self.free[letter] = Index(letter, self.axis(letter=letter))
        return self.free[letter]

    def position_of(self, node: Node, scope: Scope) -> sp.Expr:
        """The meaning of an index."""
        node = node.bare
        if node.kind == "number" and node.text.isdigit() and len(node.text) < 4:
            return sp.Integer(node.text)
        if node.kind == "sum" and "±" not in node.text:
            return sp.Add(
                *(self.position_of(t, scope) * (1 if sign == "+" else -1) for sign, t in node.terms)
            )
        text = str(node)
        if text in scope.indices:
            return scope.indices[text]
        if text in self.scripts.sizes and text not in self.scripts.sure:
            return size_symbol(text)
        if self.is_index(node, scope) or (
            node.kind == "name"
            and text not in "yY"
            and node not in scope.values
            and text not in self.facts.classes
        ):
            return self.letter(text, scope)
        return self.scalar(node, scope)

    def is_index(self, node: Node, scope: Scope) -> bool:
        text = str(node)
        return text in scope.indices or (
            node.kind in ("name", "prime")
            and node not in scope.values
            and not node.base.bold
            and (
                node.base.text in self.scripts.sure
                or text in self.free
                or text == "c"
                and not self.survey.definitions.lookup("c")
            )
        )

    def index(self, name: str = "r") -> Index:
        return Index(name, self.axis())
