"""Find rows that aggregate other rows, such as totals, subtotals and means.

A label alone is not enough, because "Total" and "average" can be categories. The row's numbers
must equal the aggregate, and that must be unlikely to be a coincidence.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
lazy import polars as pl

from symlogit.tables.number_reader import NumberReader
from symlogit.tables.table import RawColumn

_KEYWORDS = {
    "subtotal": "sub[ -]?totals?|grand[ -]totals?|zwischensumme|sous-total|小[计計]",
    "sum": "totals?|totale|totaal|totalt|sum|summe|summa|suma|somme|gesamt|gesamtsumme|insgesamt"
    "|gesamtergebnis|overall|all|итого|всего|合[计計]|总计|總計|합계",
    "mean": "means?|averages?|avg|mittelwert|durchschnitt|moyenne|promedio|平均",
    "median": "median",
    "std": r"sd|std|st(andard|d)?\.? ?dev(iation)?",
    "min": "min(imum)?",
    "max": "max(imum)?",
    "count": "count",
}
_SUM_KINDS = ("subtotal", "sum")
_MAX_LABELLED_CHANCE = 0.05
_MAX_UNLABELLED_CHANCE = 1e-5
_SAMPLE_ROW_COUNT = 20
_MAX_BLOCK_ROW_COUNT = 2000


@dataclass
class _LabelGroup:
    """The rows in which `column` has the same keyword."""

    column: RawColumn
    kind: str
    is_whole_cell: bool  # "Total", as opposed to "Total North"
    indices: list[int]


def find_summary_rows(reader: NumberReader, is_training: bool) -> set[int]:
    """Return the row indices. In a training file, a total that does not add up is an error.

    New rows are often a regular grid, so in a prediction file only labelled rows count.
    """
    columns = [c for c in reader.table.columns if reader.parse_column(c).is_numeric]
    if not columns:
        return set()
    numbers = pl.DataFrame({str(n): reader.estimate_values(c) for n, c in enumerate(columns)})
    detector = _SummaryDetector(numbers)
    groups = list(_find_label_groups(reader))
    found, unverified = detector.verify_labelled_rows(groups)
    if not is_training:
        return found
    for group, index in unverified:
        raise reader.table.make_cell_error(
            group.column,
            index,
            "marks a summary row, but its numbers do not aggregate the other rows; delete the "
            "row, or name the column in --categorical if the row is data",
        )
    found |= detector.find_unlabelled_subtotals(found)
    return found | detector.find_unlabelled_totals(found)


def _find_label_groups(reader: NumberReader) -> Iterator[_LabelGroup]:
    any_keyword = rf"(?i)\b({'|'.join(_KEYWORDS.values())})\b"
    for column in reader.table.columns:
        if not reader.parse_column(column).is_text.any():
            continue
        indices = column.text.str.contains(any_keyword).arg_true()
        if indices.is_empty():
            continue
        labels = column.text.gather(indices).str.replace_all(r"\(.*\)|^\W+|[\s:.*=-]+$", "")
        labels = labels.str.strip_chars()
        is_assigned = pl.repeat(False, len(indices), eager=True)
        for kind, keyword in _KEYWORDS.items():
            for is_whole_cell, pattern in (
                (True, rf"(?i)^({keyword})$"),
                (False, rf"(?i)^({keyword})\b|\b({keyword})$"),
            ):
                mask = labels.str.contains(pattern) & ~is_assigned
                is_assigned |= mask
                if mask.any():
                    # The user has declared that the cells are labels, so they are no error.
                    is_marker = is_whole_cell and column.name not in reader.label_names
                    yield _LabelGroup(column, kind, is_marker, indices.filter(mask).to_list())


@dataclass
class _SummaryDetector:
    numbers: pl.DataFrame

    @cached_property
    def _standard_deviations(self) -> tuple[float | None, ...]:
        return self.numbers.head(min(10_000, max(2, self.numbers.height - 2))).std().row(0)

    def verify_labelled_rows(
        self, groups: list[_LabelGroup]
    ) -> tuple[set[int], list[tuple[_LabelGroup, int]]]:
        """Return the verified rows, and the rows that only their label marks as summaries."""
        unique_labels = {group.indices[0] for group in groups if len(group.indices) == 1}
        tail_start = self.numbers.height
        while tail_start - 1 in unique_labels:
            tail_start -= 1
        tail = set(range(tail_start, self.numbers.height))
        found: set[int] = set()
        unverified: dict[int, list[_LabelGroup]] = defaultdict(list)
        # Frequent labels come first, so that subtotals are excluded from the grand total.
        for group in sorted(groups, key=lambda group: -len(group.indices)):
            is_data = np.ones(self.numbers.height, dtype=bool)
            is_data[[*found, *tail, *group.indices]] = False
            verified = self._verify_group(group, np.flatnonzero(is_data), tail)
            found |= verified
            is_final = group.kind in (*_SUM_KINDS, "mean") and tail.issuperset(group.indices)
            is_marker = group.is_whole_cell and (is_final or group.kind == "subtotal")
            if is_marker or len(verified) > 1:
                for index in group.indices:
                    unverified[index].append(group)
        return found, [
            (groups[0], index)
            for index, groups in sorted(unverified.items())
            if index not in found and any(v is not None for v in self.numbers.row(index))
        ]

    def _verify_group(self, group: _LabelGroup, data: np.ndarray, tail: set[int]) -> set[int]:
        """`data` are the indices of the rows that a summary can aggregate."""
        if not len(data):
            return set()
        run_starts = np.flatnonzero(np.diff(data, prepend=-2) > 1)
        runs = np.split(data, run_starts[1:]) if len(run_starts) < len(data) / 1.2 + 9 else []
        statistics = ("sum", "mean") if group.kind in _SUM_KINDS else (group.kind,)

        def compute_chance(index: int) -> float:
            run_index = int(np.searchsorted(data[run_starts], index))
            adjacent = runs[max(0, run_index - 1) : run_index + 1]
            blocks = [self.numbers[run[0] : run[-1] + 1] for run in adjacent]
            if len(group.indices) <= 3 or index == group.indices[-1]:
                blocks.append(self.numbers[data])
            return min((self._compute_chance(index, b, statistics) for b in blocks), default=1.0)

        sample = list(map(compute_chance, group.indices[:_SAMPLE_ROW_COUNT]))
        matches = [chance for chance in sample if chance < 0.5]
        is_expected = group.is_whole_cell or tail.issuperset(group.indices)
        max_chance = _MAX_LABELLED_CHANCE if is_expected else _MAX_LABELLED_CHANCE**2
        if 2 * len(matches) < len(sample) or math.prod(matches) > max_chance ** (
            1 + len(sample) // 4
        ):
            last = group.indices[-1]  # "Total" may be both a category and the last row's label
            is_total = last == self.numbers.height - 1
            block = self.numbers[data] if len(group.indices) == 1 else self.numbers[:last]
            chance = self._compute_chance(last, block, statistics) if is_total else 1.0
            return {last} if chance <= _MAX_UNLABELLED_CHANCE else set()
        return {index for index in group.indices if compute_chance(index) < 0.5}

    def find_unlabelled_subtotals(self, excluded: set[int]) -> set[int]:
        """Return the rows that split the whole table into blocks and each sum one block."""
        indices, numbers = self._exclude_rows(excluded)
        found: set[int] = set()
        start = match_count = 0
        while start < len(indices):
            block = numbers.slice(start, _MAX_BLOCK_ROW_COUNT).to_numpy()
            addends = np.nan_to_num(block, posinf=0, neginf=0)
            sums = addends.cumsum(axis=0) - addends
            is_informative = np.isfinite(block) & ((block != 0) | (sums != 0))
            is_sum = is_informative & np.isclose(block, sums, rtol=1e-9, atol=0)
            is_evidence = is_sum & ((addends != 0).cumsum(axis=0) > 2)
            is_subtotal = 2 * is_sum.sum(axis=1) > is_informative.sum(axis=1)
            offsets = np.flatnonzero(is_subtotal & is_evidence.any(axis=1))
            if not len(offsets):
                break
            found.add(int(indices[start + offsets[0]]))
            match_count += int(is_evidence[offsets[0]].sum())
            start += int(offsets[0]) + 1
        is_partition = len(found) > 1 and match_count >= 4 and start >= len(indices) - 1
        return found if is_partition else set()

    def find_unlabelled_totals(self, excluded: set[int]) -> set[int]:
        """Test the last two rows together, then the last row, then the first."""
        indices, numbers = self._exclude_rows(excluded)
        if len(indices) < 5:
            return set()
        for candidates, block in (
            (indices[-2:], numbers[:-2]),
            (indices[-1:], numbers[:-1]),
            (indices[:1], numbers[1:]),
        ):
            if all(
                self._compute_chance(index, block, ("sum", "mean")) <= _MAX_UNLABELLED_CHANCE
                for index in candidates.tolist()
            ):
                return set(candidates.tolist())
        return set()

    def _exclude_rows(self, excluded: set[int]) -> tuple[np.ndarray, pl.DataFrame]:
        indices = np.delete(np.arange(self.numbers.height), list(excluded))
        return indices, self.numbers[indices] if excluded else self.numbers

    def _compute_chance(
        self, index: int, block: pl.DataFrame, statistics: tuple[str, ...]
    ) -> float:
        """Estimate the probability that a data row would match `block` as well as row `index`."""
        aggregates = {name: getattr(block, name)().row(0) for name in statistics}
        chance, has_outlier = 1.0, False
        cell_count = match_count = sum_count = 0
        for column_index, value in enumerate(self.numbers.row(index)):
            expected = {
                name: row[column_index]
                for name, row in aggregates.items()
                if row[column_index] is not None
            }
            if value is None or not math.isfinite(value) or not any([value, *expected.values()]):
                continue
            cell_count += 1
            cells = block.to_series(column_index)
            exponent = int(Decimal(repr(value)).normalize().as_tuple().exponent)
            tolerance = 10.0 ** min(exponent, 0) / 2 + 1e-9 * abs(value)
            # Addends that were rounded for display need not add up exactly.
            sum_tolerance = min(tolerance * (1 + math.sqrt(len(cells))), 0.01 * abs(value))
            sum_error = abs(value - expected.get("sum", math.inf))
            if sum_error <= sum_tolerance and _is_outlier(value, cells):
                chance, has_outlier, tolerance = chance * 1e-3, True, tolerance + sum_error
                sum_count += 1
            elif sum_error <= 1e-9 * abs(value) and (cells != 0).sum() >= 2:
                chance *= 0.2
                sum_count += 1
            elif all(abs(value - aggregate) > tolerance for aggregate in expected.values()):
                continue
            match_count += 1
            if deviation := self._standard_deviations[column_index]:
                frequency = (cells == value).sum() / len(cells) if len(cells) >= 5 else 0.0
                chance *= min(1.0, max(2 * tolerance / deviation, frequency))
        if match_count == cell_count:
            return 0.0 if has_outlier else chance
        # The other cells of a total can be identifiers or weighted means.
        return chance if sum_count >= cell_count / (4 if has_outlier else 2) else 1.0


def _is_outlier(value: float, cells: pl.Series) -> bool:
    """Return True if `value` exceeds `cells` by more than the next term of a doubling series."""
    return (cells != 0).sum() >= 5 and (2.5 * cells.abs() < abs(value)).all()
