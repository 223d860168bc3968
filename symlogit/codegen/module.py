"""Assemble a generated module: likelihood → proved kernel → functions → linked source."""

import json
import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy as sp

from symlogit.algebra.calculus import free
from symlogit.codegen.accuracy import find_accuracy_losses
from symlogit.codegen.class_kernels import class_kernel
from symlogit.codegen.functions import Function, FunctionWriter
from symlogit.codegen.kernels import Kernel, scalar_kernel
from symlogit.codegen.linker import link
from symlogit.codegen.properties import (
    find_scale_parameters,
    has_restricted_domain,
    prove_convexity,
)
from symlogit.codegen.stabilise import RULES
from symlogit.codegen.variable_roles import (
    find_dimensional_variables,
    find_fractions,
    find_location_variables,
)
from symlogit.errors import SymlogitError
from symlogit.models.likelihood import Likelihood, Response, identifier
from symlogit.models.probes import compute_fingerprint
from symlogit.rendering import render

_FAMILIES = {
    Response.BINARY: "BinaryFamily",
    Response.CATEGORICAL: "ClassFamily",
    Response.ORDINAL: "OrderedFamily",
    Response.CHOICE: "ChoiceFamily",
}
_RESPONSE_TEXTS = {
    Response.BINARY: "two labels of any type. The model gives the probability of the last.",
    Response.COUNT: "counts.",
    Response.POSITIVE: "positive numbers.",
    Response.PROPORTION: "numbers between 0 and 1.",
    Response.REAL: "numbers.",
    Response.CATEGORICAL: "labels of any type.",
    Response.ORDINAL: "numbers, an ordered categorical, or labels that `classes` puts in order.",
    Response.CHOICE: "1 for the row that was chosen in each group, and 0 for the others.",
}
_CLASS_OPERATIONS = {
    "pick": [
        "def pick(self, values: Any) -> Any:",
        "    return (self.chosen * values).sum(axis=0)",
    ],
    "sum": ["def sum(self, values: Any) -> Any:", "    return values.sum(axis=0)"],
    "count": ["@property", "def count(self) -> int:", "    return len(self.chosen)"],
    "softmax": [
        "def softmax(self, values: Any) -> tuple[Any, Any]:",
        "    log_total = np.logaddexp.reduce(values, axis=0)",
        "    return log_total, np.exp(values - log_total)",
    ],
}


