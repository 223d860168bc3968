"""The subcommands of `symlogit`. Heavy imports are lazy, so that --help stays quick."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import symlogit
from symlogit.cli.fit import fit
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
    Source,
    chosen_model,
    write_output,
)
from symlogit.cli.progress import progress_bar
from symlogit.errors import SymlogitError
from symlogit.files import validate_outputs
lazy from symlogit.checking.check import documents_in
lazy from symlogit.models.catalogue import CATALOGUE
lazy from symlogit.pipeline import list_model_inputs
lazy from symlogit.rendering import list_template_inputs
lazy from symlogit.runtime.summary import escape_unprintable
lazy from symlogit.runtime.threads import thread_count

app = typer.Typer(
    help="Write a likelihood once: check a derivation, typeset a proved one, get a fast trainer.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_DERIVATION_FORMATS = {
    ".tex": "latex",
    ".md": "markdown",
    ".markdown": "markdown",
    ".html": "html",
    ".htm": "html",
}


@app.command()
def models() -> None:
    """List the catalogue, with each model's log-likelihood for one row."""
    for name, entry in CATALOGUE.items():
        stated = entry()
        print(f"{name:18} {entry.__doc__} ({stated['response']})\n{'':18} {stated['loglik']}")


@app.command()
def build(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="The default is logistic softmax."),
    ] = None,
    folder: Annotated[Path, typer.Option("-o", "--output", help="The folder to write to.")] = Path(
        "generated"
    ),
    loglik: Loglik = None,
    response: Response = None,
    positive: Positive = None,
    constant: Constant = None,
    mean: Mean = None,
    name: Name = None,
    objective: Objective = None,
    force: Force = False,
) -> None:
    """Derive and prove each model, then write its module and its derivations."""
    named: list[str | None] = [None] if loglik else ["logistic", "softmax"]
    chosen = [
        chosen_model(source, loglik, response, positive, constant, mean, name, objective)
        for source in sources or named
    ]
    for done in symlogit.build(chosen, folder, force):
        print(escape_unprintable(done.model.title))
        for identity in done.identities:
            print(f"  {identity.proof.verdict:8} {escape_unprintable(identity.name)}")
        print(
            f"  proved   the stable kernel's loss and derivatives, and {done.steps} steps of "
            "derivation"
        )
        paths = ", ".join(str(folder / file) for file in done.files)
        print(f"  wrote    {escape_unprintable(paths)}")


@app.command()
def derive(
    source: Source = None,
    method: Literal["element", "matrix", "both"] = "both",
    hessian: Annotated[bool, typer.Option("--hessian", help="Also derive the Hessian.")] = False,
    format: Annotated[
        Literal["latex", "markdown", "html"] | None,
        typer.Option(help="The default follows -o, or is latex."),
    ] = None,
    standalone: Annotated[
        bool, typer.Option("--standalone", help="A whole LaTeX document.")
    ] = False,
    parameter: Literal["theta", "w", "beta"] = "theta",
    rows: Literal["subscript", "superscript"] = "subscript",
    objective_form: Annotated[
        Literal["log-likelihood", "cost"], typer.Option("--as")
    ] = "log-likelihood",
    reduction: Literal["sum", "mean"] = "sum",
    detail: Literal["full", "brief"] = "full",
    language: Literal["en", "zh"] = "en",
    templates: Annotated[
        Path | None, typer.Option(help="A folder of layouts and phrases to use first.")
    ] = None,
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
    """Write a step-by-step derivation, every step proved."""
    chosen = format or (
        "latex" if output is None else _DERIVATION_FORMATS.get(output.suffix.lower())
    )
    if chosen is None:
        raise SymlogitError(f"{output}: end the name with .tex, .md or .html, or give --format")
    notation = {
        "parameter": parameter,
        "rows": rows,
        "objective": objective_form,
        "reduction": reduction,
    }
    model = chosen_model(source, loglik, response, positive, constant, mean, name, objective)
    derivation = model.derive(
        method, hessian, templates, **notation, detail=detail, language=language
    )
    text = derivation.text(chosen, standalone)
    inputs = [*list_model_inputs(model), *list_template_inputs(templates)]
    write_output(text, output, force, inputs)


@app.command()
def generate(
    source: Source = None,
    style: Literal["fast", "textbook"] = "fast",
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
    """Write a trainer that needs NumPy alone."""
    model = chosen_model(source, loglik, response, positive, constant, mean, name, objective)
    write_output(model.generate(style), output, force, list_model_inputs(model))


@app.command()
def check(
    paths: Annotated[list[str], typer.Argument(help="Files or folders, or - for standard input.")],
    format: Annotated[
        Literal["text", "json", "github", "html"] | None,
        typer.Option(help="The default follows -o, or is text."),
    ] = None,
    allow_unchecked: Annotated[
        bool, typer.Option("--allow-unchecked", help="Exit with 0 if steps are only unchecked.")
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Also show the steps that are proved.")
    ] = False,
    output: Output = None,
    force: Force = False,
) -> None:
    """Prove or refute each = in LaTeX, Markdown, notebooks, rst or plain text.

    Exits with 1 if a step is refuted or malformed, and with 3 if one is unchecked or none is found.
    """
    if paths == ["-"]:
        report = symlogit.check_text(
            sys.stdin.buffer.read().decode("utf-8", "replace"), name="<stdin>"
        )
        inputs = {Path("/dev/stdin"), *report.input_paths}
    else:
        validate_outputs([output], documents_in(paths), force)
        with progress_bar("Checking") as advance:
            report = symlogit.check(*paths, progress=advance, processes=thread_count())
        inputs = set(report.input_paths)
    chosen = format or {".json": "json", ".html": "html"}.get(
        output.suffix.lower() if output else "", "text"
    )
    text = report.text(verbose) if chosen == "text" else getattr(report, chosen)()
    write_output(text, output, force, inputs)
    raise typer.Exit(report.exit_code(allow_unchecked))


app.command()(fit)
