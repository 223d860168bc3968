"""Build the design matrix from an R-style formula, which formulaic runs as Python code."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
lazy import formulaic
lazy import pandas as pd
lazy import polars as pl
lazy from formulaic.parser.types import Factor, Term

from symlogit.errors import SymlogitError, require_extra
from symlogit.tables.columns import ColumnReader, LabelFormat, Usage
from symlogit.tables.design import Design
from symlogit.tables.labels import convert_labels
from symlogit.tables.references import ReferenceRewriter
from symlogit.tables.table import Table


def list_formula_names(formula: str) -> list[str]:
    """Return the names in `formula` that can be columns, before the table is read."""
    require_extra("fit", "formulaic", "pandas")
    parsed, rewriter = _parse_formula(formula, []), ReferenceRewriter(None)
    for terms in (parsed.lhs, parsed.rhs):
        _rewrite_terms(terms, rewriter, Usage.PREDICTOR)
    return [variable.name for variable in rewriter.variables.values()]


class FormulaDesign(Design):
    def __init__(
        self, formula: str, table: Table, available: Sequence[str], target_usage: Usage
    ) -> None:
        """`available` are the columns that a dot stands for, apart from those of the response."""
        self._lhs_rewriter, self._rhs_rewriter = ReferenceRewriter(table), ReferenceRewriter(table)
        lhs = _parse_formula(formula, []).lhs
        self._lhs = _rewrite_terms(lhs, self._lhs_rewriter, target_usage)
        targets = list(self._lhs_rewriter.variables.values())
        if not targets:
            raise SymlogitError(f"the response of the formula {formula!r} has no column")
        # The response `y` or `C(y)` is passed as labels, where formulaic would make dummies.
        self._is_column_response = bool(re.fullmatch(r"(C\()?_column_0_\)?", str(self._lhs)))
        target_names = {target.name for target in targets}
        rhs = _parse_formula(formula, [name for name in available if name not in target_names]).rhs
        self._rhs = _rewrite_terms(rhs, self._rhs_rewriter, Usage.PREDICTOR)
        super().__init__(targets, list(dict.fromkeys(self._rhs_rewriter.variables.values())))
        self.has_intercept = any(str(term) == "1" for term in self._rhs)

    def build_training_matrix(self, reader: ColumnReader, mask: pl.Series) -> Any:
        X = self._evaluate_terms(self._rhs, self._rhs_rewriter, reader, mask)
        self._model_spec = X.model_spec
        self._aliased_names = [name for name in X.columns if name != "Intercept"]
        self.names = list(map(self._rhs_rewriter.restore_spellings, self._aliased_names))
        return X[self._aliased_names].to_numpy(float)

    def build_matrix(self, reader: ColumnReader, mask: pl.Series) -> Any:
        X = self._evaluate_terms(self._model_spec, self._rhs_rewriter, reader, mask)
        return X[self._aliased_names].to_numpy(float)

    def build_response(self, reader: ColumnReader, mask: pl.Series) -> Any:
        if self._is_column_response:
            return super().build_response(reader, mask)
        return self._evaluate_terms(self._lhs, self._lhs_rewriter, reader, mask).to_numpy()

    def get_class_format(self) -> LabelFormat | None:
        return super().get_class_format() if self._is_column_response else None

    def get_notes(self) -> list[str]:
        return []

    def _build_frame(
        self, rewriter: ReferenceRewriter, reader: ColumnReader, mask: pl.Series
    ) -> Any:
        columns = {}
        for alias, variable in rewriter.variables.items():
            column_format = self.formats[variable]
            if not isinstance(column_format, LabelFormat):
                columns[alias] = self.encode_column(reader, variable, mask)
                continue
            levels = column_format.levels
            labels = levels if variable.usage is Usage.CLASS else convert_labels(levels)
            codes = self.encode_column(reader, variable, mask)
            if variable.usage is Usage.OPERAND and not isinstance(labels[0], str):
                columns[alias] = np.array(labels)[codes]
            elif variable.usage in (Usage.OPERAND, Usage.CLASS) and not column_format.is_ordered:
                columns[alias] = np.array(labels, dtype=object)[codes]
            else:
                columns[alias] = pd.Categorical.from_codes(codes, labels, column_format.is_ordered)
        return pd.DataFrame(columns, index=pd.RangeIndex(int(mask.sum())))

    def _evaluate_terms(
        self, terms: Any, rewriter: ReferenceRewriter, reader: ColumnReader, mask: pl.Series
    ) -> Any:
        frame, errors = self._build_frame(rewriter, reader, mask), formulaic.errors
        try:
            # formulaic only warns about a value outside `levels=`, and encodes it as the baseline.
            with (
                np.errstate(all="ignore"),
                warnings.catch_warnings(action="error", category=errors.DataMismatchWarning),
            ):
                return terms.get_model_matrix(frame, na_action="raise", context={})
        except (errors.FormulaicError, errors.DataMismatchWarning, ValueError, TypeError) as error:
            message = rewriter.restore_spellings(_format_error(error))
            raise SymlogitError(f"the formula could not be evaluated: {message}") from None


def _parse_formula(formula: str, available: list[str]) -> Any:
    try:
        parsed = formulaic.Formula(
            formula, _context={"__formulaic_variables_available__": available}
        )
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise SymlogitError(f"the formula could not be read: {_format_error(error)}") from None
    if not hasattr(parsed, "lhs") or any(isinstance(s, tuple) for s in (parsed.lhs, parsed.rhs)):
        raise SymlogitError(f"write the formula as 'response ~ terms', not {formula!r}")
    return parsed


def _rewrite_terms(terms: Any, rewriter: ReferenceRewriter, usage: Usage) -> Any:
    """`usage` applies to the factors that are a bare column name."""

    def rewrite_factor(factor: Any) -> Any:
        match factor.eval_method.value:
            case "lookup":
                alias = rewriter.create_alias(factor.expr, usage, factor.expr)
                return Factor(alias, eval_method="lookup")
            case "python":
                return Factor(rewriter.rewrite_expression(factor.expr), eval_method="python")
        return factor

    return formulaic.Formula([Term(map(rewrite_factor, term.factors)) for term in terms])


def _format_error(error: Exception) -> str:
    return " ".join(re.sub(r"\x1b\[[\d;]*m", "", str(error)).split())