@dataclass(frozen=True)
class Trainer:
    """A likelihood with its proved kernel, ready to be written in either style."""

    name: str
    title: str
    likelihood: Likelihood
    kernel: Kernel
    accuracy_losses: tuple[str, ...]

    @staticmethod
    def of(name: str, title: str, likelihood: Likelihood) -> Trainer:
        kernel = class_kernel(likelihood) if likelihood.has_classes else scalar_kernel(likelihood)
        code = render("kernel.py.jinja", functions=FunctionWriter(kernel).functions())
        imports, runtime = link(code)
        namespace: dict[str, Any] = {}
        exec("\n".join([imports, *runtime.values(), code]), namespace)
        losses = find_accuracy_losses(likelihood, kernel, namespace["kernel"])
        return Trainer(name, title, likelihood, kernel, losses)

    @cached_property
    def _unit_scale(self) -> dict[sp.Symbol, int]:
        return find_scale_parameters(self.likelihood)

    def source(self, style: str) -> str:
        if style not in ("fast", "textbook"):
            raise SymlogitError(f'the style must be "fast" or "textbook", not {style!r}')
        return self._fast() if style == "fast" else self._textbook()

    def _values(self, functions: list[Function]) -> dict[str, Any]:
        response = self.likelihood.response
        return {
            "functions": functions,
            "response": response,
            "has_classes": response in _FAMILIES,
            "predictors": self.likelihood.predictors,
        }

    def _fast(self) -> str:
        likelihood, kernel = self.likelihood, self.kernel
        extras = (
            ["thresholds"]
            if likelihood.response is Response.ORDINAL
            else [s.name for s in likelihood.extras]
        )
        family = _FAMILIES.get(likelihood.response, "Family")
        settings = {
            "name": _literal(self.name),
            "response": _literal(likelihood.response),
            "fingerprint": _literal(compute_fingerprint(likelihood)),
            "kernel": "kernel",
            "constant": kernel.constant != 0 and "constant",
            "mean": kernel.mean is not None and "mean",
            "predictors": _literals([symbol.name for symbol in likelihood.predictors]),
            "extras": _literals(extras),
            "positive": _literals(
                [symbol.name for symbol in likelihood.extras if symbol.is_positive]
            ),
            "dimensional": _literals([s.name for s in find_dimensional_variables(likelihood)]),
            "locations": _literals([s.name for s in find_location_variables(likelihood)]),
            "fractions": _literals([s.name for s in find_fractions(likelihood)]),
            "unit_scale": self._unit_scale and f"frozendict({self._format_unit_scale()})",
            "convex": prove_convexity(likelihood, kernel, frozenset()),
            "convex_at_unit_scale": self._unit_scale
            and prove_convexity(likelihood, kernel, frozenset(self._unit_scale)),
            "is_loss": kernel.is_loss,
            "symmetric_labels": kernel.mean is None and "margin" in kernel.rules,
            "has_restricted_domain": family in ("Family", "BinaryFamily")
            and has_restricted_domain(kernel),
            "has_third_derivative": kernel.has_third_derivative,
            "shift_invariant": kernel.shift_invariant,
        }
        own = render(
            "fast.py.jinja",
            **self._values(FunctionWriter(kernel).functions()),
            firth=kernel.has_third_derivative,
            response_text=_RESPONSE_TEXTS[likelihood.response],
            parameter_order=textwrap.fill(
                self._parameter_order(extras), 96, subsequent_indent="    "
            ),
        )
        closing = render(
            "fast_model.py.jinja", family=family, settings=[s for s in settings.items() if s[1]]
        )
        imports, runtime = link(own + closing)
        description = [
            "`fit` minimises",
            "",
            "    J = −Σᵢ wᵢ ℓ(yᵢ, ηᵢ) + (l2/2)·‖coef‖² + l1·‖coef‖₁",
            "    ηᵢ = xᵢᵀ coef + intercept + offsetᵢ",
            "",
            "whose gradient in coef is Xᵀ(w ⊙ slope) + l2·coef, with slope = −∂ℓ/∂η and",
            "",
            *self._formula(),
            "",
            *(
                f"{identifier(symbol.name)} only scales the loss, so a penalised fit holds it at "
                f"{value} and estimates it afterwards."
                for symbol, value in self._unit_scale.items()
            ),
            "The kernel below was differentiated from ℓ and proved equal to the plain derivatives.",
            *(["It stays accurate in the tails by these rules:"] if kernel.rules else []),
            *(
                f"    {rule}: {identity}"
                for rule, identity in RULES.items()
                if rule in kernel.rules
            ),
            *(
                line
                for loss in self.accuracy_losses
                for line in textwrap.wrap(_plain(f"Note: {loss}."), 100)
            ),
        ]
        return self._module(
            description, imports, [runtime.pop("basics"), own, *runtime.values(), closing]
        )

    def _format_unit_scale(self) -> str:
        items = (f"{_literal(s.name)}: {value:.1f}" for s, value in self._unit_scale.items())
        return f"{{{', '.join(items)}}}"

    def _parameter_order(self, extras: list[str]) -> str:
        response, predictors = self.likelihood.response, self.likelihood.predictors
        order = "the intercept (unless fit_intercept is false), then coef"
        if response in (Response.ORDINAL, Response.CHOICE):
            order = "coef"
        elif response is Response.CATEGORICAL:
            order = f"for each class in turn, {order}"
        elif len(predictors) > 1:
            order = (
                f"for each of {', '.join(identifier(s.name) for s in predictors)} in turn, {order}"
            )
        return f"The order is: {order}{''.join(f'; then {identifier(name)}' for name in extras)}."

    def _textbook(self) -> str:
        likelihood, kernel = self.likelihood, self.kernel
        if likelihood.response in (Response.ORDINAL, Response.CHOICE):
            raise SymlogitError(
                f"the textbook style has no layout for {likelihood.response} models; use --style "
                "fast"
            )
        functions = FunctionWriter(kernel, orders=2).functions()
        several = len(likelihood.predictors) > 1 or likelihood.has_classes
        arguments = {
            Response.BINARY: "2.0 * y - 1.0, *eta",
            Response.CATEGORICAL: "Classes(np.eye(len(eta))[:, y]), eta",
        }.get(likelihood.response, "y, *eta")
        names = [symbol.name for symbol in likelihood.extras]
        used = "".join(line for function in functions for line in function.body)
        own = render(
            "textbook.py.jinja",
            **self._values(functions),
            extras=_literals(names),
            unit_scale=self._unit_scale and self._format_unit_scale(),
            several=several,
            has_mean=kernel.mean is not None,
            has_constant=kernel.constant != 0,
            scores="*(X @ self.coef.T + self.intercept).T"
            if several
            else "X @ self.coef + self.intercept",
            extra_values=", *self.extra.values()" if names else "",
            kernel_arguments=", ".join(
                [arguments, *(f"extra[{_literal(name)}]" for name in names)]
            ),
            estimates=f"theta[{':' if several else 0}, 1:], theta[:, 0]",
            class_operations=[
                item for item in _CLASS_OPERATIONS.items() if f"sets.{item[0]}" in used
            ],
        )
        imports, runtime = link(own, headings=False)
        description = [
            "J = −Σᵢ ℓ(yᵢ, ηᵢ) + (l2/2)·‖coef‖², with ηᵢ = xᵢᵀ coef + intercept and",
            *self._formula(),
        ]
        return self._module(description, imports, [*runtime.values(), own])

    def _formula(self) -> list[str]:
        loglik = self.likelihood.loglik
        plain = {
            s: sp.Symbol(identifier(s.name)) for s in free(loglik) if s.name != identifier(s.name)
        }
        text = _plain(f"ℓ = {sp.sstr(loglik.xreplace(plain))}")
        return textwrap.wrap(text, 100, initial_indent="    ", subsequent_indent="        ")

    def _module(self, description: list[str], imports: str, parts: list[str]) -> str:
        title = textwrap.fill(_plain(self.title), 94)
        return render(
            "module.py.jinja", title=title, description=description, imports=imports, parts=parts
        )


def _plain(text: str) -> str:
    """Text that cannot end or escape from a docstring."""
    kept = (c if c.isprintable() else " " for c in text)
    return "".join(kept).replace("\\", "\\\\").replace('"', "'")


def _literal(text: str) -> str:
    return json.dumps(text) if text.isascii() else ascii(text)


def _literals(texts: list[str]) -> str:
    return f"({', '.join(map(_literal, texts))}{',' * (len(texts) == 1)})" if texts else ""
