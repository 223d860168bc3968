"""The syntax tree of one side of an equation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from symlogit.reading.vocabulary import BRACKETS


@dataclass(frozen=True)
class Node:
    """What the page shows, before any symbol has a meaning.

    kind        text                  children
    name        the letter or word
    number      its digits
    mark        ∑ ∏ ∂ ∇ … ⊤ * and such
    op          · × * ⊙ ⊗ /           (stands between the factors of a product)
    sum         a sign for each term  terms
    product                           factors and ops, in order
    group       its opening bracket   content
    list        its separators        items
    relation    its sign              both sides
    sub, sup                          base, script
    prime, factorial                  base
    frac, binom, root, nthroot        arguments
    table       its bracket           rows, each a list
    cases                             rows, each a list of a value and its condition
    """

    kind: str
    text: str = ""
    children: tuple[Node, ...] = ()
    bold: bool = field(default=False, compare=False)
    first: int = field(default=0, compare=False)  # the tokens that it was parsed from
    last: int = field(default=0, compare=False)

    @cached_property
    def _hash(self) -> int:
        return hash((self.kind, self.text, self.children))

    def __hash__(self) -> int:
        return self._hash

    def __getitem__(self, position: int) -> Node:
        return self.children[position]

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset([self.text] if self.kind == "name" else []).union(
            *(c.names for c in self.children)
        )

    @property
    def base(self) -> Node:
        """Without scripts, primes and factorials."""
        return self[0].base if self.kind in POSTFIX else self

    @property
    def bare(self) -> Node:
        """Without redundant brackets."""
        return (
            self[0].bare
            if self.kind == "group" and self.text in "([{" and self[0].kind != "list"
            else self
        )

    @property
    def factors(self) -> tuple[Node, ...]:
        return self.children if self.kind == "product" else (self,)

    @property
    def items(self) -> tuple[Node, ...]:
        return self.children if self.kind == "list" else (self,)

    @property
    def terms(self) -> list[tuple[str, Node]]:
        return (
            list(zip(self.text, self.children, strict=True))
            if self.kind == "sum"
            else [("+", self)]
        )

    def script(self, kind: str) -> Node | None:
        if self.kind == kind:
            return self[1]
        return self[0].script(kind) if self.kind in POSTFIX else None

    def rewritten(self, rule: Callable[[Node], Node | None]) -> Node:
        return rule(self) or replace(
            self, children=tuple(child.rewritten(rule) for child in self.children)
        )

    def __str__(self) -> str:
        parts = list(map(str, self.children))
        if self.kind == "sum":
            return "".join(
                sign + part for sign, part in zip(self.text, parts, strict=True)
            ).removeprefix("+")
        if self.kind in ("sub", "sup"):
            script = parts[1] if len(parts[1]) == 1 else f"{{{parts[1]}}}"
            return parts[0] + ("_" if self.kind == "sub" else "^") + script
        if self.kind == "group":
            return f"{self.text}{parts[0]}{BRACKETS.get(self.text, self.text)}"
        if self.kind == "frac":
            return "/".join(parts)
        ending = {"prime": "'", "factorial": "!"}.get(self.kind, "")
        return (
            {"list": ",", "relation": self.text}.get(self.kind, "").join(parts) + ending
            if parts
            else self.text
        )


POSTFIX = ("sub", "sup", "prime", "factorial")


def name(text: str) -> Node:
    return Node("name", text)


def product(*factors: Node) -> Node:
    return factors[0] if len(factors) == 1 else Node("product", "", factors)


def group(node: Node) -> Node:
    return Node("group", "(", (node,))


def signed(*terms: tuple[str, Node]) -> Node:
    if len(terms) == 1 and terms[0][0] == "+":
        return terms[0][1]
    return Node("sum", "".join(sign for sign, _ in terms), tuple(term for _, term in terms))


def fraction(top: Node, bottom: Node) -> Node:
    return Node("frac", "", (top, bottom))


ONE = Node("number", "1")
