"""The boosting objective against the libraries' own objectives."""

import pickle

import lightgbm
import numpy as np
import pytest
import xgboost
from conftest import any_model
from numpy.testing import assert_allclose
from oracles import sample
from scipy import special

from symlogit.boosting import make_objective

X, LABELS, _ = sample("logistic", 400)
WEIGHTS = 1.0 + 9 * LABELS


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
def test_lightgbm_grows_the_trees_of_its_own_objective(weights):
    options = {"boost_from_average": False, "n_jobs": 1, "verbose": -1}

    def compute_scores(objective):
        estimator = lightgbm.LGBMClassifier(objective=objective, n_estimators=3, **options)
        estimator = pickle.loads(pickle.dumps(estimator.fit(X, LABELS, sample_weight=weights)))
        data = lightgbm.Dataset(X, LABELS, weight=weights)
        booster = lightgbm.train({"objective": objective, **options}, data, 3)
        return [model.predict(X, raw_score=True) for model in (estimator, booster)]

    assert_allclose(compute_scores(make_objective("logistic")), compute_scores("binary"), atol=1e-5)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
def test_xgboost_grows_the_trees_of_its_own_objective(weights):
    data, options = xgboost.DMatrix(X, LABELS, weight=weights), {"base_score": 0.0, "nthread": 1}
    expected = xgboost.train(options | {"objective": "reg:squarederror"}, data, 3).predict(data)
    objective = make_objective("gaussian")
    assert_allclose(
        xgboost.train(options, data, 3, obj=objective).predict(data), expected, atol=1e-6
    )
    estimator = xgboost.XGBRegressor(objective=objective, n_estimators=3, base_score=0.0, n_jobs=1)
    assert_allclose(estimator.fit(X, LABELS, sample_weight=weights).predict(X), expected, atol=1e-6)


def test_several_classes_get_the_diagonal_of_the_hessian():
    X, labels, _ = sample("softmax", 400)
    probabilities = special.softmax(X, axis=1)
    gradient, hessian = make_objective("softmax")(labels.astype(np.float32), X, WEIGHTS)
    assert_allclose(gradient, WEIGHTS[:, None] * (probabilities - np.eye(3)[labels]))
    assert_allclose(hessian, WEIGHTS[:, None] * probabilities * (1 - probabilities))
    options = {"objective": make_objective("softmax"), "n_estimators": 10, "n_jobs": 1}
    assert xgboost.XGBClassifier(**options).fit(X, labels).score(X, labels) > 0.7
    booster = lightgbm.LGBMClassifier(verbose=-1, **options).fit(X, labels)
    assert (booster.predict(X, raw_score=True).argmax(axis=1) == labels).mean() > 0.55


@pytest.mark.parametrize("estimator_class", [xgboost.XGBRegressor, lightgbm.LGBMRegressor])
def test_large_counts_converge_from_a_score_of_zero(estimator_class):
    counts = np.random.default_rng(0).poisson(np.exp(7 + 0.5 * X[:, 0]))
    estimator = estimator_class(objective=make_objective("poisson"), n_jobs=1, verbosity=0)
    assert np.abs(estimator.fit(X, counts).predict(X) - np.log(counts)).mean() < 0.05


def test_a_nonconvex_loss_gets_positive_curvatures():
    scores = np.linspace(-30, 30, 121)
    assert (make_objective(any_model("focal"))(np.ones(121), scores)[1] > 0).all()


def test_extra_parameters_need_values():
    with pytest.raises(ValueError, match="alpha"):
        make_objective("negative-binomial")
    gradient = make_objective("negative-binomial", alpha=0.5)([3.0], [0.0])[0]
    assert gradient == pytest.approx((1 - 3) / 1.5)
