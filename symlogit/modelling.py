"""`Model`: a likelihood, and everything that follows from it."""

import warnings
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import sympy as sp

from symlogit.codegen.module import Trainer
from symlogit.derivation.derive import derive
from symlogit.derivation.document import Derivation
from symlogit.derivation.notation import Notation
from symlogit.loading import import_source
from symlogit.models.catalogue import CATALOGUE
from symlogit.models.identities import Identity, stated_derivatives
from symlogit.models.likelihood import identifier, read_likelihood
lazy from symlogit.extraction.formula import parameter_name, read_formula


class AccuracyWarning(UserWarning):
    """A generated kernel is less accurate than 1e-8 somewhere in the range of scores."""


class Model:
    """One row's log-likelihood, in `y` and the linear predictor `eta`.

    `response` is "binary" (y is 0 or 1), "count", "positive", "proportion", "real",
    "categorical" (`eta[k]` for the classes 1..K), "choice" (the same, for the rows of a group)
    or "ordinal" (with `thresholds[y - 1]` and `thresholds[y]`).

    Every other symbol is a parameter to estimate, unless `constants` gives its value or
    `predictors` makes it a linear predictor. It is kept positive if it is in `positive` or was
    made with `positive=True`. `mean` is what `predict` returns; for classes it is the probability
    of y. `claims` maps a variable to a derivative of the log-likelihood that `verify` should prove.
    """

    origin: str | None = None  # for a model from a document: which formula, and how it was read
    source_paths: tuple[Path, ...] = ()  # the document and the script that it was loaded from

    def __init__(
        self,
        name: str,
        loglik: Any,
        response: str = "real",
        *,
        predictors: Iterable[Any] = ("eta",),
        positive: Iterable[Any] = (),
        constants: Mapping[Any, Any] | None = None,
        mean: Any = None,
        claims: Mapping[Any, Any] | None = None,
        title: str | None = None,
    ) -> None:
        predictors, positive = list(predictors), list(positive)
        self._arguments = {"name": name, "loglik": loglik, "response": response, "title": title}
        self._arguments |= {"predictors": predictors, "positive": positive, "constants": constants}
        self._arguments |= {"mean": mean, "claims": claims}
        self.name = str(name)
        self.title = title or self.name
        self._sources: dict[str, str] = {}
        self._modules: dict[str, Any] = {}
        self.likelihood = read_likelihood(
            loglik, response, predictors, positive, constants or {}, mean, claims or {}
        )

    @classmethod
    def from_latex(
        cls,
        name: str,
        loglik: str,
        response: str = "real",
        *,
        predictors: Iterable[str] = ("eta",),
        positive: Iterable[str] = (),
        constants: Mapping[str, Any] | None = None,
        mean: str | None = None,
    ) -> Model:
        r"""The same from LaTeX in `y` and `\eta`. Names may be given as `\nu`, `ν` or `nu`."""
        linear, kept = (list(map(parameter_name, names)) for names in (predictors, positive))
        fixed = {parameter_name(key): value for key, value in (constants or {}).items()}
        declared = {*linear, *kept, *fixed}
        expr = read_formula(loglik, declared)
        fitted = (
            None
            if mean is None
            else read_formula(mean, declared | set(map(str, expr.free_symbols)))
        )
        return cls(
            name, expr, response, predictors=linear, positive=kept, constants=fixed, mean=fitted
        )

    @property
    def module_name(self) -> str:
        """The name as Python can import it."""
        return identifier(self.name)

    def replace(self, **changes: Any) -> Model:
        """The model with some of its arguments changed, such as `constants`."""
        changed = Model(**self._arguments | changes)
        changed.source_paths = self.source_paths
        return changed

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self._arguments,)

    def __deepcopy__(self, memo: Any) -> Model:
        return self  # it never changes, and a copy would be generated anew

    def _repr_latex_(self) -> str:
        return rf"$\ell = {sp.latex(self._arguments['loglik'])}$"

    def __repr__(self) -> str:
        return f"Model({self.name!r}, {self.likelihood.loglik}, {str(self.likelihood.response)!r})"

    @cached_property
    def _trainer(self) -> Trainer:
        trainer = Trainer.of(self.name, self.title, self.likelihood)
        for loss in trainer.accuracy_losses:
            warnings.warn(f"{self.name}: {loss}", AccuracyWarning, stacklevel=4)
        return trainer

    def derive(
        self,
        method: str = "both",
        hessian: bool = False,
        templates: str | Path | None = None,
        **notation: Any,
    ) -> Derivation:
        """A derivation by the "element" route, the "matrix" route or "both", every step proved.

        `notation` takes the fields of `Notation`. Files in the folder `templates` replace the
        built-in layouts and phrases of the same name.
        """
        folder = None if templates is None else Path(templates)
        kernel = self._trainer.kernel
        return derive(
            self.title, self.likelihood, kernel, method, hessian, Notation(**notation), folder
        )

    def verify(self) -> list[Identity]:
        """Decide the model's stated derivatives, against those computed from its likelihood."""
        return stated_derivatives(self.likelihood)

    def generate(self, style: str = "fast") -> str:
        """The source of a module that needs NumPy alone. A proof that fails raises ProofError."""
        if style not in self._sources:
            self._sources[style] = self._trainer.source(style)
        return self._sources[style]

    def compile(self, style: str = "fast") -> Any:
        """The generated module, imported."""
        if style not in self._modules:
            self._modules[style] = import_source(self.generate(style), self.module_name)
        return self._modules[style]


def _rebuilt(arguments: dict[str, Any]) -> Model:
    return Model(**arguments)


@cache
def catalogue_model(name: str) -> Model:
    entry = CATALOGUE[name]
    return Model(name, title=entry.__doc__, **entry())
