"""Choose the decimal mark and the unit of a column from the evidence in its file."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

lazy import polars as pl

from symlogit.tables.numbers import DECIMAL_MARKS, ParsedNumbers, is_currency, parse_numbers
from symlogit.tables.table import RawColumn, Table

_MARK_NAMES = {".": "point", ",": "comma"}
_USUAL_MARKS = {",": ".", ";": ","}  # by delimiter
_RATIO_UNITS = ("%", "‰")


@dataclass(frozen=True)
class NumberFormat:
    """How a training column wrote its numbers."""

    decimal_mark: str | None
    delimiter: str | None
    has_grouping: bool
    unit: str | None
    is_fraction: bool  # every value is between -1 and 1


@dataclass
class NumberReader:
    table: Table
    decimal_mark: str | None = None  # as given by the user
    label_names: Collection[str] = ()  # columns that are no evidence of a decimal mark
    _parsed: dict[int, ParsedNumbers] = field(default_factory=dict, init=False)

    def parse_column(self, column: RawColumn) -> ParsedNumbers:
        if id(column) not in self._parsed:
            self._parsed[id(column)] = parse_numbers(column)
        return self._parsed[id(column)]

    def estimate_values(self, column: RawColumn) -> pl.Series:
        """Return the most plausible value of each cell, without rejecting any."""
        parsed = self.parse_column(column)
        default = "," if self.table.delimiter == ";" else "."
        return parsed.values[self.decimal_mark or self._find_evident_mark(parsed) or default]

    def read_numbers(
        self, column: RawColumn, training: NumberFormat | None = None
    ) -> tuple[pl.Series, NumberFormat]:
        """`training` is the format of the same column in the training file."""
        parsed = self.parse_column(column)
        mark = self._resolve_decimal_mark(parsed, training)
        values = parsed.values[mark or "."]
        self.table.reject_cells(
            column,
            parsed.is_number & values.is_null(),
            f"is not a number with a decimal {_MARK_NAMES[mark or '.']}, "
            + ("which --decimal requires" if self.decimal_mark else "unlike other cells"),
        )
        self.table.reject_cells(column, values.is_infinite(), "is not a finite number")
        is_ambiguous = parsed.is_ambiguous
        number_format = NumberFormat(
            mark,
            self.table.delimiter,
            is_ambiguous is not None and (values.filter(is_ambiguous).abs() >= 1000).any(),
            self._resolve_unit(parsed, values),
            values.is_between(-1, 1).all(),
        )
        if training:
            self._check_training_unit(column, values, number_format, training)
        return values, number_format

    @cached_property
    def _file_marks(self) -> set[str]:
        columns = (c for c in self.table.columns if c.name not in self.label_names)
        numeric = (parsed for parsed in map(self.parse_column, columns) if parsed.is_numeric)
        return {mark for parsed in numeric for mark in parsed.evident_marks}

    def _find_evident_mark(self, parsed: ParsedNumbers) -> str | None:
        if len(parsed.evident_marks) > 1:
            return max(DECIMAL_MARKS, key=lambda mark: parsed.values[mark].count())
        marks = parsed.evident_marks or self._file_marks
        return next(iter(marks)) if len(marks) == 1 else None

    def _resolve_decimal_mark(
        self, parsed: ParsedNumbers, training: NumberFormat | None
    ) -> str | None:
        """Return None if the file has no evidence and the mark does not affect the column."""
        if self.decimal_mark and not training:
            return self.decimal_mark
        mark, is_ambiguous = self._find_evident_mark(parsed), parsed.is_ambiguous
        if is_ambiguous is None or (mark and not _is_implausible(parsed, mark, is_ambiguous)):
            return mark
        if training and training.decimal_mark:
            delimiter = self.table.delimiter
            usual_mark = _USUAL_MARKS.get(delimiter or "", training.decimal_mark)
            if (
                self.decimal_mark
                or training.has_grouping
                or (not mark and delimiter == training.delimiter)
                or (not mark and usual_mark == training.decimal_mark)
            ):
                return mark or training.decimal_mark
        elif not mark and not self._file_marks:
            if mark := self._infer_mark_from_delimiter(parsed, is_ambiguous):
                return mark
        index = is_ambiguous.arg_true()[0]
        cell = parsed.column.text[index]
        raise self.table.make_cell_error(
            parsed.column,
            index,
            f"could have a decimal {'comma' if ',' in cell else 'point'} or a thousands mark; "
            "give the file's decimal mark with --decimal . or --decimal ,",
        )

    def _infer_mark_from_delimiter(
        self, parsed: ParsedNumbers, is_ambiguous: pl.Series
    ) -> str | None:
        """Read "1.234" as three decimals if that is usual and the column does not look grouped.

        A grouped column has no separator below 1,000, whereas a column with a fixed number of
        decimals has one in every cell.
        """
        mark = "," if self.table.delimiter == ";" else "."
        values = parsed.values[mark]
        integers = values.filter(~is_ambiguous & (values != 0)).abs()
        if (values.filter(is_ambiguous).abs() >= 1000).any() or is_currency_column(parsed):
            return None
        if len(integers) and (is_ambiguous.sum() >= 20 or (integers >= 100).any()):
            return None
        return mark

    def _resolve_unit(self, parsed: ParsedNumbers, values: pl.Series) -> str | None:
        """Return the unit that all cells share. A zero or an amount of money may omit it."""
        if parsed.units is None:
            return None
        unit: str = parsed.units.drop_nulls().mode().sort()[0]
        differs = (parsed.units != unit).fill_null(False)
        reason = f"does not have the unit {unit!r} of other cells in the column"
        self.table.reject_cells(parsed.column, differs, reason)
        is_bare = parsed.units.is_null() & (values != 0).fill_null(False)
        if is_bare.any() and not is_currency_column(parsed):
            if is_bare.sum() > parsed.units.count():
                reason = "has a unit, unlike other cells in the column"
                self.table.reject_cells(parsed.column, parsed.units.is_not_null(), reason)
            self.table.reject_cells(parsed.column, is_bare, reason)
        return unit

    def _check_training_unit(
        self, column: RawColumn, values: pl.Series, actual: NumberFormat, training: NumberFormat
    ) -> None:
        if actual.unit == training.unit:
            return
        if actual.unit and training.unit:
            is_compatible = False
        elif actual.unit in _RATIO_UNITS:
            is_compatible = training.is_fraction
        elif training.unit in _RATIO_UNITS:  # a spreadsheet stores 12% as 0.12
            is_compatible = actual.is_fraction and column.is_typed_number is not None
        else:
            is_compatible = True
        if not is_compatible:
            expected = f"the unit {training.unit!r}" if training.unit else "no unit"
            reason = f"does not match the training column, which has {expected}"
            self.table.reject_cells(column, values != 0, reason)


def is_currency_column(parsed: ParsedNumbers) -> bool:
    return parsed.units is not None and is_currency(parsed.units).any()


def _is_implausible(parsed: ParsedNumbers, mark: str, is_ambiguous: pl.Series) -> bool:
    """Return True if the ambiguous cells, read with `mark`, do not resemble the other cells."""
    magnitudes = parsed.values[mark].abs()
    others = magnitudes.filter(~is_ambiguous)
    if (magnitudes.filter(is_ambiguous) >= 1000).any():  # "1,234" among "0.5" and "2.25"
        return bool(parsed.evident_marks) and (others < 100).all()
    # Many cells like "1.234" among "987" and "654", where only another column has decimals
    return (
        not parsed.evident_marks
        and is_ambiguous.sum() >= 20
        and others.filter(others.is_between(100, 999)).n_unique() >= 3
    )
