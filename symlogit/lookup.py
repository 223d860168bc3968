"""Find the model that a name stands for."""

import difflib
import runpy
import traceback
from os import PathLike
from pathlib import Path

from symlogit.errors import SymlogitError
from symlogit.modelling import Model, catalogue_model
from symlogit.models.catalogue import CATALOGUE
lazy from symlogit.extraction.document import find_objective


def model(
    source: str | PathLike[str] | Model, objective: str | None = None, response: str | None = None
) -> Model:
    """The model of a catalogue name, of a document, or of `file.py:name`, which runs that file.

    For a document, `objective` picks among several, and `response` overrides what y is taken to be.
    """
    if isinstance(source, Model):
        return source
    text = str(source)
    name, (script, _, attribute) = text.lower().replace("_", "-"), text.rpartition(":")
    if name not in CATALOGUE and not text.endswith(".py") and Path(text).is_file():
        return _from_document(Path(text), objective, response)
    if objective or response:
        raise SymlogitError(
            f"an objective or a response is only for a document, and {text} is none"
        )
    if name in CATALOGUE:
        return catalogue_model(name)
    if script.endswith(".py") or text.endswith(".py"):
        return _from_script(*((script, attribute) if script.endswith(".py") else (text, "")))
    if Path(text).suffix:
        raise SymlogitError(f"{text}: no such file")
    close = difflib.get_close_matches(name, CATALOGUE, n=1)
    hint = f"did you mean {close[0]}?" if close else f"the catalogue has {', '.join(CATALOGUE)}"
    raise SymlogitError(f"there is no model {text!r}; {hint}")


def _from_document(path: Path, objective: str | None, response: str | None) -> Model:
    found = find_objective(path, objective, response)
    result = Model(path.stem, found.row.loglik, found.row.response)
    result.origin = str(found)
    result.source_paths = (path.resolve(),)
    return result


def _from_script(path: str, name: str) -> Model:
    if not Path(path).is_file():
        raise SymlogitError(f"{path}: no such file")
    try:
        namespace = runpy.run_path(path)
    except Exception as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
        place = f"{path}:{lines[-1]}" if lines else path
        raise SymlogitError(f"{place}: {type(error).__name__}: {error}") from error
    models = {key: value for key, value in namespace.items() if isinstance(value, Model)}
    if name not in models:
        listed = ", ".join(f"{path}:{key}" for key in models) or "none"
        raise SymlogitError(f"{path} has no Model named {name!r}; it has {listed}")
    models[name].source_paths += (Path(path).resolve(),)
    return models[name]
