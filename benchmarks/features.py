"""Time the other models, standard errors, L1 and Dask against their peers, and the scaling.

python benchmarks/features.py [catalogue|errors|lasso|path|scaling|cluster]...
    [--peer-python PYTHON]
"""

import argparse
import tracemalloc
from functools import partial

import numpy as np
import statsmodels.api as sm
from cluster import distribute_arrays, time_dask_glm
from environment import PeerEnvironment, add_peer_python_option
from objectives import compute_l1_gap, compute_l1_objectives
from peers import Peer, fit_estimator, list_l1_peers
from sklearn import linear_model
from timing import ALLOWED_GAP, best_time, print_row, shown
from workloads import features, reviews, synthetic

import symlogit

REPEAT_SECONDS = 0.7


def trainer(name):
    return symlogit.model(name).compile()


def compare(name, ours, peers, environment=None):
    """Print a table row for the fastest of `peers`, which are functions or instances of Peer."""
    seconds = best_time(ours, REPEAT_SECONDS)[0]
    peer_seconds = {
        peer_name: peer.time_at_defaults(environment, REPEAT_SECONDS)
        if isinstance(peer, Peer)
        else best_time(peer, REPEAT_SECONDS)[0]
        for peer_name, peer in peers.items()
    }
    print_row(name, seconds, *min(peer_seconds.items(), key=lambda item: item[1]))


