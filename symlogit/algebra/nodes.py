"""The nodes that SymPy lacks: indices that know their range, and binders that never capture."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

import sympy as sp

from symlogit.errors import ShapeError


@dataclass(frozen=True)
class Axis:
    """The integers from `first` to `last`. Every proof assumes that there is at least one."""

    first: sp.Expr
    last: sp.Expr

    @staticmethod
    def of(size: str | int | sp.Expr) -> Axis:
        return Axis(sp.S.One, size_symbol(size) if isinstance(size, str) else sp.S.One * size)

    @property
    def size(self) -> sp.Expr:
        return self.last - self.first + 1

    def join(self, other: Axis) -> None:
        """Require that two axes are one. Axes still being inferred override this to merge."""
        if self != other:
            raise ShapeError(f"a dimension of size {self.size} meets one of size {other.size}")

    def __str__(self) -> str:
        return f"{self.first}..{self.last}"


def size_symbol(name: str) -> sp.Symbol:
    return sp.Symbol(name, integer=True, positive=True)


class Domain(Enum):
    """What the entries of an array may be. The value words the assumption."""

    REAL = "{} is real"
    POSITIVE = "{} > 0"
    NEGATIVE = "{} < 0"
    NONNEGATIVE = "{} ≥ 0"
    UNIT = "0 < {} < 1"
    INTEGER = "{} is an integer"
    COUNT = "{} ∈ {{0, 1, 2, …}}"
    SIZE = "{} ∈ {{1, 2, …}}"
    SIGN = "{} ∈ {{−1, +1}}"
    BINARY = "{} ∈ {{0, 1}}"
    LABEL = "{} is one of the classes"
    ONE_HOT = "{} is one-hot"
    SIMPLEX = "{} is positive and sums to 1"
    SYMMETRIC = "{} is symmetric"
    COVARIANCE = "{} is symmetric positive definite"


INTEGER_DOMAINS = frozenset(
    Domain[name] for name in ("INTEGER", "COUNT", "SIZE", "SIGN", "BINARY", "LABEL", "ONE_HOT")
)
POSITIVE_DOMAINS = frozenset({Domain.POSITIVE, Domain.UNIT, Domain.SIZE, Domain.SIMPLEX})


class Index(sp.Dummy):
    """A position on an axis. Two indices with one name are still different indices."""

    axis: Axis

    def __new__(cls, name: str, axis: Axis) -> Index:
        index: Index = super().__new__(cls, name, integer=True)
        index.axis = axis
        return index

    def fresh(self) -> Index:
        return Index(self.name, self.axis)

    def _sympystr(self, printer: Any) -> str:
        return str(self.name)


class Array(sp.Dummy):
    """A named table of unknown numbers. `array[i, j]` is an entry, and `array[()]` a scalar.

    `classes` is the axis that a LABEL takes its values on, or that the entries of a ONE_HOT or
    SIMPLEX array sum over, at position `class_slot` among its indices.
    """

    domain: Domain
    classes: Axis | None
    class_slot: int
    _iterable = False
    __iter__ = None

    def __new__(
        cls,
        name: str,
        domain: Domain = Domain.REAL,
        classes: Axis | None = None,
        class_slot: int = -1,
    ) -> Array:
        array: Array = super().__new__(cls, name)
        array.domain, array.classes, array.class_slot = domain, classes, class_slot
        return array

    def __getitem__(self, indices: Any) -> Entry:
        entry: Entry = Entry(self, *(indices if isinstance(indices, tuple) else (indices,)))
        return entry

    def _sympystr(self, printer: Any) -> str:
        return str(self.name)


class Node(sp.Expr):
    """A real number wherever it is defined."""

    is_commutative = True
    is_real = True
    is_number = False

    def __new__(cls, *args: Any) -> Any:
        return super().__new__(cls, *(sp.Integer(a) if isinstance(a, int) else a for a in args))


class Entry(Node):
    """One entry of an array."""

    @property
    def array(self) -> Array:
        array: Array = self.args[0]
        return array

    @property
    def indices(self) -> tuple[sp.Expr, ...]:
        return tuple(self.args[1:])

    # SymPy replaces the array by a plain symbol when it simplifies a condition.
    def _eval_is_extended_positive(self) -> bool | None:
        return True if domain_of(self.array) in POSITIVE_DOMAINS else None

    def _eval_is_integer(self) -> bool | None:
        return True if domain_of(self.array) in INTEGER_DOMAINS else None

    def _sympystr(self, printer: Any) -> str:
        indices = ", ".join(map(printer.doprint, self.indices))
        return f"{self.array.name}[{indices}]" if indices else str(self.array.name)


class Delta(Node):
    """1 where the two arguments are equal, and 0 elsewhere."""

    is_integer = True
    is_nonnegative = True

    def __new__(cls, left: Any, right: Any) -> Any:
        difference = sp.S.One * left - right
        if difference.is_Number:
            return sp.S.One if difference.is_zero else sp.S.Zero
        return super().__new__(cls, left, right)


class Binder(Node):
    """Arguments are a body, the indices that it binds, then expressions outside their scope."""

    binds = 1

    @property
    def body(self) -> sp.Expr:
        return self.args[0]

    @property
    def bound(self) -> tuple[Index, ...]:
        return tuple(self.args[1 : 1 + self.binds])

    @property
    def outside(self) -> tuple[sp.Expr, ...]:
        return tuple(self.args[1 + self.binds :])

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        inside: set[sp.Symbol] = self.body.free_symbols - set(self.bound)
        return inside.union(*(argument.free_symbols for argument in self.outside))


class Total(Binder):
    """`Total(body, i)` is the sum of the body over the axis of i."""

    def __new__(cls, body: Any, index: Index) -> Any:
        return sp.S.Zero if body == 0 else super().__new__(cls, body, index)

    def _eval_is_extended_positive(self) -> bool | None:
        return True if self.body.is_positive else None

    def _sympystr(self, printer: Any) -> str:
        (index,) = self.bound
        return f"Sum({printer.doprint(self.body)}, {index} = {index.axis})"


class Prod(Binder):
    """`Prod(body, i)` is the product of the body over the axis of i."""


class InverseEntry(Binder):
    """`InverseEntry(body, r, c, i, j)` is entry (i, j) of the inverse of (r, c) ↦ body."""

    binds = 2


class Determinant(Binder):
    """`Determinant(body, r, c)` is the determinant of the matrix (r, c) ↦ body."""

    binds = 2


class Smooth(Node):
    """`Smooth(f, orders, *arguments)` is a partial derivative of an arbitrary smooth function."""

    @property
    def orders(self) -> tuple[int, ...]:
        return tuple(int(order) for order in self.args[1])

    @property
    def arguments(self) -> tuple[sp.Expr, ...]:
        return tuple(self.args[2:])


class Offset(Node):
    """`Offset(level)` displaces the variable of the enclosing `ExactDerivative` of that level."""


class ExactDerivative(Node):
    """`ExactDerivative(formula, shifted, offset)` is d`shifted`/d`offset` at `offset` = 0.

    `formula` is the result of the rules of calculus. It equals the derivative except at kinks,
    jumps and its own singularities, where the derivative may differ from it or may not exist.
    """

    @property
    def formula(self) -> sp.Expr:
        return self.args[0]

    @property
    def shifted(self) -> sp.Expr:
        return self.args[1]

    @property
    def offset(self) -> Offset:
        offset: Offset = self.args[2]
        return offset

    def _sympystr(self, printer: Any) -> str:
        return f"({printer.doprint(self.formula)})"


class RoundedNumber(Node):
    """`RoundedNumber(value, relative_error)` is a float that is not a short decimal number."""

    def _eval_is_extended_positive(self) -> bool:
        return bool(self.args[0] > 0)

    def _eval_is_extended_negative(self) -> bool:
        return bool(self.args[0] < 0)

    def _sympystr(self, printer: Any) -> str:
        return str(float(self.args[0]))


class NormalCdf(sp.Function):
    """Φ, the standard normal distribution function."""

    is_positive = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return NormalPdf(self.args[0])

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\Phi\left({printer._print(self.args[0])}\right)" + (f"^{{{exp}}}" if exp else "")


class Defined(sp.Function):
    """A function that abbreviates `definition`. Proofs and evaluation see only the definition."""

    is_real = True

    def definition(self) -> sp.Expr:
        raise NotImplementedError


class NormalPdf(Defined):
    """φ, the standard normal density."""

    is_positive = True

    def definition(self) -> sp.Expr:
        return sp.exp(-(self.args[0] ** 2) / 2) / sp.sqrt(2 * sp.pi)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return -self.args[0] * self


def domain_of(variable: sp.Expr) -> Domain:
    """The domain of an array, or what a plain symbol's SymPy assumptions amount to."""
    if isinstance(variable, Array):
        return variable.domain
    if variable.is_integer:
        if variable.is_positive:
            return Domain.SIZE
        return Domain.COUNT if variable.is_nonnegative else Domain.INTEGER
    if variable.is_positive:
        return Domain.POSITIVE
    if variable.is_negative:
        return Domain.NEGATIVE
    return Domain.NONNEGATIVE if variable.is_nonnegative else Domain.REAL
