"""Any model's loss as a custom objective for XGBoost and LightGBM."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from symlogit.errors import SymlogitError
from symlogit.lookup import model as find_model
from symlogit.modelling import Model
from symlogit.runtime.basics import Array

MIN_CURVATURE = 1e-16  # a tree divides by the sum of its rows' curvatures
FULL_STEP_LIMIT = 10.0  # beyond it, a row's Newton step grows only logarithmically


@dataclass(frozen=True)
class BoostingObjective:
    """Both libraries inspect the signature of `__call__` to decide whether to pass weights."""

    model: Model
    extra: dict[str, Any]

    @property
    def __name__(self) -> str:
        return self.model.module_name

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> tuple[Array, Array]:
        """Return the weighted gradient and the Hessian's diagonal, in the shape of the scores."""
        if hasattr(y_pred, "get_label"):  # `train` passes the scores and then its data set
            y_true, y_pred, sample_weight = y_pred.get_label(), y_true, y_pred.get_weight()
        module, scores = self.model.compile(), np.asarray(y_pred)
        family = module.MODEL
        if not family.scalar_score and scores.ndim == 1:
            raise ValueError(
                f"{family.name} has several scores for each row, but the booster has one: set "
                "num_class, or use a binary model for two classes"
            )
        # A booster's labels are class indices, whichever of them occur.
        class_count = family.class_count(scores.T, self.extra)
        classes = None if class_count is None else np.arange(class_count)
        block, eta, extra, _ = module.read_row_inputs(family, y_true, scores, classes, self.extra)
        with np.errstate(all="ignore"):
            _, first, second = islice(family.terms(block, eta, extra), 3)
            gradient = family.slopes(block, first, extra)[0]
            curvature = family.curvatures(block, second)
        # Where the loss is concave, |curvature| still gives a descent step of a natural length.
        curvature = np.maximum(np.abs(curvature), MIN_CURVATURE)
        # From a score of 0, the step to a count of 100 under a log link would be 99, not log 100.
        if class_count is None:
            is_unitless = [[name not in family.dimensional] for name in family.predictors]
            excess = np.maximum(np.abs(gradient) * is_unitless / (curvature * FULL_STEP_LIMIT), 1.0)
            # A hard limit would give all rows the same step, and then no split has any gain.
            curvature *= excess / (1 + np.log(excess) / FULL_STEP_LIMIT)
        if sample_weight is not None and np.size(sample_weight):
            weights = np.asarray(sample_weight, dtype=float)
            gradient, curvature = gradient * weights, curvature * weights
        return gradient.T.reshape(scores.shape), curvature.T.reshape(scores.shape)


def make_objective(model: Any, **extra: Any) -> BoostingObjective:
    """Return an objective for the estimators and the `train` functions of both libraries.

    `model` is anything that `symlogit.model` takes. `extra` gives the value of each extra
    parameter, which boosting does not estimate. A scale defaults to unit scale.
    """
    found = find_model(model)
    if found.likelihood.response == "choice":
        raise SymlogitError(f"{found.name} couples the rows of a group, so it has no row objective")
    family = found.compile().MODEL
    values = {**family.unit_scale, **extra}
    family.flattened(values)  # raises ValueError for a missing, unknown or invalid parameter
    return BoostingObjective(found, values)
