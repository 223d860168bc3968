"""Locate the header of a text file or a sheet, and remove the rows that hold no data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path

lazy import polars as pl

from symlogit.errors import SymlogitError
from symlogit.tables.missing import NUMERIC_MISSING_MARKERS, SPREADSHEET_ERROR_PATTERN
from symlogit.tables.table import RawColumn, Table, normalize_heading

HEAD_ROW_COUNT = 200
_NUMBER = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?")
_SOURCE_PREFIX = re.compile(r"(?i)(data )?(sources?|notes?|quelle|fuente)\s*:")
_FOOTNOTE_PREFIX = re.compile(r"(\*+|[†‡©¹²³])\s*\w|```|\(\d+ rows?\b")


def count_matches(row: Sequence[str], names: Collection[str]) -> int:
    return len(set(map(normalize_heading, row)) & set(map(normalize_heading, names)))


def find_header_index(path: Path, rows: Sequence[Sequence[str]], names: Collection[str]) -> int:
    """Return the first of the rows that have the most of `names` and are as full as the data."""
    cell_counts = {
        index: count
        for index, row in enumerate(rows)
        if (count := sum(bool(cell.strip()) for cell in row))
    }
    if not cell_counts:
        raise SymlogitError(f"{path} is empty")
    usual_count = max(Counter(cell_counts.values()).items(), key=lambda item: item[::-1])[0]
    min_count = max(usual_count - 1, min(usual_count, 2))
    keys = set(map(normalize_heading, names))

    text_rows = (i for i, count in cell_counts.items() if count >= min_count)
    first_text_row = next((i for i in text_rows if not _has_numbers(rows[i])), len(rows))

    def compute_score(index: int) -> tuple[int, int, bool]:
        row = rows[index]
        matches = [n for n, cell in enumerate(row) if normalize_heading(cell) in keys]
        # A single match is a label, not a heading, if it recurs below or is in a row of data.
        if len(matches) == 1:
            cell = slice(matches[0], matches[0] + 1)
            recurs = any(other[cell] == row[cell] and other != row for other in rows[index:])
            if recurs or (index > first_text_row and _has_numbers(row)):
                matches = []
        fullness = min(cell_counts[index], usual_count if matches else min_count)
        return len(matches), fullness, not row[0].startswith("# ")

    header_index = max(cell_counts, key=compute_score)
    headings = [cell.strip() for cell in rows[header_index] if cell.strip()]
    if not count_matches(headings, names) and all(map(_NUMBER.fullmatch, headings)):
        raise SymlogitError(f"{path}, row {header_index + 1}: expected headings, but found numbers")
    return header_index


def _has_numbers(row: Sequence[str]) -> bool:
    return any(_NUMBER.fullmatch(cell.strip()) for cell in row)


def build_table(
    path: Path, headings: Sequence[str], columns: list[RawColumn], first_row_number: int
) -> Table:
    """Name `columns`, and drop empty rows, comments, repeated headers and footnotes."""
    for column, heading in zip(columns, headings, strict=False):
        column.name = " ".join(heading.split())
    for name, count in Counter(column.name for column in columns if column.name).items():
        if count > 1:
            raise SymlogitError(f"{path}: the heading {name!r} occurs {count} times")
    row_numbers = pl.int_range(len(columns[0].cells), eager=True) + first_row_number
    table = Table(path, columns, row_numbers)
    table = table.drop_rows(_find_empty_rows(table))
    table = table.drop_rows(_find_repeated_headers(table), "repeated header rows")
    table = table.drop_rows(_find_comments(table), "comment rows")
    return table.drop_rows(_find_footnotes(table), "footnote rows")


def _find_empty_rows(table: Table) -> list[int]:
    is_empty = pl.repeat(True, table.row_count, eager=True)
    for column in table.columns:
        is_empty &= column.cells.is_null()
    return is_empty.arg_true().to_list()


def _find_repeated_headers(table: Table) -> list[int]:
    named = [column for column in table.columns if column.name]
    if len(named) == 1 and named[0].floats.count() == 0:
        return []  # a single column of labels may contain its own heading
    indices = pl.int_range(table.row_count, eager=True)
    for column in named:
        if indices.is_empty():
            break
        cells = column.text if len(indices) == table.row_count else column.text.gather(indices)
        name = column.name
        indices = indices.filter(cells.is_in([name, name.lower(), name.upper(), f"\ufeff{name}"]))
    return indices.to_list()


def _find_comments(table: Table) -> list[int]:
    """A comment starts with "#". So do values such as colours, ranks and spreadsheet errors."""
    first, *others = table.columns
    has_prefix = first.text.str.starts_with("#").fill_null(False)
    if not has_prefix.any() or 2 * has_prefix.sum() > table.row_count:
        return []
    is_comment = first.text.str.contains(r"^#+(\s|$)")
    is_comment |= first.text.str.strip_prefix("#").is_in(first.text.filter(~has_prefix).implode())
    if others:
        is_comment |= pl.select(pl.all_horizontal(c.cells.is_null() for c in others)).to_series()
    is_error = first.text.str.contains(SPREADSHEET_ERROR_PATTERN) | (first.text == "#N/A")
    return (has_prefix & is_comment & ~is_error).arg_true().to_list()


def _find_footnotes(table: Table) -> list[int]:
    indices = takewhile(partial(_is_footnote, table), reversed(range(1, table.row_count)))
    return list(indices)


def _is_footnote(table: Table, index: int) -> bool:
    """A sentence may have been split into several cells at its commas."""
    filled = [column for column in table.columns if column.cells[index] is not None]
    texts = [column.text[index] for column in filled]
    if _NUMBER.fullmatch(texts[0]) or texts[0].lower() in NUMERIC_MISSING_MARKERS:
        return False
    if _SOURCE_PREFIX.match(texts[0]):
        return len(filled) < max(3, len(table.columns))
    if _has_numbers(texts) or (filled[0].text == texts[0]).sum() > 1:
        return False
    if _FOOTNOTE_PREFIX.match(texts[0]):
        return len(filled) < max(2, len(table.columns))
    if len(filled) == len(table.columns):
        return False
    follows_empty_row = table.row_numbers[index] > table.row_numbers[index - 1] + 1
    is_in_numeric_column = any(
        2 * column.floats.count() > column.cells.count()
        and re.search(r"[^\W\d]", text)
        and text.lower() not in NUMERIC_MISSING_MARKERS
        for column, text in zip(filled, texts, strict=True)
    )
    is_sentence = len(filled) == 1 and (follows_empty_row or len(texts[0].split()) >= 4)
    return is_sentence or is_in_numeric_column
