"""Put the sections of a derivation in order."""

from pathlib import Path

from symlogit.codegen.kernels import Kernel
from symlogit.derivation.class_routes import ClassRoutes
from symlogit.derivation.document import Derivation
from symlogit.derivation.notation import Notation
from symlogit.derivation.scalar_routes import ScalarRoutes
from symlogit.derivation.writer import Writer
from symlogit.errors import SymlogitError
from symlogit.models.likelihood import Likelihood


def derive(
    title: str,
    likelihood: Likelihood,
    kernel: Kernel,
    method: str,
    hessian: bool,
    notation: Notation,
    templates: Path | None,
) -> Derivation:
    if method not in ("element", "matrix", "both"):
        raise SymlogitError(f"the method must be element, matrix or both, not {method!r}")
    writer = Writer(likelihood, notation, templates)
    routes = (ClassRoutes if likelihood.has_classes else ScalarRoutes)(writer, kernel)
    if method != "matrix":
        routes.element_gradient()
    if method != "element":
        routes.matrix_gradient()
    routes.other_gradients()
    if hessian:
        routes.hessian(by_differentials=method == "matrix")
    routes.updates()
    routes.stable_form(kernel)
    return Derivation(title, tuple(writer.blocks), writer.steps, notation.language, templates)
