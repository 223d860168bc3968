"""Read a Parquet file, keeping its types, its categories and its pandas index."""

import base64
import json
from collections import Counter
from pathlib import Path

lazy import polars as pl
lazy import pyarrow as pa  # type: ignore[import-untyped]
lazy from pyarrow import parquet as arrow_parquet

from symlogit.errors import SymlogitError
from symlogit.tables.table import RawColumn, Table


def read_parquet(path: Path) -> Table:
    try:
        with path.open("rb") as stream:
            file = arrow_parquet.ParquetFile(stream)
            data, metadata = file.read(), file.metadata.metadata or {}
        # Only the writer's schema says that a column of numbers was a categorical.
        schema = data.schema
        if encoded_schema := metadata.get(b"ARROW:schema"):
            schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(encoded_schema)))
        index_names = json.loads(metadata.get(b"pandas", "{}")).get("index_columns", [])
        columns = list(map(_build_column, schema, data.columns, strict=True))
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError, ValueError) as error:
        message = str(error).splitlines()[0]
        raise SymlogitError(f"{path} could not be read as Parquet: {message}") from None
    for name, count in Counter(schema.names).items():
        if count > 1:
            raise SymlogitError(f"{path}: the heading {name!r} occurs {count} times")
    for column in columns:
        column.is_index = column.name in index_names or column.name.startswith("__index_level_")
    return Table(path, columns, pl.int_range(1, data.num_rows + 1, eager=True))


def _build_column(field: pa.Field, array: pa.ChunkedArray) -> RawColumn:
    metadata = field.metadata or {}
    extension_name = getattr(field.type, "extension_name", "").encode()
    is_period = b"pandas.period" in (extension_name, metadata.get(b"ARROW:extension:name"))
    if isinstance(array.type, pa.BaseExtensionType):
        array = array.cast(array.type.storage_type)
    cells = pl.Series(array)
    if cells.dtype.is_numeric():
        cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
        is_typed_number = pl.repeat(True, len(cells), eager=True)
        column = RawColumn(field.name, cells, cells.cast(pl.Float64), is_typed_number)
    else:
        column = RawColumn.from_text(field.name, _format_cells(cells))
    column.is_nested = cells.dtype.is_nested()
    column.is_temporal = is_period or cells.dtype.is_temporal()
    if pa.types.is_dictionary(field.type):
        column.is_ordered, column.categories = field.type.ordered, []
        # Parquet keeps the order of text categories only, and a Polars Categorical has none.
        has_order = not any(key.startswith(b"_PL_CATEGORICAL") for key in metadata)
        if has_order and pa.types.is_dictionary(array.type):
            labels = (label for chunk in array.chunks for label in chunk.dictionary.to_pylist())
            column.categories = list(dict.fromkeys(str(label).strip() for label in labels))
    return column


def _format_cells(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Datetime:
        return cells.cast(pl.String).str.replace(r"\.0+\b", "").str.strip_suffix(" 00:00:00")
    if cells.dtype.is_temporal():
        return cells.dt.to_string()
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if cells.dtype.is_nested():
        return pl.select(pl.when(cells.is_not_null()).then(pl.lit(str(cells.dtype)))).to_series()
    return cells.cast(pl.String)
