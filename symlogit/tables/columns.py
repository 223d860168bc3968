"""Decide whether a column holds numbers or labels, and read new rows in the same way."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum, auto

lazy import polars as pl

from symlogit.tables.dates import is_date_column
from symlogit.tables.labels import LabelReader, match_labels, normalize_integers
from symlogit.tables.missing import NUMERIC_MISSING_MARKERS, SPREADSHEET_ERROR_PATTERN
from symlogit.tables.number_reader import NumberFormat, NumberReader
from symlogit.tables.numbers import is_currency
from symlogit.tables.summary_rows import find_summary_rows
from symlogit.tables.table import MAX_EXACT_INTEGER, RawColumn, Table

_BOOLEANS = {"false": 0.0, "true": 1.0}


class Usage(Enum):
    """What a column is used for, which determines how its cells are read."""

    PREDICTOR = auto()  # numbers, unless the cells are text or identifiers
    OPERAND = auto()  # in a formula's expression: numbers, unless the cells are text
    NUMBER = auto()  # a numeric response, weights or an offset
    CLASS = auto()  # labels, whose spelling variants are merged
    IDENTIFIER = auto()  # labels as spelled: clusters, groups and C(...)


@dataclass(frozen=True)
class Variable:
    name: str
    usage: Usage


@dataclass(frozen=True)
class LabelFormat:
    """How a training column wrote its labels."""

    levels: list[str]  # in order, with the baseline first
    is_ordered: bool
    is_typed_number: bool


@dataclass
class Column:
    """Floats if `number_format` is set, and otherwise text labels. A missing value is null."""

    raw: RawColumn
    values: pl.Series
    number_format: NumberFormat | None = None


@dataclass
class ColumnReader:
    """`categorical` columns are labels exactly as spelled. So are `classes`, in a CLASS column."""

    number_reader: NumberReader
    categorical: Collection[str] = ()
    classes: Collection[str] = ()
    is_binary: bool = False
    _columns: dict[Variable, Column] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self._label_reader = LabelReader(self.number_reader)

    @property
    def table(self) -> Table:
        return self.number_reader.table

    def read_column(self, variable: Variable) -> Column:
        if variable not in self._columns:
            raw, usage = self.table.get_column(variable.name), variable.usage
            if raw.is_nested:
                reason = "is neither a number nor a label; leave the column out with --drop"
                self.table.reject_cells(raw, raw.cells.is_not_null(), reason)
            is_label = self._is_label_column(raw, usage)
            column = self._read_labels(raw, usage) if is_label else self._read_numbers(raw)
            self._columns[variable] = column
        return self._columns[variable]

    def load_new_column(self, variable: Variable, training: NumberFormat | LabelFormat) -> None:
        """Make `read_column` return `variable` as read with its format in the training file."""
        raw = self.table.get_column(variable.name)
        if isinstance(training, NumberFormat):
            self._columns[variable] = self._read_numbers(raw, training)
            return
        labels = self._label_reader.read_labels(raw, ())
        unknown = set(labels.drop_nulls().unique()).difference(training.levels)
        markers = {label for label in unknown if label.lower() in NUMERIC_MISSING_MARKERS}
        by_value = training.is_typed_number or _has_typed_numbers(raw)
        replacements = dict.fromkeys(markers) | match_labels(unknown, training.levels, by_value)
        self._columns[variable] = Column(
            raw, labels.replace(replacements) if replacements else labels
        )

    def infer_format(self, variable: Variable, mask: pl.Series) -> NumberFormat | LabelFormat:
        """The levels of a label column are those in the rows where `mask` is true."""
        column = self.read_column(variable)
        if column.number_format:
            return column.number_format
        raw, values = column.raw, self.number_reader.estimate_values(column.raw)
        rows = pl.DataFrame({"label": column.values, "value": values}).filter(mask)
        rows = rows.unique("label", keep="first")
        units = self.number_reader.parse_column(raw).units
        is_numeric = not (
            rows["value"].has_nulls()
            or _has_label_punctuation(raw)
            or (units is not None and units.drop_nulls().n_unique() > 1)
        )
        levels = rows.sort(["value", "label"] if is_numeric else "label")["label"].to_list()
        if raw.categories:
            declared = pl.Series(raw.categories).str.normalize("NFC")
            ranks = {label: rank for rank, label in enumerate(declared)}
            levels.sort(key=lambda label: ranks.get(label, len(ranks)))
        is_ordered = raw.is_ordered or (is_numeric and not raw.categories)
        return LabelFormat(levels, is_ordered, _has_typed_numbers(raw))

    def find_complete_rows(self, variables: list[Variable], groups: Variable | None) -> pl.Series:
        """Return the mask of the rows without a missing value. A group is kept only whole."""
        mask = pl.repeat(True, self.table.row_count, eager=True)
        for variable in variables:
            mask &= self.read_column(variable).values.is_not_null()
        if groups is not None:
            labels = self.read_column(groups).values
            mask &= ~labels.is_in(labels.filter(~mask).implode()).fill_null(True)
        return mask

    def is_categorical(self, raw: RawColumn) -> bool:
        return raw.name in self.categorical or raw.categories is not None

    def _is_label_column(self, raw: RawColumn, usage: Usage) -> bool:
        if usage is Usage.IDENTIFIER or (self.is_categorical(raw) and usage is not Usage.NUMBER):
            return True
        is_date = is_date_column(raw)
        if usage is Usage.CLASS:
            if not (
                self.classes or is_date or self.number_reader.parse_column(raw).units is not None
            ):
                self._has_text_labels(raw)
            return True
        is_spelled_as_number = not raw.is_temporal and raw.floats.count() > 0
        if is_date and (usage is Usage.PREDICTOR or not is_spelled_as_number):
            remedy = "leave the column out with --drop, or name it in --categorical or --clusters"
            if usage is Usage.NUMBER:
                remedy = "expected a number"
            elif is_spelled_as_number:
                remedy += f"; the formula term I(`{raw.name}`) uses it as a number"
            self.table.reject_cells(raw, raw.cells.is_not_null(), f"is a date or a time; {remedy}")
        if usage is Usage.NUMBER or (usage is Usage.OPERAND and _parse_booleans(raw) is not None):
            return False
        return self._has_text_labels(raw) or (usage is Usage.PREDICTOR and _has_identifiers(raw))

    def _has_text_labels(self, raw: RawColumn) -> bool:
        """Return True if the cells are mostly text. A mixture of text and numbers is an error."""
        parsed = self.number_reader.parse_column(raw)
        is_text = parsed.is_text
        if _has_label_punctuation(raw):
            return True
        if parsed.units is not None:
            # "1 year" and "2 years", or "10 mg" and "placebo", are labels if there are few.
            has_unit = (
                parsed.units.is_not_null() & ~is_currency(parsed.units) & (parsed.units != "%")
            )
            has_unit = has_unit.fill_null(False)
            unit_count = parsed.units.filter(has_unit).n_unique()
            is_quantity = raw.text.filter(has_unit).n_unique() > 10 and unit_count <= 3
            if (is_text.any() or unit_count > 1) and not is_quantity:
                is_text = is_text | has_unit
        if not is_text.any():
            return False
        numbers = raw.text.filter(parsed.is_number & ~is_text)
        if is_text.sum() > len(numbers) and numbers.n_unique() < 20:
            return True
        raise self._make_text_error(raw, is_text)

    def _make_text_error(self, raw: RawColumn, is_text: pl.Series) -> Exception:
        reason = "is text among numbers"
        index = is_text.arg_true()[0]
        remedy = "correct it, declare it with --missing, or name the column in --categorical"
        if raw.text.slice(index, 1).str.contains(SPREADSHEET_ERROR_PATTERN).any():
            reason, remedy = "is a spreadsheet error", "correct it, or declare it with --missing"
        elif index == 0 and is_text.sum() == 1 < self.table.row_count:
            remedy = f"delete the row if it holds units or headings; otherwise {remedy}"
        return self.table.make_cell_error(raw, index, f"{reason}; {remedy}")

    def _read_numbers(self, raw: RawColumn, training: NumberFormat | None = None) -> Column:
        is_text = self.number_reader.parse_column(raw).is_text
        values, number_format = self.number_reader.read_numbers(raw, training)
        if is_text.any():
            if (booleans := _parse_booleans(raw)) is None:
                reason = "is not a number; correct it, or declare it with --missing"
                raise self.table.make_cell_error(raw, is_text.arg_true()[0], reason)
            values = booleans
        return Column(raw, values, number_format)

    def _read_labels(self, raw: RawColumn, usage: Usage) -> Column:
        reader, is_exact = self._label_reader, self.is_categorical(raw)
        missing = reader.find_missing_markers(raw, is_exact)
        if usage is Usage.CLASS:
            missing -= set(self.classes)
        labels = reader.read_labels(raw, missing)
        if is_exact:
            return Column(raw, labels)
        if usage is Usage.IDENTIFIER:
            reader.reject_inconsistent_spellings(raw, labels)
            return Column(raw, normalize_integers(labels, allow_merging=False))
        parsed = self.number_reader.parse_column(raw)
        if parsed.is_number.any() and not parsed.is_text.any() and not self.classes:
            # "None" among numbers is a missing value, unless it can be a class of its own.
            markers = labels.filter(~parsed.is_number).drop_nulls().unique().to_list()
            if markers and usage is Usage.CLASS and not self.is_binary:
                reader.reject_ambiguous_marker(raw, markers[0])
            labels = labels.set(~parsed.is_number, None)
        labels = reader.merge_spellings(raw, labels)
        return Column(raw, normalize_integers(labels, allow_merging=True))


def create_number_reader(
    table: Table, decimal_mark: str | None, label_names: Collection[str], is_training: bool
) -> NumberReader:
    """Return a reader for `table` without its summary rows."""
    reader = NumberReader(table, decimal_mark, label_names)
    if indices := find_summary_rows(reader, is_training):
        table = table.drop_rows(indices, "rows of totals or other aggregates")
        return NumberReader(table, decimal_mark, label_names)
    return reader


def _has_typed_numbers(raw: RawColumn) -> bool:
    return raw.is_typed_number is not None and raw.is_typed_number.any()


def _has_label_punctuation(raw: RawColumn) -> bool:
    """Return True if all cells are like "50-" or "(1)", which are then not negative numbers."""
    if raw.floats.count() or not raw.cells.count():
        return False
    return raw.text.str.contains(r"^(\d+-|\(\d\))$").all()


def _has_identifiers(raw: RawColumn) -> bool:
    """Return True for integers that a float would change: zero-padded or very long ones."""
    floats = raw.floats
    if not (floats.head(100) == floats.head(100).floor()).all():
        return False
    if raw.cells.dtype.is_numeric():
        return raw.cells.dtype.is_integer() and (floats.abs() >= MAX_EXACT_INTEGER).any()
    is_long = (floats.abs() >= MAX_EXACT_INTEGER) & raw.text.str.contains(r"^-?\d+$")
    return (is_long | raw.text.str.contains(r"^0\d+$")).any() and (floats == floats.floor()).all()


def _parse_booleans(raw: RawColumn) -> pl.Series | None:
    """Return 0 and 1 for a column of true and false, and None for any other column."""
    if raw.floats.count():
        return None
    text = raw.text.str.to_lowercase()
    if not text.is_in([*_BOOLEANS, *NUMERIC_MISSING_MARKERS]).all():
        return None
    return text.replace_strict(_BOOLEANS, default=None, return_dtype=pl.Float64)