def catalogue(environment, row_count=200_000):
    """30 columns with no penalty. Each peer runs at its defaults."""
    from statsmodels.discrete.conditional_models import ConditionalLogit
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    X, rng = features(row_count, 30), np.random.default_rng(1)
    score, Z = X @ rng.normal(size=30) / 8, sm.add_constant(X)
    mean, latent = np.exp(score), score + rng.logistic(size=len(X))
    labels, classes = (latent > 0) * 1, np.digitize(latent, [-1, 0, 1])
    counts, spread = rng.poisson(mean), rng.negative_binomial(2, 2 / (2 + mean))
    amounts, groups = rng.gamma(2, mean / 2), np.arange(len(X)) // 4
    chosen = np.eye(4)[(score + rng.gumbel(size=len(X))).reshape(-1, 4).argmax(axis=1)].ravel()

    def by_glum(y, family, link="auto"):
        options = {"family": family, "link": link, "alpha": 0}
        fit = partial(fit_estimator, "glum", "GeneralizedLinearRegressor", X, y, **options)
        return Peer("glum", "glum", fit)

    def by_scikit(y, kind, **options):
        return lambda: kind(**options).fit(X, y)

    sample = slice(row_count // 20)
    table = {
        "logistic": (
            labels,
            {
                "scikit-learn": by_scikit(labels, linear_model.LogisticRegression, alpha=0),
                "glum": by_glum(labels, "binomial"),
            },
        ),
        "softmax": (
            classes,
            {"scikit-learn": by_scikit(classes, linear_model.LogisticRegression, alpha=0)},
        ),
        "probit": (labels, {"statsmodels": lambda: sm.Probit(labels, Z).fit(disp=0)}),
        "cloglog": (labels, {"glum": by_glum(labels, "binomial", "cloglog")}),
        "poisson": (
            counts,
            {
                "scikit-learn": by_scikit(counts, linear_model.PoissonRegressor, alpha=0),
                "glum": by_glum(counts, "poisson"),
            },
        ),
        "negative-binomial": (
            spread,
            {
                "statsmodels": lambda: sm.NegativeBinomial(spread, Z).fit(disp=0),
                "glum, α given": by_glum(spread, "negative.binomial (0.5)"),
            },
        ),
        "gamma": (
            amounts,
            {
                "scikit-learn": by_scikit(amounts, linear_model.GammaRegressor, alpha=0),
                "glum": by_glum(amounts, "gamma"),
            },
        ),
        "gaussian": (
            latent,
            {
                "scikit-learn": by_scikit(latent, linear_model.LinearRegression),
                "scikit-learn ridge": by_scikit(latent, linear_model.Ridge, alpha=0),
                "glum": by_glum(latent, "normal"),
            },
        ),
        "ordinal": (
            classes,
            {
                "statsmodels": lambda: OrderedModel(classes, X, distr="logit").fit(
                    method="lbfgs", disp=0
                )
            },
        ),
        "conditional-logit": (
            chosen,
            {
                "statsmodels, 1/20 of the rows": lambda: ConditionalLogit(
                    chosen[sample], X[sample], groups=groups[sample]
                ).fit(disp=0)
            },
        ),
    }
    for name, (y, peers) in table.items():
        fit, options = trainer(name).fit, {"groups": groups} if name == "conditional-logit" else {}
        compare(
            name, lambda fit=fit, y=y, options=options: fit(X, y, **options), peers, environment
        )
    typed = r"y \log\frac{1}{1+e^{-\eta}} + (1-y)\log\left(1-\frac{1}{1+e^{-\eta}}\right)"
    own, builtin = symlogit.Model.from_latex("own", typed, "binary").compile(), trainer("logistic")
    compare(
        "logistic from LaTeX",
        lambda: own.fit(X, labels),
        {"the catalogue's": lambda: builtin.fit(X, labels)},
    )


def errors():
    (X, y), fit = synthetic(200_000, 30), trainer("logistic").fit
    Z = sm.add_constant(X)
    compare(
        "logistic with standard errors",
        lambda: fit(X, y, covariance="observed").se,
        {"statsmodels": lambda: sm.Logit(y, Z).fit(disp=0).bse},
    )


def compare_l1(environment, name, X, y, run):
    """Each peer runs at the loosest tolerance that brings every J within 1e-6 of ours."""
    seconds, fits = best_time(run)
    l1s = [fit.l1 for fit in fits]
    best = compute_l1_objectives(X, y, l1s, [(fit.coef, fit.intercept) for fit in fits])
    compute_gap, fastest = partial(compute_l1_gap, X, y, l1s, best), np.inf
    for peer in list_l1_peers(X, y, l1s):
        peer_seconds, gap = peer.time_at_equal_accuracy(environment, compute_gap, max(1.0, fastest))
        fastest = min(fastest, peer_seconds) if gap <= ALLOWED_GAP else fastest
        print_row(name, seconds, f"{peer.name} (J {gap:+.0e})", peer_seconds)


def l1_workloads():
    yield "50,000 × 200", *synthetic(50_000, 200, correlation=0.5), 200.0
    yield "reviews", *reviews(), 2.0
    yield "1,000 × 30", *synthetic(1000, 30, correlation=0.5), 5.0
    yield "300 × 5,000", *synthetic(300, 5000, correlation=0.5), 1.0


def lasso(environment):
    fit = trainer("logistic").fit
    for name, X, y, l1 in l1_workloads():
        compare_l1(environment, f"L1, {name}", X, y, lambda X=X, y=y, l1=l1: [fit(X, y, l1=l1)])


def path(environment):
    """30 penalties, down to a hundredth of the largest."""
    for name, X, y, _ in l1_workloads():
        run = partial(trainer("logistic").path, X, y, count=30, ratio=0.01)
        compare_l1(environment, f"L1 path, {name}", X, y, run)


def cluster(environment, row_count=2_000_000):
    """30 columns on two worker processes. Each contender starts a cluster of its own."""
    from symlogit.distributed import fit

    X = features(row_count, 30)
    y = X @ np.linspace(-0.4, 0.4, 30) + np.random.default_rng(1).logistic(size=row_count) > 0
    with distribute_arrays(X, y) as arrays:
        seconds, ours = best_time(lambda: fit("logistic", *arrays, fit_intercept=False))
    print(f"({ours.passes} passes)")
    results = environment.run(partial(time_dask_glm, X, y, -ours.loglik))
    for solver, (peer_seconds, gap) in results.items():
        print_row("Dask", seconds, f"dask-glm {solver} (J {gap:+.0e})", peer_seconds)


def scaling():
    from symlogit.sklearn import Classifier

    module = trainer("logistic")
    for rows in (500, 20_000, 200_000, 2_000_000):
        X, y = synthetic(rows, 50)
        tracemalloc.start()
        fit = module.fit(X, y, l2=1.0)
        share = tracemalloc.get_traced_memory()[1] / X.nbytes
        tracemalloc.stop()
        calls = {
            "fit": lambda X=X, y=y: module.fit(X, y, l2=1.0),
            "Classifier": lambda X=X, y=y: Classifier().fit(X, y),
            "predict": lambda X=X, fit=fit: fit.predict(X),
            "gradient": lambda X=X, y=y, fit=fit: module.gradient(X, y, fit.coef),
            "hessian": lambda X=X, y=y, fit=fit: module.hessian(X, y, fit.coef),
        }
        times = ", ".join(f"{name} {shown(best_time(run, 0.3)[0])}" for name, run in calls.items())
        print(f"{rows:,} × 50: {times}; extra memory {share:.0%} of X", flush=True)


def main() -> None:
    # The cluster comes last, because starting one sets OMP_NUM_THREADS=1 in this process too.
    parts = {part.__name__: part for part in (catalogue, errors, lasso, path, scaling, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(parts))
    add_peer_python_option(parser)
    arguments = parser.parse_args()
    selected = [part for name, part in parts.items() if name in (arguments.parts or parts)]
    local_parts = {errors, scaling}
    environment = None if set(selected) <= local_parts else PeerEnvironment(arguments.peer_python)
    for part in selected:
        if part in local_parts:
            part()
        else:
            part(environment)


if __name__ == "__main__":
    main()
