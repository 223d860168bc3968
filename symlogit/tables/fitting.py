"""Fit a model to a table in a file."""

import inspect
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from symlogit.errors import SymlogitError
from symlogit.lookup import model as find_model
from symlogit.tables.columns import (
    ColumnReader,
    LabelFormat,
    Usage,
    Variable,
    create_number_reader,
)
from symlogit.tables.design import Design
from symlogit.tables.formula import FormulaDesign, list_formula_names
from symlogit.tables.labels import convert_labels, match_labels
from symlogit.tables.numbers import DECIMAL_MARKS
from symlogit.tables.reader import read_table
from symlogit.tables.result import FileConventions, TableFit
from symlogit.tables.roles import ROLE_USAGES, read_role_values, translate_error
from symlogit.tables.table import Table


def fit_table(
    model: Any,
    table: str | PathLike[str],
    *,
    target: str | None = None,
    formula: str | None = None,
    drop: Iterable[str] = (),
    categorical: Iterable[str] = (),
    weights: str | None = None,
    offset: str | None = None,
    groups: str | None = None,
    clusters: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    missing: Iterable[str] = (),
    **options: Any,
) -> TableFit:
    """Fit `target` on all other columns, or an R-style `formula`, which is run as Python code.

    `weights`, `offset`, `groups` and `clusters` name columns. `sheet` names a workbook's sheet,
    `decimal` is "." or ",", and `missing` lists cells that are missing values in every column.
    `options` go to the generated `fit`.
    """
    if (target is None) == (formula is None):
        raise SymlogitError("give either a target column or a formula")
    if decimal not in (None, *DECIMAL_MARKS):
        raise SymlogitError(f"decimal must be '.' or ',', not {decimal!r}")
    drop, categorical, missing = map(_convert_to_tuple, (drop, categorical, missing))
    given = {"sample_weight": weights, "offset": offset, "groups": groups, "clusters": clusters}
    role_names = {role: name for role, name in given.items() if name is not None}
    names = [str(target)] if formula is None else list_formula_names(formula)
    source = read_table(
        Path(table), [*names, *role_names.values(), *drop, *categorical], sheet, missing
    )
    found = find_model(model)
    train = found.compile().fit
    parameters = inspect.signature(train).parameters.keys()
    _check_options(found.name, parameters, options.keys() | role_names.keys())

    roles = {
        role: Variable(source.get_column(name).name, ROLE_USAGES[role])
        for role, name in role_names.items()
    }
    target_usage = Usage.CLASS if "classes" in parameters else Usage.NUMBER
    design = _create_design(source, target, formula, [*role_names.values(), *drop], target_usage)
    variables = [*design.targets, *design.inputs, *roles.values()]
    categorical = [source.get_column(name).name for name in categorical]
    identifiers = [v.name for v in variables if v.usage is Usage.IDENTIFIER]
    reader = ColumnReader(
        create_number_reader(source, decimal, {*categorical, *identifiers}, is_training=True),
        categorical,
        [] if options.get("classes") is None else list(map(str, options["classes"])),
        is_binary=found.likelihood.response in ("binary", "choice"),
    )
    mask = reader.find_complete_rows(variables, roles.get("groups"))
    if not mask.any():
        counts = _format_missing_counts(reader, variables)
        raise SymlogitError(f"{table}: every row has a missing value, in {counts}")

    design.learn_formats(reader, mask)
    X, y = design.build_training_matrix(reader, mask), design.build_response(reader, mask)
    options = {
        "fit_intercept": design.has_intercept,
        **read_role_values(reader, roles, mask),
        **options,
    }
    if not options.get("l1"):
        options.setdefault("covariance", "cluster" if "clusters" in options else "observed")
    if target_usage is Usage.CLASS:
        is_ordinal = found.likelihood.response == "ordinal"
        options |= _resolve_classes(design.get_class_format(), y, options, is_ordinal)
        if "reference" in parameters and not (options.get("l1") or options.get("l2")):
            options.setdefault("reference", (options.get("classes") or np.unique(y).tolist())[0])
    try:
        fit = train(_Named(X, design.names), y, **options)
    except (ValueError, RuntimeError) as error:
        raise translate_error(error, reader, mask) from error

    dropped = len(mask) - int(mask.sum())
    notes = design.get_notes() + reader.table.notes
    if dropped:
        counts = _format_missing_counts(reader, variables)
        notes.append(f"Dropped {dropped:,} of {len(mask):,} rows for missing values in {counts}.")
    unnamed_count = sum(not c.name and c.cells.count() > 0 for c in reader.table.columns)
    if unnamed_count and formula is None:
        notes.append(f"Columns left out because they have no heading: {unnamed_count}.")
    conventions = FileConventions(
        decimal,
        missing,
        reader.read_column(roles["offset"]).number_format if "offset" in roles else None,
        "groups" in roles and reader.is_categorical(reader.read_column(roles["groups"]).raw),
    )
    return TableFit(fit, design, roles, conventions, dropped, notes)


@dataclass
class _Named:
    """The minimal data frame interface that a generated module accepts."""

    values: Any
    columns: list[str]

    @property
    def dtypes(self) -> list[Any]:
        return [self.values.dtype] * len(self.columns)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self.values


def _convert_to_tuple(texts: Iterable[str]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(map(str, texts))


def _check_options(model_name: str, parameters: Collection[str], options: set[str]) -> None:
    for option in sorted(options.difference(parameters)):
        raise SymlogitError(f"{model_name} has no option {option}")
    if "groups" in parameters and "groups" not in options:
        raise SymlogitError(f"{model_name} needs --groups, the column that names each choice set")


def _create_design(
    table: Table, target: str | None, formula: str | None, excluded: list[str], target_usage: Usage
) -> Design:
    excluded_names = {table.get_column(name).name for name in excluded}
    available = [
        column.name
        for column in table.columns
        if column.name and not column.is_index and column.name not in excluded_names
    ]
    if formula is not None:
        return FormulaDesign(formula, table, available, target_usage)
    target = table.get_column(str(target)).name
    inputs = [Variable(name, Usage.PREDICTOR) for name in available if name != target]
    return Design([Variable(target, target_usage)], inputs)


def _format_missing_counts(reader: ColumnReader, variables: list[Variable]) -> str:
    counts = {v.name: reader.read_column(v).values.null_count() for v in variables}
    return ", ".join(f"{name} ({count:,})" for name, count in counts.items() if count)


def _resolve_classes(
    class_format: LabelFormat | None, y: Any, options: dict[str, Any], is_ordinal: bool
) -> dict[str, Any]:
    """Return `classes` and `reference` as values of `y`, in the order that the file declares."""
    if class_format:
        labels = dict(zip(class_format.levels, convert_labels(class_format.levels), strict=True))
    else:
        labels = {str(label): label for label in np.unique(y).tolist()}

    def find_label(value: Any) -> Any:
        text = str(value)
        return labels.get(match_labels([text], labels, by_value=True).get(text, text), value)

    resolved: dict[str, Any] = {}
    if options.get("classes") is not None:
        resolved["classes"] = list(map(find_label, options["classes"]))
    elif class_format and (class_format.is_ordered or not is_ordinal):
        resolved["classes"] = list(labels.values())
    if options.get("reference") is not None:
        resolved["reference"] = find_label(options["reference"])
    return resolved
