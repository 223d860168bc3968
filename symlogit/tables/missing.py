"""The texts that can stand for a missing value. They are compared in lower case."""

MISSING_MARKERS = frozenset({"na", "n/a", "#n/a", "nan", "null", "<na>"})
# Outside a column of numbers, the additional markers are labels.
NUMERIC_MISSING_MARKERS = MISSING_MARKERS | {"none", ".", "-", "?", "--", "—", "–"}
SPREADSHEET_ERROR_PATTERN = r"^(#[A-Z][A-Z/0_]+[!?]|#{3,})$"
