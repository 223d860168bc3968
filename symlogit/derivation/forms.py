"""A formula as it is printed, together with what it means.

Every operation builds the LaTeX and the value at once, so the step that is proved is the step that
the reader sees.
"""

import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum

import sympy as sp

from symlogit.algebra.matrices import Matrix
from symlogit.algebra.nodes import Index, Prod, Total

BREAK = "\u200b"  # where a long line may be broken


class Level(IntEnum):
    """How tightly a formula holds together."""

    SUM = 0
    HADAMARD = 1
    OPEN = 2  # it would swallow a following factor, as Σ and log do
    PRODUCT = 3
    POWER = 4
    ATOM = 5


def fenced(tex: str, marks: str = "()") -> str:
    """Brackets of a fixed size, which unlike \\left and \\right survive a line break."""
    size = ""
    if re.search(r"\\(sum|prod)", tex):
        size = r"\bigg"
    elif r"\frac" in tex:
        size = r"\Big"
    elif "(" in re.sub(r"\^\{\(\w\)\}", "", tex) or "e^" in tex:
        size = r"\big"
    return f"{size}{'l' * bool(size)}{marks[0]}{tex}{size}{'r' * bool(size)}{marks[1]}"


def unbroken(tex: str) -> str:
    return tex.replace(BREAK, "")


