"""The checked-in output is fresh, and generated modules stand alone."""

import ast
import difflib
import subprocess
import sys

import numpy as np
import pytest
import sympy as sp
from conftest import ROOT, any_model, trainer
from numpy.testing import assert_allclose
from oracles import sample
from scipy.special import expit, softmax

import symlogit
from symlogit import Model, eta, y
from symlogit.codegen import primitives
from symlogit.codegen.linker import runtime_names


def test_build_proves_the_sources_and_generated_is_fresh(cli, tmp_path):
    result = cli("build")
    assert result.returncode == 0, result.stderr
    verdicts = [line.split()[0] for line in result.stdout.splitlines() if line.startswith("  ")]
    assert (verdicts.count("refuted"), set(verdicts)) == (1, {"proved", "refuted", "wrote"})
    assert "refuted  dl₂ = tr[(∂l₂/∂w)ᵀ (eᵃ ⊙ dw)]" in result.stdout
    fresh = sorted((tmp_path / "generated").iterdir())
    assert [path.name for path in fresh] == sorted(
        path.name for path in (ROOT / "generated").glob("*.*")
    )
    for path in fresh:
        texts = [
            file.read_text("utf-8").splitlines() for file in (ROOT / "generated" / path.name, path)
        ]
        difference = "\n".join(difflib.unified_diff(*texts, lineterm=""))
        assert not difference, f"run `symlogit build` to refresh {path.name}:\n{difference}"


def test_modules_pass_ruff_and_mypy_and_need_only_numpy(tmp_path):
    for name in (
        "logistic",
        "softmax",
        "probit",
        "negative-binomial",
        "ordinal",
        "conditional-logit",
        "zero_inflated_poisson",
    ):
        (tmp_path / f"{name.replace('-', '_')}.py").write_text(any_model(name).generate(), "utf-8")
    for name in ("logistic", "softmax", "poisson"):
        (tmp_path / f"plain_{name}.py").write_text(any_model(name).generate("textbook"), "utf-8")
    for path in tmp_path.iterdir():
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        imported = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        imported += [
            alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names
        ]
        assert {name.split(".")[0] for name in imported} - sys.stdlib_module_names == {"numpy"}
    run_tool(tmp_path, "ruff", "check", "--isolated", "--target-version", "py315", ".")
    # mypy needs 20 s for the runtime's bodies, which are the same text in every module.
    for path in tmp_path.glob("*.py"):
        if path.stem != "logistic":
            path.write_text(remove_runtime_bodies(path.read_text("utf-8")), "utf-8")
    run_tool(tmp_path, "mypy", "--strict", ".")


def run_tool(directory, *arguments):
    command = [sys.executable, "-m", *arguments]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout


def remove_runtime_bodies(source):
    tree = ast.parse(source)
    for definition in tree.body:
        if getattr(definition, "name", None) in runtime_names():
            for node in ast.walk(definition):
                if isinstance(node, ast.FunctionDef):
                    node.body = ast.parse("raise NotImplementedError").body
    return ast.unparse(tree)


@pytest.mark.parametrize("name", ["logistic", "softmax"])
def test_the_gradient_solver_is_the_textbook_update(name):
    X, labels, _ = sample(name, 50)
    design, targets = np.column_stack((np.ones(50), X)), np.eye(3)[labels]
    theta = np.zeros((4, 3 if name == "softmax" else 1))
    for _ in range(7):
        p = softmax(design @ theta, axis=1) if name == "softmax" else expit(design @ theta)
        theta += 0.01 * design.T @ ((targets if name == "softmax" else labels[:, None]) - p)
    options = {"solver": "gradient", "learning_rate": 0.01}
    with pytest.raises(trainer(name).ConvergenceError, match="after 7 iterations") as caught:
        trainer(name).fit(X, labels, max_iter=7, **options)
    assert_allclose(caught.value.fit.parameters, theta.T.ravel(), atol=1e-14)
    assert not trainer(name).fit(X, labels, max_iter=7, must_converge=False, **options).converged
    assert_allclose(
        trainer(name).fit(X, labels, **options).coef, trainer(name).fit(X, labels).coef, atol=1e-3
    )


@pytest.mark.parametrize("name", ["logistic", "softmax", "probit", "poisson", "gamma"])
def test_the_textbook_style_agrees(name):
    X, labels, _ = sample(name)
    fit, fast = (
        any_model(name).compile("textbook").fit(X, labels, l2=0.5, learning_rate=1e-3),
        trainer(name).fit(X, labels, l2=0.5),
    )
    assert_allclose(fit.coef, fast.coef, atol=1e-4)
    assert_allclose(fit.predict(X), fast.predict(X), rtol=1e-3)
    if name in ("logistic", "softmax"):
        assert len(any_model(name).generate("textbook").splitlines()) < 100


def test_the_textbook_style_does_not_take_a_small_column_for_convergence():
    X, labels, _ = sample("logistic")
    with pytest.raises(RuntimeError, match="no convergence"):
        any_model("logistic").compile("textbook").fit(X * [1e-8, 1, 1], labels, max_iter=2000)


def test_a_wrong_rule_writes_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr(
        primitives.Softplus, "fdiff", lambda self, argindex=1: primitives.Sigmoid(-self.args[0])
    )
    model = Model("geometric", y * eta - (y + 1) * sp.log(1 + sp.exp(eta)), response="count")
    with pytest.raises(symlogit.ProofError, match="first derivative"):
        symlogit.build([model], tmp_path)
    assert not list(tmp_path.iterdir())


def test_other_files_are_not_overwritten(cli, tmp_path):
    (tmp_path / "mine.py").write_text("print('mine')")
    result = cli("generate", "logistic", "-o", "mine.py")
    assert (result.returncode, (tmp_path / "mine.py").read_text()) == (2, "print('mine')")
    assert "--force" in result.stderr
    assert cli("generate", "logistic", "-o", "mine.py", "--force").returncode == 0
    assert cli("generate", "poisson", "-o", "mine.py").returncode == 0


def test_an_unknown_model_gives_one_message(cli):
    result = cli("derive", "logistc")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "did you mean logistic?" in result.stderr
