import ast
import pickle
import subprocess
import sys

import numpy as np
import pytest
import sympy as sp
from conftest import ROOT, import_file, trainer
from numpy.testing import assert_allclose
from scipy import optimize, stats

import symlogit
from symlogit import Model, SymlogitError, eta, y

RNG = np.random.default_rng(5)
X = RNG.normal(size=(600, 3))
SCORE = X @ [0.5, -0.3, 0.2] + 0.4

# LaTeX, the response, positive parameters, SciPy's distribution, and true parameters.
FAMILIES = {
    "gumbel": (
        r"-\log s - \frac{y-\eta}{s} - e^{-(y-\eta)/s}",
        "real",
        ["s"],
        lambda eta, s: stats.gumbel_r(eta, s),
    ),
    "inverse gaussian": (
        r"\frac12\log\frac{\lambda}{2\pi y^3} - \frac{\lambda(y-e^\eta)^2}{2e^{2\eta}y}",
        "positive",
        [r"\lambda"],
        lambda eta, shape: stats.invgauss(np.exp(eta) / shape, scale=shape),
    ),
    "log-logistic": (
        r"\log k - \eta + (k-1)(\log y - \eta) - 2\log(1 + (y e^{-\eta})^k)",
        "positive",
        ["k"],
        lambda eta, k: stats.fisk(k, scale=np.exp(eta)),
    ),
    "cauchy": (
        r"-\log(\pi\gamma) - \log\left(1 + \left(\frac{y-\eta}{\gamma}\right)^2\right)",
        "real",
        ["gamma"],
        lambda eta, scale: stats.cauchy(eta, scale),
    ),
    "hyperbolic secant": (
        r"-\log\cosh((y-\eta)/s) - \log(\pi s)",
        "real",
        ["s"],
        lambda eta, s: stats.hypsecant(eta, s),
    ),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_latex_likelihood_agrees_with_scipy(name):
    latex, response, positive, family = FAMILIES[name]
    values = family(SCORE, 2.0).rvs(random_state=1)
    fit = Model.from_latex(name, latex, response, positive=positive).compile().fit(X, values)

    def loss(p):
        return -family(X @ p[1:4] + p[0], np.exp(p[4])).logpdf(values).sum()

    best = optimize.minimize(loss, [0.4, 0.5, -0.3, 0.2, 0.7])
    assert_allclose(fit.parameters, [*best.x[:4], np.exp(best.x[4])], atol=1e-4)
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-6)


def test_a_score_that_is_linear_in_y_gives_the_mean():
    counts = RNG.poisson(np.exp(SCORE))
    fit = Model.from_latex("p", r"y\eta - e^\eta - \log y!", "count").compile().fit(X, counts)
    assert_allclose(fit.predict(X), np.exp(X @ fit.coef + fit.intercept))


@pytest.mark.parametrize(
    ("latex", "message"),
    [
        (r"y \operatorname{foo}(\eta)", r"foo is not a known function\n.*\n    \^"),
        (r"y\eta - \log(1 + e^\eta", "never closed"),
        (r"y - \theta", "does not depend on the predictor"),
        (r"y + \sqrt{-1 - \eta^2}", "not a real number"),
    ],
)
def test_a_bad_formula_is_explained(latex, message):
    with pytest.raises(SymlogitError, match=message):
        Model.from_latex("m", latex)


def test_the_command_takes_latex_and_scripts(cli, tmp_path):
    focal = (
        r"y(1-\sigma(\eta))^\gamma\log\sigma(\eta) + (1-y)\sigma(\eta)^\gamma\log(1-\sigma(\eta))"
    )
    typed = ["--loglik", focal, "--response", "binary", "--constant", r"\gamma=2"]
    for name, source in {"a": typed, "b": [f"{ROOT}/examples/likelihoods.py:focal"]}.items():
        assert cli("generate", *source, "-o", f"{name}.py").returncode == 0
    first, second = (import_file(tmp_path / name) for name in ("a.py", "b.py"))
    labels = SCORE > 0
    assert_allclose(first.pointwise(labels, X[:, 0]), second.pointwise(labels, X[:, 0]))
    failed = cli("generate", f"{ROOT}/examples/likelihoods.py:vocal")
    assert failed.returncode == 2
    assert "likelihoods.py:focal" in failed.stderr
    assert "conditional-logit" in cli("models").stdout


