"""Run the manual. Only the `sh` blocks, which install the project, are left to `.ci/run`."""

import json
import re
import shlex
import shutil

import pytest
from conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_the_links_resolve(page, cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for session in re.split(r"(?m)^\$ symlogit ", "".join(blocks(page, "console")))[1:]:
        command, *shown = session.splitlines()
        done = cli(*shlex.split(command))
        has_a_slip = command.startswith("check examples")
        assert done.returncode == has_a_slip, done.stderr
        assert all(line.removesuffix("…") in done.stdout for line in shown)
    exec("\n".join(blocks(page, "python")), {})
    for target in re.findall(r"\]\(([\w./-]+)\)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_readme_quotes_the_generated_derivation():
    (quoted,) = re.findall(r"(?s)\$\$.*?\$\$", PAGES[0].read_text())
    assert quoted in (ROOT / "generated/logistic.md").read_text()


def test_the_notebook_runs_and_each_result_renders(monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    names, results = {}, []
    for cell in json.loads((ROOT / "examples/tour.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"][:-1]), names)
            results.append(eval(cell["source"][-1], names))
    report, derivation, fit = results
    assert [step.verdict for step in report.steps] == ["proved", "proved"]
    assert "proved" in report._repr_html_()
    assert r"\partial" in derivation._repr_markdown_()
    assert "<table>" in fit._repr_html_()
    assert fit.coef == pytest.approx([0.5, -0.25], abs=0.1)
