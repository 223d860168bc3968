"""One call of `fit`, from its arguments to a result or an error that says what went wrong."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

import numpy as np

from symlogit.runtime.basics import Array, ConvergenceError
from symlogit.runtime.covariance import covariance_matrix, sum_score_products
from symlogit.runtime.descent import gradient_descent
from symlogit.runtime.diagnosis import create_undefined_error, diagnose_optimum
from symlogit.runtime.firth import firth
from symlogit.runtime.inference import COVARIANCES
from symlogit.runtime.initialization import calibrate_units, generate_starts, rank_starts
from symlogit.runtime.inputs import as_numbers, as_setting, describe_columns
from symlogit.runtime.objective import NotFiniteError, Point
from symlogit.runtime.problem import (
    Data,
    flat_parameters,
    from_solver,
    to_solver,
    training_objective,
)
from symlogit.runtime.progress import Minimiser, Outcome, Progress
from symlogit.runtime.results import Result
from symlogit.runtime.scale import UnitScale
from symlogit.runtime.solve import MAX_DENSE_PARAMETERS, minimise
from symlogit.runtime.threads import own_threads


@dataclass
class Training[FitType: Result]:
    """The arguments are those of `fit`, which documents them."""

    kind: type[FitType]
    data: Data
    l2: float = 0.0
    l1: float = 0.0
    fit_intercept: bool = True
    reference: Any = None
    solver: str = "auto"
    learning_rate: float | None = None
    tol: float = 1e-8
    max_iter: int | None = None
    must_converge: bool = True
    init: Any = None
    callback: Callable[[FitType], object] | None = None
    covariance: str | None = None
    firth: bool = False
    weight_type: str | None = None

    def __post_init__(self) -> None:
        if self.solver not in ("auto", "gradient"):
            raise ValueError(f'solver must be "auto" or "gradient", not {self.solver!r}')
        plain = self.solver == "gradient"
        if self.learning_rate is not None:
            as_setting(self.learning_rate, "learning_rate", 1e-300)
            if not plain:
                raise ValueError('learning_rate is only for solver="gradient"')
        if plain and self.l1:
            raise ValueError('solver="gradient" cannot take l1, which has no gradient at zero')
        if self.firth and (plain or self.l1 or self.l2):
            raise ValueError(
                'firth is a penalty of its own: use it without l1, l2 and solver="gradient"'
            )
        if self.covariance not in (None, *COVARIANCES):
            raise ValueError(
                f"covariance must be one of {', '.join(COVARIANCES)}, not {self.covariance!r}"
            )
        if (self.covariance == "cluster") != (self.data.table.clusters is not None):
            raise ValueError('covariance="cluster" and clusters= go together')
        if self.covariance and self.l1:
            raise ValueError("an L1 fit has no covariance; refit on the columns that it selects")
        self.family = self.kind.family
        self.objective = training_objective(
            self.family, self.data, self.l2, self.l1, self.fit_intercept, self.reference, plain
        )
        self._resolve_weight_type()
        if self.covariance == "observed" and (
            self.weight_type == "sampling" or self.family.is_loss
        ):
            self.covariance = "robust"  # the inverse Hessian would not be a covariance
        has_scale = self.family.unit_scale and self.objective.penalty_weight
        self.unit_scale = UnitScale(self.objective) if has_scale else None
        self.solver_objective = self.unit_scale.objective if self.unit_scale else self.objective
        if (self.covariance or self.firth) and self.objective.size > 2 * MAX_DENSE_PARAMETERS:
            raise ValueError(
                f"a Hessian of {self.objective.size:,} parameters is too large to build"
            )
        limit = (100_000 if plain else 1000) if self.max_iter is None else self.max_iter
        self.progress = Progress(as_setting(self.tol, "tol"), int(as_setting(limit, "max_iter")))
        if callback := self.callback:
            scale = self.unit_scale
            self.progress.callback = lambda point: callback(
                self.result(scale.insert_scale(point) if scale else point)
            )

    def _resolve_weight_type(self) -> None:
        table = self.data.table
        if self.weight_type not in (None, "frequency", "sampling"):
            raise ValueError(
                f'weight_type must be "frequency" or "sampling", not {self.weight_type!r}'
            )
        if self.weight_type is None:
            self.weight_type = "frequency" if table.has_integer_weights else "sampling"
            is_ambiguous = table.has_integer_weights and table.total_weight != table.count
            if is_ambiguous and self.covariance == "robust":
                raise ValueError(
                    "integer weights can count repeated rows or be survey weights, and the robust "
                    'errors differ: pass weight_type="frequency" or weight_type="sampling"'
                )
        if self.weight_type == "sampling":
            self.objective.weight_unit = self.objective.row_weight

    def run(self, method: Minimiser = minimise) -> FitType:
        # On the smallest data BLAS starts no threads, so there are none to hold back.
        table = self.data.table
        large = table.local and table.count * self.objective.size**2 > 200_000
        threads = own_threads() if large else nullcontext()
        with np.errstate(all="ignore"), threads:
            outcome, start = self._solve(method)
            self.solution = outcome.point.theta  # of solver_objective
            if self.unit_scale:
                outcome = self._estimate_scale(self.unit_scale, outcome)
                start = outcome.point.theta
            fit = self.result(outcome.point, outcome.converged)
            error = self._find_error(outcome, start, fit)
            if self.covariance and error is None:
                fit.cov = self._compute_covariance(outcome.point.theta)
        if outcome.boundary is not None and error is None:
            names = compress(self.family.extras, outcome.boundary)
            values = ", ".join(f"{name} = {fit.extra[name]:.3g}" for name in names)
            warnings.warn(
                f"the likelihood is highest at the edge of a parameter's range ({values}), so a "
                "simpler model fits as well",
                stacklevel=3,
            )
        if self.objective.dropped:
            columns = describe_columns(fit.redundant, self.data.columns)
            reason = "a linear combination of the intercept and earlier columns"
            warnings.warn(
                f"redundant {columns}: coefficient set to 0, as each is {reason}", stacklevel=3
            )
        if error is not None:
            fit.converged, error.fit = False, fit
            raise error
        return fit

    def _solve(self, method: Minimiser) -> tuple[Outcome, Array]:
        """Return the outcome from the first start that converges, and that start.

        If none does, return those of the first feasible start.
        """
        objective, failures, infeasible = self.solver_objective, [], []
        for start in self._generate_starts():
            start[objective.fixed] = 0.0
            calibrate_units(objective, start)
            try:
                if self.solver == "gradient":
                    outcome = gradient_descent(objective, start, self.learning_rate, self.progress)
                    return outcome, start
                outcome = (firth if self.firth else method)(objective, start, self.progress)
            except NotFiniteError:
                objective.table.require_finite(self.data.columns)
                infeasible.append(start)
                continue
            if outcome.converged:
                return outcome, start
            failures.append((outcome, start))
            if self.progress.exhausted:
                break
        if failures:
            return failures[0]
        raise create_undefined_error(objective, infeasible[0], self.data)

    def _estimate_scale(self, unit_scale: UnitScale, outcome: Outcome) -> Outcome:
        try:
            return unit_scale.estimate_scale(outcome)
        except NotFiniteError:  # the objective at unit scale leaves out the terms in y alone
            theta = unit_scale.insert_scale(outcome.point).theta
            raise create_undefined_error(self.objective, theta, self.data) from None

    def _compute_covariance(self, theta: Array) -> Array:
        objective, scale, products = self.objective, self.unit_scale, None
        hessian = scale.compute_hessian(theta) if scale else objective.at(theta, 2).hessian
        if self.covariance != "observed":
            is_clustered = self.covariance == "cluster"
            is_frequency = self.weight_type == "frequency"
            products = sum_score_products(objective, theta, is_clustered, is_frequency)
        covariance = covariance_matrix(objective, theta, hessian, products, self._shared)
        return covariance[self._estimated][:, self._estimated]

    @property
    def _shared(self) -> bool:
        """Whether parameters are reported less their mean over the classes."""
        return (
            self.family.shift_invariant
            and self.data.table.predictors > 1
            and self.reference is None
        )

    @property
    def _estimated(self) -> Array:
        """Which parameters `gradient` covers: all but an intercept that the fit does not have."""
        estimated = np.ones(len(self.objective.fixed), dtype=bool)
        self.objective.split(estimated)[0][:, 0] = self.fit_intercept and self.family.has_intercept
        return estimated

    def _generate_starts(self) -> Iterator[Array]:
        objective = self.solver_objective
        if self.init is not None:
            theta = to_solver(self.objective, self._read_init())
            yield theta[~self.unit_scale.is_scale] if self.unit_scale else theta
            return
        starts = generate_starts(objective, np.zeros(len(objective.fixed)))
        if self.solver == "gradient":
            for theta in starts:
                objective.split(theta)[0][:] = 0.0
                yield theta
        elif len(self.family.dimensional) > 1:  # as in a mixture, they can trade roles
            first = next(starts)
            yield from [*rank_starts(objective, chain([first], starts), minimise)[:2], first]
        else:
            yield from starts

    def _read_init(self) -> Array:
        init = self.init
        if hasattr(init, "coef"):
            return flat_parameters(
                self.family, self.data.table, init.coef, init.intercept, init.extra
            )
        values, given = as_numbers(init, "init"), self._estimated
        if values.shape != (given.sum(),) or not np.isfinite(values).all():
            raise ValueError(
                f"init must be a Fit, or {given.sum()} finite numbers in the order of gradient"
            )
        parameters = np.zeros(len(given))
        parameters[given] = values
        return parameters

    def result(self, point: Point, converged: bool = False) -> FitType:
        family, objective = self.family, self.objective
        rows, extra = from_solver(objective, objective.exponentiated(point.theta), self._shared)
        single = len(rows) == 1
        unused: Any = 0
        if self.l1:
            unused = np.count_nonzero(
                (point.theta == 0) & (objective.penalised > 0) & ~objective.fixed
            )
        elif self._shared and self.solver == "gradient":
            unused = rows.shape[1] - (not self.fit_intercept)
        table = self.data.table
        labels = [] if self.reference is None else np.asarray(self.data.classes).tolist()
        return self.kind(
            coef=rows[0, 1:] if single else rows[:, 1:].copy(),
            intercept=float(rows[0, 0]) if single else rows[:, 0].copy(),
            extra=family.named(extra),
            classes=self.data.classes,
            loglik=-point.loss,
            n_iter=len(self.progress.history),
            converged=converged,
            history=self.progress.history.copy(),
            columns=self.data.columns,
            passes=sum(objective.passes),
            redundant=[column - 1 for column in objective.dropped],
            n_obs=table.observations
            if self.weight_type == "frequency"
            else float(table.unit_count),
            n_parameters=objective.size - int(unused),
            settings={
                "l2": objective.l2,
                "l1": objective.l1,
                "fit_intercept": bool(self.fit_intercept and family.has_intercept),
                "reference": labels.index(self.reference) if labels else None,
                "covariance": self.covariance,
                "firth": bool(self.firth),
                "weight_type": self.weight_type,
                "has_offset": any(table.offset_range),
            },
            fingerprint=family.fingerprint,
        )

    def _find_error(self, outcome: Outcome, start: Array, fit: FitType) -> Any:
        """Return the error that `outcome` amounts to, or None."""

        def list_names() -> list[str]:
            names = iter(fit.names)
            return [next(names) if is_estimated else "" for is_estimated in self._estimated]

        is_exact = self.unit_scale and outcome.boundary is not None
        if not is_exact and (
            error := diagnose_optimum(self.objective, outcome, start, self.data, list_names)
        ):
            return error
        if outcome.converged or not self.must_converge:
            return None
        if self.solver == "gradient":
            remedy = 'change learning_rate, raise max_iter or use solver="auto"'
        else:
            remedy = (
                "raise max_iter"
                if self.progress.exhausted
                else "no step lowers J, so try another init"
            )
        return ConvergenceError(
            f"no convergence after {len(self.progress.history)} iterations: {remedy}. "
            "must_converge=False returns the last iterate"
        )
