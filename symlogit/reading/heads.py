"""The left side of a definition, and the definition that it starts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from symlogit.reading.statements import Side
from symlogit.reading.symbols import Symbol
from symlogit.reading.syntax import Node, name


@dataclass(frozen=True)
class Head:
    """The left side of a definition. `event` is the outcome that a probability is of."""

    symbol: Symbol
    parameters: tuple[Node, ...] | None = None
    event: Node | None = None
    undo: Callable[[Node], Node] = field(default=lambda node: node, compare=False)
    implicit: bool = False

    @property
    def stem(self) -> str:
        return "P(·)" if self.event is not None else self.symbol.stem


@dataclass(eq=False)
class Definition:
    head: Head
    sides: list[Side]  # any of which gives the meaning
    position: int  # of its chain
    role: str = (
        "defines"  # or "repeats" what is defined, "contradicts" it, or "models" data with noise
    )

    @property
    def bodies(self) -> list[Node]:
        return [self.head.undo(side.node) for side in self.sides if side.node is not None]

    @cached_property
    def is_layout(self) -> bool:
        """θ = (θ₁, …, θₙ) only shows how a symbol's own entries are arranged."""
        body = self.sides[0].node
        if (
            body is None
            or body.base.bare.kind not in ("stack", "table", "group")
            or self.head.symbol.indices
            and body.base.kind == "group"
        ):
            return False
        cells = [
            n.base.text
            for n in body.base.walk()
            if n.base.kind == "name" and n.kind in ("sub", "sup")
        ]
        return (
            bool(cells)
            and set(map(str.lower, cells)) == {self.head.symbol.letter.lower()}
            and any(n.kind in ("stack", "list") for n in body.walk())
        )

    @cached_property
    def abbreviates_call(self) -> bool:
        return abbreviates_call(self.head, self.sides[0].node)

    @cached_property
    def is_vector(self) -> bool:
        return self.head.symbol.wide or any(
            n.text in ("softmax", "W", "X") for body in self.bodies for n in body.walk()
        )


def arguments(bracket: Node) -> tuple[tuple[Node, ...], Node | None]:
    """The items of a call, and the event if it is of a probability."""
    inside = bracket[0]
    conditional = inside.kind == "list" and "|" in inside.text
    response = inside.items[0].base.text in ("y", "Y") and (
        len(inside.items) == 1 or inside.text[0] == ";"
    )
    return inside.items, inside.items[0] if conditional or response or inside.items[
        0
    ].kind == "relation" else None


def outcome(event: Node | None) -> Node | None:
    """The fixed value in P(y = 1 | x), or the class in P(C₁ | x)."""
    if event is not None and event.kind == "relation" and not event[1].names:
        return event[1]
    return (
        event
        if event is not None
        and event.kind == "sub"
        and event[1].kind == "number"
        and event.base.text[0] in "Cc"
        else None
    )


def abbreviates_call(head: Head, body: Node | None) -> bool:
    """Φᵢ = Φ(xᵢᵀβ) names a value of a function, and leaves the function as it is."""
    factors = body.factors if body and head.parameters is None else ()
    return (
        len(factors) == 2
        and factors[0] == name(head.symbol.letter)
        and factors[1].kind == "group"
        and head.symbol.letter not in factors[1].names
    )


def is_optimum(node: Node | None) -> bool:
    return node is not None and node.terms[0][1].factors[0].base.text in ("argmax", "argmin")


def subject(items: tuple[Node, ...]) -> tuple[str, bool]:
    """What a probability is of, and whether it is of a whole sample."""
    event = (items[0][0] if items[0].kind == "relation" else items[0]).base
    whole = items[0].kind != "relation" and (
        any(item.text == "X" for item in items)
        or event.bold
        and items[0].kind == "name"
        and event.text in "ytY"
    )
    return event.text.lower().replace("c", "y").replace("t", "y")[:1], whole
