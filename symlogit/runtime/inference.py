"""What is reported about a fit: standard errors, tests, intervals and the summary table."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any, ClassVar

import numpy as np

from symlogit.runtime.basics import Array
from symlogit.runtime.family import Family
from symlogit.runtime.summary import Layout, Summary, summary_of

COVARIANCES = {
    "observed": "observed information",
    "robust": "robust (sandwich, HC0)",
    "cluster": "cluster-robust, with the small-sample correction",
}


@dataclass(eq=False)
class Estimates:
    """Everything is in the units of the caller's columns. No training row is kept.

    `parameters`, `names`, `cov`, `se`, `z`, `p_values` and `conf_int` have the order of `gradient`.
    """

    family: ClassVar[Family]

    coef: Array
    intercept: Any  # a float with one predictor, and an array with several
    extra: dict[str, Any]
    classes: Array | None
    loglik: float
    n_iter: int
    converged: bool
    history: list[float] = field(repr=False)  # J after each iteration
    passes: int = field(repr=False)  # over all the rows
    columns: list[str] | None = field(repr=False)
    redundant: list[int] = field(repr=False)  # columns whose coefficient was fixed at zero
    n_obs: float = field(repr=False)  # rows or choice sets, counted with any frequency weights
    n_parameters: int = field(repr=False)  # that were free, and with l1 not zero
    settings: dict[str, Any] = field(repr=False)
    cov: Array | None = field(default=None, repr=False)
    fingerprint: str | None = field(default=None, repr=False)  # None if stored in format 1

    @property
    def has_likelihood(self) -> bool:
        """False for a loss and for sampling weights, where `aic` and `bic` have no meaning."""
        return not self.family.is_loss and self.settings.get("weight_type") != "sampling"

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self.n_obs) * self.n_parameters - 2 * self.loglik

    @property
    def parameters(self) -> Array:
        rows = np.column_stack((np.atleast_1d(self.intercept), np.atleast_2d(self.coef)))
        return np.append(
            rows[:, int(not self.settings["fit_intercept"]) :], self.family.flattened(self.extra)
        )

    @property
    def names(self) -> list[str]:
        terms = ["intercept"] * self.settings["fit_intercept"]
        terms += self.columns or [f"x{column}" for column in range(self.coef.shape[-1])]
        if self.coef.ndim == 2:
            several = len(self.family.predictors) > 1 or self.classes is None
            labels = self.family.predictors if several else list(np.asarray(self.classes))
            terms = [f"{label}: {term}" for label in labels for term in terms]
        return terms + self.family.extra_names(self.classes)

    @property
    def se(self) -> Array:
        if self.cov is None:
            raise AttributeError('this fit has no covariance; pass covariance="observed" to fit')
        return np.sqrt(self.cov.diagonal())

    def _se_parts(self) -> tuple[Array, Array]:
        count, width = np.atleast_2d(self.coef).shape
        end = count * (width + self.settings["fit_intercept"])
        return self.se[:end].reshape(count, -1), self.se[end:]

    @property
    def coef_se(self) -> Array:
        return self._se_parts()[0][:, int(self.settings["fit_intercept"]) :].reshape(
            self.coef.shape
        )

    @property
    def intercept_se(self) -> Any:
        rows = self._se_parts()[0]
        values = rows[:, 0] if self.settings["fit_intercept"] else np.zeros(len(rows))
        return values if self.coef.ndim == 2 else float(values[0])

    @property
    def extra_se(self) -> dict[str, Any]:
        return self.family.named(self._se_parts()[1])

    @property
    def l1(self) -> float:
        return float(self.settings["l1"])

    @property
    def penalised(self) -> bool:
        return bool(self.settings["l2"] or self.settings["l1"])

    @property
    def z(self) -> Array:
        if self.penalised:
            raise ValueError(
                "a penalised estimate is biased, so Wald tests and intervals are not valid"
            )
        return np.asarray(self.parameters / np.where(self.se > 0, self.se, np.nan))

    @property
    def p_values(self) -> Array:
        """Two-sided."""
        return np.array([math.erfc(abs(z) / math.sqrt(2)) for z in self.z])

    def conf_int(self, level: float = 0.95) -> Array:
        """Wald intervals, one row each. That of a positive parameter is formed on the log scale."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, not {level!r}")
        values, margin = (
            self.parameters,
            NormalDist().inv_cdf(0.5 + level / 2) * np.array([-1.0, 1.0]),
        )
        intervals = values[:, None] + np.where(np.isnan(self.z), np.nan, self.se)[:, None] * margin
        for place in self._positive_places():
            with np.errstate(all="ignore"):
                intervals[place] = values[place] * np.exp(margin * self.se[place] / values[place])
        return np.asarray(intervals)

    def _positive_places(self) -> list[int]:
        extras = self.family.extras
        return [n - len(extras) for n, name in enumerate(extras) if name in self.family.positive]

    def summary(self, format: str = "text", level: float = 0.95) -> Summary:
        """The table of estimates, as "text", "html" or "latex"."""
        columns = {"estimate": self.parameters}
        if self.cov is not None:
            columns["std. error"] = self.se
        if self.cov is not None and not self.penalised:
            z, p, (low, high) = self.z, self.p_values, self.conf_int(level).T
            z[self._positive_places()] = p[self._positive_places()] = (
                np.nan
            )  # zero is no possible value
            columns |= {"z": z, "p": p, f"{50 - 50 * level:g}%": low, f"{50 + 50 * level:g}%": high}
        reference = None if self.settings["reference"] is None else f"{self._reference}: "
        rows = [
            [name, *(self._cell(title, values[place]) for title, values in columns.items())]
            for place, name in enumerate(self.names)
            if not (reference and name.startswith(reference) and not self.parameters[place])
        ]
        title = f"{self.family.name}: {self.n_obs:,.10g} observations"
        return summary_of(Layout(title, ["term", *columns], rows, self._notes()), format)

    @property
    def _reference(self) -> Any:
        return np.asarray(self.classes)[self.settings["reference"]]

    @staticmethod
    def _cell(title: str, value: float) -> str:
        if math.isnan(value):
            return ""
        if title == "p":
            return f"{value:.4f}" if value >= 1e-4 else "<0.0001"
        return f"{value:.2f}" if title == "z" else f"{value:#.5g}".rstrip(".") if value else "0"

    def _notes(self) -> list[str]:
        settings = self.settings
        notes = [f"Log-likelihood {self.loglik:.4f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}."]
        if self.family.is_loss:
            notes = [f"Loss {-self.loglik:.4f}. It is not a likelihood, so there is no AIC or BIC."]
        elif not self.has_likelihood:
            notes = [f"Pseudo-log-likelihood {self.loglik:.4f}, with sampling weights."]
        if settings["reference"] is not None:
            notes.append(f"The reference class is {self._reference}.")
        elif self.classes is not None:
            notes += self.family.describe_classes(
                [str(label) for label in self.classes], settings["l1"] > 0
            )
        if self.cov is not None:
            notes.append(f"Covariance: {COVARIANCES[settings['covariance']]}.")
        elif not self.penalised:
            notes.append('No covariance was computed; covariance="observed" gives standard errors.')
        if self.penalised:
            notes.append(
                f"Penalised (l2={settings['l2']:g}, l1={settings['l1']:g}), so Wald tests and "
                "intervals would not be valid."
            )
        if settings["firth"]:
            notes.append(
                "Firth's bias reduction was applied. The log-likelihood is the unpenalised one."
            )
        if self.redundant:
            names = ", ".join(self.columns[n] if self.columns else f"x{n}" for n in self.redundant)
            notes.append(f"Redundant, and so fixed at 0: {names}.")
        if not self.converged:
            notes.append("The fit did not converge.")
        return notes
