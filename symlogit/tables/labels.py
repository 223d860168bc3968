"""Read cells as labels. A label is text, and it never passes through a float."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cached_property

lazy import polars as pl

from symlogit.tables.dates import find_date_format, is_date_column
from symlogit.tables.missing import (
    MISSING_MARKERS,
    NUMERIC_MISSING_MARKERS,
    SPREADSHEET_ERROR_PATTERN,
)
from symlogit.tables.number_reader import NumberReader
from symlogit.tables.table import MAX_EXACT_INTEGER, RawColumn, format_list, normalize_text

MAX_LEVEL_COUNT = 1000
_INTEGER_PATTERN = r"^\+?(-?[1-9]\d*|0)(?:[.,]0+)?(?:[eE]\+0+)?$"
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\xad\u200b\u200e\u200f\ufeff]")
_REGION_CODE = re.compile(r"(?!NO)[A-Z]{2}|EMEA|APAC|APJ|LATAM|ASIA|EUR|EUW|MEA|ANZ|ROW")


def normalize_label(label: str) -> str:
    """Like `normalize_text`, and without invisible characters or a period after a word."""
    label = _INVISIBLE.sub("", label)
    return re.sub(r"(?<=[^\W\d]{2})\.$", "", normalize_text(label))


def convert_labels(labels: Sequence[str]) -> Sequence[str] | Sequence[int] | Sequence[float]:
    """Return numbers if each one prints as its label, so that no spelling is lost."""
    if all(re.fullmatch(r"-?[1-9]\d{0,17}|0", label) for label in labels):
        return list(map(int, labels))
    try:
        numbers = list(map(float, labels))
    except ValueError:
        return labels
    is_lossless = len(set(numbers)) == len(labels) and all(
        re.fullmatch(r"[\d.-]+", label) and repr(number) in (label, f"{label}.0")
        for label, number in zip(labels, numbers, strict=True)
    )
    return numbers if is_lossless else labels


def match_labels(labels: Iterable[str], levels: Collection[str], by_value: bool) -> dict[str, str]:
    """Map each label that is not in `levels` to the only level that it is a spelling of.

    `by_value` also matches equal numbers, for a typed cell, which has no spelling.
    """
    unmatched = set(labels).difference(levels)
    key_functions: list[Callable[[str], object]] = [_normalize_spelling]
    matches = {}
    for compute_key in key_functions + [_parse_decimal] * by_value if unmatched else ():
        candidates = defaultdict(list)
        for level in levels:
            candidates[compute_key(level)].append(level)
        for label in unmatched:
            if label not in matches and len(found := candidates[compute_key(label)]) == 1:
                matches[label] = found[0]
    return matches


def _normalize_spelling(label: str) -> str:
    label = re.sub(_INTEGER_PATTERN, r"\1", label) if not re.search(r"[.,]000$", label) else label
    label = re.sub(r"^(-?\d+),(\d{1,2}|\d{4,})$", r"\1.\2", label)
    return normalize_label(re.sub(r"(?<=\d)[T ]00:00(:00(\.0+)?)?$", "", label))


def _parse_decimal(label: str) -> Decimal | str:
    try:
        number = Decimal(label)
    except InvalidOperation:
        return label
    return number if number.is_finite() else label


@dataclass
class LabelReader:
    number_reader: NumberReader

    def read_labels(self, column: RawColumn, missing: Collection[str]) -> pl.Series:
        """Return the cells as spelled, with null for those in `missing`."""
        table = self.number_reader.table
        reason = "is a spreadsheet error; correct it, or declare it with --missing"
        table.reject_cells(column, column.text.str.contains(SPREADSHEET_ERROR_PATTERN), reason)
        is_long = (column.floats.abs() >= MAX_EXACT_INTEGER).fill_null(False)
        if is_long.any() and not column.cells.dtype.is_integer():
            is_rounded = column.text.str.contains(r"^\d\.\d+[eE]\+\d+$")
            if column.is_typed_number is not None and not column.cells.dtype.is_decimal():
                is_rounded |= column.is_typed_number
            reason = "is an identifier that was rounded as a float; store the column as text"
            table.reject_cells(column, is_long & is_rounded, reason)
        labels = column.text.str.normalize("NFC")
        return labels.set(labels.is_in([*missing, "#N/A"]).fill_null(False), None)

    def find_missing_markers(self, column: RawColumn, is_exact: bool) -> set[str]:
        """Return the cells of `column` that stand for a missing value rather than a label."""
        parsed = self.number_reader.parse_column(column)
        texts = column.text.filter(~parsed.is_number).drop_nulls().unique()
        is_marker = texts.str.to_lowercase().is_in(list(NUMERIC_MISSING_MARKERS))
        markers, others = set(texts.filter(is_marker)), texts.filter(~is_marker)
        if column.categories is not None or not markers:
            return set()
        if is_exact:
            return markers & self._numeric_markers if others.is_empty() else set()
        if others.is_empty() and parsed.is_number.any():
            return {m for m in markers if m.lower() != "none" or m in self._numeric_markers}
        markers = {marker for marker in markers if marker.lower() in MISSING_MARKERS}
        if "NA" in markers and any(map(_REGION_CODE.fullmatch, others.head(MAX_LEVEL_COUNT))):
            if "NA" in self._numeric_markers:
                self.reject_ambiguous_marker(column, "NA")
            markers.remove("NA")  # North America, or Namibia
        return markers

    def reject_ambiguous_marker(self, column: RawColumn, marker: str) -> None:
        self.number_reader.table.reject_cells(
            column,
            column.text == marker,
            f"could be a label or a missing value; name the column in --categorical, or give "
            f"--missing {marker}",
        )

    @cached_property
    def _numeric_markers(self) -> set[str]:
        """The markers that this file uses for missing values in its columns of numbers."""
        reader, markers = self.number_reader, set[str]()
        for column in reader.table.columns:
            parsed = reader.parse_column(column)
            is_marker = column.cells.is_not_null() & ~parsed.is_number
            if column.name in reader.label_names or parsed.is_text.any() or not is_marker.any():
                continue
            if parsed.is_numeric:
                markers.update(column.text.filter(is_marker).unique())
        return markers

    def merge_spellings(self, column: RawColumn, labels: pl.Series) -> pl.Series:
        """Replace each label with the most frequent one that has the same normalized form."""
        groups = _group_spellings(labels)
        replacements = {label: group[0][0] for group in groups for label, _ in group[1:]}
        if not replacements:
            return labels
        if len(groups) == 1:  # the genotypes AA, Aa and aa, or a constant with a typing error
            if groups[0][0][1] > 0.9 * labels.count():
                self.reject_inconsistent_spellings(column, labels)
            return labels
        merged = format_list(f"{old!r} as {new!r}" for old, new in replacements.items())
        self.number_reader.table.notes.append(f"In {column.name}, read {merged}.")
        return labels.replace(replacements)

    def reject_inconsistent_spellings(self, column: RawColumn, labels: pl.Series) -> None:
        """Identifiers can be case-sensitive, so what looks like a typing error is not merged."""
        table = self.number_reader.table
        remedy = "correct it, or name the column in --categorical to keep both"
        for (usual, usual_count), *variants in _group_spellings(labels):
            for label, count in variants:
                if 4 * count <= usual_count:
                    reason = f"is a rare spelling of {usual!r}; {remedy}"
                    table.reject_cells(column, labels == label, reason)
        if not column.cells.dtype.is_numeric() and is_date_column(column):
            # Dates that differ only in their digits have the same format.
            shapes = labels.str.replace_all(r"\d", "0")
            examples = labels.filter(shapes.is_first_distinct()).drop_nulls()
            formats = {find_date_format(label): label for label in reversed(examples.to_list())}
            formats.pop(None, None)
            if len(formats) > 1:
                first, second = [label for label in examples if label in formats.values()][:2]
                reason = f"is a date in another format than {first!r}; {remedy}"
                table.reject_cells(column, labels == second, reason)


def normalize_integers(labels: pl.Series, allow_merging: bool) -> pl.Series:
    """Write "1.0" as "1" if every label is an integer, since float columns are saved that way."""
    distinct = labels.drop_nulls().unique()
    if not distinct.str.contains(_INTEGER_PATTERN).all():
        return labels
    integers = distinct.str.replace(_INTEGER_PATTERN, "$1")
    if (integers == distinct).all() or not (allow_merging or integers.is_unique().all()):
        return labels
    if distinct.str.contains(r"[.,]000$").any() and distinct.str.contains(r"^\d+$").any():
        return labels  # "1,000" may have a thousands separator
    return labels.replace(distinct, integers)


def _group_spellings(labels: pl.Series) -> list[list[tuple[str, int]]]:
    """Group (label, count) pairs by normalized form, with the most frequent label first."""
    counts = labels.drop_nulls().rename("label").value_counts()
    groups = defaultdict(list)
    if counts.height <= MAX_LEVEL_COUNT:
        for label, count in sorted(counts.rows(), key=lambda row: (-row[1], row[0])):
            groups[normalize_label(label)].append((label, count))
    return list(groups.values())
