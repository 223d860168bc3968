"""Decide which scripts of a symbol are indices, which belong to its name, and which act on it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from symlogit.reading.desugaring import STACK_INDICES
from symlogit.reading.syntax import POSTFIX, Node, product

_LIKELY_INDICES = frozenset("ijklmnpqrstcbd")
TRANSPOSE, PRIME = Node("mark", "⊤"), Node("mark", "'")
FACTORIAL = Node("mark", "!")


@dataclass(frozen=True)
class Layer:
    """A layer or a time step, such as l + 1. Without a letter it is just a number."""

    letter: str
    offset: int

    def __str__(self) -> str:
        return (
            f"{self.letter}{self.offset:+}".removesuffix("+0") if self.letter else str(self.offset)
        )


@dataclass(frozen=True)
class Symbol:
    stem: str  # the letter with its labels
    layer: Layer | None
    indices: tuple[Node, ...]  # those above come first
    raised: int  # how many indices stand above
    operations: tuple[Node, ...]  # exponents, and marks for a transpose, prime or factorial
    wide: bool  # known to be no scalar

    @property
    def letter(self) -> str:
        return self.stem.partition("_")[0]

    @property
    def name(self) -> str:
        return self.stem if self.layer is None else f"{self.stem}^({self.layer})"


def bound_by(operator: Node) -> list[Node]:
    """The indices under a ∑ or a ∏."""
    below = operator.script("sub")
    found = []
    for item in below.items if below else ():
        while item.kind == "relation":
            item = item[1] if item[0].kind == "number" else item[0]
        found += [
            factor for factor in item.bare.items[0].factors if factor.kind in ("name", "prime")
        ]
        found += [other for other in item.bare.items[1:] if other.kind == "name"]
    return list(dict.fromkeys(found))


def _linear(node: Node) -> Layer | None:
    terms = node.terms
    if terms[0][0] == "+" and terms[0][1].kind == "name":
        if len(terms) == 1:
            return Layer(terms[0][1].text, 0)
        if (
            len(terms) == 2
            and terms[1][1].kind == "number"
            and terms[1][1].text.isdigit()
            and terms[1][0] != "±"
        ):
            return Layer(terms[0][1].text, int(terms[1][0] + terms[1][1].text))
    return Layer("", int(node.text)) if node.kind == "number" and node.text.isdigit() else None


def _script_items(script: Node) -> list[Node]:
    return [
        factor
        for item in script.items
        for factor in (item.factors if item.kind == "product" else [item])
        if factor.kind != "op"
    ]


class Scripts:
    """What the whole document shows about its scripts."""

    def __init__(self, trees: Iterable[Node], defined: Iterable[Node]) -> None:
        nodes = [node for tree in trees for node in tree.walk()]
        scripted = [
            node for node in nodes if node.kind in ("sub", "sup") and node.base.kind == "name"
        ]
        operators = [
            node for node in nodes if node.kind in POSTFIX and node.base.text in ("∑", "∏")
        ]
        self.summed = {str(index) for operator in operators for index in bound_by(operator)}
        uppers = [
            node[1] for node in nodes if node.kind == "sup" and node.base.text in ("∑", "∏", "ℝ")
        ]
        uppers += [
            span[1][1] for node in nodes if node.kind == "stack" for span in node.children[1:]
        ]
        uppers += [
            node[0][-1]
            for node in nodes
            if node.kind == "group" and node.text == "⦃" and Node("mark", "…") in node[0].children
        ]
        self.sizes = {
            str(part)
            for upper in uppers
            for _, term in upper.bare.terms
            for factor in term.factors
            for _, inner in factor.bare.terms
            for part in [inner]
            if part.base.kind == "name"
        }
        above = [
            f.bare
            for node in scripted
            if node.kind == "sup" and node.base.text != "e"
            for f in node[1].factors
            if f.kind == "group"
            or node[1].kind in ("sum", "name")
            and node[1].names <= {"l", "L", "ℓ"}
        ]
        stepped = {layer.letter for item in above if (layer := _linear(item)) and layer.offset}
        self.layers = (stepped | ({"l", "L", "ℓ", "t"} - self.summed)) - {"", "i"}
        self.sure = (self.summed | set("ijk") | set(STACK_INDICES)) - {"y", "x"}
        pairs = [_script_items(node[1]) for node in scripted if node.kind == "sub"]
        self.sure |= {
            item.text
            for items in pairs
            if len(items) == 2 and any(map(self._is_sure, items))
            for item in items
            if item.kind == "name"
            and item.text in _LIKELY_INDICES - self.sizes - {"b", "d", "t", "p"}
        }
        self._numbered_layers = any(
            node.kind == "sup"
            and node[1].text == "1"
            and node[1].kind == "number"
            and node.base.text != "ℝ"
            for node in scripted
        )
        self._layered = {
            node.base.text
            for node in [
                *defined,
                *(v for n in nodes if n.kind == "derivative" for v in n.children[1:]),
            ]
            if node.script("sup")
        }
        self._layered |= {n.base.text for n in scripted if n.kind == "sup" and n[1].text == "1"}
        self._named = {
            (node.base.text, node.script("sub"))
            for node in defined
            if node.script("sub") and not _is_number(node)
        }
        self._indexed: dict[str, set[int]] = defaultdict(set)
        self._raised: set[str] = set()
        for node in scripted:
            items = _script_items(node[1])
            if (
                node.kind == "sub"
                and any(self._is_sure(item) for item in items)
                and all(map(self._could_index, items))
            ):
                self._indexed[node.base.text.lower()].add(len(items))
            elif node.kind == "sup" and any(
                f.kind == "group" and self._is_sure(f[0]) and str(f[0]) not in self.layers
                for f in node[1].factors
            ):
                self._raised.add(node.base.text.lower())
        wide = {node.text.lower() for node in nodes if node.kind == "name" and node.bold} - {
            n.base.text.lower() for n in scripted if n.base.bold and n.kind == "sub"
        }
        self._vectors = wide
        self._symbols: dict[tuple[Node, bool], Symbol] = {}

    def _is_sure(self, item: Node) -> bool:
        first = item.terms[0][1]
        return str(first) in self.sure or (first.kind == "prime" and first[0].text in self.sure)

    def _could_index(self, item: Node) -> bool:
        first = item.terms[0][1].base
        return (
            self._is_sure(item)
            or first.kind == "number"
            or first.text in _LIKELY_INDICES | self.sizes | {"y", ":"}
        )

    def symbol(self, node: Node) -> Symbol:
        """`node` is a name with any scripts, primes and factorials."""
        key = (node, node.base.bold)
        if key not in self._symbols:
            self._symbols[key] = self._read(node)
        return self._symbols[key]

    def _read(self, node: Node) -> Symbol:
        chain = []
        while node.kind in POSTFIX:
            chain.append(node)
            node = node[0]
        stem, layer = node.text, None
        above: list[Node] = []
        below: list[Node] = []
        operations: list[Node] = []
        for link in reversed(chain):
            if link.kind in ("prime", "factorial"):
                operations.append(PRIME if link.kind == "prime" else FACTORIAL)
            elif link.kind == "sub":
                if (indices := self._lower_indices(node.text, link[1])) is not None:
                    below += indices
                elif (
                    (step := _linear(link[1]))
                    and step.letter in self.layers | {"n", "k"}
                    and layer is None
                ):
                    layer = step
                else:
                    stem += f"_{link[1]}"
            else:
                exponent = []
                for factor in link[1].factors:
                    role = self._upper_role(node.text, factor, link[1])
                    if role == "index":
                        above += (
                            factor.bare.items if factor.bare.kind != "group" else factor[0].items
                        )
                    elif role == "layer":
                        layer = _linear(factor.bare)
                    elif role == "label":
                        stem += f"_{factor.bare}"
                    else:
                        exponent.append(factor)
                operations += exponents(product(*exponent)) if exponent else ()
        return Symbol(stem, layer, (*above, *below), len(above), tuple(operations), node.bold)

    def _lower_indices(self, letter: str, script: Node) -> list[Node] | None:
        items, counts = _script_items(script), self._indexed.get(letter.lower(), set())
        if script.kind == "mark" and len(script.text) > 1 and set(script.text) & set(":·*"):
            return [Node("name" if c.isalpha() else "mark", c) for c in script.text if c != ","]
        if (
            script.kind == "name"
            and script.text.islower()
            and script.text in "ouvah"
            and 1 in counts
            and (letter, script) not in self._named
        ):
            return items
        if not all(map(self._could_index, items)):
            return None
        if any(map(self._is_sure, items)):
            return items
        if all(item.kind == "number" for item in items):
            if (letter, script) in self._named or not (counts or letter.lower() in self._vectors):
                return None
            return (
                [Node("number", digit) for digit in script.text]
                if len(script.text) == 2 and 2 in counts
                else items
            )
        return (
            items
            if counts
            or (
                len(items) == 2
                and items[0] != items[1]
                and all(i.text in _LIKELY_INDICES for i in items)
            )
            else None
        )

    def _upper_role(self, letter: str, factor: Node, script: Node) -> str:
        inner, alone = factor.bare, len(script.factors) == 1
        step = _linear(inner)
        if letter == "e" or factor.text in ("T", "⊤"):
            return "exponent"
        if (
            factor.kind == "mark"
            and factor.text not in "∑∏"
            or (factor.kind == "name" and len(factor.text) > 2)
        ):
            return "label"
        if (
            factor.kind == "group"
            and factor.text in "(["
            and all(f.kind == "group" or f.text in ("T", "⊤", "2") for f in script.factors)
        ):
            if step and step.letter in self.layers:
                return "layer"
            if (
                (step and not step.offset and step.letter)
                or inner.kind == "group"
                and all(map(self._is_sure, inner[0].items))
            ):
                return (
                    "index"
                    if self._is_sure(inner)
                    or letter.lower() in self._raised
                    or inner.kind == "group"
                    else "layer"
                    if inner.text != "y"
                    else "exponent"
                )
            if step and not step.letter:
                return (
                    "index"
                    if letter.lower() in self._raised and factor.text == "(" and letter in "xyt"
                    else "layer"
                )
            if inner.base.text == "y" and letter.lower() in self._raised and letter in "θwβ":
                return "index"
            return "label" if inner.kind == "name" and len(inner.text) > 2 else "exponent"
        if factor.kind == "name" and (alone or script.factors[-1].text in ("T", "⊤")):
            if (
                factor.text in ("i", *STACK_INDICES)
                and (letter in "xyzt" or letter in self._layered or factor.text in self.summed)
                or (factor.text in self.summed and letter[0] in "xyt")
            ):
                return "index"
        if (
            step
            and step.letter in self.layers - {"t"}
            and (alone or script.factors[-1].text in ("T", "⊤"))
        ):
            return "layer"
        if (
            step
            and alone
            and letter in self._layered
            and (step.letter in self.layers or not step.letter and self._numbered_layers)
        ):
            return "layer"
        return "exponent"


def _is_number(defined: Node) -> bool:
    """x₀ = 1 fixes an entry. It is passed in with `last` below zero."""
    return defined.last < 0


def exponents(script: Node) -> list[Node]:
    """An exponent as operations: −⊤ is an inverse and a transpose."""
    if script.text in ("T", "⊤"):
        return [TRANSPOSE]
    if script.kind == "sum" and script.text == "-" and script[0].text in ("T", "⊤"):
        return [Node("sum", "-", (Node("number", "1"),)), TRANSPOSE]
    return [script]
