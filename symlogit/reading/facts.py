"""What a document states about its symbols, in formulas or in words."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise, permutations

from symlogit.algebra.nodes import Domain
from symlogit.reading.statements import Chain
from symlogit.reading.symbols import Scripts
from symlogit.reading.syntax import Node

_SETS = {
    "⦃0,1⦄": Domain.BINARY,
    "⦃1,0⦄": Domain.BINARY,
    "⦃-1,1⦄": Domain.SIGN,
    "⦃1,-1⦄": Domain.SIGN,
    "⦃±1⦄": Domain.SIGN,
    "(0,1)": Domain.UNIT,
    "[0,1]": Domain.UNIT,
    "(0,∞)": Domain.POSITIVE,
    "ℝ^+": Domain.POSITIVE,
    "ℝ_+": Domain.POSITIVE,
    "N": Domain.COUNT,
}
_WORDS = {
    Domain.ONE_HOT: r"one[- ]?hot|1-of-|one-of-|独热|热编码",
    Domain.SIMPLEX: (
        r"(sum|add)(s|ming)?( up)? to (one|1|unity)|probability (vector|distribution)|"
        r"和(为|等于) ?[1一]|概率分布"
    ),
    Domain.COVARIANCE: r"positive[- ]definite|covariance matrix|正定|协方差矩阵",
    Domain.SYMMETRIC: (
        r"symmetric|diagonal (weight )?matrix|(is|a|the) diagonal(?! (of|entr|elem))|对称|"
        r"对角矩?阵"
    ),
    Domain.BINARY: r"is binary",
    Domain.POSITIVE: r"is positive(?![- ](semi|def))",
}
_ROWS, _COLUMNS = r"\brows?\b|行(?!列)(?<!进行)", r"\bcolumns?\b(?! vector)|(?<!排)列(?!向量)"


@dataclass
class Facts:
    """Keyed by the name of a symbol."""

    domains: dict[str, Domain] = field(default_factory=dict)
    shapes: dict[tuple[str, int], tuple[Node, ...]] = field(
        default_factory=dict
    )  # also by index count
    classes: dict[str, tuple[Node, Node]] = field(
        default_factory=dict
    )  # a label's first and last value
    by_columns: dict[str, bool] = field(default_factory=dict)  # how a matrix holds its vectors
    class_slots: dict[str, int] = field(default_factory=dict)
    prose: str = ""

    def mentions(self, pattern: str) -> bool:
        return re.search(pattern, self.prose, re.IGNORECASE) is not None


def gather_facts(chains: list[Chain], scripts: Scripts, prose: str) -> Facts:
    facts = Facts(prose=prose)
    for position, chain in enumerate(chains):
        nodes = [side.node for side in chain.sides]
        subject = nodes[0]
        if subject is None or subject.base.kind != "name":
            continue
        # In `α, γ > 0` the earlier names stand as chains of their own.
        subjects = [subject]
        while (
            position > 0
            and chains[position - 1].number == chain.number
            and len(chains[position - 1].sides) == 1
        ):
            position -= 1
            subjects += [
                node
                for node in [chains[position].sides[0].node]
                if node and node.base.kind == "name"
            ]
        for side in chain.sides[1:]:
            for node in subjects if side.node else ():
                assert side.node is not None
                _relation(facts, scripts, node, side.relation, side.node)
        _words(facts, scripts.symbol(subject).name, chain)
    for first, second in pairwise(chains):
        _worded_shape(facts, scripts, first, second)
    for chain in chains:
        nodes = [side.node for side in chain.sides]
        for node in (part for tree in nodes if tree for part in tree.walk()):
            if (
                node.kind == "product"
                and node[0].text in ("N", "Nᶜ")
                and node[1].kind == "group"
                and len(node[1][0].items) > 1
            ):
                spread = node[1][0].items[-1].factors[-1].base
                if spread.kind == "name" and spread.text.isupper() and spread.text != "I":
                    facts.domains.setdefault(spread.text, Domain.COVARIANCE)
        if (
            [side.relation for side in chain.sides[1:]] == ["<", "<"]
            and (str(nodes[0]), str(nodes[2])) == ("0", "1")
            and nodes[1]
            and nodes[1].base.kind == "name"
        ):
            facts.domains[scripts.symbol(nodes[1]).name] = Domain.UNIT
    return facts


def _relation(facts: Facts, scripts: Scripts, subject: Node, relation: str, other: Node) -> None:
    symbol, text = scripts.symbol(subject), str(other).replace("+1", "1")
    if symbol.operations and text != "0":
        return
    if relation == ">" and text == "0":
        facts.domains[symbol.name] = Domain.COVARIANCE if symbol.wide else Domain.POSITIVE
    elif relation == "≥" and text == "0" and not symbol.wide:
        facts.domains.setdefault(symbol.name, Domain.NONNEGATIVE)
    elif relation == "=" and text == "±1":
        facts.domains[symbol.name] = Domain.SIGN
    elif relation == "∈":
        if (domain := _SETS.get(text) or _SETS.get(str(other.base).replace("+1", "1"))) is not None:
            facts.domains[symbol.name] = domain
        elif text.startswith("⦃0,1,2,…⦄"):
            facts.domains[symbol.name] = Domain.COUNT
        elif (
            other.kind == "group"
            and other.text == "⦃"
            and len(other[0].items) > 2
            and other[0][0].kind == "number"
            and other[0][-1].kind != "mark"
        ):
            facts.classes[symbol.name] = (other[0][0], other[0][-1])
        if other.base.text == "ℝ" or other.base.kind == "group":
            size = other.script("sup")
            sizes = [] if size is None or size.kind == "mark" else _dimensions(size.bare)
            if size is not None or other.base.text == "ℝ":
                facts.shapes.setdefault((symbol.name, len(symbol.indices)), tuple(sizes))


def _dimensions(size: Node) -> list[Node]:
    if (
        size.kind == "sum"
        and len(size.children) > 1
        and any(f.kind == "op" for term in size.children for f in term.factors)
    ):
        return [Node("mark", "")] * 2  # n × d + 1: a matrix, of sizes left open
    return (
        [factor.bare for factor in size.factors if factor.kind != "op"]
        if any(f.kind == "op" for f in size.factors)
        else [size]
    )


def _words(facts: Facts, name: str, chain: Chain) -> None:
    """Words just before or after a symbol, short of any other formula."""
    before, after = (
        re.split(r"[$.;,。，；]", chain.sentence)[-1][-45:],
        re.split(r"[$.;。；]", chain.after)[0][:70],
    )
    for domain, pattern in _WORDS.items():
        near = re.search(
            rf"({pattern})\W*(\w+\W*){{0,2}}$", before, re.IGNORECASE
        ) and not re.search(r"\b(of|and|than)\W*$", before)
        if (near or re.search(pattern, after, re.IGNORECASE)) and not re.search(
            r"not |不|semi|半", before + after
        ):
            if (
                domain in (Domain.ONE_HOT, Domain.SIMPLEX)
                or chain.declared
                or (name[0].isupper() and domain in (Domain.COVARIANCE, Domain.SYMMETRIC))
            ):
                if len(
                    {str(size) for size in facts.shapes.get((name, 0), ())}
                ) < 2 or domain not in (Domain.COVARIANCE, Domain.SYMMETRIC):
                    facts.domains[name] = domain
                break
    if name[0].isupper():
        leading, trailing = (re.split("[.;。；]", text) for text in (chain.sentence, chain.after))
        context = f"{leading[-1][-50:]} {trailing[0][:90]}"
        rows, columns = (
            re.search(pattern, context, re.IGNORECASE) for pattern in (_ROWS, _COLUMNS)
        )
        if rows or columns:
            facts.by_columns.setdefault(
                name, not rows or bool(columns and columns.start() < rows.start())
            )


def _worded_shape(facts: Facts, scripts: Scripts, first: Chain, second: Chain) -> None:
    """ "X is n × k", "the n × k matrix X" and "W has shape (m, n)"."""
    between = second.before.rpartition("$")[2]
    if (
        len(second.sides) > 1
        or second.number == first.number
        or len(between) > 30
        or re.search(r"[,.;，。；]|\band\b|和", between)
    ):
        return
    for subject, size in permutations((first.sides[0].node, second.sides[0].node)):
        if (
            subject is None
            or size is None
            or subject.base.kind != "name"
            or len(first.sides) > 1
            and size is first.sides[0].node
        ):
            continue
        listed = (
            size.bare.kind == "group"
            and len(size.bare[0].items) == 2
            and re.search("shape|size|形状|维", between)
        )
        crossed = len(size.bare.factors) == 3 and size.bare.factors[1].text == "×"
        if listed or (
            crossed
            and (size is second.sides[0].node or re.search("matrix|vector|矩阵|向量", between))
        ):
            symbol = scripts.symbol(subject)
            sizes = size.bare[0].items if listed else _dimensions(size.bare)
            if subject is first.sides[0].node:  # "W is n × n, and symmetric"
                _words(facts, symbol.name, replace(second, after=second.after.lstrip(" ,")))
            if not symbol.operations and not any(n.kind == "name" and n.bold for n in size.walk()):
                facts.shapes.setdefault((symbol.name, len(symbol.indices)), tuple(sizes))
