import shutil
import subprocess

import pytest
import sympy as sp
from conftest import any_model, example_models

import symlogit
from symlogit import Model, eta, y
from symlogit.models.catalogue import CATALOGUE

EVERY = [*CATALOGUE, *example_models()]


def typeset(text, folder, engine="pdflatex"):
    """TeX's log."""
    if not shutil.which(engine):
        pytest.skip(f"{engine} is not installed")
    (folder / "d.tex").write_text(text)
    command = [engine, "-interaction=nonstopmode", "-halt-on-error", "d.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-800:]
    return done.stdout


@pytest.mark.parametrize("method", ["element", "matrix"])
@pytest.mark.parametrize("name", EVERY)
def test_the_emitted_text_is_proved_again_and_fits_the_page(name, method, tmp_path):
    derivation = any_model(name).derive(method, hessian=True)
    text = derivation.latex(standalone=True)
    verdicts = [step.verdict for step in symlogit.check_text(text, "latex").steps]
    assert set(verdicts) == {"proved"}
    # The checker takes "the probabilities sum to 1" for a statement of fact.
    assert len(verdicts) >= derivation.steps - 1 > 10
    assert "Overfull" not in typeset(text, tmp_path)


@pytest.mark.parametrize("name", ["logistic", "softmax"])
def test_another_notation_is_proved_again_as_markdown(name):
    notation = {"parameter": "w", "rows": "superscript", "objective": "cost", "reduction": "mean"}
    text = any_model(name).derive(hessian=True, language="zh", **notation).markdown()
    assert {step.verdict for step in symlogit.check_text(text, "markdown").steps} == {"proved"}


def test_chinese_compiles(tmp_path):
    text = any_model("logistic").derive(language="zh").latex(standalone=True)
    assert "Overfull" not in typeset(text, tmp_path, "xelatex")


def test_special_characters_stay_text(tmp_path):
    scale = sp.Symbol(r"s}$%\input{x}<i>&", positive=True)
    model = Model(r"<script>50% of \input{x} $_#&", -(((y - eta) / scale) ** 2) - sp.log(scale))
    derivation = model.derive()
    for text in (derivation.html(), derivation.markdown()):
        assert "<script>" not in text.replace(r"\<", "")
        assert "<i>" not in text
    assert r"\input" not in derivation.latex()
    typeset(derivation.latex(standalone=True), tmp_path)


def test_a_template_folder_replaces_a_layout(tmp_path):
    (tmp_path / "derivation.md.jinja").write_text("my layout")
    assert any_model("poisson").derive(templates=tmp_path).markdown().strip() == "my layout"


@pytest.mark.parametrize("name", ["probit", "ordinal"])
def test_only_quantities_that_occur_get_a_name(name):
    assert r"\mu" not in any_model(name).derive(hessian=True).latex()
