"""Options that several commands share, and the model that they describe."""

import re
import sys
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import Annotated

import typer
lazy import sympy

import symlogit
from symlogit.errors import SymlogitError
from symlogit.files import write_files
lazy from symlogit.extraction.formula import read_formula
lazy from symlogit.modelling import Model
lazy from symlogit.text import format_message

Source = Annotated[
    str | None,
    typer.Argument(metavar="MODEL", help="A catalogue name, a document, or file.py:name."),
]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", help="Write here, not to standard output.")
]
Force = Annotated[
    bool,
    typer.Option("--force", help="Overwrite a read-only or unmarked file, but never an input."),
]
Loglik = Annotated[
    str | None,
    typer.Option(
        metavar="LATEX", help=r"In place of MODEL: one row's log-likelihood in y and \eta."
    ),
]
Response = Annotated[
    str | None, typer.Option(metavar="KIND", help="binary, count, positive, proportion or real.")
]
Positive = Annotated[
    list[str] | None, typer.Option(metavar="SYMBOL", help="A parameter to keep positive.")
]
Constant = Annotated[
    list[str] | None, typer.Option(metavar="SYMBOL=VALUE", help="A symbol with a fixed value.")
]
Mean = Annotated[str | None, typer.Option(metavar="LATEX", help="What predict returns.")]
Name = Annotated[str | None, typer.Option(help="The name of a --loglik model.")]
Objective = Annotated[
    str | None, typer.Option(metavar="SYMBOL", help="Which objective of a document to take.")
]


def chosen_model(
    source: str | None,
    loglik: str | None,
    response: str | None,
    positive: list[str] | None,
    constant: list[str] | None,
    mean: str | None,
    name: str | None,
    objective: str | None,
) -> Model:
    if (source is None) == (loglik is None):
        raise SymlogitError(
            "give either a MODEL or --loglik; `symlogit models` lists the catalogue"
        )
    if loglik is not None:
        if response is None:
            raise SymlogitError("--loglik needs --response binary|count|positive|proportion|real")
        constants = dict(map(_constant, constant or ()))
        return symlogit.Model.from_latex(
            name or "custom",
            loglik,
            response,
            positive=positive or (),
            constants=constants,
            mean=mean,
        )
    if positive or constant or name:
        raise SymlogitError("--positive, --constant and --name go with --loglik")
    model = symlogit.model(str(source), objective, response)
    if model.origin is not None:
        print(format_message(model.origin), file=sys.stderr)
        report = symlogit.check(str(source))
        if report.exit_code(allow_unchecked=True):
            print(report.text(), file=sys.stderr, end="")
            print(
                "The gradient is derived afresh, so these slips do not reach it.", file=sys.stderr
            )
    if mean is None:
        return model
    return model.replace(mean=read_formula(mean, [s.name for s in model.likelihood.variables]))


def _constant(text: str) -> tuple[str, object]:
    symbol, _, value = text.partition("=")
    try:
        if re.fullmatch(r"\s*[-+.\d/]{1,40}([eE][-+]?\d{1,2})?\s*", value):
            return symbol.strip(), sympy.Rational(*Fraction(value.strip()).as_integer_ratio())
    except ValueError, ZeroDivisionError:
        pass
    raise SymlogitError(f"--constant takes SYMBOL=NUMBER, such as gamma=2, not {text!r}")


def write_output(text: str, output: Path | None, force: bool, inputs: Iterable[Path]) -> None:
    if output is None:
        sys.stdout.write(text)
    else:
        write_files({output: text}, force, inputs)
