"""Read a sheet of a workbook, keeping the type of each cell."""

import datetime
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

lazy import polars as pl
lazy import python_calamine as calamine

from symlogit.errors import SymlogitError, require_extra
from symlogit.tables.layout import HEAD_ROW_COUNT, build_table, count_matches, find_header_index
from symlogit.tables.table import RawColumn, Table, format_list, normalize_text


def read_workbook(path: Path, names: Collection[str], sheet_name: str | None) -> Table:
    require_extra("fit", "python_calamine")
    try:
        with calamine.CalamineWorkbook.from_path(path) as workbook:
            candidates = _list_sheets(path, workbook, sheet_name)
            sheet = _select_sheet(path, workbook, candidates, names)
            rows = _read_rows(sheet)
            merged_ranges = [] if path.suffix.lower() == ".ods" else sheet.merged_cell_ranges
    except calamine.CalamineError as error:
        raise SymlogitError(f"{path} could not be read as a workbook: {error}") from None
    # A value that is merged over several rows belongs to each of them.
    for (top, left), (bottom, _) in merged_ranges:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    head = _format_rows(rows[:HEAD_ROW_COUNT])
    header_index = find_header_index(path, head, names)
    body = rows[header_index + 1 :]
    columns = [_build_column([row[index] for row in body]) for index in range(len(rows[0]))]
    table = build_table(path, head[header_index], columns, header_index + 2)
    if len(candidates) > 1:
        table.notes.append(f"Read sheet {sheet.name!r} of {format_list(map(repr, candidates))}.")
    return table


def _list_sheets(path: Path, workbook: calamine.CalamineWorkbook, name: str | None) -> list[str]:
    """Return the sheet called `name`, or else all visible worksheets."""
    if name is None:
        return [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
            and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
    matches = [
        other for other in workbook.sheet_names if normalize_text(other) == normalize_text(name)
    ]
    if not matches:
        available = format_list(map(repr, workbook.sheet_names), 20)
        raise SymlogitError(f"{path} has no sheet {name!r}; it has {available}")
    return matches[:1]


def _select_sheet(
    path: Path, workbook: calamine.CalamineWorkbook, candidates: list[str], names: Collection[str]
) -> calamine.CalamineSheet:
    """Return the one sheet whose header has the most of `names`."""
    has_merged_cells = path.suffix.lower() != ".ods"  # calamine cannot list those of ODS
    scores: dict[str, tuple[int, bool]] = {}
    sheets = {
        name: workbook.get_sheet_by_name(name, load_merged_cells=has_merged_cells)
        for name in candidates
    }
    for name, sheet in sheets.items():
        rows = _read_rows(sheet, HEAD_ROW_COUNT)
        head = _format_rows(rows)
        if any(cell.strip() for row in head for cell in row):
            index = find_header_index(path, head, names)
            # A sheet that describes the columns also has their names, but no numbers.
            has_numbers = any(
                type(cell) in (int, float) for row in rows[index + 1 :] for cell in row
            )
            scores[name] = (count_matches(head[index], names), has_numbers)
    if not scores:
        raise SymlogitError(f"{path} is empty")
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and scores[best[0]][0] and best[0] != candidates[0]:
        raise SymlogitError(
            f"{path}: the sheets {format_list(map(repr, best))} all have the requested columns; "
            "select one with --sheet, or --predict-sheet"
        )
    return sheets[best[0]]


def _read_rows(sheet: calamine.CalamineSheet, row_count: int | None = None) -> list[list[Any]]:
    return sheet.to_python(skip_empty_area=False, nrows=row_count, preserve_errors=True)


def _format_rows(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    return [list(map(_format_cell, row)) for row in rows]


def _format_cell(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return cell.value if isinstance(cell, calamine.CellError) else str(cell)


def _build_column(cells: list[Any]) -> RawColumn:
    column = RawColumn.from_text("", pl.Series(list(map(_format_cell, cells)), dtype=pl.String))
    column.is_typed_number = pl.Series([type(c) in (int, float) for c in cells], dtype=pl.Boolean)
    temporal_types = (datetime.date, datetime.time, datetime.timedelta)
    column.is_temporal = (
        2 * sum(isinstance(c, temporal_types) for c in cells) > column.cells.count()
    )
    return column
