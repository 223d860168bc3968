"""Stored and pickled fits, also from earlier releases."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from conftest import ROOT, trainer
from numpy.testing import assert_allclose
from oracles import sample

from symlogit import Model, eta, y

# Each file was written, with its predictions, by the first release of that format.
STORED_FITS = {
    (version, name): entry
    for version in (1, 2)
    for name, entry in json.loads(
        (ROOT / f"tests/data/fits-format-{version}.json").read_text()
    ).items()
}


@pytest.mark.parametrize(("version", "name"), STORED_FITS)
def test_a_stored_fit_opens_whole_and_predicts_as_before(version, name):
    entry = STORED_FITS[version, name]
    fit = trainer(name).Fit.from_json(json.dumps(entry["fit"]))
    assert json.loads(fit.to_json()) == entry["fit"]
    assert entry["fit"]["version"] == version
    X, options = [[-2.0], [0.25], [1.5]], {"groups": [0] * 3} if "conditional" in name else {}
    assert_allclose(fit.predict(X, **options), entry["predictions"], rtol=1e-12)
    if "probabilities" in entry:
        assert_allclose(fit.predict_proba(X, **options), entry["probabilities"], rtol=1e-12)
    assert "observations" in fit.summary()


def test_format_1_keeps_text_labels_column_names_and_the_covariance():
    text = (ROOT / "tests/data/fit-format-1.json").read_text()
    fit = trainer("ordinal").Fit.from_json(text)
    assert fit.to_json() == text
    assert fit.predict(pd.DataFrame({"dose": [-9.0, 9.0]})).tolist() == ["low", "high"]


def make_huber(delta):
    size = abs(y - eta)
    return -sp.Piecewise((size**2 / 2, size <= delta), (delta * (size - delta / 2), True))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (y * eta - 6 * sp.log(1 + sp.exp(eta)), y * eta - 60 * sp.log(1 + sp.exp(eta))),
        (make_huber(sp.Integer(1000)), make_huber(sp.Integer(2000))),
    ],
    ids=["constant", "distant-threshold"],
)
def test_another_likelihood_of_the_same_name_refuses_the_fit(first, second):
    fit = Model("custom", first).compile().fit(np.arange(6.0)[:, None], [1, 0, 2, 3, 2, 5])
    with pytest.raises(ValueError, match="another likelihood named 'custom'"):
        Model("custom", second).compile().Fit.from_json(fit.to_json())


def test_another_spelling_of_the_likelihood_opens_the_fit():
    X, labels, _ = sample("logistic")
    fit = trainer("logistic").fit(X, labels)
    module = Model.from_latex("logistic", r"y\eta - \log(1 + e^\eta)", "binary").compile()
    assert_allclose(module.Fit.from_json(fit.to_json()).predict_proba(X), fit.predict_proba(X))


def test_variable_width_text_labels_round_trip():
    X, codes, _ = sample("logistic")
    fit = trainer("logistic").fit(X, np.array(["a", "b"], np.dtypes.StringDType())[codes])
    assert trainer("logistic").Fit.from_json(fit.to_json()).classes.tolist() == ["a", "b"]


def test_a_fit_and_an_error_unpickle_in_another_process():
    module, (X, counts, _) = trainer("poisson"), sample("poisson")
    fit = module.fit(X, counts)
    with pytest.raises(module.ConvergenceError) as caught:
        module.fit(X, counts, max_iter=1)
    script = (
        "import pickle, sys; fit, error, X = pickle.load(sys.stdin.buffer); "
        "print(fit.predict(X).sum(), error.fit.n_iter, error)"
    )
    payload = pickle.dumps((fit, caught.value, X))
    result = subprocess.run([sys.executable, "-c", script], input=payload, capture_output=True)
    total, iteration_count, message = result.stdout.decode().split(maxsplit=2)
    assert (float(total), iteration_count) == (pytest.approx(counts.sum()), "1")
    assert message.startswith("no convergence")
