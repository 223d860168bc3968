"""A user's text, and the passages that it is divided into."""

import bisect
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from symlogit.errors import Place, SymlogitError

MAX_FILE_BYTES = 50_000_000


@dataclass(frozen=True, eq=False)
class Source:
    """A file, or one cell of a notebook."""

    path: str
    text: str
    cell: int | None = None

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def place(self, offset: int) -> Place:
        line = bisect.bisect_right(self._line_starts, offset)
        return Place(self.path, self.cell, line, offset - self._line_starts[line - 1] + 1)

    def line_at(self, offset: int) -> str:
        return self._lines[self.place(offset).line - 1]


@dataclass(frozen=True)
class Passage:
    """`text` has the length of the stretch at `start`, with what does not render blanked out.

    A "note" is a comment addressed to symlogit. A "problem" holds a message instead of the text.
    """

    kind: Literal["prose", "inline", "display", "note", "problem"]
    source: Source
    start: int
    text: str


def get_source_paths(passages: list[Passage]) -> set[Path]:
    return set(map(Path, {passage.source.path for passage in passages}))


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SymlogitError(f"{path}: the file is larger than {MAX_FILE_BYTES // 10**6} MB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SymlogitError(
            f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8"
        ) from error
