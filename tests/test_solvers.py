"""Each of the solver's shortcuts, against plain methods written here."""

import itertools

import numpy as np
import pytest
from conftest import trainer
from numpy.testing import assert_allclose
from scipy import sparse, special

from symlogit.runtime.lasso import lasso_step
from symlogit.runtime.secants import Secants
from symlogit.runtime.stable import softplus_and_sigmoid

logistic = trainer("logistic")


def data(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, (X[:, :5].sum(axis=1) / 2 + rng.logistic(size=rows) > 0).astype(int), rng


def ridge_gap(X, y, fit):
    """How far J is above its minimum, relative to J, from Newton's decrement with l2 = 1."""
    Z, theta = np.column_stack((np.ones(len(X)), X)), fit.parameters
    chance, ridge = special.expit(Z @ theta), np.append(0, np.ones(X.shape[1]))
    gradient = Z.T @ (chance - y) + ridge * theta
    hessian = (Z.T * (chance * (1 - chance))) @ Z + np.diag(ridge)
    return (
        gradient @ np.linalg.solve(hessian, gradient) / 2 / (fit.coef @ fit.coef / 2 - fit.loglik)
    )


@pytest.mark.parametrize("shape", [(3000, 60), (6000, 300), (30_000, 100), (200, 900), (800, 700)])
@pytest.mark.parametrize("kind", ["plain", "near twins", "rare dummies"])
def test_every_shape_reaches_the_penalised_optimum(shape, kind):
    X, y, rng = data(*shape)
    if kind == "near twins":  # only their difference predicts y, which a diagonal cannot see
        X[:, 0] = X[:, -1] + 0.01 * X[:, 0]
    elif kind == "rare dummies":
        X[:, 5:] = rng.random(X[:, 5:].shape) < 0.01
    fit = logistic.fit(X, y, l2=1.0)
    assert ridge_gap(X, y, fit) < 1e-8
    assert fit.history[-1] == pytest.approx(logistic.loss(X, y, fit.coef, fit.intercept, l2=1.0))


@pytest.mark.parametrize("pairs", [1, 4, 9])
def test_secants_equal_dense_bfgs_on_the_newest_pairs(pairs):
    rng, secants, kept = np.random.default_rng(pairs), Secants(4, 12), []
    root = rng.normal(size=(30, 12))
    for step in rng.normal(size=(pairs, 12)):
        kept = [*kept[-3:], (step, root.T @ root @ step + rng.normal(size=12))]
        secants.add(*kept[-1])

    def dense_inverse(places):
        inverse = identity = np.eye(len(places))
        for step, change in ((s[places], c[places]) for s, c in kept):
            left = identity - np.outer(step, change) / (step @ change)
            inverse = left @ inverse @ left.T + np.outer(step, step) / (step @ change)
        return inverse

    gradient, some, whole = rng.normal(size=12), np.arange(1, 11), dense_inverse(np.arange(12))
    assert_allclose(secants.solve(gradient, np.copy), whole @ gradient)
    assert_allclose(secants.corrected(np.eye(12)), np.linalg.inv(whole), atol=1e-9)
    part = secants.restricted(some).solve(gradient[some], np.copy)
    assert_allclose(part, dense_inverse(some) @ gradient[some])


@pytest.mark.parametrize(
    ("rows", "size", "shared", "seed"),
    [*itertools.product([8, 60, 300], [12, 120], [0, 3], range(3))],
)
def test_a_lasso_step_is_optimal_also_for_a_singular_hessian(rows, size, shared, seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(rows, size)) + shared * rng.normal(size=(rows, 1))
    theta = rng.normal(size=size) * (rng.random(size) < 0.5)
    gradient, hessian, penalty = root.T @ rng.normal(size=rows), root.T @ root, np.ones(size)
    penalty[0] = 0.0
    step = lasso_step(theta, gradient, hessian, penalty)
    slopes, signs = gradient + hessian @ step, np.sign(theta + step)
    assert_allclose(slopes[signs != 0], -(penalty * signs)[signs != 0], atol=1e-6)
    assert (abs(slopes) <= penalty + 1e-6).all()


@pytest.mark.parametrize("kind", ["small", "tall", "wide", "sparse", "wild value"])
def test_every_fit_of_a_path_is_optimal(kind):
    X, y, _ = data(
        *{"tall": (30_000, 12), "wide": (80, 500), "sparse": (900, 400)}.get(kind, (300, 20))
    )
    X[0, 0] = 1e4 if kind == "wild value" else 0.0
    X = sparse.csr_array(X * (abs(X) > 1.5)) if kind == "sparse" else X
    for fit in logistic.path(X, y, count=12, ratio=0.02):
        exact = logistic.fit(X, y, l1=fit.l1, tol=1e-14, must_converge=False)
        slopes = X.T @ (special.expit(X @ exact.coef + exact.intercept) - y)
        assert abs(slopes).max() <= fit.l1 * 1.001
        ours, best = (logistic.loss(X, y, f.coef, f.intercept, l1=fit.l1) for f in (fit, exact))
        assert ours == pytest.approx(best, rel=1e-8)


@pytest.mark.parametrize("name", ["logistic", "softmax"])
def test_a_path_takes_penalties_in_any_order(name):
    X, y, _ = data(300, 20)
    y, module, l1s = (
        y + (X[:, 7] > 1) * (name == "softmax") * (X[:, 0] < 0),
        trainer(name),
        [5, 0, 20, 1, 1],
    )
    for l1, fit in zip(l1s, module.path(X, y, l1s=l1s, l2=1.0), strict=True):
        assert_allclose(fit.coef, module.fit(X, y, l1=l1, l2=1.0).coef, atol=2e-3)


@pytest.mark.parametrize("largest", [30.0, 699.0, 710.0, 1e300])
def test_softplus_and_sigmoid_hold_in_both_tails(largest):
    x = np.array([-largest, -40.0, 0.0, 1.5, largest])
    with np.errstate(all="ignore"):
        soft, chance = softplus_and_sigmoid(x)
    assert_allclose(soft, -special.log_expit(-x), rtol=1e-14, atol=1e-300)
    assert_allclose(chance, special.expit(x), rtol=1e-14, atol=1e-300)
