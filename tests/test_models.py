"""One property suite for every model, from the catalogue and from the examples."""

import mpmath as mp
import numpy as np
import pytest
from conftest import any_model, example_models, trainer
from numpy.testing import assert_allclose, assert_array_equal
from oracles import ROW_LIKELIHOODS, SCIPY_DENSITIES, sample
from scipy import optimize, sparse

from symlogit.models.catalogue import CATALOGUE

MODELS = [*CATALOGUE, *example_models()]


def assert_accurate(computed, exact, relative):
    assert abs(computed - exact) <= relative * abs(exact) + 1e-13


@pytest.mark.parametrize("name", CATALOGUE)
def test_the_textbook_derivative_is_proved(name):
    assert {identity.proof.verdict for identity in any_model(name).verify()} == {"proved"}


@pytest.mark.parametrize("name", ROW_LIKELIHOODS)
def test_kernels_are_accurate_in_the_tails(name):
    loglik, responses, extra = ROW_LIKELIHOODS[name]
    reach, relative = (800, 1e-12) if name == "logistic" else (300, 1e-8)
    scores = np.array([1e-9, 0.4, 3, 9, 20, 37, 90, reach]) * [[1], [-1]]
    for y in responses:
        with np.errstate(all="raise"):
            computed = np.stack(trainer(name).pointwise(y, scores.ravel(), **extra), axis=1)
        for eta, orders in zip(scores.ravel(), computed, strict=True):
            with mp.workdps(40 + int(abs(eta) * (name in ("ordinal", "beta")))):
                exact = list(mp.diffs(lambda t, y=y: -loglik(y, t, **extra), mp.mpf(eta), 2))
            for ours, theirs in zip(orders, exact, strict=True):
                assert_accurate(ours, float(theirs), relative)


@pytest.mark.parametrize("name", ["softmax", "conditional-logit"])
def test_class_kernels_are_accurate_in_the_tails(name):
    scores = np.array(
        [[800, -800, 0], [799.5, 800, 3], [-800, -790, -800], [0.1, 0.2, -0.3], [0, 36, -36]]
    )
    labels = np.array([1, 1, 0, 2, 1])
    with np.errstate(all="raise"):
        loss, slope, curvature = trainer(name).pointwise(labels, scores)
    with mp.workdps(60):
        for row, (y, eta) in enumerate(zip(labels, scores, strict=True)):
            terms = [mp.exp(value) for value in eta]
            p = [term / sum(terms) for term in terms]
            assert_accurate(loss[row], -mp.log(p[y]), 1e-12)
            for k, l in np.ndindex(3, 3):
                assert_accurate(slope[row, k], p[k] - (k == y), 1e-12)
                assert_accurate(curvature[row, k, l], p[k] * ((k == l) - p[l]), 1e-12)


def unpacked(fit, vector):
    """The arguments of `loss` for a vector in the documented order."""
    count, width = np.atleast_2d(fit.coef).shape
    with_intercept = fit.settings["fit_intercept"]
    rows = vector[: count * (width + with_intercept)].reshape(count, -1)
    intercept = rows[:, 0] if with_intercept else 0.0
    return {
        "coef": rows[:, -width:],
        "intercept": intercept,
        **fit.family.named(vector[rows.size :]),
    }


