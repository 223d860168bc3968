"""Penalties, frames, storage, memory and threads."""

import multiprocessing
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import trainer
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression

logistic = trainer("logistic")


def data(rows, columns, classes=2, density=1.0):
    rng = np.random.default_rng(rows + columns)
    X = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < density)
    scores = X[:, :5] @ rng.normal(size=(5, classes))
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


@pytest.mark.parametrize("l2", [0.0, 2.0])
@pytest.mark.parametrize(
    ("rows", "columns", "classes", "density"),
    [(300, 20, 2, 1), (80, 600, 2, 1), (40_000, 30, 2, 1), (2000, 900, 2, 0.05), (400, 15, 3, 1)],
)
def test_l1_satisfies_its_optimality_conditions(rows, columns, classes, density, l2):
    X, y = data(rows, columns, classes, density)
    l1, module = 0.4 * rows**0.5 * density**0.5, trainer("logistic" if classes == 2 else "softmax")
    fit = module.fit(sparse.csr_array(X) if density < 1 else X, y, l1=l1, l2=l2, tol=1e-12)
    scores = X @ fit.coef.T + fit.intercept
    if classes == 2:
        residuals = special.expit(scores) - y
    else:
        residuals = special.softmax(scores, axis=1) - np.eye(classes)[y]
    slopes, used = residuals.T @ X + l2 * fit.coef, fit.coef != 0
    assert 0 < used.sum() < used.size
    assert_allclose(slopes[used], -l1 * np.sign(fit.coef[used]), rtol=1e-3)
    assert (abs(slopes[~used]) <= l1 * 1.001).all()


def test_l1_matches_scikit_learn_and_the_path_matches_single_fits():
    X, y = data(300, 20)
    fits = logistic.path(X, y, count=10)
    assert not fits[0].coef.any()
    assert_allclose(fits[3].coef, logistic.fit(X, y, l1=fits[3].l1).coef, atol=1e-4)
    peer = LogisticRegression(alpha=fits[3].l1, l1_ratio=1, solver="saga", tol=1e-10, max_iter=9999)
    assert_allclose(fits[3].coef, peer.fit(X, y).coef_[0], atol=1e-4)
    assert_array_equal(fits[3].coef == 0, peer.coef_[0] == 0)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_are_matched_by_name(library):
    X, y = data(200, 5)
    frame = library.DataFrame(dict(zip("abcde", X.T, strict=True)))
    fit = logistic.fit(frame, y)
    assert_allclose(fit.predict_proba(frame[list("edcba")]), fit.predict_proba(X))
    with pytest.raises(ValueError, match=r"lacks the columns \['e'\]"):
        fit.predict(frame[list("abcd")])


def test_summaries_keep_names_as_text_and_hide_invalid_tests():
    X, y = data(200, 5)
    frame = pd.DataFrame(X, columns=["<b>", "a_%", "c", "d", "e"])
    fit = logistic.fit(frame, y, covariance="robust")
    assert "&lt;b&gt;" in fit.summary("html")
    assert r"a\_\%" in fit.summary("latex")
    assert "p" in fit.summary().layout.header
    assert "p" not in logistic.fit(frame, y, l2=1, covariance="observed").summary().layout.header


def extra_memory(X, y, **options):
    tracemalloc.start()
    logistic.fit(X, y, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / X.nbytes


@pytest.mark.parametrize("kind", ["plain", "single", "fortran", "mapped"])
def test_a_large_fit_needs_little_memory(kind, tmp_path):
    X, y = data(400_000, 60)
    X = {"single": X.astype(np.float32), "fortran": np.asfortranarray(X)}.get(kind, X)
    if kind == "mapped":
        np.save(tmp_path / "X.npy", X)
        X = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert extra_memory(X, y, l2=1.0) < 0.15


def test_wide_single_precision_data_is_not_converted_whole():
    X, y = data(400, 50_000)
    assert extra_memory(X.astype(np.float32), y, l2=1.0) < 0.3


def test_the_lasso_does_not_copy_a_large_share_of_the_columns():
    X, y = data(16_000, 2000)
    assert extra_memory(X, y, l1=70.0) < 0.15


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_threads_survive_a_fork():
    X, y = data(100_000, 20)
    before, context = logistic.fit(X, y).coef, multiprocessing.get_context("fork")
    results = context.Queue()
    context.Process(target=lambda: results.put(logistic.fit(X, y).coef), daemon=True).start()
    assert_array_equal(results.get(timeout=60), before)
