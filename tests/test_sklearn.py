import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import any_model
from numpy.testing import assert_allclose
from oracles import sample
from sklearn import config_context
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from symlogit.sklearn import Classifier, Regressor


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [Classifier(), Classifier("logistic"), Classifier("probit"), Regressor(), Regressor("poisson")],
    ids=repr,
)
def test_the_estimator_checks_pass(estimator):
    results = check_estimator(estimator)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("load", [load_iris, load_breast_cancer])
@pytest.mark.parametrize(
    "options", [{}, {"alpha": 10.0, "class_weight": "balanced"}, {"alpha": 5.0, "l1_ratio": 0.5}]
)
def test_it_replaces_logistic_regression(load, options):
    X, y = load(return_X_y=True, as_frame=True)
    X = (X - X.mean()) / X.std()
    ours = Classifier(**options).fit(X, y)
    theirs = LogisticRegression(tol=1e-12, solver="newton-cd-gram", max_iter=1000, **options).fit(
        X, y
    )
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)


def test_a_searched_pipeline_loads_in_another_process():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), Classifier("softmax"))
    search = GridSearchCV(pipeline, {"classifier__l2": [0.1, 1e4]}, scoring="neg_log_loss").fit(
        X, y
    )
    assert search.best_params_ == {"classifier__l2": 0.1}
    script = "import pickle, sys; m, X = pickle.load(sys.stdin.buffer); print(m.predict(X).sum())"
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps((search, X)), capture_output=True
    )
    assert int(done.stdout) == search.predict(X).sum()


X, LABELS, _ = sample("logistic")


def test_the_default_regressor_is_ridge():
    X, y = load_diabetes(return_X_y=True)
    assert_allclose(Regressor().fit(X, y).predict(X), Ridge().fit(X, y).predict(X))


@pytest.mark.filterwarnings("ignore:the likelihood is highest at the edge")
def test_the_default_penalty_does_not_flatten_a_model_in_the_units_of_y():
    X, y = load_diabetes(return_X_y=True)
    assert Regressor(any_model("student_t")).fit(X, y).score(X, y) > 0.5


def test_an_unpenalised_regressor_fits_exact_data():
    assert_allclose(Regressor(l2=0).fit(X, X @ [1.0, 2, 3]).coef_, [1, 2, 3])


def test_weights_that_leave_one_class_predict_that_class():
    assert_allclose(Classifier().fit(X, LABELS, LABELS).predict_proba(X)[:, 1], 1, atol=1e-6)


def test_c_is_the_inverse_of_alpha_and_conflicts_are_errors():
    coefs = [Classifier(**options).fit(X, LABELS).coef_ for options in ({"C": 0.1}, {"alpha": 10})]
    assert_allclose(*coefs)
    for options in ({"C": 2, "alpha": 3}, {"l2": 2, "alpha": 3}, {"l1": 2, "l1_ratio": 0.5}):
        with pytest.raises(ValueError, match="pass only one"):
            Classifier(**options).fit(X, LABELS)


@pytest.mark.parametrize("form", ["series", "categorical", "unused-category"])
def test_ordered_labels_give_sorted_classes_and_columns(form):
    X, codes, _ = sample("ordinal")
    names = ["none", "low", "mid", "high", *["top"] * (form == "unused-category")]
    labels = pd.Categorical.from_codes(codes, names, ordered=True)
    estimator = Classifier("ordinal").fit(X, pd.Series(labels) if form == "series" else labels)
    assert estimator.classes_.tolist() == ["high", "low", "mid", "none"]
    expected = Classifier("ordinal").fit(X, codes).predict_proba(X)
    assert_allclose(estimator.predict_proba(X), expected[:, [3, 1, 2, 0]])
    best = estimator.decision_function(X).argmax(axis=1)
    assert (estimator.classes_[best] == estimator.predict(X)).all()


def test_a_class_of_weight_zero_keeps_its_column():
    X, labels, _ = sample("softmax")
    options = {"class_weight": {0: 1, 1: 0, 2: 2}}
    expected = LogisticRegression(tol=1e-10, max_iter=1000, **options).fit(X, labels)
    estimator = Classifier(**options).fit(X, labels)
    assert_allclose(estimator.predict_proba(X), expected.predict_proba(X), atol=1e-5)
    assert_allclose(estimator.coef_, expected.coef_, atol=1e-4)


def test_predictions_follow_assigned_and_sparsified_coefficients():
    estimator = Classifier().fit(X, LABELS)
    estimator.coef_, estimator.intercept_ = np.array([[1.0, 0, 0]]), np.array([2.0])
    assert_allclose(estimator.sparsify().decision_function(X), X[:, 0] + 2)


@pytest.mark.parametrize("options", [{"l1": 1.0, "l2": 0.0}, {"l1_ratio": 1.0}])
def test_select_from_model_keeps_every_nonzero_l1_coefficient(options):
    selector = SelectFromModel(Classifier(**options)).fit(X * [0.2, 5, 5], LABELS)
    assert selector.get_support().sum() == np.count_nonzero(selector.estimator_.coef_) > 1


def test_max_iter_warns_and_a_warm_start_continues():
    estimator = Classifier(max_iter=1, warm_start=True)
    with pytest.warns(ConvergenceWarning):
        for _ in range(6):
            estimator.fit(X, LABELS)
    assert_allclose(estimator.coef_, Classifier().fit(X, LABELS).coef_, atol=1e-6)
    assert estimator.n_iter_.shape == (1,)


def test_routed_groups_go_to_the_splitter_and_an_offset_to_the_score():
    X, counts, _ = sample("poisson")
    with config_context(enable_metadata_routing=True):
        cross_validate(Classifier(), X, LABELS, cv=GroupKFold(3), params={"groups": counts})
        estimator = Regressor("poisson").set_fit_request(offset=True).set_score_request(offset=True)
        scores = cross_validate(estimator, X, counts, params={"offset": np.full(len(X), 9.0)})
    expected = cross_validate(Regressor("poisson"), X, counts)
    assert_allclose(scores["test_score"], expected["test_score"], atol=1e-6)
