"""The whole pipeline for one model: prove, derive, generate."""

from dataclasses import dataclass
from pathlib import Path

from symlogit.errors import ProofError
from symlogit.files import validate_outputs, write_files
from symlogit.modelling import Model, catalogue_model
from symlogit.models.identities import Identity
from symlogit.models.sources import logistic_identities, softmax_identities
lazy from symlogit.reading.documents import read_document
lazy from symlogit.reading.sources import get_source_paths


@dataclass(frozen=True)
class Build:
    """What was proved about a model, and its files by name."""

    model: Model
    identities: list[Identity]
    steps: int
    files: dict[str, str]


def prepare(model: Model) -> Build:
    identities = model.verify()
    logistic = catalogue_model("logistic")
    if model is logistic:
        identities += logistic_identities(model.likelihood)
    elif model is catalogue_model("softmax"):
        identities += softmax_identities(model.likelihood, logistic.likelihood)
    for identity in identities:
        if not identity.as_expected:
            raise ProofError(f"{model.name}: {identity.name} is {identity.proof}")
    derivation, stem = model.derive(hessian=True), model.module_name
    files = {
        f"{stem}.py": model.generate(),
        f"{stem}.tex": derivation.latex(standalone=True),
        f"{stem}.md": derivation.markdown(),
    }
    return Build(model, identities, derivation.steps, files)


def build(
    models: list[Model], folder: str | Path = "generated", force: bool = False
) -> list[Build]:
    """Write each model's module and derivations. If a proof or a write fails, nothing is written.

    Even with `force`, no output replaces a model's document or script.
    """
    builds = [prepare(model) for model in dict.fromkeys(models)]
    outputs = [(Path(folder, name), text) for each in builds for name, text in each.files.items()]
    inputs = list_model_inputs(*models)
    validate_outputs([path for path, _ in outputs], inputs, force)  # a dict would merge duplicates
    write_files(dict(outputs), force, inputs)
    return builds


def list_model_inputs(*models: Model) -> list[Path]:
    """Return the models' scripts and documents, and the files that those documents input."""
    paths = [path for model in models for path in model.source_paths if path.is_file()]
    documents = [read_document(path) for path in paths if path.suffix != ".py"]
    return [*paths, *(path for passages in documents for path in get_source_paths(passages))]
