"""How a model's kernel meets the data: its inputs, and the chain rule back to the parameters.

Parameters are one flat vector: for each predictor its intercept and then its coefficients, and
after all predictors the extra parameters.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from symlogit.runtime.basics import Array, Kernel
from symlogit.runtime.blocks import Block
from symlogit.runtime.inputs import as_numbers, as_weights, require
from symlogit.runtime.table import Table


def weighted(values: Any, block: Block) -> Array:
    """A kernel's result as one weighted value a row, also where it is a constant."""
    if block.weights is not None:
        return np.asarray(values * block.weights)
    return values if np.ndim(values) else np.full(len(block.y), values, dtype=float)


@dataclass(frozen=True)
class Family:
    """A numeric response, with one or several predictors and scalar extra parameters."""

    name: str
    response: str
    fingerprint: str  # identifies the likelihood in a stored fit
    kernel: Kernel
    constant: Callable[[Array], Any] | None = None  # the part of the loss without parameters
    mean: Callable[..., Any] | None = None
    predictors: tuple[str, ...] = ("eta",)
    extras: tuple[str, ...] = ()
    positive: tuple[str, ...] = ()
    dimensional: tuple[str, ...] = ()  # the real variables that can have the units of y
    locations: tuple[str, ...] = ()  # those of them that are subtracted from y
    fractions: tuple[str, ...] = ()  # the extra parameters that are subtracted from 1
    unit_scale: Mapping[str, float] = frozendict()  # the parameters that only scale the loss
    convex: bool = False
    convex_at_unit_scale: bool = False
    is_loss: bool = False  # exp(ℓ) is not a distribution of y
    symmetric_labels: bool = False  # swapping two labels only negates the score
    has_restricted_domain: bool = False  # ℓ may be undefined for some parameters
    has_third_derivative: bool = False
    shift_invariant: bool = False  # moving all scores, and any thresholds, changes nothing

    has_intercept: ClassVar[bool] = True

    @property
    def variables(self) -> tuple[str, ...]:
        """The kernel's inputs after y, in the order of its derivatives."""
        return self.predictors + self.extras

    @property
    def scalar_score(self) -> bool:
        """Whether a row has just one score."""
        return len(self.predictors) == 1

    @property
    def absorbs_intercept(self) -> bool:
        """Whether a constant in the score makes no difference to the fit."""
        return self.shift_invariant and not self.has_intercept

    def shifted(self, extra: Array, shift: float) -> Array:
        """The extra parameters that go with scores moved by a constant."""
        return extra

    def choice_sets(self, groups: Any, count: int) -> tuple[Array | None, Array | None]:
        """An order of the rows that keeps each set together, and where each set then starts."""
        return None, None

    def stated_classes(self, y: Any) -> Any:
        """The order of the classes, where the type of y states one that this model needs."""
        return None

    def row_weights(
        self, weights: Any, count: int, rows: Array | None, starts: Array | None
    ) -> Array:
        return as_weights(weights, count)

    def check(self, table: Table) -> None:
        """Refuse data that is wrong as a whole, though each row is valid."""

    def encode(
        self, y: Array, rows: Array | None, classes: Any = None, expected: int | None = None
    ) -> tuple[Array, Array | None]:
        """The response as the kernel takes it, and the classes if it has any."""
        y = as_numbers(y, "y").astype(float, copy=False)
        require(np.isfinite(y), y, "y", "it must be finite", rows)
        if self.response == "count":
            require((y >= 0) & (y == np.floor(y)), y, "y", "counts are 0, 1, 2, …", rows)
        elif self.response == "positive":
            require(y > 0, y, "y", "this model needs y > 0", rows)
        elif self.response == "proportion":
            require((y >= 0) & (y <= 1), y, "y", "proportions lie between 0 and 1", rows)
        return y, None

    def predictor_count(self, classes: Array | None) -> int:
        return len(self.predictors)

    def class_count(self, coef: Array, extra: dict[str, Any]) -> int | None:
        """How many classes some given parameters are for."""
        return None

    def extra_names(self, classes: Array | None) -> list[str]:
        return list(self.extras)

    def describe_classes(self, labels: list[str], sparse: bool) -> list[str]:
        """What a reader of the estimates must know about the classes."""
        return [f"The positive class is {labels[-1]}; the other is {labels[0]}."]

    def named(self, extra: Array) -> dict[str, Any]:
        return dict(zip(self.extras, extra.tolist(), strict=True))

    def flattened(self, extra: dict[str, Any]) -> Array:
        if set(extra) != set(self.extras):
            wanted = ", ".join(self.extras) or "none"
            raise ValueError(
                f"the extra parameters are {wanted}, but got {', '.join(extra) or 'none'}"
            )
        values = np.concatenate([[], *(as_numbers(extra[n], n).ravel() for n in self.extras)])
        for name in self.extras:
            if not np.isfinite(extra[name]).all() or (name in self.positive and extra[name] <= 0):
                kind = "positive" if name in self.positive else "finite"
                raise ValueError(f"{name} must be {kind}, not {extra[name]!r}")
        return values

    def terms(self, block: Block, eta: Array, extra: Array) -> Iterator[Any]:
        return self.kernel(block.y, *eta, *extra)

    def slopes(self, block: Block, first: Any, extra: Array) -> tuple[Array, Array]:
        """Each row's weighted derivatives: by predictor, and by extra parameter."""
        if len(first) == 1:
            return weighted(first[0], block)[None], np.empty((0, len(block.y)))
        stacked = np.array([weighted(values, block) for values in first])
        return stacked[: len(self.predictors)], stacked[len(self.predictors) :]

    def curvatures(self, block: Block, second: Any) -> Array:
        """Each row's weighted second derivative in each predictor alone."""
        return np.array([weighted(second[n][n], block) for n in range(len(self.predictors))])

    def hessian(self, block: Block, second: Any, extra: Array, varying: slice | Array) -> Array:
        """`second` holds the lower triangle. Only a model with classes leaves a predictor out."""
        count, width = len(self.predictors), len(block.centre) + 1
        if len(second) == 1:
            return block.gram(weighted(second[0][0], block))
        hessian = np.empty((count * width + len(extra),) * 2)
        spans = [slice(n * width, (n + 1) * width) for n in range(count)]
        spans += [slice(n, n + 1) for n in range(count * width, len(hessian))]
        for a, row in enumerate(second):
            for b, values in enumerate(weighted(values, block) for values in row):
                part = (
                    block.gram(values)
                    if a < count
                    else block.project(values[None])
                    if b < count
                    else values.sum()
                )
                hessian[spans[a], spans[b]] = part
                hessian[spans[b], spans[a]] = np.transpose(part)
        return hessian

    def spread(self, block: Block) -> Array:
        """A Gram matrix that is singular exactly where columns are redundant."""
        return block.gram(weighted(1.0, block))

    def generate_candidates(self, table: Table) -> list[Array]:
        """Return starting values to try, for each intercept and then each extra parameter.

        They are statistics of y under the usual links, so some suit any units. The first two are
        the likeliest to be feasible.
        """
        y = np.sort(table.some_responses)
        mean, spread = y.mean(), y.std()
        logs = np.log(np.abs(y[y != 0])) if y.any() else np.zeros(1)
        quartile_range = y[3 * len(y) // 4] - y[len(y) // 4]
        sizes = np.array([spread, abs(mean), spread**2, quartile_range / 2, spread / abs(mean)])
        scales = np.concatenate((sizes, 1 / sizes, [np.exp(logs.mean()), logs.std(), mean**-2]))
        linked = [*np.log(scales), np.log(mean / (1 - mean)), -1 / mean, np.sqrt(mean)]
        candidates = []
        for index, name in enumerate(self.variables):
            # Each variable gets other quantiles, so that no two components of a mixture coincide.
            ranks = (np.arange(4) + 0.2 + 0.618 * index % 0.6) / 4 * (len(y) - 1)
            levels = np.interp(ranks, np.arange(len(y)), y) + 1e-3 * spread
            if name in self.fractions:
                values = np.array([0.5, 0.2, 0.8, 0.05, 0.95])
            elif name in self.locations:
                ends = [y[0] - spread, y[0] / 2, y[-1] + spread] * self.has_restricted_domain
                values = np.concatenate(([levels[2] if index else mean], ends, levels))
            elif name in self.positive:
                values = np.concatenate(([spread, 0.5, 0.9, 4.0], scales, levels))
                values = values[values > 0]
            elif name in self.dimensional:
                constants = [0.5, 0.1, -0.1, -1.0, 1.0, -3.0, 3.0]
                values = np.concatenate(([mean], constants, levels, scales, linked))
            else:
                values = np.concatenate(([0.1, logs.mean(), -1.0, 1.0, -3.0, 3.0, mean], linked))
            candidates.append(values[np.isfinite(values)])
        candidates[0] = self._subtract_offset(candidates[0], table)
        return candidates

    def _subtract_offset(self, scores: Array, table: Table) -> Array:
        """Return intercepts that give `scores` at the mean offset, or at an extreme one."""
        if not self.has_restricted_domain:
            return scores - table.mean_offset
        shifts = [table.mean_offset, *table.offset_range]
        return np.concatenate([scores - shift for shift in dict.fromkeys(shifts)])

    def is_mean_invalid(self, eta: Array, extra: Array) -> Array:
        """Return, for each row, whether the mean is undefined or impossible for this response."""
        mean = self._require_mean()(*eta, *extra)
        if self.response == "real" or self.is_loss:
            return np.asarray(np.isnan(mean))
        return np.asarray(
            ~((mean >= 0) & (mean <= (1 if self.response == "proportion" else np.inf)))
        )

    def _require_mean(self) -> Callable[..., Any]:
        if self.mean is None:
            raise ValueError(
                f"the formula of {self.name} does not determine its predictions: give the model a "
                "mean, or use decision_function for the scores"
            )
        return self.mean

    def predict(self, eta: Array, extra: Array, classes: Array | None, groups: Any) -> Array:
        mean = np.asarray(self._require_mean()(*eta, *extra))
        if self.has_restricted_domain or np.isnan(mean).any():
            rule = f"that is impossible for a {self.response} y"
            require(~self.is_mean_invalid(eta, extra), mean, "the predicted mean", rule)
        return mean

    def probabilities(self, eta: Array, extra: Array, groups: Any) -> Array:
        raise ValueError(f"{self.name} has no classes, so it has no predict_proba")

    def pointwise(self, block: Block, eta: Array, extra: Array) -> tuple[Array, Array, Array]:
        """Per row: the loss, and its first and second derivatives in the predictors."""
        terms, span = self.terms(block, eta, extra), range(len(self.predictors))
        loss = weighted(next(terms), block) + (self.constant(block.y) if self.constant else 0.0)
        first, second = self.slopes(block, next(terms), extra)[0], next(terms)
        if len(span) == 1:
            return loss, first[0], weighted(second[0][0], block)
        square = [[weighted(second[max(a, b)][min(a, b)], block) for b in span] for a in span]
        return loss, first.T, np.array(square).T
