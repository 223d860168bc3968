"""A progress bar that appears only on a terminal, and only once the work has proved slow."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

lazy from rich import console, progress

DISPLAY_DELAY_SECONDS = 0.7


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yields a function of the work done and its total, if that is known."""
    start, shown = time.monotonic(), list[Any]()
    with ExitStack() as stack:

        def advance(done: int, total: int | None) -> None:
            if (
                not shown
                and sys.stderr.isatty()
                and time.monotonic() - start > DISPLAY_DELAY_SECONDS
            ):
                columns = (title, progress.BarColumn(), progress.MofNCompleteColumn())
                bar = progress.Progress(
                    *columns, console=console.Console(stderr=True), transient=True
                )
                shown.extend((stack.enter_context(bar), bar.add_task(title)))
            if shown:
                shown[0].update(shown[1], completed=done, total=total)

        yield advance
