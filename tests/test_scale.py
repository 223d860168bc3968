"""Penalties with a scale parameter, and standard errors of a loss that has none."""

import numpy as np
import pytest
import statsmodels.api as sm
from conftest import trainer
from numpy.testing import assert_allclose
from oracles import sample
from scipy import sparse
from sklearn.linear_model import ElasticNet, GammaRegressor, Lasso, Ridge

import symlogit
from symlogit import Model


def make_regression(row_count, column_count, unit=1.0):
    rng = np.random.default_rng(row_count)
    X = rng.normal(size=(row_count, column_count))
    return X, unit * (40 + X[:, :3] @ [3, 2, 1] + rng.normal(size=row_count))


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
@pytest.mark.parametrize("shape", [(300, 3), (30_000, 40), (40, 200)], ids=str)
def test_gaussian_with_l2_is_ridge_in_any_units(shape, unit):
    X, y = make_regression(*shape, unit)
    fit, peer = trainer("gaussian").fit(X, y, l2=50), Ridge(alpha=50).fit(X, y)
    assert_allclose(fit.coef, peer.coef_, atol=2e-4 * unit)
    assert fit.extra["sigma"] == pytest.approx(np.sqrt(np.mean((y - peer.predict(X)) ** 2)), 1e-4)
    expected_loglik = -len(y) * (np.log(2 * np.pi * fit.extra["sigma"] ** 2) + 1) / 2
    assert fit.loglik == pytest.approx(expected_loglik)


def test_gaussian_with_l1_is_the_lasso_also_on_a_wide_path():
    X, y = make_regression(60, 300)
    fits = trainer("gaussian").path(X, y, count=8)
    assert not fits[0].coef.any() and fits[1].coef.any()
    assert_allclose(fits[4].coef, Lasso(fits[4].l1 / 60, tol=1e-12).fit(X, y).coef_, atol=1e-3)
    fit = trainer("gaussian").fit(sparse.csr_array(X), y, l1=20, l2=10)
    assert_allclose(fit.coef, ElasticNet(0.5, l1_ratio=2 / 3, tol=1e-12).fit(X, y).coef_, atol=1e-3)


def test_gamma_with_l2_matches_scikit_learn():
    X, y, _ = sample("gamma")
    peer = GammaRegressor(alpha=30 / len(y), tol=1e-10).fit(X, y)
    assert_allclose(trainer("gamma").fit(X, y, l2=30).coef, peer.coef_, atol=1e-6)


@pytest.mark.parametrize(
    ("loglik", "positive", "unit_scale"),
    [
        (r"-\frac{(y-\eta)^2}{2v} - \frac12\log v", [], {"v": 1}),
        (r"-\frac{\tau}{2}(y-\eta)^2 + \frac12\log\tau", ["tau"], {"tau": 1}),
        (r"-\frac12 (y-\eta)^2 e^{-2s} - s", [], {"s": 0}),
    ],
    ids=["variance", "precision", "log-scale"],
)
def test_a_scale_parameter_is_found_in_any_parametrization(loglik, positive, unit_scale):
    module = Model.from_latex("normal", loglik, positive=positive).compile()
    X, y = make_regression(300, 3, 100)
    assert module.MODEL.unit_scale == unit_scale
    assert_allclose(module.fit(X, y, l2=50).coef, Ridge(alpha=50).fit(X, y).coef_, rtol=1e-6)


@pytest.mark.parametrize("name", ["negative-binomial", "student_t", "weibull", "beta"])
def test_a_shape_parameter_is_not_a_scale(name):
    module, (X, y, _) = trainer(name), sample(name)
    fit = module.fit(X, y, l2=3.0)
    gradient = module.gradient(X, y, fit.coef, fit.intercept, l2=3.0, **fit.extra)
    assert_allclose(gradient, 0, atol=1e-3)


def test_the_ridge_covariance_uses_the_estimated_scale():
    X, y = make_regression(200, 3, 50)
    fit, centred = trainer("gaussian").fit(X, y, l2=80, covariance="observed"), X - X.mean(axis=0)
    expected = fit.extra["sigma"] ** 2 * np.linalg.inv(centred.T @ centred + 80 * np.eye(3))
    assert_allclose(fit.cov[1:4, 1:4], expected, rtol=1e-6)


def test_an_undefined_term_in_y_alone_is_located_in_a_penalised_fit():
    loglik = r"-\frac{(y-\eta)^2}{2s^2} - \log s - \log y"
    X, y = make_regression(50, 3)
    y[17] = -1.0
    with pytest.raises(ValueError, match="not finite at row 17"):
        Model.from_latex("m", loglik, positive=["s"]).compile().fit(X, y, l2=1.0)


def test_a_constant_response_keeps_its_penalised_coefficients():
    X, _ = make_regression(50, 3)
    with pytest.warns(UserWarning, match="edge.*sigma"):
        fit = trainer("gaussian").fit(X, np.full(50, 7.0), l2=1.0)
    assert_allclose(fit.predict(X), 7)


@pytest.mark.parametrize("unit", [1e-9, 50.0])
def test_a_least_squares_document_gets_sandwich_errors(tmp_path, unit):
    path = tmp_path / "notes.md"
    path.write_text(r"$$J(\theta) = \frac{1}{2m}\sum_{i=1}^m (\theta^T x_i - y_i)^2$$")
    X, y = make_regression(300, 3, unit)
    fit = symlogit.model(path).compile().fit(X, y, covariance="observed")
    peer = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC0")
    assert_allclose(fit.parameters, peer.params, rtol=1e-8)
    assert_allclose(fit.se, peer.bse, rtol=1e-6)
    assert "sandwich" in fit.summary() and "no AIC" in fit.summary()


@pytest.mark.parametrize(
    ("loglik", "response", "expected"),
    [
        (r"-\log\cosh(y - \eta)", "real", True),
        (r"-(y - a\sigma(\eta))^2", "real", True),
        (r"-(y - e^\eta)^2", "count", True),
        (r"-(\log y - \eta)^2", "positive", True),
        (r"y\log\sigma(\eta) + (1-y)\log\sigma(-\eta)", "proportion", True),
        (r"y\eta - e^\eta", "positive", True),
        (r"-\max(0, |y - \eta| - 10)^2", "real", True),
        (r"-(y - \eta)^2 / y", "positive", True),
        (r"2(y\eta - e^\eta)", "count", True),
        (r"-2y e^{-\eta/2} - 2e^{\eta/2}", "count", True),
        (r"y\eta - e^\eta", "count", False),
        (r"y\eta - 9\log(1 + e^\eta)", "count", False),
        (r"-\eta - y e^{-\eta}", "positive", False),
        (r"-\frac{(y-\eta)^2}{8} - \frac12\log(8\pi)", "real", False),
        (r"-\frac{(y-\eta)^2}{2s^2} - \log s", "real", False),
    ],
)
def test_a_loss_is_distinguished_from_a_likelihood(loglik, response, expected):
    assert Model.from_latex("m", loglik, response).compile().MODEL.is_loss == expected
