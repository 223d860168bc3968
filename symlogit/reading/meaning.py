"""The value of a syntax tree."""

import functools
import operator
from dataclasses import replace

import sympy as sp

from symlogit.algebra.deferred import divided
from symlogit.algebra.matrices import Matrix
from symlogit.algebra.nodes import Axis, Delta, Domain, Index
from symlogit.reading.builtins import square_root
from symlogit.reading.context import MAX_LISTED_SIZE, Context, Scope
from symlogit.reading.derivatives import derivative, gradient_variable
from symlogit.reading.desugaring import DOTS, NO_OPERAND, widened
from symlogit.reading.operations import COLUMN, ROW, TABLE, entrywise, power
from symlogit.reading.primitives import relation_holds
from symlogit.reading.products import product_value, with_postfix
from symlogit.reading.symbols import bound_by
from symlogit.reading.syntax import POSTFIX, Node, group, product, signed
from symlogit.reading.tokens import FormulaError

MAX_DIGITS = 100


class Meaning(Context):
    def value(self, node: Node, scope: Scope) -> Matrix:
        self.spend()
        if node in scope.values:
            return scope.values[node]
        base = node.base
        if (
            node.kind == "product"
            or base.kind in ("name", "mark")
            or (base.kind == "derivative" and base[0] == NO_OPERAND)
        ):
            if base.kind == "mark" and base.text not in "∑∏∇∂":
                raise FormulaError(f"{base.text or 'this'} cannot be read here")
            return product_value(self, node.factors, scope)
        if (
            node.kind == "sub"
            and base.kind == "number"
            and base.text in "01"
            and node[1].kind != "relation"
            and node[1].kind != "group"
        ):
            if (
                self.is_index(node[1], scope)
                and str(node[1]) not in self.scripts.sizes
                or "y" in node[1].names
            ):
                index = self.index()
                self.link(position := self.position_of(node[1], scope), index.axis)
                return Matrix(Delta(index, position), index)
            return Matrix(
                sp.Integer(base.text), Index("r", self.axis(self.span(None, node[1].factors[0])))
            )
        if node.kind == "sub" and base.text == "1":
            return product_value(self, (node,), scope)
        if base.kind == "group" and base.text == "‖" and node.script("sub") is not None:
            return self._norm(node, scope)
        if (
            node.kind == "prime"
            and base.kind == "group"
            and not self.survey.primes_transpose
            and not self.value(node[0], scope).indices
        ):
            return derivative(
                self,
                lambda s: self.value(node[0], s),
                node[0],
                [gradient_variable(self, node[0])],
                scope,
            )
        if node.kind in POSTFIX:
            inner = self.value(node[0], scope)
            if (
                base.kind == "stack"
                and base.text == "listed"
                and node[0] is base
                and inner.layout == COLUMN
                and node.kind != "sub"
            ):
                return inner  # a list of numbers is a column, however it is turned to look like one
            return with_postfix(
                self, inner, replace(node, children=(base, *node.children[1:])), scope
            )
        return self._plain(node, scope)

    def _plain(self, node: Node, scope: Scope) -> Matrix:
        match node.kind:
            case "number":
                if len(node.text) > MAX_DIGITS:
                    raise FormulaError(f"a number has more than {MAX_DIGITS} digits")
                return Matrix(sp.Rational(node.text), self.index() if node.bold else None)
            case "sum":
                return self._sum(node, scope)
            case "group":
                return self._group(node, scope)
            case "frac":
                return entrywise(
                    self, self.value(node[0], scope), self.value(node[1], scope), divided
                )
            case "root":
                return self.value(node[0], scope).map(square_root)
            case "nthroot":
                return self.value(node[1], scope).map(
                    lambda x: power(x, 1 / self.scalar(node[0], scope))
                )
            case "binom":
                return self.value(node[0], scope).combine(
                    self.value(node[1], scope), lambda n, k: sp.binomial(n, k, evaluate=False)
                )
            case "derivative":
                return derivative(
                    self, lambda s: self.value(node[0], s), node[0], list(node.children[1:]), scope
                )
            case "stack":
                return self._stack(node, scope)
            case "table":
                table = self._table([list(row.children) for row in node.children], scope)
                return table.determinant() if node.text == "|" else table
            case "cases":
                return self._cases(node, scope)
        raise FormulaError(f"{node} is a {node.kind}, not a value")

    def _sum(self, node: Node, scope: Scope) -> Matrix:
        if "±" in node.text:
            raise FormulaError("± stands for two formulas")
        terms = self._with_sums_extended(node.terms, scope)
        values = [self.value(term, scope) for _, term in terms]
        widest = max(values, key=lambda value: len(value.indices))
        vectors = [term for (_, term), value in zip(terms, values, strict=True) if value.indices]
        if (
            len(vectors) == 1 < len(terms)
            and vectors[0].base.kind == "name"
            and not vectors[0].base.bold
            and terms[0][1].names
        ):
            if (name := self.scripts.symbol(vectors[0]).name) in self.survey.hints and vectors[
                0
            ] is not terms[0][1]:
                self.demoted.add(name)
        for number, (_, term) in enumerate(terms):
            # A lone name that is added to a vector is a vector too.
            last = term.factors[-1]
            if (
                len(values[number].indices) < len(widest.indices)
                and last.base.kind == "name"
                and all(
                    f.kind in ("number", "frac", "op") or f.text in "λα" for f in term.factors[:-1]
                )
            ):
                symbol = self.scripts.symbol(last)
                if (
                    symbol.letter[0] not in "λαεγησcCe"
                    and symbol.stem not in self.scripts.sizes
                    and not symbol.operations
                    and len(symbol.indices) == symbol.raised
                ):
                    rank = len(widest.indices) if symbol.letter[0].isupper() else 1
                    if (
                        self.facts.domains.get(symbol.name) is not Domain.POSITIVE
                        and not self.survey.definitions.lookup(symbol.stem)
                        and rank > len(values[number].indices)
                    ):
                        self.hints[self.survey.family(symbol.name)] = len(symbol.indices) + rank
                    values[number] = self.value(widened(term), scope)
        signed_values = [
            value if sign == "+" else -value for (sign, _), value in zip(terms, values, strict=True)
        ]
        return functools.reduce(lambda a, b: entrywise(self, a, b, operator.add), signed_values)

    def _with_sums_extended(
        self, terms: list[tuple[str, Node]], scope: Scope
    ) -> list[tuple[str, Node]]:
        """A ∑ runs on over the following terms for as long as its index is in use."""
        for number, (sign, term) in enumerate(terms[:-1]):
            for slot, factor in enumerate(term.factors[:-1]):
                letters = set(map(str, bound_by(factor))) if factor.base.text == "∑" else set()
                if factor.base.text == "∑" and not letters:
                    letters = set(self.survey.row_letters or "i")
                using = [
                    n for n in range(number + 1, len(terms)) if letters & self._loose(terms[n][1])
                ]
                rest = term.factors[slot + 1 :]
                if (
                    factor.base.kind == "derivative"
                    and factor.base[0] == NO_OPERAND
                    and rest[-1].base.kind != "group"
                    and len(rest) < 3
                ):
                    if self.reading.either(
                        ("runs on", term),
                        False,
                        "the derivative acts on the following terms too",
                        True,
                    ):
                        using = [len(terms) - 1]
                elif using:
                    taken = any(
                        letter in scope.indices or letter in self.outer_letters
                        for letter in letters
                    )
                    bracketed = len(rest) == 1 and rest[0].kind == "group"
                    runs = not taken and not any(f.base.text == "log" for f in term.factors[:slot])
                    if bracketed or not runs:
                        meaning = (
                            "the sum ends with its bracket"
                            if runs and scope.expanding
                            else "the sum runs on over the following terms"
                        )
                        if not self.reading.either(
                            ("runs on", term), runs and bool(scope.expanding), meaning, runs
                        ):
                            using = []
                if using:
                    inside = signed(("+", product(*rest)), *terms[number + 1 : using[-1] + 1])
                    outer_sign = "+"
                    if (
                        sign == "-"
                        and slot == 0
                        and self.reading.either(
                            ("minus", term),
                            False,
                            "the minus before the sum belongs to its first term",
                            True,
                        )
                    ):
                        inside = signed(("-", product(*rest)), *terms[number + 1 : using[-1] + 1])
                    else:
                        outer_sign = sign
                    merged = product(*term.factors[: slot + 1], group(inside))
                    return [
                        *terms[:number],
                        (outer_sign, merged),
                        *self._with_sums_extended(terms[using[-1] + 1 :], scope),
                    ]
        return terms

    @functools.cached_property
    def outer_letters(self) -> set[str]:
        """Index letters that a side of the step leaves free before any ∑."""
        return {
            letter
            for side in self.sides
            if not any(n.text == "∑" for n in side.walk())
            or side.factors[0].base.kind == "derivative"
            and len(side.factors) == 1
            for letter in self._loose(side)
        }

    def _loose(self, node: Node) -> set[str]:
        """The index letters that an expression uses without binding them."""
        if node.kind == "product":
            letters: set[str] = set()
            for factor in reversed(node.children):
                if factor.base.text in ("∑", "∏"):
                    letters -= set(map(str, bound_by(factor))) or set(
                        self.survey.row_letters or "i"
                    )
                else:
                    letters |= self._loose(factor)
            return letters
        if node.kind == "sum":
            loose, bound = set[str](), set[str]()
            for term in node.children:
                loose |= self._loose(term) - bound
                bound |= {str(i) for f in term.factors if f.base.text == "∑" for i in bound_by(f)}
            return loose
        return {str(node)} if node.kind == "name" else set().union(*map(self._loose, node.children))

    def _group(self, node: Node, scope: Scope) -> Matrix:
        inside = node[0]
        if inside.kind == "relation":
            return relation_holds(self, inside, scope)
        if node.text == "⟨" and len(inside.items) == 2:
            return entrywise(self, self.value(inside[0], scope), self.value(inside[1], scope)).sum()
        if inside.kind == "list" and node.text in "([" and "|" not in inside.text:
            rows = (
                [[item] for item in inside.children]
                if ";" in inside.text
                else [list(inside.children)]
            )
            return self._table(rows, scope)
        value = self.value(inside, scope)
        if node.text == "|" and value.layout == TABLE:
            return value.determinant()
        if node.text == "‖" or (
            node.text == "|"
            and self.reading.either(
                "bars",
                bool(value.indices)
                and not self.facts.mentions("entry by entry|element-?wise|逐元素"),
                "bars act otherwise on a vector",
            )
            and value.indices
        ):
            return (value * value).sum().map(square_root) if value.indices else value.map(sp.Abs)
        return value.map(sp.Abs) if node.text == "|" else value

    def _norm(self, node: Node, scope: Scope) -> Matrix:
        order = str(node.script("sub"))
        if order not in ("1", "2", "F", "f"):
            raise FormulaError(f"the {order} norm is not supported")

        def without_order(part: Node) -> Node:
            return (
                part
                if part.kind == "group"
                else without_order(part[0])
                if part.kind == "sub"
                else replace(part, children=(without_order(part[0]), *part.children[1:]))
            )

        length = (
            self.value(node.base[0], scope).map(sp.Abs).sum()
            if order == "1"
            else self.value(node.base, scope)
        )
        return with_postfix(self, length, without_order(node), scope)

    def _stack(self, node: Node, scope: Scope) -> Matrix:
        indices = {
            span[0].text: Index("r", self.axis(self.span(*span[1].children)))
            for span in node.children[1:]
        }
        entry, own = (
            self.value(node[0], replace(scope, indices={**scope.indices, **indices})),
            list(indices.values()),
        )
        if len(own) + len(entry.indices) > 2:
            raise FormulaError("a table of matrices is not supported")
        if len(own) == 2:
            return Matrix(entry.body, *own)
        if entry.indices:
            across = node.text != "down" and (entry.layout != ROW or node.text == "across")
            if node.text == "down" and entry.layout == COLUMN:
                self.reading.notes.append("the stacked vectors are rows")
            return (
                Matrix(entry.body, entry.indices[0], own[0])
                if across
                else Matrix(entry.body, own[0], entry.indices[0])
            )
        row = self.reading.either(
            ("written as a row", node),
            node.text == "across",
            "a vector is written the other way round",
        )
        return Matrix(entry.body, None, own[0]) if row else Matrix(entry.body, own[0])

    def _table(self, rows: list[list[Node]], scope: Scope) -> Matrix:
        if (
            len({len(row) for row in rows}) > 1
            or any(DOTS in row for row in rows)
            or max(len(rows), len(rows[0])) > MAX_LISTED_SIZE
        ):
            raise FormulaError("the pattern of this matrix could not be read")
        r, c = (
            Index("r", self.axis(Axis.of(size))) if size > 1 else None
            for size in (len(rows), len(rows[0]))
        )
        if r is None and c is None:
            return self.value(rows[0][0], scope)
        terms = [
            self.scalar(cell, scope) * (Delta(r, a) if r else 1) * (Delta(c, b) if c else 1)
            for a, row in enumerate(rows, 1)
            for b, cell in enumerate(row, 1)
        ]
        return Matrix(sp.Add(*terms), r, c)

    def _cases(self, node: Node, scope: Scope) -> Matrix:
        """The last case is taken to cover whatever the others leave."""
        *earlier, last = node.children
        value = self.value(last[0], scope)
        for condition in last.children[1:2]:
            if condition.bare.kind == "relation":
                relation_holds(self, condition, scope)
        for row in reversed(earlier):
            if len(row.children) < 2:
                raise FormulaError(f"the case {row[0]} has no condition that can be read")
            holds = relation_holds(
                self,
                Node("list", ",", row.children[1:]) if len(row.children) > 2 else row[1],
                scope,
            )
            pair = entrywise(self, self.value(row[0], scope), value, sp.Tuple)
            value = entrywise(self, holds, pair, _either)
        return value


def _either(holds: sp.Expr, pair: sp.Tuple) -> sp.Expr:
    if isinstance(holds, sp.Piecewise):
        return sp.Piecewise((pair[0], holds.args[0][1]), (pair[1], True))
    return holds * pair[0] + (1 - holds) * pair[1]
