"""Sampling weights against statsmodels, and their independence of scale."""

import numpy as np
import pytest
import statsmodels.api as sm
from conftest import trainer
from numpy.testing import assert_allclose
from oracles import sample

X, LABELS, _ = sample("logistic", 400)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 3, 400)
CLUSTERS = np.arange(400) // 16


def fit_peer(weights):
    model = sm.GLM(LABELS, sm.add_constant(X), sm.families.Binomial(), var_weights=weights)
    return model.fit(cov_type="HC0")


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("covariance", ["observed", "robust"])
@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e6])
def test_non_integer_weights_give_sandwich_errors(scale, covariance):
    fit = trainer("logistic").fit(X, LABELS, sample_weight=scale * WEIGHTS, covariance=covariance)
    assert_allclose(fit.se, fit_peer(WEIGHTS).bse, rtol=1e-5)
    assert (fit.n_obs, fit.settings["covariance"]) == (400, "robust")
    assert "AIC" not in fit.summary()


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_integer_weights_with_robust_errors_need_a_weight_type():
    options = {"sample_weight": np.round(1000 * WEIGHTS), "covariance": "robust"}
    with pytest.raises(ValueError, match="weight_type"):
        trainer("logistic").fit(X, LABELS, **options)
    fit = trainer("logistic").fit(X, LABELS, weight_type="sampling", **options)
    assert_allclose(fit.se, fit_peer(options["sample_weight"]).bse, rtol=1e-5)


def test_weights_of_zero_and_one_need_no_weight_type():
    kept = WEIGHTS > 1
    fit = trainer("logistic").fit(X, LABELS, sample_weight=kept, covariance="robust")
    assert_allclose(fit.se, trainer("logistic").fit(X[kept], LABELS[kept], covariance="robust").se)


@pytest.mark.parametrize(
    "name", ["logistic", "softmax", "gaussian", "ordinal", "conditional-logit"]
)
@pytest.mark.parametrize("total", [1.0, 2.0, 1e7 + 1])
@pytest.mark.parametrize("options", [{}, {"clusters": CLUSTERS}], ids=["robust", "cluster"])
def test_equal_sampling_weights_give_the_unweighted_errors(name, total, options):
    X, y, groups = sample(name, 400)
    options = options | groups | {"covariance": "cluster" if options else "robust"}
    fit = trainer(name).fit(X, y, sample_weight=np.full(400, total / 400), **options)
    assert_allclose(fit.se, trainer(name).fit(X, y, **options).se, rtol=1e-5)


def test_fractional_frequencies_cannot_leave_fewer_observations_than_parameters():
    options = {"covariance": "cluster", "clusters": CLUSTERS, "weight_type": "frequency"}
    with pytest.raises(ValueError, match=r"more observations \(1\) than parameters"):
        trainer("logistic").fit(X, LABELS, sample_weight=np.full(400, 1 / 400), **options)


def test_firth_estimates_do_not_depend_on_the_scale_of_sampling_weights():
    small, large = (
        trainer("logistic").fit(X, LABELS, sample_weight=scale * WEIGHTS, firth=True).coef
        for scale in (1e-3, 1e3)
    )
    assert_allclose(small, large, rtol=1e-6)


def test_weights_that_sum_to_one_converge_as_tightly():
    X, y, _ = sample("logistic", 300_000)
    expected = trainer("logistic").fit(X, y, covariance="observed", tol=1e-12)
    fit = trainer("logistic").fit(X, y, sample_weight=np.full(len(y), 1 / len(y)))
    assert (np.abs(fit.parameters - expected.parameters) < 1e-3 * expected.se).all()
