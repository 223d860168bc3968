"""Convexity, identification and starting points, for likelihoods that users write."""

import warnings
from functools import cache

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from conftest import trainer
from numpy.testing import assert_allclose
from oracles import sample
from scipy import optimize, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

from symlogit import K, Model, NormalCdf, eta, thresholds, y
from symlogit.runtime.gamma import log_rising

j = sp.Symbol("j", integer=True)
X = np.random.default_rng(0).normal(size=(400, 2)).clip(-2.5, 2.5)
SCORE = X @ [0.4, -0.25]
NORMAL_MIXTURE = (
    r"\log(\sigma(w) e^{-\frac{(y-\eta)^2}{2s^2}} + \sigma(-w) e^{-\frac{(y-\zeta)^2}{2s^2}})"
    r"- \log s - \frac12\log(2\pi)"
)


@cache
def compile_latex(loglik, response, positive=()):
    predictors = ["eta", "zeta"] if r"\zeta" in loglik else ["eta"]
    with warnings.catch_warnings(action="ignore"):
        return Model.from_latex(
            "m", loglik, response, predictors=predictors, positive=positive
        ).compile()


@pytest.mark.parametrize(
    "name", ["logistic", "softmax", "probit", "cloglog", "poisson", "ordinal", "conditional-logit"]
)
def test_catalogue_models_are_proved_convex(name):
    assert trainer(name).MODEL.convex


@pytest.mark.parametrize(
    ("loglik", "response"),
    [
        (eta[y] - sp.log(sp.Sum(sp.exp(eta[j] + 2 * sp.sin(eta[j])), (j, 1, K))), "categorical"),
        (-sp.Min((y - eta) ** 2, (y - eta - 5) ** 2), "real"),
        (-((y - eta) ** 2) - 1000 * sp.exp(-((eta - 15) ** 2) * 4), "real"),
    ],
    ids=["class-sine", "convex-cases", "distant-bump"],
)
def test_a_nonconvex_loss_is_not_claimed_convex(loglik, response):
    assert not Model("nonconvex", loglik, response).compile().MODEL.convex


def test_a_derivation_does_not_call_convex_cases_convex():
    model = Model("cases", -sp.Piecewise(((y - eta) ** 2, eta < y + 2), ((y - eta + 4) ** 2, True)))
    assert "concave" not in model.derive(method="element", hessian=True).markdown()


@pytest.mark.parametrize(
    ("loglik", "response", "options", "names"),
    [
        (
            r"y\log\Phi(\eta e^{-\zeta}) + (1-y)\log\Phi(-\eta e^{-\zeta})",
            "binary",
            {},
            "zeta: int",
        ),
        (r"y(\eta + a) - e^{\eta + a}", "count", {}, "'intercept', 'a':"),
        (r"y(\eta + a) - e^{\eta + a}", "count", {"l2": 1.0}, "'intercept', 'a':"),
        (r"-\frac{(y-\eta)^2}{2(s+t)} - \frac12\log(s+t)", "real", {}, "identify 's', 't':"),
    ],
    ids=["latent-scale", "second-intercept", "second-intercept-l2", "two-variances"],
)
def test_unidentified_parameters_are_named(loglik, response, options, names):
    labels = 1 * (SCORE + np.random.default_rng(1).normal(size=len(X)) > 0)
    with pytest.raises(ValueError, match="cannot identify") as caught:
        compile_latex(loglik, response).fit(X, labels, **options)
    assert names in str(caught.value)


def test_two_positive_variances_are_unidentified_and_not_at_a_boundary():
    module = compile_latex(r"-\frac{(y-\eta)^2}{2(s+t)} - \frac12\log(s+t)", "real", ("s", "t"))
    for unit in (1e-3, 1.0, 1e3):
        with pytest.raises(ValueError, match="identify 's', 't'"):
            module.fit(X, unit * (SCORE + np.sin(np.arange(len(X)))))


def test_separation_in_a_nonconvex_model_is_still_separation():
    with pytest.raises(trainer("focal").SeparationError, match="column"):
        trainer("focal").fit(X, SCORE > 0)


