"""Time each command as a user runs it, start-up included.

python benchmarks/commands.py
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from timing import once, shown
from workloads import synthetic

from symlogit.models.catalogue import CATALOGUE

DOCUMENTS = Path(__file__).parent.parent / "tests/data/documents"


def seconds(*arguments):
    command = [sys.executable, "-m", "symlogit", *map(str, arguments)]
    elapsed, done = once(lambda: subprocess.run(command, capture_output=True, text=True))
    assert done.returncode != 2 and "Traceback" not in done.stderr, done.stderr
    return elapsed


def report(name, times):
    worst = f", at most {shown(max(times))}" * (len(times) > 1)
    print(f"| {name} | {shown(statistics.median(times))}{worst} |", flush=True)


def main(folder):
    report("`--help`", [seconds("--help") for _ in range(3)])
    report("`generate`, each catalogue model", [seconds("generate", name) for name in CATALOGUE])
    report("`derive --hessian`, each", [seconds("derive", name, "--hessian") for name in CATALOGUE])
    for kind, title in (("ok", "correct"), ("bad", "mistaken")):
        report(
            f"`check`, a {title} document",
            [seconds("check", p) for p in DOCUMENTS.glob(f"*.{kind}.*")],
        )
    text = (DOCUMENTS / "01_logistic_ascent.ok.md").read_text()
    for copies in (10, 100):
        (folder / "long.md").write_text(text * copies)
        report(f"`check`, one document {copies} times over", [seconds("check", folder / "long.md")])
    (folder / "book").mkdir()
    for number, path in enumerate(list(DOCUMENTS.glob("*.ok.*")) * 5):
        shutil.copy(path, folder / "book" / f"{number}{path.suffix}")
    report("`check`, 100 files", [seconds("check", folder / "book")])
    for rows in (1000, 1_000_000):
        X, y = synthetic(rows, 20)
        pl.DataFrame(X).with_columns(y=y).write_csv(folder / "t.csv", float_precision=5)
        report(
            f"`fit`, a CSV of {rows:,} × 20",
            [seconds("fit", "logistic", folder / "t.csv", "--target", "y")],
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
