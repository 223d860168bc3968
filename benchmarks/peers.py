"""The libraries that symlogit is timed against, each in the environment that can import it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from environment import EXTERNAL_LIBRARIES, PeerEnvironment
from objectives import Estimate
from timing import TOLERANCES, best_time, loosest, once

MAX_DENSE_HESSIAN = 3000  # parameters; beyond it a peer that builds the Hessian takes minutes
SKLEARN = "sklearn.linear_model"


@dataclass(frozen=True)
class Peer:
    """`fit` must be picklable. `warm_up` replaces the untimed first call of `fit`."""

    name: str
    library: str
    fit: Callable[..., Any]
    warm_up: Callable[[], Any] | None = None

    def time_at_defaults(self, environment: PeerEnvironment, budget: float) -> float:
        return self._run(environment, partial(_time_at_defaults, self, budget))

    def time_at_equal_accuracy(
        self, environment: PeerEnvironment, compute_gap: Callable[[Any], float], timeout: float
    ) -> tuple[float, float]:
        """Return the seconds and the gap. A fit longer than `timeout` ends the search."""
        return self._run(environment, partial(_search_tolerance, self, compute_gap, timeout))

    def _run[Result](self, environment: PeerEnvironment, measure: Callable[[], Result]) -> Result:
        return environment.run(measure) if self.library in EXTERNAL_LIBRARIES else measure()


def _time_at_defaults(peer: Peer, budget: float) -> float:
    once(peer.warm_up or peer.fit)
    return best_time(peer.fit, budget)[0]


def _search_tolerance(
    peer: Peer, compute_gap: Callable[[Any], float], timeout: float
) -> tuple[float, float]:
    once(peer.warm_up or partial(peer.fit, tol=TOLERANCES[0]))  # imports and lazy initialization
    return loosest(lambda tol: peer.fit(tol=tol), compute_gap, hopeless=timeout)


def fit_estimator(library: str, class_name: str, X: Any, y: Any, **options: Any) -> Estimate:
    model = getattr(import_module(library), class_name)(**options).fit(X, y)
    return model.coef_, model.intercept_


def list_l2_peers(X: Any, y: Any) -> list[Peer]:
    """Return each peer that can fit this data with l2 = 1."""
    is_binary = y.max() == 1
    is_small = X.shape[1] * (1 if is_binary else y.max() + 1) <= MAX_DENSE_HESSIAN

    def create_peer(name: str, library: str, **options: Any) -> Peer:
        fit = partial(fit_estimator, library, "LogisticRegression", X, y, max_iter=5000, **options)
        return Peer(name, library, fit)

    solvers = ("newton-cg", "lbfgs")
    peers = [create_peer(solver, SKLEARN, solver=solver, alpha=1.0) for solver in solvers]
    # The peer environment has scikit-learn 1.9, which has no alpha.
    peers += [
        create_peer(f"intelex {solver}", "sklearnex.linear_model", solver=solver, C=1.0)
        for solver in solvers
    ]
    if is_small:
        peers.append(create_peer("newton-cholesky", SKLEARN, solver="newton-cholesky", alpha=1.0))
    if is_binary:
        # liblinear penalises the intercept. A large scaling makes that penalty negligible.
        options = {"solver": "liblinear", "alpha": 1.0, "intercept_scaling": 10.0}
        peers.append(create_peer("liblinear", SKLEARN, **options))
    if is_binary and is_small:
        peers.append(Peer("glum", "glum", partial(_fit_glum_l2, X, y)))
    return peers


def list_l1_peers(X: Any, y: Any, l1s: Sequence[float]) -> list[Peer]:
    """Return each peer that can fit logistic regression at every penalty in `l1s`."""

    def create_peer(solver: str, **options: Any) -> Peer:
        return Peer(solver, SKLEARN, partial(_fit_sklearn_l1, X, y, l1s, solver=solver, **options))

    peers = []
    if X.shape[1] <= MAX_DENSE_HESSIAN:
        peers.append(create_peer("newton-cd-gram", warm_start=True))
    if isinstance(X, np.ndarray):
        peers.append(Peer("glum", "glum", partial(_fit_glum_l1, X, y, l1s)))
    compile_skglm = partial(_fit_skglm, X, y, l1s[-1:], tol=1e-6)  # it compiles steps on first use
    return [
        *peers,
        create_peer("liblinear", intercept_scaling=1e3),
        Peer("skglm", "skglm", partial(_fit_skglm, X, y, l1s), compile_skglm),
        create_peer("newton-cd", warm_start=True),
    ]


def _fit_glum_l2(X: Any, y: Any, tol: float) -> Estimate:
    options = {"family": "binomial", "alpha": 1 / len(y), "l1_ratio": 0, "gradient_tol": tol}
    return fit_estimator("glum", "GeneralizedLinearRegressor", X, y, **options)


def _fit_glum_l1(X: Any, y: Any, l1s: Sequence[float], tol: float) -> list[Estimate]:
    import glum

    model = glum.GeneralizedLinearRegressor(
        family="binomial",
        alpha=[l1 / len(y) for l1 in l1s],
        alpha_search=True,
        l1_ratio=1,
        gradient_tol=tol,
    ).fit(X, y)
    return list(zip(model.coef_path_, model.intercept_path_, strict=True))


def _fit_sklearn_l1(X: Any, y: Any, l1s: Sequence[float], **options: Any) -> list[Estimate]:
    from sklearn.linear_model import LogisticRegression

    if options["solver"] == "newton-cd":
        X = _convert_to_column_major(X)  # once for the path, instead of once for each penalty
    return _fit_path(LogisticRegression(l1_ratio=1, **options), X, y, l1s)


def _fit_skglm(X: Any, y: Any, l1s: Sequence[float], tol: float) -> list[Estimate]:
    import skglm

    model = skglm.SparseLogisticRegression(tol=tol, warm_start=True)
    return _fit_path(model, _convert_to_column_major(X), y, [l1 / len(y) for l1 in l1s])


def _fit_path(model: Any, X: Any, y: Any, alphas: Sequence[float]) -> list[Estimate]:
    estimates = []
    for alpha in alphas:
        model.set_params(alpha=alpha).fit(X, y)
        estimates.append((model.coef_.copy(), np.copy(model.intercept_)))
    return estimates


def _convert_to_column_major(X: Any) -> Any:
    return np.asfortranarray(X) if isinstance(X, np.ndarray) else X.tocsc()
