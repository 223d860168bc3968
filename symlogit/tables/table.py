"""The cells of a table as the file stores them, with their locations."""

import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

lazy import polars as pl

from symlogit.errors import SymlogitError

MAX_EXACT_INTEGER = 2**53


def normalize_text(text: str) -> str:
    """Return a key that ignores letter case, Unicode form and repeated whitespace."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def normalize_heading(heading: str) -> str:
    """Like `normalize_text`, and without the prefix that `numpy.savetxt` gives a header."""
    return normalize_text(heading).removeprefix("# ")


def format_list(items: Iterable[object], limit: int = 5) -> str:
    texts = list(map(str, items))
    return ", ".join(texts[:limit]) + ", …" * (len(texts) > limit)


@dataclass
class RawColumn:
    """A column whose cells are not yet interpreted. An empty cell is null."""

    name: str  # empty for a column without a heading
    cells: pl.Series  # text, or a numeric Parquet column
    floats: pl.Series  # the value of each typed number and of each float literal
    is_typed_number: pl.Series | None = None  # None if the file stores every cell as text
    categories: list[str] | None = None  # empty for a categorical that declares no order
    is_ordered: bool = False
    is_temporal: bool = False
    is_nested: bool = False  # lists or structs, whose `cells` only name the type
    is_index: bool = False

    @classmethod
    def from_text(cls, name: str, cells: pl.Series) -> Self:
        floats = cells.cast(pl.Float64, strict=False)
        if floats.null_count() > cells.null_count():
            cells = cells.str.strip_chars().replace("", None)
            floats = cells.cast(pl.Float64, strict=False)
        return cls(name, cells, floats.fill_nan(None))

    @cached_property
    def text(self) -> pl.Series:
        return _format_cells(self.cells)

    def sample_text(self, row_count: int) -> list[str]:
        """Return the distinct cells among `row_count` non-empty, evenly spaced rows."""
        cells = self.cells.drop_nulls()
        sample = _format_cells(cells.gather_every(max(1, len(cells) // row_count)))
        return list(dict.fromkeys(sample))

    def filter_rows(self, mask: pl.Series) -> Self:
        return replace(
            self,
            cells=self.cells.filter(mask),
            floats=self.floats.filter(mask),
            is_typed_number=(
                None if self.is_typed_number is None else self.is_typed_number.filter(mask)
            ),
        )

    def clear_cells(self, markers: Collection[str]) -> Self:
        """Return a copy in which the cells equal to one of `markers` are empty."""
        mask = self.text.is_in(list(markers))
        values = pl.Series(list(markers)).cast(pl.Float64, strict=False).drop_nulls()
        mask = (mask | self.floats.is_in(values.implode())).fill_null(False)
        return replace(self, cells=self.cells.set(mask, None), floats=self.floats.set(mask, None))


def _format_cells(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String)
    return text.str.strip_suffix(".0") if cells.dtype.is_float() else text


@dataclass
class Table:
    path: Path
    columns: list[RawColumn]
    row_numbers: pl.Series  # 1-based, as a spreadsheet shows them
    delimiter: str | None = None  # None for a typed file or a single column
    notes: list[str] = field(default_factory=list)

    @property
    def row_count(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def _columns_by_name(self) -> dict[str, RawColumn]:
        return {column.name: column for column in self.columns if column.name}

    def find_column(self, name: str, exact: bool = False) -> RawColumn | None:
        """Return the column named `name`, or else the only one with the same normalized name."""
        if exact or name in self._columns_by_name:
            return self._columns_by_name.get(name)
        key = normalize_heading(name)
        matches = [c for n, c in self._columns_by_name.items() if normalize_heading(n) == key]
        return matches[0] if len(matches) == 1 else None

    def get_column(self, name: str) -> RawColumn:
        if (column := self.find_column(name)) is None:
            names = format_list(map(repr, self._columns_by_name), 20)
            raise SymlogitError(f"{self.path} has no column {name!r}; it has {names}")
        return column

    def drop_rows(self, indices: Collection[int], description: str | None = None) -> Self:
        """Return the table without the rows at `indices`, with a note if they are described."""
        if not indices:
            return self
        mask = pl.repeat(True, self.row_count, eager=True).scatter(sorted(indices), False)
        notes = list(self.notes)
        if description:
            notes.append(f"Skipped {description}: {format_list(self.row_numbers.filter(~mask))}.")
        columns = [column.filter_rows(mask) for column in self.columns]
        return replace(
            self, columns=columns, row_numbers=self.row_numbers.filter(mask), notes=notes
        )

    def make_cell_error(self, column: RawColumn, row_index: int, reason: str) -> SymlogitError:
        location = f"{self.path}, row {self.row_numbers[row_index]}"
        if column.name:
            location += f", column {column.name!r}"
        cell = column.text[row_index]
        return SymlogitError(f"{location}: {cell[:80] + '…' * (len(cell) > 80)!r} {reason}")

    def reject_cells(self, column: RawColumn, mask: pl.Series, reason: str) -> None:
        """Raise an error for the first cell of `column` where `mask` is true."""
        if mask.any():
            raise self.make_cell_error(column, mask.arg_true()[0], reason)