# LaTeX, response, positive parameters, SciPy's log-density, a sampler, and true values by unit.
LIKELIHOODS = {
    "extreme value": (
        (r"-\log s - (1+1/k)\log(1+k(y-\eta)/s) - (1+k(y-\eta)/s)^{-1/k}", "real", ("s",)),
        lambda score, k, s: stats.genextreme(-k, score, s),
        lambda unit: ([100 * unit, 0.4 * unit, -0.25 * unit], [-0.2, unit]),
    ),
    "gamma with an inverse link": (
        (r"k\log(k y\eta) - k y\eta - \log y - \log\Gamma(k)", "positive", ("k",)),
        lambda score, k: stats.gamma(k, scale=1 / (k * score)),
        lambda unit: ([4 / unit, 0.4 / unit, -0.25 / unit], [3.0]),
    ),
    "Gompertz": (
        (r"\eta + ky - \frac{e^\eta}{k}(e^{ky}-1)", "positive", ("k",)),
        lambda score, k: stats.gompertz(np.exp(score) / k, scale=1 / k),
        lambda unit: ([-9 - np.log(unit), 0.4, -0.25], [0.1 / unit]),
    ),
    "shifted lognormal": (
        (r"-\log(s\sqrt{2\pi}) - \frac{(\log(y-t)-\eta)^2}{2s^2} - \log(y-t)", "real", ("s",)),
        lambda score, s, t: stats.lognorm(s, t, np.exp(score)),
        lambda unit: ([np.log(unit), 0.4, -0.25], [0.5, 100 * unit]),
    ),
}


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("name", LIKELIHOODS)
def test_the_start_is_feasible_and_in_the_units_of_the_data(name, unit):
    arguments, make_distribution, get_parameters = LIKELIHOODS[name]
    (intercept, *coef), extra = get_parameters(unit)
    truth = make_distribution(intercept + X @ coef, *extra)
    values = truth.rvs(random_state=0)
    fit = compile_latex(*arguments).fit(X, values, covariance="observed")
    fitted = make_distribution(fit.decision_function(X), *fit.extra.values())
    assert fit.loglik == pytest.approx(fitted.logpdf(values).sum())
    assert 0 <= fit.loglik - truth.logpdf(values).sum() < 10
    assert (np.abs(fit.parameters - [intercept, *coef, *extra]) < 4 * fit.se).all()


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
def test_a_normal_mixture_finds_both_components(unit):
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(50, 6, 100), rng.normal(80, 6, 170)]

    def compute_loss(p):
        densities = stats.norm.pdf(values[:, None], p[:2], p[2])
        return -np.log(densities @ [p[3], 1 - p[3]]).sum()

    expected = optimize.minimize(compute_loss, [50, 80, 6, 0.4], method="Nelder-Mead", tol=1e-9).x
    fit = compile_latex(NORMAL_MIXTURE, "real", ("s",)).fit(np.empty((270, 0)), unit * values)
    assert_allclose([*np.sort(fit.intercept), fit.extra["s"]], unit * expected[:3], rtol=1e-5)


def test_a_restricted_model_starts_feasible_with_an_offset_or_without_an_intercept():
    module = compile_latex(r"y\eta + (1-y)\log(1-e^\eta)", "binary")
    is_exposed = np.arange(200) >= 100
    labels = np.arange(200) % 100 < np.where(is_exposed, 90, 60)
    dummies = np.column_stack((~is_exposed, is_exposed))
    fit = module.fit(dummies, labels, fit_intercept=False)
    assert_allclose(np.exp(fit.coef), [0.6, 0.9], rtol=1e-5)
    fit = module.fit(dummies[:, 1:], labels, offset=30.0 * is_exposed)
    assert_allclose(fit.parameters, [np.log(0.6), np.log(1.5) - 30], rtol=1e-5)


def test_negative_binomial_fits_large_counts_without_overdispersion():
    rng = np.random.default_rng(38)
    X = rng.normal(size=(20_000, 3))
    counts = rng.poisson(np.exp(9 + 0.3 * X[:, 0]))
    with warnings.catch_warnings(action="ignore"):
        fit = trainer("negative-binomial").fit(X, counts)
    assert_allclose(fit.coef, trainer("poisson").fit(X, counts).coef, atol=1e-6)


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize("x", [1e-30, 0.3, 40.0, 1e12])
def test_the_rising_factorial_does_not_cancel(order, x):
    counts = np.array([0.0, 1, 11, 13, 5000, 1e7])
    function = mp.loggamma if order == 0 else lambda value: mp.polygamma(order - 1, value)
    with mp.workdps(100):
        expected = [float(function(mp.mpf(x) + count) - function(mp.mpf(x))) for count in counts]
    for argument in (x, np.full(len(counts), x)):
        assert_allclose(log_rising(order, argument, counts), expected, rtol=1e-12)


