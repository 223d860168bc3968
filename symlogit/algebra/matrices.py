"""Matrix notation, lowered to indices. A scalar, a vector and a matrix are all one `Matrix`."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from symlogit.algebra.calculus import differentiate, substitute, total
from symlogit.algebra.nodes import Array, Axis, Delta, Determinant, Index, InverseEntry, Total
from symlogit.errors import ShapeError


@dataclass(frozen=True)
class Matrix:
    """The entry at (`row`, `column`) is `body`. A missing index is a dimension of size one."""

    body: sp.Expr
    row: Index | None = None
    column: Index | None = None

    @staticmethod
    def build(rows: Axis | None, columns: Axis | None, entry: Callable[..., sp.Expr]) -> Matrix:
        """`entry` receives one index for each axis that is given."""
        row = Index("r", rows) if rows else None
        column = Index("c", columns) if columns else None
        return Matrix(sp.S.One * entry(*(i for i in (row, column) if i is not None)), row, column)

    @staticmethod
    def of(array: Array, rows: Axis | None, columns: Axis | None = None) -> Matrix:
        return Matrix.build(rows, columns, lambda *indices: array[indices])

    @staticmethod
    def identity(axis: Axis) -> Matrix:
        return Matrix.build(axis, axis, Delta)

    @property
    def indices(self) -> tuple[Index, ...]:
        return tuple(index for index in (self.row, self.column) if index is not None)

    @property
    def axes(self) -> tuple[Axis | None, Axis | None]:
        return (
            None if self.row is None else self.row.axis,
            None if self.column is None else self.column.axis,
        )

    @property
    def layout(self) -> tuple[bool, bool]:
        return self.row is not None, self.column is not None

    @property
    def shape(self) -> str:
        if not self.indices:
            return "a scalar"
        return "×".join(str(axis.size) if axis else "1" for axis in self.axes)

    def at(self, *positions: sp.Expr) -> sp.Expr:
        return substitute(self.body, dict(zip(self.indices, positions, strict=True)))

    def fresh(self) -> Matrix:
        return Matrix.build(*self.axes, self.at)

    @property
    def T(self) -> Matrix:  # noqa: N802
        return Matrix(self.body, self.column, self.row)

    def map(self, function: Callable[[sp.Expr], sp.Expr]) -> Matrix:
        return Matrix(function(self.body), self.row, self.column)

    def combine(self, other: Matrix, function: Callable[[sp.Expr, sp.Expr], sp.Expr]) -> Matrix:
        """Entry by entry. A scalar stretches to any shape, and a vector to a matrix."""
        if {self.layout, other.layout} == {(True, False), (False, True)}:
            raise ShapeError(f"{self.shape} meets {other.shape}")
        renaming, indices = {}, []
        if set(self.indices) & set(other.indices) and self.layout != other.layout:
            other = other.fresh()
        for mine, theirs in ((self.row, other.row), (self.column, other.column)):
            if mine is not None and theirs is not None:
                mine.axis.join(theirs.axis)
                renaming[theirs] = mine
            indices.append(theirs if mine is None else mine)
        return Matrix(function(self.body, substitute(other.body, renaming)), *indices)

    def __add__(self, other: Matrix) -> Matrix:
        return self.combine(other, operator.add)

    def __sub__(self, other: Matrix) -> Matrix:
        return self.combine(other, operator.sub)

    def __mul__(self, other: Matrix) -> Matrix:
        """The element-wise product, ⊙."""
        return self.combine(other, operator.mul)

    def __neg__(self) -> Matrix:
        return self.map(operator.neg)

    def __matmul__(self, other: Matrix) -> Matrix:
        if not self.indices or not other.indices:
            return self * other
        if (self.column is None) != (other.row is None):
            raise ShapeError(f"{self.shape} cannot multiply {other.shape}")
        if set(self.indices) & set(other.indices):
            other = other.fresh()
        if self.column is None or other.row is None:
            return Matrix(self.body * other.body, self.row, other.column)
        self.column.axis.join(other.row.axis)
        product = self.body * substitute(other.body, {other.row: self.column})
        return Matrix(total(product, self.column), self.row, other.column)

    def _square(self) -> tuple[Index, Index]:
        if self.row is None or self.column is None:
            raise ShapeError(f"{self.shape} is not square")
        self.row.axis.join(self.column.axis)
        return self.row, self.column

    def trace(self) -> Matrix:
        return self.diag().sum() if self.indices and self._square() else self

    def sum(self) -> Matrix:
        body = self.body
        for index in self.indices:
            body = Total(body, index)
        return Matrix(body)

    def diag(self) -> Matrix:
        """The diagonal matrix of a vector, or the diagonal of a square matrix."""
        if len(self.indices) == 1:
            (index,) = self.indices
            column = index.fresh()
            return Matrix(self.body * Delta(index, column), index, column)
        row, _ = self._square()
        return Matrix(self.at(row, row), row)

    def inverse(self) -> Matrix:
        if not self.indices:
            return self.map(lambda value: 1 / value)
        bound = self._square()
        return Matrix.build(*self.axes, lambda i, j: InverseEntry(self.body, *bound, i, j))

    def determinant(self) -> Matrix:
        return Matrix(Determinant(self.body, *self._square())) if self.indices else self

    def derivative(self, variable: Matrix) -> Matrix:
        """A gradient has the shape of its variable. A Jacobian has a row for each output."""
        variable = variable.fresh()
        body = differentiate(self.body, variable.body)
        if not self.indices or not variable.indices:
            shaped = self if self.indices else variable
            return Matrix(body, shaped.row, shaped.column)
        if len(self.indices) > 1 or len(variable.indices) > 1:
            raise ShapeError(f"the derivative of {self.shape} by {variable.shape} is no matrix")
        return Matrix(body, self.indices[0], variable.indices[0])

    def differential(self, variable: Matrix, direction: Matrix) -> Matrix:
        """The change to first order when the variable moves along the direction."""
        variable = variable.fresh()
        change = differentiate(self.body, variable.body) * direction.at(*variable.indices)
        return Matrix(total(change, *variable.indices), self.row, self.column)


def entries(left: Matrix, right: Matrix) -> tuple[sp.Expr, sp.Expr]:
    """The same general entry of two matrices of one shape."""
    if left.layout != right.layout:
        raise ShapeError(f"the left side is {left.shape} and the right side is {right.shape}")
    for mine, theirs in zip(left.indices, right.indices, strict=True):
        mine.axis.join(theirs.axis)
    names = ("row", "column") if len(left.indices) == 2 else ("entry",)
    position = [Index(name, index.axis) for name, index in zip(names, left.indices, strict=False)]
    return left.at(*position), right.at(*position)
