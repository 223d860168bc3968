"""Errors whose message is meant for the user, and the places they point at."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Place:
    """A position in a user's file. Lines and columns count from 1, within `cell` in a notebook."""

    path: str
    cell: int | None
    line: int
    column: int

    def __str__(self) -> str:
        cell = "" if self.cell is None else f":cell {self.cell}"
        return f"{self.path}{cell}:{self.line}:{self.column}"


class SymlogitError(ValueError):
    """Something the user can mend. The command line prints the message and exits with 2."""


class UnsupportedError(SymlogitError):
    """An expression holds something that the algebra has no rule for."""


class ShapeError(SymlogitError):
    """Two matrices do not fit the operation between them."""


class ProofError(SymlogitError):
    """A step that symlogit itself produced could not be proved, so nothing is written."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports of an optional part."""
    try:
        yield
    except ModuleNotFoundError as error:
        command = f"pip install 'symlogit[{extra}]'"
        raise MissingExtraError(f"{error.name} is not installed; run: {command}") from error


def require_extra(extra: str, *module_names: str) -> None:
    """Raise `MissingExtraError` now, rather than at the first use of a lazy import."""
    with needs_extra(extra):
        for name in module_names:
            importlib.import_module(name)


class MissingExtraError(SymlogitError, ImportError):
    """An optional dependency is not installed."""
