"""Parse numbers as people write them, under each of the two decimal marks."""

import re
from dataclasses import dataclass
from functools import cached_property

lazy import polars as pl

from symlogit.tables.missing import NUMERIC_MISSING_MARKERS
from symlogit.tables.table import RawColumn

DECIMAL_MARKS = (".", ",")
_CURRENCY = r"[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|Rs\.?|kr\.?"
_CELL_PATTERN = (
    rf"^(?<sign>[(+-]?) ?(?<prefix>{_CURRENCY}|%)? *(?<inner_sign>[(+-]?)"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?(?:[eE][+-]?[0-9]+)?)(?<inner_end>[)-]?)"
    r"(?<suffix> ?(?:[%‰]|[\p{L}\p{Sc}°℃][\p{L}\p{Sc}°/²³.]{0,11}[23]?))? ?(?<end>[)-]?)$"
)
_SIGNS = {"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}
_LABEL_SUFFIX_PATTERN = r"^(st|nd|rd|th|[AC-JN-Z])$"  # as in "4th" and "2A"
_ASCII_EQUIVALENTS = dict(
    zip("０１２３４５６７８９．，％＋－−–’ʼ", "0123456789.,%+---''", strict=True)
)
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass
class ParsedNumbers:
    """The value of each cell under each decimal mark, or null where the cell is then invalid."""

    column: RawColumn
    values: dict[str, pl.Series]
    evident_marks: set[str]  # each is the only valid mark for some cell
    units: pl.Series | None = None  # "%", a currency or a unit; None if no cell has one
    is_ambiguous: pl.Series | None = None  # None if no cell has two different values

    @cached_property
    def is_number(self) -> pl.Series:
        return self.values["."].is_not_null() | self.values[","].is_not_null()

    @cached_property
    def is_text(self) -> pl.Series:
        """True for the cells that are neither empty, numbers nor missing-value markers."""
        is_text = self.column.cells.is_not_null() & ~self.is_number
        return is_text & ~_is_marker(self.column.text) if is_text.any() else is_text

    @property
    def is_numeric(self) -> bool:
        return self.is_number.sum() > self.is_text.sum()


def is_currency(units: pl.Series) -> pl.Series:
    return units.str.contains(f"^({_CURRENCY})$").fill_null(False)


def parse_numbers(column: RawColumn) -> ParsedNumbers:
    typed = column.is_typed_number
    if typed is not None and (typed | column.cells.is_null()).all():
        return ParsedNumbers(column, dict.fromkeys(DECIMAL_MARKS, column.floats), set())
    if typed is None and (parsed := _parse_plain_numbers(column)):
        return parsed
    text = column.text if typed is None else column.text.set(typed, None)
    cells = text.rename("text").to_frame()
    cells = cells.join(_parse_cells(cells.unique()), on="text", how="left", maintain_order="left")
    # Infinity and typed numbers have no spelling to interpret.
    is_literal = (
        column.floats.is_infinite() if typed is None else typed | column.floats.is_infinite()
    )
    values = {
        m: column.floats.zip_with(is_literal.fill_null(False), cells[m]) for m in DECIMAL_MARKS
    }
    point, comma = values.values()
    is_evident = {
        ".": point.is_not_null() & comma.is_null(),
        ",": comma.is_not_null() & point.is_null(),
    }
    is_ambiguous = (point != comma).fill_null(False)
    return ParsedNumbers(
        column,
        values,
        {mark for mark, mask in is_evident.items() if mask.any()},
        cells["unit"] if cells["unit"].count() else None,
        is_ambiguous if is_ambiguous.any() else None,
    )


def _is_marker(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(list(NUMERIC_MISSING_MARKERS)).fill_null(False)


def _parse_plain_numbers(column: RawColumn) -> ParsedNumbers | None:
    """The fast path, for float literals whose decimal mark is evident from the first rows."""
    text, floats = column.text, column.floats
    head = [cell for cell in text.head(50) if cell and not _AMBIGUOUS_NUMBER.fullmatch(cell)]
    mark = next((m for cell in head for m in DECIMAL_MARKS if m in cell and cell != m), None)
    if mark != "." and text.str.contains(r"\.\d").any():
        return None
    if mark == ",":
        floats = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        floats = floats.fill_nan(None)
    if floats.null_count() > text.null_count():
        if not _is_marker(text.filter(floats.is_null()).drop_nulls()).all():
            return None
    values = dict.fromkeys(DECIMAL_MARKS, floats)
    if mark is None:
        return ParsedNumbers(column, values, set())
    values["," if mark == "." else "."] = floats.clear(len(floats))
    return ParsedNumbers(column, values, {mark})


def _parse_cells(cells: pl.DataFrame) -> pl.DataFrame:
    """Add to the column "text" its "unit", and its value under each decimal mark."""
    text = pl.col("text").str.replace_many(_ASCII_EQUIVALENTS).str.replace_all(r"\p{Zs}", " ")
    # The accounting format of spreadsheets shows zero as "$ -".
    text = text.str.replace(r"^(\p{Sc}) *-$|^- *(\p{Sc})$", "${1}0${2}")
    parts = cells.select("text", text.str.extract_groups(_CELL_PATTERN).struct.unnest())
    sign = pl.concat_str("sign", "inner_sign", "inner_end", "end").replace_strict(
        _SIGNS, default=None, return_dtype=pl.Float64
    )
    unit = pl.concat_str("prefix", pl.col("suffix").str.strip_chars(), ignore_nulls=True)
    divisor = unit.replace_strict({"%": 100.0, "‰": 1000.0}, default=1.0, return_dtype=pl.Float64)
    is_label = pl.col("suffix").str.contains(_LABEL_SUFFIX_PATTERN).fill_null(False)
    parts = parts.with_columns(
        pl.when(~is_label).then(sign * _parse_digits(mark) / divisor).alias(mark)
        for mark in DECIMAL_MARKS
    )
    has_unit = pl.any_horizontal(pl.col(DECIMAL_MARKS).is_not_null()) & (unit != "")
    return parts.select("text", *DECIMAL_MARKS, unit=pl.when(has_unit).then(unit))


def _parse_digits(mark: str) -> pl.Expr:
    """Accept groups of three digits, and Indian grouping, with any other separator."""
    separators = ",' " if mark == "." else ".' "
    grouped = "|".join(
        rf"[1-9]\d{{0,2}}([{s}]\d{{3}})+|[1-9]\d?([{s}]\d\d)+[{s}]\d{{3}}" for s in separators
    )
    digits = pl.col("digits")
    is_valid = digits.str.contains(
        rf"^((\d*)([{mark}]\d*)?([eE][+-]?\d+)?|({grouped})([{mark}]\d*)?)$"
    )
    literal = digits.str.replace_all(f"[{separators}]", "").str.replace(",", ".", literal=True)
    return pl.when(is_valid).then(literal.cast(pl.Float64, strict=False))
