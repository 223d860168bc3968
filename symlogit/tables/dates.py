"""Recognise columns of dates and times, so that they are not taken for numbers or categories."""

import re

from symlogit.tables.missing import NUMERIC_MISSING_MARKERS
from symlogit.tables.table import RawColumn

_SAMPLE_ROW_COUNT = 100
_YEAR = r"(1[6-9]|2[01])\d\d"
_MONTH = r"(0?[1-9]|1[0-2])"
_DAY = r"(0?[1-9]|[12]\d|3[01])"
_PADDED_MONTH = r"(0[1-9]|1[0-2])"
_PADDED_DAY = r"(0[1-9]|[12]\d|3[01])"
_MONTH_NAME = (
    r"(jan(uary?|vier)?|f[eé][bv](r|ruary?|rier)?|m[aä]r(ch|z|s|zo)?|a[pv]r(il)?|abr|ma[yi]"
    r"|jui?n[ei]?|jui?l[yi]?|aug(ust)?|août|ago|sep(t|tember)?|o[ck]t(ober)?|nov(ember)?"
    r"|d[eéi][cz](ember)?|ene)\.?"
)
_WORD = r"[^\W\d]{3,}\.?"
_ORDINAL_DAY = rf"{_DAY}(st|nd|rd|th|er|\.)?"
_TIME = r"(\d+:[0-5]\d(:[0-5]\d([.,]\d+)?)?( ?[ap]\.?m\.?)?|\d\d?(\.\d\d)? ?[ap]\.?m\.?|\d\d?h\d\d)"
_ZONE = r"( ?(z|[a-z]{3,4}|[+-]\d\d(:?\d\d)?))*"
_DATE_PATTERNS = (
    rf"{_YEAR}-{_MONTH}-{_DAY}",
    rf"{_YEAR}[/.] ?{_MONTH}[/.] ?{_DAY}\.?",
    rf"{_DAY}/{_DAY}/({_YEAR}|\d\d)",
    rf"{_DAY}-{_DAY}-({_YEAR}|\d\d)",
    rf"{_DAY}\. ?{_DAY}\. ?{_YEAR}|{_PADDED_DAY}\.{_PADDED_MONTH}\.(\d\d)?",
    rf"{_ORDINAL_DAY}[ /-]?{_MONTH_NAME}([ ,/-]*({_YEAR}|\d\d))?"
    rf"|{_ORDINAL_DAY} (de |of )?{_WORD},? (de )?{_YEAR}( г\.)?",
    rf"{_MONTH_NAME}[ /-]*{_ORDINAL_DAY}([ ,/-]+({_YEAR}|\d\d))?"
    rf"|{_MONTH_NAME}[ ,'/-]*({_YEAR}|\d\d)",
    rf"{_YEAR}[ /-]?{_MONTH_NAME}([ /-]?{_DAY})?",
    rf"{_YEAR} ?[年년] ?{_MONTH} ?[月월]( ?{_DAY} ?[日일])?",
    rf"{_YEAR}[/m-]{_MONTH}|{_MONTH}[/-]{_YEAR}|{_PADDED_DAY}/{_PADDED_DAY}",
    rf"{_YEAR}[ /-]?(q[1-4]|w\d\d?(-\d)?)|q[1-4][ /-]?{_YEAR}",
    rf"{_YEAR}{_PADDED_MONTH}{_PADDED_DAY}(?=[t ])(t\d{{4,6}}z?)?",
)
_WEEKDAY = r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_FORMATS = [
    *(rf"{_WEEKDAY}({date})((t|,? (at )?){_TIME}{_ZONE}( {_YEAR})?)?" for date in _DATE_PATTERNS),
    rf"(-?\d+ days?,? )?{_TIME}",
]
# These are also valid numbers, so every cell must match and several must differ.
_NUMERIC_FORMATS = (
    (rf"(19|20)\d\d{_PADDED_MONTH}{_PADDED_DAY}([0-2]\d[0-5]\d([0-5]\d)?)?", 2),
    (rf"(19|20)\d\d\.?{_PADDED_MONTH}|{_MONTH}\.(19|20)\d\d", 4),
)
_DATE_HEADING = (
    r"(?i)(?<![a-z])(date|datetime|day|datum|fecha|timestamp)$|^(date|datum|fecha)(?![a-z])"
)
_CAMEL_CASE_DATE_HEADING = r"[a-z]Date$"
# Spreadsheet serial numbers for 1954 to 2064, and Unix seconds and milliseconds for 2001 to 2065
_SERIAL_RANGES = ((20_000, 60_000), (1e9, 3e9), (1e12, 3e12))


def find_date_format(text: str) -> int | None:
    """Return an index that is equal for dates with the same spelling, or None for other text."""
    if not any(map(str.isdigit, text)):
        return None
    text = " ".join(text.lower().split())
    return next((index for index, p in enumerate(_FORMATS) if re.fullmatch(p, text)), None)


def is_date_column(column: RawColumn) -> bool:
    if column.is_temporal:
        return True
    sample = column.sample_text(_SAMPLE_ROW_COUNT)
    sample = [cell for cell in sample if cell.lower() not in NUMERIC_MISSING_MARKERS]
    if not sample:
        return False
    if 2 * column.floats.count() < column.cells.count():
        return sum(find_date_format(cell) is not None for cell in sample) >= 0.75 * len(sample)
    if any(
        len(sample) >= min_count and all(re.fullmatch(pattern, cell) for cell in sample)
        for pattern, min_count in _NUMERIC_FORMATS
    ):
        return True
    return any(
        re.search(pattern, column.name) for pattern in (_DATE_HEADING, _CAMEL_CASE_DATE_HEADING)
    ) and any(column.floats.is_between(low, high).all() for low, high in _SERIAL_RANGES)
