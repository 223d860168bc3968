"""Run a measurement in the peer environment, for libraries that cannot be installed with symlogit.

The peer environment's interpreter runs this file. So this file, peers.py, objectives.py, timing.py
and cluster.py must be valid Python 3.14, and must not import symlogit.
"""

import argparse
import copy
import logging
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

EXTERNAL_LIBRARIES = ("dask_glm.algorithms", "glum", "skglm", "sklearnex.linear_model")
SETUP_COMMANDS = """\
    python3.14 -m venv .venv-peers
    .venv-peers/bin/python -m pip install --group peers"""


class PeerEnvironment:
    def __init__(self, python: str) -> None:
        """Exit with an error unless `python` imports all of EXTERNAL_LIBRARIES."""
        self._python = python
        self._variables = dict(os.environ)  # starting a Dask cluster sets OMP_NUM_THREADS=1
        try:
            subprocess.run([python, "-c", f"import {', '.join(EXTERNAL_LIBRARIES)}"], check=True)
        except OSError, subprocess.CalledProcessError:
            sys.exit(
                f"error: {python} is missing, or cannot import {', '.join(EXTERNAL_LIBRARIES)}.\n"
                f"Pass another --peer-python, or create the peer environment:\n{SETUP_COMMANDS}"
            )

    def run[Result](self, measurement: Callable[[], Result]) -> Result:
        """Call a picklable `measurement` in a new process, which takes the times itself."""
        with tempfile.TemporaryDirectory() as directory:
            result_path = Path(directory, "result.pickle")
            command = [self._python, __file__, str(result_path)]
            job = pickle.dumps(measurement)
            subprocess.run(command, input=job, env=self._variables, check=True)
            result: Result = pickle.loads(result_path.read_bytes())
        return result


def add_peer_python_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--peer-python",
        default=str(Path(__file__).resolve().parent.parent / ".venv-peers/bin/python"),
        help="the interpreter of the peer environment (default: .venv-peers/bin/python)",
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    # Unpickled arrays are views of a buffer. Copies use NumPy's allocator, as the originals do.
    result = copy.deepcopy(pickle.load(sys.stdin.buffer))()
    Path(sys.argv[1]).write_bytes(pickle.dumps(result))