def test_ordered_probit_matches_statsmodels():
    X, labels, _ = sample("ordinal")
    loglik = sp.log(NormalCdf(thresholds[y] - eta) - NormalCdf(thresholds[y - 1] - eta))
    fit = Model("ordered-probit", loglik, "ordinal").compile().fit(X, labels)
    peer = OrderedModel(labels, X, distr="probit").fit(method="newton", disp=0)
    assert fit.loglik == pytest.approx(peer.llf)
    assert_allclose(fit.predict_proba(X), peer.predict(), atol=1e-5)


def test_multiclass_focal_loss_has_the_gradient_of_its_formula():
    p = sp.exp(eta[y]) / sp.Sum(sp.exp(eta[j]), (j, 1, K))
    with warnings.catch_warnings(action="ignore"):
        module = Model("focal", (1 - p) ** 2 * sp.log(p), "categorical").compile()

    def compute_loss(scores):
        probability = np.exp(scores[1]) / np.exp(scores).sum()
        return -((1 - probability) ** 2) * np.log(probability)

    scores = np.array([0.3, -0.8, 1.1])
    expected = optimize.approx_fprime(scores, compute_loss)
    assert_allclose(module.pointwise([1], [scores])[1][0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("loglik", "response", "expected"),
    [
        (r"y\eta - e^\eta - e^{0.1234\eta}", "count", 2 - np.e - np.exp(0.1234)),
        (
            r"y\eta - \log(1 + e^\eta + e^{0.977\eta})",
            "count",
            2 - np.log(1 + np.e + np.exp(0.977)),
        ),
        (r"-((4 - y) e^{-\eta})^{\pi}", "real", -((2 / np.e) ** np.pi)),
    ],
)
def test_awkward_exponents_compile(loglik, response, expected):
    assert -compile_latex(loglik, response).pointwise(2, 1.0)[0] == pytest.approx(expected)


def test_a_power_of_a_negated_response_compiles():
    k = sp.Symbol("k", positive=True)
    loglik = sp.Piecewise((-y * sp.exp(-eta), y > 0), (-((-y * sp.exp(-eta)) ** k), True))
    assert Model("signed", loglik).compile().pointwise(-3.0, 0.0, k=2.0)[0] == pytest.approx(9)


def test_a_distant_narrow_component_does_not_cancel_the_loss():
    loglik = r"\log(p e^{-(y-\eta)^2} + (1-p) e^{-(y-m)^2/t^2})"
    loss = compile_latex(loglik, "real", ("p", "t")).pointwise(1.0, 3.0, m=50.0, p=0.5, t=1e-9)[0]
    assert loss == pytest.approx(4 + np.log(2))


@pytest.mark.parametrize("unit", [1.0, 1e6])
def test_a_mixture_weight_written_as_p_starts_between_zero_and_one(unit):
    loglik = r"\log(p e^{-\frac{(y-\eta)^2}{2s^2}}/s + (1-p) e^{-\frac{(y-m)^2}{2t^2}}/t)"
    rng = np.random.default_rng(0)
    values = unit * np.r_[rng.normal(50, 3, 300), rng.normal(85, 6, 100)]
    fit = compile_latex(loglik, "real", ("p", "s", "t")).fit(np.empty((400, 0)), values)
    expected = [values[:300].mean(), values[300:].mean()]
    assert_allclose(sorted([fit.intercept, fit.extra["m"]]), expected, rtol=5e-3)


def test_a_class_loss_with_constant_curvature_fits():
    X, labels, _ = sample("softmax")
    fit = (
        Model("brier", 2 * eta[y] - sp.Sum(eta[j] ** 2, (j, 1, K)), "categorical")
        .compile()
        .fit(X, labels)
    )
    expected = np.linalg.lstsq(np.column_stack((np.ones(len(X)), X)), np.eye(3)[labels])[0]
    assert_allclose(fit.parameters, expected.T.ravel(), atol=1e-9)


def test_student_t_on_light_tails_reaches_the_normal_limit():
    values = SCORE + np.random.default_rng(0).uniform(size=len(X))
    with pytest.warns(UserWarning, match="edge.*nu"):
        fit = trainer("student_t").fit(X, values)
    assert fit.loglik == pytest.approx(trainer("gaussian").fit(X, values).loglik, abs=1e-6)
