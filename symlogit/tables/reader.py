"""Read a file of any supported format as a `Table`."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from symlogit.errors import SymlogitError, require_extra
from symlogit.tables.delimited import read_delimited
from symlogit.tables.parquet import read_parquet
from symlogit.tables.table import Table
from symlogit.tables.workbook import read_workbook

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(
    path: Path, names: Collection[str], sheet: str | None = None, missing: Collection[str] = ()
) -> Table:
    """`names` are expected headings, which locate the header and the sheet.

    Cells equal to one of `missing` become empty.
    """
    require_extra("fit", "polars", "pyarrow")
    if not path.is_file():
        raise SymlogitError(f"{path}: no such file")
    suffix = path.suffix.lower()
    if suffix in _WORKBOOK_SUFFIXES:
        table = read_workbook(path, names, sheet)
    elif sheet is not None:
        raise SymlogitError(f"{path} is not a workbook, so it has no sheet {sheet!r}")
    elif suffix in (".parquet", ".pq"):
        table = read_parquet(path)
    else:
        table = read_delimited(path, names)
    if not table.row_count:
        raise SymlogitError(f"{path} has headings but no rows")
    if missing:
        table = replace(table, columns=[column.clear_cells(missing) for column in table.columns])
    return table
