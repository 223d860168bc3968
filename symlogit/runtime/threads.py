"""Run a function over blocks of rows on every core that the process may use."""

import ctypes
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np


def thread_count() -> int:
    """The CPU affinity, lowered by OMP_NUM_THREADS and its BLAS counterparts."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    limits = [os.environ.get(name, "").split(",")[0].strip() for name in names]
    return min([cores or 1, *(int(limit) for limit in limits if limit.isdigit() and int(limit))])


class Workers:
    """Helper threads, and the BLAS setting that they need. A forked child makes its own."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(os.cpu_count(), "symlogit")
        self._lock, self._users, self._blas_threads = threading.Lock(), 0, 1
        library = ctypes.CDLL(sys.modules["numpy.linalg._umath_linalg"].__file__)
        names = [f"{a}openblas_{{}}_num_threads{b}" for a in ("scipy_", "") for b in ("64_", "")]
        known = [name for name in names if hasattr(library, name.format("set"))]
        self._blas = [
            getattr(library, name.format(verb)) for name in known[:1] for verb in ("get", "set")
        ]

    def limit_blas(self) -> int:
        """Returns how many threads the caller may use in its place."""
        with self._lock:
            if self._blas and self._users == 0:
                self._blas_threads = self._blas[0]()
                self._blas[1](1)
            self._users += 1
            return min(thread_count(), self._blas_threads) if self._blas else thread_count()

    def restore_blas(self) -> None:
        with self._lock:
            self._users -= 1
            if self._blas and self._users == 0:
                self._blas[1](self._blas_threads)


def get_workers() -> Workers:
    """The BLAS setting is global, so all generated modules of a process share one `Workers`."""
    by_process: dict[int, Workers] = vars(sys).setdefault("_symlogit_workers_v1", {})
    return by_process.get(os.getpid()) or by_process.setdefault(os.getpid(), Workers())


@contextmanager
def own_threads() -> Iterator[int]:
    """Keep OpenBLAS to one thread: its idle threads spin, and would take the cores from ours."""
    state = get_workers()
    try:
        yield state.limit_blas()
    finally:
        state.restore_blas()


def summed(visit: Callable[[Any], Sequence[Any]], items: Sequence[Any]) -> Sequence[Any]:
    """Add up, term by term, what `visit` returns for each item. Lists are joined.

    Sums are taken in the order of the items, so the result does not depend on the threads.
    """
    if len(items) == 1:
        return visit(items[0])
    totals: list[Any] = []
    waiting: dict[int, Sequence[Any]] = {}
    pending, lock, added = list(enumerate(items))[::-1], threading.Lock(), 0

    def work() -> None:
        nonlocal added
        try:
            with np.errstate(all="ignore"):
                while True:
                    with lock:
                        if not pending:
                            return
                        number, item = pending.pop()
                    result = visit(item)
                    with lock:
                        waiting[number] = result
                        while added in waiting:
                            terms = waiting.pop(added)
                            totals[:] = (
                                map(operator.add, totals, terms, strict=True) if added else terms
                            )
                            added += 1
        finally:
            with lock:
                pending.clear()  # a failure stops the other threads too

    with own_threads() as threads:
        helpers = [get_workers().pool.submit(work) for _ in range(min(threads, len(items)) - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return totals
