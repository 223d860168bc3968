"""Each objective J, computed without any contender's code, and its relative gap to the best."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import log_expit, logsumexp

type Estimate = tuple[Any, Any]  # the coefficients and the intercept


def compute_l2_objective(X: Any, y: Any, coef: Any, intercept: Any) -> float:
    """Logistic or softmax regression with l2 = 1."""
    scores = np.asarray(X @ np.atleast_2d(coef).T) + intercept
    if scores.shape[1] == 1:
        scores = np.column_stack((np.zeros(len(y)), scores))
    loss = (logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]).sum()
    return float(loss + 0.5 * np.sum(np.square(coef)))


def compute_l2_gap(X: Any, y: Any, best: float, estimate: Estimate) -> float:
    return compute_l2_objective(X, y, *estimate) / best - 1


def compute_l1_objectives(
    X: Any, y: Any, l1s: Sequence[float], estimates: Sequence[Estimate]
) -> list[float]:
    """Logistic regression, with one estimate for each penalty in `l1s`."""
    return [
        float(l1 * abs(coef).sum() - log_expit((2 * y - 1) * (X @ coef.ravel() + intercept)).sum())
        for l1, (coef, intercept) in zip(l1s, estimates, strict=True)
    ]


def compute_l1_gap(
    X: Any, y: Any, l1s: Sequence[float], best: Sequence[float], estimates: Sequence[Estimate]
) -> float:
    return float(np.divide(compute_l1_objectives(X, y, l1s, estimates), best).max() - 1)
