"""A fit to a table: its summary, its JSON and its predictions for another table."""

import json
import math
import re
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

lazy import polars as pl

from symlogit.runtime.summary import Summary, summary_of
from symlogit.tables.columns import ColumnReader, LabelFormat, Variable, create_number_reader
from symlogit.tables.design import Design
from symlogit.tables.number_reader import NumberFormat
from symlogit.tables.reader import read_table
from symlogit.tables.roles import read_role_values, translate_error
from symlogit.text import format_json


@dataclass(frozen=True)
class FileConventions:
    """What a prediction file inherits from the training file, besides the design's formats."""

    decimal_mark: str | None
    missing: tuple[str, ...]
    offset_format: NumberFormat | None
    groups_are_categorical: bool


@dataclass
class TableFit:
    """`fit` is the generated module's result, and `dropped` counts the incomplete rows."""

    fit: Any
    design: Design
    roles: dict[str, Variable]
    conventions: FileConventions
    dropped: int
    notes: list[str]

    def summary(self, format: str = "text") -> Summary:
        layout = self.fit.summary().layout
        return summary_of(replace(layout, notes=layout.notes + self.notes), format)

    def _repr_html_(self) -> str:
        return self.summary().html()

    def json(self) -> str:
        """The estimates, and under "fit" what `Fit.from_json` reads."""
        fit = self.fit
        columns = {"estimate": fit.parameters}
        if fit.cov is not None:
            columns["se"] = fit.se
        if fit.cov is not None and not fit.penalised:
            low, high = fit.conf_int().T
            columns |= {"z": fit.z, "p": fit.p_values, "low": low, "high": high}
        terms = [
            {"term": name}
            | {key: float(v[n]) if math.isfinite(v[n]) else None for key, v in columns.items()}
            for n, name in enumerate(fit.names)
        ]
        figures = {"n_obs": fit.n_obs, "loglik": fit.loglik}
        figures |= {
            key: getattr(fit, key) if fit.has_likelihood else None for key in ("aic", "bic")
        }
        report = {"model": fit.family.name, **figures, "rows_dropped": self.dropped, "terms": terms}
        report |= {"notes": self.summary().layout.notes, "fit": json.loads(fit.to_json())}
        return format_json(report, indent=2)

    def predictions(self, table: str | PathLike[str], sheet: str | None = None) -> str:
        """Return CSV text with a line for each row of `table`, blank where a value is missing."""
        roles = {role: v for role, v in self.roles.items() if role in ("offset", "groups")}
        reader = self._read_new_table(Path(table), sheet, roles)
        mask = reader.find_complete_rows(
            [*self.design.inputs, *roles.values()], roles.get("groups")
        )
        rows = reader.table.row_numbers.rename("row").to_frame()
        output = {"row": rows["row"].filter(mask), **self._predict_rows(reader, roles, mask)}
        return rows.join(
            pl.DataFrame(output), on="row", how="left", maintain_order="left"
        ).write_csv()

    def _read_new_table(
        self, path: Path, sheet: str | None, roles: dict[str, Variable]
    ) -> ColumnReader:
        conventions = self.conventions
        formats = {variable: self.design.formats[variable] for variable in self.design.inputs}
        if conventions.offset_format:
            formats[roles["offset"]] = conventions.offset_format
        names = [variable.name for variable in (*formats, *roles.values())]
        table = read_table(path, names, sheet, conventions.missing)
        groups = [table.get_column(roles["groups"].name).name] if "groups" in roles else []
        label_names = groups + [
            table.get_column(variable.name).name
            for variable, column_format in formats.items()
            if isinstance(column_format, LabelFormat)
        ]
        reader = ColumnReader(
            create_number_reader(table, conventions.decimal_mark, label_names, is_training=False),
            groups if conventions.groups_are_categorical else (),
        )
        for variable, column_format in formats.items():
            reader.load_new_column(variable, column_format)
        return reader

    def _predict_rows(
        self, reader: ColumnReader, roles: dict[str, Variable], mask: pl.Series
    ) -> dict[str, Any]:
        if not mask.any():
            return {"prediction": pl.Series(dtype=pl.Float64)}
        X, arguments = self.design.build_matrix(reader, mask), read_role_values(reader, roles, mask)
        try:
            predictions = self.fit.predict(X, **arguments)
        except ValueError as error:
            raise translate_error(error, reader, mask) from error
        if predictions.dtype.kind not in "biuf":
            labels = pl.Series(predictions.tolist(), dtype=pl.String)
            predictions = labels.replace({text: escape_cell(text) for text in labels.unique()})
        output = {"prediction": predictions}
        family = self.fit.family
        if self.fit.classes is None or (family.is_loss and family.mean is None):
            return output
        probabilities = self.fit.predict_proba(X, **arguments)
        if probabilities.ndim == 1:
            return output | {"probability": probabilities}
        # The prefix keeps a label in a heading from being run as a formula.
        headings = (f"P({label})" for label in self.fit.classes)
        return output | dict(zip(headings, probabilities.T, strict=True))


def escape_cell(text: str) -> str:
    """Prefix with an apostrophe any text that a spreadsheet would run as a formula."""
    is_number = re.fullmatch(r"[+-]\d+([.,]\d+)?([eE][+-]?\d+)?", text)
    return f"'{text}" if re.match(r"(?s)\s*[=+@＝＋＠－-].", text) and not is_number else text