@dataclass(frozen=True)
class Form:
    tex: str
    value: Matrix
    level: Level = Level.ATOM
    opposite: Form | None = None  # what this is minus, if it is printed with a leading minus

    def within(self, level: Level, marks: str = "()") -> str:
        return self.tex if self.level >= level else fenced(self.tex, marks)

    def named(self, tex: str) -> Form:
        return Form(tex, self.value, Level.POWER if "^" in tex else Level.ATOM)

    @property
    def is_one(self) -> bool:
        return self.tex == "1"

    def __neg__(self) -> Form:
        if self.opposite is not None:
            return self.opposite
        return Form(f"-{self.within(Level.HADAMARD)}", -self.value, Level.SUM, self)

    def __add__(self, other: Form) -> Form:
        if other.opposite is not None:
            tex = f"{self.tex} {BREAK}- {other.opposite.within(Level.HADAMARD)}"
        else:
            tex = f"{self.tex} {BREAK}{'' if other.tex.startswith('-') else '+ '}{other.tex}"
        return Form(tex, self.value + other.value, Level.SUM)

    def __sub__(self, other: Form) -> Form:
        return self + -other

    def _signed(self, other: Form, operation: Callable[[Form, Form], Form]) -> Form | None:
        """Bring minus signs to the front of a product, and drop factors of one."""
        if self.opposite is not None:
            return -operation(self.opposite, other)
        if other.opposite is not None:
            return -operation(self, other.opposite)
        return other if self.is_one else self if other.is_one else None

    def __matmul__(self, other: Form) -> Form:
        """Juxtaposition: the product of scalars, or of matrices."""
        if (simpler := self._signed(other, operator.matmul)) is not None:
            return simpler
        right = other.within(Level.OPEN)
        joint = r" \cdot " if right[0].isdigit() else " "
        tex = f"{self.within(Level.PRODUCT)}{joint}{BREAK}{right}"
        level = Level.OPEN if other.level is Level.OPEN else Level.PRODUCT
        return Form(tex, self.value @ other.value, level)

    def __mul__(self, other: Form) -> Form:
        """The product entry by entry."""
        if not (self.value.indices and other.value.indices):
            return self @ other
        if (simpler := self._signed(other, operator.mul)) is not None:
            return simpler
        left = self.tex if self.level is Level.HADAMARD else self._factor()
        right = other.tex if other.level is Level.HADAMARD else other._factor()
        return Form(rf"{left} {BREAK}\odot {right}", self.value * other.value, Level.HADAMARD)

    def _factor(self) -> str:
        return (
            self.tex
            if self.tex.startswith(r"\frac") and BREAK not in self.tex
            else self.within(Level.POWER)
        )

    def __truediv__(self, other: Form) -> Form:
        if self.opposite is not None:
            return -(self.opposite / other)
        tex = unbroken(rf"\frac{{{self.tex}}}{{{other.tex}}}")
        return Form(tex, self.value.combine(other.value, operator.truediv), Level.PRODUCT)

    def __pow__(self, other: Form) -> Form:
        tex = f"{self.within(Level.ATOM)}^{{{unbroken(other.tex)}}}"
        return Form(tex, self.value.combine(other.value, operator.pow), Level.POWER)

    @property
    def T(self) -> Form:  # noqa: N802
        if self.opposite is not None:
            return -self.opposite.T
        return Form(rf"{self.within(Level.ATOM)}^{{\top}}", self.value.T, Level.POWER)

    def call(self, name: str, function: Callable[[sp.Expr], sp.Expr]) -> Form:
        return Form(f"{name}{fenced(self.tex)}", self.value.map(function), Level.POWER)

    def exp(self) -> Form:
        if re.search(r"\\(frac|sum|log)|e\^", self.tex):
            return self.call(r"\exp", sp.exp)
        return Form(f"e^{{{unbroken(self.tex)}}}", self.value.map(sp.exp), Level.POWER)

    def log(self) -> Form:
        simple = (
            re.fullmatch(r"[^ ()]*( \w\S*)?(\^\{\(\w\)\})?", self.tex) and self.level >= Level.POWER
        )
        if simple or self.tex.startswith((r"\sum", r"\prod")) and self.level is Level.OPEN:
            return Form(rf"\log {self.tex}", self.value.map(sp.log), Level.OPEN)
        return self.call(r"\log", sp.log)

    def over(self, index: Index, last: str, product: bool = False) -> Form:
        """The sum, or the product, over an index."""
        if self.opposite is not None and not product:
            return -self.opposite.over(index, last)
        sign, kind = (r"\prod", Prod) if product else (r"\sum", Total)
        tex = f"{sign}_{{{index.name}=1}}^{{{last}}} {self.within(Level.OPEN, '[]')}"
        return Form(tex, self.value.map(lambda body: kind(body, index)), Level.OPEN)

    def trace(self) -> Form:
        if self.opposite is not None:
            return -self.opposite.trace()
        return Form(rf"\mathrm{{tr}}{fenced(self.tex, '[]')}", self.value.trace(), Level.POWER)

    def diag(self) -> Form:
        return Form(rf"\mathrm{{diag}}{fenced(self.tex)}", self.value.diag(), Level.POWER)

    def inverse(self) -> Form:
        return Form(f"{self.within(Level.ATOM)}^{{-1}}", self.value.inverse(), Level.POWER)

    def partial(self, *variables: Form) -> Form:
        """A derivative: as one fraction for a name, and as an operator for anything longer."""
        value = self.value
        for variable in variables:
            value = value.derivative(variable.value)
        order = f"^{len(variables)}" if len(variables) > 1 else ""
        shown = [
            v.T if n and v.value.indices and variables[0].value.indices else v
            for n, v in enumerate(variables)
        ]
        below = " ".join(rf"\partial {variable.tex}" for variable in shown)
        if self.level >= Level.POWER and "(" not in re.sub(r"\^\{\(\w\)\}", "", self.tex):
            return Form(rf"\frac{{\partial{order} {self.tex}}}{{{below}}}", value, Level.PRODUCT)
        return Form(
            rf"\frac{{\partial{order}}}{{{below}}} {fenced(self.tex, '[]')}", value, Level.OPEN
        )

    def differential(self, moving: Iterable[tuple[Matrix, Matrix]]) -> Form:
        """`moving` pairs each variable with its direction of change."""
        changes = [self.value.differential(variable, direction) for variable, direction in moving]
        return Form(
            rf"\mathrm{{d}}{self.within(Level.ATOM)}", sum(changes[1:], changes[0]), Level.POWER
        )


def number(value: int | sp.Expr) -> Form:
    return Form(str(value), Matrix(sp.S.One * value))


def added(forms: Iterable[Form]) -> Form:
    first, *rest = list(forms) or [number(0)]
    return sum(rest, first)