def test_a_slip_in_a_document_is_reported_but_cannot_reach_the_trainer(cli, tmp_path):
    done = cli("generate", ROOT / "examples/notes.md", "-o", "mine.py")
    assert done.returncode == 0
    assert "notes.md:6: took" in done.stderr
    assert "refuted" in done.stderr
    labels = SCORE + RNG.logistic(size=len(X)) > 0
    fit = import_file(tmp_path / "mine.py").fit(X, labels)
    assert_allclose(fit.parameters, trainer("logistic").fit(X, labels).parameters, atol=1e-6)


def test_a_document_of_classes_with_a_mean_cost_and_a_penalty(tmp_path):
    (tmp_path / "n.md").write_text(
        r"$y_i \in \{1,\dots,K\}$, $z_{ik} = w_k^T x_i + b_k$, "
        r"$p_{ik} = \frac{e^{z_{ik}}}{\sum_{j=1}^K e^{z_{ij}}}$ "
        r"$$J = -\frac1m\sum_{i=1}^m\sum_{k=1}^K 1\{y_i=k\}\log p_{ik}"
        r" + \lambda\sum_{k=1}^K \|w_k\|^2$$"
    )
    model, labels = symlogit.model(tmp_path / "n.md"), RNG.integers(3, size=len(X))
    assert "penalty is left out" in model.origin
    expected = trainer("softmax").fit(X, labels)
    assert_allclose(model.compile().fit(X, labels).coef, expected.coef, atol=1e-6)


def test_several_objectives_are_listed(tmp_path):
    path = tmp_path / "n.md"
    path.write_text(
        r"$$S = \sum_{i=1}^n (y_i - w^T x_i)^2$$ $$J = \frac{1}{2n} S$$ "
        r"$$Q = \sum_{i=1}^n (y_i - w^T x_i)^4$$"
    )
    with pytest.raises(SymlogitError, match=r"--objective\n.*S.*\n.*Q[^\n]*$"):
        symlogit.model(path)
    assert "took Q" in symlogit.model(path, objective="Q").origin


@pytest.mark.parametrize("name", ['"""\nimport os\n#', "np", "l2", "lambda", "x\\", "coef"])
def test_names_cannot_inject_code(name):
    scale = sp.Symbol(name, positive=True)
    model = Model(name, -(((y - eta) / scale) ** 2) / 2 - sp.log(scale))
    imports = [n for n in ast.walk(ast.parse(model.generate())) if isinstance(n, ast.Import)]
    assert len(imports) == sum(
        isinstance(n, ast.Import)
        for n in ast.walk(ast.parse(symlogit.model("gaussian").generate()))
    )
    values = SCORE + np.random.default_rng(0).normal(size=len(X))
    fit = model.compile().fit(X, values)
    assert_allclose(fit.parameters, trainer("gaussian").fit(X, values).parameters, atol=1e-5)


def test_a_model_pickles():
    model = symlogit.model("softmax")
    assert pickle.loads(pickle.dumps(model)).generate() == model.generate()


def test_focal_loss_trains_xgboost():
    done = subprocess.run(
        [sys.executable, ROOT / "examples/boosting.py"], capture_output=True, text=True, check=True
    )
    assert float(done.stdout.split()[-1]) > 0.88


def test_a_response_with_an_upper_limit():
    a, b = r"f\sigma(\eta)", r"f(1-\sigma(\eta))"
    latex = rf"\log\binom{{10}}{{y}} + \log B(y + {a}, 10 - y + {b}) - \log B({a}, {b})"
    p = stats.logistic.cdf(SCORE)
    counts = stats.betabinom.rvs(10, 4 * p, 4 * (1 - p), random_state=0)
    fit = Model.from_latex("beta-binomial", latex, "count", positive=["f"]).compile().fit(X, counts)
    p, f = stats.logistic.cdf(fit.decision_function(X)), fit.extra["f"]
    assert fit.loglik == pytest.approx(stats.betabinom.logpmf(counts, 10, f * p, f * (1 - p)).sum())
    assert f == pytest.approx(4, abs=0.7)
