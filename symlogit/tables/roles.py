"""Pass columns to a generated module as keyword arguments, and reword its errors for a file."""

import re
from typing import Any

lazy import polars as pl

from symlogit.errors import SymlogitError
from symlogit.tables.columns import ColumnReader, Usage, Variable

ROLE_USAGES = {
    "sample_weight": Usage.NUMBER,
    "offset": Usage.NUMBER,
    "groups": Usage.IDENTIFIER,
    "clusters": Usage.IDENTIFIER,
}
_OPTION_REWORDINGS = (
    (r"\bl2=1\b", "--l2 1"),
    (r"\bfirth=True", "--firth"),
    (r"\bclasses=", "--classes"),
    (r"""\bweight_type=["'](\w+)["']""", r"--weight-type \1"),
    (r"\bweight_type\b=?", "--weight-type"),
)


def read_role_values(
    reader: ColumnReader, roles: dict[str, Variable], mask: pl.Series
) -> dict[str, Any]:
    """Identifiers are passed as integer codes."""
    arguments = {}
    for role, variable in roles.items():
        values = reader.read_column(variable).values.filter(mask)
        is_identifier = variable.usage is Usage.IDENTIFIER
        arguments[role] = (values.rank("dense") if is_identifier else values).to_numpy()
    return arguments


def translate_error(error: Exception, reader: ColumnReader, mask: pl.Series) -> SymlogitError:
    """Replace row indices with the file's row numbers, and keywords with command options."""
    row_numbers = reader.table.row_numbers.filter(mask)
    message = re.sub(
        r"\b(at|of) row (\d+)",
        lambda match: f"{match[1]} row {row_numbers[int(match[2])]}",
        str(error),
    )
    for pattern, option in _OPTION_REWORDINGS:
        message = re.sub(pattern, option, message)
    return SymlogitError(f"{reader.table.path}: {message}")
