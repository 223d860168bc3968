"""A sequence of fits with a falling L1 penalty, each started from the one before."""

from typing import Any

import numpy as np

from symlogit.runtime.following import Follower
from symlogit.runtime.inputs import as_numbers, as_setting
from symlogit.runtime.problem import Data
from symlogit.runtime.results import Result
from symlogit.runtime.training import Training


def l1_path[FitType: Result](
    kind: type[FitType], data: Data, l1s: Any, count: int, ratio: float | None, **options: Any
) -> list[FitType]:
    previous = None
    if l1s is None:
        # The path starts at the smallest penalty that keeps every coefficient at zero.
        null = Training(kind, data, l1=1e300, **options)
        previous, objective = null.run(), null.solver_objective
        slopes = objective.embedded(objective.at(null.solution).gradient) * objective.penalised
        if ratio is None:
            ratio = 1e-3 if data.table.count > data.table.width else 1e-2
        steps = np.geomspace(
            1.0, as_setting(ratio, "ratio", 1e-300), int(as_setting(count, "count", 1))
        )
        l1s = np.abs(slopes).max() * (1 + 1e-9) * steps
    fits, follower = [], Follower()
    for l1 in np.ravel(as_numbers(l1s, "l1s")).tolist():
        previous = Training(kind, data, l1=l1, init=previous, **options).run(follower.minimise)
        fits.append(previous)
    return fits
