"""The `symlogit fit` command."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import symlogit
from symlogit.cli.options import (
    Constant,
    Force,
    Loglik,
    Mean,
    Name,
    Objective,
    Output,
    Positive,
    Response,
    chosen_model,
)
from symlogit.cli.progress import progress_bar
from symlogit.errors import SymlogitError
from symlogit.files import validate_outputs, write_files
lazy from symlogit.pipeline import list_model_inputs
lazy from symlogit.tables.plot import plot as draw


def fit(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL TABLE", help="A model, and a CSV, TSV, Parquet or xlsx file."
        ),
    ],
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Fit it on all other columns.")
    ] = None,
    formula: Annotated[
        str | None, typer.Option(help="Such as 'y ~ a + C(b)'. It is run as code.")
    ] = None,
    drop: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Leave it out.")] = None,
    categorical: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Read it as labels, exactly as spelled."),
    ] = None,
    missing: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A cell that is a missing value.")
    ] = None,
    decimal: Annotated[
        Literal[".", ","] | None, typer.Option(help="The decimal mark, if TABLE is ambiguous.")
    ] = None,
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The weight of each row.")
    ] = None,
    weight_type: Annotated[
        Literal["frequency", "sampling"] | None,
        typer.Option(help="By default, integer weights are frequencies."),
    ] = None,
    offset: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A known term of the score.")
    ] = None,
    groups: Annotated[str | None, typer.Option(metavar="COLUMN", help="The choice sets.")] = None,
    clusters: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="For cluster-robust errors.")
    ] = None,
    robust: Annotated[bool, typer.Option("--robust", help="Sandwich standard errors.")] = False,
    classes: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="The labels in order.")
    ] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The softmax baseline.")
    ] = None,
    firth: Annotated[
        bool, typer.Option("--firth", help="Finite estimates under separation.")
    ] = False,
    l2: Annotated[float, typer.Option(help="The ridge penalty.")] = 0.0,
    l1: Annotated[float, typer.Option(help="The lasso penalty.")] = 0.0,
    predict: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Predict its rows into the CSV file -o.")
    ] = None,
    predict_sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sheet of the --predict workbook.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .png, .svg or .pdf to draw.")
    ] = None,
    format: Literal["text", "json", "latex", "html"] = "text",
    loglik: Loglik = None,
    response: Response = None,
    positive: Positive = None,
    constant: Constant = None,
    mean: Mean = None,
    name: Name = None,
    objective: Objective = None,
    output: Output = None,
    force: Force = False,
) -> None:
    """Fit a model to a table, and print its estimates."""
    if len(arguments) != (1 if loglik else 2):
        raise SymlogitError("give a MODEL and a TABLE, or --loglik and a TABLE")
    if predict and (output is None or output.suffix.lower() != ".csv"):
        raise SymlogitError("--predict needs -o FILE.csv for the predictions")
    if predict_sheet is not None and not predict:
        raise SymlogitError("--predict-sheet needs --predict")
    fit_table = symlogit.fit_table
    model = chosen_model(
        None if loglik else arguments[0],
        loglik,
        response,
        positive,
        constant,
        mean,
        name,
        objective,
    )
    inputs = [Path(arguments[-1]), predict, *list_model_inputs(model)]
    validate_outputs([output, plot], inputs, force)
    ordered = classes and [label.strip() for label in classes.split(",")]
    given = {"classes": ordered, "reference": reference, "firth": firth, "l2": l2, "l1": l1}
    given["covariance"] = robust and not clusters and "robust"
    given["weight_type"] = weight_type
    options: dict[str, Any] = {key: value for key, value in given.items() if value}
    with progress_bar("Fitting") as advance:
        result = fit_table(
            model,
            arguments[-1],
            target=target,
            formula=formula,
            drop=drop or (),
            categorical=categorical or (),
            weights=weights,
            offset=offset,
            groups=groups,
            clusters=clusters,
            sheet=sheet,
            decimal=decimal,
            missing=missing or (),
            callback=lambda state: advance(state.n_iter, None),
            **options,
        )
    text = result.json() if format == "json" else f"{result.summary(format)}\n"
    files: dict[Path, str | bytes] = {}
    if output:
        files[output] = result.predictions(predict, predict_sheet) if predict else text
    if plot:
        files[plot] = draw(result.fit, plot.suffix.lower().removeprefix("."))
    write_files(files, force)
    if predict or not output:
        sys.stdout.write(text)
