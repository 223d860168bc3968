"""The stored form of a fit: JSON in which every number and label comes back exactly."""

import json
import math
from typing import Any

import numpy as np

FIT_FORMAT = "symlogit-fit"
FIT_VERSION = 2


def _stored(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "mM":
            items: list[Any] = value.astype(np.int64).ravel().tolist()
        else:
            items = (
                (np.char.decode(value, "latin-1") if value.dtype.kind == "S" else value)
                .ravel()
                .tolist()
            )
        return {"dtype": value.dtype.str, "shape": list(value.shape), "items": _stored(items)}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, list):
        return [_stored(item) for item in value]
    if isinstance(value, dict):
        return {"entries": {name: _stored(item) for name, item in value.items()}}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}  # JSON has no NaN
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise ValueError(f"the label {value!r} cannot be stored; fit with text or numbers as labels")


def _restored(value: Any) -> Any:
    if isinstance(value, list):
        return [_restored(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "float" in value:
        return float(value["float"])
    if "entries" in value:
        return {name: _restored(item) for name, item in value["entries"].items()}
    dtype, items = np.dtype(value["dtype"]), _restored(value["items"])
    if dtype.kind == "S":
        items = [item.encode("latin-1") for item in items]
    return np.array(items, dtype).reshape(value["shape"])


def fit_to_json(model: str, fields: dict[str, Any]) -> str:
    stored = {name: _stored(value) for name, value in fields.items()}
    version = FIT_VERSION
    if stored["fingerprint"] is None:  # the fit came from format 1, which has no such key
        version = 1
        del stored["fingerprint"]
    return json.dumps({"format": FIT_FORMAT, "version": version, "model": model, **stored})


def fit_from_json(model: str, fingerprint: str, text: str | bytes) -> dict[str, Any]:
    stored = json.loads(text)
    if not isinstance(stored, dict) or stored.pop("format", None) != FIT_FORMAT:
        raise ValueError("this JSON is not a stored fit")
    if (version := stored.pop("version", None)) not in range(1, FIT_VERSION + 1):
        raise ValueError(
            f"the fit has format version {version}, but this module reads up to {FIT_VERSION}; "
            "generate it again with a newer symlogit"
        )
    if (name := stored.pop("model", None)) != model:
        raise ValueError(f"the fit is of the model {name!r}, not {model!r}")
    if version > 1 and stored["fingerprint"] != fingerprint:
        raise ValueError(
            f"the fit is of another likelihood named {model!r}: its fingerprint is "
            f"{stored['fingerprint']!r}, not {fingerprint!r}"
        )
    return {name: _restored(value) for name, value in stored.items()}
