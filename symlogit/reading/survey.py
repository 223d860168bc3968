"""Everything that a whole document shows about its notation, gathered before any step is read."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise

from symlogit.reading.definitions import EQUALITIES, Definitions
from symlogit.reading.desugaring import STACK_INDICES, desugared, is_transposed
from symlogit.reading.facts import gather_facts
from symlogit.reading.statements import Side, Statements
from symlogit.reading.symbols import Scripts, Symbol, bound_by
from symlogit.reading.syntax import Node
from symlogit.reading.vocabulary import FUNCTIONS


class Survey:
    def __init__(self, statements: Statements) -> None:
        self.chains = chains = statements.chains
        sides = [side for chain in chains for side in chain.sides]
        raw = [node for side in sides if side.node for node in side.node.walk()]
        self.uses_transposes = any(is_transposed(node, False) for node in raw)
        self.primes_transpose = not self.uses_transposes and any(map(_has_transposing_prime, raw))
        self.uses_transposes |= self.primes_transpose
        self.maybe_symmetric = _maybe_symmetric(raw, self.primes_transpose)
        for side in sides:
            self.prepare(side)
        trees = [side.node for side in sides if side.node]
        self.scripts = Scripts(trees, self._left_sides())
        shown = (
            n
            for n in raw
            if n.base.kind == "name" and (n.base.bold or is_transposed(n, self.primes_transpose))
        )
        self.certainly_wide = {self.scripts.symbol(node).name for node in shown}
        self.facts = gather_facts(chains, self.scripts, statements.prose)
        self.definitions = Definitions(chains, self.scripts, self.facts)
        nodes = [node for tree in trees for node in tree.walk()]
        symbols = [symbol for tree in trees for symbol in self.definitions.symbols_in(tree)]
        self.ranks: dict[str, int] = defaultdict(int)
        self.slot_letters: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
        self.raised: set[str] = {symbol.name for symbol in symbols if symbol.raised}
        self.wide: set[str] = {
            symbol.name for symbol in symbols if symbol.wide and not symbol.indices
        }
        self.scalars = {
            symbol.name
            for symbol in symbols
            if not symbol.indices and symbol.operations and str(symbol.operations[0]) == "2"
        }
        self._divisors = {node[1].text for node in nodes if node.kind == "frac"} - self.wide
        self._count_ranks(symbols)
        self.bounds = {
            str(index): node
            for node in nodes
            if node.base.text in ("∑", "∏") and node.script("sup")
            for index in bound_by(node)
        }
        products = [node.children for node in nodes if node.kind == "product"]
        self._find_calls(products, symbols)
        self._find_matrices(products)
        self.row_letters = self._row_letters()
        self.differentials = self.differentials_in(trees)
        self.indexed = {symbol.name for symbol in symbols if symbol.indices}
        self.fully_indexed = {symbol.name for symbol in symbols if len(symbol.indices) > 1}
        self._families: dict[str, str] = {}
        self.hints: dict[str, int] = {}  # ranks that the arithmetic of some step needs
        self.suggested: dict[str, int] = {}
        tops = [node[0].bare.factors[0] for node in nodes if node.kind == "derivative"]
        tops += [
            b
            for factors in products
            for a, b in zip(factors, factors[1:], strict=False)
            if a.base.text == "∇"
            or a.base.kind == "derivative"
            and not a.base[0].text + str(a.base[0])
        ]
        self.objectives = {
            self.scripts.symbol(top).name
            for top in tops
            if top.base.kind == "name"
            and top.base.text not in FUNCTIONS.values()
            and (top.base.text[0] in "LJCEℓlfFQR" or len(top.base.text) > 2)
        }
        bodies = [
            body for found in self.definitions.by_stem.values() for d in found for body in d.bodies
        ]
        self.established = {name for body in bodies for name in body.names} | {
            d.head.symbol.letter for found in self.definitions.by_stem.values() for d in found
        }

    def family(self, name: str) -> str:
        """X is the matrix of the vectors x, unless one of them has a meaning of its own."""
        if name not in self._families:
            lower = ("φ" if name[0] == "Φ" else name[0].lower()) + name[1:]
            self._families[name] = lower if lower != name and self._collects(name, lower) else name
        return self._families[name]

    def _collects(self, name: str, lower: str) -> bool:
        if name in self._divisors:
            return False
        if lower not in self.indexed or (name in self.scripts.sizes and name not in self.wide):
            return False
        if name in self.indexed and self.ranks[name] > self.ranks[lower]:
            return False
        bodies = [d.bodies[0] for d in self.definitions.lookup(name.partition("^")[0]) if d.bodies]
        parts = [node for body in bodies for node in body.walk()]
        if any(
            node.text == "diag"
            or node.kind == "name"
            and node.text == lower
            and not any(b.base.kind in ("stack", "table") for b in bodies)
            for node in parts
        ):
            return False
        if (
            not bodies
            or name in self.matrices
            or any(body.base.kind in ("stack", "table") for body in bodies)
        ):
            return True
        return any(node.bold for node in parts) and not any(
            node.text in ("∑", "∏") for node in parts
        )

    def differentials_in(self, trees: list[Node]) -> set[str]:
        """The names that d stands directly before."""
        pairs = (
            pair
            for tree in trees
            for node in tree.walk()
            if node.kind == "product"
            for pair in pairwise(node.children)
        )
        return {
            self.scripts.symbol(name).name
            for d, operand in pairs
            if d == Node("name", "d")
            and (name := operand.base.bare if operand.base.kind == "group" else operand).base.kind
            == "name"
        }

    def is_differential(self, operand: Node) -> bool:
        """Whether a d before this is a differential, in a document where d is also a size."""
        return operand.base.kind == "group" or (
            operand.base.kind == "name" and len(self.differentials - set(FUNCTIONS.values())) > 1
        )

    def prepare(self, side: Side) -> Side:
        side.node = side.node and desugared(side.node, self.primes_transpose)
        return side

    def _left_sides(self) -> list[Node]:
        found = []
        for chain in self.chains:
            left, *rest = chain.sides
            if (
                left.node
                and rest
                and rest[0].relation in EQUALITIES
                and left.node.factors[0].base.kind == "name"
            ):
                if len(left.node.factors) == 1 or (
                    len(left.node.factors) == 2 and left.node.factors[1].kind == "group"
                ):
                    constant = rest[0].node is not None and rest[0].node.kind == "number"
                    found.append(
                        replace(left.node.factors[0], last=-1) if constant else left.node.factors[0]
                    )
        return found

    def _count_ranks(self, symbols: list[Symbol]) -> None:
        """The rank of a symbol is the number of indices that pick a single number from it."""
        votes = Counter((symbol.name, len(symbol.indices), symbol.wide) for symbol in symbols)
        for name, count, wide in votes:
            # One bold yᵢ among many plain ones is a slip of the pen.
            stray = (
                wide
                and count
                and name in "yt"
                and votes[name, count, False] > 2 * votes[name, count, True]
            )
            self.ranks[name] = max(self.ranks[name], count + (wide and not stray))
        for (name, count), sizes in self.facts.shapes.items():
            self.ranks[name] = max(
                self.ranks[name], count + sum(str(size) != "1" for size in sizes)
            )
        for symbol in symbols:
            if (
                len(symbol.indices) == self.ranks[symbol.name]
                or symbol.raised
                or symbol.wide
                and symbol.indices
            ):
                slots = (
                    symbol.indices
                    if len(symbol.indices) == self.ranks[symbol.name] or symbol.wide
                    else symbol.indices[: symbol.raised]
                )
                for slot, index in enumerate(slots):
                    if not (
                        symbol.wide
                        and len(symbol.indices) < self.ranks[symbol.name]
                        and symbol.letter != "x"
                    ):
                        self.slot_letters[symbol.name][slot] |= {str(index)} - set(STACK_INDICES)
        for name in self.raised & self.wide:
            # x is one sample's vector, so x⁽ⁱ⁾ is a vector too.
            if name in "xaz" and name.upper() in self.ranks or name == "x":
                self.ranks[name] = max(self.ranks[name], 2)

    def _find_calls(self, products: list[tuple[Node, ...]], symbols: list[Symbol]) -> None:
        """A name that only ever stands before a bracket is a function."""
        counts: dict[str, int] = defaultdict(int)
        for symbol in symbols:
            counts[symbol.stem] += 1
        for factors in products:
            for factor, following in zip(factors, factors[1:], strict=False):
                if (
                    factor.base.kind == "name"
                    and following.base.kind == "group"
                    and following.base.text in "(["
                ):
                    counts[self.scripts.symbol(factor).stem] -= 1
        alone = [chain.sides[0].node for chain in self.chains if len(chain.sides) == 1]
        alone += [
            node[0]
            for chain in self.chains
            for side in chain.sides
            if side.node
            for node in side.node.walk()
            if node.kind == "derivative"
        ]
        for node in alone:
            if node is not None and node.base.kind == "name":
                counts[self.scripts.symbol(node).stem] -= 1
        self.only_called = {stem for stem, count in counts.items() if count <= 0}

    def _find_matrices(self, products: list[tuple[Node, ...]]) -> None:
        """Capitals that act as matrices, and the lower-case vectors that they act on."""
        self.matrices = {name for name in self.wide if name[0].isupper()}
        self.matrices |= {
            name
            for (name, count), sizes in self.facts.shapes.items()
            if len(sizes) == 2 and not count
        }
        for factors in products:
            names = [
                self.scripts.symbol(f) if f.base.kind == "name" else None
                for f in factors
                if f.text not in ("·", "@")
            ]
            for left, right in zip(names, names[1:], strict=False):
                if (
                    left
                    and right
                    and left.letter in "WXAUVΘΦ"
                    and not left.indices
                    and left.stem not in self.scripts.sizes | self.only_called
                ):
                    if (
                        right.letter not in (*FUNCTIONS.values(), "d", "e")
                        and right.stem not in self.only_called
                        and len(right.indices) == right.raised
                    ):
                        self.matrices.add(left.name)
                        self.ranks[right.name] = max(self.ranks[right.name], len(right.indices) + 1)
                        (self.matrices if right.letter.isupper() else self.wide).add(right.name)

    def _row_letters(self) -> set[str]:
        """The index letters that count observations."""
        letters = {
            letter
            for name in self.raised
            if name[0] in "xyt"
            for letter in self.slot_letters[name][0]
        }
        for name in ("x", "X", "x̂", "φ"):
            if self.ranks.get(name, 0) > 1:
                letters |= self.slot_letters[name][0]
        return {letter for letter in letters if not letter.isdigit()}


def _maybe_symmetric(nodes: list[Node], primes: bool) -> set[str]:
    """Letters that are never transposed, and not only the last factor of a product like AXB."""
    transposed = {node.base.text for node in nodes if is_transposed(node, primes)}
    uses = Counter(node.text for node in nodes if node.kind == "name")
    for factors in (node.children for node in nodes if node.kind == "product"):
        if not is_transposed(factors[-2], primes) and (
            len(factors) > 2 or factors[-2].kind == "group"
        ):
            uses[factors[-1].text] -= 1
    return {letter for letter, count in uses.items() if count > 0} - transposed


def _has_transposing_prime(node: Node) -> bool:
    """x′β, but not f′(x)."""
    factors = node.children if node.kind == "product" else ()
    for factor, following in zip(factors, factors[1:], strict=False):
        primed = factor.kind == "prime" or (factor.kind == "sub" and factor[0].kind == "prime")
        if (
            primed
            and following.base.kind == "name"
            and (factor.base.kind == "group" or factor.base.text[0] in "xXβZzWwθεeuyAab")
        ):
            return True
    return False
