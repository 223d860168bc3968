import importlib.util
import json
import os
import runpy
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import symlogit

ROOT = Path(__file__).parent.parent
REFERENCES = json.loads((ROOT / "tests/data/references.json").read_text())


def import_file(path):
    spec = importlib.util.spec_from_file_location(Path(path).stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@cache
def example_models():
    names = runpy.run_path(str(ROOT / "examples/likelihoods.py"))
    return {name: value for name, value in names.items() if isinstance(value, symlogit.Model)}


def any_model(name):
    return example_models().get(name) or symlogit.model(name)


@cache
def trainer(name):
    """The checked-in module where there is one."""
    path = ROOT / "generated" / f"{name}.py"
    return import_file(path) if path.exists() else any_model(name).compile()


@pytest.fixture
def cli(tmp_path):
    """Run the command in an empty folder."""

    def run(*arguments, stdin=None):
        command = [sys.executable, "-m", "symlogit", *map(str, arguments)]
        environment = {**os.environ, "NO_COLOR": "1"}
        return subprocess.run(
            command,
            cwd=tmp_path,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            env=environment,
            check=False,
        )

    return run
