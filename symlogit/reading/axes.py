"""Axes whose ranges are inferred from how a claim uses them."""

import sympy as sp

from symlogit.algebra.nodes import Axis
from symlogit.errors import ShapeError


class OpenAxis(Axis):
    """Joining two of these makes them one axis, whose range covers both."""

    def __init__(
        self,
        span: Axis | None = None,
        letter: str = "",
        merge_sizes: bool = False,
        exact: bool = False,
    ) -> None:
        self._parent: OpenAxis = self
        self.span, self.letters, self.merge_sizes = span, {letter}, merge_sizes
        self.own = span if exact else None  # the range of one sum, which joining does not widen
        self.merged: list[tuple[sp.Expr, sp.Expr]] = []  # sizes that were taken to be equal

    __setattr__ = object.__setattr__
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other

    def __repr__(self) -> str:
        return f"OpenAxis({self.root.span})"

    @property
    def root(self) -> OpenAxis:
        return self if self._parent is self else self._parent.root

    @property
    def size(self) -> sp.Expr:
        return self.root.span.size if self.root.span else sp.Symbol("?")

    def join(self, other: Axis) -> None:
        assert isinstance(other, OpenAxis)
        mine, theirs = self.root, other.root
        if mine is theirs:
            return
        if mine.span and theirs.span:
            a, b = mine.span, theirs.span
            if (a.first - b.first).is_Integer and (a.last - b.last).is_Integer:
                if a.size.is_Integer and a.size != b.size and a.first == b.first:
                    raise ShapeError(f"a dimension of size {a.size} meets one of size {b.size}")
                mine.span = Axis(
                    sp.Min(a.first, b.first), a.last if (a.last - b.last) >= 0 else b.last
                )
            elif (
                mine.merge_sizes or theirs.merge_sizes or str(a.last).lower() == str(b.last).lower()
            ):
                mine.merged.append((b.last, a.last))
            else:
                raise ShapeError(f"a dimension of size {a.size} meets one of size {b.size}")
        mine.span = mine.span or theirs.span
        mine.letters |= theirs.letters
        mine.merged += theirs.merged
        theirs._parent = mine
