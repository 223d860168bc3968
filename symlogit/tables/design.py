"""Build the design matrix, in the same way for training rows and for new ones."""

from typing import Any

import numpy as np
lazy import polars as pl

from symlogit.errors import SymlogitError
from symlogit.tables.columns import ColumnReader, LabelFormat, Usage, Variable
from symlogit.tables.labels import MAX_LEVEL_COUNT, convert_labels
from symlogit.tables.number_reader import NumberFormat


class Design:
    """Each numeric input as it is, and a dummy for each level of the others but the first."""

    has_intercept = True

    def __init__(self, targets: list[Variable], inputs: list[Variable]) -> None:
        self.targets, self.inputs = targets, inputs
        self.formats: dict[Variable, NumberFormat | LabelFormat] = {}
        self.names: list[str] = []

    def learn_formats(self, reader: ColumnReader, mask: pl.Series) -> None:
        for variable in self.targets + self.inputs:
            self.formats[variable] = reader.infer_format(variable, mask)
        for variable in self.inputs:
            self._check_level_count(reader, variable, int(mask.sum()))

    def build_training_matrix(self, reader: ColumnReader, mask: pl.Series) -> Any:
        for variable in self.inputs:
            if levels := self.get_levels(variable):
                self.names += [f"{variable.name}[{level}]" for level in levels[1:]]
            else:
                self.names.append(variable.name)
        return self.build_matrix(reader, mask)

    def build_matrix(self, reader: ColumnReader, mask: pl.Series) -> Any:
        X, index = np.empty((int(mask.sum()), len(self.names)), order="F"), 0
        for variable in self.inputs:
            values, levels = self.encode_column(reader, variable, mask), self.get_levels(variable)
            for column in (
                (values == code for code in range(1, len(levels))) if levels else [values]
            ):
                X[:, index] = column
                index += 1
        return X

    def build_response(self, reader: ColumnReader, mask: pl.Series) -> Any:
        return self.decode_column(reader, self.targets[0], mask)

    def get_class_format(self) -> LabelFormat | None:
        """Return the format of the response, if that is a column of labels."""
        target_format = self.formats[self.targets[0]]
        return target_format if isinstance(target_format, LabelFormat) else None

    def get_levels(self, variable: Variable) -> list[str]:
        """Return an empty list for a numeric variable."""
        column_format = self.formats[variable]
        return column_format.levels if isinstance(column_format, LabelFormat) else []

    def get_notes(self) -> list[str]:
        baselines = [
            f"{v.name} = {levels[0]}" for v in self.inputs if (levels := self.get_levels(v))
        ]
        return [f"Baselines: {', '.join(baselines)}."] if baselines else []

    def encode_column(self, reader: ColumnReader, variable: Variable, mask: pl.Series) -> Any:
        """Return the numbers of a numeric variable, or else the index of each row's level."""
        column = reader.read_column(variable)
        if not (levels := self.get_levels(variable)):
            return column.values.filter(mask).to_numpy()
        codes = column.values.cast(pl.Enum(levels), strict=False).to_physical()
        reader.table.reject_cells(
            column.raw, codes.is_null() & mask, "did not occur in the training rows"
        )
        return codes.filter(mask).to_numpy()

    def decode_column(self, reader: ColumnReader, variable: Variable, mask: pl.Series) -> Any:
        """Return the numbers of a numeric variable, or else each row's label."""
        values = self.encode_column(reader, variable, mask)
        if not (levels := self.get_levels(variable)):
            return values
        labels = convert_labels(levels)
        return np.array(labels, dtype=object if isinstance(labels[0], str) else None)[values]

    def _check_level_count(self, reader: ColumnReader, variable: Variable, row_count: int) -> None:
        levels, raw = self.get_levels(variable), reader.read_column(variable).raw
        is_declared = variable.usage is not Usage.PREDICTOR or reader.is_categorical(raw)
        limit = MAX_LEVEL_COUNT if is_declared else min(MAX_LEVEL_COUNT, max(10, row_count / 2))
        if len(levels) > limit and variable.usage is not Usage.OPERAND:
            remedy = "leave it out with --drop"
            if levels[0].isdigit() and not is_declared:
                remedy += f", or use it as a number with the formula term I(`{raw.name}`)"
            raise SymlogitError(
                f"{reader.table.path}: column {raw.name!r} has {len(levels):,} different labels, "
                f"such as {levels[0][:80]!r}, which is too many for a category; {remedy}"
            )