@pytest.mark.parametrize("name", MODELS)
def test_gradient_and_hessian_match_finite_differences(name):
    module, (X, y, options) = trainer(name), sample(name, 120)
    fit = module.fit(X, y, l2=1.0, **options)
    weights = np.repeat(np.arange(30) % 3 + 0.5, 4)
    options |= {"l2": 0.7, "sample_weight": weights, "offset": np.sin(np.arange(120)) / 4}
    point = fit.parameters * 1.05

    def differences(function):
        def at(vector):
            return function(X, y, **unpacked(fit, vector), **options)

        return np.array(
            [(at(point + step) - at(point - step)) / 2e-5 for step in 1e-5 * np.eye(len(point))]
        )

    assert_allclose(
        module.gradient(X, y, **unpacked(fit, point), **options),
        differences(module.loss),
        rtol=1e-6,
        atol=1e-6,
    )
    assert_allclose(
        module.hessian(X, y, **unpacked(fit, point), **options),
        differences(module.gradient),
        rtol=1e-6,
        atol=1e-6,
    )


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("covariance", ["observed", "robust"])
def test_weights_equal_repeated_rows(name, covariance):
    X, y, options = sample(name, 400)
    counts = np.random.default_rng(3).integers(4, size=100)
    sets = np.repeat(np.arange(100), counts)
    rows = (4 * sets[:, None] + np.arange(4)).ravel()
    junk = np.where(np.repeat(counts, 4)[:, None] > 0, X, np.nan)
    weights = counts if options else np.repeat(counts, 4)
    weighting = {"sample_weight": weights, "weight_type": "frequency"}
    weighted = trainer(name).fit(junk, y, covariance=covariance, **weighting, **options)
    repeated = trainer(name).fit(
        X[rows],
        y[rows],
        covariance=covariance,
        **{key: np.arange(len(rows)) // 4 for key in options},
    )
    assert_allclose(weighted.parameters, repeated.parameters, rtol=1e-5, atol=1e-6)
    assert_allclose(weighted.se, repeated.se, rtol=1e-5)
    assert (weighted.loglik, weighted.bic) == pytest.approx((repeated.loglik, repeated.bic))


@pytest.mark.parametrize("name", MODELS)
def test_the_fast_path_reaches_the_optimum(name):
    module, (X, y, options) = trainer(name), sample(name, 60_000, 8)
    X = X * 10.0 ** np.arange(-4, 4) + np.arange(8)
    fit = module.fit(X, y, **options)
    arguments = {**unpacked(fit, fit.parameters), **options}
    gradient, hessian = module.gradient(X, y, **arguments), module.hessian(X, y, **arguments)
    scale = hessian.diagonal() ** -0.5
    step = np.linalg.lstsq(hessian * scale * scale[:, None], gradient * scale, rcond=1e-14)[0]
    assert abs(step @ (gradient * scale)) < 1e-6  # within 0.001 standard errors
    assert fit.loglik == pytest.approx(-module.loss(X, y, **arguments), rel=1e-11)


@pytest.mark.parametrize("name", SCIPY_DENSITIES)
def test_an_independent_optimiser_agrees(name):
    X, y, _ = sample(name, 500)
    fit, design = trainer(name).fit(X, y), np.column_stack((np.ones(len(X)), X))
    end = np.atleast_2d(fit.coef).size + np.size(fit.intercept)

    def loss(vector):
        return -SCIPY_DENSITIES[name](
            y, *vector[:end].reshape(-1, 4) @ design.T, *np.exp(vector[end:])
        ).sum()

    ours = np.append(fit.parameters[:end], np.log(fit.parameters[end:]))
    peer = optimize.minimize(loss, 0.9 * ours, method="BFGS", jac="3-point")
    assert -fit.loglik == pytest.approx(loss(ours), rel=1e-10)
    assert -fit.loglik <= peer.fun + 1e-7
    assert_allclose(ours, peer.x, atol=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_sparse_input_gives_the_same_fit(name):
    X, y, options = sample(name, 400, 5)
    X[np.abs(X) < 0.5] = 0
    dense = trainer(name).fit(X, y, covariance="robust", **options)
    fit = trainer(name).fit(sparse.csc_array(X), y, covariance="robust", **options)
    assert_allclose(fit.parameters, dense.parameters, rtol=1e-5, atol=1e-6)
    assert_allclose(fit.se, dense.se, rtol=1e-5)
    assert_allclose(
        fit.decision_function(sparse.csr_matrix(X)), fit.decision_function(X), atol=1e-12
    )


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_fit_comes_back_exactly(name):
    X, y, options = sample(name)
    fit = trainer(name).fit(X, y, covariance="observed", **options)
    restored = trainer(name).Fit.from_json(fit.to_json())
    assert_array_equal(restored.predict(X, **options), fit.predict(X, **options))
    assert_array_equal(restored.cov, fit.cov)
    assert restored.to_json() == fit.to_json()
    assert restored.summary() == fit.summary()


@pytest.mark.parametrize("name", ["logistic", "softmax", "probit", "cloglog", "ordinal"])
def test_probabilities_give_the_log_likelihood(name):
    X, y, _ = sample(name)
    fit = trainer(name).fit(X, y)
    probabilities = fit.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-13)
    assert np.log(probabilities[np.arange(len(y)), y]).sum() == pytest.approx(fit.loglik, rel=1e-11)
    assert_array_equal(fit.predict(X), probabilities.argmax(axis=1))


def test_choice_sets_may_be_unequal_and_shuffled():
    X, y, options = sample("conditional-logit", 400)
    kept = np.flatnonzero((y == 1) | (np.arange(400) % 3 > 0))
    shuffled = np.random.default_rng(0).permutation(kept)
    fits = [
        trainer("conditional-logit").fit(X[r], y[r], groups=options["groups"][r].astype(str))
        for r in (kept, shuffled)
    ]
    assert_allclose(fits[0].coef, fits[1].coef, rtol=1e-9)
    groups = options["groups"][shuffled]
    shares = fits[1].predict_proba(X[shuffled], groups=groups)
    assert_allclose(np.bincount(groups, shares), 1)
    assert np.log(shares[y[shuffled] == 1]).sum() == pytest.approx(fits[1].loglik)
    assert_array_equal(np.bincount(groups, fits[1].predict(X[shuffled], groups=groups)), 1)
