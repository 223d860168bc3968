"""Users' names stay valid and legible in the terminal, JSON, HTML, LaTeX and plots."""

import json
import sys
import warnings
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from test_derivations import typeset

import symlogit
from symlogit import Model, eta, y
from symlogit.cli.app import main
from symlogit.files import write_files
from symlogit.runtime.summary import (
    LATEX_ACCENTS,
    LATEX_ESCAPES,
    Layout,
    escape_latex,
    get_display_width,
)
from symlogit.tables.plot import plot

UNPRINTABLE = "a\x1b[31m\x9b\u202e\udce9"
ESCAPED = r"a\x1b[31m\x9b\u202e\udce9"


def is_printable(text):
    return text.replace("\n", "").isprintable()


@pytest.mark.parametrize("output_format", ["text", "json", "github", "html"])
def test_reports_escape_unprintable_characters(output_format):
    text = (
        rf"$$\frac{{d}}{{dx}} x^2 = 3x \text{{{UNPRINTABLE}}} + 1$$ $$x + x = x + {UNPRINTABLE}$$"
    )
    output = getattr(symlogit.check_text(text, "markdown", UNPRINTABLE), output_format)()
    assert is_printable(output)
    if output_format == "json":
        assert json.loads(output)["files"][0]["path"] == UNPRINTABLE
    else:
        assert ESCAPED in output


@pytest.mark.parametrize(
    "arguments",
    [
        ["check", f"{UNPRINTABLE}.md"],
        ["check", f"--{UNPRINTABLE}"],
        ["build", "--loglik", r"-(y - \eta)^2", "--response", "real", "--name", UNPRINTABLE],
    ],
    ids=["error", "usage", "build"],
)
def test_the_command_escapes_unprintable_characters(arguments, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["symlogit", *arguments])
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)  # main replaces it
    with pytest.raises(SystemExit):
        main()
    assert ESCAPED in "".join(capfd.readouterr())


def test_summary_escapes_names_and_aligns_wide_characters():
    names = [UNPRINTABLE, "收入", "e\u0301", "two\nlines"]
    layout = Layout(UNPRINTABLE, ["term", "estimate"], [[name, "1"] for name in names], [])
    for output in (layout.text(), layout.html()):
        assert is_printable(output)
        assert output.count(ESCAPED) == 2
    assert {get_display_width(line) for line in layout.text().splitlines()[1:]} == {
        len(ESCAPED) + 10
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Δx≥65", r"\ensuremath{\Delta}x\ensuremath{\geq}65"),
        ("größe", r"gr\"{o}{\ss}e"),
        ("e\u0301", r"\'{e}"),
        ("m²", r"m\textsuperscript{2}"),
        ("Доход", "Dokhod"),
        ("中", r"\ifdefined\Umathcode 中\else{[}U+4E2D{]}\fi{}"),
        ("a--b", "a-{}-b"),
    ],
)
def test_latex_names_are_legible(name, expected):
    assert escape_latex(name) == expected


def test_a_latex_summary_with_any_characters_compiles(tmp_path):
    characters = [*LATEX_ESCAPES, *map(chr, range(0x600)), *map(chr, range(0x1E00, 0x2200))]
    characters += [base + accent for accent in LATEX_ACCENTS for base in "aα%\\中"]
    characters += [*map(chr, range(0x2200, 0x20000, 97)), "👩\u200d🔬", "1\ufe0f\u20e3"]
    layout = Layout(UNPRINTABLE, ["term", "z"], [[UNPRINTABLE, "-1"]], [])
    lines = "\n\n".join(map(escape_latex, characters))
    document = (
        rf"\documentclass{{article}}\begin{{document}}{layout.latex()}{lines}\end{{document}}"
    )
    typeset(document, tmp_path)
    assert "Missing character" not in (tmp_path / "d.log").read_text(errors="replace")


def test_a_derivation_keeps_model_and_parameter_names(tmp_path):
    size, income, delta = (sp.Symbol(name, positive=True) for name in ("größe", "收入", "Δ"))
    loglik = -size * (y - eta) ** 2 - income * eta**2 - delta * y**2 + sp.log(size * income * delta)
    derivation = Model(f"Viðmið «A» {UNPRINTABLE}", loglik).derive(method="matrix")
    for output in (derivation.markdown(), derivation.html()):
        assert all(name in output for name in ("Viðmið", "größe", "收入", "x1b"))
    latex = derivation.latex(standalone=True)
    assert all(name in latex for name in (r"gr\"{o}{\ss}e", "U+6536", r"\Delta"))
    typeset(latex, tmp_path)


@pytest.mark.parametrize("terms", [r"\Delta - \delta y", "ж y - д y^2"])
def test_different_letters_in_a_loglik_never_become_one_parameter(terms):
    with pytest.raises(symlogit.SymlogitError, match="would both be named"):
        Model.from_latex("letters", rf"y\eta - e^\eta - {terms}")


@pytest.mark.filterwarnings("error::UserWarning")  # a missing glyph, or a collapsed layout
@pytest.mark.parametrize("plot_format", ["svg", "pdf", "png"])
def test_a_plot_shows_any_name_and_is_replaced_without_force(tmp_path, plot_format):
    rng = np.random.default_rng(0)
    names = pd.Index([UNPRINTABLE, "收入", "$x_{", "long " * 100], dtype=object)
    X = pd.DataFrame(rng.normal(size=(50, 4)), columns=names)
    content = plot(symlogit.model("poisson").compile().fit(X, rng.poisson(3, 50)), plot_format)
    path = tmp_path / f"plot.{plot_format}"
    write_files({path: content})
    if plot_format == "svg":
        assert ElementTree.parse(path).getroot().tag.endswith("svg")
        assert ESCAPED.encode() in content
    write_files({path: "replaced"})
    assert path.read_text() == "replaced"
