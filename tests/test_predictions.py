"""Predictions of losses, predictions out of range, offsets and pandas indexes."""

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from conftest import trainer
from numpy.testing import assert_allclose, assert_array_equal
from oracles import sample
from scipy import special, stats

from symlogit import K, Model, eta, thresholds, y

j = sp.Symbol("j", integer=True)
X, LABELS, _ = sample("logistic", 400)


def sigmoid(x):
    return 1 / (1 + sp.exp(-x))


@pytest.mark.parametrize(
    ("loglik", "inverse_link"),
    [
        (r"3y\log\sigma(\eta) + (1-y)\log(1-\sigma(\eta))", special.expit),
        (r"(0.8y+0.1)\log\sigma(\eta) + (0.9-0.8y)\log\sigma(-\eta)", special.expit),
        (r"y\log\Phi(-\eta) + 4(1-y)\log\Phi(\eta)", lambda score: stats.norm.cdf(-score)),
    ],
    ids=["weighted", "smoothed", "reversed-probit"],
)
def test_a_binary_loss_predicts_the_probability_inside_its_logarithms(loglik, inverse_link):
    fit = Model.from_latex("loss", loglik, "binary").compile().fit(X, LABELS)
    expected = inverse_link(fit.decision_function(X))
    assert_allclose(fit.predict_proba(X)[:, 1], expected)
    assert_array_equal(fit.predict(X), expected > 0.5)


def test_a_loss_without_a_probability_asks_for_a_mean():
    model = Model.from_latex("weighted", r"3y\eta - (1+2y)\log(1+e^\eta)", "binary")
    for method in ("predict", "predict_proba"):
        with pytest.raises(ValueError, match="give the model a mean"):
            getattr(model.compile().fit(X, LABELS), method)(X)
    fit = model.replace(mean=sigmoid(eta)).compile().fit(X, LABELS)
    expected = trainer("logistic").fit(X, LABELS, sample_weight=1 + 2 * LABELS)
    assert_allclose(fit.predict_proba(X), expected.predict_proba(X), atol=1e-6)


def test_a_margin_loss_predicts_labels_but_no_probabilities():
    fit = Model.from_latex("exponential", r"-e^{-(2y-1)\eta}", "binary").compile().fit(X, LABELS)
    assert_array_equal(fit.predict(X), fit.decision_function(X) > 0)
    with pytest.raises(ValueError, match="mean"):
        fit.predict_proba(X)


def test_class_losses_predict_their_softmax_or_only_labels():
    X, labels, _ = sample("softmax")
    normalizer = sp.log(sp.Sum(sp.exp(eta[j]), (j, 1, K)))
    smoothed = eta[y] * 9 / 10 + sp.Sum(eta[j], (j, 1, K)) / (10 * K) - normalizer
    fit = Model("smoothed", smoothed, "categorical").compile().fit(X, labels)
    assert_allclose(fit.predict_proba(X), special.softmax(fit.decision_function(X), axis=1))
    one_vs_rest = eta[y] - sp.Sum(sp.log(1 + sp.exp(eta[j])), (j, 1, K))
    fit = Model("one-vs-rest", one_vs_rest, "categorical").compile().fit(X, labels)
    assert_array_equal(fit.predict(X), fit.decision_function(X).argmax(axis=1))
    with pytest.raises(ValueError, match="mean"):
        fit.predict_proba(X)


def test_an_ordinal_loss_takes_its_probabilities_from_its_mean():
    X, labels, _ = sample("ordinal")
    probability = sigmoid(thresholds[y] - eta) - sigmoid(thresholds[y - 1] - eta)
    model = Model("doubled", 2 * sp.log(probability), "ordinal")
    with pytest.raises(ValueError, match="mean"):
        model.compile().fit(X, labels).predict_proba(X)
    fit = model.replace(mean=probability).compile().fit(X, labels)
    expected = trainer("ordinal").fit(X, labels).predict_proba(X)
    assert_allclose(fit.predict_proba(X), expected, atol=1e-6)


def test_a_probability_above_one_is_an_error_in_predictions_and_in_the_fit():
    module = Model.from_latex("risk", r"y\eta + (1-y)\log(1-e^\eta)", "binary").compile()
    x, labels = np.repeat([[0.0], [1.0]], 50, axis=0), np.arange(100) % 50 < np.repeat([10, 20], 50)
    fit = module.fit(x, labels)
    assert_allclose(np.exp(fit.parameters), [0.2, 2.0], rtol=1e-6)
    for method in (fit.predict, fit.predict_proba):
        with pytest.raises(ValueError, match="1.6 at row 1"):
            method([[0.0], [3.0]])
    with pytest.raises(ValueError, match="outside the range of y, at row 100"):
        module.fit(np.vstack((x, [[4.0]])), np.append(labels, True))


def test_a_negative_mean_of_counts_is_an_error():
    module = Model.from_latex("additive", r"y\log\eta - \eta", "count").compile()
    fit = module.fit([[0.0], [0.0], [1.0], [1.0]], [1, 3, 5, 7], tol=1e-14)
    assert fit.predict([[0.5]]) == pytest.approx(4)
    with pytest.raises(ValueError, match="-2 at row 0"):
        fit.predict([[-1.0]])


def test_a_fit_with_an_offset_needs_one_to_predict():
    fit = trainer("logistic").fit(X, LABELS, offset=X[:, 0])
    restored = trainer("logistic").Fit.from_json(fit.to_json())
    for method in (fit.predict, fit.decision_function, restored.predict_proba):
        with pytest.raises(ValueError, match="offset"):
            method(X)
    assert_allclose(fit.decision_function(X, offset=0), X @ fit.coef + fit.intercept)


@pytest.mark.parametrize("argument", ["y", "sample_weight", "offset", "clusters"])
def test_a_misaligned_pandas_index_is_an_error(argument):
    values = {"y": pd.Series(LABELS), argument: pd.Series(LABELS)[::-1]}
    with pytest.raises(ValueError, match=f"index of {argument} differs from that of X at row 0"):
        trainer("logistic").fit(pd.DataFrame(X), **values)


def test_long_integer_labels_in_a_list_stay_distinct():
    clusters = np.arange(400) % 20
    short, long = (
        trainer("logistic").fit(X, LABELS, covariance="cluster", clusters=ids).se
        for ids in (clusters, [2**63 - 10 + int(index) for index in clusters])
    )
    assert_allclose(long, short)


def test_soft_labels_are_not_read_as_two_classes():
    with pytest.raises(ValueError, match="not probabilities"):
        trainer("logistic").pointwise([0.1, 0.9], [0.0, 0.0])
    with pytest.raises(ValueError, match="not probabilities"):
        trainer("logistic").fit(X, 0.1 + 0.8 * LABELS)


def test_pointwise_pairs_a_column_of_scores_with_a_vector_of_labels():
    gradient = trainer("logistic").pointwise(LABELS, X[:, :1])[1]
    assert_allclose(gradient, special.expit(X[:, :1]) - LABELS[:, None])


def test_a_frame_of_one_ordered_column_keeps_its_order():
    X, codes, _ = sample("ordinal")
    labels = pd.DataFrame({"y": pd.Categorical(codes, [3, 2, 1, 0], ordered=True)})
    assert trainer("ordinal").fit(X, labels).classes.tolist() == [3, 2, 1, 0]
