"""Read delimited text. `csv.Sniffer` detects the delimiter and PyArrow splits the cells."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import IO
lazy import bz2
lazy import gzip
lazy import lzma
lazy import zipfile
lazy import zlib
lazy from compression import zstd

lazy import polars as pl
lazy import pyarrow as pa  # type: ignore[import-untyped]
lazy from pyarrow import csv as arrow_csv

from symlogit.errors import SymlogitError
from symlogit.tables.layout import HEAD_ROW_COUNT, build_table, count_matches, find_header_index
from symlogit.tables.table import RawColumn, Table

MIN_DECOMPRESSED_LIMIT = 256_000_000  # bytes
MAX_COMPRESSION_RATIO = 200
_DELIMITERS = ",\t;|"
_MAX_SAMPLE_LENGTH = 100_000
_NO_DELIMITER = "\x1f"  # the ASCII unit separator, which leaves a single column unsplit


def read_delimited(path: Path, names: Collection[str]) -> Table:
    data = _read_bytes(path).removeprefix(b"\xef\xbb\xbf")
    try:
        data.decode()
        return _parse_table(path, data, names)
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        raise SymlogitError(
            f"{path} is not UTF-8 text (line {line_number}); save it as CSV UTF-8"
        ) from None
    except (csv.Error, pa.ArrowInvalid) as error:
        raise SymlogitError(f"{path} could not be parsed; is a quote not closed? {error}") from None


def _open_decompressed(data: bytes, suffix: str) -> IO[bytes] | io.BufferedIOBase:
    stream = io.BytesIO(data)
    match suffix:
        case ".gz":
            return gzip.open(stream)
        case ".bz2":
            return bz2.open(stream)
        case ".xz":
            return lzma.open(stream)
        case ".zst":
            return zstd.open(stream)
        case ".zip":
            archive = zipfile.ZipFile(stream)
            members = [n for n in archive.namelist() if not re.search("/$|^__MACOSX/", n)]
            if len(members) != 1:
                raise ValueError(f"expected one file in the archive, found {len(members)}")
            return archive.open(members[0])
    return stream


def _read_bytes(path: Path) -> bytes:
    data = path.read_bytes()
    limit = max(MIN_DECOMPRESSED_LIMIT, MAX_COMPRESSION_RATIO * len(data))
    try:
        with _open_decompressed(data, path.suffix.lower()) as stream:
            data = stream.read(limit + 1)
        if len(data) > limit:
            raise ValueError(f"it expands to more than {limit:,} bytes; decompress it first")
    except (
        OSError,
        EOFError,
        ValueError,
        RuntimeError,
        zlib.error,
        lzma.LZMAError,
        zstd.ZstdError,
        zipfile.BadZipFile,
    ) as error:
        raise SymlogitError(f"{path} could not be decompressed: {error}") from None
    return data


def _iterate_lines(data: bytes) -> Iterable[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _parse_table(path: Path, data: bytes, names: Collection[str]) -> Table:
    lines = list(itertools.islice(_iterate_lines(data), HEAD_ROW_COUNT))
    delimiter = detect_delimiter(lines, names)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    records = [(row, reader.line_num) for row in reader]
    rows = [row for row, _ in records]
    header_index = find_header_index(path, rows, names)
    headings, header_end = records[header_index]
    body = data[len("".join(lines[:header_end]).encode()) :]
    body_widths = [len(row) for row in rows[header_index + 1 :] if row]
    width = max(body_widths, key=body_widths.count, default=len(headings))
    # R quotes all text, so there an unquoted NA is a missing value and a quoted one is a label.
    quotes_text = lines[header_end - 1].startswith('"') and '"' in "".join(lines[header_end:])
    quotes_text &= lines[header_end - 1].count('"') >= 2 * len(headings)
    cells = _split_cells(body, delimiter, max(width, 1), quotes_text)
    cells += [cells[0].clear(len(cells[0]))] * (len(headings) - len(cells))
    if b'"' in body and (location := _find_unclosed_quote(cells[:width], delimiter)):
        raise SymlogitError(
            f"{path}, row {header_index + 2 + location[0]}, column {location[1] + 1}: the cell "
            "spans several rows, because its opening quote is not closed"
        )
    columns = [RawColumn.from_text("", column) for column in cells]
    if width == len(headings) + 1 and _has_row_names(columns[0], columns[width - 1]):
        headings = ["", *headings]
    table = build_table(path, headings, columns, header_index + 2)
    table.delimiter = None if delimiter == _NO_DELIMITER else delimiter
    for column in table.columns[len(headings) :]:
        for index in column.cells.is_not_null().arg_true().head(1):
            raise SymlogitError(
                f"{path}, row {table.row_numbers[index]}: there are more cells than headings; "
                f"quote any cell that contains {delimiter!r}"
            )
    return table


def detect_delimiter(lines: list[str], names: Collection[str]) -> str:
    """Sniff the lines from the header onwards, because a title misleads the sniffer.

    A delimiter is a candidate only if it makes cells of `names`, which decimal commas do not.
    """
    if lines and (declaration := re.fullmatch(r'"?sep=(.)"?[,;\s]*', lines[0], re.IGNORECASE)):
        return declaration[1]
    for delimiters in (_DELIMITERS, _NO_DELIMITER, " "):
        starts = {d: n for d in delimiters if (n := _find_header_line(lines, d, names)) is not None}
        if starts:
            return _sniff_delimiter(lines[min(starts.values()) :], "".join(starts))
    return _sniff_delimiter(lines, _DELIMITERS)


def _find_header_line(lines: list[str], delimiter: str, names: Collection[str]) -> int | None:
    if delimiter != _NO_DELIMITER and not any(delimiter in line for line in lines):
        return None
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if (len(row) > 1 or delimiter == _NO_DELIMITER) and count_matches(row, names):
            return reader.line_num - 1
    return None


def _sniff_delimiter(lines: list[str], candidates: str) -> str:
    sample = "".join(lines)[:_MAX_SAMPLE_LENGTH]
    try:
        return csv.Sniffer().sniff(sample, candidates).delimiter
    except csv.Error:  # the rows have different lengths
        return max(candidates, key=sample.count)


def _split_cells(body: bytes, delimiter: str, width: int, quotes_text: bool) -> list[pl.Series]:
    """Return at least `width` columns, with one entry for each record, including empty ones.

    If `quotes_text`, an unquoted NA becomes "#N/A", which is missing in every kind of column.
    """
    if not body or re.search(f'{re.escape(delimiter)} +"'.encode(), body[:_MAX_SAMPLE_LENGTH]):
        return _split_with_csv_module(_iterate_lines(body), delimiter, width).get_columns()
    if delimiter == " " and re.search(rb"(?m)^ |  ", body):
        return _split_with_csv_module(_iterate_lines(body), delimiter, width).get_columns()
    names = [str(index) for index in range(width)]
    for use_threads in (True, False):  # only the serial parser numbers the ragged rows
        ragged: list[arrow_csv.InvalidRow] = []
        frame = pl.DataFrame(
            arrow_csv.read_csv(
                pa.BufferReader(body),
                arrow_csv.ReadOptions(column_names=names, use_threads=use_threads),
                arrow_csv.ParseOptions(
                    delimiter=delimiter,
                    newlines_in_values=b'"' in body,
                    ignore_empty_lines=False,
                    invalid_row_handler=lambda row, rows=ragged: rows.append(row) or "skip",
                ),
                arrow_csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=["NA" if quotes_text else ""],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=False,
                ),
            )
        )
        frame = frame.fill_null("#N/A") if quotes_text else frame
        if not ragged:
            return frame.get_columns()
    ragged_frame = _split_with_csv_module((row.text for row in ragged), delimiter, width)
    ragged_indices = pl.Series([row.number - 1 for row in ragged])
    indices = pl.int_range(frame.height + len(ragged), eager=True)
    indices = indices.filter(~indices.is_in(ragged_indices.implode())).append(ragged_indices)
    return pl.concat([frame, ragged_frame], how="diagonal")[indices.arg_sort()].get_columns()


def _split_with_csv_module(lines: Iterable[str], delimiter: str, width: int) -> pl.DataFrame:
    """Split what PyArrow cannot: ragged rows, and cells that are padded with spaces."""
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    columns = itertools.zip_longest([None] * width, *rows)
    return pl.DataFrame(
        [pl.Series(str(index), cells[1:], pl.String) for index, cells in enumerate(columns)]
    )


def _has_row_names(first: RawColumn, last: RawColumn) -> bool:
    """Return True for the output of R's `write.table`, whose header omits the row names."""
    row_names = first.cells.drop_nulls()
    return (
        row_names.n_unique() == len(row_names) > 1
        and (first.floats == first.floats.floor()).all()
        and last.cells.count() > 0
    )


def _find_unclosed_quote(cells: list[pl.Series], delimiter: str) -> tuple[int, int] | None:
    """Return the row and column index of a cell whose lines have the shape of rows.

    A stray opening quote would otherwise absorb the rows up to the next quote.
    """
    width = len(cells)
    for column_index, column in enumerate(cells):
        for row_index in column.str.contains("[\r\n]").arg_true():
            first, *interior, last = re.split("[\r\n]+", column[row_index])
            if (
                first.count(delimiter) == width - 1 - column_index
                and all(line.count(delimiter) == width - 1 for line in interior[:3])
                and width > (1 if interior else 2)
                and (interior or last.count(delimiter) == column_index)
            ):
                return row_index, column_index
    return None
