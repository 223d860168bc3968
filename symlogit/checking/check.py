"""Check documents: files, folders or text."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from os import PathLike
from pathlib import Path

from symlogit.algebra.proof import Verdict
from symlogit.checking.judge import Judge
from symlogit.checking.report import Report
from symlogit.checking.results import CheckedStep
from symlogit.checking.workers import map_in_processes
from symlogit.errors import SymlogitError
from symlogit.reading.documents import SUFFIXES, read_document, read_passages
from symlogit.reading.sources import Passage, get_source_paths
from symlogit.reading.statements import read_statements
from symlogit.reading.survey import Survey

FILES_WORTH_PROCESSES = 6
_SKIPPED_FOLDERS = ("node_modules", "_build", "site-packages", "__pycache__")


def check_passages(passages: list[Passage]) -> tuple[list[CheckedStep], int]:
    """The steps in the order of the text, and how many more a comment skips."""
    statements = read_statements(passages)
    survey = Survey(statements)
    steps = Judge(survey).verdicts()
    for source, offset, error in statements.problems:
        place, verdict = (
            source.place(offset),
            Verdict.MALFORMED if error.broken else Verdict.UNCHECKED,
        )
        excerpt = (place.line, source.line_at(offset), place.column, place.column + 1)
        steps.append(CheckedStep(place, verdict, "", "", str(error), excerpt=excerpt))
    skipped = sum(step.right.skipped for step in survey.definitions.steps)
    return sorted(steps, key=lambda step: (step.cell or 0, step.line, step.place.column)), skipped


def documents_in(paths: Iterable[str | PathLike[str]]) -> list[Path]:
    found = []
    for path in map(Path, paths):
        if not path.exists():
            raise SymlogitError(f"{path}: no such file or folder")
        inside = (
            sorted(p for p in path.rglob("*") if p.suffix.lower() in SUFFIXES and p.is_file())
            if path.is_dir()
            else [path]
        )
        found += [
            p
            for p in inside
            if not any(
                part.startswith(".") or part in _SKIPPED_FOLDERS
                for part in p.relative_to(path).parts
            )
        ]
    return list(dict.fromkeys(found))


def _check_file(path: Path) -> tuple[list[CheckedStep], int, set[Path]]:
    """Return the steps, the number of skipped steps, and the other files that `path` inputs."""
    passages = read_document(path)
    included_paths = {source.resolve() for source in get_source_paths(passages)}
    return *check_passages(passages), included_paths - {path.resolve()}


def check(
    *paths: str | PathLike[str],
    progress: Callable[[int, int], object] | None = None,
    processes: int = 1,
) -> Report:
    """Give a verdict on every `=` that makes a claim, in files or in whole folders.

    `progress` is called with the number of files done, and their total.
    """
    documents, results = documents_in(paths), {}
    with (
        map_in_processes(_check_file, documents, min(processes, len(documents)))
        if processes > 1 and len(documents) >= FILES_WORTH_PROCESSES
        else nullcontext(map(_check_file, documents))
    ) as file_results:
        for path, result in zip(documents, file_results, strict=True):
            results[path] = result
            if progress:
                progress(len(results), len(documents))
    # A chapter that another file inputs is reported as part of that file, which has its macros.
    included = {path.resolve(): included_paths for path, (_, _, included_paths) in results.items()}
    parts = {
        part
        for path, included_paths in included.items()
        for part in included_paths
        if path not in included.get(part, ())
    }
    files: dict[str, list[CheckedStep]] = {}
    for path, (steps, _, _) in results.items():
        if path.resolve() not in parts:
            files.setdefault(str(path), [])
            for step in steps:
                files.setdefault(step.place.path, []).append(step)
    skipped_count = sum(skipped for _, skipped, _ in results.values())
    return Report(files, skipped_count, frozenset(documents).union(*included.values()))


def check_text(text: str, format: str = "text", name: str = "<text>") -> Report:
    """The same for a string, in "markdown", "latex", "rst", "notebook" or plain "text"."""
    if format not in SUFFIXES.values():
        raise SymlogitError(
            f"the format must be one of {', '.join(dict.fromkeys(SUFFIXES.values()))}, not "
            f"{format!r}"
        )
    passages = read_passages(text, name, format)
    steps, skipped = check_passages(passages)
    return Report({name: steps}, skipped, frozenset(get_source_paths(passages) - {Path(name)}))
