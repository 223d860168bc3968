"""Lay a kernel out as Python functions."""

import builtins
import re
import textwrap
from dataclasses import dataclass
from typing import Any

import sympy as sp

from symlogit.algebra.calculus import free
from symlogit.codegen.class_kernels import CHOSEN, SETS
from symlogit.codegen.kernels import Case, Kernel, leaves
from symlogit.codegen.linker import runtime_names
from symlogit.codegen.printing import LINE_WIDTH, Statements
from symlogit.models.likelihood import CLASSES, LOWER, identifier

_OWN_NAMES = {
    "kernel",
    "constant",
    "mean",
    "fit",
    "objective",
    "path",
    "gradient",
    "hessian",
    "pointwise",
    "MODEL",
    "Fit",
}
_ORDER_NAMES = ("loss", "slope", "curvature", "third_derivative")


@dataclass(frozen=True)
class Function:
    signature: str
    summary: str
    body: list[str]


class FunctionWriter:
    """`orders` is how many of the loss and its derivatives to write."""

    def __init__(self, kernel: Kernel, orders: int = 4) -> None:
        self._kernel, self._orders = kernel, orders
        self._reserved = {*runtime_names(), *_OWN_NAMES, *dir(builtins), "l", "O", "I"}
        self.names: dict[sp.Expr, str] = {}
        for symbol in kernel.inputs:
            name = identifier(symbol.name)
            while name in self._reserved or name in self.names.values():
                name += "_"
            self.names[symbol] = name
        if SETS in self.names:
            self.names |= {CHOSEN: "sets.chosen", CLASSES.last: "sets.count"}

    def functions(self) -> list[Function]:
        kernel, summary = (
            self._kernel,
            "The loss −ℓ of each row, then its derivatives, order by order.",
        )
        functions = [self._generator("kernel", summary, kernel.cases[0])]
        if len(kernel.cases) > 1:
            functions = [Function(functions[0].signature, summary, self._dispatch())]
            for case in kernel.cases:
                words = case.name.replace("_", " ")
                functions.append(
                    self._generator(case.name, f"The kernel for rows of the {words}.", case)
                )
        if kernel.constant != 0:
            summary = "The part of the loss that no parameter changes."
            functions.append(self._formula("constant", summary, kernel.inputs[:1], kernel.constant))
        if kernel.mean is not None:
            with_classes = isinstance(kernel.mean, tuple) or {SETS, LOWER} & set(kernel.inputs)
            summary = (
                "The probability of each class." if with_classes else "The mean of the response."
            )
            # Only a numeric response or a sign is an input that the mean does not take.
            inputs = kernel.inputs[SETS not in kernel.inputs and LOWER not in kernel.inputs :]
            functions.append(self._formula("mean", summary, inputs, kernel.mean))
        return functions

    def _signature(self, name: str, inputs: tuple[sp.Symbol, ...], returns: str) -> str:
        line = (
            f"{name}({', '.join(f'{self.names[symbol]}: Any' for symbol in inputs)}) -> {returns}"
        )
        return line if len(line) < LINE_WIDTH else line.replace("(", "(\n    ").replace(")", "\n)")

    def _statements(self, results: Any) -> Statements:
        return Statements(results, self.names, self._kernel.scalars, self._reserved)

    def _dispatch(self) -> list[str]:
        statements = self._statements(())
        cases = [
            f"    ({statements.code(case.condition)}, {case.name})," for case in self._kernel.cases
        ]
        inputs = ", ".join(self.names[symbol] for symbol in self._kernel.inputs)
        return [
            *statements.lines,
            "cases: list[tuple[Any, Any]] = [",
            *cases,
            "]",
            f"return by_cases(cases, {inputs})",
        ]

    def _formula(
        self, name: str, summary: str, inputs: tuple[sp.Symbol, ...], result: Any
    ) -> Function:
        statements = self._statements(result)
        code = ", ".join(map(statements.code, leaves(result)))
        body = [*statements.lines, f"return {code}"]
        return Function(self._signature(name, inputs, "Any"), summary, _wrapped(body))

    def _generator(self, name: str, summary: str, case: Case) -> Function:
        orders = case.orders[: self._orders]
        statements, variables = (
            self._statements(orders),
            self._kernel.inputs[-len(case.orders[1]) :],
        )

        def named(nested: Any, stem: str, position: tuple[int, ...]) -> str:
            if isinstance(nested, tuple):
                parts = [named(part, stem, (*position, n)) for n, part in enumerate(nested)]
                return f"({', '.join(parts)}{',' * (len(parts) == 1)})"
            if not free(nested):
                return statements.code(nested)
            suffix = "".join(f"_{self.names[variables[n]]}" for n in position if len(variables) > 1)
            return statements.assign(stem + suffix, nested)

        for stem, order in zip(_ORDER_NAMES, orders, strict=False):
            result = named(order, stem, ())
            statements.lines += [f"yield {result}", ""]
        signature = self._signature(name, self._kernel.inputs, "Iterator[Any]")
        return Function(signature, summary, _wrapped(statements.lines[:-1]))


def _wrapped(lines: list[str]) -> list[str]:
    """Break long statements between terms, and within a term only if it is too long itself."""
    wrapped = []
    for line in lines:
        start = re.match(r"return |yield |.*? = ", line)
        if len(line) <= LINE_WIDTH or not start:
            wrapped.append(line)
            continue
        code, depth, terms = line[start.end() :], 0, [""]
        for position, character in enumerate(code):
            depth += (character == "(") - (character == ")")
            if depth == 0 and code[position : position + 3] in (" + ", " - "):
                terms.append("")
            terms[-1] += character
        pieces = (
            textwrap.wrap(
                term.strip(), LINE_WIDTH - 4, break_long_words=False, break_on_hyphens=False
            )
            for term in terms
        )
        wrapped += [f"{start.group()}(", *(f"    {row}" for piece in pieces for row in piece), ")"]
    return wrapped
